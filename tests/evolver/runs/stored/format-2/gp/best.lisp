(if-food-ahead (progn3 move right right) left)
