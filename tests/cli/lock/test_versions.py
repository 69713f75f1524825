"""Which versions and files of index packages a row gets, and the manifest's say in that."""

import json
import tomllib

import jsonschema
import pytest

from support.wheels import CP, MANYLINUX, PY, extension, installed, runtime, sdist, torch, wheel
from support.world import KEY, schema


def for_glibc(minor, name="guide", version="1.0", **options):
    return wheel(name, version, tag=f"{CP}-{CP}-manylinux_2_{minor}_x86_64", **options)


def locked_versions(w, row=0):
    jsonschema.validate(tomllib.loads(w.manifest.read_text()), schema("manifest"))
    jsonschema.validate(tomllib.loads(w.lock.read_text()), schema("lock"))
    return {name: package["version"] for name, package in w.locked(row).items()}


def host_with_glibc(w, version):
    (w.root / "host.json").write_text(json.dumps({"gpus": [], "glibc": version}))


def test_the_floor_rises_for_a_wheel_rather_than_build_its_source(w):
    w.server.publish(for_glibc(31), sdist("guide", "1.0", {"setup.py": "raise SystemExit(1)"}))
    w.write('requires = ["guide"]')
    assert "needs glibc 2.31, for guide 1.0" in w.run("lock")
    assert tomllib.loads(w.lock.read_text())["row"][0]["glibc"] == "2.31"
    w.run("apply", "--locked")
    assert w.imports("guide")


def test_a_version_that_would_raise_the_floor_needlessly_is_passed_over_aloud(w):
    w.server.publish(for_glibc(28), for_glibc(34, version="2.0"))
    w.write('requires = ["guide"]')
    assert "guide 2.0 is passed over for 1.0, since it needs glibc 2.34" in w.run("lock")
    w.write('requires = ["guide"]\nglibc = "2.34"')
    w.run("lock", "--upgrade", "guide")
    assert locked_versions(w) == {"guide": "2.0"}


def test_nothing_is_held_back_below_a_floor_that_the_row_has_anyway(w):
    older, newer = (for_glibc(n, version=str(n), requires=["crypt"]) for n in (28, 34))
    w.server.publish(older, newer, for_glibc(34, "crypt"))
    w.write('requires = ["guide"]')
    assert "passed over" not in w.run("lock")
    assert locked_versions(w) == {"guide": "34", "crypt": "1.0"}


def test_a_stated_glibc_is_kept_and_the_file_that_exceeds_it_is_named(w):
    w.server.publish(needy := for_glibc(31))
    w.write('requires = ["guide"]\nglibc = "2.28"')
    message = w.refuse(3, "lock")
    assert needy.file in message and 'glibc = "2.31"' in message


def test_a_host_below_a_raised_floor_gets_older_versions(w):
    newer = wheel("app", "2.0", requires=["guide"])
    w.server.publish(wheel("app"), newer, for_glibc(31))
    w.write('requires = ["app"]')
    w.run("lock")
    assert locked_versions(w) == {"app": "2.0", "guide": "1.0"}
    host_with_glibc(w, "2.28")
    assert w.json("apply")["row"].endswith("/glibc2.28")
    assert w.python("import app; print(app.VERSION)") == "1.0"
    assert locked_versions(w) == {"app": "2.0", "guide": "1.0"}
    w.run("apply", "--locked")


@pytest.fixture
def app(w):
    w.server.publish(wheel("app", requires=["lib<2", "heavy"]), wheel("heavy", requires=["deep"]))
    w.server.publish(wheel("deep"), *(wheel("lib", version) for version in ("1.0", "1.5", "2.0")))


