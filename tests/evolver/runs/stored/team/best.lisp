(team
  (if-ball-in-own-half pass shoot)
  (if-ball-in-own-half pass shoot)
  (if-ball-in-own-half pass shoot))
