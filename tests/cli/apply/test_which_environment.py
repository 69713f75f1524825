"""Which environment a command works on, and what it leaves alone there."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.wheels import PY, installed, torch, wheel


def has(prefix, name):
    return (prefix / f"lib/python{PY}/site-packages" / name).exists()


@pytest.fixture(autouse=True)
def project(w):
    w.server.publish(wheel("a"), wheel("b"))
    w.write('requires = ["a"]')


def another_project(w, *options, name="wheels.toml"):
    folder = w.root / "other"
    folder.mkdir()
    (folder / name).write_text('requires = ["b"]')
    w.run("apply", name, *options, cwd=folder)
    return folder


def test_an_active_environment_serves_a_project_that_has_no_venv(w):
    active = {"VIRTUAL_ENV": str(w.venv(w.root / "active"))}
    for _ in range(2):
        assert w.json("apply", env=active)["env"] == active["VIRTUAL_ENV"]
    assert not w.env.exists() and "Note" not in w.stderr


def test_the_projects_own_venv_goes_before_the_active_one_unless_that_is_asked_for(w):
    w.run("apply")
    active = w.venv(w.root / "active")
    assert "--active takes it" in w.run("apply", env={"VIRTUAL_ENV": str(active)})
    assert not has(active, "a")
    w.run("apply", "--active", env={"VIRTUAL_ENV": str(active)})
    assert has(active, "a")


@pytest.mark.parametrize("name", ["wheels.toml", "gpu.toml"])
@pytest.mark.parametrize("place", ["other/.venv", "elsewhere"])
def test_the_environment_of_another_manifest_is_passed_over(w, name, place):
    folder = another_project(w, "--env", w.root / place, name=name)
    output = w.run("apply", env={"VIRTUAL_ENV": str(w.root / place)})
    assert output.count(f"belongs to {folder / name}") == 1
    assert has(w.env, "a") and has(w.root / place, "b") and not has(w.root / place, "a")


def test_a_venv_that_has_moved_with_its_manifest_is_still_that_ones(w):
    moved = another_project(w, name="gpu.toml").rename(w.root / "moved")
    assert w.json("apply", env={"VIRTUAL_ENV": str(moved / ".venv")})["env"] == str(w.env)


def test_an_environment_whose_manifest_has_moved_away_is_passed_over(w):
    another_project(w, "--env", w.root / "theirs").rename(w.root / "moved")
    assert w.json("apply", env={"VIRTUAL_ENV": str(w.root / "theirs")})["env"] == str(w.env)


@pytest.mark.parametrize("is_ours", [False, True])
def test_an_environment_that_names_no_manifest_goes_by_what_the_lock_has(w, is_ours):
    active = w.root / "active"
    w.run("apply", "--env", active) if is_ours else another_project(w, "--env", active)
    path = active / ".provision/state.json"
    state = json.loads(path.read_text())
    del state["manifest"]
    path.write_text(json.dumps(state))
    used = w.json("apply", env={"VIRTUAL_ENV": str(active)})["env"]
    assert used == str(active if is_ours else w.env)


@pytest.mark.parametrize("file", ["pyproject.toml", "setup.py", "requirements.txt"])
def test_the_venv_of_a_python_project_serves_only_the_manifests_inside_that_project(w, file):
    theirs = w.venv(w.root / "theirs/.venv")
    (theirs.parent / file).touch()
    (theirs.parent / "gpu").mkdir()
    inside = shutil.copy(w.manifest, theirs.parent / "gpu")
    active = {"VIRTUAL_ENV": str(theirs)}
    assert w.json("apply", env=active)["env"] == str(w.env)
    assert w.json("apply", inside, env=active)["env"] == str(theirs)


@pytest.mark.parametrize("name, is_used", [("base", False), ("work", True)])
def test_condas_base_is_passed_over_and_a_named_environment_is_not(w, name, is_used):
    prefix = w.venv(w.root / "conda")
    w.run("apply", env={"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": name})
    assert has(prefix, "a") == is_used != has(w.env, "a")


def test_doctor_examines_the_active_environment_first(w):
    w.run("apply")
    active = str(w.venv(w.root / "active"))
    assert w.json("doctor", env={"VIRTUAL_ENV": active})["env"] == active


def test_what_conda_installed_is_never_surplus(w):
    w.server.publish(wheel("conda"), wheel("stray"))
    w.venv()
    w.pip("install", "conda", "stray", "b")
    (w.env / "conda-meta").mkdir()
    for name in ("conda-25.1.1-py311_0", "b-0.9-py_0"):
        (w.env / f"conda-meta/{name}.json").write_text("{}")
    w.write('requires = ["b"]')
    assert w.json("apply", "--exact", "--reinstall")["removed"] == ["stray"]
    w.write("requires = []")
    assert w.json("apply", "--exact")["removed"] == []


@pytest.mark.parametrize("command", [["pip"], ["pip3"], ["pip3.9"], ["sh", "-c", "pip install b"]])
def test_run_never_starts_the_pip_of_another_python(w, command):
    for name in ("pip", "pip3", "pip3.9"):
        w.script(name, "echo FOREIGN")
    w.run("apply")
    output = w.run("run", *command, code=2)
    assert "provision add" in output and "FOREIGN" not in output


def test_run_starts_the_environments_own_pip_where_only_its_script_is_missing(w):
    w.server.publish(installed("pip"))
    w.script("pip", "echo FOREIGN")
    w.write('requires = ["pip"]')
    w.run("apply")
    (w.env / "bin/pip").unlink()
    assert str(w.site) in w.run("run", "pip", "--version")


def test_run_does_not_find_the_commands_of_another_active_venv(w):
    w.run("apply")
    other = w.venv(w.root / "other")
    (other / "bin/only-there").symlink_to("/bin/true")
    active = {"VIRTUAL_ENV": str(other), "PATH": f"{other}/bin:{w.variables['PATH']}"}
    assert "only-there" in w.run("run", "only-there", env=active, code=1)


def system_python(w, name):
    """A Python of its own, which shares the files of this one's library."""
    prefix, real = w.root / name, Path(sys.executable).resolve()
    library = prefix / f"lib/python{PY}"
    library.mkdir(parents=True)
    for path in Path(json.__file__).parents[1].iterdir():
        if path.name not in ("site-packages", "EXTERNALLY-MANAGED", "sitecustomize.py"):
            (library / path.name).symlink_to(path)
    (prefix / "bin").mkdir()
    return Path(shutil.copy(real, prefix / "bin/python3"))


