"""Today's program against what each release offered and stored; see compatibility/record.py.

A failure here is a broken promise to users. Change the program, not the fixtures.
"""

import base64
import json
import os
import pty
import re
import shlex
import shutil
import ssl
import subprocess
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import jsonschema
import pytest

from support import stored
from support.osv import Osv
from support.stored import ADDRESS, FIXTURES, files_in
from support.wheels import PY, library, needing, wheel
from support.world import BINARY, TOOLS, injecting, schema

RELEASES = sorted(path.parent for path in FIXTURES.glob("*/interface.json"))
SINCE_0_2 = [release for release in RELEASES if stored.is_at_least(release, "0.2.0")]
LOCKED = sorted(path.parent for path in FIXTURES.glob("*/projects*/*/wheels.lock"))
H100 = ["--gpu", "h100", "--driver", "580.65"]
PLAIN = "plain-1.0-py3-none-any.whl"
KERNELS = f"{ADDRESS}/pins/torch2.10.0-cu128-sm90/kernels-1.0-py3-none-linux_x86_64.whl"


def label(value):
    return str(value.relative_to(FIXTURES)) if isinstance(value, Path) else None


def where_recorded(names, *cases):
    """Runs each case, which starts with a project's name, for each release that has the project."""
    found = [
        (release, *case)
        for case in cases
        for release in RELEASES
        if (release / "projects" / case[0]).exists()
    ]
    assert {case[1] for case in found} == {case[0] for case in cases}
    return pytest.mark.parametrize(f"release, {names}", found, ids=label)


since_0_2 = pytest.mark.parametrize("release", SINCE_0_2, ids=label)


@pytest.fixture(params=RELEASES, ids=label)
def release(request):
    return request.param


@pytest.fixture
def interface(release):
    return json.loads((release / "interface.json").read_text())


def require_a_recorded_python():
    if PY not in stored.PYTHONS:
        pytest.skip(f"no release was recorded with Python {PY}")


@pytest.fixture
def project(w, release):
    """Opens one of the stored projects, with everything that its lock names being served."""
    require_a_recorded_python()

    def open_project(name):
        stored.serve(w, release)
        stored.copy_project(w, stored.project_folders(release)[PY] / name)

    return open_project


@pytest.fixture
def restore(w, release):
    """Unpacks one of the stored archives, and leaves nothing to fetch, solve or build with."""
    require_a_recorded_python()
    w.variables |= {"PROVISION_OFFLINE": "1", "PROVISION_NO_BUILD": "1", "PROVISION_UV": "/absent"}
    return lambda name: stored.unpack(release / f"py{PY}/{name}.tar.xz", w.root)


def changes_of(applied):
    names = ("installed", "repaired", "adopted", "removed", "lock_written", "warnings")
    return {name: applied[name] for name in names if applied[name]}


def assert_environment_is(w, moment):
    assert files_in(w.env) == files_in(w.root / "expected" / moment)


def rows_in(lock):
    return {row["name"]: row for row in tomllib.loads(lock.read_text())["row"]}


def locks_of(w):
    return {path.name: path.read_bytes() for path in w.project.glob("*.lock")}


def test_the_releases_so_far_are_among_those_recorded():
    assert {"0.1.0", "0.2.0", "0.3.0"} <= {release.name for release in RELEASES}


@pytest.mark.parametrize("python", stored.PYTHONS)
def test_a_release_is_recorded_whole_with_each_python(release, python):
    archives = {path.name for path in (release / f"py{python}").iterdir()}
    assert archives == {f"{name}.tar.xz" for name in stored.ARCHIVES}
    projects = stored.project_folders(release)[python]
    for first in release.glob("projects/*/wheels.lock"):
        rows = rows_in(projects / first.parent.name / first.name)
        assert any(f"py{python}" in row["key"] for row in rows.values())


@since_0_2
def test_the_stored_locks_hold_what_0_2_added_to_the_format(release):
    fields = {}
    for path in release.glob("projects/*/wheels.lock"):
        fields |= stored.fields_in(tomllib.loads(path.read_text()))
    added = ["alternative", "limit", "package[].needs", "package[].groups", "package[].build"]
    assert {f".row[].{name}" for name in added} <= set(fields)
    assert tomllib.loads((release / "projects/groups/wheels.lock").read_text())["format"] == 2


# Manifests and locks


@pytest.mark.parametrize("folder", LOCKED, ids=label)
def test_a_stored_manifest_and_lock_fit_the_schemas(folder):
    jsonschema.validate(tomllib.loads((folder / "wheels.toml").read_text()), schema("manifest"))
    jsonschema.validate(tomllib.loads((folder / "wheels.lock").read_text()), schema("lock"))


@pytest.mark.parametrize("folder", LOCKED, ids=label)
def test_a_stored_lock_is_fresh_and_locking_again_changes_no_byte(w, folder):
    stored.serve(w, folder.parents[1])
    stored.copy_project(w, folder)
    # A lock that was solved again would take this.
    w.server.publish(wheel("plain", "9.0"))
    before = w.lock.read_bytes()
    w.run("lock", "--check")
    assert not w.server.requests
    result = w.json("lock")
    assert not result["changed"]
    assert result["rows"] == [row["name"] for row in tomllib.loads(before.decode())["row"]]
    assert w.lock.read_bytes() == before


