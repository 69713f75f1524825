"""A stand-in for NVIDIA's redistributable archives, in their layout."""

import hashlib
import io
import json
import tarfile


def archive(component, version, members, machine="linux-x86_64"):
    """A member is bytes, a path to copy, or a str for the target of a link."""
    top = f"{component}-{machine}-{version}-archive"
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:xz", preset=0) as tar:
        for name, content in {"LICENSE": b"A licence\n", **members}.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                tar.addfile(entry)
                continue
            data = content if isinstance(content, bytes) else content.read_bytes()
            entry.size, entry.mode = len(data), 0o755 if "bin/" in name else 0o644
            tar.addfile(entry, io.BytesIO(data))
    return f"{component}/{machine}/{top}.tar.xz", buffer.getvalue()


def release(label, components):
    """The files of a release by their paths. A component is a version and its members."""
    files, listing = {}, {"release_label": label, "release_product": "cuda"}
    for component, (version, members) in components.items():
        path, data = archive(component, version, members)
        files[path] = data
        about = {"relative_path": path, "sha256": hashlib.sha256(data).hexdigest()}
        listing[component] = {"version": version, "linux-x86_64": about | {"size": str(len(data))}}
    return files | {f"redistrib_{label}.json": json.dumps(listing).encode()}
