"""`doctor --fix` on environments that pip made."""

import shutil

import pytest

from support.doctoring import editable, pip_has
from support.wheels import (
    MANYLINUX,
    extension,
    for_numpy_1,
    library,
    numpys,
    runtime,
    torch,
    wheel,
)
from support.world import snapshot


def test_fix_asks_changes_only_what_it_must_and_can_be_rolled_back(w):
    w.server.publish(*numpys(), wheel("b"), wheel("b", "2"))
    pip_has(w, for_numpy_1("a"), numpys()[1], wheel("b"))
    before = snapshot(w.env)
    answering = ["sh", "-c", 'echo "$0" | "$@"']
    assert "~ numpy 2.2.0 -> 1.26.4" in w.run("doctor", "--fix", code=3, prefix=[*answering, "n"])
    assert snapshot(w.env) == before
    result = w.json("doctor", "--fix", prefix=[*answering, "y"])
    assert result["fix"]["plan"] == ["~ numpy 2.2.0 -> 1.26.4"] and w.imports("a")
    w.run("rollback")
    assert snapshot(w.env) == before


def test_fix_moves_an_extension_to_its_torch_and_not_the_other_way(w):
    def built_for(version, own):
        return extension(version=own, torch=version, requires=[f"torch=={version}"], tag=MANYLINUX)

    w.with_torch()
    builds = built_for("2.9.0", "1"), built_for("2.10.0", "2"), built_for("2.11.0", "3")
    w.server.publish(torch("2.9.0"), torch("2.11.0"), *builds)
    pip_has(w, torch(), runtime(12), builds[0])
    assert w.json("doctor", "--fix", "--yes")["fix"]["plan"] == ["~ ext 1 -> 2"]
    assert (
        w.python("import ext, torch; print(ext.answer(), torch.__version__)") == "42 2.10.0+cu128"
    )
    assert (w.site / "torch-2.10.0.dist-info/INSTALLER").read_text().strip() == "pip"


def test_fix_restores_a_library_that_the_other_cuda_family_overwrote(w):
    def nccl(major, source):
        files = {"nvidia/nccl/lib/libnccl.so.2": library(source)}
        return wheel(f"nvidia-nccl-cu{major}", files=files, tag=MANYLINUX)

    ours, theirs = nccl(12, "int ours;"), nccl(13, "int theirs;")
    w.with_torch()
    w.server.publish(ours)
    pip_has(w, torch(), runtime(12), ours)
    pip_has(w, theirs)
    assert w.json("doctor", "--fix", "--yes")["fix"]["plan"] == ["= nvidia-nccl-cu12 1.0 again"]
    assert (w.site / "nvidia/nccl/lib/libnccl.so.2").read_bytes() == library("int ours;")


@pytest.mark.parametrize("own_torch", [False, True])
def test_fix_mends_what_it_can_and_says_what_it_cannot(w, own_torch):
    w.server.publish(wheel("b"), wheel("twice"))
    pip_has(w, wheel("a", requires=["b", "unheard-of"]), wheel("twice"))
    if own_torch:
        pip_has(w, torch("2.10.0a0"), runtime(12))
    shutil.copytree(w.site / "twice-1.0.dist-info", w.site / "twice-0.9.dist-info")
    result = w.json("doctor", "--fix", "--yes")
    assert result["fix"]["plan"] == ["+ b 1.0", "= twice 1.0 again"]
    assert "unheard-of" in result["fix"]["unsolved"][0]
    assert [finding["kind"] for finding in result["findings"]] == ["missing-requirement"]


def test_fix_adds_no_package_that_would_overwrite_its_stand_in(w):
    def vision(name):
        return wheel(name, files={"cv/__init__.py": f"BUILD = {name!r}"})

    w.server.publish(vision("vision"), wheel("b"))
    pip_has(w, wheel("a", requires=["vision", "b"]), vision("vision-headless"))
    fix = w.json("doctor", "--fix", "--yes")["fix"]
    assert fix["plan"] == ["+ b 1.0"] and "overwrite files of vision-headless" in fix["unsolved"][0]
    assert w.python("import b, cv; print(cv.BUILD)") == "vision-headless"


def test_fix_keeps_a_version_that_no_index_has(w):
    w.server.publish(wheel("b", requires=["private"]), wheel("private", "2"))
    pip_has(w, wheel("a", requires=["b"]), wheel("private", "3+ours"))
    assert w.json("doctor", "--fix", "--yes")["fix"]["plan"] == ["+ b 1.0"]


def test_fix_never_replaces_an_editable_package(w):
    w.server.publish(wheel("fork", "2"), wheel("b", requires=["fork>=2"]))
    editable(w, "fork", {"fork/__init__.py": ""})
    pip_has(w, wheel("a", requires=["fork>=2", "b"]))
    fix = w.json("doctor", "--fix", "--yes")["fix"]
    assert fix["plan"] == [] and "fork is editable" in fix["unsolved"][1]


def test_fix_says_what_is_not_for_it_to_mend(w):
    w.server.publish(wheel("a"), wheel("b"))
    pip_has(w, wheel("a"))
    w.pip("install", "--target", w.root / "first", "b")
    (w.site / "a-1.0.dist-info/INSTALLER").write_text("conda\n")
    (w.site / "a/__init__.py").unlink()
    (w.root / "first/b/__init__.py").unlink()
    said = w.run("doctor", "--fix", "--yes", code=3, env={"PYTHONPATH": str(w.root / "first")})
    assert "conda install --force-reinstall a" in said and "outside the environment" in said
    assert "Nothing was changed" in said and not (w.site / "b").exists()


def test_a_repair_does_not_change_who_installed_a_package(w):
    files = {"ours/__init__.py": "", "ours/part.py": ""}
    theirs = wheel("theirs", files={"theirs/__init__.py": "", "theirs/part.py": ""})
    w.server.publish(wheel("ours", files=files), theirs)
    w.write('requires = ["ours"]')
    w.run("apply")
    pip_has(w, theirs)
    for path in list(w.site.glob("*/part.py")):
        path.unlink()
    assert len(w.json("doctor", "--fix", "--yes")["fix"]["plan"]) == 2
    w.write("requires = []")
    assert w.json("apply")["removed"] == ["ours"]


def test_a_repair_is_planned_after_an_interrupted_change_is_undone(w):
    w.server.publish(wheel("lib", "1"), wheel("lib", "2"))
    pip_has(w, wheel("app", requires=["lib<2"]), wheel("lib", "1"))
    w.write('requires = ["lib==2"]', '[check]\ntest = "kill -9 $PPID"')
    w.run("apply", "--test", code=-9)
    result = w.json("doctor", "--fix", "--yes")
    assert "fix" not in result and result["packages"]["lib"] == "1"
