"""Two branches that both change the project, merged by git itself."""

import random
import subprocess
import tomllib

import pytest

from support.wheels import wheel


def git(w, *arguments, check=True):
    identity = ["-c", "user.name=t", "-c", "user.email=t@t.invalid"]
    command = ["git", *identity, *arguments]
    return subprocess.run(command, cwd=w.project, check=check, capture_output=True).returncode


def merge(w, ours, theirs, style="merge"):
    """Each side is a list of commands, or of functions. Returns whether git saw a conflict."""
    git(w, "init", "-q", "-b", "base")
    for branch, steps in (("base", []), ("theirs", theirs), ("ours", ours)):
        if branch != "base":
            git(w, "checkout", "-q", "-b", branch, "base")
        for step in steps:
            step() if callable(step) else w.run(*step.split())
        w.run("lock")
        git(w, "add", "-A")
        git(w, "commit", "-qm", branch)
    return git(w, "-c", f"merge.conflictStyle={style}", "merge", "theirs", check=False) != 0


def versions(w):
    return {name: package["version"] for name, package in w.locked().items()}


def publish(w, version, *names, **options):
    w.server.publish(*(wheel(name, version, **options) for name in names))


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_lock_alone_mends_both_files_and_moves_no_version(w, style):
    publish(w, "1", "aa", "mm", "zz", "old", "linter")
    pinned = w.server.put(wheel("pinned"))
    w.write('requires = ["mm", "old"]  # why\n')
    assert merge(
        w, ["add aa"], ["add zz", "remove old", "add --dev linter", f"add {pinned}"], style
    )
    publish(w, "2", "aa", "mm", "zz", "linter")
    w.run("lock")
    assert sorted(tomllib.loads(w.manifest.read_text())["requires"]) == ["aa", "mm", "zz"]
    assert "]  # why\n" in w.manifest.read_text()
    assert versions(w) == {"aa": "1", "mm": "1", "zz": "1", "linter": "1", "pinned": "1.0"}
    w.run("apply", "--locked", "--dev")


def test_a_pyproject_is_mended_too(w):
    publish(w, "1", "aa", "mm", "yy", "zz")
    own = w.project / "pyproject.toml"
    own.write_text(
        '[project]\r\nname = "app"\r\ndependencies = [\r\n    "aa",\r\n]\r\n', newline=""
    )
    w.write('requires-files = ["pyproject.toml"]')
    assert merge(w, ["add zz"], ["add mm yy"])
    w.run("lock")
    lines = ['"aa",', '"mm",', '"yy",', '"zz",']
    assert own.read_bytes().decode().split("\r\n")[3:7] == [f"    {line}" for line in lines]


@pytest.mark.parametrize("theirs", ["add mm<3", "remove mm"])
def test_what_takes_a_person_is_left_as_it_is(w, theirs):
    publish(w, "1", "mm")
    w.write('requires = ["mm"]\n')
    assert merge(w, ["add mm<2"], [theirs])
    assert "disagree on mm in `requires`" in w.refuse(2, "lock")


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_package_that_one_side_removes_does_not_come_back_with_a_marker(w, ours_first):
    publish(w, "1", "mm")
    text = '[project]\nname = "app"\ndependencies = [{}]\n'
    sides = [text.format(""), text.format("\"mm; os_name == 'posix'\"")]
    merge_texts(w, text.format('"mm"'), *(sides if ours_first else sides[::-1]))
    assert "disagree on mm" in w.refuse(2, "lock")


def test_a_comment_is_never_merged_away(w):
    publish(w, "1", "aa", "mm", "zz")
    w.write('requires = [\n  "mm",\n]\n')
    assert merge(
        w, ["add aa"], [lambda: w.write('requires = [\n  "mm",\n  "zz",  # for a reason\n]\n')]
    )
    w.refuse(2, "lock")


def test_other_commands_point_to_lock(w):
    publish(w, "1", "aa", "mm", "zz")
    w.write('requires = ["mm"]\n')
    assert merge(w, ["add aa"], ["add zz"])
    w.write('requires = ["aa", "mm", "zz"]')
    for command in (["apply"], ["apply", "--frozen"], ["lock", "--check"], ["list"]):
        assert "run `provision lock`, which mends it" in w.refuse(2, *command)
    whole = w.lock.read_text()
    w.lock.write_text(whole.replace("=======\n", "", 1))
    assert "do not pair up" in w.refuse(2, "lock")
    w.lock.write_text(whole)
    w.run("lock", "--dry-run")
    assert w.lock.read_text() == whole


