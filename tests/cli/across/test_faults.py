"""A sample of the fault sweep, and the injector that it relies on."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from faults import sweep
from faults.injector import FAIL_CALL
from faults.scenarios import SCENARIOS

TRIALS_PER_SCENARIO = 14

# Opens a file in a child process, on the main thread, and on two other threads in turn.
OPENER = """
import os, subprocess, threading

def attempt():
    try:
        descriptor = os.open("file", os.O_RDONLY)
    except OSError as error:
        return print("open", error.errno)
    try:
        os.close(descriptor)
        print("fine")
    except OSError as error:
        print("close", error.errno, os.path.exists(f"/proc/self/fd/{descriptor}"))

subprocess.run(["cat", "file"], check=True)
attempt()
for _ in range(2):
    thread = threading.Thread(target=attempt)
    thread.start()
    thread.join()
"""


def trace_opener(folder: Path, *mode: str) -> tuple[list[str], list[str]]:
    """Returns the lines of the program's output, and those of the report."""
    (folder / "file").write_text("child\n")
    result = subprocess.run(
        [FAIL_CALL, "report", *mode, "--", sys.executable, "-c", OPENER],
        cwd=folder,
        env=os.environ | {"LSAN_OPTIONS": "detect_leaks=0"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines(), (folder / "report").read_text().splitlines()


def test_calls_are_counted_across_threads_and_not_in_child_processes(tmp_path: Path) -> None:
    _, report = trace_opener(tmp_path, "list")
    call = f"openat {tmp_path}/file"
    opens = [line for line in report if call in line]
    assert opens == [f"main\t{call} #1", f"other\t{call} #2", f"other\t{call} #3"]


def test_a_fault_fires_once_on_a_thread_other_than_the_main_one(tmp_path: Path) -> None:
    call = f"openat {tmp_path}/file #2"
    output, report = trace_opener(tmp_path, "fail", str(errno.ESTALE), call)
    assert output == ["child", "fine", f"open {errno.ESTALE}", "fine"]
    assert report == [f"other\t{call}"]


def test_a_close_that_fails_still_releases_its_descriptor(tmp_path: Path) -> None:
    output, _ = trace_opener(tmp_path, "fail", str(errno.EIO), f"close {tmp_path}/file #1")
    assert output == ["child", f"close {errno.EIO} False", "fine", "fine"]


def test_a_fault_that_is_never_reached_is_not_reported(tmp_path: Path) -> None:
    output, report = trace_opener(tmp_path, "fail", str(errno.EIO), f"openat {tmp_path}/file #4")
    assert (output, report) == (["child", "fine", "fine", "fine"], [])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_sample_of_failed_calls_ends_old_or_new_and_says_why(scenario: str) -> None:
    options = ["--scenario", scenario, f"--sample={TRIALS_PER_SCENARIO}", "--seed=1", "--jobs=1"]
    result = subprocess.run(
        [sys.executable, sweep.__file__, *options], capture_output=True, text=True
    )
    if result.returncode == sweep.UNAVAILABLE:
        pytest.skip(result.stdout.strip())
    assert result.returncode == 0, result.stdout + result.stderr
