# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenario of unprivileged.py: Debian's perf_event_paranoid, and Ubuntu's ptrace_scope.

without_perf_event() {
	echo 3 >/proc/sys/kernel/perf_event_paranoid
	echo 1 >/proc/sys/kernel/yama/ptrace_scope
	chmod 777 .
	keep operf as_nobody "operf -d $PWD/data -g -F 200 /rescue/sh -c 'split 30; bare_deep 100 8'"
	keep torture as_nobody operf -d "$PWD/torture" --keep-binaries=0 torture 50
	echo 0 >/proc/sys/kernel/yama/ptrace_scope
}

if $THOROUGH || [ "$(uname -m)" != x86_64 ]; then
	scenario without_perf_event
fi
