"""`doctor` on environments that pip made."""

import io
import shutil
import subprocess
import zipfile

import pytest

from support.doctoring import editable, found, pip_has
from support.wheels import (
    MANYLINUX,
    SUFFIX,
    extension,
    for_numpy_1,
    library,
    module,
    native,
    needing,
    numpys,
    runtime,
    torch,
    wheel,
)
from support.world import TOOLS

GPU = ("--gpu", "h100", "--driver", "580.65")


def test_a_sound_environment_needs_no_manifest_or_network_and_is_not_written_to(w):
    pip_has(w, torch(), runtime(12), extension())
    before = sorted(w.env.rglob("*"))
    assert "Nothing is wrong" in w.run("doctor", *GPU)
    for how in (["--env", w.env], ["--python", w.env / "bin/python"]):
        result = w.json("doctor", "--import", *how, cwd=w.root)
        assert result["tried"] == ["import torch", "import ext", "libraries of ext"]
    assert sorted(w.env.rglob("*")) == before and w.server.requests == []


def test_what_is_no_environment_is_a_usage_error(w):
    assert "no environment at" in w.refuse(2, "doctor", "--env", w.root / "none")
    assert "not a Python environment" in w.refuse(2, "doctor", "--env", w.bin)


@pytest.mark.parametrize("how", ["uvx", "uv tool install", "pip"])
def test_the_users_python_on_path_is_examined_however_provision_was_installed(w, how):
    # It runs its arguments, of which the first is the binary under test.
    tool = wheel("provision", files={"provision-1.0.data/scripts/provision": '#!/bin/sh\n"$@"\n'})
    pip_has(w, wheel("a", files={"a.py": "import gone"}, requires=["gone"]))
    (w.root / tool.file).write_bytes(tool.data)
    w.variables["PATH"] = f"{w.env / 'bin'}:{w.variables['PATH']}"
    prefix = [TOOLS / "uvx", "--offline", "--from", w.root / tool.file, "provision"]
    if how == "pip":
        pip_has(w, tool)
        prefix = []
    elif how == "uv tool install":
        install = [TOOLS / "uv", "tool", "install", "--offline", w.root / tool.file]
        subprocess.run(install, env=w.variables, check=True)
    assert found(w, code=3, prefix=prefix, cwd=w.root) == [("broken", "a", "missing-requirement")]


def test_the_faults_of_metadata_are_each_found(w):
    importing = wheel(
        "a", files={"a.py": "import gone"}, requires=["gone", "b>=2", "c; extra=='x'"]
    )
    pip_has(w, importing, wheel("b"), wheel("hollow"), wheel("twice"))
    shutil.rmtree(w.site / "hollow")
    shutil.copytree(w.site / "twice-1.0.dist-info", w.site / "twice-0.9.dist-info")
    assert found(w, code=3) == [
        ("broken", "a", "missing-requirement"),
        ("broken", "hollow", "missing-files"),
        ("doubtful", "a", "unmet-requirement"),
        ("doubtful", "twice", "two-versions"),
    ]


def test_a_torch_for_other_hardware_is_found(w):
    pip_has(w, torch(), runtime(12), runtime(13))
    assert found(w, *GPU) == [("doubtful", "nvidia-cuda-runtime-cu13", "mixed-cuda")]
    assert ("broken", "torch", "old-driver") in found(w, "--gpu", "a100", "--driver", "470", code=3)
    pip_has(w, torch(variant="cpu", local=True))
    assert found(w) == []
    assert found(w, *GPU) == [("doubtful", "torch", "cpu-torch")]


def test_a_broken_driver_and_python_are_findings_and_the_rest_goes_on(w):
    pip_has(w, for_numpy_1("a"), numpys()[1])
    del w.variables["PROVISION_HOST"]
    w.script("nvidia-smi", "echo Driver/library version mismatch; exit 18")
    (w.env / "bin/python").unlink()
    (w.env / "bin/python").symlink_to("/absent")
    assert found(w, code=3) == [
        ("broken", "python", "broken-python"),
        ("broken", "driver", "broken-driver"),
        ("broken", "a", "numpy-abi"),
    ]


def test_the_copy_that_python_would_import_is_the_one_examined(w):
    pip_has(w, for_numpy_1("a"), numpys()[0])
    w.server.publish(numpys()[1])
    w.pip("install", "--target", w.root / "first", "numpy")
    assert found(w) == []
    assert found(w, code=3, env={"PYTHONPATH": str(w.root / "first")}) == [
        ("broken", "a", "numpy-abi"),
        ("doubtful", "numpy", "shadowed"),
    ]


def test_the_markdown_report_holds_no_secret_and_no_markup_of_a_packages(w):
    leak = "exit('``` https://me:pw@h.invalid/?sig=abc hunter22')"
    pip_has(w, wheel("a", files={"a.py": leak}))
    w.run("doctor", "--import", "--markdown", code=3, env={"MY_API_KEY": "hunter22"})
    assert "````text" in w.stdout and "~/project/.venv" in w.stdout and "h.invalid" in w.stdout
    assert [text for text in ("hunter22", "me:pw", "sig=", str(w.root)) if text in w.stdout] == []


def unlinked():
    return module("core", "nowhere()", "int nowhere();")