@pytest.mark.parametrize("folder", LOCKED, ids=label)
def test_a_stored_lock_stays_fresh_when_windows_has_rewritten_the_files(w, folder):
    stored.copy_project(w, folder)
    for path in w.project.rglob("*"):
        if path.suffix in (".toml", ".lock", ".txt"):
            path.write_text(path.read_text(), newline="\r\n")
    w.run("lock", "--check", "--offline")
    text = w.manifest.read_text()
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        w.manifest.write_text("\ufeff" + text, encoding=encoding, newline="\r\n")
        w.run("lock", "--check", "--offline")


@where_recorded(
    "name, file, old, new",
    ("declared", "wheels.toml", '["extra"]', '["exact"]'),
    ("derived", "wheels.toml", "/pins/torch2.9.0", "/moved/torch2.9.0"),
    ("host-torch", "wheels.toml", 'torch = "host"', ""),
    ("pins", "wheels.toml", "deps = false", ""),
    ("sources", "constraints.txt", "<2", "<3"),
    ("sources", "pyproject.toml", '["extra"]', '["exact"]'),
    ("groups", "wheels.toml", 'docs = "extra"', 'docs = "plain"'),
    ("groups", "wheels.toml", "listed<2", "listed<3"),
    ("groups", "wheels.toml", "replaced>=2", "replaced>=1"),
    ("groups", "wheels.toml", '["unwanted"]', '["unwanted", "nested"]'),
    ("indexes", "wheels.toml", '"acme-*"', '"acme-t*"'),
    ("one-list", "pyproject.toml", '["extra"]', '["exact"]'),
)
def test_a_stored_lock_still_goes_stale_when_its_inputs_change(w, project, name, file, old, new):
    project(name)
    w.run("lock", "--check", "--offline")
    path = w.project / file
    path.write_text(path.read_text().replace(old, new))
    w.refuse(6, "lock", "--check", "--offline")


@where_recorded(
    "name, old, new",
    ("groups", "WORKERS = 2", "WORKERS = 3"),
    ("groups", "WORKERS = 8", "WORKERS = 9"),
    ("groups", 'skip = ["recent"]', ""),
    ("indexes", f"{ADDRESS}/vendor", f"{ADDRESS}/elsewhere"),
    ("found", 'source = "team"', ""),
    ("imported", 'versions-from = "pylock.toml"', ""),
)
def test_a_stored_lock_stays_fresh_when_what_is_no_input_changes(w, project, name, old, new):
    project(name)
    text = w.manifest.read_text()
    assert old in text
    w.manifest.write_text(text.replace(old, new))
    w.run("lock", "--check", "--offline")


CUDA_13 = "nvidia-cuda-runtime-cu13 torch"
UNGROUPED = "demanding exact mine recent replaced tooled torch"


@where_recorded(
    "name, options, packages",
    ("authored", "--gpu h100", "kernels plain"),
    ("declared", "--gpu h100", "extra kernels plain spare torch"),
    ("declared", "--gpu none", "plain torch"),
    ("derived", "--gpu sm120", "kernels plain torch"),
    ("pins", "--gpu none", "exact forced local patched plain wants-newer"),
    ("sources", "--gpu none", "acme-tools built dynamic extra fromgit listed nested static"),
    ("alternatives", "--gpu h100 --driver 580.65", f"plain {CUDA_13}"),
    ("alternatives", "--gpu h100 --driver 570.26", "plain torch"),
    ("alternatives", "--gpu none", "plain torch"),
    ("found", "--gpu h100", f"fused {CUDA_13}"),
    ("groups", "--gpu h100", f"{UNGROUPED} kernels listed"),
    ("groups", "--gpu none --group docs", f"{UNGROUPED} extra"),
    ("groups", "--gpu none --group dev", f"{UNGROUPED} extra nested tester"),
    ("imported", "--group dev", "extra listed"),
    ("indexes", "--gpu h100", "acme-data acme-tools torch uses-acme vendored xformers"),
    ("limits", "--gpu h100", f"ops {CUDA_13}"),
    ("vendors", "--gpu mi300x", "plain rocm-sdk-device-gfx942 torch"),
    ("vendors", "--gpu xpu", "plain torch"),
    ("gfx", "--gpu mi250", "hip-kernels rocm-sdk-device-gfx90a torch"),
    ("one-list", "--gpu none", "extra listed"),
)
def test_a_stored_lock_installs_its_packages_in_order(w, project, name, options, packages):
    project(name)
    before = w.lock.read_bytes()
    w.server.publish(wheel("plain", "9.0"))
    applied = w.json("apply", "--python", PY, *options.split())
    row = rows_in(w.lock)[applied["row"]]
    locked = [package for package in row["package"] if package["name"] in packages.split()]
    assert sorted(applied["installed"]) == sorted(packages.split())
    assert applied["installed"] == [package["name"] for package in locked]
    for package in locked:
        info = f"{package['name'].replace('-', '_')}-{package['version']}.dist-info"
        assert (w.site / info).is_dir()
    assert changes_of(w.json("apply", *options.split())) == {}
    assert w.lock.read_bytes() == before


