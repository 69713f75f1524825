"""Real packages for the real tests and the benchmark, fetched once and kept outside the tree.

PROVISION_REAL_CACHE names the folder. pip and micromamba do the fetching, so their own settings
say which mirrors are used.
"""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import urlopen

PYTHON = "3.11"
ROOT = Path(
    os.environ.get("PROVISION_REAL_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "provision-real"
)
WHEELS = ROOT / "wheels"

TORCH_2_7 = ("torch==2.7.1", "torchvision==0.22.1")
TORCH_2_10 = ("torch==2.10.0", "torchvision==0.25.0")
TORCH_2_11 = ("torch==2.11.0", "torchvision==0.26.0")
TORCH_2_14 = ("torch==2.14.0", "torchvision==0.29.0")
TORCH_2_16 = ("torch==2.16.0",)
VLLM = ("vllm==0.35.0",)
VLLM_0_36 = ("vllm==0.36.0",)
SGLANG = ("sglang==0.5.23",)
TOOLKIT = "cuda-toolkit[cccl,crt,cudart,culibos,cuobjdump,curand,nvcc,nvvm,profiler]"
TOOLKIT_13_0 = (f"{TOOLKIT}==13.0.3", "nvidia-cuda-cuobjdump==13.2.86")

FLASH_ATTN = "flash-attn-2.8.3-py311ha762dbf_3"
CAUSAL_CONV1D_FOR_2_7 = "causal-conv1d-1.5.4-cuda129py310ha1a813f_0"
CAUSAL_CONV1D_FOR_2_10 = "causal-conv1d-1.6.0-cuda129py311hd5e75b6_1"
LIBSTDCXX = "libstdcxx-16.2.0-h934c35e_7"
LIBTORCH_2_10 = "libtorch-2.10.0-cuda130_mkl_hb2e6204_303"


def remembered(kind: str, question: str, work):
    """The JSON answer of `work`, which runs only the first time that `question` is asked."""
    path = ROOT / kind / hashlib.sha256(question.encode()).hexdigest()[:32]
    if not path.exists():
        answer = json.dumps(work())
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(answer)
        draft.replace(path)
    return json.loads(path.read_text())


def sha256(path: Path) -> str:
    def work():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    status = path.stat()
    if status.st_size < 1 << 24:
        return work()
    return remembered("digests", f"{path} {status.st_size} {status.st_mtime_ns}", work)


def name_of(file: Path) -> str:
    stem = file.name.split("-")[0] if file.suffix == ".whl" else file.name.rsplit("-", 1)[0]
    return stem.lower().replace("_", "-").replace(".", "-")


def version_of(wheel: Path) -> str:
    return wheel.name.split("-")[1]


def _pip(*arguments) -> subprocess.CompletedProcess:
    command = [sys.executable, "-m", "pip", "-q", "--no-cache-dir", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def wheels(
    *requirements: str, deps: bool = True, python: str = PYTHON, machine: str = "", more_tags=()
) -> list[Path]:
    """The wheels that pip picks for these requirements."""
    wanted = ["--only-binary", ":all:", "--python-version", python, *requirements]
    for tag in ("manylinux2014", "manylinux_2_27", "manylinux_2_28", *more_tags) if machine else ():
        wanted += ["--platform", f"{tag}_{machine}"]
    wanted += [] if deps else ["--no-deps"]

    def resolve_from_disk():
        plan = ["install", "--dry-run", "--ignore-installed", "--report", "-", "--target", ROOT]
        return _pip(*plan, "--no-index", "--find-links", WHEELS, *wanted)

    def work():
        WHEELS.mkdir(parents=True, exist_ok=True)
        result = resolve_from_disk()
        if result.returncode != 0:
            result = _pip("download", "--dest", WHEELS, *wanted)
            result = result if result.returncode != 0 else resolve_from_disk()
        if result.returncode != 0:
            raise RuntimeError(f"pip cannot get {requirements}:\n{result.stderr}")
        urls = [item["download_info"]["url"] for item in json.loads(result.stdout)["install"]]
        return sorted(Path(unquote(urlsplit(url).path)).name for url in urls)

    names = remembered("sets", " ".join(wanted), work)
    if not all((WHEELS / name).exists() for name in names):
        names = work()
    return [WHEELS / name for name in names]


def wheel(requirement: str) -> Path:
    (path,) = wheels(requirement, deps=False)
    return path


def sdist(name: str, version: str) -> Path:
    path = ROOT / "sdists" / f"{name}-{version}.tar.gz"
    if path.exists():
        return path
    # pip would run its setup.py, which may need torch and nvcc. uv takes our word for the metadata.
    with tempfile.TemporaryDirectory() as scratch:
        stated = f'[[tool.uv.dependency-metadata]]\nname = "{name}"\nversion = "{version}"\n'
        Path(scratch, "pyproject.toml").write_text(stated)
        command = [sys.executable, "-m", "uv", "pip", "compile", "-q", "--format=pylock.toml", "-"]
        wanted = f"{name}=={version}"
        lock = subprocess.check_output(command, input=wanted, cwd=scratch, text=True)
    listed = tomllib.loads(lock)["packages"][0]["sdist"]
    with urlopen(listed["url"]) as response:
        data = response.read()
    assert hashlib.sha256(data).hexdigest() == listed["hashes"]["sha256"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def _micromamba(*arguments) -> str:
    if not shutil.which("micromamba"):
        raise RuntimeError("micromamba must be on PATH to get packages from conda-forge")
    command = ["micromamba", *map(str, arguments), "--override-channels", "-c", "conda-forge"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def conda_prefix(package: str) -> Path:
    """A prefix that holds NAME-VERSION-BUILD from conda-forge."""
    prefix = ROOT / "conda" / package
    if not (prefix / "conda-meta" / f"{package}.json").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        found = json.loads(_micromamba("search", "--json", "=".join(package.rsplit("-", 2))))
        # By URL, so that a machine with no GPU driver is not refused by the solver.
        _micromamba("create", "-y", "-q", "-p", prefix, found["result"]["pkgs"][0]["url"])
    return prefix


def link_new_libstdcxx(folder: Path):
    """conda-forge's builds need a newer libstdc++ than Debian 12's."""
    (folder / "libstdc++.so.6").symlink_to(conda_prefix(LIBSTDCXX) / "lib/libstdc++.so.6")


def conda_program(name: str) -> Path:
    program = ROOT / "conda" / name / "bin" / name
    if not program.exists():
        _micromamba("create", "-y", "-q", "-p", program.parent.parent, name)
    return program


def conda_environment(name: str, *packages: str) -> Path:
    """The newest of each, as of the first call."""
    prefix = ROOT / "conda" / name
    if not (prefix / "complete").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        _micromamba("create", "-y", "-q", "-p", prefix, *packages)
        (prefix / "complete").touch()
    return prefix


def pack(
    folder: Path,
    name: str,
    version: str,
    members: Iterable[tuple[str, bytes | Path]],
    tag: str = "py3-none-any",
    metadata: bytes | None = None,
    level: int = 6,
) -> Path:
    """Writes a wheel, unless it is there already. Members may be larger than memory."""
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-{tag}.whl"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{stem}.dist-info"
    pure = str(tag.endswith("-any")).lower()
    metadata = metadata or f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode()
    about = f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: {pure}\nTag: {tag}\n".encode()
    record = ""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch) / "draft"
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=level) as archive:
            for member, content in [
                *members,
                (f"{info}/METADATA", metadata),
                (f"{info}/WHEEL", about),
            ]:
                if isinstance(content, Path):
                    archive.write(content, member)
                    digest, size = bytes.fromhex(sha256(content)), content.stat().st_size
                else:
                    archive.writestr(member, content)
                    digest, size = hashlib.sha256(content).digest(), len(content)
                encoded = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
                record += f"{member},sha256={encoded},{size}\n"
            archive.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")
        draft.replace(path)
    return path


def repacked(package: str) -> Path:
    """A conda-forge extension as a wheel, labelled for PYTHON whichever one it was built for."""
    name, version, _ = package.rsplit("-", 2)
    short = PYTHON.replace(".", "")
    tag = f"cp{short}-cp{short}-linux_x86_64"
    for done in (ROOT / "repacked").glob(f"{name.replace('-', '_')}-{version}-{tag}.whl"):
        return done
    prefix = conda_prefix(package)
    members, metadata = [], None
    for file in json.loads((prefix / "conda-meta" / f"{package}.json").read_text())["files"]:
        member = file.partition("/site-packages/")[2]
        if member.endswith(".dist-info/METADATA"):
            metadata = (prefix / file).read_bytes()
        elif member and ".dist-info/" not in member and not member.endswith(".pyc"):
            members.append((member.replace(".cpython-310-", f".cpython-{short}-"), prefix / file))
    return pack(ROOT / "repacked", name, version, members, tag, metadata)
