"""Well-known stacks, from names alone, for a new and an old driver.

The index has two generations of each: one around a torch for CUDA 13, and one for CUDA 12.
"""

import pytest

from support import corpus

NEW_TORCH = ("torch==2.14.0", "torchvision")
IMAGE_TOOL = tuple(
    """aiohttp alembic av blake3 comfy-aimdo comfy-angle comfy-kitchen comfyui-embedded-docs
    comfyui-frontend-package comfyui-workflow-templates einops filelock kornia numpy pillow psutil
    pydantic pydantic-settings pyopengl pyyaml requests safetensors scipy sentencepiece simpleeval
    spandrel sqlalchemy tokenizers torch torchaudio torchsde torchvision tqdm transformers
    yarl""".split()
)
TUNING = ("torch", "xformers", "bitsandbytes", "transformers", "peft")
# What the user names, the two generations, and what must then import.
STACKS = {
    "vLLM": (
        ("vllm",),
        [corpus.VLLM, ("vllm==0.19.1",)],
        "vllm.entrypoints.openai.api_server",
    ),
    "SGLang": (
        ("sglang",),
        [corpus.SGLANG, ("sglang==0.5.10.post1",)],
        "sglang, sglang.srt.server_args",
    ),
    "ComfyUI": (
        IMAGE_TOOL,
        [IMAGE_TOOL + NEW_TORCH, (*IMAGE_TOOL, *corpus.TORCH_2_10, "torchaudio==2.10.0")],
        "av, comfy_kitchen, kornia, spandrel, torchaudio, torchsde, torchvision, transformers",
    ),
    "unsloth": (
        ("unsloth",),
        [("unsloth", *NEW_TORCH), ("unsloth", *corpus.TORCH_2_10)],
        "unsloth, bitsandbytes, peft, torchvision, trl, xformers.ops",
    ),
    "tuning": (
        TUNING,
        [TUNING + NEW_TORCH, (*TUNING, *corpus.TORCH_2_10, "xformers==0.0.35")],
        "bitsandbytes, peft, transformers, xformers.ops",
    ),
}
NEW_HOST = ("--gpu", "h100", "--driver", "580.65")
OLD_HOST = ("--gpu", "rtx4090", "--driver", "550.54")


@pytest.mark.parametrize("host", [NEW_HOST, OLD_HOST], ids=["h100", "rtx4090"])
@pytest.mark.parametrize("stack", STACKS)
def test_a_stack_locks_applies_and_imports(project, stack, host):
    names, generations, modules = STACKS[stack]
    for generation in (*generations, corpus.TOOLKIT_13_0):
        project.index.add(corpus.wheels(*generation))
    project.variables["PROVISION_INDEX_PYTORCH_URL"] = f"{project.index.base}/whl"
    project.hide_cuda_toolkit()

    project.provision("init")
    project.provision("add", *names)
    locked = project.provision("lock")
    applied = project.provision("apply", *host)
    log = locked["log"] + applied["log"]
    print(f"\n{applied['row']}: {applied['key']}\n{log}")

    cuda = project.python(f"import torch, {modules}; print(torch.version.cuda)").stdout.split()[-1]
    assert cuda.split(".")[0] in (("12",) if host == OLD_HOST else ("12", "13"))
    if (stack, host) == ("vLLM", NEW_HOST):
        # The toolkit of CUDA 12 is in NVIDIA's archives, which are not served here.
        assert [text for text in locked["warnings"] if "nvidia-redist" not in text] == []
        assert applied["log"].count("warning:") <= 2
    assert project.provision("apply", "--locked", *host)["installed"] == []
    assert applied["imported"] and "does not have" not in str(applied["findings"])
    for depth in ((), ("--import",)):
        examined = project.provision("doctor", "--env", project.env, *depth, *host, codes=(0, 3))
        # An older torchcodec does not import on a machine without FFmpeg.
        for name in {f["package"] for f in examined["findings"] if f["severity"] == "broken"}:
            assert name == "torchcodec", examined["findings"]
            assert "FFmpeg" in project.python("import torchcodec", codes=(1,)).stderr
