"""Whether the cache keeps archives, and what `verify` sees in files that were not hashed."""

import os
import random
import shutil
import time
import zlib

import pytest

from support.wheels import wheel

MIB = 1 << 20
LARGE = random.Random(2).randbytes(2 * MIB)


def archives(w):
    return list(w.cache.rglob("archive"))


@pytest.mark.parametrize("policy, kept", [("keep", 1), ("drop", 0)])
def test_a_new_environment_needs_no_archive(w, policy, kept):
    w.write(w.pin(wheel("a")))
    w.run("apply", env={"PROVISION_ARCHIVES": policy})
    assert len(archives(w)) == kept
    assert w.json("apply", "--offline", "--env", w.root / "second")["downloaded_bytes"] == 0
    w.run("bundle", w.root / "bundle")
    w.run("apply", w.root / "bundle", "--offline", "--cache-dir", w.root / "empty")


def test_the_variable_does_not_make_prune_remove_archives(w):
    w.write(w.pin(wheel("a")))
    w.run("apply", "--archives", "keep")
    w.run("cache", "prune", env={"PROVISION_ARCHIVES": "drop"})
    assert len(archives(w)) == 1
    w.run("cache", "prune", "--archives")
    assert archives(w) == []
    assert "keep" in w.refuse(2, "apply", "--archives", "some")


def test_a_download_that_breaks_resumes_when_archives_are_dropped(w):
    large = wheel("a", files={"a/data": random.Random(3).randbytes(40 * MIB)})
    w.write(w.pin(large))
    member = w.cache / "v1/partial" / large.sha256 / "tree/a/data"
    killer = ["strace", "-fo", "/dev/null", "-P", member, "-e", "inject=write:signal=KILL:when=9"]
    w.run("apply", "--archives", "drop", prefix=killer, code=-9)
    assert w.json("apply", "--archives", "drop")["downloaded_bytes"] < len(large.data)
    w.run("verify")


@pytest.mark.parametrize("earlier", ["true", "$P apply old.toml --archives keep --env disk/old"])
def test_auto_fits_wherever_drop_does(w, earlier):
    def pin(name):
        return w.pin(wheel(name, files={f"{name}/data": os.urandom(MIB)}))

    (w.project / "old.toml").write_text(pin("old"))
    w.write(*map(pin, "abcdef"))
    w.run("lock", "--cache-dir", w.root / "other")
    output = w.in_mounts(
        f"""mkdir disk; export PROVISION_ENV=disk/env PROVISION_CACHE_DIR=disk/cache
        for size in 7 8 9 10 11 12; do for policy in keep drop auto; do
          mount -t tmpfs -o size=${{size}}m x disk; {earlier}
          if $P apply --archives $policy; then $P verify; echo "fits: $policy $size"; fi
          umount disk
        done; done"""
    )
    keep, drop, auto = (
        {size for size in range(7, 13) if f"fits: {policy} {size}\n" in output}
        for policy in ("keep", "drop", "auto")
    )
    assert keep < drop <= auto


def test_archives_stay_when_it_is_another_disk_that_is_full(w):
    if shutil.disk_usage(w.root).free < 6e9:
        pytest.skip("the cache's disk is itself short of room")
    w.write(w.pin(wheel("a", files={"a/large": LARGE})))
    w.in_mounts("mkdir disk; mount -t tmpfs -o size=1m x disk; ! $P apply --env disk/env")
    assert len(archives(w)) == 1


def test_verify_gives_no_verdict_that_only_a_dropped_archive_could_give(w):
    w.write(w.pin(wheel("a", files={"a/large": LARGE}, record={"a/large": b"wrong"})))
    w.run("apply", "--archives", "drop")
    (w.site / "a/large").touch()
    w.run("apply", "--offline")
    w.run("apply", "--offline", "--env", w.root / "second")
    assert "only the wheel can tell" in w.refuse(5, "verify", "--offline")
    assert "warning" not in w.run("verify")


def with_the_same_crc(data):
    """CRC-32's own polynomial, added anywhere, leaves a zip's checksum as it was."""
    changed = (int.from_bytes(data[:5], "little") ^ 0x1DB710641).to_bytes(5, "little") + data[5:]
    assert zlib.crc32(changed) == zlib.crc32(data)
    return changed


@pytest.mark.parametrize("policy", ["keep", "drop"])
@pytest.mark.parametrize("recorded", [LARGE, with_the_same_crc(LARGE)], ids=["right", "wrong"])
def test_verify_sees_any_change_to_a_large_file_whatever_record_says(w, policy, recorded):
    """With the wrong RECORD, the change gives the very file that RECORD describes."""
    w.write(w.pin(wheel("a", files={"a/large": LARGE}, record={"a/large": recorded})))
    w.run("apply", "--archives", policy)
    w.run("verify")
    path = w.site / "a/large"
    before = path.stat()
    path.write_bytes(with_the_same_crc(LARGE))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "a/large" in w.run("verify", code=6)
    w.run("verify", "--repair")
    assert path.read_bytes() == LARGE
    w.run("verify")


def test_a_log_gets_one_overall_line_every_few_seconds(w):
    w.write(*(w.pin(wheel(name, files={f"{name}/data": LARGE})) for name in "abc"))
    w.run("lock", "--cache-dir", w.root / "other")
    slow = {min(w.server.files)}

    def stall(request):
        if request.name in slow:
            slow.clear()
            time.sleep(5)

    w.server.hooks.append(stall)
    lines = [line for line in w.run("apply").splitlines() if "/s " in line]
    assert lines and all("/6.3 MB" in line for line in lines) and lines[0].endswith(" left")
    assert "\x1b" not in w.stderr and "\r" not in w.stderr
