"""Packages with several builds in one wheel or under several names, and notes about the host."""

import pytest

from support.doctoring import found, pip_has
from support.stacks import NEW_HOST, NO_GPU, publish_generations, versions
from support.wheels import (
    MANYLINUX,
    START_NUMPY_1,
    SUFFIX,
    extension,
    library,
    module,
    native,
    needing,
    numpys,
    runtime,
    torch,
    wheel,
)


def opencv(name, links=()):
    files = {"cv2/__init__.py": f"from . import core\nEDITION = {name!r}"}
    return wheel(
        name, files=files | {f"cv2/core{SUFFIX}": module("core", links=links)}, tag=MANYLINUX
    )


@pytest.mark.parametrize(
    "links, winner",
    [((), "opencv-contrib-python"), ((needing("libGL.so.99"),), "opencv-python-headless")],
)
def test_the_fullest_opencv_that_loads_here_has_the_files(w, links, winner):
    w.server.publish(opencv("opencv-contrib-python", links), opencv("opencv-python-headless"))
    w.write('requires = ["opencv-contrib-python", "opencv-python-headless"]')
    w.run("apply")
    assert w.python("import cv2; print(cv2.EDITION)") == winner


def quantizer(version, cudas):
    files = {f"quant/libquant_{kind}.so": library() for kind in ["cpu", *cudas]}
    return wheel(
        "quant", version, files | {"quant/__init__.py": "import torch"}, ["torch"], MANYLINUX
    )


def test_a_library_for_the_cpu_is_no_substitute_for_torchs_cuda_on_a_gpu_host(w):
    publish_generations(w)
    old = quantizer("1", ["cuda126", "cuda128"])
    w.server.publish(old)
    w.write('requires = ["quant"]')
    assert "none for torch's CUDA 13" in w.run("apply", *NEW_HOST)
    assert versions(w, "torch") == ["2.10.0"]


def test_the_same_package_is_sound_where_there_is_no_gpu_or_it_has_that_cuda(w):
    pip_has(w, torch("2.14.0", "cu130"), runtime(13), quantizer("1", ["cuda126", "cuda128"]))
    assert found(w, *NO_GPU) == []
    assert ("broken", "quant", "missing-library") in found(w, *NEW_HOST, code=3)
    pip_has(w, quantizer("2", ["cuda128", "cuda130"]))
    assert ("broken", "quant", "missing-library") not in found(w, *NEW_HOST)


def test_a_package_whose_modules_are_mostly_for_numpy_1_gets_numpy_1(w):
    files = {f"a/_parts/{name}{SUFFIX}": module(name, START_NUMPY_1) for name in ("one", "two")}
    files |= {"a/__init__.py": "", f"a/_parts/plain{SUFFIX}": module("plain")}
    w.server.publish(*numpys(), wheel("a", files=files, requires=["numpy"], tag=MANYLINUX))
    w.write('requires = ["a"]')
    w.run("apply")
    assert w.imports("a._parts.one")


def test_a_package_that_was_asked_for_gets_the_numpy_of_its_optional_module(w):
    text = "try:\n    from . import core\nexcept Exception:\n    pass"
    w.server.publish(
        *numpys(), native("a", module("core", START_NUMPY_1), text, requires=["numpy"])
    )
    w.write('requires = ["a"]')
    w.run("apply")
    assert w.imports("a.core")


@pytest.mark.parametrize(
    "version, gpu, is_served",
    [("3.2.0", "t4", True), ("3.4.0", "t4", False), ("3.2.0", "b200", False)],
)
def test_a_gpu_that_triton_does_not_serve_gets_a_note(w, version, gpu, is_served):
    pip_has(w, wheel("triton", version))
    assert (("note", "triton", "unsupported-gpu") in found(w, "--gpu", gpu)) != is_served


def test_a_containers_small_shared_memory_gets_a_note(w):
    pip_has(w, torch(), runtime(12))
    script = 'mount -t tmpfs -o size={} x /dev/shm; "$P" doctor --verbose --gpu h100'
    assert "--shm-size" in w.in_mounts(script.format("64m"))
    assert "--shm-size" not in w.in_mounts(script.format("1g"))


def test_the_cpu_alternative_goes_without_what_can_only_use_a_gpu(w):
    publish_generations(w)
    fused = extension(
        "fused", torch="2.14.0", cuda=13, tag=MANYLINUX, links=(needing("libtorch_cuda.so"),)
    )
    w.server.publish(fused, extension("plain", torch="2.14.0", cuda=None, tag=MANYLINUX))
    w.write('requires = ["fused", "plain"]')
    assert "no fused, which can only use a GPU" in w.run("lock")
    assert "no fused" in w.run("apply", "--locked", *NO_GPU)
    assert w.imports("plain") and not w.imports("fused")


def test_no_release_from_before_a_package_needed_torch_is_taken_for_its_glibc(w):
    publish_generations(w)
    tag = MANYLINUX.replace("2_28", "2_34")
    w.server.publish(wheel("serve", "1"), wheel("serve", "2", requires=["torch"], tag=tag))
    w.write('requires = ["serve"]')
    w.run("lock")
    assert w.locked()["serve"]["version"] == "2"


@pytest.mark.parametrize("code, status", [("", 0), ("def later():\n    import _peer", 3)])
def test_a_private_module_for_another_python_counts_only_if_the_package_imports_it(w, code, status):
    stray = {"_peer.cpython-39-x86_64-linux-gnu.so": module("_peer")}
    w.server.publish(native("kernels", module("core"), f"from . import core\n{code}", stray))
    w.write('requires = ["kernels"]')
    w.run("apply", code=status)
