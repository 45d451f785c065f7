(team
  (if-ball-near (if-mate-ahead block shoot) (if-opponent-near lower-flag pass))
  (if-ball-near (if-mate-ahead block shoot) (if-opponent-near lower-flag pass))
  (if-ball-near (if-mate-ahead block shoot) (if-opponent-near lower-flag pass)))
