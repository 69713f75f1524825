# shellcheck shell=sh
# Use with `. bin/activate` in sh, bash or zsh, and leave with `deactivate`.

if command -v deactivate >/dev/null 2>&1 && [ -n "${VIRTUAL_ENV-}" ]; then
  deactivate
fi

deactivate() {
  PATH=$_provision_path
  PS1=$_provision_prompt
  unset VIRTUAL_ENV _provision_path _provision_prompt
  unset -f deactivate
  hash -r 2>/dev/null || true
}

_provision_path=$PATH
_provision_prompt=${PS1-}
VIRTUAL_ENV=__PREFIX__
PATH=$VIRTUAL_ENV/bin:$PATH
export VIRTUAL_ENV PATH
unset PYTHONHOME
if [ -z "${VIRTUAL_ENV_DISABLE_PROMPT-}" ]; then
  PS1="(__NAME__) ${PS1-}"
fi
hash -r 2>/dev/null || true
