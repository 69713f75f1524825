import shutil

import pytest

from support.wheels import (
    CP,
    NATIVE,
    PY,
    cudart,
    extension,
    fatbin,
    kernel,
    library,
    needing,
    torch,
    wheel,
)
from support.world import KEY


@pytest.fixture(autouse=True)
def index(w):
    w.with_torch()


def test_a_key_that_lies_is_caught_by_symbol_and_the_loader_agrees(w):
    w.write(w.pin(extension(torch="2.7.1"), KEY))
    message = w.refuse(3, "apply")
    assert "c10::check(int)" in message and "another torch" in message
    w.run("check", code=3)
    w.run("apply", "--skip-check", "ext")
    assert "undefined symbol" in w.refuse(3, "verify", "--import")
    w.refuse(3, "apply")


def test_an_error_that_a_package_wraps_in_its_own_is_still_shown(w):
    steps = "".join(f"def step{n}(): step{n + 1}()\n" for n in range(9))
    code = f"""{steps}def step9(): raise ImportError("please reinstall")
try: import its_kernels
except ImportError: step0()"""
    w.write(w.pin(wheel("ops", files={"ops/__init__.py": code})))
    w.run("apply", "--no-import")
    assert "No module named 'its_kernels'" in w.refuse(3, "verify", "--import")


def test_the_wrong_abi_names_each_side(w):
    w.server.publish(torch("2.6.0", "cu124", abi=0))
    key = f"torch2.6.0+cu124-py{PY}"
    for stated in (key, key + "-cxx11abiTrue"):
        w.write(w.pin(extension(torch="2.6.0"), stated))
        message = w.refuse(3, "apply")
        assert "cxx11abiTrue" in message and "cxx11abiFalse" in message


def test_another_row_is_used_unless_one_was_asked_for(w):
    w.server.publish(torch("2.9.0"))
    older = f"torch2.9.0+cu128-py{PY}"
    w.write(
        w.pin(extension(torch="2.7.1"), KEY), w.pin(extension(version="2", torch="2.9.0"), older)
    )
    w.run("lock")
    for flags in (["--row", KEY], ["--locked"], ["--frozen"]):
        w.refuse(3, "apply", *flags)
    assert f"Trying the next row that fits, {older}" in w.run("apply")
    assert w.python("import ext; print(ext.answer())") == "42"


@pytest.mark.parametrize(
    "soname, version, expected",
    [
        ("libm.so.6", "GLIBC_2.99", "glibc 2."),
        ("libstdc++.so.6", "GLIBCXX_3.4.99", "goes up to GLIBCXX_3.4."),
    ],
)
def test_a_system_library_that_is_too_old_gives_both_versions(w, soname, version, expected):
    newer = library(
        'extern "C" int novel() { return 1; }', soname, versions=f"{version} {{ novel; }};"
    )
    built = extension(
        links=((soname, newer),), source='extern "C" int novel(); int use() { return novel(); }'
    )
    w.write(w.pin(built, KEY))
    message = w.refuse(3, "apply")
    assert version in message and expected in message


def test_a_cuda_library_that_the_row_lacks_is_named_and_a_toolkit_is_only_a_warning(w):
    w.write(w.pin(extension(cuda=10), KEY))
    assert "libcudart.so.10" in w.refuse(3, "apply")
    (w.bin / "libcudart.so.10").write_bytes(cudart(10))
    toolkit = {"LD_LIBRARY_PATH": str(w.bin)}
    assert "only this machine's CUDA toolkit" in w.run("apply", env=toolkit)
    assert "libcudart.so.10" in w.run("check", env=toolkit, code=3)


def test_a_toolkit_that_shadows_a_wheel_is_named(w):
    (w.bin / "libcudart.so.12").write_bytes(cudart(12))
    w.write(w.pin(extension(), KEY))
    assert f"from {w.bin}, which is on LD_LIBRARY_PATH" in w.run(
        "apply", env={"LD_LIBRARY_PATH": str(w.bin)}
    )


def test_missing_kernels_list_the_targets_and_a_lock_refuses_before_any_download(w):
    w.write(w.pin(extension(targets=("75", "80", "90")), KEY))
    assert "sm_75, sm_80, sm_90" in w.refuse(3, "apply", "--gpu", "b300")
    w.run("lock")
    w.server.requests.clear()
    w.refuse(3, "apply", "--gpu", "h100", "--gpu", "b300", "--cache-dir", w.root / "empty")
    assert "driver 525" in w.refuse(3, "apply", "--gpu", "h100", "--driver", "470.57")
    assert "torch 2.10.0+cu128 has kernels" in w.refuse(
        3, "apply", "--gpu", "sm61", "--skip-check", "ext"
    )
    assert w.server.requests == []
    assert w.json("matrix")["rows"][0]["gpus"]["B300"] is False
    assert "| H100 |" in w.run("matrix", "--markdown")


def test_ptx_needs_a_driver_as_new_as_itself(w):
    w.write(w.pin(extension(targets=("80", "ptx80")), KEY))
    assert "driver 570.26" in w.refuse(3, "apply", "--gpu", "h100", "--driver", "535.54.03")
    w.run("apply", "--gpu", "h100", "--driver", "570.26")


