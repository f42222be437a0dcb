"""Programs as users of submitit and dask-jobqueue write them. The one that is named prints its result."""

import json
import os
import sys
import time
from pathlib import Path


def with_submitit():
    import submitit

    def place():
        job = submitit.JobEnvironment()
        return job.global_rank, job.num_tasks, os.environ["CUDA_VISIBLE_DEVICES"]

    executor = submitit.AutoExecutor(folder="logs/%j")
    executor.update_parameters(timeout_min=5, mem_gb=0.5, slurm_array_parallelism=2)
    powers, failing = executor.map_array(pow, [2, 3, 4], [10, 3, 2]), executor.submit(int, "x")
    executor.update_parameters(tasks_per_node=2, slurm_gpus_per_task=1)
    ranks = executor.submit(place)
    return {
        "cluster": executor.cluster,
        "powers": [job.result() for job in powers],
        "ranks": ranks.results(),
        "failure": str(failing.exception()),
        "log": powers[1].stdout(),
    }


def with_a_checkpoint():
    import submitit

    class Counter(submitit.helpers.Checkpointable):
        starts = 0

        def __call__(self):
            self.starts += 1
            Path("counting").touch()
            while self.starts == 1:
                time.sleep(0.05)
            return self.starts, os.environ["SLURM_RESTART_COUNT"]

    executor = submitit.AutoExecutor(folder="logs")
    executor.update_parameters(timeout_min=5, mem_gb=0.5)
    job = executor.submit(Counter())
    while not Path("counting").exists():
        time.sleep(0.05)
    job._interrupt(timeout=True)  # submitit's own way to bring the time limit's warning forward.
    return {"result": job.result(), "log": job.stdout()}


def with_dask():
    from dask_jobqueue import SLURMCluster
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    worker = {"nanny": False, "worker_extra_args": ["--host", "127.0.0.1", "--no-dashboard"], "log_directory": "logs"}
    with SLURMCluster(cores=1, memory="1GB", scheduler_options=local, **worker) as cluster, Client(cluster) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2)
        total = client.submit(sum, client.map(lambda number: number * number, range(10))).result()
        return {"total": total, "jobs": sorted(client.run(lambda: os.environ["SLURM_JOB_ID"]).values())}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
