; The competent team of GridSoccer-v0: the keeper, then each other player, who presses and passes.
(team
  (ball (if-goal-near shoot (if-mate-ahead pass shoot))
        to-own-goal
        to-own-goal
        (if-mate-closer to-own-goal to-ball)
        to-own-goal)
  (ball (if-goal-near shoot (if-mate-ahead pass (if-opponent-near shoot to-goal)))
        to-home to-ball to-ball to-home))
