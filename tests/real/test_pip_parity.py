"""provision and pip install the same real wheels, and the two trees are compared."""

import ast
import csv
import hashlib
import os
import re
from base64 import urlsafe_b64encode
from pathlib import Path

import pytest

from support import corpus, real_tools

WHEELS = {
    "numpy==2.4.6": "vendored libraries, console scripts",
    "pillow==13.0.0": "vendored libraries",
    "markupsafe==3.0.4": "several platform tags",
    "sympy==1.14.0": "a manual page in .data/data",
    "nvidia-nvtx-cu12==12.8.90": "shares nvidia/__init__.py with the next",
    "nvidia-cuda-runtime-cu12==12.8.90": "headers and libraries, no Python code",
    "setuptools==81.0.0": "a .pth file, nested dist-info folders",
    "pip==24.0": "scripts named after the Python version",
    "six==1.16.0": "py2.py3, a single module",
    "PyYAML==6.0.2": "upper case in its name",
    "ruamel.yaml==0.18.6": "a dot in its name, a namespace package",
    "zope.interface==7.2": "an -nspkg.pth file",
    "protobuf==5.29.3": "abi3, a namespace package",
    "cryptography==44.0.0": "abi3, Rust",
    "cffi==1.17.1": "a top-level extension module",
    "greenlet==3.1.1": ".data/headers",
    "pybind11-global==2.13.6": ".data/headers and .data/data only",
    "ninja==1.11.1.3": "a native program in .data/scripts",
    "jmespath==1.0.1": "a #!python script",
    "dill==0.3.9": "scripts with no suffix",
    "docutils==0.21.2": "many console scripts",
    "fonttools==4.55.3": "console scripts, a manual page",
    "jupyterlab-pygments==0.3.0": "a deep tree under share/",
    "ipykernel==6.29.5": "a kernel specification under share/",
    "tzdata==2024.2": "hundreds of data files, some empty",
    "python-dateutil==2.9.0.post0": "a post-release",
}

# Every difference from pip that is allowed:
# - these files of a dist-info say who installed it and why;
INSTALLERS_OWN = re.compile(r"[^/]+\.dist-info/(INSTALLER|REQUESTED|direct_url\.json)")
# - RECORD may list its files in another order;
# - an entry point's launcher may be worded differently, if it calls the same function;
# - each tool makes its own venv, and provision keeps its state there;
VENVS_OWN = re.compile(
    r"pyvenv\.cfg|\.gitignore|CACHEDIR\.TAG|lib64|\.provision/.*|bin/(python[\d.]*|[Aa]ctivate.*)"
)
# - modes are compared only by the owner's execute bit, which pip drops and provision keeps where
#   the archive's mode has no file type, as in protobuf's wheel.
UNTYPED_MODES = re.compile(r".*/site-packages/(google|protobuf-[^/]+)/.*")


def tree(env: Path) -> dict[str, Path]:
    site = f"{real_tools.site_packages(env).relative_to(env)}/"
    paths = {str(p.relative_to(env)): p for p in env.rglob("*") if p.is_symlink() or p.is_file()}
    return {
        name: path
        for name, path in paths.items()
        if not VENVS_OWN.fullmatch(name) and not INSTALLERS_OWN.fullmatch(name.removeprefix(site))
    }


def records(env: Path) -> dict[str, list[list[str]]]:
    found = real_tools.site_packages(env).glob("*.dist-info/RECORD")
    return {path.parent.name: list(csv.reader(path.read_text().splitlines())) for path in found}


def is_launcher(path: Path) -> bool:
    return path.parent.name == "bin" and bool(
        re.search(rb"\n    sys\.exit\([\w.]+\(\)\)\n\Z", path.read_bytes())
        and path.stat().st_size < 600
    )


def content(path: Path, env: Path):
    if is_launcher(path):
        source = path.read_text()
        imports = [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom)]
        return [ast.unparse(node) for node in imports], source.splitlines()[-1]
    return path.read_bytes().replace(bytes(env), b"ENV")


@pytest.fixture(scope="module")
def environments(shared_project) -> tuple[Path, Path]:
    project = shared_project
    wheels = corpus.wheels(*WHEELS, deps=False)
    project.index.add(wheels)
    project.write("wheels.toml", "".join(real_tools.pin(wheel, deps=False) for wheel in wheels))
    # Without their dependencies, some of them do not import.
    project.provision("apply", "--no-compile-bytecode", "--no-import")
    pips = project.folder / "by-pip"
    project.run(real_tools.python(), "-m", "venv", "--without-pip", pips)
    options = ["--no-compile", "--no-deps", "--index-url", project.index.url]
    project.run(*real_tools.pip(pips), "install", "--no-cache-dir", *options, *WHEELS)
    assert len(records(pips)) == len(WHEELS) >= 20
    return project.env, pips


def test_the_same_files_are_installed(environments):
    ours, pips = map(tree, environments)
    assert sorted(ours.keys() ^ pips.keys()) == []


def test_files_hold_the_same_bytes(environments):
    ours, pips = map(tree, environments)
    different = [
        name
        for name in sorted(ours.keys() & pips.keys())
        if not name.endswith(".dist-info/RECORD")
        and content(ours[name], environments[0]) != content(pips[name], environments[1])
    ]
    assert different == []


def test_the_same_files_are_executable(environments):
    ours, pips = (
        {name for name, path in tree(env).items() if path.stat().st_mode & 0o100}
        for env in environments
    )
    assert sorted(pips - ours) == []
    assert [name for name in ours - pips if not UNTYPED_MODES.fullmatch(name)] == []


def test_records_list_the_same_files(environments):
    ours, pips = (
        {
            (package, path)
            for package, rows in records(env).items()
            for path, *_ in rows
            if not INSTALLERS_OWN.fullmatch(path)
        }
        for env in environments
    )
    assert sorted(ours ^ pips) == []


def test_each_record_gives_the_true_hash_and_size(environments):
    site = real_tools.site_packages(environments[0])
    for rows in records(environments[0]).values():
        for path, digest, size in rows:
            if not re.fullmatch(r"[^/]+\.dist-info/RECORD", path):
                data = Path(os.path.normpath(site / path)).read_bytes()
                true = urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
                assert (digest, size) == (f"sha256={true}", str(len(data))), path


@pytest.mark.parametrize("script", ["ninja --version", "f2py -v", "rst2html --version", "jp.py -h"])
def test_scripts_print_what_pips_do(environments, script):
    name, option = script.split()
    ours, pips = (real_tools.run(env / "bin" / name, option).stdout for env in environments)
    assert ours == pips != ""
