"""`outdated`, `upgrade`, and the other commands that read or fill sources."""

import tomllib

import pytest

from support.doctoring import pip_has
from support.hubs import GitHub, Hub
from support.prebuilt import H100, Page, build, hashes, pins, publish_torches
from support.wheels import installed, runtime, sdist, torch, wheel
from support.world import KEY, TOOLS, snapshot


@pytest.fixture
def page(w):
    publish_torches(w)
    return Page(w, "team", build("a", "2.8"), build("b", "2.8"))


def row_keys(w):
    return [row["key"] for row in tomllib.loads(w.manifest.read_text())["row"]]


def torches(w, *names):
    return [pin["key"].split("+")[0] for name in names for pin in pins(w, name)]


def test_outdated_tells_and_upgrade_moves_pins_and_rows_together(w, page):
    w.server.publish(*(torch(v, "cpu", local=True) for v in ("2.8.0", "2.9.0")), index="whl/cpu")
    w.write(
        '[[row]]\nname = "gpu"\nkey = "torch2.8.0+cu128-sm90"  # ours',
        '[[row]]\nname = "ci"\nkey = "torch2.8+cpu"',
        page.table,
    )
    w.run("add", "a", "b", "--apply", *H100)
    newer = build("a", "2.8", "1.1")
    page.put(newer, build("a", "2.9", "1.1"), build("a", "2.10", "2.0"), build("b", "2.9"))
    page.server.sent.clear()
    before = snapshot(w.project)

    found = w.json("outdated", "--refresh")
    assert (found["torch"], found["newest_torch"], found["next_torch"]) == ("2.8", "2.9", "2.10")
    assert found["blockers"][0] == {
        "package": "b",
        "reason": "the nearest build, 1.0 from team, is for torch 2.9",
    }
    a, b = found["packages"]
    assert (a["newer"]["sha256"], a["latest"], b["newer"]) == (newer.sha256, "2.0", None)
    assert not any(name.endswith(".whl") for name, _ in page.server.sent)
    assert "Nothing was written" in w.run("upgrade", "--dry-run")
    assert snapshot(w.project) == before

    w.run("upgrade", "--apply", *H100)
    assert row_keys(w) == ["torch2.9.0+cu128-sm90", "torch2.9+cpu"]
    assert torches(w, "a", "b") == ["torch2.9"] * 2 and "# ours" in w.manifest.read_text()
    assert w.python("import a, b, torch; print(torch.__version__)") == "2.9.0+cu128"
    assert w.json("upgrade")["changes"] == [] and w.json("lock")["warnings"] == []


def test_a_named_package_moves_alone_and_keeps_its_flags(w, page):
    w.write(page.table)
    w.run("add", "a", "b", "--no-deps", *H100)
    (old_b,), newer = hashes(w, "b"), build("a", "2.8", "1.1", targets=["90"])
    page.put(newer, build("b", "2.8", "1.1"), build("a", "2.9", "2"), build("b", "2.9", "2"))
    assert "no kernels for sm_80" in w.run("upgrade", "a", *H100)
    assert hashes(w, "a", "b") == [newer.sha256, old_b] and pins(w, "a")[0]["deps"] is False
    assert "has no numpy" in w.refuse(2, "upgrade", "numpy")


def test_a_torch_that_is_asked_for_is_reached_or_nothing_changes(w, page):
    w.write('[[row]]\nkey = "torch2.8.0+cu128"', page.table)
    w.run("add", "a", "b")
    page.put(build("a", "2.11"), build("b", "2.11"), build("a", "2.10"))
    assert w.json("upgrade")["changes"] == []
    assert "b: the nearest build" in w.refuse(3, "upgrade", "--torch", "2.10")
    assert "driver 580" in w.run("upgrade", "--torch", "2.11")
    assert row_keys(w) == ["torch2.11.0+cu130"] and torches(w, "a", "b") == ["torch2.11"] * 2
    w.run("upgrade", "--torch", "2.8", "--apply", *H100)
    assert row_keys(w) == ["torch2.8.0+cu128"] and w.imports("a, b")


def test_upgrade_takes_no_older_version_no_broken_build_and_no_torch_that_is_ruled_out(w, page):
    w.write('requires = ["torch!=2.9.*"]', page.table)
    w.run("add", "a", *H100)
    page.put(build("a", "2.10", "0.9"), build("a", "2.10", "2", made_for="2.9"), build("a", "2.9"))
    result = w.json("upgrade", *H100)
    assert result["changes"] == [] and "another torch" in result["warnings"][0]
    page.links[2:4] = []
    assert "torch!=2.9.*" in w.json("outdated", "--refresh")["blockers"][0]["reason"]


def test_rows_that_differ_only_in_torch_stay_apart(w, page):
    page.put(build("a", "2.9"))
    w.write(*(f'[[row]]\nkey = "torch{each}+cu128"' for each in ("2.9", "2.8")), page.table)
    w.run("add", "a")
    page.put(build("a", "2.10"))
    w.run("upgrade")
    assert row_keys(w) == ["torch2.10+cu128", "torch2.8+cu128"]
    assert sorted(torches(w, "a")) == ["torch2.10", "torch2.8"]


