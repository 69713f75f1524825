"""Other tools' projects, in the shapes that ML projects give them."""

import subprocess
import tomllib

import pytest

from support.projects import commit, setup_py, write_tree
from support.wheels import PY, extension, installed, torch, wheel
from support.world import TOOLS

PROJECT = '[project]\nname = "app"\nversion = "1"\n'
BUILT = '[build-system]\nrequires = ["setuptools"]\n'


@pytest.fixture(autouse=True)
def index(w):
    w.with_torch()
    for variant in ("cpu", "cu126"):
        w.server.publish(torch(variant=variant, local=True), index=f"whl/{variant}")
    w.server.publish(installed("setuptools"), *map(wheel, "abcd"))


def imported(w, name, text, **beside):
    """Returns the manifest, and all that was reported."""
    write_tree(w.project, {name: text.replace("SERVER", w.server.url), **beside})
    result = w.json("import", name)
    return tomllib.loads(w.manifest.read_text()), "\n".join(result["skipped"] + result["notes"])


def uv_indexes(*variants):
    table = '[[tool.uv.index]]\nname = "{0}"\nurl = "SERVER/whl/{0}"\nexplicit = true\n'
    return "".join(map(table.format, variants))


def torch_for(w, *options):
    w.run("apply", *options)
    return w.python("import torch; print(torch.__version__)")


@pytest.mark.parametrize(
    "kind, table", [("extra", "project.optional-dependencies"), ("group", "dependency-groups")]
)
def test_extras_with_a_torch_become_rows_with_their_names_and_packages(w, kind, table):
    manifest, report = imported(
        w,
        "pyproject.toml",
        f'{PROJECT}dependencies = ["a", "torch>=2"]\n[{table}]\n'
        'small = ["torch==2.10.0", "b"]\nbig = ["torch==2.10.0", "c"]\ndocs = ["d"]\n[tool.uv.sources]\n'
        f'torch = [{{index = "cpu", {kind} = "small"}}, {{index = "cu126", {kind} = "big"}}]\n'
        + uv_indexes("cpu", "cu126"),
    )
    assert [row["name"] for row in manifest["row"]] == ["big", "small"] and report == ""
    assert manifest["requires"] == [] and manifest["requires-files"] == ["pyproject.toml"]
    assert torch_for(w, "--gpu", "h100", "--group", "docs") == "2.10.0+cu126"
    assert w.imports("a, c, d") and not w.imports("b")
    assert torch_for(w, "--gpu", "none") == "2.10.0+cpu"
    assert w.imports("a, b") and not w.imports("c")
    before = w.manifest.read_text()
    w.run("import")
    assert w.manifest.read_text() == before


def test_a_source_for_another_system_makes_no_row(w):
    manifest, _ = imported(
        w,
        "pyproject.toml",
        f'{PROJECT}dependencies = ["torch==2.10.0"]\n[tool.uv.sources]\ntorch = [\n'
        "{index = 'cpu', marker = 'sys_platform != \"linux\"'},\n"
        "{index = 'cu126', marker = 'sys_platform == \"linux\"'}]\n" + uv_indexes("cpu", "cu126"),
    )
    assert manifest["requires"] == ["torch==2.10.0+cu126"] and "row" not in manifest


def test_groups_overrides_and_constraints_come_along(w):
    manifest, report = imported(
        w,
        "pyproject.toml",
        f'{PROJECT}[project.optional-dependencies]\nweb = ["a"]\nall = ["App[web]", "b"]\n'
        '[dependency-groups]\nlint = ["c"]\ndev = [{include-group = "lint"}, {include-group = "dev"}]\n'
        '[tool.uv]\ndev-dependencies = ["d"]\noverride-dependencies = ["a==1.0"]\n'
        'constraint-dependencies = ["b<2"]\nexclude-dependencies = ["e"]\nprerelease = "allow"\n',
    )
    assert manifest["groups"] == {"web": ["app[web]"], "all": ["app[all]"]}
    assert (manifest["overrides"], manifest["constraints"], manifest["without"]) == (
        ["a==1.0"],
        ["b<2"],
        ["e"],
    )
    assert "pyproject.toml:15: tool.uv.prerelease" in report
    assert w.json("apply")["installed"] == ["c", "d"]
    assert w.json("apply", "--group", "all")["installed"] == ["a", "b"]


