"""The rows for other drivers and for the CPU, as every command meets them."""

import tomllib

import pytest

from support.stacks import NEW_HOST, NO_GPU, OLD_HOST, rows, server, versions
from support.wheels import PY, for_numpy_1, installed, numpys, torch, wheel

pytestmark = pytest.mark.usefixtures("generations")


def outage(w, folder="/whl"):
    w.server.hooks.append(lambda request: request.name.startswith(folder) and request.reply(503))


def test_an_outage_costs_a_lock_none_of_its_rows(w):
    w.server.publish(wheel("app"))
    w.write('requires = ["torch"]')
    w.run("lock")
    w.write('requires = ["torch", "app"]')
    outage(w)
    assert "503" in w.refuse(5, "lock")


@pytest.mark.parametrize("folder", ["/whl", "/whl/cpu-files"])
def test_a_cpu_row_that_could_not_be_locked_is_added_when_it_is_wanted(w, folder):
    w.write('requires = ["torch"]')
    outage(w, folder)
    w.run("apply", *NEW_HOST, "--env", w.root / "gpu")
    assert "cpu" not in rows(w)
    assert "503" in w.run("apply", *NO_GPU, "--env", w.root / "meanwhile")
    w.server.hooks.clear()
    w.run("apply", *NO_GPU)
    assert versions(w, "torch") == ["2.14.0+cpu"] and "cpu" in rows(w)


@pytest.mark.parametrize("first, second", [(NEW_HOST, OLD_HOST), (OLD_HOST, NEW_HOST)])
def test_a_back_off_reaches_the_whole_family(w, first, second):
    w.server.publish(*numpys(), for_numpy_1("old"))
    w.write('requires = ["old", "torch"]')
    w.run("apply", *first)
    w.run("lock", "--check")
    assert not w.json("lock")["changed"]
    w.run("apply", "--locked", *second)
    assert w.imports("old")


def test_another_declared_row_is_stale_until_it_keeps_to_a_limit(w):
    w.server.publish(*numpys(), for_numpy_1("old"))
    declared = '[[row]]\nname = "{}"\nkey = "{}"\n'
    w.write('requires = ["old"]', declared.format("a", "cu13"), declared.format("b", "cu12"))
    w.run("lock")
    w.run("apply", "--row", "a")
    assert "b: another row has found a limit" in w.refuse(6, "lock", "--check")
    w.run("lock")
    assert w.locked(1)["numpy"]["version"] == "1.26.4"


def test_a_wheel_for_cuda_13_is_not_fetched_for_a_cuda_12_torch(w):
    w.server.publish(torch("2.14.0", "cu126", local=True), index="whl/cu126")
    w.server.publish(needy := server("2", "2.14.0", 13))
    w.write('requires = ["serve"]')
    message = w.refuse(3, "apply", *OLD_HOST)
    assert f"{needy.file} is for CUDA 13" in message and message.count("does not fit") == 1
    assert "Fetching" not in w.stderr


def test_build_takes_a_torch_that_the_driver_can_run(w):
    w.server.publish(installed("setuptools"))
    (w.project / "src").mkdir()
    (w.project / "src/setup.py").write_text(
        "import torch, setuptools\n"
        "setuptools.setup(name='mine', version='1', py_modules=[], install_requires=['torch'])"
    )
    w.write('requires = ["torch"]\n[build.mine]\nsource = "./src"')
    w.run("build", "mine", *OLD_HOST)
    w.run("apply", *OLD_HOST)
    assert versions(w, "torch", "mine") == ["2.10.0", "1"]


@pytest.mark.parametrize(
    "text",
    [
        'requires = ["torchvision"]\noverrides = ["torch==2.14.0+cpu"]',
        'requires = ["torch"]\nconstraints = ["torch==2.14.0+cpu"]',
        'requires = ["torch"]\n[groups]\nci = ["torch==2.14.0+cpu"]',
        'requires = ["torchvision==0.29.0+cpu"]',
    ],
)
def test_a_variant_that_is_named_anywhere_is_the_only_one(w, text):
    w.write(text)
    w.run("lock")
    assert list(rows(w)) == [""] and w.locked()["torch"]["version"] == "2.14.0+cpu"
    w.run("lock", "--check")


