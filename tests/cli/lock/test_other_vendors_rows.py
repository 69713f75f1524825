"""The rows for AMD's and Intel's GPUs, against a stand-in of PyTorch's index."""

import json
import tomllib

import pytest

from support.prebuilt import Page, pins
from support.rocm import (
    HIP,
    MI300X,
    Machine,
    hip_code,
    publish_rocm,
    split_torch,
)
from support.stacks import NEW_HOST, NO_GPU, rows, versions, vision
from support.wheels import MANYLINUX, PY, extension, needing, sdist, torch, wheel

DECLARED = [("open", ""), ("amd", "torch2.14.0+rocm7.14-")]


@pytest.fixture(autouse=True)
def indexes(w, generations):
    publish_rocm(w)
    w.write('requires = ["torch"]')


def device_packages(w):
    return sorted(path.name.split("-")[0] for path in w.site.glob("*_device_*.dist-info"))


def test_one_lock_serves_an_h100_an_mi300x_and_a_cpu_host(w):
    w.server.publish(vision("0.29.0+rocm7.14", "==2.14.0"), index="whl/rocm7.14")
    w.write('requires = ["torch", "torchvision"]')
    w.run("lock", *MI300X)
    locked = w.lock.read_text()
    for host, label in ((NEW_HOST, ""), (MI300X, "+rocm7.14"), (NO_GPU, "+cpu")):
        w.run("apply", "--locked", *host)
        assert versions(w, "torch", "torchvision") == [f"2.14.0{label}", f"0.29.0{label}"]
        assert w.imports("torch")
    w.run("lock")
    assert w.lock.read_text() == locked and tomllib.loads(locked)["format"] == 3


def test_apply_adds_the_row_and_installs_only_this_gpus_device_code(w):
    assert w.json("apply", **Machine(w).with_amd(90402).options())["row"].endswith("/rocm")
    assert device_packages(w) == ["rocm_sdk_device_gfx942"]
    assert w.python("import triton; print(triton.NAME)") == "triton-rocm"
    w.run("verify", *MI300X)
    assert "differs" not in w.run("run", "python", "-c", "")
    w.run("apply", "--locked", "--gpu", "rx7900xtx")
    assert device_packages(w) == ["rocm_sdk_device_gfx1100"]


def test_no_placeholder_is_locked(w):
    w.run("lock", *MI300X)
    packages = [each for each in rows(w)["rocm"]["package"] if "rocm" in each["name"]]
    assert {each["index"] for each in packages} == {"pytorch/rocm7.14"}
    w.write('requires = ["rocm-sdk-device-gfx1250"]')
    w.server.publish(wheel("rocm-sdk-device-gfx1250", "0.0.1.dev0"))
    assert "rocm-sdk-device-gfx1250" in w.refuse(3, "lock")


def test_a_lock_with_no_row_for_the_gpu_says_how_to_get_one(w):
    w.run("lock")
    for flag in ("--locked", "--frozen"):
        assert "`provision lock --gpu gfx942`" in w.refuse(3, "apply", flag, *MI300X)


def test_check_says_whether_the_lock_serves_a_stated_gpu(w):
    w.run("lock")
    assert "/rocm: not locked" in w.refuse(6, "lock", "--check", *MI300X)
    w.run("lock", *MI300X)
    w.run("lock", "--check", *MI300X)
    assert "/rocm-gfx906: not locked" in w.refuse(6, "lock", "--check", "--gpu", "mi50")


def test_a_gpu_that_the_newest_torch_has_dropped_gets_an_older_one(w):
    w.run("lock", *MI300X, "--gpu", "mi50")
    assert w.json("apply", "--locked", *MI300X)["row"].endswith("/rocm")
    assert w.json("apply", "--locked", "--gpu", "mi50")["row"].endswith("/rocm-gfx906")
    assert versions(w, "torch") == ["2.13.0+rocm7.2"]


def test_a_card_that_no_torch_serves_is_told_its_override_and_then_served(w):
    machine = Machine(w).with_amd(100301)
    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in w.refuse(3, "apply", **machine.options())
    w.run("apply", **machine.options(HSA_OVERRIDE_GFX_VERSION="10.3.0"))
    assert device_packages(w) == ["rocm_sdk_device_gfx1030"]


