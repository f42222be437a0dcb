"""A guide works when its commands are typed in order."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.manual.pages import PAGES, ROOT, blocks


def follow(scripts, site):
    shutil.copytree(ROOT / "examples", site.work / "examples", ignore=shutil.ignore_patterns("queue"))
    on_path = site.environment | {"PATH": f"{Path(sys.executable).parent}:{site.environment['PATH']}"}
    return subprocess.check_output(["sh", "-ex"], input="".join(scripts), cwd=site.work, env=on_path, text=True)


def test_the_researchers_guide(site):
    shown = follow(blocks(PAGES["docs/researchers.md"], "sh"), site)

    assert shown.startswith("hello\n")
    assert shown.endswith("part 3\n")


def test_the_administrators_guide_apart_from_what_needs_root(site):
    scripts = [script for script in blocks(PAGES["docs/administrators.md"], "sh") if "sudo " not in script]
    follow(scripts, site)

    assert "imaging" in (site.work / "policy.yaml").read_text()
    assert "imaging" not in site.client.policy()["text"]
    assert (site.work / "report.html").exists()


def test_the_pool_operators_guide(site):
    shown = follow(blocks(PAGES["docs/pool-operators.md"], "sh"), site)

    assert "12 tasks left, 4 replicas wanted" in shown
    assert "0 tasks left, 0 replicas wanted, 0 there, 0 busy" in shown
    assert len(list((site.work / "examples/pool/queue/done").iterdir())) == 12
