(argmax
  0
  (+
    (-
      (+
        (- (* 0.0503 cart_position) (* 0.161 cart_velocity))
        (* 1.1 pole_angle))
      (* 0.0164 pole_angular_velocity))
    0.193))
; left = 0
; right = 0.0503*cart_position - 0.161*cart_velocity + 1.1*pole_angle - 0.0164*pole_angular_velocity + 0.193
