#!/bin/sh
# Holds the verdict on Astral's sageattention for an H100 to what binutils show of its Hopper module.
# It needs the internet, and an empty current folder.
set -eu

provision add sageattention --from astral --gpu h100 --driver 580.65 --skip-check sageattention --apply
module=$(find .venv -name '_qattn_sm90*.so')
nm --dynamic --undefined-only "$module" >symbols
readelf --dynamic "$module" >needs

expected=0
if grep -q ' cu[A-Z]' symbols && ! grep -q 'libcuda\.so' needs; then
  expected=3
fi
status=0
provision check --gpu h100 --driver 580.65 || status=$?
if [ "$status" != "$expected" ]; then
  echo "the check exits $status, where $module calls for $expected" >&2
  exit 1
fi
