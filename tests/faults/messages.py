"""Whether an error says what failed, and why."""

import os
import re
from pathlib import Path

from faults.injector import Call
from support.world import World

# Names that provision looks for in a project, and may report although they are not there.
LOOKED_FOR = {".venv", "wheels.lock", ".python-version", "uv.lock", "pylock.toml", "pixi.lock"}


def names_path(output: str, call: Call, world: World) -> bool:
    # A program that cannot learn its working folder has no name for it.
    if call.syscall == "getcwd":
        return True
    failed = [form for path in call.paths for form in forms_of(path)]
    return any(
        stands_for(named, path, world) for named in paths_in(output, world) for path in failed
    )


def forms_of(path: str | Path) -> set[Path]:
    """An open file is known only by its real path, and the program may have used a link or `..`."""
    return {Path(path), Path(os.path.normpath(path)), Path(os.path.realpath(path))}


def paths_in(output: str, world: World) -> set[Path]:
    paths: set[Path] = set()
    for word in re.findall(r"[\w.+/~-]+", output):
        word = word.rstrip(".")
        # Any word could be a relative path, so one counts only if its first part is there.
        first = word.partition("/")[0]
        is_relative = first in LOOKED_FOR or os.path.lexists(world.project / first)
        if word.strip("/") and (word.startswith("/") or is_relative):
            paths |= forms_of(world.project / word)
    return paths


def stands_for(named: Path, failed: Path, world: World) -> bool:
    # A folder above it, or a path that could not be reached through it.
    if failed.is_relative_to(named) or named.is_relative_to(failed):
        return True
    # A temporary stands for a file beside it, and has a random name of its own.
    for path in (failed, *failed.parents):
        if path.name.endswith("-*") and named.is_relative_to(path.parent):
            return True
    # A staged or cached file stands for the one that it is installed as.
    if named.is_relative_to(world.env):
        return failed.is_relative_to(world.env / ".provision/pending") or (
            failed.is_relative_to(world.cache) and failed.name == named.name
        )
    return False
