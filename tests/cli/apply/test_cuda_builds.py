"""Builds that compile CUDA: their toolkit, their GPUs, and what is said when they fail."""

import json

import pytest

from support.projects import setup_py, write_tree
from support.stacks import NEW_HOST, OLD_HOST
from support.toolkits import serve_archives
from support.wheels import extension, installed, sdist
from support.world import KEY

CUDA_13_ROW = '[[row]]\nkey = "torch2.14.0+cu130"'
# It does what torch's extension builder does, and keeps what it saw.
COMPILE = """# CUDAExtension
import os, subprocess, sys, torch
if {"bdist_wheel", "editable_wheel"} & set(sys.argv):
    home = os.environ["CUDA_HOME"]
    subprocess.run([home + "/bin/nvcc", "k.cu", "-L", home + "/lib64", "-lcudart", "-lcuda"], check=True)
    open(%r, "a").write(os.environ["TORCH_CUDA_ARCH_LIST"] + "\\n")
"""


@pytest.fixture(autouse=True)
def index(w, toolkits):
    w.server.publish(installed("setuptools"))


def source(w, name="ops", more=""):
    return setup_py(name, COMPILE % str(w.root / "compiled") + more) | {"k.cu": ""}


def compiled_for(w):
    return (w.root / "compiled").read_text().split()


def has_fetched_torch(w):
    return any(w.cache.rglob("libtorch_cuda.so"))


@pytest.mark.parametrize(
    "row, release", [(CUDA_13_ROW, "13.0"), (f'[[row]]\nkey = "{KEY}"', "12.0")]
)
def test_build_needs_no_toolkit_of_the_hosts(w, row, release):
    serve_archives(w)
    write_tree(w.project / "source", source(w))
    w.write(row, '[build.ops]\nsource = "source"')
    w.run("build", "ops", "--gpu", "h100")
    (record,) = w.project.glob("wheelhouse/ops/*/*.build.json")
    assert json.loads(record.read_text())["toolchain"]["nvcc"] == release
    assert compiled_for(w) == ["9.0"] and str(w.root) not in record.read_text()


def test_with_nvcc_false_it_gets_only_the_hosts(w):
    write_tree(w.project / "source", source(w))
    w.write("nvcc = false", CUDA_13_ROW, '[build.ops]\nsource = "source"')
    assert "no nvcc" in w.refuse(3, "build", "ops", "--gpu", "h100")


def test_a_machine_with_no_compiler_is_refused_before_torch_is_fetched(w):
    write_tree(w.project / "source", source(w))
    w.write(CUDA_13_ROW, '[build.ops]\nsource = "source"')
    told = w.refuse(3, "build", "ops", "--gpu", "h100", env={"CXX": "no-such-c++"})
    assert "apt-get install g++" in told and not has_fetched_torch(w)


def test_an_sdist_compiles_once_it_is_allowed_to_and_only_once(w):
    w.server.publish(sdist("ops", "1.0", source(w)))
    w.write('requires = ["ops", "torch"]')
    assert "nvcc = true" in w.refuse(3, "apply", *NEW_HOST)
    w.write('requires = ["ops", "torch"]\nnvcc = true')
    w.run("apply", *NEW_HOST)
    assert compiled_for(w) == ["9.0"]


def test_a_requirement_is_built_by_name_with_no_table(w):
    w.server.publish(sdist("ops", "1.0", source(w)))
    w.write('requires = ["ops", "torch"]')
    w.run("build", "ops", *NEW_HOST)
    w.run("apply", *NEW_HOST)
    assert compiled_for(w) == ["9.0"]


def test_an_editable_extension_gets_a_toolkit_that_the_lock_has(w):
    write_tree(w.project / "app", source(w, "app"))
    w.write('editable = ["app"]', CUDA_13_ROW)
    w.run("lock")
    assert "nvidia-cuda-nvcc" in [tool["name"] for tool in w.locked()["app"]["build"]]
    assert "nvidia-cuda-nvcc" not in w.locked()
    w.run("apply", "--locked", *NEW_HOST)
    assert compiled_for(w) == ["9.0"]


def test_kernels_are_compiled_again_only_for_a_gpu_that_they_do_not_run_on(w):
    write_tree(w.project / "app", source(w, "app"))
    w.write('editable = ["app"]', CUDA_13_ROW)
    for host in (["--gpu", "a100"], ["--gpu", "l4"], [], ["--gpu", "h100"], ["--gpu", "h100"]):
        w.run("apply", *host)
    assert compiled_for(w) == ["8.0", "9.0"]


