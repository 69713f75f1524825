"""Proof by running: `verify --import` and `apply --test`."""

import shlex
import signal
import subprocess

import pytest

from support.waiting import wait_until
from support.wheels import SUFFIX, extension, fatbin, library, module, native, needing, wheel
from support.world import BINARY, KEY, snapshot

FAILING = {"a/__init__.py": "raise RuntimeError('it is no good')"}
# Stands in for the driver: it loads an image if its first entry is for sm_90.
LIBCUDA = """extern "C" {
    int cuInit(int) { return 0; }
    int cuDriverGetVersion(int* version) { *version = 13000; return 0; }
    int cuDeviceGetCount(int* count) { *count = 1; return 0; }
    int cuDeviceGet() { return 0; }
    int cuDeviceGetName() { return 0; }
    int cuDeviceGetAttribute(int* value, int which) { *value = which == 75 ? 9 : 0; return 0; }
    int cuDevicePrimaryCtxRetain() { return 0; }
    int cuDevicePrimaryCtxRelease() { return 0; }
    int cuCtxSetCurrent() { return 0; }
    int cuGetErrorName(int, const char** name) { *name = "NO_BINARY"; return 0; }
    int cuModuleLoadData(void*, const int* image) { return image[11] == 90 ? 0 : 209; }
}"""


def test_verify_imports_what_is_required_by_name_and_no_more(w):
    w.server.publish(wheel("top", requires=["a"]), wheel("a", files=FAILING))
    w.write('requires = ["top"]')
    w.run("apply")
    (w.project / "json.py").write_text("raise SystemExit('a file of the user')")
    assert w.json("verify", "--import")["tried"] == ["import top"]
    w.write('requires = ["top", "a"]')
    w.run("apply", "--no-import")
    assert "it is no good" in w.refuse(3, "verify", "--import")


def test_verify_loads_the_modules_of_a_pin_that_its_import_does_not(w):
    crashing = {f"a/lazy{SUFFIX}": module("lazy", "abort()")}
    w.write(w.pin(native("a", module("core"), files=crashing)))
    w.run("apply")
    (finding,) = w.json("verify", "--import", code=3)["findings"]
    assert (finding["package"], finding["kind"]) == ("a", "import-failed")


def test_only_the_module_that_is_named_like_its_package_must_import(w):
    w.write(w.pin(wheel("a", files={"a.py": "", "a_daemon.py": "import needs_an_extra"})))
    assert w.json("apply", "--test")["tried"] == ["import a"]


def test_a_module_is_loaded_after_the_library_that_its_package_loads_for_it(w):
    name, data = needing("libb.so")
    files = {
        f"a/{name}": data,
        f"a/lazy{SUFFIX}": module("lazy", links=((name, data),)),
        "a/user.py": f"import a, ctypes\nctypes.CDLL(a.__path__[0] + '/{name}')\nimport a.lazy",
    }
    w.write(w.pin(native("a", module("core"), files=files)))
    assert "libraries of a" in w.json("apply", "--test")["tried"]
    assert w.imports("a.user") and not w.imports("a.lazy")


def test_a_package_that_is_taken_on_trust_is_not_tried(w):
    w.write(w.pin(wheel("a", files=FAILING)))
    assert w.json("apply", "--test", "--skip-check", "a")["tried"] == []
    w.write(w.pin(wheel("a", files=FAILING)), '[check]\nskip = ["a"]')
    assert w.json("verify", "--import")["tried"] == []


def test_verify_names_a_broken_package_that_apply_only_warned_of(w):
    w.server.publish(native("a", module("core", links=(needing("libnone.so"),))))
    w.write('requires = ["a"]')
    w.run("apply")
    assert "a cannot work" in w.run("verify")
    w.run("explain", "--strict", code=3)
    w.run("explain", "--strict", "--skip-check", "a")


def with_an_h100(w, driver=LIBCUDA):
    del w.variables["PROVISION_HOST"]
    (w.bin / "libcuda.so.1").write_bytes(library(driver))
    w.variables["LD_LIBRARY_PATH"] = str(w.bin)
    w.script("nvidia-smi", 'echo "0, GPU-a, NVIDIA H100, 9.0, 580.65"')
    w.with_torch()


@pytest.mark.parametrize("target, code", [("90", 0), ("80", 3)])
def test_the_driver_is_asked_to_load_a_pins_kernels(w, target, code):
    with_an_h100(w)
    w.write(w.pin(extension(targets=(target,)), KEY))
    w.run("apply", "--skip-check", "ext")
    expected = "NO_BINARY (209) on GPU 0" if code else "ok: kernels of ext on GPU 0"
    assert expected in w.run("verify", "--import", code=code)


def test_the_kernels_of_the_module_for_this_gpu_must_load_whatever_the_others_do(w):
    with_an_h100(w)
    files = {f"a/k_sm90{SUFFIX}": module("k_sm90", gpu=fatbin(("80",)))}
    w.write(w.pin(native("a", module("core", gpu=fatbin(("90",))), files=files)))
    w.run("apply", "--skip-check", "a")
    assert f"for k_sm90{SUFFIX} on GPU 0" in w.run("verify", "--import", code=3)


@pytest.mark.parametrize(
    "call, status", [("cuDevicePrimaryCtxRetain", 46), ("cuModuleLoadData", 2)]
)
def test_a_gpu_that_is_busy_or_full_fails_no_package(w, call, status):
    busy = f'extern "C" int {call}() {{ return {status}; }}'
    with_an_h100(w, LIBCUDA.replace(call, "unused") + busy)
    w.write(w.pin(extension(targets=("90",)), KEY))
    result = w.json("apply", "--test")
    assert "GPU 0 is busy or full" in result["warnings"][-1]
    assert "kernels of ext on GPU 0" not in result["tried"]


