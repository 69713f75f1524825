"""One rule says what is a secret, and nothing that is made for sharing holds one."""

import json
import tomllib

import pytest

from support.doctoring import pip_has
from support.projects import write_tree
from support.wheels import sdist, wheel

SECRETS = {
    "DB_PASS": "hunter22",
    "GH_PAT": "sesame-33",
    "SERVICE_APIKEY": "open-44",
    "AWS_SECRET_ACCESS_KEY": "/wJalr55",
    "PGPASSWORD": "elephant66",
    "CACHE_ENDPOINT": "https://bob:swordfish77@cache.invalid/x",
    "PIP_PROXY": "bob:marlin11@proxy.invalid:3128",
    "DBPASS": "gecko-a",
    "API_KEYS": "gecko-b",
    "CLIENT_SECRETS": "gecko-c",
    "NGC_ACCESSKEYID": "gecko-d",
    "DATABASE": "Server=db;User Id=sa;Password=gecko-e;",
    "STORAGE": "AccountName=a;AccountKey=gecko-f-and-more",
    "OPTIONS": "{'password': 'gecko-g'}",
    "AUTHORIZATION": "Basic gecko-h",
    "BUCKET": "https://cache.invalid/x?sig=signed88",
    "LOGIN": "ghp_0123456789abcdefghij99",
    "CMAKE_ARGS": "-DFAST=ON -DUPLOAD_TOKEN=inner-00",
}
GIVEAWAYS = ["hunter22", "sesame-33", "open-44", "wJalr55", "elephant66", "swordfish77"]
GIVEAWAYS += ["signed88", "abcdefghij99", "inner-00", "marlin11", "gecko"]
HARMLESS = {
    "TOKENIZERS_PARALLELISM": "false",
    "GIT_AUTHOR_NAME": "Somebody",
    "CFLAGS": "-O2 -DKEYBOARD=qwerty",
    "SSH_AUTH_SOCK": "/dev/null",
    "USE_KEY": "1",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "SCCACHE_S3_KEY_PREFIX": "team/cuda",
    "MAX_TOKEN_LEN": "131072",
    "NVCC_FLAGS": "-DCACHE_KEY=v123 -DPAD_TOKEN=pad",
    "BASE_IMAGE": "debian:12@sha256:00",
    "REMOTE": "git@host.invalid:team/repo",
}
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def leaks_in(text):
    return [secret for secret in GIVEAWAYS if secret in text]


def as_table(variables):
    return "".join(f'{name} = "{value}"\n' for name, value in variables.items())


def test_a_build_gets_every_variable_but_the_secret_ones(w):
    seen = w.root / "seen"
    backend = f"import json, os\njson.dump(dict(os.environ), open({str(seen)!r}, 'w'))\nexit(1)"
    w.server.publish(sdist("a", "1", {"pyproject.toml": PROJECT, "backend.py": backend}))
    w.write('requires = ["a"]')
    w.run("lock", code=1, env=SECRETS | HARMLESS)
    assert leaks_in(seen.read_text()) == []
    assert HARMLESS.items() <= json.loads(seen.read_text()).items()
    assert json.loads(seen.read_text())["CMAKE_ARGS"] == "-DFAST=ON"
    assert "no secrets, such as those in API_KEYS" in w.stderr


def test_neither_the_wheelhouse_nor_what_is_published_holds_a_builds_secrets(w):
    built = wheel("a")
    backend = f"""import os
def build_wheel(folder, *more, **named):
    print(dict(os.environ), os.environ["DB_PASS"])
    open(folder + "/{built.file}", "wb").write({built.data!r})
    return "{built.file}"
"""
    write_tree(w.project / "src", {"pyproject.toml": PROJECT, "backend.py": backend})
    w.write('[build.a]\nsource = "./src"\n[build.a.env]', as_table(SECRETS | HARMLESS))
    w.run("build", "a")
    (record,) = w.project.rglob("*.build.json")
    assert leaks_in(record.read_text() + (record.parent / "build.log").read_text()) == []

    # As an earlier release would have written it.
    record.write_text(json.dumps(json.loads(record.read_text()) | {"env": SECRETS | HARMLESS}))
    w.run("publish", "--to", w.root / "out")
    published = next((w.root / "out").rglob("*.build.json")).read_text()
    assert leaks_in(published) == []
    assert HARMLESS.items() <= json.loads(published)["env"].items()


def test_a_report_for_a_bug_tracker_holds_no_secret_and_no_home_folder(w):
    # As if it had read them from a file.
    quoting = f"raise RuntimeError({[*SECRETS.values(), str(w.root)]})"
    w.server.publish(wheel("lib"))
    pip_has(w, wheel("app", files={"app.py": quoting}, requires=["lib"]))
    w.run("doctor", "--import", "--fix", "--yes", "--markdown", env=SECRETS, code=3)
    assert "RuntimeError" in w.stdout and "provision rollback" in w.stdout
    assert leaks_in(w.stdout) == [] and str(w.root) not in w.stdout


def test_a_bundle_sets_no_secret_variable(w):
    inline = 'env = { DB_PASS = "hunter22", KEPT = "yes" }'
    w.write(
        "[env]", as_table(SECRETS | HARMLESS), f'[[row]]\nkey = "any"\n{inline}', w.pin(wheel("a"))
    )
    assert "DB_PASS looks like a secret" in w.run("bundle", "b")
    text = (w.project / "b/wheels.toml").read_text()
    manifest = tomllib.loads(text)
    assert leaks_in(text) == [] and HARMLESS.items() <= manifest["env"].items()
    assert manifest["row"][0]["env"] == {"KEPT": "yes"}
    w.run("apply", "b", "--offline")


@pytest.mark.parametrize("private_is_served", [False, True])
def test_a_token_that_was_refused_is_sent_again_only_where_nothing_else_works(w, private_is_served):
    def hub(request):
        is_private, has_token = "/private/" in request.name, "Authorization" in request.headers
        return (is_private != has_token) and request.reply(401)

    def pin(name, repository):
        built = wheel(name)
        return w.pin(built, url=w.server.put(built, f"datasets/o/{repository}/resolve/{'a' * 40}"))

    w.server.hooks.append(hub)
    pins = [pin(f"p{number}", "public") for number in range(40)]
    w.write(*pins, pin("z", "private") if private_is_served else "")
    w.run("apply", "--connections", "1", env={"HF_ENDPOINT": w.server.url, "HF_TOKEN": "hf_x"})
    assert sum("Authorization" in headers for _, _, headers in w.server.requests) < 40


def test_a_bundle_leaves_out_a_test_that_holds_a_token(w):
    w.write('[check]\ntest = "HF_TOKEN=hunter22hunter22 python smoke.py"')
    assert "looks like a secret" in w.run("bundle", w.root / "out")
    assert leaks_in((w.root / "out/wheels.toml").read_text()) == []


@pytest.mark.parametrize("option", ["--index-url=", "--index=pypi="])
def test_a_login_in_the_address_of_a_mirror_is_sent_and_not_kept(w, option):
    w.server.publish(wheel("tool"))
    w.server.hooks.append(lambda asked: "Authorization" not in asked.headers and asked.reply(401))
    w.write('requires = ["tool"]')
    said = w.run("apply", "-v", option + w.server.url.replace("//", "//me:hunter2@") + "/simple")
    assert w.imports("tool") and "hunter2" not in said + w.lock.read_text()
