"""Stacks that are named and not pinned: which torch they get, and on which hosts."""

import pytest

from support.stacks import NEW_HOST, OLD_HOST, rows, server, unlabelled, versions, vision
from support.wheels import CP, PY, extension, for_numpy_1, numpys, runtime, torch, wheel
from support.world import KEY


def test_one_lock_serves_old_and_new_drivers_and_the_cpu_from_any_host(w, generations):
    w.write('requires = ["torch", "torchvision"]')
    assert "torchvision 0.25.0, not 0.29.0" in w.run("lock", *OLD_HOST)
    assert list(rows(w)) == ["", "cu12", "cpu"]
    first = w.lock.read_bytes()
    w.lock.unlink()
    w.run("apply", *NEW_HOST)
    assert w.lock.read_bytes() == first

    for host, expected in [
        (OLD_HOST, ["2.10.0", "0.25.0"]),
        (("--gpu", "none"), ["2.14.0+cpu", "0.29.0+cpu"]),
        (NEW_HOST, ["2.14.0", "0.29.0"]),
        ((), ["2.14.0", "0.29.0"]),
    ]:
        w.run("apply", "--locked", *host)
        assert versions(w, "torch", "torchvision") == expected
        assert w.imports("torch, torchvision")
    w.run("lock", "--check")
    assert not w.json("lock")["changed"]


def test_an_old_driver_gets_the_newest_torch_that_pytorchs_index_has_for_it(w, generations):
    built = torch("2.14.0", "cu126", local=True), vision("0.29.0+cu126", "==2.14.0")
    w.server.publish(*built, index="whl/cu126")
    w.write('requires = ["torchvision"]')
    w.run("apply", *OLD_HOST)
    assert versions(w, "torch", "torchvision") == ["2.14.0+cu126", "0.29.0+cu126"]


def test_torch_gives_way_to_a_dependent_and_apply_says_what_is_older(w, generations):
    w.server.publish(torch("2.15.0", "cu132"), server("1", "2.10.0", 12), server("2", "2.14.0", 13))
    w.write('requires = ["torch", "serve"]')
    w.run("apply", *NEW_HOST)
    assert versions(w, "torch", "serve") == ["2.14.0", "2"]
    assert "serve 1, not 2" in w.run("apply", "--locked", *OLD_HOST)
    assert w.python("import serve; print(serve.answer())") == "42"


def test_a_dependent_does_not_go_back_to_a_version_that_names_no_torch(w, generations):
    w.server.publish(torch("2.9.0"), wheel("serve", "0.1", requires=["torch>=2"]))
    w.server.publish(server("1", "2.9.0", 12), *(server(f"2.{n}", "2.14.0", 13) for n in range(12)))
    # The solver's own order would settle torch 2.10 first.
    w.write('requires = ["torchvision", "serve"]')
    w.server.publish(vision("0.24.0", "==2.9.0"))
    w.run("apply", *OLD_HOST)
    assert versions(w, "torch", "serve") == ["2.9.0", "1"]


def test_a_version_from_before_torch_is_no_stack_for_an_old_driver(w, generations):
    w.server.publish(wheel("serve", "0.1"), server("2", "2.14.0", 13))
    w.write('requires = ["serve"]')
    w.run("lock")
    assert "cu12" not in rows(w)
    message = w.refuse(3, "apply", *OLD_HOST)
    assert "580" in message and "serve==0.1" in message


def test_a_dependency_may_go_back_to_a_version_from_before_torch(w, generations):
    w.server.publish(wheel("serve", "0.1"), server("2", "2.14.0", 13))
    w.server.publish(wheel("app", "1", requires=["serve==0.1", "torch==2.10.0"]))
    w.server.publish(wheel("app", "2", requires=["serve==2", "torch==2.14.0"]))
    w.write('requires = ["app"]')
    w.run("apply", *OLD_HOST)
    assert versions(w, "app", "serve") == ["1", "0.1"]


def test_with_no_stack_for_the_driver_the_file_and_the_reason_are_named(w, generations):
    w.server.publish(server("2", "2.14.0", 13))
    w.write('requires = ["serve"]')
    message = w.refuse(3, "apply", *OLD_HOST)
    assert "torch-2.14.0-" in message and "CUDA 13" in message and "580" in message
    assert "there is no version" not in message and "not found" not in message


