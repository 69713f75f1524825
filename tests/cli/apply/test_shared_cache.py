"""Processes that share a cache take turns by leases. tests/real/test_slurm.py has real nodes."""

import os
import random
import signal
import threading

import pytest

from support import images
from support.gate import Gate
from support.waiting import PATIENCE, wait_for_output, wait_until
from support.wheels import wheel
from support.world import snapshot

NO_LOCKS = ["strace", "-fo", "/dev/null", "-e", "trace=flock", "-e", "inject=flock:error=ENOLCK"]


@pytest.fixture
def large(w):
    built = wheel("a", files={"a/__init__.py": "", "a/data": random.Random(1).randbytes(12 << 20)})
    w.write(w.pin(built))
    w.run("lock", "--cache-dir", w.root / "another-cache")
    w.server.sent.clear()
    return built


def a_later_piece(request):
    return request.range and 0 < request.range[0] < 4 << 20


def freeze_for_an_hour(w, process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    for holder in w.cache.glob("holders/*"):
        os.utime(holder, (0, holder.stat().st_mtime - 3600))


def test_a_wheel_is_fetched_once_where_flock_does_not_work(w, large):
    with Gate(w.server, a_later_piece) as gate:
        first = w.start("apply", "--locked", "--env", "one", prefix=NO_LOCKS)
        gate.wait_for_request(first)
        second = w.start("apply", "--locked", "--env", "two", prefix=NO_LOCKS)
        wait_for_output(second, second.stderr.fileno(), "Waiting for another process that uses a")
    assert [first.wait(), second.wait()] == [0, 0]
    assert w.server.bytes_sent(large) == len(large.data)
    assert not [*w.cache.glob("v1/locks/*"), *w.cache.glob("holders/*")]


def test_a_frozen_process_is_taken_over_from_and_finishes_when_it_wakes(w, large):
    with Gate(w.server, a_later_piece) as gate:
        frozen = w.start("apply", "--locked", "--env", "one")
        gate.wait_for_request(frozen)
        freeze_for_an_hour(w, frozen)
        assert "fallen silent" in w.run("apply", "--locked", "--env", "two")
        assert w.server.bytes_sent(large) < 2 * len(large.data)
        frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: frozen.poll() is not None, "the end", frozen)
    assert frozen.returncode == 0, frozen.communicate()
    for name in ("one", "two"):
        w.run("verify", "--env", name)
    assert "restoring" not in w.run("apply", "--locked", "--offline", "--reinstall")


def test_a_process_that_wakes_while_it_fills_a_base_leaves_the_published_one_alone(w):
    w.variables |= images.serve_managed_python(w.server, images.python_files("python"))
    w.write(w.pin(wheel("a")))
    w.run("lock")
    with Gate(w.server, "cpython.tar.gz") as gate:
        frozen = w.start("bundle", w.root / "one", "--with-python")
        gate.wait_for_request(frozen)
        freeze_for_an_hour(w, frozen)
        assert "fallen silent" in w.run("bundle", w.root / "two", "--with-python")
        published = snapshot(w.cache / "v1/bases")
        frozen.send_signal(signal.SIGCONT)
    assert frozen.wait() == 0, frozen.communicate()
    assert snapshot(w.cache / "v1/bases") == published


def test_clean_waits_for_a_process_whose_flock_it_cannot_see(w, large):
    with Gate(w.server, a_later_piece) as gate:
        applying = w.start("apply", "--locked", prefix=NO_LOCKS)
        gate.wait_for_request(applying)
        cleaning = w.start("cache", "clean")
        wait_for_output(cleaning, cleaning.stderr.fileno(), "Waiting for another process")
    assert [applying.wait(), cleaning.wait()] == [0, 0]
    assert w.imports("a") and not (w.cache / "v1").exists()


def lag_between_holders(w):
    """A process that downloads has two: one for its use of the cache, and one for its downloads."""
    times = [holder.stat().st_mtime for holder in w.cache.glob("holders/*")]
    return max(times) - min(times)


def test_a_process_that_gets_no_bytes_gives_up_its_download_and_still_holds_off_clean(w, large):
    revived = threading.Event()
    w.server.hooks.insert(0, lambda request: revived.wait(PATIENCE) and False)
    applying = w.start("apply", "--locked", "--timeout", "1", "--retries", "20")
    wait_until(lambda: any(w.cache.glob("v1/partial/*")), "the download", applying)
    wait_until(lambda: lag_between_holders(w) > 3, "its silence", applying)
    cleaning = w.start("cache", "clean")
    wait_for_output(cleaning, cleaning.stderr.fileno(), "Waiting for another process")
    revived.set()
    assert [applying.wait(), cleaning.wait()] == [0, 0] and w.imports("a")


def test_a_server_that_is_slow_to_answer_does_not_cost_the_download_its_lease(w, large):
    with Gate(w.server, large.file) as gate:
        applying = w.start("apply", "--locked", "--timeout", "600")
        gate.wait_for_request(applying)
        first = {holder: holder.stat().st_mtime for holder in w.cache.glob("holders/*")}
        assert len(first) == 2
        wait_until(
            lambda: all(holder.stat().st_mtime > time + 3 for holder, time in first.items()),
            "two more touches",
            applying,
        )
    assert applying.wait() == 0


def test_a_prune_that_waits_keeps_no_newcomer_out(w, large):
    with Gate(w.server, a_later_piece) as gate:
        applying = w.start("apply", "--locked", prefix=NO_LOCKS)
        gate.wait_for_request(applying)
        pruning = w.start("cache", "prune", prefix=NO_LOCKS)
        wait_for_output(pruning, pruning.stderr.fileno(), "Waiting for another process")
        w.write(w.pin(wheel("b")))
        assert "Waiting" not in w.run("apply", "--env", "two", prefix=NO_LOCKS)
    assert [applying.wait(), pruning.wait()] == [0, 0]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_root_leaves_the_folders_that_all_write_to_with_the_caches_owner(w, large):
    for folder in (w.cache, w.cache / "v1"):
        folder.mkdir(exist_ok=True)
        os.chown(folder, 1234, 1234)
    w.run("apply", "--locked")
    assert {(w.cache / name).stat().st_uid for name in ("holders", "users", "v1/unflushed")} == {
        1234
    }
