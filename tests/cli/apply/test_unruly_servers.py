"""Servers that misbehave part-way, and sources that fail beside ones that work."""

import hashlib
import itertools
import random
import re
import socket
import time

import pytest

from support.gate import Gate
from support.waiting import saved_bytes, wait_until, wait_until_idle
from support.wheels import wheel

BIG = wheel("big", files={"big/data": random.Random(0).randbytes(12_000_000)})
OTHER = BIG.data[:1000] + b"changed" + BIG.data[1007:]
PAGE = b"<!DOCTYPE html><html>Sign in"
FILES_AT_ONCE = 16


def chunked(request, *chunks):
    request.send_response(200)
    request.send_header("Transfer-Encoding", "chunked")
    request.end_headers()
    for chunk in (*chunks, b""):
        request.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
    return True


def drip(request):
    first, last = request.range
    stated = {"Content-Range": f"bytes {first}-{last}/{len(BIG.data)}"}
    request.reply(206, b"", stated | {"Content-Length": last - first + 1})
    for at in range(first, last):
        request.wfile.write(BIG.data[at : at + 1])
        time.sleep(0.2)  # The trickle is the fault under test.


def is_middle(request):
    return request.range and 6_000_000 < request.range[0] < 8_000_000


def once_the_rest_is_in(w, gate):
    """Opens the gate when every other byte is saved, and all before the held range is hashed."""

    def meanwhile(process):
        with gate:
            first, last = gate.wait_for_request(process).range
            rest = len(BIG.data) - (last - first + 1)
            wait_until(lambda: saved_bytes(w.cache) == rest, "the other ranges", process)
            wait_until_idle(process)

    return meanwhile


def behind_redirect(w, answer):
    cdn, tickets = w.another_server(), itertools.count()
    cdn.hooks.append(answer)
    w.write(w.pin(BIG))
    w.server.hooks.append(
        lambda request: request.reply(302, b"", {"Location": f"{cdn.url}/x?jwt={next(tickets)}"})
    )


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: chunked(request, PAGE),
        lambda request: request.reply(200, PAGE),
        lambda request: request.reply(200, OTHER),
        drip,
    ],
    ids=["chunked-page", "page", "another-file", "drip"],
)
def test_one_bad_answer_late_in_a_download_leaves_the_right_bytes(w, answer):
    w.write(w.pin(BIG))
    gate = Gate(w.server, is_middle, answer)
    # Only the trickle has to time out. The others must be heard however long they were held.
    options = ["--timeout", "5", "--retries", "5"] if answer is drip else []
    w.run("apply", "--archives", "keep", *options, meanwhile=once_the_rest_is_in(w, gate))
    archive = w.cache / "v1/wheels" / BIG.sha256 / "archive"
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == BIG.sha256


def test_a_captive_portal_costs_no_progress(w):
    w.write(w.pin(BIG))
    w.server.hooks.append(lambda request: is_middle(request) and request.reply(503))
    w.refuse(5, "apply", meanwhile=once_the_rest_is_in(w, Gate(w.server, is_middle)))
    missing = len(BIG.data) - saved_bytes(w.cache)
    w.server.hooks[:] = [lambda request: request.reply(200, PAGE)]
    assert "HTML page" in w.refuse(4, "apply")
    w.server.hooks.clear()
    assert w.json("apply")["downloaded_bytes"] == missing < len(BIG.data) / 2


@pytest.mark.parametrize("body", [PAGE, b"Link expired"])
def test_an_expired_link_that_answers_200_is_renewed(w, body):
    uses = {}

    def answer(request):
        first_use = next(uses.setdefault(request.path, itertools.count())) == 0
        return request.file(BIG.data) if first_use else request.reply(200, body)

    behind_redirect(w, answer)
    assert w.json("apply")["installed"] == ["big"]


def test_retry_after_is_obeyed_behind_a_redirect(w):
    times = []

    def answer(request):
        times.append(time.monotonic())
        if len(times) == 2:
            return request.reply(503, b"", {"Retry-After": "1"})
        return request.file(BIG.data)

    behind_redirect(w, answer)
    w.run("apply", "--connections-per-file", "1")
    assert times[2] - times[1] >= 1


def test_a_rate_limit_pauses_every_file_of_its_host(w):
    w.write(*(w.pin(wheel(f"w{n}")) for n in range(5)))
    times = []
    w.server.hooks.append(lambda request: times.append(time.monotonic()))
    w.server.hooks.append(
        lambda request: len(times) == 1 and request.reply(429, b"", {"Retry-After": "1"})
    )
    w.run("apply", "--connections", "1")
    assert times[1] - times[0] >= 1


def test_a_hub_endpoint_that_serves_files_itself_gets_ranges(w):
    w.server.hooks.append(lambda request: request.file(BIG.data, cut=1_500_000))
    w.write(w.pin(BIG, url=f"{w.server.url}/team/wheels/resolve/main/{BIG.file}"))
    assert w.json("apply", env={"HF_ENDPOINT": w.server.url})["downloaded_bytes"] == len(BIG.data)


