"""Base images made of this machine's own glibc and Python, and a reader of finished images."""

import functools
import gzip
import hashlib
import io
import json
import platform
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from support.releases import SYSTEM_PYTHON

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
OCI = "application/vnd.oci.image."
STANDARD_LIBRARY = Path("/usr/lib", SYSTEM_PYTHON.name)
LIBRARIES = f"usr/lib/{platform.machine()}-linux-gnu"


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def entry(kind, **fields):
    """A member of a layer that is no plain file."""
    member = tarfile.TarInfo()
    member.type, member.mode = kind, 0o755
    for name, value in fields.items():
        setattr(member, name, value)
    return member


def link(target):
    return entry(tarfile.SYMTYPE, linkname=str(target))


def tar(members):
    """`members` are contents or entries by path, or a list of such pairs."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, member in members.items() if isinstance(members, dict) else members:
            data = member.encode() if isinstance(member, str) else member
            data = data.read_bytes() if isinstance(data, Path) else data
            if isinstance(data, bytes):
                member = entry(tarfile.REGTYPE, size=len(data))
            member.name = path
            archive.addfile(member, io.BytesIO(data) if isinstance(data, bytes) else None)
    return buffer.getvalue()


def libraries_of(*programs):
    # It exits 1 for a static program, which has none.
    listing = subprocess.run(["ldd", *programs], text=True, capture_output=True).stdout
    return {Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}


@functools.cache
def glibc_layer():
    """With Debian's links, one of which is absolute, and what the test program itself needs."""
    from support.world import BINARY

    members = {"lib": link("usr/lib"), "bin": link("usr/bin"), "lib64": link("usr/lib64")}
    foreign_calls = next(STANDARD_LIBRARY.rglob("_ctypes.*.so"))
    cxx = [path for path in libraries_of(BINARY) if re.match(r"lib(stdc|gcc)", path.name)]
    for path in sorted({*libraries_of(SYSTEM_PYTHON, foreign_calls, *cxx), *cxx}):
        members[f"{LIBRARIES}/{path.name}"] = path
        if path.name.startswith("ld-linux"):
            members[f"usr{path}"] = link(f"/{LIBRARIES}/{path.name}")
    return tar(members | {"tmp": entry(tarfile.DIRTYPE, mode=0o1777)})


def python_files(prefix):
    """The distribution's Python, with as much of its library as the tests import."""
    members = {f"{prefix}/bin/{SYSTEM_PYTHON.name}": SYSTEM_PYTHON}
    packages = [
        "encodings",
        "importlib",
        "ctypes",
        "collections",
        "re",
        "json",
        "urllib",
        "pathlib",
        "sysconfig",
    ]
    patterns = ["*.py", "asyncio/__init__.py", "lib-dynload/_ctypes.*"]
    for pattern in patterns + [f"{package}/*.py" for package in packages]:
        for path in sorted(STANDARD_LIBRARY.glob(pattern)):
            if path.name != "sitecustomize.py":
                members[f"{prefix}/{path.relative_to('/usr')}"] = path
    return members


@functools.cache
def python_layer():
    return tar(python_files("usr"))


@functools.cache
def gzipped(layer):
    return gzip.compress(layer, compresslevel=1, mtime=0)


def whole_python():
    """The distribution's, laid out as uv's managed Pythons are."""
    members = {
        f"python/bin/{SYSTEM_PYTHON.name}": SYSTEM_PYTHON,
        "python/bin/python3": link(SYSTEM_PYTHON.name),
    }
    for path in sorted(STANDARD_LIBRARY.rglob("*")):
        left_out = {"__pycache__", "test", "sitecustomize.py"} & set(path.parts)
        if path.is_file() and not left_out and path.suffix != ".a":
            members[f"python/{path.relative_to('/usr')}"] = path
    return members


def serve_managed_python(server, members):
    """Lists a Python as uv's managed ones are. Returns the variables that lead to it."""
    archive = gzipped(tar(members))
    version = subprocess.check_output([SYSTEM_PYTHON, "--version"], text=True).split()[1]
    machine = platform.machine()
    listed = dict(zip(("major", "minor", "patch"), map(int, version.split(".")), strict=True)) | {
        "name": "cpython",
        "arch": {"family": machine, "variant": None},
        "os": "linux",
        "libc": "gnu",
        "prerelease": "",
        "variant": None,
        "url": f"{server.url}/cpython.tar.gz",
        "sha256": hashlib.sha256(archive).hexdigest(),
    }
    server.files["/cpython.tar.gz"] = archive
    listing = {f"cpython-{version}-linux-{machine}-gnu": listed}
    server.files["/pythons.json"] = json.dumps(listing).encode()
    return {
        "PROVISION_PYTHON_DOWNLOADS_JSON": f"{server.url}/pythons.json",
        "PROVISION_NO_PYTHON_DOWNLOADS": "0",
    }


