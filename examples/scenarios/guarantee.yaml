# The sweep borrows all four GPUs while imaging is idle. At 10m imaging takes its two back at once, although the sweep
# has the higher priority. Its third job is beyond the guarantee, so it waits for the sweep like any other.
policy:
  groups:
    imaging: {members: [ada], guarantee: {gpu: 2}, quota: {gpu: 3}}
nodes:
  - {name: a, cpu: 16, memory: 64Gi, gpu: 4}
jobs:
  - {name: sweep, user: bo, gpu: 1, array: 0-3, runs_for: 2h, priority: high, preempt: requeue}
  - {name: train, user: ada, at: 10m, gpu: 1, array: 0-2, runs_for: 30m}
