(argmax
  0
  (+
    (+
      (+ (* -0.0655 cart_velocity) (* 1 pole_angle))
      (* 0.0483 pole_angular_velocity))
    0.194))
; left = 0
; right = -0.0655*cart_velocity + 1*pole_angle + 0.0483*pole_angular_velocity + 0.194
