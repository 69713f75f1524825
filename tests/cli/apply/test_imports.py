"""`apply` imports before the change counts: what is imported, where, and with what result."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from support.importing import code
from support.wheels import wheel
from support.world import snapshot


def findings(result):
    return [(f["severity"], f["package"], f["kind"]) for f in result["findings"]]


def with_package(w, text, **parts):
    w.server.publish(code("a", "1", text, **parts))
    w.write('requires = ["a"]')


def test_a_failure_leaves_the_environment_the_lock_and_the_rollback_as_they_were(w):
    w.server.publish(wheel("first"), wheel("second"), code("a", "1", "raise ValueError('no good')"))
    for names in ('"first"', '"first", "second"'):
        w.write(f"requires = [{names}]")
        w.run("apply")
    w.write('requires = ["first", "second", "a"]')
    assert "ValueError: no good" in w.refuse(3, "apply")
    w.run("rollback")
    assert w.imports("first") and not w.imports("second")


@pytest.mark.parametrize(
    "options, table, why",
    [
        (["--no-import"], "", "--no-import"),
        (["--locked"], "", "--locked"),
        (["--frozen"], "", "--frozen"),
        ([], "[check]\nimport = false", "`import = false`"),
    ],
)
def test_the_last_line_says_why_nothing_was_imported(w, options, table, why):
    w.server.publish(code("a", "1", "raise ValueError"))
    w.write('requires = ["a"]', table)
    w.run("lock")
    w.run("apply", *options)
    assert w.stdout.splitlines()[-1] == f"No package was imported, because of {why}"
    assert w.json("doctor", code=0 if table else 3)["imported"] == []


def test_files_that_have_passed_are_not_imported_again_in_any_environment(w):
    with_package(w, "")
    assert "Importing a" in w.run("apply", "--verbose")
    for options in ([], ["--env", w.root / "other"]):
        assert "Importing a" not in w.run("apply", "--verbose", *options)
        assert w.stdout.splitlines()[-1] == "Imported a"
    w.write('requires = ["a"]', '[env]\nMODE = "other"')
    assert "Importing a" in w.run("apply", "--verbose")


def test_all_packages_share_one_process(w):
    second = code("b", "1", "import sys; assert 'a' in sys.modules")
    w.server.publish(code("a", "1"), second)
    w.write('requires = ["a", "b"]')
    result = w.json("apply")
    assert result["imported"] == ["a", "b"] and not result["findings"]


def test_packages_that_only_clash_are_doubtful(w):
    second = code("b", "1", "import sys; assert 'a' not in sys.modules")
    w.server.publish(code("a", "1"), second)
    w.write('requires = ["a", "b"]')
    assert findings(w.json("apply")) == [("doubtful", "b", "import-failed")]
    assert "once the other packages are imported" in w.stderr


def test_a_crash_is_put_down_to_its_package_and_the_rest_are_still_tried(w):
    w.server.publish(code("a", "1", "import os; os.abort()"), code("b", "1"))
    w.write('requires = ["a", "b"]')
    result = w.json("apply", code=3)
    assert findings(result) == [("broken", "a", "import-failed")]
    assert result["tried"] == ["import b"]


def test_the_code_gets_no_secrets_and_leaves_no_file_or_process(w):
    marker = f"{os.getpid()}.5"
    text = f"""
import contextlib, os, pathlib, subprocess
assert "hunter22" not in str(os.environ), "a secret"
assert not os.path.exists(os.path.expanduser("~/.netrc")), "the user's home"
for folder in (".", "~", os.environ["TMPDIR"]):
    pathlib.Path(folder).expanduser().joinpath("litter").write_text("")
for folder in (__path__[0], {str(w.project)!r}):
    with contextlib.suppress(OSError):
        open(folder + "/litter", "w")
with contextlib.suppress(OSError):
    os.remove({str(w.manifest)!r})
