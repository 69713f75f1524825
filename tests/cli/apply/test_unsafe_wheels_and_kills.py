import io
import json
import os
import random
import signal
import struct
import time
import warnings
import zipfile
from collections import Counter

import pytest

from support.waiting import PATIENCE
from support.wheels import Wheel, extension, wheel
from support.world import KEY, injecting, snapshot


def versions(w, count=3):
    """Two manifests with their locks; the second upgrades, removes and adds."""
    for number in (1, 2):
        files = {
            f"a/m{index % 3}/f{index}_{index % 2 * number}.py": f"{number}"
            for index in range(count)
        }
        script = {"entry_points.txt": f"[console_scripts]\nrun{number} = a:main\n"}
        (w.project / f"{number}.toml").write_text(
            w.pin(wheel("a", str(number), files, info=script)) + w.pin(wheel(f"only{number}"))
        )
    states = []
    for name in ("2.toml", "1.toml"):
        w.run("apply", name)
        states.insert(0, snapshot(w.env))
    return states


def assert_metadata_has_its_files(site):
    for metadata in site.glob("*.dist-info/METADATA"):
        record = metadata.with_name("RECORD")
        for line in record.read_text().splitlines() if record.exists() else []:
            assert (site / line.split(",")[0]).exists()


@pytest.mark.parametrize("fault", ["signal=KILL", "signal=INT", "error=ENOSPC"])
def test_an_upgrade_stopped_at_every_step_ends_old_or_new(w, fault):
    old, new = versions(w)
    outcomes = set()
    for call in ("rename", "rmdir"):
        for count in range(1, 200):
            process = w.start("apply", "2.toml", prefix=injecting(fault, call, count))
            process.communicate(timeout=PATIENCE)
            assert_metadata_has_its_files(w.site)
            if fault == "signal=KILL":
                w.run("key")
            state = snapshot(w.env)
            assert state in (old, new)
            assert fault == "signal=KILL" or (state == new) == (process.returncode == 0)
            outcomes.add(state == new)
            if state == new:
                w.run("rollback")
                assert snapshot(w.env) == old
            if process.returncode == 0:
                break
        assert 3 < count < 199
    assert outcomes == {False, True}


def test_an_upgrade_killed_at_200_random_moments_ends_old_or_new(w):
    states = versions(w, 150)
    start = time.monotonic()
    w.run("apply", "2.toml")
    duration, chance, current = time.monotonic() - start, random.Random(5), 1
    outcomes = Counter()

    def kill_within(seconds, *command):
        process = w.start(*command)
        time.sleep(chance.uniform(0, seconds))  # The random moment is what is under test.
        process.send_signal(signal.SIGKILL)
        process.communicate()
        assert process.returncode in (0, -signal.SIGKILL)
        assert_metadata_has_its_files(w.site)
        return process.returncode != 0

    for attempt in range(1000):
        # Few kills land between the commit and the exit, so it may take more than 200.
        if attempt >= 200 and outcomes["old"] and outcomes["new"]:
            break
        killed = kill_within(duration, "apply", f"{2 - current}.toml")
        kill_within(duration / 2, "key")
        w.run("key")
        previous, current = current, states.index(snapshot(w.env))
        outcome = "old" if current == previous else "new"
        assert killed or outcome == "new"
        outcomes[outcome if killed else "finished"] += 1
        # The load changes, so the span of the kills follows the time that an apply takes now.
        duration *= 1.02 if killed else 0.9
    assert outcomes["old"] and outcomes["new"], outcomes


def test_rollback_restores_what_pip_had_with_no_cache_or_network(w):
    w.server.publish(wheel("a"))
    w.venv()
    w.pip("install", "a")
    before = snapshot(w.env)
    w.write(w.pin(wheel("a", "2")), w.pin(wheel("b")))
    w.run("apply")
    w.run("cache", "clean")
    assert w.json("rollback", "--offline") | {"warnings": 0} == {
        "restored": ["a"],
        "removed": ["b"],
        "versions": [
            {"name": "a", "from": "2", "to": "1.0"},
            {"name": "b", "from": "1.0", "to": None},
        ],
        "warnings": 0,
    }
    assert snapshot(w.env) == before
    assert "nothing to roll back" in w.refuse(1, "rollback")


