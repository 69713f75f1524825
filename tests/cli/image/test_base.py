"""Reading a base, locking it, and checking a row against it."""

import json
import platform
import subprocess
import sysconfig
import tarfile
import tomllib
from pathlib import Path

import jsonschema
import pytest

from support import images
from support.images import LIBRARIES, Image, Layout, entry, link, tar, write_base
from support.stacks import NEW_HOST
from support.toolkits import toolkit_wheels
from support.wheels import PY, extension, library, module, native, needing, wheel
from support.world import KEY, schema, snapshot

OPENGL = {f"{LIBRARIES}/libGL.so.1": library(soname="libGL.so.1")}


def make(w, *options, **more):
    return w.json("image", f"oci:{w.root}/out", *options, **more)


def refusal(w, code, *options):
    message = w.refuse(code, "image", "app.tar", *options)
    assert str(w.cache) not in message
    return message


@pytest.fixture
def needs_opengl(w, base):
    viewer = native("viewer", module("core", links=(needing("libGL.so.1"),)))
    w.server.publish(viewer, wheel("app", requires=["viewer"]))
    w.write('requires = ["app"]')


def test_a_library_that_the_base_lacks_is_refused_with_its_package(w, needs_opengl):
    (w.root / "libs").mkdir()
    (w.root / "libs/libGL.so.1").write_bytes(library(soname="libGL.so.1"))
    w.variables["LD_LIBRARY_PATH"] = str(w.root / "libs")
    message = refusal(w, 3)
    assert "nor in the base image" in message and "apt-get install libgl1" in message
    assert not make(w, "--skip-check", "viewer")["findings"]


def test_one_refusal_names_all_the_packages_and_copies_of_the_libraries_do_too(w, base):
    links = needing("libxcb.so.1"), needing("libGL.so.1")
    w.server.publish(native("viewer", module("core", links=links)))
    w.write('requires = ["viewer"]')
    assert "`apt-get install libxcb1 libgl1`" in refusal(w, 3)
    (w.project / "libs").mkdir()
    for name, data in links:
        (w.project / f"libs/{name}.0").write_bytes(data)
        (w.project / f"libs/{name}").symlink_to(f"{name}.0")
    w.write('requires = ["viewer"]\n[image]\ncopy = { libs = "/lib" }')
    make(w)
    Image.in_folder(w.root / "out").unpack(w.root / "root").run("python", "-c", "import viewer")


def test_a_layer_whose_last_file_is_not_padded_is_read(w, small):
    layout = Layout(w.root / "base")
    layout.tag(layout.image([images.glibc_layer(), images.python_layer(), tar({"f": "abc"})[:515]]))
    make(w)
    assert next(w.cache.glob("v1/bases/*/root/f")).read_text() == "abc"


@pytest.mark.parametrize(
    ("layers", "variables", "works"),
    [
        ([OPENGL], [], True),
        ([OPENGL, {f"lib/{LIBRARIES[8:]}/.wh.libGL.so.1": ""}], [], False),
        ([{"gl/libGL.so.1": library()}], ["LD_LIBRARY_PATH=/gl"], True),
        ([{"gl/libGL.so.1": library()}, {"gl/.wh..wh..opq": ""}], ["LD_LIBRARY_PATH=/gl"], False),
        (
            [{"gl/x": ""}, {"gl/libGL.so.1": library(), "gl/.wh..wh..opq": ""}],
            ["LD_LIBRARY_PATH=/gl"],
            True,
        ),
        ([{"gl/1": library(), "usr/lib/libGL.so.1": link("/lib/../../gl/1")}], [], True),
        (
            [{"gl/1": library(), "usr/lib/libGL.so.1": entry(tarfile.LNKTYPE, linkname="gl/1")}],
            [],
            True,
        ),
        ([{"usr/lib/libGL.so.1": link(f"/{LIBRARIES}/libcurl.so.4")}], [], False),
        ([{"usr/lib/libGL.so.1": link("libGL.so.1")}], [], False),
    ],
    ids=[
        "there",
        "deleted",
        "on its path",
        "hidden",
        "spared",
        "linked",
        "hard",
        "only here",
        "circle",
    ],
)
def test_the_verdict_is_that_of_the_files_a_container_sees(
    w, needs_opengl, layers, variables, works
):
    write_base(w.root / "base", *layers, Env=variables)
    w.run("image", "app.tar", "--no-compile-bytecode", code=0 if works else 3)


