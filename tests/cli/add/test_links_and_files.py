import subprocess
import tomllib

import pytest

from support.hubs import COMMIT, GitHub, Hub
from support.wheels import CP, NATIVE, PY, extension, library, torch, wheel
from support.world import BINARY, KEY, TOOLS

GPUS = ["rtx3090", "l40s", "h100", "rtx5090"]


def pins(w):
    return tomllib.loads(w.manifest.read_text())["wheels"]


def folder_keyed(w, hub):
    w.server.publish(torch("2.12.0", "cu130"))
    return [
        hub.put(
            f"ext/torch2.12.0+cu130-py{PY}-cxx11abiTrue",
            extension(torch="2.12.0", cuda=13, targets=("80", "90", "100", "120")),
        )
    ]


def tag_keyed(w, github):
    w.server.publish(torch(variant="cu130", local=True), index="whl/cu130")
    return [
        github.put(
            f"{name}-v1.0-py{CP[2:]}-torch2.10.0-cu130",
            extension(name, local=local, cuda=13, targets=("89",)),
        )
        for name, local in [("ext", ""), ("nunchaku", "+torch2.10"), ("sage", "+cu130torch2.10.0")]
    ]


def model_keyed(w, hub):
    w.server.publish(torch("2.11.0", "cu130"))
    built = [
        extension(torch="2.11.0", cuda=13, targets=("89",)),
        wheel("ninja", files={"ninja/libninja.so": library()}, tag="py3-none-linux_x86_64"),
        wheel("fla"),
    ]
    return [hub.put("L40S/x_86_64/torch-2.11-cuda-13.0", item) for item in built]


def version_keyed(w, hub):
    w.server.pages.pop("/simple/torch/")
    w.server.publish(torch(requires=["triton==3.5.0"]))
    w.server.publish(torch("2.7.0", local=True, requires=["triton==3.3.0"]), index="whl/cu128")
    built = [
        extension(local=f"+cu128torch{version}sm{sm[:3].rstrip('a')}", torch=version, targets=(sm,))
        for version in ("2.7.0", "2.10.0")
        for sm in ("90a", "120")
    ]
    return [hub.put("", item) for item in [*built, wheel("triton", "3.6.0", tag=NATIVE)]]


def team_releases(w, github):
    w.server.pages.pop("/simple/torch/")
    w.server.publish(
        torch("2.8.0", requires=["nvidia-nvshmem-cu12==3.5.19"]),
        wheel("nvidia-nvshmem-cu12", "3.5.19"),
    )
    return [
        github.put(f"ext/v1.0-pt2.8-cu128-{CP}", extension(torch="2.8.0", targets=("80", "90"))),
        github.put("quack/v0.4.1+czi.0", wheel("quack")),
        github.put("nvshmem/v3.5.19-1+czi.0", wheel("nvidia-nvshmem-cu12", "3.5.19+patched")),
    ]


ARRANGEMENTS = [
    (folder_keyed, Hub, GPUS),
    (tag_keyed, GitHub, ["l40s"]),
    (model_keyed, Hub, ["l40s"]),
    (version_keyed, Hub, ["h100", "rtx5090"]),
    (team_releases, GitHub, GPUS[:3]),
]


@pytest.mark.parametrize("whole_repository", [False, True], ids=["links", "repository"])
@pytest.mark.parametrize(
    "arrange, service, served", ARRANGEMENTS, ids=[entry[0].__name__ for entry in ARRANGEMENTS]
)
def test_each_publishers_arrangement_needs_no_hand_edit(
    w, arrange, service, served, whole_repository
):
    w.with_torch()
    host = service(w.another_server(), w.another_server(), "t0k3n")
    w.variables |= host.variables
    links = arrange(w, host)
    w.run("init")
    w.run("add", *([host.url] if whole_repository else links))
    assert service is GitHub or (
        "/main/" not in w.manifest.read_text() and COMMIT in w.manifest.read_text()
    )
    for gpu in GPUS:
        if gpu in served:
            w.run("apply", "--gpu", gpu, "--driver", "580.65")
            assert w.python("import ext; print(ext.answer())") == "42"
        else:
            assert "has kernels for sm_" in w.refuse(3, "apply", "--gpu", gpu, "--driver", "580.65")
    assert all(pins(w)[name][0]["key"] == "any" for name in ("ninja", "fla") if name in pins(w))


