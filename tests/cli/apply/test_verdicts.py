"""The check's verdict on packages of every kind, held against a real import."""

import json
import struct

import pytest

from support.wheels import (
    MANYLINUX,
    NATIVE,
    PY,
    SUFFIX,
    extension,
    fatbin,
    for_numpy_1,
    kernel,
    library,
    module,
    native,
    needing,
    numpys,
    torch,
    wheel,
)
from support.world import KEY

GPU = ("--gpu", "h100", "--driver", "580.65")


def lacking(soname):
    return module("core", links=(needing(soname),))


def calling(function, **build):
    return module("core", f"{function}()", f"int {function}();", **build)


def kinds(result, severity="broken"):
    return [finding["kind"] for finding in result["findings"] if finding["severity"] == severity]


def bridge(*functions):
    source = "".join(f'extern "C" int {name}() {{ return 0; }}' for name in functions)
    return library(source, "libbridge.so")


def using_bridge():
    linked = (("libbridge.so", bridge("bridge_new")),)
    return calling("bridge_new", links=linked, rpath="$ORIGIN/../bridge")


FALLBACK = "try:\n  from . import core\nexcept ImportError:\n  core = None"
RAISING = "try:\n  from . import core\nexcept ImportError:\n  raise RuntimeError"
BY_HAND = "import ctypes\nctypes.CDLL(__path__[0] + '/libb.so', ctypes.RTLD_GLOBAL)\nimport a.core"
OTHER_PYTHON = "a/core.cpython-39-x86_64-linux-gnu.so"
# The kind of the finding that breaks the package, or None if it imports.
PACKAGES = {
    "a symbol that nothing has": (lambda: native("a", calling("nowhere")), "missing-symbol"),
    "one of another Python": (lambda: native("a", calling("PyFuture_New")), "python-abi"),
    "one that a wheel lacks": (lambda: native("a", using_bridge()), "missing-symbol"),
    "NumPy 1's interface": (lambda: for_numpy_1("a"), "numpy-abi"),
    "a failure that is raised again": (
        lambda: native("a", lacking("libnone.so"), RAISING),
        "missing-library",
    ),
    "one of two modules, by a chain of imports": (
        lambda: native(
            "a",
            lacking("libnone.so"),
            "from .sub import x",
            {"a/sub/__init__.py": "from ..core import x", f"a/fine{SUFFIX}": module("fine")},
        ),
        "missing-library",
    ),
    "a name for another Python": (
        lambda: wheel(
            "a", files={"a/__init__.py": "import a.core", OTHER_PYTHON: module("core")}, tag=NATIVE
        ),
        "python-abi",
    ),
    "a fallback": (lambda: native("a", lacking("libnone.so"), FALLBACK), None),
    "a module for each Python": (
        lambda: native("a", module("core"), files={OTHER_PYTHON: calling("PyPast_New")}),
        None,
    ),
    "a module that is never imported": (
        lambda: native("a", module("core"), files={f"a/extra{SUFFIX}": calling("nowhere")}),
        None,
    ),
    "a symbol from a library that is loaded by hand": (
        lambda: native("a", calling("bridge_new"), BY_HAND, {"a/libb.so": bridge("bridge_new")}),
        None,
    ),
    "a weak symbol": (
        lambda: native("a", module("core", "if (w) w()", "int w() __attribute__((weak));")),
        None,
    ),
}


@pytest.mark.parametrize("case", PACKAGES)
def test_a_pin_is_refused_exactly_when_its_import_fails(w, case):
    make, kind = PACKAGES[case]
    old_bridge = wheel("bridge", files={"bridge/libbridge.so": bridge("bridge_old")}, tag=MANYLINUX)
    w.server.publish(old_bridge, *numpys())
    w.write('requires = ["bridge"]', w.pin(make()))
    result = w.json("apply", code=3 if kind else 0)
    assert kinds(result) == ([kind] if kind else [])
    w.run("apply", "--skip-check", "a")
    assert w.imports("a") == (kind is None)


def test_a_finding_has_its_fields_in_every_command(w):
    w.server.publish(native("a", lacking("libGL.so.99")))
    w.write('requires = ["a"]')
    expected = {
        "package": "a",
        "file": f"a/core{SUFFIX}",
        "kind": "missing-library",
        "severity": "broken",
        "message": f"a needs OpenGL's libGL.so.99 (for core{SUFFIX}), which is neither in the environment nor on this machine",
        "fix": "install it, on Debian or Ubuntu with `apt-get install libgl1`",
    }
    first, again = w.json("apply"), w.json("apply")
    assert first["warnings"] == [f"{expected['message']}; {expected['fix']}"]
    assert again["warnings"] == []
    for result in (first, again, w.json("verify"), w.json("doctor", code=3)):
        assert result["findings"] == [expected]
    assert w.json("check")["findings"][0]["kind"] == "missing-library"
    w.refuse(3, "apply", "--strict")