def test_upgrade_and_rollback_work_on_overlayfs(w):
    versions(w)
    w.in_mounts(
        """mv .venv lower; mkdir .venv layers; mount -t tmpfs x layers; mkdir layers/upper layers/work
        mount -t overlay x -o lowerdir=lower,upperdir=layers/upper,workdir=layers/work,userxattr .venv
        $P apply 2.toml; $P verify 2.toml; $P rollback; $P verify 1.toml; diff -r -x .provision lower .venv"""
    )


def test_a_disk_that_fills_at_any_stage_loses_nothing(w):
    versions(w)
    (w.project / "3.toml").write_text(
        w.pin(wheel("a", "3", {f"a/{index}": os.urandom(9000) for index in range(8)}))
    )
    output = w.in_mounts(
        """mkdir disk; mount -t tmpfs -o size=1m x disk; export PROVISION_ENV=disk/env PROVISION_CACHE_DIR=disk/cache
        $P apply 1.toml; cp -a disk/env old; head -c 2m /dev/zero > disk/filler || true
        until $P apply 3.toml --link-mode copy; do
          [ $? = 1 ]; diff -r old disk/env; [ -s disk/filler ]; truncate -s -4K disk/filler
        done; $P verify 3.toml"""
    )
    assert output.count("free some space") > 20


def test_a_read_only_target_is_named_and_still_verifies(w):
    versions(w)
    output = w.in_mounts(
        "mount --bind -o ro .venv .venv; $P apply 1.toml --gpu h100; $P verify 1.toml; ! $P apply 2.toml"
    )
    assert "Read-only file system" in output


def test_mounts_that_refuse_links_and_renames_are_copied_across(w):
    versions(w)
    output = w.in_mounts(
        f"""mount --bind {w.cache} {w.cache}; mount --bind {w.site} {w.site}; cp -a .venv old
        $P apply 2.toml --link-mode hardlink; $P verify 2.toml; $P rollback; diff -r -x .provision old .venv"""
    )
    assert "Copied the files" in output


def test_a_filesystem_that_cannot_lock_or_change_modes_is_named_and_works(w):
    w.write(w.pin(wheel("a")))
    volume = [
        "strace",
        "-fo",
        "/dev/null",
        "-e",
        "inject=flock:error=ENOLCK",
        "-e",
        "inject=fchmod,fchown,linkat,utimensat:error=EPERM",
    ]
    assert "cannot lock" in w.run("apply", prefix=volume)
    assert w.json("apply")["installed"] == []


def test_damage_is_mended_and_an_edit_through_a_link_reaches_no_later_install(w):
    w.write(w.pin(wheel("a", files={"a/one.py": "1", "a/two.py": "2"})))
    w.run("apply", "--link-mode", "hardlink")
    whole = snapshot(w.site)
    (w.site / "a/one.py").write_text("X")
    (w.site / "a/two.py").unlink()
    w.run("apply", "--offline", "--env", w.root / "later")
    assert snapshot(w.root / "later" / w.site.relative_to(w.env)) == whole
    assert w.json("apply")["repaired"] == ["a"] and snapshot(w.site) == whole


def test_a_change_of_mode_through_a_link_reaches_no_later_install(w):
    w.write(w.pin(wheel("a")))
    w.run("apply", "--link-mode", "hardlink")
    mode = (w.site / "a/__init__.py").stat().st_mode
    (w.site / "a/__init__.py").chmod(0o400)
    w.run("apply", "--offline", "--env", w.root / "later")
    assert next((w.root / "later/lib").rglob("__init__.py")).stat().st_mode == mode


def test_rollback_names_an_edit_that_reached_the_displaced_files(w):
    w.write(w.pin(wheel("a")))
    for env in (w.env, w.root / "other"):
        w.run("apply", "--link-mode", "hardlink", "--env", env)
    w.write(w.pin(wheel("a", "2")))
    w.run("apply")
    next((w.root / "other/lib").rglob("__init__.py")).write_text("edited")
    assert "a is back with 1 file missing or changed" in w.run("rollback")


