"""GPU libraries that pip has installed, and that will not use the GPU."""

import pytest

from support.doctoring import found
from support.gpu_libraries import A100, H100, jax
from support.stacks import NO_GPU, versions
from support.wheels import runtime, torch, wheel
from support.world import snapshot

pytestmark = pytest.mark.usefixtures("gpu_libraries")


def pip_installs(w, *names):
    w.venv()
    w.pip("install", "--no-compile", *names)


def installed(w):
    return {path.name.split("-")[0].replace("_", "-") for path in w.site.glob("*.dist-info")}


def grave(w, *options, **more):
    return [each for each in found(w, *options, **more) if each[0] != "note"]


@pytest.mark.parametrize(
    "name, host, finding, gains, loses",
    [
        ("jax", H100, ("doubtful", "jax", "gpu-unused"), "jax-cuda13-plugin", None),
        ("jax", A100, ("doubtful", "jax", "gpu-unused"), "jax-cuda12-plugin", None),
        (
            "jax[cuda13]",
            A100,
            ("broken", "jax-cuda13-pjrt", "old-driver"),
            "jax-cuda12-plugin",
            "jax-cuda13-plugin",
        ),
        (
            "cupy-cuda13x",
            A100,
            ("broken", "cupy-cuda13x", "old-driver"),
            "cupy-cuda12x",
            "cupy-cuda13x",
        ),
        (
            "onnxruntime",
            H100,
            ("doubtful", "onnxruntime", "gpu-unused"),
            "onnxruntime-gpu",
            "onnxruntime",
        ),
        (
            "onnxruntime-gpu",
            A100,
            ("broken", "onnxruntime-gpu", "old-driver"),
            "nvidia-cudnn-cu12",
            None,
        ),
        (
            "onnxruntime-gpu==1.26.0",
            H100,
            ("broken", "onnxruntime-gpu", "gpu-unused"),
            "nvidia-cudnn-cu12",
            None,
        ),
        (
            "tensorflow",
            H100,
            ("doubtful", "tensorflow", "gpu-unused"),
            "nvidia-cusolver-cu12",
            None,
        ),
    ],
)
def test_it_is_named_and_mended_and_that_can_be_undone(w, name, host, finding, gains, loses):
    pip_installs(w, name)
    before = snapshot(w.site)
    assert finding[2] not in [kind for _, _, kind in found(w, *NO_GPU, "--no-import")]
    assert finding in grave(w, *host, code=3 * (finding[0] == "broken"))

    assert w.json("doctor", "--fix", "--yes", *host)["fix"]["done"]
    assert gains in installed(w) and loses not in installed(w)
    assert grave(w, *host) == []
    module = name.split("-")[0]
    if module in ("onnxruntime", "tensorflow"):
        w.run("run", "python", "-c", f"import {module}; {module}.gpu()")
    w.run("rollback")
    assert snapshot(w.site) == before


def test_libraries_that_are_there_are_brought_within_reach(w):
    pip_installs(w, "tensorflow[and-cuda]")
    assert "unless something else has loaded libcusolver.so.11" in w.run("doctor", *H100)
    fix = w.json("doctor", "--fix", "--yes", *H100)["fix"]
    assert fix["done"] and len(fix["plan"]) == 1
    w.run("run", "python", "-c", "import tensorflow; tensorflow.gpu()")
    assert grave(w, *H100) == []


def test_the_flavour_is_for_torchs_cuda(w):
    w.server.publish(runtime(12), torch())
    pip_installs(w, "torch", "jax")
    w.run("doctor", "--fix", "--yes", *H100)
    assert "jax-cuda12-plugin" in installed(w) and versions(w, "torch") == ["2.10.0"]


def test_a_library_with_no_build_for_torchs_cuda_is_left_as_it_is(w):
    w.server.publish(runtime(13), torch("2.14.0", "cu130"))
    pip_installs(w, "torch", "tensorflow")
    fix = w.json("doctor", "--fix", "--yes", *H100)["fix"]
    assert not fix["plan"] and "no build for torch's CUDA 13" in fix["unsolved"][0]


def test_an_edition_for_the_cpu_that_another_package_requires_is_only_a_note(w):
    w.server.publish(wheel("chroma", requires=["onnxruntime"]))
    pip_installs(w, "chroma")
    assert found(w, *H100) == [("note", "onnxruntime", "gpu-unused")]


@pytest.mark.parametrize(
    "other", ["tensorflow", "tensorflow[and-cuda]", "onnxruntime-gpu[cuda,cudnn]==1.26.0"]
)
def test_a_repair_gives_all_libraries_one_cuda(w, other):
    pip_installs(w, "jax", other)
    w.run("doctor", "--fix", "--yes", *H100)
    assert "jax-cuda12-plugin" in installed(w) and "nvidia-cudnn-cu13" not in installed(w)


def test_a_repair_takes_the_cuda_that_keeps_a_version(w):
    w.server.publish(*jax("0.6.2"))
    pip_installs(w, "jax==0.6.2")
    w.run("doctor", "--fix", "--yes", *H100)
    assert versions(w, "jax", "jax-cuda12-plugin") == ["0.6.2", "0.6.2"]


def test_two_cudnns_are_reported_without_torch_too(w):
    pip_installs(w, "nvidia-cudnn-cu12")
    w.pip("install", "nvidia-cudnn-cu13")
    assert grave(w, *H100) == [("doubtful", "nvidia-cudnn-cu12", "overwritten")]


def test_a_repair_removes_only_a_librarys_own_builds(w):
    w.server.publish(wheel("other-cu13"), wheel("graphs-cu13", requires=["cupy-cuda13x"]))
    pip_installs(w, "other-cu13", "graphs-cu13")
    fix = w.json("doctor", "--fix", "--yes", *A100, code=3)["fix"]
    assert not fix["plan"] and "graphs-cu13 requires cupy-cuda13x" in fix["unsolved"][0]
    w.pip("uninstall", "-y", "graphs-cu13")
    w.run("doctor", "--fix", "--yes", *A100)
    assert {"other-cu13", "cupy-cuda12x"} <= installed(w)


@pytest.mark.parametrize("name", ["jax[cpu]", "onnxruntime"])
def test_a_flavour_for_the_cpu_that_the_manifest_states_is_no_finding(w, name):
    w.write(f'requires = ["{name}"]')
    w.run("apply", *H100)
    assert found(w, *H100) == []
