"""HIP's code in real libraries, beside what LLVM's own bundler lists. There is no AMD GPU."""

import re
import subprocess
import zipfile

import pytest

from support import corpus, real_tools, rocm
from support.wheels import wheel

WHEELS = [
    "bitsandbytes==0.51.0",
    "jax-rocm7-plugin==0.12.1",
    "cupy-rocm-7-0==14.2.0",
    "amd-mori==1.2.4",
    "torch-scatter-rocm==2.1.2",
]
KERNEL = """extern "C" __attribute__((global)) void fill(int* out) { *out = 42; }
"""
# What the compiler's stubs call of HIP's runtime.
RUNTIME = "".join(
    f"void {name}(void) {{}}\n"
    for name in "__hipRegisterFatBinary __hipUnregisterFatBinary __hipRegisterFunction "
    "hipSetupArgument hipLaunchByPtr".split()
)


def real_wheel(requirement):
    tags = ["manylinux_2_24", "manylinux_2_39"]
    (path,) = corpus.wheels(
        requirement, deps=False, python="3.12", machine="x86_64", more_tags=tags
    )
    return path


@pytest.fixture(scope="module")
def bundler():
    """Debian's is too old for the third version of compressed bundles."""
    return corpus.conda_environment("clang-22", "clang-tools=22") / "bin/clang-offload-bundler"


def targets_by_llvm(bundler, library, scratch):
    """The bundler reads one bundle, and each starts on a page of its own."""
    dump = ["objcopy", "-O", "binary", "--only-section=.hip_fatbin", library, scratch / "section"]
    subprocess.run(dump, check=True)
    data = (scratch / "section").read_bytes()
    magics = (b"CCOB", b"__CLANG_OFFLOAD_BUNDLE__")
    starts = [at for at in range(0, len(data), 4096) if data.startswith(magics, at)]
    targets = set()
    for start, end in zip(starts, [*starts[1:], len(data)], strict=False):
        if data.startswith(b"CCOB", start):  # It refuses the padding after these.
            width = {2: 4, 3: 8}[data[start + 4]]
            end = start + int.from_bytes(data[start + 8 : start + 8 + width], "little")
        (scratch / "bundle").write_bytes(data[start:end])
        listed = real_tools.run(bundler, "--list", "--type=o", f"--input={scratch}/bundle").stdout
        targets |= set(re.findall(r"amdhsa-(?:unknown)?-?(\S+)", listed))
    return targets


def assert_agreement(project, bundler, path, scratch):
    ours = {
        each["path"]: set(each["gfx"]) for each in project.provision("inspect", path)["libraries"]
    }
    with zipfile.ZipFile(path) as archive:
        theirs = {
            name: targets_by_llvm(bundler, archive.extract(name, scratch), scratch) for name in ours
        }
    assert ours == theirs and any(ours.values())
    return set().union(*ours.values())


def packed(library: bytes, folder):
    built = wheel("k", files={"k/libk.so": library}, tag="py3-none-manylinux_2_28_x86_64")
    (folder / built.file).write_bytes(built.data)
    return folder / built.file


@pytest.mark.parametrize("requirement", WHEELS)
def test_a_real_wheels_targets_are_those_that_llvm_lists(project, bundler, tmp_path, requirement):
    assert_agreement(project, bundler, real_wheel(requirement), tmp_path)


def test_debians_rocrand_has_the_features_that_llvm_lists(project, bundler, tmp_path):
    subprocess.run(["apt-get", "download", "librocrand1"], cwd=tmp_path, check=True)
    subprocess.run(["dpkg-deb", "-x", *tmp_path.glob("*.deb"), tmp_path / "deb"], check=True)
    path = packed(next(tmp_path.glob("deb/**/librocrand.so.1")).read_bytes(), tmp_path)
    assert {"gfx90a:xnack+", "gfx90a:xnack-"} <= assert_agreement(project, bundler, path, tmp_path)


def test_the_stand_in_bundles_read_the_same_to_llvm(project, bundler, tmp_path):
    targets = ["gfx942:sramecc+", "gfx11-generic"]
    for data in (rocm.bundle(targets), rocm.compressed(rocm.bundle(targets))):
        path = packed(rocm.library(rocm.section(".hip_fatbin", data)), tmp_path)
        assert assert_agreement(project, bundler, path, tmp_path) == set(targets)


@pytest.mark.parametrize("compression", [[], ["--offload-compress"]], ids=["plain", "compressed"])
@pytest.mark.parametrize(
    "targets, right, wrong",
    [
        (["gfx90a", "gfx942"], "mi300x", "rx7900xtx"),
        (["gfx1030"], "rx6800", "rx6700xt"),
        (["gfx11-generic"], "gfx1151", "gfx1201"),
        (["gfx90a:xnack+"], "gfx90a:xnack+", "gfx90a:xnack-"),
    ],
)
def test_a_compiled_kernel_is_accepted_for_its_gpus_only(
    project, bundler, tmp_path, compression, targets, right, wrong
):
    (tmp_path / "k.hip").write_text(KERNEL)
    options = ["-nogpulib", "-nogpuinc", "-mcode-object-version=6", "-fPIC", "-c", *compression]
    options += ["-fno-hip-new-launch-api", *(f"--offload-arch={target}" for target in targets)]
    real_tools.run("clang++-19", *options, "k.hip", cwd=tmp_path)
    (tmp_path / "runtime.c").write_text(RUNTIME)
    real_tools.run("cc", "-shared", "-fPIC", "k.o", "runtime.c", "-o", "libk.so", cwd=tmp_path)
    path = packed((tmp_path / "libk.so").read_bytes(), tmp_path)
    assert assert_agreement(project, bundler, path, tmp_path) == set(targets)

    project.index.add([path])
    project.write("wheels.toml", real_tools.pin(path))
    project.provision("lock")
    project.provision("apply", "--gpu", right)
    refusal = project.provision("apply", "--gpu", wrong, codes=(3,))["error"]["message"]
    assert f"has kernels for {targets[0]}" in refusal


def test_cupy_is_accepted_for_gfx942_and_refused_for_gfx1151(project):
    project.index.add([real_wheel("cupy-rocm-7-0==14.2.0"), real_wheel("numpy==2.3.5")])
    project.write("wheels.toml", 'python = ["3.12"]\nrequires = ["cupy-rocm-7-0"]\n')
    project.options = lambda: ["--cache-dir", project.cache, "--index-url", project.index.url]
    project.provision("lock")
    project.provision("check", "--gpu", "gfx942")
    assert "none runs on gfx1151" in str(project.provision("check", "--gpu", "gfx1151", codes=(3,)))
    assert "is a ROCm build" in str(project.provision("check", "--gpu", "h100", codes=(3,)))