def test_of_python_and_python3_the_one_with_torch_is_the_systems(w):
    python = system_python(w, "newer")
    (w.bin / "python").symlink_to(python)
    w.write(w.pin(torch(variant="cpu"), f"torch2.10.0+cpu-py{PY}"))
    target = w.json("apply", "--system", "--python", python)["env"]
    assert w.json("doctor")["packages"] == {"torch": "2.10.0"}
    assert w.json("apply", "--system")["env"] == target


def test_pips_own_leave_to_break_system_packages_counts(w):
    python = system_python(w, "managed")
    (python.parents[1] / f"lib/python{PY}/EXTERNALLY-MANAGED").touch()
    arguments = ["apply", "--system", "--python", python]
    assert "externally managed" in w.run(*arguments, code=2)
    assert w.json(*arguments, env={"PIP_BREAK_SYSTEM_PACKAGES": "1"})["installed"] == ["a"]


def test_a_venv_made_from_a_link_to_a_moved_python_uses_that_ones_library(w):
    python = system_python(w, "standalone")
    link = w.root / ".local/bin/python3"
    link.parent.mkdir(parents=True)
    link.symlink_to(python)
    w.run("apply", "--python", link)
    assert w.python("import sys; print(sys.base_prefix)") == str(python.parents[1])


def test_the_manifests_test_never_starts_the_pip_of_another_python(w):
    w.script("pip", "echo FOREIGN")
    w.write('requires = ["a"]\n[check]\ntest = "pip check"')
    assert "has no pip" in w.refuse(3, "apply", "--test")


def test_verify_takes_the_manifest_that_was_applied_from_an_address(w):
    w.server.publish(wheel("a"))
    w.write('requires = ["a"]')
    w.run("lock")
    for file in (w.manifest, w.lock):
        w.server.files[f"/team/{file.name}"] = file.read_bytes()
        file.unlink()
    w.run("apply", f"{w.server.url}/team/wheels.toml")
    assert "matches" in w.run("verify")
