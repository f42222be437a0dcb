# Imaging prefers its own node, where at most two jobs run at once, and then falls back on the shared one.
# `picky` turns fallback off, so it waits until 1h.
policy:
  groups:
    imaging: {members: [ada], pools: [own]}
  pools:
    own: {nodes: [a], max_jobs: 2}
nodes:
  - {name: a, cpu: 8, memory: 32Gi}
  - {name: b, cpu: 8, memory: 32Gi}
jobs:
  - {name: scan, user: ada, runs_for: 1h, array: 0-2}
  - {name: picky, user: ada, at: 1m, runs_for: 10m, fallback: false}
