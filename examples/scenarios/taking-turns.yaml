# Four jobs that never end share a node that holds two narrow ones, or the wide one alone.
# Each gives way to the others once it has run for its quantum, so all four get time: see `ran_for` with --json.
policy:
  scheduling: {quantum: 1h}
until: 24h
nodes:
  - {name: a, cpu: 0.2, memory: 4Gi}
jobs:
  - {name: narrow-1, cpu: 0.1, preempt: requeue}
  - {name: narrow-2, cpu: 0.1, preempt: requeue}
  - {name: narrow-3, cpu: 0.1, preempt: requeue}
  - {name: wide, cpu: 0.2, preempt: requeue}
