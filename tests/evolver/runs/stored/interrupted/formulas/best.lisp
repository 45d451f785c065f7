(clip (+ (- (* 0.251 obs1) (* 13.2 obs2)) (* 8.21 obs0)))
; act0 = 0.251*obs1 - 13.2*obs2 + 8.21*obs0
