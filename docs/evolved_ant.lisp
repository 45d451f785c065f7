; The ant in images/watch.gif: it eats all 89 pieces of the Santa Fe Trail in 357 steps.
; Evolved by the method gp (seed 1107, population 2000, max_depth 5, parsimony 0.1).
(if-food-ahead move
  (progn3 left
          (if-food-ahead (progn3 move move move) right)
          (progn3 right (if-food-ahead move left) move)))