subprocess.Popen(["sleep", "{marker}"])
"""
    with_package(w, text)
    (w.root / ".netrc").write_text("")
    assert w.json("apply", env={"HF_TOKEN": "hunter22", "DB_PASS": "hunter22"})["imported"] == ["a"]
    assert w.manifest.exists() and not list(w.root.rglob("litter"))

    def is_running(path):
        try:
            return marker.encode() in path.read_bytes()
        except OSError:
            return False

    assert not any(map(is_running, Path("/proc").glob("[0-9]*/cmdline")))


@pytest.mark.parametrize(
    "text, need",
    [
        ("import ctypes; ctypes.CDLL('libnvidia-absent.so.1')", "the NVIDIA driver"),
        ("raise RuntimeError('Found no NVIDIA driver on your system')", "a GPU"),
        ("gpus = []\nfirst = gpus[0]", "a GPU"),
        ("import socket; socket.getaddrinfo('models.invalid', 443)", "the network"),
        ("import os; os.environ['SERVICE_REGION']", "a variable"),
        ("raise ValueError('No API key was given')", "a login"),
        ("raise RuntimeError('cannot connect to display :0')", "a display"),
        ("input()", "a terminal"),
        ("import os\nassert os.getenv('BOT_TOKEN'), 'no'", "a secret"),
        (
            "import os\nraise OSError('no service.json in ' + os.environ['HOME'])",
            "a file in your home",
        ),
        ("open(__file__ + '.cache', 'w')", "to write"),
        ("import time; time.sleep(600)", "more than 2 s"),
    ],
)
def test_what_this_machine_does_not_offer_is_a_note_and_no_refusal(w, text, need):
    with_package(w, text)
    result = w.json("apply", "--import-timeout", "2", env={"BOT_TOKEN": "abcdefgh"})
    assert findings(result) == [("note", "a", "not-tried")] and result["imported"] == []
    assert f"needs {need}" in result["findings"][0]["message"]
    w.run("apply", "--import-timeout", "2", env={"BOT_TOKEN": "abcdefgh"})
    assert w.stdout.splitlines()[-1].endswith("a could not be imported here")


def test_what_was_not_tried_is_tried_once_it_can_be(w):
    with_package(w, "import os\nos.environ['REGION']\n\n\n\n1 / 0")
    w.run("apply")
    assert "ZeroDivisionError" in w.refuse(3, "apply", env={"REGION": "north"})


@pytest.mark.parametrize("main, other, code", [("x = 1", "1 / 0", 0), ("1 / 0", "", 3)])
def test_of_several_top_level_modules_the_large_ones_decide(w, main, other, code):
    files = {"skfoo/__init__.py": main + "\n" * 99, "tools/__init__.py": other, "util.py": other}
    w.write(w.pin(wheel("scikit-foo", files=files | {"conftest.py": "import pytest"})))
    w.run("apply", code=code)


def test_an_error_whose_text_is_not_unicode_is_still_told(w):
    with_package(w, "raise ValueError('bad \\udcff byte')")
    assert "ValueError: bad ? byte" in w.refuse(3, "apply")


def test_a_pth_file_is_guarded_too(w):
    files = {"a.py": "", "a.pth": f"import os; os.mkdir({str(w.root / 'litter')!r})\n"}
    w.write(w.pin(wheel("a", files=files)))
    assert w.json("apply")["imported"] == ["a"] and not (w.root / "litter").exists()


def test_a_package_that_lacks_a_module_of_its_own_is_not_sent_to_another(w):
    with_package(w, "from .gone import name")
    assert "a 1 fails with ModuleNotFoundError" in w.refuse(3, "apply")


def test_a_complaint_about_cuda_versions_is_no_want_of_a_gpu(w):
    with_package(w, "raise RuntimeError('they were compiled with different CUDA versions')")
    assert "different CUDA versions" in w.refuse(3, "apply")


def test_a_missing_system_library_only_warns_as_it_does_in_the_binaries(w):
    with_package(w, "import ctypes; ctypes.CDLL('libGL.so.99')")
    assert findings(w.json("apply")) == [("broken", "a", "import-failed")]
    assert "libGL.so.99" in w.refuse(3, "apply", "--strict")


def test_the_loaders_error_counts_where_ctypes_reports_a_missing_attribute(w):
    text = """import ctypes
