"""Where an import fails for a neighbour's version, `apply` finds versions that import together."""

import pytest

from support.importing import ZOO_VERSIONS, code, limits, locked_versions, publish_zoo, tuner, zoo
from support.stacks import NEW_HOST, OLD_HOST, publish_generations, rows
from support.wheels import PY, wheel


@pytest.mark.parametrize("timed", [True, False])
def test_the_provider_goes_back_to_its_newest_release_that_works(w, timed):
    publish_zoo(w, tuner(), wheel("other", "1"), timed=timed)
    w.write('requires = ["zoo", "tuner", "other"]')
    w.run("lock")
    w.server.publish(wheel("other", "2"))
    log = w.run("apply")
    assert locked_versions(w) == {"other": "1", "tuner": "1.0", "zoo": "4.2"}
    assert w.imports("tuner") and limits(w) == [("tuner", "zoo<4.3")]
    assert ("Trying tuner with zoo 3.0" in log) == timed
    assert "tuner 1.0 needs zoo.Mixed, which zoo 6.4 does not have" in w.run("why", "zoo")
    w.run("lock", "--check")


def test_an_upgrade_honours_the_limit_until_the_importer_changes(w):
    publish_zoo(w, tuner("0.9"), tuner())
    w.write('requires = ["zoo", "tuner"]')
    w.run("apply")
    w.run("lock", "--upgrade")
    assert locked_versions(w) == {"tuner": "1.0", "zoo": "4.2"}
    w.server.publish(tuner("2.0", "import zoo"))
    w.run("lock", "--upgrade")
    assert locked_versions(w) == {"tuner": "2.0", "zoo": "6.4"}
    assert w.json("why", "zoo")["limits"] == []


def test_the_importer_moves_where_the_manifest_holds_the_provider(w):
    publish_zoo(w, tuner("0.8", ""), tuner("0.9", ""), tuner())
    w.write('requires = ["zoo==1.0", "tuner"]')
    w.run("apply")
    assert locked_versions(w) == {"tuner": "0.9", "zoo": "1.0"} and w.imports("tuner")
    w.run("lock", "--upgrade")
    assert locked_versions(w)["tuner"] == "0.9"
    w.server.publish(tuner("1.1", ""))
    w.run("lock", "--upgrade")
    assert locked_versions(w)["tuner"] == "1.1"


def test_where_neither_may_move_both_are_named(w):
    publish_zoo(w, tuner())
    w.write('requires = ["zoo>=5", "tuner==1.0"]')
    (finding,) = w.json("apply", code=3)["findings"]
    cause = [finding[field] for field in ("importer", "provider", "missing")]
    assert cause == ["tuner", "zoo", "zoo.Mixed"]
    assert not w.env.exists() and not w.lock.exists()


@pytest.mark.parametrize(
    "old, new, use",
    [
        ("def backends(): pass", "", "import dep\ndep.backends()"),
        (
            "def load(path, auth=None): pass",
            "def load(path): pass",
            "import dep\ndep.load('', auth=1)",
        ),
        (
            "def check(x): pass",
            "def check(x): raise TypeError('no more')",
            "import dep\ndep.check(1)",
        ),
        ("class C: size = 1", "class C: pass", "from dep import C\nC().size"),
        (
            "",
            "",
            "from importlib.metadata import version\nfound = version('dep')\n"
            "if found != '1.5':\n    raise ImportError(f'this takes 1.5, not {found}')",
        ),
        (
            "name = 1",
            "",
            "try:\n    from dep import name\nexcept ImportError as error:\n"
            "    raise RuntimeError('Failed to import') from error",
        ),
    ],
    ids=["function", "keyword", "raised inside", "attribute", "version check", "wrapped"],
)
@pytest.mark.parametrize("depth", ["top", "submodule"])
def test_each_way_of_failing_points_to_the_provider(w, old, new, use, depth):
    top, parts = (use, {}) if depth == "top" else ("", {"ops": use, "rest": ""})
    w.server.publish(
        code("dep", "1.5", old), code("dep", "2.0", new), code("app", "1", top, ["dep"], **parts)
    )
    w.write('requires = ["app"]')
    assert w.json("apply")["findings"] == []
    assert locked_versions(w) == {"app": "1", "dep": "1.5"}


