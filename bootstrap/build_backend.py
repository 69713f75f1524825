"""The PEP 517 backend behind `pip install git+URL` and `pip install .`.

It compiles against this system's libraries, so the wheel is for this system only. It installs no
distribution package, and names those that are missing.
"""

from __future__ import annotations

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NoReturn

import pack_wheel
from pack_wheel import CHECKOUT

SOURCES = ["CMakeLists.txt", "README.md", "pyproject.toml", "bootstrap", "cmake", "schema", "src"]
GIB = 1 << 30


def give_up(cause: str) -> NoReturn:
    # Where there is no apt, the script itself prints the names to look for.
    listing = ["sh", str(CHECKOUT / "bootstrap/packages.sh"), "--missing", "build"]
    missing = subprocess.run(listing, stdout=subprocess.PIPE, text=True).stdout.strip()
    message = f"error: cannot build provision: {cause}\n"
    if missing:
        message += f"hint: run `sudo apt-get install {missing}`, and try again\n"
    sys.exit(message + "hint: the wheel of a release needs no compiler")


def compilers_at_once() -> int:
    """One for each core, as far as memory allows at 1 GiB each."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (allowed := limit.read_text().strip()) != "max":
        memory = min(memory, int(allowed))
    return max(1, min(len(os.sched_getaffinity(0)), memory // GIB))


def compile_program(build: Path) -> Path:
    if not shutil.which("cmake"):
        give_up("cmake is not on PATH")
    variables = dict(os.environ)
    variables.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(compilers_at_once()))
    # CMake asks a Python for pip's default index, and this one has pip.
    configure = [
        "cmake",
        "-S",
        str(CHECKOUT),
        "-B",
        str(build),
        f"-DPROVISION_PYTHON={sys.executable}",
    ]
    configure += ["-GNinja"] if shutil.which("ninja") else []
    configure += shlex.split(variables.get("PROVISION_CMAKE_ARGS", ""))
    if subprocess.run(configure, env=variables).returncode != 0:
        give_up("CMake lacks what it names above")
    if subprocess.run(["cmake", "--build", str(build)], env=variables).returncode != 0:
        give_up("compiling failed; it needs g++ 12, clang 16, or later")
    return build / "provision"


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    info = Path(metadata_directory, f"{pack_wheel.stem()}.dist-info")
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_bytes(pack_wheel.metadata())
    return info.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    if platform.system() != "Linux":
        sys.exit(f"error: provision runs on Linux, and this is {platform.system()}")
    with tempfile.TemporaryDirectory() as build:
        program = compile_program(Path(build))
        platforms = [f"linux_{platform.machine()}"]
        return pack_wheel.write_wheel(Path(wheel_directory), program, platforms, []).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = pack_wheel.stem()
    path = Path(sdist_directory, f"{stem}.tar.gz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(path, "w:gz") as archive:
        Path(scratch, "PKG-INFO").write_bytes(pack_wheel.metadata())
        archive.add(Path(scratch, "PKG-INFO"), f"{stem}/PKG-INFO")
        for name in SOURCES:
            archive.add(
                CHECKOUT / name,
                f"{stem}/{name}",
                filter=lambda member: None if "__pycache__" in member.name else member,
            )
    return path.name