def test_its_glibc_decides_and_one_with_none_is_refused(w, base):
    w.server.publish(wheel("new", tag=f"py3-none-manylinux_2_35_{platform.machine()}"))
    w.write('requires = ["new"]\nglibc = "2.35"')
    old = library(soname="libc.so.6", versions="GLIBC_2.31 { global: *; };")
    write_base(w.root / "base", {f"{LIBRARIES}/libc.so.6": old})
    message = refusal(w, 3)
    assert "2.35" in message and "2.31" in message
    write_base(w.root / "base", {f"{LIBRARIES}/.wh.libc.so.6": ""})
    assert "not Alpine" in refusal(w, 3)


def test_what_compiles_at_first_use_needs_the_bases_own_compiler(w, base, toolkits):
    w.server.publish(*toolkit_wheels("13.0", newest_gcc=14))
    w.write('requires = ["flashinfer-python"]\n[[row]]\nkey = "cu13"')
    assert "apt-get install g++" in refusal(w, 3)
    compiler = {"usr/bin/gcc-99": "", "usr/bin/gcc": link("gcc-99"), "usr/bin/c++": ""}
    write_base(w.root / "base", compiler)
    assert "not the base image's 99" in refusal(w, 3, *NEW_HOST)
    compiler = {"usr/bin/gcc": "", "usr/bin/c++": "", "usr/lib/gcc/linux/12/cc1": ""}
    write_base(w.root / "base", compiler)
    assert f"python{PY}-dev" in refusal(w, 3, *NEW_HOST)
    write_base(w.root / "base", compiler, {f"usr/include/python{PY}/Python.h": ""})
    assert not make(w, *NEW_HOST)["findings"]


def test_this_machines_gpu_plays_no_part(w, base):
    w.with_torch()
    w.write(w.pin(extension(), KEY))
    del w.variables["PROVISION_HOST"]
    w.script("nvidia-smi", f"touch {w.root}/asked")
    assert "no GPU was checked" in make(w)["warnings"][-1] and not (w.root / "asked").exists()
    assert "sm_120" in refusal(w, 3, "--gpu", "sm120")


def test_a_base_with_no_whole_python_gets_a_managed_one(w, small):
    write_base(w.root / "base", {f"usr/lib/python{PY}/.wh.asyncio": ""})
    w.write(f'requires = ["tool"]\npython = ["{PY}"]')
    assert f"the base image has no Python {PY}" in refusal(w, 3)

    members = images.python_files("python")
    # uv relocates only one of these.
    members = {name: data for name, data in members.items() if "_sysconfigdata" not in name}
    members[f"python/lib/python{PY}/{sysconfig._get_sysconfigdata_name()}.py"] = (
        "# system configuration generated and used by the sysconfig module\n"
        "build_time_vars = {'prefix': '/install', 'LIBDIR': '/install/lib'}\n"
    )
    w.variables |= images.serve_managed_python(w.server, members)
    first = make(w)
    image = Image.in_folder(w.root / "out").unpack(w.root / "root")
    code = "import tool, json, os, sysconfig; print(os.path.exists(json.__cached__), sysconfig.get_config_var('LIBDIR'))"
    assert image.run("python", "-B", "-c", code) == f"True /opt/provision/python{PY}/lib"
    assert make(w, "--cache-dir", w.root / "other")["digest"] == first["digest"]


