"""Reading a script and its options, and sizing the job, with no server."""

import subprocess

import pytest

from dibs import DibsError
from dibs.integrations.slurm.batch.flags import SBATCH, from_variables, merged
from dibs.integrations.slurm.batch.patterns import for_a_task, for_the_shell
from dibs.integrations.slurm.batch.script import LARGEST_SCRIPT, header_of, script_from
from dibs.integrations.slurm.batch.sizing import Shape, gpus_asked, memory_of, shape_of, share_of_memory
from dibs.integrations.slurm.batch.variables import exported

MIB, GIB = 2**20, 2**30


def header(lines):
    return header_of(script_from(f"#!/bin/sh\n{lines}\n".encode(), "job.sh"))


def given(flags):
    return merged(SBATCH.parse(flags.split()).options)


DIRECTIVES = {
    "several to a line": ("#SBATCH -n2 --mem 4G\t-c 3", {"ntasks": "2", "mem": "4G", "cpus-per-task": "3"}),
    "a comment may follow": ("#SBATCH -t 5 # it's -n 3", {"time": "5"}),
    "a comment may begin inside a word": ("#SBATCH -J a#b", {"job-name": "a"}),
    "quotes keep spaces and hashes": ("""#SBATCH --job-name="a#b c"'d' """, {"job-name": "a#b cd"}),
    "a backslash keeps a hash": (r"#SBATCH -J a\#b", {"job-name": "a#b"}),
    "an empty value is a value": ("#SBATCH -J '' -n 2", {"job-name": "", "ntasks": "2"}),
    "a no-break space is a space": ("#SBATCH\u00a0-n\u00a02", {"ntasks": "2"}),
    "names may be cut short": ("#SBATCH --part=gpu --cpus-per-t=2", {"partition": "gpu", "cpus-per-task": "2"}),
    "comments and gaps do not end them": ("\n# Why\n  \n#SBATCH\n#SBATCH -n 2", {"ntasks": "2"}),
    "lines turned off are passed over": ("##SBATCH -C x\n# SBATCH -C x\n#xSBATCH -C x\n#!SBATCH -C x", {}),
    "a script that it writes has its own": ("cat >next <<END\n#SBATCH -n 2\nEND", {}),
}


@pytest.mark.parametrize(("lines", "options"), DIRECTIVES.values(), ids=DIRECTIVES)
def test_directives_are_read_as_slurm_reads_them(lines, options):
    assert header(lines) == (list(options.items()), [], [])


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        ("#SBACTH -n 2", "line 2 is a comment: it begins with #SBACTH. Did you mean #SBATCH?"),
        ("#sbatch -n 2 job.sh", "line 2 is a comment: it begins with #sbatch. Did you mean #SBATCH?"),
        (" #SBATCH -C skylake", "line 2 is a comment: #SBATCH counts only at the very start of a line."),
        ("#sbatch --help", "line 2 is a comment: it begins with #sbatch. Did you mean #SBATCH?"),
        ("#PBS -l nodes=1", "line 2 is a comment: Dibs reads no #PBS lines. Write it with #SBATCH."),
        ("set -e\n#SBATCH -n 2\n#SBATCH -c 2", "line 3 is a comment: directives end at the command on line 2."),
        ("#SBATCH -A <account>", "line 2: <account> looks like a placeholder that was not filled in."),
        ("#SBATCH -o $HOME/log", "line 2: $HOME is taken as it stands, since no shell reads a directive."),
    ],
)
def test_a_slip_is_pointed_out(lines, warning):
    assert header(lines)[1:] == ([warning], [])


@pytest.mark.parametrize("line", ["#sbatch -n 2", "  #SBATCH -n 2", "\t#Sbatch --NTASKS=2"])
def test_a_line_that_slurm_would_skip_for_its_case_or_its_margin_counts_and_is_pointed_out(line):
    options, (warning,), errors = header(line)
    assert (options, errors) == ([("ntasks", "2")], [])
    assert warning.startswith("line 2 is taken as a directive. Slurm would skip it")


