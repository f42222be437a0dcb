# A lab's policy. Try it with: dibs policy apply examples/policy.yaml --dry-run
groups:
  imaging:
    members: [ada, bo]
    admins: [ada]
    share: 2
    guarantee: {gpu: 2}
    quota: {gpu: 4}
    ceiling: {cpu: 16, memory: 128Gi}

apps:
  solver:
    - {version: "2.10", command: [echo, solving with 2.10], resources: {cpu: 1, memory: 1Gi}}
    - {version: "2.9", command: [echo, solving with 2.9], resources: {cpu: 1, memory: 512Mi}}

rules:
  - {for: everyone, max: {cpu: 4, memory: 16Gi, time_limit: 2d}, priorities: [low, normal]}
  - {for: "group:imaging", app: solver, from_version: "2.10", max: {memory: 96Gi}}
  - {for: "user:bo", quota: {jobs: 20}, budget: {gpu_hours: 100, per: month}}

pools:
  default: {max_node_share: 0.5}
