(argmax 0 (- obs0 0.901))
; act0 = 0
; act1 = obs0 - 0.901