def test_trials_do_not_keep_each_other_from_a_gpu_that_admits_one_process(w):
    exclusive = f"""#include <fcntl.h>
        #include <sys/file.h>
        #include <unistd.h>
        extern "C" int cuDevicePrimaryCtxRetain() {{
            if (flock(open("{w.root}/gpu", O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB)) return 46;
            return usleep(300000);
        }}"""
    with_an_h100(w, exclusive + "\n" + LIBCUDA.replace("cuDevicePrimaryCtxRetain", "unused"))
    w.write(*(w.pin(extension(name, targets=("90",)), KEY) for name in ("a", "b")))
    tried = w.json("apply", "--test")["tried"]
    assert {"kernels of a on GPU 0", "kernels of b on GPU 0"} <= set(tried)


def test_the_manifests_test_runs_in_the_environment_beside_the_manifest(w):
    (w.project / "smoke.py").write_text("import a\nopen('ran', 'w').close()")
    w.write(w.pin(wheel("a")), '[check]\ntest = "python smoke.py"')
    w.run("apply")
    assert not (w.project / "ran").exists()
    tried = w.json("apply", w.manifest, "--test", cwd=w.root)["tried"]
    assert tried == ["import a", "python smoke.py"] and (w.project / "ran").exists()


@pytest.mark.parametrize(
    "files, test", [(FAILING, "true"), (None, "echo it is no good; exit 1")], ids=["import", "test"]
)
def test_a_failed_test_rolls_back_and_tries_no_other_row(w, files, test):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    pins = w.pin(wheel("a", "2", files), "sm90"), w.pin(wheel("a", "3"), "sm80-90")
    w.write(*pins, f'[check]\ntest = "{test}"')
    assert "it is no good" in w.refuse(3, "apply", "--test", "--gpu", "h100")
    assert "Trying the next row" not in w.stderr


def test_a_failed_test_leaves_no_new_venv(w):
    w.write(w.pin(wheel("a", files=FAILING)))
    w.refuse(3, "apply", "--test")
    assert not w.env.exists() and not w.lock.exists()


def test_a_failed_test_with_nothing_to_do_undoes_no_earlier_apply(w):
    w.write(w.pin(wheel("a", files=FAILING)))
    w.run("apply", "--no-import")
    before = snapshot(w.env)
    w.run("apply", "--test", code=3)
    assert snapshot(w.env) == before


def test_a_failed_test_keeps_what_rollback_restores(w):
    for version in "12":
        w.write(w.pin(wheel("a", version)))
        w.run("apply")
    w.write(w.pin(wheel("a", "3", FAILING)))
    w.refuse(3, "apply", "--test")
    w.run("rollback")
    assert w.python("import a; print(a.VERSION)") == "1"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_test_that_is_cut_off_leaves_the_old_packages_and_the_old_lock(w, number):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    w.write(w.pin(wheel("a", "2")), '[check]\ntest = "touch ../started; exec sleep 99"')
    before = snapshot(w.project)

    def cut_off(process):
        wait_until((w.root / "started").exists, "the test", process)
        process.send_signal(number)

    w.run("apply", "--test", meanwhile=cut_off, code=-9 if number == signal.SIGKILL else 130)
    if number == signal.SIGKILL:
        w.run("key")
    assert snapshot(w.project) == before


def test_the_imports_and_the_test_get_the_variables_and_the_test_may_use_run(w):
    needs_it = {"a/__init__.py": "import os; os.environ['MODE']"}
    test = f"{shlex.quote(BINARY)} run python -c 'import a'"
    w.write(w.pin(wheel("a", files=needs_it)), f'[env]\nMODE = "fast"\n[check]\ntest = "{test}"')
    assert w.json("apply", "--test")["tried"] == ["import a", test]


def test_a_test_that_would_change_the_environment_fails_and_does_not_hang(w):
    w.write(w.pin(wheel("a")), f'[check]\ntest = "{shlex.quote(BINARY)} verify"')
    assert "is being tested" in w.refuse(3, "apply", "--test")


def test_the_check_follows_the_library_path_of_the_manifest(w):
    name, data = needing("libours.so")
    (w.bin / name).write_bytes(data)
    pin = w.pin(native("a", module("core", links=((name, data),))))
    w.write(pin)
    w.refuse(3, "apply")
    w.write(pin, f'[env]\nLD_LIBRARY_PATH = "{w.bin}"')
    assert "import a" in w.json("apply", "--test")["tried"]
    assert w.json("doctor")["findings"] == []


@pytest.mark.parametrize("made_by", ["provision", "venv"])
@pytest.mark.parametrize("first", ["", "OLD = 1"])
def test_rollback_takes_the_variables_back(w, made_by, first):
    if made_by == "venv":
        w.venv()
    w.write(w.pin(wheel("a")), f"[env]\n{first}")
    w.run("apply")
    before = snapshot(w.env)
    w.write(w.pin(wheel("a", "2")), "[env]\nNEW = 2")
    w.run("apply")
    w.run("rollback")
    assert snapshot(w.env) == before


def test_fish_activates_an_environment_with_a_backslash_and_a_quote_in_its_path(w):
    env = w.root / "it's\\\\here\\"
    w.write(w.pin(wheel("a")))
    w.run("apply", "--env", env)
    command = ["fish", "-Nc", "source $argv[1]; echo $VIRTUAL_ENV", env / "bin/activate.fish"]
    assert subprocess.check_output(command, env=w.variables, text=True) == f"{env}\n"