@where_recorded(
    "name, gpu, installed",
    ("declared", "h100", ["extra", "plain"]),
    ("pins", "none", ["exact", "plain"]),
    ("groups", "h100", ["exact", "recent"]),
)
def test_a_stored_lock_adopts_what_pip_installed_and_is_not_rewritten(
    w, project, name, gpu, installed
):
    project(name)
    before = w.lock.read_bytes()
    w.venv()
    w.pip("install", *installed)
    assert sorted(w.json("apply", "--gpu", gpu)["adopted"]) == installed
    assert w.json("verify", "--gpu", gpu)["differences"] == []
    assert not w.json("lock")["changed"]
    assert w.lock.read_bytes() == before


@where_recorded("name, gpu", ("sources", "none"), ("indexes", "h100"))
def test_a_stored_lock_takes_each_package_from_the_index_that_it_names(w, project, name, gpu):
    project(name)
    claimed = ["acme-data", "acme-tools", "vendored", "xformers"]
    w.server.publish(*(wheel(each, files={"impostor.py": ""}) for each in claimed))
    applied = w.json("apply", "--locked", "--python", PY, "--gpu", gpu)
    assert not (w.site / "impostor.py").exists()
    asked = {path.removeprefix(ADDRESS) for _, path, _ in w.server.requests}
    folders = {"pypi": "simple", "pytorch/cu128": "whl/cu128"}
    for package in rows_in(w.lock)[applied["row"]]["package"]:
        if index := package.get("index"):
            pages = {path for path in asked if path.endswith(f"/{package['name']}/")}
            assert pages == {f"/{folders.get(index, index)}/{package['name']}/"}


@since_0_2
@pytest.mark.parametrize(
    "host, alternative",
    [("h100 --driver 580.65", None), ("h100 --driver 570.26", "cu12"), ("none", "cpu")],
)
def test_a_host_gets_its_alternative_from_a_stored_lock(w, project, host, alternative):
    project("alternatives")
    applied = w.json("apply", "--locked", "--dry-run", "--python", PY, "--gpu", *host.split())
    assert rows_in(w.lock)[applied["row"]].get("alternative") == alternative


@since_0_2
def test_a_stored_limit_keeps_an_upgrade_from_the_file_that_cannot_work(w, project):
    project("limits")
    w.run("lock", "--upgrade")
    for row in rows_in(w.lock).values():
        assert [limit["version"] for limit in row["limit"]] == ["2.0"]
        assert {each["name"]: each["version"] for each in row["package"]}["ops"] == "1.0"


@since_0_2
def test_the_needs_and_groups_of_a_stored_lock_are_shown(w, project):
    project("groups")
    packages = w.json("tree", "--offline", "--row", f"hopper/py{PY}")["packages"]
    assert packages["demanding"]["needs"] == ["listed", "replaced"]
    assert packages["extra"]["groups"] == ["dev", "docs"]


@since_0_2
def test_the_variables_and_the_test_of_a_stored_manifest_take_effect(w, project):
    project("groups")
    w.run("apply", "--python", PY, "--test", *H100)
    assert w.run("run", "--", "sh", "-c", "echo $MODEL_HOME $WORKERS") == "/models 8\n"


def test_the_gpu_targets_in_a_stored_lock_refuse_a_row_before_any_fetch(w, project):
    project("authored")
    assert "sm_90" in w.refuse(3, "apply", "--gpu", "t4")
    assert not w.server.requests


# Environments


@pytest.mark.parametrize("times", ["kept", "lost"])
def test_a_stored_environment_is_clean_and_needs_nothing(w, restore, times):
    w.venv()
    restore("environment")
    locks = locks_of(w)
    if times == "lost":
        for path in w.site.rglob("*"):
            os.utime(path)
    assert w.json("verify")["differences"] == []
    assert changes_of(w.json("apply")) == {}
    assert_environment_is(w, "new")
    assert w.run("run", "--", "app") == "2.0\n"
    w.run("rollback")
    assert_environment_is(w, "old")
    assert locks_of(w) == locks


def test_stored_receipts_still_show_damage(w, restore):
    w.venv()
    restore("environment")
    (w.site / "adopted/__init__.py").write_text("VERSION = '6.6'\n")
    (w.env / "bin/app").unlink()
    differences = w.json("verify", code=6)["differences"]
    assert sorted((each["package"], each["path"]) for each in differences) == [
        ("adopted", "adopted/__init__.py"),
        ("app", "../../../bin/app"),
    ]


def test_rollback_undoes_the_apply_of_a_release_and_brings_back_what_pip_had(w, restore):
    w.venv()
    restore("environment")
    assert w.json("rollback")["removed"] == ["arriving"]
    assert_environment_is(w, "old")
    assert (w.site / "replaced-1.0.dist-info/INSTALLER").read_text() == "pip\n"
    assert changes_of(w.json("apply", "old.toml")) == {}


def test_emptying_a_stored_environment_spares_the_adopted_and_returns_the_displaced(w, restore):
    w.venv()
    restore("environment")
    assert (w.site / "shared.txt").read_text() == "from app"
    w.write("")
    assert sorted(w.json("apply")["removed"]) == ["app", "arriving", "built", "replaced"]
    from_pip = files_in(w.root / "expected/pip")
    assert files_in(w.env) == {path: from_pip[path] for path in from_pip if "replaced" not in path}
    assert (w.site / "shared.txt").read_text() == "from outsider"


