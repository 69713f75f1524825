# Tries provision against the real services, which every other test replaces with stand-ins.
# A failure here may be a publisher's, so no change waits for it.
name: Live

on:
  schedule:
    - cron: "41 4 * * 2"
  workflow_dispatch:
  push:
    branches: [main]
    paths: [.github/workflows/live.yml, src/prebuilt/catalogue.toml, tests/live/**]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  catalogue:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: bootstrap/bootstrap.sh --no-apply
      - name: Read every source
        run: tests/live/read_catalogue.py | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          GH_TOKEN: ${{ github.token }}

  quickstart:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      PROVISION_ARCHIVES: drop
    steps:
      - uses: actions/checkout@v7
      - run: bootstrap/bootstrap.sh --no-apply
      - name: Install the quickstart's packages from PyTorch's index
        working-directory: ${{ runner.temp }}
        run: |
          cp "$GITHUB_WORKSPACE/tests/live/wheels.toml" .
          provision apply
          provision verify
          provision run python -c '
          import torch, torchvision
          assert torch.__version__ == "2.10.0+cu126", torch.__version__
          boxes = torch.tensor([[0.0, 0, 9, 9], [0, 0, 9, 8], [20, 20, 30, 30]])
          assert torchvision.ops.nms(boxes, torch.tensor([0.5, 0.9, 0.1]), 0.5).tolist() == [1, 2]'

  sageattention:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: bootstrap/bootstrap.sh --no-apply
      - name: Judge a published wheel that has a module for each GPU
        working-directory: ${{ runner.temp }}
        run: mkdir sage && cd sage && "$GITHUB_WORKSPACE/tests/live/sageattention.sh"
