"""The CUDA toolkit that a row locks, and that its environment gets."""

import ctypes
import shutil
import subprocess
import tomllib

import pytest

from support.crashes import lose, restart
from support.doctoring import found, pip_has
from support.stacks import NEW_HOST, NO_GPU, OLD_HOST, rows
from support.toolkits import NVCC, serve_archives, toolkit_wheels
from support.wheels import fatbin, library, runtime, torch, wheel
from support.world import KEY, snapshot

pytestmark = pytest.mark.usefixtures("toolkits")

FLASHINFER = 'requires = ["flashinfer-python"]'
CUDA_12_ROW = f'[[row]]\nkey = "{KEY}"'
COMPILED = "nvcc compiles and links a kernel for sm_90"
JIT = {
    "sampling/__init__.py": "def build():\n    from torch.utils.cpp_extension import load\n    load('k', [])",
    "sampling/top_k.cu": "",
}


def home(w, major=13):
    return w.site / f"nvidia/cu{major}"


def seen_by_run(w, **variables):
    w.run("run", "sh", "-c", 'echo "$CUDA_HOME"; command -v nvcc; true', env=variables)
    return w.stdout.split()


def other_toolkit(w, release):
    nvcc = w.root / f"cuda-{release}/bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text(NVCC.format(release=release))
    nvcc.chmod(0o755)
    return str(nvcc.parents[1])


def kinds(result):
    return [(each["package"], each["kind"]) for each in result["findings"]]


def test_a_package_that_compiles_gets_every_part_in_the_release_of_its_torch(w):
    w.server.publish(wheel("serve", requires=["flashinfer-python", "nvidia-cuda-nvcc"]))
    w.write('requires = ["serve"]')
    assert COMPILED in w.json("apply", "--test", *NEW_HOST)["tried"]
    locked = w.locked()
    parts = ["cuda-nvcc", "cuda-crt", "nvvm", "cuda-cccl", "cuda-runtime"]
    assert {locked[f"nvidia-{name}"]["version"] for name in parts} == {"13.0.88"}
    assert "ninja" in locked["flashinfer-python"]["needs"]
    assert seen_by_run(w) == [str(home(w)), str(home(w) / "bin/nvcc")]
    assert (home(w) / "lib64/libcudnn.so").samefile(w.site / "nvidia/cudnn/lib/libcudnn.so.9")
    assert (home(w) / "include/cudnn.h").exists()
    assert w.json("apply", *NEW_HOST)["installed"] == []
    w.run("lock", "--check")


def test_the_stub_of_the_driver_links_and_never_loads(w):
    w.write("nvcc = true")
    w.run("apply", *NEW_HOST)
    source = w.root / "a.c"
    source.write_text(
        "int cuInit(int), cuMemcpy_ptds(void); int f() { return cuInit(cuMemcpy_ptds()); }"
    )
    link = ["cc", "-shared", "-fPIC", "-Wl,--as-needed,-z,defs", source, "-o", w.root / "a.so"]
    subprocess.run([*link, "-L", home(w) / "lib64/stubs", "-lcuda"], check=True)
    assert "[libcuda.so.1]" in subprocess.getoutput(f"readelf -d {w.root}/a.so")
    with pytest.raises(OSError):
        ctypes.CDLL(home(w) / "lib64/stubs/libcuda.so")


@pytest.mark.parametrize(
    "text",
    [
        'requires = ["torch"]',
        f"{FLASHINFER}\nnvcc = false",
        f'{FLASHINFER}\nnvcc = true\n[[row]]\nkey = "cu130"\nnvcc = false',
        f'{FLASHINFER}\nwithout = ["nvidia-cuda-nvcc"]',
    ],
)
def test_no_toolkit_is_locked_where_none_is_wanted(w, text):
    w.write(text)
    w.run("apply", *NEW_HOST)
    assert "nvidia-cuda-nvcc" not in w.locked() and not (home(w) / "lib64").exists()
    assert seen_by_run(w)[0] == w.variables["CUDA_HOME"]


def test_a_cpu_row_gets_none_and_a_group_brings_its_own(w):
    w.server.publish(torch("2.14.0", "cpu", local=True), index="whl/cpu")
    w.write('requires = ["torch"]\n[groups]\nserve = ["flashinfer-python"]')
    w.run("apply", *NEW_HOST)
    assert w.locked()["nvidia-cuda-nvcc"]["groups"] == ["serve"]
    assert not [each for each in rows(w)["cpu"]["package"] if each["name"].startswith("nvidia")]
    assert not (home(w) / "bin").exists()
    assert COMPILED in w.json("apply", "--group", "serve", "--test", *NEW_HOST)["tried"]


