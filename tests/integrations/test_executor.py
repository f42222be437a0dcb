"""The functions here are nested or lambdas, so that they travel whole and no job imports this module."""

import asyncio
import ctypes
import linecache
import os
import signal
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError, as_completed, wait
from functools import partial
from pathlib import Path

import pytest

import dibs
from tests.site import PATIENCE, gated


def executor_of(site, **options):
    return dibs.Executor(client=site.client, folder=site.work / "exchange", directory=site.work, **options)


@pytest.fixture
def executor(site):
    with executor_of(site) as executor:
        yield executor
        site.clear()
    assert list(site.work.glob("exchange/*")) == []


def held(name):
    """A call that lasts until `site.release(name)`, and returns 0."""
    return partial(subprocess.call, gated(name))


def python(site, program, **options):
    environment = site.environment | {"XDG_CACHE_HOME": str(site.work / "cache")}
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": site.work, "env": environment}
    return subprocess.Popen([sys.executable, "-c", program], **how | options)


def test_a_call_is_a_job_with_the_resources_asked_for(site):
    def told(greeting, *, fn):
        print(greeting)
        return fn, os.environ["DIBS_CPU"], os.environ["DIBS_MEMORY"], os.environ["DIBS_JOB_ID"], Path.cwd()

    with executor_of(site, cpu=0.5, memory="64Mi") as executor:
        larger = executor.with_options(memory="128Mi").submit(told, "héllo", fn=1)
        usual = executor.submit(told, "", fn=2)
    assert larger.result(0) == (1, "0.5", str(2**27), larger.job_id, site.work)
    assert usual.result(0)[:3] == (2, "0.5", str(2**26))
    assert (larger.output(), site.client.job(larger.job_id).name) == ("héllo\n", "told")
    with pytest.raises(RuntimeError, match="shut down"):
        executor.with_options(cpu=1).submit(int)


def test_an_exception_comes_back_with_its_traceback_even_from_a_notebooks_cell(site, executor, monkeypatch):
    source = "class Odd(Exception): pass\ndef divide(n):\n    try: 1 / n\n    except Exception: raise Odd(n, 'é')\n"
    monkeypatch.setitem(linecache.cache, "/cell/1.py", (0, None, source.splitlines(True), "/cell/1.py"))
    exec(compile(source, "/cell/1.py", "exec"), cell := {"__name__": "__main__"})
    future = executor.submit(cell["divide"], 0)
    error = future.exception()
    assert (type(error), error.args) == (cell["Odd"], (0, "é"))
    remote = str(error.__cause__)
    assert 'File "/cell/1.py", line 3, in divide\n    try: 1 / n\nZeroDivisionError' in remote
    assert "worker.py" not in remote
    assert site.state(future.job_id) == "failed"
    assert "Odd: (0, 'é')" in future.output()


def test_a_retry_makes_the_call_again(executor):
    assert executor.with_options(retries=1).submit(lambda: 1 / (int(os.environ["DIBS_ATTEMPT"]) - 1)).result() == 1


DEATHS = {
    "out_of_memory": ({"memory": "48Mi"}, lambda: (b"x" * 2**28, time.sleep(600)), "48Mi"),
    "time_limit": ({"time_limit": "0.2s"}, partial(time.sleep, 600), "time limit"),
    "exit_code": ({}, partial(ctypes.string_at, 0), "Segmentation fault"),
    "no_result": ({}, partial(os._exit, 0), "before its function had returned"),
}


@pytest.mark.parametrize("code", DEATHS)
def test_a_job_that_dies_says_why(executor, code):
    options, function, said = DEATHS[code]
    future = executor.with_options(**options).submit(function)
    with pytest.raises(dibs.JobFailed, match=said) as raised:
        future.result()
    assert (raised.value.code, raised.value.job.id) == (code, future.job_id)


