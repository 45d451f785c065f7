"""The ten tasks, one module each. Every module has the same three functions.

- `plan(size)` returns the `Plan` of what all the task's episodes share. CleanHouse's
  takes no size.
- `start(state, table, lane)` places the robot, and whatever else differs between episodes.
- `score(state, table, failed)` runs after the robot has acted. It updates each lane's `PROGRESS`,
  and sets `failed[lane]` where the robot broke a rule.

`score` looks only at what the last action changed. That is enough, because an episode that is
still running has broken no rule before.
"""
