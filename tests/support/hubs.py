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
    """The dataset repository team/wheels."""

    def __init__(self, server, cdn, token=None):
        super().__init__(server, cdn, token)
        self.files, self.blobs, self.commits = {}, {}, 0
        self.variables = {
            "HF_ENDPOINT": server.url,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        } | ({"HF_TOKEN": token} if token else {})
        self.url = f"{server.url}/datasets/team/wheels"

    def put(self, folder, wheel):
        path = f"{folder}/{wheel.file}".lstrip("/")
        self.files[path] = wheel.data
        return f"{self.url}/resolve/main/{quote(path)}"

    def answer(self, request):
        name = request.name
        if name.startswith("/upload/"):
            self.blobs[name[8:]] = request.body
            return request.reply(200)
        if not self.allowed(request):
            return request.reply(401, b"", {"X-Error-Code": "RepoNotFound"})
        if match := re.fullmatch(r"/datasets/team/wheels/resolve/\w+/(.*)", name):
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
        if match := re.fullmatch(r"/api/datasets/team/wheels/tree/\w+/?(.*)", name):
            found = [(path, data) for path, data in self.files.items() if path.startswith(match[1])]
            return self.paged(
                request,
                [
                    {
                        "type": "file",
                        "path": path,
                        "size": len(data),
                        "oid": "0" * 40,
                        "lfs": {"oid": sha256(data)},
                    }
                    for path, data in found
                ],
            )
        return self.upload(request, name) or request.reply(
            200, {"sha": COMMIT, "id": "team/wheels", "url": self.url, "errors": [], "warnings": []}
        )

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
    """The repository team/wheels, which is private if there is a token."""

    def __init__(self, server, cdn, token=None):
        super().__init__(server, cdn, token)
        self.releases, self.assets, self.failing_uploads = [], [], 0
        self.variables = {"GH_HOST": server.url[7:], "GITHUB_API_URL": f"{server.url}/api/v3"} | (
            {"GH_TOKEN": token} if token else {}
        )
        self.url = f"{server.url}/team/wheels"

    def release(self, tag, body=""):
        if not any(release["tag_name"] == tag for release in self.releases):
            number = len(self.releases)
            self.releases.append(
                {
                    "id": number,
                    "tag_name": tag,
                    "body": body,
                    "upload_url": f"{self.server.url}/api/v3/repos/team/wheels/releases/{number}/assets{{?name,label}}",
                }
            )
        return next(release for release in self.releases if release["tag_name"] == tag)

    def attach(self, tag, name, data, state="uploaded"):
        url = f"{self.url}/releases/download/{quote(tag, safe='')}/{name}"
        asset = {
            "id": len(self.assets),
            "name": name,
            "state": state,
            "size": len(data),
            "digest": "sha256:" + sha256(data),
            "browser_download_url": url,
        }
        self.assets.append((self.release(tag)["id"], asset, data))
        return url

    def put(self, tag, wheel):
        return self.attach(tag, wheel.file, wheel.data)

    def answer(self, request):
        if match := re.fullmatch(r"/team/wheels/releases/download/(.*)/(.*)", request.name):
            found = [
                data
                for owner, asset, data in self.assets
                if asset["name"] == match[2] and self.releases[owner]["tag_name"] == match[1]
            ]
            return (
                self.redirect(request, found[0]) if found and not self.token else request.reply(404)
            )
        if not self.allowed(request):
            return request.reply(404)
        path = request.name.removeprefix("/api/v3/repos/team/wheels/releases")
        if not path:
            posted = request.command == "POST" and json.loads(request.body)
            return (
                request.reply(201, self.release(posted["tag_name"], posted["body"]))
                if posted
                else self.paged(request, self.releases[::-1])
            )
        if path.startswith("/tags/"):
            found = [release for release in self.releases if release["tag_name"] == path[6:]]
            return request.reply(200, found[0]) if found else request.reply(404)
        if path.startswith("/assets/"):
            _, asset, data = self.assets[int(path[8:])]
            if request.command == "DELETE":
                asset["state"] = "deleted"
                return request.reply(204)
            return self.redirect(request, data)
        release = self.releases[int(path.split("/")[1])]
        if request.command == "PATCH":
            release.update(json.loads(request.body))
            return request.reply(200, release)
        if request.command == "POST":
            self.failing_uploads -= 1
            name = parse_qs(urlsplit(request.path).query)["name"][0]
            self.attach(
                release["tag_name"],
                name,
                request.body,
                "starter" if self.failing_uploads >= 0 else "uploaded",
            )
            return request.reply(502 if self.failing_uploads >= 0 else 201, {})
        return self.paged(
            request,
            [
                asset
                for owner, asset, _ in self.assets
                if owner == release["id"] and asset["state"] != "deleted"
            ],
        )
