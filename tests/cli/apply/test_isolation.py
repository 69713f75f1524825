"""What happens in one environment stays there, and what a person did there is not lost."""

import os
import py_compile
import random
import re
import subprocess
from pathlib import Path

import pytest

from support.wheels import CP, wheel

NOISE = b"\0" + random.Random(0).randbytes(1_200_000)
FILES = {"a/__init__.py": "VERSION = 1\n", "a/large.bin": NOISE, "a/large.py": "#" * 1_200_000}
PYC = f"a/__pycache__/__init__.cpython-{CP[2:]}.pyc"


def site(w, name):
    return w.root / name / w.site.relative_to(w.env)


@pytest.fixture
def two(w):
    """Two environments from a cache that keeps no archives."""
    w.write(w.pin(wheel("a", files=FILES)))
    w.variables["PROVISION_ARCHIVES"] = "drop"
    for name in ("one", "two"):
        w.run("apply", "--env", w.root / name)
    return site(w, "one"), site(w, "two")


def linked_files(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and path.stat().st_nlink > 1]


def copies_in(output):
    return [Path(path).read_text() for path in re.findall(r"kept as (\S+)", output)]


def test_only_large_binaries_are_shared_unless_links_are_asked_for(w, two):
    assert linked_files(two[0]) in ([], ["large.bin"])
    w.run("apply", "--link-mode", "hardlink")
    assert {"__init__.py", "large.py", "large.bin"} <= set(linked_files(w.site))


@pytest.mark.parametrize("mode", ["clone", "hardlink"])
@pytest.mark.parametrize(
    "change", ["chmod -R go-rwx", "chmod -R a+w", "chmod -R a+x", "chown -R 1234", "chgrp -R 1234"]
)
def test_other_rights_reach_no_later_environment_and_are_mended_in_the_others(w, mode, change):
    if not change.startswith("chmod") and os.geteuid() != 0:
        pytest.skip("only root can give files away")
    w.write(w.pin(wheel("a", files=FILES)))
    w.variables |= {"PROVISION_ARCHIVES": "drop", "PROVISION_LINK_MODE": mode}
    for name in ("one", "two"):
        w.run("apply", "--env", w.root / name)

    def rights(name):
        files = [(site(w, name) / path).stat() for path in FILES]
        return {(file.st_mode, file.st_uid, file.st_gid) for file in files}

    before = rights("two")
    subprocess.run([*change.split(), site(w, "one")], check=True)
    changed = rights("one")
    for name in ("later", "two", "one"):
        w.run("apply", "--offline", "--env", w.root / name)
    assert rights("later") == rights("two") == before and rights("one") == changed
    assert not list(w.root.glob("*/.provision/displaced"))


def test_a_write_to_a_shared_binary_reaches_no_later_environment_and_is_mended(w, two):
    with open(two[0] / "a/large.bin", "r+b") as file:
        file.write(b"patched")
    for name in ("later", "two"):
        w.run("apply", "--env", w.root / name)
        assert (site(w, name) / "a/large.bin").read_bytes() == NOISE


@pytest.mark.parametrize(
    "manifest, command",
    [
        ("same", ["apply"]),
        ("same", ["apply", "--reinstall"]),
        ("same", ["verify", "--repair"]),
        ("newer", ["apply"]),
        ("empty", ["apply"]),
    ],
)
def test_an_edited_file_that_is_replaced_or_removed_is_kept(w, manifest, command):
    manifests = {"same": w.pin(wheel("a")), "newer": w.pin(wheel("a", "2")), "empty": ""}
    w.write(manifests["same"])
    w.run("apply")
    (w.site / "a/__init__.py").write_text("MY_PATCH = 1")
    w.write(manifests[manifest])
    assert copies_in(w.run(*command)) == ["MY_PATCH = 1"]


def test_an_edit_of_what_pip_installed_is_kept_and_its_other_files_are_not(w):
    w.server.publish(wheel("a", files={"a/one.py": "1", "a/two.py": "2"}), wheel("a", "2"))
    w.venv()
    w.pip("install", "a==1.0")
    (w.site / "a/one.py").write_text("MY_PATCH = 1")
    w.write('requires = ["a==2"]')
    assert copies_in(w.run("apply")) == ["MY_PATCH = 1"]


