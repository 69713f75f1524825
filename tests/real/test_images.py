"""Images of real packages, in a real registry, unpacked and started by other people's programs."""

import json
import re
import shutil
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import corpus, real_tools, roots
from support.containers import containerd, debian_base, run_bundle, storage_options, unmount_below
from support.images import libraries_of
from support.real_tools import run
from support.registries import BASIC, PASSWORD, USER, docker_registry

pytestmark = roots.needs_root

PROJECT = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "app"
version = "1.0"
dependencies = [{}]
"""
MAIN = """import os, torch, torchvision
print(os.getuid(), torch.__version__, torch.ones(3).sum().item(), open("settings.txt").read())
"""
SAID = "1000 2.14.0+cu130 3.0 copied"


def write_app(project, dependencies):
    project.index.add(corpus.wheels("hatchling"))
    project.variables["PROVISION_INDEX_PYTORCH_URL"] = f"{project.index.base}/whl"
    project.write("pyproject.toml", PROJECT.format(dependencies))
    project.write("src/app/__init__.py", "")


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """Debian's, with TLS and a login."""
    folder = tmp_path_factory.mktemp("registry")
    key, certificate = folder / "key.pem", folder / "trusted/ca.crt"
    certificate.parent.mkdir()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-keyout", key, "-out", certificate)
    run("htpasswd", "-Bbc", folder / "users", USER, PASSWORD)
    tls = {"tls": {"certificate": str(certificate), "key": str(key)}}
    login = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
    with docker_registry(folder / "served", tls, auth=login) as host:
        (folder / "config.json").write_text(json.dumps({"auths": {host: {"auth": BASIC[6:]}}}))
        yield SimpleNamespace(
            host=host,
            certificate=certificate,
            variables={"DOCKER_CONFIG": folder, "SSL_CERT_FILE": certificate},
        )
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def pushed(shared_project, registry):
    project, base = shared_project, f"{registry.host}/library/debian:12"
    project.variables |= registry.variables
    project.run("skopeo", "copy", f"oci:{debian_base('python3')}", f"docker://{base}")
    project.index.add(
        [*corpus.wheels(*corpus.TORCH_2_14), corpus.wheel("pip"), corpus.wheel("six")]
    )
    write_app(project, '"torch", "torchvision"')
    project.write("src/app/__main__.py", MAIN)
    project.write("settings.txt", "copied")
    project.write(
        "wheels.toml",
        f'requires = ["pip"]\neditable = ["."]\n[[row]]\nkey = "cu13"\n[image]\nbase = "{base}"\n'
        'copy = { "settings.txt" = "/app/" }\nworkdir = "/app"\nuser = "1000:1000"\n'
        'cmd = ["python", "-m", "app"]\n',
    )
    name = f"{registry.host}/team/app:1"
    return SimpleNamespace(name=name, **project.provision("image", name, "--gpu", "h100"))


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    unmount_below(tmp_path)
    shutil.rmtree(tmp_path)


def test_umoci_unpacks_it_and_runc_runs_it_as_a_user_who_is_not_root(
    shared_project, pushed, scratch
):
    shared_project.run(
        "skopeo",
        "copy",
        "--digestfile",
        scratch / "digest",
        f"docker://{pushed.name}",
        f"oci:{scratch}/image:1",
    )
    assert (scratch / "digest").read_text() == pushed.digest
    bundle = scratch / "bundle"
    run("umoci", "unpack", "--image", f"{scratch}/image:1", bundle)
    assert run_bundle(bundle).stdout.strip() == SAID
    assert "No broken requirements" in run_bundle(bundle, "pip", "check").stdout
    compiled = run_bundle(bundle, "python", "-v", "-c", "import torch").stderr
    assert len(re.findall(r"code object from '/opt/venv.*\.pyc'", compiled)) > 500

    for library in libraries_of(real_tools.BINARY):
        if not (bundle / "rootfs" / library.relative_to("/")).is_symlink():
            roots.copy_into(bundle / "rootfs", library)
    shutil.copy(real_tools.BINARY, bundle / "rootfs/usr/local/bin/provision")
    options = ["--json", "--gpu", "h100", "--cache-dir", "/tmp/cache"]
    verified = run_bundle(bundle, "provision", "verify", "/opt/venv", *options)
    assert json.loads(verified.stdout)["differences"] == []
    examined = json.loads(run_bundle(bundle, "provision", "doctor", *options).stdout)
    assert "torch" in examined["imported"]


