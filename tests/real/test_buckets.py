"""Buckets, against a real MinIO and the real `aws` program."""

import hashlib
import http.client
import json
import os
import random
import shutil
import socket
import subprocess
import threading
import time
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from support import corpus, images
from support.wheels import wheel
from support.world import World

KEY_ID, SECRET = "the-teams-key", "s3cr3t/of+the=team"
REGION = "eu-north-1"
PART = 16 << 20


class Minio:
    """It is in a region that no test names, and is looked at with curl's own signing."""

    def __init__(self, folder):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.host = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = f"http://{self.host}"
        program = corpus.conda_environment("minio-server", "minio-server") / "bin/minio"
        variables = {
            "HOME": str(folder),
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_SITE_REGION": REGION,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        command = [program, "server", "--quiet", "--address", self.host, folder / "data"]
        self.process = subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL)

    def wait_until_ready(self):
        deadline = time.monotonic() + 120
        while self.ask("GET", "")[0] != 200:
            assert time.monotonic() < deadline and self.process.poll() is None
            time.sleep(0.2)

    def ask(self, method, path, body=None):
        command = ["curl", "-s", "--noproxy", "*", "-X", method, "-w", "%{http_code}"]
        command += ["--aws-sigv4", f"aws:amz:{REGION}:s3", "--user", f"{KEY_ID}:{SECRET}"]
        command += ["-H", f"x-amz-content-sha256: {hashlib.sha256(body or b'').hexdigest()}"]
        command += ["--data-binary", "@-"] if body is not None else []
        out = subprocess.run(
            [*command, f"{self.url}/{path}"], input=body, capture_output=True
        ).stdout
        return int(out[-3:]), out[:-3]