@pytest.mark.parametrize(
    "journal, manifest, after, before",
    [("uncommitted", "old.toml", "old", "pip"), ("committed", "wheels.toml", "new", "old")],
)
def test_a_transaction_that_a_release_left_unfinished_ends_whole_and_keeps_its_history(
    w, restore, journal, manifest, after, before
):
    w.venv()
    restore(journal)
    assert (w.env / ".provision/pending/journal").exists()
    w.run("verify", manifest)
    assert_environment_is(w, after)
    assert changes_of(w.json("apply", manifest)) == {}
    w.run("rollback")
    assert_environment_is(w, before)


# An environment together with the cache that its files are linked to


@pytest.fixture
def linked(w, release, restore):
    """Restores both, and gives the options that the environment was applied with."""
    w.venv()
    restore("linked")
    assert (w.site / "large/data").stat().st_nlink == 2
    return [*H100, "--group", "dev"] if release in SINCE_0_2 else H100


def stamps_in(folder):
    files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    return {path: (each.st_mode, each.st_size, each.st_mtime_ns) for path, each in files.items()}


def after_activating(w, command):
    script = f". .venv/bin/activate; {command}"
    return subprocess.check_output(["sh", "-ec", script], cwd=w.project, env=w.variables, text=True)


@pytest.mark.parametrize("upkeep", [None, "prune", "prune --archives", "clean"])
def test_a_linked_environment_needs_nothing_and_rolls_back_whatever_the_cache_loses(
    w, linked, upkeep
):
    before = files_in(w.project)
    if upkeep:
        w.run("cache", *upkeep.split())
    assert changes_of(w.json("apply", *linked)) == {}
    assert w.json("verify", *H100)["differences"] == []
    assert files_in(w.project) == before
    assert after_activating(w, "app") == "2.0\n"
    w.run("rollback")
    assert after_activating(w, "app") == "1.0\n"
    assert w.json("verify", "old.toml", *H100)["differences"] == []
    assert changes_of(w.json("apply", "old.toml", *linked)) == {}


@pytest.mark.parametrize("mode", [None, "clone", "hardlink", "copy"])
def test_a_second_environment_from_a_stored_cache_leaves_the_first_as_it_is(w, linked, mode):
    before = stamps_in(w.site)
    second = ["--env", w.root / "second"]
    options = ["--link-mode", mode] if mode else []
    assert w.json("apply", *second, *linked, *options)["warnings"] == []
    assert w.json("verify", *second, *H100)["differences"] == []
    assert files_in(w.root / "second/lib") == files_in(w.env / "lib")
    assert stamps_in(w.site) == before
    assert changes_of(w.json("apply", *linked)) == {}


@pytest.mark.parametrize("file", ["app/__init__.py", "large/data"])
def test_an_edit_through_a_stored_link_is_found_and_mended_offline(w, linked, file):
    path = w.site / file
    original = path.read_bytes()
    path.write_bytes(b"#" + original[1:])
    assert [each["path"] for each in w.json("verify", *H100, code=6)["differences"]] == [file]
    w.run("apply", "--env", w.root / "second", *linked)
    assert (w.root / "second" / path.relative_to(w.env)).read_bytes() == original
    assert w.json("apply", *linked)["repaired"] == [file.partition("/")[0]]
    assert path.read_bytes() == original


@since_0_2
def test_a_stored_state_keeps_its_groups_and_variables(w, linked):
    assert after_activating(w, "echo $STAGE") == "2.0\n"
    (w.site / "extra/__init__.py").unlink()
    assert w.json("verify", "--repair", *H100)["repaired"]
    assert (w.site / "extra/__init__.py").exists()
    w.manifest.write_text(w.manifest.read_text().replace('STAGE = "2.0"', 'STAGE = "3.0"'))
    assert changes_of(w.json("apply", *H100)) == {}
    assert changes_of(w.json("apply", "--locked", *H100)) == {"removed": ["extra"]}
    assert after_activating(w, "echo $STAGE") == "3.0\n"
    # It knows the stored scripts for its own.
    assert not list(w.env.glob(".provision/displaced/*"))


@since_0_2
def test_rollback_brings_back_the_variables_of_the_apply_before(w, linked):
    w.run("rollback")
    assert after_activating(w, "echo $STAGE") == "1.0\n"


def test_a_stored_project_that_has_moved_gets_new_scripts_and_keeps_its_lock(w, restore):
    w.venv()
    restore("moved")
    locks = locks_of(w)
    building = {"PROVISION_NO_BUILD": "0", "PROVISION_UV": str(TOOLS / "uv")}
    w.run("apply", env=building)
    assert after_activating(w, "tool") == f"{w.env}\n"
    assert w.python("import own; print(own.__file__)") == str(w.project / "mine/own.py")
    assert w.json("verify")["differences"] == []
    assert changes_of(w.json("apply")) == {}
    assert locks_of(w) == locks


# Bundles, the cache and host files

