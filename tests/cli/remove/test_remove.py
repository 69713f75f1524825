import tomllib

import pytest

from support.wheels import wheel


def pins(w):
    return tomllib.loads(w.manifest.read_text())["wheels"]


def test_removing_a_requirement_changes_no_other_byte(w):
    w.write('# ours\nrequires = ["a", "Some_Thing>=2", "c"]  # sorted\n')
    w.run("remove", "some-thing")
    assert w.manifest.read_text() == '# ours\nrequires = ["a", "c"]  # sorted\n'


def test_nothing_is_removed_if_one_of_the_names_is_not_there(w):
    w.write('requires = ["a", "b", "c"]\n')
    assert "it has a, b, c" in w.refuse(2, "remove", "a", "nothing")
    w.run("remove", "c", "a")
    assert w.manifest.read_text() == 'requires = ["b"]\n'


def test_a_removed_pin_leaves_the_lock_and_the_environment_at_the_next_apply(w):
    w.write(w.pin(wheel("a")), w.pin(wheel("b")))
    w.run("apply")
    kept = pins(w)["b"]
    w.run("remove", "a")
    assert pins(w) == {"b": kept}
    assert w.json("apply")["removed"] == ["a"]
    assert set(w.locked()) == {"b"}
    assert not (w.site / "a").exists()


def test_a_key_removes_only_the_builds_that_have_it(w):
    w.write(w.pin(wheel("a", "1"), "cu12-sm90"), w.pin(wheel("a", "2"), "cu12-sm120"))
    w.run("remove", "a", "--key", "sm120")
    assert [pin["key"] for pin in pins(w)["a"]] == ["cu12-sm90"]


def test_a_pin_is_removed_by_the_link_that_added_it(w):
    w.run("add", w.server.put(wheel("a")))
    before = w.manifest.read_text()
    link = w.server.put(wheel("b"))
    w.run("add", link)
    w.run("remove", link)
    assert w.manifest.read_text() == before


@pytest.mark.parametrize(
    "array",
    [
        '[\n    "a"\n  , "b"\n  , "c"\n]',
        '[ "a"  # one, two\n, "b"\n, "c"\n]',
        '[\n  "a"\n  ,\n  "b"\n  ,\n  "c"\n]',
        '[\n  "a", "b"\n  , "c",\n]',
    ],
)
def test_any_items_go_from_an_array_wherever_its_commas_are(w, array):
    for names in ("a", "b", "c", "ab", "ac", "bc", "abc"):
        w.write(f"requires = {array}\n")
        w.run("remove", *names)
        left = [name for name in "abc" if name not in names]
        assert tomllib.loads(w.manifest.read_text())["requires"] == left


@pytest.mark.parametrize("by_link", [False, True])
def test_remove_undoes_a_pin_for_one_row(w, by_link):
    rows = "".join(f'[[row]]\nname = "{name}"\nkey = "py3.1{n}"\n' for n, name in enumerate("abc"))
    w.write(rows)
    link = w.server.put(wheel("tool"))
    w.run("add", link, "--row", "a")
    w.refuse(2, "remove", "tool", "--row", "b")
    w.run("remove", link if by_link else "tool", "--row", "a")
    assert w.manifest.read_text() == rows

    w.run("add", link)
    w.run("remove", "tool", "--row", "b")
    manifest = tomllib.loads(w.manifest.read_text())
    assert [row.get("without") for row in manifest["row"]] == [None, ["tool"], None]