try: ctypes.CDLL("libabsent.so.1")
except OSError: raise AttributeError("libabsent.so.1", name="libabsent.so.1", obj=ctypes.cdll)"""
    with_package(w, text)
    assert "a 1 needs libabsent.so.1" in w.run("apply")


def test_an_extra_that_was_not_asked_for_is_no_finding(w):
    files = {
        "a/__init__.py": "import plots",
        "b/__init__.py": "",
        "b/charts.py": "import undeclared",
        "b/tables.py": "raise ImportError('this part takes b[tables]')",
        "b/script.py": "raise SystemExit('usage: script FILE')",
        "b/tests/__init__.py": "raise ValueError",
        "b/_private.py": "raise ValueError",
    }
    for name in "ab":
        own = {path: text for path, text in files.items() if path[0] == name}
        w.server.publish(wheel(name, "1", own, ['plots; extra == "all"'], extras=["all"]))
    w.write('requires = ["a", "b"]')
    result = w.json("apply")
    assert result["findings"] == [] and result["imported"] == ["b"]
    assert "needs plots, which only an extra brings; ask for `a[all]`" in w.stderr
    w.run("apply")
    assert w.stdout.splitlines()[-1] == "Imported b; a could not be imported here"


def test_a_submodule_for_another_processor_is_no_finding(w):
    with_package(w, "", avx512="import os, signal; os.kill(os.getpid(), signal.SIGILL)")
    assert w.json("apply")["findings"] == []


@pytest.mark.parametrize(
    "text", ["import winreg", "from b import winreg", "import b; b.msvcrt", "import b.winreg"]
)
def test_a_submodule_for_another_system_is_no_finding(w, text):
    w.server.publish(code("a", "1", "", windows=text), code("b", "1", ""))
    w.write('requires = ["a", "b"]')
    assert w.json("apply")["findings"] == []


def test_a_lost_name_counts_though_a_module_of_windows_has_it_too(w):
    w.server.publish(code("a", "1", "", part="from b import nt"), code("b", "1", ""))
    w.write('requires = ["a", "b"]')
    assert "needs b.nt" in w.json("apply")["findings"][0]["message"]


def test_an_attribute_error_whose_name_is_no_text_is_still_told(w):
    with_package(w, "raise AttributeError('no key', name=3)")
    assert "AttributeError: no key" in w.refuse(3, "apply")


def test_a_package_that_is_not_declared_is_named_and_never_guessed(w):
    w.server.publish(wheel("helper"))
    with_package(w, "import helper")
    assert "a 1 needs helper, and requires no package that has it" in w.refuse(3, "apply")


@pytest.mark.parametrize("failing, severity", [(1, "doubtful"), (3, "broken")])
def test_submodules_are_doubtful_until_most_of_the_package_is_lost(w, failing, severity):
    with_package(w, "", **{f"part{n}": "1 / 0" if n < failing else "" for n in range(4)})
    result = w.json("apply", code=3 if severity == "broken" else 0)
    assert findings(result) == [(severity, "a", "import-failed")] * failing


def test_the_module_of_a_script_is_imported_at_any_depth(w):
    files = {"a/__init__.py": "x = 1", "a/_cli/__init__.py": "", "a/_cli/main.py": "1 / 0"}
    scripts = {"entry_points.txt": "[console_scripts]\na = a._cli.main:run\n"}
    w.server.publish(wheel("a", "1", files, info=scripts))
    w.write('requires = ["a"]')
    (finding,) = w.json("apply")["findings"]
    assert (finding["severity"], finding["module"]) == ("doubtful", "a._cli.main")


def test_a_script_whose_module_was_left_out_is_only_a_note(w):
    w.server.publish(
        wheel("a", info={"entry_points.txt": "[console_scripts]\na = tools.trace:run\n"})
    )
    w.write('requires = ["a"]')
    assert findings(w.json("apply")) == [("note", "a", "import-failed")]


def test_a_slow_submodule_only_uses_up_the_time_for_submodules(w):
    with_package(w, "", slow="import time; time.sleep(600)")
    result = w.json("apply")
    assert result["imported"] == ["a"] and not result["findings"]


def python_without(w, module):
    """A copy of this Python, as it would be if built without that module."""
    library = Path(sysconfig.get_paths()["stdlib"])
    if not list((library / "lib-dynload").glob(f"{module}.*")):
        pytest.skip(f"{module} is built into this Python")
    own = w.root / "prefix/lib" / library.name
    (own / "lib-dynload").mkdir(parents=True)
    for path in [*library.iterdir(), *(library / "lib-dynload").iterdir()]:
        if path.name != "lib-dynload" and not path.name.startswith(f"{module}."):
            (own / path.relative_to(library)).symlink_to(path)
    (w.root / "prefix/bin").mkdir()
    return Path(shutil.copy(Path(sys.executable).resolve(), w.root / "prefix/bin/python3"))


def test_a_python_that_lacks_a_standard_module_is_named_and_a_whole_one_preferred(w):
    python = python_without(w, "_lzma")
    with_package(w, "import lzma")
    refusal = w.refuse(3, "apply", "--python", python)
    assert (
        "needs _lzma, which this Python was built without" in refusal and "liblzma-dev" in refusal
    )
    before = snapshot(python.parent)
    w.run("apply", env={"PATH": f"{python.parent}:{w.bin}"})
    assert w.imports("a") and snapshot(python.parent) == before
