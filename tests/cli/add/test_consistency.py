"""What `add` and `upgrade` pin must go with the rest of the manifest, and from the right source."""

import pytest

from support.prebuilt import H100, Page, build, hashes, pins, publish_torches
from support.publishers import Releases
from support.wheels import PY, wheel


@pytest.fixture(autouse=True)
def torches(w):
    publish_torches(w)


@pytest.mark.parametrize("status, page", [(403, "no"), (200, "<html>Please sign in</html>")])
@pytest.mark.parametrize("path", ["simple/", "{cuda}/simple/"])
def test_a_source_that_wants_a_login_does_not_leave_its_name_to_pypi(w, status, page, path):
    server = w.another_server()
    server.hooks.append(lambda request: request.reply(status, page))
    w.server.publish(wheel("ours"))
    w.write(f'[source.team]\nurl = "{server.url}/{path}"\npackages = ["ours"]\n')
    assert "team" in w.refuse(5, "add", "ours", *H100)


def test_a_refusal_is_not_remembered_as_an_empty_list(w, p):
    good = build("torch-scatter", "2.10")
    p.put("pyg", good, torch="2.10.0", cuda="cu128")
    p.down["pyg"] = (403, "Forbidden by proxy")
    assert "pyg" in w.refuse(5, "add", "torch-scatter", *H100)
    p.down.clear()
    w.run("add", "torch-scatter", *H100)
    assert hashes(w, "torch-scatter") == [good.sha256]


def test_one_wheel_limits_another(w):
    old = build("bb", "2.10", "1")
    page = Page(w, "team", build("aa", "2.10", requires=["bb<2"]), old, build("bb", "2.10", "2"))
    w.write(page.table)
    w.run("add", "aa", "bb", "--apply", *H100)
    w.run("upgrade", "--apply", *H100)
    assert hashes(w, "bb") == [old.sha256] and w.imports("aa, bb")


@pytest.mark.parametrize("limit", ["ops<2", "torch==2.9.0"])
@pytest.mark.parametrize("place", ["requires", "group", "pin", "dependency"])
def test_a_limit_anywhere_in_the_solve_is_kept(w, limit, place):
    server = wheel("server", requires=[limit])
    w.server.publish(server)
    needs = {"requires": ["torch", "server"]} if place == "dependency" else {}
    good = build("ops", "2.9", "1", **needs)
    page = Page(w, "team", good, build("ops", "2.10", "2", **needs))
    texts = {
        "requires": 'requires = ["server"]',
        "group": '[groups]\ndev = ["server"]',
        "pin": w.pin(server),
    }
    w.write(texts.get(place, ""), page.table)
    w.run("add", "ops", *H100)
    w.run("upgrade", "--apply", *H100)
    assert hashes(w, "ops") == [good.sha256] and w.imports("ops")


def test_a_new_dependency_comes_from_the_source_and_not_from_its_namesake_on_pypi(w):
    page = Page(w, "team", build("aa", "2.10"))
    w.write(page.table, 'packages = ["aa", "bb"]')
    w.run("add", "aa", *H100)
    ours = build("bb", "2.10")
    page.put(build("aa", "2.10", "2", requires=["torch", "bb"]), ours)
    w.server.publish(wheel("bb", "9"))
    w.run("upgrade", "--refresh", "--apply", *H100)
    assert hashes(w, "bb") == [ours.sha256] and w.imports("aa, bb")


@pytest.mark.parametrize("line", [f'python = ["3.9", "{PY}"]', 'platforms = ["x86_64", "aarch64"]'])
def test_every_declared_python_and_platform_must_be_served(w, line):
    w.write(line, Page(w, "team", build("ops", "2.10")).table)
    w.refuse(3, "add", "ops", *H100)


def test_an_upgrade_on_a_laptop_keeps_the_gpus(w):
    page = Page(w, "team", build("ops", "2.9", targets=["80", "90"]))
    w.write(page.table)
    w.run("add", "ops", *H100)
    good = build("ops", "2.9", "2", targets=["80", "90"])
    page.put(build("ops", "2.10", "2", targets=["80"]), good)
    w.run("upgrade", "--refresh")
    assert hashes(w, "ops") == [good.sha256]


def test_wheels_that_are_added_together_share_a_gpu(w):
    apart = build("aa", "2.10", targets=["90"]), build("bb", "2.10", targets=["80"])
    together = [build(name, "2.9", targets=["90"]) for name in ("aa", "bb")]
    w.write(Page(w, "team", *apart, *together).table)
    w.run("add", "aa", "bb")
    w.run("apply", *H100)
    assert w.imports("aa, bb")


@pytest.mark.parametrize("command", ["outdated", "upgrade"])
def test_a_source_that_is_down_is_not_read_as_up_to_date(w, command):
    page = Page(w, "team", build("ops", "2.9"))
    w.write(page.table)
    w.run("add", "ops", *H100)
    page.server.hooks.insert(0, lambda request: request.reply(500))
    w.refuse(5, command, "--cache-dir", w.root / "empty", *H100)


def test_a_teams_releases_are_read_to_the_last_page(w):
    github, files = Releases(w.another_server()), w.another_server()
    w.variables["GITHUB_API_URL"] = github.server.url
    github.largest_page = 1
    github.attach("a/b", "v1", files.put(build("ops", "2.10")))
    github.attach("a/b", "v2", files.put(build("ops", "2.8", "1.1")))
    w.write('[source.team]\nurl = "github://a/b"')
    w.run("add", "ops", "--torch", "2.10", *H100)
    assert "torch2.10" in pins(w, "ops")[0]["key"]
