# Completion for feedfs. Where the command offers nothing, the word is a path.
function __feedfs_choices
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l choices (feedfs __complete $words[2..] "$word" 2>/dev/null)
    if set -q choices[1]
        printf '%s\n' $choices
    else
        __fish_complete_path "$word"
    end
end
complete -c feedfs -f -a '(__feedfs_choices)'
