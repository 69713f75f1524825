"""Working in a project from day to day: running, editing, and what each command then says."""

import os
import pty
import re
import subprocess
import termios
import tomllib

import pytest

from support.projects import setup_py, write_tree
from support.stored import commands_in
from support.wheels import NATIVE, PY, extension, installed, sdist, torch, wheel
from support.world import BINARY, KEY

TWO_ROWS = f'[[row]]\nname = "gpu"\nkey = "{KEY}"\n[[row]]\nname = "cpu"\nkey = "torch2.10.0+cpu"\n'


def manifest(w):
    return tomllib.loads(w.manifest.read_text())


def with_two_rows(w, top=""):
    w.with_torch()
    w.server.publish(torch(variant="cpu", local=True), index="whl/cpu")
    w.server.publish(wheel("a"), wheel("b"))
    w.write(top, TWO_ROWS)


def in_terminal(w, *arguments):
    """What a terminal of 80 columns is sent, with no colours."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    process = subprocess.Popen(
        [BINARY, *arguments], cwd=w.project, env=w.variables, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    sent = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):
        while True:
            sent += terminal.read(4096)
    process.wait()
    return re.sub(r"\x1b\[[0-9;]*[mK]", "", sent.decode())


@pytest.mark.parametrize("before", [[], ["--"], ["-q"], ["--env", ".venv"], ["--env=.venv", "--"]])
def test_all_that_follows_the_command_is_its_own(w, before):
    w.write("")
    w.run("apply")
    own = ["--gpu", "h100", "-v", "--json", "--", "--help", "--upgrade", "run", ""]
    w.run("run", *before, "python", "-c", "import sys; print(sys.argv[1:])", *own)
    assert w.stdout == f"{own}\n"


def test_the_manifest_is_found_from_a_subfolder_and_named(w):
    w.server.publish(wheel("a"))
    w.write("")
    deep = w.project / "src/deep"
    deep.mkdir(parents=True)
    assert "Using ../../wheels.toml" in w.run("add", "a", cwd=deep)
    w.run("apply", cwd=deep)
    w.run("run", "python", "-c", "import a, os; print(os.getcwd())", cwd=deep)
    assert w.stdout.strip() == str(deep) and not list(deep.iterdir())
    w.run("init", cwd=deep)
    assert (deep / "wheels.toml").exists()


def test_the_search_ends_at_the_root_of_the_repository(w):
    w.write("")
    (w.project / "other/.git").mkdir(parents=True)
    (w.project / "other/src").mkdir()
    assert "does not exist" in w.run("apply", cwd=w.project / "other/src", code=2)


@pytest.mark.parametrize("network", [[], ["--offline"], ["--index-url", "http://127.0.0.1:1/s"]])
@pytest.mark.parametrize(
    "typed, meant", [("tranformers", "transformers"), ("cv2", "opencv-python")]
)
def test_a_mistyped_name_is_added_with_the_likely_one(w, network, typed, meant):
    assert f"did you mean `{meant}`?" in w.json("add", typed, *network)["warnings"][0]
    assert manifest(w)["requires"] == [typed]


def test_only_a_name_that_the_index_lacks_gets_a_warning(w):
    w.server.publish(wheel("ruamel-yaml"))
    assert w.json("add", "ruamel.yaml", "qqqq")["warnings"] == ["the index has no package `qqqq`"]
    assert w.json("add", "zzzz", "--offline")["warnings"] == []


def test_files_are_added_as_what_they_are(w):
    archive = sdist("old", "1.0", setup_py("old"))
    w.server.publish(installed("setuptools"), wheel("a"), wheel("b"))
    write_tree(w.project, {"requirements.txt": "a\n", "more.in": "b\n"})
    write_tree(w.project / "mine", setup_py("mine"))
    (w.project / archive.file).write_bytes(archive.data)
    w.run("add", "requirements.txt", archive.file, "-r", "more.in", "-e", "mine", "--apply")
    assert w.imports("a, b, old, mine")
    for missing in ("gone.txt", "gone-1.0.tar.gz"):
        assert "does not exist" in w.refuse(2, "add", missing)
    assert "not a folder with a Python project" in w.refuse(2, "add", "-e", "gone")
    w.run("remove", "./mine")
    assert manifest(w)["editable"] == []


@pytest.mark.parametrize(
    "start",
    ["", "[groups]\n", '[groups]\nDev = ["x"]  # ours\n', 'groups = { b = "x" }', "groups.b = []"],
)
def test_requirements_go_into_a_group_however_the_groups_are_written(w, start):
    w.write(start)
    w.run("add", "--dev", "a>=1", "--offline")
    w.run("add", "--group", "dev", "a>=2", "c", "--offline")
    groups = {name.lower(): group for name, group in manifest(w)["groups"].items()}
    assert groups["dev"][-2:] == ["a>=2", "c"] and "requires" not in manifest(w)


def test_a_row_or_a_group_alone_gets_what_is_added_to_it(w):
    with_two_rows(w)
    w.run("add", "--row", "gpu", "a", w.server.put(extension(local="+cu12torch2.10")))
    w.run("add", "--dev", "b")
    w.run("apply", "--row", "cpu", "--dev")
    assert w.imports("b") and not w.imports("a") and not w.imports("ext")
    w.run("apply", "--row", "gpu", "--no-group", "dev")
    assert w.imports("a, ext") and not w.imports("b")
    assert "did you mean `gpu`" in w.refuse(2, "add", "--row", "gpuu", "a")
    w.run("add", "--dev", w.server.put(wheel("c")))
    assert "c" not in w.json("apply", "--row", "gpu")["installed"]
    assert w.json("apply", "--row", "gpu", "--dev")["installed"] == ["c", "b"]
    assert "has no requirement on a" in w.refuse(2, "remove", "--dev", "a")
    w.run("add", "a", env={"PROVISION_ROW": "cpu", "PROVISION_GROUP": "dev"})
    w.run("remove", "--row", "gpu", "a")
    assert manifest(w)["requires"] == ["a"] and manifest(w)["row"][0]["requires"] == []


def test_a_name_is_pinned_for_one_row_and_the_others_go_without(w):
    with_two_rows(w, '[source.ours]\nurl = "wheelhouse"')
    built = extension(local="+cu12torch2.10", tag=NATIVE)
    (w.project / "wheelhouse").mkdir()
    (w.project / "wheelhouse" / built.file).write_bytes(built.data)
    w.run("add", "--row", "gpu", "ext")
    assert [row.get("without") for row in manifest(w)["row"]] == [None, ["ext"]]
    w.run("apply", "--row", "gpu")
    assert w.imports("ext")


@pytest.mark.parametrize(
    "broken, item",
    [
        ('requires = ["keep", "bad>>=1"]', "bad"),
        ('requires = ["keep", "two words"]', "two words"),
        ('requires = ["keep"]\n[groups]\ndev = ["bad=1"]', "bad"),
        ('requires = ["keep"]\n[wheels]\nBad = "1.0"', "bad"),
        (
            'requires = ["keep"]\n[[wheels.bad]]\nurl = "http://127.0.0.1/b.whl"\nsha256 = "1"',
            "bad",
        ),
    ],
)
def test_what_makes_a_manifest_invalid_can_be_removed(w, broken, item):
    w.write("# ours", broken)
    assert "wheels.toml:" in w.refuse(2, "remove", "keep")
    w.run("remove", item)
    assert w.manifest.read_text().startswith('# ours\nrequires = ["keep"]')
    w.run("remove", "keep")


def test_other_tools_words_lead_to_the_right_command(w):
    w.server.publish(wheel("a"))
    w.write('requires = ["a"]')
    assert w.json("sync")["installed"] == ["a"]
    assert "Nothing to do" in w.run("install", "--locked")
    assert "provision add 'b>=1' --apply" in w.run("install", "b>=1", code=2)
    assert "provision add -r r.txt" in w.refuse(2, "install", "-r", "r.txt")
    assert "provision remove" in w.refuse(2, "uninstall", "a")
    assert w.run("help", "sync") == w.run("apply", "--help")
    for words in (["nonsense", "--help"], ["help", "nonsense"]):
        assert "unknown command `nonsense`" in w.run(*words, code=2)


def test_help_starts_with_the_commands_and_fits_80_columns(w):
    overview = w.run("help")
    assert "  init " in overview.splitlines()[5]
    texts = [overview, *(w.run("help", command) for command in commands_in(overview))]
    assert len(texts) > 25 and sum("--connections-per-file" in text for text in texts) == 1
    assert [line for text in texts for line in text.splitlines() if len(line) > 80] == []


def test_a_terminal_gets_no_line_wider_than_itself(w):
    with_two_rows(w, 'requires = ["a"]')
    for words in (
        ["lock"],
        ["matrix"],
        ["apply", "--row", "gpu"],
        ["explain"],
        ["add", "--row=x", "a"],
    ):
        lines = in_terminal(w, *words).splitlines()
        # A path is never broken.
        assert lines and all(len(line) <= 80 or str(w.root) in line for line in lines), lines


def test_changes_are_shown_with_versions_torch_and_pins_first(w):
    w.with_torch()
    w.server.publish(torch("2.11.0", "cu130"), wheel("a"), wheel("a", "2.0"), wheel("b"))
    w.server.publish(installed("setuptools"), sdist("old", "1.0", setup_py("old")))
    w.write('requires = ["a==1.0", "b", "torch==2.10.0"]', w.pin(wheel("pin")))
    assert "needs at least driver 525" in w.run("lock")
    w.run("apply")
    w.write('requires = ["a==2.0", "old", "torch==2.11.0"]', w.pin(wheel("pin", "3.0")))
    forward = "  ~ torch 2.10.0 → 2.11.0\n  ~ pin 1.0 → 3.0\n  ~ a 1.0 → 2.0\n  - b 1.0\n"
    locked = w.run("lock")
    assert forward in locked and "+ old 1.0 (built from source)" in locked
    assert "the oldest driver that runs it: 525 → 580" in locked and "no longer for V100" in locked
    assert w.json("apply", "--dry-run")["versions"][0] == {
        "name": "torch",
        "from": "2.10.0",
        "to": "2.11.0",
    }
    assert forward in w.run("apply")
    back = "  ~ torch 2.11.0 → 2.10.0\n  ~ pin 3.0 → 1.0\n  ~ a 2.0 → 1.0\n  + b 1.0\n"
    assert back in w.run("rollback")


def test_apply_names_the_rows_that_it_leaves_stale(w):
    with_two_rows(w)
    w.run("lock")
    w.run("add", "a")
    assert "still stale for cpu" in " ".join(w.json("apply", "--gpu", "h100")["warnings"])
    w.run("lock")
    assert "stale" not in w.run("apply", "--gpu", "h100")


def test_run_says_when_the_environment_is_behind(w):
    w.server.publish(wheel("a"), wheel("b"))
    w.write('requires = ["a"]')
    w.run("apply")
    assert w.run("run", "true") == ""
    w.run("add", "b")
    assert "wheels.toml has changed" in w.run("run", "true")
    w.run("lock")
    assert "differs from wheels.lock in b" in w.run("run", "true")
    w.run("apply")
    assert w.run("run", "true") == ""
    w.write("requires = [")
    assert "cannot be compared" in w.run("run", "true")


ODD = '=it\'s $HOME `id` \\ "__PREFIX__"\n; ~ é'


def with_variables(w):
    odd = ODD.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    row = f'[[row]]\nkey = "py{PY}"\nenv = {{ LEVEL = 2 }}'
    w.write(f'[env]\nODD = "{odd}"\nLEVEL = 1\nWAS = "new"', row)


@pytest.mark.parametrize("shell", ["dash", "bash", "zsh"])
@pytest.mark.parametrize("maker", ["provision", "venv"])
def test_variables_are_set_as_text_and_put_back(w, shell, maker):
    if maker == "venv":
        w.venv()
    with_variables(w)
    w.run("apply")
    show = 'printf "%s|" "${ODD-unset}" "${LEVEL-unset}" "$WAS"'
    script = f"set -u; . .venv/bin/activate; sh -c '{show}'; deactivate; sh -c '{show}'"
    variables = w.variables | {"WAS": "old"}
    shown = subprocess.check_output([shell, "-c", script], cwd=w.project, env=variables, text=True)
    assert shown == f"{ODD}|2|new|unset|unset|old|"
    assert w.run("run", "sh", "-c", show) == f"{ODD}|2|new|"


def test_fish_sets_them_as_text_and_puts_them_back(w):
    with_variables(w)
    w.run("apply")
    activate = "source .venv/bin/activate.fish"
    show = "printenv ODD LEVEL WAS VIRTUAL_ENV"
    script = f"{activate}; {activate}; {show}; deactivate; {show}; printenv PATH"
    variables = w.variables | {"WAS": "old"}
    command = ["fish", "--no-config", "-c", script]
    shown = subprocess.check_output(command, cwd=w.project, env=variables, text=True)
    assert shown == f"{ODD}\n2\nnew\n{w.env}\nold\n{variables['PATH']}\n"


def test_variables_do_not_make_the_lock_stale_and_go_when_they_are_removed(w):
    w.write(f'[[row]]\nkey = "py{PY}"')
    w.run("apply")
    plain = (w.env / "bin/activate").read_text()
    with_variables(w)
    assert w.run("run", "printenv", "LEVEL") == "2\n"
    w.run("apply", "--locked")
    assert "LEVEL" in (w.env / "bin/activate").read_text()
    w.write(f'[[row]]\nkey = "py{PY}"')
    assert "written anew" not in w.run("apply", "--locked")
    assert (w.env / "bin/activate").read_text() == plain


@pytest.mark.parametrize(
    "field",
    ['PATH = "/x"', '"A B" = "1"', '1A = "1"', "A = true", 'A = "\\u0000"', 'requires = ["a"]'],
)
def test_a_variable_that_cannot_be_set_is_refused_with_its_line(w, field):
    w.write("[env]", field)
    assert "wheels.toml:2:" in w.refuse(2, "apply")


def test_an_edit_that_is_applied_keeps_the_installed_groups(w):
    w.server.publish(wheel("a"), wheel("b"))
    w.run("add", "--dev", "a", "--apply")
    w.run("add", "b", "--apply")
    assert w.imports("a, b")
    w.run("remove", "b", "--apply")
    assert w.imports("a") and not w.imports("b")


def test_a_pin_for_one_row_leaves_the_index_package_to_the_others(w):
    with_two_rows(w, 'requires = ["a"]')
    w.run("add", "--row", "gpu", w.server.put(wheel("a", "5.0")))
    w.run("lock")
    assert [w.locked(row)["a"]["version"] for row in (0, 1)] == ["5.0", "1.0"]
    assert "goes without" in w.refuse(2, "add", "--row", "cpu", w.server.put(wheel("a", "6.0")))


def test_a_constraint_goes_only_once_nothing_else_has_its_name(w):
    w.write('requires = ["a"]\nconstraints = ["a<2"]\n[groups]\ndev = ["a=1"]')
    for words, left in [(["--dev"], (["a"], ["a<2"])), ([], ([], ["a<2"])), ([], ([], []))]:
        w.run("remove", "a", *words)
        assert (manifest(w)["requires"], manifest(w)["constraints"]) == left


def test_doctor_examines_the_projects_environment_from_a_subfolder(w):
    w.write("")
    w.run("apply")
    (w.project / "sub").mkdir()
    assert w.json("doctor", cwd=w.project / "sub")["env"] == str(w.env)
