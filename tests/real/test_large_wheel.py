"""A wheel past every 32-bit limit of the zip format. It needs 25 GB of disk."""

import hashlib
import random
import struct
import zipfile

from support import corpus, real_tools

GIB = 1 << 30


def write_wheel(path):
    """One stored member over 4 GiB, then a deflated one over 4 GiB that starts beyond it."""
    noise = random.Random(1).randbytes(1 << 20)
    digests = {}
    with zipfile.ZipFile(path, "w") as archive:
        for name, method, size, block in [
            ("huge/stored", zipfile.ZIP_STORED, 5.8 * GIB, noise),
            ("huge/deflated", zipfile.ZIP_DEFLATED, 4.1 * GIB, bytes(len(noise))),
        ]:
            entry, digest = zipfile.ZipInfo(name), hashlib.sha256()
            entry.compress_type = method
            with archive.open(entry, "w", force_zip64=True) as member:
                for number in range(int(size) // len(block)):
                    chunk = struct.pack("<Q", number) + block[8:]
                    member.write(chunk)
                    digest.update(chunk)
            digests[name] = digest.hexdigest()
        with zipfile.ZipFile(corpus.pack(path.parent / "small", "huge", "1.0", [])) as small:
            for name in small.namelist():
                # The surplus field: these sizes fit the header, so nothing refers to it.
                entry = zipfile.ZipInfo(name)
                entry.extra = struct.pack("<HHQ", 1, 8, archive.start_dir)
                archive.writestr(entry, small.read(name))
    return digests


def test_a_wheel_of_5_8_gib_with_a_surplus_zip64_field_installs_in_256_mb(project):
    wheel = project.folder / "huge-1.0-py3-none-any.whl"
    digests = write_wheel(wheel)
    project.index.add([wheel])
    project.write("wheels.toml", real_tools.pin(wheel))
    project.wrapper = ["/usr/bin/time", "--format", "%M", "--output", "peak"]

    result = project.provision("apply")

    assert result["downloaded_bytes"] == wheel.stat().st_size > 5.79 * GIB
    assert int((project.folder / "peak").read_text()) < 256_000
    for name, digest in digests.items():
        with (real_tools.site_packages(project.env) / name).open("rb") as file:
            assert hashlib.file_digest(file, "sha256").hexdigest() == digest
