#compdef feedfs
# Where the command offers nothing, the word is a path.
local -a choices
choices=(${(f)"$($words[1] __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
if (( $#choices )); then compadd -a choices; else _files; fi