BUNDLED = ["app", "built", "fromgit", "kernels"]


def test_a_stored_bundle_applies_offline_with_its_built_wheels(w, restore):
    restore("bundle")
    bundle = w.root / "bundle"
    before = files_in(bundle)
    applied = w.json("apply", bundle, "--env", w.env, *H100)
    assert sorted(applied["installed"]) == BUNDLED
    assert w.python("import app, built, fromgit, kernels; print(app.VERSION)") == "1.0"
    assert files_in(bundle) == before


def test_a_stored_bundle_serves_as_a_mirror(w, restore):
    restore("bundle")
    for path in (w.manifest, w.lock):
        shutil.copy(w.root / "bundle" / path.name, path)
    applied = w.json("apply", "--locked", "--mirror", w.root / "bundle", *H100)
    assert sorted(applied["installed"]) == BUNDLED


@pytest.mark.parametrize("archives", ["kept", "pruned"])
def test_a_stored_cache_is_enough_to_install_offline(w, restore, archives):
    restore("cache")
    if archives == "pruned":
        for path in w.cache.glob("v1/wheels/*/archive"):
            path.unlink()
    applied = w.json("apply", "--locked", *H100)
    assert sorted(applied["installed"]) == BUNDLED
    assert applied["warnings"] == []
    assert w.python("import app, built, fromgit, kernels; print(app.VERSION)") == "1.0"
    assert w.json("verify", *H100)["differences"] == []


def test_a_stored_cache_is_enough_to_make_the_stored_bundle_offline(w, restore):
    restore("cache")
    restore("bundle")
    before = w.lock.read_bytes()
    w.run("bundle", w.root / "again")
    assert files_in(w.root / "again/wheels") == files_in(w.root / "bundle/wheels")
    assert w.lock.read_bytes() == before


@since_0_2
def test_a_stored_listing_serves_offline(w, restore):
    restore("cache")
    builds = w.json("find", "--manifest", "team.toml", "fused", *H100)["builds"]
    assert (builds[0]["version"], builds[0]["source"]) == ("2.0", "team")


def test_stored_findings_say_what_the_binaries_say(w, restore):
    restore("cache")
    archive = w.cache / "v1/wheels" / w.locked()["kernels"]["sha256"] / "archive"
    copy = shutil.copy(archive, w.root / KERNELS.rpartition("/")[2])
    remembered = w.json("inspect", copy)
    assert remembered["cubin"] == ["90"]
    assert remembered == w.json("inspect", copy, "--cache-dir", w.root / "empty")


def test_a_stored_host_file_gives_the_same_facts(w, release):
    stated = json.loads((release / "host.json").read_text())
    facts = w.json("probe", "--host", release / "host.json")
    for name in ("platform", "glibc", "driver", "cuda"):
        assert facts[name] == stated[name]
    for name in ("version", "cuda", "cxx11abi"):
        assert facts["torch"][name] == stated["torch"][name]
    for name, part in (("gpus", "name"), ("gpus", "sm"), ("pythons", "version")):
        assert [each[part] for each in facts[name]] == [each[part] for each in stated[name]]


# Commands, flags, JSON and exit codes


ENDING_AT_ONCE = ("-h", "--help", "-V", "--version")


def assert_offers(help_text, heading, recorded):
    offered = stored.options_in(help_text, heading)
    for name, value in recorded.items():
        assert bool(offered[name]) == bool(value), name
        if "|" in value:
            assert set(value.split("|")) <= set(offered[name].split("|"))


def test_every_command_still_takes_every_flag_and_positional(w, interface):
    assert_offers(w.run("--help"), "Common options", interface["common options"])
    for command, recorded in interface["commands"].items():
        text = w.run(command, "--help")
        assert_offers(text, "Positionals", recorded["positionals"])
        assert_offers(text, "Options", recorded["options"])
        arguments = []
        for name, value in (recorded["options"] | interface["common options"]).items():
            if name not in ENDING_AT_ONCE:
                arguments += [name, value.split("|")[0].strip("[]")] if value else [name]
        # The first unknown option is the one reported, and it keeps the command from running.
        assert "`--zzzzzz`" in w.json(command, *arguments, "--zzzzzz", code=2)["error"]["message"]
    for flag in ("-V", "--version"):
        assert re.match(r"provision \d+\.\d+\.\d+", w.run(flag))
    assert w.run("-h") == w.run("--help")


def with_this_python(text):
    """Commands and fields may name a row, which is named after its Python."""
    return re.sub(r"py3\.\d+", f"py{PY}", text)


def test_every_command_keeps_its_exit_code_and_its_json_fields(w, project, release, interface):
    project("tour")
    shutil.copy(release / "host.json", w.project)
    Osv(w)
    for step in interface["tour"]:
        code, fields = stored.outcome_of(w, shlex.split(with_this_python(step["command"])))
        assert code == step["exit"], step["command"]
        for recorded, types in step["fields"].items():
            path = recorded if recorded in fields else with_this_python(recorded)
            assert path in fields, step["command"]
            # A field that was only ever null has no type to keep, and may gain a value.
            if types != "null":
                assert fields[path] <= set(types.split()), (step["command"], path)