def test_what_cannot_be_pickled_is_named(executor):
    class NeedsTwo(Exception):
        def __init__(self, one, two):
            super().__init__(f"{one} and {two}")

    class Unreadable:
        def __reduce__(self):
            return int, ("nine",)

    def fail(make):
        raise make()

    with pytest.raises(TypeError, match="cannot pickle"):
        executor.submit(print, threading.Lock())
    result, unreadable = executor.submit(lambda: threading.Lock()), executor.submit(Unreadable)
    errors = {
        "NeedsTwo: 1 and 2": executor.submit(fail, lambda: NeedsTwo(1, 2)),
        "KeyError: <unlocked": executor.submit(fail, lambda: KeyError(threading.Lock())),
    }
    with pytest.raises(TypeError, match="its result could not be pickled"):
        result.result()
    with pytest.raises(ValueError, match="its result could not be unpickled"):
        unreadable.result()
    for text, future in errors.items():
        assert future.exception().code == "unpicklable"
        assert text in str(future.exception().__cause__)


def test_a_refusal_is_raised_at_once(executor):
    with pytest.raises(dibs.TooLarge):
        executor.with_options(cpu=64).submit(int)
    with pytest.raises(TypeError, match="Did you mean 'memory'"):
        executor.with_options(memroy="1Gi")


def test_only_a_call_that_has_not_begun_can_be_cancelled(site, executor):
    whole = executor.with_options(cpu=4)
    first, second, third = whole.submit(held("first")), whole.submit(held("second")), whole.submit(held("third"))
    site.started("first")
    assert {stat.S_IMODE(each.stat().st_mode) for each in site.work.glob("exchange/*")} == {0o700}
    assert (first.running(), second.running(), first.cancel(), second.cancel()) == (True, False, False, True)
    assert wait([first, second], 0).done == {second}
    site.reaches(second.job_id, "cancelled")
    site.client.cancel(third.job_id)
    assert third.exception().code == "cancelled"
    site.release("first")
    assert (first.result(), first.running(), first.cancel(), second.cancel()) == (0, False, False, True)
    assert site.lines("second.started") == []


def test_shutting_down_can_cancel_what_waits_and_lets_the_rest_finish(site, executor):
    running, waiting = (executor.with_options(cpu=4).submit(held(name)) for name in ("running", "waiting"))
    site.started("running")
    executor.shutdown(wait=False, cancel_futures=True)
    with pytest.raises(CancelledError):
        waiting.result()
    site.reaches(waiting.job_id, "cancelled")
    assert running.running()
    site.release("running")
    executor.shutdown()
    assert running.result(0) == 0


def test_results_come_as_they_finish_and_to_asyncio(site, executor):
    async def in_a_loop():
        return await asyncio.get_running_loop().run_in_executor(executor, pow, 2, 5)

    slow, quick = executor.submit(held("slow")), executor.submit(sys.exit, 3)
    finishing = as_completed([slow, quick], PATIENCE)
    assert next(finishing) is quick
    assert repr(quick.exception()) == "SystemExit(3)"
    assert asyncio.run(in_a_loop()) == 32
    site.release("slow")
    assert next(finishing) is slow


def test_a_map_is_one_array_and_keeps_its_order(site, executor):
    assert list(executor.map(pow, range(10), [2] * 11, chunksize=4)) == [n**2 for n in range(10)]
    (array,) = site.client.jobs(all=True, limit=1)
    assert (array.name, array.array.states) == ("pow", {"succeeded": 3})
    assert list(executor.map(abs, [])) == []
    with pytest.raises(ValueError, match="chunksize"):
        executor.map(abs, [1], chunksize=0)


def test_a_long_map_takes_one_thread_and_hides_no_later_call_and_is_cancelled_by_its_timeout(site, executor):
    threads = threading.active_count()
    blocker = site.submit(["true"], suspended=True)
    results = executor.with_options(after=blocker).map(abs, range(1600), timeout=0)
    assert executor.submit(abs, -1).result(PATIENCE) == 1
    assert threading.active_count() <= threads + 1
    with pytest.raises(TimeoutError):
        next(results)
    executor.shutdown()
    assert [job.id for job in site.client.jobs()] == [blocker]


