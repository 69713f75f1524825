"""`add NAME` with small compiled builds, which are then applied and imported."""

import os
import tomllib

import jsonschema
import pytest

from support.hubs import GitHub, Hub
from support.prebuilt import H100, Page, build, hashes, pins, publish_torches
from support.publishers import link
from support.wheels import CP, MANYLINUX, PY, Wheel, extension, torch, wheel
from support.world import schema


@pytest.fixture(autouse=True)
def torches(w):
    publish_torches(w)


def requires(w):
    return tomllib.loads(w.manifest.read_text()).get("requires", [])


def test_names_become_pins_for_one_torch_with_no_manifest_and_import(w, p):
    flash = [build("flash-attn", series) for series in ("2.9", "2.10", "2.11")]
    sage = [build("sageattention", series) for series in ("2.9", "2.10")]
    for each in flash:
        p.put("flash-attention", each, hashed=False)
    for each in sage:
        p.put("astral", each, cuda="cu128")
    w.server.publish(wheel("numpy"))
    said = w.run("add", "flash-attn", "numpy", "SageAttention", "--apply", *H100)
    assert "built by Dao-AILab (upstream)" in said and "built by Astral (vendor)" in said
    assert p.downloads() == {flash[1].file, sage[1].file}
    assert [pin["source"] for pin in pins(w, "flash-attn")] == ["flash-attention"]
    assert requires(w) == ["numpy"]
    code = "import flash_attn as a, sageattention as b, torch; print(a.answer(), torch.__version__)"
    assert w.python(code) == "42 2.10.0+cu128"
    jsonschema.validate(tomllib.loads(w.manifest.read_text()), schema("manifest"))

    p.web.requests.clear()
    w.run("lock", "--upgrade")
    w.run("add", "flash-attn")
    assert p.web.requests == [] and requires(w) == ["numpy", "flash-attn"]


@pytest.mark.parametrize(
    "before, options",
    [
        ("", ["--no-prebuilt"]),
        ("", ["--offline"]),
        ('[build.flash-attn]\nsource = "flash-attn"', []),
        ('[index.ours]\nurl = "https://127.0.0.1/simple"\npackages = ["flash-*"]', []),
    ],
)
def test_some_names_stay_requirements_and_no_source_is_asked(w, p, before, options):
    w.write(before)
    w.run("add", "flash-attn", "xformers", "numpy", *options)
    assert requires(w) == ["flash-attn", "xformers", "numpy"]
    assert p.web.requests == p.github.server.requests == []
    # The index is only asked whether it has the names.
    assert all(path.startswith("/simple/") for _, path, _ in w.server.requests)


def spoiled(kind):
    if kind == "other package":
        return Wheel("ops", build("ops", "2.10", "2").file, build("evil", "2.10", "2").data)
    if kind == "not a wheel":
        return Wheel("ops", build("ops", "2.10", "2").file, b"<html>Sign in</html>")
    options = {
        "gpu": {"targets": ["80", "120"]},
        "torch": {"made_for": "2.9"},
        "abi": {"abi": 0},
        "requirement": {"requires": ["torch<2.10"]},
    }
    return build("ops", "2.10", "2", **options.get(kind, {}))


@pytest.mark.parametrize(
    "kind, said, code",
    [
        ("gpu", "none runs on sm_90", 3),
        ("torch", "built for another torch", 3),
        ("abi", "C++11 ABI", 3),
        ("requirement", "requires torch<2.10", 3),
        ("other package", "names another package, evil", 4),
        ("not a wheel", "HTML", 4),
        ("changed", "wrong SHA256", 4),
        ("gone", "not found", 5),
    ],
)
def test_a_build_that_fails_is_passed_over_and_alone_writes_nothing(w, kind, said, code):
    page = Page(w, "team", spoiled(kind))
    (path,) = page.server.files
    if kind == "changed":
        page.server.files[path] = build("ops", "2.10", "3").data
    if kind == "gone":
        del page.server.files[path]
    w.write(page.table)
    assert said in w.refuse(code, "add", "ops", *H100)
    good = build("ops", "2.9")
    page.put(good)
    assert said in w.run("add", "ops", "--apply", *H100)
    assert hashes(w, "ops") == [good.sha256] and w.imports("ops")


