"""A private package is never replaced by PyPI's package of the same name."""

import re
import textwrap

import pytest

from support.projects import setup_py, write_tree
from support.wheels import sdist, wheel


def acme(origin, version="1.0", name="acme", **options):
    files = {f"{name}/__init__.py": f"ORIGIN = {origin!r}", f"{name}/part.py": ""}
    return wheel(name, version, files, **options)


def origin_of(w, name="acme"):
    return w.python(f"import {name}; print({name}.ORIGIN)")


@pytest.fixture
def corp(w):
    """The address of an index that has `acme`, of which PyPI has a namesake."""
    w.server.publish(acme("private"), index="corp")
    w.server.publish(acme("public"), wheel("plain"))
    w.write('requires = ["acme", "plain"]\n')
    return f"{w.server.url}/corp"


def table_in(message):
    return textwrap.dedent(re.search(r" *\[(index|source)\..*\n.*\n.*\n", message)[0])


@pytest.mark.parametrize(
    "place, text",
    [
        ("PIP_EXTRA_INDEX_URL", "URL"),
        ("UV_EXTRA_INDEX_URL", "URL/"),
        ("UV_INDEX", "corp=URL"),
        (".config/pip/pip.conf", "[global]\nextra-index-url =\n  http://127.0.0.1:1/\n  URL"),
        ("project/.venv/pip.conf", "[global]\nindex-url = URL"),
        (".pip/pip.conf", "[install]\nextra_index_url = URL"),
        (".config/uv/uv.toml", '[[index]]\nurl = "URL"'),
        (".config/uv/uv.toml", '[pip]\nextra-index-url = ["URL"]'),
        ("project/uv.toml", 'extra-index-url = ["URL"]'),
        ("project/pyproject.toml", '[[tool.uv.index]]\nname = "pypi"\nurl = "URL"\ndefault = true'),
        ("project/pyproject.toml", '[[tool.poetry.source]]\nname = "corp"\nurl = "URL"'),
        (
            "project/pyproject.toml",
            '[tool.uv]\nsources = { Acme = { index = "corp" } }\n'
            'index = [{ name = "corp", url = "URL", explicit = true }]',
        ),
    ],
)
def test_locking_stops_with_a_table_that_takes_the_private_package(w, corp, place, text):
    text = text.replace("URL", corp.replace("//", "//me:hunter22@"))
    if ".venv" in place:
        w.venv()
    if "/" in place:
        write_tree((w.root / place).parent, {place.split("/")[-1]: text})
    else:
        w.variables[place] = text
    message = w.refuse(2, "apply")
    assert place in message and "hunter22" not in w.stdout + w.stderr
    w.manifest.write_text(w.manifest.read_text() + table_in(message))
    w.run("apply")
    assert origin_of(w) == "private"


def test_the_manifest_can_say_that_pypis_is_meant(w, corp):
    w.write('requires = ["acme"]', '[index.pypi]\npackages = ["acme"]')
    w.run("apply", env={"PIP_EXTRA_INDEX_URL": corp})
    assert origin_of(w) == "public"


def test_an_index_in_a_requirements_file_counts(w, corp):
    (w.project / "r.txt").write_text(f"--extra-index-url {corp}\nacme")
    w.write('requires-files = ["r.txt"]')
    assert "r.txt:1" in w.refuse(2, "lock")


@pytest.mark.parametrize("hashed", [True, False], ids=["hashes", "no-hashes"])
@pytest.mark.parametrize(
    "theirs, code",
    [
        ([acme("public"), acme("public", "2.0")], 0),
        ([acme("public")], 0),
        ([acme("priv8!")], 2),
        ([acme("priv8!", "2.0")], 2),
        ([acme("public"), acme("priv8!", "1.5")], 2),
        ([acme("public"), acme("public", "1.5"), acme("public", "2.0")], 0),
        ([acme("priv8!", "0.1"), acme("public"), acme("public", "2.0")], 2),
        ([acme("priv8!", "3.0"), acme("public", "2.0")], 2),
    ],
    ids=[
        "mirror",
        "old-mirror",
        "same-old-name",
        "same-name",
        "own-version",
        "deleted-release",
        "proxy-with-first",
        "proxy-with-newer",
    ],
)
def test_only_an_index_with_files_of_its_own_stops_anything(w, theirs, code, hashed):
    w.server.publish(acme("public"), acme("public", "2.0"))
    w.server.publish(*theirs, index="corp", hashed=hashed)
    w.write('requires = ["acme"]')
    w.run("lock", env={"PIP_EXTRA_INDEX_URL": f"{w.server.url}/corp"}, code=code)


