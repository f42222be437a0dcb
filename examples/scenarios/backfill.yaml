# A wide job waits for the whole node. Room is held for it as it frees up, and only work that cannot delay it gets in.
# `wide` starts at 1h. `short` fits in the gap and starts at once; `long` would not, so it waits until 1h30m.
nodes:
  - {name: a, cpu: 8, memory: 32Gi}
jobs:
  - {name: first, user: ada, at: 0s, cpu: 6, runs_for: 1h, time_limit: 1h}
  - {name: wide, user: bo, at: 1m, cpu: 8, runs_for: 30m, time_limit: 30m}
  - {name: long, user: cy, at: 2m, cpu: 2, runs_for: 2h, time_limit: 2h}
  - {name: short, user: cy, at: 3m, cpu: 2, runs_for: 20m, time_limit: 30m}
