"""Records what a release offers and stores, for tests/cli/across/test_compatibility.py.

    build/tools/bin/python tests/compatibility/record.py RELEASED_BINARY [PYTHON...]

It needs every Python of stored.PYTHONS, and looks on PATH for those that are not given.
It writes into a folder beside this file, named after the binary's version:

    served.tar.xz     the indexes, pinned wheels and git repository that the locks name
    projects/NAME/    manifests, with the locks that the release wrote for them
    host.json         `probe --json`
    interface.json    flags, variables, and commands with their exit codes and JSON fields
    py3.N/            environments, a bundle and a cache, which each belong to one Python

A part that exists is never written again: it stands for files that users already have. To add a
Python, list it in stored.PYTHONS and run this with each release. The locks for it go into a
folder of their own, projects-3.N/.
"""

import argparse
import contextlib
import gzip
import json
import lzma
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import rocm, stored, wheels, world  # noqa: E402
from support.stored import ADDRESS  # noqa: E402
from support.wheels import Wheel, wheel  # noqa: E402
from support.world import World  # noqa: E402

Files = dict[str, str | bytes]

# Receipts hold the hashes of scripts, so the folder that a script names cannot be replaced later.
# This one is the same on every machine.
BEFORE_THE_MOVE = Path("/dev/shm/provision-before-the-move")

# Unlike setuptools, this needs nothing from an index and gives the same bytes every time.
BACKEND = r"""import os
import zipfile


def build_wheel(folder, config_settings=None, metadata_directory=None, editable=False):
    info = "NAME-1.0.dist-info"
    files = {"NAME.pth": os.getcwd()} if editable else {"NAME.py": ""}
    files[f"{info}/METADATA"] = "Metadata-Version: 2.1\nName: NAME\nVersion: 1.0\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/NAME-1.0-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return "NAME-1.0-py3-none-any.whl"


def build_editable(folder, config_settings=None, metadata_directory=None):
    return build_wheel(folder, editable=True)
"""

# What the docs name, apart from the variables of options and those of bootstrap.sh.
OTHER_VARIABLES = """
    CUDA_HOME CUDA_VISIBLE_DEVICES CURL_CA_BUNDLE GH_ENTERPRISE_TOKEN GH_HOST GH_TOKEN
    GITHUB_API_URL GITHUB_TOKEN HF_ENDPOINT HF_TOKEN HTTPS_PROXY HTTP_PROXY HUGGING_FACE_HUB_TOKEN
    LD_LIBRARY_PATH MAX_JOBS NETRC NO_COLOR NO_PROXY PROVISION_INDEX_<NAME>_PASSWORD
    PROVISION_INDEX_<NAME>_URL PROVISION_INDEX_<NAME>_USERNAME PROVISION_UV SSL_CERT_DIR
    SSL_CERT_FILE VIRTUAL_ENV XDG_CACHE_HOME
""".split()

KERNELS = "kernels-1.0-py3-none-linux_x86_64.whl"
HOPPER = f"{ADDRESS}/pins/torch2.10.0-cu128-sm90/{KERNELS}"
ANY_PYTHON = "py3-none-manylinux_2_28_x86_64"
TEAM = f'\n[source.team]\nurl = "{ADDRESS}/pins/team.html"\n'
H100 = ["--gpu", "h100", "--driver", "580.65"]

