"""Packs the program as a wheel, whose installer puts it in the environment's bin folder.

As a script, it makes a wheel of each static binary in the release folder that is its argument.
"""

from __future__ import annotations

import base64
import hashlib
import re
import stat
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def version() -> str:
    text = (CHECKOUT / "CMakeLists.txt").read_text(encoding="utf-8")
    (found,) = re.findall(r"^project\(provision VERSION ([0-9.]+)", text, re.MULTILINE)
    return str(found)


def stem() -> str:
    return f"provision-{version()}"


def metadata() -> bytes:
    header = (
        "Metadata-Version: 2.1\n"
        "Name: provision\n"
        f"Version: {version()}\n"
        "Summary: Finds, checks and installs prebuilt CUDA wheels and the torch that they share\n"
        "Description-Content-Type: text/markdown\n\n"
    )
    return header.encode() + (CHECKOUT / "README.md").read_bytes()


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def write_wheel(folder: Path, program: Path, platforms: list[str], licences: list[Path]) -> Path:
    """The same inputs give the same bytes: no member has a time of its own."""
    info = f"{stem()}.dist-info"
    script = f"{stem()}.data/scripts/provision"
    about = "Wheel-Version: 1.0\nGenerator: provision\nRoot-Is-Purelib: false\n"
    about += "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    members = {script: program.read_bytes()}
    members.update({f"{info}/licenses/{path.name}": path.read_bytes() for path in licences})
    members.update({f"{info}/METADATA": metadata(), f"{info}/WHEEL": about.encode()})
    record = "".join(record_line(name, data) for name, data in members.items())
    members[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = folder / f"{stem()}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == script else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def pack_release(folder: Path) -> None:
    for machine in ("x86_64", "aarch64"):
        program = folder / f"provision-{machine}"
        if program.exists():
            # A static binary needs no glibc, so it takes the oldest tag that both machines have.
            platforms = [f"manylinux2014_{machine}", f"manylinux_2_17_{machine}"]
            licences = list(folder.glob(f"THIRD-PARTY-LICENSES-{machine}.txt"))
            write_wheel(folder, program, platforms, licences)


if __name__ == "__main__":
    pack_release(Path(sys.argv[1]))
