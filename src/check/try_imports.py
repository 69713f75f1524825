"""Tries out one package, as the JSON on the command line says. Prints a line for what worked."""

# ruff: noqa: E402

import sys

# `-c` puts the current folder first, whose files could hide any module, those below too.
sys.path[:] = [folder for folder in sys.path if folder]

import contextlib
import ctypes
import importlib
import importlib.util
import json
import mmap
import os
import struct
from typing import Any, Dict, Iterator, List, Optional, Tuple

NO_KERNELS_STATUS = 86
FATBIN_MAGIC = 0xBA55ED50
# The driver's errors that are about an image: it is invalid, for another GPU, or has PTX that is
# invalid or too new.
IMAGE_ERRORS = (200, 209, 218, 222)
# Out of memory, and claimed by another process.
BUSY_ERRORS = (2, 46)
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


def report(text: str) -> None:
    print(f"provision: {text}", flush=True)


def report_busy(index: int, what: str) -> None:
    print(f"provision-untried: GPU {index} is busy or full, so {what} were not tried", flush=True)


def exercise_torch(gpu: bool) -> None:
    torch = importlib.import_module("torch")
    if importlib.util.find_spec("numpy") is not None and hasattr(torch, "ones"):
        if torch.ones(2).numpy().sum() != 2:
            raise RuntimeError("a tensor changed on its way to numpy")
        report("tensor to numpy")
    if not gpu or not hasattr(torch, "cuda") or not torch.version.cuda:
        return
    torch.cuda.init()
    for index in range(torch.cuda.device_count()):
        try:
            total = (torch.ones(8, device=f"cuda:{index}") * 2).sum().item()
        except RuntimeError as error:
            # torch gives the driver's error only in words.
            if not any(words in str(error) for words in ("out of memory", "busy or unavailable")):
                raise
            report_busy(index, "the kernels of torch")
            continue
        if total != 16:
            raise RuntimeError("a kernel gave a wrong result")
        report(f"kernel on GPU {index}")


def is_loaded(path: str) -> bool:
    try:
        ctypes.CDLL(path, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def load(build: Dict[str, Any]) -> None:
    if build["module"]:
        __import__(build["module"])
    else:
        ctypes.CDLL(build["path"])


def load_as_its_package_would(build: Dict[str, Any]) -> None:
    """The code that uses a library may first load what the loader would not find for it."""
    try:
        load(build)
        return
    except (ImportError, OSError):
        for path in build["needs"]:
            with contextlib.suppress(OSError):
                ctypes.CDLL(path)
    load(build)


def load_one_of(builds: List[Dict[str, Any]]) -> None:
    """Two builds of one library would register the same operators, which aborts."""
    if any(is_loaded(build["path"]) for build in builds):
        return
    failure: Optional[Exception] = None
    for build in builds:
        try:
            load_as_its_package_would(build)
            return
        except (ImportError, OSError) as error:
            failure = failure or error
    if failure is not None:
        raise failure


def containers_in(path: str) -> Iterator[bytes]:
    """The containers of a library's .nv_fatbin section."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as elf:
        (table,) = struct.unpack_from("<Q", elf, 0x28)
        count, names = struct.unpack_from("<HH", elf, 0x3C)
        sections = [struct.unpack_from("<I20xQQ", elf, table + 64 * i) for i in range(count)]
        for name, start, size in sections:
            name += sections[names][1]
            at = start if elf[name : name + 11] == b".nv_fatbin\0" else start + size
            while at + 16 <= start + size:
                magic, header, length = struct.unpack_from("<I2xHQ", elf, at)
                if magic == FATBIN_MAGIC:
                    yield elf[at : at + header + length]
                at += (header + length + 7) // 8 * 8 if magic == FATBIN_MAGIC else 8


class BusyError(Exception):
    pass


class Driver:
    def __init__(self) -> None:
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)

    def describe(self, status: int) -> str:
        name = ctypes.c_char_p()
        self.cuda.cuGetErrorName(status, ctypes.byref(name))
        return f"{(name.value or b'error').decode()} ({status})"

    def call(self, function: str, *arguments: object, allowed: Tuple[int, ...] = ()) -> int:
        status = int(getattr(self.cuda, function)(*arguments))
        if status in BUSY_ERRORS:
            raise BusyError
        if status != 0 and status not in allowed:
            raise RuntimeError(f"{function} gave {self.describe(status)}")
        return status

    def number(self, function: str, *arguments: object) -> int:
        result = ctypes.c_int()
        self.call(function, ctypes.byref(result), *arguments)
        return result.value

    def capability(self, device: int) -> int:
        major = self.number("cuDeviceGetAttribute", CAPABILITY_MAJOR, device)
        return 10 * major + self.number("cuDeviceGetAttribute", CAPABILITY_MINOR, device)

    def load_an_image(self, paths: List[str]) -> int:
        """Loads images until one fits, as a first launch does. Returns the last status."""
        status, module = 0, ctypes.c_void_p()
        for image in (image for path in paths for image in containers_in(path)):
            status = self.call(
                "cuModuleLoadData", ctypes.byref(module), image, allowed=IMAGE_ERRORS
            )
            if status == 0:
                break
        return status


def load_kernels_on(driver: Driver, index: int, lists: List[Dict[str, Any]]) -> None:
    device, context = driver.number("cuDeviceGet", index), ctypes.c_void_p()
    driver.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    try:
        driver.call("cuCtxSetCurrent", context)
        for files in lists:
            if files["gpu"] and files["gpu"] != driver.capability(device):
                continue
            if status := driver.load_an_image(files["paths"]):
                named = f" for {os.path.basename(files['paths'][0])}" if files["gpu"] else ""
                print(f"{driver.describe(status)}{named} on GPU {index}", file=sys.stderr)
                sys.exit(NO_KERNELS_STATUS)
    finally:
        driver.cuda.cuDevicePrimaryCtxRelease(device)


def load_kernels(package: str, lists: List[Dict[str, Any]]) -> None:
    driver = Driver()
    for index in range(driver.number("cuDeviceGetCount")):
        try:
            load_kernels_on(driver, index, lists)
        except BusyError:
            report_busy(index, f"the kernels of {package}")
        else:
            report(f"kernels of {package} on GPU {index}")


def main(job: Dict[str, Any]) -> None:
    for module in job["modules"]:
        # Unlike importlib, this keeps its own frames out of a traceback.
        __import__(module)
        report(f"import {module}")
    if job.get("exercise_torch"):
        exercise_torch(job["gpu"])
    for builds in job.get("libraries", []):
        load_one_of(builds)
    if job.get("libraries"):
        report(f"libraries of {job['package']}")
    if job.get("kernels"):
        load_kernels(job["package"], job["kernels"])


def show_failure(kind: Any, error: BaseException, trace: Any) -> None:
    """Only the last lines are shown, and packages often wrap the loader's error in their own."""
    sys.__excepthook__(kind, error, trace)
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    if len(chain) > 1:
        print(f"The first error was {type(chain[-1]).__name__}: {chain[-1]}", file=sys.stderr)


sys.excepthook = show_failure
main(json.loads(sys.argv[1]))
