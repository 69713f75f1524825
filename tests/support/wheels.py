"""Small wheels, with libraries that a real compiler and linker made."""

import base64
import functools
import hashlib
import io
import struct
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

PY = f"{sys.version_info.major}.{sys.version_info.minor}"
CP = "cp" + PY.replace(".", "")
NATIVE = f"{CP}-{CP}-linux_x86_64"
MANYLINUX = f"{CP}-{CP}-manylinux_2_28_x86_64"
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")


@dataclass
class Wheel:
    name: str
    file: str
    data: bytes

    @property
    def sha256(self):
        return hashlib.sha256(self.data).hexdigest()


def wheel(
    name,
    version="1.0",
    files=None,
    requires=(),
    tag="py3-none-any",
    local="",
    info=None,
    record=None,
    extras=(),
    programs=(),
):
    module = name.replace("-", "_")
    dist_info = f"{module}-{version}.dist-info"
    members = dict(
        {f"{module}/__init__.py": f"VERSION = {version!r}\n"} if files is None else files
    )
    members[f"{dist_info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Provides-Extra: {extra}\n" for extra in extras)
        + "".join(f"Requires-Dist: {line}\n" for line in requires)
    )
    pure = str(tag.endswith("any")).lower()
    members[f"{dist_info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: {pure}\nTag: {tag}\n"
    members.update({f"{dist_info}/{path}": text for path, text in (info or {}).items()})
    members = {
        path: data.encode() if isinstance(data, str) else data for path, data in members.items()
    }
    rows = []
    for path, data in members.items():
        digest = hashlib.sha256((record or {}).get(path, data)).digest()
        rows.append(
            f"{path},sha256={base64.urlsafe_b64encode(digest).decode().rstrip('=')},{len(data)}\n"
        )
    members[f"{dist_info}/RECORD"] = ("".join(rows) + f"{dist_info}/RECORD,,\n").encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in members.items():
            entry = zipfile.ZipInfo(path)
            if path in programs:
                entry.external_attr = 0o100755 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, 1)
    return Wheel(name, f"{module}-{version}{local}-{tag}.whl", buffer.getvalue())


def fatbin(targets, isa=(8, 7), zstd=False):
    """One container. A target is "90", "90a", "100f" or "ptx90"."""
    entries = b""
    for target in targets:
        ptx = target.startswith("ptx")
        flags = {"a": 0x100000, "f": 0x200000}.get(target[-1], 0) | (0x8000 if zstd else 0)
        number = int(target.removeprefix("ptx").rstrip("af"))
        entries += struct.pack(
            "<HHIQ8xHHI8xQ16x8x", 1 if ptx else 2, 0x101, 64, 8, isa[1], isa[0], number, flags
        )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


