"""What the tests of the release share: running commands, and a small project to apply."""

import base64
import contextlib
import functools
import hashlib
import http.server
import os
import platform
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
MACHINE = platform.machine()
SYSTEM_PYTHON = Path("/usr/bin/python3").resolve()
IMPORT_PINS = "import kernels, helper; print(kernels.NAME, helper.NAME)"


def run(*command, code=0, **options):
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert result.returncode == code, result.stdout[-4000:] + result.stderr[-4000:]
    return result


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def variables(**more):
    """This process's variables, without those that would choose an environment."""
    chosen = ("VIRTUAL_ENV", "CONDA_PREFIX", "PROVISION_ENV")
    return {name: value for name, value in os.environ.items() if name not in chosen} | more


@contextlib.contextmanager
def serving(folder, tls=None):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_wheel(folder, name, metadata=""):
    info = f"{name}-1.0.dist-info"
    members = {
        f"{name}/__init__.py": f"NAME = {name!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{info}/RECORD,,\n"
    for member, text in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
        record += f"{member},sha256={digest.decode().rstrip('=')},{len(text)}\n"
    path = folder / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, text in (members | {f"{info}/RECORD": record}).items():
            archive.writestr(member, text)
    return path


def write_locked_project(program, folder, url, **more):
    """Two pinned wheels, their manifest and its lock, in a folder that is served at `url`."""
    lines = [f'python = ["{SYSTEM_PYTHON.name.removeprefix("python")}"]']
    lines += [f'platforms = ["{MACHINE}"]', "[wheels]"]
    for name, metadata in (("kernels", "Requires-Dist: helper\n"), ("helper", "")):
        path = write_wheel(folder, name, metadata)
        lines.append(f'{name} = {{ url = "{url}/{path.name}", sha256 = "{sha256(path)}" }}')
    (folder / "wheels.toml").write_text("\n".join(lines) + "\n")
    run(program, "lock", cwd=folder, env=variables(**more))


def copy_checkout(folder):
    """A git repository of the checkout as it is now, with what is not committed yet."""
    listed = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in listed.stdout.split("\0")[:-1]:
        if (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = ["-c", "user.name=tests", "-c", "user.email=tests@invalid"]
    for step in (["init"], ["add", "."], [*author, "commit", "--message", "Copy"]):
        run("git", *step, cwd=folder)
    return folder