@pytest.mark.parametrize("style", ["pth", "hook", "egg-link"])
def test_an_editable_package_is_read_in_its_source_folder(w, style):
    editable(w, "a", {"a/__init__.py": "from . import core", f"a/core{SUFFIX}": unlinked()}, style)
    assert not w.imports("a")
    assert found(w, code=3) == [("broken", "a", "missing-symbol")]
    (w.root / f"source/a/core{SUFFIX}").write_bytes(module("core"))
    assert w.json("doctor", "--import")["tried"] == ["import a"]


def test_an_editable_package_whose_files_are_not_found_is_said_to_be_unread(w):
    editable(w, "a", {"other/__init__.py": ""})
    assert found(w) == [("doubtful", "a", "not-read")]


def test_a_package_with_no_list_of_files_is_read_by_its_modules(w):
    pip_has(w, native("a", unlinked()))
    (w.site / "a-1.0.dist-info/RECORD").unlink()
    assert found(w, code=3) == [("broken", "a", "missing-symbol")]
    (w.site / "a-1.0.dist-info").rename(w.site / "other-1.0.egg-info")
    (w.site / "other-1.0.egg-info/top_level.txt").write_text("a\n")
    assert found(w, code=3) == [("broken", "other", "missing-symbol")]


@pytest.mark.parametrize(
    "requirement, code, severity",
    [
        ("gone", "try:\n  import gone\nexcept ModuleNotFoundError:\n  pass", "doubtful"),
        ("dataclasses", "import dataclasses", "note"),
        ("PyGone", "import gone", "broken"),
        ("python-gone", "from gone import x", "broken"),
    ],
)
def test_an_absent_requirement_is_broken_exactly_when_the_import_fails(
    w, requirement, code, severity
):
    pip_has(w, wheel("a", files={"a.py": code}, requires=[requirement]))
    assert w.imports("a") == (severity != "broken")
    assert found(w, code=0 if w.imports("a") else 3) == [(severity, "a", "missing-requirement")]


def test_of_two_versions_the_one_whose_files_are_there_counts(w):
    pip_has(w, for_numpy_1("a"), numpys()[1])
    zipfile.ZipFile(io.BytesIO(numpys()[0].data)).extractall(w.site)
    assert w.imports("a")
    assert found(w) == [("doubtful", "numpy", "two-versions")]


def test_a_library_that_another_package_has_overwritten_is_found(w):
    for name in ("a-gpu", "a"):
        files = {"a/__init__.py": "", "a/libb.so": library(f'char name[] = "{name}";')}
        pip_has(w, wheel(name, files=files, tag=MANYLINUX))
    assert found(w) == [("doubtful", "a-gpu", "overwritten")]


@pytest.mark.parametrize("keep, kind", [(None, "missing-library"), (200, "damaged-file")])
def test_a_lost_library_of_the_packages_own_is_no_optional_back_end(w, keep, kind):
    name, data = needing("libb-0123abcd.so.1")
    files = {f"a/image{SUFFIX}": module("image", links=((name, data),), rpath="$ORIGIN")}
    pip_has(
        w, native("a", module("core"), files=files | ({f"a/{name}": data[:keep]} if keep else {}))
    )
    assert not w.imports("a.image")
    assert found(w) == [("doubtful", "a", kind)]


def test_a_package_that_tries_libraries_and_then_raises_is_broken_if_none_loads(w):
    code = """import ctypes
def load():
    for version in (6, 7):
        try:
            return ctypes.CDLL(f"{__path__[0]}/libcore{version}.so")
        except OSError:
            pass
    raise RuntimeError("none loads")
load()"""
    files = {f"a/libcore{n}.so": library(links=(needing(f"libnone.so.{n}"),)) for n in (6, 7)}
    pip_has(w, wheel("a", files={"a/__init__.py": code} | files, tag=MANYLINUX))
    assert not w.imports("a")
    assert found(w, code=3) == [("broken", "a", "missing-library")]


def test_a_package_that_is_of_no_use_without_the_driver_is_doubtful_where_there_is_none(w):
    pip_has(w, native("a", module("core", links=(needing("libnvidia-none.so.1"),))))
    assert found(w, "--gpu", "none") == [("doubtful", "a", "missing-driver")]


def test_a_bridge_to_torch_does_not_break_a_package_that_works_without_it(w):
    bridge = {f"a/bridge{SUFFIX}": module("bridge", "aoti_torch_new()", "int aoti_torch_new();")}
    code = "from . import core\ndef take(tensor):\n  from . import bridge"
    pip_has(w, native("a", module("core"), code, bridge))
    assert w.imports("a") and found(w) == [("note", "a", "missing-symbol")]
    pip_has(w, torch(), runtime(12))
    assert found(w) == [("doubtful", "a", "missing-symbol")]


def test_findings_that_differ_only_in_their_files_are_told_once(w):
    files = {f"a/m{n}{SUFFIX}": module(f"m{n}", f"f{n}()", f"int f{n}();") for n in range(3)}
    pip_has(
        w, wheel("a", files=files | {"a/__init__.py": "import a.m0, a.m1, a.m2"}, tag=MANYLINUX)
    )
    w.run("doctor", code=3)
    assert w.stdout.count("broken: ") == 1 and "(and 2 more like it)" in w.stdout
    w.run("doctor", "--verbose", code=3)
    assert w.stdout.count("broken: ") == 3
