# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenarios of kernel_calls.py, which follow those of traces.sh and use its functions.

calls_chosen() {
	prepare_tracing
	keep record opcalls record -K 3 -P '__x64_sys_*@kernel' -P 'test_proc_.*@kernel' \
		-N '*_close@kernel' call_kernel "$WAITER"
	tracefs_state after
	ls -A opcalls.data >files
}

calls_overflow() {
	prepare_tracing
	keep record opcalls record -P '__x64_sys_*@kernel' --kernel-buffer 16K call_kernel
}

calls_killed() {
	prepare_tracing
	mkfifo fifo
	opcalls record -P test_proc_show@kernel /usr/bin/sh -c ': >running; read -r _ <fifo' &
	wait_until test -e running
	keep second opcalls record -d second -P test_proc_show@kernel call_kernel "$WAITER"
	kill -KILL $!
	wait $! || true
	echo >fifo
	rm fifo
	tracefs_state during
	keep reset optrace reset
	tracefs_state after
	ls -A opcalls.data >files
}

# calls_all DEPTH
calls_all() {
	prepare_tracing
	keep record opcalls record -K "$1" --kernel-buffer 32M call_kernel "$WAITER"
	tracefs_state after
}

set_online 0
if $THOROUGH; then
	scenario calls_chosen
	scenario calls_overflow
	scenario calls_killed
fi
if $EVERY_TRACE; then
	scenario calls_all 1
	scenario calls_all 30
fi
set_online 1
