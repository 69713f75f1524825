"""Takes the facts out of a failed import. check/import_failure.cpp turns them into a cause."""

import errno
import linecache
import os
import re
import sys
import traceback
from types import FrameType, ModuleType
from typing import Any, Dict, List, Optional, Tuple

from provision_guard import WriteRefused

Facts = Dict[str, Any]
Frames = List[Tuple[FrameType, int]]

WINDOWS_MODULES = ("winreg", "msvcrt", "winsound", "_winapi")
WRONG_CALL = r"TypeError: \S+\(\) (got|takes|missing) "
# Packages tell of what a machine lacks only in words.
NO_LIBRARY = r'([\w.+-]+\.so[\w.]*)(: cannot open shared object file|": No such file)'
NO_SYSTEM_PART = (
    r"library not found|(find|locate|load) (the )?(\w+ )?(shared library|lib\w+)"
    r"|bad \w+ executable|cuda_home"
)
BUSY_GPU = r"out of memory|busy or unavailable"
NO_DRIVER = r"driver version is insufficient|active drivers"
GPU_WORDS = r"gpu|cuda|nvidia|nvml|rocm|\bhip|\bxpu|accelerator"
OTHER_NEEDS = {
    "a display": r"\bdisplay\b|wayland|\bxcb\b|\bglx\b|\begl\b|glfw|x server|x11",
    "a login": r"api[_ -]?key|(access|auth|api|hf)[_ -]?token|credential|\blog ?in\b|unauthori[sz]ed|authenticat",
    "a variable": r"environment variable|os\.environ|\w_\w+\W{0,2}(is not|must be) set",
}


def chain_of(error: BaseException) -> List[BaseException]:
    """From the one that was raised last to the first."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def line_of(error: BaseException) -> str:
    return traceback.format_exception_only(type(error), error)[-1].strip()[:1000]


def frames_of(chain: List[BaseException]) -> Frames:
    """From the innermost outwards."""
    return [
        frame
        for error in reversed(chain)
        for frame in reversed(list(traceback.walk_tb(error.__traceback__)))
    ]


def file_of(value: object) -> str:
    """Of a module, or of the one that defines a class, a function or an object's class."""
    # A lazy module would import something in order to answer `getattr`.
    if issubclass(type(value), ModuleType):
        return str(object.__getattribute__(value, "__dict__").get("__file__") or "")
    try:
        return file_of(sys.modules[value.__module__])
    except Exception:
        return ""


def lack_of_name(holder: str, name: str, file: str) -> Facts:
    # A package that hands on standard modules has only this system's.
    if name in WINDOWS_MODULES:
        return {"kind": "module", "missing": name, "holder": "", "standard": True}
    return {"kind": "name", "missing": f"{holder}.{name}", "holder": file}


def lack_in(error: BaseException, frames: Frames) -> Optional[Facts]:
    """What the interpreter or the loader says is missing, if it says so."""
    text = str(error)
    if library := re.search(NO_LIBRARY, text):
        return {"kind": "library", "missing": library[1]}
    if isinstance(error, ModuleNotFoundError) and error.name:
        parent, _, last = error.name.rpartition(".")
        if last in WINDOWS_MODULES:
            return lack_of_name(parent, last, "")
        # A module whose import has failed is known only to its frames.
        unfinished = {f.f_globals.get("__name__"): f.f_code.co_filename for f, _ in frames}
        holder = file_of(sys.modules.get(parent)) or unfinished.get(parent, "")
        standard = error.name.partition(".")[0] in getattr(sys, "stdlib_module_names", ())
        return {"kind": "module", "missing": error.name, "holder": holder, "standard": standard}
    if isinstance(error, ImportError) and (name := re.match(r"cannot import name '(\w+)'", text)):
        return lack_of_name(str(error.name), name[1], error.path or "")
    if not isinstance(error, AttributeError):
        return None
    owner, attribute = getattr(error, "obj", None), getattr(error, "name", None)
    of_module = re.match(r"module '([\w.]+)' has no attribute '(\w+)'", text)
    if of_module and owner is None:
        owner, attribute = sys.modules.get(of_module[1]), of_module[2]
    # Newer Pythons raise this from `ctypes.cdll[path]`, in place of the loader's own error.
    if not isinstance(attribute, str) or not attribute.isidentifier() or not file_of(owner):
        return None
    named = owner if isinstance(owner, (type, ModuleType)) else type(owner)
    return lack_of_name(named.__name__, attribute, file_of(owner))