@pytest.mark.parametrize("signal, code", [("INT", 130), ("TERM", 143)])
def test_a_signal_still_exits_with_128_and_its_number(w, signal, code):
    w.write(w.pin(wheel("plain")))
    w.run("apply", code=code, prefix=injecting(f"signal={signal}", "rename", 1))


# Variables


@dataclass
class Effect:
    """With the variable at `value`, `command` leaves `trace` in its output or its requests.

    In each, SERVER is the loopback server and ROOT is the folder above the project.
    """

    value: str
    command: str
    trace: str
    also: dict = field(default_factory=dict)


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


GITHUB = {"GH_HOST": "SERVER"}
HUB = {"HF_ENDPOINT": "SERVER"}
HUB_LINK = f"SERVER/datasets/team/wheels/blob/main/{PLAIN}"
FETCH = f"inspect SERVER/simple-files/{PLAIN}"
# The stand-in for uv prints its variables and fails.
INSTALL_PYTHON = "apply empty.toml --python 3.8"
FAKE_UV = {"PROVISION_UV": "ROOT/bin/fake-uv", "PROVISION_NO_PYTHON_DOWNLOADS": "0"}
LOGIN = {"PROVISION_INDEX_OURS_USERNAME": "me", "PROVISION_INDEX_OURS_PASSWORD": "pw"}

EFFECTS = {
    "CUDA_HOME": Effect("ROOT/odd", "build cuda --manifest builds.toml --gpu h100", "ROOT/odd"),
    "CUDA_VISIBLE_DEVICES": Effect(
        "1", "probe --json", '"gpus":[{"compute_capability":"9.0"', {"PROVISION_HOST": ""}
    ),
    "GH_ENTERPRISE_TOKEN": Effect("odd", "add SERVER/team/wheels", "Bearer odd", GITHUB),
    "GH_HOST": Effect("SERVER", "add SERVER/team/wheels", "/api/v3/repos/team/wheels"),
    "GH_TOKEN": Effect("odd", "add SERVER/team/wheels", "Bearer odd", GITHUB),
    "GITHUB_API_URL": Effect("SERVER/odd", "add SERVER/team/wheels", "/odd/repos/team", GITHUB),
    "GITHUB_TOKEN": Effect("odd", "add SERVER/team/wheels", "Bearer odd", GITHUB),
    "HF_ENDPOINT": Effect("SERVER", f"inspect {HUB_LINK}", "/wheels/resolve/main/"),
    "HF_TOKEN": Effect("odd", f"inspect {HUB_LINK}", "Bearer odd", HUB),
    # The server answers 501 to CONNECT.
    "HTTPS_PROXY": Effect("SERVER", f"inspect https://files.invalid/{PLAIN}", "response 501"),
    "HTTP_PROXY": Effect("SERVER", f"inspect {KERNELS}", f"GET {KERNELS}"),
    "HUGGING_FACE_HUB_TOKEN": Effect("odd", f"inspect {HUB_LINK}", "Bearer odd", HUB),
    "MAX_JOBS": Effect("77", "build mine --manifest builds.toml", "with 77 jobs"),
    "NETRC": Effect("ROOT/project/logins", FETCH, basic("me:pw")),
    "NO_PROXY": Effect("127.0.0.1", FETCH, "GET /simple-files/"),
    "PROVISION_BASE": Effect("Odd Name", "image a.tar", "Odd Name"),
    "PROVISION_CHUNK_SIZE": Effect("odd", "image a.tar", "--chunk-size cannot be `odd`"),
    "PROVISION_IMPORT_TIMEOUT": Effect("odd", "apply", "--import-timeout cannot be `odd`"),
    "PROVISION_OSV_URL": Effect("SERVER/odd", "audit plain.toml --public plain", "/odd/v1/"),
    "PROVISION_BASE_URL": Effect("SERVER/odd", "publish --manifest local.toml --to shelf", "/odd/"),
    "PROVISION_CACHE_DIR": Effect("ROOT/odd", "cache dir", "ROOT/odd"),
    "PROVISION_CONNECTIONS": Effect("odd", "probe", "--connections cannot be `odd`"),
    "PROVISION_CONNECTIONS_PER_FILE": Effect("odd", "probe", "-per-file cannot be `odd`"),
    "PROVISION_DEPTH": Effect("odd", "tree --manifest empty.toml", "--depth cannot be `odd`"),
    "PROVISION_DRIVER": Effect("555.55", "probe --gpu h100", "555.55"),
    "PROVISION_ENV": Effect("ROOT/odd", "apply empty.toml --json", '"env":"ROOT/odd"'),
    "PROVISION_EXCLUDE_NEWER": Effect("odd", "lock", "--exclude-newer `odd`"),
    "PROVISION_FORMAT": Effect("odd", "export", "`odd` is not valid for format"),
    "PROVISION_FROM": Effect("odd", "find plain", "`odd`"),
    "PROVISION_GPU": Effect("sm86,sm89", "probe --json", '"sm":"89"'),
    "PROVISION_GROUP": Effect("odd", "apply empty.toml", "`odd`"),
    "PROVISION_HOST": Effect("ROOT/odd.json", "probe", "ROOT/odd.json"),
    "PROVISION_INDEX": Effect("ours=SERVER/odd", "lock private.toml", "/odd/plain/"),
    "PROVISION_INDEX_<NAME>_PASSWORD": Effect("odd", "lock private.toml", basic("me:odd"), LOGIN),
    "PROVISION_INDEX_<NAME>_URL": Effect("SERVER/odd", "lock private.toml", "/odd/plain/"),
    "PROVISION_INDEX_<NAME>_USERNAME": Effect("odd", "lock private.toml", basic("odd:pw"), LOGIN),
    "PROVISION_INDEX_URL": Effect("SERVER/odd", "lock plain.toml", "/odd/plain/"),
    "PROVISION_INSECURE_REGISTRY": Effect(
        "odd.invalid", "image a.tar --base odd.invalid/base", "GET http://odd.invalid/v2/"
    ),
    "PROVISION_KEY": Effect("torch2.7.1+cu126", f"add SERVER/simple-files/{PLAIN}", "torch2.7.1"),
    "PROVISION_LINK_MODE": Effect("odd", "apply", "`odd` is not valid for link-mode"),
    "PROVISION_MANIFEST": Effect("odd.toml", "lock", "odd.toml"),
    "PROVISION_MIRROR": Effect("SERVER/odd", "apply plain.toml", "GET /odd/"),
    "PROVISION_OLDER_THAN": Effect("odd", "cache prune", "--older-than cannot be `odd`"),
    "PROVISION_OUTPUT": Effect("odd.txt", "export empty.toml --format requirements", "odd.txt"),
    "PROVISION_PACKAGE": Effect("odd", "add SERVER/team/wheels", "odd", GITHUB),
    "PROVISION_PYTHON": Effect("ROOT/odd", "apply empty.toml", "ROOT/odd"),
    "PROVISION_PYTHON_DOWNLOADS_JSON": Effect(
        "SERVER/odd", INSTALL_PYTHON, "JSON_URL=SERVER/odd", FAKE_UV
    ),
    "PROVISION_PYTHON_MIRROR": Effect("SERVER/odd", INSTALL_PYTHON, "MIRROR=SERVER/odd", FAKE_UV),
    "PROVISION_RETRIES": Effect("odd", "probe", "--retries cannot be `odd`"),
    "PROVISION_ROW": Effect("odd", "explain", "`odd`"),
    "PROVISION_SHA256": Effect("0" * 64, f"add SERVER/simple-files/{PLAIN}", "0" * 64),
    "PROVISION_SOURCE": Effect("odd=SERVER", "find plain", "`odd`"),
    "PROVISION_TIMEOUT": Effect("odd", "probe", "--timeout cannot be `odd`"),
    "PROVISION_TO": Effect("odd", "publish --manifest local.toml", "odd/"),
    "PROVISION_TORCH": Effect("odd", "find plain", "odd"),
    "PROVISION_UV": Effect("ROOT/odd", "lock plain.toml", "ROOT/odd"),
    "VIRTUAL_ENV": Effect("ROOT/active", "apply empty.toml --json", '"env":"ROOT/active"'),
    "XDG_CACHE_HOME": Effect(
        "ROOT/odd", "cache dir", "ROOT/odd/provision", {"PROVISION_CACHE_DIR": ""}
    ),
}
CERTIFICATE_VARIABLES = {
    "CURL_CA_BUNDLE": "ca/cert.pem",
    "SSL_CERT_DIR": "ca",
    "SSL_CERT_FILE": "ca/cert.pem",
}
WITH_THEIR_OWN_TESTS = {
    *CERTIFICATE_VARIABLES,
    "LD_LIBRARY_PATH",
    "NO_COLOR",
    "PROVISION_SKIP_CHECK",
    "PROVISION_UPGRADE",
}


