#compdef quantmill quantmill-calibrate quantmill-mpi
# Completion of quantmill's commands for zsh. The program itself says what may come next.

_quantmill() {
  local -a typed lines choices
  local line result=1
  typed=("${(@Q)words[1,CURRENT-1]}")
  typed=("${(@)typed/#\~\//$HOME/}")
  lines=("${(@f)$("${${typed[1]%-mpi}%-calibrate}" completion zsh -- "${(@)typed[2,-1]}" "$PREFIX" 2>/dev/null)}")
  compset -P 1 '--*='

  for line in "${(@)lines[2,-1]}"; do
    choices+=("${${line//:/\\:}/$'\t'/:}")
  done
  # The program has chosen those that fit, in any letter case.
  _describe -t choices choice choices -M 'm:{a-zA-Z}={A-Za-z}' && result=0
  [[ $lines[1] != words ]] && _files && result=0
  return result
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _quantmill "$@"
else
  compdef _quantmill quantmill quantmill-calibrate quantmill-mpi
fi