def test_adding_a_package_keeps_the_locked_torch_where_it_has_a_build_for_it(w, generations):
    w.write('requires = ["torch<2.14"]')
    w.run("lock")
    w.write('requires = ["torch", "torchvision"]')
    w.run("lock")
    assert w.locked()["torch"]["version"] == "2.10.0"
    w.run("lock", "--upgrade", "torchvision")
    assert w.locked()["torchvision"]["version"] == "0.29.0"


def test_a_lock_works_without_pytorchs_index(w, generations):
    w.server.hooks.append(lambda request: request.name.startswith("/whl") and request.reply(500))
    w.write('requires = ["torch"]')
    assert "--index pytorch=URL" in w.run("lock")
    assert list(rows(w)) == ["", "cu12"]


def test_apply_backs_off_from_a_binary_for_another_torch_and_locks_keep_to_that(w):
    w.with_torch()
    w.server.publish(unlabelled("1"), unlabelled("2", torch="2.9.0"))
    w.write(f'requires = ["ops"]\n[[row]]\nkey = "{KEY}"')
    w.run("lock")
    assert w.locked()["ops"]["version"] == "2"
    for holding in ("--locked", "--frozen"):
        assert "ops" in w.refuse(3, "apply", holding)

    assert "ops 2 -> 1" in w.run("apply")
    assert w.python("import ops; print(ops.answer())") == "42"
    (limit,) = rows(w)[""]["limit"]
    assert (limit["version"], limit["requires"]) == ("2", "torch!=2.10.*") and limit["reason"]
    w.run("lock", "--check")
    w.run("lock", "--upgrade")
    assert w.locked()["ops"]["version"] == "1"
    w.server.publish(unlabelled("3"))
    w.run("lock", "--upgrade")
    assert w.locked()["ops"]["version"] == "3"


def test_an_open_torch_moves_to_the_one_that_a_binary_is_for(w):
    w.server.publish(runtime(12), torch(), torch("2.9.0"), unlabelled("1", torch="2.9.0"))
    w.write('requires = ["ops"]')
    w.run("apply", *NEW_HOST)
    assert versions(w, "torch") == ["2.9.0"] and w.imports("ops")


def test_a_binary_for_numpy_1_gets_numpy_1(w):
    w.server.publish(*numpys(), for_numpy_1("old"))
    w.write('requires = ["old"]')
    w.run("apply")
    assert versions(w, "numpy") == ["1.26.4"] and w.imports("old")
    assert rows(w)[""]["limit"][0]["requires"] == "numpy<2"


def test_backing_off_ends_after_five_tries_and_changes_nothing(w):
    w.with_torch()
    w.server.publish(unlabelled("1"), *(unlabelled(f"2.{n}", torch="2.9.0") for n in range(7)))
    w.write(f'requires = ["ops"]\n[[row]]\nkey = "{KEY}"')
    w.refuse(3, "apply")
    output = w.run("apply", code=3)
    assert output.count("Trying other versions") == 5 and "at most 5" in output


@pytest.mark.parametrize("way", ["named", "keyed", "pinned", "host"])
def test_a_torch_newer_than_the_tables_works(w, way):
    future = torch("2.40.0", "cu130", requires=["cuda-toolkit==13.0.2"])
    w.server.publish(runtime(13), future, wheel("cuda-toolkit", "13.0.2"))
    w.server.publish(vision("0.55.0", "==2.40.0"))
    key = f"torch2.40.0+cu130-py{PY}"
    pin = w.pin(extension(torch="2.40.0", cuda=13), key)
    if way == "host":
        w.venv()
        w.pip("install", "torch")
    w.write(
        'requires = ["torchvision"]',
        {
            "named": "",
            "keyed": pin,
            "pinned": pin + w.pin(future, key),
            "host": f'[[row]]\nkey = "{key}"\ntorch = "host"\n{pin}',
        }[way],
    )
    assert w.json("apply", *NEW_HOST)["key"].startswith("torch2.40.0+cu130")
    assert w.imports("torch, torchvision" if way == "named" else "torchvision, ext")
    for command in ("check", "explain", "verify", "doctor"):
        w.run(command, *NEW_HOST)
    assert "580" in w.refuse(3, "apply", "--locked", *OLD_HOST)


