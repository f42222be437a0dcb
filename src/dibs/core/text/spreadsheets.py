"""CSV in which users' text stays text, for the command line and the pages alike."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

_FIGURES = ("jobs", "cpu_hours", "gpu_hours", "memory_gib_hours", "cpu_time")
_HEADS = {"cpu_time": "cpu_seconds_used"}  # In a spreadsheet, only its head can give a column's unit.


def usage_csv(report: Mapping[str, Any]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([report["by"], *(_HEADS.get(key, key) for key in _FIGURES)])
    for row in report["rows"]:
        writer.writerow([inert(row["name"] or ""), *(f"{row[key]:f}".rstrip("0").rstrip(".") for key in _FIGURES)])
    return text.getvalue()


def inert(name: str) -> str:
    """No cell begins as a formula does, even where a spreadsheet splits the line at semicolons."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", name)
