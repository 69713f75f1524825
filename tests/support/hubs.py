"""Stand-ins for Hugging Face and GitHub. Each redirects downloads to a second origin."""

import base64
import hashlib
import json
import re
from urllib.parse import parse_qs, quote, urlsplit

COMMIT = "c0ffee" * 6 + "abcd"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Service:
    def __init__(self, server, cdn, token):
        self.server, self.cdn, self.token = server, cdn, token
        server.hooks.append(self.answer)

    def allowed(self, request):
        return not self.token or request.headers.get("Authorization") == f"Bearer {self.token}"

    def redirect(self, request, data, headers=None):
        self.cdn.files[f"/{sha256(data)}"] = data
        return request.reply(
            302,
            b"",
            {"Location": f"{self.cdn.url}/{sha256(data)}?Signature=signed", **(headers or {})},
        )

    def paged(self, request, items):
        page = int(parse_qs(urlsplit(request.path).query).get("page", [0])[0])
        link = f'<{self.server.url}{request.path.split("?")[0]}?page={page + 1}>; rel="next"'
        return request.reply(
            200, items[2 * page : 2 * page + 2], {"Link": link} if len(items) > 2 * page + 2 else {}
        )


class Hub(Service):
    """The dataset repository team/wheels, which is private if there is a token.

    `visibility` is None until it exists. Its `old_name` leads to it, until that is taken again.
    """

    def __init__(self, server, cdn, token=None, kind="datasets"):
        super().__init__(server, cdn, token)
        self.files, self.blobs, self.commits = {}, {}, 0
        self.visibility = "private" if token else "public"
        self.old_name, self.created = None, []
        self.variables = {
            "HF_ENDPOINT": server.url,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        } | ({"HF_TOKEN": token} if token else {})
        self.place = f"/{kind}/team/wheels"
        self.url = server.url + self.place
        # A bucket has no revisions.
        self.revision = "" if kind == "buckets" else r"/(?:main|[0-9a-f]{40}|refs/pr/7)"

    def put(self, folder, wheel):
        path = f"{folder}/{wheel.file}".lstrip("/")
        self.files[path] = wheel.data
        return f"{self.url}/resolve/main/{quote(path)}"

    def answer(self, request):
        name = request.name
        if name.startswith("/upload/"):
            self.blobs[name[8:]] = request.body
            return request.reply(200)
        if name == "/oauth/token":
            return request.reply(200, {"access_token": self.token, "expires_in": 30 * 86400})
        sent = request.headers.get("Authorization")
        if sent and self.token and not self.allowed(request):
            return request.reply(401, b"", {"X-Error-Message": "Invalid credentials"})
        if not sent and self.visibility != "public":
            return request.reply(401, b"", {"X-Error-Code": "RepoNotFound"})
        if name == "/api/repos/create":
            return self.create(request)
        if self.old_name and f"/{self.old_name}/" in name:
            moved = request.path.replace(self.old_name, "team/wheels")
            return request.reply(307, b"", {"Location": moved})
        if not self.visibility and self.place in name:
            return request.reply(404, b"", {"X-Error-Code": "RepoNotFound"})
        if match := re.fullmatch(f"{self.place}/resolve{self.revision}/(.*)", name):
            if (data := self.files.get(match[1])) is None:
                return request.reply(404, b"", {"X-Error-Code": "EntryNotFound"})
            return self.redirect(
                request,
                data,
                {
                    "X-Repo-Commit": COMMIT,
                    "X-Linked-Etag": f'"{sha256(data)}"',
                    "X-Linked-Size": len(data),
                },
            )
        if match := re.fullmatch(f"/api{self.place}/tree{self.revision}/?(.*)", name):
            found = [(path, data) for path, data in self.files.items() if path.startswith(match[1])]
            return self.paged(
                request,
                [
                    {"type": "file", "path": path, "size": len(data)}
                    | ({"oid": "0" * 40, "lfs": {"oid": sha256(data)}} if self.revision else {})
                    for path, data in found
                ],
            )
        return self.upload(request, name) or request.reply(
            200, {"sha": COMMIT, "id": "team/wheels", "url": self.url, "errors": [], "warnings": []}
        )

    def create(self, request):
        wanted = json.loads(request.body)
        name = f"{wanted['organization']}/{wanted['name']}"
        if name == "team/wheels" and self.visibility:
            return request.reply(409, {"url": self.url})
        self.created.append(name)
        self.visibility = wanted.get("visibility", "public")
        return request.reply(200, {"url": f"{self.server.url}/datasets/{name}"})

    def upload(self, request, name):
        if "/preupload/" in name:
            files = json.loads(request.body)["files"]
            return request.reply(
                200,
                {
                    "files": [
                        {
                            "path": file["path"],
                            "shouldIgnore": False,
                            "uploadMode": "lfs" if file["path"].endswith(".whl") else "regular",
                        }
                        for file in files
                    ]
                },
            )
        if name.endswith("/objects/batch"):
            objects = json.loads(request.body)["objects"]
            return request.reply(
                200,
                {
                    "objects": [
                        item
                        | {
                            "actions": {
                                "upload": {"href": f"{self.server.url}/upload/{item['oid']}"}
                            }
                        }
                        for item in objects
                    ]
                },
            )
        if "/commit/" not in name:
            return False
        for line in map(json.loads, request.body.splitlines()):
            if line["key"] in ("file", "lfsFile"):
                value = line["value"]
                self.files[value["path"]] = (
                    self.blobs[value["oid"]]
                    if "oid" in value
                    else base64.b64decode(value["content"])
                )
        self.commits += 1
        return request.reply(200, {"commitUrl": f"{self.url}/commit/{COMMIT}", "commitOid": COMMIT})


