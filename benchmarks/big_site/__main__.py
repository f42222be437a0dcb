"""Serves the site in the foreground, after seeding its home if that is new. As root, from benchmarks/:

    ../.venv/bin/python -m big_site HOME [FINISHED_JOBS]

It prints its address. Each line of its input is then a number of running jobs to end, and is answered, once the
scheduler has filled their room, with how many jobs have started in all and the CPU seconds that the server has used.
"""

import asyncio
import sys
import time
from pathlib import Path
from unittest.mock import patch

from big_site import layout
from big_site.cluster import StandInCluster
from big_site.seeding import seed
from dibs.home import Home
from dibs.server import main
from dibs.server.api.site import OwnView

cluster = StandInCluster()


def on_input() -> None:
    loop = asyncio.get_running_loop()
    if not (line := sys.stdin.readline()):
        loop.remove_reader(sys.stdin)
        return
    cluster.end_some(int(line))  # The engine plans its turn here, so that comes before the answer.
    loop.call_soon(lambda: print(cluster.started, time.process_time(), flush=True))


def announce(view: OwnView, _: list[str]) -> None:
    print(view["url"], flush=True)
    if not Path("/dev/stdin").is_char_device() or sys.stdin.isatty():
        asyncio.get_running_loop().add_reader(sys.stdin, on_input)


home = Home(Path(sys.argv[1]).absolute())
if not home.database.exists():
    home.create(to_share=True)
    seed(home.database, int(sys.argv[2]) if sys.argv[2:] else 5000)
flags = {**layout.SERVER, "shared": True, "no_cgroups": True, layout.CLUSTER.value: "http://stand-in.invalid"}
with patch.object(main, "cluster_backends", return_value={layout.CLUSTER: cluster}):
    main.serve(home, flags, announce)
