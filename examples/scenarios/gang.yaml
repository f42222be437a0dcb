# Both ranks of `mpi` start at 1h, when the second node is free. Until then the first is lent to `short`.
nodes:
  - {name: a, cpu: 8, memory: 32Gi}
  - {name: b, cpu: 8, memory: 32Gi}
jobs:
  - {name: first, user: ada, cpu: 8, runs_for: 1h, time_limit: 1h}
  - {name: mpi, user: bo, at: 1m, nodes: 2, cpu: 8, runs_for: 30m}
  - {name: short, user: cy, at: 2m, cpu: 8, runs_for: 20m, time_limit: 30m}
