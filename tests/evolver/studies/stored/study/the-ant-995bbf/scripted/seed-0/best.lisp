(if-food-ahead
  move
  (progn3
    left
    (progn2 (if-food-ahead move right) (progn2 right (progn2 left right)))
    (progn2 (if-food-ahead move left) move)))
