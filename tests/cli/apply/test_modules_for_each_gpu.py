"""Packages such as sageattention, which have a module for each GPU and use only that one there."""

import pytest

from support.prebuilt import Page, hashes, publish_torches
from support.wheels import NATIVE, SUFFIX, fatbin, libc10, library, module, wheel
from support.world import KEY

LIBCUDA = (
    "libcuda.so.1",
    library('extern "C" int cuTensorMapEncodeTiled() { return 0; }', "libcuda.so.1"),
)


def attention(ada=("89", "90a"), links_driver=True, version="1.0"):
    c10 = (("libc10.so", libc10("2.10.0", 1)),)
    modules = {
        "_attn_sm80": module("_attn_sm80", links=c10, gpu=fatbin(("80", "90a"))),
        "_attn_sm89": module("_attn_sm89", links=c10, gpu=fatbin(ada)),
        "_attn_sm90": module(
            "_attn_sm90",
            "cuTensorMapEncodeTiled()",
            "int cuTensorMapEncodeTiled();",
            links=c10 + ((LIBCUDA,) if links_driver else ()),
            gpu=fatbin(("90a",)),
        ),
    }
    code = "".join(f"try:\n    from . import {name}\nexcept:\n    pass\n" for name in modules)
    files = {f"attn/{name}{SUFFIX}": data for name, data in modules.items()}
    files["attn/__init__.py"] = "import torch\n" + code
    return wheel("attn", f"{version}+cu128torch2.10", files, ["torch"], NATIVE)


@pytest.mark.parametrize(
    "flaw, gpu, refusal",
    [
        ({"ada": ("90a", "120")}, "rtx4090", f"has _attn_sm89{SUFFIX} for sm_89"),
        ({"ada": ("90a", "120")}, "h100", None),
        ({"ada": ("80",)}, "rtx4090", None),
        ({"links_driver": False}, "h100", "cuTensorMapEncodeTiled"),
        ({"links_driver": False}, "rtx4090", None),
        ({"links_driver": False}, "a10", None),
        ({}, "h100", None),
    ],
)
def test_the_module_that_names_the_gpu_must_load_and_hold_code_for_it(w, flaw, gpu, refusal):
    w.with_torch()
    w.write(w.pin(attention(**flaw), KEY))
    if refusal:
        assert refusal in w.refuse(3, "apply", "--gpu", gpu)
    w.run("apply", "--gpu", gpu, *(["--skip-check", "attn"] if refusal else []))
    w.run("doctor", "--gpu", gpu, code=3 if refusal else 0)


def test_a_module_that_is_not_linked_to_the_driver_really_fails_where_that_is_present(w):
    w.with_torch()
    (w.bin / LIBCUDA[0]).write_bytes(LIBCUDA[1])
    for links_driver in (True, False):
        w.write(w.pin(attention(links_driver=links_driver), KEY))
        w.run("apply")
        assert w.imports("torch, attn._attn_sm90", LD_LIBRARY_PATH=str(w.bin)) == links_driver


@pytest.mark.parametrize(
    "flaw, gpu", [({"ada": ("90a",)}, "rtx4090"), ({"links_driver": False}, "h100")]
)
def test_add_moves_on_to_the_next_source(w, flaw, gpu):
    publish_torches(w)
    sound = attention()
    w.write(
        Page(w, "first", attention(**flaw, version="2.0")).table, Page(w, "second", sound).table
    )
    assert "cannot work" in w.run("add", "attn", "--gpu", gpu, "--driver", "580.65")
    assert hashes(w, "attn") == [sound.sha256]
