"""A project that has a pyproject.toml keeps its dependencies there."""

import re
import shutil
import tomllib

import jsonschema
import pytest

from support.prebuilt import H100, build, publish_torches
from support.projects import setup_py, write_tree
from support.wheels import PY, installed, torch, wheel
from support.world import schema

BUILT = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
LISTS = """[project]
name = "app"
version = "1.0"
dependencies = [
    "aa>=1",  # the first
    # Why we need it.
    "tool",
]

[project.optional-dependencies]
train = ["trainer"]

[dependency-groups]
lint = ["linter"]
dev = [{ include-group = "lint" }, "tester"]
"""


class Own:
    def __init__(self, w):
        self.path = w.project / "pyproject.toml"

    def __getitem__(self, name):
        return tomllib.loads(self.path.read_text())[name]

    def replace(self, old, new):
        self.path.write_text(self.path.read_text().replace(old, new))


@pytest.fixture(params=["a package", "only lists"])
def own(request, w):
    names = ("aa", "mm", "tool", "trainer", "linter", "tester", "zz")
    w.server.publish(*map(wheel, names), installed("setuptools"))
    w.is_package = request.param == "a package"
    system = BUILT if w.is_package else ""
    write_tree(w.project, {"pyproject.toml": system + LISTS, "app.py": ""})
    w.run("import")
    return Own(w)


def having(w):
    return {path.name.split("-")[0] for path in w.site.glob("*.dist-info")} - {"app"}


def test_import_copies_no_list_and_every_edit_of_the_file_counts(w, own):
    assert not re.search("aa|tool|trainer|linter|tester", w.manifest.read_text())
    w.run("apply")
    assert having(w) == {"aa", "tool", "linter", "tester"}
    assert "pyproject.toml requires `aa>=1`" in w.run("why", "aa")
    for old in ('"tool"', '"trainer"', '"linter"'):
        own.replace(old, f'{old}, "zz"')
        w.refuse(6, "lock", "--check")
        own.replace(', "zz"', "")
    own.replace("# the first", "# a comment is no change")
    w.run("apply", "--locked", "--group", "train", "--no-group", "dev")
    assert having(w) == {"aa", "tool", "trainer"}


def test_edits_go_where_the_name_is(w, own):
    manifest, text = w.manifest.read_text(), own.path.read_text()
    assert "in pyproject.toml" in w.run("add", "mm", "aa", "tool>=1")
    assert (
        '"aa>=1",  # the first\n    "mm",\n    # Why we need it.\n    "tool>=1",\n'
        in own.path.read_text()
    )
    w.run("add", "--dev", "zz")
    w.run("add", "--group", "train", "zz")
    w.run("add", "--group", "docs", "zz")
    assert own["dependency-groups"]["dev"][-1] == "zz" and own["dependency-groups"]["docs"] == [
        "zz"
    ]
    assert own["project"]["optional-dependencies"]["train"] == ["trainer", "zz"]
    w.run("remove", "--group", "docs", "zz")
    assert own["dependency-groups"]["docs"] == [] and "zz" in own["dependency-groups"]["dev"]
    w.run("remove", "zz", "mm")
    own.replace("tool>=1", "tool")
    assert own.path.read_text().startswith(text) and w.manifest.read_text() == manifest
    assert "did you mean `trainer`?" in w.refuse(2, "remove", "tool", "trainr")

    w.manifest.write_text(manifest.replace("requires = []", 'requires = ["zz"]'))
    w.run("add", "zz<9", f"linked @ {w.server.url}/linked-1.0.tar.gz")
    assert len(tomllib.loads(w.manifest.read_text())["requires"]) == 2
    assert own["project"]["dependencies"] == ["aa>=1", "tool"]


def test_an_environment_keeps_its_groups_unless_it_is_held_to_the_lock(w, own):
    main, dev = {"aa", "tool"}, {"linter", "tester"}
    for options, expected in [
        ("--no-default-groups", main),
        ("--group train", main | dev | {"trainer"}),
        ("--upgrade tool", main | dev | {"trainer"}),
        ("--no-default-groups", main | {"trainer"}),
        ("--locked", main | dev),
        ("--all-groups --no-group dev", main | {"trainer", "linter"}),
        ("--no-group train,lint", main | dev),
    ]:
        w.run("apply", *options.split())
        assert having(w) == expected, options
    assert "did you mean `train`?" in w.refuse(2, "apply", "--no-group", "trian")
    assert "tester" in w.run("export", "--format", "constraints")