def test_calls_outlast_a_stop_of_the_server(fresh):
    with executor_of(fresh.start("--cpu", "1", "--memory", "1Gi")) as executor:
        running, waiting, unwanted = executor.submit(held("running")), executor.submit(abs, -2), executor.submit(int)
        fresh.started("running")
        fresh.kill_server()
        assert unwanted.cancel()
        fresh.release("running")
        fresh.start("--cpu", "1", "--memory", "1Gi")
    assert (running.result(0), waiting.result(0)) == (0, 2)


def test_a_revoked_token_fails_the_futures_and_does_not_hang_them(site):
    token = site.client.create_token()
    with dibs.Executor(client=dibs.Client(site.client.server().url, token=token.token), folder=site.work) as executor:
        future = executor.with_options(after=site.submit(["true"], suspended=True)).submit(int)
        site.client.revoke_token(token.id)
    assert isinstance(future.exception(0), dibs.NotPermitted)


def test_a_job_imports_what_its_caller_can_and_a_program_waits_for_its_calls(site):
    (site.work / "beside.py").write_text("def word(): return 'beside'")
    (site.work / "lib").mkdir()
    (site.work / "lib/added.py").write_text("word = 'added'")
    program = """if True:
        import sys, dibs, beside
        sys.path.append("lib")
        future = dibs.Executor(directory="/").submit(lambda: (beside.word(), __import__("added").word))
        future.add_done_callback(lambda done: print(*done.result()))
    """
    assert python(site, program).communicate()[0] == "beside added\n"
    assert list((site.work / "cache/dibs/executor").iterdir()) == []


INTERRUPTED = {
    "in the block": "with executor: [future.result() for future in futures]",
    "at its end": "with executor: pass",
    "with no block": "futures[0].result()",
}


@pytest.mark.parametrize("rest", INTERRUPTED.values(), ids=INTERRUPTED)
def test_ctrl_c_cancels_every_job(site, rest):
    program = f"""if True:
        import dibs, subprocess
        executor = dibs.Executor(cpu=4)
        futures = [executor.submit(subprocess.call, {gated("call")}) for _ in range(2)]
        print(*(future.job_id for future in futures), flush=True)
        {rest}
    """
    process = python(site, program, preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL))
    ids = process.stdout.readline().split()
    site.started("call")
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0].endswith("KeyboardInterrupt\n")
    assert [(job.state, job.attempts) for job in site.client.jobs(ids)] == [("cancelled", 1), ("cancelled", 0)]
    assert list((site.work / "cache/dibs/executor").iterdir()) == []


def test_a_job_that_cannot_see_the_folder_says_what_to_do(site, executor):
    blocker = site.submit(["true"], suspended=True)
    future = executor.with_options(after=blocker).submit(int)
    (site.work / "exchange").rename(site.work / "elsewhere")
    site.client.resume(blocker)
    with pytest.raises(dibs.JobFailed, match="a `folder` that every node can reach"):
        future.result()


def test_an_interpreter_without_the_extra_says_so_before_it_runs_the_call(site):
    (site.work / "sitecustomize.py").write_text("import sys; sys.modules['cloudpickle'] = None")
    with executor_of(site, environment={"PYTHONPATH": str(site.work)}) as executor:
        future = executor.submit(os.mkdir, "ran")
    assert "pip install '.[executor]'" in future.output()
    assert not (site.work / "ran").exists()


def test_another_interpreter_is_not_given_the_packages_of_this_one(site):
    other = site.work / "python"
    other.write_text(f'#!/bin/sh\nWRAPPED=yes exec {sys.executable} "$@"')
    other.chmod(0o755)
    with executor_of(site, python=other) as executor:
        wrapped, path = executor.submit(lambda: (os.environ["WRAPPED"], sys.path)).result()
    assert wrapped == "yes"
    assert path.index(str(Path(__file__).parents[2])) < path.index(str(Path(os.__file__).parent))