def test_a_row_can_keep_the_torch_of_the_base(w, base):
    w.with_torch()
    w.write('requires = ["torch"]\n[[row]]\nkey = "cu128"')
    w.run("apply", *NEW_HOST)
    site = "usr/lib/python3/dist-packages"
    own = {
        f"{site}/{path.relative_to(w.site)}": path for path in w.site.rglob("*") if path.is_file()
    }
    w.write('torch = "host"', w.pin(extension(), "torch2.10+cu12"))
    assert "torch" in refusal(w, 3, *NEW_HOST)

    write_base(w.root / "base", own)
    result = make(w, *NEW_HOST)
    assert [name for layer in result["layers"] for name in layer["packages"]] == ["ext"]
    image = Image.in_folder(w.root / "out").unpack(w.root / "root")
    code = "import ext, torch; print(ext.answer(), torch.__file__)"
    assert image.run("python", "-c", code) == f"42 /{site}/torch/__init__.py"
    w.write('torch = "host"', w.pin(extension(torch="2.9.0"), "any"))
    assert "c10::check" in refusal(w, 3, *NEW_HOST)


def test_the_lock_holds_the_digest_until_it_is_asked_to_move(w, small, front):
    layout, name = Layout(w.root / "base"), f"{front.host}/team/base:1"
    front.publish(layout, layout.tags()["latest"], "team/base", "1")
    del w.variables["PROVISION_BASE"]
    w.run("lock")
    w.write(f'requires = ["tool"]\n[image]\nbase = "{name}"')
    jsonschema.validate(tomllib.loads(w.manifest.read_text()), schema("manifest"))
    assert "not locked" in w.run("lock", "--check", code=6)
    assert "provision lock" in refusal(w, 6, "--locked")
    w.run("lock")
    lock = tomllib.loads(w.lock.read_text())
    jsonschema.validate(lock, schema("lock"))
    assert lock["base"] == [{"name": name, "digest": front.digest("team/base", "1")}]
    first = make(w, "--locked")

    front.publish(layout, write_base(layout.folder, {"etc/new": ""}), "team/base", "1")
    for command in ("lock", "add other", "remove other", "apply", "lock --check"):
        w.run(*command.split())
    w.run("bundle", w.root / "bundle")
    assert make(w, "--manifest", w.root / "bundle")["base"] == first["base"]
    front.server.requests.clear()
    assert make(w)["base"] == first["base"] and not front.server.requests
    assert make(w, "--pull")["base"]["digest"] == front.digest("team/base", "1")
    front.publish(layout, write_base(layout.folder, {"etc/newer": ""}), "team/base", "1")
    w.run("lock", "--upgrade")
    assert w.lock.read_text().count(front.digest("team/base", "1")) == 1


def test_of_several_platforms_it_takes_the_rows(w, small):
    machine, architecture = (
        ("aarch64", "arm64") if images.ARCHITECTURE == "amd64" else ("x86_64", "amd64")
    )
    libc = bytearray(library(soname="libc.so.6", versions="GLIBC_2.36 { global: *; };"))
    libc[18:20] = {"aarch64": b"\xb7\0", "x86_64": b"\x3e\0"}[machine]
    layout = Layout(w.root / "base")
    own = layout.tags()["latest"]
    layers = [tar({"usr/lib/libc.so.6": bytes(libc)}), images.python_layer()]
    attestation = own | {"platform": {"os": "unknown", "architecture": "unknown"}}
    w.write(f'requires = ["tool"]\nplatforms = ["x86_64", "aarch64"]\npython = ["{PY}"]')
    layout.tag(layout.index(attestation, own))
    assert f"not for {machine}, but for linux/{images.ARCHITECTURE}\n" in refusal(
        w, 3, "--row", machine
    )

    layout.tag(layout.index(attestation, layout.image(layers, architecture), own))
    make(w)
    assert Image.in_folder(w.root / "out").config["architecture"] == images.ARCHITECTURE
    assert "--no-compile-bytecode" in refusal(w, 3, "--row", machine)
    make(w, "--row", machine, "--no-compile-bytecode")
    assert Image.in_folder(w.root / "out").config["architecture"] == architecture