def test_what_requires_plain_triton_gets_torchs(w):
    w.server.publish(wheel("kernels", requires=["triton>=3"]))
    w.write('requires = ["torch", "kernels"]')
    w.run("apply", *MI300X)
    assert w.python("import triton; print(triton.NAME)") == "triton-rocm"
    assert not list(w.site.glob("triton-3*"))
    assert "--no-deps" in w.run("export", "--format", "requirements", *MI300X)


def test_a_host_with_no_gpu_or_nvidias_never_takes_the_row(w):
    w.run("lock", *MI300X, "--gpu", "xpu")
    for host in ((), ("--driver", "580.65"), NEW_HOST):
        assert "/" not in w.json("apply", "--dry-run", *host)["row"]


def test_an_intel_card_gets_the_xpu_build(w):
    assert w.json("apply", **Machine(w).with_intel("0xe20b").options())["row"].endswith("/xpu")
    assert versions(w, "torch", "triton-xpu") == ["2.14.0+xpu", "3.6.0"]


def test_an_integrated_gpu_is_used_if_it_can_be_and_never_stands_in_the_way(w):
    laptop = Machine(w).with_amd(110501).options()
    w.run("lock")
    assert "left aside" in w.run("apply", "--locked", **laptop)
    assert w.json("apply", **laptop)["row"].endswith("/rocm")
    w.write('requires = ["torch==2.14.0+cpu"]')
    w.run("apply", **laptop)
    assert versions(w, "torch") == ["2.14.0+cpu"]


def test_cuda_pins_are_refused_on_an_amd_host_unless_their_row_is_named(w):
    w.write(w.pin(extension(), "torch2.10.0+cu128"))
    assert "it is for CUDA 12.8" in w.refuse(3, "apply", *MI300X)
    assert "cannot use this host's GPU" in w.run("apply", "--row", "cu128", *MI300X)


def test_a_split_torch_gets_its_device_code_without_being_asked(w):
    amds = w.another_server()
    amds.publish(*split_torch())
    index = f'[index.amd]\nurl = "{amds.url}/simple"\npackages = ["torch"]'
    w.write('requires = ["torch"]', index)
    w.run("apply", "--gpu", "gfx1151")
    assert device_packages(w) == ["amd_torch_device_gfx11", "amd_torch_device_gfx1151"]
    assert "torch_gfx950.kpack" in w.refuse(3, "apply", "--gpu", "gfx950")
    w.write('requires = ["torch[device-gfx942]"]', index)
    w.run("apply", *MI300X)
    assert [name for name in w.locked() if "device" in name] == ["amd-torch-device-gfx942"]


def test_jax_and_cupy_get_their_rocm_flavours_and_what_has_none_says_so(w, gpu_libraries):
    needs = ["jax-rocm7-plugin[device-all,with-rocm]==0.12.1.*; extra == 'rocm7'"]
    needs += [f"jax-cuda{major}-plugin; extra == 'cuda{major}'" for major in (12, 13)]
    w.server.publish(wheel("jax", "0.12.1", requires=needs, extras=["rocm7", "cuda12", "cuda13"]))
    extras = {"with-rocm": "libraries", "device-all": "device-all"}
    needs = [f"rocm[{theirs}]<8,>=7.14; extra == '{own}'" for own, theirs in extras.items()]
    w.server.publish(wheel("jax-rocm7-plugin", "0.12.1", requires=needs, extras=extras))
    w.server.publish(wheel("cupy-rocm-7-0", "14.2.0", {"cupy/__init__.py": ""}))
    w.write('requires = ["jax", "cupy", "onnxruntime-gpu"]')
    assert "onnxruntime-gpu will run on the CPU" in w.run("apply", *MI300X)
    assert rows(w)["rocm"]["flavours"] == {
        "cupy": "cupy-rocm-7-0",
        "jax": "jax[rocm7]",
        "onnxruntime-gpu": "onnxruntime",
    }
    assert versions(w, "rocm", "rocm-sdk-device-gfx942") == ["7.14.0", "7.14.0"]


def test_a_flavour_for_cuda_that_the_manifest_names_is_refused(w):
    w.server.publish(wheel("cupy-cuda12x", "14.2.0", {"cupy/__init__.py": ""}))
    w.write('requires = ["cupy-cuda12x"]')
    assert "require plain `cupy`" in w.refuse(3, "apply", *MI300X)


def test_matrix_shows_amds_cards_only_where_a_row_has_rocm(w):
    w.run("lock")
    assert "MI300X" not in json.dumps(w.json("matrix"))
    w.run("lock", *MI300X)
    table = {row["name"].partition("/")[2]: row["gpus"] for row in w.json("matrix")["rows"]}
    assert (table["rocm"]["MI300X"], table["rocm"]["H100"]) == (True, False)
    assert (table[""]["MI300X"], table[""]["H100"]) == (False, True)


