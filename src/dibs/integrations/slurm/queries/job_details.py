"""What `scontrol show job` says: Slurm's keys, in its order, for all that Dibs has."""

from dibs.core.reasons import escaped
from dibs.integrations.slurm.queries.batch_files import files_of
from dibs.integrations.slurm.queries.layout import NULL
from dibs.integrations.slurm.queries.queue_fields import end_of
from dibs.integrations.slurm.queries.rows import Row
from dibs.integrations.slurm.units import format_full_time, format_moment, format_size


def describe(row: Row, *, in_one_line: bool) -> str:
    lines = (" ".join(f"{key}={escaped(str(value))}" for key, value in line.items()) for line in _lines(row) if line)
    return " ".join(lines) if in_one_line else "\n   ".join(lines) + "\n"


def _lines(row: Row) -> list[dict[str, object]]:
    job, owner, files = row.job, row.owner, files_of(row)
    array: dict[str, object] = {"ArrayJobId": row.number, "ArrayTaskId": row.task_text} if row.tasks else {}
    if row.tasks and job["array_limit"]:
        array["ArrayTaskThrottle"] = job["array_limit"]
    limit = "UNLIMITED" if row.time_limit is None else format_full_time(row.time_limit)
    return [
        {"JobId": row.raw_id, **array, "JobName": job["name"]},
        {"UserId": f"{job['user']}({owner.uid})", "GroupId": f"{owner.group}({owner.gid})"},
        {"Priority": row.priority, "Nice": 0, "Account": NULL, "QOS": job["priority"]},
        {"JobState": row.state, "Reason": row.reason, "Dependency": row.dependency or NULL},
        {"Requeue": 1, "Restarts": row.restarts, "ExitCode": "{}:{}".format(*row.exit)},
        {"RunTime": format_full_time(row.elapsed), "TimeLimit": limit, "TimeMin": "N/A"},
        {"SubmitTime": format_moment(job["submitted"])},
        {"StartTime": format_moment(row.start), "EndTime": format_moment(end_of(row)), "Deadline": "N/A"},
        {"Partition": ",".join(row.partitions)},
        {"NodeList": row.node_list},
        {"BatchHost": row.nodes[0]} if row.nodes else {},
        {"NumNodes": job["nodes"], "NumCPUs": row.cpus},
        {"TRES": row.tres},
        {"MinCPUsNode": row.cpus_per_node, "MinMemoryNode": format_size(row.memory_per_node)},
        {"Command": files.command or NULL},
        {"WorkDir": job["directory"] or NULL},
        {"StdErr": files.errors} if files.errors else {},
        {"StdOut": files.output} if files.output else {},
        {"TresPerNode": f"gres:gpu:{row.gpus_per_node}"} if row.gpus_per_node else {},
    ]
