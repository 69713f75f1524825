"""`run SCRIPT.py` and `run --with`."""

import os
import subprocess

import pytest

from support.prebuilt import H100, build, publish_torches
from support.wheels import PY, wheel
from support.world import BINARY, snapshot

SHOW = "import sys, tool\nprint(tool.VERSION, *sys.argv[1:])\n"
BLOCK = '# /// script\n# dependencies = [\n#   "tool<2",\n# ]\n#\n# ///\n'


@pytest.fixture(autouse=True)
def packages(w):
    w.server.publish(wheel("tool", "1.0"), wheel("tool", "2.0"), wheel("extra"), wheel("linter"))


def output(w, *arguments, **options):
    w.run("run", *arguments, **options)
    return w.stdout.strip()


def test_a_python_file_runs_in_the_projects_environment(w):
    w.write('requires = ["tool"]')
    w.run("apply")
    (w.project / "train.py").write_text(SHOW)
    assert output(w, "train.py", "--with", "x") == "2.0 --with x"
    assert output(w, "-m", "train", "-m", "x") == "2.0 -m x"
    assert output(w, "--with", "extra", "-m", "train") == "2.0"
    assert "did you mean `train.py`?" in w.run("run", "trian.py", code=1)
    (w.project / "own.py").write_text("#!/bin/sh\necho by its own interpreter")
    (w.project / "own.py").chmod(0o755)
    assert output(w, "./own.py") == "by its own interpreter"


def test_a_script_gets_what_it_states_and_then_needs_no_network(w):
    w.write('requires = ["tool==2.0", "extra"]')
    w.run("apply")
    (w.project / "s.py").write_text(BLOCK + SHOW)
    before = snapshot(w.project)
    assert output(w, "s.py", "a b") == "1.0 a b"
    assert snapshot(w.project) == before
    w.server.requests.clear()
    assert w.run("run", "s.py") == "1.0\n" and w.server.requests == []

    w.server.publish(wheel("tool", "1.5"))
    assert output(w, "s.py") == "1.0"
    assert output(w, "--refresh", "s.py") == "1.5"
    (w.project / "s.py").write_text(BLOCK + "import extra")
    assert "No module named 'extra'" in w.run("run", "s.py", code=1)
    w.run("run", "--with", "extra", "s.py")


def test_a_script_that_names_flash_attn_gets_the_build_for_its_host(w, p):
    publish_torches(w)
    for series in ("2.10", "2.11"):
        p.put("flash-attention", build("flash-attn", series))
    (w.project / "s.py").write_text(
        '# /// script\n# dependencies = ["torch", "flash-attn"]\n# ///\n'
        "import torch, flash_attn\nprint(torch.__version__, flash_attn.answer())"
    )
    assert output(w, *H100, "s.py") == "2.11.0+cu130 42"
    assert output(w, "--gpu", "h100", "--driver", "570.86", "s.py") == "2.10.0+cu128 42"


def test_its_own_table_is_a_manifest_and_uvs_sources_hold(w):
    local = wheel("local")
    (w.project / "dist").mkdir()
    (w.project / "dist" / local.file).write_bytes(local.data)
    w.server.publish(wheel("tool", "0.7"), index="team")
    block = f"""dependencies = ["tool"]
        [tool.uv.sources]
        tool = {{ index = "team" }}
        [[tool.uv.index]]
        name = "team"
        url = "{w.server.url}/team"
        explicit = true
        [tool.provision.env]
        COLOUR = "red"
        [[tool.provision.wheels.local]]
        path = "dist/{local.file}"
        sha256 = "{local.sha256}"
        ///"""
    header = "".join(f"# {line.strip()}\n" for line in ["/// script", *block.splitlines()])
    (w.project / "s.py").write_text(
        header + "import os, local\nprint(os.environ['COLOUR'])\n" + SHOW
    )
    assert output(w, w.project / "s.py", cwd=w.root) == "red\n0.7"


