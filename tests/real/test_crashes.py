"""Power cuts on real filesystems: a loop device loses whatever has not been flushed to it."""

import os
import random
import shutil
import subprocess
import uuid

import pytest

from faults import injector
from support import disks
from support.wheels import wheel
from support.world import World

POINTS = 30
WRITING = ("write", "rename", "mkdir", "link", "unlink", "fsync", "syncfs", "copy_file_range")
# It fails unless every byte of the packages is as it was published.
READ_ALL = """
import hashlib, importlib.metadata, os, pathlib, base64, big, many, tool
for name in ("big", "many", "tool"):
    for file in importlib.metadata.files(name):
        if file.hash:
            digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest())
            assert digest.rstrip(b"=").decode() == file.hash.value, file
assert len(importlib.metadata.files("many")) > 30 and many.m29.NUMBER == 29
print(tool.VERSION, os.environ["COLOUR"])
"""

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="loop devices need root")


class Machine:
    """A world whose cache and environment are on a disk that can lose power."""

    def __init__(self, w: World, disk: disks.Disk):
        self.w, self.disk, self.chance = w, disk, random.Random(31)
        w.env, w.cache = disk.folder / "env", disk.folder / "cache"
        w.variables |= {"PROVISION_ENV": str(w.env), "PROVISION_CACHE_DIR": str(w.cache)}
        modules = {f"many/m{n}.py": f"NUMBER = {n}\n" + "# padding\n" * 900 for n in range(30)}
        imports = "".join(f"from . import m{n}\n" for n in range(30))
        sizes = {"big/large.bin": 17 << 20, "big/middle.bin": 3 << 20}
        data = {path: self.chance.randbytes(1 << 14) * (size >> 14) for path, size in sizes.items()}
        w.server.publish(
            wheel("many", files=modules | {"many/__init__.py": imports}),
            wheel("big", files=data | {"big/__init__.py": ""}),
            wheel("tool", "1"),
            wheel("tool", "2"),
        )

    def lock(self, version: str):
        groups = f'[groups]\ndev = ["tool=={version}"]'
        self.w.write('requires = ["big", "many"]', groups, '[env]\nCOLOUR = "red"')
        self.w.run("lock")

    def wipe(self):
        for folder in (self.w.env, self.w.cache):
            shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(["sync", "-f", self.disk.folder], check=True)

    def crash(self):
        """The kernel has written any share of the files by then."""
        share = self.chance.choice([0, 0, 0.5, 0.97])
        for path in sorted(self.disk.folder.rglob("*")):
            if path.is_file() and not path.is_symlink() and self.chance.random() < share:
                with path.open("rb") as file:
                    os.fdatasync(file.fileno())
        self.disk.cut_power(keeps_names=self.chance.random() < 0.7)
        self.restart()

    def restart(self):
        boot = self.w.root / "boot_id"
        boot.write_text(f"{uuid.UUID(int=self.chance.getrandbits(128))}\n")
        script = 'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"'
        self.new_boot = ["unshare", "-m", "sh", "-c", script, boot]

    def after_crash(self, *arguments):
        process = self.w.start(*arguments, prefix=self.new_boot)
        out, err = process.communicate(timeout=300)
        return process.returncode, out, err

    def points(self, command):
        """Calls at which to cut the power. None is the moment after the command's success."""
        calls = injector.list_calls(self.w, command).calls
        writing = [call.name for call in calls if call.syscall.startswith(WRITING)]
        late = writing[-len(writing) // 8 :]
        third = POINTS // 3
        return self.chance.sample(writing, third) + self.chance.sample(late, third) + [None] * third

    def run_until(self, command, point) -> bool:
        ended = injector.kill_at(self.w, command, point) if point else injector.run(self.w, command)
        assert ended.code in (0, 137), ended.output
        return ended.code == 0


@pytest.fixture(params=["ext4", "xfs"])
def machine(request, tmp_path):
    world = World(tmp_path)
    with disks.disk(tmp_path / "disk", 1 << 30, request.param) as disk:
        yield Machine(world, disk)
    world.close()


APPLY = ["apply", "--locked", "--dev"]


def test_after_a_crash_a_new_environment_is_whole_or_says_that_it_is_not_there(machine):
    machine.lock("1")
    mended = 0
    for point in machine.points(APPLY):
        machine.wipe()
        has_succeeded = machine.run_until(APPLY, point)
        machine.crash()
        code, out, err = machine.after_crash("run", "python", "-c", READ_ALL)
        mended += "a crash has damaged" in err
        if has_succeeded or code == 0:
            assert (code, out) == (0, "1 red\n"), f"{point}: {err}"
        else:
            assert "there is no environment" in err or "has not been applied" in err, point + err

        code, out, err = machine.after_crash(*APPLY)
        assert code == 0 and "had been edited" not in err, f"{point}: {err}"
        assert machine.after_crash("verify")[0] == 0, point
        # What the environment did not need of the cache is proved or mended now.
        shutil.rmtree(machine.w.env)
        assert machine.after_crash(*APPLY)[0] == 0, point
        assert machine.after_crash("run", "python", "-c", READ_ALL)[1] == "1 red\n", point
    print(f"{mended} of {POINTS} crashes cost files")
    assert mended >= POINTS // 5


def test_after_a_crash_a_changed_environment_is_the_old_one_or_the_new(machine):
    def before_the_change(*options):
        machine.wipe()
        machine.lock("1")
        machine.w.run(*APPLY, *options)
        machine.lock("2")

    before_the_change()
    found = set()
    for point in machine.points(APPLY):
        was_flushed = machine.chance.random() < 0.5
        before_the_change(*["--flush"] * was_flushed)
        has_succeeded = machine.run_until(APPLY, point)
        machine.crash()
        code, out, err = machine.after_crash("run", "python", "-c", READ_ALL)
        if not was_flushed and not has_succeeded and "the lock no longer has the tool" in err:
            assert (code, out) == (6, ""), point
            continue
        assert code == 0, f"{point}: {err}"
        if has_succeeded:
            assert out == "2 red\n" and "a crash has damaged" not in err, f"{point}: {err}"
        found.add(out)
    assert found == {"1 red\n", "2 red\n"}


def test_an_environment_that_was_flushed_needs_no_proof(machine):
    machine.lock("1")
    machine.w.run(*APPLY, "--flush")
    machine.crash()
    code, out, err = machine.after_crash("run", "--offline", "python", "-c", READ_ALL)
    assert (code, out, err) == (0, "1 red\n", ""), err


@pytest.mark.parametrize("has_journal", [True, False])
def test_a_missing_file_is_the_users_doing_only_where_a_journal_keeps_order(tmp_path, has_journal):
    w = World(tmp_path)
    options = () if has_journal else ("-O", "^has_journal")
    with disks.disk(tmp_path / "disk", 1 << 30, options=options) as disk:
        machine = Machine(w, disk)
        machine.lock("1")
        w.run(*APPLY)
        (site,) = w.env.glob("lib/*/site-packages")
        (site / "many/m3.py").unlink()
        w.pip("uninstall", "--yes", "tool")
        machine.restart()
        code, out, err = machine.after_crash("run", "python", "-c", READ_ALL)
        assert (code, out) == ((1, "") if has_journal else (0, "1 red\n")), err
        assert [(site / path).exists() for path in ("many/m3.py", "tool")] == [not has_journal] * 2
    w.close()