@pytest.mark.parametrize("version", ["2.10.0", "2.40.0"])
def test_torchvision_follows_the_hosts_cpu_torch_to_its_folder(w, version):
    own = f"0.{int(version.split('.')[1]) + 15}.0"
    w.server.publish(torch(version, "cpu", local=True), vision(own, f"=={version}"))
    w.server.publish(vision(f"{own}+cpu", f"=={version}"), index="whl/cpu")
    row = f'[[row]]\nkey = "torch{version}+cpu-py{PY}"\n'
    w.write('requires = ["torchvision"]', row, w.pin(torch(version, "cpu", local=True)))
    w.run("lock")
    assert w.locked()["torchvision"]["version"] == f"{own}+cpu"


def test_on_aarch64_a_cuda_torch_does_not_get_pypis_cpu_torchvision(w):
    arm = f"{CP}-{CP}-manylinux_2_28_aarch64"
    w.server.publish(wheel("torch", "2.10.0", tag=arm), vision("0.25.0", "==2.10.0", tag=arm))
    cuda = wheel("torch", "2.10.0+cu128", tag=arm)
    w.server.publish(cuda, vision("0.25.0+cu128", "==2.10.0", tag=arm), index="whl/cu128")
    w.write('requires = ["torchvision"]', f'[[row]]\nkey = "{KEY}-aarch64"', w.pin(cuda))
    w.run("lock")
    assert w.locked()["torchvision"]["version"] == "0.25.0+cu128"


def test_the_old_files_that_every_folder_lists_are_not_taken(w):
    w.server.publish(runtime(12), torch())
    old = wheel("torchvision", "0.2.0", requires=["torch"])
    w.server.publish(torch("2.10.0", "cu126", local=True), old, index="whl/cu126")
    w.write(f'requires = ["torchvision"]\n[[row]]\nkey = "torch2.10.0+cu126-py{PY}"')
    assert "torchvision-0.2.0" in w.refuse(3, "lock")


def test_what_a_rocm_torch_needs_indirectly_comes_from_its_folder(w):
    w.server.publish(
        torch("2.14.0", "rocm7.14", local=True, requires=["rocm[libraries]"]),
        wheel("rocm", extras=["libraries"], requires=['rocm-sdk-core; extra == "libraries"']),
        wheel("rocm-sdk-core"),
        index="whl/rocm7.14",
    )
    w.write(f'[[row]]\nkey = "torch2.14.0+rocm7.14-py{PY}"')
    w.run("lock")
    assert w.locked()["rocm-sdk-core"]["index"] == "pytorch/rocm7.14"


def test_a_bare_torchcodec_is_the_one_for_the_rows_torch(w):
    w.with_torch()
    w.server.publish(*(wheel("torchcodec", version) for version in ("0.9.1", "0.10.0", "0.11.0")))
    w.write(f'requires = ["torchcodec"]\n[[row]]\nkey = "{KEY}"')
    w.run("lock")
    assert w.locked()["torchcodec"]["version"] == "0.10.0"
    w.write(f'requires = ["torchcodec==0.11.0"]\n[[row]]\nkey = "{KEY}"')
    assert "is for torch==2.11" in w.refuse(3, "lock")


@pytest.mark.parametrize("driver, cuda", [("470.57", "11.4"), ("510.47", "11.6")])
def test_an_old_driver_is_credited_with_its_own_cuda(w, driver, cuda):
    assert f"up to {cuda}" in w.run("probe", "--gpu", "a100", "--driver", driver)


def test_a_limit_is_named_in_a_conflict_and_lifted_by_skipping_the_check(w):
    w.server.publish(*numpys(), for_numpy_1("old"))
    w.write('requires = ["old"]')
    w.run("lock")
    for command in (["check"], ["explain"], ["apply", "--locked"]):
        assert "`provision apply` tries other versions" in w.refuse(3, *command)
    w.run("apply")
    w.write('requires = ["old", "numpy>=2"]')
    assert "numpy<2 is from its binaries" in w.refuse(3, "lock")
    w.write('requires = ["old", "numpy>=2"]\n[check]\nskip = ["old"]')
    w.run("lock")
    assert w.locked()["numpy"]["version"] == "2.2.0" and "limit" not in rows(w)[""]