WITH_NO_VARIABLE = (
    *("--all-groups", "--allow-pth", "--dev", "--editable", "--extra", "--ignore", "--mount-from"),
    *("--module", "--name", "--no-group", "--public", "--requirements", "--with"),
)


def variable_of(option):
    return "PROVISION_" + option[2:].upper().replace("-", "_")


def switch_variables(interface):
    """The variable of each flag that takes no value, with a command that has the flag."""
    owners = {"probe": interface["common options"]}
    for command, recorded in interface["commands"].items():
        owners.setdefault(command, recorded["options"])
    return {
        variable_of(name): command
        for command, options in owners.items()
        for name, value in options.items()
        if name.startswith("--") and not value and name not in (*ENDING_AT_ONCE, *WITH_NO_VARIABLE)
    }


def test_every_recorded_variable_has_a_test(interface):
    tested = {*switch_variables(interface), *EFFECTS, *WITH_THEIR_OWN_TESTS}
    unread = map(variable_of, (*ENDING_AT_ONCE, *WITH_NO_VARIABLE))
    assert set(interface["variables"]) - set(unread) <= tested


def test_the_variable_of_every_switch_is_still_read(w, interface):
    for variable, command in switch_variables(interface).items():
        assert f"({variable}) cannot be `odd`" in w.run(command, env={variable: "odd"}, code=2)
    assert json.loads(w.run("cache", "dir", env={"PROVISION_JSON": "1"}))["dir"] == str(w.cache)
    assert w.run("cache", "dir", env={"PROVISION_JSON": "0"}) == f"{w.cache}\n"


