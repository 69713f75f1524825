"""Small stand-ins for NVIDIA's toolkit, with the names and layout of its wheels and archives."""

from support import redist
from support.wheels import cudart, library, runtime, torch, wheel

TAG = "py3-none-manylinux_2_17_x86_64"
CUDA_H = """#define cuMemcpy __CUDA_API_PTDS(cuMemcpy)
CUresult CUDAAPI cuInit(unsigned int Flags);
CUresult CUDAAPI cuCtxSynchronize(void);
"""
# It compiles nothing, and has the real linker find the libraries that it is given.
NVCC = """#!/bin/sh
case $1 in
  --version) echo "Cuda compilation tools, release {release}, V{release}.88"; exit ;;
  --list-gpu-arch) printf 'compute_%s\\n' 75 80 89 90 100 120 121; exit ;;
esac
test -e "$(dirname "$0")/../include/cuda.h" || {{ echo "fatal error: cuda.h: gone" >&2; exit 1; }}
for word; do
  shift
  case $last$word in -L* | -l*) set -- "$@" "$word" ;; esac
  if [ "$word" = -L ]; then last=-L; else last=; fi
done
exec c++ -shared -o kernel.so -x c++ /dev/null "$@"
"""


def host_config(newest_gcc=99):
    return f"#if defined(__GNUC__)\n#if __GNUC__ > {newest_gcc}\n#error unsupported GNU version!\n"


def part(name, version, files, **options):
    members = {f"nvidia/cu13/{path}": data for path, data in files.items()}
    return wheel(f"nvidia-{name}", version, members, tag=TAG, **options)


def toolkit_wheels(release="13.0", newest_gcc=99):
    version = f"{release}.88"
    names = {
        "nvcc": "cuda-nvcc",
        "crt": "cuda-crt",
        "nvvm": "nvvm",
        "cccl": "cuda-cccl",
        "cudart": "cuda-runtime",
    }
    extras = [f"nvidia-{name}=={version}.*; extra == '{extra}'" for extra, name in names.items()]
    return [
        wheel("cuda-toolkit", f"{release}.3", {}, extras, extras=names),
        part(
            "cuda-nvcc",
            version,
            {"bin/nvcc": NVCC.format(release=release)},
            requires=["nvidia-nvvm", "nvidia-cuda-runtime", "nvidia-cuda-crt"],
            programs=["nvidia/cu13/bin/nvcc"],
        ),
        part("cuda-crt", version, {"include/crt/host_config.h": host_config(newest_gcc)}),
        part("nvvm", version, {"nvvm/libdevice/libdevice.10.bc": release}),
        part("cuda-cccl", version, {"include/cccl/cub/cub.cuh": release}),
        part(
            "cuda-runtime", version, {"include/cuda.h": CUDA_H, "lib/libcudart.so.13": cudart(13)}
        ),
    ]


def cudnn():
    files = {"include/cudnn.h": "", "lib/libcudnn.so.9": library(soname="libcudnn.so.9")}
    members = {f"nvidia/cudnn/{path}": data for path, data in files.items()}
    return wheel("nvidia-cudnn-cu13", "9.24", members, tag=TAG)


def serve_archives(w, label="12.0.1", more=None):
    """Returns the server, which `w` then has as its mirror."""
    release = label.rpartition(".")[0]
    nvcc = {
        "bin/nvcc": NVCC.format(release=release).encode(),
        "include/crt/host_config.h": host_config().encode(),
    }
    cuda_runtime = {
        "include/cuda.h": CUDA_H.encode(),
        f"lib/libcudart.so.{release}.90": cudart(12),
        "lib/libcudart.so": "libcudart.so.12",
        "lib/stubs/libcuda.so": library(soname="libcuda.so.1"),
    }
    components = {
        "cuda_nvcc": (f"{release}.93", nvcc | (more or {})),
        "cuda_cudart": (f"{release}.90", cuda_runtime),
        "cuda_cccl": (f"{release}.90", {"include/cub/cub.cuh": b""}),
        "cuda_cuobjdump": (f"{release}.90", {"bin/cuobjdump": b"#!/bin/sh\n"}),
    }
    server = w.another_server()
    server.files |= {f"/{path}": data for path, data in redist.release(label, components).items()}
    w.variables["PROVISION_INDEX_NVIDIA_REDIST_URL"] = server.url
    return server


def publish_toolkits(w):
    """PyPI's torch is for CUDA 13.0, and NVIDIA has gone on to 13.5. The host has no toolkit."""
    w.server.publish(*toolkit_wheels(), *toolkit_wheels("13.5"), wheel("ninja"), cudnn())
    w.server.publish(runtime(12), runtime(13), torch())
    libraries = ["cuda-toolkit[cudart]==13.0.3", "nvidia-cudnn-cu13"]
    w.server.publish(torch("2.14.0", "cu130", requires=libraries))
    w.server.publish(wheel("flashinfer-python", "0.7.6", requires=["torch"]))
    w.variables["CUDA_HOME"] = str(w.root / "no-toolkit")
