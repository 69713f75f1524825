"""Filesystems on loop devices, which can lose power or be slow. They need root."""

import contextlib
import fcntl
import os
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

# FS_IOC_SHUTDOWN stops a filesystem as a power cut does. It may first write its journal.
SHUTDOWN, WITH_JOURNAL, WITH_NOTHING = 0x8004587D, 1, 2
THROTTLE = Path("/sys/fs/cgroup/blkio/blkio.throttle.write_bps_device")


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@contextlib.contextmanager
def _loop_device(file: Path | str) -> Iterator[str]:
    device = _run("losetup", "--find", "--show", "--direct-io=on", file)
    try:
        yield device
    finally:
        _run("losetup", "--detach", device)


class Disk:
    """A filesystem that is mounted at `folder`."""

    def __init__(self, device: str, folder: Path):
        self.device, self.folder = device, folder

    def cut_power(self, keeps_names: bool) -> None:
        """Discards every write that has not reached the device, and mounts it again.

        With `keeps_names` the journal has just been committed: files exist, without their bytes.
        A mount namespace that was made meanwhile keeps the dead filesystem, and reads then fail.
        """
        handle = os.open(self.folder, os.O_RDONLY)
        try:
            flag = WITH_JOURNAL if keeps_names else WITH_NOTHING
            fcntl.ioctl(handle, SHUTDOWN, struct.pack("I", flag))
        finally:
            os.close(handle)
        _run("umount", self.folder)
        _run("mount", self.device, self.folder)


@contextlib.contextmanager
def _throttled(device: str, rate: int) -> Iterator[str]:
    """The kernel's limit queues without bound, so a second device gives it a real disk's queue."""
    number = os.stat(device).st_rdev
    name = f"{os.major(number)}:{os.minor(number)}"
    limits = [THROTTLE, THROTTLE.with_name("blkio.throttle.read_bps_device")]
    try:
        for limit in limits:
            limit.write_text(f"{name} {rate}")
        with _loop_device(device) as upper:
            yield upper
    finally:
        for limit in limits:
            limit.write_text(f"{name} 0")


@contextlib.contextmanager
def disk(
    folder: Path, size: int, kind: str = "ext4", rate: int = 0, options: tuple[str, ...] = ()
) -> Iterator[Disk]:
    """A new filesystem at `folder`. `rate` limits it, in bytes a second, through cgroup version 1."""
    image = folder.with_name(folder.name + ".img")
    with contextlib.ExitStack() as undo:
        with image.open("wb") as file:
            file.truncate(size)
        undo.callback(image.unlink)
        device = undo.enter_context(_loop_device(image))
        # Otherwise ext4 goes on writing its tables while it is in use.
        eager = ["-E", "lazy_itable_init=0,lazy_journal_init=0"] if kind == "ext4" else []
        _run(f"mkfs.{kind}", "-q", *eager, *options, device)
        if rate:
            device = undo.enter_context(_throttled(device, rate))
        folder.mkdir(exist_ok=True)
        _run("mount", device, folder)
        undo.callback(_run, "umount", folder)
        yield Disk(device, folder)