def test_repairing_a_shared_path_keeps_the_rollback_point(w):
    sharing = [w.pin(wheel(name, files={"x.py": name, f"{name}.py": ""})) for name in "pq"]
    for version in ("1", "2"):
        w.write(*sharing, w.pin(wheel("a", version)))
        w.run("apply")
    (w.site / "p.py").unlink()
    w.run("verify", "--repair")
    assert w.json("rollback")["restored"] == ["a"] and (w.site / "p.py").exists()


def test_a_read_only_cache_serves_and_bytecode_is_compiled(w):
    w.write(w.pin(wheel("a")))
    w.run("apply", "--env", w.root / "first")
    w.in_mounts(f"mount --bind -o ro {w.cache} {w.cache}; $P apply --compile-bytecode")
    assert list(w.site.glob("a/__pycache__/*.pyc"))


def test_a_lock_file_that_another_user_made_is_taken(w):
    w.write(w.pin(wheel("a")))
    w.run("lock")
    output = w.in_mounts(f"mount --bind -o ro {w.cache}/in-use {w.cache}/in-use; $P apply")
    assert "Installed 1 package" in output


def test_verify_sees_an_edit_that_keeps_size_and_time(w):
    w.write(w.pin(wheel("a", files={"a.py": "1"})))
    w.run("apply")
    time_ns = (w.site / "a.py").stat().st_mtime_ns
    (w.site / "a.py").write_text("2")
    os.utime(w.site / "a.py", ns=(time_ns, time_ns))
    assert "a.py is changed" in w.refuse(6, "verify")
    w.run("verify", "--repair")
    assert (w.site / "a.py").read_text() == "1"


def test_a_cache_whose_every_file_is_corrupt_heals(w):
    w.with_torch()
    w.write(w.pin(extension(), KEY))
    w.run("apply", "--link-mode", "copy")
    for path in w.cache.rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:40] + b"junk")
    w.run("apply", "--env", w.root / "later")
    assert snapshot(w.root / "later/lib") == snapshot(w.env / "lib")


def test_what_pip_installed_is_adopted_by_hash_and_never_by_version(w):
    large = wheel("large", files={"large/data": os.urandom(2_000_000)})
    w.with_torch()
    w.server.publish(large, extension(targets=("75",)))
    w.venv()
    w.pip("install", "large", "ext")
    w.server.sent.clear()
    pinned = extension()
    w.write('requires = ["large"]', w.pin(pinned, KEY))
    result = w.json("apply")
    assert result["installed"] == ["ext"] and result["downloaded_bytes"] < 100_000
    assert set(result["adopted"]) == {"large", "torch", "nvidia-cuda-runtime-cu12"}
    assert w.server.bytes_sent(large) < 500_000
    assert len(w.json("apply", "--reinstall")["installed"]) == 4


def test_files_with_the_locked_digest_are_adopted_offline_unless_some_are_gone(w):
    built = wheel("a", files={"a/one.py": "", "a/two.py": ""})
    w.write(w.pin(built))
    w.run("lock", "--cache-dir", w.root / "other")
    for folder in (w.venv(), w.venv(w.root / "killed")):
        w.pip("install", f"{w.server.put(built)}#sha256={built.sha256}", env=folder)
    assert w.json("apply", "--offline")["adopted"] == ["a"]
    next((w.root / "killed").rglob("two.py")).unlink()
    assert w.json("apply", "--env", w.root / "killed")["installed"] == ["a"]


@pytest.mark.parametrize("shared", [False, True], ids=["own-environments", "one-environment"])
def test_eight_applies_at_once_fetch_each_byte_once(w, shared):
    built = wheel("a", files={"a/data": os.urandom(6_000_000)})
    w.write(w.pin(built))
    processes = [
        w.start("apply", "--json", "--env", w.root / f"env{0 if shared else index}")
        for index in range(8)
    ]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert [process.returncode for process in processes] == [0] * 8, results
    assert w.server.bytes_sent(built) == len(built.data)
    assert sum(len(result["installed"]) for result in results) == (1 if shared else 8)


