"""A new environment is not flushed. tests/real/test_crashes.py cuts the power for real."""

import os
import random
import shutil
import subprocess

import pytest

from support import images
from support.crashes import lose, marks, restart
from support.wheels import PY, wheel
from support.world import snapshot

LARGE = b"\0\1" * (1 << 20)


@pytest.fixture
def applied(w):
    w.server.publish(
        wheel("a", files={"a/__init__.py": "VALUE = 1\n", "a/large.bin": LARGE}),
        wheel("b"),
    )
    w.write('requires = ["a"]\n[groups]\ndev = ["b"]')
    w.run("apply", "--dev")


def flushes(w, *arguments):
    log = w.root / "flushes"
    w.run(*arguments, prefix=[shutil.which("strace"), "-fo", log, "-e", "trace=syncfs"])
    return "syncfs" in log.read_text()


def test_only_a_change_to_an_existing_environment_or_flush_waits_for_the_disk(w, applied):
    shutil.rmtree(w.env)
    assert not flushes(w, "apply") and not flushes(w, "apply") and len(marks(w)) == 3
    assert flushes(w, "apply", "--dev") and not marks(w)
    shutil.rmtree(w.env)
    assert flushes(w, "apply", "--flush") and not marks(w)


def test_run_mends_what_a_crash_has_cost_the_environment_and_the_cache(w, applied):
    lost = ["a/large.bin", "a/__init__.py", "a-1.0.dist-info/INSTALLER"]
    for path in [*(w.site / name for name in lost), w.env / ".provision/state.json"]:
        lose(path)
    lose(w.env / ".provision/packages/b")
    restart(w)
    w.run("run", "python", "-c", "import a, b; print(a.VALUE)")
    assert w.stdout == "1\n" and "a crash has damaged" in w.stderr and "edited" not in w.stderr
    assert (w.site / "a/large.bin").read_bytes() == LARGE and not marks(w)
    w.run("verify")


def test_a_mark_that_the_disk_has_lost_too_leaves_the_receipts_to_prove_by(w, applied):
    lose(w.env / ".provision/unflushed")
    lose(w.site / "a/__init__.py")
    w.run("run", "python", "-c", "import a; print(a.VALUE)")
    assert w.stdout == "1\n"


def test_run_starts_nothing_where_it_cannot_mend(w, applied):
    lose(w.site / "a/large.bin")
    shutil.rmtree(w.cache)
    restart(w)
    for _ in range(2):
        assert "provision apply" in w.run("run", "--offline", "echo", "started", code=5)
        assert w.stdout == ""


def test_the_proof_keeps_edits_and_the_work_of_other_tools_and_is_made_once(w, applied):
    edited = w.site / "a/__init__.py"
    edited.write_text("VALUE = 2\n")
    os.utime(edited, (1e9, 1e9))
    w.server.publish(wheel("b", "2.0"))
    w.pip("install", "b==2.0")
    lose(w.env / ".provision/packages/b")
    restart(w)
    assert "restarted" in w.run("run", "python", "-c", "import a, b; print(a.VALUE, b.VERSION)")
    assert w.stdout == "2 2.0\n"
    assert "restarted" not in w.run("run", "true")


def test_doctor_and_verify_name_what_a_crash_has_cost(w, applied):
    lose(w.site / "a/__init__.py")
    restart(w)
    before = snapshot(w.env)
    assert "a/__init__.py" in w.run("doctor", code=3)
    assert "a/__init__.py" in w.run("verify", code=6)
    assert "a/__init__.py" in w.run("apply", "--dry-run")
    assert snapshot(w.env) == before
    w.run("verify", "--repair")
    assert w.imports("a") and "restarted" not in w.run("run", "true")


def test_doctor_fix_mends_what_a_crash_has_cost_before_it_examines(w, applied):
    lose(w.site / "a/__init__.py")
    restart(w)
    assert w.json("doctor", "--fix", "--yes")["ok"]
    assert w.python("import a; print(a.VALUE)") == "1"
    assert "restarted" not in w.run("run", "true")


def test_run_mends_only_what_was_lost_and_only_with_the_build_that_was_there(w, applied):
    w.server.publish(wheel("b", "2.0"), wheel("a", "2.0"))
    w.pip("install", "b==2.0")
    lose(w.site / "a/__init__.py")
    restart(w)
    old_lock = w.lock.read_text()
    w.run("lock", "--upgrade")
    assert "no longer has the a" in w.run("run", "true", code=6)
    w.lock.write_text(old_lock)
    w.run("run", "python", "-c", "import a, b; print(a.VALUE, b.VERSION)")
    assert w.stdout == "1 2.0\n" and w.stderr.count("restarted") == 1


def test_run_mends_without_applying_what_the_manifest_has_gained_since(w, applied):
    w.write('requires = ["a"]\n[groups]\ndev = ["b"]\n[env]\nLATER = "1"')
    kept = [w.env / ".provision/state.json", w.env / "bin/activate"]
    before = [path.read_text() for path in kept]
    lose(w.site / "a/__init__.py")
    restart(w)
    w.run("run", "python", "-c", "import a; print(a.VALUE)")
    assert w.stdout == "1\n" and [path.read_text() for path in kept] == before


def test_a_mended_package_does_not_take_over_a_path_that_another_has_won(w):
    w.server.publish(
        wheel("a", files={"a/__init__.py": "VALUE = 1\n", "both.py": "OWNER = 'a'\n"}),
        wheel("b", files={"both.py": "OWNER = 'b'\n"}, requires=["a"]),
    )
    w.write('requires = ["b"]')
    w.run("apply")
    assert (w.site / "both.py").read_text() == "OWNER = 'b'\n"
    lose(w.site / "a/__init__.py")
    restart(w)
    w.run("run", "python", "-c", "import a, both; print(a.VALUE, both.OWNER)")
    assert w.stdout == "1 b\n"
    w.run("verify")


def test_run_does_not_finish_a_first_apply_that_died_in_its_test(w, applied):
    shutil.rmtree(w.env)
    w.write('requires = ["a"]\n[groups]\ndev = ["b"]\n[check]\ntest = "kill -9 $PPID"')
    w.run("apply", "--test", code=-9)
    restart(w)
    assert "has not been applied" in w.run("run", "true")
    assert not w.imports("a")


def test_a_kept_archive_that_a_crash_has_cost_is_not_believed(w):
    built = wheel("a", files={"a/__init__.py": "", "a/data": random.Random(1).randbytes(2 << 20)})
    w.write(w.pin(built))
    w.run("apply")
    locked = w.lock.read_text()
    entry = w.cache / "v1/wheels" / built.sha256
    lose(entry / "archive")
    lose(entry / "tree/a/data")
    restart(w)
    w.lock.unlink()
    w.run("lock")
    assert w.lock.read_text() == locked


def test_a_python_that_was_downloaded_is_flushed(w):
    w.variables |= images.serve_managed_python(w.server, images.python_files("python"))
    w.server.publish(wheel("a"))
    w.write(f'python = ["{PY}"]\nrequires = ["a"]')
    (w.root / "nothing").mkdir()
    w.variables["PATH"] = str(w.root / "nothing")
    assert flushes(w, "apply") and marks(w)


def test_a_copy_as_in_an_image_is_not_proved(w, applied):
    restart(w)
    subprocess.run(["cp", "-a", w.env, w.root / "copy"], check=True)
    assert "restarted" not in w.run("run", "--env", w.root / "copy", "true")
