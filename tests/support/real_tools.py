"""Finds and runs provision and the tools that it is compared with."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from support import corpus

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PROVISION_BINARY") or REPOSITORY / "build/provision").resolve()


@functools.cache
def uv() -> str:
    beside = Path(sys.executable).with_name("uv")
    found = str(beside) if beside.exists() else shutil.which("uv")
    if not found:
        raise RuntimeError("uv is missing: pip install -r tests/requirements.txt")
    return found


def clean_environment(**extra) -> dict[str, str]:
    """The caller's variables, less those that would steer an installer or the loader."""
    steering = ("PROVISION_", "UV_", "PIP_", "CONDA_", "PYTHON", "VIRTUAL_ENV", "LD_LIBRARY_PATH")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(steering)}
    fixed = {
        "PROVISION_UV": uv(),
        # Nothing listens there.
        "PROVISION_INDEX_NVIDIA_REDIST_URL": "http://127.0.0.1:9/",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_NO_CONFIG": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "no_proxy": "127.0.0.1",
    }
    return kept | fixed | {name: str(value) for name, value in extra.items()}


def run(*command, cwd=None, env=None, codes=(0,)) -> subprocess.CompletedProcess:
    """Runs a command, and fails with its output unless it exits with one of `codes`."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words, cwd=cwd, env=clean_environment(**(env or {})), capture_output=True, text=True
    )
    if codes and result.returncode not in codes:
        output = f"{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
        raise AssertionError(f"{' '.join(words)[:600]} exited {result.returncode}:\n{output}")
    return result


@functools.cache
def python() -> str:
    """The interpreter that the corpus's wheels are for."""
    for found in json.loads(run(BINARY, "probe", "--json").stdout)["pythons"]:
        if found["version"] == corpus.PYTHON:
            return os.path.realpath(found["executable"])
    raise RuntimeError(f"the real packages need Python {corpus.PYTHON} on this machine")


def pip(env: Path) -> list[str]:
    """The test suite's own pip, aimed at another environment."""
    return [sys.executable, "-m", "pip", "--python", str(env / "bin/python")]


def site_packages(env: Path) -> Path:
    return env / f"lib/python{corpus.PYTHON}/site-packages"


def pin(wheel: Path, key: str = "any", deps: bool = True) -> str:
    """A manifest entry for a wheel that the index serves."""
    return (
        f'\n[[wheels.{corpus.name_of(wheel)}]]\nkey = "{key}"\n'
        f'version = "{corpus.version_of(wheel)}"\nsha256 = "{corpus.sha256(wheel)}"\n'
        + ("" if deps else "deps = false\n")
    )


def locked_packages(folder: Path) -> list[dict]:
    """The packages of the lock's first row."""
    return tomllib.loads((folder / "wheels.lock").read_text())["row"][0]["package"]


def row(key: str) -> str:
    """A manifest's only row, for the corpus's Python."""
    return f'\n[[row]]\nname = "only"\nkey = "{key}-py{corpus.PYTHON}"\n'


def locked_limits(folder: Path) -> list[str]:
    row = tomllib.loads((folder / "wheels.lock").read_text())["row"][0]
    return [
        limit.get("requires", "CUDA " + limit.get("cuda", "")) for limit in row.get("limit", [])
    ]
