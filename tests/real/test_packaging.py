"""provision as a wheel: the release's, and one that pip builds from git."""

import shutil
import sys
import tarfile

import pytest

from support import real_tools, roots
from support.releases import (
    CHECKOUT,
    IMPORT_PINS,
    MACHINE,
    SYSTEM_PYTHON,
    copy_checkout,
    run,
    serving,
    variables,
    write_locked_project,
)


@pytest.fixture
def wheel(release):
    (path,) = release.folder.glob(f"*_{MACHINE}.whl")
    return path


def assert_applies(command, folder, **more):
    """That way of starting provision installs two wheels, which then import."""
    work = folder / "my project"
    work.mkdir()
    with serving(work) as url:
        write_locked_project(real_tools.BINARY, work, url)
        settings = variables(PROVISION_CACHE_DIR=folder / "cache", **more)
        run(*command, "apply", "--locked", cwd=work, env=settings)
    imported = run(*command, "run", "python", "-c", IMPORT_PINS, cwd=work, env=settings)
    assert imported.stdout == "kernels helper\n"


def new_venv(folder):
    run(SYSTEM_PYTHON, "-m", "venv", folder / "venv")
    return folder / "venv"


def uv_folders(folder):
    return {f"UV_{name}_DIR": folder / name.lower() for name in ("TOOL", "TOOL_BIN", "CACHE")}


def test_pip_installs_the_static_binary_and_removes_it(release, wheel, tmp_path):
    venv = new_venv(tmp_path)
    run(venv / "bin/pip", "install", "--no-index", "--find-links", release.url, "provision")
    assert (venv / "bin/provision").read_bytes() == release.program.read_bytes()
    assert list(venv.rglob(f"THIRD-PARTY-LICENSES-{MACHINE}.txt"))
    assert_applies([venv / "bin/provision"], tmp_path, VIRTUAL_ENV=venv)
    run(venv / "bin/python", "-c", IMPORT_PINS)
    run(venv / "bin/pip", "uninstall", "--yes", "provision")
    assert not (venv / "bin/provision").exists()


def test_uv_installs_it_as_a_tool(wheel, tmp_path):
    install = ["tool", "install", "--offline", "--python", SYSTEM_PYTHON, wheel]
    run(real_tools.uv(), *install, env=variables(**uv_folders(tmp_path)))
    assert_applies([tmp_path / "tool_bin/provision"], tmp_path)


def test_uvx_runs_it_and_the_project_gets_an_environment_of_its_own(release, wheel, tmp_path):
    uvx = [
        real_tools.uv() + "x",
        "--python",
        SYSTEM_PYTHON,
        "--from",
        f"{release.url}/{wheel.name}",
    ]
    assert_applies([*uvx, "provision"], tmp_path, **uv_folders(tmp_path))
    run(tmp_path / "my project/.venv/bin/python", "-c", IMPORT_PINS)


def test_pip_builds_it_from_git(tmp_path):
    source, venv = copy_checkout(tmp_path / "source"), new_venv(tmp_path)
    run(venv / "bin/pip", "install", "--no-cache-dir", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert_applies([venv / "bin/provision"], tmp_path)


def test_the_sdist_has_all_that_cmake_reads(tmp_path):
    hook = f"import build_backend; print(build_backend.build_sdist({str(tmp_path)!r}))"
    name = run(sys.executable, "-Bc", hook, cwd=CHECKOUT / "bootstrap").stdout.strip()
    with tarfile.open(tmp_path / name) as archive:
        archive.extractall(tmp_path)
    run("cmake", "-S", tmp_path / name.removesuffix(".tar.gz"), "-B", tmp_path / "build")


@roots.needs_root
def test_pip_says_what_a_bare_system_lacks(tmp_path):
    with roots.bare(
        tmp_path / "root", "bookworm", "ca-certificates", "git", "python3-venv"
    ) as root:
        copy_checkout(root / "source")
        roots.inside(root, "python3", "-m", "venv", "/venv")
        refusal = roots.inside(root, "/venv/bin/pip", "install", "git+file:///source", code=1)
    (hint,) = [line for line in refusal.stderr.splitlines() if "sudo apt-get install" in line]
    assert {"g++", "cmake", "libisal-dev"} <= set(hint.split()) and "git" not in hint.split()
