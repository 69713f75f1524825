import json
import os
import pty
import subprocess
import sys
import time

import pytest

from support.wheels import CP, PY, extension, torch, wheel
from support.world import BINARY, KEY, snapshot


def test_torch_and_its_dependencies_come_first_then_pins_then_the_rest(w):
    w.with_torch()
    w.server.publish(wheel("aaa"))
    w.write('requires = ["aaa"]', w.pin(extension(), KEY))
    result = w.json("apply", "--gpu", "h100")
    assert result["installed"] == ["nvidia-cuda-runtime-cu12", "torch", "ext", "aaa"]
    assert result["row"] == KEY and result["downloaded_bytes"] > 0
    assert w.python("import ext; print(ext.answer())") == "42"
    assert "No broken" in w.pip("check")
    assert w.locked()["ext"]["cubin"] == ["80", "90"]
    assert "import ext" in w.json("verify", "--import")["tried"]


def test_a_second_run_makes_no_request_and_changes_nothing(w):
    w.with_torch()
    w.write(w.pin(extension(), KEY))
    assert "bin/activate" in w.run("apply")
    times = {path: path.lstat().st_mtime_ns for path in w.project.rglob("*")}
    w.server.requests.clear()
    assert w.json("apply")["installed"] == []
    assert w.server.requests == []
    assert times == {path: path.lstat().st_mtime_ns for path in w.project.rglob("*")}


def test_scripts_data_and_entry_points_work_in_a_path_with_spaces_and_pip_removes_them(w):
    files = {
        "tool.py": "def main():\n    print('entry')\n",
        "tool-1.0.data/scripts/raw": "#!python\nprint('script')\n",
        "tool-1.0.data/data/share/x": "x",
        "tool-1.0.data/headers/t.h": "",
        "tool-1.0.data/platlib/plat.py": "",
    }
    pinned = wheel(
        "tool", files=files, info={"entry_points.txt": "[console_scripts]\nTool = tool:main [x]\n"}
    )
    w.write(w.pin(pinned))
    env = w.venv(w.root / "it's a venv")
    before = {path for path, data in snapshot(env).items() if data is not False}
    w.run("apply", "--env", env, "--compile-bytecode")
    assert subprocess.check_output([env / "bin/Tool"]) == b"entry\n"
    assert subprocess.check_output([env / "bin/raw"]) == b"script\n"
    assert (env / f"include/site/python{PY}/tool/t.h").exists() and list(env.rglob("tool.*.pyc"))
    origin = json.loads(next(env.rglob("direct_url.json")).read_text())
    assert origin["archive_info"]["hashes"]["sha256"] == pinned.sha256
    w.pip("uninstall", "-y", "tool", env=env)
    assert {path for path, data in snapshot(env).items() if data is not False} == before


def test_upgrades_and_removals_leave_what_a_fresh_install_has(w):
    w.write(w.pin(wheel("a", "1", {"a/old.py": "", "a/x": "file", "a/y/z": ""})), w.pin(wheel("b")))
    w.run("apply", "--compile-bytecode")
    w.write(w.pin(wheel("a", "2", {"a/x/in": "", "a/y": "file"})))
    assert w.json("apply")["removed"] == ["b"]
    w.run("apply", "--env", w.root / "fresh")
    assert snapshot(w.env / "lib") == snapshot(w.root / "fresh/lib")


def test_other_packages_stay_unless_exact_and_a_broken_one_is_named(w):
    w.server.publish(wheel("theirs", requires=["lib<2"]), wheel("lib"), wheel("provision"))
    w.venv()
    w.pip("install", "theirs", "provision")
    w.write(w.pin(wheel("lib", "2")))
    assert "theirs 1.0, which provision does not manage, requires lib<2" in w.run("apply")
    assert w.json("apply", "--exact")["removed"] == ["theirs"]


def test_a_dry_run_writes_nothing(w):
    w.write(w.pin(wheel("a")))
    assert w.json("apply", "--dry-run")["installed"] == ["a"]
    assert os.listdir(w.project) == ["wheels.toml"]


