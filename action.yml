name: provision
description: Install provision, restore its cache, and apply a locked manifest

inputs:
  manifest:
    description: The manifest's path; its lock must be beside it
    default: wheels.toml
  args:
    description: More options for apply, split at spaces, such as --gpu none or --row ci
    default: ""
  release-url:
    description: Where a release of provision is served; if empty, this action's own source is built
    default: ""
  cache:
    description: Whether to keep downloaded wheels between runs
    default: "true"
  activate:
    description: Whether later steps get the environment on PATH
    default: "true"

outputs:
  row:
    description: The row that was applied
    value: ${{ steps.apply.outputs.row }}
  env:
    description: The environment's folder
    value: ${{ steps.apply.outputs.env }}
  python:
    description: The environment's interpreter
    value: ${{ steps.apply.outputs.python }}

runs:
  using: composite
  steps:
    - name: Work out the cache keys
      id: keys
      shell: bash
      env:
        MANIFEST: ${{ inputs.manifest }}
        ARGS: ${{ inputs.args }}
      run: |
        lock=${MANIFEST%.toml}.lock
        if [ ! -f "$lock" ]; then
          echo "::error::$lock does not exist; run provision lock, and commit it"
          exit 6
        fi
        digest() { sha256sum | cut -d' ' -f1; }
        {
          echo "lock=$(digest <"$lock")-$(digest <<<"$ARGS" | cut -c1-8)"
          echo "cache=${PROVISION_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/provision}"
          cd "$GITHUB_ACTION_PATH"
          echo "source=$(find CMakeLists.txt bootstrap cmake schema src -type f -exec sha256sum {} + | sort | digest)"
        } >>"$GITHUB_OUTPUT"

    - name: Restore provision
      if: inputs.release-url == ''
      uses: actions/cache@v6
      with:
        path: ${{ runner.temp }}/provision-dist
        key: provision-program-${{ runner.arch }}-${{ steps.keys.outputs.source }}

    - name: Install provision
      shell: bash
      env:
        PROVISION_RELEASE_URL: ${{ inputs.release-url }}
      run: |
        export PROVISION_INSTALL_DIR=$RUNNER_TEMP/provision-bin
        folder=$GITHUB_ACTION_PATH/bootstrap
        if [ -z "$PROVISION_RELEASE_URL" ]; then
          folder=$RUNNER_TEMP/provision-dist
          [ -f "$folder/bootstrap.sh" ] || "$GITHUB_ACTION_PATH/bootstrap/release.sh" --output "$folder"
        fi
        sh "$folder/bootstrap.sh" --no-apply
        echo "$PROVISION_INSTALL_DIR" >>"$GITHUB_PATH"

    - name: Restore the wheels
      if: inputs.cache == 'true'
      uses: actions/cache@v6
      with:
        path: ${{ steps.keys.outputs.cache }}
        key: provision-wheels-${{ runner.arch }}-${{ steps.keys.outputs.lock }}

    - name: Apply the lock
      id: apply
      shell: bash
      env:
        MANIFEST: ${{ inputs.manifest }}
        ARGS: ${{ inputs.args }}
        CACHE: ${{ inputs.cache }}
        ACTIVATE: ${{ inputs.activate }}
      run: |
        read -r -d '' -a options <<<"$ARGS" || true
        result=$(provision apply "$MANIFEST" --locked --json "${options[@]}") || {
          code=$?
          echo "$result"
          exit "$code"
        }
        # The runner may be a container with no jq; the new environment has a Python.
        python=$(sed -n 's/^ *"python": "\(.*\)",\{0,1\}$/\1/p' <<<"$result")
        "$python" -c 'import json, sys
        applied = json.load(sys.stdin)
        for name in "row", "env", "python":
            print(f"{name}={applied[name]}")' <<<"$result" >>"$GITHUB_OUTPUT"
        if [ "$ACTIVATE" = true ]; then
          echo "${python%/*}" >>"$GITHUB_PATH"
          if [ -f "${python%/*/*}/pyvenv.cfg" ]; then echo "VIRTUAL_ENV=${python%/*/*}" >>"$GITHUB_ENV"; fi
        fi
        if [ "$CACHE" = true ]; then provision cache prune --archives --quiet; fi
