# Completion of quantmill's commands for bash. The program itself says what may come next.
# shellcheck shell=bash

_quantmill() {
  local program=${1%-mpi} word words=() kind
  program=${program%-calibrate}
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    # The usual ways to write a path, undone without running anything.
    word=${word//[\"\'\\]/}
    words+=("${word/#\~\//$HOME/}")
  done
  # Bash cuts words at these, and then the word to complete is empty.
  [[ ${COMP_WORDS[COMP_CWORD]} != [=:] ]] || words+=("${COMP_WORDS[COMP_CWORD]}")

  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r word _; do COMPREPLY+=("$word"); done
  } < <("${program/#\~\//$HOME/}" completion bash -- "${words[@]}" "$2" 2>/dev/null)
  # Bash 3 has no compopt, and offers files wherever nothing else fits.
  [[ $kind != words ]] || compopt +o default 2>/dev/null
  return 0
}

complete -o default -F _quantmill quantmill quantmill-calibrate quantmill-mpi
