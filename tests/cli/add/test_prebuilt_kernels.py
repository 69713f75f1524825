"""FlashInfer's prebuilt kernels, in the packages that its index has for them."""

import tomllib

import pytest

from support.stacks import NEW_HOST, rows
from support.wheels import MANYLINUX, fatbin, library, wheel

TARGETS = ["80", "90a", "100a", "120f"]


def release(w, p, version, serve, cudas=("cu129", "cu130", "cu134"), targets=TARGETS):
    w.server.publish(wheel("vllm", serve, requires=[f"flashinfer-python=={version}"]))
    if version != "0.7.6":
        w.server.publish(wheel("flashinfer-python", version, requires=["torch"]))
    p.put("flashinfer-common", wheel("flashinfer-cubin", version))
    for cuda in cudas:
        full = f"{version}+{cuda}"
        names = [f"flashinfer-jit-cache-sm{target}" for target in targets]
        shim = wheel("flashinfer-jit-cache", full, requires=[f"{name}=={full}" for name in names])
        p.put("flashinfer", shim, cuda=cuda)
        for name, target in zip(names, targets, strict=True):
            files = {
                f"flashinfer_jit_cache/providers/sm{target}/norm.so": library(gpu=fatbin([target]))
            }
            p.put("flashinfer", wheel(name, full, files, tag=MANYLINUX), cuda=cuda)


@pytest.fixture(autouse=True)
def index(w, p, toolkits):
    w.variables["PROVISION_INDEX_NVIDIA_REDIST_URL"] = w.server.url
    release(w, p, "0.7.6", "0.36")


def kernels(packages):
    return {
        each["name"].removeprefix("flashinfer-"): each["version"]
        for each in packages
        if each["name"].startswith(("flashinfer-jit", "flashinfer-cubin"))
    }


def stated(w):
    return tomllib.loads(w.manifest.read_text()).get("kernels")


def test_add_pins_only_those_of_this_gpu_and_says_how_large_they_are(w, p):
    told = w.run("add", "vllm", *NEW_HOST)
    assert "kB to download: flashinfer-jit-cache-sm90a" in told and stated(w) == ["sm90"]
    assert w.json("apply", *NEW_HOST)["findings"] == []
    assert kernels(rows(w)[""]["package"]) == dict.fromkeys(
        ["jit-cache", "jit-cache-sm90a"], "0.7.6+cu130"
    )
    assert not [name for name in p.downloads() if "sm80" in name or "cubin" in name]


def test_each_gpu_gets_its_closest_and_none_is_warned_of_on_another(w):
    w.run("add", "vllm", "--gpu", "l4", "--gpu", "b200")
    w.run("add", "vllm", "--gpu", "gb10")
    assert w.json("apply", *NEW_HOST)["findings"] == []
    assert set(kernels(rows(w)[""]["package"])) == {
        "cubin",
        "jit-cache",
        "jit-cache-sm80",
        "jit-cache-sm100a",
        "jit-cache-sm120f",
    }


def test_they_move_with_it_and_go_with_it(w, p):
    w.run("add", "vllm", "--apply", *NEW_HOST)
    release(w, p, "0.7.7", "0.37")
    w.run("apply", "--upgrade", *NEW_HOST)
    assert set(kernels(rows(w)[""]["package"]).values()) == {"0.7.7+cu130"}

    release(w, p, "0.7.8", "0.38", cudas=["cu134"])
    assert "compiles them at first use" in w.run("apply", "--upgrade", *NEW_HOST)
    assert not list(w.site.glob("flashinfer_jit_cache*"))


def test_a_release_from_before_the_split_has_one_wheel(w, p):
    release(w, p, "0.6.1", "0.20", targets=[])
    w.run("add", "vllm==0.20", "--apply", *NEW_HOST)
    assert kernels(rows(w)[""]["package"]) == {"jit-cache": "0.6.1+cu130"}


@pytest.mark.parametrize(
    "text, options", [("kernels = []", NEW_HOST), ("", (*NEW_HOST, "--no-prebuilt")), ("", ())]
)
def test_none_are_pinned_if_they_are_declined_or_no_gpu_is_known(w, p, text, options):
    w.write(text)
    w.run("add", "vllm", *options)
    assert not stated(w) and p.web.requests == []


def test_a_source_that_is_down_stops_no_add_and_is_not_read_as_having_none(w, p):
    p.down["flashinfer"] = (503,)
    assert "are not pinned" in w.run("add", "vllm", *NEW_HOST) and not stated(w)
    w.write('requires = ["vllm"]\nkernels = ["H100"]')
    assert "kernels = []" in w.refuse(5, "lock")


def test_locked_ones_stay_without_their_source(w, p):
    w.run("add", "vllm", "--apply", *NEW_HOST)
    before = kernels(rows(w)[""]["package"])
    w.run("add", "ninja")
    w.run("lock", "--no-default-sources")
    assert kernels(rows(w)[""]["package"]) == before != {}


def test_a_gpu_that_has_none_is_not_written_down(w):
    assert "sm_75" in w.run("add", "vllm", "--gpu", "h100", "--gpu", "t4")
    assert stated(w) == ["sm90"]


def test_what_is_no_gpu_is_told_with_its_line(w):
    w.write('kernels = ["hopper!"]')
    assert "wheels.toml:1: `hopper!` in `kernels` is no GPU" in w.refuse(2, "lock")
