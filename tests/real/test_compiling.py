"""Real kernels compile in a root that has g++, and no CUDA toolkit or driver."""

import functools
import json
import os
import re
import shutil
import subprocess
import tarfile
import threading
import time
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import corpus, real_tools, redist, roots

pytestmark = roots.needs_root

LOAD_INLINE = """
import ctypes
from torch.utils.cpp_extension import load_inline
kernel = '''
#include <ATen/cuda/CUDAContext.h>
__global__ void twice(float* values) { values[threadIdx.x] *= 2; }
int64_t launch(torch::Tensor values) {
  if (values.is_cuda())
    twice<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(values.data_ptr<float>());
  return values.numel();
}'''
module = load_inline("twice", "int64_t launch(torch::Tensor values);", kernel, functions="launch")
import torch
assert module.launch(torch.ones(5)) == 5
print(module.__file__)
"""
FLASHINFER = """
from flashinfer.jit.quantization import gen_quantization_module
module = gen_quantization_module()
module.build(verbose=False)
print(module.jit_library_path)
"""
# conda-forge repacks NVIDIA's archives. These are the packages of each, as it splits them.
COMPONENTS = {
    "cuda_nvcc": "cuda-nvcc-tools cuda-nvvm-tools cuda-nvvm-impl cuda-crt-tools"
    " cuda-crt-dev_linux-64 cuda-nvcc-dev_linux-64",
    "cuda_cudart": "cuda-cudart-dev_linux-64 cuda-cudart_linux-64 cuda-cudart-static_linux-64"
    " cuda-driver-dev_linux-64",
    "cuda_cccl": "cuda-cccl_linux-64",
    "cuda_cuobjdump": "cuda-cuobjdump",
}
# conda-forge's names its own folders. NVIDIA's finds all from where nvcc is.
PROFILE = b"""TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
LD_LIBRARY_PATH += $(TOP)/lib:
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/$(_TARGET_DIR_)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/$(_TARGET_DIR_)/lib$(_TARGET_SIZE_)/stubs" "-L$(TOP)/$(_TARGET_DIR_)/lib$(_TARGET_SIZE_)"
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare") / "root"
    with roots.bare(folder, "bookworm", "g++", "git", "python3-dev") as made:
        yield made


@pytest.fixture
def bare(project, root):
    tools = {real_tools.BINARY.parent, Path(real_tools.uv()).parent}
    project.wrapper = roots.sharing(root, real_tools.BINARY, project.folder.parent, *tools)
    project.interpreter = f"/usr/bin/python{corpus.PYTHON}"
    project.variables = {
        "PATH": roots.PATH,
        "HOME": project.folder.parent,
        "CUDA_HOME": "",
        "CUDA_PATH": "",
        "PROVISION_NO_DEFAULT_SOURCES": "1",
        "PROVISION_INDEX_PYTORCH_URL": f"{project.index.base}/whl",
    }
    absent = "! command -v nvcc && ! command -v ninja && ! ls /usr/local/cuda*"
    project.run("sh", "-c", f"command -v g++ && {absent} && ! ldconfig -p | grep libcuda")
    project.index.add(corpus.wheels("setuptools==81.0.0", "wheel", "ninja", "packaging", "psutil"))
    return project


@pytest.fixture
def served(tmp_path):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def compiled_by(project, code):
    """The GPU code in the library whose path the script prints."""
    command = [real_tools.BINARY, "run", *project.options(), "python", "-c", code]
    targets = {"TORCH_CUDA_ARCH_LIST": "9.0a", "FLASHINFER_CUDA_ARCH_LIST": "9.0a"}
    library = project.run(*command, **targets).stdout.splitlines()[-1]
    listing = project.run(*command[:-3], "cuobjdump", "--list-elf", library).stdout
    return set(re.findall(r"sm_\w+", listing))


def serve_newest_torch(project):
    project.index.add(corpus.wheels(*corpus.TORCH_2_16))
    project.index.add(corpus.wheels(f"{corpus.TOOLKIT}==13.2.2"))
    project.write("wheels.toml", 'requires = ["torch"]\n')


def members_of(packages):
    """The files of conda's packages, where NVIDIA's archive has them, and their version."""
    prefix = corpus.conda_environment(
        packages[0] + "-12.8", "--no-deps", *[f"{name}=12.8" for name in packages]
    )
    members = {}
    for record in sorted((prefix / "conda-meta").glob("*.json")):
        about = json.loads(record.read_text())
        for file in about["files"]:
            name, path = file.removeprefix("targets/x86_64-linux/"), prefix / file
            if not path.is_symlink():
                members[name] = path
            elif "/" not in os.readlink(path):
                members.setdefault(name, os.readlink(path))
    if "bin/nvcc" in members:
        members["bin/nvcc.profile"] = PROFILE
    return about["version"], members


def test_vllm_compiles_flashinfer_and_an_inline_kernel(bare):
    bare.index.add(corpus.wheels(*corpus.VLLM_0_36))
    bare.index.add(corpus.wheels(*corpus.TOOLKIT_13_0))
    bare.provision("add", "vllm", "--gpu", "h100")
    applied = bare.provision("apply", "--gpu", "h100", "--test")
    assert "nvcc compiles and links a kernel for sm_90" in applied["tried"]

    # It works where it has been moved to, with no apply in between.
    moved = bare.folder.with_name("moved")
    bare.folder = bare.folder.rename(moved)
    assert compiled_by(bare, FLASHINFER) == {"sm_90a"}
    bare.provision("apply", "--gpu", "h100", "--locked")
    assert compiled_by(bare, LOAD_INLINE) == {"sm_90a"}


def test_a_cuda_12_row_compiles_an_inline_kernel(bare, served, tmp_path):
    components = {name: members_of(packages.split()) for name, packages in COMPONENTS.items()}
    for path, data in redist.release("12.8.1", components).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data)
    bare.variables["PROVISION_INDEX_NVIDIA_REDIST_URL"] = served
    bare.index.add(corpus.wheels(*corpus.TORCH_2_10))
    bare.write("wheels.toml", "nvcc = true\n" + real_tools.row("torch2.10.0+cu128"))
    applied = bare.provision("apply", "--gpu", "h100", "--test")
    assert not [each for each in applied["findings"] if each["package"].endswith("-redist")]
    assert "nvcc compiles and links a kernel for sm_90" in applied["tried"]
    assert compiled_by(bare, LOAD_INLINE) == {"sm_90a"}


def test_causal_conv1d_builds_from_its_sdist_and_imports(bare):
    serve_newest_torch(bare)
    bare.index.add([corpus.sdist("causal-conv1d", "1.7.0")])
    (built,) = bare.provision("build", "causal-conv1d", "--gpu", "h100")["built"]
    assert bare.provision("inspect", built["path"])["cubin"] == ["90"]
    bare.provision("apply", "--gpu", "h100")
    code = "import torch, causal_conv1d, causal_conv1d_cuda; print(torch.__version__)"
    assert bare.python(code).stdout.startswith("2.16.0")


def finished_cuda_objects(cache):
    """ninja logs only what has succeeded."""
    for log in cache.glob("*/tmp/*/source/**/.ninja_log"):
        plan = log.with_name("build.ninja").read_text()
        for line in log.read_text().splitlines()[1:]:
            if f"build {line.split()[3]}: cuda_compile" in plan:
                yield line.split()[3]


@pytest.mark.parametrize("name", ["flash-attn", "mamba-ssm", "sageattention"])
def test_a_recipe_compiles_cuda_against_the_newest_torch(bare, name):
    serve_newest_torch(bare)
    if name == "sageattention":
        checkout = os.environ.get("PROVISION_SAGEATTENTION")
        if not checkout:
            pytest.skip("PROVISION_SAGEATTENTION must name a checkout of the recipe's commit")
        shutil.copytree(checkout, bare.folder / "sage")
        catalogue = (real_tools.REPOSITORY / "src/prebuilt/catalogue.toml").read_text()
        recipe = catalogue[catalogue.index("[build.sageattention]") :]
        bare.write("wheels.toml", 'requires = ["torch"]\n' + re.sub(r"git\+[^\"]+", "sage", recipe))
        bare.index.add(corpus.wheels("wheel<0.44", "packaging<24"))
    else:
        version = {"flash-attn": "2.8.3.post2", "mamba-ssm": "2.3.2.post1"}[name]
        bare.index.add([corpus.sdist(name, version), *corpus.wheels("einops")])

    command = [*bare.wrapper, real_tools.BINARY, "build", name, "--gpu", "h100", *bare.options()]
    variables = real_tools.clean_environment(**bare.variables)
    with (bare.folder / "output").open("w") as output:
        build = subprocess.Popen(command, cwd=bare.folder, env=variables, stderr=output)
    try:
        while not any(finished_cuda_objects(bare.cache)):
            assert build.poll() is None, (bare.folder / "output").read_text()
            time.sleep(2)
    finally:
        build.terminate()
        build.wait()


def test_old_sources_install_from_their_names_and_links(bare, served, tmp_path):
    bare.index.add(corpus.wheels(*corpus.TORCH_2_10, "numpy<2", "cython", "pip"))
    needed = "addict future lmdb opencv-python-headless pillow pyyaml requests scikit-image scipy"
    bare.index.add(corpus.wheels(*needed.split(), "tqdm", "yapf", "six", "numpy<2"))
    bare.index.add([corpus.sdist("basicsr", "1.4.2"), corpus.sdist("chumpy", "0.70")])
    # As GitHub packs a commit, with no PKG-INFO and a name that says nothing.
    with (
        tarfile.open(corpus.sdist("termcolor", "1.1.0")) as source,
        zipfile.ZipFile(tmp_path / "0c1f2e3.zip", "w") as archive,
    ):
        for member in source:
            if member.isfile() and not member.name.endswith("PKG-INFO"):
                name = "repository-0c1f2e3/" + member.name.partition("/")[2]
                archive.writestr(name, source.extractfile(member).read())

    bare.write("wheels.toml", 'without = ["tb-nightly", "opencv-python"]\n')
    bare.provision("add", "basicsr", "chumpy", f"{served}/0c1f2e3.zip")
    bare.provision("apply", "--gpu", "h100", "--no-import")
    versions = (
        "import importlib.metadata as m, termcolor; print(*map(m.version, ['basicsr', 'chumpy']))"
    )
    assert bare.python(versions).stdout == "1.4.2 0.70\n"