def test_a_pin_that_a_dependent_rejects_names_the_override_field(w):
    w.server.publish(wheel("user", requires=["triton==1"]))
    w.write('requires = ["user"]', w.pin(wheel("triton", "2")))
    assert "override = true" in w.refuse(3, "apply")


def test_the_binaries_win_and_add_says_so(w):
    assert "labelled cu130" in w.run("add", w.server.put(extension(local="+cu130torch2.10sm120")))
    assert pins(w)["ext"][0]["key"] == f"torch2.10+cu12-py{PY}-cxx11abiTrue-sm80-90"


def test_an_ambiguous_torch_is_settled_by_the_binaries_or_asked_for(w):
    w.run("add", w.server.put(extension(local="+torch210", cuda=13)))
    assert pins(w)["ext"][0]["key"].startswith("torch2.10+cu13")
    link = w.server.put(
        extension("other", local="+torch210", cuda=None, tag="cp310-cp310-linux_x86_64")
    )
    assert "--key" in w.refuse(2, "add", link)
    w.run("add", link, "--key", "torch2.10")


def test_a_failed_edit_changes_nothing_and_other_systems_are_named(w):
    w.run("init")
    assert (
        w.manifest.read_text().startswith("#:schema ./")
        and (w.project / ".wheels.schema.json").exists()
    )
    assert "Windows" in w.refuse(3, "add", "numpy", f"{w.server.url}/a-1-cp312-cp312-win_amd64.whl")
    assert "macOS" in w.refuse(3, "add", f"{w.server.url}/a-1-cp312-cp312-macosx_11_0_arm64.whl")
    w.refuse(2, "init")
    w.refuse(2, "remove", "absent")


def test_a_nightly_gets_a_warning_and_any_path_is_valid_toml(w):
    assert "nightly" in w.run("add", w.server.put(wheel("a"), "whl/nightly/cu128"))
    folder = w.project / 'odd "é\\'
    folder.mkdir()
    (folder / wheel("b").file).write_bytes(wheel("b").data)
    w.run("add", folder / wheel("b").file)
    assert pins(w)["b"][0]["path"].startswith(folder.name)


def test_a_repository_gives_the_newest_build_for_the_declared_rows_without_downloads(w):
    cdn = w.another_server()
    github = GitHub(w.another_server(), cdn)
    for version in ("1.0", "1.10", "1.9"):
        for name, local in [("ext", "+cu12torch2.9"), ("ext", "+cu12torch2.10"), ("other", "")]:
            github.put(f"v{version}", wheel(name, version, tag=NATIVE, local=local))
    w.write(f'[[row]]\nkey = "{KEY}"')
    w.run("add", github.url, "--package", "ext", env=github.variables)
    assert [pin["url"].split("/")[-1] for builds in pins(w).values() for pin in builds] == [
        f"ext-1.10+cu12torch2.10-{NATIVE}.whl"
    ]
    w.run("add", f"{github.url}/releases/tag/v1.10", "--all", env=github.variables)
    assert [len(builds) for builds in pins(w).values()] == [2, 1] and cdn.requests == []


def test_an_environment_is_captured_and_reproduced(w):
    w.with_torch()
    w.server.publish(wheel("a"))
    w.venv()
    w.pip("install", "a", w.server.put(extension()))
    w.server.publish(wheel("a", "2"))
    w.run("init", "--from-env")
    w.run("apply", "--env", w.root / "copy")
    assert w.python("import a, ext; print(a.VERSION, ext.answer())", w.root / "copy") == "1.0 42"