def test_a_broken_dependency_warns_until_it_is_required_by_name(w):
    w.server.publish(wheel("top", requires=["a"]), native("a", calling("nowhere")))
    w.write('requires = ["top"]')
    w.refuse(3, "apply", "--strict")
    assert kinds(w.json("apply")) == ["missing-symbol"]
    w.write('requires = ["top", "a"]')
    assert "nowhere" in w.refuse(3, "apply")


def test_the_manifest_can_skip_a_check_without_making_the_lock_stale(w):
    pin = w.pin(native("my_a", calling("nowhere")))
    w.write(pin)
    w.run("lock")
    w.write(pin, '[check]\nskip = ["My.A"]')
    for command in (["apply", "--locked"], ["check"], ["verify"], ["explain"]):
        w.run(*command)
    w.write(pin, '[check]\nskip = ["a b"]\ntests = "x"')
    message = w.refuse(2, "apply")
    assert "not the name of a package" in message and "did you mean `test`" in message


def test_one_warning_names_every_version_that_would_do(w):
    files = {
        f"a/libcore{n}.so": library(links=(needing(f"libavutil.so.{n}"),)) for n in (91, 92, 93)
    }
    w.write(w.pin(wheel("a", files={"a/__init__.py": "import ctypes", **files}, tag=NATIVE)))
    (warning,) = w.json("apply")["warnings"]
    assert "FFmpeg's libavutil.so.91, .92 or .93" in warning and "install ffmpeg" in warning
    (w.bin / "libavutil.so.92").write_bytes(needing("libavutil.so.92")[1])
    assert w.json("apply", env={"LD_LIBRARY_PATH": str(w.bin)})["findings"] == []


def test_an_executable_stack_is_refused_from_glibc_2_41(w):
    w.write(w.pin(native("a", module("core", flags=("-Wl,-z,execstack",)))))
    for glibc in ("2.40", "2.41"):
        (w.root / glibc).write_text(json.dumps({"gpus": [], "glibc": glibc}))
    assert "executable stack" in w.refuse(3, "apply", "--host", w.root / "2.41")
    w.run("apply", "--host", w.root / "2.41", env={"GLIBC_TUNABLES": "glibc.rtld.execstack=2"})
    # This machine's own glibc may be the newer one.
    w.run("apply", "--host", w.root / "2.40", "--no-import")


@pytest.mark.parametrize("call, code", [("_load_library", 3), ("_preload_library", 0)])
def test_only_a_loading_call_shows_that_a_module_is_needed(w, call, code):
    extra = {f"a/extra{SUFFIX}": module("extra", links=(needing("libcutensor.so.2"),))}
    start = f"from . import core\nfrom .helpers import {call}\n{call}('extra')"
    w.write(w.pin(native("a", module("core"), start, extra)))
    w.run("apply", "--no-import", code=code)


def test_a_preloaded_library_supplies_symbols(w):
    (w.root / "libb.so").write_bytes(bridge("bridge_new"))
    preload = {"LD_PRELOAD": str(w.root / "libb.so")}
    w.write(w.pin(native("a", calling("bridge_new"))))
    w.run("apply", env=preload)
    assert w.imports("a", **preload) and not w.imports("a")
    w.refuse(3, "apply")


def test_torchs_dependencies_win_a_shared_path_and_then_pins(w):
    def holding(name, *paths):
        return wheel(name, files=dict.fromkeys(paths, name))

    w.with_torch()
    w.server.publish(holding("nccl", "one"), holding("zlast", "one", "two"))
    pins = w.pin(torch(requires=["nccl"]), KEY), w.pin(holding("pinned", "one", "two"))
    w.write('requires = ["zlast"]', *pins)
    w.run("apply")
    assert [(w.site / name).read_text() for name in ("one", "two")] == ["nccl", "pinned"]
    w.run("verify")
    assert w.json("apply")["installed"] == []


def test_variables_that_steer_python_are_named(w):
    w.write(w.pin(wheel("a")))
    (w.root / "elsewhere/a").mkdir(parents=True)
    path = {"PYTHONPATH": str(w.root / "elsewhere")}
    assert w.json("apply", env=path)["warnings"] == []
    (w.root / "elsewhere/a/__init__.py").touch()
    assert "which is on PYTHONPATH" in w.run("apply", env=path)
    assert w.json("apply", env={"PYTHONPATH": f"{w.site}:{w.root}/elsewhere"})["findings"] == []
    assert "unset PYTHONHOME" in w.run("apply", env={"PYTHONHOME": str(w.root)})


def test_triton_on_a_gpu_needs_a_compiler(w):
    w.write(w.pin(wheel("triton")))
    assert w.json("apply", env={"PATH": str(w.bin)})["findings"] == []
    assert kinds(w.json("apply", *GPU, env={"PATH": str(w.bin)}), "doubtful") == ["no-compiler"]
    assert w.json("apply", *GPU)["findings"] == []


