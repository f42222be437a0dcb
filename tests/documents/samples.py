"""One small file of each kind that Dibs reads. Each has an accent, and fixed words that may be in another case."""

import json

POLICY = """\
scheduling:
  order: fifo
  max_wait: 12h
apps:
  café: {command: [echo, "a b"], resources: {cpu: 1, memory: 2Gi}}
rules:
  - for: everyone
    max: {cpu: 3, memory: 4Gi, time_limit: unlimited}
    priorities: [low, normal]
    may_override: true
"""
PROJECT = """\
name: saved
steps:
  café: {command: [echo, "a b"], memory: 1Gi, priority: low}
  last:
    command: [echo, done]
    after: café
    time_limit: 2h
"""
SERVICE = """\
name: saved
command: [echo, "a b"]
replicas: 0
memory: 1Gi
priority: low
env: {"Where": café}
"""
NODES = """\
nodes:
  - {name: café, cpu: 4, memory: 8Gi, role: execution}
"""
SCENARIO = f"""\
policy: {{scheduling: {{order: fifo}}}}
{NODES}jobs:
  - {{name: "a b", user: zoé, runs_for: 1h, cpu: 3, memory: 1Gi, priority: low}}
  - {{user: bo, at: 1m, runs_for: 10m, cpu: 3, time_limit: 2h, immediate: false}}
"""
PROFILE_LIST = """\
singleuser:
  profileList:
    - display_name: Café
      description: "a b"
      default: true
      kubespawner_override:
        mem_limit: 2G
        cpu_limit: 2
        image: lab/python
        image_pull_policy: Always
"""
_NODE = {"kind": "Node", "metadata": {"name": "café"}, "status": {"allocatable": {"cpu": "8", "memory": "32Gi"}}}
KUBECTL = json.dumps({"items": [_NODE]}, indent=2, ensure_ascii=False) + "\n"
SACCT = """\
JobID|User|Submit|Start|Elapsed|Timelimit|State|AllocTRES|NodeList
41|zoé|2026-03-01T10:00:00|2026-03-01T10:00:05|01:00:00|UNLIMITED|COMPLETED|cpu=4,mem=4G,node=1|n1
42|bo|2026-03-01T10:01:00|2026-03-01T11:00:05|00:00:30|00:10:00|FAILED|cpu=1,mem=1G,node=1|n1
"""
SWF = """\
; Computer: café
; MaxProcs: 4
1 0 9 100 4 1.5 -1 4 100 -1 0 1 -1 -1 -1 -1 -1 -1
2 5 9 50 1 1.5 -1 1 100 -1 0 2 -1 -1 -1 -1 -1 -1
"""
PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,scheduled_time
café,3000,1024,0,0,10,130,30
b,2000,512,0,0,20,70,20
"""
SCRIPT = """\
#!/bin/sh
#SBATCH --job-name="café a"
#SBATCH --mem=1G --time=90
#SBATCH --cpus-per-task 2
#SBATCH --hold
true
"""
