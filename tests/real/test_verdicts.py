"""`doctor`'s verdict against a real import, for working stacks and for ones broken on purpose.

uv makes the environments, and the machine's CUDA toolkit is hidden. Run with -s to see the tables.
"""

import os
import re
import shutil
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions

import pytest

from support import corpus, real_tools

STACKS = {
    "vLLM": corpus.VLLM,
    "SGLang": corpus.SGLANG,
    "Others": tuple(
        """onnxruntime-gpu cupy-cuda12x jax[cuda12] opencv-python pandas scikit-learn scikit-image
        matplotlib h5py lxml shapely polars duckdb xgboost lightgbm ctranslate2 faiss-cpu
        psycopg-binary bcrypt pynacl greenlet sqlalchemy statsmodels numexpr ujson lz4 brotli
        pycryptodome""".split()
    ),
}
GPU = ("--gpu", "h100", "--driver", "580.65")
NVIDIA_LIBRARY = r"nvidia_(?!cudnn_frontend|cutlass).*manylinux"
# What the binaries show. An import can fail for other reasons too, such as there being no GPU.
LOADER_ERROR = re.compile(
    "undefined symbol|cannot open shared object|version `.*' not found|compiled using NumPy 1"
)
# No binary links this part of the driver. A module opens it by name when it runs.
OPENED_BY_NAME = re.compile(r"libnvidia-encode\.so\S*: cannot open")
# A package with no Python code works if the loader takes one of its libraries.
LOAD_ONE = """
import ctypes, sys
for path in sys.argv[1:]:
    try:
        ctypes.CDLL(path)
        sys.exit(0)
    except OSError as error:
        print(error, file=sys.stderr)
sys.exit(1)
"""


@pytest.fixture(scope="module")
def machine(shared_project):
    shared_project.hide_cuda_toolkit()
    shared_project.variables["PYTHONDONTWRITEBYTECODE"] = ""
    return shared_project


@pytest.fixture(scope="module")
def tally():
    counts = Counter()
    yield counts
    print("\n" + "\n".join(f"{count:4} {what}" for what, count in sorted(counts.items())))


def install(project, wheels, afresh=True):
    uv = [real_tools.uv(), "--cache-dir", project.cache / "installer", "-q"]
    if afresh:
        shutil.rmtree(project.env, ignore_errors=True)
        project.run(*uv, "venv", "-p", real_tools.python(), project.env)
    project.run(*uv, "pip", "install", "--no-deps", "--no-index", "-p", project.env, *wheels)
    return real_tools.site_packages(project.env)


def findings_of(project, *options):
    return project.provision("doctor", "--no-import", "--env", project.env, *options, codes=(0, 3))[
        "findings"
    ]


def libraries_of(distribution):
    return [file for file in distribution.files if re.search(r"\.so(\.|$)", file.name)]


def modules_of(distribution):
    """The shallowest packages with code in them, or else the top-level modules."""
    inits = [f for f in distribution.files if f.name == "__init__.py" and f.size]
    inits = [f for f in inits if all(part.isidentifier() for part in f.parts[:-1])]
    inits = [f for f in inits if not f.parts[0].startswith(("_", "test", "example", "doc"))]
    depth = min((len(f.parts) for f in inits), default=0)
    packages = [".".join(f.parts[:-1]) for f in inits if len(f.parts) == depth]
    tops = [f.name.split(".")[0] for f in libraries_of(distribution) if len(f.parts) == 1]
    return packages or tops


def try_for_real(project, distribution, folders):
    """What went wrong; empty if nothing did."""
    if modules := modules_of(distribution):
        result = project.python(f"import {', '.join(modules)}", codes=())
    else:
        paths = [file.locate() for file in libraries_of(distribution)]
        command = [project.env / "bin/python", "-I", "-c", LOAD_ONE, *paths]
        result = project.run(*command, codes=(), LD_LIBRARY_PATH=folders)
    return "" if result.returncode == 0 else result.stderr or f"exit status {result.returncode}"


def has_lost_gpu_code(project, site, finding):
    """A GPU library imports without that code, so it is judged by loading the file."""
    if finding["kind"] != "gpu-unused":
        return False
    load = f"import ctypes; ctypes.CDLL('{site / finding['file']}')"
    return "cannot open shared object file" in project.python(load, codes=()).stderr


@pytest.fixture(scope="module")
def judged():
    """The stacks share many packages, and each is imported again only if it is called broken."""
    return set()


