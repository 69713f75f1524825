import itertools
import os
import random
import shutil
import socket
import subprocess
import threading
import time
from collections import Counter

import pytest

from support.gate import Gate
from support.hubs import GitHub, Hub
from support.waiting import PATIENCE, saved_bytes, wait_until, wait_until_idle
from support.wheels import wheel

BIG = wheel(
    "big",
    files={f"big/{index}.bin": random.Random(index).randbytes(3_000_000) for index in range(4)},
)


@pytest.fixture
def big(w):
    w.write(w.pin(BIG))
    return w.server.hooks.append


def first(count, hook):
    counter = itertools.count()
    return lambda request: next(counter) < count and hook(request)


def test_a_large_file_is_split_into_ranges_and_each_byte_is_fetched_once(w, big):
    assert w.json("apply")["downloaded_bytes"] == len(BIG.data) == w.server.bytes_sent(BIG)
    assert len(w.server.requests) > 4


@pytest.mark.parametrize(
    "options, per_file, in_all",
    [([], 8, 32), (["--connections-per-file", "3", "--connections", "5"], 3, 5)],
)
def test_connections_are_bounded_reused_and_go_to_the_largest_first(w, options, per_file, in_all):
    noise = random.Random(0).randbytes(25_000_000)
    built = [
        wheel(f"w{n}", files={f"w{n}/data": noise[: 20_000_000 + n * 1_000_000]}) for n in range(5)
    ]
    w.write(*map(w.pin, built))
    w.run("lock", "--cache-dir", w.root / "other")
    waiting, ports, begun, release = [], set(), threading.Event(), threading.Event()
    starts, log = [], w.root / "log"

    def hold(request):
        ports.add(request.client_address[1])
        name = request.name.rsplit("/")[-1].split("-")[0]
        if request.range[0] > 0:
            waiting.append(name)
            begun.set()
            release.wait(PATIENCE)
        else:
            starts.append(name)
            if name != "w4":
                # Otherwise a smaller file could be the only one ready for ranges.
                begun.wait(PATIENCE)

    def all_arrived():
        return len(starts) + len(waiting) == log.read_text().count('"GET ')

    w.server.hooks.append(hold)
    # The log shows each request as it is sent. With -D the process is the program's, not strace's.
    traced = ["strace", "-D", "-f", "-o", log, "-e", "trace=sendto"]
    process = w.start("apply", *options, prefix=traced)
    try:
        wait_until(lambda: len(waiting) >= in_all, f"{in_all} requests", process)
        # A request too many has been sent by the time that the program has nothing left to do.
        wait_until_idle(process)
        wait_until(all_arrived, "the requests in the log", process)
        held = Counter(waiting)
    finally:
        release.set()
    output = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, output
    assert held.total() == in_all and max(held.values()) == per_file == held["w4"]
    # A file that is done may take its last connection down with it.
    assert len(ports) <= in_all + len(built) < len(waiting)


def test_wheels_with_no_modules_leave_half_of_the_connections_to_one_that_has_them(w):
    noise = random.Random(0).randbytes(25_000_000)
    names = ["nvidia-cublas", "nvidia-cufft", "nvidia-curand", "code"]
    w.write(*(w.pin(wheel(name, files={f"{name}/data": noise})) for name in names))
    w.run("lock", "--cache-dir", w.root / "other")
    waiting, begun, release = [], threading.Event(), threading.Event()

    def hold(request):
        is_code = "/code-" in request.name
        if request.range[0] > 0:
            waiting.append(is_code)
            if waiting.count(True) == 8:
                begun.set()
            release.wait(PATIENCE)
        elif not is_code:
            begun.wait(PATIENCE)

    w.server.hooks.append(hold)
    process = w.start("apply")
    try:
        wait_until(lambda: len(waiting) >= 16, "16 requests", process)
        wait_until_idle(process)
        held = Counter(waiting)
    finally:
        release.set()
    output = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, output
    assert held == {True: 8, False: 8}


@pytest.mark.parametrize(
    "fault, times",
    [
        pytest.param(
            lambda request: request.reply(200, BIG.data, cut=5_000_000), 1, id="no-ranges-cut"
        ),
        pytest.param(lambda request: request.reply(503), 2, id="unavailable"),
        pytest.param(lambda request: request.reply(416), 1, id="spurious-416"),
    ],
)
def test_a_passing_fault_is_survived(w, big, fault, times):
    fired = []
    big(first(times, lambda request: fired.append(request.range) or fault(request)))
    assert w.json("apply", "--retries", "5")["installed"] == ["big"]
    assert len(fired) == times < len(w.server.requests)


