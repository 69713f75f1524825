"""Files that run at every start of Python, and publishers that change."""

import shutil
import tomllib

import pytest

from support.wheels import PY, wheel


def hooked(w, name, version, path="hook.pth", start="", **options):
    """Whatever of it runs leaves a mark."""
    code = f"import os; open({str(w.root / 'ran')!r}, 'w').close()\n"
    files = {f"{name}/__init__.py": f"VERSION = {version!r}\n{code}", path: start + code}
    return wheel(name, version, files, **options)


@pytest.fixture(autouse=True)
def applied(w):
    w.server.publish(wheel("tool", "1.0"))
    w.write('requires = ["tool"]')
    w.run("apply")


@pytest.mark.parametrize(
    "path, start",
    [
        ("hook.pth", ""),
        ("hook.pth", "\ufeff"),
        ("hook.pth", "# a comment\r"),
        ("tool-2.0.data/purelib/hook.pth", ""),
        ("tool-2.0.data/data/lib/python3.11/site-packages/hook.pth", ""),
        ("hook.start", ""),
        ("sitecustomize.py", ""),
    ],
)
def test_an_upgrade_that_gains_one_is_refused_before_anything_of_it_runs(w, path, start):
    w.server.publish(hooked(w, "tool", "2.0", path, start))
    said = w.refuse(4, "apply", "--upgrade")
    assert f"--allow-pth tool/{path.split('/')[-1]}" in said and not (w.root / "ran").exists()


def test_the_manifest_keeps_the_consent_for_that_file_alone(w):
    w.server.publish(hooked(w, "tool", "2.0", "hook-2.0.pth"))
    w.run("apply", "--upgrade", "--allow-pth", "tool/hook-2.0.pth")
    assert tomllib.loads(w.manifest.read_text())["allow-pth"] == ["tool/hook-2.0.pth"]
    w.run("apply", "--locked", "--env", w.root / "colleague")
    w.server.publish(hooked(w, "tool", "3.0", "hook-3.0.pth"))
    w.run("apply", "--upgrade")
    w.server.publish(hooked(w, "tool", "4.0", "other.pth"))
    assert "other.pth" in w.refuse(4, "apply", "--upgrade")


def test_a_machine_that_never_had_the_old_version_asks_too(w):
    new = hooked(w, "tool", "2.0")
    w.server.publish(new, wheel("other"))
    assert "tool 2.0 adds hook.pth" in w.run("lock", "--upgrade")
    assert not (w.cache / "v1/wheels" / new.sha256).exists()
    shutil.rmtree(w.env)
    w.refuse(4, "apply", "--locked")
    w.refuse(4, "apply", "--dry-run")
    # Neither another change nor another upgrade launders it.
    w.write('requires = ["tool", "other"]')
    w.server.publish(hooked(w, "tool", "2.1"))
    for change in (["lock"], ["lock", "--upgrade"]):
        w.run(*change)
        w.refuse(4, "apply")
    assert not (w.root / "ran").exists()


def test_the_environment_shows_it_where_the_lock_cannot(w):
    w.server.publish(hooked(w, "tool", "2.0"))
    w.lock.unlink()
    w.refuse(4, "apply")
    assert not (w.root / "ran").exists()


def test_a_dependency_that_an_upgrade_brings_counts(w):
    w.server.publish(wheel("tool", "2.0", requires=["rider"]), hooked(w, "rider", "1.0"))
    assert "rider/hook.pth" in w.refuse(4, "apply", "--upgrade")
    w.lock.unlink()
    assert "rider/hook.pth" in w.refuse(4, "apply")


def test_a_package_that_the_user_adds_is_only_told_of(w):
    w.server.publish(hooked(w, "added", "1.0"))
    assert "added 1.0 adds hook.pth" in w.run("add", "added", "--apply")
    w.server.publish(hooked(w, "added", "2.0"))
    assert "hook.pth" not in w.run("apply", "--upgrade")


def test_a_move_to_another_row_asks_too(w):
    w.server.publish(hooked(w, "tool", "2.0"))
    row = f'[[row]]\nkey = "py{PY}"\nname = '
    w.write(row + '"old"\nrequires = ["tool<2"]', row + '"new"\nrequires = ["tool>=2"]')
    w.lock.unlink()
    w.run("lock")
    w.run("apply", "--row", "old")
    assert "tool/hook.pth" in w.refuse(4, "apply", "--row", "new")
    assert not (w.root / "ran").exists()


@pytest.mark.parametrize("version, code", [("12.9.4", 0), ("13.9.0", 4)])
def test_a_well_known_file_needs_no_consent_in_the_releases_known_to_have_it(w, version, code):
    w.server.publish(wheel("tool", "2.0", requires=["cuda-bindings"]))
    files = {"_cuda_bindings_redirector.pth": "import os"}
    w.server.publish(wheel("cuda-bindings", version, files))
    w.run("apply", "--upgrade", code=code)


def test_a_file_that_runs_nothing_needs_no_consent(w):
    files = {"paths.pth": "# import nothing\ntool/lib\n", "tool/weights.pth": "import x"}
    w.server.publish(wheel("tool", "2.0", files | {"tool/__init__.py": ""}))
    assert w.json("apply", "--upgrade")["warnings"] == []


def test_a_search_for_versions_that_import_asks_first(w):
    w.server.publish(hooked(w, "tool", "0.9"))
    w.server.publish(
        wheel("user", files={"user/__init__.py": "from tool import os"}, requires=["tool"])
    )
    w.write('requires = ["user"]')
    assert "tool/hook.pth" in w.refuse(4, "apply") and not (w.root / "ran").exists()


def test_a_pin_with_another_publisher_is_told(w):
    def pin(owner, version):
        built = wheel("kernels", version)
        w.write(w.pin(built, url=w.server.put(built, f"{owner}/repo/releases/download/v1")))

    pin("alpha", "1.0")
    w.run("apply")
    pin("Alpha", "1.1")
    assert w.json("apply")["warnings"] == []
    pin("beta", "1.2")
    host = w.server.url.split("//")[1]
    change = f"it came from {host}/alpha, and now comes from {host}/beta"
    assert change in w.json("lock")["warnings"][0]
    assert change in w.json("apply", "--locked", "--dry-run")["warnings"][0]
    assert change in w.run("apply", "--locked")


def test_a_path_that_leads_to_a_sitecustomize_counts(w):
    files = {"tool/__init__.py": "", "tool/boot/sitecustomize.py": ""}
    w.server.publish(wheel("tool", "2.0", files))
    w.run("apply", "--upgrade")
    w.server.publish(wheel("tool", "3.0", files | {"paths.pth": "./tool/boot/\n"}))
    assert "tool/paths.pth" in w.refuse(4, "apply", "--upgrade")


def test_consent_is_kept_only_after_success_and_for_a_package_of_the_lock(w):
    w.refuse(2, "apply", "--allow-pth", "tool/hook.pth", "--group", "none")
    assert "did you mean `tool`?" in w.run("apply", "--allow-pth", "toll")
    assert "allow-pth" not in w.manifest.read_text()