def test_a_bundle_and_a_dockerfile_know_the_groups_without_the_file(w, own):
    w.run("lock")
    w.run("bundle", w.root / "bundle")
    own.path.unlink()
    w.run("apply", w.root / "bundle", "--offline", "--env", w.env, "--group", "train")
    assert having(w) == {"aa", "tool", "trainer", "linter", "tester"}
    shutil.rmtree(w.env)
    w.run("apply", "--locked", "--no-project", "--no-default-groups", "--group", "lint")
    assert having(w) == {"aa", "tool", "linter"} and w.run("run", "true") == ""
    jsonschema.validate(tomllib.loads(w.lock.read_text()), schema("lock"))
    jsonschema.validate(tomllib.loads(w.manifest.read_text()), schema("manifest"))
    lock = w.lock.read_text()
    assert "error" in w.json("apply", "--no-project", "--upgrade", code=2 if w.is_package else 6)
    assert w.lock.read_text() == lock


def test_a_group_that_cannot_be_had_stops_only_those_who_want_it(w, own, p):
    own.path.write_text(own.path.read_text() + 'pdm = ["-e ."]\nfast = ["flash-attn", "zz"]\n')
    w.run("apply")
    assert re.search(r"pyproject.toml:\d+: `-e \.` is not", w.refuse(2, "apply", "--group", "pdm"))
    hint = "provision add --prebuilt flash-attn --group fast"
    assert hint in w.refuse(3, "apply", "--group", "fast")

    publish_torches(w)
    p.put("flash-attention", build("flash-attn", "2.10"))
    w.run(*hint.split()[1:], *H100)
    # Its kernels are not for this GPU.
    t4 = ("--gpu", "t4", "--driver", "580.65")
    w.run("apply", *t4)
    assert "flash_attn" not in having(w)
    w.refuse(3, "apply", "--group", "fast", *t4)
    w.run("apply", "--group", "fast", *H100)
    assert {"flash_attn", "zz"} <= having(w)
    w.run("remove", "--group", "fast", "flash-attn")
    assert "flash" not in w.manifest.read_text() + own.path.read_text()


def test_the_project_chooses_the_python(w, own):
    def pythons():
        return [row["key"] for row in tomllib.loads(w.lock.read_text())["row"]]

    later = f"3.{int(PY[2:]) + 1}"
    own.replace('version = "1.0"', f'version = "1.0"\nrequires-python = "=={later}.*"')
    w.run("lock")
    assert pythons() == [f"py{later}"]
    assert "requires Python" in w.refuse(3, "apply", "--python", PY)
    own.replace(f"=={later}.*", f"=={PY}.*")
    w.run("lock")
    assert pythons() == [f"py{PY}"]

    own.replace(f"=={PY}.*", ">=3.9")
    w.lock.unlink()
    for spelling in (f"{later}.4\r\n", f"# ours\ncpython@{later}"):
        (w.project / ".python-version").write_text(spelling)
        w.run("lock")
        assert pythons() == [f"py{later}"]
    w.venv()
    assert f".python-version says {later}" in w.run("apply")


def test_a_lock_from_before_groups_counted_stays_fresh(w):
    w.server.publish(*map(wheel, ("aa", "tool", "linter", "tester")), installed("setuptools"))
    own = w.project / "pyproject.toml"
    write_tree(w.project, {own.name: BUILT + LISTS.split("[dependency-groups]")[0], "app.py": ""})
    w.write('editable = ["."]')
    w.run("lock")
    recent = w.lock.read_text()
    own.write_text(BUILT + LISTS)
    w.refuse(6, "lock", "--check")
    w.lock.write_text(re.sub(r"dependencies = .*\n", "", recent))
    w.run("lock", "--check")
    w.run("apply", "--locked")
    w.refuse(6, "apply", "--locked", "--dev")
    w.run("apply", "--dev")
    assert w.imports("tester")
    w.run("lock", "--check")


