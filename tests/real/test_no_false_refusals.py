"""Working CUDA packages from PyPI, each pinned beside torch 2.10, with the toolkit hidden."""

import pytest

from support import corpus, real_tools

# Each with a module whose import loads its binaries, which shows that a refusal would be false.
PACKAGES = {
    "torchvision==0.25.0": "torchvision.ops",
    "torchaudio==2.10.0": "torchaudio.lib._torchaudio",
    "xformers==0.0.34": "xformers.ops",
    "triton==3.6.0": "triton._C.libtriton",
    "cuda-bindings==12.9.4": "cuda.bindings.nvrtc",
    "torchao==0.16.0": "torchao",
    "bitsandbytes==0.50.2": "bitsandbytes",
    "cupy-cuda12x==14.2.0": "cupy",
    "cuda-core==1.2.2": "cuda.core",
    "cuda-tile==1.7.0": "cuda.tile",
    "nvidia-cudnn-frontend==1.32.0": "cudnn",
    "nvidia-nvimgcodec-cu12==0.9.0.20": "nvidia.nvimgcodec",
    "comfy-kitchen==0.2.40": "comfy_kitchen",
    "torch-c-dlpack-ext==0.1.5": "torch_c_dlpack_ext",
    "torch-memory-saver==0.0.10": "torch_memory_saver",
    "ctranslate2==4.8.5": "ctranslate2",
}
GPUS = ("--gpu", "a100", "--gpu", "h100", "--driver", "580.65")


@pytest.fixture(scope="module")
def wheels(shared_project) -> dict:
    shared_project.hide_cuda_toolkit()
    found = corpus.wheels(*PACKAGES, corpus.TORCH_2_10[0])
    shared_project.index.add(found)
    return {f"{corpus.name_of(wheel)}=={corpus.version_of(wheel)}": wheel for wheel in found}


@pytest.mark.parametrize("package", PACKAGES)
def test_a_working_package_is_accepted_and_imports(shared_project, wheels, package):
    # Some of the packages import these two without declaring them.
    row = 'requires = ["numpy", "packaging"]\n' + real_tools.row("torch2.10.0+cu128")
    shared_project.write("wheels.toml", row + real_tools.pin(wheels[package]))
    print(shared_project.provision("apply", "--exact", *GPUS)["log"])
    shared_project.provision("check", "--locked")
    shared_project.python(f"import torch, {PACKAGES[package]}")
