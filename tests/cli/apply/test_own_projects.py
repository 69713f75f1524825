"""`--no-project` and `--no-editable`, as a Dockerfile uses them."""

import json
import re
import shutil

import pytest

from support import wheels
from support.projects import write_tree
from support.wheels import wheel

PROJECT = """[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "app"
version = "1.0"
dependencies = ["tool"]
"""


@pytest.fixture(autouse=True)
def project(w):
    w.server.publish(wheel("tool"), wheel("other"), wheels.installed("setuptools"))
    write_tree(w.project, {"pyproject.toml": PROJECT})
    write_tree(w.project / "src/app", {"__init__.py": "WORD = 'old'", "gone.py": ""})
    w.write('editable = ["."]')
    w.run("lock")


def test_the_dependencies_install_from_only_the_manifest_and_the_lock(w):
    shutil.rmtree(w.project / "src")
    (w.project / "pyproject.toml").unlink()
    assert w.json("apply", "--locked", "--no-project")["installed"] == ["tool"]
    w.run("verify")
    assert w.run("run", "python", "-c", "import tool") == ""
    w.write('editable = ["."]\nrequires = ["other"]')
    w.refuse(6, "apply", "--locked", "--no-project")


def test_a_project_that_is_there_is_still_held_to_the_lock(w):
    (w.project / "pyproject.toml").write_text(PROJECT.replace("tool", "other"))
    w.refuse(6, "apply", "--locked", "--no-project")


def test_an_older_lock_stays_fresh_and_says_what_it_lacks_without_the_project(w):
    w.lock.write_text(re.sub(r"dependencies = .*\n", "", w.lock.read_text()))
    w.run("lock", "--check")
    (w.project / "pyproject.toml").rename(w.root / "away")
    assert "lock --refresh" in w.refuse(6, "apply", "--locked", "--no-project")
    w.run("apply", "--frozen", "--no-project")
    (w.root / "away").rename(w.project / "pyproject.toml")
    w.run("lock", "--refresh")
    assert "dependencies = " in w.lock.read_text()


def test_a_copy_follows_the_source_and_needs_it_no_more(w):
    w.run("apply", "--locked", "--no-project")
    assert w.json("apply", "--locked", "--no-editable")["installed"] == ["app"]
    assert sorted(path.name for path in w.project.rglob("*.egg-info")) == []
    assert json.loads((w.site / "app-1.0.dist-info/direct_url.json").read_text())["dir_info"] == {}
    assert w.json("apply", "--no-editable")["installed"] == []

    (w.project / "src/app/__init__.py").write_text("WORD = 'new'")
    (w.project / "src/app/gone.py").unlink()
    assert w.python("import app; print(app.WORD)") == "old"
    w.run("add", "other", "--apply")
    shutil.move(w.project / "src", w.root / "away")
    assert w.python("import app; print(app.WORD)") == "new" and not w.imports("app.gone")
    w.run("verify")

    shutil.move(w.root / "away", w.project / "src")
    assert w.json("apply")["installed"] == ["app"]
    assert w.python("import app; print(app.__file__)").startswith(str(w.project / "src"))
