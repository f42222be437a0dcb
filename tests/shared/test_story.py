"""From a refusal to a shared project, with real Unix users."""

import pytest

from dibs.core.text.units import GIB

# Prints who it runs as, and the memory limit that the kernel holds it to.
SOLVER = """\
#!/bin/sh
id -un
v1=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
v2=$(sed -n 's/^0:://p' /proc/self/cgroup)
top=$(awk '$5 == "/sys/fs/cgroup/memory" && $4 != "/" {print $4}' /proc/self/mountinfo)
if [ -n "$v1" ]; then
    cat "/sys/fs/cgroup/memory${v1#"$top"}/memory.limit_in_bytes"
else
    cat "/sys/fs/cgroup$v2/memory.max"
fi
"""
POLICY = """\
groups:
  imaging: {{members: [{ada}]}}
apps:
  solver: {{version: "2.1.0", command: [{solver}], resources: {{cpu: 1, memory: 16Gi}}}}
rules:
  - {{for: everyone, max: {{cpu: 4, memory: 16Gi}}, may_override: false}}
"""
RAISE = '  - {for: "group:imaging", app: solver, max: {memory: 96Gi}, may_override: true}\n'


def output_of_a_run(user, *arguments):
    (job,) = user.dibs("project", "run", *arguments).stdout.split()
    user.client.wait(job)
    return user.dibs("logs", job).stdout.split()


@pytest.mark.slow
def test_a_user_raises_her_own_memory_saves_it_and_is_warned_before_sharing(lab):
    admin, ada, bo = lab.site, lab.as_user(lab.ada), lab.as_user(lab.bo)
    solver = lab.folder / "solver"
    solver.write_text(SOLVER)
    solver.chmod(0o755)
    admin.client.apply_policy(POLICY.format(ada=lab.ada, solver=solver))
    ada.shell("echo 'steps: {solve: {app: solver}}' > study.yaml")
    ada.dibs("project", "apply", "study.yaml")
    assert output_of_a_run(ada, "study") == [lab.ada, str(16 * GIB)]

    for refusal in (
        ada.refusal("run", "--app", "solver", "--memory", "64Gi"),
        ada.refusal("project", "set", "study", "solve", "--memory", "64Gi"),
    ):
        assert f"the most that {lab.ada} may ask for is 16Gi of memory" in refusal
        assert "rule 1 (for everyone)" in refusal

    (admin.work / "policy.yaml").write_text(admin.dibs("policy", "show").stdout + RAISE)
    assert f"+{RAISE}" in admin.dibs("policy", "apply", "policy.yaml").stdout
    assert ada.json("limits", "--app", "solver")["max"]["memory"] == 96 * GIB

    assert "is 96Gi of memory" in ada.refusal("project", "set", "study", "solve", "--memory", "97Gi")
    ada.dibs("project", "set", "study", "solve", "--memory", "64Gi")
    lab.restart()
    assert ada.json("project", "show", "study")["steps"][0]["overrides"] == {"memory": 64 * GIB}
    assert output_of_a_run(ada, "study") == [lab.ada, str(64 * GIB)]

    warned = ada.dibs("project", "share", "study", lab.bo, status=1)
    assert f"{lab.bo}, step solve: It asks for 64Gi of memory" in warned.stdout
    assert "it would get 1 CPU, 16Gi instead" in warned.stdout
    assert "no project called study" in bo.refusal("project", "show", "study")

    ada.dibs("project", "share", "study", lab.bo, "--yes")
    assert "Nothing was run" in bo.refusal("project", "run", f"{lab.ada}/study")
    assert output_of_a_run(bo, "study", "--fit") == [lab.bo, str(16 * GIB)]