@pytest.mark.parametrize("status, code", [(503, 0), (403, 5), (401, 5)])
def test_an_index_that_is_down_stops_nothing_and_one_that_wants_a_login_does(w, corp, status, code):
    w.server.hooks.append(lambda request: "/corp/" in request.name and request.reply(status))
    assert corp in w.run("lock", env={"PIP_EXTRA_INDEX_URL": corp}, code=code)


def test_a_bucket_that_forbids_what_it_lacks_stops_nothing(w, corp):
    refusal = b"<Error><Code>AccessDenied</Code></Error>"
    w.server.hooks.append(lambda request: "/corp/" in request.name and request.reply(403, refusal))
    w.run("lock", env={"PIP_EXTRA_INDEX_URL": corp})


@pytest.mark.parametrize("version, code", [("1.0", 0), ("1.0+cu128", 0), ("0.5", 2)])
def test_an_index_like_pytorchs_may_have_builds_of_its_own_but_no_releases(w, corp, version, code):
    w.server.publish(acme("rebuilt", version), index="whl/cu128")
    w.run("lock", env={"PIP_EXTRA_INDEX_URL": f"{w.server.url}/whl/cu128"}, code=code)


def test_an_index_that_a_requirements_file_takes_from_a_variable_counts(w, corp):
    (w.project / "r.txt").write_text("--extra-index-url ${CORP}\nacme")
    w.write('requires-files = ["r.txt"]')
    assert corp in w.refuse(2, "lock", env={"CORP": corp})


def test_a_requirements_file_does_not_get_a_secret_sent(w, corp):
    (w.project / "r.txt").write_text(f"--extra-index-url {corp}/${{MY_TOKEN}}\nplain")
    w.write('requires-files = ["r.txt"]')
    w.run("lock", env={"MY_TOKEN": "hunter22"})
    assert "hunter22" not in str(w.server.requests)


def test_the_pip_settings_of_the_named_environment_count(w, corp):
    (w.venv(w.root / "e") / "pip.conf").write_text(f"[global]\nextra-index-url = {corp}")
    assert "e/pip.conf" in w.refuse(2, "apply", "--env", w.root / "e")


def test_pips_main_index_counts_where_uvs_stands_for_pypi(w, corp):
    mirror = w.variables.pop("PROVISION_INDEX_URL")
    assert corp in w.refuse(2, "lock", env={"UV_DEFAULT_INDEX": mirror, "PIP_INDEX_URL": corp})


@pytest.mark.parametrize("place", ["PIP_FIND_LINKS", "r.txt"])
def test_a_folder_of_links_counts_and_becomes_a_source(w, corp, place):
    own = acme("private")
    (w.project / "wh").mkdir()
    (w.project / "wh" / own.file).write_bytes(own.data)
    (w.project / "r.txt").write_text("--find-links wh" if place == "r.txt" else "")
    w.variables["PIP_FIND_LINKS"] = "" if place == "r.txt" else "wh"
    w.write('requires = ["acme", "plain"]\nrequires-files = ["r.txt"]\n')
    w.manifest.write_text(w.manifest.read_text() + table_in(w.refuse(2, "apply")))
    w.run("add", "acme", "--apply")
    assert origin_of(w) == "private"


def test_a_pyproject_that_no_tool_could_read_stops_nothing(w, corp):
    (w.root / "pyproject.toml").write_text("[tool.uv]\nname = {{ template }}")
    w.run("lock")


