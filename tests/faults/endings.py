"""The rules for how a command may end after one failed call or signal. Each yields what is wrong."""

import os
import shutil
import signal
from collections.abc import Iterator
from dataclasses import dataclass, replace

from faults import injector
from faults.injector import Run
from faults.messages import names_path
from faults.scenarios import Scenario
from faults.states import Files, State, difference
from support.world import World

REFUSED = 3
HIGHEST_DOCUMENTED_CODE = 6


@dataclass(frozen=True)
class Judge:
    world: World
    scenario: Scenario
    old: State
    new: State  # After a run with no fault.

    def ending(self, run: Run, error: int) -> Iterator[str]:
        yield from self.crash(run)
        # A failed test is the first error, so the fault can be a second one, met while undoing.
        if self.scenario.refusal and "the next command finishes undoing" in run.output:
            injector.run(self.world, ["key"])
        state = State.of(self.world)
        yield from compare("the user's files differ", self.old.others, state.others)
        if run.code == 0:
            yield from self.success(run, error, state)
        else:
            yield from self.message(run, error)
            yield from self.failure(state)
        if self.world.project.is_dir():
            yield from self.aftermath(state)

    def ending_by_signal(self, run: Run, number: int) -> Iterator[str]:
        killed = number == signal.SIGKILL
        if run.code != 128 + number:
            yield from self.crash(run)
            if not self.ends_as_usual(run):
                yield f"it exited {run.code}, which is neither the signal's status nor the usual one"
        if killed:
            # It had no time to tidy up. The next command does that, and temporary files stay.
            remove_temporary_files(self.world)
            if injector.run(self.world, ["key"]).code != 0:
                yield "the next command failed"
        state = State.of(self.world)
        yield from compare("the user's files differ", self.old.others, state.others)
        if run.code == 0:
            yield from self.result("exit 0", state)
        else:
            yield from self.cut_short(state, killed)
        yield from self.aftermath(state)

    def cut_short(self, state: State, killed: bool) -> Iterator[str]:
        """All is old or all is new. After SIGKILL, what is written first may be new by itself."""
        if self.scenario.recovers_to is not None:
            return
        has_no_package = not any(".dist-info" in path for path in state.environment)
        if killed and not self.old.environment and has_no_package:
            state = replace(state, environment={})
        ages = ""
        for part in ("manifest", "lock", "environment"):
            old, new, actual = (getattr(each, part) for each in (self.old, self.new, state))
            if actual not in (old, new):
                yield from compare(f"the {part} is neither old nor new", old, actual)
            elif old != new:
                ages += "n" if actual == new else "o"
        if "on" in ages or ("no" in ages and not killed):
            yield f"of manifest, lock and environment, some are new and some old: {ages}"
        if state.output != self.new.output and not killed:
            yield from self.earlier_output(state)

    def crash(self, run: Run) -> Iterator[str]:
        if run.code is None:
            yield "it hung"
        elif not 0 <= run.code <= HIGHEST_DOCUMENTED_CODE:
            yield f"it crashed: exit {run.code}"
        for report in self.world.root.glob("sanitizer.*"):
            yield f"a sanitizer reported: {report.read_text()}"
            report.unlink()

    def success(self, run: Run, error: int, state: State) -> Iterator[str]:
        if self.scenario.refusal:
            yield "it succeeded, and must refuse"
            return
        yield from self.result("exit 0", state)
        unfinished = f"{self.world.env}/.provision/pending/journal" in state.bookkeeping
        warned = os.strerror(error) in run.output
        if self.scenario.recovers_to is not None and unfinished and not warned:
            yield "exit 0, but it has not recovered"

    def result(self, when: str, state: State) -> Iterator[str]:
        for part in ("environment", "manifest", "lock", "output"):
            expected, actual = getattr(self.new, part), getattr(state, part)
            yield from compare(
                f"{when}, but the {part} is not that of a clean run", expected, actual
            )

    def message(self, run: Run, error: int) -> Iterator[str]:
        if self.scenario.refusal and self.ends_as_usual(run):
            return
        if os.strerror(error) not in run.output:
            yield "the error lacks the system's reason"
        if not names_path(run.output, run.calls[0], self.world):
            yield "the error does not name the path"

    def failure(self, state: State) -> Iterator[str]:
        old, new = self.old, self.new
        yield from compare("it failed, and changed the manifest", old.manifest, state.manifest)
        committed = state.environment == new.environment != old.environment
        if not (committed and state.lock == new.lock):
            yield from compare("it failed, and changed the lock", old.lock, state.lock)
        # A recovery that fails is judged after the next command.
        if not committed and self.scenario.recovers_to is None:
            yield from compare(
                "the environment is neither old nor new", old.environment, state.environment
            )
        yield from self.earlier_output(state)

    def earlier_output(self, state: State) -> Iterator[str]:
        """New files may have arrived, but what was there must serve as before."""
        kept = dict(self.old.output)
        if self.scenario.shared_text:
            path, text = self.scenario.shared_text
            old_mode, _ = kept.pop(str(path))
            mode, content = state.output.get(str(path), (0, b""))
            if mode != old_mode or text.encode() not in content:
                yield f"it failed, and lost the user's text or mode: {path}"
        present = {path: file for path, file in state.output.items() if path in kept}
        yield from compare("it failed, and changed the earlier output", kept, present)

    def aftermath(self, state: State) -> Iterator[str]:
        """Runs the next commands, with no fault."""
        done = self.scenario.works_once and state.environment != self.old.environment
        # `key` changes nothing itself, but like any command it tidies up first.
        rerun = injector.run(self.world, ["key"] if done else self.scenario.command)
        yield from self.crash(rerun)
        if not self.ends_as_usual(rerun):
            yield f"the rerun ended otherwise than a clean run: exit {rerun.code}\n{rerun.output}"
            return
        after = State.of(self.world)
        yield from self.result("it was rerun", after)
        yield from compare("the rerun changed the user's files", state.others, after.others)
        yield from compare("the rerun did not tidy up", self.new.bookkeeping, after.bookkeeping)
        yield from self.rollback()

    def rollback(self) -> Iterator[str]:
        expected = self.scenario.rolls_back_to
        if expected is None:
            return
        run = injector.run(self.world, ["rollback"])
        yield from self.crash(run)
        if run.code != 0:
            yield f"the rollback failed: exit {run.code}\n{run.output}"
            return
        actual = State.of(self.world).environment
        # Adoption changes no file of the package, so its receipt is still true, and may stay.
        for path in actual.keys() - expected.keys():
            if "/.provision/packages/" in path and b'"adopted":true' in actual[path][1]:
                del actual[path]
        yield from compare("the rollback did not give the old environment", expected, actual)

    def ends_as_usual(self, run: Run) -> bool:
        if self.scenario.refusal:
            return run.code == REFUSED and self.scenario.refusal in run.output
        return run.code == 0

    def clean_run(self, run: Run) -> Iterator[str]:
        """Checks the run that all others are compared with."""
        yield from self.crash(run)
        if not self.ends_as_usual(run):
            yield f"it exited {run.code}:\n{run.output}"
        yield from compare("the user's files differ", self.old.others, self.new.others)
        if self.scenario.refusal:
            yield from self.failure(self.new)
        elif self.new == self.old:
            yield "it did nothing"
        if (expected := self.scenario.recovers_to) is not None:
            yield from compare("it did not recover", expected, self.new.environment)
        yield from self.aftermath(self.new)


def remove_temporary_files(world: World) -> None:
    for folder in (world.project, world.root / "output"):
        for path in list(folder.rglob("*tmp-*")):
            if world.env not in path.parents:
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def compare(complaint: str, expected: Files, actual: Files) -> Iterator[str]:
    if expected != actual:
        yield f"{complaint}: {difference(expected, actual)}"
