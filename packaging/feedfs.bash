# shellcheck shell=bash
# Completion for feedfs. Where the command offers nothing, the word is a path.
_feedfs() {
  local line=${COMP_LINE:0:COMP_POINT} words choice
  # COMP_WORDS is cut at colons too, as in view://NAME.
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  local word=${words[-1]}
  local before=${word%"$2"}
  COMPREPLY=()
  while IFS= read -r choice; do
    printf -v choice %q "${choice#"$before"}"
    COMPREPLY+=("$choice")
  done < <("$1" __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _feedfs feedfs
