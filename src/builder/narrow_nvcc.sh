#!/bin/sh
# Starts nvcc without the -gencode options whose machine code runs on none of the build's GPUs. If
# that would leave none, all stay. `wanted` has the numbers of the targets that do run.
wanted=' __TARGETS__ '

is_machine_code() {
  case $1 in *arch=compute_*,code=sm_*) ;; *) return 1 ;; esac
}

is_wanted() {
  number=${1##*,code=sm_}
  case $wanted in *" ${number%[af]} "*) ;; *) return 1 ;; esac
}

narrows=false
for word; do
  if is_machine_code "$word" && is_wanted "$word"; then narrows=true; fi
done

if $narrows; then
  option=
  for word; do
    shift
    if [ "$word" = -gencode ] || [ "$word" = --generate-code ]; then
      option=$word
      continue
    fi
    if ! is_machine_code "$word" || is_wanted "$word"; then
      set -- "$@" ${option:+"$option"} "$word"
    fi
    option=
  done
fi
exec __NVCC__ "$@"