def test_one_failure_after_another_is_mended_with_what_has_to_move_along(w):
    publish_zoo(w, code("hub", "0.9", "def fetch(): pass"), code("hub", "1.0"))
    w.server.publish(code("loader", "1", "", ["hub<1"]), code("loader", "2", "", ["hub>=1"]))
    text = "from zoo import Mixed\nfrom hub import fetch"
    w.server.publish(code("app", "1", text, ["zoo", "hub", "loader"]))
    w.write('requires = ["app"]')
    w.run("apply")
    assert locked_versions(w) == {"app": "1", "hub": "0.9", "loader": "1", "zoo": "4.2"}


def test_setuptools_is_locked_for_a_package_that_counts_on_it(w):
    for version, modules in [("80.9", ["pkg_resources"]), ("81.0", []), ("82.0", [])]:
        files = {f"{module}/__init__.py": "" for module in ["setuptools", *modules]}
        w.server.publish(wheel("setuptools", version, files))
    w.server.publish(code("old", "1", "import pkg_resources"), wheel("other"))
    w.write('requires = ["old"]')
    w.run("apply")
    assert limits(w) == [("old", "setuptools"), ("old", "setuptools<81.0")] and w.imports("old")
    assert w.json("why", "setuptools")["needed_by"] == ["old"]
    w.write('requires = ["other"]')
    w.run("lock")
    assert list(w.locked()) == ["other"]


def test_a_dependency_that_brought_the_missing_package_along_goes_back(w):
    w.server.publish(wheel("helper"), code("hub", "1", "", ["helper"]), code("hub", "2"))
    w.server.publish(code("app", "1", "import helper", ["hub"]))
    w.write('requires = ["app"]')
    w.run("apply")
    assert locked_versions(w) == {"app": "1", "helper": "1.0", "hub": "1"}


def test_a_limit_on_a_twin_does_not_keep_the_twin_in_the_lock(w):
    guard = """import importlib.util
if importlib.util.find_spec("cubins"):
    import cubins
    if cubins.__version__ != __version__:
        raise RuntimeError("the twins differ")"""
    w.server.publish(
        code("sampler", "1.3", guard), *(code("cubins", v) for v in ("1.2", "1.3", "1.4"))
    )
    w.write('requires = ["sampler", "cubins"]')
    w.run("apply")
    assert locked_versions(w) == {"cubins": "1.3", "sampler": "1.3"}
    w.write('requires = ["sampler"]')
    w.run("lock")
    assert list(w.locked()) == ["sampler"]


def test_a_pin_can_be_the_importer_and_an_override_lifts_its_limit(w):
    publish_zoo(w)
    pin = w.pin(tuner())
    w.write(pin)
    w.run("apply")
    w.run("lock", "--upgrade")
    assert locked_versions(w)["zoo"] == "4.2"
    w.write('overrides = ["zoo>=6"]', pin)
    w.run("lock")
    assert locked_versions(w)["zoo"] == "6.4"


def test_the_alternatives_get_the_same_limit(w):
    publish_generations(w)
    publish_zoo(w, tuner())
    w.write('requires = ["torch", "tuner"]')
    w.run("apply", *NEW_HOST)
    assert [locked_versions(w, n)["zoo"] for n in range(len(rows(w)))] == ["4.2"] * 3
    w.run("lock", "--check")
    w.run("apply", "--locked", *OLD_HOST)
    assert w.imports("torch, tuner")


def test_a_submodule_that_nothing_mends_moves_nothing_and_is_searched_for_once(w):
    publish_zoo(w, tuner(text="", ops="from zoo import Never", rest=""))
    w.write('requires = ["tuner"]')
    assert "zoo.Never" in w.run("apply")
    assert locked_versions(w)["zoo"] == "6.4" and limits(w) == []
    assert "Trying" not in w.run("apply")


@pytest.mark.parametrize("options", [["--locked", "--test"], ["--offline"]])
def test_a_run_that_may_not_lock_refuses_and_says_which_would_search(w, options):
    w.server.publish(zoo("4.2"), zoo("5.0"), tuner())
    w.write('requires = ["tuner"]')
    w.run("apply", "--no-import")
    assert "a plain `provision apply` tries other versions" in w.refuse(3, "apply", *options)
    w.run("apply")
    assert w.imports("tuner")


def test_a_second_failure_that_names_no_provider_is_searched_for_as_the_first_was(w):
    publish_zoo(w, code("units", "1", "SCALE = 1"), code("units", "2", "SCALE = 0"))
    text = "from zoo import Mixed\nfrom units import SCALE\n" + "\n" * 20 + "1 / SCALE"
    w.server.publish(code("app", "1", text, ["zoo", "units"]))
    w.write('requires = ["app"]')
    w.run("apply")
    assert locked_versions(w) == {"app": "1", "units": "1", "zoo": "4.2"}


