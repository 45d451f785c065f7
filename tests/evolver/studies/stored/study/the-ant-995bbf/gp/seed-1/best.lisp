(if-food-ahead move right)