@pytest.mark.parametrize("local", ["+cu12torch2.10cxx11abiTRUE", "+torch2.10.0+cu128"])
def test_a_local_version_only_in_the_file_name_installs_once(w, local):
    w.write(w.pin(wheel("a", local=local)))
    assert [w.json("apply")["installed"] for _ in range(2)] == [["a"], []]


def test_text_after_the_platform_tag_is_tolerated(w):
    odd = wheel("a")
    odd.file = "a-9-py3-none-any-2.7.0-12.8.whl"
    w.write(w.pin(odd))
    w.run("apply")
    assert w.locked()["a"]["version"] == "1.0"


def test_wrong_hashes_in_record_get_a_warning_and_a_true_record(w):
    w.write(w.pin(wheel("a", record={"a/__init__.py": b"other"})))
    assert "RECORD in a has wrong hashes" in w.run("apply")
    w.write(w.pin(wheel("a")))
    line = (w.site / "a-1.0.dist-info/RECORD").read_text().splitlines()[0]
    w.run("apply")
    assert line in (w.site / "a-1.0.dist-info/RECORD").read_text()


def prefix_python(w, name):
    """A Python with a prefix of its own, as conda and images have."""
    prefix = w.root / name
    library = prefix / f"lib/python{PY}"
    (prefix / "bin").mkdir(parents=True)
    library.mkdir(parents=True)
    subprocess.run(["cp", os.path.realpath(sys.executable), prefix / "bin/python3"], check=True)
    for entry in os.scandir(os.path.dirname(os.__file__)):
        if entry.name not in ("site-packages", "EXTERNALLY-MANAGED"):
            (library / entry.name).symlink_to(entry.path)
    return prefix


def test_an_active_conda_prefix_is_the_target(w):
    prefix = prefix_python(w, "conda")
    (prefix / "conda-meta").mkdir()
    w.write(w.pin(wheel("a")))
    assert "conda activate" in w.run("apply", env={"CONDA_PREFIX": str(prefix)})
    subprocess.run([prefix / "bin/python3", "-c", "import a"], check=True)


def test_a_conda_prefix_gets_hooks_that_set_the_variables_and_put_them_back(w):
    prefix = prefix_python(w, "conda")
    (prefix / "conda-meta").mkdir()
    w.write('[env]\nNOTE = "$(text)"')
    w.run("apply", "--env", prefix)
    # Debian's Python, unlike conda's, installs below local/.
    (hooks,) = prefix.rglob("etc/conda")
    script = "for step in activate deactivate; do . ./$step.d/provision.sh; printenv NOTE; done"
    shown = subprocess.check_output(
        ["/bin/sh", "-c", script], cwd=hooks, env=w.variables | {"NOTE": "old"}
    )
    assert shown == b"$(text)\nold\n"


def test_an_externally_managed_python_needs_consent(w):
    prefix = prefix_python(w, "system")
    (prefix / f"lib/python{PY}/EXTERNALLY-MANAGED").write_text(
        "[externally-managed]\nError=Ask apt.\n"
    )
    w.write(w.pin(wheel("a")))
    target = ["apply", "--system", "--python", prefix / "bin/python3"]
    assert "Ask apt." in w.refuse(2, *target)
    w.run(*target, "--break-system-packages")
    subprocess.run([prefix / "bin/python3", "-c", "import a"], check=True)


def test_a_variant_that_pypi_lacks_comes_from_the_pytorch_index_with_its_followers(w):
    w.with_torch()
    w.server.publish(wheel("torchvision", "0.25.0", requires=["torch==2.10.0"]))
    followers = [
        wheel("torchvision", f"0.{minor}.0+cu126", requires=["torch"]) for minor in (25, 26)
    ]
    w.server.publish(
        torch(variant="cu126", local=True, requires=["triton"]),
        *followers,
        index="whl/cu126",
        hashed=False,
    )
    w.server.publish(wheel("triton"))
    w.write('requires = ["torchvision"]', w.pin(extension(), f"torch2.10+cu126-py{PY}"))
    w.run("apply")
    assert (
        w.python("import torch, torchvision; print(torch.__version__, torchvision.VERSION)")
        == "2.10.0+cu126 0.25.0+cu126"
    )
    assert [w.locked()[name]["index"] for name in ("torch", "triton")] == ["pytorch/cu126", "pypi"]


