"""Members of 16 MiB and more, which are inflated, hashed and written on separate threads."""

import io
import random
import struct
import zipfile

import pytest

from support.wheels import Wheel, wheel

MIB = 1 << 20
NOISE = random.Random(1).randbytes(MIB + 1)
FILES = {"a/even": (NOISE * 17)[: 17 * MIB], "a/odd": NOISE * 35, "a/zeros": bytes(20 * MIB + 5)}


def packed(method):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        source = zipfile.ZipFile(io.BytesIO(wheel("a").data))
        for name, data in (FILES | {name: source.read(name) for name in source.namelist()}).items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def deflated():
    return packed(zipfile.ZIP_DEFLATED)


def pin(w, data):
    w.write(w.pin(Wheel("a", "a-1.0-py3-none-any.whl", bytes(data))))


def test_they_arrive_whole_with_true_hashes(w, deflated):
    for data in (deflated, packed(zipfile.ZIP_STORED)):
        pin(w, data)
        assert w.json("apply")["installed"] == ["a"]
        assert all((w.site / name).read_bytes() == content for name, content in FILES.items())
        w.run("verify")


@pytest.mark.parametrize(
    "field, change, expected",
    [(24, -1, "larger than it states"), (24, 1, "smaller than it states"), (16, 1, "CRC")],
)
def test_one_that_lies_is_refused(w, deflated, field, change, expected):
    data = bytearray(deflated)
    central = zipfile.ZipFile(io.BytesIO(deflated)).start_dir
    for offset in (field - 2, central + field):
        struct.pack_into("<I", data, offset, struct.unpack_from("<I", data, offset)[0] + change)
    pin(w, data)
    assert expected in w.refuse(4, "apply")


def test_a_disk_that_fills_under_one_is_named_and_the_download_is_kept(w, deflated):
    pin(w, deflated)
    sha256 = Wheel("a", "", deflated).sha256
    member = w.cache / "v1/partial" / sha256 / "tree/a/odd"
    full = ["strace", "-fo", "/dev/null", "-P", member, "-e", "inject=write:error=ENOSPC:when=9+"]
    assert "free some space" in w.refuse(1, "apply", prefix=full)
    assert w.json("apply")["downloaded_bytes"] == 0
    w.run("verify")
