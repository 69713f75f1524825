"""Reads the bytecode files that the arguments name, as an import would, and runs none of them.

It prints a dot as it takes up each. Damage can crash Python, so it simply ends at the first.
"""

import marshal
import os
import sys
import types
from importlib.util import MAGIC_NUMBER

HEADER_BYTES = 16

for path in sys.argv[1:]:
    os.write(1, b".")
    with open(path, "rb") as file:
        data = file.read()
    # Python compiles the source again if the header is not its own.
    if len(data) < HEADER_BYTES or not data.startswith(MAGIC_NUMBER):
        continue
    if not isinstance(marshal.loads(data[HEADER_BYTES:]), types.CodeType):
        sys.exit(1)
