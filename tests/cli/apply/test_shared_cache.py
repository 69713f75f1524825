"""Processes that share a cache take turns by leases. tests/real/test_slurm.py has real nodes."""

import os
import random
import signal
import threading

import pytest

from support.gate import Gate
from support.waiting import PATIENCE, wait_for_output, wait_until
from support.wheels import wheel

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
        frozen.send_signal(signal.SIGSTOP)
        os.waitpid(frozen.pid, os.WUNTRACED)
        # As if an hour had passed.
        for holder in w.cache.glob("holders/*"):
            os.utime(holder, (0, holder.stat().st_mtime - 3600))
        assert "fallen silent" in w.run("apply", "--locked", "--env", "two")
        assert w.server.bytes_sent(large) < 2 * len(large.data)
        frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: frozen.poll() is not None, "the end", frozen)
    assert frozen.returncode == 0, frozen.communicate()
    for name in ("one", "two"):
        w.run("verify", "--env", name)
    assert "restoring" not in w.run("apply", "--locked", "--offline", "--reinstall")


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