def code_around(frame: FrameType, line: int, above: int, below: int) -> str:
    """The nearest lines first. A `raise` has its condition above it, and its text below."""
    numbers = sorted(range(line - above, line + below + 1), key=lambda n: abs(n - line))
    return "".join(linecache.getline(frame.f_code.co_filename, n) for n in numbers)


def files_named_in(code: str, frame: FrameType) -> List[str]:
    scope = {**frame.f_globals, **frame.f_locals}
    names = [name for name in re.findall(r"(?<![\w.])\w+", code) if name in scope]
    return list(dict.fromkeys(filter(None, (file_of(scope[name]) for name in names))))


def need_in(chain: List[BaseException], code: str, job: Facts) -> str:
    """What this machine, or the trial, does not offer and the import asks for."""
    text = " ".join(map(line_of, chain)).lower()
    for error in chain:
        if isinstance(error, WriteRefused):
            return f"to write {error.filename}"
        if isinstance(error, ConnectionError):
            return "a server"
        if isinstance(error, EOFError):
            return "a terminal"
        if isinstance(error, MemoryError):
            return "more memory"
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return "more disk"
        if isinstance(error, KeyError) and "environ" in code:
            return "a variable"
    if set(job["withheld"]) & set(re.findall(r"\w+", line_of(chain[-1]) + code)):
        return "a secret, which the trial is not given"
    if os.environ.get("HOME", "\0").lower() in text or re.search(r"expanduser|\.home\(\)", code):
        return "a file in your home folder"
    if re.search(BUSY_GPU, text):
        return "a GPU that is free"
    # A complaint about versions holds on a machine with a GPU too.
    is_about_gpu = re.search(GPU_WORDS, text + code.lower()) and "version" not in text
    if not job["has_gpu"] and (is_about_gpu or re.search(NO_DRIVER, text)):
        return "a GPU"
    return next((need for need, words in OTHER_NEEDS.items() if re.search(words, text)), "")


def is_from_system(chain: List[BaseException], frames: Frames) -> bool:
    started_program = bool(frames) and frames[0][0].f_code.co_name == "_execute_child"
    text = " ".join(map(line_of, chain)).lower()
    return started_program or re.search(NO_SYSTEM_PART, text) is not None


def describe(error: BaseException, job: Facts, wanted_network: bool) -> Facts:
    chain = chain_of(error)
    # What lies below the first error that names a lack was handled, as by a fallback.
    lacks = [lack_in(each, frames_of(chain)) for each in chain]
    depth = next((n for n, lack in enumerate(lacks) if lack), len(chain) - 1)
    chain, lack = chain[: depth + 1], lacks[depth]
    frames = frames_of(chain)
    library = os.path.dirname(os.__file__)
    in_packages = [
        (frame, line)
        for frame, line in frames
        if os.path.isabs(name := frame.f_code.co_filename)
        and os.path.dirname(name) != os.path.dirname(__file__)
        and (not name.startswith(library + "/") or "-packages/" in name)
    ]
    files = [frame.f_code.co_filename for frame, _ in in_packages]
    # A module that the loader refuses has no frame.
    first = chain[-1]
    if isinstance(first, ImportError) and first.path and (lack or {}).get("kind") != "name":
        files.insert(0, first.path)
    facts: Facts = {
        "kind": "exit" if isinstance(error, SystemExit) else "other",
        "type": type(first).__name__,
        "errors": list(dict.fromkeys([line_of(first), line_of(error)])),
        "files": files,
        "is_import_error": isinstance(first, ImportError),
    }
    code = ""
    if in_packages:
        frame, line = in_packages[0]
        wider = code_around(frame, line, 8, 4)
        code = code_around(frame, line, 2, 0)
        facts.update(
            place=f"{frame.f_globals.get('__name__')}:{line}",
            code=wider,
            near=files_named_in(wider, frame),
        )
    if lack:
        return {**facts, **lack}
    if isinstance(first, (NameError, SyntaxError)) or re.match(WRONG_CALL, line_of(first)):
        return facts
    if need := "the network" if wanted_network else need_in(chain, code, job):
        return {**facts, "kind": "need", "missing": need}
    return {**facts, "kind": "system"} if is_from_system(chain, frames) else facts
