; The last champion of: evolver run GridSoccer-v0 --method coevolve --seed 15
(team
  (if-ball-in-own-half (if-goal-near raise-flag pass) to-own-goal)
  (ball
    (if-mate-ahead to-goal shoot)
    to-goal
    to-ball
    to-home
    (if-mate-ahead to-goal to-ball))
  (ball
    to-goal
    (if-mate-ahead shoot to-goal)
    to-ball
    (if-coin to-home to-ball)
    (if-ball-in-own-half to-home lower-flag)))