def test_environments_for_two_gpus_share_a_cache_and_each_keeps_its_build(w):
    w.server.publish(sdist("ops", "1.0", source(w)))
    w.write('requires = ["ops", "torch"]\nnvcc = true')
    for env, gpu in [("a", "a100"), ("b", "h100"), ("a", "a100"), ("c", "a100")]:
        w.run("apply", "--env", env, "--gpu", gpu)
    w.run("verify", "--env", "a", "--gpu", "a100")
    assert w.json("apply", "--env", "a", "--gpu", "h100")["installed"] == ["ops"]
    assert compiled_for(w) == ["8.0", "9.0"]

    w.run("bundle", w.root / "bundle", "--gpu", "h100")
    there = ["--offline", "--cache-dir", w.root / "empty", "--env", "d", "--gpu", "h100"]
    w.run("apply", w.root / "bundle", *there)
    assert compiled_for(w) == ["8.0", "9.0"]


SEES_TOOLKIT = """import os, subprocess, sys
if {"bdist_wheel", "editable_wheel"} & set(sys.argv):
    home = os.environ["CUDA_HOME"]
    seen = subprocess.getoutput(f"nvcc --version; ls {home}/include")
    open(%r, "w").write(seen)
"""


@pytest.mark.parametrize("name", ["binding", "pycuda"])
def test_a_source_that_only_names_cuda_gets_the_toolkit_and_the_rows_libraries(w, name):
    w.server.publish(sdist(name, "1.0", setup_py(name, SEES_TOOLKIT % f"{w.root}/seen")))
    w.write(f'requires = ["{name}", "torch"]\nnvcc = true')
    w.run("apply", *NEW_HOST)
    seen = (w.root / "seen").read_text()
    assert "release 13.0" in seen and "cudnn.h" in seen


def test_what_is_built_without_torch_finds_nvidias_libraries_when_it_runs(w):
    module = """#include <Python.h>
int cudaFree(void);
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "core"};
PyMODINIT_FUNC PyInit_core(void) { cudaFree(); return PyModule_Create(&definition); }"""
    before = "import os, setuptools\nlib = os.getenv('CUDA_HOME', '') + '/lib64'"
    built = "setuptools.Extension('core', ['core.c'], libraries=['cudart'], library_dirs=[lib])"
    files = setup_py("binding", before, f"ext_modules=[{built}]")
    w.server.publish(
        sdist("binding", "1.0", files | {"core.c": module, "binding.py": "import core"})
    )
    w.write('requires = ["binding"]\nnvcc = true')
    assert w.json("apply", *NEW_HOST)["findings"] == []
    w.run("run", "python", "-c", "import binding; print(open('/proc/self/maps').read())")
    assert str(w.site / "nvidia/cu13/lib/libcudart.so.13") in w.stdout


@pytest.mark.parametrize("hosts, release", [("11.8", "11.8"), ("", "12.9")])
def test_a_row_with_no_cuda_builds_with_the_hosts_toolkit_or_one_for_its_driver(w, hosts, release):
    serve_archives(w, "12.9.1")
    if hosts:
        write_tree(w.root / "no-toolkit/include", {"cuda.h": ""})
        write_tree(w.root / "no-toolkit/bin", {"nvcc": f"#!/bin/sh\necho 'release {hosts},'"})
        (w.root / "no-toolkit/bin/nvcc").chmod(0o755)
    files = setup_py("app", SEES_TOOLKIT % f"{w.root}/seen") | {"k.cu": ""}
    write_tree(w.project / "app", files)
    w.write('editable = ["app"]')
    w.run("apply", *OLD_HOST)
    assert f"release {release}" in (w.root / "seen").read_text()


def test_no_torch_is_fetched_where_metadata_can_do_without(w):
    optional = "try:\n    import torch\nexcept ImportError:\n    pass"
    w.server.publish(
        sdist("speed", "1.0", setup_py("speed", optional, "install_requires=['torch']"))
    )
    w.write('requires = ["speed"]')
    w.run("lock", *OLD_HOST)
    assert w.locked()["speed"]["needs"] == ["torch"] and not has_fetched_torch(w)


def test_metadata_that_needs_torch_gets_the_one_for_this_host(w):
    w.server.publish(
        sdist("speed", "1.0", setup_py("speed", "import torch", "install_requires=['torch']"))
    )
    w.write('requires = ["speed"]')
    w.run("apply", *OLD_HOST)
    assert len(list(w.cache.rglob("libtorch_cuda.so"))) == 1


@pytest.mark.parametrize(
    "row, standard", [(CUDA_13_ROW, "202002L"), (f'[[row]]\nkey = "{KEY}"', "201703L")]
)
def test_a_source_that_asks_for_cxx17_gets_what_its_torch_needs(w, row, standard):
    ask = """import os, subprocess, torch
command = [os.getenv("CXX", "c++"), "-std=c++17", "-E", "-P", "-x", "c++", "-"]
seen = subprocess.check_output(command, input="__cplusplus", text=True).strip()
open("ops.py", "w").write(f"print({seen!r}, {os.getenv('NVCC_APPEND_FLAGS', '')!r})")"""
    write_tree(w.project / "source", setup_py("ops", ask))
    w.write(row, '[build.ops]\nsource = "source"')
    w.run("apply", "--build-missing", *NEW_HOST)
    assert w.python("import ops").split() == [standard] + ["-std=c++20"] * (standard == "202002L")


