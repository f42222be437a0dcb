"""Each engine is started once, by the first test that needs it."""

from importlib import import_module
from pathlib import Path

for _name in ("kubernetes", "nomad", "postgresql"):
    if (Path(__file__).parent / _name / "engine.py").exists():
        globals()[_name] = getattr(import_module(f"tests.clusters.{_name}.engine"), _name)