def prepare_for_effects(w):
    local = wheel("local")
    files = {
        local.file: local.data,
        "local.toml": f'[wheels]\nlocal = {{ path = "{local.file}", sha256 = "{local.sha256}" }}',
        "empty.toml": "",
        "plain.toml": 'requires = ["plain"]',
        "private.toml": f'requires = ["plain"]\n[index.ours]\nurl = "{w.server.url}/simple"\npackages = ["plain"]',
        "builds.toml": '[[row]]\nkey = "torch2.10.0+cu128"\n[build.mine]\nsource = "./mine"\n[build.cuda]\nsource = "./cuda"',
        "cuda/setup.py": "",
        "cuda/kernel.cu": "",
        "logins": "machine 127.0.0.1 login me password pw",
    }
    (w.project / "cuda").mkdir()
    w.server.publish(wheel("setuptools"))
    for name, data in files.items():
        (w.project / name).write_bytes(data.encode() if isinstance(data, str) else data)
    w.script("nvidia-smi", 'printf "0, GPU-a, L4, 8.9, 580.65\\n1, GPU-b, H100, 9.0, 580.65\\n"')
    w.script(
        "fake-uv", '[ "$1" = --version ] && echo "uv 0.13.0" || { env | grep odd >&2; exit 1; }'
    )
    asset = {"name": PLAIN, "size": 1, "browser_download_url": f"{w.server.url}/{PLAIN}"}
    releases = "/api/v3/repos/team/wheels/releases"
    w.server.files[releases] = json.dumps([{"id": 1, "tag_name": "v1"}]).encode()
    w.server.files[f"{releases}/1/assets"] = json.dumps([asset]).encode()


@pytest.mark.parametrize("release", RELEASES[-1:], ids=label)
@pytest.mark.parametrize("variable", EFFECTS)
def test_a_variable_still_takes_effect(w, project, variable):
    def filled(text):
        return text.replace("SERVER", w.server.url).replace("ROOT", str(w.root))

    effect = EFFECTS[variable]
    project("tour")
    prepare_for_effects(w)
    if variable == "VIRTUAL_ENV":
        w.venv(w.root / "active")
    if variable == "PROVISION_OSV_URL":
        w.run("lock", "plain.toml")
    if variable in ("PROVISION_OUTPUT", "PROVISION_DEPTH"):
        w.run("lock", "empty.toml")
    settings = {
        "PROVISION_RETRIES": "0",
        **effect.also,
        variable.replace("<NAME>", "OURS"): effect.value,
    }
    variables = {name: filled(value) for name, value in settings.items()}
    out, err = w.start(*filled(effect.command).split(), env=variables).communicate(timeout=300)
    if "--json" in effect.command:
        out = json.dumps(json.loads(out), separators=(",", ":"), sort_keys=True)
    requests = [
        f"{method} {path} {headers.get('Authorization', '')}"
        for method, path, headers in w.server.requests
    ]
    assert filled(effect.trace) in "\n".join([out, err, *requests])


def test_the_upgrade_variable_still_lets_a_version_move(w, project):
    project("authored")
    w.server.publish(wheel("plain", "9.0"))
    w.run("lock", env={"PROVISION_UPGRADE": "plain"})
    assert w.locked()["plain"]["version"] == "9.0"


def test_the_binary_check_still_heeds_its_variables(w):
    name, data = needing("libodd.so")
    (w.bin / name).write_bytes(data)
    files = {"native/_C.so": library(links=((name, data),))}
    w.write(w.pin(wheel("native", files=files, tag="py3-none-linux_x86_64")))
    assert name in w.run("apply", "--env", "1", code=3)
    assert name not in w.run("apply", "--env", "2", env={"PROVISION_SKIP_CHECK": "native"})
    w.run("apply", "--env", "3", env={"LD_LIBRARY_PATH": str(w.bin)})


def test_each_certificate_variable_still_adds_trust(w):
    (w.root / "ca").mkdir()
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key "
        "-out ca/cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 && openssl rehash ca",
        shell=True,
        cwd=w.root,
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(w.root / "ca/cert.pem", w.root / "key")

    def accept():
        connection, address = w.server.socket.accept()
        return context.wrap_socket(connection, server_side=True), address

    w.server.get_request = accept
    url = w.server.put(wheel("plain")).replace("http:", "https:")
    assert "certificate" in w.refuse(5, "inspect", url)
    for variable, path in CERTIFICATE_VARIABLES.items():
        trust = {variable: str(w.root / path), "PROVISION_CACHE_DIR": str(w.root / variable)}
        assert w.json("inspect", url, env=trust)["name"] == "plain"


@pytest.mark.parametrize("variables, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_no_color_still_turns_colour_off(w, variables, coloured):
    reader, terminal = pty.openpty()
    with open(reader, "rb", buffering=0) as screen, open(terminal, "wb") as stderr:
        subprocess.run([BINARY, "lock"], cwd=w.project, env=w.variables | variables, stderr=stderr)
        shown = screen.read(4096)
    assert b"error" in shown
    assert bool(re.search(rb"\x1b\[[\d;]*m", shown)) == coloured
