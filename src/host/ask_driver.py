"""Prints what libcuda says of the driver and the visible GPUs. A static binary cannot load it."""

import ctypes
import json

CAPABILITY_MAJOR = 75
CAPABILITY_MINOR = 76

cuda = ctypes.CDLL("libcuda.so.1")


def number(function: str, *arguments: int) -> int:
    value = ctypes.c_int()
    getattr(cuda, function)(ctypes.byref(value), *arguments)
    return value.value


def describe(index: int) -> object:
    device = number("cuDeviceGet", index)
    name = ctypes.create_string_buffer(96)
    cuda.cuDeviceGetName(name, len(name), device)
    major = number("cuDeviceGetAttribute", CAPABILITY_MAJOR, device)
    minor = number("cuDeviceGetAttribute", CAPABILITY_MINOR, device)
    return {"name": name.value.decode(errors="replace"), "capability": 10 * major + minor}


status = cuda.cuInit(0)
gpus = [describe(index) for index in range(number("cuDeviceGetCount"))] if status == 0 else []
print(json.dumps({"status": status, "version": number("cuDriverGetVersion"), "gpus": gpus}))