@pytest.mark.parametrize(
    "name, text, skipped",
    [
        (
            "requirements.txt",
            "--extra-index-url {index}\n--trusted-host host.invalid\ntorch==2.10.0\na>=1  # why\n{url} \\\n  --hash=sha256:{sha256}\n",
            "host.invalid",
        ),
        (
            "pixi.toml",
            '[workspace]\n[dependencies]\ncmake = "*"\n[pypi-dependencies]\na = "*"\ntorch = {{ version = "==2.10.0", index = "{index}" }}\n[feature.gpu.pypi-dependencies]\next = {{ url = "{url}" }}\n',
            "cmake",
        ),
        (
            "pyproject.toml",
            '[project]\nname = "p"\ndependencies = ["a", "ext", "torch==2.10.0"]\n[tool.uv]\nprerelease = "allow"\n'
            '[tool.uv.sources]\next = {{ url = "{url}" }}\ntorch = [{{ index = "pt" }}]\n[[tool.uv.index]]\nname = "pt"\nurl = "{index}"\nexplicit = true\n',
            "prerelease",
        ),
    ],
    ids=lambda value: value[:16],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_other_tools_files_are_imported_and_the_rest_is_listed(w, name, text, skipped, encoding):
    w.with_torch()
    w.server.publish(torch(variant="cu126", local=True), index="whl/cu126")
    w.server.publish(wheel("a"))
    built = extension()
    (w.project / name).write_text(
        text.format(
            url=w.server.put(built), sha256=built.sha256, index=f"{w.server.url}/whl/cu126"
        ),
        encoding,
        newline="\r\n",
    )
    assert skipped in " ".join(w.json("import", name)["skipped"])
    w.run("apply", "--all-groups")
    assert w.python("import a, ext, torch; print(torch.__version__)") == "2.10.0+cu126"


def test_uv_and_pip_install_the_exports_and_constraints_protect_torch(w):
    w.with_torch()
    w.server.publish(wheel("a"))
    w.write('requires = ["a"]', w.pin(extension(local="+cu12"), KEY))
    w.run("lock")
    w.server.publish(wheel("a", "2"), torch("2.11.0", "cu130"))
    for name, file in [
        ("pylock", "pylock.toml"),
        ("requirements", "requirements.txt"),
        ("constraints", "constraints.txt"),
    ]:
        w.run("export", "--format", name, "-o", file)
    by_uv, by_pip = w.venv(w.root / "uv"), w.venv(w.root / "pip")
    subprocess.run(
        [TOOLS / "uv", "pip", "sync", "pylock.toml", "--python", by_uv],
        cwd=w.project,
        env=w.variables,
        check=True,
    )
    w.pip("install", "--require-hashes", "-r", "requirements.txt", env=by_pip)
    w.pip("install", "--upgrade", "-c", "constraints.txt", "torch", env=by_pip)
    for env in (by_uv, by_pip):
        assert (
            w.python("import a, ext, torch; print(a.VERSION, torch.__version__)", env)
            == "1.0 2.10.0+cu128"
        )
    assert tomllib.loads(w.run("export", "--format", "pixi"))["pypi-dependencies"]["a"] == "==1.0"


def test_every_command_has_examples_and_completes(w):
    script = w.run("completions", "bash")
    complete = 'COMP_WORDS=(provision "$@"); COMP_CWORD=$#; _provision; echo "${COMPREPLY[@]}"'

    def completions(*words):
        return subprocess.check_output(
            ["bash", "-c", script + complete, "-", *words], text=True
        ).split()

    assert completions("apply", "--loc") == ["--locked"] and completions(
        "export", "--format", "py"
    ) == ["pylock"]
    assert len(completions("")) > 15
    for command in completions(""):
        assert f"provision {command}" in w.run(command, "--help").split("Examples:")[1]
    assert (
        subprocess.run(
            ["zsh", "-fc", f"compdef() {{ echo $1; }}; source <({BINARY} completions zsh)"],
            capture_output=True,
        ).stdout
        == b"_provision\n"
    )


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (["aply"], "`apply`"),
        (["apply", "--lokced"], "`--locked`"),
        (["explain", "--gpu", "h10"], "`h100`"),
        (["apply", "absent.toml"], "provision init"),
        (["export"], "--format"),
    ],
)
def test_bad_usage_suggests_the_fix(w, arguments, expected):
    w.write("")
    assert expected in w.refuse(2, *arguments)
