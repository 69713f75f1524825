"""`doctor` imports, and `--fix` moves packages either way until they do."""

import pytest

from support.doctoring import found, pip_has
from support.importing import code, publish_zoo, tuner, zoo
from support.stacks import NEW_HOST, OLD_HOST, publish_generations, versions, vision
from support.waiting import wait_for_output
from support.wheels import for_numpy_1, module, native, numpys, runtime, torch, wheel
from support.world import snapshot

FIX = ("doctor", "--fix", "--yes")


@pytest.mark.parametrize("installed, mended", [("6.4", "4.2"), ("1.0", "4.2")])
def test_the_provider_moves_in_either_direction(w, installed, mended):
    publish_zoo(w, tuner(), timed=True)
    pip_has(w, tuner(), zoo(installed))
    assert found(w, code=3) == [("broken", "tuner", "import-failed")]
    assert w.json(*FIX)["fix"]["plan"] == [f"~ zoo {installed} -> {mended}"]
    assert w.imports("tuner")


def test_findings_come_first_then_the_plan_with_reasons_and_nothing_changes_unasked(w):
    publish_zoo(w, tuner())
    pip_has(w, tuner(), zoo("6.4"))
    before = snapshot(w.env)
    w.run("doctor", "--fix", code=3, prefix=["sh", "-c", 'echo n | "$@" 2>&1', "sh"])
    parts = [
        "broken: tuner",
        "~ zoo 6.4 -> 4.2",
        "because tuner 1.0 needs zoo.Mixed",
        "Carry it out?",
    ]
    assert sorted(parts, key=w.stdout.index) == parts and snapshot(w.env) == before


def test_a_repair_that_is_not_enough_is_not_called_done(w):
    publish_zoo(w, tuner())
    pip_has(w, tuner(), zoo("6.4"), code("other", "1", "1 / 0"))
    w.run(*FIX, code=3)
    assert "It is done" not in w.stdout and w.imports("tuner")
    assert "broken: other" in w.stdout.partition("This is left:")[2]


def test_a_package_that_stands_in_the_way_moves_along(w):
    loaders = code("loader", "1", "", ["zoo<5"]), code("loader", "2", "", ["zoo>=5"])
    publish_zoo(w, tuner(), *loaders)
    pip_has(w, tuner(), zoo("6.4"), loaders[1])
    assert w.json(*FIX)["fix"]["plan"] == ["~ loader 2 -> 1", "~ zoo 6.4 -> 4.2"]


def test_a_provider_that_the_index_lacks_is_not_replaced_by_a_namesake(w):
    publish_zoo(w, tuner())
    pip_has(w, tuner(), zoo("77.0"))
    assert w.json(*FIX, code=3)["fix"]["plan"] == []


def test_what_the_binaries_show_is_printed_before_the_imports_end(w):
    gate = w.root / "gate"
    waits = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    pip_has(w, code("slow", "1", waits, ["absent"]))

    def read_then_open(process):
        wait_for_output(process, process.stdout.fileno(), "requires absent")
        gate.touch()

    w.run("doctor", meanwhile=read_then_open)


def test_no_import_runs_nothing_of_a_package(w):
    witness = w.root / "ran"
    pip_has(w, wheel("a", files={"a.pth": f"import os; os.mkdir({str(witness)!r})\n", "a.py": ""}))
    w.run("doctor", "--no-import")
    assert not witness.exists()
    assert w.stdout.splitlines()[-1] == "No package was imported, because of --no-import"


def test_where_numpy_is_held_at_2_the_package_moves(w):
    newer = native("a", module("core"), version="2.0", requires=["numpy"])
    w.server.publish(*numpys(), for_numpy_1("a"), newer)
    pip_has(w, for_numpy_1("a"), numpys()[1], wheel("holder", requires=["numpy>=2"]))
    assert w.json(*FIX)["fix"]["plan"] == ["~ a 1.0 -> 2.0"] and w.imports("a")


def test_a_torch_that_the_driver_cannot_run_goes_back_and_the_rest_stays(w):
    publish_generations(w)
    pip_has(w, torch("2.14.0", "cu130"), runtime(13), vision("0.25.0", "==2.10.0"))
    w.run(*FIX, *OLD_HOST)
    assert versions(w, "torch", "torchvision") == ["2.10.0", "0.25.0"] and w.imports("torch")


def test_a_cpu_torch_on_a_gpu_host_becomes_the_same_version_for_cuda(w):
    publish_generations(w)
    pip_has(w, torch("2.10.0", "cpu", local=True))
    w.run(*FIX, *NEW_HOST)
    assert w.python("import torch; print(torch.__version__)") == "2.10.0+cu128"


def test_the_gpu_edition_is_restored_over_the_cpu_one(w):
    gpu, cpu = (
        wheel(name, files={"onnxruntime/__init__.py": f"EDITION = {name!r}"})
        for name in ("onnxruntime-gpu", "onnxruntime")
    )
    w.server.publish(gpu, cpu)
    pip_has(w, gpu)
    pip_has(w, cpu)
    assert found(w, *NEW_HOST, code=3) == [("broken", "onnxruntime-gpu", "overwritten")]
    w.run(*FIX, *NEW_HOST)
    assert w.python("import onnxruntime; print(onnxruntime.EDITION)") == "onnxruntime-gpu"


def test_a_repair_breaks_nothing_that_works_however_indirect(w):
    zoos = code("zoo", "1.0", "Mixed = 1"), code("zoo", "2.0", "New = 1")
    others = (
        tuner(),
        code("good", "1", "from zoo import New", ["zoo"]),
        code("cli", "1", "", ["good"]),
    )
    w.server.publish(*zoos, *others)
    pip_has(w, zoos[1], *others)
    (w.site / "good-1.dist-info/REQUESTED").unlink()
    assert w.json(*FIX, code=3)["fix"]["plan"] == [] and w.imports("good")


def test_the_manifest_says_what_is_imported_and_what_a_repair_may_take(w):
    publish_zoo(w, tuner(), code("cli", "1", "", ["tuner"]))
    manifest = 'requires = ["tuner", "cli"]\nconstraints = ["zoo!=4.2"]'
    w.write(manifest, '[check]\nskip = ["tuner"]')
    w.run("apply")
    assert found(w) == []
    w.write(manifest)
    assert w.json(*FIX)["fix"]["plan"] == ["~ zoo 6.4 -> 4.1"]
