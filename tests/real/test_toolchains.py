"""The build and the tests, with other compilers and libraries than Debian 12's."""

import os
import re
import sys

import pytest

from support import corpus, roots
from support.releases import CHECKOUT, copy_checkout, run, variables

# The floors keep the solver from settling for old releases.
NEWEST = (
    "gxx>=16 clangxx>=23 cmake>=4 ninja libboost-headers>=1.91 cli11>=2.7 tomlplusplus spdlog>=1.17 "
    "fmt>=12 catch2>=3 isa-l libarchive zlib zstd yaml-cpp utfcpp nlohmann_json libcurl openssl "
    "sysroot_linux-64>=2.28"
).split()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_conda_forges_newest_build_it_without_a_warning_and_pass_the_tests(compiler, tmp_path):
    prefix = corpus.conda_environment("toolchain", *NEWEST)
    tools = variables(PATH=f"{prefix / 'bin'}:{os.environ['PATH']}", CXX=prefix / "bin" / compiler)
    build = CHECKOUT / f"build-conda-{compiler}"
    options = ["-DPROVISION_TESTS=ON", "-DPROVISION_WERROR=ON", f"-DCMAKE_PREFIX_PATH={prefix}"]
    run("cmake", "-S", CHECKOUT, "-B", build, "-GNinja", *options, env=tools)
    run("cmake", "--build", build, "--parallel", str(os.cpu_count()), env=tools)
    assert str(prefix) in run("ldd", build / "provision").stdout
    run(build / "tests/unit_tests")
    tests = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "--basetemp", tmp_path / "cli"]
    run(*tests, "tests/cli", cwd=CHECKOUT, env=variables(PROVISION_BINARY=build / "provision"))


@pytest.fixture(scope="module")
def debian_13(tmp_path_factory):
    """Runs a script in a checkout there, as a user with sudo."""
    folder = tmp_path_factory.mktemp("trixie") / "root"
    with roots.bare(folder, "trixie", "ca-certificates", "sudo") as root:
        roots.inside(root, "useradd", "--create-home", "user")
        (root / "etc/sudoers.d/user").write_text("user ALL=(ALL) NOPASSWD: ALL\n")
        # As in a container: installing nginx starts no server.
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
        copy_checkout(root / "home/user/provision")
        roots.inside(root, "chown", "-R", "user:", "/home/user")

        def as_user(script):
            shell = ["runuser", "-u", "user", "--", "sh", "-ec", f"cd ~/provision; {script}"]
            return roots.inside(root, *shell).stdout

        yield as_user


@roots.needs_root
class TestDebian13:
    def test_bootstrapping_the_quickstart_ends_in_a_working_torch(self, debian_13):
        debian_13("bootstrap/bootstrap.sh lockfiles/quickstart/wheels.toml")
        code = "import torch, torchvision; print(torchvision.extension._has_ops())"
        imported = debian_13(f"lockfiles/quickstart/.venv/bin/python -c '{code}'")
        debian_13("rm -r lockfiles/quickstart/.venv ~/.cache/provision")
        assert imported == "True\n"

    def test_the_test_command_passes_and_skips_no_stored_file_of_a_release(self, debian_13):
        output = debian_13("tests/run")
        assert "100% tests passed" in output
        assert not re.search(r"SKIPPED .*test_compatibility\.py", output)

    def test_the_static_release_builds_as_the_action_builds_it(self, debian_13):
        assert debian_13("bootstrap/release.sh; dist/provision-$(uname -m) --version").startswith(
            "provision "
        )
