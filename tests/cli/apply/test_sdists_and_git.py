import base64
import subprocess

import pytest

from support.projects import commit, setup_py, write_tree
from support.wheels import extension, installed, sdist, wheel
from support.world import KEY, snapshot


@pytest.fixture(autouse=True)
def index(w):
    w.with_torch()
    w.server.publish(installed("setuptools"), wheel("dep"))


def test_an_sdist_and_a_git_commit_are_built_once_against_the_rows_torch_and_bundled(w):
    sees_torch = "import torch\nopen('old.py', 'w').write(f'SAW = {torch.__version__!r}')"
    w.server.publish(sdist("old", "1.0", setup_py("old", sees_torch, "install_requires=['dep']")))
    commit(w.root / "repo", setup_py("fromgit"))
    w.write(f'requires = ["old", "fromgit @ git+file://{w.root}/repo"]', w.pin(extension(), KEY))
    assert "--no-build" in w.refuse(3, "apply", "--no-build")
    assert w.run("apply").count("Building") == 2
    assert w.python("import old, dep, fromgit; print(old.SAW)") == "2.10.0+cu128"
    commit(w.root / "repo", {"fromgit.py": "raise SystemExit(1)"})
    assert "Building" not in w.run("apply", "--locked", "--env", w.root / "second")
    w.python("import fromgit", w.root / "second")
    w.run("verify")
    assert "fromgit is from git" in w.run("export", "--format", "requirements")
    w.run("cache", "prune", "--archives")
    w.run("bundle", w.root / "bundle")
    w.run(
        "apply",
        w.root / "bundle",
        "--offline",
        "--cache-dir",
        w.root / "empty",
        env={"PROVISION_UV": "/absent"},
    )
    w.python("import old, fromgit", w.root / "bundle/.venv")


def test_a_git_token_goes_only_to_its_own_origin_and_is_not_stored(w):
    repository = w.root / "repo"
    commit(repository, setup_py("fromgit"))
    subprocess.run(["git", "update-server-info"], cwd=repository, check=True)
    (w.root / ".gitconfig").write_text("[credential]\nhelper = store\n")
    hub, elsewhere = w.another_server(), w.another_server()
    login = "Basic " + base64.b64encode(b"x-access-token:t0k3n").decode()
    for server in (hub, elsewhere):
        server.files = {
            f"/r.git/{path.relative_to(repository / '.git')}": path.read_bytes()
            for path in (repository / ".git").rglob("*")
            if path.is_file()
        }
        server.hooks.append(
            lambda request: (
                request.headers.get("Authorization") != login
                and request.reply(401, b"", {"WWW-Authenticate": 'Basic realm="git"'})
            )
        )
    w.write(f'requires = ["fromgit @ git+{hub.url}/r.git"]')
    token = {"GH_HOST": hub.url, "GH_TOKEN": "t0k3n"}
    w.refuse(5, "lock", env=token | {"GH_HOST": hub.url.replace("http:", "https:")})
    assert "t0k3n" not in w.run("lock", "-v", env=token)
    assert not (w.root / ".git-credentials").exists()
    hub.hooks.append(
        lambda request: request.reply(302, b"", {"Location": elsewhere.url + request.path})
    )
    w.refuse(5, "lock", "--upgrade", env=token)
    assert elsewhere.requests
    assert not any("Authorization" in headers for _, _, headers in elsewhere.requests)


def test_an_editable_project_is_last_and_only_its_dependencies_make_the_lock_stale(w):
    project = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n[project]\nname = "mine"\nversion = "1"\noptional-dependencies.dev = ["dep"]\n'
    write_tree(w.project, {"pyproject.toml": project, "mine.py": "X = 1"})
    w.write('editable = [".[dev]"]')
    assert w.json("apply")["installed"] == ["dep", "mine"]
    write_tree(w.project, {"mine.py": "X = 22"})
    assert w.json("apply", "--locked")["installed"] == []
    assert w.python("import mine; print(mine.X)") == "22"
    assert w.json("bundle", w.root / "bundle")["left_out"] == ["mine"]
    write_tree(w.project, {"pyproject.toml": project + 'dependencies = ["torch"]\n'})
    w.refuse(6, "apply", "--locked")
    w.run("rollback")
    assert snapshot(w.site) == {}


