"""`find` over the catalogue's publishers. Only names are listed, so nothing can be downloaded."""

import json
import subprocess
import sys

import pytest

from support.prebuilt import H100, Page, build, named, publish_torches
from support.publishers import CATALOGUE
from support.wheels import CP, PY, wheel
from support.world import BINARY, ROOT

DAO = "Dao-AILab/flash-attention"


def best(w, *arguments, **options):
    """The key without its Python, and the first build."""
    found = w.json("find", *arguments, **options)
    return found["key"].replace(f"-py{PY}", ""), found["builds"][0]


def dao(p, version, *torches, cuda="cu12"):
    for torch in torches:
        for abi in ("FALSE", "TRUE"):
            file = named("flash-attn", f"{cuda}torch{torch}cxx11abi{abi}", version)
            p.name("flash-attention", file, tag=f"v{version}")


def astral(p, name, version, torch, cuda):
    label = f"cu.{cuda[2:4]}.{cuda[4]}.torch.{torch}"
    p.name("astral", named(name, label, version, f"{CP}-{CP}-manylinux_2_28_x86_64"), cuda=cuda)


def test_the_newest_torch_that_all_names_share_wins_and_then_trust(w, p):
    dao(p, "2.8.3", "2.8", "2.9", "2.10")
    for torch, cuda in [("2.9", "cu128"), ("2.10", "cu128"), ("2.12", "cu130")]:
        astral(p, "flash-attn", "2.8.4", torch, cuda)
    astral(p, "sageattention", "2.2.0", "2.9", "cu128")
    astral(p, "sageattention", "2.2.0", "2.11", "cu130")
    assert best(w, "flash-attn", *H100)[0] == "torch2.12+cu130"
    found = w.json("find", "flash-attn", "sageattention", *H100)
    assert found["key"] == f"torch2.9+cu128-py{PY}-cxx11abiTrue"
    assert [(each["source"], each["trust"], each["version"]) for each in found["builds"][:3]] == [
        ("flash-attention", "upstream", "2.8.3"),
        ("astral", "vendor", "2.2.0"),
        ("astral", "vendor", "2.8.4"),
    ]
    assert set(found["builds"][0]) == {*"package version key source trust url sha256".split()}
    assert found["warnings"] == [] and p.files.requests == [] and not w.manifest.exists()


@pytest.mark.parametrize(
    "options, key",
    [
        ("--gpu h100", "torch2.12+cu132"),
        ("--gpu h100 --driver 580.65", "torch2.12+cu130"),
        ("--gpu h100 --driver 550.54", "torch2.12+cu126"),
        ("--gpu b200 --driver 570.86", "torch2.11+cu128"),
        ("--gpu v100", "torch2.12+cu126"),
        ("--gpu v100 --gpu b200", "torch2.10+cu128"),
        ("--gpu h100 --torch 2.10", "torch2.10+cu128"),
        ("--gpu h100 --key cu12", "torch2.12+cu126"),
        ("--gpu none", "torch2.11+cpu"),
    ],
)
def test_the_gpus_and_the_driver_bound_torch_and_cuda(w, p, options, key):
    builds = "2.10 cu128, 2.11 cu126, 2.11 cu128, 2.12 cu126, 2.12 cu130, 2.12 cu132"
    for torch, cuda in map(str.split, builds.split(", ")):
        astral(p, "mmcv", "2.2.0", torch, cuda)
    p.name("astral", named("mmcv", "cpu.torch.2.11"), cuda="cpu")
    assert best(w, "mmcv", *options.split())[0] == key


@pytest.mark.parametrize(
    "source, package, label, page, key",
    [
        ("pyg", "torch-scatter", "pt211cu130", {"torch": "2.11.0", "cuda": "cu130"}, "2.11+cu130"),
        ("gsplat", "gsplat", "pt24cu124", {}, "2.4+cu124"),
        ("natten", "natten", "torch2100cu128", {}, "2.10.0+cu128"),
        ("natten", "natten", "torch290cu128", {}, "2.9.0+cu128"),
        ("cosmos", "natten", "cu130.torch210", {}, "2.10+cu130"),
        ("cosmos", "natten", "cu126.torch260", {}, "2.6.0+cu126"),
        ("kaolin", "kaolin", "", {"torch": "2.7.1", "cuda": "cu128"}, "2.7+cu128"),
        ("mmcv", "mmcv", "", {"torch": "2.4.0", "cuda": "cu121"}, "2.4+cu121"),
        ("miropsota", "pytorch3d", "d9839a9pt2.6.0cu124", {}, "2.6.0+cu124"),
        ("comfy-forge", "gsplat", "cu128torch2.8", {}, "2.8+cu128"),
        ("mjun0812", "flash-attn", "cu130torch2.13", {}, "2.13+cu130"),
    ],
)
def test_each_publisher_is_read_in_its_own_shape_and_spelling(
    w, p, source, package, label, page, key
):
    # One that every torch here was built for.
    p.name(source, named(package, label, tag="cp311-cp311-linux_x86_64"), **page)
    found = w.json("find", package, *H100, "--python", "3.11")
    assert found["key"] == f"torch{key}-py3.11" and found["warnings"] == []
    assert [each["source"] for each in found["builds"]] == [source]