def with_kernels(gpu, source="int unused;"):
    return wheel("a", files={"a/libk.so": library(source, gpu=gpu)}, tag=NATIVE)


@pytest.mark.parametrize(
    "package, excuse",
    [
        (lambda: with_kernels(fatbin(["75"]), 'const char* n = "libnvJitLink.so";'), "run time"),
        (lambda: with_kernels(fatbin(["75"]) + struct.pack("<4Q", 7, 7, 7, 7)), "cannot read"),
    ],
)
def test_missing_kernels_prove_nothing_where_there_may_be_more(w, package, excuse):
    w.run("add", w.server.put(package()))
    assert excuse in w.run("apply", *GPU)


def test_compressed_kernels_need_a_driver_that_unpacks_them(w):
    w.write(w.pin(with_kernels(fatbin(["90"], zstd=True))))
    assert "driver 550.54.14" in w.refuse(3, "apply", "--gpu", "h100", "--driver", "535.54.03")
    w.run("apply", "--gpu", "h100", "--driver", "550.54.14")
    assert "unset CUDA_FORCE_PTX_JIT" in w.refuse(3, "apply", *GPU, env={"CUDA_FORCE_PTX_JIT": "1"})


def test_the_build_that_covers_the_gpu_most_fully_wins(w):
    w.with_torch()
    sparse = extension(gpu=fatbin(["90"]) * 9 + fatbin(["80"]))
    full = extension(version="2", targets=("75", "80", "86"))
    w.run("add", w.server.put(sparse), w.server.put(full), "--key", KEY)
    w.run("apply", "--gpu", "a100", "--cache-dir", w.root / "empty")
    assert (w.site / "ext-2.dist-info").is_dir()
    assert w.json("explain", "--gpu", "a100")["row"] == w.json("verify", "--gpu", "a100")["row"]
    assert w.json("apply", "--gpu", "a100", "--cache-dir", w.root / "other")["installed"] == []


def test_targets_that_were_recorded_too_narrowly_hold_until_they_are_refreshed(w):
    built = with_kernels(fatbin(["90"]) * 30 + fatbin(["80"]))
    w.write(w.pin(built, "sm90", w.server.put(built)))
    w.run("lock")
    w.lock.write_text(w.lock.read_text().replace('["80", "90"]', '["90"]'))
    w.run("apply", "--locked", *GPU)
    assert "has kernels for sm_90 only" in w.refuse(3, "apply", "--gpu", "a100")
    w.run("add", w.server.put(built))
    w.run("lock", "--upgrade", "a")
    w.run("apply", "--locked", "--gpu", "a100")


def test_previews_give_applys_verdict_and_say_what_they_have_not_read(w):
    w.with_torch()
    w.server.publish(extension("ops", targets=("90",), tag=MANYLINUX))
    w.write('requires = ["ops"]', f'[[row]]\nkey = "{KEY}"')
    w.run("lock")
    a100 = ("--gpu", "a100")
    for command in (["explain"], ["apply", "--dry-run"], ["matrix"]):
        assert "Not read yet, so `apply` may still refuse" in w.run(*command, *a100)

    assert "none runs on sm_80" in w.refuse(3, "check", *a100)
    w.server.requests.clear()
    assert "none runs on sm_80" in w.refuse(3, "apply", "--dry-run", *a100)
    assert w.json("explain", *a100, code=3)["rows"][0]["reasons"][0]["field"] == "binaries"
    gpus = w.json("matrix")["rows"][0]["gpus"]
    assert (gpus["A100"], gpus["H100"]) == (False, True)
    assert w.json("apply", "--dry-run", *GPU)["unread"] == []
    assert w.server.requests == []
    assert "driver 525" in w.refuse(3, "check", "--driver", "470.57")


def test_check_passes_over_rows_for_other_gpus(w):
    w.write(*(w.pin(wheel("a", version), f"sm{version}") for version in ("80", "90")))
    assert [row["fits"] for row in w.json("check", "--gpu", "h100")["rows"]] == [False, True]


def test_skipping_a_check_does_not_change_the_row(w):
    rows = [f'[[row]]\nname = "{sm}"\nkey = "py{PY}-{sm}"' for sm in ("sm90", "sm120")]
    w.write(*rows, w.pin(wheel("a")))
    for name in ("a", "unrelated"):
        assert w.json("apply", "--gpu", "sm120", "--skip-check", name)["row"] == "sm120"


def test_plug_ins_for_other_torches_are_only_a_note(w):
    w.with_torch()
    plug_ins = {f"a/libadd_torch2{n}.so": kernel(torch="2.7.1") for n in (6, 7)}
    w.write(w.pin(wheel("a", files={"a/__init__.py": "", **plug_ins}, tag=NATIVE), KEY))
    result = w.json("apply", *GPU)
    assert (kinds(result, "note"), result["warnings"]) == (["missing-symbol"], [])
