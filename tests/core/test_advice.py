import pytest

from dibs.core.explaining.advice import Run, advise
from dibs.core.text.units import parse_memory


def run(memory="16Gi", peak="3.1Gi", cpu=1000, used=1000, limit=None, crashed=False, killed=False):
    return Run(cpu, parse_memory(memory), parse_memory(limit or memory), parse_memory(peak), used, crashed, killed)


KILLED = run("2Gi", "2Gi", crashed=True, killed=True)
CASES = {
    "less memory": ([run(peak="1Gi"), *[run()] * 39], "16Gi and peaked at 3.1Gi over 40 runs: ask for 4Gi."),
    "small figures": ([run("1Gi", "100Mi")] * 3, "1Gi and peaked at 100Mi over 3 runs: ask for 128Mi."),
    "two runs are too few": ([run()] * 2, None),
    "the newest run has taken the advice": ([run("4Gi"), run(), run()], None),
    "runs that all crashed prove nothing": ([run(crashed=True, used=1)] * 3, None),
    "never less after a kill": ([run(), run(), run(), KILLED], None),
    "more while it is being killed": (
        [run("2Gi", "1Gi"), KILLED, KILLED],
        "2Gi and was killed for memory in 2 of 3 runs: ask for at least 3Gi.",
    ),
    "more where it lives off its limit": (
        [run("1Gi", limit="8Gi")] * 3,
        "1Gi and peaked at 3.1Gi over 3 runs: ask for 4Gi.",
    ),
    "less CPU, by the busiest run": (
        [run("4Gi", cpu=8000, used=used) for used in (200, 1500, 900)],
        "8 CPUs and averaged at most 1.5 over 3 runs: ask for 2.",
    ),
    "CPU that was not measured": ([run("4Gi", cpu=8000, used=None)] * 3, None),
}


@pytest.mark.parametrize(("runs", "said"), CASES.values(), ids=CASES)
def test_advice(runs, said):
    assert [advice.message for advice in advise("solver", runs)] == ([f"solver asks for {said}"] if said else [])