@pytest.mark.parametrize("rule, torch", [("XY", "2.11"), ("XYZ", "2.1.1")])
def test_the_same_digits_are_another_torch_at_another_publisher(w, rule, torch):
    page = Page(w, "theirs", wheel("ops", "1.0+pt211", tag="cp310-cp310-linux_x86_64"))
    w.write(page.table + f'torch-digits = "{rule}"')
    assert w.json("find", "ops", "--python", "3.10")["key"] == f"torch{torch}-py3.10"


def test_what_an_address_leaves_out_comes_from_the_catalogue_or_the_page(w, p):
    p.name("vllm", named("vllm", "", "0.21.0", "cp38-abi3-manylinux_2_28_x86_64"), tag="v0.21.0")
    p.name("sglang", named("sgl-kernel", "", "0.3", "cp39-abi3-linux_x86_64"), cuda="cu129")
    p.name("sglang", named("sgl-kernel", "rocm700", "0.3"), cuda="rocm700")
    p.name("amd", named("apex", "rocm101"))
    assert best(w, "vllm", *H100)[0] == "cu130"
    assert best(w, "sgl-kernel", *H100)[0] == "cu129"
    assert best(w, "sgl-kernel", "--key", "rocm7.0")[1]["key"].startswith("rocm7.0.0")
    assert best(w, "apex", "--key", "rocm10.1")[0] == "rocm10.1"


def test_a_stable_abi_build_serves_later_torches(w, p):
    p.name("mjun0812", named("flash-attn-3", "cu130torch2.9", "3.0.0", "cp39-abi3-linux_x86_64"))
    astral(p, "sageattention", "2.2.0", "2.12", "cu130")
    assert best(w, "flash-attn-3", "sageattention", *H100)[0] == "torch2.12+cu130"


def test_builds_that_cannot_run_are_not_listed(w, p):
    dao(p, "2.8.3", "2.5", "25.04")
    for tag in ("cp39-cp39-linux_x86_64", f"{CP}-{CP}-linux_aarch64", f"{CP}-{CP}-win_amd64"):
        p.name("flash-attention", named("flash-attn", "cu12torch2.9", tag=tag))
    p.name("cosmos", named("flash-attn", "cu128.torch29", tag=f"{CP}-{CP}-manylinux_2_99_x86_64"))
    p.name("cosmos", named("flash-attn", "cu130.torch27"))
    (only,) = w.json("find", "flash-attn", *H100)["builds"]
    assert only["key"] == f"torch2.5+cu12-py{PY}-cxx11abiFalse"


def test_a_final_release_beats_a_newer_torch_unless_the_other_is_asked_for(w, p):
    p.name("natten", named("natten", "torch290cu128"), named("natten", "torch2100cu128", "2.0rc1"))
    assert best(w, "natten")[1]["version"] == "1.0"
    assert best(w, "natten>=2.0rc1")[1]["version"] == "2.0rc1"


def test_a_community_build_is_shown_and_leads_only_when_allowed_or_alone(w, p):
    p.name("mjun0812", named("flash-attn", "cu130torch2.13"))
    assert "with --community" in w.run("find", "flash-attn", *H100)
    dao(p, "2.8.3", "2.8")
    found = w.json("find", "flash-attn", *H100, "--refresh")
    assert [each["trust"] for each in found["builds"]] == ["upstream", "community"]
    assert found["key"].startswith("torch2.8")
    assert best(w, "flash-attn", *H100, "--community")[0] == "torch2.13+cu130"


def test_declared_rows_pins_and_requirements_all_bound_the_answer(w, p):
    dao(p, "2.8.3", "2.8", "2.9", "2.10")
    dao(p, "2.7.4", "2.8")
    w.write('requires = ["torch<2.10"]')
    assert best(w, "flash-attn")[0].startswith("torch2.9+")
    w.write('requires = ["flash-attn<2.8"]')
    assert best(w, "flash-attn")[0].startswith("torch2.8+")
    w.write(w.pin(build("other", "2.9"), "torch2.9+cu128"))
    assert {each["key"][:8] for each in w.json("find", "flash-attn")["builds"]} == {"torch2.9"}
    w.write(*(f'[[row]]\nname = "{t}"\nkey = "torch{t}+cu128"' for t in ("2.8", "2.7", "2.10")))
    keys = [row["key"] for row in w.json("find", "flash-attn")["rows"]]
    assert [key and key.split("+")[0] for key in keys] == ["torch2.8", None, "torch2.10"]

    publish_torches(w)
    w.server.publish(wheel("server", requires=["torch==2.9.0"]))
    w.write('requires = ["server"]')
    assert best(w, "flash-attn")[0].startswith("torch2.9+")


