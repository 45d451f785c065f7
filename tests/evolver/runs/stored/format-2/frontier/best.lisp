(state-machine
  (s0 (move s1))
  (s1 (if-food-ahead (move s0) (right s2)))
  (s2 (if-food-ahead (move s0) (left s3)))
  (s3 (if-food-ahead (move s4) (right s0)))
  (s4 (if-food-ahead (left s0) (move s1))))
