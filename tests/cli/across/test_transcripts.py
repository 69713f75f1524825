"""The errors that users meet most, each compared whole with its file in transcripts/.

After a deliberate change of wording, run these with PROVISION_REWRITE_TRANSCRIPTS=1 and read the
difference in git.
"""

import os
import re
import shlex
from pathlib import Path

import pytest

from support.wheels import PY, extension, wheel
from support.world import KEY

FOLDER = Path(__file__).with_name("transcripts")
REWRITE = "PROVISION_REWRITE_TRANSCRIPTS"


def without_machine(w, text):
    """Replaces what differs between machines or runs, and nothing else."""
    text = text.replace(str(w.root), "[TMP]").replace(f":{w.server.server_port}", ":[PORT]")
    text = re.sub(r"\([\d.]+ kB\)", "([SIZE])", text)  # Of libraries that were compiled here.
    return re.sub(rf"(?<![\d.]){re.escape(PY)}(?!\d)", "[PYTHON]", text)


@pytest.fixture
def transcript(w):
    def compare(name, code, *arguments, hashes=None):
        """`hashes` names the wheels whose SHA256 is shown, which depends on zlib."""
        w.run(*arguments, code=code)
        actual = without_machine(
            w,
            f"$ provision {shlex.join(arguments)}\nexit code: {code}\n"
            f"--- stdout\n{w.stdout}--- stderr\n{w.stderr}",
        )
        for label, built in (hashes or {}).items():
            actual = actual.replace(built.sha256, f"[{label} SHA256]")
        path = FOLDER / f"{name}.txt"
        if os.environ.get(REWRITE) == "1":
            path.write_text(actual)
        assert actual == path.read_text(), f"if the change is meant, set {REWRITE}=1"

    return compare


def pin_plainly(w, built, key="any"):
    """Keeps the hash out of the address, because it depends on the compiler and on zlib."""
    return w.pin(built, key, url=w.server.put(built))


def test_a_gpu_that_no_row_fits_is_told_what_each_row_has(w, transcript):
    w.with_torch()
    w.write(
        pin_plainly(w, extension(local="+sm80", targets=("80",)), f"{KEY}-sm80"),
        pin_plainly(w, extension(local="+sm90a", targets=("90a",)), f"{KEY}-sm90a"),
    )
    transcript("no-row-fits-the-gpu", 3, "apply", "--gpu", "b200", "--driver", "580.65")


def test_a_driver_that_is_too_old_is_told_which_one_is_needed(w, transcript):
    w.with_torch()
    w.write(pin_plainly(w, extension(), KEY))
    transcript("driver-too-old", 3, "apply", "--gpu", "a100", "--driver", "470.57")


def test_a_wheel_built_for_another_torch_names_the_undefined_symbol(w, transcript):
    w.with_torch()
    w.write(pin_plainly(w, extension(torch="2.7.1"), KEY))
    transcript("built-for-another-torch", 3, "apply", "--gpu", "h100", "--driver", "580.65")


def test_a_cuda_library_that_nothing_provides_is_named(w, transcript):
    w.with_torch()
    # No machine's own toolkit is this old, so none can supply the library.
    w.write(pin_plainly(w, extension(cuda=10), KEY))
    transcript("missing-cuda-library", 3, "apply", "--gpu", "h100", "--driver", "580.65")


def test_a_wrong_sha256_shows_both_hashes(w, transcript):
    pinned, served = wheel("a"), wheel("a", files={"a/__init__.py": "rebuilt = True\n"})
    w.write(w.pin(pinned, url=w.server.put(served)))
    transcript("wrong-sha256", 4, "apply", hashes={"PINNED": pinned, "SERVED": served})


def test_a_link_that_is_not_found_is_named(w, transcript):
    built = wheel("a")
    w.write(w.pin(built, url=f"{w.server.url}/gone/{built.file}"))
    transcript("link-not-found", 5, "apply")


def test_a_private_link_says_where_a_login_goes(w, transcript):
    w.write(pin_plainly(w, wheel("a")))
    w.server.hooks.append(lambda request: request.reply(401))
    transcript("private-link", 5, "apply")


def test_a_page_in_place_of_a_wheel_is_called_a_page(w, transcript):
    w.write(pin_plainly(w, wheel("a")))
    w.server.hooks.append(lambda request: request.reply(200, "<!DOCTYPE html><html>Sign in"))
    transcript("html-page", 4, "apply")


def test_a_stale_lock_is_refused_under_locked(w, transcript):
    w.server.publish(wheel("a"), wheel("b"))
    w.write('requires = ["a"]')
    w.run("lock")
    w.write('requires = ["a", "b"]')
    transcript("stale-lock", 6, "apply", "--locked")


def test_conflicting_requirements_name_both_sides(w, transcript):
    w.server.publish(wheel("a", requires=["c<2"]), wheel("b", requires=["c>=2"]))
    w.server.publish(wheel("c", "1.0"), wheel("c", "2.0"))
    w.write('requires = ["a", "b"]')
    transcript("conflicting-requirements", 3, "apply")


def test_every_mistake_in_a_manifest_is_reported_at_once(w, transcript):
    w.write(
        'require = ["numpy"]',
        "[[wheels.a]]",
        'key = "torch2.10.0+cuda-twelve"',
        f'url = "{w.server.url}/a-1.0-py3-none-any.whl"',
        'sha256 = "abc"',
        "[[wheels.b]]",
        'key = "any"',
        f'url = "{w.server.url}/b-1.0-py3-none-any.whl"',
    )
    transcript("manifest-mistakes", 2, "apply")


def test_a_folder_with_no_manifest_is_told_how_to_make_one(transcript):
    transcript("no-manifest", 2, "apply")