@pytest.mark.parametrize("packing", ["", "+zstd"])
def test_plain_and_zstd_layers_are_read_and_passed_on(w, small, packing):
    def zstd(data):
        return subprocess.run(["zstd", "-1"], input=data, capture_output=True, check=True).stdout

    write_base(w.root / "base", {}, {"ä/ö": ""}, pack=(packing, zstd if packing else bytes))
    make(w)
    kind = Image.in_folder(w.root / "out").manifest["layers"][0]["mediaType"]
    assert kind == images.OCI + "layer.v1.tar" + packing


@pytest.mark.parametrize(
    "part", ["manifest", "config", "layer", "diff id", "replaced", "cut short"]
)
def test_a_base_whose_digest_is_wrong_exits_4(w, small, base, part):
    layout = Layout(w.root / "base")
    manifest = json.loads(layout.get(base))
    named = {"manifest": base, "config": manifest["config"], "layer": manifest["layers"][1]}
    if part in named:
        with layout.path(named[part]["digest"]).open("ab") as file:
            file.write(b" ")
    elif part == "diff id":
        write_base(layout.folder, ids=[images.digest(b"a"), images.digest(b"b")])
    elif part == "cut short":
        write_base(layout.folder, pack=("+gzip", lambda layer: images.gzipped(layer)[:-9999]))
    else:
        make(w)
        layout.path(base["digest"]).unlink()
        write_base(layout.folder, {"etc/new": ""})
    message = w.refuse(4, "image", "app.tar")
    assert "the base oci:" in message and ("--pull" in message) == (part == "replaced")


@pytest.mark.parametrize(
    ("members", "code"),
    [
        ([("../" * 20 + "OUT/file", "x")], 4),
        ([("OUT/file", "x")], 0),
        ([("door", link("OUT")), ("door/file", "x"), ("door/new", "x")], 0),
        ([("up", link("../" * 20)), ("door", link("up/../OUT")), ("door/file", "x")], 0),
        ([("door", link("OUT")), ("door/.wh.file", ""), ("door/.wh..wh..opq", "")], 0),
        ([("door", link("OUT/file")), ("door", "x")], 0),
        ([("door", entry(tarfile.LNKTYPE, linkname="OUT/file")), ("door", "x")], 0),
        ([(".wh...", ""), ("etc/.wh.", ""), ("device", entry(tarfile.CHRTYPE))], 0),
    ],
)
def test_nothing_in_a_layer_reaches_outside_the_cache(w, small, members, code):
    outside = w.root / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    for _, member in members:
        if isinstance(member, tarfile.TarInfo):
            member.linkname = member.linkname.replace("OUT", str(outside))
    write_base(
        w.root / "base", [(path.replace("OUT", str(outside)), each) for path, each in members]
    )
    w.run("image", "app.tar", code=code)
    assert snapshot(outside) == {"file": b"mine"} and (outside / "file").stat().st_nlink == 1
    for root in w.cache.glob("v1/bases/*/root"):
        assert all(path.resolve().is_relative_to(root) for path in root.rglob("*"))


def test_the_bases_python_sees_no_variable_and_no_file_of_the_users(w, small):
    if "landlock" not in Path("/proc/kallsyms").read_text():
        pytest.skip("this kernel has no Landlock")
    (w.root / "secret").write_text("mine")
    curious = f"""import _io, posix
assert b"HF_TOKEN" not in posix.environ
for name, mode in [("secret", "rb"), ("written", "wb"), ("cache/written", "wb")]:
    try:
        _io.FileIO("{w.root}/" + name, mode)
    except PermissionError:
        continue
    posix._exit(1)
"""
    start = images.STANDARD_LIBRARY / "encodings/__init__.py"
    write_base(w.root / "base", {str(start)[1:]: start.read_text() + curious})
    make(w, env={"HF_TOKEN": "x"})
    assert any(path.endswith(".pyc") for path in Image.in_folder(w.root / "out").files)
