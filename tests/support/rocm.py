"""Stand-ins for AMD's machines, and for what PyTorch's index has for them.

Bundles are laid out as Clang's bundler writes them, which tests/real/test_rocm.py compares. The
packages are named and require each other as those of ROCm 7.2 and 7.14 are reported to.
"""

import struct
import subprocess

from support.wheels import (
    MANYLINUX,
    libc10,
    library,
    needing,
    sdist,
    torch,
    wheel,
)

PLATFORM = "py3-none-linux_x86_64"
HIP = "libamdhip64.so.7"
OF_7_2 = "gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1151 gfx1201".split()
OF_7_14 = "gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1151 gfx1201".split()
MI300X = ("--gpu", "mi300x")


def bundle(targets):
    ids = [b"host-x86_64-unknown-linux-gnu-"]
    ids += [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in targets]
    entries = b"".join(struct.pack("<QQQ", 4096, 8, len(each)) + each for each in ids)
    return (b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(ids)) + entries).ljust(4104, b"\0")


def compressed(plain):
    frame = subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout
    return b"CCOB" + struct.pack("<HHQQ8x", 3, 1, 32 + len(frame), len(plain)) + frame


def section(name, data):
    """C++ that puts these bytes in a section."""
    numbers = ",".join(map(str, data))
    return f'\nasm(".pushsection {name},\\"a\\"; .byte {numbers}; .popsection");'


def hip_code(*targets):
    return section(".hip_fatbin", compressed(bundle(targets)))


def moved_to(path):
    """The MessagePack that says where a library's kernels have gone."""
    marker = b"\x81\xb2kpack_search_paths\x91\xd9" + bytes([len(path)]) + path.encode()
    return section(".rocm_kpack_ref", marker)


def hip_torch(version, rocm, code, requires, extras=(), bundled=True):
    links = (("libc10.so", libc10(version, 1)),)
    kernels = library(
        code,
        "libtorch_hip.so",
        links=(needing(HIP),),
        rpath="$ORIGIN:$ORIGIN/../../_rocm_sdk_core/lib",
    )
    files = {
        "torch/__init__.py": "import ctypes, os\nfrom .version import __version__\n"
        "ctypes.CDLL(os.path.dirname(__file__) + '/_C.so')\n",
        "torch/version.py": f"__version__ = '{version}+rocm{rocm}'\ncuda = None\nhip = '7.2.1'\n",
        "torch/lib/libc10.so": links[0][1],
        "torch/lib/libtorch_hip.so": kernels,
        "torch/_C.so": library(links=(*links, ("libtorch_hip.so", kernels)), rpath="$ORIGIN/lib"),
    }
    if bundled:
        files[f"torch/lib/{HIP}"] = needing(HIP)[1]
    return wheel("torch", f"{version}+rocm{rocm}", files, requires, MANYLINUX, extras=extras)


def triton(name, version="3.6.0"):
    return wheel(name, version, {"triton/__init__.py": f"NAME = {name!r}"}, tag=MANYLINUX)


def bundling_torch(version="2.13.0", targets=OF_7_2):
    return hip_torch(version, "7.2", hip_code(*targets), ["triton-rocm==3.6.0"])


def rocm_packages(version="7.14.0", targets=OF_7_14):
    """`rocm` is an sdist, whose extras require the others."""
    requires = [f"rocm-sdk-core=={version}", f"rocm-sdk-libraries=={version}; extra == 'libraries'"]
    for target in targets:
        for extra in (f"device-{target}", "device-all"):
            requires.append(f"rocm-sdk-device-{target}=={version}; extra == '{extra}'")
    extras = ["libraries", "device-all", *(f"device-{target}" for target in targets)]
    built = wheel("rocm", version, {"rocm_sdk/__init__.py": ""}, requires, extras=extras)
    backend = (
        "def build_wheel(folder, config_settings=None, metadata_directory=None):\n"
        f"    open(folder + '/{built.file}', 'wb').write({built.data!r})\n"
        f"    return {built.file!r}\n"
    )
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    yield sdist("rocm", version, {"pyproject.toml": system, "backend.py": backend})
    core = {f"_rocm_sdk_core/lib/{HIP}": needing(HIP)[1]}
    yield wheel("rocm-sdk-core", version, core, tag=PLATFORM)
    libraries = {
        f"_rocm_sdk_libraries/lib/lib{name}.so": library(
            moved_to(f"../.kpack/{name}_@GFXARCH@.kpack")
        )
        for name in ("blas", "rccl")
    }
    yield wheel("rocm-sdk-libraries", version, libraries, tag=PLATFORM)
    for target in targets:
        files = {f"_rocm_sdk_libraries/.kpack/blas_{target}.kpack": "KPAK"}
        yield wheel(f"rocm-sdk-device-{target}", version, files, tag=PLATFORM)