# Run in order, in projects/tour. Together they use every command, and reach exit codes 0 to 6.
TOUR = f"""
    probe --host host.json
    key {HOPPER}
    inspect {HOPPER}
    lock --check
    lock
    lock --check
    explain --gpu h100 --driver 580.65
    explain --gpu t4
    matrix
    check
    check --row nonesuch
    export --format pylock --row hopper/py3.11
    export --format requirements --row hopper/py3.11 -o exported.txt
    export --format constraints --row hopper/py3.11
    export --format pixi --row hopper/py3.11
    apply --gpu t4
    apply --gpu h100 --dry-run
    apply --gpu h100
    probe
    key
    verify --gpu h100 --import
    run -- python -c 'import os, plain; os.remove(plain.__file__)'
    verify --gpu h100
    apply --gpu h100 --locked
    run -- python -c 'raise SystemExit(42)'
    bundle bundle
    apply builds.toml --row cpu --build-missing --dry-run
    build --manifest builds.toml --missing --dry-run
    build mine --manifest builds.toml
    publish --manifest builds.toml --to shelf --base-url {ADDRESS}/shelf
    init other.toml
    add --manifest other.toml plain
    apply other.toml
    rollback
    rollback
    add --manifest other.toml {HOPPER}
    add --manifest other.toml {HOPPER} --sha256 {"0" * 64}
    add --manifest other.toml {ADDRESS}/pins/absent-1.0-py3-none-any.whl
    remove --manifest other.toml kernels
    import --manifest other.toml requirements.txt
    cache dir
    cache size
    cache prune
    cache clean
    completions bash
    completions zsh
"""
TOUR_SINCE_0_2 = f"""
    help apply
    sync --gpu h100
    install --gpu h100
    list --gpu h100
    tree --gpu h100
    why plain --gpu h100
    doctor --gpu h100
    run python -c 'import os, plain; os.remove(plain.__file__)'
    doctor --gpu h100 --fix --dry-run
    verify --gpu h100 --repair
    apply --gpu h100 --test
    add --dev extra
    add --group docs listed==1.0
    add --row hopper exact
    lock
    lock --refresh
    list --gpu h100
    apply --gpu h100 --group docs
    remove --group docs listed
    add --group docs listed==2.0
    lock
    apply --gpu h100 --group docs
    rollback
    find --manifest team.toml fused {" ".join(H100)}
    find --manifest team.toml fused --torch 2.9 {" ".join(H100)}
    add --manifest team.toml fused==1.0 {" ".join(H100)}
    outdated --manifest team.toml {" ".join(H100)}
    upgrade --manifest behind.toml --dry-run {" ".join(H100)}
    upgrade --manifest behind.toml --apply {" ".join(H100)}
    cache prune --archives
"""
TOUR_SINCE_0_3 = """
    probe --gpu mi300x
    lock amd.toml --gpu mi300x
    matrix amd.toml
    apply amd.toml --gpu mi300x --env amd --no-import --flush
    audit amd.toml
    export amd.toml --format cyclonedx
    image amd.tar --manifest amd.toml
    cache list
    cache clean plain
"""


@contextlib.contextmanager
def fresh_world(release: Path | None = None) -> Iterator[World]:
    with tempfile.TemporaryDirectory() as scratch:
        w = World(Path(scratch).resolve())
        try:
            if release:
                stored.serve(w, release)
            yield w
        finally:
            w.close()


def write_files(folder: Path, files: Files) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)


def source_tree(name: str, project: str = "", folder: str = "") -> dict[str, str]:
    return {
        f"{folder}backend.py": BACKEND.replace("NAME", name),
        f"{folder}pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
        f'backend-path = ["."]\n\n[project]\nname = "{name}"\nversion = "1.0"\n{project}',
    }


def torch(variant: str, local: str = "") -> Wheel:
    cuda = "12.8" if variant == "cu128" else None
    version = f"__version__ = '2.10.0+{variant}'\ncuda = {cuda!r}\n"
    files = {"torch/__init__.py": "", "torch/version.py": version}
    return wheel("torch", "2.10.0" + local, files)


def with_gpu_code(name: str, target: str) -> Wheel:
    """Only a real library puts GPU targets in a lock and findings in the cache."""
    source = '#include <cstdio>\nint hello() { return puts(""); }'
    library = wheels.library(source, gpu=wheels.fatbin([target]))
    files = {f"{name}/__init__.py": "", f"{name}/_C.so": library}
    return wheel(name, files=files, tag="py3-none-linux_x86_64")


def app(version: str) -> Wheel:
    files = {
        "app/__init__.py": f"VERSION = {version!r}\n",
        f"app/only_in_{version[0]}/data.txt": version,
        f"app-{version}.data/scripts/app": f"#!/bin/sh\necho {version}\n",
        "shared.txt": "from app",
    }
    return wheel("app", version, files)


def sdist(name: str, build_requires: str = "") -> Wheel:
    files = source_tree(name)
    files["pyproject.toml"] = files["pyproject.toml"].replace("[]", f"[{build_requires}]")
    built = wheels.sdist(name, "1.0", files)
    built.data = gzip.compress(gzip.decompress(built.data), mtime=0)
    return built


