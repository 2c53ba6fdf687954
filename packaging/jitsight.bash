# bash completion for jitsight. The table is made from its --help.

_jitsight_lookup() {
	case $* in
@TABLE@
	esac
}

_jitsight_offer() {
	local word=$1 kind=$2 pids
	shift 2
	case $kind in
	words) mapfile -t COMPREPLY < <(compgen -W "$*" -- "$word") ;;
	files | folders)
		compopt -o filenames
		mapfile -t COMPREPLY < <(compgen "$([[ $kind = files ]] && echo -f || echo -d)" -- "$word")
		;;
	pids)
		pids=(/proc/[0-9]*)
		mapfile -t COMPREPLY < <(compgen -P "${word%"${word##*,}"}" -W "${pids[*]#/proc/}" -- "${word##*,}")
		;;
	esac
}

# The words from the given one on are the command to launch.
_jitsight_launched() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)); then
		mapfile -t COMPREPLY < <(compgen -c -- "$2")
	else
		_jitsight_offer "$2" files
	fi
}

# shellcheck disable=SC2046,SC2086 # The table's entries are lists of words.
_jitsight() {
	local word=$2 command=${COMP_WORDS[1]} at operands value
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_jitsight_offer "$word" words $(_jitsight_lookup commands) help --help --version
		return
	elif [[ $command = help ]]; then
		_jitsight_offer "$word" words $(_jitsight_lookup commands)
		return
	fi

	operands=$(_jitsight_lookup "$command" operands)
	for ((at = 2; at < COMP_CWORD; at++)); do
		value=$(_jitsight_lookup "$command" "${COMP_WORDS[at]}")
		if [[ ${COMP_WORDS[at]} = -* && $value ]]; then
			# bash makes words of their own of "=" and ":", as in --push=http://host:4040.
			((at++))
			[[ ${COMP_WORDS[at]} = = ]] && ((at++))
			while [[ ${COMP_WORDS[at + 1]} = [=:] ]]; do ((at += 2)); done
			((at < COMP_CWORD)) && continue
			_jitsight_offer "$word" $value
			return
		elif [[ $operands = command && ${COMP_WORDS[at]} != -?* || ${COMP_WORDS[at]} = -- ]]; then
			[[ ${COMP_WORDS[at]} = -- ]] && ((at++))
			if [[ $operands = command ]]; then _jitsight_launched $at "$word"; else _jitsight_offer "$word" $operands; fi
			return
		fi
	done

	if [[ $word = -* || $operands = command && ! $word ]]; then
		_jitsight_offer "$word" words $(_jitsight_lookup "$command" flags)
	elif [[ $operands = command ]]; then
		_jitsight_launched $at "$word"
	else
		_jitsight_offer "$word" $operands
	fi
}

complete -F _jitsight jitsight