def test_a_path_that_two_packages_own_has_one_winner_and_survives_either_leaving(w):
    pins = {
        name: w.pin(wheel(name, files={"nvidia/__init__.py": "", "nvidia/nccl.txt": name}))
        for name in ("cu12", "cu13")
    }
    for names in (["cu13"], ["cu12", "cu13"], ["cu12"], ["cu13", "cu12"], ["cu13"]):
        w.write(*(pins[name] for name in names))
        assert ("cu12 and cu13 conflict" in w.run("apply")) == (len(names) == 2)
        assert (w.site / "nvidia/nccl.txt").read_text() == max(names) and (
            w.site / "nvidia/__init__.py"
        ).exists()
        assert w.json("apply")["installed"] == []
        w.run("verify")


def with_member(name, mode=0o100644):
    buffer = io.BytesIO(wheel("a").data)
    with zipfile.ZipFile(buffer, "a") as archive, warnings.catch_warnings(action="ignore"):
        entry = zipfile.ZipInfo(name)
        entry.external_attr = mode << 16
        archive.writestr(entry, "/etc")
    return buffer.getvalue()


def stating(members, size):
    """A zip64 archive whose directory claims what it could not hold."""
    entry = struct.pack("<4s6xH8xIIH16x", b"PK\1\2", 8, size // 1000, size, 1) + b"x"
    directory = entry * min(members, 30)
    end64 = struct.pack("<4s28xQQQ", b"PK\6\6", members, len(directory), 0)
    return directory + end64 + struct.pack("<4s4xQ4x4s18x", b"PK\6\7", len(directory), b"PK\5\6")


def with_size(size):
    data = bytearray(wheel("a").data)
    for offset in (22, data.index(b"PK\1\2") + 24):
        data[offset : offset + 4] = struct.pack("<I", size)
    return bytes(data)


@pytest.mark.parametrize(
    "data, expected",
    [
        (with_member("../escape"), "outside"),
        (with_member("/tmp/escape"), "outside"),
        (with_member("a/link", 0o120777), "link"),
        (with_member("a/__init__.py"), "twice"),
        (with_member("a-1.0.data/other/x"), "purelib"),
        (with_member("a-1.0.data/scripts/python"), "overwrite"),
        (with_member("a-1.0.data/data/pyvenv.cfg"), "overwrite"),
        (wheel("a").data.replace(b"a/__init__", b"a/__evil__", 1), "disagree"),
        (stating(500_001, 1), "limit of 500000 members"),
        (stating(30, 4_000_000_000), "limit of 100.00 GB"),
        (with_size(2), "larger than it states"),
        (with_size(900), "smaller than it states"),
        (
            wheel("a", info={"entry_points.txt": "[console_scripts]\n../x = a:main"}).data,
            "safe name",
        ),
        (
            wheel("a", info={"entry_points.txt": "[console_scripts]\nx = a:main;evil()"}).data,
            "function",
        ),
        (b"plain text, at some length", "not a wheel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsafe_archive_writes_nothing(w, data, expected):
    w.write(w.pin(Wheel("a", "a-1.0-py3-none-any.whl", data)))
    assert expected in w.refuse(4, "apply")


def test_zip64_fields_that_are_not_needed_and_data_descriptors_install(w):
    class Pipe(io.BytesIO):
        def seek(self, *arguments):
            raise OSError

    source = zipfile.ZipFile(io.BytesIO(wheel("a").data))
    for buffer in (io.BytesIO(), Pipe()):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in source.namelist():
                entry = zipfile.ZipInfo(name)
                entry.extra = struct.pack("<HHQQ", 1, 16, 0, 0) if name.endswith("WHEEL") else b""
                with archive.open(entry, "w", force_zip64=not entry.extra) as member:
                    member.write(source.read(name))
        w.write(w.pin(Wheel("a", "a-1.0-py3-none-any.whl", buffer.getvalue())))
        assert w.json("apply")["installed"] == ["a"]


def test_more_members_than_a_plain_zip_can_count_install(w):
    w.write(w.pin(wheel("a", files={f"a/{index % 50}/{index}": "" for index in range(66_000)})))
    w.run("lock")
    assert len(list(w.cache.glob("v1/wheels/*/tree/a/7/*"))) == 1320
