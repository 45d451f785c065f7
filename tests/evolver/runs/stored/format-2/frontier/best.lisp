(state-machine
  (s0 (move s1))
  (s1 (if-food-ahead (left s2) (move s3)))
  (s2 (if-food-ahead (move s0) (right s4)))
  (s3 (if-food-ahead (move s5) (right s6)))
  (s4 (if-food-ahead (move s7) (right s0)))
  (s5 (if-food-ahead (right s3) (move s0)))
  (s6 (move s2))
  (s7 (if-food-ahead (move s2) (left s7))))
