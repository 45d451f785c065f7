; Head for the nearest trash; when full, or when none is left, head for the dump.
; Directions run clockwise from straight ahead.
(carrying
  (nearest-trash move move right right right left left move stay)
  (nearest-trash move move right right right left left move
    (dump-direction move move right right right left left move))
  (dump-direction move move right right right left left move))
