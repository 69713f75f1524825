"""Runs the program, by itself or under tests/support/fail_call.cpp."""

import os
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from support.world import BINARY, World

PROGRAM = Path(BINARY).absolute()
FAIL_CALL = Path(
    os.environ.get("PROVISION_FAIL_CALL", PROGRAM.parent / "tests/fail_call")
).absolute()
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Call:
    name: str
    on_main_thread: bool = True

    @property
    def syscall(self) -> str:
        return self.name.partition(" ")[0]

    @property
    def paths(self) -> list[str]:
        return self.name.partition(" ")[2].rpartition(" #")[0].split(" -> ")


@dataclass(frozen=True)
class Run:
    code: int | None  # None if it hung.
    output: str
    calls: Sequence[Call] = ()  # All of them, or the one that was hit.


def run(world: World, arguments: Sequence[str]) -> Run:
    return execute([PROGRAM, *arguments], world.project, world.variables)


def list_calls(world: World, arguments: Sequence[str]) -> Run:
    return trace(world, arguments, ["list"])


def fail_at(world: World, arguments: Sequence[str], call: str, error: int) -> Run:
    return trace(world, arguments, ["fail", str(error), call])


def kill_at(world: World, arguments: Sequence[str], call: str, number: int = signal.SIGKILL) -> Run:
    return trace(world, arguments, ["kill", str(number), call])


def trace(world: World, arguments: Sequence[str], mode: list[str]) -> Run:
    # The leak check needs ptrace for itself.
    variables = world.variables | {"LSAN_OPTIONS": "detect_leaks=0"}
    # The report is in memory, where a program that deletes too much cannot reach it.
    with open(os.memfd_create("report")) as report:
        command = [FAIL_CALL, f"/proc/self/fd/{report.fileno()}", *mode, "--", PROGRAM, *arguments]
        ended = execute(command, world.project, variables, [report.fileno()])
        lines = [line.split("\t", 1) for line in report.read().splitlines()]
    return Run(ended.code, ended.output, [Call(name, thread == "main") for thread, name in lines])


def execute(
    command: Sequence[str | Path],
    folder: Path,
    variables: dict[str, str],
    descriptors: Sequence[int] = (),
) -> Run:
    with subprocess.Popen(
        command,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        pass_fds=descriptors,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=PATIENCE_SECONDS)[0]
        except subprocess.TimeoutExpired as expired:
            os.killpg(process.pid, signal.SIGKILL)
            return Run(None, (expired.output or b"").decode(errors="replace"))
    return Run(process.returncode, output)