def test_a_publisher_that_keeps_lacking_the_gpu_is_tried_last(w, p):
    for series in ("2.8", "2.9", "2.10"):
        for cuda in ("cu126", "cu128", "cu129"):
            p.put("astral", build("sageattention", series, cuda=cuda, targets=["80"]), cuda=cuda)
    good = build("sageattention", "2.8")
    p.put("comfy-org", Wheel(good.name, good.file.replace(CP + "-l", "abi3-l"), good.data))
    w.run("add", "sageattention", *H100)
    assert hashes(w, "sageattention") == [good.sha256] and len(p.downloads()) == 4


def test_the_search_gives_up_after_a_dozen_downloads(w):
    page = Page(w, "team", *(build("ops", "2.10", f"1.{n}", targets=["80"]) for n in range(20)))
    w.write(page.table)
    assert "too many builds failed" in w.refuse(3, "add", "ops", *H100)
    assert len({name for name, _ in page.server.sent if name.endswith(".whl")}) == 12


def test_a_torch_that_no_index_has_is_passed_over_before_any_download(w):
    page = Page(w, "team", build("ops", "2.13"))
    w.write(page.table)
    assert "no index has that torch" in w.refuse(3, "add", "ops", *H100)
    page.put(build("ops", "2.9"))
    w.run("add", "ops", *H100)
    assert pins(w, "ops")[0]["key"].startswith("torch2.9")
    assert not any("2.13" in name for name, _ in page.server.sent)


def test_a_torch_that_only_metadata_states_is_read_without_the_wheel(w, p):
    def unlabelled(version, series):
        needs = [f"torch=={series}.0"]
        padding = {"xformers/data": os.urandom(600_000)}
        return extension("xformers", version, torch=f"{series}.0", requires=needs, files=padding)

    builds = [unlabelled("1", "2.8"), unlabelled("2", "2.9"), unlabelled("3", "2.10")]
    for each in builds:
        p.put("pytorch", each, cuda="cu128")
    p.put("flash-attention", build("flash-attn", "2.9"))
    w.run("add", "--prebuilt", "flash-attn", "xformers", "--apply", *H100)
    assert hashes(w, "xformers") == [builds[1].sha256] and w.imports("xformers, flash_attn")
    assert p.files.bytes_sent(builds[2]) < 300_000 and p.files.bytes_sent(builds[0]) == 0


def test_a_build_that_names_no_torch_is_pinned_for_one_that_it_works_with(w):
    w.write(Page(w, "team", extension("ops", torch="2.9.0")).table)
    assert "nothing says which torch" in w.run("add", "ops", "--apply", *H100)
    assert pins(w, "ops")[0]["key"].startswith("torch2.9+") and w.imports("ops")


def test_requirements_pins_and_the_installed_torch_all_have_their_say(w):
    page = Page(w, "team", *(build("ops", series) for series in ("2.8", "2.9", "2.10", "2.11")))
    w.server.publish(wheel("server", "2", requires=["torch==2.10.0"]))
    w.server.publish(wheel("server", "1", requires=["torch==2.8.0"]))

    def torch_of(*arguments, manifest=""):
        w.write(manifest, page.table)
        w.run("add", "ops", *arguments, *H100)
        return [pin["key"].split("+")[0] for pin in pins(w, "ops")]

    assert torch_of() == ["torch2.11"]
    assert torch_of("torch<2.10") == ["torch2.9"]
    assert torch_of("server") == ["torch2.10"]
    assert torch_of("torch<2.10", manifest='requires = ["server"]') == ["torch2.8"]
    assert torch_of(manifest='constraints = ["torch==2.9.0"]') == ["torch2.9"]
    assert torch_of(manifest=w.pin(build("old", "2.8"), "torch2.8+cu128")) == ["torch2.8"]
    assert torch_of("--torch", "2.9", "--apply") == ["torch2.9"]
    assert torch_of() == ["torch2.9"] and "torch stays at 2.9" in w.stderr
    w.write('requires = ["server==2", "torch!=2.9.*"]', Page(w, "team", build("ops", "2.11")).table)
    assert "torch 2.10 at most" in w.refuse(3, "add", "ops", *H100)