class Bucket:
    def __init__(self, minio):
        self.minio, self.name = minio, f"team-{uuid.uuid4().hex[:8]}"
        self.url = f"s3://{self.name}"
        assert minio.ask("PUT", self.name, b"")[0] == 200

    def put(self, key, data):
        assert self.minio.ask("PUT", f"{self.name}/{quote(key)}", data)[0] == 200

    def get(self, key):
        status, data = self.minio.ask("GET", f"{self.name}/{quote(key)}")
        return data if status == 200 else None

    def unfinished_uploads(self, key):
        answer = self.minio.ask("GET", f"{self.name}?prefix={quote(key, safe='')}&uploads=")[1]
        return answer.count(b"<UploadId>")

    def make_public(self):
        everyone = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": ["s3:GetObject", "s3:ListBucket"],
        }
        everyone["Resource"] = [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"]
        policy = json.dumps({"Version": "2012-10-17", "Statement": [everyone]}).encode()
        assert self.minio.ask("PUT", f"{self.name}?policy=", policy)[0] == 204


class Front:
    """Passes requests on to MinIO as they are. A hook that returns true answers in its place."""

    def __init__(self, w, minio):
        self.minio, self.server, self.hooks = minio, w.another_server(), []
        self.server.hooks.append(self.serve)
        w.variables["AWS_ENDPOINT_URL"] = self.server.url

    def serve(self, request):
        request.query = parse_qs(urlsplit(request.path).query, keep_blank_values=True)
        request.part = int(request.query.get("partNumber", [0])[0])
        request.completes = request.command == "POST" and "uploadId" in request.query
        return any(hook(request) for hook in self.hooks) or request.reply(*self.pass_on(request))

    def pass_on(self, request):
        connection = http.client.HTTPConnection(self.minio.host)
        connection.request(request.command, request.path, request.body, dict(request.headers))
        answer = connection.getresponse()
        headers = {name.title(): value for name, value in answer.getheaders()}
        headers.pop("Transfer-Encoding", None)
        return answer.status, answer.read(), headers

    def parts_sent(self):
        return sum("partNumber" in path for _, path, _ in self.server.requests)


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    server = Minio(folder)
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.process.kill()
        server.process.wait()
        shutil.rmtree(folder)


@pytest.fixture
def bucket(minio):
    return Bucket(minio)


@pytest.fixture
def w(tmp_path, minio):
    world = World(tmp_path)
    world.variables |= {
        "AWS_ENDPOINT_URL": minio.url,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }
    yield world
    world.close()
    shutil.rmtree(tmp_path)


@pytest.fixture
def front(w, minio):
    return Front(w, minio)


@pytest.fixture
def aws(w):
    program = corpus.conda_environment("awscli", "awscli>=2") / "bin/aws"
    (w.bin / "aws").symlink_to(program)
    return program


def log_out(w):
    del w.variables["AWS_ACCESS_KEY_ID"], w.variables["AWS_SECRET_ACCESS_KEY"]


def write_config(w, text):
    (w.root / ".aws").mkdir(exist_ok=True)
    (w.root / ".aws/config").write_text(text)


def as_another_machine(w):
    shutil.rmtree(w.cache, ignore_errors=True)
    shutil.rmtree(w.env, ignore_errors=True)


def pin_locally(w, built):
    (w.project / built.file).write_bytes(built.data)
    w.write(
        f'[[wheels.{built.name}]]\nkey = "any"\npath = "{built.file}"\nsha256 = "{built.sha256}"'
    )


def pin_in(w, bucket):
    built = wheel("a", local="+x")
    bucket.put(built.file, built.data)
    w.write(w.pin(built, url=f"{bucket.url}/{built.file}"))


@pytest.fixture
def large(w):
    """Four parts. Returns it, and where it is published."""
    built = wheel("big", files={"big/data": random.Random(0).randbytes(3 * PART + 1000)})
    pin_locally(w, built)
    return built, f"big/any/{built.file}"


def test_a_team_publishes_to_its_source_and_others_find_add_and_install(w, bucket):
    built = wheel("kernels", local="+x.y")
    prefix = "our wheels/ü&(1)"
    source = f'[source.team]\nurl = "{bucket.url}/{prefix}"\n'
    pin_locally(w, built)
    w.write(w.manifest.read_text(), source)
    bucket.put(f"{prefix}/README.md", b"# Ours\n")
    assert "Published" in w.run("publish", "--to", "team", "-v")
    assert SECRET not in w.stderr
    assert bucket.get(f"{prefix}/kernels/any/{built.file}") == built.data
    readme = bucket.get(f"{prefix}/README.md").decode()
    assert readme.startswith("# Ours\n") and built.sha256 in readme

    as_another_machine(w)
    w.write(source)
    assert "kernels" in w.run("find", "kernels")
    w.run("add", "--prebuilt", "kernels")
    as_another_machine(w)
    assert w.json("apply")["installed"] == ["kernels"]
    assert w.locked()["kernels"]["url"].startswith(f"{bucket.url}/our%20wheels/")
    written = w.lock.read_text() + w.manifest.read_text()
    assert not any(text in written for text in (SECRET, KEY_ID, bucket.minio.host))
    assert "cannot fetch an s3://" in w.run("export", "--format", "requirements")


def test_add_takes_a_file_a_requirement_and_a_folder_of_many_pages(w, bucket):
    for folder, name in [("one", "a"), ("one", "b"), ("many/z", "c"), ("many-more", "d")]:
        bucket.put(f"{folder}/{wheel(name).file}", wheel(name).data)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: bucket.put(f"many/{i}.txt", b"x"), range(1001)))
    w.write("")
    w.run("add", f"{bucket.url}/one/{wheel('a').file}", f"b @ {bucket.url}/one/{wheel('b').file}")
    w.run("add", f"{bucket.url}/many")
    as_another_machine(w)
    assert w.json("apply")["installed"] == ["a", "b", "c"]


def test_a_bundle_in_a_bucket_is_a_manifest_and_a_mirror_with_a_python(w, bucket, front):
    w.server.publish(wheel("b"))
    w.write('requires = ["b"]', w.pin(wheel("a", local="+x")))
    w.variables |= images.serve_managed_python(w.server, images.python_files("python"))
    place = f"{bucket.url}/v1.0"
    assert f"provision apply {place}/\n" in w.run("bundle", place, "--with-python")
    assert bucket.get("v1.0/provision").startswith(b"\x7fELF")
    front.server.requests.clear()
    w.run("bundle", place, "--with-python")
    assert {method for method, _, _ in front.server.requests} == {"GET", "HEAD"}

    w.server.requests.clear()
    for arguments in (["--locked", "--mirror", place], [place]):
        as_another_machine(w)
        shutil.rmtree(w.root / ".local", ignore_errors=True)
        applied = w.json("apply", *arguments, env={"PATH": "/nonexistent"})
        assert (applied["installed"], applied["warnings"]) == (["a", "b"], [])
    assert w.server.requests == []

    w.write('requires = ["b"]')
    w.run("bundle", place)
    assert w.json("apply", place)["removed"] == ["a"]