@pytest.mark.parametrize(
    "fault, at_least",
    [
        pytest.param(lambda request: request.reply(200, BIG.data), 1, id="no-ranges"),
        pytest.param(
            lambda request: request.file(BIG.data, cut=700_000),
            len(BIG.data) // 700_000,
            id="always-cut",
        ),
        pytest.param(
            lambda request: request.file(BIG.data, {"ETag": f'"{random.random()}"'}),
            2,
            id="varying-etag",
        ),
    ],
)
def test_a_fault_in_every_answer_is_survived(w, big, fault, at_least):
    fired = []
    big(lambda request: fired.append(request.range) or fault(request))
    assert w.json("apply", "--retries", "5")["installed"] == ["big"]
    assert len(fired) == len(w.server.requests) >= at_least


def test_a_request_that_is_never_answered_is_made_again(w, big):
    # On a loaded machine a healthy request may time out too, and the retries allow for that.
    with Gate(w.server, BIG.file) as gate:
        assert w.json("apply", "--timeout", "3", "--retries", "5")["installed"] == ["big"]
        ranges = [headers["Range"] for _, _, headers in w.server.requests]
        assert ranges.count(gate.request.headers["Range"]) >= 2


@pytest.mark.parametrize("headers", [{"Retry-After": "1"}, {"RateLimit": '"resolvers";r=0;t=1'}])
def test_a_rate_limit_is_waited_out(w, big, headers):
    times = []
    big(lambda request: times.append(time.monotonic()))
    big(first(1, lambda request: request.reply(429, b"", headers)))
    w.run("apply")
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    "fault, code, expected",
    [
        (lambda request: request.file(b"<!DOCTYPE html><html>Sign in"), 4, "HTML page"),
        (
            lambda request: request.file(b"version https://git-lfs.github.com/spec/v1\n"),
            4,
            "LFS pointer",
        ),
        (lambda request: request.file(BIG.data, cut=0), 5, "truncated"),
        (
            lambda request: request.reply(206, b"x", {"Content-Range": "bytes 5-5/9"}),
            5,
            "wrong Content-Range",
        ),
        (
            lambda request: request.file(BIG.data + b"x" * request.range[0]),
            4,
            "changed on the server",
        ),
        (lambda request: request.file(wheel("big", "2").data), 4, wheel("big", "2").sha256),
        (lambda request: request.reply(401), 5, "netrc"),
        (lambda request: request.reply(403), 5, "forbidden"),
        (lambda request: request.reply(404), 5, "not found"),
        (
            lambda request: request.reply(302, b"", {"Location": "file:///etc/hostname"}),
            5,
            "refused",
        ),
    ],
)
def test_each_failure_has_its_own_message_and_nothing_enters_the_cache(
    w, big, fault, code, expected
):
    big(fault)
    assert expected in w.refuse(code, "apply")
    assert not list(w.cache.glob("v1/wheels/*/*"))


def test_a_download_resumes_after_kill_9(w, big):
    release = threading.Event()
    big(lambda request: request.range[0] > 4_000_000 and not release.wait(PATIENCE))
    process = w.start("apply")
    try:
        wait_until(lambda: saved_bytes(w.cache) >= 5_000_000, "the first pieces", process)
        process.kill()
        process.communicate()
    finally:
        release.set()
    missing = len(BIG.data) - saved_bytes(w.cache)
    assert 0 < w.json("apply")["downloaded_bytes"] == missing <= len(BIG.data) - 5_000_000


def test_mirrors_take_over_from_a_dead_or_wrong_source(w):
    built = wheel("a")
    wrong = w.server.put(wheel("a", files={"x": ""}), "wrong")
    w.write(
        w.pin(
            built,
            url=f"{w.server.url}/gone/{built.file}",
            extra=f'mirrors = ["{wrong}", "{w.server.put(built)}"]',
        )
    )
    assert w.json("apply")["installed"] == ["a"]


def test_an_expired_signature_goes_back_to_the_original_address(w, big):
    cdn, tickets = w.another_server(), itertools.count()
    used = set()
    cdn.hooks.append(
        lambda request: (
            request.reply(618)
            if request.path in used
            else used.add(request.path) or request.file(BIG.data)
        )
    )
    big(lambda request: request.reply(302, b"", {"Location": f"{cdn.url}/x?jwt={next(tickets)}"}))
    assert "jwt" not in w.run("apply", "-v") + w.lock.read_text()


def test_a_plus_is_sent_encoded_and_only_once(w):
    built = wheel("a", local="+cu12+x")
    w.write(w.pin(built, url=w.server.put(built).replace("%2B", "+", 1)))
    w.run("apply")
    assert w.server.requests[0][1] == "/files/a-1.0%2Bcu12%2Bx-py3-none-any.whl"


def test_the_cache_tells_apart_two_builds_of_one_name(w):
    for text in ("cu12", "cu13"):
        w.write(w.pin(wheel("a", files={"a.py": f"print({text!r})"})))
        w.run("apply")
        assert w.python("import a") == text