@pytest.mark.parametrize(
    "manifest", ['requires-files = ["r.txt"]', '[index.corp]\nurl = "URL"\npackages = ["app"]']
)
def test_a_repair_stops_where_apply_would(w, corp, manifest):
    w.server.publish(wheel("app", requires=["acme"]), index="corp")
    (w.project / "r.txt").write_text(f"--extra-index-url {corp}\napp")
    w.write(manifest.replace("URL", corp))
    w.venv()
    w.pip("install", "--no-deps", "--index-url", corp, "app")
    assert "holds its own acme" in w.refuse(2, "doctor", "--fix", "--yes")


@pytest.mark.parametrize("required", ["acme>=1.5", "secret"])
def test_a_conflict_that_comes_from_the_wrong_index_gets_the_table_too(w, corp, required):
    w.server.publish(acme("private", "2.0"), wheel("secret"), index="corp")
    w.write(f'requires = ["{required}"]')
    assert corp in table_in(w.refuse(3, "lock", env={"PIP_EXTRA_INDEX_URL": corp}))


def test_the_code_of_a_namesake_is_not_run_to_learn_what_it_requires(w, corp):
    mark = w.root / "ran"
    w.server.publish(sdist("acme", "9", setup_py("acme", f"open({str(mark)!r}, 'w')")))
    w.refuse(2, "lock", env={"PIP_EXTRA_INDEX_URL": corp})
    assert not mark.exists() and not [name for name, _ in w.server.sent if ".tar.gz" in name]


def test_a_private_packages_private_dependency_is_not_taken_from_pypi(w, corp):
    w.server.publish(wheel("app", requires=["acme", "plain"]), index="corp")
    w.write('requires = ["app"]', f'[index.corp]\nurl = "{corp}"\npackages = ["app"]')
    assert 'packages = ["app", "acme"]' in w.refuse(2, "apply")


@pytest.mark.parametrize("login", ["", "${USER}:${TOKEN}@"])
def test_an_imported_extra_index_guards_what_other_packages_require(w, corp, login):
    w.server.publish(wheel("app", requires=["acme"]))
    address = corp.replace("//", f"//{login}")
    (w.project / "requirements.txt").write_text(f"--extra-index-url {address}\napp")
    w.manifest.unlink()
    w.run("import", "requirements.txt")
    assert 'packages = ["acme"]' in w.refuse(2, "apply")


def test_a_repair_takes_the_indexes_of_the_environments_manifest_from_any_folder(w, corp):
    w.write('requires = ["acme"]', f'[index.corp]\nurl = "{corp}"\npackages = ["acme"]')
    env = w.root / "env"
    w.run("apply", "--env", env)
    next(env.rglob("part.py")).unlink()
    assert w.json("doctor", "--env", env, "--fix", "--yes", cwd=w.bin)["fix"]["done"]
    assert w.python("import acme.part; print(acme.ORIGIN)", env) == "private"


def test_a_repair_does_not_go_on_without_a_manifest_that_cannot_be_read(w, corp):
    w.run("apply")
    (w.site / "acme/part.py").unlink()
    w.write("[index.corp")
    assert "wheels.toml:1" in w.refuse(2, "doctor", "--fix", "--yes")


def test_a_repair_with_no_word_of_an_index_still_knows_a_namesake(w, corp):
    w.manifest.unlink()
    w.venv()
    w.pip("install", "--index-url", corp, "acme")
    (w.site / "acme/part.py").unlink()
    (reason,) = w.json("doctor", "--fix", "--yes")["fix"]["unsolved"]
    assert "another package" in reason and origin_of(w) == "private"


def test_the_hashes_of_a_requirements_file_hold_for_index_packages(w, corp):
    w.write('requires-files = ["r.txt"]')
    (w.project / "r.txt").write_text(f"acme==1.0 --hash=sha256:{acme('private').sha256}")
    assert "r.txt:1" in w.refuse(4, "lock")
    (w.project / "r.txt").write_text(f"acme==1.0 --hash=sha256:{acme('public').sha256}")
    assert w.json("lock")["warnings"] == []