@pytest.mark.parametrize(
    "setting, changed",
    [
        ("", {}),
        ('constraints = ["lib<1.5", "unused<1"]', {"lib": "1.0"}),
        ('overrides = ["lib>=2", "unused<1"]', {"lib": "2.0"}),
        ('without = ["heavy"]', {"heavy": None, "deep": None}),
        ('without = ["Deep"]', {"deep": None}),
        (f'[[row]]\nkey = "py{PY}"\nwithout = ["deep"]', {"deep": None}),
    ],
)
def test_constraints_overrides_and_without_change_the_lock(w, app, setting, changed):
    w.write('requires = ["app"]')
    w.run("lock")
    w.write('requires = ["app"]', setting)
    w.run("lock", "--check", code=6 if setting else 0)
    assert "warning" not in w.run("apply")
    usual = {"app": "1.0", "lib": "1.5", "heavy": "1.0", "deep": "1.0"}
    assert locked_versions(w) == {k: v for k, v in (usual | changed).items() if v}
    assert "warning" not in w.run("apply", "--locked") + w.run("verify")


def test_a_conflict_says_which_part_is_a_constraint(w, app):
    w.write('requires = ["app"]\nconstraints = ["lib>=2"]')
    assert "lib>=2 is a constraint" in w.refuse(3, "lock")


def test_doctor_leaves_what_the_manifest_meant_until_another_tool_changes_it(w, app):
    w.write('requires = ["app"]\nwithout = ["deep"]\noverrides = ["lib>=2"]')
    w.run("apply")
    assert [finding["severity"] for finding in w.json("doctor")["findings"]] == ["note", "note"]
    w.pip("uninstall", "-y", "heavy")
    (worst, *_) = w.json("doctor")["findings"]
    assert worst["severity"] == "doubtful" and "heavy" in worst["message"]


def test_add_remove_and_frozen_know_of_groups_and_without(w, app):
    w.write('requires = ["lib"]\nwithout = ["heavy"]')
    w.run("lock")
    w.write('requires = ["lib"]\nwithout = ["heavy"]\n[groups]\ndev = ["deep", "app"]')
    assert "group dev" in w.refuse(6, "apply", "--frozen", "--group", "dev")
    w.run("remove", "app")
    assert 'dev = ["deep"]' in w.manifest.read_text()
    assert "while `without` names it" in w.run("add", "heavy")


def test_a_misspelt_without_is_pointed_out(w, app):
    w.write('requires = ["app"]\nwithout = ["haevy"]')
    assert "`without` names haevy" in w.run("lock")


def test_the_lock_says_who_needs_whom(w, app):
    w.write('requires = ["app"]')
    w.run("lock")
    needs = {name: package.get("needs", []) for name, package in w.locked().items()}
    assert needs == {"app": ["heavy", "lib"], "heavy": ["deep"], "deep": [], "lib": []}


def test_groups_are_locked_together_and_installed_on_request(w, app):
    w.server.publish(wheel("tester", requires=["lib<1.5", "plug"]), wheel("plug"), wheel("book"))
    w.write('requires = ["app"]\n[groups]\ndev = ["tester"]\ndocs = ["book"]')
    w.run("apply")
    assert locked_versions(w)["lib"] == "1.0" and w.locked()["plug"]["groups"] == ["dev"]
    assert tomllib.loads(w.lock.read_text())["format"] == 2
    assert not w.imports("tester")
    w.run("apply", "--locked", "--group", "dev")
    assert w.imports("tester, plug") and not w.imports("book")
    w.run("verify")
    assert "tester" not in w.run("export", "--format", "requirements")
    assert "tester" in w.run("export", "--format", "requirements", "--group", "dev")
    assert "dev" in w.refuse(2, "apply", "--group", "deb")
    w.run("apply", "--locked")
    assert not w.imports("tester")


