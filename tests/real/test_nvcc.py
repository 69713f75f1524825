"""`inspect` reads the GPU targets out of what the real nvcc writes."""

import pytest

from support import corpus

KERNEL = """
__global__ void scale(float* values, float by) { values[threadIdx.x] *= by; }
extern "C" void launch(float* values) { scale<<<1, 32>>>(values, 2); }
"""
COMPRESS = ["-Xfatbin", "-compress-all"]


def cubin(target):
    return [f"-gencode=arch=compute_{target},code=sm_{target}"]


def ptx(target):
    return [f"-gencode=arch=compute_{target},code=compute_{target}"]


BUILDS = {
    "plain": (cubin("80") + cubin("86"), ["80", "86"], []),
    "with PTX": (["-arch=sm_89"], ["89"], ["89"]),
    "a": (cubin("90a") + cubin("120a"), ["90a", "120a"], []),
    "f": (cubin("100f"), ["100f"], []),
    "plain and a": (cubin("90") + cubin("90a"), ["90", "90a"], []),
    "PTX only": (ptx("80"), [], ["80"]),
    "PTX for a and f": (ptx("90a") + ptx("120f"), [], ["90a", "120f"]),
    "compressed": (cubin("80") + cubin("90a") + ptx("90") + COMPRESS, ["80", "90a"], ["90"]),
    "compressed for size": (
        cubin("86") + ptx("86") + COMPRESS + ["--compress-mode=size"],
        ["86"],
        ["86"],
    ),
    "uncompressed": (cubin("86") + ptx("86") + ["--no-compress"], ["86"], ["86"]),
    "separately linked": (cubin("80") + ["-rdc=true"], ["80"], []),
}


@pytest.mark.parametrize("build", BUILDS)
def test_inspect_shows_the_targets_that_nvcc_was_given(project, nvcc_major, build):
    if nvcc_major < 13:
        pytest.skip("these flags are those of CUDA 13")
    flags, cubins, ptxs = BUILDS[build]
    project.write("kernel.cu", KERNEL)
    shared = ["-shared", "-Xcompiler", "-fPIC", "-cudart", "shared"]
    project.run("nvcc", *shared, *flags, "kernel.cu", "-o", "kernel.so")
    members = [("kernel/kernel.so", project.folder / "kernel.so")]
    wheel = corpus.pack(project.folder, "kernel", "1.0", members, "py3-none-linux_x86_64")

    found = project.provision("inspect", wheel)

    assert (found["cubin"], found["ptx"]) == (cubins, ptxs)
    assert f"libcudart.so.{nvcc_major}" in found["needs"]
