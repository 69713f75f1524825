"""The verdict on HIP's code."""

import pytest

from support.rocm import HIP, bundle, hip_code, moved_to, publish_rocm, section
from support.wheels import NATIVE, extension, fatbin, library, needing, wheel

ROCM = "torch2.13.0+rocm7.2"


def pinned(w, source, key=ROCM, **options):
    publish_rocm(w)
    build = extension(torch="2.13.0", cuda=None, links=(needing(HIP),), source=source, **options)
    w.write(w.pin(build, key))
    return build


@pytest.mark.parametrize(
    "targets, gpu, runs",
    [
        (["gfx90a", "gfx942"], "mi300x", True),
        (["gfx90a"], "mi300x", False),
        (["gfx9-4-generic"], "mi355x", True),
        (["gfx11-generic"], "rx9070", False),
        (["gfx90a", "amdgcnspirv"], "rx9070", True),
        (["gfx942:xnack+"], "mi300x", True),
        (["gfx942:xnack+"], "gfx942:xnack-", False),
        (["gfx90a", "gfx13-generic"], "mi300x", True),
    ],
)
def test_a_pin_is_refused_only_where_none_of_its_targets_can_run(w, targets, gpu, runs):
    pinned(w, hip_code(*targets))
    if runs:
        w.run("apply", "--gpu", gpu)
    else:
        assert f"has kernels for {targets[0]} only" in w.refuse(3, "apply", "--gpu", gpu)


def test_what_cannot_be_read_never_refuses(w):
    pinned(w, section(".hip_fatbin", bundle(["gfx90a"]) + b"CCOB\x09\x00" + bytes(range(40))))
    assert "cannot read" in w.run("apply", "--gpu", "mi300x")


def test_a_key_with_gfx_targets_means_rocm(w):
    pinned(w, hip_code("gfx90a", "gfx942"), "torch2.13-gfx90a-gfx942")
    assert w.json("apply", "--gpu", "mi300x")["row"].endswith("-gfx90a-gfx942")
    assert w.locked()["ext"]["gfx"] == ["gfx90a", "gfx942"]
    assert w.locked()["torch"]["version"] == "2.13.0+rocm7.2"


def test_inspect_lists_each_vendors_targets_apart(w):
    both = pinned(w, hip_code("gfx11-generic", "gfx90a:xnack-"), gpu=fatbin(["90"]))
    seen = w.json("inspect", w.server.put(both))
    assert (seen["cubin"], seen["gfx"]) == (["90"], ["gfx90a:xnack-", "gfx11-generic"])
    assert seen["runs_on"] == ["H100", "MI250", "RX 7900 XTX"]
    assert "sm" not in seen["key"] and "gfx" not in seen["key"]


def test_a_marker_that_names_each_file_is_served_only_by_this_gpus(w):
    pinned(w, moved_to("k_gfx90a.kpack"), files={"ext/k_gfx90a.kpack": "KPAK"})
    w.run("apply", "--gpu", "mi250")
    assert "file for each GPU" in w.refuse(3, "apply", "--gpu", "mi300x")


def test_on_intel_a_pin_with_only_other_vendors_code_gets_a_warning(w):
    files = {"k/libk.so": library(gpu=fatbin(["90"]))}
    w.write(w.pin(wheel("k", files=files, tag=NATIVE)))
    assert "none runs on xpu" in w.run("apply", "--gpu", "xpu")
