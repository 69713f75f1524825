import random
import subprocess
from pathlib import Path

import pytest
from packaging import tags
from packaging.specifiers import Specifier
from packaging.version import InvalidVersion, Version

from support.world import BINARY


def ask(questions):
    oracle = Path(BINARY).parent / "tests/oracle"
    return subprocess.run(
        [oracle], input="\n".join(questions) + "\n", text=True, capture_output=True, check=True
    ).stdout.splitlines()


def version(chance, local=True):
    def part(labels):
        return (
            chance.choice(["", ".", "-", "_"])
            + chance.choice(labels)
            + chance.choice(["", "0", "1", ".2"])
            if chance.random() < 0.3
            else ""
        )

    release = ".".join(chance.choice(["0", "1", "2", "01"]) for _ in range(chance.randint(1, 3)))
    suffix = chance.choice(["", "", "+1", "+cu12", "+a.10", "+a-9", "+010"]) if local else ""
    return (
        chance.choice(["", "", "", "v", "1!"])
        + release
        + part(["a", "B", "rc", "c", "alpha", "preview"])
        + part(["post", "rev", "r"])
        + part(["dev"])
        + suffix
    )


def test_versions_parse_and_order_as_packaging_has_them():
    chance = random.Random(1)
    pairs = [(version(chance), version(chance)) for _ in range(20_000)]
    assert ask(f"less {a} {b}" for a, b in pairs) == [
        str(Version(a) < Version(b)) for a, b in pairs
    ]
    texts = [a.replace(chance.choice(a), chance.choice(".-+a1!"), 1) for a, _ in pairs]
    for text, answer in zip(texts, ask(f"normal {text}" for text in texts), strict=True):
        try:
            assert answer == str(Version(text))
        except InvalidVersion:
            assert answer == ""


def test_specifiers_match_as_packaging_has_them():
    chance = random.Random(2)
    specifiers = [
        chance.choice(["==", "!=", "<", "<=", ">", ">="]) + version(chance, False)
        for _ in range(20_000)
    ]
    cases = [
        (text, version(chance))
        for text in specifiers + ["==1.*", "!=1.0.*", "~=1.1", "~=0.1.1"] * 500
    ]
    answers = ask(f"allows {text} {candidate}" for text, candidate in cases)
    assert [
        case
        for case, answer in zip(cases, answers, strict=True)
        if answer != str(Specifier(case[0]).contains(case[1], prereleases=True))
    ] == []


@pytest.mark.parametrize(
    "python, machine, glibc",
    [("3.12", "x86_64", 28), ("3.13t", "x86_64", 35), ("3.9", "aarch64", 17)],
)
def test_tags_are_chosen_in_packagings_order(python, machine, glibc):
    number = (3, int(python[2:].rstrip("t")))
    legacy = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
    platforms = [
        f"{name}_{machine}"
        for minor in range(glibc, 4, -1)
        for name in (f"manylinux_2_{minor}", legacy.get(minor))
        if name
    ] + [f"linux_{machine}"]
    order = [
        *tags.cpython_tags(number, ["cp" + python.replace(".", "")], platforms),
        *tags.compatible_tags(number, f"cp3{number[1]}", platforms),
    ]
    chance = random.Random(3)
    pools = (
        "py3 py2 py39 py312 py313 cp38 cp39 cp312 cp313 pp310",
        "none none abi3 cp39 cp312 cp313 cp313t",
        "any win_amd64 linux_M manylinux1_M manylinux2014_M manylinux_2_17_M manylinux_2_28_M manylinux_2_34_M musllinux_1_2_M",
    )
    cases = sorted(
        {
            "-".join(
                ".".join(chance.sample(pool.split(), chance.randint(1, 2))) for pool in pools
            ).replace("M", chance.choice(["x86_64", "aarch64"]))
            for _ in range(4000)
        }
    )
    ours = dict(
        zip(
            cases,
            map(int, ask(f"rank a-1-{case}.whl {python} {machine} 2.{glibc}" for case in cases)),
            strict=True,
        )
    )
    place = {tag: index for index, tag in reversed(list(enumerate(order)))}
    theirs = {
        case: min((place[tag] for tag in tags.parse_tag(case) if tag in place), default=-1)
        for case in cases
    }
    assert {case for case in cases if ours[case] < 0} == {
        case for case in cases if theirs[case] < 0
    }
    assert sorted(cases, key=ours.get) == sorted(cases, key=theirs.get)
