"""What the compatibility tests and tests/compatibility/record.py have in common."""

import io
import json
import os
import re
import shutil
import stat
import tarfile
import tomllib
from pathlib import Path
from typing import Any

from support.wheels import Wheel
from support.world import ROOT, World

FIXTURES = ROOT / "tests/compatibility"
# Those of Debian 12, Ubuntu 24.04, Debian 13 and Ubuntu 26.04. Each release is recorded with all.
PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
# Each is an archive in RELEASE/py3.N/.
ARCHIVES = ["environment", "uncommitted", "committed", "linked", "moved", "bundle", "cache"]
# Row digests cover addresses, so manifests name this one, and a proxy on loopback answers for it.
ADDRESS = "http://files.invalid"
# Stands for the folder that an archive was packed from, in the files that name it.
PLACE = b"@ROOT@"
# These name the machine's own interpreter. Python 3.14 adds a link that starts with a pi.
INTERPRETER = re.compile(r"(^|/)(pyvenv\.cfg|lib64|bin/(py|\U0001d70b)thon[^/]*)$")
# All that `python -m venv` writes in its own way on each machine.
FROM_VENV = re.compile(INTERPRETER.pattern + r"|(^|/)bin/[aA]ctivate[^/]*$")


def is_at_least(release: Path, version: str) -> bool:
    return list(map(int, release.name.split("."))) >= list(map(int, version.split(".")))


def project_folders(release: Path) -> dict[str, Path]:
    """For each Python, the folder of projects whose locks have rows for it."""
    return {
        python: folder
        for folder in sorted(release.glob("projects*"))
        for python in tomllib.loads((folder / "tour/wheels.toml").read_text())["python"]
    }


def pack(
    root: Path,
    paths: list[Path],
    archive: Path,
    left_out: re.Pattern[str] = FROM_VENV,
    relocatable: bool = True,
) -> None:
    """Keeps modes, times, hard links and empty folders, all of which git would lose."""
    first_names: dict[int, str] = {}
    with tarfile.open(archive, "w:xz", format=tarfile.PAX_FORMAT) as tar:
        for path in sorted(inner for outer in paths for inner in [outer, *outer.rglob("*")]):
            member = tarfile.TarInfo(str(path.relative_to(root)))
            if left_out.search(member.name):
                continue
            member.mode = stat.S_IMODE(path.stat().st_mode)
            if path.is_dir():
                member.type = tarfile.DIRTYPE
                tar.addfile(member)
                continue
            first_name = first_names.setdefault(path.stat().st_ino, member.name)
            if first_name != member.name:
                member.type, member.linkname = tarfile.LNKTYPE, first_name
                tar.addfile(member)
                continue
            data = path.read_bytes()
            if relocatable and path.parent.name in (".provision", "old", "new", "bin"):
                data = data.replace(bytes(root), PLACE)
            member.size = len(data)
            # tarfile's own time is a float, which loses the nanoseconds.
            seconds, nanoseconds = divmod(path.stat().st_mtime_ns, 10**9)
            member.pax_headers = {"mtime": f"{seconds}.{nanoseconds:09}"}
            tar.addfile(member, io.BytesIO(data))


def unpack(archive: Path, root: Path) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            path = root / member.name
            if member.isdir():
                path.mkdir(parents=True, exist_ok=True)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.islnk():
                path.hardlink_to(root / member.linkname)
                continue
            path.write_bytes(tar.extractfile(member).read().replace(PLACE, bytes(root)))
            path.chmod(member.mode)
            time = int(member.pax_headers["mtime"].replace(".", ""))
            os.utime(path, ns=(time, time))


def files_in(folder: Path) -> dict[str, Any]:
    """Each folder, and each file's bytes and whether it runs, apart from provision's own state."""
    return {
        str(path.relative_to(folder)): path.is_file()
        and (path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))
        for path in folder.rglob("*")
        if not {".provision", "__pycache__"} & set(path.parts) and not FROM_VENV.search(str(path))
    }


def serve(world: World, release: Path) -> None:
    """Serves the indexes, pinned wheels and git repository that the release's locks name."""
    unpack(release / "served.tar.xz", world.root)
    served = world.root / "served"
    for path in sorted([*served.rglob("*.whl"), *served.rglob("*.tar.gz")]):
        file = Wheel(path.name.split("-")[0].replace("_", "-"), path.name, path.read_bytes())
        folder = str(path.parent.relative_to(served))
        if folder.startswith("pins"):
            world.server.put(file, folder)
        else:
            world.server.publish(file, index=folder)
    for path in served.rglob("*.html"):
        world.server.files[f"/{path.relative_to(served)}"] = path.read_bytes()

    def as_proxy(request: Any) -> None:
        request.name = request.name.removeprefix(ADDRESS)

    world.server.hooks.append(as_proxy)
    world.variables |= {
        "HTTP_PROXY": world.server.url,
        "HTTPS_PROXY": world.server.url,
        "NO_PROXY": "127.0.0.1",
    }
    (world.root / ".gitconfig").write_text(f'[url "file://{served}/"]\ninsteadOf = {ADDRESS}/\n')


def copy_project(world: World, folder: Path) -> None:
    shutil.copytree(folder, world.project, dirs_exist_ok=True)


def options_in(help_text: str, heading: str) -> dict[str, str]:
    """Each spelling under one heading of a --help, with the name of its value, if it takes one."""
    section = help_text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    options = {}
    for spellings, value in re.findall(r"^  (\S+)(?: (\S+))?", section, re.MULTILINE):
        options |= dict.fromkeys(spellings.split(","), value)
    return options


def commands_in(help_text: str) -> list[str]:
    return re.findall(r"^  ([a-z]+)  +[A-Z]", help_text, re.MULTILINE)


def fields_in(value: Any, path: str = "") -> dict[str, set[str]]:
    """The JSON types found at each path, such as `.rows[].name`."""
    names = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
    fields = {path: {names.get(type(value), "number")}} if path else {}
    children = []
    if isinstance(value, dict):
        children = [(f"{path}.{name}", child) for name, child in value.items()]
    elif isinstance(value, list):
        children = [(f"{path}[]", child) for child in value]
    for child_path, child in children:
        for name, types in fields_in(child, child_path).items():
            fields.setdefault(name, set()).update(types)
    return fields


def outcome_of(world: World, arguments: list[str]) -> tuple[int, dict[str, set[str]]]:
    """A command's exit code, and the fields of what it prints with --json."""
    process = world.start("--json", *arguments)
    out, _ = process.communicate(timeout=300)
    # Help is text whatever the flags.
    printed = {} if arguments[0] == "help" else json.loads(out or "{}")
    return process.returncode, fields_in(printed)