def test_with_no_common_torch_a_table_shows_the_nearest_miss(w, p):
    dao(p, "2.8.3", "2.7", "2.8")
    astral(p, "sageattention", "2.2.0", "2.11", "cu130")
    astral(p, "sageattention", "2.2.0", "2.9", "cu128")
    found = w.json("find", "flash-attn", "sageattention", *H100, code=3)
    assert found["key"] is None and len(found["builds"]) == 4
    assert found["table"] == [
        ["torch", "2.7", "2.8", "2.9", "2.11"],
        ["flash-attn", "cu12", "cu12", "-", "-"],
        ["sageattention", "-", "-", "cu12", "cu13"],
    ]
    assert "nearest miss is torch 2.9" in found["error"]["message"]
    assert "2.8.3 from flash-attention, is for torch 2.8" in found["error"]["message"]
    assert "provision build flash-attn" in found["error"]["hint"]


def test_a_misspelt_name_source_or_torch_is_told(w, p):
    assert "did you mean `flash-attn`" in w.refuse(3, "find", "flash-atn")
    assert "did you mean `astral`" in w.refuse(2, "find", "mmcv", "--from", "astrall")
    assert "did you mean `astral`" in w.refuse(2, "find", "mmcv", "--source", "astrall=/tmp")
    assert "such as 2.10" in w.refuse(2, "find", "mmcv", "--torch", "210")
    assert "name of a package" in w.refuse(2, "find", "https://127.0.0.1/a.whl")
    assert p.web.requests == []


def requests_of(p):
    return len(p.web.requests) + len(p.github.server.requests)


def expire_listings(w):
    for path in (w.cache / "v1/facts/listings").glob("*/*"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"time": 1}))


def test_listings_are_cached_until_they_expire_and_then_revalidated(w, p):
    dao(p, "2.8.3", "2.8")
    first = w.json("find", "flash-attn", *H100)
    dao(p, "2.8.3", "2.9")
    asked = requests_of(p)
    assert w.json("find", "flash-attn", *H100) == first and requests_of(p) == asked
    expire_listings(w)
    assert w.json("find", "flash-attn", *H100, "--offline") == first and requests_of(p) == asked
    p.web.sent.clear()
    assert best(w, "flash-attn", *H100)[0].startswith("torch2.9")
    assert p.web.sent and not any(size for _, size in p.web.sent)

    for path in (w.cache / "v1/facts/listings").glob("*/*"):
        path.write_bytes(path.read_bytes()[:40])
    assert best(w, "flash-attn", *H100)[0].startswith("torch2.9")


@pytest.mark.parametrize(
    "answer",
    [
        (503,),
        (429, b"", {"Retry-After": "300"}),
        (403, b"", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "9999999999"}),
        (200, b'{"meta": {"api-version": "1.0"}, "files": ['),
        (200, b"\x00\x01 not a page"),
        (200, b"<html>", None, 3),
        (304,),
    ],
)
def test_a_failing_source_gets_one_warning_and_the_others_are_used(w, p, answer):
    dao(p, "2.8.3", "2.8")
    p.down["astral"] = answer
    found = w.json("find", "flash-attn", *H100)
    (warning,) = found["warnings"]
    assert found["key"].startswith("torch2.8") and "astral" in warning
    assert "astral could not be read" in w.refuse(5, "find", "megablocks", *H100)


def test_a_source_that_is_down_is_stood_in_for_by_its_old_listing_or_its_fallback(w, p):
    astral(p, "mmcv", "2.2.0", "2.10", "cu128")
    w.run("find", "mmcv", *H100)
    expire_listings(w)
    p.down["astral"] = (500,)
    found = w.json("find", "mmcv", *H100)
    assert found["key"].startswith("torch2.10") and "older copy" in found["warnings"][0]

    p.github.attach("a/b", "v1", f"{p.files.url}/{named('ops', 'cu128torch2.9')}")
    w.write(f'[source.x]\nurl = "{w.server.url}/gone.json"\nfallback = "github://a/b"')
    found = w.json("find", "ops")
    assert found["key"].startswith("torch2.9") and found["warnings"] == []


def many_releases(p):
    """Ten to a page, and four pages for each torch."""
    p.github.largest_page = 10
    for number in range(120):
        dao(p, f"2.{number}", f"2.{7 + number // 40}")