def hip_build(version, *targets):
    options = {"torch": "2.13.0", "cuda": None, "links": (needing(HIP),), "tag": MANYLINUX}
    return extension("fused", f"{version}+rocm7.2torch2.13", source=hip_code(*targets), **options)


def test_add_finds_the_rocm_build_that_has_this_gpus_kernels(w):
    for_cuda = extension("fused", "3+cu130torch2.14", torch="2.14.0", cuda=13, tag=MANYLINUX)
    right = hip_build("1", "gfx90a", "gfx942")
    page = Page(w, "team", for_cuda, hip_build("2", "gfx1100"), right)
    w.write(page.table)
    w.run("add", "fused", *MI300X)
    (pin,) = pins(w, "fused")
    assert pin["sha256"] == right.sha256 and pin["key"].endswith("-gfx90a-gfx942")
    w.run("apply", *MI300X)
    assert w.python("import fused, torch; print(fused.answer(), torch.__version__)") == (
        "42 2.13.0+rocm7.2"
    )
    assert "none runs on gfx1100" in w.refuse(3, "apply", "--gpu", "rx7900xtx")


def test_find_asks_the_catalogues_amd_sources_only_for_amds_gpus(w, p):
    p.name("amd-vllm", f"flash_attn-2.8.3-{MANYLINUX}.whl")
    found = w.json("find", "flash-attn", *MI300X)
    assert "rocm" in found["key"] and found["builds"][0]["source"] == "amd-vllm"
    assert "amd-vllm" not in w.run("find", "flash-attn", *NEW_HOST, code=3)


def test_every_command_leaves_an_integrated_gpu_aside(w):
    laptop = Machine(w).with_amd(110003).options()
    for key in ("torch2.10.0+cu128-sm90", "any"):
        w.write(w.pin(extension(), key))
        w.run("apply", "--gpu", "h100")
        for command in (
            ["verify"],
            ["list"],
            ["export", "--format", "pylock"],
            ["apply", "--locked"],
        ):
            w.run(*command, **laptop)


def test_verify_expects_the_device_packages_that_were_applied(w):
    w.run("apply", *MI300X)
    w.run("verify")
    assert "gfx1100.kpack" in w.run("verify", "--repair", "--gpu", "rx7900xtx", code=3)
    assert device_packages(w) == ["rocm_sdk_device_gfx942"]


def test_verify_expects_them_also_where_the_lock_has_only_now_got_any(w):
    w.write('requires = ["torch<2.14"]')
    w.run("apply", *MI300X)
    assert device_packages(w) == []
    w.write('requires = ["torch"]')
    w.run("lock", "--upgrade")
    w.run("verify", "--repair")
    assert device_packages(w) == ["rocm_sdk_device_gfx942"]


def test_an_old_torch_gets_its_rocm_build_and_is_no_refuge_for_any_card(w):
    w.server.publish(torch("2.3.1", "cu121"))
    w.server.publish(torch("2.3.1", "rocm6.0", local=True), index="whl/rocm6.0")
    w.write('requires = ["torch==2.3.1"]')
    w.run("apply", "--gpu", "mi250")
    assert versions(w, "torch") == ["2.3.1+rocm6.0"]
    w.write('requires = ["torch"]')
    w.refuse(3, "lock", "--gpu", "gfx1031")


def test_the_row_follows_its_base_to_another_name_and_its_loss_is_told(w):
    w.run("lock", *MI300X)
    w.write('requires = ["torch==2.14.0"]')
    w.run("lock")
    assert w.json("apply", "--locked", *MI300X)["row"].endswith("/rocm")
    w.write(w.pin(extension(), "torch2.10.0+cu128"))
    assert "no row is for AMD's GPUs" in w.run("lock")


@pytest.mark.parametrize("command", [["bundle", "../out"], ["export", "--format", "constraints"]])
def test_the_cuda_row_is_not_shipped_for_an_amd_gpu(w, command):
    w.run("lock")
    assert "provision lock --gpu gfx942" in w.refuse(3, *command, *MI300X)


def test_a_row_for_other_gpus_is_no_fault_beside_one_that_fits_or_when_it_is_named(w):
    rows = (f'[[row]]\nname = "{name}"\nkey = "{key}py{PY}"' for name, key in DECLARED)
    w.write('requires = ["torch"]', *rows)
    w.run("lock")
    w.run("check", *MI300X)
    assert "not for that host" in w.run("export", "--format=constraints", "--row=open", *MI300X)


