(clip
  (+
    (+ (- (* 0.251 obs1) (* 13.2 obs2)) (abs (* 0.322 obs1)))
    (* 0.766 (abs (* 8.21 obs0)))))
; act0 = 0.251*obs1 - 13.2*obs2 + abs(0.322*obs1) + 0.766*abs(8.21*obs0)
