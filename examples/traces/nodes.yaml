# The machine for sacct.txt, which is made up: dibs simulate examples/traces/sacct.txt --nodes examples/traces/nodes.yaml
nodes:
  - {name: cpu, count: 2, cpu: 16, memory: 64Gi}
  - {name: gpu, cpu: 16, memory: 128Gi, gpu: 2}
