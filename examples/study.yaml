# A project, for the catalogue in policy.yaml. Save it with: dibs project apply examples/study.yaml
description: Mesh, solve and report
steps:
  mesh: {command: [echo, meshing], cpu: 0.5}
  solve: {app: solver, args: [--steps, "100"], after: mesh, memory: 768Mi}
  report: {command: [echo, reporting], after: [mesh, solve]}
