"""Prints the facts that provision needs about the interpreter that runs this.

It runs with -I -S, so that nothing installed in the environment is executed.
"""

import json
import os
import site
import sys
import sysconfig


def glibc() -> str:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").replace("glibc ", "")
    except (OSError, ValueError):
        return ""


def is_missing(module: str) -> bool:
    try:
        __import__(module)
    except ImportError:
        return True
    return False


facts = {
    "implementation": sys.implementation.name,
    "version": ".".join(str(part) for part in sys.version_info[:3]),
    "prerelease": sys.version_info.releaselevel != "final",
    "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    "machine": os.uname().machine,
    "glibc": glibc(),
    "missing_modules": list(filter(is_missing, sys.argv[1].split())),
    "executable": sys.executable,
    "prefix": sys.prefix,
    "paths": sysconfig.get_paths(),
    "sites": site.getsitepackages(),
}
print(json.dumps(facts))