@pytest.mark.parametrize("stack", STACKS)
def test_no_working_package_is_broken_and_no_failure_is_missed(machine, tally, judged, stack):
    machine.start_afresh()  # The stacks together would take tens of GB.
    site = install(machine, corpus.wheels(*STACKS[stack]))
    findings = findings_of(machine) + findings_of(machine, *GPU)
    folders = ":".join(map(str, site.glob("nvidia/*/lib")))
    packages = {
        re.sub(r"[-_.]+", "-", each.name).lower(): each
        for each in distributions(path=[str(site)])
        if libraries_of(each)
    }
    accused = {finding["package"] for finding in findings if finding["severity"] == "broken"}
    names = [name for name in packages if name not in judged or name in accused]
    again = judged & set(names)
    judged.update(names)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = pool.map(lambda name: try_for_real(machine, packages[name], folders), names)

    wrong = []
    for name, failure in zip(names, failures, strict=True):
        own = [finding for finding in findings if finding["package"] == name]
        broken = [
            finding["message"]
            for finding in own
            if finding["severity"] == "broken" and not has_lost_gpu_code(machine, site, finding)
        ]
        if not failure:
            tally["real packages import"] += name not in again
            wrong += [f"falsely broken: {message}" for message in broken]
            continue
        in_binaries = bool(LOADER_ERROR.search(failure)) and not OPENED_BY_NAME.search(failure)
        tally[f"real packages fail, {'in the loader' if in_binaries else 'elsewhere'}"] += (
            name not in again
        )
        print(f"{name}: {failure.strip().splitlines()[-1]}\n   ", [f["severity"] for f in own])
        if in_binaries and not any(f["severity"] != "note" for f in own):
            wrong.append(f"missed: {name}: {failure}")
    assert wrong == []


def test_nvidias_libraries_are_accepted_as_pins(machine, tally):
    wheels = [
        wheel for wheel in corpus.wheels(*corpus.VLLM) if re.match(NVIDIA_LIBRARY, wheel.name)
    ]
    machine.index.add(wheels)
    machine.write("wheels.toml", "".join(real_tools.pin(wheel, deps=False) for wheel in wheels))
    machine.start_afresh()
    for gpu in ("a100", "h100", "b200"):
        applied = machine.provision("apply", "--gpu", gpu, "--driver", "580.65", "--strict")
        assert applied["warnings"] == []
    tally["of NVIDIA's libraries are accepted as pins"] += len(wheels)


def foreign(requirement, **target):
    """A wheel for another Python or machine, as when an environment is copied."""

    def make(project):
        site = install(project, corpus.wheels(requirement))
        (own,) = corpus.wheels(requirement, deps=False)
        for name in zipfile.ZipFile(own).namelist():
            if not name.endswith("/"):
                (site / name).unlink(missing_ok=True)
        (other,) = corpus.wheels(requirement, deps=False, **target)
        zipfile.ZipFile(other).extractall(site)

    return make


def damaged(requirement, pattern, keep=None):
    """With a library deleted, and struck from RECORD, or with only its first bytes kept."""

    def make(project):
        site = install(project, corpus.wheels(requirement))
        path = min(site.glob(pattern))
        start = path.read_bytes()[:keep]
        path.unlink()  # It is a hard link into uv's cache.
        if keep:
            path.write_bytes(start)
            return
        for record in site.glob("*.dist-info/RECORD"):
            kept = [line for line in record.read_text().splitlines() if path.name not in line]
            record.unlink()
            record.write_text("\n".join(kept))

    return make


def replaced(base, *newcomers, without=None):
    def make(project):
        wheels = [w for w in corpus.wheels(*base) if not (without and w.name.startswith(without))]
        install(project, wheels)
        if newcomers:
            install(project, corpus.wheels(*newcomers, deps=False), afresh=False)

    return make


def with_numpy_2(requirement):
    return replaced((requirement, "numpy<2"), "numpy==2.2.6")


