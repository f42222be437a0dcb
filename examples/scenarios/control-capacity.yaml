# The node has room for both jobs, but their controller has one slot. `second` waits for control capacity until 10m.
policy:
  control: {cost: 1, slots_per_cpu: 1}
nodes:
  - {name: head, cpu: 1, memory: 4Gi, role: control}
  - {name: worker, cpu: 16, memory: 64Gi}
jobs:
  - {name: first, runs_for: 10m}
  - {name: second, runs_for: 10m}
