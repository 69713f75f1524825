"""Real base images, and real runtimes that keep all of their state in one folder."""

import contextlib
import json
import os
import subprocess
import time

from support import corpus, roots
from support.images import Layout
from support.real_tools import run

PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def debian_base(*packages):
    """A folder with Debian 12's smallest root and these packages as an image, made once."""
    layout = Layout(corpus.ROOT / "bases" / "-".join(["bookworm", *packages]))
    if not (layout.folder / "index.json").exists():
        root = roots.kept("bookworm", packages)
        unwanted = [
            "var/cache/apt/*",
            "var/lib/apt/lists/*",
            "usr/share/doc",
            "usr/share/man",
            "dev/*",
        ]
        pack = ["tar", "-C", root, *(f"--exclude=./{pattern}" for pattern in unwanted), "-c", "."]
        layout.tag(layout.image([subprocess.check_output(pack)], Env=[PATH], Cmd=["bash"]))
    return layout.folder


def run_bundle(bundle, *command):
    """Starts what umoci has unpacked under runc, as the image's own user."""
    settings = json.loads((bundle / "config.json").read_text())
    settings["process"]["terminal"] = False
    settings["process"]["args"] = list(command) or settings["process"]["args"]
    (bundle / "config.json").write_text(json.dumps(settings))
    return run("runc", "--root", bundle / "state", "run", "--bundle", bundle, f"test-{os.getpid()}")


def storage_options(folder):
    """For podman and buildah."""
    return ["--root", folder / "root", "--runroot", folder / "run", "--storage-driver", "overlay"]


def unmount_below(folder):
    with open("/proc/mounts") as mounts:
        points = [line.split()[1] for line in mounts]
    for point in reversed(points):
        if point.startswith(f"{folder}/"):
            run("umount", "--lazy", point)


@contextlib.contextmanager
def containerd(folder):
    """Yields the command that speaks to it."""
    folder.mkdir()
    (folder / "settings.toml").write_text(
        f'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n'
        f'[plugins."io.containerd.internal.v1.opt"]\npath = "{folder}/opt"\n'
    )
    address = folder / "socket"
    command = ["containerd", "--config", folder / "settings.toml", "--address", address]
    command += ["--root", folder / "root", "--state", folder / "state"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        while not address.exists():
            assert process.poll() is None, (folder / "log").read_text()
            time.sleep(0.05)
        yield ["ctr", "--address", address]
    finally:
        process.terminate()
        process.wait()
        unmount_below(folder)
