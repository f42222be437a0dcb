import pytest

from dibs.backends.contract import Program, Work
from dibs.backends.environment import job_environment
from dibs.core.jobs.ids import JobId
from dibs.core.resources import Amount, on_devices
from dibs.core.text.units import GIB


def environment(given: dict[str, str], job: JobId, cpu: int = 1500, gpus: tuple[int, ...] = ()) -> dict[str, str]:
    return job_environment(job, 2, Work("train", "ada", Program(["x"], "/", given), Amount(cpu, GIB, gpus)))


CASES = {
    "it is told what it is and has": (
        environment({}, JobId(12)),
        {"DIBS_JOB_ID": "12", "DIBS_JOB_NAME": "train", "DIBS_ATTEMPT": "2", "DIBS_CPU": "1.5", "DIBS_TASK_ID": None},
    ),
    "it is told the CPU that it can count on, and the memory that it must not pass": (
        job_environment(JobId(1), 1, Work("a", "ada", Program(["x"], "/", {}), Amount(2000, GIB), 8000, 4 * GIB)),
        {"DIBS_CPU": "2", "OMP_NUM_THREADS": "2", "DIBS_MEMORY": str(4 * GIB)},
    ),
    "PWD is where it starts": (environment({"PWD": "/elsewhere"}, JobId(1)), {"PWD": "/"}),
    "a task knows its array": (
        environment({}, JobId(12, 0)),
        {"DIBS_JOB_ID": "12_0", "DIBS_ARRAY_ID": "12", "DIBS_TASK_ID": "0", "DIBS_MEMORY": str(GIB)},
    ),
    "threads are its CPUs rounded up, unless the user chose": (
        environment({"MKL_NUM_THREADS": "7"}, JobId(1)),
        {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "7"},
    ),
    "it sees its own GPUs whatever the user's shell saw": (
        environment({"CUDA_VISIBLE_DEVICES": "0"}, JobId(1), gpus=on_devices([1, 3], 1000)),
        {"CUDA_VISIBLE_DEVICES": "1,3", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
    ),
    "no GPU is an empty list": (environment({"CUDA_VISIBLE_DEVICES": "0"}, JobId(1)), {"CUDA_VISIBLE_DEVICES": ""}),
    "a job submitted from a job inherits the user's choices but not ours": (
        environment(environment({"MKL_NUM_THREADS": "2"}, JobId(1, 5)) | {"BLIS_NUM_THREADS": "3"}, JobId(2), cpu=8000),
        {"OMP_NUM_THREADS": "8", "MKL_NUM_THREADS": "2", "BLIS_NUM_THREADS": "3", "DIBS_TASK_ID": None},
    ),
}


@pytest.mark.parametrize(("actual", "expected"), CASES.values(), ids=CASES)
def test_job_environment(actual: dict[str, str], expected: dict[str, str | None]) -> None:
    assert {name: actual.get(name) for name in expected} == expected
