"""PyPI as it has changed over the years, for a few packages, on loopback.

uv solves each requirement as of the day of its release and of each quarter since. The index lists
every file that one of those solutions has, with its true upload time, and pip fetches a file when
it is first asked for.
"""

import datetime
import subprocess
import sys
import threading
import tomllib
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote, unquote

from support import corpus, real_tools
from support.real_index import Index

# What an sdist may be built with, and what a package may count on without requiring it.
AMBIENT = "setuptools\nwheel\npackaging\n"
FILES = corpus.ROOT / "history"


def _files_as_of(requirement: str, day: str) -> list[dict]:
    """One for each package. None if nothing could be solved on that day."""

    def work():
        command = [real_tools.uv(), "pip", "compile", "-q", "-", "--format", "pylock.toml"]
        command += ["--python", real_tools.python(), "--python-platform", "x86_64-manylinux_2_36"]
        command += ["--cache-dir", corpus.ROOT / "uv", *(["--exclude-newer", day] if day else [])]
        result = subprocess.run(
            command, input=AMBIENT + requirement, capture_output=True, text=True
        )
        if result.returncode not in (0, 1):
            raise RuntimeError(f"uv cannot solve {requirement}:\n{result.stderr}")
        packages = tomllib.loads(result.stdout).get("packages", [])
        files = [(package.get("wheels") or [package["sdist"]])[0] for package in packages]
        return [file | {"upload-time": f"{file['upload-time']:%FT%TZ}"} for file in files]

    return corpus.remembered("history-sets", f"{requirement} {day}", work)


def _name_of(file: dict) -> str:
    return unquote(file["url"].rpartition("/")[2])


def release_day(requirement: str) -> datetime.date:
    name = corpus.name_of(Path(requirement.replace("==", "-") + ".tar.gz"))
    (own,) = (f for f in _files_as_of(requirement, "") if corpus.name_of(Path(_name_of(f))) == name)
    return datetime.date.fromisoformat(own["upload-time"][:10]) + datetime.timedelta(days=1)


def files_since_release(requirement: str) -> list[dict]:
    first, today = release_day(requirement), datetime.date.today()
    quarters = [
        datetime.date(year, month, 1)
        for year in range(first.year, today.year + 1)
        for month in (1, 4, 7, 10)
    ]
    days = ["", first, *(day for day in quarters if first < day < today)]
    return [file for day in days for file in _files_as_of(requirement, str(day))]


class _FetchedFiles(dict):
    """By name, the address of each file. Looking one up gives its path."""

    def __init__(self):
        self.locks = defaultdict(threading.Lock)

    def __getitem__(self, name):
        with self.locks[name]:
            for folder in (corpus.WHEELS, FILES):
                if (folder / name).exists():
                    return folder / name
            command = [sys.executable, "-m", "pip", "-q", "--no-cache-dir", "download", "--no-deps"]
            subprocess.run([*command, "--dest", FILES, super().__getitem__(name)], check=True)
            return FILES / name


class History(Index):
    def __init__(self, files: list[dict]):
        super().__init__()
        self.files = _FetchedFiles()
        for file in files:
            name = _name_of(file)
            self.files[name] = file["url"]
            self.projects.setdefault(corpus.name_of(Path(name)), {})[name] = {
                "filename": name,
                "url": f"/files/{quote(name)}",
                "core-metadata": name.endswith(".whl"),
                **{key: file[key] for key in ("hashes", "size", "upload-time") if key in file},
            }