def test_an_editable_project_is_removed_by_its_name_and_its_lists_are_its_own(w):
    w.server.publish(wheel("tool"), installed("setuptools"))
    write_tree(
        w.project / "first", {"pyproject.toml": '[project]\nname = "Loose"\nversion = "1"\n'}
    )
    write_tree(w.project / "second", setup_py("older"))
    w.write('editable = ["first", "second"]')
    w.run("add", "tool")
    w.run("lock")
    w.run("remove", "loose", "older")
    assert tomllib.loads(w.manifest.read_text()) == {"editable": [], "requires": ["tool"]}


def test_a_torch_with_no_wheel_for_this_python_names_the_newest_that_would_do(w):
    tags = [f"cp3{minor}-cp3{minor}-manylinux_2_28_x86_64" for minor in (8, 10, 9)]
    w.server.publish(*(torch("2.1.0", "cu121", tag=tag) for tag in tags))
    for text in ('requires = ["torch==2.1.0"]', 'requires = ["torch"]'):
        w.write(text)
        assert 'python = ["3.10"]' in w.refuse(3, "lock")


def test_a_source_that_was_not_imported_never_lets_a_namesake_in(w, own):
    link = w.server.put(wheel("zz", "7"))
    own.path.write_text(
        f'{own.path.read_text()}docs = ["zz"]\n[tool.uv.sources]\nzz = {{ url = "{link}" }}\n'
    )
    w.run("apply")
    assert "zz" not in w.locked()
    assert "provision import" in w.refuse(2, "apply", "--group", "docs")
    own.replace('"tool",', '"tool", "zz",')
    assert "zz has a source" in w.run("lock", "--dry-run", code=0 if w.is_package else 2)
    w.run("import")
    w.run("lock")
    assert w.locked()["zz"]["version"] == "7"


@pytest.mark.parametrize(
    "source",
    [
        "{{ url = '{}' }}",
        "[{{ url = '{}', marker = 'sys_platform == \"linux\"' }}]",
        "{{ url = '{}', extra = 'train' }}",
    ],
)
def test_a_source_that_comes_after_the_lock_is_noticed_in_each_form(w, own, source):
    w.manifest.write_text(
        w.manifest.read_text().replace("requires = [", 'requires = ["app[train]"')
    )
    w.run("lock")
    link = w.server.put(wheel("trainer", "7"))
    text = own.path.read_text()
    own.path.write_text(f"{text}[tool.uv.sources]\ntrainer = {source.format(link)}\n")
    assert "trainer has a source" in w.run("lock", code=0 if w.is_package else 2)


def test_a_source_for_another_system_or_list_is_no_obstacle(w, own):
    sources = (
        "aa = { path = 'x', marker = 'os_name == \"nt\"' }\ntool = { path = 'x', extra = 'train' }"
    )
    own.path.write_text(f"{own.path.read_text()}[tool.uv.sources]\n{sources}\n")
    assert "has a source" not in w.run("lock")


def test_a_group_gets_its_package_once_the_source_is_gone(w, own):
    text = f'{own.path.read_text()}docs = ["zz"]\n'
    own.path.write_text(text + '[tool.uv.sources]\nzz = { path = "zz" }\n')
    w.run("lock")
    own.path.write_text(text)
    w.run("apply", "--group", "docs")
    assert w.imports("zz")


def test_an_imported_folder_that_has_only_a_setup_py_needs_no_earlier_lock(w, own):
    write_tree(w.project / "third/lib", setup_py("lib"))
    own.replace('"tool",', '"tool", "lib",')
    source = 'lib = { path = "third/lib", editable = true }'
    own.path.write_text(f"{own.path.read_text()}[tool.uv.sources]\n{source}\n")
    w.run("import")
    assert "has a source" not in w.run("lock")
    assert "lib" in w.locked()


def test_a_conflict_names_the_group_that_it_comes_from(w, own):
    own.path.write_text(own.path.read_text() + 'docs = ["aa<1"]\n')
    assert "`docs = []`" in w.refuse(3, "apply")
    w.manifest.write_text(w.manifest.read_text() + "docs = []\n")
    w.run("apply")


