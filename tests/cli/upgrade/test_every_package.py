"""`outdated` and `upgrade` for the packages of an index, and names that nearly match."""

import pytest

from support.prebuilt import H100, Page, build, publish_torches
from support.wheels import wheel


@pytest.fixture(autouse=True)
def behind(w):
    publish_torches(w)
    page = Page(w, "team", build("kernels", "2.10"))
    w.server.publish(wheel("tool", requires=["inner<2"]), *map(wheel, ("inner", "capped", "same")))
    w.write('requires = ["tool", "capped<2", "same"]', page.table)
    w.run("add", "kernels", *H100)
    w.run("lock")
    page.put(build("kernels", "2.10", "1.1"))
    w.server.publish(wheel("tool", "2.0", requires=["inner"]), wheel("inner", "2.0"))
    w.server.publish(wheel("capped", "1.5"), wheel("capped", "2.0"), wheel("same", "2.0rc1"))
    w.server.publish(wheel("same", "1.1"), yanked=True)


def versions(w):
    locked = w.locked()
    return [locked[name]["version"][:3] for name in ("kernels", "tool", "inner", "capped")]


def test_one_table_has_pins_and_releases_with_what_holds_them(w):
    lines = [" ".join(line.split()) for line in w.run("outdated", "--refresh").splitlines()]
    assert lines[1].startswith("kernels 1.0 1.1 from team 1.1 pinned for")
    assert lines[2:7] == [
        "capped 1.0 1.5 2.0 held by this project",
        "tool 1.0 2.0 2.0",
        "inner 1.0 - 2.0 held by tool",
        "torch 2.10.0 - 2.11.0 held by the row's key",
        "",
    ]


def test_upgrade_moves_what_is_named_or_else_everything(w):
    lock = w.lock.read_text()
    assert "tool 1.0 → 2.0" in w.run("upgrade", "--dry-run") and w.lock.read_text() == lock
    (changes,) = w.json("upgrade", "tool")["locked"].values()
    assert changes == [{"name": "tool", "from": "1.0", "to": "2.0"}]
    assert versions(w) == ["1.0", "2.0", "1.0", "1.0"]
    w.run("upgrade")
    assert versions(w) == ["1.1", "2.0", "2.0", "1.5"]
    w.run("lock", "--check")


def test_an_upgrade_that_cannot_be_locked_writes_neither_file(w):
    w.server.hooks.append(lambda asked: asked.name == "/simple/capped/" and asked.reply(503))
    w.refuse(5, "upgrade", "--retries", "0")


@pytest.mark.parametrize("command", ["upgrade", "lock --upgrade", "why", "remove"])
def test_a_near_miss_of_a_name_gets_the_likely_one(w, command):
    assert "did you mean `capped`?" in w.refuse(2, *command.split(), "caped")


def test_so_does_a_requirement_that_no_index_has(w):
    w.write('requires = ["transformes"]')
    assert "did you mean `transformers`?" in w.refuse(3, "lock")