@pytest.mark.parametrize(
    "text",
    ['overrides = ["torch==2.10.0"]', 'without = ["torch"]\n[[row]]\nkey = "torch2.10.0+cu128"'],
)
def test_torchvision_stays_paired_with_a_torch_that_is_overridden_or_left_out(w, text):
    w.write('requires = ["torchvision"]', text)
    w.run("lock")
    assert w.locked()["torchvision"]["version"] == "0.25.0"


def test_bundle_and_check_name_what_they_leave_out_and_take_it_on_request(w):
    w.write('requires = ["torch"]')
    w.run("lock")
    for command in (["check"], ["bundle", w.root / "usual"]):
        assert f"other hosts: py{PY}/cu12, py{PY}/cpu" in w.run(*command)
    assert [row["name"] for row in w.json("check", *OLD_HOST)["rows"]] == [f"py{PY}/cu12"]
    w.run("bundle", w.root / "both", "--row", f"py{PY}", "--row", "cu12")
    w.run("apply", w.root / "both", "--offline", "--cache-dir", w.root / "empty", *OLD_HOST)


def test_export_follows_the_host_unless_a_row_is_named(w):
    w.write('requires = ["torch"]')
    (w.root / "host.json").write_text(w.run("probe", "--json", *OLD_HOST))
    export = ("export", "--format", "constraints")
    assert "torch==2.10.0" in w.run(*export)
    w.run("lock")
    assert "torch==2.10.0" in w.run(*export)
    named = w.run(*export, "--row", "cu13", *OLD_HOST)
    assert "torch==2.14.0" in named and "is not for that host" in named


@pytest.mark.parametrize("locked_first", [False, True])
@pytest.mark.parametrize("host, row", [(NO_GPU, "ci"), (OLD_HOST, "old"), (NEW_HOST, "gpu")])
def test_a_declared_row_goes_before_another_rows_alternative(w, host, row, locked_first):
    keys = {"gpu": f"py{PY}", "old": "cu12", "ci": "cpu"}
    declared = (f'[[row]]\nname = "{name}"\nkey = "{key}"' for name, key in keys.items())
    w.write('requires = ["torch"]', *declared)
    if locked_first:
        w.run("lock")
    assert w.json("apply", *host)["row"] == row


def test_an_alternative_does_not_take_a_declared_rows_name(w):
    declared = f'[[row]]\nname = "a"\nkey = "py{PY}"\n[[row]]\nname = "a/cpu"\nkey = "cpu"'
    w.write('requires = ["torch"]', declared)
    w.run("lock")
    names = [row["name"] for row in tomllib.loads(w.lock.read_text())["row"]]
    assert names == ["a", "a/cu12", "a/cpu"]


@pytest.mark.parametrize("name", [f"py{PY}/cpu", "cpu"])
def test_row_names_an_alternative_that_is_not_locked_yet(w, name):
    w.write('requires = ["torch"]')
    w.run("apply", "--row", name)
    w.write('requires = ["torch", "torchvision"]')
    w.refuse(6, "apply", "--row", name, "--locked")
    w.run("apply", "--row", name)
    assert versions(w, "torchvision") == ["0.29.0+cpu"]


def test_a_group_counts_against_a_host_only_when_it_is_asked_for(w):
    w.server.publish(wheel("app"))
    w.write('requires = ["app"]\n[groups]\ngpu = ["torch"]')
    assert w.json("apply", *OLD_HOST)["row"] == f"py{PY}"
    w.run("apply", "--group", "gpu", *OLD_HOST)
    assert versions(w, "torch") == ["2.10.0"]