def test_extras_that_conflict_become_rows_behind_the_plain_project(w):
    w.server.publish(wheel("a", "2.0"))
    manifest, _ = imported(
        w,
        "pyproject.toml",
        f'{PROJECT}[project.optional-dependencies]\nold = ["a==1.0"]\nnew = ["a==2.0"]\n'
        '[tool.uv]\nconflicts = [[{extra = "old"}, {extra = "new"}]]\n',
    )
    assert [row["name"] for row in manifest["row"]] == ["default", "old", "new"]
    w.run("lock")
    assert [w.locked(row).get("a", {}).get("version") for row in range(3)] == [None, "1.0", "2.0"]


@pytest.mark.parametrize(
    "allowed, pinned, expected",
    [
        (">=3.9", "", [PY]),
        (">=3.9,<3.14", "", [PY]),
        (">=3.8,<3.10", "", ["3.9"]),
        (">=3.20", "", ["3.20"]),
        ("==3.9.7", "", ["3.9"]),
        ("~=3.9.0", "", ["3.9"]),
        (">=3.9", "# ours\n3.10.4\n", ["3.10"]),
    ],
)
def test_a_range_of_pythons_gives_at_most_one(w, allowed, pinned, expected):
    text = f'{PROJECT}requires-python = "{allowed}"'
    assert "python" not in imported(w, "pyproject.toml", text, **{".python-version": pinned})[0]
    # The machine's other Pythons would go first.
    assert w.json("lock", env={"PATH": str(w.bin)})["rows"] == [f"py{each}" for each in expected]


def test_the_project_and_its_workspace_are_installed_as_editable(w):
    commit(w.root / "repo", setup_py("fromgit"))
    member = '[project]\nname = "part"\nversion = "1"\ndependencies = ["a", "fromgit"]\n'
    write_tree(w.project / "packages/part", {"pyproject.toml": member + BUILT, "part.py": ""})
    imported(
        w,
        "pyproject.toml",
        f'{PROJECT}dependencies = ["part"]\n{BUILT}[tool.setuptools]\npy-modules = ["app"]\n'
        f'[tool.uv.sources]\npart = {{workspace = true}}\nfromgit = {{git = "file://{w.root}/repo"}}\n'
        '[tool.uv.workspace]\nmembers = ["packages/*"]\n',
        **{"app.py": ""},
    )
    w.run("apply")
    assert w.imports("app, part, a, fromgit")


@pytest.mark.parametrize("lock", ["uv.lock", "pylock.toml"])
def test_the_versions_and_commits_of_the_lock_beside_it_are_kept(w, lock):
    def uv(*arguments):
        variables = w.variables | {"UV_DEFAULT_INDEX": f"{w.server.url}/simple"}
        subprocess.run([TOOLS / "uv", "-q", *arguments], cwd=w.project, env=variables, check=True)

    w.server.publish(wheel("top", requires=["a", "torch"]))
    commit(w.root / "repo", setup_py("fromgit"))
    text = f'{PROJECT}requires-python = "=={PY}.*"\ndependencies = ["top", "b", "fromgit @ git+file://{w.root}/repo"]'
    write_tree(w.project, {"pyproject.toml": text})
    uv("lock")
    if lock == "pylock.toml":
        uv("export", "-o", lock)
        (w.project / "uv.lock").unlink()
    w.server.publish(wheel("a", "2.0"), wheel("b", "2.0"), torch("2.11.0", "cu130"))
    commit(w.root / "repo", {"fromgit.py": "raise SystemExit(1)"})
    imported(w, "pyproject.toml", text)
    w.run("add", "b>=2")
    assert f"cannot keep these versions of {lock}:\n  b 1.0 → 2.0\n" in w.run("apply")
    assert (
        w.python("import a, fromgit, torch; print(a.VERSION, torch.__version__)")
        == "1.0 2.10.0+cu128"
    )
    w.run("lock", "--upgrade", "a")
    assert "cannot keep" not in w.run("lock", "--refresh") and w.locked()["a"]["version"] == "2.0"
    (w.project / lock).unlink()
    w.run("add", "c", "--apply")