def test_credentials_are_chosen_for_each_hop_and_written_nowhere(w):
    cdn, built = w.another_server(), wheel("a")
    target = cdn.put(built).replace("127.0.0.1", "localhost")
    w.server.hooks.append(lambda request: request.reply(302, b"", {"Location": target}))
    (w.root / ".netrc").write_text(
        "machine localhost login cdn password other\ndefault login no password no\n"
    )
    w.write(
        w.pin(built, url=f"{w.server.url.replace('//', '//me:s3cr3t@')}/{built.file}?token=t0k3n")
    )
    output = (
        w.run("apply", "-v")
        + w.lock.read_text()
        + next(w.site.rglob("direct_url.json")).read_text()
    )
    assert [server.requests[0][2]["Authorization"] for server in (w.server, cdn)] == [
        "Basic bWU6czNjcjN0",
        "Basic Y2RuOm90aGVy",
    ]
    w.run("bundle", w.root / "bundle")
    output += (w.root / "bundle/wheels.toml").read_text()
    assert "s3cr3t" not in output and "t0k3n" not in output


@pytest.mark.parametrize("service, variable", [(Hub, "HF_TOKEN"), (GitHub, "GH_TOKEN")])
def test_a_private_link_needs_only_its_token_which_stays_with_its_origin(w, service, variable):
    cdn = w.another_server()
    host = service(w.another_server(), cdn, "t0k3n")
    w.write(w.pin(BIG, url=host.put("a/b+c", BIG).replace("/resolve/", "/blob/")))
    assert variable in w.refuse(5, "apply", env=host.variables | {variable: ""})
    assert "t0k3n" not in w.run("apply", "-v", env=host.variables)
    assert not any("Authorization" in headers for _, _, headers in cdn.requests)


def test_the_hub_token_is_found_in_its_file_and_the_endpoint_replaces_the_site(w):
    hub = Hub(w.another_server(), w.another_server(), "t0k3n")
    (w.root / ".cache/huggingface").mkdir(parents=True)
    (w.root / ".cache/huggingface/token").write_text("t0k3n\n")
    w.write(
        w.pin(
            BIG, url=hub.put("x", BIG).replace(hub.server.url, "hf:/").replace("/resolve/main", "")
        )
    )
    w.run("apply", env={"HF_ENDPOINT": hub.server.url})
    assert not any("Range" in headers for _, _, headers in hub.server.requests)


def test_a_proxy_is_used(w, big):
    proxy = w.another_server()
    proxy.hooks.append(lambda request: request.file(BIG.data))
    w.run("apply", env={"HTTP_PROXY": proxy.url})
    assert proxy.requests and not w.server.requests


def test_nginx_with_tls_and_http2(w):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = w.root / "nginx"
    folder.mkdir()
    (folder / BIG.file).write_bytes(BIG.data)
    certificate = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(certificate.split(), cwd=folder, check=True, capture_output=True)
    temporary = "".join(
        f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ {temporary} access_log log; server {{"
        f"listen 127.0.0.1:{port} ssl http2; ssl_certificate cert; ssl_certificate_key key; root .;"
        f"location /down {{ return 302 {w.server.put(BIG)}; }} }} }}"
    )
    nginx = subprocess.Popen(
        [
            shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin"),
            "-p",
            folder,
            "-c",
            "conf",
            "-e",
            "errors",
        ]
    )
    try:
        wait_until((folder / "pid").exists, "nginx to listen", nginx)
        trusted = {"SSL_CERT_FILE": str(folder / "cert")}
        w.write(w.pin(BIG, url=f"https://127.0.0.1:{port}/down/{BIG.file}"))
        assert "SSL_CERT_FILE" in w.refuse(5, "apply")
        assert "from https to http" in w.refuse(
            5, "apply", env={"CURL_CA_BUNDLE": str(folder / "cert")}
        )
        w.write(w.pin(BIG, url=f"https://127.0.0.1:{port}/{BIG.file}"))
        assert w.json("apply", env=trusted)["downloaded_bytes"] == len(BIG.data)
    finally:
        nginx.terminate()
        nginx.wait(PATIENCE)
    assert (folder / "log").read_text().count('HTTP/2.0" 206') > 4


def test_the_cache_can_be_measured_pruned_and_cleaned(w, big):
    w.run("apply", "--archives", "keep")
    assert w.run("cache", "dir").strip() == str(w.cache)
    assert w.json("cache", "prune", "--archives")["freed_bytes"] == len(BIG.data)
    w.run("apply", "--offline", "--env", w.root / "second")
    w.run("cache", "clean")
    assert w.json("cache", "size")["bytes"] == 0
    w.run("verify")