def test_few_kernels_for_a_gpu_are_a_warning_and_none_a_refusal(w):
    w.write(w.pin(extension(gpu=fatbin(["90a"]) * 30 + fatbin(["80", "90a"])), KEY))
    assert "sm_80, sm_90a only" in w.refuse(3, "apply", "--gpu", "t4")
    assert "kernels for sm_80 in only 3% of ext/_C.so" in w.run("apply", "--gpu", "a100")


def test_a_cpu_torch_under_a_cuda_wheel_is_refused(w):
    w.write(
        w.pin(torch(variant="cpu"), None),
        w.pin(extension(links=(needing("libc10_cuda.so"),), cuda=None)),
    )
    assert "libc10_cuda.so" in w.refuse(3, "apply")


def test_abi3_does_not_fit_a_free_threaded_python(w):
    w.write('python = ["3.13t"]', w.pin(wheel("a", tag="cp39-abi3-linux_x86_64")))
    assert "3.13t cannot use" in w.refuse(3, "apply")


def test_an_index_package_that_links_torch_is_checked_too(w):
    w.server.publish(extension("theirs", torch="2.7.1", tag=f"{CP}-{CP}-manylinux_2_28_x86_64"))
    w.write('requires = ["theirs"]', f'[[row]]\nkey = "{KEY}"')
    assert "theirs needs c10::check" in w.refuse(3, "apply")


@pytest.mark.parametrize(
    "files, links",
    [
        (lambda: {"ext/plugins/libmpi_plugin.so": library(links=(needing("libmpi.so.99"),))}, ()),
        (
            lambda: {
                "ext/k_sm75.so": kernel(targets=("75",)),
                "ext/k_sm90.so": kernel(targets=("90",)),
            },
            (),
        ),
        (lambda: {"ext/k_torch27.so": kernel(torch="2.7.1"), "ext/k_torch210.so": kernel()}, ()),
        (lambda: {"ext/hip/_C.so": library(links=(needing("libamdhip64.so.7"),))}, ()),
        (dict, ("libcuda.so.1",)),
    ],
    ids=["plug-in", "per-architecture", "per-torch", "per-vendor", "no-driver"],
)
def test_what_may_work_is_not_refused(w, files, links):
    w.write(w.pin(extension(files=files(), links=tuple(map(needing, links))), KEY))
    assert "ext" in w.json("apply", "--gpu", "h100")["installed"]
    w.run("check")


def test_a_python_package_whose_kernels_are_all_add_ons_is_only_warned_about(w):
    add_on = {"ao/__init__.py": "", "ao/_C_cutlass_90a.abi3.so": kernel(targets=("90a",))}
    w.write(w.pin(wheel("ao", files=add_on, tag=NATIVE), KEY))
    assert "has no kernels for sm_80" in w.run("apply", "--gpu", "a100")


@pytest.mark.parametrize("target, warns", [("100f", False), ("100", True)])
def test_an_add_on_for_one_family_of_gpus_is_no_cause_for_a_warning(w, target, warns):
    main = fatbin(["80", "90"]) + fatbin(["90"])
    w.write(w.pin(extension(gpu=main, files={"ext/_select.so": kernel(targets=(target,))}), KEY))
    assert ("has no kernels for sm_90" in w.run("apply", "--gpu", "h100")) == warns


def test_a_wheel_is_judged_by_its_own_bytes_after_another_has_shadowed_them(w):
    def holding(name, target):
        return wheel(name, files={"shared/_C.so": kernel(targets=(target,))}, tag=NATIVE)

    loser = w.pin(holding("a", "80"), KEY)
    w.write(loser, w.pin(holding("b", "90"), KEY))
    w.run("apply")
    shutil.rmtree(w.cache / "v1/facts/findings")
    w.run("apply", "--driver", "580")
    w.write(loser)
    w.lock.unlink()
    assert "sm_80 only" in w.refuse(3, "apply", "--gpu", "h100", "--env", w.root / "other")


def test_a_fingerprint_must_hold(w):
    w.write(w.pin(wheel("a"), extra='contains = { file = "__init__.py", text = "patched" }'))
    assert "does not hold `patched`" in w.refuse(4, "apply")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:3000],
        lambda data: data.replace(b"\x01\x00\x10\x00\x90\x00", b"\x01\x00\x10\x00\xff\xff"),
    ],
    ids=["elf", "fatbin"],
)
def test_a_malformed_binary_is_named(w, damage):
    built = wheel("ext", files={"ext/_C.so": damage(kernel())}, tag=NATIVE)
    w.write(w.pin(built, KEY))
    assert "truncated or malformed" in w.refuse(3, "apply")
    assert "truncated or malformed" in w.run("inspect", w.server.put(built), code=3)


def test_inspect_needs_no_other_program(w):
    url = w.server.put(extension(targets=("80", "90a", "100f", "ptx120")))
    found = w.json("inspect", url, env={"PATH": "/absent"})
    assert (found["cubin"], found["ptx"]) == (["80", "90a", "100f"], ["120"])
    assert {"libc10.so", "libcudart.so.12"} <= set(found["needs"])
