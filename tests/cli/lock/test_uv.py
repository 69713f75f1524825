"""Which uv solves, and that the oldest which is accepted gives the same answers."""

import pytest

from support.wheels import wheel
from support.world import TOOLS

OLDEST = TOOLS.parent / "oldest-uv/bin/uv"


def put_on_path(w, *versions):
    """Programs that state these versions, and then fail."""
    folders = [w.root / version for version in versions]
    for folder in folders:
        w.script("uv", f'echo "uv {folder.name}" | tee /dev/stderr; [ "$1" = --version ] || exit 2')
        folder.mkdir()
        (w.bin / "uv").rename(folder / "uv")
    w.variables["PATH"] = ":".join([*map(str, folders), w.variables["PATH"]])
    w.variables["PROVISION_UV"] = ""


def asked_for_uv(w):
    return any(path == "/simple/uv/" for _, path, _ in w.server.requests)


@pytest.fixture(autouse=True)
def project(w):
    w.server.publish(wheel("a", requires=["b<2"]), wheel("b", "1"), wheel("b", "2"))
    w.write('requires = ["a"]')


def test_the_pinned_uv_is_used_from_path_whatever_comes_before_it(w):
    (w.root / "pinned").mkdir()
    (w.root / "pinned/uv").symlink_to(TOOLS / "uv")
    put_on_path(w, "99.0.0")
    w.run("lock", env={"PATH": f"{w.variables['PATH']}:{w.root}/pinned"})
    assert not asked_for_uv(w)


@pytest.mark.parametrize("command", [["lock"], ["apply", "--python", "3.8"]])
def test_the_newest_uv_on_path_serves_only_if_the_pinned_one_cannot_be_had(w, command):
    put_on_path(w, "0.8.0", "0.9.0")
    process = w.start(*command, env={"PROVISION_NO_PYTHON_DOWNLOADS": "0"})
    assert "uv 0.9.0" in process.communicate(timeout=300)[1] and asked_for_uv(w)


def test_a_uv_that_is_too_old_is_not_used(w):
    put_on_path(w, "0.7.22")
    assert "uv 0.8.0 or newer" in w.refuse(5, "lock")


def test_the_oldest_uv_locks_the_same_and_tells_a_conflict(w):
    w.run("lock")
    expected = w.lock.read_text()
    w.lock.unlink()
    w.variables["PROVISION_UV"] = str(OLDEST)
    w.run("lock")
    assert w.lock.read_text() == expected
    w.write('requires = ["a", "b>=2"]')
    message = w.refuse(3, "lock")
    assert "b<2" in message and "wheels.toml requires" in message
