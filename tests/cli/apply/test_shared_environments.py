"""Environments that pip, an image or their owner also change."""

import io
import shutil
import subprocess
import zipfile

import pytest

from support.wheels import PY, Wheel, extension, runtime, torch, wheel
from support.world import KEY, injecting

HOST = f'[[row]]\nkey = "{KEY}"\ntorch = "host"'
SCRIPT = {"entry_points.txt": "[console_scripts]\nrun = a:main\n"}


def pip_installs(w, *built, env=None):
    w.server.publish(*built)
    if not (env or w.env).exists():
        w.venv(env)
    w.pip("install", built[0].name, env=env)


def kill_when(w, reached):
    w.run("lock")
    # Only the renames of arriving files count, since the cache's vary from run to run.
    arrivals = [f"--trace-path={w.env}/.provision/pending/new/{step}" for step in range(50)]
    for count in range(1, 30):
        w.start("apply", prefix=injecting("signal=KILL", "rename", count) + arrivals).communicate()
        if reached():
            break
    assert reached() and (w.env / ".provision/pending").exists()


def test_a_venv_that_lost_its_pyvenv_cfg_keeps_everything(w):
    w.write(w.pin(wheel("a")))
    w.run("apply")
    (w.env / "pyvenv.cfg").unlink()
    assert "-m venv --without-pip" in w.refuse(1, "apply")
    w.venv()
    assert w.json("apply")["installed"] == []


def test_recovery_spares_what_pip_has_put_in_a_new_folder(w):
    w.venv()
    w.write(w.pin(wheel("a", files={"nvidia/a/x.py": ""})))
    kill_when(w, (w.site / "nvidia").exists)
    pip_installs(w, wheel("other", files={"nvidia/other/x.py": ""}))
    w.run("key")
    assert [path.name for path in (w.site / "nvidia").iterdir()] == ["other"]
    assert w.json("apply")["installed"] == ["a"] and (w.site / "nvidia/other/x.py").exists()


def test_recovery_does_not_bring_back_what_pip_has_replaced(w):
    w.write(w.pin(wheel("a", "1", {"a/__init__.py": "", "a/old.py": ""})))
    w.run("apply")
    w.write(w.pin(wheel("a", "2")))
    kill_when(w, lambda: not (w.site / "a").exists())
    pip_installs(w, wheel("a", "3"))
    w.run("key")
    assert [path.name for path in w.site.glob("a-*")] == ["a-3.dist-info"]
    assert w.python("import a; print(a.VERSION)") == "3" and not (w.site / "a/old.py").exists()


def test_a_wheel_that_was_replaced_on_its_server_is_not_adopted(w):
    def of_equal_size(text):
        buffer, built = io.BytesIO(), wheel("a", files={"a.py": text})
        with zipfile.ZipFile(io.BytesIO(built.data)) as old, zipfile.ZipFile(buffer, "w") as new:
            for name in old.namelist():
                new.writestr(zipfile.ZipInfo(name), old.read(name))
        return Wheel("a", built.file, buffer.getvalue())

    w.write(w.pin(of_equal_size("1"), url=w.server.put(of_equal_size("1"))))
    w.run("lock", "--cache-dir", w.root / "other")
    w.pip("install", w.server.put(of_equal_size("2")), env=w.venv())
    assert "wrong SHA256" in w.refuse(4, "apply")


@pytest.mark.parametrize("name", ["tool", "run", None])
def test_adoption_looks_at_scripts(w, name):
    files = {
        "a.py": "",
        "a-1.0.data/scripts/tool": "#!/bin/sh\n",
        "a-1.0.data/scripts/py": "#!python\n",
    }
    pip_installs(w, wheel("a", files=files, info=SCRIPT))
    w.write('requires = ["a"]')
    w.run("lock")
    if name:
        (w.env / "bin" / name).write_text("#!/bin/sh\nchanged\n")
        assert f"bin/{name} is changed" in w.refuse(6, "verify")
    assert w.json("apply")["adopted"] == ([] if name else ["a"])


def test_a_package_that_pip_has_replaced_is_pips(w):
    own = wheel("a", files={"a/mine.py": ""})
    for folder, pins, adopted in [("dropped", [wheel("b")], []), ("moved", [own], ["a"])]:
        env = w.root / folder
        w.write(w.pin(wheel("a")))
        w.run("apply", "--env", env)
        w.pip("install", "--force-reinstall", w.server.put(own), env=env)
        w.write(*map(w.pin, pins))
        result = w.json("apply", "--env", env)
        assert (result["adopted"], result["removed"]) == (adopted, [])


def test_an_adopted_package_stays_adopted_when_mended(w):
    pip_installs(w, wheel("a"))
    w.write('requires = ["a"]')
    w.run("apply")
    (w.site / "a/__init__.py").unlink()
    assert w.json("apply")["repaired"] == ["a"]
    w.write(w.pin(wheel("b")))
    assert w.json("apply")["removed"] == []


