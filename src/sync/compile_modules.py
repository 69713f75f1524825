"""Compiles modules into the cache, as store/module_cache.h describes. It runs none of them.

The arguments are, for each module: its source, the name that tracebacks show until Python corrects
it, the source's time in nanoseconds, and the start of the result's path.
"""

import _imp
import binascii
import gc
import marshal
import posix
import sys
from _frozen_importlib_external import MAGIC_NUMBER  # type: ignore[import-not-found,unused-ignore]

# PEP 552: Python holds the bytecode to its source's hash, so it is the same on every machine.
CHECKED_BY_HASH = (3).to_bytes(4, "little")


def compile_module(source: str, name: str, time: int, start: str) -> None:
    with open(source, "rb") as file:
        text = file.read()
        status = posix.fstat(file.fileno())
    # It was edited through a hard link after the cache was checked.
    if status.st_mtime_ns != time:
        return
    try:
        code = marshal.dumps(compile(text, name, "exec", dont_inherit=True))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Packages ship files that are not valid Python, such as templates.
        return
    source_hash = _imp.source_hash(int.from_bytes(MAGIC_NUMBER, "little"), text)
    data = MAGIC_NUMBER + CHECKED_BY_HASH + source_hash + code
    folder, _, number = start.rpartition("/")
    draft = f"{folder}/draft-{posix.urandom(8).hex()}"
    try:
        with open(draft, "xb") as file:
            file.write(data)
        posix.chmod(draft, status.st_mode & 0o666)
        posix.utime(draft, ns=(time, time))
        posix.rename(draft, f"{folder}/{number}-{binascii.crc32(data)}")
    except OSError:
        posix.unlink(draft)
        raise


gc.disable()
# These strings are shared, and marshal marks the interned ones. So a module's bytes would depend
# on which others this process has compiled.
for character in ["", *map(chr, range(256))]:
    sys.intern(character)
arguments = iter(sys.argv[1:])
for source, name, time, start in zip(arguments, arguments, arguments, arguments):  # noqa: B905
    compile_module(source, name, int(time), start)
