import pytest

from support.wheels import PY, extension, library, torch, wheel
from support.world import KEY

GPUS = "0, GPU-aaa1, NVIDIA L40S, 8.9, 610.43.02\\n1, GPU-bbb2, NVIDIA H100 80GB HBM3, 9.0, 610.43.02\\n"


@pytest.fixture
def smi(w):
    del w.variables["PROVISION_HOST"]
    return lambda query, banner="CUDA UMD Version: 13.3": w.script(
        "nvidia-smi",
        f'case "$1" in --query*) {query};; -L) printf "GPU 0: a\\nGPU 1: b\\n  MIG 1g Device 0: (UUID: MIG-ccc)\\n";; *) echo "| {banner} |";; esac',
    )


@pytest.mark.parametrize(
    "visible, expected",
    [
        (None, ["89", "90"]),
        ("", []),
        ("1", ["90"]),
        ("1,-1,0", ["90"]),
        ("GPU-aa", ["89"]),
        ("MIG-ccc", ["90"]),
    ],
)
def test_nvidia_smi_alone_is_enough_as_under_wsl(w, smi, visible, expected):
    smi(f'printf "{GPUS}"')
    (w.bin / "libcuda.so.1").write_bytes(
        library('extern "C" { int cuInit() { return 34; } int cuDriverGetVersion() { return 0; } }')
    )
    variables = {"LD_LIBRARY_PATH": str(w.bin)} | (
        {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    )
    host = w.json("probe", env=variables)
    assert [gpu["sm"] for gpu in host["gpus"]] == expected
    assert (host["driver"], host["cuda"], host["pythons"][0]["version"]) == (
        "610.43.02",
        "13.3",
        PY,
    )


def test_jetson_is_judged_by_its_cuda_and_not_its_driver_number(w, smi):
    smi('echo "0, abc, Orin (nvgpu), 8.7, 540.4.0"', "CUDA Version: 12.6")
    host = w.json("probe")
    assert (host["cuda"], host["gpus"][0]["sm"]) == ("12.6", "87")


def test_an_old_driver_with_no_compute_cap_field_is_read_by_model(w, smi):
    smi(
        'case "$1" in *compute_cap*) echo "Field \\"compute_cap\\" is not a valid field to query."; exit 2;; esac; echo "0, GPU-a, Tesla V100-SXM2-16GB, 470.57.02"',
        "CUDA Version: 11.4",
    )
    assert w.json("probe")["gpus"][0]["sm"] == "70"


def test_a_new_driver_with_no_driver_version_field_is_asked_for_its_successor(w, smi):
    refuse = 'echo "Field is not a valid field to query."; exit 2'
    smi(f'case "$1" in *driver_version*) {refuse};; esac; printf "{GPUS}"')
    assert w.json("probe")["driver"] == "610.43.02"


@pytest.mark.parametrize(
    "name, sm",
    [
        ("NVIDIA B300 SXM6 AC", "103"),
        ("NVIDIA GH200 144G HBM3e", "90"),
        ("NVIDIA H20-3e", "90"),
        ("NVIDIA RTX 6000D", "120"),
        ("NVIDIA RTX A1000", "86"),
        ("NVIDIA L2", "89"),
        ("NVIDIA A10-24Q", "86"),
        ("GRID A100D-1-10C", "80"),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", "80"),
    ],
)
def test_a_gpu_can_be_named_as_nvidia_smi_names_it(w, name, sm):
    assert w.json("probe", "--gpu", name)["gpus"][0]["sm"] == sm


def with_libcuda(w, status):
    source = f"int cuInit() {{ return {status}; }} int cuDriverGetVersion() {{ return 0; }}"
    source += "int cuDeviceGetCount() { return 0; }"
    (w.bin / "libcuda.so.1").write_bytes(library(f'extern "C" {{ {source} }}'))
    w.variables["LD_LIBRARY_PATH"] = str(w.bin)


def test_a_warning_status_of_nvidia_smi_leaves_the_last_word_to_libcuda(w, smi):
    smi(f'printf "{GPUS}WARNING: infoROM is corrupted at gpu 0000:00:1E.0\\n"; exit 14')
    with_libcuda(w, 999)
    assert "error 999" in w.run("probe", code=1)
    with_libcuda(w, 0)
    host = w.json("probe")
    assert len(host["gpus"]) == 2 and "status 14" in host["warnings"][0]


def test_libcuda_is_started_although_the_wanted_python_is_not_installed(w, smi):
    smi(f'printf "{GPUS}"')
    with_libcuda(w, 804)
    assert "error 804" in w.run("probe", "--python", "3.24", code=1)


def test_a_broken_driver_is_an_error_and_never_no_gpu(w, smi):
    smi('echo "Failed to initialize NVML: Driver/library version mismatch"; exit 18')
    w.write("")
    assert "version mismatch" in w.refuse(1, "apply")
    w.run("apply", "--gpu", "h100")


def test_a_probe_file_stands_in_for_its_host(w, smi):
    smi(f'printf "{GPUS}"')
    w.run("probe", "--json")
    (w.root / "there.json").write_text(w.stdout)
    smi("exit 9")
    w.write(w.pin(wheel("a"), "cu12-sm90"))
    assert "sm_89" in w.refuse(3, "apply", "--host", w.root / "there.json")


def test_cpu_rows_need_asking_for_on_a_gpu_and_no_gpu_is_ambiguous(w):
    w.with_torch()
    w.server.publish(torch(variant="cpu", local=True), index="whl/cpu")
    w.write(
        f'[[row]]\nname = "ci"\nkey = "torch2.10.0+cpu-py{PY}"\nwithout = ["ext"]\n[[row]]\nname = "gpu"\nkey = "{KEY}-sm90"',
        w.pin(extension(), KEY),
    )
    assert "--gpu" in w.refuse(2, "apply")
    w.refuse(3, "apply", "--require-gpu")
    w.refuse(3, "apply", "--gpu", "t4")
    for flags, row in [
        (["--gpu", "h100"], "gpu"),
        (["--gpu", "none"], "ci"),
        (["--gpu", "h100", "--row", "ci"], "ci"),
    ]:
        assert w.json("apply", *flags)["row"] == row
    assert w.json("key")["key"] == f"torch2.10.0+cpu-py{PY}-cxx11abiTrue"
    explained = w.json("explain", "--gpu", "b200", code=3)
    assert [reason["field"] for row in explained["rows"] for reason in row["reasons"]] == [
        "gpu",
        "gpu",
    ]


def test_derived_rows_prefer_the_installed_torch_then_the_newest_that_the_driver_runs(w):
    w.with_torch()
    w.server.publish(torch("2.11.0", "cu130"))
    newer = f"torch2.11.0+cu130-py{PY}"
    w.write(w.pin(extension(), KEY), w.pin(extension(version="2", torch="2.11.0", cuda=13), newer))
    assert [
        w.json("explain", *flags)["row"]
        for flags in ([], ["--driver", "570.26"], ["--driver", "580.65"])
    ] == [KEY, KEY, newer]
    w.run("apply")
    assert w.json("apply", "--driver", "580.65")["row"] == KEY


def test_libcuda_is_started_once_and_its_failure_is_not_remembered(w, smi):
    smi(f'printf "{GPUS}"')
    source = """#include <cstdio>
        #include <cstdlib>
        extern "C" {
        int cuInit() { fputs("x", fopen(getenv("LOG"), "a")); return atoi(getenv("STATUS")); }
        int cuDriverGetVersion() { return 0; }
        int cuDeviceGetCount() { return 0; } }"""
    (w.bin / "libcuda.so.1").write_bytes(library(source))
    w.variables |= {"LD_LIBRARY_PATH": str(w.bin), "LOG": str(w.root / "log")}
    assert "error 804 (this GPU cannot use" in w.refuse(1, "probe", env={"STATUS": "804"})
    for _ in range(2):
        w.run("probe", env={"STATUS": "0"})
    assert (w.root / "log").read_text() == "xx"


def test_a_job_that_was_given_no_gpu_has_none(w, smi):
    smi("echo No devices were found; exit 6")
    host = w.json("probe")
    assert host["gpus"] == [] and "finds no devices" in host["warnings"][0]
