"""Whatever is written to a manifest or a lock while a command runs is still there afterwards."""

import contextlib
import fcntl
import os
import re
import signal
import tomllib

import pytest

from support.gate import Gate
from support.waiting import PATIENCE, Stop, wait_for_output, wait_until
from support.wheels import wheel
from support.world import injecting


def pinned(w):
    return set(tomllib.loads(w.manifest.read_text()).get("wheels", {}))


def local(w, item):
    (w.project / item.file).write_bytes(item.data)
    return item.file


def finish(process, code=0):
    out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == code, out + err
    return out + err


def save_in_place(w):
    w.manifest.write_text(w.manifest.read_text() + "# typed\n")
    return "# typed"


def save_by_rename(w):
    (w.project / "new").write_text(w.manifest.read_text() + "# typed\n")
    (w.project / "new").replace(w.manifest)
    return "# typed"


def publish(w):
    w.run("publish", "--to", w.root / "served", "--base-url", "https://wheels.invalid/served")
    return "wheels.invalid/served"


def add_with_another_cache(w):
    w.run("add", local(w, wheel("other")), "--cache-dir", w.root / "other-cache")
    return "wheels.other"


def add_through_a_link(w):
    (w.root / "link").symlink_to(w.project)
    w.run("add", "other>=2", "--manifest", w.root / "link/wheels.toml")
    return "other>=2"


@pytest.mark.parametrize(
    "meanwhile",
    [save_in_place, save_by_rename, publish, add_with_another_cache, add_through_a_link],
)
def test_add_keeps_what_was_written_during_its_download(w, meanwhile):
    w.run("add", local(w, wheel("first")))
    with Gate(w.server, "slow") as gate:
        adding = w.start("add", w.server.put(wheel("slow")))
        gate.wait_for_request(adding)
        mark = meanwhile(w)
    finish(adding)
    assert mark in w.manifest.read_text()
    assert {"first", "slow"} <= pinned(w)


@pytest.mark.parametrize(
    "meanwhile, code, message",
    [
        (lambda w: w.manifest.write_text("requires = [\n"), 2, "wheels.toml:"),
        (lambda w: w.manifest.unlink(), 1, "was removed while this command ran"),
    ],
)
def test_add_leaves_a_manifest_that_was_broken_or_removed_meanwhile(w, meanwhile, code, message):
    w.write("requires = []")
    with Gate(w.server, "slow") as gate:
        adding = w.start("add", w.server.put(wheel("slow")))
        gate.wait_for_request(adding)
        meanwhile(w)
    before = {path: path.read_bytes() for path in w.project.iterdir()}
    assert message in finish(adding, code)
    assert {path: path.read_bytes() for path in w.project.iterdir()} == before


def calls_in(log):
    """The names of the system calls that the main thread made, from the log of `strace -f`."""
    lines = log.read_text().splitlines()
    main = lines[0].split()[0]
    return [match[1] for line in lines if (match := re.match(rf"{main} +(\w+)\(", line))]


@pytest.mark.parametrize("save", [save_in_place, save_by_rename])
def test_a_save_in_the_instant_before_the_file_is_replaced_survives(w, save):
    # A signal takes effect after its call, so a rehearsal finds the call before the swap.
    log = w.root / "log"
    w.write("requires = []\n")
    # Other calls, such as reads of a pipe, vary in number from run to run.
    only_the_manifest = ["-P", w.manifest, "-P", w.manifest.name]
    w.run("add", "a", prefix=["strace", "-f", "-o", log, *only_the_manifest])
    calls = calls_in(log)
    before = calls[: calls.index("renameat2")]
    stop = Stop(log, before[-1], before.count(before[-1]))

    w.write("requires = []\n")
    adding = w.start("add", "a", prefix=[*stop.prefix, *only_the_manifest])
    stop.wait(adding)
    made = len(calls_in(log))
    save(w)
    stop.run_to_end(adding)
    finish(adding)
    later = calls_in(log)[made:]
    # The swap comes next, and is made once more for the edit of the saved text.
    assert later[0] == "renameat2" and later.count("renameat2") == 2
    assert w.manifest.read_text() == 'requires = ["a"]\n# typed\n'