def test_a_version_range_is_kept_as_a_requirement(w):
    old = build("ops", "2.9")
    w.write(Page(w, "team", old, build("ops", "2.10", "2.0")).table)
    w.run("add", "ops<2", "--apply", *H100)
    assert hashes(w, "ops") == [old.sha256] and requires(w) == ["ops<2"] and w.imports("ops")


def test_pins_that_stand_in_the_way_are_in_the_table_with_the_way_out(w):
    w.write(w.pin(build("old", "2.8"), "torch2.8+cu128"), Page(w, "t", build("ops", "2.10")).table)
    message = w.refuse(3, "add", "ops", *H100)
    assert "old (pinned)  cu12  -" in message and "provision upgrade --torch 2.10" in message


def test_each_declared_row_gets_its_build_and_a_cpu_row_goes_without(w):
    hopper, blackwell = build("ops", "2.10", targets=["90"]), build("ops", "2.10", targets=["120"])
    page = Page(w, "team", hopper, build("ops", "2.11"))
    w.server.publish(torch(variant="cpu", local=True), index="whl/cpu")
    rows = {"h": "cu128-sm90", "b": "cu128-sm120", "ci": "cpu"}
    w.write(
        *(f'[[row]]\nname = "{name}"\nkey = "torch2.10.0+{key}"' for name, key in rows.items()),
        page.table,
    )
    assert "the row b" in w.refuse(3, "add", "ops")
    page.put(blackwell)
    w.run("add", "ops")
    assert hashes(w, "ops") == [hopper.sha256, blackwell.sha256]
    assert tomllib.loads(w.manifest.read_text())["row"][2]["without"] == ["ops"]
    assert w.json("lock")["warnings"] == []


def test_an_optional_name_leaves_the_rows_that_nothing_fits(w):
    rows = [f'[[row]]\nkey = "torch{series}.0+cu128"' for series in ("2.9", "2.10")]
    w.write(*rows, Page(w, "team", build("ops", "2.10")).table)
    assert "goes without" in w.run("add", "ops", "--optional")
    assert pins(w, "ops")[0]["optional"] and "torch2.9" in w.json("lock")["rows"][0]


def test_other_hosts_rows_are_served_too_or_warned_of(w):
    others = [w.pin(build("old", each), f"torch{each}+cu128") for each in ("2.8", "2.9", "2.10")]
    w.write(*others, Page(w, "team", build("ops", "2.9"), build("ops", "2.10")).table)
    (warning,) = w.json("add", "ops", *H100)["warnings"]
    assert "torch2.8" in warning and len(pins(w, "ops")) == 2


def test_several_gpus_share_one_build_where_there_is_one_and_else_get_one_each(w):
    page = Page(w, "team", *(build("ops", "2.10", "2", targets=[sm]) for sm in ("90", "120")))
    gpus = ("--gpu", "h100", "--gpu", "rtx5090")
    w.write(page.table)
    w.run("add", "ops", *gpus)
    assert [pin["key"].rsplit("-", 1)[1] for pin in pins(w, "ops")] == ["sm90", "sm120"]
    both = build("ops", "2.10", targets=["90", "120"])
    page.put(both)
    w.write(page.table)
    w.run("add", "ops", *gpus)
    assert hashes(w, "ops") == [both.sha256]


@pytest.mark.parametrize("fault", ["gpu", "torch", "driver"])
def test_the_hint_of_a_refused_apply_mends_it(w, fault):
    bad, key = {
        "gpu": (build("ops", "2.10", targets=["80"]), "torch2.10+cu128-sm80"),
        "torch": (build("ops", "2.10", made_for="2.9"), "torch2.10+cu128"),
        "driver": (build("ops", "2.11"), "torch2.11+cu130"),
    }[fault]
    host = ("--gpu", "h100", "--driver", "570.86")
    w.write(w.pin(bad, key), Page(w, "team", build("ops", "2.10", targets=["90"])).table)
    assert "`provision add --prebuilt ops`" in w.refuse(3, "apply", *host)
    w.run("add", "--prebuilt", "ops", "--apply", *host)
    assert w.imports("ops") and (bad.sha256 in hashes(w, "ops")) == (fault != "torch")
    assert w.json("add", "--prebuilt", "ops", *host)["changes"][0]["action"] == "unchanged"


