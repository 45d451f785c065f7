; The last champion of: evolver run GridSoccer-v0 --method coevolve --seed 0
(team
  (ball
    (if-mate-closer
      (squad
        to-goal
        (if-ball-near (if-coin raise-flag pass) raise-flag)
        (if-mate-ahead to-goal to-own-goal))
      pass)
    lower-flag
    to-own-goal
    (if-ball-in-own-half
      to-own-goal
      (if-opponent-near
        raise-flag
        (if-mate-closer to-ball (if-mate-ahead raise-flag pass))))
    (if-mate-closer lower-flag raise-flag))
  (if-opponent-near
    (ball
      shoot
      to-goal
      (if-goal-near
        (if-mate-ahead
          pass
          (if-mate-closer to-ball (if-ball-in-own-half to-goal to-ball)))
        (if-mate-free (if-flag to-goal to-ball) to-ball))
      (if-ball-in-own-half
        (if-coin to-own-goal block)
        (if-mate-ahead (if-mate-closer lower-flag block) to-ball))
      to-goal)
    to-goal)
  (ball
    (if-mate-ahead
      pass
      (if-ball-in-own-half to-goal (if-opponent-near shoot block)))
    (if-ball-in-own-half
      to-goal
      (squad lower-flag (if-goal-near raise-flag lower-flag) raise-flag))
    (if-mate-free
      (if-mate-closer (if-ball-in-own-half to-goal to-home) shoot)
      to-ball)
    (if-mate-free
      (if-mate-ahead to-ball (if-goal-near shoot lower-flag))
      to-ball)
    raise-flag))
