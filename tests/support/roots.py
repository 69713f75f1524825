"""Debian roots from debootstrap, each made once and kept with the corpus."""

import contextlib
import os
import platform
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import corpus
from support.releases import run

SYSTEM_CA_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Unlike chroot, pivot_root leaves the tests inside free to make namespaces of their own.
ENTER = """
root=$1; shift
mount --bind "$root" "$root"; cd "$root"
mount -t proc none proc; mount --rbind /dev dev; mount --rbind /sys sys
pivot_root . mnt; cd /; umount --lazy /mnt
"$@"
"""

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="entering another root needs root")


def copy_into(root, path):
    target = root / Path(path).relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy(path, target)


def network_variables():
    return {
        name: value
        for name, value in os.environ.items()
        if name.lower().endswith(("_proxy", "_index_url"))
    }


def _mirror():
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Release: {suite}"]
    mirrors = run(*targets, "Component: main").stdout.split()
    assert mirrors, "apt has no package lists; run apt-get update"
    return mirrors[0]


def kept(suite, packages, architecture=""):
    whole = corpus.ROOT / "roots" / "-".join([suite, architecture or "native", *packages])
    if whole.exists():
        return whole
    partial = whole.with_name(whole.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    options = ["--variant=minbase", f"--include={','.join(packages)}"]
    options += ["--foreign", f"--arch={architecture}"] if architecture else []
    run("unshare", "--mount", "debootstrap", *options, suite, partial, _mirror())
    if architecture:
        # Configuring them under emulation takes minutes, and the files alone are enough.
        for package in (partial / "var/cache/apt/archives").glob("*.deb"):
            unpack = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"'
            run("sh", "-c", unpack, "sh", package, partial)
    return partial.rename(whole)


@contextlib.contextmanager
def bare(root, suite, *packages, architecture=""):
    """Debian's smallest root and these packages. It reaches the indexes as this machine does."""
    run("cp", "-a", kept(suite, packages, architecture), root)
    for path in ("/etc/resolv.conf", "/etc/hosts", SYSTEM_CA_BUNDLE):
        copy_into(root, path)
    try:
        yield root
    finally:
        shutil.rmtree(root)


def sharing(root, program, *folders):
    """A command prefix that enters the root, where a dynamic program and these folders are as here."""
    for library in re.findall(r"=> (/\S+)", run("ldd", program).stdout):
        if not (root / library.lstrip("/")).exists():
            copy_into(root, library)
    binds = ""
    for folder in folders:
        (root / folder.relative_to("/")).mkdir(parents=True, exist_ok=True)
        binds += f"mount --bind {shlex.quote(str(folder))} {shlex.quote(f'.{folder}')}\n"
    script = "here=$PWD" + ENTER.replace("pivot_root", binds + "pivot_root")
    script = script.replace('\n"$@"', '\ncd "$here"; exec "$@"')
    return ["unshare", "--mount", "sh", "-ec", script, "sh", str(root)]


def inside(root, *command, code=0):
    settings = network_variables() | {"PATH": PATH, "PIP_CERT": str(SYSTEM_CA_BUNDLE)}
    enter = ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", ENTER, "sh", root]
    return run(*enter, *command, env=settings, code=code, start_new_session=True)
