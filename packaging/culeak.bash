# Bash completion for culeak. The words come from --help, so they can't fall behind the command.
_culeak() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command=run words= help i
    help=$("${COMP_WORDS[0]/#\~/$HOME}" --help 2>/dev/null) || return
    local commands valued
    commands=$(sed -n 's/^  culeak \([a-z]*\) \[OPTIONS.*/\1/p' <<<"$help")
    valued=$(sed -nE 's/^  ((-.), )?(--[a-z-]+) [A-Z].*/\2 \3/p' <<<"$help")
    valued=" ${valued//$'\n'/ } "

    # Bash splits --format=json into three words.
    if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
    for ((i = 1; i < COMP_CWORD; i++)); do
        if ((i == 1)) && [[ " ${commands//$'\n'/ } " == *" ${COMP_WORDS[1]} "* ]]; then
            command=${COMP_WORDS[1]}
        elif [[ $command == run && ${COMP_WORDS[i]} != [-=]* && ${COMP_WORDS[i - 1]} != = &&
            $valued != *" ${COMP_WORDS[i - 1]} "* ]]; then
            # The rest of the line is the program's.
            if declare -F _command_offset >/dev/null; then _command_offset "$i"; fi
            return
        fi
    done

    local listed=
    if [[ $before == --format ]]; then
        words=$(sed -n 's/^Formats://p' <<<"$help")
    elif [[ $before == --fail-on ]]; then
        words='leak misuse growing upstream harmless held gap doubt'
        if [[ $word == *,* ]]; then listed=${word%,*}, word=${word##*,}; fi
    elif [[ $valued == *" $before "* ]]; then
        return
    elif [[ $word == -* ]]; then
        words=$(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")
    elif [[ $command == probe && $before != load ]]; then
        words=$(sed -n 's/^Probes://p' <<<"$help")
    elif [[ $command == run && $word != */* ]]; then
        if ((COMP_CWORD == 1)); then words=$commands; fi
        if [[ $word ]]; then words+=" $(compgen -c -- "$word")"; fi
    fi
    mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "$word")
}
complete -o default -F _culeak culeak
