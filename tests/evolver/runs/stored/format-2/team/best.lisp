(team (if-ball-in-own-half pass shoot) shoot (if-ball-in-own-half pass shoot))
