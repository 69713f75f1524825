"""`doctor` where the GPU or the build is AMD's."""

import pytest

from support.doctoring import found, pip_has
from support.rocm import MI300X, Machine, bundling_torch, publish_rocm, split_torch, triton
from support.stacks import NEW_HOST, versions
from support.wheels import runtime, torch, wheel


@pytest.fixture(autouse=True)
def indexes(w, generations):
    publish_rocm(w)


def with_rocm_torch(w):
    pip_has(w, bundling_torch(), triton("triton-rocm"))


def worst(w, *arguments, code=3, **options):
    return w.json("doctor", *arguments, code=code, **options)["findings"][0]


def test_a_cuda_torch_on_an_amd_host_is_named_and_replaced_with_its_triton(w):
    pip_has(w, torch(requires=["triton"]), runtime(12), triton("triton"))
    finding = worst(w, *MI300X)
    assert (finding["package"], finding["kind"]) == ("torch", "other-vendor")
    assert "is a CUDA build" in finding["message"] and "a ROCm build" in finding["fix"]
    w.server.publish(bundling_torch("2.10.0"), triton("triton-rocm"), index="whl/rocm7.1")
    w.run("doctor", "--fix", "--yes", *MI300X)
    assert "rocm" in versions(w, "torch")[0] and not list(w.site.glob("triton-3*"))
    assert w.python("import torch, triton; print(triton.NAME)") == "triton-rocm"


def test_a_repair_installs_only_this_gpus_device_code(w):
    pip_has(w, torch("2.14.0", "cpu", local=True))
    plan = w.json("doctor", "--fix", "--yes", *MI300X)["fix"]["plan"]
    assert [step for step in plan if "device" in step] == ["+ rocm-sdk-device-gfx942 7.14.0"]
    assert versions(w, "torch") == ["2.14.0+rocm7.14"] and w.imports("torch")
    plan = w.json("doctor", "--fix", "--yes", "--gpu", "rx7900xtx")["fix"]["plan"]
    assert plan == ["+ rocm-sdk-device-gfx1100 7.14.0"]


def test_a_rocm_torch_on_an_nvidia_host_is_named_and_replaced(w):
    with_rocm_torch(w)
    assert "is a ROCm build" in worst(w, *NEW_HOST)["message"]
    w.run("doctor", "--fix", "--yes", *NEW_HOST)
    assert "+cu" in w.python("import torch; print(torch.__version__)")


def test_a_cupy_for_cuda_gives_way_to_the_one_for_rocm(w):
    builds = [
        wheel(name, "14.2.0", {"cupy/__init__.py": f"NAME = {name!r}"})
        for name in ("cupy-cuda12x", "cupy-rocm-7-0")
    ]
    w.server.publish(*builds)
    pip_has(w, builds[0])
    assert worst(w, *MI300X)["kind"] == "other-vendor"
    w.run("doctor", "--fix", "--yes", *MI300X)
    assert w.python("import cupy; print(cupy.NAME)") == "cupy-rocm-7-0"


def test_a_right_environment_has_nothing_wrong(w):
    with_rocm_torch(w)
    assert [each for each in found(w, *MI300X) if each[0] != "note"] == []


def test_a_missing_kfd_is_named(w):
    with_rocm_torch(w)
    machine = Machine(w).with_amd(90402)
    (machine.root / "dev/kfd").unlink()
    finding = worst(w, code=0, **machine.options())
    assert "/dev/kfd is missing" in finding["message"] and "--device /dev/kfd" in finding["fix"]


def test_a_user_who_may_not_open_kfd_is_told_the_group_and_still_gets_rocm(w):
    w.write('requires = ["torch"]')
    machine = Machine(w).with_amd(90402)
    (machine.root / "dev/kfd").chmod(0)
    assert "may not open /dev/kfd" in w.refuse(3, "apply", "--require-gpu", **machine.options())
    assert "may not open /dev/kfd" in w.run("apply", **machine.options())
    assert versions(w, "torch") == ["2.14.0+rocm7.14"]
    finding = worst(w, **machine.options())
    assert finding["kind"] == "gpu-access" and "usermod -aG render" in finding["fix"]


def test_a_card_that_needs_an_override_is_told_which(w):
    with_rocm_torch(w)
    machine = Machine(w).with_amd(100301)
    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in worst(w, **machine.options())["fix"]
    w.run("doctor", **machine.options(HSA_OVERRIDE_GFX_VERSION="10.3.0"))


def test_a_split_torch_with_no_file_for_this_gpu_is_broken_though_it_imports(w):
    whole, for_gfx942, for_gfx1151, _ = split_torch()
    pip_has(w, whole, for_gfx1151)
    assert w.imports("torch") and "torch[device-gfx942]" in worst(w, *MI300X)["fix"]
    pip_has(w, for_gfx942)
    w.run("doctor", *MI300X)
    assert worst(w, "--gpu", "gfx942:xnack+")["kind"] == "no-kernels"