class Layout:
    """An OCI layout on disk."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def path(self, name):
        return self.folder / "blobs/sha256" / name.removeprefix("sha256:")

    def put(self, kind, data):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.path(digest(data)).parent.mkdir(parents=True, exist_ok=True)
        self.path(digest(data)).write_bytes(data)
        return {"mediaType": kind, "digest": digest(data), "size": len(data)}

    def get(self, descriptor):
        data = self.path(descriptor["digest"]).read_bytes()
        assert (digest(data), len(data)) == (descriptor["digest"], descriptor["size"])
        return data

    def image(self, layers, architecture=ARCHITECTURE, pack=("+gzip", gzipped), ids=(), **settings):
        config = {
            "architecture": architecture,
            "os": "linux",
            "config": settings,
            "rootfs": {"type": "layers", "diff_ids": list(ids or map(digest, layers))},
            "history": [{"created_by": "a test"} for _ in layers],
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": OCI + "manifest.v1+json",
            "config": self.put(OCI + "config.v1+json", config),
            "layers": [self.put(f"{OCI}layer.v1.tar{pack[0]}", pack[1](each)) for each in layers],
        }
        stated = {"platform": {"architecture": architecture, "os": "linux"}}
        return self.put(manifest["mediaType"], manifest) | stated

    def index(self, *images):
        kind = OCI + "index.v1+json"
        return self.put(kind, {"schemaVersion": 2, "mediaType": kind, "manifests": images})

    def tag(self, descriptor):
        named = descriptor | {"annotations": {"org.opencontainers.image.ref.name": "latest"}}
        (self.folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
        index = {"schemaVersion": 2, "manifests": [named]}
        (self.folder / "index.json").write_text(json.dumps(index))
        return descriptor

    def tags(self):
        entries = json.loads((self.folder / "index.json").read_text())["manifests"]
        return {each["annotations"]["org.opencontainers.image.ref.name"]: each for each in entries}


def write_base(folder, *more, python=True, **options):
    """glibc, Python, and a further layer for each dictionary of members."""
    layers = [glibc_layer(), *([python_layer()] if python else []), *map(tar, more)]
    layout = Layout(folder)
    return layout.tag(layout.image(layers, **options))


class Image:
    """Reads an image with Python's own gzip and tar, and holds each part to its digests."""

    def __init__(self, get, manifest):
        self.manifest = manifest
        self.config = json.loads(get(manifest["config"]))
        self.settings = self.config["config"]
        self.variables = dict(each.split("=", 1) for each in self.settings["Env"])
        self.layers = [
            gzip.decompress(get(layer)) if layer["mediaType"].endswith("gzip") else b""
            for layer in manifest["layers"]
        ]
        self.members, self.files = {}, {}
        ids = self.config["rootfs"]["diff_ids"]
        assert len(ids) == len(self.config["history"])
        for layer, stated in zip(self.layers, ids, strict=True):
            if layer:
                assert digest(layer) == stated
                self._read(layer)

    def _read(self, layer):
        with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
            for member in archive:
                self.members["/" + member.name] = member
                if member.isfile():
                    self.files["/" + member.name] = archive.extractfile(member).read()

    @classmethod
    def in_folder(cls, folder, tag="latest"):
        layout = Layout(folder)
        return cls(layout.get, json.loads(layout.get(layout.tags()[tag])))

    def below(self, folder):
        """Its files there, by their paths from there."""
        start = f"{folder}/"
        return {
            path[len(start) :]: data for path, data in self.files.items() if path.startswith(start)
        }

    def unpack(self, root):
        root.mkdir()
        for layer in self.layers:
            subprocess.run(["tar", "-x", "--no-same-owner", "-C", root], input=layer, check=True)
        self.root = root
        return self

    def run(self, *command, code=0, **variables):
        """In the unpacked image, with its variables and nothing of this machine."""
        if subprocess.run(["unshare", "-r", "true"]).returncode:
            pytest.skip("user namespaces are not available")
        folder = self.settings.get("WorkingDir", "/")
        enter = ["/usr/bin/unshare", "-r", f"--root={self.root}", f"--wd={folder}"]
        result = subprocess.run(
            [*enter, *command], env=self.variables | variables, capture_output=True, text=True
        )
        assert result.returncode == code, result.stdout + result.stderr
        return (result.stdout + result.stderr).strip()