def test_an_nvcc_that_only_comes_along_does_not_hide_the_hosts_toolkit(w):
    w.server.publish(wheel("plugin", requires=["nvidia-cuda-nvcc"]))
    w.write('requires = ["plugin"]')
    w.run("apply", *NEW_HOST)
    assert seen_by_run(w)[0] == w.variables["CUDA_HOME"]


@pytest.mark.parametrize("value", ['"13.0"', '"true"', "1", '["a"]'])
def test_any_other_value_of_nvcc_is_explained(w, value):
    w.write(f"nvcc = {value}")
    assert 'wheels.toml:1: `nvcc` must be "auto"' in w.refuse(2, "lock")


def test_a_toolkit_that_cannot_be_had_is_an_error_only_where_it_was_asked_for(w):
    w.write(FLASHINFER, 'constraints = ["nvidia-nvvm>13.1"]')
    assert "has no CUDA toolkit for flashinfer-python" in w.run("lock")
    w.write(FLASHINFER, 'constraints = ["nvidia-nvvm>13.1"]', "nvcc = true")
    told = w.refuse(3, "lock")
    assert "no toolkit of CUDA 13.0 can be locked" in told and "nvidia-nvvm>13.1" in told
    assert "wheels.toml requires" not in told


def test_a_toolkit_that_the_shell_or_the_manifest_names_goes_first(w):
    same, older = other_toolkit(w, "13.2"), other_toolkit(w, "12.8")
    w.write("nvcc = true")
    w.run("apply", *NEW_HOST)
    assert seen_by_run(w, CUDA_HOME=same)[0] == same
    assert seen_by_run(w, CUDA_HOME=older)[0] == str(home(w))
    assert str(home(w)) not in seen_by_run(w, CUDA_HOME="", CUDA_PATH=same)
    w.write("nvcc = true", f'[env]\nCUDA_HOME = "{older}"')
    assert seen_by_run(w)[0] == older


@pytest.mark.parametrize("shell", ["dash", "bash", "zsh", "fish"])
@pytest.mark.parametrize("named", ["", "13.2", "12.8"])
def test_activating_offers_it_and_deactivating_takes_it_back(w, shell, named):
    w.write("nvcc = true")
    w.run("apply", *NEW_HOST)
    before = other_toolkit(w, named) if named else ""
    show = 'echo "$CUDA_HOME"; echo "$PATH"'
    start = "source .venv/bin/activate.fish" if shell == "fish" else "set -eu; . .venv/bin/activate"
    script = f"{start}; {start}; {show}; deactivate; {show}"
    variables = {"PATH": "/usr/bin:/bin", "CUDA_HOME": before, "HOME": str(w.root)}
    shown = subprocess.check_output([shell, "-c", script], cwd=w.project, env=variables, text=True)
    active, path, after, old_path = shown.splitlines()
    assert active == (before if named == "13.2" else str(home(w)))
    assert path.count(f"{home(w)}/bin") == (named != "13.2")
    assert (after, old_path) == (before, "/usr/bin:/bin")


def test_it_survives_a_move(w):
    w.write(FLASHINFER)
    w.run("apply", *NEW_HOST)
    moved = w.project.rename(w.root / "moved")
    link = 'nvcc -c -L "$CUDA_HOME/lib64" -lcudart -lcudnn && echo "$CUDA_HOME"'
    assert w.run("run", "sh", "-c", link, cwd=moved).startswith(str(moved))


def test_it_comes_and_goes_with_the_transaction(w):
    w.write('requires = ["torch"]')
    w.run("apply", *NEW_HOST)
    without = snapshot(w.env)
    w.write('requires = ["torch"]\nnvcc = true\n[check]\ntest = "nvcc --version && false"')
    w.run("apply", "--test", *NEW_HOST, code=3)
    assert snapshot(w.env) == without
    w.run("apply", *NEW_HOST)
    with_toolkit = snapshot(w.env)
    w.run("rollback")
    assert snapshot(w.env) == without

    w.run("apply", *NEW_HOST)
    w.write('requires = ["torch"]')
    w.run("apply", *NEW_HOST)
    assert snapshot(w.env) == without
    w.run("rollback")
    assert snapshot(w.env) == with_toolkit