class GitHub(Service):
    """The repository team/wheels, which is private if there is a token.

    With `immutable`, a release takes no asset once it is published, and its tag is never free again.
    """

    def __init__(self, server, cdn, token=None):
        super().__init__(server, cdn, token)
        self.releases, self.assets, self.failing_uploads = [], [], 0
        self.immutable, self.spent_tags, self.latest = False, set(), None
        self.variables = {"GH_HOST": server.url[7:], "GITHUB_API_URL": f"{server.url}/api/v3"} | (
            {"GH_TOKEN": token} if token else {}
        )
        self.url = f"{server.url}/team/wheels"

    def published(self, tag):
        found = [each for each in self.releases if each["tag_name"] == tag and not each["draft"]]
        return found[0] if found else None

    def draft(self, tag, body=""):
        number = len(self.releases)
        uploads = f"{self.server.url}/api/v3/repos/team/wheels/releases/{number}/assets"
        self.releases.append(
            {
                "id": number,
                "tag_name": tag,
                "body": body,
                "draft": True,
                "upload_url": uploads + "{?name,label}",
            }
        )
        return self.releases[-1]

    def release(self, tag):
        if not self.published(tag):
            self.draft(tag).update(draft=False, immutable=self.immutable)
        return self.published(tag)

    def link(self, release, name):
        tag = f"untagged-{release['id']}" if release["draft"] else release["tag_name"]
        return f"{self.url}/releases/download/{quote(tag, safe='')}/{name}"

    def add_asset(self, release, name, data, state="uploaded"):
        asset = {
            "id": len(self.assets),
            "name": name,
            "state": state,
            "size": len(data),
            "digest": "sha256:" + sha256(data),
        }
        self.assets.append((release["id"], asset, data))
        return self.link(release, name)

    def attach(self, tag, name, data):
        return self.add_asset(self.release(tag), name, data)

    def put(self, tag, wheel):
        return self.attach(tag, wheel.file, wheel.data)

    def assets_of(self, release):
        return [
            asset | {"browser_download_url": self.link(release, asset["name"])}
            for owner, asset, _ in self.assets
            if owner == release["id"] and asset["state"] != "deleted"
        ]

    def answer(self, request):
        if match := re.fullmatch(r"/team/wheels/releases/download/(.*)/(.*)", request.name):
            found = [
                data
                for owner, asset, data in self.assets
                if asset["name"] == match[2] and self.releases[owner] is self.published(match[1])
            ]
            return (
                self.redirect(request, found[0]) if found and not self.token else request.reply(404)
            )
        if not self.allowed(request):
            return request.reply(404)
        path = request.name.removeprefix("/api/v3/repos/team/wheels/releases")
        if not path and request.command == "POST":
            fields = {"draft": False} | json.loads(request.body)
            return self.edit(request, self.draft(fields["tag_name"]), fields)
        if not path:
            return self.paged(request, [each for each in self.releases[::-1] if each["tag_name"]])
        if path.startswith("/tags/"):
            found = self.published(path[6:])
            return request.reply(200, found) if found else request.reply(404)
        if path.startswith("/assets/"):
            _, asset, data = self.assets[int(path[8:])]
            if request.command == "DELETE":
                asset["state"] = "deleted"
                return request.reply(204)
            return self.redirect(request, data)
        release = self.releases[int(path.split("/")[1])]
        if request.command == "DELETE":
            release["tag_name"] = None
            return request.reply(204)
        if request.command == "PATCH":
            return self.edit(request, release, json.loads(request.body))
        if request.command == "POST":
            return self.upload(request, release)
        return self.paged(request, self.assets_of(release))

    def edit(self, request, release, fields):
        if release["draft"] and fields.get("draft") is False:
            tag = fields.get("tag_name", release["tag_name"])
            if self.published(tag):
                return refuse(request, code="already_exists")
            if tag in self.spent_tags:
                return refuse(request, message="tag_name was used by an immutable release")
            release["immutable"] = self.immutable
            if fields.get("make_latest") != "false":
                self.latest = tag
        release.update(fields)
        return request.reply(200, release)

    def upload(self, request, release):
        if release.get("immutable"):
            return request.reply(422, {"message": "Cannot upload assets to an immutable release."})
        self.failing_uploads -= 1
        fails = self.failing_uploads >= 0
        name = parse_qs(urlsplit(request.path).query)["name"][0]
        self.add_asset(release, name, request.body, "starter" if fails else "uploaded")
        return request.reply(502 if fails else 201, {})


def refuse(request, **why):
    error = {"resource": "Release", "field": "tag_name", "code": "custom"} | why
    return request.reply(422, {"message": "Validation Failed", "errors": [error]})


def log_in(home, token):
    """What `hf auth login` leaves after a login in the browser, once that has expired."""
    folder = home / ".cache/huggingface"
    folder.mkdir(parents=True)
    (folder / "token").write_text(token)
    (folder / "stored_tokens").write_text(
        f"[browser]\nhf_token = {token}\nrefresh_token = again\nexpires_at = 1\n"
    )
