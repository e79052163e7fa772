# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenarios of unwinding.py. Their programs have no frame pointers.

# The module is there, but it is perf_event that can walk such stacks.
tables_in_the_daemon() {
	insmod "$MODULE"
	control --start --callgraph=512 --event=TIMER:5000000
	catch_up
	bare_deep "$1" 60
	keep_status
	control --shutdown
}

hard_stacks() {
	keep operf operf -d data -V all --wall -F 100 stacks 500000 prologue nested_signals vdso stubs \
		realigned thread kernel
}

scenario tables_in_the_daemon "$([ "$(uname -m)" = x86_64 ] && echo 100 || echo 20)"
scenario hard_stacks
