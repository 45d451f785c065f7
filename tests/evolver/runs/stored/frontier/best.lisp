(if-food-ahead move (progn2 move (if-food-ahead move right)))