def test_run_mends_a_stub_that_a_crash_has_cost(w):
    w.write("nvcc = true")
    w.run("apply", *NEW_HOST)
    stub = home(w) / "lib64/stubs/libcuda.so"
    whole = stub.read_bytes()
    lose(stub)
    restart(w)
    w.run("run", "true")
    assert stub.read_bytes() == whole


def test_lost_links_are_told_of_and_mended_and_a_link_by_hand_costs_no_library(w):
    w.write("nvcc = true")
    w.run("apply", *NEW_HOST)
    whole = snapshot(w.env)
    (home(w) / "lib64/libcudart.so").unlink()
    (home(w) / "lib64/stubs/libcuda.so").write_text("other")
    told = w.run("verify", *NEW_HOST, code=6)
    assert "libcudart.so" in told and "libcuda.so" in told
    w.run("verify", "--repair", *NEW_HOST)
    assert snapshot(w.env) == whole

    shutil.rmtree(home(w) / "lib64")
    (home(w) / "lib64").symlink_to("lib")
    w.run("apply", *NEW_HOST)
    assert snapshot(w.env) == whole


class TestArchives:
    def test_cuda_12_comes_from_them_by_hash(self, w):
        serve_archives(w)
        w.write(FLASHINFER, CUDA_12_ROW)
        assert COMPILED in w.json("apply", "--test", *NEW_HOST)["tried"]
        (nvcc,) = [each for each in rows(w)[""]["package"] if "nvcc" in each["name"]]
        assert (nvcc["kind"], nvcc["index"]) == ("archive", "nvidia-redist/cuda_nvcc/linux-x86_64")
        assert tomllib.loads(w.lock.read_text())["format"] == 3
        assert seen_by_run(w)[0] == str(home(w, 12))
        assert not (home(w, 12) / "lib/stubs").exists()
        w.run("verify", *NEW_HOST)
        assert (
            "only provision installs" in w.run("export", "--format", "pylock")
            and "redist" not in w.stdout
        )

    def test_a_host_with_an_older_driver_gets_them_from_the_same_lock(self, w):
        serve_archives(w)
        w.write(FLASHINFER)
        w.run("lock")
        w.run("apply", "--locked", "--no-build", *OLD_HOST)
        assert seen_by_run(w)[0] == str(home(w, 12))

    def test_a_bundle_has_them(self, w):
        serve_archives(w)
        w.write("nvcc = true", CUDA_12_ROW)
        w.run("bundle", w.root / "bundle")
        there = ["--offline", "--cache-dir", w.root / "empty", "--env", w.env]
        assert COMPILED in w.json("apply", w.root / "bundle", "--test", *there, *NEW_HOST)["tried"]

    def test_other_bytes_are_refused_and_a_relock_does_not_ask_again(self, w):
        server = serve_archives(w)
        w.write("nvcc = true", CUDA_12_ROW)
        w.run("lock")
        serve_archives(w, more={"bin/other": b""})
        w.write('nvcc = true\nrequires = ["ninja"]', CUDA_12_ROW)
        assert "SHA256" in w.refuse(4, "apply", *NEW_HOST) or "bytes" in w.stdout
        assert len(server.requests) == 1

    def test_nothing_in_one_is_written_elsewhere(self, w):
        serve_archives(w, more={"bin/../../../../../../../escaped": b"x"})
        w.write("nvcc = true", CUDA_12_ROW)
        w.refuse(4, "apply", *NEW_HOST)
        assert not list(w.root.rglob("escaped"))

    def test_a_row_of_cuda_13_does_not_depend_on_them(self, w):
        serve_archives(w).files.clear()
        w.write('requires = ["torch"]\nnvcc = true')
        assert "--index nvidia-redist=URL" in w.run("apply", *NEW_HOST)
        assert "cu12" not in rows(w)
        serve_archives(w)
        w.run("lock", "--refresh")
        assert "cu12" in rows(w)

    def test_a_row_goes_without_while_they_are_out_of_reach(self, w):
        serve_archives(w).files.clear()
        w.write(FLASHINFER, CUDA_12_ROW)
        result = w.json("apply", *NEW_HOST)
        assert "--index nvidia-redist=URL" in "".join(result["warnings"])
        assert ("flashinfer-python", "no-nvcc") in kinds(result)
        w.write(FLASHINFER, "nvcc = true", CUDA_12_ROW)
        w.refuse(5, "lock")


