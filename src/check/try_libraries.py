"""Loads one package's libraries and kernels, as job.json says. Records a line for what worked."""

import contextlib
import ctypes
import importlib
import importlib.util
import json
import mmap
import os
import struct
import sys
from typing import Any, Dict, Iterator, List, Optional, Tuple

from provision_failure import chain_of, line_of
from provision_guard import Guard

RECORDS = os.path.abspath("records")
NO_KERNELS_STATUS = 86
SOME_LIBRARIES_STATUS = 87
FATBIN_MAGIC = 0xBA55ED50
# The driver's errors that are about an image: it is invalid, for another GPU, or has PTX that is
# invalid or too new.
IMAGE_ERRORS = (200, 209, 218, 222)
# Out of memory, and claimed by another process.
BUSY_ERRORS = (2, 46)
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


def report(text: str) -> None:
    with open(RECORDS, "a") as file:
        print(text, file=file)


def report_busy(index: int, what: str) -> None:
    report(f"untried: GPU {index} is busy or full, so {what} were not tried")


def device_kind_of(torch: Any) -> Optional[str]:
    """A ROCm build calls its GPUs `cuda` too."""
    version = getattr(torch, "version", None)
    if getattr(version, "cuda", None) or getattr(version, "hip", None):
        return "cuda"
    return "xpu" if getattr(version, "xpu", None) else None


def exercise_torch(gpu: bool) -> None:
    torch = importlib.import_module("torch")
    if importlib.util.find_spec("numpy") is not None and hasattr(torch, "ones"):
        if torch.ones(2).numpy().sum() != 2:
            raise RuntimeError("a tensor changed on its way to numpy")
        report("tensor to numpy")
    kind = device_kind_of(torch) if gpu else None
    if kind is None or not hasattr(torch, kind):
        return
    getattr(torch, kind).init()
    for index in range(getattr(torch, kind).device_count()):
        try:
            total = (torch.ones(8, device=f"{kind}:{index}") * 2).sum().item()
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


def load_libraries(groups: List[List[Dict[str, Any]]], gpu: bool) -> None:
    failures = []
    for builds in groups:
        try:
            load_one_of(builds)
        except Exception as error:
            wants_gpu = any(word in str(error) for word in ("libcuda.so", "libnvidia-", "CUDA"))
            is_hidden = isinstance(error, ModuleNotFoundError) and any(
                f"{build['module']}.".startswith(f"{error.name}.") for build in builds
            )
            if not is_hidden and (gpu or not wants_gpu):
                failures.append(error)
    if 2 * len(failures) > len(groups):
        raise failures[0]
    if failures:
        show_failure(type(failures[0]), failures[0], failures[0].__traceback__)
        sys.exit(SOME_LIBRARIES_STATUS)


def main(job: Dict[str, Any]) -> None:
    Guard().start()
    for module in job["modules"]:
        # Unlike importlib, this keeps its own frames out of a traceback.
        __import__(module)
    if job.get("exercise_torch"):
        exercise_torch(job["gpu"])
    if job.get("libraries"):
        load_libraries(job["libraries"], job["gpu"])
        report(f"libraries of {job['package']}")
    if job.get("kernels"):
        load_kernels(job["package"], job["kernels"])


def show_failure(kind: Any, error: BaseException, trace: Any) -> None:
    """Packages often wrap the loader's error in their own."""
    chain = chain_of(error)
    print(*dict.fromkeys([line_of(chain[-1]), line_of(error)]), sep="\n", file=sys.stderr)


if __name__ == "__main__":
    sys.excepthook = show_failure
    with open("job.json") as job_file:
        main(json.load(job_file))
