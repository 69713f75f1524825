"""Input that would take all memory, time or disk is read in linear time, or refused with its place."""

import os
import signal
import struct
import tomllib
from pathlib import Path

import pytest

from support.projects import write_tree
from support.waiting import wait_until
from support.wheels import SUFFIX, module, native, wheel


def aliases(levels):
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]" for n in range(1, levels)]
    return "\n".join(lines)


def groups(count, includes):
    def line(n):
        inner = [f'{{ include-group = "g{n - 1}" }}'] * includes if n else []
        return f"g{n} = [{', '.join([*inner, repr(f'p{n}')])}]\n"

    return "[dependency-groups]\n" + "".join(map(line, reversed(range(count))))


@pytest.mark.parametrize(
    "name, text, expected",
    [
        ("environment.yml", '\n{"dependencies": ["pip"]},\n', "environment.yml:2: "),
        ("environment.yml", aliases(12) + "\ndependencies: *a11", "environment.yml:6: "),
        ("environment.yml", "dependencies: &all [*all]", "environment.yml:1: "),
        ("environment.yml", "dependencies: [" + "a," * 200_000, "environment.yml:1: "),
        ("pyproject.toml", groups(500, 1), "pyproject.toml:102: "),
        ("pyproject.toml", "\n[project]\nx = [" + "1," * 2_000_000, "pyproject.toml:3: "),
    ],
    ids=["comma", "aliases", "alias-in-itself", "long-list", "deep-groups", "many-values"],
)
def test_a_file_past_a_limit_is_refused_with_its_line(w, name, text, expected):
    (w.project / name).write_text(text)
    assert expected in w.refuse(2, "import", name)


def test_the_aliases_of_a_pixi_lock_are_limited_too(w):
    write_tree(w.project, {"requirements.txt": "a", "pixi.lock": aliases(12)})
    assert "pixi.lock:7: " in w.refuse(2, "import", "requirements.txt")


def test_a_group_that_is_included_in_many_ways_is_read_once(w):
    (w.project / "pyproject.toml").write_text(groups(60, 3))
    w.run("import", "--offline", "--manifest", w.project / "other.toml")
    write_tree(w.project / "below", {"pyproject.toml": groups(60, 3)})
    w.run("import", "--offline", "below/pyproject.toml")
    assert len(tomllib.loads(w.manifest.read_text())["groups"]["g59"]) == 60


@pytest.mark.parametrize(
    "page", ['{"files": [' + "{}," * 1_500_000, '{"a":' * 5000], ids=["long", "deep"]
)
def test_a_json_page_past_a_limit_is_refused_with_its_address(w, page):
    w.server.files["/simple/a/"] = page.encode()
    w.write('requires = ["a"]')
    assert "/simple/a/:1: it is past the limit" in w.refuse(5, "lock")


def test_a_page_whose_links_stand_for_too_much_is_refused(w):
    page = f'<base href="/{"x" * 100_000}/">' + '<a href="a-1.tar.gz">' * 5000
    w.server.files["/simple/a/"] = page.encode()
    w.write('requires = ["a"]')
    assert "past the limit" in w.refuse(5, "lock")


def test_a_download_of_no_stated_size_ends_at_the_limit_and_leaves_nothing(w):
    def endless(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nPK\3\4")
        while True:
            request.wfile.write(bytes(1 << 20))

    w.server.hooks.append(endless)
    assert "past the limit" in w.refuse(4, "add", f"{w.server.url}/a-1-py3-none-any.whl")
    assert w.json("cache", "size")["bytes"] < 1000


@pytest.mark.parametrize("form", ["import {}", "from {} import b", "from b import {}"])
def test_an_import_of_an_endless_name_is_not_followed(w, form):
    code = form.format("a." * 40_000 + "a")
    w.write(w.pin(native("a", module("core"), code=f"from . import core\n{code}")))
    assert w.json("apply", "--no-import")["installed"] == ["a"]


def test_tree_and_why_show_every_level(w):
    w.server.publish(*(wheel(f"p{n}", requires=[f"p{n + 1}"][: 119 - n]) for n in range(120)))
    w.write('requires = ["p0"]')
    w.run("lock")
    assert len(w.json("tree")["packages"]) == 120 and "p119 1.0" in w.run("tree")
    assert len(w.json("tree", "--depth", "110")["packages"]) == 111
    assert "wheels.toml requires `p0`" in w.run("why", "p119")


def test_a_library_that_is_cut_short_while_it_is_read_is_an_error_with_its_path(w):
    w.write(w.pin(native("a", module("core"))))
    w.run("apply")
    library, log = w.site / f"a/core{SUFFIX}", w.root / "log"
    log.touch()
    pause = ["strace", "-fo", log, "-P", library, "-e", "inject=mmap:signal=STOP:when=1"]

    def cut(process):
        wait_until(lambda: "stopped by SIGSTOP" in log.read_text(), "the mapping", process)
        os.truncate(library, 0)
        stopped = next(line for line in log.read_text().splitlines() if "stopped by" in line)
        os.kill(int(stopped.split()[0]), signal.SIGCONT)

    output = w.run("doctor", "--cache-dir", w.root / "new", prefix=pause, meanwhile=cut, code=1)
    assert f"cannot read {library}" in output


@pytest.mark.parametrize(
    "arguments",
    [
        ["bundle", "gs://bucket/b"],
        ["export", "--format", "pylock", "-o", "gs://bucket/pylock.toml"],
        ["apply", "--env", "s3://bucket/env"],
        ["apply", "--cache-dir", "s3://bucket/cache"],
    ],
    ids=lambda arguments: arguments[-1],
)
def test_an_address_is_not_taken_for_a_folder(w, arguments):
    w.write(w.pin(wheel("a")))
    assert "is an address" in w.refuse(2, *arguments)


def test_an_edit_keeps_a_manifests_acl_and_attributes(w):
    w.write("")
    nobody = 0xFFFFFFFF
    entries = [(1, 6, nobody), (2, 6, 1234), (4, 0, nobody), (16, 6, nobody), (32, 0, nobody)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    attributes = {"system.posix_acl_access": acl, "user.origin": b"ours"}
    try:
        for name, value in attributes.items():
            os.setxattr(w.manifest, name, value)
    except OSError:
        pytest.skip("this filesystem has no extended attributes")
    w.run("add", "a", "--offline")
    assert {name: os.getxattr(w.manifest, name) for name in attributes} == attributes

    # Nor does it gain the one that its folder gives to new files.
    os.removexattr(w.manifest, "system.posix_acl_access")
    os.setxattr(w.project, "system.posix_acl_default", acl)
    w.run("add", "b", "--offline")
    assert "system.posix_acl_access" not in os.listxattr(w.manifest)


def test_an_interrupt_ends_jobs_that_have_a_process_group_of_their_own(w):
    job = "import os, time; os.setpgrp(); open('job', 'w').write(str(os.getpid())); time.sleep(99)"
    (w.project / "job.py").write_text(job)
    w.write('[check]\ntest = "python job.py & wait"')
    mark = w.project / "job"

    def interrupt(process):
        wait_until(lambda: mark.exists() and mark.read_text(), "the job", process)
        process.terminate()

    error = w.json("apply", "--test", meanwhile=interrupt, code=128 + signal.SIGTERM)["error"]
    assert error["code"] == 128 + signal.SIGTERM
    status = Path(f"/proc/{mark.read_text()}/stat")
    assert not status.exists() or status.read_text().split()[2] == "Z"
