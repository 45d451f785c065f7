(clip
  (-
    (+ (- (* 0.43 cos_theta) (* 0.83 sin_theta)) (* 0.594 angular_velocity))
    0.82))
; torque = 0.43*cos_theta - 0.83*sin_theta + 0.594*angular_velocity - 0.82