@pytest.mark.parametrize(
    "saved",
    [
        (BLOCK + SHOW).replace("\n", "\r\n").encode(),
        (BLOCK + SHOW).encode("utf-8-sig"),
        (BLOCK.replace("\n", "  \n") + SHOW).encode(),
        ("# coding: latin-1\n" + BLOCK + SHOW + "# é\n").encode("latin-1"),
        (BLOCK + "# An ordinary comment.\n# ///\n" + SHOW).encode(),
    ],
)
def test_a_script_reads_the_same_however_it_is_saved(w, saved):
    (w.project / "s.py").write_bytes(saved)
    assert output(w, "s.py") == "1.0"


@pytest.mark.parametrize(
    "block, said",
    [
        (
            '# dependencies = ["tool"]\n\n# ///',
            "s.py:2: the block that `# /// script` opens is not",
        ),
        ('# dependency = ["tool"]\n# ///', "s.py:3: unknown field `dependency`"),
        ('# dependencies = "tool"\n# ///', "s.py:3: `dependencies` must be a list"),
        ('# dependencies = ["tool 1"]\n# ///', "s.py:3: `tool 1` is not a requirement"),
        ('# requires-python = "3.11"\n# ///', "s.py:3: `requires-python` must be like"),
        ("# [tool.provision]\n# nvc = true\n# ///", "s.py:4: unknown field `nvc`"),
        ("# ///\n# /// script\n# ///", "s.py:4: there is a second"),
    ],
)
def test_a_faulty_block_is_refused_with_its_line(w, block, said):
    (w.project / "s.py").write_text(f"'''A script.'''\n# /// script\n{block}\nprint('ran')")
    assert said in w.run("run", "s.py", code=2) and w.stdout == ""


def test_a_script_can_name_provision_as_its_interpreter(w):
    (w.bin / "provision").symlink_to(BINARY)
    script = w.project / "command"
    script.write_text("#!/usr/bin/env -S provision run\n" + BLOCK + SHOW)
    script.chmod(0o755)
    (w.project / ".python-version").write_text("3.8\n")
    ran = subprocess.run(
        [script, "x"], env=w.variables, capture_output=True, text=True, timeout=200
    )
    assert ran.stdout == "1.0 x\n", ran.stderr


def test_with_adds_to_the_project_and_leaves_it_alone(w):
    (w.project / "pyproject.toml").write_text(
        '[project]\nname = "app"\ndependencies = ["tool==1.0"]\n[dependency-groups]\ndev = ["linter"]'
    )
    w.write('requires-files = ["pyproject.toml"]')
    w.run("apply", "--dev")
    before = snapshot(w.project)
    code = "import extra, linter, tool; print(tool.VERSION)"
    assert output(w, "--with", "extra", "python", "-c", code) == "1.0"
    assert output(w, "--with", "extra,tool==2.0", "python", "-c", code) == "2.0"
    assert snapshot(w.project) == before and not w.imports("extra")


def test_with_needs_no_project_and_processes_share_its_environment(w):
    command = ("run", "--with", "tool>=1,<2", "python", "-c", "import tool; print(tool.VERSION)")
    processes = [w.start(*command) for _ in range(3)]
    assert [process.communicate(timeout=200)[0] for process in processes] == ["1.0\n"] * 3
    assert list(w.project.iterdir()) == [] and list((w.cache / "users").iterdir()) == []
    (home,) = (w.cache / "v1/environments").iterdir()

    (home / f"venv/lib/python{PY}/site-packages/tool/__init__.py").write_bytes(b"")
    w.run(*command)
    assert w.stdout == "1.0\n"
    w.run("cache", "prune")
    assert w.json("cache", "list")["environments"] == 1
    os.utime(home, (0, 0))
    w.run("cache", "prune")
    assert not home.exists()


def test_a_failure_is_not_remembered(w):
    assert "late was not found" in w.run("run", "--with", "late", "true", code=3)
    w.server.publish(wheel("late"))
    w.run("run", "--with", "late", "python", "-c", "import late")
