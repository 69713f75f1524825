"""Bytecode that `apply` makes ahead of the first import, judged by what Python then does."""

import os
import subprocess

import pytest

from support.wheels import wheel
from support.world import snapshot

FILES = {
    "app/__init__.py": "from . import core\nimport helper.used\ndef later():\n  import app.lazy\n",
    "app/core.py": "ANSWER = 1\ndef fail():\n  raise ValueError\n",
    "app/lazy.py": "",
    "app/template.py": "{% not Python %}",
    "app/tool.py": "def main():\n  import app.server\n",
    "app/server.py": "",
}
SCRIPTS = {"entry_points.txt": "[console_scripts]\napp = app.tool:main\n"}
NEEDED = {"app/__init__", "app/core", "app/tool", "app/server", "helper/__init__", "helper/used"}


@pytest.fixture(autouse=True)
def app(w):
    helper = {"helper/__init__.py": "", "helper/used.py": "", "helper/unused.py": ""}
    w.server.publish(
        wheel("app", files=FILES, requires=["helper"], info=SCRIPTS), wheel("helper", files=helper)
    )
    w.write('requires = ["app"]')


def compiled(site):
    return {
        f"{path.parent.parent.relative_to(site)}/{path.name.split('.')[0]}"
        for path in site.rglob("*.pyc")
    }


def compiled_by_python(env, code="import app"):
    """The sources that Python finds no valid bytecode for."""
    log = subprocess.run(
        [env / "bin/python", "-B", "-v", "-c", code], capture_output=True, text=True, check=True
    ).stderr
    return [line for line in log.splitlines() if line.startswith(f"# code object from {env}")]


def test_what_an_import_needs_is_compiled_and_python_accepts_it(w):
    w.run("apply")
    assert compiled(w.site) == NEEDED
    assert compiled_by_python(w.env, "import app.tool; app.tool.main()") == []
    assert len(compiled_by_python(w.env, "import app; app.later()")) == 1
    code = "import app.core; print(app.core.fail.__code__.co_filename)"
    assert w.python(code) == str(w.site / "app/core.py")
    w.run("verify")


@pytest.mark.parametrize(
    "option, expected",
    [
        ("--no-compile-bytecode", set()),
        ("--compile-bytecode", NEEDED | {"app/lazy", "helper/unused"}),
    ],
)
def test_none_or_all(w, option, expected):
    w.run("apply", option)
    assert compiled(w.site) == expected


@pytest.mark.parametrize("mode", ["hardlink", "copy"])
def test_a_second_environment_compiles_nothing(w, mode):
    w.run("apply")
    trace = ["strace", "-fo", w.root / "trace", "-s", "200", "-e", "trace=execve"]
    w.run("apply", "--env", w.root / "second", "--link-mode", mode, prefix=trace)
    assert "Compiles modules" not in (w.root / "trace").read_text()
    assert compiled_by_python(w.root / "second") == []


def test_no_code_of_a_package_runs(w):
    trap = f"open({str(w.root / 'ran')!r}, 'w')\n"
    files = {"trap.py": trap, "marshal.py": trap, "sitecustomize.py": trap}
    w.write(w.pin(wheel("trap", files=files | {"trap.pth": "import trap\n"})))
    w.run("apply", "--compile-bytecode", "--no-import")
    (w.project / "gc.py").write_text(trap)
    w.run("apply", "--reinstall", "--no-import")
    assert "./trap" in compiled(w.site) and not (w.root / "ran").exists()


@pytest.mark.parametrize("edited", ["source", "bytecode"])
def test_an_edit_in_one_environment_does_not_reach_the_next(w, edited):
    w.run("apply", "--link-mode", "hardlink")
    if edited == "source":
        (w.site / "app/core.py").write_text("ANSWER = 22\n")
        assert w.python("import app; print(app.core.ANSWER)") == "22"
    else:
        (path,) = w.site.glob("app/__pycache__/core.*")
        before = path.stat()
        path.write_bytes(path.read_bytes().replace(b"ANSWER", b"BROKEN"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    w.run("apply", "--env", w.root / "second")
    assert w.python("import app; print(app.core.ANSWER)", w.root / "second") == "1"
    assert compiled_by_python(w.root / "second") == []


def test_versions_of_one_size_do_not_share_bytecode_through_a_rollback(w):
    for version in "12":
        w.write(w.pin(wheel("a", version)))
        w.run("apply")
        assert w.python("import a; print(a.VERSION)") == version
    w.run("rollback")
    assert w.python("import a; print(a.VERSION)") == "1"


def test_removal_leaves_none_behind(w):
    w.run("apply")
    w.pip("uninstall", "-y", "app")
    assert not (w.site / "app").exists()
    w.write("")
    w.run("apply")
    assert compiled(w.site) == set() and snapshot(w.site) == {}


def test_the_winner_of_a_shared_path_supplies_its_bytecode(w):
    w.write(*(w.pin(wheel(name, files={"shared.py": f"OWNER = {name!r}\n"})) for name in "ab"))
    w.run("apply")
    assert (
        f"'{w.python('import shared; print(shared.OWNER)')}'" in (w.site / "shared.py").read_text()
    )


def test_pythons_own_variables_do_not_change_it(w):
    w.write(w.pin(wheel("a", files={"a.py": "assert False\n"})))
    w.run("apply", env={"PYTHONOPTIMIZE": "2", "PYTHONPYCACHEPREFIX": os.fspath(w.root / "x")})
    assert compiled(w.site) == {"./a"} and not w.imports("a")


def test_it_is_as_open_to_other_users_as_its_sources(w):
    w.run("apply", "--no-compile-bytecode")
    w.run("apply", "--env", w.root / "private", prefix=["sh", "-c", 'umask 077; exec "$@"', "sh"])
    made = [path for path in w.cache.rglob("*") if "bytecode" in path.parts]
    readable = [path for path in made if not path.name.startswith("for-")]
    assert len(readable) > len(NEEDED) and all(path.stat().st_mode & 4 for path in readable)


def test_a_reinstall_does_not_disturb_others_that_share_the_cache(w):
    files = {f"a/m{number}.py": "" for number in range(200)}
    start = "".join(f"import a.m{number}\n" for number in range(200))
    w.write(w.pin(wheel("a", files=files | {"a/__init__.py": start})))
    w.run("apply")
    processes = [w.start("apply", "--reinstall", "--env", w.root / name) for name in "wxyz"]
    assert [process.wait() for process in processes] == [0] * 4


def test_it_gives_way_on_a_disk_that_holds_only_the_packages(w):
    code = "".join(f"def f{number}(): pass\n" for number in range(600))
    start = "".join(f"import a.m{number}\n" for number in range(60))
    files = {f"a/m{number}.py": code for number in range(60)} | {"a/__init__.py": start}
    w.write(w.pin(wheel("a", files=files)))
    output = w.in_mounts(
        """mkdir disk; mount -t tmpfs -o size=2m x disk
        export PROVISION_ENV=disk/env PROVISION_CACHE_DIR=disk/cache; $P apply; $P verify"""
    )
    assert "no bytecode" in output
