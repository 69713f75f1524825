"""provision's verdict on real extensions against the dynamic loader's, for each torch.

Each extension is pinned with the key "any" and without its dependencies, and is not imported, so
that only its binaries decide. The machine's CUDA toolkit is hidden.
Run with -s to see the table.
"""

import re

import pytest

from support import corpus, real_tools

TORCHES = {"torch2.7.1+cu126": corpus.TORCH_2_7, "torch2.10.0+cu128": corpus.TORCH_2_10}
# Where each comes from, and the library that its import loads.
EXTENSIONS = {
    "torchvision==0.22.1": "torchvision/_C.so",
    "torchvision==0.25.0": "torchvision/_C.so",
    "xformers==0.0.31": "xformers/_C.so",
    "xformers==0.0.34": "xformers/_C.so",
    corpus.CAUSAL_CONV1D_FOR_2_7: "causal_conv1d_cuda.*.so",
    corpus.CAUSAL_CONV1D_FOR_2_10: "causal_conv1d_cuda.*.so",
    corpus.FLASH_ATTN: "flash_attn_2_cuda.*.so",
}
# dlopen and not import, because torchvision and xformers swallow the loader's error.
LOAD = """
import ctypes, os, sys, torch
try:
    ctypes.CDLL(sys.argv[1], os.RTLD_NOW)
except OSError as error:
    print(error)
"""
APPLY = ("apply", "--exact", "--no-import")


def wheel_of(extension):
    return corpus.wheel(extension) if "==" in extension else corpus.repacked(extension)


def judge(project, torch, wheel) -> dict:
    project.index.add([*corpus.wheels(*TORCHES[torch]), wheel])
    project.write("wheels.toml", real_tools.row(torch) + real_tools.pin(wheel, deps=False))
    return project.provision(*APPLY, "--gpu", "a100", "--driver", "580.65", codes=(0, 3))


def symbols(project, which, *libraries) -> set[str]:
    listing = project.run("nm", "-D", "--demangle", f"--{which}-only", *libraries).stdout
    kinds = "U" if which == "undefined" else r"\w"
    return set(re.findall(rf"^[0-9a-f ]{{16}} {kinds} (.+)$", listing, re.MULTILINE))


@pytest.fixture(scope="module")
def bare_machine(shared_project):
    shared_project.hide_cuda_toolkit()
    return shared_project


@pytest.fixture(scope="module")
def table():
    lines = ["| Extension | torch | provision | The loader |", "|---|---|---|---|"]
    yield lines
    print("\n" + "\n".join(lines))


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("torch", TORCHES)
def test_an_extension_is_refused_exactly_when_it_cannot_load(bare_machine, table, torch, extension):
    project, wheel = bare_machine, wheel_of(extension)
    name = corpus.name_of(wheel)
    verdict = judge(project, torch, wheel)
    refusal = verdict["error"]["message"] if verdict["exit"] else ""
    if refusal:
        assert f"{name} needs" in refusal
        project.provision(*APPLY, "--skip-check", name)
    (library,) = real_tools.site_packages(project.env).glob(EXTENSIONS[extension])
    failure = project.python(LOAD, library).stdout.strip().removeprefix(f"{library}: ")
    reason = refusal.partition(f"{name} needs")[2].partition("\n")[0].strip()
    ours = f"refused: needs {reason}" if refusal else "accepted"
    table.append(f"| {name} {corpus.version_of(wheel)} | {torch} | {ours} | {failure or 'loads'} |")
    assert bool(refusal) == bool(failure), f"provision: {ours}\nthe loader: {failure or 'loads'}"


@pytest.mark.parametrize(
    ("extension", "count", "missing"),
    [
        (corpus.FLASH_ATTN, 70, []),
        (corpus.CAUSAL_CONV1D_FOR_2_10, 30, []),
        (corpus.CAUSAL_CONV1D_FOR_2_7, 22, ["c10::cuda::c10_cuda_check_implementation"]),
    ],
)
def test_the_torch_symbols_are_those_that_nm_finds(bare_machine, extension, count, missing):
    project, wheel = bare_machine, corpus.repacked(extension)
    (binary,) = corpus.conda_prefix(extension).glob(f"lib/*.??/*/{EXTENSIONS[extension]}")
    undefined = symbols(project, "undefined", binary)
    needed = {name for name in undefined if re.match(r"([\w*]+ )*(at|c10|torch|caffe2)::", name)}
    assert len(needed) == count
    # provision also checks what libtorch_python exports, which is not part of libtorch.
    bindings = {name for name in undefined if re.match(r"THP|pybind11::.*<at::", name)}
    (library,) = project.provision("inspect", wheel)["libraries"]
    assert library["torch_imports"] == count + len(bindings)

    libtorch = corpus.conda_prefix(corpus.LIBTORCH_2_10) / "lib"
    offered = symbols(
        project, "defined", *libtorch.glob("libc10*.so"), *libtorch.glob("libtorch*.so")
    )
    assert [name.partition("(")[0] for name in needed - offered] == missing


@pytest.mark.parametrize(
    ("extension", "missing"),
    [
        (corpus.CAUSAL_CONV1D_FOR_2_10, ""),
        (corpus.CAUSAL_CONV1D_FOR_2_7, "c10_cuda_check_implementation"),
    ],
)
def test_with_a_new_enough_libstdcxx_the_torch_symbols_decide(
    bare_machine, monkeypatch, tmp_path, extension, missing
):
    # A libstdc++ that is too old hides any other fault.
    project, wheel = bare_machine, corpus.repacked(extension)
    corpus.link_new_libstdcxx(tmp_path)
    monkeypatch.setitem(project.variables, "LD_LIBRARY_PATH", str(tmp_path))
    verdict = judge(project, "torch2.10.0+cu128", wheel)
    if missing:
        assert re.search(rf"needs c10::cuda::{missing}\(.*?\) \(for ", verdict["error"]["message"])
        assert " more " not in verdict["error"]["message"]
        project.provision(*APPLY, "--skip-check", corpus.name_of(wheel))
    else:
        assert verdict["exit"] == 0
    (library,) = real_tools.site_packages(project.env).glob(EXTENSIONS[extension])
    failure = project.python(LOAD, library).stdout
    assert missing in failure if missing else failure == ""