def test_a_limit_gives_way_to_the_manifest_and_the_import_decides(w):
    publish_zoo(w, tuner("0.1", ""), tuner())
    w.write('requires = ["tuner"]')
    w.run("apply")
    w.server.publish(code("zoo", "7.0", "class Mixed: pass"))
    w.write('requires = ["tuner", "zoo>=7"]')
    assert "tuner no longer keeps to zoo<4.3" in w.run("apply")
    assert locked_versions(w) == {"tuner": "1.0", "zoo": "7.0"} and w.imports("tuner")
    w.run("lock", "--check")


def test_a_limit_for_a_submodule_stops_no_other_row(w):
    publish_zoo(w, tuner(text="", ops="from zoo import Mixed", rest=""))
    row = f'[[row]]\nkey = "py{PY}"\nname = '
    w.write('requires = ["tuner"]', row + '"dev"', row + '"prod"\nrequires = ["zoo>=6"]')
    w.run("lock")
    assert "still stale for prod" in w.run("apply", "--row", "dev")
    w.run("lock")
    assert [locked_versions(w, n)["zoo"] for n in (0, 1)] == ["4.2", "6.4"]


def test_a_limit_also_rules_out_the_releases_that_were_not_tried(w):
    publish_zoo(w, tuner())
    w.write('requires = ["tuner"]', 'constraints = ["zoo!=4.3"]')
    w.run("apply")
    w.write('requires = ["tuner"]', 'overrides = ["zoo>=2"]')
    w.run("lock", "--upgrade")
    assert locked_versions(w)["zoo"] == "4.2"


@pytest.mark.parametrize("major", "2345")
def test_a_name_that_only_one_major_had_is_found(w, major):
    w.server.publish(
        *(code("zoo", v, "Mixed = 1" * (v[0] == major)) for v in ZOO_VERSIONS), tuner()
    )
    w.write('requires = ["tuner"]')
    w.run("apply")
    assert locked_versions(w)["zoo"] == f"{major}.4"


@pytest.mark.parametrize(
    "use",
    [
        "dep.load(use_auth_token=None)",
        "DEVICES = ['cpu', 'cuda']\ndep.load(size=1)",
        "import socket\ntry: socket.getaddrinfo('updates.invalid', 1)\nexcept OSError: pass\ndep.load(size=1)",
    ],
)
def test_a_wrong_call_is_not_excused_by_the_words_around_it(w, use):
    old, new = code("dep", "1", "def load(**all): pass"), code("dep", "2", "def load(): pass")
    w.server.publish(old, new, code("app", "1", f"import dep\n{use}", ["dep"]))
    w.write('requires = ["app"]')
    assert w.json("apply")["imported"] == ["app"] and locked_versions(w)["dep"] == "1"


def test_a_release_that_only_wants_an_extra_does_not_count_as_working(w):
    wanting = code("zoo", "5.0", "import plots", ['plots; extra == "all"'])
    w.server.publish(zoo("4.2"), wanting, zoo("6.0"), tuner())
    w.write('requires = ["tuner"]')
    assert w.json("apply")["imported"] == ["tuner"]


@pytest.mark.parametrize("use", ["import acme.legacy", "from acme import legacy"])
def test_modules_that_lie_loose_in_a_namespace_are_imported_and_provided(w, use):
    core = {"acme/core/__init__.py": ""}
    w.server.publish(
        wheel("acme-core", "1", core | {"acme/legacy/__init__.py": ""}),
        wheel("acme-core", "2", core),
    )
    w.server.publish(wheel("acme-tuner", "1", {"acme/tuner.py": use}, ["acme-core"]))
    w.write('requires = ["acme-tuner"]')
    w.run("apply")
    assert w.imports("acme.tuner")


def test_one_submodules_crash_does_not_hide_another_packages(w):
    publish_zoo(
        w,
        code("a", "1", big="import os; os.abort()", rest=""),
        tuner(text="", ops="from zoo import Mixed"),
    )
    w.write('requires = ["a", "tuner"]')
    w.run("apply")
    assert w.imports("tuner.ops")


def test_a_looser_manifest_gets_a_new_search_for_a_submodule(w):
    publish_zoo(w, tuner(text="", ops="from zoo import Mixed", rest=""))
    for wanted, works in [("zoo>=6", False), ("zoo", True)]:
        w.write(f'requires = ["tuner", "{wanted}"]')
        w.run("apply")
        assert w.imports("tuner.ops") == works