def test_pips_file_comes_back_when_the_package_that_overwrote_it_leaves(w):
    pip_installs(w, wheel("gui", files={"cv2.py": "print('gui')"}))
    for version in ("1", "2"):
        w.write(w.pin(wheel("headless", version, {"cv2.py": f"print({version})"})))
        assert "gui and headless conflict" in w.run("apply")
    w.write(w.pin(wheel("b")))
    w.run("apply")
    assert w.python("import cv2") == "gui"
    w.run("rollback")
    assert w.python("import cv2") == "2"
    shutil.rmtree(w.env / ".provision/displaced")
    assert "install gui again" in w.run("apply")


def test_replacing_a_package_with_no_record_warns(w):
    pip_installs(w, wheel("a"))
    (w.site / "a-1.0.dist-info/RECORD").unlink()
    w.write(w.pin(wheel("a", "2")))
    assert "a 1.0 has no list of its files" in w.run("apply")


def test_an_empty_dist_info_is_cleared(w):
    w.venv()
    (w.site / "a-0.9.dist-info/licenses").mkdir(parents=True)
    w.write(w.pin(wheel("a")))
    w.run("apply")
    assert w.json("apply")["installed"] == [] and not (w.site / "a-0.9.dist-info").exists()


def test_breaking_pips_package_warns_in_a_dry_run_and_a_rollback(w):
    for version in ("1", "2"):
        w.write(w.pin(wheel("a", version)))
        w.run("apply")
    pip_installs(w, wheel("user", requires=["a>=2"]))
    w.write(w.pin(wheel("a", "1")))
    for command in (["apply", "--dry-run"], ["rollback"]):
        assert "user 1.0, which provision does not manage, requires a>=2" in w.run(*command)


def test_breaking_an_inherited_torch_warns(w):
    image = w.root / "image"
    pip_installs(w, torch(requires=["sympy==1"]), runtime(12), wheel("sympy", "1"), env=image)
    w.write(HOST, w.pin(wheel("sympy", "2")))
    assert "requires sympy==1" in w.run("apply", "--python", image / "bin/python")


@pytest.mark.parametrize("change", ["another-torch", "no-runtime"])
def test_a_host_torch_that_stops_working_is_never_green(w, change):
    pip_installs(w, torch(), runtime(12))
    w.write(HOST, w.pin(extension(), KEY))
    w.run("apply")
    w.run("verify")
    if change == "another-torch":
        w.pip("install", "--no-deps", w.server.put(torch("2.7.1")))
    else:
        w.pip("uninstall", "-y", "nvidia-cuda-runtime-cu12")
    for command in (["apply"], ["verify"], ["verify", "--repair"]):
        assert ("2.7" if change == "another-torch" else "libcudart") in w.refuse(3, *command)


def test_a_torch_that_provision_installed_can_be_the_hosts(w):
    w.with_torch()
    w.write(w.pin(extension(), KEY))
    w.run("apply")
    w.write(HOST, w.pin(extension(), KEY))
    assert w.json("apply")["removed"] == []
    assert w.python("import ext; print(ext.answer())") == "42"


def test_a_copy_in_the_user_site_is_named(w):
    w.write(w.pin(wheel("a", "2")))
    (w.root / f".local/lib/python{PY}/site-packages/a-1.dist-info").mkdir(parents=True)
    output = w.in_mounts("mount -t tmpfs x /usr/local; $P apply --system --break-system-packages")
    assert "hides the locked one" in output


def test_a_checkout_linked_into_site_packages_is_not_written_to(w):
    w.write(w.pin(wheel("a")))
    w.run("apply", "--link-mode", "copy")
    checkout = shutil.move(w.site / "a", w.project / "checkout")
    (w.site / "a").symlink_to(checkout)
    (checkout / "__init__.py").write_text("# a day's work")
    assert "outside the environment" in w.refuse(1, "apply")


def test_site_packages_may_be_a_link_and_a_dangling_one_is_named(w):
    w.write(w.pin(wheel("a", info=SCRIPT)))
    w.env.symlink_to(w.root / "real")
    assert "link to a folder that does not exist" in w.refuse(1, "apply")
    w.venv(w.root / "real")
    w.site.symlink_to(shutil.move(w.site, w.root / "large-disk"))
    w.run("apply")
    assert w.json("verify")["differences"] == []


def test_a_moved_venv_gets_scripts_that_work(w):
    w.write(
        w.pin(wheel("a", files={"a.py": "def main(): print(1)"}, info=SCRIPT)), w.pin(wheel("b"))
    )
    w.run("apply", "--env", w.root / "old")
    shutil.move(w.root / "old", w.env)
    assert "bin/run is changed" in w.refuse(6, "verify")
    assert w.json("apply")["repaired"] == ["a"]
    command = ["sh", "-c", f". {w.env}/bin/activate; run"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "1\n"
    (w.root / "alias").symlink_to(w.env)
    assert w.json("apply", "--env", w.root / "alias")["installed"] == []