def test_build_requirements_are_locked_by_hash(w):
    project = '[build-system]\nrequires = ["setuptools", "stamp"]\n'
    setup = """import stamp, setuptools
open("old.py", "w").write(f"STAMP = {stamp.VERSION!r}")
setuptools.setup(name="old", version="1.0", py_modules=["old"])"""
    source = sdist("old", "1.0", {"pyproject.toml": project, "setup.py": setup})
    w.server.publish(installed("setuptools"), stamp := wheel("stamp"), source)
    w.write('requires = ["old"]')
    w.run("lock")
    assert locked_versions(w) == {"old": "1.0"}
    tools = {tool["name"]: tool["sha256"] for tool in w.locked()["old"]["build"]}
    assert tools["stamp"] == stamp.sha256 and "setuptools" in tools

    w.server.publish(wheel("stamp", "2.0"))
    w.run("apply", "--locked", "--cache-dir", w.root / "second")
    assert w.python("import old; print(old.STAMP)") == "1.0"
    w.server.files[f"/simple-files/{stamp.file}"] = wheel("stamp", files={"stamp.py": ""}).data
    w.refuse(4, "apply", "--locked", "--cache-dir", w.root / "third", "--env", w.root / "env")


def test_a_metadata_file_must_have_the_hash_that_the_index_states(w):
    w.server.publish(app := wheel("app"), **{"core-metadata": {"sha256": "0" * 64}})
    w.server.files[f"/simple-files/{app.file}.metadata"] = b"Name: app\nVersion: 1.0\n"
    w.write('requires = ["app"]')
    assert "metadata file" in w.refuse(4, "lock")


def test_a_build_with_a_variant_label_is_taken_only_as_a_pin(w):
    plain, special = wheel("ops", tag=MANYLINUX), wheel("ops", "2.0", tag=MANYLINUX)
    special.file = special.file.replace(".whl", "-rocm6.whl")
    w.server.publish(plain, special)
    w.write('requires = ["ops"]')
    w.run("lock")
    assert w.locked()["ops"]["file"] == plain.file
    w.write('requires = ["ops>1"]')
    assert "labelled `rocm6`" in w.refuse(3, "lock")


@pytest.mark.parametrize(
    "line", ['requires = ["torch==2.5.1+cu121"]', 'requires-files = ["requirements.txt"]']
)
def test_a_local_version_of_torch_chooses_the_row_and_fits_a_pin_for_another_patch(w, line):
    w.with_torch()
    w.server.publish(torch("2.5.1", "cu121", local=True, abi=0), index="whl/cu121")
    (w.project / "requirements.txt").write_text("torch==2.5.1+cu121\n")
    w.write(line, w.pin(extension(torch="2.5.0", abi=0), f"torch2.5.0+cu121-py{PY}"))
    w.run("apply")
    assert w.python("import ext, torch; print(torch.__version__)") == "2.5.1+cu121"


def test_a_pin_that_a_row_goes_without_is_not_said_to_lose_to_another(w):
    w.with_torch()
    w.write(f'[[row]]\nname = "ci"\nkey = "{KEY}"\nwithout = ["ext"]', w.pin(extension(), KEY))
    assert "ci goes without it" in w.run("lock")


@pytest.mark.parametrize("version", ["2.13.0", "2.14.0"], ids=["in-the-table", "added-later"])
def test_a_blackwell_with_a_cuda_12_driver_gets_the_build_for_cuda_12_9(w, version):
    w.server.publish(runtime(12), runtime(13), torch(version, "cu130"))
    w.server.publish(torch(version, "cu126", local=True, targets=("80", "90")), index="whl/cu126")
    w.server.publish(torch(version, "cu129", local=True), index="whl/cu129")
    w.write(f'requires = ["torch=={version}"]')
    w.run("apply", "--gpu", "b200", "--driver", "575.51")
    assert w.python("import torch; print(torch.__version__)") == f"{version}+cu129"


def test_a_later_major_of_a_library_of_torchs_keeps_the_last_floor(w):
    w.with_torch()
    w.server.publish(wheel("torchcodec", "0.10.0"), wheel("torchcodec", "1.0.0"))
    w.write('requires = ["torch==2.10.0", "torchcodec"]')
    w.run("lock")
    assert w.locked()["torchcodec"]["version"] == "0.10.0"