def test_only_the_directives_of_a_script_need_be_utf8():
    script = script_from(b"#!/bin/sh\n#SBATCH -n 2 # caf\xe9\n#SBATCH -J caf\xe9\necho caf\xe9\n", "job.sh")
    assert header_of(script) == ([("ntasks", "2")], [], ["line 3: It is not UTF-8 text. Save the script as UTF-8."])
    assert script.text.encode(errors="surrogateescape").endswith(b"echo caf\xe9\n")


def test_every_bad_directive_is_named_at_once():
    mistakes = {
        "\u2013-mem=2G": "long dash, as pasted from a document. Type --mem=2G",
        "\u2013n 2": "Type -n",
        "--mail-user=<your address>": "<your address> is a placeholder",
        "--memory=2G": "unrecognized option '--memory'. Did you mean '--mem'?",
        "-J two words": "'words' belongs to no option",
        "-J it's": "never closed",
        "--output=\u201cout\u201d": "\u201c is a curly quote",
        "-C skylake": "-C (--constraint) is not supported",
        "hetjob": "hetjob is not supported",
        "--help": "in place of a script",
        "--wrap=true": "in place of a script",
        "--time": "requires an argument",
    }
    errors = header("\n".join(f"#SBATCH {each}" for each in mistakes)).errors
    for number, (error, expected) in enumerate(zip(errors, mistakes.values(), strict=True), 2):
        assert error.startswith(f"line {number}: ")
        assert expected in error


@pytest.mark.parametrize(("mark", "ending"), [(b"\xef\xbb\xbf", b"\n"), (b"", b"\r\n"), (b"", b"\r")])
def test_a_script_saved_on_another_system_is_the_same_script(mark, ending):
    clean = "#! /usr/bin/env -S bash -l \n#SBATCH -J café\necho é\n"
    script = script_from(mark + clean.encode().replace(b"\n", ending), "job.sh")
    assert script == (clean, ["/usr/bin/env", "-S bash -l"])


@pytest.mark.parametrize(
    ("data", "why"),
    [(b" \n", "empty"), (b"ls\n", "#!/bin/bash"), ("#!/bin/sh".encode("utf-16"), "UTF-16"), (None, "1 MiB")],
)
def test_what_is_no_script_is_refused(data, why):
    with pytest.raises(DibsError, match=why):
        script_from(data or b"#!/bin/sh\n" + b"#" * LARGEST_SCRIPT, "job.sh")


def test_the_command_line_overrides_variables_and_they_the_script():
    in_script = header("#SBATCH -t 1 -J script -p script --mem-per-cpu=1G --requeue").options
    variables = {"SBATCH_TIMELIMIT": "2", "SBATCH_JOB_NAME": "variable", "SBATCH_NO_REQUEUE": "1", "SBATCH_WAIT": "0"}
    found = merged(in_script, from_variables(variables), SBATCH.parse(["-t3", "--mem=2G"]).options)
    assert found == {"time": "3", "job-name": "variable", "partition": "script", "mem": "2G", "no-requeue": ""}


SIZES = {
    "": (Shape([1], 1, 0, 0), None),
    "-n 3 -c 2 --mem-per-cpu=100": (Shape([3], 6, 0, 0), 600 * MIB),
    "-N 2 -n 5 -c 2 --mem=4GB": (Shape([3, 2], 6, 0, 0), 4 * GIB),
    "-N 2-4 --ntasks-per-node=3": (Shape([3, 3], 3, 0, 0), None),
    "-n 8 --ntasks-per-node=4": (Shape([4, 4], 4, 0, 0), None),
    "-N 2 -n 1 --mincpus=3": (Shape([1], 3, 0, 0), None),
    "--gres=gpu --mem=0": (Shape([1], 1, 1, 0), 0),
    "--gres=gpu:a100:2 --cpus-per-gpu=6 --mem-per-gpu=10G": (Shape([1], 12, 2, 0), 20 * GIB),
    "-N 2 -G 3": (Shape([1, 1], 1, 2, 0), None),
    "-G 8 --gpus-per-node=4": (Shape([1, 1], 1, 4, 0), None),
    "-n 2 --gpus-per-task=2": (Shape([2], 2, 4, 2), None),
    "-G 4 --gpus-per-task=1": (Shape([4], 4, 4, 1), None),
}


