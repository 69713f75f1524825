"""GPU libraries other than torch, from plain names and one lock each, for a new and an old driver.

There is no GPU. nvidia-smi and libcuda are stand-ins of that driver's version, and libcuda has no
device. So a library that has all it needs, for a CUDA that the driver runs, gets as far as that.
"""

import re
import shutil
import tomllib
from pathlib import Path

import pytest

from support import corpus, real_tools
from support.wheels import library

ONNX_13, ONNX_12 = "onnxruntime-gpu[cuda,cudnn]==1.32.0", "onnxruntime-gpu[cuda,cudnn]==1.26.0"
TORCH_13, TORCH_12 = "torch==2.14.0", "torch==2.10.0"
# What the user names, and the sets of wheels that the index has.
STACKS = {
    # With no device, CUPTI 13.2 crashes when it is asked for its version.
    "jax": [("jax[cuda13]", "nvidia-cuda-cupti>=13.5"), ("jax[cuda12]",)],
    "cupy": [("cupy-cuda13x[ctk]",), ("cupy-cuda12x[ctk]",)],
    "onnxruntime-gpu": [(ONNX_13,), (ONNX_12,), ("onnxruntime",)],
    "tensorflow": [("tensorflow[and-cuda]",)],
    "cudf": [("cudf-cu13",), ("cudf-cu12",)],
    "torch jax": [(TORCH_13, "jax[cuda13]"), (TORCH_12, "jax[cuda12]")],
    "torch onnxruntime-gpu": [(TORCH_13, ONNX_13), (TORCH_12, ONNX_12)],
    "torch tensorflow": [
        (TORCH_13,),
        (TORCH_12, "tensorflow[and-cuda]==2.20.0"),
        ("setuptools<81",),
    ],
}
HOSTS = [("NVIDIA H100, 9.0, 580.65.06", 13000), ("NVIDIA A100-SXM4-80GB, 8.0, 550.127.05", 12040)]
# CUPTI's error 2 is CUPTI_ERROR_INVALID_DEVICE.
NO_DEVICE = r"CUPTI error 2\.|CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice|no CUDA-capable device"
IDENTITY = """from onnxruntime.datasets import get_example
import onnxruntime
session = onnxruntime.InferenceSession(get_example("mul_1.onnx"), providers=["%sExecutionProvider"])
"""
# Each loads the library's GPU code with all that it opens, in its own way.
LOADS = {
    "torch": "import torch; assert torch.version.cuda",
    "jax": """import importlib, jax, jax_plugins, os
(name,) = os.listdir(jax_plugins.__path__[0])
plugin = importlib.import_module(f"jax_plugins.{name}")
plugin._load_nvidia_libraries()
plugin._import_extensions()
for library in "cuda_runtime cudnn cufft cublas cusolver".split():
    assert getattr(plugin.cuda_versions, f"{library}_get_version")() > 0, library
__import__("ctypes").CDLL(str(plugin._get_library_path()))
""",
    "cupy": """import cupy
from cupy_backends.cuda.libs import cublas, curand, cusolver, cusparse, nvrtc
assert nvrtc.getVersion()
""",
    "onnxruntime-gpu": IDENTITY % "CUDA"
    + "assert 'libcublas' in open('/proc/self/maps').read()\n"
    + "__import__('ctypes').CDLL('libcudnn.so.9')",
    "tensorflow": """import ctypes, tensorflow
framework = ctypes.CDLL(tensorflow.sysconfig.get_lib() + "/libtensorflow_framework.so.2")
framework._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv(ctypes.create_string_buffer(64))
loaded = open("/proc/self/maps").read()
for name in "cudart cublas cufft cusolver cusparse cudnn".split():
    assert f"/lib/lib{name}.so" in loaded, name
""",
    "cudf": "import cudf; assert 'libcudf.so' in open('/proc/self/maps').read()",
}
ON_THE_CPU = {
    "jax": "import jax.numpy; assert jax.numpy.arange(4).sum() == 6",
    "onnxruntime-gpu": IDENTITY % "CPU"
    + "assert session.run(None, {'X': [[1.0, 2.0]] * 3})[0][0][1] == 4",
    "tensorflow": "import tensorflow; assert tensorflow.reduce_sum([1, 2]) == 3",
}