def cut_short(path):
    os.truncate(path, 30)


def swap_code(path):
    path.write_bytes(path.read_bytes().replace(b"VERSION", b"VERSIOM"))


@pytest.mark.parametrize("damage", [cut_short, swap_code])
@pytest.mark.parametrize("command", [["apply"], ["verify", "--repair"]])
def test_damaged_bytecode_is_found_and_mended(w, damage, command):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    damage(w.site / PYC)
    assert PYC in w.run("verify", code=6)
    w.run(*command)
    assert w.python("import a; print(a.VERSION)") == "1.0"
    w.run("verify")


def test_bytecode_that_python_wrote_counts_as_damaged_only_if_it_cannot_be_read(w):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    for mode in py_compile.PycInvalidationMode:
        py_compile.compile(str(w.site / "a/__init__.py"), invalidation_mode=mode)
        w.run("verify")
    assert w.json("apply")["warnings"] == []
    cut_short(w.site / PYC)
    assert not w.imports("a")
    w.run("verify", "--repair")
    assert w.imports("a")


def swapped_twin(files):
    """A wheel of the same name and size as that of `files`, with other code."""
    size = len(wheel("a", files=files).data)
    twins = (wheel("a", files=files | {"a/__init__.py": f"VERSION ={n:02}\n"}) for n in range(99))
    return next(twin for twin in twins if len(twin.data) == size)


@pytest.mark.parametrize("has_digest", [True, False], ids=["digest", "older-lock"])
def test_files_of_a_wheel_that_the_server_has_swapped_in_are_not_adopted(w, has_digest):
    real, twin = wheel("a", files=FILES), swapped_twin(FILES)
    w.server.publish(real)
    w.write('requires = ["a"]')
    w.run("lock", "--cache-dir", w.root / "elsewhere")
    if not has_digest:
        w.lock.write_text(re.sub(r"record = .*\n", "", w.lock.read_text()))
    w.venv()
    w.pip("install", w.server.put(twin, "simple-files"))
    origin = w.site / "a-1.0.dist-info/direct_url.json"
    origin.write_text(origin.read_text().replace(twin.sha256, real.sha256))
    w.run("lock", "--refresh")
    assert "SHA256" in w.refuse(4, "apply", "--locked")


def test_a_large_wheel_with_scripts_is_adopted_without_its_download(w):
    built = wheel("a", files=FILES | {"a-1.0.data/scripts/tool": "#!/bin/sh\n"})
    w.server.publish(built)
    w.write('requires = ["a"]')
    w.run("lock", "--cache-dir", w.root / "elsewhere")
    w.venv()
    w.pip("install", "a")
    result = w.json("apply", "--locked")
    assert (result["adopted"], result["downloaded_bytes"]) == (["a"], 0)


def test_the_default_keeps_only_small_archives(w):
    large = wheel("large", files={"large/data": random.Random(0).randbytes(11_000_000)})
    w.write(w.pin(large), w.pin(wheel("small")))
    w.run("apply")
    assert [path.parent.name for path in w.cache.rglob("archive")] == [wheel("small").sha256]


def displaced(w):
    return [path.read_text() for path in (w.env / ".provision/displaced").iterdir()]


def test_an_edit_of_pips_file_is_kept_whatever_its_time(w):
    w.server.publish(*(wheel("a", v, {"a/__init__.py": f"X = {v}"}) for v in "12"))
    w.venv()
    w.pip("install", "a==1")
    (w.site / "a/__init__.py").write_text("X = 7")
    os.utime(w.site / "a/__init__.py", (1, 1))
    w.write('requires = ["a==2"]')
    w.run("apply")
    assert displaced(w) == ["X = 7"]


def test_a_folder_in_the_place_of_an_installed_file_is_kept(w):
    w.write(w.pin(wheel("a", "1", {"a/__init__.py": "", "a/part.py": "X = 1"})))
    w.run("apply")
    (w.site / "a/part.py").unlink()
    (w.site / "a/part.py").mkdir()
    (w.site / "a/part.py/notes").write_text("mine")
    w.run("apply")
    assert displaced(w) == ["mine"]
