"""Small stand-ins for GPU libraries other than torch, with the metadata and layout of the real ones."""

from support.wheels import MANYLINUX, SUFFIX, library, module, needing, wheel

PLATFORM = "py3-none-manylinux_2_27_x86_64"
A100 = ("--gpu", "a100", "--driver", "550.127")
H100 = ("--gpu", "h100", "--driver", "580.65")
OPENS = """#include <dlfcn.h>
    extern "C" int opens(const char* name) { return dlopen(name, RTLD_NOW) != nullptr; }"""
CUDA_12 = {
    "cuda-runtime": "libcudart.so.12",
    "cublas": "libcublas.so.12",
    "cufft": "libcufft.so.11",
    "cusolver": "libcusolver.so.11",
    "cusparse": "libcusparse.so.12",
    "cudnn": "libcudnn.so.9",
}
CUDA_13 = {"cuda-runtime": "libcudart.so.13", "cublas": "libcublas.so.13", "cudnn": "libcudnn.so.9"}


def nvidia_name(stem, major):
    return f"nvidia-{stem}" + (f"-cu{major}" if major < 13 or stem == "cudnn" else "")


def nvidia_libraries():
    """cuDNN has the same path for both majors."""
    for major, sonames in ((12, CUDA_12), (13, CUDA_13)):
        for stem, soname in sonames.items():
            folder = "cu13" if major == 13 and stem != "cudnn" else stem.replace("-", "_")
            code = library(f"int for_cuda_{major};", soname)
            files = {f"nvidia/{folder}/lib/{soname}": code}
            yield wheel(nvidia_name(stem, major), f"{soname.split('.')[-1]}.1", files, tag=PLATFORM)


def all_for(major, extra):
    stems = CUDA_12 if major == 12 else CUDA_13
    return [f"{nvidia_name(stem, major)}; extra == '{extra}'" for stem in stems]


def jax(version="0.10.2", devices="[0]"):
    extras = [
        f"jax-cuda{major}-plugin[with-cuda]=={version}; extra == 'cuda{major}'"
        for major in (12, 13)
    ]
    code = {"jax/__init__.py": f"import os\ndef devices(kind):\n    return {devices}\n"}
    yield wheel("jax", version, code, extras, extras=["cpu", "cuda12", "cuda13"])
    for major, sonames in ((12, CUDA_12), (13, CUDA_13)):
        needs = [f"jax-cuda{major}-pjrt=={version}", *all_for(major, "with-cuda")]
        yield wheel(f"jax-cuda{major}-plugin", version, requires=needs, extras=["with-cuda"])
        folder = f"jax_plugins/xla_cuda{major}"
        files = {
            f"{folder}/__init__.py": f"from ctypes import CDLL\nPRELOADED = {list(sonames.values())}\n",
            f"{folder}/xla_cuda_plugin.so": library(OPENS),
        }
        yield wheel(f"jax-cuda{major}-pjrt", version, files, tag=PLATFORM)


def cupy():
    for major in (12, 13):
        files = {"cupy/__init__.py": f"CUDA = {major}"}
        needs = [f"{nvidia_name('cuda-runtime', major)}; extra == 'ctk'"]
        for version in ("13.6.0", "14.2.0"):
            yield wheel(f"cupy-cuda{major}x", version, files, needs, MANYLINUX, extras=["ctk"])


def onnxruntime_gpu(version, major, extras=True):
    """Only a plug-in links CUDA, with no run path. Early releases have no extras."""
    links = (needing(f"libcudart.so.{major}"), needing("libcudnn.so.9"))
    load = "def gpu():\n    __import__('ctypes').CDLL(__path__[0] + '/capi/libonnxruntime_providers_cuda.so')\n"
    files = {
        "onnxruntime/__init__.py": f"VERSION = {version!r}\n{load}",
        f"onnxruntime/capi/state{SUFFIX}": module("state"),
        "onnxruntime/capi/libonnxruntime_providers_cuda.so": library(links=links),
    }
    needs = [
        f"{nvidia_name('cuda-runtime', major)}; extra == 'cuda'",
        f"{nvidia_name('cudnn', major)}; extra == 'cudnn'",
    ]
    return wheel(
        "onnxruntime-gpu",
        version,
        files,
        needs * extras,
        MANYLINUX,
        extras=["cuda", "cudnn"] * extras,
    )


def onnxruntimes():
    return [
        onnxruntime_gpu("1.26.0", 12),
        onnxruntime_gpu("1.32.0", 13),
        wheel("onnxruntime", "1.32.0"),
    ]


def tensorflow(version="2.21.0"):
    """It puts its libraries' names together, and its run path misses cuSOLVER."""
    folders = [stem.replace("-", "_") for stem in CUDA_12 if stem != "cusolver"]
    rpath = ":".join(f"$ORIGIN/../nvidia/{folder}/lib" for folder in folders)
    code = f"""import ctypes
def gpu():
    framework = ctypes.CDLL(__path__[0] + "/libtensorflow_framework.so.2")
    for stem, version in {[soname.split(".so.") for soname in CUDA_12.values()]}:
        assert framework.opens(f"{{stem}}.so.{{version}}".encode()), stem
"""
    files = {
        "tensorflow/__init__.py": code,
        "tensorflow/libtensorflow_framework.so.2": library(OPENS, rpath=rpath),
    }
    return wheel(
        "tensorflow", version, files, all_for(12, "and-cuda"), MANYLINUX, extras=["and-cuda"]
    )


def publish_gpu_libraries(w):
    w.server.publish(*nvidia_libraries(), *jax(), *cupy(), *onnxruntimes(), tensorflow())
