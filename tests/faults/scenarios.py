"""The commands that are swept. Each function sets the scene for one, and describes it.

Every file costs dozens of trials, so the packages are as small as their purpose allows.
"""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from faults import injector
from faults.isolation import DISK
from faults.states import Files, State
from faults.trees import read_tree, restore
from support import wheels
from support.wheels import Wheel, extension, wheel
from support.world import KEY, TOOLS, World

README = "# Our wheels\n\nAsk before you delete any of these.\n"
# The program caches facts about a file under its time, which so becomes part of a call's name.
USER_FILE_TIME = 1_700_000_000


@dataclass(frozen=True)
class Scenario:
    command: list[str]
    # The command must exit 3 and say this.
    refusal: str = ""
    # The command finds an interrupted transaction, and must end with this environment.
    recovers_to: Files | None = None
    # The environment that a rollback must give afterwards.
    rolls_back_to: Files | None = None
    # A second run is an error, once the first has had its effect.
    works_once: bool = False
    # The user's text in a file of the output folder, which the command may only add to.
    shared_text: tuple[Path, str] | None = None


def write(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
    os.utime(path, (USER_FILE_TIME, USER_FILE_TIME))


def add_user_files(w: World) -> None:
    write(w.project / ".git/HEAD", "ref: refs/heads/main\n")
    (w.project / ".git").chmod(0o700)
    write(w.project / "notes.txt", "The only copy.\n", 0o600)
    write(w.project / "bin/train", "#!/bin/sh\n", 0o755)
    for folder in (w.root, DISK):
        write(folder / "canary.txt", "Not the project's.\n")
        # The names that a venv has, in case a parent is taken for one.
        write(folder / "lib/canary.txt", "Not the environment's.\n")
        (folder / "empty").mkdir()


def write_manifest(w: World, *parts: str) -> None:
    write(w.manifest, "\n".join(["# Chosen with care.", *parts]), 0o640)


def tool(version: str) -> Wheel:
    files = {"tool/__init__.py": f"VERSION = {version}\n", f"tool/v{version}/data.txt": version}
    script = f"[console_scripts]\ntool{version} = tool:main\n"
    return wheel("tool", version, files, info={"entry_points.txt": script})


def sharing(name: str) -> Wheel:
    return wheel(name, files={f"{name}.py": "", "shared.txt": name})


def install_with_uv(w: World, *names: str) -> None:
    command = [TOOLS / "uv", "pip", "install", "--quiet", "--no-cache", "--no-config", *names]
    command += ["--python", w.env / "bin/python", "--index-url", f"{w.server.url}/simple"]
    subprocess.run(command, env=w.variables | {"TMPDIR": str(w.cache)}, cwd=w.project, check=True)


def with_cpu_torch(w: World) -> str:
    """Returns the key of builds for it."""
    w.server.publish(wheels.torch(variant="cpu", local=True), index="whl/cpu")
    return KEY.replace("cu128", "cpu")


def before_small_upgrade(w: World) -> Files:
    """Returns the old environment."""
    w.server.publish(wheel("theirs"))
    write_manifest(w, w.pin(tool("1")), w.pin(wheel("leaving")))
    w.run("apply")
    install_with_uv(w, "theirs")
    write_manifest(w, w.pin(tool("2")), w.pin(wheel("arriving")))
    w.run("lock")
    return State.of(w).environment


def kill_upgrade(w: World, committed: bool) -> Files:
    """Returns the environment that the upgrade would have made."""
    start = read_tree(DISK)
    calls = injector.list_calls(w, ["apply"]).calls
    new = State.of(w).environment
    restore(DISK, start)
    renames = [call for call in calls if call.syscall.startswith("rename")]
    journal = next(call for call in renames if call.paths[1].endswith("/pending/journal"))
    commit = next(call for call in renames if "/pending/committed" in call.paths[1])
    if committed:
        victim = calls[calls.index(commit) + 1]
    else:
        # Late, so that there are both old files to bring back and new ones to take away.
        steps = renames[renames.index(journal) + 1 : renames.index(commit)]
        victim = steps[len(steps) * 3 // 4]
    assert injector.kill_at(w, ["apply"], victim.name).calls, f"{victim.name} was not reached"
    return new


def first_apply(w: World) -> Scenario:
    w.server.publish(wheel("plain"))
    write_manifest(w, 'requires = ["plain"]', w.pin(tool("1")))
    return Scenario(["apply"])


def second_apply(w: World) -> Scenario:
    key = with_cpu_torch(w)
    w.server.publish(wheel("theirs"), wheel("adopted"))
    staying = f'[[row]]\nkey = "{key}"\n' + w.pin(sharing("keeps"))
    write_manifest(w, staying, w.pin(sharing("leaves")), w.pin(tool("1")))
    w.run("apply")
    install_with_uv(w, "theirs", "adopted")
    compiled = w.pin(extension(cuda=None), key)
    write_manifest(w, 'requires = ["adopted"]', staying, w.pin(tool("2")), compiled)
    return Scenario(["apply"], rolls_back_to=State.of(w).environment)


def refused_apply(w: World) -> Scenario:
    key = with_cpu_torch(w)
    write_manifest(w, w.pin(extension(cuda=None), key))
    w.run("apply")
    write_manifest(w, w.pin(extension(version="2.0", cuda=None, torch="2.9.0"), key))
    return Scenario(["apply"], refusal="c10::check(int)")


def before_test(w: World, command: str) -> Files:
    """Returns the old environment. The lock is stale, and an installed file has been edited."""
    write_manifest(w, w.pin(tool("1")))
    w.run("apply")
    write(w.site / "tool/v1/data.txt", "Edited by hand.")
    settings = f"[env]\nWANTED = \"2\"\n[check]\ntest = '{command}'"
    write_manifest(w, settings, w.pin(tool("2")))
    return State.of(w).environment


def passed_test(w: World) -> Scenario:
    before_test(w, 'test -e "$VIRTUAL_ENV/bin/tool$WANTED"')
    return Scenario(["apply", "--test"])


def failed_test(w: World) -> Scenario:
    before_test(w, "echo not this time; false")
    return Scenario(["apply", "--test"], refusal="not this time")


def doctor_fix(w: World) -> Scenario:
    w.server.publish(wheel("app", requires=["lib>=2"]), wheel("lib", "1"), wheel("lib", "2"))
    write_manifest(w, w.pin(tool("1")))
    w.run("apply")
    install_with_uv(w, "--no-deps", "app", "lib==1")
    return Scenario(["doctor", "--fix", "--yes"], rolls_back_to=State.of(w).environment)


def recovery_uncommitted(w: World) -> Scenario:
    old = before_small_upgrade(w)
    kill_upgrade(w, committed=False)
    return Scenario(["key"], recovers_to=old)


def recovery_committed(w: World) -> Scenario:
    old = before_small_upgrade(w)
    new = kill_upgrade(w, committed=True)
    return Scenario(["key"], recovers_to=new, rolls_back_to=old)


def rollback(w: World) -> Scenario:
    before_small_upgrade(w)
    w.run("apply")
    return Scenario(["rollback"], works_once=True)


def add(w: World) -> Scenario:
    w.server.publish(wheel("plain"))
    local = wheel("local")
    write(w.project / "dist" / local.file, local.data)
    write_manifest(w, "requires = []  # none yet", w.pin(tool("1"), extra="# Keep this one."))
    return Scenario(["add", w.server.put(wheel("linked")), f"dist/{local.file}", "plain>=1"])


def upgrade(w: World) -> Scenario:
    def offer(version: str) -> None:
        built = wheel("built", version, tag=f"{wheels.CP}-{wheels.CP}-linux_x86_64")
        write(w.project / "house" / built.file, built.data)

    offer("1.0")
    write_manifest(w, '[source.house]\nurl = "house"\nkind = "folder"')
    with_cpu_torch(w)
    w.run("add", "built")
    w.run("lock")
    offer("2.0")
    return Scenario(["upgrade"])


def import_project(w: World) -> Scenario:
    w.server.publish(wheel("plain"))
    w.server.publish(wheel("ours"), index="private")
    write(w.project / "base.txt", "plain>=1\n")
    lines = [f"--extra-index-url {w.server.url}/private", "-r base.txt", "ours"]
    write(w.project / "requirements.txt", "\n".join([*lines, w.server.put(wheel("linked"))]))
    write_manifest(w, "requires = []  # none yet")
    return Scenario(["import", "requirements.txt"])


def lock(w: World) -> Scenario:
    w.server.publish(wheel("held"), wheel("plain"))
    write_manifest(w, 'requires = ["held"]', w.pin(tool("1")))
    w.run("lock")
    # If the lock is taken for absent, this version gets into the new one.
    w.server.publish(wheel("held", "2.0"))
    write_manifest(w, 'requires = ["held", "plain"]', w.pin(tool("1")))
    return Scenario(["lock"])


def new_bundle(w: World) -> Scenario:
    w.server.publish(wheel("plain"))
    write_manifest(w, 'requires = ["plain"]', w.pin(wheel("pinned")))
    return Scenario(["bundle", str(w.root / "output")])


def replaced_bundle(w: World) -> Scenario:
    command = ["bundle", str(w.root / "output")]
    write_manifest(w, w.pin(wheel("same")), w.pin(wheel("pinned")))
    w.run(*command)
    write_manifest(w, w.pin(wheel("same")), w.pin(wheel("pinned", "2.0")))
    w.run("lock")
    return Scenario(command)


def publish(w: World) -> Scenario:
    built = wheel("built")
    write(w.project / "dist" / built.file, built.data)
    write(w.project / "dist" / f"{built.file}.build.json", '{"nvcc": "12.8"}\n')
    write_manifest(
        w,
        '[[wheels.built]]\nkey = "any"',
        f'path = "dist/{built.file}"  # for now\nsha256 = "{built.sha256}"\n',
    )
    readme = w.root / "output/README.md"
    write(readme, README, 0o664)
    return Scenario(["publish", "--to", str(readme.parent)], shared_text=(readme, README))


SCENARIOS: dict[str, Callable[[World], Scenario]] = {
    scene.__name__.replace("_", "-"): scene
    for scene in (
        first_apply,
        second_apply,
        refused_apply,
        passed_test,
        failed_test,
        doctor_fix,
        recovery_uncommitted,
        recovery_committed,
        rollback,
        add,
        upgrade,
        import_project,
        lock,
        new_bundle,
        replaced_bundle,
        publish,
    )
}
