"""bootstrap.sh, as stamped by release.sh, against a loopback server. Nothing is compiled."""

import functools
import hashlib
import http.server
import os
import platform
import shutil
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

from support.prebuilt import H100, build, publish_torches

CHECKOUT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("PROVISION_BINARY", CHECKOUT / "build/provision")).resolve()
ASSET = f"provision-{platform.machine()}"
SHELLS = {"dash": ["dash"], "bash": ["bash"], "busybox": ["busybox", "sh"]}
TOOLS = "uname id mkdir mktemp cp chmod mv rm rmdir cat sha256sum curl".split()

# Stands in for provision: records its arguments, one a line.
STAND_IN = b"""#!/bin/sh
printf '%s\\n' "$@" >> "$HOME/calls"
if [ "$1" = --version ]; then echo provision 9.9.9; else exit "${APPLY_EXIT:-0}"; fi
"""

# Stands in for CMake: "builds" by copying the checkout's `program`.
CMAKE = """#!/bin/sh
printf '%s\\n' "$@" >> "$HOME/cmake-calls"
if [ "$1" = -S ]; then mkdir -p "$4" && cp "$2/program" "$4/provision"; fi
"""


class Machine:
    """A home, a working folder, a PATH of chosen tools, and a release on a web server."""

    def __init__(self, root):
        self.root = root
        self.home, self.work, self.tools, self.temp, self.dist = (
            root / name for name in ("my home", "my project", "tools", "temp", "my dist")
        )
        for folder in (self.home, self.work, self.tools, self.temp, self.dist):
            folder.mkdir()
        self.program = self.home / "new folder/bin/provision"
        self.provide(*TOOLS)
        self.requests = requests = []

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                requests.append(self.path)
                super().do_GET()

        self.server = http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(Handler, directory=self.dist)
        )
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.release(STAND_IN)

    def provide(self, *names):
        for name in names:
            (self.tools / name).symlink_to(shutil.which(name))

    def withhold(self, name):
        (self.tools / name).unlink()

    def fake(self, name, script):
        (self.tools / name).unlink(missing_ok=True)
        (self.tools / name).write_text(script)
        (self.tools / name).chmod(0o755)

    def stamp(self, *arguments):
        command = [CHECKOUT / "bootstrap/release.sh", "--stamp-only", "--output", self.dist]
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    def release(self, binary):
        (self.dist / ASSET).write_bytes(binary)
        assert self.stamp("--base-url", self.url).returncode == 0
        self.script = (self.dist / "bootstrap.sh").read_text()

    def run(self, command, script="", **variables):
        environment = {
            "PATH": self.tools,
            "HOME": self.home,
            "TMPDIR": self.temp,
            "PROVISION_INSTALL_DIR": self.program.parent,
            **variables,
        }
        return subprocess.run(
            [shutil.which(command[0]), *command[1:]],
            input=script,
            cwd=self.work,
            env=environment,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=60,
        )

    def pipe(self, *arguments, shell="dash", **variables):
        return self.run([*SHELLS[shell], "-s", "--", *arguments], self.script, **variables)

    def calls(self):
        return (self.home / "calls").read_text().splitlines()

    def assert_refused(self, result, code, *words):
        assert result.returncode == code, result.stderr
        (line,) = result.stderr.splitlines()
        assert all(word in line for word in words), line
        assert result.stdout == ""
        assert [*self.home.iterdir(), *self.work.iterdir(), *self.temp.iterdir()] == []

    def checkout(self):
        source = self.root / "my checkout"
        (source / "bootstrap").mkdir(parents=True)
        shutil.copy(CHECKOUT / "bootstrap/bootstrap.sh", source / "bootstrap")
        (source / "bootstrap/packages.sh").write_text('echo "$@" > "$HOME/packages"\n')
        (source / "CMakeLists.txt").touch()
        (source / "program").write_bytes(STAND_IN)
        self.provide("sh", "git")
        self.fake("cmake", CMAKE)
        return source