@pytest.mark.parametrize(("flags", "size"), SIZES.items(), ids=SIZES)
def test_slurms_amounts_become_those_of_a_node(flags, size):
    shape = shape_of(given(flags))
    assert (shape, memory_of(given(flags), shape)) == size


def test_tasks_that_no_node_holds_are_spread_unless_the_nodes_are_given():
    assert shape_of(given("-n 10 -c 2"), most_cpus=8) == Shape([4, 3, 3], 8, 0, 0)
    assert shape_of(given("-N 1 -n 10 -c 2"), most_cpus=8) == Shape([10], 20, 0, 0)


def test_the_default_share_of_memory_fits_every_node():
    nodes = [{"cpu": 64, "memory": 128 * GIB}, {"cpu": 16, "memory": 1024 * GIB}, {"cpu": 0, "memory": 0}]
    assert share_of_memory(4, nodes) == 8 * GIB


@pytest.mark.parametrize("flags", ["--gres=gpu:A100", "--gres=gres/gpu:a100:1", "-G a100:1", "--gpus-per-task=a100:1"])
def test_a_model_of_gpu_may_be_named_in_each_form(flags):
    assert (gpus_asked(given(flags)).model, shape_of(given(flags)).gpus) == ("a100", 1)


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ("--mem=1G --mem-per-cpu=1G", "mutually exclusive"),
        ("--mem-per-gpu=1G", "needs GPUs"),
        ("--mem=1.5G", "--mem: '1.5G' is not a size"),
        ("-n 0", "--ntasks: '0' is not a whole number"),
        ("-N 3-2", "backwards"),
        ("-N 2 -n 9 --ntasks-per-node=4", "more than --nodes=2"),
        ("--gres=gpu:1,lscratch:10", "'gpu:1,lscratch:10' is not supported"),
        ("--gres=gpu:t4:1 -G a100:1", "a100 and t4"),
    ],
)
def test_a_size_that_makes_no_sense_is_refused(flags, why):
    with pytest.raises(DibsError, match=why):
        memory_of(given(flags), shape_of(given(flags)))


@pytest.mark.parametrize(
    ("export", "passed"),
    [
        ("ALL", {"A": "1", "B": "2"}),
        ("NONE", {}),
        ("A,MISSING", {"A": "1"}),
        ("ALL,B=x=y,C='3,4'", {"A": "1", "B": "x=y", "C": "3,4"}),
    ],
)
def test_export_chooses_the_variables(export, passed):
    always = {"HOME": "/home/ada", "DIBS_URL": "http://head"}
    assert exported(given(f"--export={export}"), {"A": "1", "B": "2"} | always) == passed | always


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("%x-%u@%N.%j", "$(a) b-ada@n1.7"),
        ("%A_%3a.%n.%20t", "7_4294967294.0.0000000000"),
        ("%5j %% %z 100%", "00007 % %z 100%"),
        ("'`true`$HOME*", "'`true`$HOME*"),
        (r"\%j-%j", "%j-%j"),
        ("none", "/dev/null"),
    ],
)
def test_a_pattern_gives_one_name_in_the_script_and_in_a_task(pattern, name):
    variables = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "$(a) b", "SLURM_JOB_USER": "ada", "SLURMD_NODENAME": "n1"}
    variables |= dict.fromkeys(("SLURM_STEP_ID", "SLURM_NODEID", "SLURM_PROCID"), "0")
    in_sh = subprocess.check_output(["/bin/sh", "-c", f"printf '[%s]' {for_the_shell(pattern)}"], env=variables)
    assert (in_sh.decode(), for_a_task(pattern, variables)) == (f"[{name}]", name)
