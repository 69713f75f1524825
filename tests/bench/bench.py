#!/usr/bin/env python3
"""Times provision, uv and pip on real wheels that are served on loopback.

Every tool gets the same files with hashes enforced, compiles no bytecode, and creates its own venv
inside the timed part. flash-attn is the exception: its binaries can only be checked against a
torch, so each tool installs it into a venv that holds the torch stack already.

Run it with a Python that has tests/requirements.txt. The first run fetches the wheels with pip and
micromamba. PROVISION_BINARY names another build than build/provision.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import corpus, real_tools  # noqa: E402
from support.real_index import Index  # noqa: E402

CAP = 25_000_000
ROW = f"torch2.10.0+cu128-py{corpus.PYTHON}"
CASES = {
    "capped": "Cold, 25 MB/s per connection",
    "cold": "Cold, uncapped",
    "warm": "New environment, warm cache",
    "noop": "Nothing to do",
}
TOOLS = ["provision", "uv", "pip"]


@dataclass
class Stack:
    wheels: list[Path]
    manifest: str
    preinstalled: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def torch_stack(work: Path) -> Stack:
    pin = real_tools.pin(corpus.wheel(corpus.TORCH_2_10[1]), ROW)
    return Stack(corpus.wheels(*corpus.TORCH_2_10), pin)


def flash_attn_stack(work: Path) -> Stack:
    wheel = corpus.repacked(corpus.FLASH_ATTN)
    # This build needs CUDA 13's runtime and PyPI's torch 2.10 brings CUDA 12's, so provision would
    # rightly refuse it on a machine with no toolkit.
    with zipfile.ZipFile(corpus.wheel("nvidia-cuda-runtime==13.0.96")) as archive:
        runtime = Path(archive.extract("nvidia/cu13/lib/libcudart.so.13", work / "runtime"))
    corpus.link_new_libstdcxx(runtime.parent)
    row = f'[[row]]\nname = "host"\nkey = "{ROW}"\ntorch = "host"\n'
    return Stack(
        [wheel],
        row + real_tools.pin(wheel, deps=False),
        corpus.wheels(*corpus.TORCH_2_10),
        {"LD_LIBRARY_PATH": str(runtime.parent)},
    )


def small_stack(work: Path) -> Stack:
    """Seconds rather than minutes, to try the benchmark itself."""
    numpy = corpus.wheel("numpy==2.4.6")
    return Stack(
        [numpy, *corpus.wheels("sympy==1.14.0")], 'requires = ["sympy"]\n' + real_tools.pin(numpy)
    )


STACKS = {"torch": torch_stack, "flash-attn": flash_attn_stack, "small": small_stack}


@dataclass
class Sample:
    seconds: float = 0
    peak_bytes: int = 0
    check_seconds: float | None = None


def watch_memory(pid: int, sample: Sample, done: threading.Event):
    """Mapped wheels count as resident but the kernel can drop them, so only RssAnon is read."""
    while not done.wait(0.02):
        try:
            match = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        except OSError:
            return
        sample.peak_bytes = max(sample.peak_bytes, int(match[1]) * 1024 if match else 0)


def check_seconds(log: str) -> float | None:
    stamps = {
        phase: int(hours) * 3600 + int(minutes) * 60 + float(seconds)
        for hours, minutes, seconds, phase in re.findall(
            r"^(\d+):(\d+):([\d.]+) (Fetched|Checked)$", log, re.MULTILINE
        )
    }
    return (stamps["Checked"] - stamps["Fetched"]) % 86400 if len(stamps) == 2 else None


def timed(commands: list[list], cwd: Path, variables: dict[str, str]) -> Sample:
    environment = real_tools.clean_environment(**variables)
    sample = Sample()
    os.sync()
    with tempfile.TemporaryFile("w+") as log:
        for command in commands:
            done = threading.Event()
            start = time.perf_counter()
            process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=log, stderr=log)
            threading.Thread(target=watch_memory, args=(process.pid, sample, done)).start()
            process.wait()
            sample.seconds += time.perf_counter() - start
            done.set()
            log.seek(0)
            text = log.read()
            if process.returncode != 0:
                sys.exit(f"{command} exited {process.returncode}:\n{text[-4000:]}")
    sample.check_seconds = check_seconds(text)
    return sample


class Bench:
    """One stack, locked, with a place for one tool's cache and environment at a time."""

    def __init__(self, stack: Stack, index: Index, work: Path):
        self.stack, self.index, self.work = stack, index, work
        self.env, self.cache = work / "env", work / "cache"
        work.mkdir(exist_ok=True)
        index.add(stack.wheels + stack.preinstalled)
        (work / "wheels.toml").write_text(stack.manifest)
        self.lock_seconds = timed([self.provision("lock")], work, {}).seconds
        packages = real_tools.locked_packages(work)
        self.size = sum(package["size"] for package in packages)
        self.count = len(packages)
        line = "{name}=={version} --hash=sha256:{sha256}\n"
        (work / "requirements.txt").write_text("".join(line.format(**p) for p in packages))

    def provision(self, *arguments) -> list:
        places = ["--cache-dir", self.cache, "--index-url", self.index.url]
        return [real_tools.BINARY, *arguments, "--python", real_tools.python(), *places]

    def commands(self, tool: str) -> list[list]:
        if tool == "provision":
            verbose = [] if self.cache.exists() else ["-v"]
            return [self.provision("apply", "--locked", "--env", self.env, *verbose)]
        install = ["install", "-q", "--require-hashes", "--no-deps", "-r", "requirements.txt"]
        install += ["--cache-dir", self.cache, "--index-url", self.index.url]
        if tool == "uv":
            uv = real_tools.uv()
            create = [uv, "venv", "-q", "--cache-dir", self.cache, "-p", real_tools.python()]
            install = [uv, "pip", *install, "--python", self.env / "bin/python"]
        else:
            create = [real_tools.python(), "-m", "venv", "--without-pip"]
            # pip caches plain HTTP only from a trusted host.
            options = ["--no-compile", "--trusted-host", "127.0.0.1"]
            install = [*real_tools.pip(self.env), *install, *options]
        return [install] if self.env.exists() else [[*create, self.env], install]

    def new_environment(self):
        shutil.rmtree(self.env, ignore_errors=True)
        if self.stack.preinstalled:
            real_tools.run(real_tools.python(), "-m", "venv", "--without-pip", self.env)
            pins = [f"{corpus.name_of(w)}=={corpus.version_of(w)}" for w in self.stack.preinstalled]
            places = ["--cache-dir", self.work / "preinstalled", "--index-url", self.index.url]
            target = ["--python", self.env / "bin/python"]
            real_tools.run(real_tools.uv(), "pip", "install", "--no-deps", *places, *target, *pins)

    def measure(self, tool: str, case: str) -> Sample:
        if case != "noop":
            self.new_environment()
        if case in ("capped", "cold"):
            shutil.rmtree(self.cache, ignore_errors=True)
        self.index.rate = CAP if case == "capped" else 0
        sample = timed(self.commands(tool), self.work, self.stack.variables)
        self.index.rate = 0
        return sample

    def run(self, cases: list[str], tools: list[str], runs: int) -> dict:
        """Tools take turns. Warm runs follow a tool's cold one, so the disk holds one cache."""
        samples = defaultdict(list)
        colds = [case for case in ("capped", "cold") if case in cases]
        warms = [case for case in ("warm", "noop") if case in cases]

        def take(tool, case):
            samples[case, tool].append(sample := self.measure(tool, case))
            print(f"{self.work.name} {case} {tool}: {sample.seconds:.3f} s", file=sys.stderr)

        for turn in range(runs if colds else 1):
            for tool in tools:
                for case in colds:
                    take(tool, case)
                if not colds:
                    self.measure(tool, "cold")
                for case in warms if turn == 0 else []:
                    for _ in range(runs):
                        take(tool, case)
        return samples


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.seconds for sample in samples)


