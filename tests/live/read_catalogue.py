#!/usr/bin/env python3
"""Reads every source of the catalogue from its real server, and fails unless each gives a build.

    tests/live/read_catalogue.py [--only SOURCE]... [OPTIONS OF `provision find`]

It needs the internet, and GH_TOKEN for GitHub's rate limit. It prints a Markdown table.
PROVISION_BINARY names the program, if that is not on PATH.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CATALOGUE = Path(__file__).resolve().parents[2] / "src/prebuilt/catalogue.toml"
PYTHONS = ("3.12", "3.10", "3.11", "3.13", "3.14")
Source = dict[str, Any]


@dataclass
class Reading:
    builds: int = 0
    problem: str = ""


def keys_for(source: Source) -> list[str]:
    """What to ask for, so that each kind of source has a chance to answer."""
    machines = source.get("platforms", ["x86_64"])
    variants = source.get("variants", [])
    only_rocm = variants and all(variant.startswith("rocm") for variant in variants)
    backends = ["rocm7-", "rocm10-", "rocm6-"] if only_rocm else [""]
    parts = itertools.product(PYTHONS, backends, machines)
    return [f"{backend}py{python}-{machine}" for python, backend, machine in parts]


def find(name: str, package: str, key: str, options: list[str]) -> Reading:
    program = os.environ.get("PROVISION_BINARY", "provision")
    command = [program, "find", package, "--from", name, "--key", key, "--all", "--json", *options]
    with tempfile.TemporaryDirectory() as empty:
        answer = json.loads(subprocess.run(command, cwd=empty, capture_output=True).stdout)
    builds = [build for build in answer.get("builds", []) if build["source"] == name]
    problems = [warning for warning in answer["warnings"] if name in warning]
    # Exit 3 only says that nothing suits this key.
    if "error" in answer and answer["error"]["code"] != 3:
        problems.append(answer["error"]["message"])
    return Reading(len(builds), problems[0] if problems else "")


def read(name: str, source: Source, options: list[str]) -> Reading:
    packages = [package for package in source["packages"] if "*" not in package]
    # Its fallback would hide a wrong address, and a source that is given a mirror has none.
    if "fallback" in source and "PROVISION_SOURCE" not in os.environ:
        options = [*options, "--source", f"{name}={source['url']}"]
    for key, package in itertools.product(keys_for(source), packages):
        reading = find(name, package, key, options)
        if reading.builds or reading.problem:
            return reading
    return Reading(problem="it lists no build of any of its packages")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    sources: dict[str, Source] = tomllib.loads(CATALOGUE.read_text(encoding="utf-8"))["source"]
    parser.add_argument("--only", action="append", choices=sources, metavar="SOURCE")
    arguments, options = parser.parse_known_args()
    print("| Source | Builds | Problem |\n|---|---|---|")
    failed = []
    for name in arguments.only or sources:
        reading = read(name, sources[name], options)
        print(f"| {name} | {reading.builds} | {' '.join(reading.problem.split())} |", flush=True)
        if reading.problem:
            failed.append(name)
    if failed:
        sys.exit(f"These sources could not be read: {', '.join(failed)}")


if __name__ == "__main__":
    main()
