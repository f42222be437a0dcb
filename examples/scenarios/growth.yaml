# The lab's own machine is full, so the cluster grows: two jobs share the cheapest node, and the GPU job gets its own.
policy:
  pools:
    cloud:
      node_types:
        small: {cpu: 4, memory: 16Gi, price: 0.2, max: 5}
        gpu: {cpu: 8, memory: 32Gi, gpu: 1, price: 1, max: 1}
nodes:
  - {name: lab, cpu: 8, memory: 32Gi}
jobs:
  - {name: local, cpu: 8, runs_for: 2h}
  - {name: extra, cpu: 2, at: 1m, runs_for: 1h, repeat: {every: 0s, times: 2}}
  - {name: train, gpu: 1, at: 10m, runs_for: 1h}
