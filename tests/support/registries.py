"""Debian's docker-registry, and a front for it that asks for logins as hosted registries do.

The quirks are those that the services' users have reported. No request goes to those services.
"""

import base64
import contextlib
import http.client
import json
import secrets
import socket
import subprocess
import time
from urllib.parse import parse_qs, urlsplit

from support.images import OCI, Image

USER, PASSWORD = "ada", "s3cr3t/Pa55+word"
BASIC = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
REFRESH_TOKEN = "refresh-0123456789"


@contextlib.contextmanager
def docker_registry(folder, http=None, **settings):
    """Yields its host and port."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    folder.mkdir(parents=True)
    settings |= {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": "{}:{}".format(*address), **(http or {})},
    }
    (folder / "settings.yml").write_text(json.dumps(settings))
    with (folder / "log").open("w") as log:
        command = ["docker-registry", "serve", folder / "settings.yml"]
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        while True:
            assert process.poll() is None, (folder / "log").read_text()
            with contextlib.suppress(ConnectionError), socket.create_connection(address):
                break
            time.sleep(0.02)
        yield settings["http"]["addr"]
    finally:
        process.kill()
        process.wait()


def refuse(request, status, code, message, headers=None):
    return request.reply(status, {"errors": [{"code": code, "message": message}]}, headers)


class Front:
    """Passes requests on to a registry, after its `quirks` and its login have had their say."""

    def __init__(self, server, registry):
        self.server, self.registry, self.quirks = server, registry, []
        self.host = server.url.removeprefix("http://")
        self.tokens, self.public, self.closed = {}, set(), set()
        self.login = lambda request: False
        server.hooks.append(
            lambda request: (
                self.login(request)
                or any(quirk(request) for quirk in self.quirks)
                or self.forward(request)
            )
        )

    def ask(self, method, path, body=b"", headers=None):
        with contextlib.closing(http.client.HTTPConnection(self.registry)) as connection:
            connection.request(method, path, body, headers or {})
            answer = connection.getresponse()
            return answer.status, answer.read(), dict(answer.getheaders())

    def forward(self, request, **changed):
        status, body, headers = self.ask(
            request.command, request.path, request.body, dict(request.headers)
        )
        if "location" in changed:
            headers["Location"] = changed["location"](headers["Location"])
        return request.reply(changed.get("status", status), body, headers)

    def requests(self, method, part=""):
        return [path for verb, path, _ in self.server.requests if verb == method and part in path]

    def publish(self, layout, descriptor, name, tag="latest"):
        """Puts an image, or a list of them, straight into the registry."""
        data = layout.get(descriptor)
        document = json.loads(data)
        for image in document.get("manifests", []):
            self.publish(layout, image, name, image["digest"])
        for blob in [document["config"], *document["layers"]] if "layers" in document else []:
            place = urlsplit(self.ask("POST", f"/v2/{name}/blobs/uploads/")[2]["Location"])
            path = f"{place.path}?{place.query}&digest={blob['digest']}"
            assert self.ask("PUT", path, layout.get(blob))[0] == 201
        kind = {"Content-Type": descriptor["mediaType"]}
        answer = self.ask("PUT", f"/v2/{name}/manifests/{tag}", data, kind)
        assert answer[0] == 201, answer

    def manifest(self, name, tag):
        accept = {"Accept": OCI + "manifest.v1+json"}
        return self.ask("GET", f"/v2/{name}/manifests/{tag}", headers=accept)

    def digest(self, name, tag):
        return self.manifest(name, tag)[2].get("Docker-Content-Digest")

    def image(self, name, tag):
        def get(blob):
            return self.ask("GET", f"/v2/{name}/blobs/{blob['digest']}")[1]

        return Image(get, json.loads(self.manifest(name, tag)[1]))

    def want_password(self):
        def login(request):
            stated = request.headers.get("Authorization")
            challenge = {"WWW-Authenticate": 'Basic realm="https://registry/",service="registry"'}
            message = f"not authorized: {stated}"
            return stated != BASIC and refuse(request, 401, "DENIED", message, challenge)

        self.login = login

    def want_tokens(self, service):
        """`service` is another server, as Docker Hub's is. Like GHCR's, the scope is an example."""
        challenge = (
            f'Bearer realm="{service.url}/token",service="front",scope="repository:user/image:pull"'
        )

        def grant(request):
            asked = parse_qs(request.body.decode() or urlsplit(request.path).query)
            stated = request.headers.get("Authorization")
            is_known = stated == BASIC or asked.get("refresh_token") == [REFRESH_TOKEN]
            if asked["service"] != ["front"] or (stated and not is_known):
                return refuse(request, 403, "DENIED", "denied")
            rights = set()
            for scope in " ".join(asked["scope"]).split():
                _, name, actions = scope.split(":")
                if name in self.closed:
                    return refuse(request, 403, "DENIED", "denied")
                if is_known:
                    rights |= {(name, action) for action in actions.split(",")}
                elif name in self.public:
                    rights.add((name, "pull"))
            token = secrets.token_hex(16)
            self.tokens[f"Bearer {token}"] = rights
            return request.reply(200, {"access_token" if request.body else "token": token})

        def login(request):
            name = request.name.removeprefix("/v2/").split("/blobs/")[0].split("/manifests/")[0]
            needed = {(name, "pull" if request.command in ("GET", "HEAD") else "push")}
            needed |= {
                (name, "pull") for name in parse_qs(urlsplit(request.path).query).get("from", [])
            }
            if needed <= self.tokens.get(request.headers.get("Authorization"), set()):
                return False
            headers = {"WWW-Authenticate": challenge}
            return refuse(request, 401, "UNAUTHORIZED", "authentication required", headers)

        service.hooks.append(grant)
        self.login = login

    def be_like_ghcr(self, service):
        """Addresses for uploads are relative, a chunk has at most 4 MiB, and none can be cancelled."""

        def quirk(request):
            if request.command == "PATCH" and len(request.body) > 4 << 20:
                return refuse(request, 416, "REQUESTED_RANGE_NOT_SATISFIABLE", "too large")
            if request.command == "DELETE":
                return refuse(request, 405, "UNSUPPORTED", "the operation is unsupported")
            if request.command in ("POST", "PATCH"):
                return self.forward(request, location=lambda url: url[url.index("/v2/") :])
            return False

        self.want_tokens(service)
        self.quirks.append(quirk)

    def be_like_ecr(self, bucket, *repositories):
        """Repositories must exist, blobs lie in a bucket, nothing is mounted, and an upload is
        over with its first chunk."""

        def quirk(request):
            if not any(request.name.startswith(f"/v2/{name}/") for name in repositories):
                message = "The repository with that name does not exist in the registry"
                return refuse(request, 404, "NAME_UNKNOWN", message)
            if request.command == "GET" and "/blobs/" in request.name:
                bucket.files[request.name] = self.ask("GET", request.path)[1]
                signed = f"{bucket.url}{request.name}?X-Amz-Signature=a+b"
                return request.reply(307, headers={"Location": signed})
            if request.command == "POST":
                request.path = request.name
            if request.command == "PATCH":
                if not request.headers["Content-Range"].startswith("0-"):
                    return request.reply(201, headers={"Location": request.path})
                return self.forward(request, status=201)
            return False

        self.want_password()
        self.quirks.append(quirk)
