#!/bin/sh
# Stands in for a pip command that an environment lacks, where PATH would give another Python's.
if "$_PROVISION_PYTHON" -c 'import pip' 2>/dev/null; then
  exec "$_PROVISION_PYTHON" -m pip "$@"
fi
echo "error: this environment has no pip, and the one on PATH would install into another" >&2
echo "hint: use \`provision add NAME --apply\`, or \`provision add pip --apply\` to have pip here" >&2
exit 2
