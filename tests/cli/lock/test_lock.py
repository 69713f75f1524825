import shutil
import tomllib

import jsonschema
import pytest

from support.wheels import PY, extension, torch, wheel
from support.world import KEY, ROOT, schema

ROWS = f'[[row]]\nname = "gpu"\nkey = "{KEY}"\n[[row]]\nname = "plain"\nkey = "py{PY}"\n'
EXAMPLE_ROWS = {
    "quickstart": [
        f"{build}-py{python}"
        for build in ("torch2.10.0+cu128", "torch2.11.0+cu130")
        for python in ("3.11", "3.12", "3.13")
    ],
    "team-releases": ["torch2.8.0+cu128-py3.12"],
}


@pytest.mark.parametrize(
    "path",
    sorted((ROOT / "lockfiles").rglob("wheels.*")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_examples_follow_their_schema_and_their_locks_are_fresh(w, path):
    jsonschema.validate(
        tomllib.loads(path.read_text()), schema("lock" if path.suffix == ".lock" else "manifest")
    )
    rows = w.json("matrix", path)["rows"]
    assert [row["name"] for row in rows] == EXAMPLE_ROWS[path.parent.name]
    assert all(row["gpus"]["H100"] and row["driver"] for row in rows)
    if path.suffix == ".lock":
        w.run("lock", path, "--check", "--offline")


def test_html_and_json_mirrors_give_identical_bytes_and_the_lock_applies_with_no_uv(w):
    html = w.another_server(json=False)
    w.with_torch()
    w.server.publish(
        wheel("a", requires=["b[x]>=1; os_name == 'posix'", "absent; os_name == 'nt'"]),
        wheel("b", requires=["c; extra == 'x'"], extras=["x"]),
        wheel("c"),
        wheel("c", "2"),
    )
    html.files = w.server.files
    html.pages = {
        page: [entry | {"url": entry["url"].replace(w.server.url, "../..")} for entry in entries]
        for page, entries in w.server.pages.items()
    }
    w.write('requires = ["a"]', w.pin(extension(), KEY))
    other = shutil.copytree(w.project, w.root / "elsewhere")
    w.run("lock")
    mirror = ["--index-url", f"{html.url}/simple", "--cache-dir", w.root / "second"]
    w.run("lock", other, *mirror)
    assert (other / "wheels.lock").read_bytes() == w.lock.read_bytes()
    assert w.locked()["c"]["version"] == "2" and str(w.root) not in w.lock.read_text()
    jsonschema.validate(tomllib.loads(w.lock.read_text()), schema("lock"))
    w.run("apply", other, "--locked", *mirror, env={"PROVISION_UV": "/absent"})
    w.run("apply", "--offline", "--cache-dir", w.root / "second")


def test_versions_stay_until_upgraded_also_in_renamed_and_new_rows(w):
    w.with_torch()
    w.server.publish(wheel("a"), wheel("b"), wheel("c"))
    w.write('requires = ["a", "b"]', f'[[row]]\nname = "old"\nkey = "{KEY}"')
    w.run("lock")
    w.server.publish(wheel("a", "2"), wheel("b", "2"))
    w.write('requires = ["a", "b", "c"]', ROWS)
    assert "+ c 1.0" in w.run("lock")
    assert [w.locked(row)["a"]["version"] for row in (0, 1)] == ["1.0", "1.0"]
    assert "~ a 1.0 → 2" in w.run("lock", "--upgrade", "a")
    assert w.locked()["b"]["version"] == "1.0"
    assert "Rows differ in:\n  b: " in w.run("lock", "--upgrade", "wheels.toml", "--row", "gpu")


def test_staleness_follows_values_and_not_comments(w):
    w.server.publish(wheel("a"), wheel("b"))
    w.write('requires = ["a"]')
    for command in (["lock", "--check"], ["apply", "--locked"], ["apply", "--frozen"]):
        w.refuse(6, *command)
    w.run("lock")
    w.write("# note", "requires = [ 'A' ]")
    w.run("lock", "--check")
    w.write('requires = ["a", "b"]')
    w.refuse(6, "lock", "--check")
    w.refuse(6, "apply", "--locked")
    assert w.json("apply", "--frozen")["installed"] == ["a"]


def test_apply_locks_one_row_and_leaves_the_others_byte_for_byte(w):
    w.with_torch()
    w.write(ROWS)
    w.run("apply", "--row", "plain")
    w.lock.write_text(w.lock.read_text() + "# reviewed\n")
    plain = w.lock.read_text().split("[[row]]")[1]
    w.run("apply", "--row", "gpu")
    assert w.lock.read_text().split("[[row]]")[2] == plain


def test_a_newer_format_says_to_upgrade_and_a_damaged_lock_is_named(w):
    w.write("")
    w.lock.write_text("format = 99\nfuture = true\n")
    assert "upgrade provision" in w.refuse(2, "apply")
    w.lock.write_text("<<<<<<< HEAD\n")
    assert "wheels.lock:1" in w.refuse(2, "apply")


def test_torch_never_moves_for_an_extension_that_pins_another(w):
    w.with_torch()
    w.server.publish(torch("2.9.0"))
    built = extension(requires=["torch==2.9.0"])
    w.write(w.pin(built, KEY))
    message = w.refuse(3, "apply")
    assert "requires torch==2.9.0" in message and "deps = false" in message
    w.write(w.pin(built, KEY, extra="deps = false"))
    w.run("apply")


def test_a_pinned_name_never_comes_from_an_index_unless_the_row_asks(w):
    w.server.publish(wheel("user", requires=["nunchaku"]), wheel("nunchaku", "9"))
    row = f'requires = ["user"]\n[[row]]\nkey = "py{PY}"'
    pin = w.pin(wheel("nunchaku", tag="cp38-cp38-linux_x86_64"), extra="optional = true")
    w.write(row, pin)
    assert "nunchaku is pinned" in w.refuse(3, "lock")
    w.write(row, 'requires = ["nunchaku"]', pin)
    w.run("lock")
    assert w.locked()["nunchaku"]["version"] == "9"


def test_a_row_that_cannot_be_locked_is_dropped_and_the_lock_is_still_fresh(w):
    w.with_torch()
    w.write(w.pin(extension(), KEY), w.pin(extension(version="2"), f"torch2.9.0+cu128-py{PY}"))
    assert "is in no row" in w.run("lock")
    w.run("lock", "--check")
    assert w.json("apply", "--locked")["row"] == KEY


def test_an_unsatisfiable_set_shows_its_chain_with_no_temporary_paths(w):
    w.server.publish(
        wheel("a", requires=["c<1"]), wheel("b", requires=["c>=1"]), wheel("c"), wheel("c", "0.5")
    )
    w.write('requires = ["a", "b"]')
    message = w.refuse(3, "lock")
    assert "c<1" in message and "c>=1" in message and "wheels.toml requires" in message
    assert "/" not in message


def test_yanked_and_newer_files_are_avoided_and_a_locked_yank_warns(w):
    w.server.publish(wheel("a"), **{"upload-time": "2025-01-01T00:00:00Z"})
    w.server.publish(wheel("a", "2"), **{"upload-time": "2026-06-01T00:00:00Z"})
    w.server.publish(wheel("a", "3"), yanked="broken")
    w.write('requires = ["a"]')
    w.run("lock")
    assert w.locked()["a"]["version"] == "2"
    w.run("lock", "--exclude-newer", "2026-01-01")
    assert w.locked()["a"]["version"] == "1.0"
    w.server.pages["/simple/a/"][0]["yanked"] = "unsafe"
    assert "has been yanked (unsafe)" in w.run("apply")


def test_a_private_index_has_its_own_names_and_its_password_stays_out_of_files(w):
    private = w.another_server()
    private.hooks.append(
        lambda request: (
            request.headers.get("Authorization") != "Basic bWU6czNjcjN0" and request.reply(401)
        )
    )
    private.publish(wheel("acme-core"))
    w.server.publish(wheel("app", requires=["acme-core"]), wheel("acme-core", "99"))
    w.write(
        'requires = ["app"]',
        f'[index.our-own]\nurl = "{private.url}/simple"\npackages = ["acme-*"]',
    )
    assert "PROVISION_INDEX_OUR_OWN_USERNAME" in w.refuse(5, "apply")
    output = w.run(
        "apply",
        "-v",
        env={
            "PROVISION_INDEX_OUR_OWN_USERNAME": "me",
            "PROVISION_INDEX_OUR_OWN_PASSWORD": "s3cr3t",
        },
    )
    assert (
        w.locked()["acme-core"]["version"] == "1.0" and "s3cr3t" not in output + w.lock.read_text()
    )
    assert not any(
        "acme" in path or "Authorization" in headers for _, path, headers in w.server.requests
    )


def test_requirements_files_nest_and_a_bare_torch_is_the_rows(w):
    w.with_torch()
    w.server.publish(torch("2.11.0", "cu130"), wheel("a"), wheel("a", "2"))
    (w.project / "more").mkdir()
    (w.project / "requirements.txt").write_text(
        "torch  # any\n-r more/base.txt\nwin; sys_platform == 'win32'\n", encoding="utf-16"
    )
    (w.project / "more/base.txt").write_text("-c limits.txt\na \\\n  >=1\n")
    (w.project / "more/limits.txt").write_text("a<2\n")
    w.write('requires-files = ["requirements.txt"]', w.pin(extension(), KEY))
    w.run("lock")
    assert [w.locked()[name]["version"] for name in ("torch", "a")] == ["2.10.0", "1.0"]
    (w.project / "more/limits.txt").write_text("-r base.txt\n")
    assert "include each other" in w.refuse(2, "lock")


def test_pips_setting_names_the_mirror(w):
    w.server.publish(wheel("a"))
    (w.root / "pip.conf").write_text(
        f"[global]\nindex-url = {w.variables.pop('PROVISION_INDEX_URL')}\n"
    )
    w.write('requires = ["a"]')
    assert w.json("apply", env={"PIP_CONFIG_FILE": str(w.root / "pip.conf"), "UV_NO_CONFIG": "1"})[
        "installed"
    ] == ["a"]


def test_torch_that_is_only_a_dependency_is_locked_with_its_variant(w):
    w.with_torch()
    w.server.publish(wheel("a", requires=["torch>=2"]))
    w.write('requires = ["a"]')
    assert w.json("apply")["key"].startswith("torch2.10.0+cu128")
    assert "driver 525" in w.refuse(3, "apply", "--driver", "470.57")