@pytest.mark.parametrize("entry", ["pypi: files/a.whl", "kind: pypi\n  url: files/a.whl"])
def test_the_versions_of_a_pixi_lock_are_kept(w, entry):
    w.server.publish(wheel("a", "2.0"), wheel("b", "2.0"), wheel("c", "2.0"))
    lock = (
        "environments:\n  default:\n    packages:\n"
        "      linux-64:\n      - pypi: files/a.whl\n      - conda: files/b-1.0-py_0.conda\n"
        "      - conda: files/_mutex-0.1-main.conda\n"
        "      win-64:\n      - conda: files/c-1.0-py_0.conda\n"
        f"packages:\n- {entry}\n  name: a\n  version: '1.0'\n"
    )
    imported(
        w, "pixi.toml", '[pypi-dependencies]\na = "*"\nb = "*"\nc = "*"', **{"pixi.lock": lock}
    )
    w.run("lock")
    assert [package["version"] for package in w.locked().values()] == ["1.0", "1.0", "2.0"]


def test_lines_about_one_package_all_hold(w):
    manifest, report = imported(
        w,
        "requirements.txt",
        "a>=1\nA[x]\na<3\nb; python_version<'3.9'\nb>=1\n-c limits.txt\n",
        **{"limits.txt": "c<2\nd[x]\n"},
    )
    assert manifest["requires"] == ["a[x]>=1,<3", "b ; python_version<'3.9'", "b>=1"]
    assert manifest["constraints"] == ["c<2"] and report.startswith("limits.txt:2: d[x]")


@pytest.mark.parametrize(
    "line",
    [
        "--pre",
        "--no-binary :all:",
        "b --config-settings=x=1",
        "b --hash=md5:00",
        "b; sys_platform == 'win32'",
        "b @ file:///gone/work",
        "./gone/b-1.0-py3-none-any.whl",
        "-e ./gone",
        "-e git+https://host.invalid/b.git#egg=b",
        "hg+https://host.invalid/b#egg=b",
        "b @ https://${TOKEN}@host.invalid/b.zip",
        "-f ./gone",
        "--extra-index-url http://127.0.0.1:1/simple",
        "b=1.0",
        "flash-attn",
    ],
)
def test_a_line_that_is_not_honoured_as_it_stands_is_reported_with_its_place(w, line):
    manifest, report = imported(w, "requirements.txt", f"a\n\n{line}\n")
    assert report.startswith("requirements.txt:3: ") and "a" in manifest["requires"]


@pytest.mark.parametrize(
    "line, code",
    [
        ("b @ file:///gone/work", 2),
        ("-r gone.txt", 2),
        ("-e ./gone", 2),
        ("b --config-settings=x=1", 0),
        ("-f http://127.0.0.1:1/links.html", 0),
    ],
)
def test_requires_files_gives_the_place_of_such_a_line_too(w, line, code):
    write_tree(w.project, {"requirements.txt": f"a\n{line}\n"})
    w.write('requires-files = ["requirements.txt"]')
    assert "requirements.txt:2: " in w.run("apply", code=code)


@pytest.mark.parametrize("place", ["page", "folder"])
def test_find_links_becomes_a_source_and_its_wheels_are_pinned(w, place):
    built = extension(local="+cu126torch2.10")
    w.server.files["/links.html"] = f'<a href="{w.server.put(built)}">wheel</a>'.encode()
    (w.project / "house").mkdir()
    (w.project / "house" / built.file).write_bytes(built.data)
    address = "SERVER/links.html" if place == "page" else "house"
    manifest, report = imported(
        w, "requirements.txt", f"-f {address}\ntorch==2.10.0+cu126\next\na\n"
    )
    assert len(manifest["source"]) == 1 and list(manifest["wheels"]) == ["ext"] and report == ""
    w.run("apply")
    assert w.python("import a, ext; print(ext.answer())") == "42"


def test_an_extra_index_gets_the_names_that_it_has(w):
    w.server.publish(wheel("ours"), index="private")
    manifest, _ = imported(w, "requirements.txt", "--extra-index-url SERVER/private\na\nours\n")
    assert [index["packages"] for index in manifest["index"].values()] == [["ours"]]
    w.run("apply")
    assert w.imports("a, ours")


