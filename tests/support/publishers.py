"""Stand-ins for the catalogue's publishers, each in its own shape, all on loopback."""

import hashlib
import json
import re
import tomllib
from urllib.parse import parse_qs, quote, urlsplit

from support.world import ROOT

CATALOGUE = tomllib.loads((ROOT / "src/prebuilt/catalogue.toml").read_text())
# A listing with no wheel at all is taken for a broken one.
FILLER = "https://127.0.0.1/filler-1.0-py3-none-any.whl"


def tagged(request, body, headers=None):
    """Answers with an ETag, or with 304 to whoever has it."""
    body = json.dumps(body) if isinstance(body, dict | list) else body
    tag = f'"{hashlib.sha256(body.encode()).hexdigest()[:16]}"'
    if request.headers.get("If-None-Match") == tag:
        return request.reply(304)
    return request.reply(200, body, {"ETag": tag, **(headers or {})})


def link(url, sha256=None):
    return f'<a href="{url}{"#sha256=" + sha256 if sha256 else ""}">a wheel</a><br>\n'


def asset(url, sha256=None):
    name = url.rsplit("/", 1)[1]
    digest = sha256 and f"sha256:{sha256}"
    return {"name": name, "state": "uploaded", "digest": digest, "browser_download_url": url}


class Releases:
    """GitHub's list of releases, for any repository. Each release comes with all its assets."""

    def __init__(self, server):
        self.server, self.repositories = server, {}
        self.largest_page, self.slow_above, self.most_releases = 100, 100, 1000
        server.hooks.append(self.answer)

    def attach(self, repository, tag, url, sha256=None):
        """A new tag is the newest release."""
        self.repositories.setdefault(repository, {}).setdefault(tag, []).append(asset(url, sha256))

    def listed(self, repository):
        tags = self.repositories.get(repository, {})
        return [{"id": 1, "tag_name": tag, "assets": tags[tag]} for tag in reversed(tags)]

    def answer(self, request):
        if not (match := re.fullmatch(r"/repos/([^/]+/[^/]+)/releases", request.name)):
            return False
        query = parse_qs(urlsplit(request.path).query)
        size = min(int(query.get("per_page", [30])[0]), self.largest_page)
        page = int(query.get("page", [1])[0])
        if size > self.slow_above:
            return request.reply(504)
        if (page - 1) * size >= self.most_releases:
            return request.reply(422, {"message": "Only the first 1000 results are available."})
        releases = self.listed(match[1])
        following = f'<{self.server.url}{request.name}?per_page={size}&page={page + 1}>; rel="next"'
        more = {"Link": following} if len(releases) > page * size else {}
        return tagged(request, releases[(page - 1) * size : page * size], more)


class Publishers:
    """Mirrors every source of the catalogue, and points `variables` at the mirrors."""

    def __init__(self, another_server, variables):
        self.web, self.files, hub = another_server(), another_server(), another_server()
        self.github = Releases(another_server())
        self.pages, self.down, self.addresses = {}, {}, {}
        self.web.hooks.append(self.answer)
        hub.hooks.append(lambda request: request.reply(200, []))
        for name, source in CATALOGUE["source"].items():
            if source["kind"] not in ("github", "huggingface"):
                self.addresses[name] = f"/{name}{urlsplit(source['url']).path}"
        mirrors = [f"{name}={self.web.url}{path}" for name, path in self.addresses.items()]
        variables.pop("PROVISION_NO_DEFAULT_SOURCES", None)
        variables["PROVISION_SOURCE"] = ",".join(mirrors)
        variables["GITHUB_API_URL"] = self.github.server.url
        variables["HF_ENDPOINT"] = hub.url

    def list(self, name, url, sha256=None, tag="v1", **placeholders):
        """Has the source list a wheel, on the page that the placeholders choose."""
        source = CATALOGUE["source"][name]
        if source["kind"] == "github":
            return self.github.attach(urlsplit(source["url"]).path[1:], tag, url, sha256)
        values = {key.replace("_", "-"): value for key, value in placeholders.items()}
        path = self.addresses[name].format(**values)
        if source["kind"] == "index":
            path += url.rsplit("/", 1)[1].split("-")[0].replace("_", "-") + "/"
        self.pages.setdefault(path, []).append((url, sha256))

    def name(self, source, *files, folder="", **options):
        """Lists file names that nothing serves, which is enough for `find`."""
        for file in files:
            self.list(source, f"{self.files.url}/{source}/{folder}{quote(file)}", **options)

    def put(self, source, wheel, hashed=True, tag="v1", **placeholders):
        url = self.files.put(wheel, f"{source}/releases/download/{tag}")
        self.list(source, url, wheel.sha256 if hashed else None, tag, **placeholders)
        return url

    def answer(self, request):
        name = request.name.split("/")[1]
        if name in self.down:
            return request.reply(*self.down[name])
        source, files = CATALOGUE["source"][name], self.pages.get(request.name, [])
        if not files and (source["kind"] == "index" or "{" in source["url"]):
            return request.reply(403 if "amazonaws" in source["url"] else 404)
        files = files or [(FILLER, None)]
        if name == "astral":
            entries = [
                {"filename": "", "url": url, "hashes": {"sha256": sha256} if sha256 else {}}
                for url, sha256 in files
            ]
            return tagged(request, {"meta": {"api-version": "1.1"}, "files": entries})
        if name == "mjun0812":
            assets = [asset(*file) | {"url": "https://127.0.0.1/assets/1"} for file in files]
            return tagged(request, {"releases": [{"tag_name": "v1", "assets": assets}]})
        if source["kind"] == "json":
            wheels = [{"url": url, "sha256": sha256, "torch": "0.0"} for url, sha256 in files]
            return tagged(request, {"packages": {"all": {"wheels": wheels}}})
        return tagged(request, "<html>" + "".join(link(*file) for file in files))

    def downloads(self):
        return {name.rsplit("/", 1)[1] for name, _ in self.files.sent}
