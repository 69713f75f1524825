"""A stand-in for OSV's API, with the batches, pages and records that its documentation gives."""

import json

from packaging.version import Version

LARGEST_BATCH = 1000


def record(id, package, *events, aliases=(), **fields):
    """`events` are versions, by turns the one that brings the fault and the one that fixes it."""
    kinds = ("introduced", "fixed")
    listed = [{kinds[at % 2]: version} for at, version in enumerate(events)]
    ranges = [
        {"type": "GIT", "events": [{"introduced": "0"}, {"fixed": "9" * 40}]},
        {"type": "ECOSYSTEM", "events": listed},
    ]
    affected = [{"package": {"name": package, "ecosystem": "PyPI"}, "ranges": ranges}]
    modified = "2026-01-01T00:00:00Z"
    return {"id": id, "modified": modified, "aliases": list(aliases), "affected": affected} | fields


def affects(record, query):
    (affected,) = record["affected"]
    if affected["package"] != query["package"]:
        return False
    events = [event.popitem() for event in map(dict, affected["ranges"][1]["events"])]
    passed = [kind for kind, version in events if Version(version) <= Version(query["version"])]
    return passed[-1:] == ["introduced"]


class Osv:
    def __init__(self, w):
        self.records, self.queries, self.batches, self.page_size = [], [], [], 1000
        w.server.hooks.append(self.answer)

    def result_of(self, query):
        found = [each for each in self.records if affects(each, query)]
        start = int(query.get("page_token", 0))
        page = found[start : start + self.page_size]
        result = {"vulns": [{"id": each["id"], "modified": each["modified"]} for each in page]}
        if start + self.page_size < len(found):
            result["next_page_token"] = str(start + self.page_size)
        return result if page else {}

    def answer(self, request):
        if request.name == "/osv/v1/querybatch" and request.command == "POST":
            queries = json.loads(request.body)["queries"]
            if len(queries) > LARGEST_BATCH:
                return request.reply(400, {"code": 3, "message": "Too many queries."})
            self.queries += queries
            self.batches.append(len(queries))
            return request.reply(200, {"results": [self.result_of(query) for query in queries]})
        for each in self.records:
            if request.name == f"/osv/v1/vulns/{each['id']}":
                return request.reply(200, each)
        return False

    def names(self):
        return {query["package"]["name"] for query in self.queries}