def test_a_community_build_is_pinned_only_when_asked_for(w, p):
    theirs = build("flash-attn", "2.10")
    p.put("mjun0812", theirs)
    message = w.refuse(3, "add", "flash-attn", *H100)
    assert "--community" in message and "provision init && provision build flash-attn" in message
    assert p.files.requests == []
    assert "mjun0812 (community)" in w.run("add", "flash-attn", "--community", *H100)
    upstream = build("flash-attn", "2.10", "0.9")
    p.put("flash-attention", upstream)
    w.run("add", "flash-attn", "--from", "flash-attention", "--refresh", *H100)
    assert hashes(w, "flash-attn") == [upstream.sha256]
    w.run("add", "flash-attn", "--from", "mjun0812", *H100)
    assert hashes(w, "flash-attn") == [theirs.sha256]


def test_the_same_bytes_elsewhere_are_a_mirror_and_a_rolling_tag_is_warned_of(w, p):
    built = build("flash-attn", "2.10")
    p.put("flash-attention", built, hashed=False, tag="flash_attn-latest")
    second = p.put("astral", built, cuda="cu128")
    (warning,) = w.json("add", "flash-attn", *H100)["warnings"]
    assert "rolling" in warning and pins(w, "flash-attn")[0]["mirrors"] == [second]
    del p.files.files[f"/flash-attention/releases/download/flash_attn-latest/{built.file}"]
    w.run("apply", *H100, "--cache-dir", w.root / "empty")
    assert w.imports("flash_attn")


def test_a_dependency_that_pypi_lacks_is_pinned_too(w, p):
    p.put("mamba", build("mamba-ssm", "2.10", requires=["torch", "causal-conv1d>=1"]))
    p.put("mamba", build("mamba-ssm", "2.9", requires=["torch", "causal-conv1d>=1"]))
    p.put("causal-conv1d", build("causal-conv1d", "2.9"))
    w.run("add", "mamba-ssm", "--apply", *H100)
    assert w.imports("mamba_ssm, causal_conv1d") and len(pins(w, "mamba-ssm")) == 1


def test_the_teams_source_comes_before_a_newer_public_build(w, p):
    hub = Hub(w.another_server(), w.another_server(), "t0k3n")
    w.variables |= hub.variables
    ours = extension("flash-attn", torch="2.9.0")
    hub.put(f"flash-attn/torch2.9.0+cu128-py{PY}", ours)
    p.put("flash-attention", build("flash-attn", "2.10", "2"))
    table = '[source.team]\nurl = "hf://datasets/team/wheels"\n'
    w.write(table)
    assert "the source team" in w.run("add", "flash-attn", "numpy", *H100)
    assert hashes(w, "flash-attn") == [ours.sha256] and requires(w) == ["numpy"]
    assert "/resolve/c0ffee" in pins(w, "flash-attn")[0]["url"]

    w.write(table)
    w.variables["HF_TOKEN"] = "other"
    warnings = w.json("add", "flash-attn", "numpy", *H100)["warnings"]
    assert pins(w, "flash-attn")[0]["source"] == "flash-attention"
    assert sum("cannot be read" in each for each in warnings) == 1
    assert any("flash-attn is taken from Dao-AILab" in each for each in warnings)
    assert any("numpy is left to the index" in each for each in warnings)
    w.write(table + 'packages = ["ours-*"]')
    assert "team" in w.refuse(5, "add", "ours-kernels")