def test_a_requirement_that_would_compile_cuda_stops_first(w):
    w.server.publish(
        sdist(
            "flash-attn",
            "1.0",
            {"setup.py": "raise SystemExit('ran')  # CUDAExtension", "k.cu": ""},
        )
    )
    w.write('requires = ["flash-attn"]')
    message = w.refuse(3, "apply")
    assert "provision add" in message and "provision build flash-attn" in message


def test_a_failed_build_or_an_unreachable_repository_changes_nothing(w):
    w.server.publish(sdist("bad", "1.0", {"setup.py": "raise SystemExit('no such header')"}))
    w.write('requires = ["bad"]')
    assert "no such header" in w.refuse(1, "apply")
    w.write(f'requires = ["gone @ git+{w.server.url}/gone.git"]')
    assert "gone.git" in w.refuse(5, "apply")
    w.write('[build.bad]\nsource = "bad"')
    assert "no such header" in w.refuse(1, "build", "bad")


def test_a_missing_wheel_is_listed_hinted_at_and_built_on_request(w):
    write_tree(
        w.project / "source",
        setup_py(
            "mine",
            "import os, torch\nopen('mine.py', 'w').write('FLAGS = %r' % (os.environ['MODE'] + os.environ['MAX_JOBS']))",
        ),
    )
    w.write(
        f'[[row]]\nname = "gpu"\nkey = "{KEY}"\n[build.mine]\nsource = "./source"\nenv = {{ MODE = "fast" }}'
    )
    assert [
        (gap["package"], gap["row"]) for gap in w.json("build", "--missing", "--dry-run")["missing"]
    ] == [("mine", "gpu")]
    assert "provision build mine" in w.refuse(3, "apply")
    assert w.json("apply", "--build-missing")["built"] == ["mine"]
    assert w.python("import mine; print(mine.FLAGS)").removeprefix("fast").isdigit()
    assert list(w.project.glob(f"wheelhouse/mine/{KEY}*/*.whl.build.json"))
    assert w.json("build", "--missing", "--dry-run")["missing"] == []


@pytest.mark.parametrize(
    "nvcc, expected",
    [(None, "no nvcc"), ("11.8", "CUDA 11.8"), ("12.4", "cannot compile for sm_120")],
)
def test_a_cuda_build_checks_nvcc_before_fetching_torch(w, nvcc, expected):
    write_tree(w.project / "source", setup_py("mine") | {"k.cu": ""})
    w.write(f'[[row]]\nkey = "{KEY}"\n[build.mine]\nsource = "./source"')
    if nvcc:
        w.script(
            "nvcc",
            f'[ "$1" = --version ] && echo "Cuda compilation tools, release {nvcc}, V1" || echo compute_90',
        )
    assert expected in w.refuse(
        3, "build", "mine", "--gpu", "rtx5090", env={"CUDA_HOME": str(w.root)}
    )
    assert not list(w.cache.rglob("libtorch_cuda.so"))


def test_a_build_is_told_the_gpus_although_its_source_shows_no_kernels(w):
    sees = "import os\nopen('mine.py', 'w').write('SAW = %r' % os.environ['TORCH_CUDA_ARCH_LIST'])"
    write_tree(w.project / "source", setup_py("mine", sees))
    w.write(f'[[row]]\nkey = "{KEY}"\n[build.mine]\nsource = "./source"')
    w.run("build", "mine", "--gpu", "h100")
    w.run("apply", "--gpu", "h100")
    assert w.python("import mine; print(mine.SAW)") == "9.0"


def test_a_source_of_a_group_is_compiled_only_for_those_who_want_the_group(w):
    extension = "ext_modules=[__import__('setuptools').Extension('core', ['core.c'])]"
    files = setup_py("native", arguments=extension) | {"core.c": "#error not on this machine"}
    w.server.publish(sdist("native", "1.0", files))
    w.write('[groups]\nfast = ["native"]')
    w.run("apply")
    assert "not on this machine" in w.run("apply", "--group", "fast", code=1)
