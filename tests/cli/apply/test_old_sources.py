"""Source packages that say too little of their builds, or too much."""

import io
import zipfile

import pytest

from support.projects import commit, setup_py, write_tree
from support.stacks import NEW_HOST
from support.wheels import Wheel, installed, sdist, wheel
from support.world import KEY

NVCC = (
    "import os, subprocess\n# CUDAExtension\ndef nvcc(): subprocess.run([%s, 'k.cu'], check=True)\n"
)
FROM_HOME = "os.environ['CUDA_HOME'] + '/bin/nvcc'"


@pytest.fixture(autouse=True)
def index(w):
    w.with_torch()
    w.server.publish(installed("setuptools"))


def test_kernels_that_are_off_by_default_are_no_reason_to_refuse(w):
    code = NVCC % FROM_HOME + "if os.getenv('WITH_KERNELS'): nvcc()"
    w.server.publish(sdist("upscale", "1.0", setup_py("upscale", code)))
    w.write('requires = ["upscale"]')
    w.run("apply", *NEW_HOST)
    w.python("import upscale")


def test_a_build_that_only_asks_for_the_version_of_nvcc_gets_an_answer(w):
    code = NVCC % FROM_HOME + f"subprocess.run([{FROM_HOME}, '-V'], check=True)"
    w.server.publish(sdist("upscale", "1.0", setup_py("upscale", code)))
    w.write('requires = ["upscale"]')
    w.run("apply", *NEW_HOST)
    w.python("import upscale")


@pytest.mark.parametrize("program", [FROM_HOME, "'nvcc'"])
@pytest.mark.parametrize(
    "call",
    ["nvcc()", "try: nvcc()\nexcept Exception: pass", "if os.getenv('FORCE_CUDA') == '1': nvcc()"],
)
def test_a_build_that_reaches_for_nvcc_is_stopped_there(w, program, call):
    w.script("nvcc", f"touch {w.root}/compiled")
    w.server.publish(sdist("ops", "1.0", setup_py("ops", NVCC % program + call)))
    w.write('requires = ["ops"]')
    assert "would start a CUDA compile" in w.refuse(3, "lock")
    assert not (w.root / "compiled").exists()


def test_a_build_gets_what_it_imports_without_asking_and_the_lock_records_that(w):
    w.server.publish(wheel("six"), wheel("numpy"))
    w.server.publish(sdist("old", "1.0", setup_py("old", "import six, numpy")))
    w.write('requires = ["old"]')
    w.run("lock")
    assert {tool["name"] for tool in w.locked()["old"]["build"]} == {"setuptools", "six", "numpy"}
    assert "again" not in w.run("apply", "--locked", "--cache-dir", w.root / "empty")
    w.python("import old")


def test_any_other_module_is_named_with_the_table_to_write(w):
    w.server.publish(sdist("old", "1.0", setup_py("old", "import helper.sub")), wheel("helper"))
    w.write('requires = ["old"]')
    error = w.refuse(1, "lock")
    assert "imports `helper`" in error and "[build.old]" in error


def test_an_editable_project_is_built_only_by_apply_and_is_told_the_gpu(w):
    code = f"""import os, sys
if "editable_wheel" in sys.argv:
    open("{w.root}/built", "w").write(os.environ["TORCH_CUDA_ARCH_LIST"])"""
    write_tree(w.project / "app", setup_py("app", code, "install_requires=['torch']"))
    w.write(f'editable = ["app"]\n[[row]]\nkey = "{KEY}"')
    w.run("lock")
    assert w.locked()["app"]["needs"] == ["torch"] and not (w.root / "built").exists()
    w.run("apply", *NEW_HOST)
    assert (w.root / "built").read_text() == "9.0"


def test_add_names_an_archive_or_a_repository_by_its_metadata(w):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in setup_py("embed").items():
            archive.writestr(f"Project-0123abcd/{path}", text)
    link = w.server.put(Wheel("embed", "0123abcd.zip", buffer.getvalue()))
    commit(w.root / "Repo", setup_py("inside"))
    w.run("init")
    w.run("add", link, f"git+file://{w.root}/Repo")
    assert f"embed @ {link}" in w.manifest.read_text()
    w.run("apply")
    w.python("import embed, inside")


@pytest.mark.parametrize("way", ["import", "requires-files"])
def test_a_requirements_file_may_give_any_source_by_its_address_alone(w, way):
    packed = sdist("repository", "main", setup_py("embed"))
    link = w.server.put(Wheel("embed", "0c1f2e3.tar.gz", packed.data), "archive")
    commit(w.root / "Some-Repo", setup_py("other"))
    write_tree(w.project / "submodules/knn", setup_py("knn"))
    lines = f"{link}\ngit+file://{w.root}/Some-Repo\nsubmodules/knn\n"
    (w.project / "requirements.txt").write_text(lines)
    if way == "import":
        w.run("import", "requirements.txt")
        assert f"embed @ {link}" in w.manifest.read_text()
    else:
        w.write('requires-files = ["requirements.txt"]')
    w.run("apply")
    w.python("import embed, other, knn")

    first = w.locked()["other"]["commit"]
    commit(w.root / "Some-Repo", {"README": ""})
    w.manifest.write_text('constraints = ["six"]\n' + w.manifest.read_text())
    w.run("lock")
    assert w.locked()["other"]["commit"] == first