def served_since_0_2() -> dict[str, list[Wheel]]:
    def built_for(torch: str, name: str, version: str, local: str = "") -> Wheel:
        return wheels.extension(name, version, local, tag=ANY_PYTHON, torch=torch, cuda=13)

    return {
        "simple": [
            wheels.runtime(13),
            wheels.torch("2.14.0", "cu130", tag=ANY_PYTHON),
            built_for("2.14.0", "ops", "1.0"),
            built_for("2.9.0", "ops", "2.0"),
            wheel("recent", tag="py3-none-manylinux_2_34_x86_64"),
            wheel("tester", requires=["nested"]),
            wheel("demanding", requires=["replaced<2", "unwanted", "listed"]),
            wheel("uses-acme", requires=["acme-tools"]),
            sdist("tooled", '"plain"'),
        ],
        "whl/cpu": [wheels.torch("2.14.0", "cpu", local=True, tag=ANY_PYTHON)],
        "whl/cu128": [wheel("xformers")],
        "internal": [wheel("acme-data")],
        "vendor": [wheel("vendored"), wheel("acme-data", "2.0")],
        "pins/team": [
            built_for("2.14.0", "fused", version, "+cu130torch2.14") for version in ("1.0", "2.0")
        ],
    }


def served_since_0_3() -> dict[str, list[Wheel]]:
    devices = [f"rocm-sdk-device-{target}" for target in ("gfx90a", "gfx942")]
    files = {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.14.0+rocm7.14'"}
    with_hip = {"hip_kernels/_C.so": wheels.library(rocm.hip_code("gfx942:xnack-", "gfx90a"))}
    return {
        "whl/rocm7.14": [
            wheel("torch", "2.14.0+rocm7.14", files, requires=devices),
            *(wheel(name, "7.14.0") for name in devices),
        ],
        "whl/xpu": [wheels.torch("2.14.0", "xpu", local=True, tag=ANY_PYTHON)],
        "pins/rocm": [wheel("hip-kernels", files=with_hip, tag=rocm.PLATFORM)],
    }


def record_served(archive: Path) -> None:
    names = "plain exact extra listed nested adopted replaced leaving arriving".split()
    folders = {
        "simple": [
            *map(wheel, names),
            wheel("listed", "2.0"),
            wheel("replaced", "2.0"),
            wheel("outsider", files={"shared.txt": "from outsider"}),
            wheel("wants-newer", requires=["forced>=2"]),
            app("1.0"),
            app("2.0"),
            torch("cu128"),
            sdist("built"),
        ],
        "whl/cpu": [torch("cpu", "+cpu")],
        "internal": [wheel("acme-tools")],
        "pins": [wheel("patched", requires=["absent"]), wheel("forced"), wheel("spare")],
        "pins/torch2.10.0-cu128-sm90": [with_gpu_code("kernels", "90")],
        "pins/torch2.10.0-cu128-sm120": [with_gpu_code("kernels", "120")],
        "pins/torch2.9.0-cu128": [wheel("kernels", "0.9")],
    }
    for version, more in (("0.2.0", served_since_0_2), ("0.3.0", served_since_0_3)):
        if stored.is_at_least(archive.parent, version):
            for folder, files in more().items():
                folders.setdefault(folder, []).extend(files)
    with fresh_world() as w:
        served = w.root / "served"
        if team := folders.get("pins/team"):
            links = [f'<a href="team/{f.file}#sha256={f.sha256}">{f.file}</a>\n' for f in team]
            write_files(served, {"pins/team.html": "".join(links)})
        for folder, files in folders.items():
            write_files(served / folder, {file.file: file.data for file in files})
        write_files(w.project, source_tree("fromgit", folder="inner/"))
        subprocess.run(
            "git init -q --template= -b main . && git add . && git commit -qm x && git tag v1 && "
            f"mv .git {served}/fromgit.git && git -C {served}/fromgit.git config core.bare true",
            shell=True,
            check=True,
            cwd=w.project,
            env=w.variables
            | {
                f"GIT_{role}_{field}": value
                for role in ("AUTHOR", "COMMITTER")
                for field, value in (
                    ("NAME", "t"),
                    ("EMAIL", "t@t.invalid"),
                    ("DATE", "2026-01-01T00:00:00Z"),
                )
            },
        )
        stored.pack(w.root, [served], archive)


def project_files(release: Path, served: Path, pythons: list[str]) -> dict[str, Files]:
    def sha256(path: str) -> str:
        return Wheel("", "", next(served.glob(path)).read_bytes()).sha256

    def pin(name: str, folder: str, key: str, more: str = "") -> str:
        path = next(served.glob(f"{folder}/{name}-*")).relative_to(served)
        return (
            f'\n[[wheels.{name}]]\nkey = "{key}"\nurl = "{ADDRESS}/{path}"\n'
            f'sha256 = "{sha256(str(path))}"\n{more}'
        )

    hopper = pin("kernels", "pins/torch2.10.0-cu128-sm90", "torch2.10.0+cu128-sm90")
    blackwell = pin("kernels", "pins/torch2.10.0-cu128-sm120", "torch2.10.0+cu128-sm120")
    # The index has no such torch, so the lock lists these rows as dropped.
    unsolvable = pin("kernels", "pins/torch2.9.0-cu128", "torch2.9.0+cu128")
    hopper_row = '\n[[row]]\nname = "hopper"\nkey = "torch2.10.0+cu128-sm90"\n'
    local = wheel("local")
    python = f"python = {json.dumps(pythons)}\n"
    projects: dict[str, Files] = {
        "derived": {
            "wheels.toml": f'{python}requires = ["plain"]\n{hopper}{blackwell}{unsolvable}'
        },
        "declared": {
            "wheels.toml": f"""{python}requires = ["plain"]
{hopper_row}requires = ["extra"]

[[row]]
name = "ci"
key = "torch2.10.0+cpu"
without = ["kernels"]
{hopper}{pin("spare", "pins", "torch2.10.0+cu128", "optional = true")}

[build.kernels]
source = "{ADDRESS}/kernels-1.0.tar.gz"
sha256 = "{"1" * 64}"
requires = ["plain"]
env = {{ MAX_JOBS = 2, MODE = "fast" }}
"""
        },
        "pins": {
            f"vendor/{local.file}": local.data,
            "wheels.toml": f"""format = 1
{python}platforms = ["x86_64", "aarch64"]
glibc = "2.31"
requires = ["wants-newer", "plain>=1"]

[wheels]
Local = {{ path = "vendor/{local.file}", sha256 = "sha256:{local.sha256.upper()}" }}
exact = {{ version = "1.0", sha256 = "{sha256("simple/exact-*")}" }}
forced = {{ url = "{ADDRESS}/pins/forced-1.0-py3-none-any.whl#sha256={sha256("pins/forced-*")}", override = true }}

[wheels.patched]
key = "any"
url = "{ADDRESS}/gone/patched-1.0-py3-none-any.whl"
mirrors = ["{ADDRESS}/pins/patched-1.0-py3-none-any.whl"]
sha256 = "{sha256("pins/patched-*")}"
deps = false
contains = {{ file = "__init__.py", text = "VERSION" }}
""",
        },
        "host-torch": {"wheels.toml": f'{python}torch = "host"\nrequires = ["plain"]\n{hopper}'},
        "host-torch-row": {"wheels.toml": f'{python}{hopper_row}torch = "host"\n{hopper}'},
        "sources": {
            **source_tree("static", 'optional-dependencies.dev = ["extra"]\n'),
            **source_tree("dynamic", 'dynamic = ["dependencies"]\n', "dynamic/"),
            "requirements.txt": "-r more/nested.txt\n-c constraints.txt\nlisted  # held back\n"
            'absent; sys_platform == "win32"\n',
            "more/nested.txt": "nested \\\n  >=1\n",
            "constraints.txt": "listed<2\n",
            "wheels.toml": f"""{python}requires = [
  "acme-tools",
  "built",
  "fromgit @ git+{ADDRESS}/fromgit.git@v1#subdirectory=inner",
]
requires-files = ["requirements.txt"]
editable = [".[dev]", "dynamic"]

[index.internal]
url = "{ADDRESS}/internal"
packages = ["acme-*"]
""",
        },
        "tour": {
            **source_tree("mine", folder="mine/"),
            "requirements.txt": "--pre\nplain\n",
            "builds.toml": '[[row]]\nname = "cpu"\nkey = "torch2.10.0+cpu"\n\n'
            '[build.mine]\nsource = "./mine"\n',
            "wheels.toml": f'{python}requires = ["plain"]\n{hopper_row}{hopper}',
        },
    }
    if not stored.is_at_least(release, "0.2.0"):
        return projects

    cuda_13_row = '\n[[row]]\nname = "hopper"\nkey = "torch2.14.0+cu130"\n'
    fused = pin("fused", "pins/team", "torch2.14+cu130", 'source = "team"\n')
    projects["tour"] |= {
        "team.toml": TEAM,
        "behind.toml": f"{cuda_13_row}{TEAM}{fused}",
    }
    if stored.is_at_least(release, "0.3.0"):
        projects["tour"] |= {"amd.toml": 'requires = ["plain", "torch"]\n'}
        hip = pin("hip_kernels", "pins/rocm", "torch2.14+rocm-gfx90a-gfx942")
        projects |= {
            "vendors": {"wheels.toml": f'{python}requires = ["plain", "torch"]\n'},
            "gfx": {"wheels.toml": f"{python}{hip}"},
            "one-list": {
                "wheels.toml": f'{python}requires-files = ["pyproject.toml"]\n'
                'default-groups = ["dev"]\nexclude-newer = "7 days"\n',
                "pyproject.toml": '[project]\nname = "ours"\nversion = "1.0"\n'
                'dependencies = ["listed"]\n\n[dependency-groups]\ndev = ["extra"]\n',
            },
        }
    return projects | {
        "groups": {
            **source_tree("mine", 'dependencies = ["exact"]\n', "mine/"),
            "wheels.toml": f"""{python}requires = ["demanding", "recent", "tooled"]
editable = ["mine"]
constraints = ["listed<2"]
overrides = ["replaced>=2"]
without = ["unwanted"]

[groups]
dev = ["tester", "extra"]
docs = "extra"

[env]
MODEL_HOME = "/models"
WORKERS = 2

[check]
skip = ["recent"]
test = "python -c 'import mine'"
{hopper_row}env = {{ WORKERS = 8 }}

[[row]]
name = "ci"
key = "torch2.10.0+cpu"
without = ["kernels", "listed"]
{hopper}
[build.kernels]
source = "./kernels"
overrides = ["plain>=1"]
""",
        },
        "indexes": {
            # Two indexes claim acme-data, and acme-tools is only a dependency.
            "wheels.toml": f"""{python}requires = ["acme-data", "uses-acme", "vendored", "xformers"]
{hopper_row}
[index.pypi]
url = "{ADDRESS}/simple"

[index.pytorch]
packages = ["xformers"]

[index.internal]
url = "{ADDRESS}/internal"
packages = ["acme-*"]

[index.vendor]
url = "{ADDRESS}/vendor"
packages = ["vendored", "acme-data"]
""",
        },
        "alternatives": {"wheels.toml": f'{python}requires = ["plain", "torch"]\n'},
        "limits": {"wheels.toml": f'{python}requires = ["ops"]\n{cuda_13_row}'},
        "found": {"wheels.toml": f"{python}{cuda_13_row}{TEAM}"},
        "imported": {
            "wheels.toml": python,
            "pyproject.toml": '[project]\nname = "theirs"\nversion = "1.0"\n'
            'dependencies = ["listed"]\n\n[dependency-groups]\ndev = ["extra"]\n',
            "pylock.toml": 'lock-version = "1.0"\ncreated-by = "uv"\n\n'
            '[[packages]]\nname = "listed"\nversion = "1.0"\n',
        },
    }


def record_projects(folder: Path, interpreters: dict[str, Path]) -> None:
    with fresh_world(folder.parent) as w:
        projects = project_files(folder.parent, w.root / "served", list(interpreters))
        for name, files in projects.items():
            project = w.project / name
            write_files(project, files)
            if name == "found":
                w.run("add", "fused", *H100, cwd=project)
            if name == "imported":
                w.run("import", "pyproject.toml", cwd=project)
            if name != "tour":
                w.run("lock", cwd=project)
            if name == "vendors":
                w.run("lock", "--gpu", "mi300x,xpu", cwd=project)
            if name == "limits":
                # Only `apply` reads the binaries of an index package.
                for python, path in interpreters.items():
                    w.run("apply", "--python", path, "--env", w.root / python, *H100, cwd=project)
        authored = w.project / "authored"
        authored.mkdir()
        w.run("init", cwd=authored)
        w.run("add", HOPPER, "plain>=1", cwd=authored)
        for python in interpreters:
            w.run("lock", "--python", python, cwd=authored)
        unwanted = shutil.ignore_patterns("__pycache__", ".wheels.schema.json")
        shutil.copytree(w.project, folder, ignore=unwanted)


def record_host(file: Path) -> None:
    with fresh_world() as w:
        del w.variables["PROVISION_HOST"]
        gpus = "0, GPU-a, NVIDIA L40S, 8.9, 580.65.06\\n1, GPU-b, NVIDIA H100, 9.0, 580.65.06\\n"
        w.script(
            "nvidia-smi",
            f'case "$1" in --query*) printf "{gpus}";; *) echo "| CUDA Version: 13.0 |";; esac',
        )
        w.venv()
        w.server.publish(torch("cu128"))
        w.pip("install", "torch")
        w.run("probe", "--json")
        file.write_text(w.stdout.replace(str(w.root), "/home/user"))


def record_interface(file: Path) -> None:
    # It needs a package that the Pythons which record archives do not have.
    from support.osv import Osv

    with fresh_world(file.parent) as w:
        overview = w.run("--help")
        common = stored.options_in(overview, "Common options")
        commands = {}
        names = {*common, "--manifest"}
        for command in stored.commands_in(overview):
            text = w.run(command, "--help")
            options = stored.options_in(text, "Options")
            for name in ("-h", "--help"):
                options.pop(name, None)
            commands[command] = {
                "positionals": stored.options_in(text, "Positionals"),
                "options": options,
            }
            names |= set(options)
        variables = [
            "PROVISION_" + name[2:].upper().replace("-", "_")
            for name in names
            if name.startswith("--")
        ]
        stored.copy_project(w, stored.project_folders(file.parent)[wheels.PY] / "tour")
        shutil.copy(file.parent / "host.json", w.project)
        tour = []
        lines = TOUR + (TOUR_SINCE_0_2 if stored.is_at_least(file.parent, "0.2.0") else "")
        lines += TOUR_SINCE_0_3 if stored.is_at_least(file.parent, "0.3.0") else ""
        Osv(w)
        for line in filter(None, map(str.strip, lines.splitlines())):
            code, fields = stored.outcome_of(w, shlex.split(line))
            types = {path: " ".join(sorted(fields[path])) for path in sorted(fields)}
            tour.append({"command": line, "exit": code, "fields": types})
    interface = {
        "common options": common,
        "commands": commands,
        "variables": sorted(variables + OTHER_VARIABLES),
        "tour": tour,
    }
    file.write_text(json.dumps(interface, indent=1) + "\n")


def record_environments(release: Path, folder: Path) -> None:
    """Each archive has the project, and in expected/ its environment at each point of history."""
    with fresh_world(release) as w:
        expected = w.root / "expected"

        def remember(name: str) -> None:
            unwanted = shutil.ignore_patterns(".provision")
            shutil.copytree(w.env, expected / name, symlinks=True, ignore=unwanted)

        def keep(name: str) -> None:
            stored.pack(w.root, [w.project, expected], folder / f"{name}.tar.xz")

        def kill_upgrade_at(rename: int) -> None:
            shutil.rmtree(w.env)
            shutil.copytree(w.root / "old", w.env, symlinks=True)
            killed = w.start("apply", prefix=world.injecting("signal=KILL", "rename", rename))
            killed.communicate()
            assert killed.returncode != 0, "the upgrade finished before it was killed"

        always = '"adopted", "built"'
        write_files(
            w.project,
            {
                "old.toml": f'requires = [{always}, "app==1.0", "leaving"]\n',
                "wheels.toml": f'requires = [{always}, "app==2.0", "arriving", "replaced==2.0"]\n',
            },
        )
        w.venv()
        w.pip("install", "--no-compile", "adopted", "outsider", "replaced==1.0")
        remember("pip")
        assert w.json("apply", "old.toml")["adopted"] == ["adopted"]
        assert list((w.env / ".provision/displaced").iterdir())
        remember("old")
        shutil.copytree(w.env, w.root / "old", symlinks=True)
        w.run("apply")
        remember("new")
        keep("environment")

        pending = w.env / ".provision/pending"
        rename = 0
        while not list(pending.glob("committed-*")):
            rename += 1
            kill_upgrade_at(rename)
            # By now it has taken the old files away, and put only some new ones in place.
            half_done = (w.site / "app-2.0.dist-info").exists()
            if half_done and not (folder / "uncommitted.tar.xz").exists():
                assert (pending / "uncommitted").exists()
                assert stored.files_in(w.env) != stored.files_in(expected / "new")
                keep("uncommitted")
        keep("committed")


def record_linked(release: Path, folder: Path) -> None:
    """A venv that the release made itself, after two applies, and the cache that it links to."""
    with fresh_world(release) as w:
        # Above 1 MiB, a file's receipt and its line in the cache's table take another form.
        w.server.publish(wheel("large", files={"large/__init__.py": "", "large/data": "0" * 2**21}))
        for name, version in (("old", "1.0"), ("wheels", "2.0")):
            text = f'requires = ["app=={version}", "built", "large"]\n'
            options = H100
            if stored.is_at_least(release, "0.2.0"):
                text += f'\n[groups]\ndev = ["extra"]\n\n[env]\nSTAGE = "{version}"\n'
                options = [*H100, "--group", "dev"]
            if stored.is_at_least(release, "0.3.0"):
                options = [*options, "--link-mode", "hardlink"]
            write_files(w.project, {f"{name}.toml": text})
            w.run("add", "--manifest", f"{name}.toml", HOPPER)
            w.run("apply", f"{name}.toml", *options)
        paths = [w.project, *portable_parts_of(w.cache)]
        stored.pack(w.root, paths, folder / "linked.tar.xz", left_out=stored.INTERPRETER)


def record_moved(release: Path, folder: Path) -> None:
    """A project whose script and editable package name the folder that it was in."""
    with fresh_world(release) as w:
        code = {"tool.py": "import sys\ndef main(): print(sys.prefix)\n"}
        scripts = {"entry_points.txt": "[console_scripts]\ntool = tool:main\n"}
        tool = wheel("tool", files=code, info=scripts)
        project = BEFORE_THE_MOVE / "project"
        BEFORE_THE_MOVE.mkdir()
        try:
            files = {tool.file: tool.data, "wheels.toml": 'editable = ["mine"]\n'}
            write_files(project, files | source_tree("mine", folder="mine/") | {"mine/own.py": ""})
            w.run("add", f"./{tool.file}", cwd=project)
            w.run("apply", cwd=project, env={"PYTHONDONTWRITEBYTECODE": "1"})
            shutil.rmtree(project / "mine/__pycache__", ignore_errors=True)
            archive = folder / "moved.tar.xz"
            stored.pack(BEFORE_THE_MOVE, [project], archive, stored.INTERPRETER, relocatable=False)
        finally:
            shutil.rmtree(BEFORE_THE_MOVE)


def portable_parts_of(cache: Path) -> list[Path]:
    """The rest describes this machine's interpreters and clones."""
    facts = {path.name: path for path in (cache / "v1/facts").iterdir()}
    for kind in ("python", "startup", "imports"):
        facts.pop(kind, None)
    assert set(facts) - {"listings"} == {"built", "findings", "metadata"}, facts
    return [cache / "v1/wheels", *facts.values()]


def record_bundle_and_cache(release: Path, folder: Path) -> None:
    with fresh_world(release) as w:
        git = f"fromgit @ git+{ADDRESS}/fromgit.git@v1#subdirectory=inner"
        w.write(f'requires = ["app==1.0", "built", "{git}"]')
        w.run("add", HOPPER)
        w.run("apply", "--gpu", "h100")
        shutil.rmtree(w.env)
        w.run("bundle", w.root / "bundle")
        stored.pack(w.root, [w.root / "bundle"], folder / "bundle.tar.xz")
        if stored.is_at_least(release, "0.2.0"):
            write_files(w.project, {"team.toml": TEAM})
            w.run("find", "--manifest", "team.toml", "fused", *H100)
        stored.pack(w.root, [w.project, *portable_parts_of(w.cache)], folder / "cache.tar.xz")


def record_archives(release: Path) -> None:
    """Records those that the release lacks for the Python that runs this."""
    folder = release / f"py{wheels.PY}"
    folder.mkdir(exist_ok=True)
    recorders = {
        "environment": record_environments,
        "linked": record_linked,
        "moved": record_moved,
        "cache": record_bundle_and_cache,
    }
    for name, record in recorders.items():
        if (folder / f"{name}.tar.xz").exists():
            continue
        # A recording that fails half way must not count as one that exists.
        with tempfile.TemporaryDirectory() as scratch:
            record(release, Path(scratch))
            for archive in Path(scratch).iterdir():
                print(f"Recorded {shutil.copy(archive, folder)}")


def record_archives_with(interpreter: Path) -> None:
    with tempfile.TemporaryDirectory() as venv:
        subprocess.run([interpreter, "-m", "venv", venv], check=True)
        Path(venv, "bin/uv").symlink_to(world.TOOLS / "uv")
        subprocess.run([f"{venv}/bin/python", __file__, "--archives", world.BINARY], check=True)


def find_interpreters(given: list[str]) -> dict[str, Path]:
    """One for each of stored.PYTHONS."""
    found: dict[str, Path] = {}
    code = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
    for name in [*given, sys.executable, *(f"python{python}" for python in stored.PYTHONS)]:
        if not shutil.which(name):
            continue
        # pyenv has a shim on PATH for each version, and those that are not selected fail.
        answer = subprocess.run([name, "-c", code], capture_output=True, text=True)
        if answer.returncode == 0:
            python, path = answer.stdout.strip().split(maxsplit=1)
            found.setdefault(python, Path(path).resolve())
    if missing := [python for python in stored.PYTHONS if python not in found]:
        sys.exit(f"Python {', '.join(missing)} is not on PATH; give its path after the binary's")
    return {python: found[python] for python in stored.PYTHONS}


def record_once(path: Path, record: Callable[[Path], None]) -> None:
    if not path.exists():
        record(path)
        print(f"Recorded {path}")


def require_no_trace_of_this_machine(release: Path, interpreters: dict[str, Path]) -> None:
    traces = [str(world.ROOT), f"{Path.home()}/", f"{tempfile.gettempdir()}/", "127.0.0.1"]
    traces += [str(path.parent) for path in interpreters.values() if path.parts[1] != "usr"]
    pattern = re.compile("|".join(map(re.escape, traces)).encode())
    for path in filter(Path.is_file, release.rglob("*")):
        data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        if found := pattern.search(data):
            sys.exit(f"{path} holds {data[found.start() : found.end() + 60]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("pythons", nargs="*")
    parser.add_argument("--archives", action="store_true", help="only py3.N/, for this Python")
    arguments = parser.parse_args()
    world.BINARY = str(arguments.binary.resolve())
    version = subprocess.check_output([world.BINARY, "--version"], text=True).split()[1]
    release = stored.FIXTURES / version
    if arguments.archives:
        record_archives(release)
        return

    interpreters = find_interpreters(arguments.pythons)
    release.mkdir(exist_ok=True)
    (release / ".gitattributes").write_text("* -text\n")
    record_once(release / "served.tar.xz", record_served)
    locked = stored.project_folders(release)
    if unlocked := {python: path for python, path in interpreters.items() if python not in locked}:
        name = "-".join(["projects", *unlocked]) if locked else "projects"
        record_once(release / name, lambda folder: record_projects(folder, unlocked))
    record_once(release / "host.json", record_host)
    record_once(release / "interface.json", record_interface)
    for python, interpreter in interpreters.items():
        if not all((release / f"py{python}/{name}.tar.xz").exists() for name in stored.ARCHIVES):
            record_archives_with(interpreter)
    require_no_trace_of_this_machine(release, interpreters)


if __name__ == "__main__":
    main()