def test_a_version_pin_is_found_on_the_index_by_its_hash(w):
    built = wheel("a", tag=f"{CP}-none-any")
    w.server.publish(wheel("a"), built)
    w.write(f'wheels.A = {{ version = "1.0", sha256 = "SHA256:{built.sha256.upper()}" }}')
    w.run("apply")
    assert w.locked()["a"]["file"] == built.file
    w.write(f'wheels.a = {{ version = "1.0", sha256 = "{"0" * 64}" }}')
    assert built.sha256 in w.refuse(4, "apply")


def test_a_manifest_url_brings_its_lock_and_paths_and_only_404_means_no_lock(w):
    built = wheel("a")
    w.server.put(built, "team/dist")
    w.server.files["/team/gpu.toml"] = (
        f'wheels.a = {{ path = "dist/{built.file}", sha256 = "{built.sha256}" }}'.encode()
    )
    url = f"{w.server.url}/team/gpu.toml"
    w.run("apply", url)
    w.server.files["/team/gpu.lock"] = (w.project / "gpu.lock").read_bytes()
    (w.project / "gpu.lock").unlink()
    w.run("apply", url, "--locked")
    w.server.hooks.append(lambda request: request.name.endswith(".lock") and request.reply(403))
    assert "403" in w.refuse(5, "apply", url)


def test_host_torch_is_inherited_checked_against_and_never_fetched(w):
    w.with_torch()
    image = w.venv(w.root / "image")
    w.pip("install", "torch", env=image)
    python = ["--python", image / "bin/python"]
    w.write(w.pin(extension(), KEY))
    assert 'torch = "host"' in w.run("apply", *python, "--env", w.root / "other")
    w.lock.unlink()
    row = f'[[row]]\nkey = "torch2.10+cu12-py{PY}"\ntorch = "host"\n'
    w.write(row, w.pin(extension(torch="2.7.1"), KEY))
    assert "c10::check(int)" in w.refuse(3, "apply", *python)
    w.write(row, w.pin(extension(), KEY))
    assert w.json("apply", *python)["installed"] == ["ext"]
    assert w.python("import ext, torch; print(torch.__file__)").startswith(str(image))
    assert w.json("apply")["installed"] == [] and "torch" not in w.locked()
    assert w.json("apply", "--env", image, "--exact")["removed"] == []


def test_an_ngc_torch_matches_only_itself_and_is_not_replaced_unasked(w):
    w.with_torch()
    w.venv()
    (w.site / "torch").mkdir()
    (w.site / "torch/version.py").write_text("__version__ = '2.10.0a0+81ea7a4'\ncuda = '12.8'\n")
    w.write(w.pin(extension(), KEY))
    assert "matches only itself" in w.refuse(3, "apply")
    w.write(f'[[row]]\nkey = "{KEY}"\ntorch = "host"')
    assert "2.10.0a0" in w.refuse(3, "apply")


def test_a_missing_python_is_named_when_downloads_are_off(w):
    w.write(w.pin(wheel("a"), "py3.99"))
    assert "no Python 3.99" in w.refuse(3, "apply")


def test_run_and_activate_use_the_environment(w):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    w.run("run", "--", "python", "-c", "import a, sys; sys.exit(17)", "--json", code=17)
    shell = '. .venv/bin/activate; python -c "import a"; deactivate; echo "[$VIRTUAL_ENV]"'
    assert subprocess.check_output(["sh", "-ec", shell], cwd=w.project, env=w.variables) == b"[]\n"


def test_a_terminal_gets_bars_and_a_log_gets_no_escapes(w):
    w.write(w.pin(wheel("a", files={"a/big": os.urandom(5_000_000)})))
    # A slow server is the case under test: bars are drawn only for a download that takes a while.
    w.server.hooks.append(lambda request: time.sleep(0.2))
    reader, writer = pty.openpty()
    subprocess.run(
        [BINARY, "lock"],
        cwd=w.project,
        env=w.variables,
        stderr=writer,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    shown = os.read(reader, 65536).decode()
    assert "[==" in shown and "MB/s" in shown and "left" in shown
    assert "\033" not in w.run("apply", "--cache-dir", w.root / "second")