class TestFirstUse:
    def test_with_no_nvcc_at_all_only_the_test_fails(self, w):
        w.write(FLASHINFER, "nvcc = false")
        assert "there is no nvcc" in w.refuse(3, "apply", "--test", *NEW_HOST)
        assert ("flashinfer-python", "no-nvcc") in kinds(w.json("apply", *NEW_HOST))

    def test_why_names_the_package_that_compiles_and_not_torch(self, w):
        w.write(FLASHINFER)
        w.run("apply", *NEW_HOST)
        told = w.run("why", "nvidia-cuda-nvcc", *NEW_HOST)
        assert "flashinfer-python compiles at first use" in told and "torch 2.14" not in told

    def test_what_a_package_ships_brings_a_toolkit_where_the_host_has_none(self, w):
        w.server.publish(wheel("sampling", files=JIT, requires=["torch"]))
        w.write('requires = ["sampling"]')
        w.run("apply", *NO_GPU)
        assert "nvidia-cuda-nvcc" not in w.locked()
        assert ("sampling", "no-nvcc") in kinds(w.json("apply", "--locked", *NEW_HOST))
        assert kinds(w.json("apply", *NEW_HOST)) == []
        assert rows(w)[""]["limit"][0]["nvcc"] and seen_by_run(w)[0] == str(home(w))
        w.run("lock", "--upgrade")
        assert "nvidia-cuda-nvcc" in w.locked()

    @pytest.mark.parametrize(
        "more",
        [
            {f"sampling/model_{n}.py": "" for n in range(40)},
            {"sampling/_C.so": library(gpu=fatbin(["90"]))},
        ],
    )
    def test_sources_for_a_side_line_or_beside_their_binary_do_not_count(self, w, more):
        w.server.publish(wheel("sampling", files=JIT | more, requires=["torch"]))
        w.write('requires = ["sampling"]')
        assert kinds(w.json("apply", *NEW_HOST)) == []
        assert "nvidia-cuda-nvcc" not in w.locked()

    def test_a_toolkit_of_another_major_is_named(self, w):
        w.write(FLASHINFER, "nvcc = false")
        told = w.run("apply", *NEW_HOST, env={"CUDA_HOME": other_toolkit(w, "12.8")})
        assert "is not of CUDA 13" in told

    def test_a_missing_compiler_is_named_with_its_package(self, w):
        w.write(FLASHINFER)
        told = w.run("apply", *NEW_HOST, env={"CXX": "no-such-c++"})
        assert "no C++ compiler" in told and "apt-get install g++" in told

    def test_a_compiler_that_is_too_new_is_named_before_the_install(self, w):
        w.server.pages.pop("/simple/nvidia-cuda-crt/")
        w.server.publish(*[each for each in toolkit_wheels(newest_gcc=7) if "crt" in each.name])
        w.write(FLASHINFER)
        assert "apt-get install g++-7" in w.run("apply", *NEW_HOST)
        allowed = {"NVCC_APPEND_FLAGS": "-allow-unsupported-compiler"}
        assert kinds(w.json("apply", *NEW_HOST, env=allowed)) == []

    def test_a_kernel_that_does_not_compile_fails_the_test_with_the_first_error(self, w):
        w.write(FLASHINFER, "nvcc = false")
        told = w.refuse(
            3, "apply", "--test", *NEW_HOST, env={"CUDA_HOME": other_toolkit(w, "13.0")}
        )
        assert "even a small kernel fails: fatal error: cuda.h" in told


class TestDoctor:
    def test_it_completes_the_nvcc_that_pip_has_installed(self, w):
        newest = [each for each in toolkit_wheels("13.5") if "nvcc" in each.name]
        runtime_13 = [each for each in toolkit_wheels() if "runtime" in each.name]
        pip_has(w, wheel("flashinfer-python", "0.7.6"), torch("2.14.0", "cu130"), runtime(13))
        pip_has(w, *newest, *runtime_13, *toolkit_wheels("13.5")[2:4])
        assert ("doubtful", "flashinfer-python", "no-nvcc") in found(w, *NEW_HOST)
        told = w.run("doctor", "--fix", "--yes", *NEW_HOST)
        assert "~ nvidia-cuda-nvcc 13.5.88 -> 13.0.88" in told
        after = w.json("doctor", *NEW_HOST)
        assert kinds(after) == [] and COMPILED in after["tried"]
        assert seen_by_run(w)[0] == str(home(w))

    def test_it_adds_the_archives_for_cuda_12(self, w):
        serve_archives(w)
        pip_has(w, wheel("deepspeed"), torch(), runtime(12))
        w.run("doctor", "--fix", "--yes", *NEW_HOST)
        assert COMPILED in w.json("doctor", *NEW_HOST)["tried"]
