"""`python -m tests.faults.simulation FIRST LAST` plays those seeds. One seed alone prints its timeline."""

import argparse
import gc
import sys
import time
from collections import Counter

from tests.faults.simulation.trial import complaint, play

TELL_EVERY = 100


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.simulation", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    asked = parser.parse_args()
    seeds = range(asked.first, (asked.first if asked.last is None else asked.last) + 1)
    counts, failed, began = Counter(), 0, time.process_time()
    gc.freeze()
    gc.set_threshold(50_000)
    for played, seed in enumerate(seeds, 1):
        world = play(seed)
        counts += world.counts
        if len(seeds) == 1:
            print(world.story())
        if world.failure:
            failed += 1
            print(complaint(seed, world), flush=True)
        if played == len(seeds):
            print("\n".join(f"{count:9,} {kind}" for kind, count in sorted(counts.items())))
        if played == len(seeds) or played % TELL_EVERY == 0:
            each = (time.process_time() - began) / played
            print(f"Seeds {seeds[0]} to {seed}: {failed} failed, {1000 * each:.0f} ms of CPU each.", flush=True)
    return bool(failed)


sys.exit(main())
