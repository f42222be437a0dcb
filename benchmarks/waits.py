"""How long jobs wait on real logs: python -m benchmarks.waits LOG.swf[.gz]... See docs/performance.md."""

import json
import subprocess
import sys
import time
from pathlib import Path

import click

from benchmarks.markdown import print_heads, print_row

DIBS = str(Path(sys.executable).with_name("dibs"))
FIRST_COME = Path(__file__).parents[1] / "examples" / "first-come.yaml"


def replay(log: Path, *flags: object) -> tuple[dict[str, float], float]:
    """The summary, and how long the whole command took."""
    began = time.perf_counter()
    printed = subprocess.run([DIBS, "simulate", log, "--json", *map(str, flags)], stdout=subprocess.PIPE, check=True)
    took = time.perf_counter() - began
    return json.loads(printed.stdout)["summary"], took


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(logs: tuple[Path, ...]) -> None:
    """Replays each log in first-come order, which is EASY backfill, and in the default order."""
    print_heads("Log", "Order", "Mean wait", "Longest wait", "Mean bounded slowdown", "Replay")
    for log in logs:
        easy, took = replay(log, "--policy", FIRST_COME)
        name = f"{log.name.partition('.')[0]}, {easy['jobs']:,} jobs"
        print_row([name, "`fifo`", *figures(easy), f"{took:.1f} s"])
        default, took = replay(log)
        print_row(["", "Default", *figures(default, easy), f"{took:.1f} s"])


def figures(summary: dict[str, float], beside: dict[str, float] | None = None) -> list[str]:
    forms = dict.fromkeys(("mean_wait", "max_wait"), "{:,.0f} s") | {"mean_bounded_slowdown": "{:.1f}"}
    return [
        form.format(summary[key]) + (f" ({summary[key] / beside[key]:.2f})" if beside and beside[key] else "")
        for key, form in forms.items()
    ]


if __name__ == "__main__":
    main()
