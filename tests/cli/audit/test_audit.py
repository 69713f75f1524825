"""`audit`, against a stand-in of OSV."""

import pytest

from support.osv import Osv, record
from support.prebuilt import H100, Page, build, publish_torches
from support.wheels import PY, wheel


@pytest.fixture
def osv(w):
    w.server.publish(wheel("tool", "1.5", requires=["inner"]), wheel("inner"), wheel("linter"))
    w.write('requires = ["tool"]\n[groups]\ndev = ["linter"]')
    w.run("lock")
    return Osv(w)


def findings(w, *arguments):
    found = w.json("audit", *arguments, code=7)["vulnerabilities"]
    return [(each["package"], each["version"], each["id"], each["fixed"]) for each in found]


def test_a_clean_lock_says_how_much_was_checked(w, osv):
    osv.records = [record("GHSA-old", "tool", "0", "1.5")]
    assert "Nothing is known against the 3 releases checked" in w.run("audit")
    assert osv.names() == {"tool", "inner", "linter"}


def test_a_fault_is_told_once_with_its_nearest_fix(w, osv):
    cve = "CVE-2026-1"
    osv.records = [
        record("PYSEC-1", "tool", "0", "1.2", "1.4", "1.6", "2", "2.1", aliases=[cve], details="x"),
        record("GHSA-1", "tool", "1.4", "1.6", aliases=[cve], summary="It runs \x1b[2Jany file"),
        record("MAL-2026-1", "inner", "0", summary="Malicious code in inner"),
        record("GHSA-gone", "linter", "0", withdrawn="2026-02-01T00:00:00Z"),
    ]
    assert findings(w) == [("inner", "1.0", "MAL-2026-1", None), ("tool", "1.5", "GHSA-1", "1.6")]
    said = w.run("audit", code=7)
    assert f"GHSA-1 ({cve}, fixed in 1.6)" in said and "(malware)" in said and "\x1b" not in said
    assert "Nothing is known" not in said
    assert "apart from 2 ignored" in w.run("audit", "--ignore", "pysec-1,MAL-2026-1")


def test_only_the_queries_with_more_pages_are_asked_again(w, osv):
    osv.page_size = 2
    osv.records = [record(f"GHSA-{n}", "tool", "0") for n in range(5)]
    assert len(findings(w)) == 5 and osv.batches == [3, 1, 1]


def test_a_large_lock_goes_in_batches(w, osv):
    entry = 'name = "p{}"\nversion = "1"\nkind = "wheel"\nurl = "{}/p.whl"\nfile = "p.whl"\nsha256 = "{}"'
    more = [entry.format(n, w.server.url, wheel("p").sha256) for n in range(1200)]
    w.lock.write_text("\n[[row.package]]\n".join([w.lock.read_text(), *more]))
    osv.records = [record("GHSA-1", "p999", "0")]
    assert findings(w, "--public", "p*") == [("p999", "1", "GHSA-1", None)]
    assert osv.batches == [1000, 203]


@pytest.mark.parametrize("as_json", [True, False])
def test_what_the_index_has_yanked_or_quarantined_is_a_finding(w, osv, as_json):
    w.server.pages["/simple/tool/"][0]["yanked"] = "it eats files"
    page = '<html><head><meta name="pypi:project-status" content="quarantined"></head></html>'
    if as_json:
        page = {"files": [], "project-status": {"status": "quarantined"}}
    w.server.hooks.append(lambda asked: asked.name == "/simple/inner/" and asked.reply(200, page))
    assert findings(w) == [("inner", "1.0", "quarantined", None), ("tool", "1.5", "yanked", None)]
    assert "has quarantined inner" in w.refuse(5, "apply")


@pytest.mark.parametrize(
    "path, answer",
    [
        ("/osv/v1/querybatch", (503,)),
        ("/osv/v1/querybatch", (404,)),
        ("/osv/v1/querybatch", (200, "<html>Log in to this network</html>")),
        ("/osv/v1/querybatch", (200, {"results": [{}]})),
        ("/osv/v1/querybatch", (200, {"results": [{"next_page_token": "again"}] * 3})),
        ("/osv/v1/vulns/GHSA-1", (200, {})),
        ("/simple/inner/", (503,)),
    ],
)
def test_a_service_that_fails_is_never_a_clean_audit(w, osv, path, answer):
    osv.records = [record("GHSA-1", "tool", "0")] if "vulns" in path else []
    w.server.hooks.insert(0, lambda asked: asked.name == path and asked.reply(*answer))
    assert "Nothing is known" not in w.run("audit", "--retries", "0", code=5)


def test_it_needs_a_network_and_a_lock(w, osv):
    w.refuse(5, "audit", "--offline")
    w.write('requires = ["inner"]')
    assert "is audited as it is" in w.run("audit")
    w.lock.unlink()
    w.refuse(6, "audit")


def test_no_private_name_is_sent(w, osv):
    publish_torches(w)
    w.server.publish(wheel("acme-core"), index="team")
    source = Page(w, "house", build("acme-kernels", "2.10"))
    link = w.server.put(wheel("acme-link"))
    w.write(
        f'requires = ["tool", "acme-core", "acme-link @ {link}"]',
        f'[index.team]\nurl = "{w.server.url}/team"\npackages = ["acme-core"]',
        w.pin(wheel("acme-pin")),
        source.table,
    )
    w.run("add", "acme-kernels", *H100)
    w.run("lock")
    unchecked = {each["package"]: each["reason"] for each in w.json("audit")["unchecked"]}
    assert sorted(unchecked) == ["acme-core", "acme-kernels", "acme-link", "acme-pin"]
    assert "`team`" in unchecked["acme-core"] and "`house`" in unchecked["acme-kernels"]
    assert "torch" in osv.names() and not any("acme" in name for name in osv.names())
    assert "acme-core" in w.run("audit")
    w.run("audit", "--public", "acme-kernels")
    assert {
        "package": {"name": "acme-kernels", "ecosystem": "PyPI"},
        "version": "1.0",
    } in osv.queries


def test_a_pin_from_the_catalogue_is_public(w, p):
    publish_torches(w)
    p.put("flash-attention", build("flash-attn", "2.10"))
    w.run("add", "flash-attn", *H100)
    w.run("lock")
    osv = Osv(w)
    assert w.json("audit")["unchecked"] == [] and "flash-attn" in osv.names()


@pytest.mark.parametrize("how", ["pip's", "with a login", "the manifest's"])
def test_a_main_index_that_may_be_a_teams_own_is_private(w, osv, how):
    url = w.variables.pop("PROVISION_INDEX_URL")
    if how == "pip's":
        w.variables["PIP_INDEX_URL"] = url
    elif how == "with a login":
        w.variables["PROVISION_INDEX_URL"] = url.replace("//", "//me:hunter2@")
    else:
        w.write(f'requires = ["tool"]\n[index.pypi]\nurl = "{url}"')
    said = w.run("audit", code=2)
    assert "--public" in said and "hunter2" not in said and osv.queries == []
    w.run("audit", "--public", "*", "--row", f"py{PY}")
    assert "tool" in osv.names()


def test_a_name_that_was_locked_from_another_main_index_is_not_sent(w, osv):
    del w.server.pages["/simple/inner/"]
    assert findings(w) == [("inner", "1.0", "missing", None)] and "inner" not in osv.names()
