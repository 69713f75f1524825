"""One locked stack, and the commands with which provision and uv install it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from measure import Sample, timed

from support import real_tools
from support.real_index import Index


@dataclass
class Stack:
    wheels: list[Path]
    manifest: str
    modules: str = ""


class Installers:
    """It has a place for one tool's cache and environment at a time."""

    def __init__(self, stack: Stack, index: Index, work: Path):
        self.stack, self.index, self.work = stack, index, work
        self.env, self.cache = work / "env", work / "cache"
        self.variables = {"PROVISION_INDEX_PYTORCH_URL": f"{index.base}/whl"}
        work.mkdir(exist_ok=True)
        index.add(stack.wheels)
        (work / "wheels.toml").write_text(stack.manifest)
        self.lock()

    def lock(self) -> None:
        self.lock_seconds = timed([self.provision("lock")], self.work, self.variables).seconds
        packages = real_tools.locked_packages(self.work)
        self.size = sum(package["size"] for package in packages)
        self.count = len(packages)
        line = "{name}=={version} --hash=sha256:{sha256}\n"
        (self.work / "requirements.txt").write_text("".join(line.format(**p) for p in packages))

    def provision(self, *arguments: str | Path) -> list:
        places = ["--cache-dir", self.cache, "--index-url", self.index.url]
        return [real_tools.BINARY, *arguments, "--python", real_tools.python(), *places]

    def commands(self, tool: str, options: list[str]) -> list[list]:
        if tool == "provision":
            return [self.provision("apply", "--locked", "--env", self.env, *options)]
        uv = [real_tools.uv(), "-q", "--cache-dir", self.cache]
        create = [*uv, "venv", "-p", real_tools.python(), self.env]
        install = [*uv, "pip", "install", "--require-hashes", "--no-deps", "-r", "requirements.txt"]
        install += ["--index-url", self.index.url, "--python", self.env / "bin/python", *options]
        return [install] if self.env.exists() else [create, install]

    def clear(self, *folders: Path) -> None:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    def install(self, tool: str, *options: str) -> Sample:
        return timed(self.commands(tool, list(options)), self.work, self.variables)

    def first_import(self) -> Sample:
        """Straight after the install: what that has left unwritten is written meanwhile."""
        command = [self.env / "bin/python", "-c", f"import {self.stack.modules}"]
        return timed([command], self.work, {"HOME": str(self.work)}, sync=False)
