"""The static release, on bare roots, from git, and under Ansible."""

import json
import os
import platform
import re
import shutil
import ssl
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import roots
from support.releases import (
    CHECKOUT,
    IMPORT_PINS,
    MACHINE,
    SYSTEM_PYTHON,
    run,
    serving,
    sha256,
    variables,
    write_locked_project,
)
from support.roots import SYSTEM_CA_BUNDLE, copy_into, needs_root


def copy_python(prefix):
    """The distribution's interpreter and standard library, which work from any prefix."""
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(SYSTEM_PYTHON, prefix / "bin")
    (prefix / "bin/python3").symlink_to(SYSTEM_PYTHON.name)
    shutil.copytree(
        Path("/usr/lib", SYSTEM_PYTHON.name),
        prefix / "lib" / SYSTEM_PYTHON.name,
        ignore=shutil.ignore_patterns("__pycache__", "test", "config-*", "ensurepip", "venv"),
    )


def write_python_mirror(folder):
    """That Python, packed and listed as uv's managed Pythons are."""
    copy_python(folder / "python")
    archive = folder / "repacked/cpython.tar.gz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(folder / "python", "python")
    version = run(SYSTEM_PYTHON, "--version").stdout.split()[1]
    major, minor, patch = map(int, version.split("."))
    entry = {
        "name": "cpython",
        "arch": {"family": MACHINE, "variant": None},
        "os": "linux",
        "libc": "gnu",
        "major": major,
        "minor": minor,
        "patch": patch,
        "prerelease": "",
        "variant": None,
        # Never requested: the mirror replaces everything before "/repacked".
        "url": "https://github.com/astral-sh/python-build-standalone/releases/download"
        "/repacked/cpython.tar.gz",
        "sha256": sha256(archive),
    }
    listing = {f"cpython-{version}-linux-{MACHINE}-gnu": entry}
    (folder / "pythons.json").write_text(json.dumps(listing))


@pytest.fixture
def project(release, tmp_path):
    folder = tmp_path / "served"
    folder.mkdir()
    with serving(folder) as url:
        write_locked_project(release.program, folder, url)
        yield SimpleNamespace(folder=folder, url=url)


@pytest.fixture
def minimal_root(tmp_path):
    """The running distribution's smallest root, with curl, and the one library a Python lacks."""
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    with roots.bare(tmp_path / "root", suite, "curl", "ca-certificates", "libexpat1") as root:
        yield root


def test_the_release_is_one_static_binary_under_15_mb_with_checksums_and_licences(release):
    assert release.program.stat().st_size < 15_000_000
    assert "no dynamic section" in run("readelf", "--dynamic", release.program).stdout
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=release.folder).stdout
    others = {path.name for path in release.folder.iterdir()} - {"SHA256SUMS"}
    assert set(re.findall(r"(.+): OK", checked)) == others
    script = (release.folder / "bootstrap.sh").read_text()
    version = run(release.program, "--version").stdout.split()[1]
    assert all(f"'{text}'" in script for text in (version, release.url, sha256(release.program)))
    licences = (release.folder / f"THIRD-PARTY-LICENSES-{MACHINE}.txt").read_text()
    assert all(name in licences for name in ("Daniel Stenberg", "Intel", "OpenSSL", "Boost"))


@needs_root
def test_the_one_liner_takes_a_root_with_no_python_to_importable_wheels(
    release, project, minimal_root
):
    write_python_mirror(project.folder)
    settings = roots.network_variables() | {
        "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": "/root",
        "PROVISION_MANIFEST": f"{project.url}/wheels.toml",
        "PROVISION_PYTHON_MIRROR": project.url,
        "PROVISION_PYTHON_DOWNLOADS_JSON": f"{project.url}/pythons.json",
    }

    def inside(script):
        enter = ["unshare", "--mount", "--pid", "--fork", f"--root={minimal_root}", "--mount-proc"]
        return run(*enter, "--wd=/root", "sh", "-c", script, env=settings, start_new_session=True)

    tools = "for tool in python python3 pip uv cc c++; do command -v $tool || true; done"
    assert inside(tools).stdout == ""
    one_liner = f"curl -fsSL {release.url}/bootstrap.sh | sh"
    first = inside(one_liner)
    assert "/activate" in first.stdout + first.stderr
    imports = f"provision run --env .venv -- python -c '{IMPORT_PINS}'"
    assert inside(imports).stdout == "kernels helper\n"
    again = json.loads(inside(f"{one_liner} -s -- --locked --json").stdout)
    assert (again["installed"], again["downloaded_bytes"]) == ([], 0)