def test_a_bundle_replaces_no_project_no_wheel_and_no_rivals_bundle(w, bucket, front):
    w.write(w.pin(wheel("a")))
    w.run("lock")
    bucket.put("project/wheels.toml", b"# precious")
    assert "already holds a project" in w.refuse(2, "bundle", f"{bucket.url}/project")
    key = f"other/wheels/{wheel('a').sha256}/{wheel('a').file}"
    bucket.put(key, b"precious")
    assert "different bytes" in w.refuse(4, "bundle", f"{bucket.url}/other")
    assert bucket.get(key) == b"precious"

    w.run("bundle", f"{bucket.url}/race")
    w.write(w.pin(wheel("b")))
    w.run("lock")
    front.hooks.append(lambda r: r.command == "PUT" and bucket.put("race/bundle.json", b"theirs"))
    assert "somebody else" in w.refuse(5, "bundle", f"{bucket.url}/race")
    assert bucket.get("race/bundle.json") == b"theirs"


@pytest.mark.parametrize("meanwhile", ["nothing", "the service drops it"])
def test_a_killed_upload_resumes(w, bucket, front, large, meanwhile):
    built, key = large
    third, uploads = threading.Event(), []

    def hold_third(request):
        if request.part == 3 and not third.is_set():
            uploads.append(request.query["uploadId"][0])
            third.set()
            return True
        return False

    front.hooks.append(hold_third)
    process = w.start("publish", "--to", bucket.url, "--connections-per-file", "1")
    assert third.wait(120)
    process.kill()
    process.wait()
    assert bucket.get(key) is None and bucket.unfinished_uploads(key) == 1
    if meanwhile != "nothing":
        path = f"{bucket.name}/{key}?uploadId={uploads[0]}"
        assert bucket.minio.ask("DELETE", path)[0] == 204
    front.server.requests.clear()
    assert "2 of 4 parts are there" in w.run("publish", "--to", bucket.url)
    assert front.parts_sent() == 2 if meanwhile == "nothing" else front.parts_sent() > 4
    assert bucket.get(key) == built.data and bucket.unfinished_uploads(key) == 0


@pytest.mark.parametrize("size", ["small", "large"])
def test_a_rival_that_finishes_first_keeps_its_bytes(w, bucket, front, large, size):
    built = large[0] if size == "large" else wheel("big")
    key = large[1]
    pin_locally(w, built)

    def rival(request):
        if request.completes or (request.command == "PUT" and not request.part):
            bucket.put(key, b"PK theirs")

    front.hooks.append(rival)
    assert "already exists with different bytes" in w.refuse(4, "publish", "--to", bucket.url)
    assert bucket.get(key) == b"PK theirs" and bucket.unfinished_uploads(key) == 0


def test_an_upload_outlasts_a_busy_service_a_late_failure_and_a_lost_answer(
    w, bucket, front, large
):
    late = "<Error><Code>InternalError</Code></Error>"
    endings = [lambda r: r.reply(200, late), lambda r: front.pass_on(r) and r.reply(502)]
    busy = [lambda r: r.reply(503, "<Error><Code>SlowDown</Code></Error>")]
    front.hooks.append(lambda r: r.completes and endings and endings.pop(0)(r))
    front.hooks.append(lambda r: r.part == 2 and busy and busy.pop()(r))
    assert w.json("publish", "--to", bucket.url)["published"][0]["uploaded"]
    assert bucket.get(large[1]) == large[0].data and front.parts_sent() == 5


def test_a_part_that_is_damaged_on_the_way_is_refused(w, bucket, front, large):
    def damage(request):
        if request.part == 2:
            request.body = request.body[::-1]

    front.hooks.append(damage)
    assert "SHA256Mismatch" in w.refuse(5, "publish", "--to", bucket.url)
    assert bucket.get(large[1]) is None


