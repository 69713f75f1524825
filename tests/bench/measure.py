"""Timing commands, with their memory and the disk that they take."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from support import real_tools


@dataclass
class Sample:
    seconds: float = 0
    peak_memory: int = 0
    # Both beyond what the filesystem held at the start.
    peak_disk: int = 0
    disk: int = 0


def used_disk(folder: Path) -> int:
    volume = os.statvfs(folder)
    return (volume.f_blocks - volume.f_bfree) * volume.f_frsize


def anonymous_memory(pid: int) -> int:
    """Mapped wheels count as resident but the kernel can drop them, so only RssAnon is read."""
    try:
        match = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(match[1]) * 1024 if match else 0


def timed(commands: list[list], cwd: Path, variables: dict[str, str], sync: bool = True) -> Sample:
    environment = real_tools.clean_environment(**variables)
    del environment["PYTHONDONTWRITEBYTECODE"]
    sample = Sample()
    if sync:
        os.sync()
    before = used_disk(cwd)

    def watch(pid: int, done: threading.Event) -> None:
        while not done.wait(0.05):
            sample.peak_memory = max(sample.peak_memory, anonymous_memory(pid))
            sample.peak_disk = max(sample.peak_disk, used_disk(cwd) - before)

    with tempfile.TemporaryFile("w+") as log:
        for command in commands:
            done = threading.Event()
            start = time.perf_counter()
            process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=log, stderr=log)
            threading.Thread(target=watch, args=(process.pid, done)).start()
            process.wait()
            sample.seconds += time.perf_counter() - start
            done.set()
            if process.returncode != 0:
                log.seek(0)
                sys.exit(f"{command} exited {process.returncode}:\n{log.read()[-4000:]}")
    sample.disk = used_disk(cwd) - before
    sample.peak_disk = max(sample.peak_disk, sample.disk)
    return sample


def print_table(heading: list[str], rows: list[list[str]]) -> None:
    for cells in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(cells) + " |")
    print(flush=True)
