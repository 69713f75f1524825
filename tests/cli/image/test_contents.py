"""What an image holds, and in which layers."""

import io
import json
import random
import shutil
import tarfile
import zipfile

import pytest

from support import roots, wheels
from support.images import Image, Layout, entry, libraries_of, link, write_base
from support.projects import setup_py, write_tree
from support.stacks import NEW_HOST
from support.wheels import PY, Wheel, extension, wheel
from support.world import BINARY, KEY

SITE = f"/opt/venv/lib/python{PY}/site-packages"


def make(w, *options, **more):
    return w.json("image", f"oci:{w.root}/out", *options, **more)


def made(w):
    return Image.in_folder(w.root / "out")


def large(name, files=None, **options):
    """Above the size from which a wheel has its own layer."""
    noise = random.Random(name).randbytes(10_100_000)
    return wheel(
        name, files={f"{name}/__init__.py": "", f"{name}/data": noise, **(files or {})}, **options
    )


def layer_of(result, package):
    (found,) = [layer for layer in result["layers"] if package in layer["packages"]]
    return found


def odd_wheel():
    files = {
        "odd/__init__.py": "from . import part\ndef main(): print('ran', part.__cached__)",
        "odd/part.py": "WORDS = {'a', 'b', '*', '.'}",
        "odd/unused.py": "",
        "odd/empty": "",
        "odd/" + "long/" * 60 + "x" * 120: "far",
        "odd/" + "cut/" * 20 + "päth.txt": "near",
        "odd-1.0.data/scripts/own": "#!python\nimport sys; print(sys.prefix)",
        "odd-1.0.data/data/share/odd.txt": "shared",
        "odd-1.0.data/headers/odd.h": "",
        "odd-1.0.dist-info/entry_points.txt": "[console_scripts]\nodd = odd:main",
    }
    return wheel("odd", files=files)


def test_it_has_the_files_scripts_and_bytecode_that_apply_makes(w, base):
    w.with_torch()
    w.server.publish(odd_wheel())
    path = w.root / "same place"
    w.write('requires = ["odd"]', f'[image]\npath = "{path}"', w.pin(extension(), KEY))
    make(w, *NEW_HOST)
    assert not path.exists()
    w.run("apply", "--locked", "--env", path, *NEW_HOST)

    applied = {
        str(each.relative_to(path)): each.read_bytes()
        for each in path.rglob("*")
        if each.is_file() and not each.is_symlink() and ".provision" not in each.parts
    }
    held = made(w).below(path)
    receipts = {name for name in held if name.startswith(".provision/packages/")}
    assert len(receipts) == len(w.locked())
    for name in ("wheels.toml", "wheels.lock", ".provision/state.json", *receipts, "pyvenv.cfg"):
        del held[name]
        applied.pop(name, None)
    assert held == applied
    assert any("part.cpython" in name for name in held)
    assert not any("unused.cpython" in name for name in held)


def test_programs_and_verify_run_inside_it(w, base):
    w.with_torch()
    w.server.publish(odd_wheel(), wheels.installed("setuptools"))
    write_tree(w.project, setup_py("app", arguments="install_requires=['odd']"))
    w.write('editable = ["."]\n[env]\nGREETING = "a b"', w.pin(extension(), KEY))
    result = make(w, *NEW_HOST)
    assert result["layers"][-1]["packages"] == ["app"]
    assert any("odd/__pycache__/part." in path for path in made(w).files)

    image = made(w).unpack(w.root / "root")
    assert str(w.root).encode() not in b"".join(image.layers)
    code = "import os, app, ext; print(ext.answer(), app.__file__, os.environ['GREETING'])"
    assert image.run("python", "-c", code) == f"42 {SITE}/app.py a b"
    assert image.run("odd").startswith(f"ran {SITE}/odd/__pycache__/part.")
    assert image.run("own") == "/opt/venv"

    for path in libraries_of(BINARY):
        if not (image.root / str(path)[1:]).exists():
            roots.copy_into(image.root, path)
    shutil.copy(BINARY, image.root)
    (image.root / "dev").mkdir()
    (image.root / "dev/null").touch()
    verify = ["/provision", "verify", "/opt/venv", *NEW_HOST]
    image.run(*verify, HOME="/tmp")
    image.run("/provision", "doctor", "--no-import", *NEW_HOST, HOME="/tmp")
    (image.root / SITE[1:] / "app.py").write_text("edited")
    assert "app.py" in image.run(*verify, HOME="/tmp", code=6)


