"""The workflows cannot run here, so actionlint reads them."""

from support import corpus
from support.releases import CHECKOUT, run


def test_the_workflows_pass_actionlint():
    workflows = [*CHECKOUT.glob(".github/workflows/*.yml"), CHECKOUT / "examples/build-wheels.yml"]
    assert run(corpus.conda_program("actionlint"), *workflows, cwd=CHECKOUT).stdout == ""
