# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Bash completion for Oprism's commands. Verbs, flags and most of their values come from --help.
# Names are data: none goes through eval or `compgen -W`, which would expand it.
# The functions share the local variables of _oprism.

# Splits the line up to the cursor, and takes the quotes off. Bash's own words end at each colon and
# equals sign, so `kept` counts the characters of `current` that readline will not replace.
_oprism_split() {
	local line=${COMP_LINE:0:COMP_POINT} i char start='' before_quote=0

	for ((i = 0; i < ${#line}; i++)); do
		char=${line:i:1}
		if [[ ! $quote && $char == [[:space:]\<\>] ]]; then
			if [[ $start && ! $is_redirected && ! ($char == [\<\>] && $current == [0-9\&]) ]]; then
				words+=("$current") starts+=("$start")
			fi
			[[ ! $start ]] || is_redirected=
			[[ $char != [\<\>] ]] || is_redirected=1
			current='' start='' kept=0
			continue
		fi
		start=${start:-$i}
		if [[ $char == "$quote" ]]; then
			quote='' kept=$before_quote
		elif [[ $char == \\ && (! $quote || ($quote == \" && ${line:i+1:1} == [\$\`\"\\])) ]]; then
			i=$((i + 1))
			current+=${line:i:1}
		elif [[ $quote ]]; then
			current+=$char
		elif [[ $char == [\'\"] ]]; then
			quote=$char before_quote=$kept kept=${#current}
		elif [[ ${line:i:2} == \~/ && (! $current || $current == *[=:,]) ]]; then
			current+=${HOME-}
		else
			current+=$char
			# Readline leaves these two in the word that they begin.
			if [[ $COMP_WORDBREAKS == *"$char"* ]]; then
				kept=${#current}
				[[ $char != [@\$] ]] || kept=$((kept - 1))
			fi
		fi
	done
}

# Offers those of its arguments that begin with `value`, which is the end of the current word.
_oprism_offer() {
	local name

	for name; do
		[[ ! $name || $name != "$value"* ]] || found+=("${current%"$value"}$name")
	done
}

_oprism_offer_lines() {
	local names

	mapfile -t names
	_oprism_offer "${names[@]}"
}

# _oprism_paths TEST [FOLDER]: folders, and the files that pass a test such as -e.
# Given a folder, the bare names in it that pass.
_oprism_paths() {
	local names

	mapfile -d '' -t names < <(
		set +f
		shopt -u failglob
		for name in "${2:+$2/}$value"*; do
			if [[ ! ${2-} && -d $name ]]; then
				printf '%s/\0' "$name"
			elif test "$1" "$name"; then
				printf '%s\0' "${name#"${2:+$2/}"}"
			fi
		done
	)
	_oprism_offer "${names[@]}"
}

# Finds the verbs, and for each flag its long name, the name of its value, and its description.
_oprism_read_help() {
	local line flag names=() pattern='^ {2,6}(-[^-])?(, )?(--[[:alnum:]-]+)?([ =[]?[^ ]+)? *(.*)'

	while IFS= read -r line; do
		if [[ $line =~ ^\ {2,6}- && $line =~ $pattern ]]; then
			names=("${BASH_REMATCH[1]}" "${BASH_REMATCH[3]}")
			for flag in "${names[@]}"; do
				[[ $flag ]] || continue
				long[$flag]=${names[1]:-$flag}
				takes[$flag]=${BASH_REMATCH[4]#[ =]}
				about[$flag]=${BASH_REMATCH[5]}
			done
		elif [[ $line =~ ^\ {7,}(.*) ]]; then
			for flag in "${names[@]}"; do
				[[ ! $flag ]] || about[$flag]+=" ${BASH_REMATCH[1]}"
			done
		elif [[ $line =~ ^\ \ ([a-z-]+)\  ]]; then
			verbs+=("${BASH_REMATCH[1]}")
		fi
	done < <("${words[0]}" "$@" --help 2>&1 </dev/null)
}

_oprism_needs_value() {
	[[ ${takes[$1]-} && ${takes[$1]} != \[=* ]]
}

# Goes through the finished words from the given one. Sets `pending` to a flag that awaits its value.
_oprism_scan() {
	local i j word

	for ((i = $1; i < ${#words[@]}; i++)); do
		word=${words[i]}
		if [[ $pending ]]; then
			given[${long[$pending]}]=$word pending=
		elif [[ $are_flags_over || $word != -?* ]]; then
			operands+=("$i")
			[[ ! $runs_command ]] || return 0
		elif [[ $word == -- ]]; then
			are_flags_over=1
		elif [[ $word == --* ]]; then
			given[${word%%=*}]=${word#*=}
			! _oprism_needs_value "$word" || pending=$word
		else
			for ((j = 1; j < ${#word}; j++)); do
				_oprism_needs_value "-${word:j:1}" || continue
				given[${long[-${word:j:1}]}]=${word:j+1}
				[[ ${word:j+1} ]] || pending=-${word:j:1}
				break
			done
		fi
	done
}

# Listing would mount tracefs, which a key press should not do.
_oprism_has_tracefs() {
	[[ -d /sys/kernel/tracing/events || -d /sys/kernel/debug/tracing/events ]]
}

_oprism_events() {
	local ophelp=${words[0]%"$tool"}ophelp kinds=software,hardware,cache,cpu,pmu

	value=${value##*,}
	case $value in
	uprobe:* | uretprobe:*)
		value=${value#*:}
		_oprism_paths -e
		return
		;;
	esac
	_oprism_offer kprobe: kretprobe: uprobe: uretprobe:
	! _oprism_has_tracefs || kinds+=,tracepoint
	# There are thousands of tracepoints, so their subsystem comes first.
	_oprism_offer_lines < <("$ophelp" "$kinds" 2>/dev/null | sed -n 's/: (counter: .*//p' |
		if [[ $value == *:* ]]; then cat; else sed 's/:.*/:/' | uniq; fi)
}

# _oprism_traceable FLAG: what `optrace list` has.
_oprism_traceable() {
	_oprism_has_tracefs || return 0
	_oprism_offer_lines < <("${words[0]}" list "$1" 2>/dev/null |
		case $1 in
		-e) if [[ $value == *:* ]]; then cat; else sed 's/:.*/:/' | uniq; fi ;;
		-f) cut -d ' ' -f 1 | grep -F -- "$value" ;;
		-o) sed 's/^no//; p; s/^/no/' ;;
		*) tr -d '[]' | tr ' ' '\n' ;;
		esac)
}

_oprism_sessions() {
	local folder=${given[--session-dir]-} word

	for word in "${words[@]}"; do
		[[ $word != archive:* ]] || folder=${word#archive:}/var/lib/oprofile
	done
	if [[ ! $folder ]]; then
		folder=oprofile_data
		[[ $tool != opcontrol && (-d $folder || $tool == opimport) ]] || folder=/var/lib/oprofile
	fi
	if [[ $value == [./]* ]]; then
		_oprism_paths -d
	else
		_oprism_paths -d "$folder/samples"
	fi
}

_oprism_cgroups() {
	local top=/sys/fs/cgroup

	[[ -e $top/cgroup.controllers ]] || top+=/unified
	_oprism_offer_lines < <(compgen -d -S / -- "$top/${value#/}" |
		if [[ $value == /* ]]; then cut -c "$((${#top} + 1))-"; else cut -c "$((${#top} + 2))-"; fi)
}

_oprism_processes() {
	value=${value##*,}
	_oprism_paths -d /proc
	mapfile -t found < <(printf '%s\n' "${found[@]}" | grep '[0-9]$')
}

# The words of a description such as "none, normal (the default) or smart".
_oprism_listed() {
	value=${value##*[,+]}
	_oprism_offer_lines < <(printf '%s\n' "${about[$1]}" | sed 's/ ([^)]*)//g' |
		grep -oE '[a-z-]+((, | or )[a-z-]+)+' | sed 's/, \| or /\n/g')
}

_oprism_value() {
	local flag=$1 choices choice

	case "$tool $verb ${long[$flag]-}" in
	*' --events' | *' --event')
		_oprism_events
		[[ $tool != opcontrol ]] || _oprism_offer default
		;;
	*' --merge' | *' --separate') _oprism_listed "$flag" ;;
	*' --verbose') _oprism_offer all ;;
	*' --session' | *' --save') _oprism_sessions ;;
	*' --cgroup') _oprism_cgroups ;;
	*' --group') _oprism_offer_lines < <(compgen -g) ;;
	*' --image')
		_oprism_offer all
		value=${value##*,}
		_oprism_paths -e
		;;
	'opcalls '*' --clock') _oprism_offer mono ;;
	'opcalls live --output-fields')
		_oprism_read_help replay
		_oprism_listed "$flag"
		;;
	'opcalls report --sort')
		_oprism_listed "$flag"
		_oprism_offer total-min total-max self-avg self-min
		;;
	'optrace report --filter') _oprism_traceable -e ;;
	'optrace '*' -e')
		_oprism_offer all
		_oprism_traceable -e
		;;
	'optrace '*' -p') _oprism_traceable -t ;;
	'optrace '*' -'[lng]) _oprism_traceable -f ;;
	'optrace '*' -C') _oprism_traceable -C ;;
	'optrace '*' -O') _oprism_traceable -o ;;
	*)
		choices=${takes[$flag]-}
		choices=${choices#\[=}
		IFS='|' read -r -a choices <<<"${choices%\]}"
		for choice in "${choices[@]}"; do
			case $choice in
			*FILE | PATH) _oprism_paths -e ;;
			DIR) _oprism_paths -d ;;
			DIRS) value=${value##*,} && _oprism_paths -d ;;
			GLOBS) value=${value##*,} && _oprism_paths -e ;;
			PID | PIDS) _oprism_processes ;;
			FORMAT | STYLE | KEYS | WHAT | FIELD,*) _oprism_listed "$flag" ;;
			*[[:upper:]]*) ;;
			*) _oprism_offer "$choice" ;;
			esac
		done
		;;
	esac
}

_oprism_specification() {
	local tag=${value%%:*}:

	if [[ $value != *:* ]]; then
		_oprism_offer archive: session: session-exclude: image: lib-image: image-exclude: event: \
			count: unit-mask: tgid: tid: cpu: comm: cgroup: time: state:
		[[ ! ${given[--diff]-} || $value == [./]* ]] || _oprism_sessions
		_oprism_paths -e
		return
	fi
	value=${value#*:}
	value=${value##*,}
	case $tag in
	archive:) _oprism_paths -d ;;
	session: | session-exclude:) _oprism_sessions ;;
	image: | lib-image: | image-exclude:) _oprism_paths -e ;;
	event:) _oprism_events ;;
	cgroup:) _oprism_cgroups ;;
	state:) _oprism_offer running runnable blocked ;;
	count: | unit-mask: | tgid: | tid: | cpu:) _oprism_offer all ;;
	esac
}

_oprism_programs() {
	if [[ $value == */* ]]; then
		_oprism_paths -x
	else
		_oprism_offer_lines < <(compgen -c -X "*[^[:alnum:]_.+-]*")
	fi
}

_oprism_operand() {
	case "$tool $verb" in
	'opreport ' | 'opannotate ' | 'opexport ' | 'oparchive ' | 'opgprof ') _oprism_specification ;;
	'opimport ' | 'optrace report') _oprism_paths -e ;;
	'opcalls snapshot') _oprism_processes ;;
	'ophelp ')
		_oprism_events
		_oprism_offer software hardware cache cpu pmu tracepoint probe all
		;;
	'opcontrol ' | 'oprofiled ') _oprism_flags ;;
	*) [[ ! $runs_command ]] || _oprism_programs ;;
	esac
}

# The long flags, and the short ones that have no long form.
_oprism_flags() {
	local flag

	for flag in "${!long[@]}"; do
		[[ $flag == "${long[$flag]}" || $flag == "$value" ]] || continue
		[[ $flag != --* ]] || ! _oprism_needs_value "$flag" || flag+='='
		_oprism_offer "$flag"
	done
}

# Hands the rest of the line, from this character on, to the completion of the command there.
_oprism_delegate() {
	local rest=$COMP_LINE i

	declare -F _command_offset >/dev/null || return
	for ((i = 0; i < COMP_CWORD; i++)); do
		rest=${rest#"${rest%%[![:space:]]*}"}
		if ((${#COMP_LINE} - ${#rest} >= $1)); then
			_command_offset "$i"
			return 0
		fi
		rest=${rest#"${COMP_WORDS[i]}"}
	done
	return 1
}

# Quotes what was found, as the line needs it.
_oprism_reply() {
	local name

	for name in "${found[@]}"; do
		[[ $name != *[=:/] ]] || compopt -o nospace 2>/dev/null
		name=${name:kept}
		if [[ ${COMP_TYPE-} == 63 && ${#found[@]} -gt 1 ]]; then
			# This is only shown.
			[[ ! $name =~ [^/]+/?$ ]] || name=${BASH_REMATCH[0]}
		elif [[ $quote == \' ]]; then
			name=${name//\'/\'\\\'\'}
		elif [[ $quote ]]; then
			name=${name//\\/\\\\} name=${name//\"/\\\"} name=${name//\$/\\\$}
			name=${name//\`/\\\`} name=${name//!/\"\\!\"}
		elif [[ $name == *[!-[:alnum:]_.,:/=+%@]* ]]; then
			printf -v name %q "$name"
		fi
		# Readline takes a quote at either end for the one that opens or closes the word.
		if [[ $quote ]]; then
			[[ $name != "$quote"* ]] || name=$quote$name
			[[ $name != *"$quote" ]] || name+=$quote
		fi
		COMPREPLY+=("$name")
	done
}

_oprism() {
	local words=() starts=() operands=() verbs=() found=() current='' kept=0 quote='' value
	local tool verb='' first=1 pending='' is_redirected='' are_flags_over='' runs_command=''
	local IFS=$' \t\n'
	local -A long=() takes=() about=() given=()

	COMPREPLY=()
	_oprism_split
	[[ ${#words[@]} -gt 0 ]] || return 0
	tool=${words[0]##*/} value=$current
	_oprism_read_help
	if [[ ${#verbs[@]} -gt 0 ]]; then
		if [[ ${words[1]-} =~ ^[a-z-]+$ && " ${verbs[*]} " == *" ${words[1]} "* ]]; then
			verb=${words[1]} first=2
		elif [[ $tool == opcalls && (${#words[@]} -gt 1 || $current == -* || $current == */*) ]]; then
			verb=live
		fi
		[[ ! $verb ]] || _oprism_read_help "$verb"
	fi
	case "$tool $verb" in
	'operf ' | 'ocount ' | *' record' | *' start' | *' live') runs_command=1 ;;
	esac
	_oprism_scan "$first"

	if [[ $is_redirected ]]; then
		_oprism_paths -e
	elif [[ ${#verbs[@]} -gt 0 && ! $verb ]]; then
		[[ ${#words[@]} -gt 1 ]] || _oprism_offer "${verbs[@]}" --help --version
		[[ ${#found[@]} -gt 0 || $tool != opcalls ]] || _oprism_programs
	elif [[ $runs_command && ${#operands[@]} -gt 0 ]]; then
		_oprism_delegate "${starts[operands[0]]}" && return
		_oprism_paths -e
	elif [[ $pending ]]; then
		_oprism_value "$pending"
	elif [[ $are_flags_over || $current != -* ]]; then
		_oprism_operand
	elif [[ $current == --*=* ]]; then
		value=${current#*=}
		_oprism_value "${current%%=*}"
	elif [[ $current == -[!-]?* ]] && _oprism_needs_value "${current:0:2}"; then
		value=${current:2}
		_oprism_value "${current:0:2}"
	else
		_oprism_flags
	fi
	_oprism_reply
}

complete -F _oprism ocount op-check-perfevents opannotate oparchive opcalls opcontrol operf \
	opexport opgprof ophelp opimport opreport oprofiled optrace