def test_the_digest_depends_on_neither_the_machine_nor_what_the_cache_has_seen(w, base):
    w.server.publish(odd_wheel(), wheels.installed("setuptools"), large("big"))
    w.server.publish(
        wheel("user", files={"user.py": "from odd import *\nimport odd.unused"}, requires=["odd"])
    )
    write_tree(w.project, setup_py("app"))
    w.write('requires = ["odd", "big"]\neditable = ["."]\n[image]\ncopy = { "app.py" = "/app/" }')
    first = make(w)["digest"]

    other = shutil.copytree(w.project, w.root / "ein ordner", copy_function=shutil.copyfile)
    (other / "README").write_text("no part of the wheel")
    elsewhere = {
        "PROVISION_CACHE_DIR": str(w.root / "other cache"),
        "PYTHONHASHSEED": "7",
        "TZ": "Asia/Tokyo",
    }
    (w.root / "user.toml").write_text('requires = ["user"]')
    w.run("image", f"oci:{w.root}/unrelated", "--manifest", w.root / "user.toml", env=elsewhere)
    strict = ("sh", "-c", 'umask 077; exec "$@"', "sh")
    second = w.json(
        "image", f"oci:{w.root}/second", "--locked", cwd=other, env=elsewhere, prefix=strict
    )
    assert second["digest"] == first


def test_a_large_wheel_has_a_layer_of_its_own_bytes_whatever_else_is_locked(w, base):
    big = large(
        "big", {"big/lazy.py": "", "space/__init__.py": "same", "big/text": "words " * 9999}
    )
    friend = {"friend.py": "import big.lazy", "space/__init__.py": "same"}
    w.server.publish(big, wheel("friend", files=friend), *(wheel(f"p{n}") for n in range(24)))
    names = ", ".join(f'"p{n}"' for n in range(24))
    w.write(f'requires = ["big", {names}]')
    before = make(w)
    w.write(f'requires = ["big", "friend", {names}]')
    after = make(w)

    own = layer_of(after, "big")
    assert own == layer_of(before, "big") == after["layers"][2] and own["packages"] == ["big"]
    changed = [layer for layer in after["layers"] if layer not in before["layers"]]
    # The friend's bucket, the bytecode that it needs of big, and the venv with its lock.
    assert len(changed) <= 3 and after["uploaded_bytes"] < 50_000
    with zipfile.ZipFile(io.BytesIO(big.data)) as archive:
        member = archive.getinfo("big/text")
    packed = big.data[member.header_offset + 30 + len("big/text") :][: member.compress_size]
    assert member.compress_size < 999 and packed in Layout(w.root / "out").get(own)
    assert made(w).files[f"{SITE}/space/__init__.py"] == b"same"


def test_a_layer_that_the_target_has_is_not_made_again(w, base):
    big = large("big")
    w.server.publish(big)
    w.write('requires = ["big"]')
    first = make(w)
    w.run("cache", "prune", "--archives")
    again = make(w, "--offline")
    assert (again["digest"], again["uploaded_bytes"]) == (first["digest"], 0)
    Layout(w.root / "out").path(layer_of(first, "big")["digest"]).write_bytes(b"damaged")
    assert make(w)["digest"] == first["digest"] and made(w).files[f"{SITE}/big/data"]


