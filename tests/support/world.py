"""A project folder, a cache, an index and the program, cut off from the machine's own."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from support import wheels
from support.server import Server

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("PROVISION_BINARY", str(ROOT / "build/provision"))
TOOLS = Path(sys.executable).parent
KEY = f"torch2.10.0+cu128-py{wheels.PY}"
# Tests must not see the machine's GPUs, so this stands in for the probe.
NO_GPU = '{"gpus": []}'


def schema(name):
    return json.loads((ROOT / f"schema/{name}.schema.json").read_text())


def snapshot(folder):
    """Every file's bytes and every folder, apart from provision's own state."""
    paths = [
        path
        for path in Path(folder).rglob("*")
        if ".provision" not in path.parts and "__pycache__" not in path.parts
    ]
    return {
        str(path.relative_to(folder)): path.is_file()
        and not path.is_symlink()
        and path.read_bytes()
        for path in paths
    }


def injecting(fault, call, count):
    """A command prefix that makes one system call fail, or stops the program at it."""
    return [
        "strace",
        "-o",
        "/dev/null",
        "-e",
        f"trace={call}",
        "-e",
        f"inject={call}:{fault}:when={count}",
    ]


class World:
    def __init__(self, root):
        self.root, self.servers, self.processes = root, [], []
        self.project, self.cache, self.bin = root / "project", root / "cache", root / "bin"
        self.project.mkdir()
        self.bin.mkdir()
        (self.bin / "python3").symlink_to(Path(sys.executable).resolve())
        (root / "host.json").write_text(NO_GPU)
        self.server = self.another_server()
        self.env = self.project / ".venv"
        self.site = self.env / f"lib/python{wheels.PY}/site-packages"
        self.manifest, self.lock = self.project / "wheels.toml", self.project / "wheels.lock"
        self.variables = {
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "HOME": str(root),
            "PROVISION_UV": str(TOOLS / "uv"),
            "PROVISION_CACHE_DIR": str(self.cache),
            "PROVISION_INDEX_URL": f"{self.server.url}/simple",
            "PROVISION_INDEX_PYTORCH_URL": f"{self.server.url}/whl",
            "PROVISION_HOST": str(root / "host.json"),
            "PROVISION_NO_PYTHON_DOWNLOADS": "1",
            "PROVISION_NO_DEFAULT_SOURCES": "1",
            "PROVISION_RETRIES": "2",
            "PROVISION_OSV_URL": f"{self.server.url}/osv",
            "AWS_ENDPOINT_URL": self.server.url,
        }
        # In files, a sanitizer's report fails the test even where the exit code is not looked at.
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            own = f"log_path={root}/sanitizer:exitcode=66"
            self.variables[name] = f"{own}:{os.environ.get(name, '')}"

    def another_server(self, **options):
        self.servers.append(Server(**options))
        return self.servers[-1]

    def close(self):
        for process in self.processes:  # A test that failed may have left one running.
            process.kill()
        for server in self.servers:
            server.shutdown()
            server.server_close()
        reports = "".join(path.read_text() for path in self.root.glob("sanitizer.*"))
        assert not reports, reports

    def start(self, *arguments, env=None, prefix=(), cwd=None):
        command = [*prefix, BINARY, *map(str, arguments)]
        if "strace" in prefix:  # The leak check needs ptrace for itself.
            env = (env or {}) | {"LSAN_OPTIONS": "detect_leaks=0"}
        process = subprocess.Popen(
            command,
            cwd=cwd or self.project,
            env=self.variables | (env or {}),
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.processes.append(process)
        return process

    def run(self, *arguments, code=0, meanwhile=None, **options):
        """Returns stdout and stderr together. `meanwhile` is called with the running process."""
        process = self.start(*arguments, **options)
        if meanwhile:
            meanwhile(process)
        out, err = process.communicate(timeout=300)
        assert process.returncode == code, out + err
        self.stdout, self.stderr = out, err
        return out + err

    def json(self, *arguments, **options):
        self.run(*arguments, "--json", **options)
        return json.loads(self.stdout)

    def refuse(self, code, *arguments, **options):
        """Runs a command that must fail and leave the project, with its environment, as it was."""
        before = snapshot(self.project)
        error = self.json(*arguments, code=code, **options)["error"]
        assert error["code"] == code and error["hint"]
        assert snapshot(self.project) == before
        return error["message"] + "\n" + error["hint"]

    def pin(self, wheel, key="any", url=None, extra=""):
        url = url or self.server.put(wheel, f"pins/{wheel.sha256[:8]}")
        stated = f'key = "{key}"\n' if key else ""
        return f'\n[[wheels.{wheel.name}]]\n{stated}url = "{url}"\nsha256 = "{wheel.sha256}"\n{extra}\n'

    def write(self, *parts):
        self.manifest.write_text("\n".join(parts))

    def with_torch(self):
        self.server.publish(wheels.torch(), wheels.runtime(12), wheels.runtime(13))

    def locked(self, row=0):
        return {
            package["name"]: package
            for package in tomllib.loads(self.lock.read_text())["row"][row].get("package", [])
        }

    def python(self, code, env=None):
        result = subprocess.run(
            [(env or self.env) / "bin/python", "-c", code],
            capture_output=True,
            text=True,
            cwd=self.root,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def imports(self, modules, **variables):
        command = [self.env / "bin/python", "-c", f"import {modules}"]
        return subprocess.run(command, capture_output=True, env=variables).returncode == 0

    def venv(self, folder=None):
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", folder or self.env], check=True
        )
        return folder or self.env

    def pip(self, *arguments, env=None):
        command = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            (env or self.env) / "bin/python",
            *arguments,
        ]
        variables = {
            "PIP_INDEX_URL": self.variables["PROVISION_INDEX_URL"],
            "PIP_NO_CACHE_DIR": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_CONFIG_FILE": "/dev/null",
        }
        result = subprocess.run(
            command, env=variables, capture_output=True, text=True, cwd=self.project
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def script(self, name, text):
        (self.bin / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.bin / name).chmod(0o755)

    def in_mounts(self, script):
        """Runs shell with private mounts, where $P is the program. Skips if that is not allowed."""
        import pytest

        if subprocess.run(
            ["unshare", "-rm", "mount", "-t", "tmpfs", "x", self.bin], capture_output=True
        ).returncode:
            pytest.skip("mount namespaces are not available")
        result = subprocess.run(
            ["unshare", "-rm", "sh", "-ec", script],
            cwd=self.project,
            env=self.variables | {"P": BINARY},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr
