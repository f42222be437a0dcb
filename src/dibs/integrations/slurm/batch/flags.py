"""The options of sbatch and srun: those that are honoured, those that change nothing here, and those refused."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from dibs.core.reasons import listing
from dibs.integrations.slurm.options import Options, invalid, read

T = TypeVar("T")

_OF_BOTH = {
    "-J --job-name=NAME": "Its name",
    "-p --partition=POOL": "The pools to run in",
    "-t --time=TIME": "Its time limit: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S",
    "-N --nodes=N": "Nodes; of a range, the least",
    "-n --ntasks=N": "Tasks that srun starts",
    "--ntasks-per-node --tasks-per-node=N": "Tasks on each node",
    "-c --cpus-per-task=N": "CPUs for each task",
    "--cpus-per-gpu=N": "CPUs for each GPU",
    "--mincpus=N": "The fewest CPUs on each node",
    "--exclusive[=user]": "All of a node's CPUs",
    "--mem=SIZE": "Memory on each node; a bare number is megabytes, and 0 is all of it",
    "--mem-per-cpu=SIZE": "Memory for each CPU",
    "--mem-per-gpu=SIZE": "Memory for each GPU",
    "--gres=gpu[:MODEL]:N": "GPUs on each node",
    "-G --gpus=[MODEL:]N": "GPUs in all",
    "--gpus-per-node=[MODEL:]N": "GPUs on each node",
    "--gpus-per-task=[MODEL:]N": "GPUs for each task",
    "-d --dependency=LIST": "afterok:ID, afterany:ID, afternotok:ID or singleton",
    "-b --begin=TIME": "Not before then: 16:00, tomorrow or now+2hours",
    "-H --hold": "Wait for `scontrol release`",
    "--nice[=N]": "Low priority; high if N is below 0",
    "--signal=[B:]SIG[@SECONDS]": "Signal its tasks, or with B: its script, ahead of the time limit",
    "-D --chdir --workdir=DIR": "Where it starts",
    "--export=LIST": "ALL, NONE, or the variables to pass on",
    "-o --output=PATTERN": "The file for its output",
    "-e --error=PATTERN": "The file for its errors",
    "-i --input=PATTERN": "The file for its input",
    "--open-mode=append|truncate": "What becomes of those files if they exist",
    "--test-only": "Say when it would start, and submit nothing",
    "-Q --quiet": "Print only errors and warnings",
    "-v --verbose": "",
}
_OF_SBATCH = {
    "-a --array=0-99%10": "Many tasks, each with SLURM_ARRAY_TASK_ID",
    "--wrap=COMMAND": "Run this with sh, in place of a script",
    "--requeue": "Let it give way by starting over",
    "--no-requeue": "Never start it over to make room",
    "--parsable": "Print its id alone",
    "-W --wait": "Wait for its end, and exit with its status",
    "--ignore-pbs": "",
    "--get-user-env[=MODE]": "",
}
_OF_SRUN = {
    "--pty": "Run on this terminal",
    "-l --label": "Begin each line of output with its task's number",
    "-K --kill-on-bad-exit[=0|1]": "Kill the other tasks when one fails",
    "-I --immediate[=SECONDS]": "Start now, or be refused",
    "--overlap": "In a job: share CPUs and GPUs with other steps",
    "-O --overcommit": "In a job: start more tasks than there are CPUs",
    "-w --nodelist=NODES": "In a job: on these of its nodes",
    "-x --exclude=NODES": "In a job: not on these",
    "--mpi=none": "",
    "-u --unbuffered": "",  # These three ask for what is always so.
    "--exact": "",
    "-E --preserve-env": "",
    "--quit-on-interrupt": "",
}
_HARMLESS = (
    *("--mail-type=X", "--mail-user=X", "-A --account=X", "-q --qos=X", "--comment=X", "--wckey=X", "--mcs-label=X"),
    *("--hint=X", "-m --distribution=X", "--cpu-bind --cpu_bind=X", "--mem-bind=X", "--gpu-bind=X", "--gres-flags=X"),
    *("--threads-per-core=X", "--cores-per-socket=X", "--sockets-per-node=X", "-B --extra-node-info=X"),
    *("--ntasks-per-core=X", "--ntasks-per-socket=X", "--cpu-freq=X", "--gpu-freq=X", "--power=X", "--prefer=X"),
    *("--time-min=X", "--switches=X", "--contiguous", "--spread-job", "--use-min-nodes", "-s --oversubscribe"),
    *("-k --no-kill[=X]", "--kill-on-invalid-dep=X", "--wait-all-nodes=X", "--delay-boot=X", "--tmp=X"),
    *("--profile=X", "--acctg-freq=X", "--propagate[=X]"),
)
_HARMLESS_NAMES = frozenset(re.findall(r"--([\w-]+)", each)[0] for each in _HARMLESS)

_USE_A_POOL = "Choose a pool with --partition, or a model of GPU as in --gres=gpu:a100:1."
_REFUSED = {
    "-C --constraint=X": _USE_A_POOL,
    "--reservation=X": _USE_A_POOL,
    "-F --nodefile=X": _USE_A_POOL,
    "-M --clusters=X": "DIBS_URL chooses the server.",
    "--cluster-constraint=X": "DIBS_URL chooses the server.",
    "-L --licenses=X": "Dibs does not count licences. A pool with max_jobs can stand for one.",
    "--deadline=X": "Dibs drops no job for being late.",
    "--priority=X": "Use --nice.",
    "--container=X": "Use `dibs submit --image`.",
    "--ntasks-per-gpu=X": "Give --ntasks and --gpus.",
    "--gpus-per-socket=X": "Give --gpus-per-node.",
    **dict.fromkeys(("--uid=X", "--gid=X"), "Administrators act as another user with `dibs submit --as`."),
    **dict.fromkeys(("--bb=X", "--bbf=X"), "Dibs moves no files."),
    **dict.fromkeys(("-S --core-spec=X", "--thread-spec=X", "--network=X", "--reboot"), "Dibs does not set nodes up."),
}
_REFUSED_BY_SBATCH = {
    "-w --nodelist=X": _USE_A_POOL,
    "-x --exclude=X": _USE_A_POOL,
    "-O --overcommit": "Ask for the CPUs that it needs, and give --overcommit to srun.",
    "--export-file=X": "Use --export.",
}
_ONLY_TYPED = ("--wrap=X", "-h --help --usage", "-V --version")
_REFUSED_BY_SRUN = {
    "--jobid=X": "A step can be started only from inside its job.",
    "-r --relative=X": "Use --nodelist.",
    "-W --wait=X": "Use --kill-on-bad-exit or --time.",
    "--x11[=X]": "The job has this shell's DISPLAY as it is.",
    "--bcast[=X]": "Dibs moves no files.",
    **dict.fromkeys(("--multi-prog", "--het-group=X"), "Run a script that looks at SLURM_PROCID."),
    **dict.fromkeys(("--prolog=X", "--epilog=X", "--task-prolog=X", "--task-epilog=X"), "Run it from a script."),
}

SBATCH = Options(
    "sbatch [OPTIONS] [SCRIPT [ARGUMENTS]]",
    _OF_BOTH | _OF_SBATCH | dict.fromkeys(_HARMLESS, "") | {"-h --help": ""},
    _REFUSED | _REFUSED_BY_SBATCH,
)
DIRECTIVES = Options(
    "#SBATCH OPTIONS",
    _OF_BOTH | _OF_SBATCH | dict.fromkeys(_HARMLESS, ""),
    _REFUSED
    | _REFUSED_BY_SBATCH
    | dict.fromkeys(_ONLY_TYPED, "It stands in place of a script, so it is no directive."),
)
SRUN = Options(
    "srun [OPTIONS] COMMAND [ARGUMENTS]",
    _OF_BOTH | _OF_SRUN | dict.fromkeys(_HARMLESS, "") | {"-h --help": ""},
    _REFUSED | _REFUSED_BY_SRUN,
)

_FROM_VARIABLES = {"ARRAY_INX": "array", "MEM_PER_NODE": "mem", "TIMELIMIT": "time"} | {
    name.upper().replace("-", "_"): name
    for name in (
        *("account", "constraint", "cpus-per-gpu", "error", "export", "gpus", "gpus-per-node", "gpus-per-task", "gres"),
        *("input", "job-name", "mem-per-cpu", "mem-per-gpu", "open-mode", "output", "partition", "qos", "reservation"),
        *("signal", "wckey"),
    )
}
_SWITCHES_FROM_VARIABLES = ("EXCLUSIVE", "NO_REQUEUE", "REQUEUE", "WAIT")
_RIVALS = (("mem", "mem-per-cpu", "mem-per-gpu"), ("cpus-per-task", "cpus-per-gpu"), ("requeue", "no-requeue"))


class Given(dict[str, str]):
    """The value of each option, by its long name."""

    def read(self, name: str, parser: Callable[[str], T]) -> T | None:
        """An empty value takes back an earlier one."""
        return read(parser, self[name], f"--{name}") if self.get(name) else None

    def ignored(self) -> list[str]:
        """The one warning about those that change nothing, if there are any."""
        names = [f"--{name}" for name in self if name in _HARMLESS_NAMES]
        return [f"{listing(names)} {'have' if names[1:] else 'has'} no effect in Dibs."] if names else []


def merged(*layers: Iterable[tuple[str, str]]) -> Given:
    """Later layers win, also over another way of saying the same thing."""
    given = Given()
    for layer in map(dict, layers):
        for rivals in _RIVALS:
            if len(named := [f"--{name}" for name in rivals if name in layer]) > 1:
                raise invalid(f"{listing(named)} are mutually exclusive. Keep one.")
            if named:
                given = Given((name, value) for name, value in given.items() if name not in rivals)
        given.update(layer)
    return given


def from_variables(environment: Mapping[str, str]) -> Sequence[tuple[str, str]]:
    """What SBATCH_PARTITION and its like ask for."""
    values = {name.removeprefix("SBATCH_"): value for name, value in environment.items() if name.startswith("SBATCH_")}
    words = [f"--{option}={values[name]}" for name, option in _FROM_VARIABLES.items() if values.get(name)]
    switches = (name for name in _SWITCHES_FROM_VARIABLES if values.get(name, "0").lower() not in ("0", "no"))
    return SBATCH.parse([*words, *(f"--{name.lower().replace('_', '-')}" for name in switches)]).options


def parse_count(text: str) -> int:
    if not re.fullmatch(r"\s*0*[1-9][0-9]{0,5}\s*", text):
        raise ValueError(f"{text!r} is not a whole number from 1 to 999999.")
    return int(text)