@pytest.mark.parametrize("exists", [True, False])
def test_sixteen_adds_at_once_all_count(w, exists):
    if exists:
        w.run("init")
    names = {f"p{index}" for index in range(16)}
    for process in [w.start("add", name, "--cache-dir", w.root / name) for name in names]:
        finish(process)
    assert set(tomllib.loads(w.manifest.read_text())["requires"]) == names
    assert sorted(os.listdir(w.project)) == [".wheels.schema.json", "wheels.toml"]


def test_a_filesystem_that_cannot_swap_or_link_still_gets_the_edit(w):
    old = ["strace", "-o", "/dev/null", "-e", "inject=renameat2:error=EINVAL"]
    old += ["-e", "inject=link,linkat:error=EPERM"]
    for name in "ab":
        w.run("add", name, prefix=old)
    assert tomllib.loads(w.manifest.read_text())["requires"] == ["a", "b"]


@pytest.mark.parametrize(
    "file, command",
    [
        ("wheels.toml", ["add", "b"]),
        ("wheels.toml", ["remove", "a"]),
        ("wheels.toml", ["import", "requirements.txt"]),
        ("wheels.toml", ["publish", "--to", "served"]),
        ("wheels.lock", ["lock"]),
        ("wheels.lock", ["apply"]),
        ("wheels.lock", ["bundle", "bundle"]),
    ],
)
def test_every_writer_waits_for_the_lock_on_the_file(w, file, command):
    w.run("add", local(w, wheel("a")))
    w.run("lock")
    w.run("add", local(w, wheel("a", "2")))
    (w.project / "requirements.txt").write_text("b\n")
    before = (w.project / file).read_bytes()
    with (w.project / file).open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = w.start(*command)
        wait_for_output(process, process.stderr.fileno(), "Waiting for another process")
        assert (w.project / file).read_bytes() == before
    finish(process)
    assert (w.project / file).read_bytes() != before


def test_publish_does_not_bring_back_a_pin_that_was_replaced_during_the_upload(w):
    w.run("add", local(w, wheel("a")))
    served = w.root / "served"
    served.mkdir()
    with (served / "README.md").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        publishing = w.start("publish", "--to", served, "--base-url", "https://wheels.invalid")
        wait_for_output(publishing, publishing.stderr.fileno(), "Waiting for another process")
        w.run("add", local(w, wheel("a", "2")))
        newer = w.manifest.read_text()
    assert "was changed during the upload" in finish(publishing)
    assert w.manifest.read_text() == newer


@pytest.mark.parametrize("command", ["lock", "apply"])
def test_an_upgrade_made_meanwhile_is_not_locked_back(w, command):
    w.server.publish(wheel("a"))
    w.write('requires = ["a"]')
    w.run("lock")
    w.server.publish(wheel("a", "2"))
    w.write('requires = ["a"]', w.pin(wheel("slow")))
    with Gate(w.server, "slow") as gate:
        slow = w.start(command, "--cache-dir", w.root / "other-cache")
        gate.wait_for_request(slow)
        w.run("lock", "--upgrade", "a")
    assert "starting again" in finish(slow)
    assert w.locked()["a"]["version"] == "2"


def test_two_applies_of_different_rows_keep_both(w):
    rows = '[[row]]\nname = "{0}"\nkey = "any"\nrequires = ["{0}"]\n'
    w.server.publish(wheel("slow"), wheel("quick"))
    w.write(rows.format("slow"), rows.format("quick").replace("any", "cpu"))
    with Gate(w.server, "/slow/") as gate:
        slow = w.start("apply", "--row", "slow")
        gate.wait_for_request(slow)
        w.run("apply", "--row", "quick", "--env", w.root / "other")
    finish(slow)
    w.run("lock", "--check")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_command_that_never_looks_up(w, stop):
    os.mkfifo(w.manifest)
    process = w.start("lock", "--json")

    def open_for_writing():
        with contextlib.suppress(OSError):  # It fails until there is a reader.
            return os.fdopen(os.open(w.manifest, os.O_WRONLY | os.O_NONBLOCK), "w")

    # The program is then reading, and would be for ever.
    with wait_until(open_for_writing, "the manifest to be opened", process):
        process.send_signal(stop)
        assert '"interrupted"' in finish(process, 128 + stop)


def test_an_interrupted_add_changes_nothing(w):
    w.write("requires = []")
    w.run("add", "a", code=130, prefix=injecting("signal=INT", "flock", 1))
    assert os.listdir(w.project) == ["wheels.toml"]
    assert w.manifest.read_text() == "requires = []"
