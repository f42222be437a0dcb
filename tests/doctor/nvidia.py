import json
from pathlib import Path


class Driver:
    """Of three GPUs, for a server that is started with `environment`."""

    def __init__(self, folder):
        self._file = folder / "driver.json"
        self.environment = {"PYTHONPATH": str(Path(__file__).with_name("driver")), "FAKE_DRIVER": str(self._file)}
        self.says({})

    def says(self, answers):
        self._file.write_text(json.dumps(answers))