def test_a_link_with_no_hash_is_fetched_in_one_piece_where_etags_differ(w):
    nodes = itertools.cycle("ab")
    w.server.hooks.append(lambda request: request.file(BIG.data, {"ETag": f'"{next(nodes)}"'}))
    w.run("add", w.server.put(BIG))
    assert BIG.sha256 in w.manifest.read_text() and "Range" not in w.server.requests[-1][2]


@pytest.mark.parametrize(
    "later",
    [
        lambda request: request.reply(416, b"", {"Content-Range": "bytes */500"}),
        lambda request: request.file(BIG.data[::-1], {"Last-Modified": "Tue, 02 Jan 2024"}),
    ],
    ids=["shrinks", "new-date"],
)
def test_a_file_that_changes_is_named_as_changed(w, later):
    w.write(w.pin(BIG))
    w.server.hooks.append(lambda request: request.range[0] > 0 and later(request))
    w.server.hooks.append(
        lambda request: request.file(BIG.data, {"Last-Modified": "Mon, 01 Jan 2024"})
    )
    assert "changed on the server" in w.refuse(4, "apply")


def test_a_body_with_no_end_is_cut_off(w):
    w.write(w.pin(wheel("a")))
    w.run("lock", "--cache-dir", w.root / "other")
    w.server.hooks.append(lambda request: chunked(request, *[bytes(1 << 20)] * 100))
    assert "goes on far past" in w.refuse(4, "apply")


def test_every_source_that_failed_is_named(w):
    built = wheel("a")
    w.write(w.pin(built, extra=f'mirrors = ["{w.another_server().url}/{built.file}"]'))
    w.run("lock", "--cache-dir", w.root / "other")
    assert "bundel" in w.refuse(5, "apply", "--offline", "--mirror", "bundel")
    w.server.hooks.append(lambda request: request.reply(401))
    text = w.refuse(5, "apply")
    assert "HTTP 401" in text and "netrc" in text and "HTTP 404" in text
    w.server.hooks.clear()
    assert "/bundel failed" in w.run("apply", "--mirror", f"{w.server.url}/bundel")


def test_a_malformed_redirect_fails_over_and_hides_its_signature(w):
    built, bad = wheel("a"), w.another_server()
    bad.hooks.append(lambda request: request.reply(302, b"", {"Location": "http:///?token=t0k3n"}))
    w.write(
        w.pin(built, url=f"{bad.url}/{built.file}", extra=f'mirrors = ["{w.server.put(built)}"]')
    )
    assert "t0k3n" not in w.run("apply", "-v")


def test_a_silent_mirror_is_not_asked_again(w):
    w.write(*(w.pin(wheel(f"w{n}")) for n in range(60)))
    w.run("lock", "--cache-dir", w.root / "other")
    with socket.create_server(("127.0.0.1", 0), backlog=200) as silent:
        mirror = f"http://127.0.0.1:{silent.getsockname()[1]}"
        log = w.run("apply", "-v", "--timeout", "3", "--retries", "5", "--mirror", mirror)
    asked = re.findall(rf"GET ({re.escape(mirror)}/\S+)", log)
    # Only the files that were under way at the first timeout, and each of those once.
    assert 0 < len(asked) == len(set(asked)) <= FILES_AT_ONCE
    assert f"{mirror} does not answer" in log and "Installed 60 packages" in log


def test_a_proxys_faults_are_named_without_its_password(w):
    proxy = w.another_server()
    proxy.hooks.append(lambda request: request.reply(407))
    w.write(w.pin(wheel("a")))
    assert "proxy needs authentication" in w.refuse(5, "apply", env={"HTTP_PROXY": proxy.url})
    for setting in ("me:s3cr3t@127.0.0.1:{}x", "http://me:s3cr3t/x@127.0.0.1:{}"):
        text = w.run("apply", "-v", code=5, env={"HTTP_PROXY": setting.format(proxy.server_port)})
        assert "HTTP_PROXY is malformed" in text and "s3cr3t" not in text


@pytest.mark.parametrize(
    "body, expected",
    [(PAGE, "HTML page"), (wheel("a").data, "wrong SHA256")],
    ids=["page", "wheel"],
)
def test_a_wrong_file_on_an_index_leaves_no_wrong_metadata(w, body, expected):
    right = wheel("a", requires=["b"])
    w.server.json = False
    w.server.publish(right, wheel("b"))
    w.write('requires = ["a"]')
    w.server.hooks.append(lambda request: request.name.endswith(right.file) and request.file(body))
    assert expected in w.refuse(4, "apply")
    w.server.hooks.clear()
    assert w.json("apply")["installed"] == ["a", "b"]


def test_metadata_is_had_from_a_server_that_cuts_every_answer(w):
    built = wheel("a", files={"a/x": random.Random(1).randbytes(200_000)})
    w.server.publish(built)
    w.write('requires = ["a"]')
    w.server.hooks.append(
        lambda request: request.name.endswith(".whl") and request.file(built.data, cut=30_000)
    )
    assert w.json("apply")["installed"] == ["a"]