def test_an_extra_within_an_extra_keeps_both_markers(w, own):
    own.replace('"tool",', "\"app[train]; os_name == 'posix' or os_name == 'nt'\",")
    own.replace('["trainer"]', "[\"trainer; os_name == 'nt'\", 'zz', 'app[train]']")
    w.run("lock")
    assert "zz" in w.locked() and "trainer" not in w.locked()


def test_a_long_chain_of_groups_is_read_within_a_limit(w):
    chain = "".join(f'g{n} = [{{ include-group = "g{n + 1}" }}]\n' for n in range(5000))
    (w.project / "pyproject.toml").write_text(f"[dependency-groups]\n{chain}g5000 = []")
    w.write('requires-files = ["pyproject.toml"]')
    assert "past the limit" in w.refuse(2, "apply", "--group", "g999")


def test_a_package_goes_into_an_extra_and_uvs_option_adds_no_stranger(w, own):
    assert "--extra viz" in w.refuse(2, "add", "--optional", "viz", "zz")
    w.run("add", "--extra", "viz", "zz", "--apply")
    assert own["project"]["optional-dependencies"]["viz"] == ["zz"] and w.imports("zz")
    assert "pyproject.toml has been changed" in w.run("add", "zz>5", "--apply", code=3)


def test_a_new_extra_may_start_with_an_address_or_a_pin(w, own, p):
    publish_torches(w)
    p.put("flash-attention", build("flash-attn", "2.10"))
    w.run("add", "--extra", "viz", f"zz @ {w.server.put(wheel('zz', '7'))}", "--apply")
    assert w.imports("zz")
    w.run("add", "--extra", "fast", "flash-attn", "--apply", *H100)
    assert w.locked(1)["flash-attn"]["groups"] == ["fast"]


def test_an_extra_that_nothing_would_install_or_that_is_dynamic_is_refused(w, own):
    assert "--group dev" in w.refuse(2, "add", "--extra", "dev", "zz")
    own.replace('[project.optional-dependencies]\ntrain = ["trainer"]\n', "")
    own.replace('version = "1.0"', 'version = "1.0"\ndynamic = ["optional-dependencies"]')
    assert "dynamic" in w.refuse(2, "add", "--extra", "viz", "zz")


def test_an_extra_that_a_row_stands_for_is_applied_as_that_row(w, own):
    row = f'[[row]]\nname = "viz"\nkey = "py{PY}"\nrequires = ["app[viz]"]\n'
    w.manifest.write_text(f"{w.manifest.read_text()}\n{row}")
    own.replace('train = ["trainer"]', 'train = ["trainer"]\nviz = []')
    w.run("add", "--extra", "viz", "zz", "--apply")
    assert own["project"]["optional-dependencies"]["viz"] == ["zz"] and w.imports("zz")


@pytest.mark.parametrize("kind", ["constraint", "override"])
def test_a_limit_of_uvs_that_has_changed_is_told_and_importing_again_replaces_it(w, own, kind):
    own.path.write_text(own.path.read_text() + f'[tool.uv]\n{kind}-dependencies = ["aa<9"]\n')
    w.run("import")
    w.manifest.write_text(w.manifest.read_text().replace('"aa<9"', '"aa < 9", "zz<3"'))
    assert "differs" not in w.run("lock")
    own.replace("aa<9", "aa<10")
    assert f"in {kind}-dependencies" in w.run("lock")
    assert "aa<10 takes the place of aa<9" in w.run("import")
    assert sorted(tomllib.loads(w.manifest.read_text())[f"{kind}s"]) == ["aa<10", "zz<3"]
    assert "differs" not in w.run("lock")


def test_a_setting_of_uvs_that_was_not_imported_is_told(w, own):
    own.path.write_text(own.path.read_text() + '[tool.uv]\nexclude-newer = "7 days"\n')
    assert "differs from [tool.uv] in exclude-newer" in w.run("lock")
    w.run("import")
    assert "differs" not in w.run("lock")


def test_a_lock_without_the_stated_python_is_used_with_a_warning(w, own):
    w.run("lock")
    (w.project / ".python-version").write_text("3.8")
    for command in ("lock --check", "apply --locked"):
        assert ".python-version says 3.8" in w.run(*command.split())
    assert f"(no GPU, Python {PY})" in w.stderr
