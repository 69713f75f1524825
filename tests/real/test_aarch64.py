"""The cross-built binary under qemu-user, and aarch64 locks made on an x86_64 host."""

import json
import os
import shutil

import pytest

from support import corpus, real_tools, roots
from support.releases import CHECKOUT, MACHINE, run

pytestmark = pytest.mark.skipif(MACHINE != "x86_64", reason="these emulate aarch64 on x86_64")

STACK = "torch==2.10.0 torchvision==0.25.0 numpy==2.2.6 pillow==11.3.0".split()
PURE = "filelock typing-extensions sympy mpmath<1.4 networkx jinja2 markupsafe fsspec".split()
MANIFEST = f"""requires = ["torch", "torchvision"]
platforms = ["aarch64"]
{real_tools.row("torch2.10.0+cpu")}"""
NMS = """import platform, torch, torchvision
boxes = torch.tensor([[0.0, 0, 9, 9], [0, 0, 9, 8], [20, 20, 30, 30]])
kept = torchvision.ops.nms(boxes, torch.tensor([0.5, 0.9, 0.1]), 0.5)
print(platform.machine(), kept.tolist())"""
# The rule that sends aarch64 programs to qemu lasts only as long as this user namespace, which
# needs Linux 6.7.
EMULATE = """
root=$1; shift
mount -t binfmt_misc none "$root/mnt"
cat /usr/lib/binfmt.d/qemu-aarch64.conf >"$root/mnt/register"
for folder in proc dev sys; do mount --rbind "/$folder" "$root/$folder"; done
chroot "$root" env --chdir=/project "$@"
"""
# Without G_SLICE, qemu 7 can deadlock in GLib's allocator when a program with threads forks.
EMULATED_VARIABLES = dict(PATH=roots.PATH, HOME="/root", USER="root", G_SLICE="always-malloc")


@pytest.fixture(scope="module")
def locked(shared_project):
    """A project that this host's provision has locked for aarch64."""
    shared_project.index.add(corpus.wheels(*STACK, *PURE, deps=False, machine="aarch64"))
    shared_project.write("wheels.toml", MANIFEST)
    shared_project.provision("lock")
    return shared_project


@pytest.fixture(scope="module")
def emulated(release, tmp_path_factory):
    """Runs a command in an aarch64 root that has a Python and the release."""
    folder = tmp_path_factory.mktemp("arm64") / "root"
    with roots.bare(folder, "bookworm", "python3", architecture="arm64") as root:
        shutil.copy(release.folder / "provision-aarch64", root / "usr/bin/provision")
        for name in ("project", "mnt"):
            (root / name).mkdir()

        def inside(*command, code=0):
            enter = ["unshare", "--map-root-user", "--mount", "sh", "-ec", EMULATE, "sh", root]
            return run(*enter, *command, env=EMULATED_VARIABLES, code=code)

        inside.project = root / "project"
        inside("ldconfig")
        yield inside


def test_the_unit_tests_pass_under_qemu(release):
    build = CHECKOUT / os.environ.get("PROVISION_BUILD_DIR", "build-release") / "aarch64"
    run("cmake", "-S", CHECKOUT, "-B", build, "-DPROVISION_TESTS=ON")
    run("cmake", "--build", build, "--parallel", str(os.cpu_count()), "--target", "unit_tests")
    assert "AArch64" in run("readelf", "--file-header", build / "tests/unit_tests").stdout
    assert "All tests passed" in run("qemu-aarch64-static", build / "tests/unit_tests").stdout


def test_an_x86_64_host_locks_aarch64_wheels(locked):
    files = {package["name"]: str(package) for package in real_tools.locked_packages(locked.folder)}
    assert all("aarch64.whl" in files[name] for name in ("torch", "torchvision", "numpy"))
    assert not [name for name in files if name.startswith("nvidia")]


def test_an_x86_64_host_checks_them_and_refuses_one_for_another_torch(locked, project):
    locked.provision("check")
    (older,) = corpus.wheels("torchvision==0.22.1", deps=False, machine="aarch64")
    project.index.add([*corpus.wheels(*STACK, *PURE, deps=False, machine="aarch64"), older])
    project.write("wheels.toml", MANIFEST + real_tools.pin(older, "aarch64", deps=False))
    refusal = project.provision("check", codes=(3,))
    assert [(f["package"], f["kind"]) for f in refusal["findings"]] == [
        ("torchvision", "missing-symbol")
    ]


@roots.needs_root
def test_the_binary_applies_that_lock_and_the_compiled_operator_runs(locked, emulated):
    for name in ("wheels.toml", "wheels.lock"):
        shutil.copy(locked.folder / name, emulated.project)
    apply = ["provision", "apply", "--locked", "--index-url", locked.index.url, "--json"]
    assert "torchvision" in json.loads(emulated(*apply).stdout)["installed"]
    assert emulated("provision", "run", "python", "-c", NMS).stdout == "aarch64 [1, 2]\n"
    emulated("provision", "verify")
    emulated("provision", "doctor")
    assert json.loads(emulated(*apply).stdout)["installed"] == []
