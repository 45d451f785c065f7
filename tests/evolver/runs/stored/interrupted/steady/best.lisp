(if-food-ahead (progn3 (progn2 move move) right right) (progn2 right move))