def test_a_wheel_pinned_by_hand_moves_only_when_it_is_named(w, p):
    publish_torches(w)
    patched, public = build("flash-attn", "2.9"), build("flash-attn", "2.10", "2")
    p.put("flash-attention", public)
    p.put("mjun0812", build("flash-attn", "2.10", "3"))
    w.write(w.pin(patched, "torch2.9+cu128"))
    assert "`provision upgrade flash-attn`" in w.run("upgrade", *H100)
    assert hashes(w, "flash-attn") == [patched.sha256]
    assert w.json("outdated")["packages"][0]["held"]
    w.run("upgrade", "flash-attn", *H100)
    assert hashes(w, "flash-attn") == [public.sha256]


def test_adding_a_link_over_a_sourced_pin_takes_its_source_away(w, page):
    w.write(page.table)
    w.run("add", "a", *H100)
    w.run("add", w.server.put(build("a", "2.8", "1.5")))
    (pin,) = pins(w, "a")
    assert "source" not in pin


@pytest.mark.parametrize("fault", [{"made_for": "2.9"}, {"targets": ["80"]}])
def test_doctor_fix_takes_the_build_for_the_installed_torch_from_a_source(w, p, fault):
    w.with_torch()
    pip_has(w, torch(), runtime(12), build("flash-attn", "2.10", "2", **fault))
    before = snapshot(w.env)
    assert "provision find flash-attn" in w.run("doctor", *H100, code=3)
    p.put("mjun0812", build("flash-attn", "2.10", "2"))
    fix = w.json("doctor", "--fix", "--yes", *H100, code=3)["fix"]
    assert "--community" in fix["unsolved"][0] and snapshot(w.env) == before

    for each in [("2.9", "2"), ("2.10", "2"), ("2.10", "3"), ("2.11", "2")]:
        p.put("flash-attention", build("flash-attn", *each))
    (step,) = w.json("doctor", "--fix", "--yes", "--refresh", *H100)["fix"]["plan"]
    assert step.endswith("-> 2 for torch2.10+cu128, built by Dao-AILab (upstream)")
    assert w.python("import flash_attn; print(flash_attn.answer())") == "42"
    w.run("rollback")
    assert snapshot(w.env) == before


def test_doctor_fix_takes_a_missing_package_from_the_manifests_folder(w):
    w.with_torch()
    pip_has(w, torch(), runtime(12), wheel("app", requires=["ops"]))
    built = build("ops", "2.10")
    (w.project / "shelf").mkdir()
    (w.project / "shelf" / built.file).write_bytes(built.data)
    w.write('[source.team]\nurl = "shelf"')
    assert w.json("doctor", "--fix", "--yes")["fix"]["plan"][0].startswith("+ ops 1.0")
    assert w.imports("ops")


def flash_attn_source(version):
    setup = f"""import torch, psutil, setuptools
setuptools.setup(name="flash-attn", version="{version}", py_modules=["flash_attn"])"""
    files = {"setup.py": setup, "flash_attn.py": f"VERSION = {version!r}"}
    return sdist("flash-attn", version, files)


@pytest.mark.parametrize("kind", ["folder", "hub", "github"])
def test_what_nobody_has_is_built_by_recipe_published_and_found_by_the_next_add(w, p, kind):
    w.with_torch()
    w.server.publish(*map(installed, ["setuptools", "packaging"]), wheel("psutil"))
    w.server.publish(wheel("wheel", files={}))
    w.server.publish(flash_attn_source("2.8"), flash_attn_source("2.9"))
    url = {
        "folder": "../shelf",
        "hub": "hf://datasets/team/wheels",
        "github": "github://team/wheels",
    }
    if kind == "folder":
        (w.root / "shelf").mkdir()
    else:
        host = (Hub if kind == "hub" else GitHub)(w.another_server(), w.another_server(), "t0k3n")
        w.variables |= host.variables
        # The catalogue's repository is not on this host, and github.com must not be asked.
        w.variables["PROVISION_SOURCE"] += f",flash-attention={p.github.server.url}/repos/a/b"
    (w.bin / "hf").symlink_to(TOOLS / "hf")
    start = f'requires = ["flash-attn<2.9"]\n[[row]]\nkey = "{KEY}"\n'
    start += f'[source.team]\nurl = "{url[kind]}"\n'
    w.write(start)
    assert "`provision build flash-attn`" in w.refuse(3, "add", "flash-attn")
    w.run("build", "flash-attn")
    w.run("publish", "--to", "team")
    (published,) = pins(w, "flash-attn")
    assert published["source"] == "team"

    w.write(start)
    assert w.json("find", "flash-attn")["builds"][0]["source"] == "team"
    w.run("add", "flash-attn", "--apply", "--cache-dir", w.root / "teammate")
    assert hashes(w, "flash-attn") == [published["sha256"]]
    assert w.python("import flash_attn; print(flash_attn.VERSION)") == "2.8"


def test_publish_refuses_a_source_where_add_would_not_find_the_wheel(w, page):
    built = build("a", "2.8")
    (w.project / built.file).write_bytes(built.data)
    w.write(page.table, '[source.shelf]\nurl = "shelf"\npackages = ["b"]\n')
    w.run("add", built.file)
    assert "cannot be written to" in w.refuse(2, "publish", "--to", "team")
    assert "`packages` of [source.shelf]" in w.refuse(2, "publish", "--to", "shelf")
