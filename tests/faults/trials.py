"""A worker process: it isolates itself, sets up a scenario once, and runs trials from that start."""

import errno
import shlex
import shutil
import signal
from dataclasses import dataclass
from enum import Enum

from faults import injector
from faults.endings import Judge
from faults.isolation import DISK, SCRATCH, isolate
from faults.scenarios import SCENARIOS, add_user_files
from faults.states import State
from faults.trees import read_tree, restore
from support.server import Server
from support.world import TOOLS, World

UV_CACHE = SCRATCH / "uv-cache"


@dataclass(frozen=True)
class Trial:
    scenario: str
    call: str
    fault: str  # An error such as "EIO", or a signal such as "SIGINT".


class Verdict(Enum):
    SUCCEEDED = "exit 0"
    FAILED = "errors"
    NOT_FIRED = "not fired"
    WRONG = "wrong"


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    verdict: Verdict
    problems: list[str]
    output: str


class FixedServer(Server):
    """Some names in the cache are hashes of a URL, so every worker needs the same port."""

    def server_bind(self) -> None:
        self.server_address = ("127.0.0.1", 8000)
        super().server_bind()


class FixedWorld(World):
    def another_server(self) -> Server:
        self.servers.append(FixedServer())
        return self.servers[-1]


def give_uv_a_lasting_cache(world: World) -> None:
    """With the new cache that it gets for each run, uv spends half of a trial examining Python.

    That cache also has random names, so the calls that remove it could not be found again.
    """
    script = f"""
        for word; do
          [ "$previous" = --cache-dir ] && word={UV_CACHE}
          previous=$word
          shift
          set -- "$@" "$word"
        done
        exec {shlex.quote(str(TOOLS / "uv"))} "$@"
    """
    world.script("cached-uv", script)
    world.variables["PROVISION_UV"] = str(world.bin / "cached-uv")


def trim_uv_cache() -> None:
    for folder in UV_CACHE.glob("*/"):
        if not folder.name.startswith("interpreter"):
            shutil.rmtree(folder)


class Stage:
    def __init__(self, name: str) -> None:
        restore(DISK, {})
        (DISK / "home").mkdir(parents=True)
        self.name, self.world = name, FixedWorld(DISK / "home")
        add_user_files(self.world)
        give_uv_a_lasting_cache(self.world)
        # Otherwise malloc counts the CPUs in /sys, as many times as threads happen to race.
        self.world.variables["MALLOC_ARENA_MAX"] = "4"
        self.scenario = SCENARIOS[name](self.world)
        self.start, old = read_tree(DISK), State.of(self.world)
        restore(DISK, self.start)
        clean = injector.list_calls(self.world, self.scenario.command)
        self.calls = [call.name for call in clean.calls]
        self.judge = Judge(self.world, self.scenario, old, State.of(self.world))
        problems = list(self.judge.clean_run(clean))
        assert not problems, f"{name} is wrong with no fault: " + "\n".join(problems)

    def run(self, trial: Trial) -> Outcome:
        restore(DISK, self.start)
        trim_uv_cache()
        self.world.server.requests.clear()
        self.world.server.sent.clear()
        command = self.scenario.command
        if trial.fault.startswith("SIG"):
            number, judge = getattr(signal, trial.fault), self.judge.ending_by_signal
            run = injector.kill_at(self.world, command, trial.call, number)
        else:
            number, judge = getattr(errno, trial.fault), self.judge.ending
            run = injector.fail_at(self.world, command, trial.call, number)
        if run.calls:
            problems = list(judge(run, number))
            verdict = Verdict.SUCCEEDED if run.code == 0 else Verdict.FAILED
        else:
            problems, verdict = list(self.judge.crash(run)), Verdict.NOT_FIRED
        return Outcome(trial, Verdict.WRONG if problems else verdict, problems, run.output)


class Worker:
    def __init__(self) -> None:
        self.isolated = False
        self.stage: Stage | None = None

    def stage_for(self, name: str) -> Stage:
        if not self.isolated:
            isolate()
            self.isolated = True
        if self.stage and self.stage.name != name:
            self.stage.world.close()
            self.stage = None
        self.stage = self.stage or Stage(name)
        return self.stage


# A process pool can only call plain functions, so their state has to be the module's.
WORKER = Worker()


def calls_of(scenario: str) -> list[str]:
    return WORKER.stage_for(scenario).calls


def run_trial(trial: Trial) -> Outcome:
    return WORKER.stage_for(trial.scenario).run(trial)
