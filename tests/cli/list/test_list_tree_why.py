"""`list`, `tree` and `why`."""

import re

import pytest

from support.wheels import PY, wheel


@pytest.fixture
def locked(w):
    w.server.publish(
        wheel("app", requires=["left", "right"]),
        wheel("left", requires=["base"]),
        wheel("right", requires=["left"]),
        wheel("base", requires=["left"]),
        wheel("tool", requires=["base"]),
        wheel("extra"),
    )
    rows = "".join(f'[[row]]\nname = "{name}"\nkey = "py{PY}"\n' for name in ("one", "two"))
    w.write('requires = ["app>=1"]\n[groups]\ndev = ["tool"]', rows + 'requires = ["extra"]')
    w.run("apply")
    w.run("lock")
    w.server.requests.clear()
    yield w
    assert w.server.requests == []


def test_the_list_compares_the_row_with_the_environment(locked):
    w = locked
    (w.site / "stray-3.0.dist-info").mkdir()
    w.run("list")
    assert w.stdout == (
        "Package  Version  From\n"
        "app      1.0      pypi\n"
        "base     1.0      pypi\n"
        "left     1.0      pypi\n"
        "right    1.0      pypi\n"
        "tool     1.0      pypi  group dev; not installed\n"
        "stray    3.0            not in the lock\n"
    )
    other = w.json("list", "--row", "two")
    assert other["row"] == "two" and "extra" in [each["name"] for each in other["packages"]]
    w.manifest.unlink()
    assert w.json("list")["packages"][0]["installed"] == "1.0"


def test_the_tree_shows_each_packages_needs_once(locked):
    locked.run("tree")
    assert locked.stdout == (
        "app 1.0\n"
        "├── left 1.0\n"
        "│   └── base 1.0\n"
        "│       └── left 1.0 (*)\n"
        "└── right 1.0\n"
        "    └── left 1.0 (*)\n"
        "tool 1.0 (group dev)\n"
        "└── base 1.0 (*)\n"
        "(*) shown above\n"
    )
    part = locked.json("tree", "right", "--depth", "1")
    assert part["roots"] == ["right"] and set(part["packages"]) == {"right", "left"}


def test_why_leads_from_the_manifest_to_the_package(locked):
    w = locked
    why = w.json("why", "Base")
    assert why["needed_by"] == ["left", "tool"]
    assert why["paths"] == [["tool", "base"], ["app", "left", "base"]]
    assert "app 1.0: wheels.toml requires `app>=1`" in w.run("why", "right")
    assert w.json("why", "extra", "--row", "two")["reasons"] == ["the row requires `extra`"]
    assert "--row: two" in w.refuse(2, "why", "extra")
    assert "did you mean `right`" in w.refuse(2, "why", "rihgt")


def test_a_stale_lock_is_shown_with_a_warning(locked):
    locked.manifest.write_text(locked.manifest.read_text().replace(">=1", ">=0"))
    assert "run `provision lock`" in locked.json("list")["warnings"][0]


@pytest.mark.parametrize("required", ['["app"]', '["app", "base"]'])
def test_a_lock_with_no_edges_says_how_to_get_them(w, required):
    w.server.publish(wheel("app", requires=["base"]), wheel("base"))
    w.write(f"requires = {required}")
    w.run("lock")
    whole = w.lock.read_text()
    w.lock.write_text(re.sub(r"needs = .*\n", "", whole))
    w.server.publish(wheel("base", "2.0"))
    w.run("list")
    for command in (["tree"], ["why", "base"]):
        assert "provision lock --refresh" in w.refuse(6, *command)
    w.run("lock", "--refresh")
    assert w.lock.read_text() == whole


def test_packages_that_need_nothing_are_no_sign_of_an_old_lock(w):
    w.server.publish(wheel("a"), wheel("b"))
    w.write('requires = ["a", "b"]')
    w.run("lock")
    assert w.json("tree")["roots"] == ["a", "b"]
