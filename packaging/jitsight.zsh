#compdef jitsight
# The commands and their options are made from jitsight's --help.

local -a subcommands=(
@COMMANDS@
)

if ((CURRENT == 2)) && [[ $PREFIX = -* ]]; then
	_arguments '--help[list the commands]' '--version[show the version, and what this build lacks]'
	return
elif ((CURRENT == 2)) || [[ $words[2] = help ]]; then
	_describe command subcommands
	return
fi

shift words
((CURRENT--))
case $words[1] in
@CASES@
esac
