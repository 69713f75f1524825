"""Whether what is installed gets to use the GPU: its runtime, its libraries and its devices."""

import shutil
import subprocess

import pytest

from support.gpu_libraries import A100, H100, OPENS, PLATFORM, jax, onnxruntime_gpu
from support.stacks import NO_GPU
from support.wheels import (
    MANYLINUX,
    SUFFIX,
    extension,
    library,
    module,
    native,
    needing,
    torch,
    wheel,
)
from support.world import KEY

pytestmark = pytest.mark.usefixtures("gpu_libraries")
USE_TENSORFLOW = ("python", "-c", "import tensorflow; tensorflow.gpu()")
SHOW_PATH = ("sh", "-c", 'echo "${LD_LIBRARY_PATH-unset}"')
# What shows a runtime that is linked in, as libcudart_static.a has it.
STATIC_13 = """
    #include <dlfcn.h>
    const char* errors[] = {"CUDA driver version is insufficient for CUDA runtime version"};
    void* start() { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetDevice_v2"); }
"""


def kinds(result):
    return [
        (f["severity"], f["package"], f["kind"])
        for f in result["findings"]
        if f["severity"] != "note"
    ]


def in_shell(w, shell, script, **variables):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    variables = {"PATH": "/usr/bin:/bin", "HOME": str(w.root)} | variables
    result = subprocess.run(
        [shell, "-c", script], cwd=w.project, env=variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split("\n")[:-1]


def test_run_puts_libraries_within_reach_after_the_users_own(w):
    w.write('requires = ["tensorflow"]')
    assert "provision run" in w.run("apply", *A100)
    w.run("run", *USE_TENSORFLOW)
    path = w.run("run", *SHOW_PATH, env={"LD_LIBRARY_PATH": "/mine"}).strip()
    assert path.startswith("/mine:") and str(w.site / "nvidia/cusolver/lib") in path.split(":")
    assert w.run("run", *SHOW_PATH, env={"LD_LIBRARY_PATH": path}).strip() == path
    assert "Nothing to do" in w.run("apply", *A100)
    assert kinds(w.json("doctor", *A100)) == []
    w.run("check", *A100)


@pytest.mark.parametrize("shell, script", [("sh", "activate"), ("fish", "activate.fish")])
@pytest.mark.parametrize("own", [{}, {"LD_LIBRARY_PATH": ""}, {"LD_LIBRARY_PATH": "/mine"}])
def test_activation_does_the_same_and_takes_it_back(w, shell, script, own):
    w.write('requires = ["tensorflow"]')
    w.run("apply", *A100)
    use, show = f"python -c '{USE_TENSORFLOW[2]}'", "printenv LD_LIBRARY_PATH || echo unset"
    inside, after = in_shell(
        w, shell, f". .venv/bin/{script} && {use} && {show}; deactivate; {show}", **own
    )
    assert "" not in inside.split(":") and inside.startswith(
        own.get("LD_LIBRARY_PATH") or str(w.site)
    )
    assert after == own.get("LD_LIBRARY_PATH", "unset")


def test_the_folders_follow_a_move_a_removal_and_a_rollback(w):
    w.write('requires = ["tensorflow"]\n[env]\nLD_LIBRARY_PATH = "/stated"')
    w.run("apply", *A100)
    moved = w.root / "moved"
    w.env.rename(moved)
    w.run("apply", *A100, "--env", moved)
    (path,) = in_shell(w, "sh", f". {moved}/bin/activate; echo $LD_LIBRARY_PATH")
    assert path.startswith(f"/stated:{moved}/")
    w.write('requires = ["cupy"]')
    w.run("apply", *A100, "--env", moved)
    assert w.run("run", "--env", moved, *SHOW_PATH).strip() == "unset"
    w.run("rollback", "--env", moved)
    w.run("run", "--env", moved, *USE_TENSORFLOW)


def test_another_environments_folders_do_not_reach_into_this_one(w):
    w.write('requires = ["cupy"]')
    w.run("apply", *A100)
    active = {
        "VIRTUAL_ENV": "/other",
        "LD_LIBRARY_PATH": "/mine:/other/lib/site-packages/nvidia/cudnn/lib",
    }
    assert w.run("run", "--env", w.env, *SHOW_PATH, env=active).split()[-1] == "/mine"


@pytest.mark.parametrize("names", ['"jax"', '"torch"', '"cupy"'])
def test_packages_that_find_their_libraries_get_no_path(w, names):
    w.with_torch()
    w.write(f"requires = [{names}]")
    w.run("apply", *A100)
    assert w.run("run", *SHOW_PATH).strip() == "unset"


def test_any_package_that_opens_a_library_by_name_is_served(w):
    opener = library(OPENS + 'extern "C" int gpu() { return opens("libcublas.so.12"); }')
    files = {"ct2/__init__.py": "", "ct2/libct2.so": opener}
    w.server.publish(wheel("ct2", files=files, tag=MANYLINUX))
    w.write('requires = ["ct2", "nvidia-cublas-cu12"]')
    w.run("apply", *A100)
    w.run(
        "run", "python", "-c", f"import ctypes; assert ctypes.CDLL('{w.site}/ct2/libct2.so').gpu()"
    )


def test_a_wheel_of_libraries_may_be_loaded_by_its_dependents(w):
    soname, code = needing("librmm.so")
    load = "def load_library():\n    __import__('ctypes').CDLL(__path__[0] + '/lib64/librmm.so')"
    holder = wheel("librmm", files={"librmm/__init__.py": load, f"librmm/lib64/{soname}": code})
    core = module("core", links=((soname, code),))
    start = "import librmm\nlibrmm.load_library()\nfrom . import core"
    w.server.publish(holder, native("rmm", core, start, requires=["librmm"]))
    w.write('requires = ["rmm"]')
    assert kinds(w.json("apply", *H100)) == []


def test_a_further_library_that_only_a_side_module_needs_gets_no_warning(w):
    files = {
        f"arrays/tensor{SUFFIX}": module("tensor", links=(needing("libcutensor.so.2"),)),
        "arrays/finder.py": "raise RuntimeError('Failure finding \"libcutensor.so.2\": No such file')",
    }
    core = module("core", links=(needing("libcublas.so.12"),), rpath="$ORIGIN/../nvidia/cublas/lib")
    w.server.publish(native("arrays", core, files=files, requires=["nvidia-cublas-cu12"]))
    w.write('requires = ["arrays"]')
    assert kinds(w.json("apply", *H100)) == []


@pytest.mark.parametrize("is_linked", [True, False])
def test_a_folder_is_left_out_if_it_would_hide_a_copy_that_a_package_links(w, is_linked):
    soname, code = needing("libcusolver.so.11")
    core = module("core", links=((soname, code),) * is_linked, rpath="$ORIGIN/lib")
    w.server.publish(native("own", core, files={f"own/lib/{soname}": code}))
    w.write('requires = ["tensorflow", "own"]')
    w.run("apply", *A100)
    assert ("cusolver" in w.run("run", *SHOW_PATH)) != is_linked


def test_the_gpu_part_of_a_library_that_was_asked_for_is_not_optional(w):
    w.write(w.pin(onnxruntime_gpu("1.20.2", 12, extras=False)))
    error = w.refuse(3, "apply", *A100)
    assert "cannot use the GPU, since no package supplies libcudart.so.12" in error
    assert "optional" not in error
    w.run("apply", *NO_GPU)


@pytest.mark.parametrize("on_path", [False, True])
def test_a_runtime_that_the_driver_cannot_run_is_refused_wherever_it_is(w, on_path):
    w.with_torch()
    built = extension(cuda=13, requires=["torch", "nvidia-cuda-runtime"])
    w.write(w.pin(built, KEY))
    (w.bin / "libcudart.so.13").write_bytes(needing("libcudart.so.13")[1])
    w.variables["LD_LIBRARY_PATH"] = str(w.bin) * on_path
    error = w.refuse(3, "apply", *A100)
    assert "ext is for CUDA 13, which needs driver 580" in error and "LD_LIBRARY_PATH" not in error


def test_a_runtime_that_is_linked_in_is_held_to_the_driver(w):
    w.server.publish(native("boost", module("core", declarations=STATIC_13)))
    w.write('requires = ["boost"]')
    assert kinds(w.json("apply", *A100)) == [("doubtful", "boost", "old-driver")]
    assert kinds(w.json("apply", *H100)) == []
    w.with_torch()
    w.write(w.pin(extension(cuda=None, source=STATIC_13), KEY))
    assert "is for CUDA 13" in w.refuse(3, "apply", *A100)


def test_a_package_with_a_build_for_each_cuda_needs_only_one_to_suit(w):
    files = {
        f"both/libk_cuda{major}.so": library(source)
        for major, source in ((12, "int k;"), (13, STATIC_13))
    }
    w.server.publish(wheel("both", files={"both/__init__.py": "", **files}, tag=PLATFORM))
    w.write('requires = ["both"]')
    assert kinds(w.json("apply", *A100)) == []


def test_a_build_for_a_newer_cuda_is_no_finding_beside_its_twin(w):
    for major, source in ((12, "int k;"), (13, STATIC_13)):
        files = {f"dsl/cu{major}/libk.so": library(source)}
        w.server.publish(wheel(f"dsl-libs-cu{major}", files=files, tag=PLATFORM))
    w.write('requires = ["dsl-libs-cu13"]')
    assert "install dsl-libs for CUDA 12" in w.run("apply", *A100)
    w.write('requires = ["dsl-libs-cu12", "dsl-libs-cu13"]')
    assert kinds(w.json("apply", *A100)) == []


def test_a_stated_flavour_beside_an_older_torch_is_held_to_the_driver(w):
    w.with_torch()
    w.server.publish(torch())
    w.write('requires = ["torch==2.10.0", "cupy-cuda13x"]')
    assert "cupy-cuda13x is for CUDA 13" in w.refuse(3, "apply", *A100)
    w.run("apply", *H100)


@pytest.mark.parametrize(
    "devices, said",
    [
        (
            "[0, 1] if os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] == 'false' else []",
            "jax finds 2 GPUs",
        ),
        ("[]", "jax finds no GPU that it can use"),
        ("os.kill(os.getpid(), 11)", "Python ended with exit status 139"),
        ("open('/no backend')", "No such file or directory: '/no backend'"),
    ],
)
def test_on_a_gpu_a_framework_is_asked_for_its_devices(w, devices, said):
    w.server.publish(*jax("0.11.0", devices))
    w.write('requires = ["jax"]')
    assert said not in w.run("apply", "--test", *H100)
    del w.variables["PROVISION_HOST"]
    w.script("nvidia-smi", 'echo "0, GPU-a, NVIDIA H100, 9.0, 580.65"')
    assert said in w.run("apply", "--test")
    assert said in w.run("doctor", "-v")
