# Builds each wheel that wheels.toml lacks, publishes it as a GitHub release, and commits the pins.
# It needs no GPU: the row's key names the GPUs to compile for.
#
# Copy it to .github/workflows/ beside a wheels.toml that has [build.NAME] tables, and set the
# repository variable PROVISION_RELEASE_URL to where a release of provision is served.
name: Build wheels

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"
  push:
    branches: [main]
    paths: [wheels.toml]

permissions:
  contents: read

concurrency: build-wheels

defaults:
  run:
    shell: bash

env:
  PROVISION_RELEASE_URL: ${{ vars.PROVISION_RELEASE_URL }}
  GH_TOKEN: ${{ github.token }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@v7
      - run: curl -fsSL "$PROVISION_RELEASE_URL/bootstrap.sh" | sh -s -- --no-apply
      - name: List the missing wheels
        id: plan
        # Each gets a runner for its platform, and an image with its CUDA toolkit. NVIDIA deletes
        # old tags, so the newest one that still exists is looked for.
        run: |
          image_for() {
            case $1 in [0-9]*) ;; *) echo ubuntu:22.04 && return ;; esac
            release=$(cut -d. -f1,2 <<<"$1.0")
            for system in ubuntu22.04 ubuntu24.04; do
              for patch in 3 2 1 0; do
                image=nvidia/cuda:$release.$patch-devel-$system
                if docker manifest inspect "$image" >/dev/null 2>&1; then echo "$image" && return; fi
              done
            done
            # Only that wheel's job is to fail.
            echo "::warning::found no nvidia/cuda image for CUDA $release" >&2
            echo "nvidia/cuda:$release.0-devel-ubuntu22.04"
          }
          provision build --missing --dry-run --json >missing.json
          jq --compact-output '.missing[]' missing.json | while read -r job; do
            image=$(image_for "$(jq --raw-output '.cuda // ""' <<<"$job")")
            jq --arg image "$image" '{
              package,
              row,
              runner: (if .platform == "aarch64" then "ubuntu-24.04-arm" else "ubuntu-24.04" end),
              $image
            }' <<<"$job"
          done >jobs.json
          echo "jobs=$(jq --slurp --compact-output . jobs.json)" >>"$GITHUB_OUTPUT"

  build:
    name: ${{ matrix.package }} for ${{ matrix.row }}
    needs: plan
    if: needs.plan.outputs.jobs != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.image }}
    permissions:
      contents: write
    env:
      PACKAGE: ${{ matrix.package }}
      ROW: ${{ matrix.row }}
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl g++ git
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: curl -fsSL "$PROVISION_RELEASE_URL/bootstrap.sh" | sh -s -- --no-apply
      - run: provision build "$PACKAGE" --row "$ROW"
      - run: provision publish "$PACKAGE" --to "github://$GITHUB_REPOSITORY" --json | tee published.json
      - uses: actions/upload-artifact@v7
        with:
          name: published-${{ strategy.job-index }}
          path: published.json
      - name: Keep a wheel that could not be published
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: unpublished-${{ strategy.job-index }}
          path: "**/*.whl*"
          if-no-files-found: ignore

  # Each build job changed only its own copy of the manifest. This one collects their pins, also
  # when some builds failed.
  pin:
    needs: build
    if: ${{ !cancelled() && needs.build.result != 'skipped' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref }}
      - uses: actions/download-artifact@v8
        with:
          pattern: published-*
          path: ${{ runner.temp }}/published
      - run: curl -fsSL "$PROVISION_RELEASE_URL/bootstrap.sh" | sh -s -- --no-apply
      - name: Pin the published wheels
        run: |
          find "$RUNNER_TEMP/published" -name published.json \
            -exec jq --raw-output '.published[] | [.url, .sha256, .key] | @tsv' {} + |
            while read -r url sha256 key; do
              provision add "$url" --sha256 "$sha256" --key "$key" </dev/null
            done
          provision lock
      - name: Commit the manifest and the lock
        run: |
          git add wheels.toml wheels.lock
          if git diff --cached --quiet; then exit; fi
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --message "Pin newly built wheels"
          git push