def stand_in_driver(folder, line, cuda):
    """It has every function of the toolkit's stub."""
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on PATH")
    stub = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64/stubs/libcuda.so"
    names = set(re.findall(r" T (cu\w+)", real_tools.run("nm", "-D", stub).stdout))
    names -= {"cuDriverGetVersion", "cuGetProcAddress_v2", "cuGetErrorName", "cuGetErrorString"}
    source = f"""#include <dlfcn.h>
        extern "C" {{
        int cuDriverGetVersion(int* version) {{ *version = {cuda}; return 0; }}
        int cuGetErrorName(int, const char** text) {{ *text = "CUDA_ERROR_NO_DEVICE"; return 0; }}
        int cuGetErrorString(int, const char** text) {{ *text = "no CUDA-capable device"; return 0; }}
        {" ".join(f"int {name}() {{ return 100; }}" for name in sorted(names))}
        int cuGetProcAddress_v2(const char* name, void** found, int, long, int* status) {{
          *found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
          if (!__builtin_strcmp(name, "cuGetProcAddress")) *found = (void*)cuGetProcAddress_v2;
          if (status) *status = !*found;
          return 0;
        }} }}"""
    folder.mkdir(exist_ok=True)
    (folder / "libcuda.so.1").write_bytes(library(source, "libcuda.so.1"))
    (folder / "nvidia-smi").write_text(f'#!/bin/sh\necho "0, GPU-a, {line}"\n')
    (folder / "nvidia-smi").chmod(0o755)
    return {"PATH": f"{folder}:/usr/bin:/bin"}


def run_python(project, code):
    result = project.run(
        real_tools.BINARY, "run", "--cache-dir", project.cache, "python", "-c", code
    )
    return result.stdout + result.stderr


@pytest.mark.parametrize("stack", STACKS)
def test_plain_names_serve_a_new_driver_an_old_one_and_the_cpu(project, stack):
    names = stack.split()
    for wheels in STACKS[stack]:
        project.index.add(corpus.wheels(*wheels))
    project.variables["PROVISION_INDEX_PYTORCH_URL"] = f"{project.index.base}/whl"
    project.hide_cuda_toolkit()
    # The probe goes by nvidia-smi alone, and only the packages get this libcuda.
    driver = project.folder.parent / "driver"
    project.write("wheels.toml", f'[env]\nLD_LIBRARY_PATH = "{driver}"\n')
    project.provision("add", *names)
    project.provision("lock")
    lock = (project.folder / "wheels.lock").read_text()

    for line, cuda in HOSTS:
        project.variables |= stand_in_driver(driver, line, cuda)
        applied = project.provision("apply")
        print(f"\n{stack} on {line}: {applied['row']}, {applied['key']}\n{applied['log']}")
        major = 12 if "tensorflow" in names else cuda // 1000
        assert f"cu{major}" in applied["key"]
        assert len(applied["imported"]) == len(names)
        (row,) = [row for row in tomllib.loads(lock)["row"] if row["name"] == applied["row"]]
        assert {*re.findall(r"-cu(?:da)?(1\d)", " ".join(p["name"] for p in row["package"]))} == {
            str(major)
        }

        (asked,) = [each for each in applied["findings"] if each["severity"] != "note"]
        assert asked["kind"] == "gpu-unused" and re.search(NO_DEVICE, asked["message"])
        for name in names:
            said = asked["message"] + run_python(project, LOADS[name])
            assert not re.search("insufficient|cannot open shared", said, re.I), said
        assert project.provision("doctor", "--env", project.env)["ok"]

    # The index has no torch for the CPU, so those stacks have no such row.
    if stack in ON_THE_CPU:
        assert project.provision("apply", "--gpu", "none")["row"].endswith("/cpu")
        assert not [name for name in project.versions() if name.startswith("nvidia")]
        run_python(project, ON_THE_CPU[stack])
    project.provision("lock", "--check")


def test_doctor_moves_jax_to_the_cuda_that_the_driver_runs(project):
    for wheels in STACKS["jax"]:
        project.index.add(corpus.wheels(*wheels))
    project.hide_cuda_toolkit()
    project.run(real_tools.python(), "-m", "venv", "--without-pip", project.env)
    project.run(
        real_tools.uv(),
        "pip",
        "install",
        "--no-cache",
        "--index-url",
        project.index.url,
        "jax[cuda13]",
    )
    driver = project.folder.parent / "driver"
    stand_in_driver(driver, *HOSTS[1])
    project.variables["LD_LIBRARY_PATH"] = str(driver)
    host = ("--env", project.env, "--gpu", "a100", "--driver", "550.127.05")
    runtime = "import ctypes, glob; print(ctypes.CDLL(glob.glob('.venv/**/libcudart.so.%d', recursive=True)[0]).cudaFree(None))"
    assert project.python(runtime % 13).stdout.strip() == "35"  # cudaErrorInsufficientDriver

    findings = project.provision("doctor", *host, codes=(3,))["findings"]
    assert ("jax-cuda13-pjrt", "old-driver") in [
        (each["package"], each["kind"]) for each in findings
    ]
    fixed = project.provision("doctor", "--fix", "--yes", *host)
    print(fixed["fix"])
    assert fixed["fix"]["done"] and "jax-cuda13-plugin" not in project.versions()
    assert project.python(runtime % 12).stdout.strip() == "100"  # cudaErrorNoDevice
    run_python(project, LOADS["jax"])
