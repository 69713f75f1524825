#!/usr/bin/env python3
"""Times what importing adds to `apply` and to `doctor`, beside the stack's own first import."""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import STACKS  # noqa: E402
from installers import Installers  # noqa: E402
from measure import print_table, timed  # noqa: E402

from support.real_index import Index  # noqa: E402


def one_run(installers: Installers) -> dict[str, float]:
    """Each apply makes a new environment from a warm cache."""

    def seconds(*arguments: str) -> float:
        command = installers.provision(*arguments, "--env", installers.env)
        return timed([command], installers.work, installers.variables).seconds

    def apply(*options: str) -> float:
        installers.clear(installers.env)
        return seconds("apply", *options)

    shutil.rmtree(installers.cache / "v1/facts/imports", ignore_errors=True)
    return {
        "`apply --locked`": apply("--locked"),
        "The stack's first import": installers.first_import().seconds,
        "A first plain `apply`": apply(),
        "A second, of the same files": apply(),
        "`doctor --no-import`": seconds("doctor", "--no-import"),
        "`doctor`": seconds("doctor"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", nargs="+", choices=STACKS, default=["torch", "vllm"])
    parser.add_argument("--runs", type=int, default=3, help="runs for each median (default: 3)")
    arguments = parser.parse_args()
    table: dict[str, list[str]] = defaultdict(list)
    for stack in arguments.stack:
        with tempfile.TemporaryDirectory() as scratch, Index() as index:
            installers = Installers(STACKS[stack](), index, Path(scratch).resolve() / stack)
            installers.install("provision")
            runs = [one_run(installers) for _ in range(arguments.runs)]
        for case in runs[0]:
            table[case].append(f"{statistics.median(run[case] for run in runs):.3g} s")
    print_table(["Case", *arguments.stack], [[case, *cells] for case, cells in table.items()])


if __name__ == "__main__":
    main()