def packaged_torch(version="2.14.0"):
    requires = ["rocm[libraries,device-all]==7.14.0", "triton-rocm==3.6.0"]
    return hip_torch(version, "7.14", hip_code(*OF_7_14), requires, bundled=False)


def split_torch():
    """AMD's own, with its device packages. A plain `torch` requires none of them."""
    version = "2.12.0+rocm7.14.0"
    families = {"gfx942": ["gfx942"], "gfx1151": ["gfx1151", "gfx11"]}
    requires = [
        f"amd-torch-device-{name}=={version}; extra == '{extra}'"
        for target, names in families.items()
        for name in names
        for extra in (f"device-{target}", "device-all")
    ]
    extras = ["device-all", *(f"device-{target}" for target in families)]
    code = moved_to("../.kpack/torch_@GFXARCH@.kpack")
    yield hip_torch("2.12.0", "7.14.0", code, requires, extras)
    for name, file in (("gfx942", "gfx942:xnack-"), ("gfx1151", "gfx1151"), ("gfx11", "")):
        files = {f"torch/.kpack/torch_{file}.kpack" if file else "torch/lib/images.txt": "KPAK"}
        yield wheel(f"amd-torch-device-{name}", version, files, tag=PLATFORM)


def publish_rocm(w):
    """With the placeholders that PyPI has of these names."""
    w.server.publish(bundling_torch(), triton("triton-rocm"), index="whl/rocm7.2")
    w.server.publish(packaged_torch(), triton("triton-rocm"), index="whl/rocm7.14")
    w.server.publish(*rocm_packages(), index="whl/rocm7.14")
    xpu = torch("2.14.0", "xpu", local=True, requires=["triton-xpu==3.6.0"])
    w.server.publish(xpu, triton("triton-xpu"), index="whl/xpu")
    w.server.publish(wheel("rocm", "0.1.0"), wheel("rocm-sdk-core", "0.1.0"))
    w.server.publish(wheel("rocm-sdk-device-gfx942", "0.0.1.dev0"), triton("triton"))


class Machine:
    """Folders that take the place of /sys and /dev, in a mount namespace."""

    def __init__(self, w):
        self.w, self.root, self.nodes = w, w.root / "machine", 0
        for name in ("null", "urandom", "kfd"):
            self.write(f"dev/{name}")
        self.write("bus/pci/devices/0000:00:00.0/vendor", "0x8086\n")
        self.write("class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 8\nsimd_count 0\n")

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def with_amd(self, version, given=True, capability=0):
        self.nodes += 1
        minor = 127 + self.nodes
        self.write(
            f"class/kfd/kfd/topology/nodes/{self.nodes}/properties",
            f"simd_count 304\ngfx_target_version {version}\nvendor_id 4098\n"
            f"drm_render_minor {minor}\nunique_id {0xABC0 + self.nodes}\ncapability {capability}\n",
        )
        if given:
            self.write(f"dev/dri/renderD{minor}")
        return self

    def with_intel(self, device):
        self.write("class/drm/renderD200/device/vendor", "0x8086\n")
        self.write("class/drm/renderD200/device/device", f"{device}\n")
        self.write("dev/dri/renderD200")
        return self

    def with_nvidia_card(self):
        self.write("bus/pci/devices/0000:01:00.0/vendor", "0x10de\n")
        self.write("bus/pci/devices/0000:01:00.0/class", "0x030000\n")
        return self

    def options(self, **variables):
        """For `World.run`. The program runs with no privilege, so that modes count."""
        self.w.in_mounts("true")
        script = f"""cd {self.root}
            mount --bind class /sys/class; mount --bind bus /sys/bus
            mount --bind /dev/null dev/null; mount --bind /dev/urandom dev/urandom
            mount --rbind dev /dev; cd "$OLDPWD"
            exec setpriv --bounding-set=-all --inh-caps=-all "$@"
        """
        prefix = ["unshare", "-rm", "sh", "-ec", script, "sh"]
        return {"prefix": prefix, "env": {"PROVISION_HOST": "", **variables}}
