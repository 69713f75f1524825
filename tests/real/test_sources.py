"""Real flash-attn and causal-conv1d binaries go from `add NAME` to an import.

They are conda-forge's, under the names that Dao-AILab and Astral would give them. One links CUDA 12
and the other CUDA 13, so each gets an environment of its own. flash-attn is built against torch
2.10, and is listed for 2.11, which has the same symbols and is PyPI's first for CUDA 13.
"""

import tomllib

import pytest

from support import corpus
from support.publishers import Publishers
from support.server import Server
from support.wheels import Wheel

HOST = ("--gpu", "h100", "--driver", "580.65")
TAG = "cp311-cp311-linux_x86_64"


@pytest.fixture
def publishers(project, tmp_path):
    servers = []

    def another_server():
        servers.append(Server())
        return servers[-1]

    project.hide_cuda_toolkit()
    corpus.link_new_libstdcxx(tmp_path)
    project.variables["LD_LIBRARY_PATH"] = str(tmp_path)
    project.variables["PROVISION_INDEX_PYTORCH_URL"] = f"{project.index.base}/whl"
    project.index.add(corpus.wheels(*corpus.TORCH_2_10) + corpus.wheels(*corpus.TORCH_2_11))
    project.index.add(corpus.wheels("einops", "packaging"))
    yield Publishers(another_server, project.variables)
    for server in servers:
        server.shutdown()
        server.server_close()


def relabelled(package, label):
    path = corpus.repacked(package)
    name, version = path.name.split("-")[:2]
    return Wheel(corpus.name_of(path), f"{name}-{version}+{label}-{TAG}.whl", path.read_bytes())


def pin_of(project, name):
    (pin,) = tomllib.loads((project.folder / "wheels.toml").read_text())["wheels"][name]
    return pin


def test_causal_conv1d_is_found_behind_a_build_that_states_the_wrong_torch(project, publishers):
    right = relabelled(corpus.CAUSAL_CONV1D_FOR_2_10, "cu.12.8.torch.2.10")
    wrong = relabelled(corpus.CAUSAL_CONV1D_FOR_2_7, "cu12torch2.10cxx11abiTRUE")
    publishers.put("causal-conv1d", wrong, hashed=False)
    publishers.name("causal-conv1d", f"causal_conv1d-1.5.4+cu12torch2.7cxx11abiTRUE-{TAG}.whl")
    publishers.name("astral", f"causal_conv1d-1.6.0+cu.13.0.torch.2.13-{TAG}.whl", cuda="cu130")
    publishers.put("astral", right, cuda="cu128")

    result = project.provision("add", "causal-conv1d", "--apply", *HOST)

    assert "c10_cuda_check_implementation" in result["warnings"][0]
    pin = pin_of(project, "causal-conv1d")
    assert (pin["source"], pin["sha256"]) == ("astral", right.sha256)
    code = "import torch, causal_conv1d_cuda as c; print(torch.__version__, c.causal_conv1d_fwd)"
    assert project.python(code).stdout.startswith("2.10.0+cu128 <built-in method")


def test_flash_attn_is_found_for_the_cuda_that_its_binaries_link(project, publishers):
    right = relabelled(corpus.FLASH_ATTN, "cu13torch2.11cxx11abiTRUE")
    publishers.put("flash-attention", right, hashed=False, tag="v2.8.3")
    publishers.name("flash-attention", f"flash_attn-2.8.3+cu12torch2.8cxx11abiTRUE-{TAG}.whl")
    mirror = relabelled(corpus.FLASH_ATTN, "cu.13.0.torch.2.11")
    publishers.put("astral", mirror, cuda="cu130")
    mislabelled = relabelled(corpus.FLASH_ATTN, "cu.12.8.torch.2.10")
    publishers.put("astral", mislabelled, cuda="cu128")
    conv = relabelled(corpus.CAUSAL_CONV1D_FOR_2_10, "cu12torch2.10cxx11abiTRUE")
    publishers.put("causal-conv1d", conv)

    both = project.provision("add", "flash-attn", "causal-conv1d", *HOST, codes=(3,))
    assert "is for CUDA 13" in both["warnings"][0]
    assert not (project.folder / "wheels.toml").exists()

    project.provision("add", "flash-attn", "--apply", *HOST)
    pin = pin_of(project, "flash-attn")
    assert (pin["source"], pin["sha256"]) == ("flash-attention", right.sha256)
    assert "/astral/" in pin["mirrors"][0]
    code = "import torch, flash_attn; print(torch.__version__, flash_attn.flash_attn_func.__name__)"
    assert project.python(code).stdout == "2.11.0+cu130 flash_attn_func\n"