@pytest.fixture
def m(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.server.shutdown()
    machine.server.server_close()


@pytest.mark.parametrize("client", ["curl", "wget", "busybox wget"])
@pytest.mark.parametrize("shell", SHELLS)
def test_the_pipe_installs_and_applies_in_every_shell_with_every_client(m, shell, client):
    m.withhold("curl")
    (m.tools / client.split()[-1]).symlink_to(shutil.which(client.split()[0]))
    (m.work / "wheels.toml").touch()
    result = m.pipe(shell=shell)
    assert result.returncode == 0, result.stderr
    assert m.calls() == ["--version", "apply"]
    assert list(m.program.parent.iterdir()) == [m.program]
    assert m.program.read_bytes() == STAND_IN


@pytest.mark.parametrize("shell", SHELLS)
def test_arguments_reach_apply_whole_and_its_exit_code_comes_back(m, shell):
    result = m.pipe("a b/wheels.toml", "--env", "* c", shell=shell, APPLY_EXIT="6")
    assert result.returncode == 6
    assert m.calls() == ["--version", "apply", "a b/wheels.toml", "--env", "* c"]


@pytest.mark.parametrize("shell", SHELLS)
def test_each_add_becomes_a_name_for_one_add_that_applies(m, shell):
    result = m.pipe("--add", "a", "--gpu", "h100", "--add=b >= 2", "--add", "*", shell=shell)
    assert result.returncode == 0, result.stderr
    assert m.calls() == ["--version", "add", "--apply", "a", "--gpu", "h100", "b >= 2", "*"]


@pytest.mark.parametrize("arguments", ["--add", "--add=", "--add --gpu h100", "--add --add a"])
def test_an_add_with_no_name_installs_nothing(m, arguments):
    m.assert_refused(m.pipe(*arguments.split()), 2, "--add needs")


def test_one_line_with_no_manifest_ends_in_an_import(m, w, p):
    publish_torches(w)
    p.put("flash-attention", build("flash-attn", "2.10"))
    p.put("astral", build("sageattention", "2.10"), cuda="cu128")
    m.release(BINARY.read_bytes())
    for _ in range(2):
        result = m.pipe("--add", "flash-attn", "--add", "sageattention", *H100, **w.variables)
        assert result.returncode == 0, result.stderr
        assert w.python("import flash_attn, sageattention; print(1)", m.work / ".venv") == "1"


def test_with_no_manifest_it_only_installs_and_says_what_to_do_next(m):
    result = m.pipe()
    assert result.returncode == 0
    assert m.calls() == ["--version"]
    assert "provision init" in result.stderr and "export PATH=" in result.stderr


def test_no_apply_leaves_a_manifest_alone(m):
    (m.work / "wheels.toml").touch()
    assert m.pipe("--no-apply").returncode == 0
    assert m.calls() == ["--version"]


def test_the_real_binary_reads_the_manifest_that_the_variable_names(m):
    m.release(BINARY.read_bytes())
    (m.work / "other name.toml").write_text("requirs = []\n")
    result = m.pipe("--offline", PROVISION_MANIFEST="other name.toml")
    assert result.returncode == 2
    assert "other name.toml:1" in result.stderr


def test_a_user_who_is_not_root_gets_it_in_their_home(m):
    m.fake("id", "#!/bin/sh\necho 1000\n")
    assert m.pipe(PROVISION_INSTALL_DIR="").returncode == 0
    assert (m.home / ".local/bin/provision").read_bytes() == STAND_IN


def test_a_rerun_downloads_nothing(m):
    assert m.pipe().returncode == m.pipe().returncode == 0
    assert m.requests == [f"/{ASSET}"]


def test_an_upgrade_replaces_the_file_and_does_not_write_through_it(m):
    m.pipe()
    with m.program.open("rb") as running:
        m.release(STAND_IN + b"# newer\n")
        assert m.pipe().returncode == 0
        assert running.read() == STAND_IN
    assert m.program.read_bytes().endswith(b"# newer\n")


@pytest.mark.parametrize("tool", ["shasum", "openssl"])
def test_other_tools_stand_in_for_sha256sum(m, tool):
    m.withhold("sha256sum")
    m.provide(tool)
    assert m.pipe().returncode == 0
    assert m.program.exists()


def test_a_release_folder_installs_with_no_server(m):
    assert m.run(["dash", m.dist / "bootstrap.sh"]).returncode == 0
    assert m.program.exists() and m.requests == []


def test_a_release_url_replaces_the_stamped_address(m):
    (m.dist / "mirror").mkdir()
    shutil.copy(m.dist / ASSET, m.dist / "mirror")
    assert m.pipe(PROVISION_RELEASE_URL=f"{m.url}/mirror/").returncode == 0
    assert m.requests == [f"/mirror/{ASSET}"]


def test_the_unstamped_script_takes_the_checksum_from_the_release(m):
    m.script = (CHECKOUT / "bootstrap/bootstrap.sh").read_text()
    m.assert_refused(m.pipe(), 2, "PROVISION_RELEASE_URL", "PROVISION_SOURCE")
    assert m.pipe(PROVISION_RELEASE_URL=m.url).returncode == 0
    assert m.requests == ["/SHA256SUMS", f"/{ASSET}"]


# Not bash, which some syntax errors end even inside eval.
@pytest.mark.parametrize("shell", ["dash", "busybox"])
def test_the_script_cut_off_at_any_byte_does_nothing(m, shell):
    # A new shell for each of 10,000 cuts would be slow, so one shell evaluates them in turn. The
    # script's first command is `set -eu`, which shows in $-. Only the whole script may get there.
    script = m.script.rstrip("\n")
    assert script.isascii()
    loop = """cut= newline='\n'
    trap 'echo "ended after ${#cut} bytes"' EXIT
    while IFS= read -r byte; do
      cut=$cut${byte:-$newline}
      command eval "$cut" 2>/dev/null </dev/null
      case $- in *u*) exit;; esac
    done
    """
    one_per_line = "".join(byte.strip("\n") + "\n" for byte in script)
    result = m.run([*SHELLS[shell], "-c", loop, shell, "--help"], one_per_line)
    assert result.stdout.startswith("Usage:") and result.stdout.count("Usage:") == 1
    assert result.stdout.endswith(f"ended after {len(script)} bytes\n")


@pytest.mark.parametrize("shell", SHELLS)
def test_a_pipe_that_ends_early_installs_nothing(m, shell):
    script = m.script.rstrip("\n")
    line_ends = [index + 1 for index, byte in enumerate(script) if byte == "\n"]
    for length in [*line_ends, *range(len(script) - 20, len(script))]:
        assert m.run(SHELLS[shell], script[:length]).stdout == ""
    assert m.requests == [] and list(m.home.iterdir()) == []
    assert m.run(SHELLS[shell], script).returncode == 0 and m.program.exists()


@pytest.mark.parametrize("shell", SHELLS)
def test_a_wrong_checksum_shows_both_hashes_and_the_binary_never_runs(m, shell):
    changed = STAND_IN + b"# changed\n"
    (m.dist / ASSET).write_bytes(changed)
    hashes = [hashlib.sha256(content).hexdigest() for content in (STAND_IN, changed)]
    m.assert_refused(m.pipe(shell=shell), 4, *hashes)


def test_a_failed_upgrade_keeps_the_installed_binary(m):
    m.pipe()
    m.release(STAND_IN + b"# newer\n")
    (m.dist / ASSET).write_bytes(b"<html>")
    assert m.pipe().returncode == 4
    assert list(m.program.parent.iterdir()) == [m.program]
    assert m.program.read_bytes() == STAND_IN


@pytest.mark.parametrize("client", ["curl", "wget"])
def test_a_failed_download_names_the_address_without_its_password(m, client):
    m.withhold("curl")
    m.provide(client)
    result = m.pipe(PROVISION_RELEASE_URL=m.url.replace("//", "//me:secret@") + "/gone")
    m.assert_refused(result, 5, f"{m.url}/gone/{ASSET}")
    assert "secret" not in result.stderr and "exited with 0" not in result.stderr


@pytest.mark.parametrize("system, machine", [("Darwin", "arm64"), ("Linux", "riscv64")])
def test_an_unsupported_platform_is_named(m, system, machine):
    m.fake("uname", f'#!/bin/sh\nif [ "$1" = -s ]; then echo {system}; else echo {machine}; fi\n')
    m.assert_refused(m.pipe(), 3, system, machine)


def test_a_release_for_the_other_architecture_points_to_a_source_build(m):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    m.fake("uname", f'#!/bin/sh\nif [ "$1" = -s ]; then echo Linux; else echo {other}; fi\n')
    m.assert_refused(m.pipe(), 3, other, "PROVISION_SOURCE")


@pytest.mark.parametrize("tool", ["curl", "sha256sum", "mktemp", "uname"])
def test_a_missing_tool_is_named(m, tool):
    m.withhold(tool)
    m.assert_refused(m.pipe(), 1, tool, "PATH")


def test_an_unwritable_folder_is_named(m):
    # Permissions do not stop root; a file in the way does.
    (m.root / "file").touch()
    folder = str(m.root / "file/bin")
    m.assert_refused(m.pipe(PROVISION_INSTALL_DIR=folder), 1, folder, "PROVISION_INSTALL_DIR")


def test_a_binary_that_does_not_run_is_not_installed(m):
    m.release(b"#!/bin/sh\nexit 126\n")
    m.assert_refused(m.pipe(), 3, "does not run")


def test_a_signal_during_the_download_leaves_no_debris(m):
    m.fake("curl", '#!/bin/sh\nkill -TERM "$SCRIPT_PID"\n')
    result = m.run(["dash"], "export SCRIPT_PID=$$\n" + m.script)
    assert result.returncode == 143
    assert list(m.home.iterdir()) == []


def test_a_checkout_installs_packages_builds_and_applies(m):
    source = m.checkout()
    result = m.run(["dash", source / "bootstrap/bootstrap.sh", "x.toml"])
    assert result.returncode == 0, result.stderr
    assert (m.home / "packages").read_text() == "build\n"
    assert (source / "build/provision").exists()
    assert m.calls() == ["--version", "apply", "x.toml"]


def test_a_failed_build_installs_nothing(m):
    source = m.checkout()
    m.fake("cmake", "#!/bin/sh\nexit 2\n")
    result = m.run(["dash", source / "bootstrap/bootstrap.sh", "x.toml"])
    assert result.returncode == 1 and "failed" in result.stderr
    assert not m.program.exists()


def test_a_git_url_is_built_at_the_tag_after_the_hash_sign(m):
    source = m.checkout()
    git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in ("init -q", "add .", "commit -qm one", "tag v1", "rm -q program", "commit -qm two"):
        assert m.run([*git, *step.split()]).returncode == 0
    m.assert_refused(m.pipe(PROVISION_SOURCE=f"{source.as_uri()}#v2"), 2, "v2")
    m.assert_refused(m.pipe(PROVISION_SOURCE=f"{source.as_uri()}-gone"), 5, "cannot clone")
    result = m.pipe(PROVISION_SOURCE=f"{source.as_uri()}#v1")
    assert result.returncode == 0, result.stderr
    assert m.program.read_bytes() == STAND_IN
    assert m.requests == [] and list(m.temp.iterdir()) == []


def test_the_checksum_list_covers_the_release(m):
    listed = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=m.dist, text=True)
    (wheel,) = m.dist.glob("*.whl")
    assert listed.splitlines() == ["bootstrap.sh: OK", f"{wheel.name}: OK", f"{ASSET}: OK"]


