"""Fixtures for the tests on real packages. Environments and caches are large, so none is kept."""

import json
import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import real_tools, releases
from support.real_index import Index


class Project:
    """A folder with a manifest, an environment, a cache and a loopback index of its own."""

    def __init__(self, folder: Path, index: Index):
        self.folder, self.index = folder, index
        self.env = folder / ".venv"
        self.cache = folder.parent / "cache"
        self.variables: dict[str, str] = {}
        self.wrapper: list[str] = []
        self.interpreter = real_tools.python()

    def write(self, path: str, text: str):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def run(self, *command, codes=(0,), **variables):
        variables = self.variables | variables
        return real_tools.run(*self.wrapper, *command, cwd=self.folder, env=variables, codes=codes)

    def options(self) -> list:
        places = ["--cache-dir", self.cache, "--index-url", self.index.url]
        return ["--python", self.interpreter, *places]

    def provision(self, *arguments, codes=(0,)) -> dict:
        result = self.run(real_tools.BINARY, *arguments, "--json", *self.options(), codes=codes)
        return json.loads(result.stdout) | {"exit": result.returncode, "log": result.stderr}

    def python(self, code: str, *arguments, codes=(0,)):
        # -I keeps the project folder off sys.path, and lets bytecode speed up later imports.
        command = [self.env / "bin/python", "-I", "-c", code, *arguments]
        return self.run(*command, codes=codes)

    def pip(self, *arguments):
        return self.run(*real_tools.pip(self.env), *arguments)

    def versions(self) -> dict[str, str]:
        listed = json.loads(self.pip("list", "--format", "json").stdout)
        return {re.sub(r"[-_.]+", "-", p["name"]).lower(): p["version"] for p in listed}

    def start_afresh(self):
        """As on another machine: no environment and an empty cache."""
        shutil.rmtree(self.env, ignore_errors=True)
        shutil.rmtree(self.cache, ignore_errors=True)

    def hide_cuda_toolkit(self):
        """Later commands see empty folders where the loader's cache has CUDA libraries."""
        listing = self.run(shutil.which("ldconfig") or "/sbin/ldconfig", "-p").stdout
        found = re.findall(r"lib(?:cudart|cublas|cudnn|nvrtc)\.so.* => (.+)", listing)
        folders = sorted({Path(path).resolve().parent for path in found})
        if not folders:
            return
        if any((folder / "libc.so.6").exists() for folder in folders):
            pytest.skip("the CUDA toolkit shares a folder with libc, so it cannot be hidden")
        # The toolkit that these name is about to lose its libraries, and would go before a lock's.
        self.variables |= {"CUDA_HOME": "", "CUDA_PATH": ""}
        script = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1"; shift; done; shift; exec "$@"'
        unshare = ["unshare", "-m"] if os.geteuid() == 0 else ["unshare", "-rm"]
        self.wrapper = [*unshare, "sh", "-ec", script, "sh", *map(str, folders), "--"]
        if self.run("true", codes=()).returncode != 0:
            pytest.skip("hiding the CUDA toolkit needs a mount namespace")


def _project(tmp_path_factory):
    root = tmp_path_factory.mktemp("real")
    (root / "project").mkdir()
    with Index() as index:
        yield Project(root / "project", index)
    shutil.rmtree(root)


@pytest.fixture
def project(tmp_path_factory):
    yield from _project(tmp_path_factory)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    yield from _project(tmp_path_factory)


@pytest.fixture(scope="session")
def nvcc_major() -> int:
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on PATH")
    return int(re.search(r"release (\d+)", real_tools.run("nvcc", "--version").stdout)[1])


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A served release, for aarch64 too. PROVISION_DIST may name one that is built already."""
    folder = tmp_path_factory.mktemp("dist")
    with releases.serving(folder) as url:
        options = ["--output", folder, "--base-url", url]
        options += [f"--machine={machine}" for machine in {releases.MACHINE, "aarch64"}]
        if built := os.environ.get("PROVISION_DIST"):
            shutil.copytree(built, folder, dirs_exist_ok=True)
            options.append("--stamp-only")
        releases.run(releases.CHECKOUT / "bootstrap/release.sh", *options)
        program = folder / f"provision-{releases.MACHINE}"
        yield SimpleNamespace(folder=folder, url=url, program=program)