@pytest.mark.parametrize(
    "arguments, version, pages",
    [
        (["flash-attn"], "2.119", 1),
        (["flash-attn", "--torch", "2.8"], "2.79", 5),
        (["flash-attn==2.100"], "2.100", 2),
        (["flash-attn", "sageattention"], "2.79", 5),
    ],
)
def test_paging_stops_once_the_answer_is_known(w, p, arguments, version, pages):
    many_releases(p)
    astral(p, "sageattention", "2.2.0", "2.8", "cu128")
    assert best(w, *arguments, *H100)[1]["version"] == version
    assert len(p.github.server.requests) == pages


def test_older_releases_are_not_searched_for_a_newer_torch(w, p):
    many_releases(p)
    astral(p, "flash-attn", "2.8.3", "2.12", "cu130")
    assert best(w, "flash-attn", *H100)[1]["source"] == "astral"
    assert len(p.github.server.requests) == 1


def test_pages_that_github_cannot_make_are_asked_for_smaller_and_its_limit_ends_the_list(w, p):
    many_releases(p)
    p.github.largest_page, p.github.slow_above, p.github.most_releases = 100, 20, 100
    found = w.json("find", "flash-attn", "--torch", "2.7", *H100)
    assert [each["version"] for each in found["builds"]] == [f"2.{n}" for n in range(39, 19, -1)]
    assert w.json("find", "flash-attn==2.0", *H100, code=3)["warnings"] == []


def test_add_of_a_repository_costs_one_request_for_each_page_that_it_needs(w, p):
    p.github.largest_page = 10
    for number in range(40):
        for torch in range(40):
            file = named("flash-attn", f"cu12torch2.{8 + torch % 2}.{torch // 2}", f"2.{number}")
            p.github.attach(DAO, f"v{number}", f"{p.files.url}/{file}", f"{number:064}")
    w.run("add", f"https://github.com/{DAO}", "--package", "flash-attn", *H100)
    assert len(p.github.server.requests) == 1 and "2.39" in w.manifest.read_text()
    w.run("add", f"https://github.com/{DAO}", *H100)
    assert len(p.github.server.requests) == 1 + 4


def test_without_the_default_sources_nothing_is_asked(w, p):
    dao(p, "2.8.3", "2.8")
    w.refuse(3, "find", "flash-attn", "--no-default-sources")
    w.run("add", "flash-attn", "--no-default-sources")
    assert 'requires = ["flash-attn"]' in w.manifest.read_text() and requests_of(p) == 0


def test_a_mirror_may_be_a_folder_and_bootstraps_variable_is_not_taken_for_one(w, p):
    (w.root / "copy").mkdir()
    (w.root / "copy" / named("causal-conv1d", "cu12torch2.9")).touch()
    found = w.json("find", "causal-conv1d", "--source", f"causal-conv1d={w.root}/copy", "--offline")
    assert found["builds"][0]["url"].startswith("file:")
    variables = {"PROVISION_SOURCE": "https://127.0.0.1/provision.git?a=b"}
    assert "no source that was read lists it" in w.refuse(3, "find", "unheard-of", env=variables)


def test_every_source_of_the_catalogue_is_read_and_documented(w, p):
    names = [name for name in CATALOGUE["package"] if "*" not in name]
    assert len(CATALOGUE["source"]) >= 20 and len(names) >= 40
    for key in ("cu12", "rocm7.14", "rocm7.2", "cu13-aarch64", "cu12-aarch64"):
        assert w.json("find", *names, "--key", key, "--python", "3.11", code=3)["warnings"] == []
    assert {path.split("/")[1] for _, path, _ in p.web.requests} == set(p.addresses)
    manual = (ROOT / "docs/sources.md").read_text()
    assert [name for name in [*CATALOGUE["source"], *names] if name not in manual] == []


def test_the_live_reader_tells_a_source_that_answers_from_one_that_is_empty_or_down(w, p):
    p.name("natten", "natten-0.21.0+torch270cu128-cp311-cp311-linux_x86_64.whl")
    p.name("amd-radeon", "apex-1.9.0+rocm7.2.0-cp312-cp312-linux_x86_64.whl")
    p.name("jetson-jp6", "flash_attn-2.8.3-cp310-cp310-linux_aarch64.whl", cuda="cu126")
    p.down["gsplat"] = (500,)
    script = [sys.executable, ROOT / "tests/live/read_catalogue.py", "--retries", "0"]
    result = subprocess.run(
        script, env=w.variables | {"PROVISION_BINARY": BINARY}, capture_output=True, text=True
    )
    cells = [line.split("|")[1:4] for line in result.stdout.splitlines()[2:]]
    problems = {name.strip(): problem.strip() for name, _, problem in cells}
    assert list(problems) == list(CATALOGUE["source"]) and result.returncode == 1
    assert {name for name in problems if not problems[name]} == {
        "natten",
        "amd-radeon",
        "jetson-jp6",
    }
    assert "500" in problems["gsplat"] and "no build" in problems["pyg"]
