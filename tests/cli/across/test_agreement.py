"""Commands that answer the same question give the same answer, on generated projects and hosts."""

import json
import random

import pytest

from support.doctoring import pip_has
from support.prebuilt import H100, TORCHES, Page, build, publish_torches
from support.stacks import unlabelled
from support.wheels import PY, extension, for_numpy_1, numpys, runtime, torch, wheel

TARGETS = [("80",), ("90",), ("80", "90"), ("90", "120")]


@pytest.fixture(autouse=True)
def torches(w):
    publish_torches(w)


def answer(w, *arguments):
    """The JSON of a command that may refuse."""
    process = w.start(*arguments, "--json")
    out, err = process.communicate(timeout=300)
    assert process.returncode in (0, 3), out + err
    return json.loads(out)


def write_project(w, chance):
    """Pins for several torches, some of them mislabelled, in derived or declared rows."""
    parts = []
    chosen = chance.sample(sorted(TORCHES), chance.randint(2, 3))
    declared = chance.random() < 0.4
    for series in chosen:
        targets = chance.choice(TARGETS)
        key = f"torch{series}+{TORCHES[series]}-py{PY}"
        made_for = chance.choice([None, None, None, "2.7"])
        gpus = "-sm" + "-".join(targets) if chance.random() < 0.5 else ""
        parts.append(w.pin(build("ext", series, made_for=made_for, targets=targets), key + gpus))
        if declared:
            parts.append(f'[[row]]\nname = "for-{series}"\nkey = "{key}"')
    w.write(*parts)


@pytest.mark.parametrize("seed", range(10))
def test_five_commands_agree_on_which_rows_work_and_which_is_taken(w, seed):
    chance = random.Random(seed)
    write_project(w, chance)
    w.run("lock")
    answer(w, "check")  # This puts every wheel into the cache.
    matrix = w.json("matrix", "--gpu", "sm80", "--gpu", "sm90", "--gpu", "sm120")["rows"]
    for number in range(2):
        gpu, driver = chance.choice(["sm80", "sm90", "sm120"]), chance.choice(["570", "580.65"])
        host = ["--gpu", gpu, "--driver", driver, "--env", w.root / f"env{number}"]
        working = {row["name"] for row in answer(w, "check", *host)["rows"] if row["ok"]}
        assert working == {
            row["name"]
            for row in matrix
            if row["gpus"][gpu] and float(row["driver"].split(".")[0]) <= float(driver)
        }
        offline = chance.choice([[], ["--offline"]])
        explained = answer(w, "explain", *host, *offline)["row"]
        assert answer(w, "apply", "--dry-run", *host, *offline).get("row") == explained
        assert answer(w, "apply", *host, *offline).get("row") == explained
        assert explained in working if working else explained is None
        if explained:
            assert w.python("import ext; print(ext.answer())", host[-1]) == "42"


def test_explain_names_the_locked_row_that_an_offline_apply_takes(w):
    w.write(*(w.pin(build("ext", s), f"torch{s}+cu128-py{PY}") for s in ("2.9", "2.10")))
    row = w.json("apply", "--row", "torch2.9", "--env", w.root / "other", *H100)["row"]
    assert w.json("explain", "--offline", *H100)["row"] == row
    assert w.json("apply", "--offline", *H100)["row"] == row


@pytest.mark.parametrize("seed", range(8))
def test_whatever_add_or_upgrade_writes_also_locks_and_applies(w, seed):
    chance = random.Random(seed)
    series = ["2.8", "2.9", "2.10"]
    wanted = chance.choice(series[:2])
    # One says which torch it needs in its metadata, and the other only in its binary.
    w.server.publish(wheel("says", requires=[f"torch<={wanted}.0"]))
    w.server.publish(unlabelled("1", torch=f"{wanted}.0"))
    page = Page(w, "team", *(build("ext", s) for s in chance.sample(series, 2)))
    required = chance.choice([["says"], ["ops"], ["ops", "says"]])
    w.write(f"requires = {json.dumps(required)}", '[[row]]\nkey = "cu12"', page.table)
    w.run("apply", *H100)
    for command in (["add", "ext"], ["upgrade"], ["upgrade", "--torch", "2.10"]):
        before = w.manifest.read_text()
        process = w.start(*command, *H100)
        process.communicate(timeout=300)
        if process.returncode != 0:
            assert w.manifest.read_text() == before
        w.run("lock")
        w.run("apply", "--locked", *H100)
        assert w.imports(", ".join(required))
        page.put(*(build("ext", s, "2.0") for s in series))


def test_upgrade_keeps_a_pin_whose_successor_requires_what_no_index_has(w):
    page = Page(w, "team", build("ext", "2.8"))
    w.write(page.table)
    w.run("add", "ext", "--apply", *H100)
    before = w.manifest.read_text()
    page.put(build("ext", "2.8", "1.1", requires=["torch", "nowhere"]))
    w.run("upgrade", *H100)
    assert w.manifest.read_text() == before


def test_upgrading_one_row_does_not_break_another_that_shares_its_pin(w):
    w.server.publish(wheel("dep", "1"), wheel("dep", "2"))
    page = Page(w, "team", build("ext", "2.8", requires=["torch", "dep"]))
    row = '[[row]]\nname = "{}"\nkey = "torch2.8+cu128-{}"'
    w.write(row.format("x", "sm80"), 'requires = ["dep<2"]', row.format("y", "sm90"), page.table)
    w.run("add", "ext", *H100)
    page.put(build("ext", "2.8", "1.1", requires=["torch", "dep>=2"]))
    assert "the row x shares the new pins" in w.refuse(3, "upgrade", "--row", "y", *H100)


def test_an_alternative_with_another_torch_is_tried_where_torch_is_the_fault(w):
    w.server.pages.pop("/simple/torch/")
    w.server.publish(runtime(13), torch("2.9.0"), torch("2.14.0", "cu130"))
    w.write(w.pin(extension(torch="2.9.0", cuda=None)))
    row = w.json("apply", *H100)["row"]
    assert row.endswith("/cu12") and w.imports("ext")
    assert w.json("explain", *H100)["row"] == row


def test_no_command_promises_to_replace_an_images_snapshot_of_torch(w):
    pip_has(w, torch("2.9.0a0+145a3a7.nv25.10"), runtime(12))
    (w.site / "torch/version.py").write_text(
        "__version__ = '2.9.0a0+145a3a7.nv25.10'\ncuda = '12.8'\n"
    )
    w.write(w.pin(build("ext", "2.10"), "torch2.10+cu128"))
    w.run("lock")
    for command in (["explain"], ["apply", "--dry-run"], ["apply"]):
        assert "a snapshot such as NGC's" in w.run(*command, *H100, code=3)


def test_a_limit_that_a_locked_apply_could_not_act_on_moves_the_next_plain_one(w):
    w.server.publish(*numpys(), for_numpy_1("old"), wheel("top", requires=["old"]))
    w.write('requires = ["top"]')
    w.run("lock")
    w.run("apply", "--locked")
    assert w.json("apply", "--dry-run")["installed"] == w.json("apply")["installed"] == ["numpy"]
    assert w.imports("old")
