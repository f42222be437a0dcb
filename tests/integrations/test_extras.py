import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"
USES = {
    "executor": "import dibs; dibs.Executor()",
    "jupyterhub": "from dibs.integrations.jupyterhub import DibsSpawner",
    "snakemake": "import snakemake_executor_plugin_dibs",
}


@pytest.mark.parametrize("extra", USES)
def test_a_missing_extra_is_named(extra):
    program = f"import sys; sys.path.append({str(SOURCE)!r}); {USES[extra]}"
    said = subprocess.run([sys.executable, "-ISB", "-c", program], capture_output=True, text=True).stderr
    assert said.endswith(f"pip install '.[{extra}]'\n"), said