def test_a_wheel_past_the_limit_of_one_request_is_published(w, bucket):
    path, block = w.project / wheel("huge").file, os.urandom(1 << 20)
    path.write_bytes(wheel("huge").data)
    with (
        zipfile.ZipFile(path, "a") as archive,
        archive.open("huge/data", "w", force_zip64=True) as member,
    ):
        for _ in range(5200):
            member.write(block)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    w.write(f'[[wheels.huge]]\nkey = "any"\npath = "{path.name}"\nsha256 = "{sha256}"')
    # It reads the whole file back, and compares the hash.
    process = w.start("publish", "--to", bucket.url, "--json")
    out, err = process.communicate(timeout=1800)
    assert process.returncode == 0, err
    assert json.loads(out)["published"][0]["uploaded"]
    key = f"{bucket.name}/huge/any/{path.name}"
    assert bucket.minio.ask("DELETE", key)[0] == 204


def test_a_public_bucket_needs_no_login_and_a_private_one_says_what_is_wrong(w, bucket):
    pin_in(w, bucket)
    wrong = {"AWS_SECRET_ACCESS_KEY": "hunter2-hunter2"}
    message = w.refuse(5, "apply", env=wrong)
    assert "SignatureDoesNotMatch" in message and "hunter2" not in message
    assert "NoSuchBucket" in w.refuse(5, "add", "s3://no-such-bucket/wheels")
    bucket.make_public()
    assert "reading it without one" in w.run("apply", env=wrong)

    log_out(w)
    as_another_machine(w)
    assert w.json("apply", "--locked")["warnings"] == []
    assert "no login was found" in w.refuse(5, "bundle", bucket.url)
    private = f"{Bucket(bucket.minio).url}/project"
    assert "~/.aws/credentials" in w.refuse(5, "apply", private)
    assert "address of the manifest" in w.refuse(5, "apply", f"{bucket.url}/nothing")
    assert "write the bundle to a folder" in w.refuse(2, "bundle", bucket.url, "--offline")
    as_another_machine(w)
    said = w.run("apply", "--locked", "--mirror", private)
    assert "another source was used; no login was found" in " ".join(said.split())


def test_the_profile_that_aws_writes_gives_the_login_and_the_service(w, bucket, aws):
    pin_in(w, bucket)
    log_out(w)
    settings = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
    for name, value in {**settings, "endpoint_url": w.variables.pop("AWS_ENDPOINT_URL")}.items():
        command = [aws, "configure", "set", name, value, "--profile", "our team"]
        subprocess.run(command, env=w.variables, check=True)
    (w.bin / "aws").unlink()
    assert w.json("apply", env={"AWS_PROFILE": "our team"})["installed"] == ["a"]


def test_aws_assumes_a_role_whose_login_has_a_token(w, bucket, aws, front):
    pin_in(w, bucket)
    log_out(w)
    write_config(
        w,
        f"[default]\nregion = {REGION}\nrole_arn = arn:aws:iam::123456789012:role/team\n"
        "source_profile = keys\n"
        f"[profile keys]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n",
    )
    assert w.json("apply", "-v")["installed"] == ["a"]
    token = front.server.requests[-1][2]["x-amz-security-token"]
    assert token not in w.stderr + w.lock.read_text()


def test_a_login_from_aws_is_renewed_before_it_expires(w, bucket, aws, front, large):
    log_out(w)
    answer = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "Expiration": "%s"}
    soon = "$(date -u -d '+6 seconds' +%FT%TZ)"
    w.script("short-login", f"printf '{json.dumps(answer)}' {soon}")
    write_config(w, "[default]\ncredential_process = short-login\n")
    (w.bin / "aws").unlink()
    w.script("aws", f'echo >> {w.root}/starts; exec {aws} "$@"')
    front.hooks.append(lambda request: request.part == 1 and time.sleep(4))
    w.run("publish", "--to", bucket.url, "--connections-per-file", "1")
    assert len((w.root / "starts").read_text()) >= 2


def test_aws_is_kept_from_the_metadata_services(w, bucket, aws):
    pin_in(w, bucket)
    log_out(w)
    metadata = w.another_server()
    w.variables["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = metadata.url
    container = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{metadata.url}/container"}
    for more in ({}, container):
        assert "no login was found" in w.refuse(5, "apply", env=more)
        assert metadata.requests == []
        command = [aws, "configure", "export-credentials"]
        subprocess.run(command, env=w.variables | more, capture_output=True)
        assert metadata.requests, "by itself, aws does ask there"
        metadata.requests.clear()
