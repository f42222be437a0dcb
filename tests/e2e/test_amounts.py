"""Quantities keep their value from the keyboard to the process."""

import sys

import pytest

from tests.site import gated

MIB, GIB = 2**20, 2**30


def test_a_size_is_the_same_in_a_flag_the_api_and_a_node(fresh):
    site = fresh.start("--cpu", "1", "--memory", "1800M")
    by_flag = site.dibs("submit", "--memory", "1800M", "--", "true").stdout.strip()
    by_api = site.submit(["true"], memory="1800M")
    assert [site.client.wait(job)["resources"]["memory"] for job in (by_flag, by_api)] == [1800 * MIB] * 2
    assert site.json("nodes")[0]["capacity"]["memory"] == 1800 * MIB


def test_a_small_m_is_mebibytes_and_is_echoed(site):
    assert "512Mi" in site.dibs("submit", "--dry-run", "--memory", "512m", "--", "true").stdout


def test_the_locale_changes_no_value(fresh):
    fresh.environment |= {"LC_ALL": "de_DE.UTF-8", "LANG": "de_DE.UTF-8"}
    site = fresh.start("--cpu", "4", "--memory", "2Ti")
    flags = ["--cpu", "1.5", "--memory", "1000GiB", "--time-limit", "5000h"]
    job = site.client.wait(site.dibs("submit", *flags, "--", "printenv", "DIBS_CPU", "DIBS_MEMORY").stdout.strip())
    assert (job["resources"], job["time_limit"]) == ({"cpu": 1.5, "memory": 1000 * GIB, "gpu": 0}, 18_000_000)
    assert site.output(job["id"]) == f"1.5\n{1000 * GIB}\n"


def test_fractions_add_up(site):
    jobs = [site.submit(gated("a"), cpu=0.7) for _ in range(6)]
    assert [site.state(job) for job in jobs] == ["running"] * 5 + ["pending"]
    assert "0.5 of 4" in site.dibs("nodes").stdout
    site.release("a")
    site.dibs("wait", *jobs)
    assert site.json("nodes")[0]["used"] == {"cpu": 0, "memory": 0, "gpu": 0}


def test_halves_of_a_gpu_share_one_device(site):
    jobs = [site.submit(gated("a"), cpu=0.1, gpu=amount) for amount in (0.5, 0.5, 1, 0.25)]
    assert [site.client.job(job)["gpus"] for job in jobs] == [[0], [0], [1], []]


def test_the_policys_reserve_comes_off_what_was_detected(fresh):
    site = fresh.start(policy="reserve: {memory: 0}")
    whole = site.client.nodes()[0]["capacity"]["memory"]
    site.client.apply_policy("reserve: {memory: 256Mi}")
    assert site.client.nodes()[0]["capacity"]["memory"] == whole - 256 * MIB
    assert "reserves 256Mi" in site.dibs("nodes").stdout


@pytest.mark.parametrize("zone", ["America/New_York", "UTC"])
def test_times_are_the_same_in_every_zone(site, zone):
    job = site.client.wait(site.submit(["true"]))
    assert site.json("show", job["id"], env={"TZ": zone}) == job


def test_a_flood_of_output_is_capped_and_says_so(site):
    site.client.apply_policy("logs: {max_size: 1Mi}")
    flood = "import sys; out = sys.stdout.buffer; out.write(b'line\\n' * 10_000_000); out.write(b'x' * 50_000_000)"
    loud, quiet = site.submit([sys.executable, "-c", flood + "; print('the end')"]), site.submit(["echo", "quiet"])
    site.dibs("wait", loud, quiet)
    text = site.output(loud)
    assert (text[:5], text[-8:], site.output(quiet)) == ("line\n", "the end\n", "quiet\n")
    assert "dropped" in text
    assert "was dropped" in site.dibs("logs", loud).stderr
    assert site.json("logs", loud) == {"id": loud, "text": text}
    kept = sum(path.stat().st_size for path in (site.home / "spool" / "jobs" / loud).iterdir())
    assert max(kept, len(text)) <= 1.25 * MIB
