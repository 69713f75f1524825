"""A real CUDA extension goes from source to a published wheel that another machine installs."""

import functools
import shutil
import threading
import tomllib
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import corpus, real_tools

ROWS = {12: ("torch2.10.0+cu128", corpus.TORCH_2_10), 13: ("torch2.11.0+cu130", corpus.TORCH_2_11)}
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="tiny-kernels",
    version="1.0",
    install_requires=["torch"],
    ext_modules=[CUDAExtension("tiny_kernels", ["module.cpp", "kernel.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
"""
KERNEL = """
__global__ void scale(float* values, float by) { values[threadIdx.x] *= by; }
void launch(float* values) { scale<<<1, 32>>>(values, 2); }
"""
# One small header gives a real torch symbol; torch/extension.h would take minutes to compile.
MODULE = """
#include <Python.h>
#include <c10/core/DeviceType.h>

static PyObject* device(PyObject*, PyObject*) {
  return PyUnicode_FromString(c10::DeviceTypeName(c10::DeviceType::CUDA, true).c_str());
}
static PyMethodDef methods[] = {{"device", device, METH_NOARGS, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tiny_kernels", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_tiny_kernels() { return PyModule_Create(&definition); }
"""


@pytest.fixture
def shelf(tmp_path):
    """A folder, and the URL at which it is served."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield tmp_path, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_built_and_published_extension_installs_from_a_clean_cache(project, nvcc_major, shelf):
    key, stack = ROWS[nvcc_major]
    project.index.add(corpus.wheels(*stack))
    project.index.add(corpus.wheels("setuptools==81.0.0", "wheel==0.45.1", "ninja==1.11.1.3"))
    for name, text in {"setup.py": SETUP, "kernel.cu": KERNEL, "module.cpp": MODULE}.items():
        project.write(f"kernels/{name}", text)
    project.write("wheels.toml", '[build.tiny-kernels]\nsource = "kernels"\n' + real_tools.row(key))

    (built,) = project.provision("build", "tiny-kernels", "--gpu", "a100", "--gpu", "h100")["built"]

    found = project.provision("inspect", built["path"])
    assert (found["cubin"], found["ptx"]) == (["80", "90"], [])
    assert found["libraries"][0]["torch_imports"] > 0

    folder, url = shelf
    project.provision("publish", "--to", folder, "--base-url", url)
    (pin,) = tomllib.loads((project.folder / "wheels.toml").read_text())["wheels"]["tiny-kernels"]
    (published,) = folder.glob("tiny-kernels/*/*.whl")
    assert pin["url"].startswith(url)
    assert pin["sha256"] == corpus.sha256(published) == built["sha256"]

    shutil.rmtree(project.folder / "wheelhouse")
    shutil.rmtree(project.folder / "kernels")
    project.start_afresh()
    assert project.provision("apply", "--gpu", "rtx5090", codes=(3,))["error"]
    assert "tiny-kernels" in project.provision("apply", "--gpu", "h100")["installed"]
    code = "import torch, tiny_kernels; print(tiny_kernels.device())"
    assert project.python(code).stdout == "cuda\n"