@pytest.mark.parametrize("kind", ["index", "html index", "links", "json", "folder", "github"])
def test_a_manifest_may_declare_a_source_of_each_kind(w, kind):
    built, server = build("ops", "2.10"), w.another_server(json=kind == "index")
    address = server.put(built)
    stated = ""
    if kind.endswith("index"):
        server.publish(built, index="cu128")
        url, stated = f"{server.url}/{{cuda}}", 'kind = "index"'
    elif kind == "links":
        server.files["/torch-2.10.0+cu128.html"] = link(address.removeprefix(server.url)).encode()
        url = f"{server.url}/torch-{{torch}}+{{cuda}}.html"
    elif kind == "json":
        server.files["/all.json"] = f'["{address}"]'.encode()
        url = f"{server.url}/all.json"
    elif kind == "folder":
        (w.root / "cu118 shelf/a").mkdir(parents=True)
        (w.root / "cu118 shelf/a" / built.file).write_bytes(built.data)
        url = "../cu118 shelf"
    else:
        github = GitHub(w.another_server(), w.another_server(), "t0k3n")
        w.variables |= github.variables
        for number in range(5):
            github.put(f"v{number}", wheel("other") if number else built)
        url = github.url
    w.write(f'[source.team]\nurl = "{url}"\n{stated}\n')
    assert w.json("add", "ops", "--apply", *H100)["warnings"] == []
    assert hashes(w, "ops") == [built.sha256] and w.imports("ops")


@pytest.mark.parametrize(
    "table, said",
    [
        ('[source]\nteam = "hf://a/b"', "a table of its own"),
        ("[source.team]", "needs a `url`"),
        ('[source.team]\nurl = "https://127.0.0.1/wheels/"', "does not show its kind"),
        ('[source.team]\nurl = "ftp://127.0.0.1/a"', "must be a folder, or an https"),
        ('[source.team]\nurl = "https://127.0.0.1/{trch}.html"', "the placeholders are"),
        ('[source.team]\nurl = "a"\nkind = "pypi"', "it is one of github"),
        ('[source.team]\nurl = "a"\npackage = ["a"]', "did you mean `packages`"),
        ('[source.team]\nurl = "a"\npackages = ["a>=1"]', "is not valid in `packages`"),
        ('[source.a_b]\nurl = "a"\n[source.a-b]\nurl = "b"', "two sources"),
    ],
)
def test_a_mistake_in_a_source_is_told_with_its_line(w, table, said):
    w.write(table)
    message = w.refuse(2, "add", "ops")
    assert said in message and "wheels.toml:" in message


def test_a_listing_sends_no_login_elsewhere_and_reaches_no_local_file(w):
    built, elsewhere = build("ops", "2.9"), w.another_server()
    local = build("ops", "2.10")
    (w.root / local.file).write_bytes(local.data)
    page = Page(w, "team")
    page.links += [link(elsewhere.put(built)), link((w.root / local.file).as_uri())]
    w.write(page.table.replace("http://", "http://me:s3cret@"))
    said = w.run("add", "ops", *H100, env={"GH_TOKEN": "gh", "HF_TOKEN": "hf"})
    assert hashes(w, "ops") == [built.sha256] and "s3cret" not in said
    assert "Authorization" in page.server.requests[0][2]
    assert not any("Authorization" in headers for _, _, headers in elsewhere.requests)
    assert not any(b"s3cret" in path.read_bytes() for path in w.cache.rglob("listings/*/*"))


def test_a_listing_cannot_send_the_next_page_to_another_server(w):
    server, elsewhere = w.another_server(), w.another_server()
    onward = {"Link": f'<{elsewhere.url}/repos/a/b/releases?page=2>; rel="next"'}
    server.hooks.append(lambda request: request.reply(200, [], onward))
    w.write('[source.team]\nurl = "github://a/b"')
    w.refuse(5, "add", "--prebuilt", "ops", env={"GITHUB_API_URL": server.url, "GH_TOKEN": "gh"})
    assert elsewhere.requests == []


def test_add_takes_a_page_of_links(w):
    newest = build("ops", "2.10", "2", tag=MANYLINUX)
    page = Page(w, "page", build("ops", "2.10"), newest, build("more", "2.10"), hashed=False)
    w.run("add", page.url, "--package", "ops", "--apply", *H100)
    assert hashes(w, "ops", "more") == [newest.sha256] and w.imports("ops")
    page.links.clear()
    assert "HTML page" in w.refuse(4, "add", page.url)
