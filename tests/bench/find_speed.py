#!/usr/bin/env python3
"""Times `provision find flash-attn` over 7,500 listed wheels, in two publishers' shapes on loopback.

Run it with a Python that has tests/requirements.txt.
"""

import itertools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from measure import print_table  # noqa: E402

from support.publishers import Publishers  # noqa: E402
from support.world import World  # noqa: E402

RUNS = 9
RELEASES = 75
PYTHONS = ("cp39", "cp310", "cp311", "cp312", "cp313")


def fill(publishers: Publishers) -> None:
    for release, minor, python in itertools.product(range(RELEASES), range(6, 11), PYTHONS):
        end = f"{python}-{python}-linux_x86_64.whl"
        start = f"flash_attn-2.{release}+"
        tag = f"v2.{release}"
        upstream = [f"{start}cu12torch2.{minor}cxx11abi{abi}-{end}" for abi in ("TRUE", "FALSE")]
        publishers.name("flash-attention", *upstream, folder=f"{tag}/", tag=tag)
        community = [f"{start}{cuda}torch2.{minor}-{end}" for cuda in ("cu126", "cu128")]
        publishers.name("mjun0812", *community, folder=f"{tag}/")


def measure(world: World, publishers: Publishers, cold: bool) -> list[str]:
    seconds = []
    for _ in range(RUNS):
        if cold:
            shutil.rmtree(world.cache, ignore_errors=True)
        publishers.github.server.requests.clear()
        start = time.perf_counter()
        world.run("find", "flash-attn", "--gpu", "h100", "--python", "3.12")
        seconds.append(time.perf_counter() - start)
    return [f"{statistics.median(seconds):.2f} s", str(len(publishers.github.server.requests))]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        world = World(Path(scratch))
        publishers = Publishers(world.another_server, world.variables)
        fill(publishers)
        rows = [["Cold", *measure(world, publishers, cold=True)]]
        rows.append(["From the cache", *measure(world, publishers, cold=False)])
        world.close()
    print_table(["Listings", f"Median of {RUNS}", "Requests to GitHub's API"], rows)


if __name__ == "__main__":
    main()
