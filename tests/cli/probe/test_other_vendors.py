"""AMD's and Intel's GPUs, as sysfs shows them and as options name them."""

import json

import pytest

from support.rocm import Machine

MI210, MI300X, RX_6700, RX_7900 = 90010, 90402, 100301, 110000
RAPHAEL, STRIX_HALO, RX_580 = 100306, 110501, 80003


@pytest.fixture
def machine(w):
    return Machine(w)


def seen(machine, **variables):
    gpus = machine.w.json("probe", **machine.options(**variables))["gpus"]
    return [gpu.get("gfx", gpu["vendor"]) for gpu in gpus]


@pytest.mark.parametrize(
    "name, vendor, gfx",
    [
        ("mi300x", "amd", "gfx942"),
        ("AMD Instinct MI250X", "amd", "gfx90a"),
        ("rx7900xtx", "amd", "gfx1100"),
        ("gfx1151", "amd", "gfx1151"),
        ("xpu", "intel", None),
        ("h100", "nvidia", None),
    ],
)
def test_a_gpu_is_named_and_survives_a_host_file(w, name, vendor, gfx):
    host = w.json("probe", "--gpu", name)
    assert [(gpu["vendor"], gpu.get("gfx")) for gpu in host["gpus"]] == [(vendor, gfx)]
    (w.root / "saved.json").write_text(json.dumps(host))
    assert w.json("probe", "--host", w.root / "saved.json")["gpus"] == host["gpus"]


@pytest.mark.parametrize("name", ["gfx94", "gfx11-generic", "gfx942:fast+", "amdgcnspirv"])
def test_what_is_no_single_gpu_is_refused(w, name):
    assert "gfx942" in w.refuse(2, "probe", "--gpu", name)


def test_nodes_are_read_in_the_order_of_their_numbers_with_their_features(machine):
    for _ in range(9):
        machine.with_amd(MI210, capability=1 << 26)
    gpus = machine.w.json("probe", **machine.with_amd(MI300X).options())["gpus"]
    assert [gpu["gfx"] for gpu in gpus] == ["gfx90a"] * 9 + ["gfx942"]
    assert [gpus[0]["features"], gpus[9]["features"]] == ["sramecc+:xnack-", "sramecc-:xnack-"]
    gpus = machine.w.json("probe", **machine.options(HSA_XNACK="1"))["gpus"]
    assert gpus[0]["features"] == "sramecc+:xnack+"


@pytest.mark.parametrize(
    "variables, left",
    [
        ({"ROCR_VISIBLE_DEVICES": "2,0"}, ["gfx1100", "gfx90a"]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-000000000000abc2"}, ["gfx942"]),
        ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "1"}, ["gfx942"]),
        ({"CUDA_VISIBLE_DEVICES": "2"}, ["gfx1100"]),
        ({"CUDA_VISIBLE_DEVICES": "2", "HIP_VISIBLE_DEVICES": "0"}, ["gfx90a"]),
        ({"HIP_VISIBLE_DEVICES": "-1"}, []),
        ({"HSA_OVERRIDE_GFX_VERSION": "9.0.10"}, ["gfx90a"] * 3),
        ({"HSA_OVERRIDE_GFX_VERSION_3": "10.3.0"}, ["gfx90a", "gfx942", "gfx1030"]),
    ],
)
def test_the_variables_of_rocm_have_their_say(machine, variables, left):
    assert seen(machine.with_amd(MI210).with_amd(MI300X).with_amd(RX_7900), **variables) == left


def test_an_override_that_rocm_would_refuse_is_an_error(machine):
    options = machine.with_amd(RX_6700).options(HSA_OVERRIDE_GFX_VERSION="gfx1030")
    assert "such as 10.3.0" in machine.w.refuse(1, "probe", **options)


def test_an_override_is_no_matter_for_a_gpu_that_does_not_count(machine):
    assert seen(machine.with_amd(RAPHAEL), HSA_OVERRIDE_GFX_VERSION="") == []


def test_an_override_that_takes_in_a_card_of_another_generation_is_warned_of(machine):
    seen(machine.with_amd(RX_6700).with_amd(RX_7900), HSA_OVERRIDE_GFX_VERSION="10.3.0")
    assert "makes a gfx1100 pass for gfx1030" in machine.w.stderr
    assert seen(machine, HSA_OVERRIDE_GFX_VERSION_1="10.3.0") == ["gfx1030", "gfx1100"]
    assert "pass for" not in machine.w.stderr


def test_a_container_numbers_only_the_gpus_that_it_is_given(machine):
    machine.with_amd(MI210, given=False).with_amd(MI300X)
    assert seen(machine) == seen(machine, HIP_VISIBLE_DEVICES="0") == ["gfx942"]
    (machine.root / "dev/kfd").unlink()
    assert seen(machine) == [] and "--device /dev/kfd" in machine.w.stderr


def test_a_driver_whose_topology_is_hidden_is_not_taken_for_no_gpu(machine):
    (machine.root / "class/kfd").rename(machine.root / "class/other")
    assert "cannot tell which AMD GPU" in machine.w.refuse(1, "probe", **machine.options())


@pytest.mark.parametrize(
    "versions, left",
    [
        ([RAPHAEL], []),
        ([RX_580], []),
        ([STRIX_HALO], ["gfx1151"]),
        ([RAPHAEL, RX_7900], ["gfx1100"]),
        ([STRIX_HALO, RX_6700], ["gfx1031"]),
    ],
)
def test_an_integrated_gpu_counts_only_if_it_is_alone_and_torch_serves_it(machine, versions, left):
    for version in versions:
        machine.with_amd(version)
    assert seen(machine) == left


def test_an_integrated_gpu_beside_an_nvidia_card_changes_nothing(w, machine):
    machine.with_amd(STRIX_HALO).with_intel("0xa780").with_nvidia_card()
    assert seen(machine) == []
    w.script(
        "nvidia-smi",
        'case "$1" in --query*) echo "0, GPU-1, NVIDIA L4, 8.9, 580.65";; '
        '*) echo "CUDA Version: 13.0";; esac',
    )
    assert seen(machine) == ["nvidia"]


def test_nvidias_tools_with_no_card_do_not_hide_amds(w, machine):
    w.script("nvidia-smi", "echo 'NVIDIA-SMI has failed'; exit 9")
    assert seen(machine.with_amd(MI300X)) == ["gfx942"]
    assert "does not work" in w.refuse(1, "probe", **machine.with_nvidia_card().options())


@pytest.mark.parametrize(
    "device, left",
    [("0x56a0", ["intel"]), ("0xe20b", ["intel"]), ("0x0bd5", ["intel"]), ("0xa780", [])],
)
def test_intels_cards_count_and_its_integrated_gpus_do_not(machine, device, left):
    assert seen(machine.with_intel(device)) == left