@needs_root
def test_the_static_binary_applies_over_tls_beside_only_a_python_and_a_ca_bundle(release, tmp_path):
    root, served = tmp_path / "root", tmp_path / "served"
    served.mkdir()
    copy_python(root / "usr")
    foreign_calls = next((root / "usr/lib").rglob("_ctypes.*.so"))
    for library in re.findall(r"(/\S+) \(0x", run("ldd", SYSTEM_PYTHON, foreign_calls).stdout):
        copy_into(root, library)
    shutil.copy(release.program, root / "provision")

    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *request.split(), "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    def inside(*command, code=0):
        settings = {"PATH": "/usr/bin", "HOME": "/root"}
        return run(shutil.which("chroot"), root, *command, env=settings, code=code)

    with serving(served, tls) as url:
        trusted = tmp_path / "trusted.pem"
        trusted.write_text(SYSTEM_CA_BUNDLE.read_text() + certificate.read_text())
        write_locked_project(release.program, served, url, SSL_CERT_FILE=trusted)
        apply = ["/provision", "apply", f"{url}/wheels.toml", "--locked", "--env", "/env", "--json"]
        copy_into(root, SYSTEM_CA_BUNDLE)
        assert "certificate" in inside(*apply, code=5).stdout
        shutil.copy(trusted, root / SYSTEM_CA_BUNDLE.relative_to("/"))
        applied = json.loads(inside(*apply).stdout)
    assert sorted(applied["installed"]) == ["helper", "kernels"]
    assert applied["downloaded_bytes"] == sum(path.stat().st_size for path in served.glob("*.whl"))
    assert inside("/env/bin/python", "-c", IMPORT_PINS).stdout == "kernels helper\n"


@pytest.mark.parametrize("origin", ["dist", "git"])
def test_an_installed_provision_runs_the_quickstart_outside_the_checkout(origin, request, tmp_path):
    work, program, env = tmp_path / "my project", tmp_path / "my bin/provision", tmp_path / "env"
    shutil.copytree(CHECKOUT / "lockfiles/quickstart", work, ignore=shutil.ignore_patterns(".venv"))
    cache = tmp_path / "cache"
    settings = variables(PROVISION_INSTALL_DIR=program.parent, PROVISION_CACHE_DIR=cache)
    if origin == "dist":
        script = request.getfixturevalue("release").folder / "bootstrap.sh"
    else:
        script = shutil.copy(CHECKOUT / "bootstrap/bootstrap.sh", tmp_path)
        settings["PROVISION_SOURCE"] = CHECKOUT.as_uri()
        settings.pop("PROVISION_BUILD_DIR", None)
    run("sh", script, "wheels.toml", "--locked", "--env", env, cwd=work, env=settings)
    overlap = (
        "import torch, torchvision\n"
        "boxes = torch.tensor([[0., 0, 9, 9], [0, 0, 9, 8], [20, 20, 30, 30]])\n"
        "print(torchvision.ops.nms(boxes, torch.tensor([.5, .9, .1]), .5).tolist())"
    )
    kept = run(program, "run", "--env", env, "--", "python", "-c", overlap, cwd=work)
    assert kept.stdout == "[1, 2]\n"
    shutil.rmtree(env)
    shutil.rmtree(cache)


def contents(env):
    """Each file's bytes and mode, with the environment's own path taken out."""
    return {
        str(path.relative_to(env)): (
            os.readlink(path)
            if path.is_symlink()
            else path.read_bytes().replace(os.fsencode(env), b"ENV"),
            path.lstat().st_mode,
        )
        for path in env.rglob("*")
        if (path.is_symlink() or path.is_file()) and ".provision" not in path.parts
    }


def test_ansible_leaves_three_targets_identical_and_then_changes_nothing(
    release, project, tmp_path
):
    nodes = [tmp_path / name for name in ("node1", "node2", "node3")]
    (tmp_path / "inventory").write_text(
        "".join(
            f"{node.name} ansible_connection=local ansible_python_interpreter={SYSTEM_PYTHON} "
            f"prefix={node}\n"
            for node in nodes
        )
    )
    settings = {"release_url": release.url, "manifest_url": f"{project.url}/wheels.toml"}
    command = ["ansible-playbook", "-i", tmp_path / "inventory", CHECKOUT / "examples/ansible.yml"]
    shared = variables(PROVISION_CACHE_DIR=tmp_path / "cache", LC_ALL="C.UTF-8")

    def changes():
        recap = run(*command, "--extra-vars", json.dumps(settings), env=shared, cwd=tmp_path).stdout
        return [int(count) for count in re.findall(r"changed=(\d+)", recap)]

    assert min(changes()) > 0
    first, second, third = (contents(node / "venv") for node in nodes)
    assert first == second == third
    for node in nodes:
        assert run(node / "venv/bin/python", "-Bc", IMPORT_PINS).stdout == "kernels helper\n"
    assert changes() == [0, 0, 0]
