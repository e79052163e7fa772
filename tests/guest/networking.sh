# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenarios of networking.py: trace-cmd records, and optrace listens, over the guest's loopback.

has_saved() {
	grep -q Saved listener.log
}

# from_trace_cmd udp|tcp: the first sends its usual, compressed head, and the second version 6.
from_trace_cmd() {
	local flags='' pid
	[ "$1" = udp ] || flags='-t --file-version 6'
	ip link set lo up
	optrace listen -p 12345 -l listener.log &
	pid=$!
	wait_until grep -qs Listening listener.log
	# An emulator takes seconds over all the kernel's names.
	head -n 2000 /proc/kallsyms >/tmp/some_kallsyms
	mount --bind /tmp/some_kallsyms /proc/kallsyms
	# shellcheck disable=SC2086
	keep record trace-cmd record -N 127.0.0.1:12345 $flags -e syscalls:sys_enter_write \
		-f 'count == 7' dd if=/dev/zero of=/dev/null bs=7 count=3000
	umount /proc/kallsyms
	wait_until has_saved || true
	kill "$pid"
	wait "$pid"
}

if $THOROUGH && [ -x /usr/bin/trace-cmd ] && command -v optrace >/dev/null; then
	scenario from_trace_cmd udp
	scenario from_trace_cmd tcp
fi
