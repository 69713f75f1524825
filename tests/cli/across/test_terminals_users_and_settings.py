"""Terminals, umasks, links, other users, broken venvs and settings that belong to other tools."""

import fcntl
import os
import shutil
import stat
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from support.waiting import Stop
from support.wheels import PY, wheel
from support.world import BINARY, TOOLS, injecting

# As root, without the right to pass over permissions.
ORDINARY_USER = [] if os.getuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]


def under_umask(mask):
    return ["sh", "-c", f'umask {mask}; exec "$@"', "-"]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_ssh_that_asks_a_question_fails_with_the_fix(w):
    w.script("ssh", "read answer </dev/tty || echo Host key verification failed. >&2; exit 255")
    w.write('requires = ["a @ git+ssh://git@host.invalid/a.git"]')
    _, terminal = os.openpty()
    result = subprocess.run(
        [BINARY, "lock", w.manifest],
        env=w.variables,
        stdin=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert result.returncode == 5
    assert "Host key verification failed" in result.stderr
    assert "git ls-remote ssh://git@host.invalid/a.git" in result.stderr


@pytest.mark.parametrize("link_mode", ["hardlink", "copy"])
@pytest.mark.parametrize("first, second", [(0o077, 0o022), (0o022, 0o077), (0o022, 0o002)])
def test_modes_follow_the_installing_process(w, first, second, link_mode):
    w.write(w.pin(wheel("a", files={"a.py": "", "a-1.0.data/scripts/tool": "#!/bin/sh"})))
    w.run("apply", "--env", w.root / "first", prefix=under_umask(f"{first:o}"))
    w.run("apply", "--link-mode", link_mode, prefix=under_umask(f"{second:o}"))
    w.run("bundle", "b", prefix=under_umask(f"{second:o}"))
    assert mode_of(w.site / "a.py") == 0o666 & ~second
    assert mode_of(w.env / "bin/tool") == 0o777 & ~second
    assert mode_of(next(w.project.glob("b/wheels/*/*.whl"))) == 0o666 & ~second
    assert mode_of(next(w.root.glob("first/lib/*/*/a.py"))) == 0o666 & ~first
    assert w.json("apply")["installed"] == []


def test_restoring_a_cache_entry_does_not_fail_an_apply_that_links_from_it(w):
    w.write(w.pin(wheel("a", files={f"a/m{index}.py": "x = 1" for index in range(9)})))
    w.run("apply", "--link-mode", "hardlink")
    stop = Stop(w.root / "log", "linkat", 2)
    held = [*stop.prefix, "-e", "trace=linkat"]
    linking = w.start("apply", "--env", w.root / "one", "--link-mode", "hardlink", prefix=held)
    stop.wait(linking)
    (w.site / "a/m8.py").write_text("edited")
    assert "restoring it" in w.run("apply", "--env", w.root / "two")
    stop.run_to_end(linking)
    assert linking.returncode == 0, linking.stderr.read()
    w.run("verify", "--env", w.root / "one")


def test_reinstall_does_not_trust_an_edit_that_kept_size_and_time(w):
    w.write(w.pin(wheel("a", files={"a.py": "1"})))
    w.run("apply", "--link-mode", "hardlink")
    before = (w.site / "a.py").stat()
    (w.site / "a.py").write_text("6")
    os.utime(w.site / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    w.run("apply", "--reinstall")
    assert (w.site / "a.py").read_text() == "1"


@pytest.mark.parametrize("lost", ["activate", "python"])
def test_a_venv_that_has_lost_a_file_of_its_own_is_mended(w, lost):
    w.venv()
    (w.env / "bin/python3").unlink()
    (w.env / "bin/python3").symlink_to(Path(sys.executable).resolve())
    w.write(w.pin(wheel("a")))
    w.run("apply")
    (w.env / "bin" / lost).unlink()
    differences = w.json("verify", code=6)["differences"]
    assert differences == [{"package": "venv", "path": f"{w.env}/bin/{lost}", "kind": "missing"}]
    assert "mending it" in w.run("apply")
    script = ". .venv/bin/activate && python -c 'import a'"
    subprocess.run(["sh", "-c", script], cwd=w.project, check=True)


@pytest.mark.parametrize("command", ["apply", "verify"])
def test_a_venv_whose_python_no_longer_starts_is_refused(w, command):
    base = w.root / "python"
    (base / "bin").mkdir(parents=True)
    library = base / f"lib/python{PY}"
    library.parent.mkdir()
    library.symlink_to(Path(os.__file__).parent)
    python = shutil.copy(Path(sys.executable).resolve(), base / "bin")
    w.write(w.pin(wheel("a")))
    for _ in range(2):
        w.run("apply", "--python", python)
    library.unlink()
    library.mkdir()
    (library / "os.py").touch()
    assert "does not run" in w.refuse(1, command)


def test_verify_fails_on_a_startup_file_that_stops_python(w):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    (w.site / "broken.pth").write_text("import os; os._exit(7)\n")
    assert "does not start (exit status 7)" in w.refuse(1, "verify")


def test_a_lost_python3_link_is_mended(w):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    (w.env / "bin/python3").unlink()
    w.run("apply")
    subprocess.run([w.env / "bin/python3", "-c", "import a"], check=True)


def test_bytecode_of_another_users_does_not_stop_an_upgrade(w):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    (w.site / "a/__pycache__").chmod(0)
    w.write(w.pin(wheel("a", "2")))
    w.run("apply", prefix=ORDINARY_USER)
    assert w.python("import a; print(a.VERSION)") == "2"


def test_a_folder_that_docker_made_in_place_of_a_settings_file_is_passed_over(w):
    for name in (".netrc", ".config/pip/pip.conf"):
        (w.root / name).mkdir(parents=True)
    w.write(w.pin(wheel("a")))
    del w.variables["PROVISION_INDEX_URL"]
    assert w.json("apply")["warnings"] == []


def test_a_run_with_nothing_to_do_starts_no_python(w):
    w.write(w.pin(wheel("a")))
    for _ in range(2):
        w.run("apply")
    w.run("apply", prefix=["strace", "-f", "-o", w.root / "log", "-e", "trace=execve"])
    assert (w.root / "log").read_text().count("execve(") == 1


@pytest.mark.parametrize("name", ["HF_ENDPOINT", "GH_HOST", "GITHUB_API_URL"])
def test_a_bad_endpoint_fails_only_what_needs_that_service(w, name):
    bad = {name: "http://"}
    w.run("completions", "bash", env=bad)
    w.run("add", w.server.put(wheel("a")), env=bad)
    link = "hf://datasets/o/r" if name == "HF_ENDPOINT" else "github://o/r"
    assert name in w.refuse(2, "add", link, env=bad)


def test_a_bad_uv_toml_fails_only_what_needs_the_index(w):
    w.write(w.pin(wheel("a")))
    (w.root / ".config/uv").mkdir(parents=True)
    (w.root / ".config/uv/uv.toml").write_text("index-url = ")
    del w.variables["PROVISION_INDEX_URL"]
    w.run("apply")
    w.run("verify", "--offline")
    w.run("add", "b")
    assert "uv.toml:1" in w.refuse(2, "lock")


def test_pip_conf_is_read_as_any_other_text(w):
    w.server.publish(wheel("a"))
    text = f"[global]\nindex-url = {w.variables.pop('PROVISION_INDEX_URL')}\n"
    (w.root / "pip.conf").write_text(text, encoding="utf-8-sig")
    w.write('requires = ["a"]')
    settings = {"PIP_CONFIG_FILE": str(w.root / "pip.conf"), "UV_NO_CONFIG": "1"}
    (w.root / "pip.conf").chmod(0)
    assert "pip.conf: Permission denied" in w.refuse(
        1, "lock", "--offline", env=settings, prefix=ORDINARY_USER
    )
    (w.root / "pip.conf").chmod(0o600)
    assert w.server.url in w.refuse(5, "lock", "--offline", env=settings)


def test_another_users_home_and_path_are_passed_over(w):
    closed = w.root / "closed"
    closed.mkdir(mode=0)
    w.server.publish(wheel("a"))
    w.write('requires = ["a"]')
    others = {"HOME": str(closed), "PATH": f"{closed}/bin:{w.variables['PATH']}"}
    others["LD_LIBRARY_PATH"] = f"{closed}/lib"
    assert w.json("apply", env=others, prefix=ORDINARY_USER)["warnings"] == []


def test_a_netrc_of_another_users_is_named_and_does_not_stop_a_public_download(w):
    (w.root / ".netrc").touch(mode=0)
    output = w.run("add", w.server.put(wheel("a")), prefix=ORDINARY_USER)
    assert ".netrc: Permission denied; going on without it" in output


def test_cache_clean_fails_on_files_that_it_may_not_remove(w):
    w.run("add", w.server.put(wheel("a")))
    (w.cache / "v1/wheels").chmod(0o555)
    assert "Permission denied" in w.run("cache", "clean", code=1, prefix=ORDINARY_USER)


def test_closed_standard_streams_do_no_harm(w):
    w.write(w.pin(wheel("a")))
    w.run("apply", prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "-"])
    w.run("verify")


SCRIPT = b'#!python -s\n# coding: latin-1\n"""caf\xe9"""\nfrom __future__ import annotations\n'
SCRIPT += b"import sys\nprint(ascii(__doc__), sys.argv[1], sys.flags.no_user_site)\n"


@pytest.mark.parametrize("folder", ["with space", "x" * 200, "it's $HOME %s \\n coding=x é"])
@pytest.mark.parametrize("shell", [[], ["bash"], ["busybox", "sh"]])
def test_a_wheels_script_keeps_its_meaning_in_any_path(w, folder, shell):
    w.write(w.pin(wheel("a", files={"a-1.0.data/scripts/raw": SCRIPT})))
    w.run("apply", "--env", f"{folder}/before")
    moved = (w.project / folder / "before").rename(w.project / folder / "after")
    w.run("apply", "--env", moved)
    result = subprocess.run([*shell, moved / "bin/raw", "a b"], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("'caf\\xe9' a b 1\n", "")


def linked_project(w):
    (w.root / "deep").mkdir()
    (w.root / "deep/link").symlink_to(w.project)
    (w.root / wheel("a").file).write_bytes(wheel("a").data)
    return w.root / "deep/link/wheels.toml"


def test_a_path_added_through_a_link_holds_by_either_name_of_the_project(w):
    linked = linked_project(w)
    w.run("add", w.root / wheel("a").file, "--manifest", linked)
    assert f'path = "../{wheel("a").file}"' in w.manifest.read_text()
    for manifest in (w.manifest, linked):
        shutil.rmtree(w.cache)
        w.run("apply", manifest, "--reinstall")


def test_a_path_that_leads_back_along_the_link_still_holds(w):
    linked = linked_project(w)
    w.write(f'[wheels.a]\npath = "../../{wheel("a").file}"\nsha256 = "{wheel("a").sha256}"')
    assert w.json("apply", linked)["installed"] == ["a"]


@pytest.mark.parametrize("folder", ["a #b", "a;b", "a -b", "a[b]", "100%41", "a b"])
@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_an_exported_path_installs_whatever_it_holds(w, folder, tool):
    (w.project / folder).mkdir()
    (w.project / folder / wheel("a").file).write_bytes(wheel("a").data)
    w.run("add", f"./{folder}/{wheel('a').file}")
    w.run("export", "--format", "requirements", "-o", "requirements.txt")
    w.venv()
    install = ["install", "--no-index", "--require-hashes", "-r", "requirements.txt"]
    if tool == "pip":
        w.pip(*install)
    else:
        subprocess.run([TOOLS / "uv", "pip", *install], cwd=w.project, env=w.variables, check=True)
    assert w.python("import a; print(a.VERSION)") == "1.0"


def test_rows_that_multiply_past_the_limit_are_refused(w):
    rows = (f'[[row]]\nkey = "torch2.{10 + n // 100}.{n % 100}+cu130"' for n in range(1300))
    w.write('python = ["3.10", "3.11", "3.12", "3.13"]', *rows)
    assert "limit of 5000 rows" in w.refuse(2, "explain")


def test_many_includes_are_no_loop(w):
    (w.project / "common.txt").write_text("a\n")
    for index in range(1100):
        (w.project / f"{index}.txt").write_text("-r common.txt\n")
    (w.project / "all.txt").write_text("".join(f"-r {index}.txt\n" for index in range(1100)))
    w.write('requires-files = ["all.txt"]', w.pin(wheel("a")))
    w.run("lock")
    assert list(w.locked()) == ["a"]


def test_a_lock_that_fails_for_a_passing_reason_is_an_error(w):
    w.write(w.pin(wheel("a")))
    assert "Input/output error" in w.refuse(1, "apply", prefix=injecting("error=EIO", "flock", 1))