def test_of_two_files_for_one_path_it_has_the_one_that_apply_takes(w, base):
    stored = io.BytesIO()
    plain = wheel("two", files={"both.py": "WHO = 2"})
    with zipfile.ZipFile(io.BytesIO(plain.data)) as source, zipfile.ZipFile(stored, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    w.server.publish(
        wheel("one", files={"both.py": "WHO = 1"}), Wheel("two", plain.file, stored.getvalue())
    )
    w.write('requires = ["one", "two"]')
    make(w)
    w.run("apply")
    image = made(w)
    assert image.files[f"{SITE}/both.py"] == (w.site / "both.py").read_bytes()
    assert b"".join(image.layers[2:]).count(b"WHO = ") == 1


def test_a_deep_base_leaves_fewer_layers_and_a_full_one_is_refused(w, base):
    w.server.publish(large("big"), *(wheel(f"p{n}") for n in range(30)))
    w.write(f"requires = {json.dumps(['big', *(f'p{n}' for n in range(30))])}")
    write_base(w.root / "base", *({f"etc/{n}": ""} for n in range(90)))
    result = make(w)
    assert len(result["layers"]) <= 100 and layer_of(result, "big")["packages"] == ["big"]
    write_base(w.root / "base", *({f"etc/{n}": ""} for n in range(122)))
    assert "fewer layers" in w.run("image", "oci:out", "--pull", code=3)


def test_it_starts_with_the_environment_active_and_asks_for_the_gpu(w, base, toolkits):
    variables = [
        "PATH=/usr/bin",
        "KEPT=1",
        "NVIDIA_REQUIRE_CUDA=cuda>=13.2",
        "NVIDIA_DRIVER_CAPABILITIES=video",
    ]
    write_base(w.root / "base", Env=variables, Entrypoint=["banner"], Cmd=["sh"], Labels={"a": "b"})
    w.write(
        'requires = ["torch"]\nnvcc = true\n[[row]]\nkey = "cu13"\nenv = { OWN = "row" }',
        '[env]\nHF_TOKEN = "hf_abcdefghijklmnopqrstuvwxyz012345"\nOWN = "all"',
        '[image]\nworkdir = "/app"\ncmd = ["python", "-m", "app"]\nuser = 1000',
    )
    assert "HF_TOKEN" in make(w, *NEW_HOST)["warnings"][0]
    image, home = made(w), f"{SITE}/nvidia/cu13"
    image.variables.pop("LD_LIBRARY_PATH", "")
    assert image.variables == {
        "PATH": f"/opt/venv/bin:{home}/bin:/usr/bin",
        "VIRTUAL_ENV": "/opt/venv",
        "CUDA_HOME": home,
        "KEPT": "1",
        "OWN": "row",
        "NVIDIA_VISIBLE_DEVICES": "all",
        "NVIDIA_DRIVER_CAPABILITIES": "video,compute,utility",
        "NVIDIA_REQUIRE_CUDA": "cuda>=13.0",
    }
    del image.settings["Env"]
    assert image.settings == {
        "Entrypoint": ["banner"],
        "Cmd": ["python", "-m", "app"],
        "Labels": {"a": "b"},
        "WorkingDir": "/app",
        "User": "1000",
    }
    assert image.members["/app"].isdir() and f"{home}/lib64/stubs/libcuda.so" in image.files
    assert image.members[f"{home}/lib64/libcudart.so"].linkname.startswith("../")
    assert b"hf_abc" not in b"".join(image.layers)


@pytest.mark.parametrize(
    ("code", "gpu", "floor"),
    [
        (wheels.fatbin(["80", "90"]), "h100", "12.0"),
        (wheels.fatbin(["80", "ptx80"]), "h100", "12.8"),
        (wheels.fatbin(["80", "ptx80"]), "a100", "12.0"),
        (wheels.fatbin(["90"], zstd=True), "", "12.4"),
    ],
    ids=["machine code", "ptx", "ptx unused", "zstd"],
)
def test_the_driver_floor_is_that_of_the_kernels_which_the_gpu_runs(w, base, code, gpu, floor):
    w.with_torch()
    w.write(w.pin(extension(gpu=code), KEY))
    make(w, *(["--gpu", gpu] if gpu else []))
    assert made(w).variables["NVIDIA_REQUIRE_CUDA"] == f"cuda>={floor}"


def test_a_row_for_the_cpu_asks_for_no_gpu(w, base, generations):
    w.write('requires = ["torch"]')
    assert make(w, "--gpu", "none")["row"].endswith("/cpu")
    assert not [name for name in made(w).variables if "NVIDIA" in name]


def test_copy_takes_the_users_own_files_and_no_login(w, small):
    names = (
        "a.py .env .env.example .git/config data/big data/keep.txt sub/x.pem sub/y.py sub/.netrc"
    )
    for name in [*names.split(), "env/pyvenv.cfg", "sub/__pycache__/y.pyc"]:
        (w.project / name).parent.mkdir(parents=True, exist_ok=True)
        (w.project / name).write_text(name)
    (w.project / "a.py").chmod(0o700)
    (w.project / "outside").symlink_to("/etc/passwd")
    (w.project / ".dockerignore").write_bytes(
        b"\xef\xbb\xbfdata\r\n!data/keep.txt\r\n# x\r\n**/*.pem\r\n/.dockerignore"
    )
    w.write(
        'requires = ["tool"]\n[index.ours]\nurl = "https://me:hunter2@host.invalid/"\npackages = ["x"]',
        '[image.copy]\n"." = "/app"\n"a.py" = "/bin/a"\n".env" = "/tmp"\n"data" = "/data"',
    )
    result = w.json("image", "oci:out")
    w.run("image", "app.tar")
    assert w.json("image", "oci:out")["digest"] == result["digest"]
    assert len([line for line in result["warnings"] if "may hold a login" in line]) == 2
    image = Image.in_folder(w.project / "out")
    taken = {"a.py", ".env.example", "data/keep.txt", "sub/y.py", "wheels.toml", "wheels.lock"}
    assert set(image.below("/app")) == taken and set(image.below("/data")) == {"keep.txt"}
    assert image.members["/app/outside"].linkname == "/etc/passwd"
    assert b"hunter2" not in b"".join(image.layers)
    assert image.members["/bin"].issym() and image.members["/usr/bin/a"].mode == 0o755
    assert image.members["/tmp"].mode == 0o1777 and image.files["/tmp/.env"] == b".env"


@pytest.mark.parametrize(
    ("lines", "taken"),
    [
        ("*\n!configs/*.yaml", {"a.yaml"}),
        ("**/*\n!**/*.yaml", {"a.yaml"}),
        ("configs\n**/*.json", {"a.yaml", "ca.pem"}),
        ("**.json\nconfigs/?.y[a]ml", {"ca.pem"}),
    ],
)
def test_a_folder_that_is_named_still_goes_without_what_is_ignored_in_it(w, small, lines, taken):
    files = {"a.yaml": "", "s.json": "", "ca.pem": "", "key.pem": "-----BEGIN PRIVATE KEY-----"}
    write_tree(w.project / "configs", files | {"prod.env": ""})
    (w.project / ".dockerignore").write_text(lines)
    w.write('requires = ["tool"]\n[image]\ncopy = { configs = "/c" }')
    make(w, "--no-compile-bytecode")
    assert set(made(w).below("/c")) == taken


def test_a_login_that_the_projects_own_wheel_has_packed_is_withheld(w, base):
    w.server.publish(wheels.installed("setuptools"))
    write_tree(
        w.project, setup_py("tool", arguments="packages=['app'], package_data={'app': ['.env']}")
    )
    write_tree(w.project / "app", {"__init__.py": "", ".env": "DB_PASS=hunter2"})
    w.write('editable = ["."]\n[env]\nDB = "postgres://me:hunter2@db/x"')
    warnings = make(w)["warnings"]
    assert "DB without its login" in warnings[0] and "app/.env may hold" in warnings[1]
    assert b"hunter2" not in b"".join(made(w).layers[2:])


def test_its_user_owns_a_new_workdir_and_a_missing_program_is_told(w, small):
    accounts = {"etc/passwd": "app:x:7:8::/:/bin/sh\n", "etc/group": "staff:x:50:\n"}
    write_base(w.root / "base", accounts)
    w.write('[image]\nuser = "app:staff"\nworkdir = "/app"\ncmd = ["pyhton", "--token", "$TOKEN"]')
    assert "starts `pyhton`" in make(w, "--cache-dir", w.root / "a:b")["warnings"][0]
    assert (made(w).members["/app"].uid, made(w).members["/app"].gid) == (7, 50)
    w.write('[image]\nuser = "app"\nworkdir = "/tmp"\ncmd = ["python"]')
    assert not make(w)["warnings"] and made(w).members["/tmp"].uid == 0


def test_the_environment_follows_the_bases_links_and_keeps_its_rights(w, small):
    owned = entry(tarfile.DIRTYPE, mode=0o750, uid=3_000_000, gid=7)
    write_base(w.root / "base", {"srv": owned, "opt": link("/srv")})
    make(w)
    image = made(w)
    assert image.members["/opt"].issym() and "/srv/venv/pyvenv.cfg" in image.files
    assert (image.members["/srv"].mode, image.members["/srv"].uid) == (0o750, 3_000_000)


def test_an_archive_has_what_docker_load_reads_and_is_the_same_each_time(w, small):
    result = w.json("image", "My-App.tar")
    first = (w.project / "My-App.tar").read_bytes()
    w.run("image", "My-App.tar")
    assert (w.project / "My-App.tar").read_bytes() == first
    w.run("image", "My-App.tar", "--name", "ghcr.io/team/app:1")
    with tarfile.open(w.project / "My-App.tar") as archive:
        (listed,) = json.load(archive.extractfile("manifest.json"))
        archive.extractall(w.root / "out")
    assert listed["RepoTags"] == ["ghcr.io/team/app:1"] and b"library/my-app:latest" in first
    assert listed["Layers"] == [f"blobs/sha256/{each['digest'][7:]}" for each in result["layers"]]
    assert f"{SITE}/tool/__init__.py" in Image.in_folder(w.root / "out", "1").files


def test_a_folder_keeps_its_other_tags_and_one_of_other_files_is_refused(w, small):
    first = w.json("image", "oci:out:one")
    w.write('requires = ["tool"]\n[groups]\ndev = ["other"]')
    w.run("image", "oci:out:two")
    second = w.json("image", "oci:out:two", "--group", "dev")
    tags = {name: each["digest"] for name, each in Layout(w.project / "out").tags().items()}
    assert tags == {"one": first["digest"], "two": second["digest"]} and layer_of(second, "other")
    assert "something else" in w.refuse(2, "image", "oci:.")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('path = "venv"', "starts with /"),
        ('user = "app"', "give numbers"),
        (f'workdir = "/bin/python{PY}/x"', "has a file at"),
        (f'copy = {{ "wheels.toml" = "/bin/python{PY}/" }}', "has a file at"),
        ('cmd = ["serve", "--password", "hunter2"]', "seems to hold a password"),
        ('path = "/usr"', "already has something at /usr"),
        ('cmd = "python -m app"', "list of words"),
        ('base = "Ubuntu:24.04"', "small letters"),
        ('bse = "x"', "did you mean `base`"),
        ('copy = { train.py = "/app" }', "in quotes"),
        ('copy = { "*.py" = "/app" }', "no wildcard"),
        ('copy = { "wheels.toml" = "/app/.wh.x" }', "deletes another file"),
    ],
)
def test_a_mistake_in_the_table_is_told_before_a_wheel_is_fetched(w, small, table, words):
    w.write('requires = ["tool"]\n[image]', table)
    assert words in w.refuse(2, "image", "app.tar") and not w.server.requests


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("team/app:1", "names no registry"),
        ("./out", "oci:FOLDER"),
        ("me:hunter2@host.invalid/app", "no login"),
        ("me:hunter2@host.invalid/app@sha256:" + "0" * 64, "no login"),
        ("https://host.invalid/app", "no scheme"),
        ("host.invalid/app:a+b", "a tag has"),
        ("host.invalid/app@sha256:" + "0" * 64, "cannot be chosen"),
    ],
)
def test_a_target_that_is_none_is_refused(w, target, words):
    message = w.refuse(2, "image", target)
    assert words in message and "hunter2" not in message
