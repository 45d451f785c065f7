(clip obs0)
; act0 = obs0