def test_export_holds_to_the_lock_on_a_machine_that_has_an_amd_gpu(w):
    export = ["export", "--format", "constraints"]
    w.run("lock")
    assert "not for that host" in w.run(*export, **Machine(w).with_amd(90402).options())


def test_export_leaves_an_integrated_gpu_aside_where_it_has_to_choose_a_row(w):
    rows = (f'[[row]]\nname = "{each}"\nkey = "torch{each}-py{PY}"' for each in ("2.10", "2.14"))
    w.write('requires = ["torch"]', *rows)
    w.run("lock")
    w.run("export", "--format", "constraints")
    with_no_gpu = w.stdout
    integrated = Machine(w).with_amd(110501).options()
    w.run("export", "--format", "constraints", **integrated)
    assert w.stdout == with_no_gpu and "torch==2.10.0\n" in w.stdout


def vendors_source(requires="Requires-Dist: torch\\n", check=""):
    """It asks torch what it is for, and keeps the GPUs that it is told of."""
    backend = """import os, torch, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    need = "amdonly" if "rocm" in torch.__version__ else "nvonly"
    info = "source-1.0.dist-info"
    files = {
        "source.py": f"GPUS = {os.environ.get('PYTORCH_ROCM_ARCH')!r}",
        f"{info}/METADATA": "Metadata-Version: 2.1\\nName: source\\nVersion: 1.0\\n"
        f"REQUIRESRequires-Dist: {need}\\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/source-1.0-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return "source-1.0-py3-none-any.whl"
""".replace("REQUIRES", requires)
    backend += check
    system = '[build-system]\nrequires = ["torch"]\nbuild-backend = "backend"\nbackend-path = ["."]'
    return sdist("source", "1.0", {"pyproject.toml": system, "backend.py": backend})


@pytest.mark.parametrize("requires", ["Requires-Dist: torch\\n", ""])
def test_an_sdist_is_asked_once_for_each_vendor_and_built_for_each_gpu(w, requires):
    w.server.publish(vendors_source(requires), wheel("amdonly"), wheel("nvonly"))
    w.write('requires = ["torch", "source"]')
    w.run("lock", *MI300X)
    for name, need in (("", "nvonly"), ("rocm", "amdonly")):
        assert [each["name"] for each in rows(w)[name]["package"] if "only" in each["name"]] == [
            need
        ]
    for gpu in ("gfx942", "gfx1100"):
        w.run("apply", "--locked", "--gpu", gpu)
        assert w.python("import source; print(source.GPUS)") == gpu


@pytest.mark.parametrize("host, need", [(NEW_HOST, "nvonly"), (MI300X, "amdonly")])
def test_an_sdist_that_builds_for_one_vendor_only_keeps_nobody_from_their_row(w, host, need):
    check = f"assert ('rocm' in torch.__version__) == {host == MI300X}"
    w.server.publish(vendors_source(check=check), wheel("amdonly"), wheel("nvonly"))
    w.run("lock", *MI300X)
    w.write('requires = ["torch", "source"]')
    assert "does not build here" in w.run("apply", *host)
    assert w.imports("source") and w.imports(need)


def test_an_old_rocm_torch_on_the_main_index_does_not_divert_rocms_packages(w):
    w.server.publish(torch("2.3.1", "rocm6.0", local=True))
    w.run("apply", *MI300X)
    assert versions(w, "torch") == ["2.14.0+rocm7.14"]


def test_build_takes_the_list_of_gpus_that_is_for_its_rows_vendor(w):
    w.server.publish(vendors_source(), wheel("amdonly"))
    row = f'[[row]]\nname = "amd"\nkey = "torch2.14.0+rocm7.14-py{PY}"'
    w.write(row, '[build.source]\nsource = "source"\nenv = { TORCH_CUDA_ARCH_LIST = "9.0" }')
    w.run("build", "source", *MI300X)
    w.run("apply", *MI300X)
    assert w.python("import source; print(source.GPUS)") == "gfx942"


def test_amds_index_in_the_place_of_pypi_has_the_device_packages_too(w):
    amds = w.another_server()
    amds.publish(*split_torch())
    w.run("apply", *MI300X, "--index-url", f"{amds.url}/simple")
    assert device_packages(w) == ["amd_torch_device_gfx942"]
