"""What the search for versions that import leaves in the cache, and on a small disk."""

import os
import shutil

import pytest

from support.importing import code, locked_versions, tuner
from support.wheels import wheel

MIB = 1 << 20
SMALL_DISK = """mkdir disk; mount -t tmpfs -o size={}m x disk
    export PROVISION_ENV=disk/env PROVISION_CACHE_DIR=$PWD/disk/cache
"""
MENDS = {
    "apply": "$P apply",
    "doctor": "$P apply --no-import; $P doctor --fix --yes --env disk/env",
}


def publish(w, user, megabytes=2):
    """Only zoo 1 and 2 have what tuner needs, and it takes several tries to find that out."""
    for major in range(1, 10):
        files = {"zoo/__init__.py": "class Mixed: pass" if major <= 2 else ""}
        files["zoo/data"] = os.urandom(MIB * (2 if major == 9 else megabytes))
        w.server.publish(wheel("zoo", str(major), files))
    w.server.publish(user)
    w.write('requires = ["tuner"]')


def partly_broken():
    return tuner(text="", part="from zoo import Mixed", other="", third="")


def cached_zoos(w):
    return {path.name for path in w.cache.glob("v1/wheels/*/tree/zoo-*.dist-info")}


@pytest.mark.parametrize("script", MENDS.values(), ids=MENDS)
def test_a_disk_with_room_for_one_try_is_enough(w, script):
    publish(w, tuner())
    w.run("lock", "--cache-dir", w.root / "other")
    output = w.in_mounts(
        SMALL_DISK.format(9)
        + f"""{script}
        disk/env/bin/python -c 'import tuner'
        echo cached: $(ls disk/cache/v1/wheels/*/tree | grep '^zoo-' | sort)"""
    )
    assert output.count("Trying tuner with zoo") >= 4
    assert "cached: zoo-2.dist-info zoo-9.dist-info\n" in output


def test_a_large_disk_keeps_the_tries_for_the_next_search(w):
    if shutil.disk_usage(w.root).free < 6e9:
        pytest.skip("the cache's disk is itself short of room")
    publish(w, tuner())
    tries = w.run("apply").count("Trying tuner with zoo")
    assert len(cached_zoos(w)) == tries + 1


def test_what_the_cache_had_before_stays(w):
    publish(w, tuner())
    (w.project / "old.toml").write_text('requires = ["zoo==3"]')
    output = w.in_mounts(
        SMALL_DISK.format(30)
        + """$P apply old.toml --env disk/old; $P apply
        echo cached: $(ls disk/cache/v1/wheels/*/tree | grep '^zoo-' | sort)"""
    )
    assert "Trying tuner with zoo 3" in output
    assert "cached: zoo-2.dist-info zoo-3.dist-info zoo-9.dist-info\n" in output


def test_nothing_is_dropped_while_another_process_uses_the_cache(w):
    publish(w, tuner())
    w.server.publish(code("slow", "1", ""))
    waits = f"touch {w.root}/started; until [ -e {w.root}/done ]; do sleep 0.1; done"
    (w.project / "slow.toml").write_text(f'requires = ["slow"]\n[check]\ntest = "{waits}"')
    output = w.in_mounts(
        SMALL_DISK.format(60)
        + f"""trap 'touch {w.root}/done' EXIT
        $P apply slow.toml --env disk/slow --test &
        until [ -e {w.root}/started ]; do kill -0 $!; sleep 0.1; done
        $P apply; touch {w.root}/done; wait $!
        echo cached: $(ls disk/cache/v1/wheels/*/tree | grep -c '^zoo-')"""
    )
    assert f"cached: {output.count('Trying tuner with zoo') + 1}\n" in output


@pytest.mark.parametrize("megabytes", [4, 20], ids=["fills-the-disk", "larger-than-the-disk"])
def test_a_try_that_does_not_fit_fails_only_what_is_broken(w, megabytes):
    publish(w, partly_broken(), megabytes)
    w.run("lock", "--cache-dir", w.root / "other")
    output = w.in_mounts(SMALL_DISK.format(8) + "$P apply; $P verify; rm -r disk/*")
    assert "No other versions are tried" in output and locked_versions(w)["zoo"] == "9"

    w.server.publish(tuner("2.0"))
    w.run("lock", "--upgrade", "--cache-dir", w.root / "other")
    (w.project / "disk").rmdir()
    output = w.in_mounts(SMALL_DISK.format(8) + "$P apply || echo exit $?")
    assert "exit 1\n" in output and "provision cache clean NAME" in output


def test_a_search_that_was_cut_short_is_made_again(w):
    publish(w, partly_broken(), 20)
    script = "fallocate -l 92M disk/filler; $P apply; rm -r disk/filler disk/env; $P apply"
    assert "No other versions are tried" in w.in_mounts(SMALL_DISK.format(100) + script)
    assert locked_versions(w)["zoo"] == "2"


@pytest.mark.parametrize("script", MENDS.values(), ids=MENDS)
def test_what_is_mended_stays_when_a_try_for_a_part_does_not_fit(w, script):
    publish(w, partly_broken(), 20)
    w.server.publish(code("lib", "1", "class A: pass"), code("lib", "2"))
    w.server.publish(code("app", "1", "from lib import A", ["lib"]))
    w.write('requires = ["tuner", "app"]')
    output = w.in_mounts(SMALL_DISK.format(8) + f"{script}; disk/env/bin/python -c 'import app'")
    assert "No more versions are tried" in output
