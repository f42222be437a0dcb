# A queue-fed pool. With `dibs` and its Python on your PATH, in this folder:
#   dibs service apply pool.yaml && python3 feed.py
name: pool
command: [python3, worker.py]
cpu: 0.25
memory: 128Mi
min_replicas: 0
max_replicas: 4
per_replica: 2   # tasks
cooldown: 2s