@functools.cache
def library(
    source="int unused;", soname=None, links=(), rpath=None, gpu=b"", abi=1, versions=None, flags=()
):
    """`links` are (soname, bytes) pairs; `versions` is a linker version script."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if gpu:
            (folder / "gpu").write_bytes(gpu)
            source += '\nasm(".pushsection .nv_fatbin,\\"a\\"; .balign 8; .incbin \\"gpu\\"; .popsection");'
        (folder / "a.cpp").write_text(source)
        command = [
            "c++",
            "-shared",
            "-fPIC",
            f"-D_GLIBCXX_USE_CXX11_ABI={abi}",
            "a.cpp",
            "-o",
            "out",
            "-L.",
            "-Wl,--no-as-needed",
            *flags,
        ]
        for name, data in links:
            (folder / name).write_bytes(data)
            command.append(f"-l:{name}")
        command += [f"-Wl,-soname,{soname}"] if soname else []
        command += [f"-Wl,-rpath,{rpath}"] if rpath else []
        if versions:
            (folder / "map").write_text(versions)
            command.append("-Wl,--version-script=map")
        subprocess.run(command, cwd=folder, check=True)
        return (folder / "out").read_bytes()


def module(name, start="", declarations="", flags=(), **build):
    """An extension module that runs the C++ in `start` when it is imported."""
    source = f"""#include <Python.h>
        extern "C" {{ {declarations} }}
        static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}"}};
        PyMODINIT_FUNC PyInit_{name}() {{ {start}; return PyModule_Create(&definition); }}"""
    return library(source, flags=("-I" + sysconfig.get_path("include"), *flags), **build)


def native(name, binary, code="from . import core", files=None, version="1.0", **options):
    """A package whose `core` is this extension module."""
    members = {f"{name}/__init__.py": code, f"{name}/core{SUFFIX}": binary, **(files or {})}
    return wheel(name, version, members, tag=MANYLINUX, **options)


def numpys():
    """Only NumPy 1 lets a module start its C interface by the old name."""
    return [
        wheel("numpy", version, {"numpy/__init__.py": "", "numpy/core/_multiarray_umath.py": code})
        for version, code in [("1.26.4", "_ARRAY_API = 1"), ("2.2.0", "")]
    ]


START_NUMPY_1 = """PyObject* api = PyImport_ImportModule("numpy.core._multiarray_umath");
    if (!api || !PyObject_GetAttrString(api, "_ARRAY_API")) return nullptr"""


def for_numpy_1(name):
    return native(name, module("core", START_NUMPY_1), requires=["numpy"])


def needing(soname):
    return (soname, library(soname=soname))


def torch_api(version):
    """Like the real one, `check` changes its signature between minor versions."""
    line = "unsigned" if tuple(map(int, version.split(".")[:2])) >= (2, 10) else "int"
    return (
        f"#include <iosfwd>\n#include <bits/stringfwd.h>\nnamespace c10 {{ int check({line}); int fail(const std::string&); }}\n",
        line,
    )


def cudart(major):
    return library('extern "C" int cudaFree() { return 0; }', f"libcudart.so.{major}")


def runtime(major):
    return wheel(
        f"nvidia-cuda-runtime-cu{major}",
        f"{major}.0",
        {f"nvidia/cu{major}/lib/libcudart.so.{major}": cudart(major)},
        tag="py3-none-manylinux_2_17_x86_64",
    )


def libc10(version, abi):
    header, line = torch_api(version)
    return library(
        header
        + f"int c10::check({line}) {{ return 7; }} int c10::fail(const std::string&) {{ return 0; }}",
        "libc10.so",
        abi=abi,
    )


def torch(
    version="2.10.0",
    variant="cu128",
    local=False,
    abi=1,
    targets=("75", "80", "90", "100", "120"),
    requires=(),
    tag=f"{CP}-{CP}-manylinux_2_28_x86_64",
):
    major = variant[2:4] if variant.startswith("cu") else None
    links = [("libc10.so", libc10(version, abi))]
    cuda = repr(f"{major}.{variant[4]}" if major else None)
    files = {
        "torch/__init__.py": "import ctypes, os\nfrom .version import __version__\nctypes.CDLL(os.path.dirname(__file__) + '/_C.so')\n",
        "torch/version.py": f"from typing import Optional\n__version__ = '{version}+{variant}'\ncuda: Optional[str] = {cuda}\n",
        "torch/lib/libc10.so": links[0][1],
    }
    if major:
        links.append(
            (
                "libtorch_cuda.so",
                library(
                    soname="libtorch_cuda.so",
                    links=((f"libcudart.so.{major}", cudart(major)),),
                    rpath=f"$ORIGIN/../../nvidia/cu{major}/lib",
                    gpu=fatbin(targets),
                ),
            )
        )
        files["torch/lib/libtorch_cuda.so"] = links[1][1]
        requires = [f"nvidia-cuda-runtime-cu{major}=={major}.0", *requires]
    if variant.startswith("rocm"):
        # PyTorch's ROCm builds carry the runtime themselves.
        links.append(needing("libamdhip64.so"))
        files["torch/lib/libamdhip64.so"] = links[1][1]
        files["torch/version.py"] += f"hip: Optional[str] = '{variant[4:]}.43482-0f2d60242'\n"
    files["torch/_C.so"] = library(links=tuple(links), rpath="$ORIGIN/lib")
    return wheel("torch", version + (f"+{variant}" if local else ""), files, requires, tag)


def kernel(torch="2.10.0", cuda=12, targets=("80", "90"), abi=1, links=(), gpu=None, source=""):
    header, _ = torch_api(torch)
    source = (
        header
        + source
        + '\nextern "C" int answer() { return c10::check(1) * 6; } int no(const std::string& s) { return c10::fail(s); }'
    )
    links = (
        ("libc10.so", libc10(torch, abi)),
        *links,
        *([(f"libcudart.so.{cuda}", cudart(cuda))] if cuda else []),
    )
    return library(source, links=links, gpu=gpu or (fatbin(targets) if cuda else b""), abi=abi)


def extension(
    name="ext", version="1.0", local="", files=None, requires=("torch",), tag=NATIVE, **build
):
    module = name.replace("-", "_")
    loader = "import os, torch\nfrom ctypes import pydll\nanswer = pydll[os.path.dirname(__file__) + '/_C.so'].answer\n"
    return wheel(
        name,
        version,
        {f"{module}/__init__.py": loader, f"{module}/_C.so": kernel(**build), **(files or {})},
        requires,
        tag,
        local,
    )


def sdist(name, version, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return Wheel(name, f"{name}-{version}.tar.gz", buffer.getvalue())


@functools.cache
def installed(name):
    """A package of the test environment, repacked, for builds to use."""
    from importlib.metadata import distribution

    found = distribution(name)
    paths = [
        path for path in found.files if "__pycache__" not in path.parts and path.parts[0] != ".."
    ]
    files = {
        str(path): path.read_binary() for path in paths if not path.parts[0].endswith(".dist-info")
    }
    return wheel(
        name,
        found.version,
        files,
        info={"entry_points.txt": found.read_text("entry_points.txt") or ""},
    )
