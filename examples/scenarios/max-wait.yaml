# High-priority work arrives faster than the node can run it. `patient` has low priority, and would be last.
# After max_wait it goes first, and starts as soon as the running job ends, at 2h15m.
policy:
  scheduling: {max_wait: 2h}
nodes:
  - {name: a, cpu: 4, memory: 16Gi}
jobs:
  - {name: urgent, user: ada, priority: high, cpu: 4, runs_for: 45m, repeat: {every: 30m, times: 8}}
  - {name: patient, user: bo, priority: low, at: 1m, cpu: 4, runs_for: 20m}