@pytest.mark.parametrize(
    "gpu, kept",
    [("l4", ["80", "87"]), ("h100", ["90a"]), ("b200", ["75", "80", "87", "90a", "120"])],
)
def test_a_source_that_lists_every_gpu_compiles_only_for_those_of_the_build(w, gpu, kept):
    options = [f"-gencode arch=compute_{n},code=sm_{n}" for n in (75, 80, 87, "90a")]
    options += ["-gencode=arch=compute_120,code=sm_120", "-gencode arch=compute_80,code=compute_80"]
    line = " ".join([*options, "'a b.cu'"])
    code = f"import os, torch\nos.system(os.environ['PYTORCH_NVCC'] + ' ' + {line!r})"
    write_tree(w.project / "source", setup_py("ops", code) | {"k.cu": ""})
    w.write(CUDA_13_ROW, '[build.ops]\nsource = "source"')
    w.script("own-nvcc", f'printf "%s\\n" "$@" >{w.root}/words')
    w.run("build", "ops", "--gpu", gpu, env={"PYTORCH_NVCC": "own-nvcc"})
    words = (w.root / "words").read_text().splitlines()
    assert [word.partition("code=sm_")[2] for word in words if "code=sm_" in word] == kept
    assert words[-3:] == ["-gencode", "arch=compute_80,code=compute_80", "a b.cu"]
    assert sum(word.startswith("-gencode") for word in words) == len(kept) + 1


class TestSupportedGpus:
    @pytest.fixture(autouse=True)
    def sage(self, w):
        files = source(w, "sageattention", "")
        files["setup.py"] = files["setup.py"].replace("'1.0'", "'2.2.0'")
        write_tree(w.project / "source", files)
        w.write(CUDA_13_ROW, '[build.sageattention]\nsource = "source"')

    def test_a_gpu_that_no_build_can_serve_is_refused_at_once(self, w):
        assert "does not support sm_100" in w.refuse(3, "build", "sageattention", "--gpu", "b200")
        assert w.server.requests == []

    def test_hopper_is_built_apart_and_a_rows_other_gpus_are_left_out(self, w):
        w.write(
            '[[row]]\nname = "all"\nkey = "torch2.14.0+cu130-sm80-90-100-120"',
            '[build.sageattention]\nsource = "source"',
        )
        assert "sm_100" in w.run("build", "sageattention", "--row", "all")
        assert compiled_for(w) == ["9.0", "8.0;12.0"]

    @pytest.mark.parametrize(
        "gpu, told", [("b200", "however it is built"), ("gb10", "only if it is built for sm_121")]
    )
    def test_a_wheel_whose_code_would_run_there_is_refused_all_the_same(self, w, gpu, told):
        build = extension("sageattention", "2.2.0", targets=("100", "120"))
        w.write(w.pin(build, KEY))
        assert told in w.refuse(3, "apply", "--gpu", gpu)
        w.run("apply", "--gpu", "rtx5090")

    def test_a_later_release_is_not_held_to_that(self, w):
        w.write(w.pin(extension("sageattention", "2.3.0", targets=("100",)), KEY))
        w.run("apply", "--gpu", "b200")

    def test_add_does_not_advise_a_build_that_cannot_help(self, w, p):
        w.write("")
        told = w.refuse(3, "add", "sageattention", "--gpu", "b200")
        assert "does not support" in told and "provision build" not in told


@pytest.mark.parametrize(
    "code, first, fix",
    [
        (
            "#include <cublas_v2.h>",
            "fatal error: cublas_v2.h",
            "add nvidia-cublas to the `requires`",
        ),
        ("#include <cuda.h>", "fatal error: cuda.h", "nvcc = true"),
        ("#include <odd/thing.h>", "fatal error: odd/thing.h", "apt-file search odd/thing.h"),
        ("struct T {} t; int n = t.type();", "has no member named", "older torch"),
    ],
)
def test_a_failed_build_names_its_first_error_and_the_edit(w, code, first, fix):
    noise = "print('later noise\\n' * 50); raise RuntimeError('Error compiling objects')"
    steps = f"import os, torch\nos.system('c++ -nostdinc -I. -c a.cpp')\n{noise}"
    write_tree(w.project / "source", setup_py("ops", steps) | {"a.cpp": code})
    w.write(CUDA_13_ROW, '[build.ops]\nsource = "source"')
    told = w.refuse(1, "build", "ops", *NEW_HOST).splitlines()
    assert first in told[0] and fix in told[-1]