@pytest.mark.parametrize("is_capped", [False, True])
def test_of_two_versions_the_newer_is_kept_unless_it_does_not_fit(w, is_capped):
    publish(w, "1", "aa", "shared")
    publish(w, "1", "zz", requires=["shared<3"] if is_capped else [])
    w.write('requires = ["shared"]\n')
    theirs = [lambda: publish(w, "2", "shared"), "add zz", "upgrade"]
    ours = [lambda: publish(w, "3", "shared"), "add aa", "upgrade"]
    assert merge(w, ours, theirs)
    publish(w, "2.5", "shared")
    publish(w, "4", "shared")
    w.run("lock")
    assert versions(w)["shared"] == ("2" if is_capped else "3")


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_on_both_sides_keep_their_versions(w, seed):
    chance = random.Random(seed)
    names = [f"p{n:02}" for n in range(16)]
    for at, name in enumerate(names):
        publish(w, "1", name, requires=chance.sample(names[at + 1 :], min(1, len(names) - at - 1)))
    chance.shuffle(names)
    w.write(f"requires = {names[:6]}\n")
    sides = []

    def side(gone, added, moved, version):
        steps = [f"remove {gone}", f"add {' '.join(added)}", "lock"]
        upgrade = [lambda: publish(w, version, moved), f"upgrade {moved}"]
        return [*steps, *upgrade, lambda: sides.append(versions(w))]

    assert merge(
        w, side(names[0], names[6:9], names[2], "2"), side(names[1], names[9:12], names[3], "3")
    )
    publish(w, "9", *names)
    w.run("lock")
    assert sorted(tomllib.loads(w.manifest.read_text())["requires"]) == sorted(names[2:12])
    for name, version in versions(w).items():
        assert version == max(side.get(name, "0") for side in sides), name


def merge_texts(w, base, ours, theirs):
    own = w.project / "pyproject.toml"
    own.write_text(base)
    w.write('requires-files = ["pyproject.toml"]')
    assert merge(w, [lambda: own.write_text(ours)], [lambda: own.write_text(theirs)])
    return own


def test_an_array_that_is_no_list_of_packages_is_one_value(w):
    text = '[project]\nname = "app"\n[tool.pytest]\naddopts = ["-n", "{}"]\n'
    merge_texts(w, *map(text.format, "482"))
    assert "disagree on `tool.pytest.addopts`" in w.refuse(2, "lock")


def test_a_change_that_git_has_merged_is_no_rival(w):
    publish(w, "2", "a", "b", "c", "d", "x", "y")
    text = '[project]\nname = "app"\ndependencies = [\n"a{}",\n"b",\n"c",\n"d",\n{}]\n'
    sides = [(">=1", ""), (">=1", '"x",\n'), (">=2", '"y",\n')]
    own = merge_texts(w, *(text.format(*side) for side in sides))
    w.run("lock")
    assert tomllib.loads(own.read_text())["project"]["dependencies"] == ["a>=2", *"bcdxy"]


def test_tables_that_both_sides_add_are_kept(w):
    base = '[project]\nname = "app"\n[tool.ruff.lint]\nselect = ["E"]\n'
    own = merge_texts(w, base, base + "[tool.mypy]\na = 1\n", base + "[tool.ruff]\nb = 2\nc = 3\n")
    w.run("lock")
    ruff = {"lint": {"select": ["E"]}, "b": 2, "c": 3}
    assert tomllib.loads(own.read_text())["tool"] == {"ruff": ruff, "mypy": {"a": 1}}


@pytest.mark.parametrize("own", ["", 'requires-files = ["pyproject.toml"]\n'])
def test_one_sides_cooling_off_period_holds_for_the_others_packages(w, own):
    for name, version, year in (("aa", "1", 2020), ("new", "1", 2020), ("new", "2", 2022)):
        w.server.publish(wheel(name, version), **{"upload-time": f"{year}-01-01T00:00:00Z"})
    (w.project / "pyproject.toml").write_text('[project]\nname = "app"\ndependencies = []\n')
    w.write(own + 'requires = ["aa"]\n')
    assert merge(
        w,
        [lambda: w.write(own + 'requires = ["aa"]\nexclude-newer = "2021-01-01"\n')],
        [lambda: w.write(own + 'requires = ["aa", "new"]\n')],
    )
    w.run("lock")
    assert versions(w)["new"] == "1"


def test_a_lock_that_git_would_leave_out_is_told(w):
    git(w, "init", "-q")
    (w.project / ".gitignore").write_text("*.lock\n")
    w.write("")
    assert "wheels.lock does not exist" in w.refuse(6, "apply", "--locked")
    assert "git add -f wheels.lock" in w.run("lock")
