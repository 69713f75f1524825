"""Reading from a stand-in for Hugging Face: logins that have expired, and each kind of place."""

import tomllib

import pytest

from support.hubs import Hub, log_in
from support.wheels import wheel
from support.world import TOOLS

PLAIN = wheel("plain")


@pytest.fixture
def hub(w):
    hub = Hub(w.another_server(), w.another_server(), "t0k3n")
    w.variables |= hub.variables | {"HF_TOKEN": ""}
    w.write(w.pin(PLAIN, url=hub.put("x", PLAIN)))
    return hub


@pytest.mark.parametrize("variable", ["", "dead"])
def test_a_dead_token_does_not_block_a_public_file(w, hub, variable):
    hub.visibility = "public"
    log_in(w.root, "hf_oauth_old")
    output = w.run("apply", env={"HF_TOKEN": variable})
    assert output.count("going on without it") == 1
    assert w.python("import plain; print('here')") == "here"


def test_a_private_file_blames_the_login_and_not_a_variable_that_was_never_set(w, hub):
    log_in(w.root, "hf_oauth_old")
    output = w.refuse(5, "apply")
    assert "run `hf auth login` again" in output and "HF_TOKEN" not in output


def test_the_client_renews_an_expired_login(w, hub):
    (w.bin / "hf").symlink_to(TOOLS / "hf")
    log_in(w.root, "hf_oauth_old")
    assert "t0k3n" not in w.run("apply", "-v")
    assert w.python("import plain; print('here')") == "here"


@pytest.mark.parametrize(
    "kind, link",
    [
        ("kernels", "hf://kernels/team/wheels"),
        ("kernels", "SITE/kernels/team/wheels/blob/main/x/FILE"),
        ("buckets", "hf://buckets/team/wheels/x"),
        ("buckets", "hf://buckets/team/wheels/x/FILE"),
        ("buckets", "SITE/buckets/team/wheels/tree/x/FILE"),
        ("datasets", "hf://datasets/team/wheels@refs/pr/7/x/FILE"),
        ("datasets", "hf://datasets/team/wheels@refs%2Fpr%2F7/x"),
        ("datasets", "SITE/datasets/team/wheels/resolve/refs/pr/7/x/FILE"),
    ],
)
def test_each_kind_of_place_can_be_added(w, kind, link):
    hub = Hub(w.another_server(), w.another_server(), "t0k3n", kind)
    hub.put("x", PLAIN)
    w.variables |= hub.variables
    w.write("")
    w.run("add", link.replace("SITE", hub.server.url).replace("FILE", PLAIN.file))
    assert PLAIN.sha256 in str(tomllib.loads(w.manifest.read_text())["wheels"]["plain"])
    w.run("apply", "--cache-dir", w.root / "clean")


def test_a_buckets_folder_leaves_out_those_whose_names_start_alike(w):
    hub = Hub(w.another_server(), w.another_server(), "t0k3n", "buckets")
    hub.put("cu12", PLAIN)
    hub.put("cu128", wheel("other"))
    w.write("")
    w.run("add", "hf://buckets/team/wheels/cu12", env=hub.variables)
    assert list(tomllib.loads(w.manifest.read_text())["wheels"]) == ["plain"]


def test_a_refused_netrc_entry_is_not_taken_for_a_stored_login(w, hub):
    (w.root / ".netrc").write_text("machine 127.0.0.1 login a password b\n")
    assert "stored login" not in w.refuse(5, "apply")
