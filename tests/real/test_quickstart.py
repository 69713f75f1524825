"""The quickstart's manifest and lock, on real CUDA torch."""

import shutil
import tomllib

import pytest

from support import corpus, real_tools

QUICKSTART = real_tools.REPOSITORY / "lockfiles/quickstart"
ROW = f"torch2.10.0+cu128-py{corpus.PYTHON}"
APPLY = ("apply", "--locked", "--row", ROW)
NMS = """
import torch, torchvision
boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]])
print(torch.version.cuda, torchvision.ops.nms(boxes, torch.tensor([0.9, 0.8, 0.7]), 0.5).tolist())
"""


def copy_quickstart(project) -> dict:
    """Returns the row's wheels by name, and serves them."""
    for name in ("wheels.toml", "wheels.lock"):
        shutil.copy(QUICKSTART / name, project.folder)
    rows = tomllib.loads((QUICKSTART / "wheels.lock").read_text())["row"]
    (packages,) = [row["package"] for row in rows if row["name"] == ROW]
    wheels = corpus.wheels(*(f"{p['name']}=={p['version']}" for p in packages), deps=False)
    project.index.add(wheels)
    return {corpus.name_of(wheel): wheel for wheel in wheels}


def snapshot(folder) -> dict:
    statuses = {path: path.lstat() for path in folder.rglob("*")}
    return {path: (s.st_ino, s.st_size, s.st_mtime_ns) for path, s in statuses.items()}


@pytest.fixture(scope="module")
def applied(shared_project):
    copy_quickstart(shared_project)
    return shared_project.provision(*APPLY)


def test_torch_is_installed_before_the_extension(applied):
    assert applied["installed"].index("torch") < applied["installed"].index("torchvision")


def test_the_extensions_compiled_operator_runs(shared_project, applied):
    assert shared_project.python(NMS).stdout.strip() == "12.8 [0, 2]"


def test_the_environments_own_pip_finds_no_broken_requirement(shared_project, applied):
    shared_project.run(shared_project.env / "bin/pip", "check")


def test_every_installed_file_matches_the_lock(shared_project, applied):
    shared_project.provision("verify")


def test_a_second_run_downloads_and_changes_nothing(shared_project, applied):
    before = snapshot(real_tools.site_packages(shared_project.env))
    shared_project.index.sent.clear()
    again = shared_project.provision(*APPLY)
    assert (again["installed"], again["downloaded_bytes"]) == ([], 0)
    assert shared_project.index.sent == []
    assert snapshot(real_tools.site_packages(shared_project.env)) == before


def test_pip_uninstalls_a_package_whole_and_apply_brings_it_back(shared_project, applied):
    shared_project.run(shared_project.env / "bin/pip", "uninstall", "-y", "torchvision")
    assert list(real_tools.site_packages(shared_project.env).glob("torchvision*")) == []
    assert shared_project.provision(*APPLY)["installed"] == ["torchvision"]


def test_where_pip_has_installed_torch_its_large_wheels_are_not_downloaded(project):
    wheels = copy_quickstart(project)
    extension = wheels.pop("torchvision")
    project.run(real_tools.python(), "-m", "venv", "--without-pip", project.env)
    # By name, since an install by path records the hash and would make adoption trivial.
    pins = [f"{name}=={corpus.version_of(wheel)}" for name, wheel in wheels.items()]
    offline = ["--no-index", "--find-links", corpus.WHEELS]
    project.pip("install", "--no-compile", "--no-deps", *offline, *pins)

    result = project.provision(*APPLY)

    assert result["installed"] == ["torchvision"]
    assert sorted(result["adopted"]) == sorted(wheels)
    # The lock has no digest of a small wheel's RECORD.
    small = [size for wheel in wheels.values() if (size := wheel.stat().st_size) < 1_000_000]
    assert result["downloaded_bytes"] == extension.stat().st_size + sum(small)
    # The server's own count: the large wheels give at most their directories and RECORDs.
    others = sum(size for name, size in project.index.sent if name != extension.name)
    assert others < 0.01 * sum(wheel.stat().st_size for wheel in wheels.values())
    assert project.python(NMS).stdout.strip() == "12.8 [0, 2]"