def print_table(heading: list[str], rows: list[list[str]]):
    for cells in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def report(name: str, bench: Bench, samples: dict, cases: list[str], tools: list[str]):
    print(f"{name}: {bench.count} wheels, {bench.size / 1e6:,.0f} MB\n")
    ours = "provision" in tools
    rivals = [tool for tool in tools if tool != "provision" and ours]
    rows = []
    for case in cases:
        seconds = {tool: median(samples[case, tool]) for tool in tools}
        row = [CASES[case], *(f"{seconds[tool]:.3f} s" for tool in tools)]
        row += [f"{seconds['provision'] / seconds[tool]:.2f}" for tool in rivals]
        if ours:
            mine = samples[case, "provision"]
            peak = max(sample.peak_bytes for sample in mine)
            shares = [s.check_seconds / s.seconds for s in mine if s.check_seconds is not None]
            row.append(f"{peak / 1e6:.0f} MB" if peak else "")
            row.append(f"{statistics.median(shares):.1%}" if shares else "")
        rows.append(row)
    ratios = [f"provision / {tool}" for tool in rivals]
    print_table(
        ["Case", *tools, *ratios, *(["Peak memory", "Wait for the check"] if ours else [])], rows
    )


def scale_files(index: Index, work: Path, count: int, runs: int) -> dict[str, float]:
    members = [(f"many/p{n // 100}/m{n}.py", f"n = {n}\n".encode() * 200) for n in range(count)]
    wheel = corpus.pack(work, f"many{count}", "1.0", members)
    bench = Bench(Stack([wheel], real_tools.pin(wheel)), index, work / f"files-{count}")
    cases = ["cold", "warm", "noop"]
    samples = bench.run(cases, ["provision"], runs)
    return {CASES[case]: median(samples[case, "provision"]) for case in cases}