def test_containerd_pulls_and_runs_it(registry, pushed, scratch):
    with containerd(scratch / "node") as ctr:
        # It would otherwise speak plain HTTP to loopback.
        hosts = scratch / "hosts" / registry.host
        hosts.mkdir(parents=True)
        (hosts / "hosts.toml").write_text(
            f'[host."https://{registry.host}"]\nca = "{registry.certificate}"\n'
        )
        login = ["--user", f"{USER}:{PASSWORD}", "--hosts-dir", hosts.parent]
        run(*ctr, "images", "pull", *login, pushed.name)
        assert run(*ctr, "run", "--rm", pushed.name, "test").stdout.strip() == SAID


def test_another_cache_gives_the_same_digest_and_one_more_package_sends_little(
    shared_project, pushed
):
    project = shared_project
    project.start_afresh()
    again = project.provision("image", pushed.name, "--gpu", "h100", "--locked")
    assert (again["digest"], again["uploaded_bytes"]) == (pushed.digest, 0)
    project.provision("add", "six")
    more = project.provision("image", f"{pushed.name}.1", "--gpu", "h100")
    assert 0 < more["uploaded_bytes"] < 0.02 * sum(layer["size"] for layer in more["layers"])


def test_opencv_is_refused_on_a_base_without_libgl_and_imports_on_one_with_it(project, scratch):
    project.index.add(corpus.wheels("opencv-python"))
    project.write("wheels.toml", 'requires = ["opencv-python"]')
    image = ["image", "cv.tar", "--base", f"oci:{debian_base('python3')}"]
    assert " libgl1" in project.provision(*image, codes=(3,))["log"]

    for packages, options, works in [
        (["python3"], ["--skip-check", "opencv-python"], False),
        (["python3", "libgl1", "libglib2.0-0"], [], True),
    ]:
        project.provision("image", "cv.tar", "--base", f"oci:{debian_base(*packages)}", *options)
        podman = [
            "podman",
            "--runtime",
            "runc",
            "--cgroup-manager",
            "cgroupfs",
            *storage_options(scratch),
        ]
        assert "cv:latest" in project.run(*podman, "load", "-i", "cv.tar").stdout
        limits = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
        start = [
            *podman,
            "run",
            "--rm",
            "--network=none",
            *limits,
            "cv",
            "python",
            "-c",
            "import cv2",
        ]
        assert ("ImportError" in run(*start, codes=(0 if works else 1,)).stderr) != works


def test_the_manuals_dockerfile_builds_and_keeps_its_dependencies_when_the_code_changes(
    project, release, scratch
):
    project.index.add([corpus.wheel("six"), corpus.wheel(f"uv=={version('uv')}")])
    write_app(project, '"six"')
    project.write("wheels.toml", 'editable = ["."]')
    project.provision("lock")
    manual = (Path(real_tools.REPOSITORY) / "docs/recipes.md").read_text()
    recipe = re.search(r"```dockerfile\n(.*?)```", manual, re.DOTALL)[1]
    # The base has what the recipe gets from apt, and a Python.
    recipe = re.sub(r"RUN apt-get.*", f"ENV PROVISION_INDEX_URL={project.index.url}", recipe)
    project.write("Dockerfile", recipe)
    buildah = ["buildah", *storage_options(scratch)]
    folder = debian_base("python3", "curl")
    base = run(*buildah, "pull", "-q", f"oci:{folder.name}", cwd=folder.parent).stdout.strip()
    build = [*buildah, "build", "--layers", "--isolation", "chroot", "--pull-never", "--from", base]
    build += ["--build-arg", f"RELEASE={release.url}", "-t", "app", "."]
    project.run(*build, TMPDIR=scratch)
    project.write("src/app/__init__.py", "import six; print('changed')")
    again = project.run(*build, TMPDIR=scratch)
    assert "+ six" not in again.stdout and "app 1.0" in again.stdout

    container = run(*buildah, "from", "--pull-never", "app").stdout.strip()
    start = [*buildah, "run", "--isolation", "chroot", container, "python", "-c", "import app"]
    assert run(*start).stdout == "changed\n"
