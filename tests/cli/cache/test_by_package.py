"""`cache list` and `cache clean NAME`."""

import os

from support.wheels import wheel


def test_the_cache_is_listed_and_cleaned_by_package(w):
    large = wheel(
        "big-one", "2.0", {"big_one/__init__.py": "", "big_one/data": os.urandom(100_000)}
    )
    w.server.publish(large, wheel("big-one", "1.0"), wheel("small"))
    for version in ("1.0", "2.0"):
        w.write(f'requires = ["big-one=={version}", "small"]')
        w.run("apply")
    os.utime(w.cache / "v1/wheels" / large.sha256, (86400, 86400))

    listed = w.json("cache", "list")["packages"]
    assert [(each["name"], each["version"]) for each in listed] == [
        ("big-one", "2.0"),
        ("big-one", "1.0"),
        ("small", "1.0"),
    ]
    assert listed[0]["bytes"] > 100_000 and listed[0]["last_used"] == "1970-01-02T00:00:00Z"
    assert "small" not in w.run("cache", "list", "big-*")

    assert "did you mean `big-one`?" in w.run("cache", "clean", "big-on")
    w.refuse(2, "cache", "clean", ",")
    w.refuse(2, "cache", "prune", "small")
    assert len(w.json("cache", "list")["packages"]) == 3
    assert w.json("cache", "clean", "Big_One")["freed_bytes"] > 100_000
    assert [each["name"] for each in w.json("cache", "list")["packages"]] == ["small"]
    w.run("verify")
    w.run("apply", "--locked", "--env", w.root / "another")