def test_each_binary_gets_a_wheel_that_stamping_again_leaves_the_same(m):
    for machine in ("x86_64", "aarch64"):
        (m.dist / f"provision-{machine}").write_text(machine)
    wheels = []
    for _ in range(2):
        assert m.stamp().returncode == 0
        wheels.append({path.name: path.read_bytes() for path in m.dist.glob("*.whl")})
    assert wheels[0] == wheels[1]
    for machine in ("x86_64", "aarch64"):
        (path,) = m.dist.glob(f"*_{machine}.whl")
        with zipfile.ZipFile(path) as archive:
            (program,) = [name for name in archive.namelist() if name.endswith("scripts/provision")]
            assert archive.read(program) == machine.encode()


def test_pip_installs_the_wheel_as_a_program(m):
    (wheel,) = m.dist.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--target", m.work, wheel]
    subprocess.run(pip, check=True, capture_output=True)
    assert (m.work / "bin/provision").read_bytes() == STAND_IN
    assert os.access(m.work / "bin/provision", os.X_OK)


def test_an_unknown_machine_is_refused(m):
    assert m.stamp("--machine", "riscv64").returncode == 2


@pytest.mark.parametrize("url", ["example.com/dist", "https://example.com/it's", "https://a b"])
def test_a_base_url_that_cannot_be_stamped_is_refused(m, url):
    assert m.stamp("--base-url", url).returncode == 2
    assert (m.dist / "bootstrap.sh").read_text() == m.script