def scale_rows(index: Index, work: Path, count: int, runs: int) -> dict[str, float]:
    # Each row has a requirement of its own, so that no two share a resolution.
    wheels = [corpus.pack(work, f"leaf{n}", "1.0", [(f"leaf{n}.py", b"")]) for n in range(count)]
    row = '[[row]]\nname = "r{0}"\nkey = "py{1}"\nrequires = ["leaf{0}"]\n'
    stack = Stack(wheels, "".join(row.format(n, corpus.PYTHON) for n in range(count)))
    benches = [Bench(stack, index, work / f"rows-{count}-{n}") for n in range(runs)]
    samples = benches[0].run(["noop"], ["provision"], runs)
    return {
        "Lock": statistics.median(bench.lock_seconds for bench in benches),
        CASES["noop"]: median(samples["noop", "provision"]),
    }


def report_scaling(index: Index, work: Path, runs: int):
    rows = []
    for unit, count, scale in [("files", 5000, scale_files), ("rows", 10, scale_rows)]:
        few, many = (scale(index, work, n, runs) for n in (count, 10 * count))
        for case in few:
            times = [f"{few[case]:.3f} s", f"{many[case]:.3f} s", f"{many[case] / few[case]:.1f}"]
            rows.append([f"{count:,} {unit}", case, *times])
    print_table(["Size", "Case", "At that size", "At ten times", "Ratio"], rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def some_of(flag, allowed, default):
        def parse(text):
            if not set(text.split(",")) <= set(allowed):
                raise argparse.ArgumentTypeError(f"choose from {', '.join(allowed)}")
            return text.split(",")

        about = f"some of {','.join(allowed)} (default: {','.join(default)})"
        parser.add_argument(flag, type=parse, default=list(default), help=about)

    some_of("--stack", STACKS, ["torch", "flash-attn"])
    some_of("--case", [*CASES, "scaling"], [*CASES, "scaling"])
    some_of("--tools", TOOLS, TOOLS)
    parser.add_argument("--runs", type=int, default=3, help="runs for each median (default: 3)")
    parser.add_argument("--work", type=Path, help="a folder on the disk to measure; needs 15 GB")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    cases = [case for case in CASES if case in arguments.case]
    programs = [[real_tools.BINARY], [real_tools.uv()], [sys.executable, "-m", "pip"]]
    versions = [real_tools.run(*program, "--version").stdout.split()[:2] for program in programs]
    print(", ".join(map(" ".join, versions)), end="; ")
    print(f"{len(os.sched_getaffinity(0))} cores; medians of {arguments.runs} runs\n")
    for name in arguments.stack if cases else []:
        with tempfile.TemporaryDirectory(dir=arguments.work) as scratch, Index() as index:
            work = Path(scratch).resolve() / name
            bench = Bench(STACKS[name](work), index, work)
            samples = bench.run(cases, arguments.tools, arguments.runs)
            report(name, bench, samples, cases, arguments.tools)
    if "scaling" in arguments.case:
        with tempfile.TemporaryDirectory(dir=arguments.work) as scratch, Index() as index:
            report_scaling(index, Path(scratch).resolve(), arguments.runs)


if __name__ == "__main__":
    main()
