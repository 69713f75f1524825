"""ROCm rows, whose torch is only on the PyTorch index."""

import pytest

from support.wheels import PY, extension, needing, torch
from support.world import KEY

ROCM = f"torch2.10.0+rocm6.4-py{PY}"


@pytest.fixture(autouse=True)
def indexes(w):
    w.with_torch()
    for variant in ("rocm6.3", "rocm6.4"):
        w.server.publish(torch(variant=variant, local=True), index=f"whl/{variant}")


def hip_extension(**options):
    return extension(cuda=None, links=(needing("libamdhip64.so"),), **options)


def test_a_rocm_row_is_derived_from_a_wheels_name(w):
    w.run("add", w.server.put(hip_extension(local="+rocm6.4torch2.10.0")))
    assert [row["name"] for row in w.json("matrix")["rows"]] == [f"{ROCM}-cxx11abiTrue"]


def test_a_rocm_row_locks_the_torch_of_its_own_folder_and_no_cuda_library(w):
    w.write(w.pin(hip_extension(), ROCM))
    w.run("lock")
    locked = w.locked()
    assert set(locked) == {"ext", "torch"}
    assert (locked["torch"]["version"], locked["torch"]["index"]) == (
        "2.10.0+rocm6.4",
        "pytorch/rocm6.4",
    )


def test_a_rocm_row_is_installed_on_a_host_with_no_nvidia_gpu(w):
    w.write(w.pin(hip_extension(), ROCM))
    assert w.json("apply")["row"] == ROCM
    assert w.python("import ext, torch; print(torch.__version__, ext.answer())") == (
        "2.10.0+rocm6.4 42"
    )
    assert w.json("key")["key"] == f"{ROCM}-cxx11abiTrue"


def test_an_nvidia_gpu_gets_the_cuda_row_unless_the_rocm_row_is_named(w):
    w.write(w.pin(hip_extension(), ROCM), w.pin(extension(version="2"), KEY))
    assert w.json("apply", "--gpu", "h100")["row"] == KEY
    assert w.json("apply", "--row", ROCM)["row"] == ROCM
    assert w.python("import torch; print(torch.__version__)") == "2.10.0+rocm6.4"


def test_a_rocm_row_is_refused_on_an_nvidia_gpu(w):
    w.write(w.pin(hip_extension(), ROCM))
    message = w.refuse(3, "apply", "--gpu", "h100")
    assert "no row of wheels.toml fits" in message and f"{ROCM}   it is for rocm6.4" in message


def test_a_rocm_version_that_the_index_lacks_is_not_replaced_by_another(w):
    w.write(w.pin(hip_extension(), ROCM.replace("6.4", "6.5")))
    assert "no index has a torch for torch2.10.0+rocm6.5" in w.refuse(3, "apply")


def test_a_cuda_wheel_keyed_as_rocm_is_refused_by_its_libraries(w):
    w.write(w.pin(extension(links=(needing("libc10_cuda.so"),), cuda=None), ROCM))
    assert "ext needs libc10_cuda.so" in w.refuse(3, "apply")
