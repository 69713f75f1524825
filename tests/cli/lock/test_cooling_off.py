"""`exclude-newer` in the manifest."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from support.prebuilt import H100, build, pins, publish_torches
from support.wheels import wheel


def ago(**age):
    return (datetime.now(UTC) - timedelta(**age)).isoformat().replace("+00:00", "Z")


def publish(w, *wheels, **age):
    w.server.publish(*wheels, **{"upload-time": ago(**age)})


def versions(w):
    return {name: package["version"] for name, package in w.locked().items()}


@pytest.fixture(autouse=True)
def releases(w):
    for version, days in (("1", 30), ("2", 8), ("3", 2)):
        publish(w, wheel("tool", version, requires=["inner"]), wheel("inner", version), days=days)


@pytest.mark.parametrize("age", ['"7 days"', '"1 week"', '"P7D"', '"100h"', '"3 days, 2 hours"'])
def test_only_what_has_reached_the_age_is_chosen(w, age):
    w.write(f'requires = ["tool"]\nexclude-newer = {age}')
    w.run("lock")
    assert versions(w) == {"tool": "2", "inner": "2"}


def test_a_date_does_too_and_a_package_may_have_its_own(w):
    exceptions = '[exclude-newer-package]\n"In*" = false\ntoll = "1 day"'
    w.write(f'requires = ["tool"]\nexclude-newer = {ago(days=20)[:10]}', exceptions)
    assert "did you mean `tool`?" in w.run("lock")
    assert versions(w) == {"tool": "1", "inner": "3"}


def test_time_does_not_make_the_lock_stale_and_another_rule_does(w):
    w.write('requires = ["tool"]')
    w.run("lock")
    w.write('requires = ["tool"]\nexclude-newer = "7 days"')
    w.refuse(6, "lock", "--check")
    w.run("lock")
    assert versions(w)["tool"] == "2"
    time.sleep(1.1)
    w.write('requires = ["tool"]\nexclude-newer = "1 week"')
    assert not w.json("lock")["changed"]


def test_a_fix_that_was_let_in_early_stays(w):
    w.write('requires = ["tool"]\nexclude-newer = "7 days"')
    w.run("lock")
    assert w.json("outdated")["releases"][0]["held_by"] == ["exclude-newer"]
    w.run("upgrade", "tool", "--exclude-newer", "0 days")
    for again in (["lock", "--refresh"], ["upgrade"]):
        w.run(*again)
        assert versions(w) == {"tool": "3", "inner": "2"}


def test_what_is_too_new_or_has_no_time_is_told(w):
    w.write('requires = ["tool>=3"]\nexclude-newer = "7 days"')
    assert "exclude-newer-package = { tool = false }" in w.refuse(3, "lock")
    w.server.publish(wheel("timeless"))
    w.write('requires = ["timeless"]\nexclude-newer = "7 days"')
    assert "states no upload times" in w.run("lock")


@pytest.mark.parametrize(
    "age", ["7", '"7"', '"1 month"', '"7m"', '"-1 day"', "true", '"P1M"', '""']
)
def test_an_age_that_could_be_misread_is_refused(w, age):
    w.write(f"exclude-newer = {age}")
    assert "wheels.toml:1: `exclude-newer` must be" in w.refuse(2, "lock")


def test_a_new_prebuilt_wheel_waits_too(w, p):
    publish_torches(w)
    for version in ("1.0", "2.0"):
        p.put("flash-attention", build("flash-attn", "2.10", version), tag=version)
    (releases,) = p.github.repositories.values()
    for tag, days in (("1.0", 30), ("2.0", 1)):
        releases[tag][0]["updated_at"] = ago(days=days)
    w.write('exclude-newer = "7 days"')
    w.run("add", "flash-attn", *H100)
    assert "/1.0/" in pins(w, "flash-attn")[0]["url"]