TORCH = ("torch==2.14.0", "numpy", "pillow")
TORCH_2_7 = ("torch==2.7.1", "numpy")
# What is done, and the code that must then fail.
BROKEN = {
    "NumPy 2: pandas": (with_numpy_2("pandas==2.1.4"), "import pandas"),
    "NumPy 2: scipy": (with_numpy_2("scipy==1.11.4"), "import scipy.sparse"),
    "NumPy 2: pyarrow": (with_numpy_2("pyarrow==14.0.2"), "import pyarrow"),
    "NumPy 2: OpenCV": (with_numpy_2("opencv-python-headless==4.9.0.80"), "import cv2"),
    "NumPy 2: h5py": (with_numpy_2("h5py==3.10.0"), "import h5py"),
    "NumPy 2: matplotlib": (with_numpy_2("matplotlib==3.7.2"), "import matplotlib"),
    "NumPy 2: shapely": (with_numpy_2("shapely==2.0.1"), "import shapely"),
    "NumPy 2: numexpr": (with_numpy_2("numexpr==2.8.7"), "import numexpr"),
    "NumPy 2: bottleneck": (with_numpy_2("bottleneck==1.3.7"), "import bottleneck"),
    "Python: numpy": (foreign("numpy==2.2.6", python="3.10"), "import numpy"),
    "Python: orjson": (foreign("orjson==3.10.18", python="3.12"), "import orjson"),
    "Python: pillow": (foreign("pillow==11.2.1", python="3.12"), "import PIL.Image"),
    "Python: regex": (foreign("regex==2024.11.6", python="3.10"), "import regex"),
    "Python: lxml": (foreign("lxml==5.4.0", python="3.12"), "import lxml.etree"),
    "Python: rpds": (foreign("rpds-py==0.25.1", python="3.12"), "import rpds"),
    "Python: cffi": (foreign("cffi==1.17.1", python="3.10"), "import _cffi_backend"),
    "Python: msgspec": (foreign("msgspec==0.19.0", python="3.12"), "import msgspec"),
    "machine: numpy": (foreign("numpy==2.2.6", machine="aarch64"), "import numpy"),
    "machine: bcrypt": (foreign("bcrypt==4.3.0", machine="aarch64"), "import bcrypt"),
    "machine: safetensors": (
        foreign("safetensors==0.5.3", machine="aarch64"),
        "import safetensors",
    ),
    "library: numpy": (damaged("numpy==2.2.6", "numpy.libs/*openblas*"), "import numpy"),
    "library: pillow": (damaged("pillow==11.2.1", "pillow.libs/libtiff*"), "import PIL.Image"),
    "library: h5py": (damaged("h5py==3.13.0", "h5py.libs/libhdf5-*"), "import h5py"),
    "library: pyzmq": (damaged("pyzmq==26.4.0", "pyzmq.libs/libsodium*"), "import zmq"),
    "library: pyarrow": (damaged("pyarrow==20.0.0", "pyarrow/libarrow.so*"), "import pyarrow"),
    "library: shapely": (damaged("shapely==2.1.1", "shapely.libs/libgeos-*"), "import shapely"),
    "cut: numpy": (damaged("numpy==2.2.6", "numpy/_core/_multiarray_um*", 9000), "import numpy"),
    "cut: orjson": (damaged("orjson==3.10.18", "orjson/*.so", 9000), "import orjson"),
    "cut: regex": (damaged("regex==2024.11.6", "regex/*.so", 9000), "import regex"),
    "cut: bcrypt": (damaged("bcrypt==4.3.0", "bcrypt/*.so", 9000), "import bcrypt"),
    "cut: OpenBLAS": (damaged("numpy==2.2.6", "numpy.libs/*openblas*", 9000), "import numpy"),
    "cut: libzmq": (damaged("pyzmq==26.4.0", "pyzmq.libs/libzmq*", 9000), "import zmq"),
    "torch: torchvision 0.22": (replaced(TORCH, "torchvision==0.22.1"), "import torchvision"),
    "torch: torchvision 0.17": (replaced(TORCH, "torchvision==0.17.2"), "import torchvision"),
    "torch: torchaudio 2.7": (replaced(TORCH, "torchaudio==2.7.1"), "import torchaudio"),
    "torch: torchaudio 2.2": (replaced(TORCH, "torchaudio==2.2.2"), "import torchaudio"),
    "system: no FFmpeg": (replaced((*TORCH_2_7, "torchcodec==0.4.0")), "import torchcodec"),
    "CUDA: an older NCCL": (replaced(TORCH, "nvidia-nccl-cu12==2.21.5"), "import torch"),
    "CUDA: no cuDNN": (replaced(TORCH, without="nvidia_cudnn"), "import torch"),
    "CUDA: no cuSPARSELt": (replaced(TORCH, without="nvidia_cusparselt"), "import torch"),
    "CUDA: no nvJitLink": (replaced(TORCH, without="nvidia_nvjitlink"), "import torch"),
}
# These are about metadata, which would give the fault away without a look at the binaries.
NOT_FROM_BINARIES = {"missing-requirement", "unmet-requirement", "mixed-cuda", "missing-files"}


@pytest.mark.parametrize("case", BROKEN)
def test_an_environment_that_was_broken_on_purpose_is_found_out(machine, tally, case):
    make, code = BROKEN[case]
    make(machine)
    assert machine.python(code, codes=()).returncode != 0
    findings = [f for f in findings_of(machine) if f["kind"] not in NOT_FROM_BINARIES]
    assert findings and findings[0]["severity"] != "note"
    print(f"{case}: {findings[0]['severity']}: {findings[0]['message']}")
    tally[f"broken environments are called {findings[0]['severity']}"] += 1


def test_what_works_passes_a_real_load(machine):
    """torchaudio preloads a library for one of its modules, and blackd needs an extra."""
    install(machine, corpus.wheels(*TORCH_2_7, "torchaudio==2.7.1", "black"))
    tried = machine.provision("doctor", "--env", machine.env, "--import")["tried"]
    assert {"import black", "libraries of torchaudio"} <= set(tried)