@pytest.mark.parametrize(
    "packages, expected",
    [
        ("pytorch::pytorch=2.10.0, pytorch-cuda=12.6", "2.10.0+cu126"),
        ("cudatoolkit=12.6.1, pytorch 2.10.*", "2.10.0+cu126"),
        ("pytorch=2.10.0=py3.11_cuda12.6_cudnn9_0", "2.10.0+cu126"),
        ("'pytorch>=2.2,<2.11', cpuonly", "2.10.0+cpu"),
        ("pytorch-gpu, cuda-version=12.9", "2.10.0+cu128"),
    ],
)
def test_a_conda_environment_gives_its_python_torch_and_pip_list(w, packages, expected):
    manifest, report = imported(
        w,
        "environment.yml",
        f"name: x\ndependencies: [python={PY}.2, {packages},\n  ffmpeg=6,\n"
        "  {pip: [a, -r more.txt,\n    --pre]}]\nvariables:\n  LEVEL: 3\n",
        **{"more.txt": "b"},
    )
    assert manifest["python"] == [PY] and manifest["env"] == {"LEVEL": "3"}
    assert "environment.yml:3: ffmpeg" in report and "environment.yml:5: --pre" in report
    assert torch_for(w) == expected and w.imports("a, b")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("dependencies:\n  - a\n - b: [", "environment.yml:3: this is not valid YAML"),
        ("services: {}", "not a conda environment"),
        ("", "not a conda environment"),
        ("[" * 10_000, "not valid YAML"),
    ],
    ids=lambda value: value[:12],
)
def test_yaml_that_is_no_conda_environment_is_refused(w, text, expected):
    write_tree(w.project, {"environment.yml": text})
    assert expected in w.refuse(2, "import")


def test_pixis_environments_become_rows_or_groups(w):
    manifest, report = imported(
        w,
        "pixi.toml",
        f'[workspace]\nplatforms = ["linux-64"]\n[dependencies]\npython = "{PY}.*"\n'
        '[pypi-dependencies]\na = "*"\n[activation.env]\nMODE = "fast"\nHERE = "$PWD"\n'
        '[feature.cuda.pypi-dependencies]\ntorch = { version = "*", index = "SERVER/whl/cu126" }\n'
        '[feature.plain.dependencies]\npytorch-cpu = "2.10.*"\n'
        '[feature.test.pypi-dependencies]\nb = "*"\n[feature.docs.pypi-dependencies]\nc = "*"\n'
        '[environments]\ndefault = ["cuda"]\nci = { features = ["plain", "test"] }\nsite = ["docs"]\n',
    )
    assert [row["name"] for row in manifest["row"]] == ["default", "ci"]
    assert manifest["groups"] == {"site": ["c"]} and manifest["env"] == {"MODE": "fast"}
    assert report.startswith("pixi.toml:9: HERE")
    assert torch_for(w, "--row", "ci") == "2.10.0+cpu" and w.imports("a, b")
    assert torch_for(w, "--gpu", "h100") == "2.10.0+cu126" and not w.imports("b")


def test_the_usual_file_is_one_that_lists_dependencies(w):
    files = {"pyproject.toml": "[tool.black]", "requirements.txt": "a", "environment.yml": ""}
    write_tree(w.project, files | {".python-version": "3.10"})
    said = w.run("import")
    assert "Importing requirements.txt" in said and "environment.yml is not read" in said
    assert tomllib.loads(w.manifest.read_text())["python"] == ["3.10"]


@pytest.mark.parametrize(
    "more, rows",
    [
        ("", ["default", "cpu"]),
        ('[tool.uv]\nconflicts = [[{extra = "cpu"}, {extra = "gpu"}]]\n', ["gpu", "cpu"]),
    ],
)
@pytest.mark.parametrize("only", ['extra = "cpu"', "marker = \"extra == 'cpu'\""])
def test_a_cpu_extra_leaves_pypis_torch_to_hosts_with_a_gpu(w, more, rows, only):
    manifest, _ = imported(
        w,
        "pyproject.toml",
        f'{PROJECT}dependencies = ["torch"]\n[project.optional-dependencies]\ncpu = ["torch"]\n'
        f'gpu = ["a"]\n{more}[tool.uv.sources]\ntorch = [{{index = "cpu", {only}}}]\n'
        + uv_indexes("cpu"),
    )
    assert [row["name"] for row in manifest["row"]] == rows
    assert torch_for(w, "--gpu", "h100") == "2.10.0+cu128"
    assert torch_for(w, "--row", "cpu") == "2.10.0+cpu"


def test_a_source_holds_for_a_package_that_only_an_override_names(w):
    text = f'{PROJECT}[tool.uv]\noverride-dependencies = ["torch==2.10.0"]\nsources.torch.index = "cpu"\n'
    _, report = imported(w, "pyproject.toml", text + uv_indexes("cpu"), **{"uv.toml": ""})
    assert "uv.toml:1" in report and torch_for(w) == "2.10.0+cpu"


