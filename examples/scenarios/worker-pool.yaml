# Four workers are in the middle of their tasks when the count drops to two at 5m. The two with short tasks go as those
# end, although the queue is not empty. At 30m their node is drained, and the other two move when they are next idle.
until: 4h
nodes:
  - {name: a, cpu: 4}
  - {name: b, cpu: 8}
services:
  - name: capture
    user: ada
    replicas: 4
    cpu: 1
    tasks:
      - {runs_for: 1h, repeat: {every: 0s, times: 2}}
      - {runs_for: 10m, repeat: {every: 0s, times: 20}}
    scale:
      - {at: 5m, replicas: 2}
drains:
  - {node: a, at: 30m}
