import itertools
import shutil

import pytest

from support import images
from support.projects import write_tree
from support.wheels import PY, wheel


def serve(w, folder):
    mirror = w.another_server()
    mirror.files = {
        f"/{path.relative_to(w.root)}": path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }
    return mirror


@pytest.fixture
def bundle(w):
    """Of a project that had no lock. Its index and its pin's server have since lost everything."""
    w.server.publish(wheel("b"))
    (w.project / "more.txt").write_text("b\n")
    w.write('requires-files = ["more.txt"]', w.pin(wheel("a", local="+x")))
    w.run("bundle", w.root / "bundle")
    w.server.files.clear()
    w.server.pages.clear()
    w.server.requests.clear()
    w.variables["PROVISION_CACHE_DIR"] = str(w.root / "empty")
    return w.root / "bundle"


def test_it_installs_and_exports_offline(w, bundle):
    assert "--offline" in w.refuse(5, "apply", "--offline")
    assert w.json("apply", bundle, "--offline")["installed"] == ["a", "b"]
    assert "b==1.0" in w.run("export", bundle, "--offline", "--format", "requirements")


def test_it_serves_its_project_as_a_mirror(w, bundle):
    mirror = f"{serve(w, bundle).url}/bundle"
    assert w.json("apply", "--locked", "--mirror", mirror)["installed"] == ["a", "b"]
    assert w.server.requests == []


@pytest.mark.parametrize("ending", ["", "/", "/wheels.toml"])
def test_it_installs_from_its_address_through_a_hiccup(w, bundle, ending):
    server, count = serve(w, bundle), itertools.count()
    server.hooks.append(
        lambda request: request.name.endswith(".json") and next(count) == 0 and request.reply(503)
    )
    assert w.json("apply", f"{server.url}/bundle{ending}")["installed"] == ["a", "b"]


def test_it_replaces_a_bundle_and_never_a_project(w):
    w.write(w.pin(wheel("a")))
    for _ in range(2):
        w.run("bundle", w.root / "bundle")
    (w.project / "other/wheels").mkdir(parents=True)
    (w.project / "other/wheels.toml").write_text('requires = ["precious"]\n')
    assert "already holds a project" in w.refuse(2, "bundle", "other")


def test_it_is_made_from_a_read_only_cache(w):
    w.write(w.pin(wheel("a")))
    w.run("lock")
    output = w.in_mounts(f"mount --bind -o ro {w.cache} {w.cache}; $P bundle ../bundle --offline")
    assert "Bundled 1 row" in output


@pytest.mark.parametrize("query", ["token=t0k3n", "x=1\\u0026token=t0k3n", "md5=t0k3n&expires=9"])
def test_it_holds_no_token(w, query):
    w.server.publish(wheel("b"))
    w.write(
        f'requires = ["b", "c @ {w.server.put(wheel("c"))}?{query}"]',
        f'[index.own]\nurl = "{w.server.url}/simple?{query}"\npackages = ["b"]',
        w.pin(wheel("a"), url=f"{w.server.put(wheel('a'))}?{query}"),
    )
    w.run("bundle", w.root / "bundle")
    assert "t0k3n" not in "".join(path.read_text() for path in (w.root / "bundle").glob("*.*"))
    assert len(w.json("apply", w.root / "bundle", "--offline")["installed"]) == 3


BACKEND = """import shutil
def get_requires_for_build_editable(settings=None): return ["for-editable"]
def get_requires_for_build_wheel(settings=None): return ["for-wheel"]
def build_editable(folder):
    import stated, for_editable
    return shutil.copy("app-1.0-py3-none-any.whl", folder)
def build_wheel(folder):
    import stated, for_wheel
    return shutil.copy("app-1.0-py3-none-any.whl", folder)
"""


@pytest.fixture
def own_package(w):
    w.server.publish(wheel("stated"), wheel("for-editable"), wheel("for-wheel"))
    system = 'requires = ["stated"]\nbuild-backend = "backend"\nbackend-path = ["."]'
    stated = f'[build-system]\n{system}\n[project]\nname = "app"\nversion = "1.0"\n'
    folder = write_tree(w.project / "app", {"pyproject.toml": stated, "backend.py": BACKEND})
    (folder / wheel("app").file).write_bytes(wheel("app").data)
    w.write('editable = ["app"]')
    return folder


def test_it_builds_the_projects_own_package_with_no_index_and_no_uv(w, own_package):
    told = w.run("bundle", w.root / "bundle")
    assert f"provision apply --locked --mirror {w.root}/bundle --offline" in told
    node = {"PROVISION_CACHE_DIR": str(w.root / "empty"), "PROVISION_UV": "absent"}
    for flags in ([], ["--no-editable"]):
        offline = ["--locked", "--offline", "--mirror", w.root / "bundle", *flags]
        assert w.json("apply", *offline, env=node)["installed"] == ["app"]
        shutil.rmtree(w.env)


def test_it_has_the_stated_build_requirements_where_the_backend_may_not_run(w, own_package):
    assert "could not be asked" in w.run("bundle", w.root / "bundle", "--no-build")
    assert [path.name for path in w.root.glob("bundle/wheels/*/*")] == [wheel("stated").file]


def test_it_brings_its_python_and_its_program_until_it_is_made_without(w):
    w.write(w.pin(wheel("a")))
    bundle = w.root / "bundle"
    assert "leave --with-python out" in w.refuse(3, "bundle", bundle, "--with-python")
    variables = images.serve_managed_python(w.server, images.python_files("python"))
    write_tree(bundle, {"provision": "precious"})
    assert "in the way" in w.refuse(2, "bundle", bundle, "--with-python", env=variables)
    (bundle / "provision").unlink()
    [python] = w.json("bundle", bundle, "--with-python", env=variables)["pythons"]
    assert python.startswith(f"{PY}-")

    (w.root / "nothing").mkdir()
    node = {"PATH": str(w.root / "nothing"), "PROVISION_CACHE_DIR": str(w.root / "empty")}
    [archive] = bundle.glob("wheels/*/cpython-*")
    packed = archive.read_bytes()
    archive.write_bytes(packed[:-1] + b"?")
    assert "SHA256" in w.refuse(4, "apply", "--offline", "--mirror", bundle, env=node)
    archive.write_bytes(packed)
    w.run("apply", "--locked", "--offline", "--mirror", bundle, env=node)
    assert w.python("import a, sys; print(sys.base_prefix)").startswith(f"{w.root}/.local/share")

    w.run("bundle", bundle)
    assert not archive.exists() and not (bundle / "provision").exists()


def test_a_bundle_replaces_no_bundle_json_of_another_program_and_takes_no_mistyped_bucket(w):
    w.write(w.pin(wheel("a")))
    (w.project / "out").mkdir()
    (w.project / "out/bundle.json").write_text('{"name": "mine"}')
    assert "folder of its own" in w.refuse(2, "bundle", "out")
    for address in ("s3:/bucket/x", "s3://bucket/x?y=1", "s3://bucket/x//y"):
        assert "s3://BUCKET/PREFIX" in w.refuse(2, "bundle", address, "--offline")