def test_a_second_file_loses_no_version_of_the_first(w):
    write_tree(
        w.project, {"one.txt": "a==1.0\nb>=1\nc==1", "two.txt": "a\nb<3", "three.txt": "a\nc==2"}
    )
    w.run("import", "one.txt", "two.txt")
    assert w.json("add", "-r", "three.txt")["notes"] == ["three.txt: c==2 takes the place of c==1"]
    assert tomllib.loads(w.manifest.read_text())["requires"] == ["a==1.0", "b>=1,<3", "c==2"]


def test_condas_toolkit_does_not_bind_pips_torch(w):
    text = "dependencies:\n- cudatoolkit=11.8\n- pip: [torch==2.10.0]"
    manifest, report = imported(w, "environment.yml", text)
    assert manifest["requires"] == ["torch==2.10.0"] and "environment.yml:2: CUDA 11.8" in report


def test_a_page_of_links_gives_way_to_a_newer_wheel_on_the_index(w):
    (w.project / "house").mkdir()
    for built in (wheel("a", "0.5"), wheel("b", "0.5"), wheel("ours")):
        (w.project / "house" / built.file).write_bytes(built.data)
    assert list(imported(w, "requirements.txt", "-f house\na\nb>=1\nours")[0]["wheels"]) == ["ours"]


def test_pixis_targets_platforms_and_separate_solves_are_followed(w):
    manifest, report = imported(
        w,
        "pixi.toml",
        '[workspace]\nplatforms = ["linux-64"]\n[pypi-dependencies]\nb = "==0.1"\n'
        '[target.linux-64.pypi-dependencies]\nb = "==1.0"\n'
        '[feature.mac]\nplatforms = ["osx-arm64"]\npypi-dependencies.mlx = "*"\n'
        '[feature.old.pypi-dependencies]\na = "<2"\n[feature.new.pypi-dependencies]\na = ">=2"\n'
        '[environments]\nold = ["old"]\nnew = ["new"]\nmac = ["mac"]\n',
    )
    assert (
        manifest["requires"] == ["b==1.0"] and "groups" not in manifest and "feature mac" in report
    )
    assert [row["name"] for row in manifest["row"]] == ["default", "old", "new"]


def test_a_wheel_link_is_installed_only_where_its_marker_holds(w):
    later = f"3.{int(PY[2:]) + 1}"

    def line(name, python, tag=None):
        tag = tag or "cp{0}-cp{0}-linux_x86_64".format(python.replace(".", ""))
        link = w.server.put(wheel(name, tag=tag), python)
        return f'{link}; platform_system == "Linux" and python_version == "{python}"\n'

    lines = [line("both", PY), line("both", later), line("only", later)]
    lines += [line("pure", python, "py3-none-any") for python in (PY, later)]
    manifest, _ = imported(w, "requirements.txt", "a\n" + "".join(lines))
    assert {name: len(pins) for name, pins in manifest["wheels"].items()} == {"both": 2, "pure": 1}
    assert sorted(w.json("apply")["installed"]) == ["a", "both", "pure"]
    w.run("lock", "--python", later)
    assert "only" in w.locked(1) and "only" not in w.locked(0)


@pytest.mark.parametrize("wanted, variant", [("==2.11.0", ""), (">=2.11", ""), (">=2.9", "+cu126")])
def test_a_torch_that_an_extra_index_lacks_comes_from_pypi_as_with_pip(w, wanted, variant):
    w.server.publish(torch("2.11.0", "cu130"))
    imported(w, "requirements.txt", f"--extra-index-url SERVER/whl/cu126\ntorch{wanted}\n")
    w.run("lock")
    assert w.locked()["torch"]["version"] == ("2.10.0+cu126" if variant else "2.11.0")


def test_uvs_cooling_off_and_default_groups_are_carried_over(w):
    settings = (
        'exclude-newer = "1 week"\nexclude-newer-package = { a = false }\ndefault-groups = "all"'
    )
    text = f'{PROJECT}[dependency-groups]\nx = ["a"]\ny = ["b"]\n[tool.uv]\n{settings}'
    manifest, report = imported(w, "pyproject.toml", text)
    assert (manifest["exclude-newer"], manifest["exclude-newer-package"]) == (
        "1 week",
        {"a": False},
    )
    assert manifest["default-groups"] == ["x", "y"] and report == ""


def test_a_package_whose_source_is_skipped_never_comes_from_the_index(w):
    sources = '[tool.uv.sources]\na = { path = "not/checked/out" }'
    imported(w, "pyproject.toml", f'{PROJECT}dependencies = ["a", "b"]\n{sources}')
    assert w.json("apply")["installed"] == ["b"]
