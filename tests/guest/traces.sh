# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenarios of traces.py. Without -l, an emulator takes 20 s to switch a tracer on and off.

TRACEFS=/sys/kernel/tracing
WAITER=/proc/test_dir/test_rw

# tracefs_state FILE
tracefs_state() {
	(
		cd $TRACEFS || exit
		grep '' current_tracer tracing_on tracing_cpumask buffer_size_kb buffer_percent \
			trace_clock trace_options set_event set_*_pid set_ftrace_filter \
			set_ftrace_notrace set_graph_* max_graph_depth options/sleep-time \
			options/funcgraph-irqs events/sched/sched_process_exit/filter
		grep ^entries per_cpu/*/stats
		ls instances
		[ ! -d /run/optrace ] || ls /run/optrace
	) >"$1"
}

prepare_tracing() {
	[ -d /sys/module/test_proc ] || insmod "$PROGRAMS/test_proc.ko"
	[ -d $TRACEFS/events ] || keep tracers optrace list -t
	tracefs_state before
}

trace_graph() {
	prepare_tracing
	# shellcheck disable=SC2046 # a list of files
	keep record optrace record -p function_graph -g test_proc_show -l 'test_proc_*' \
		-F cat $(yes $WAITER | head -n 20)
	tracefs_state after
}

trace_shallow() {
	prepare_tracing
	keep record optrace record -p function_graph -l :mod:test_proc --max-graph-depth 1 \
		-O nofuncgraph-irqs -C boot -F cat $WAITER
	tracefs_state after
	echo 1 >$TRACEFS/options/func_stack_trace
	keep stacks optrace record -p function -l test_proc_show true
	echo 0 >$TRACEFS/options/func_stack_trace
}

# The recorder is stopped while its buffer overflows, and in the end it is interrupted.
trace_overflow() {
	prepare_tracing
	# shellcheck disable=SC2016 # for the inner shell
	keep record optrace record -p function_graph -l '*_write' -n ksys_write -b 16 -M 1 -F -c \
		taskset -c 0 /rescue/sh -c 'repeats 50; sleep 0.3; kill -STOP $PPID; repeats 2000
			kill -CONT $PPID; kill -INT $PPID; exec sleep 60'
	tracefs_state after
}

# The filter fails when all else has been set.
trace_error() {
	prepare_tracing
	keep filter optrace record -p function_graph -l test_proc_show -b 100 -M 1 \
		-e sched_process_exit -f 'pit == 1' -F -c true
	tracefs_state after
	ls >files
}

trace_killed() {
	prepare_tracing
	optrace record -p function_graph -g test_proc_show -l 'test_proc_*' -b 100 \
		--max-graph-depth 5 -O nosleep-time -O nofuncgraph-irqs -C mono -T \
		-e sched_process_exit -f 'pid > 1' 2>recorder &
	wait_until grep -q Ctrl-C recorder
	keep early optrace reset
	keep second optrace record -p function_graph -g test_proc_wait -l test_proc_wait true
	kill -KILL $!
	wait $! || true
	tracefs_state during
	mkdir $TRACEFS/instances/other
	keep reset optrace reset
	rmdir $TRACEFS/instances/other
	tracefs_state after
	ls -A >files
}

# Someone else traces at the top level meanwhile.
trace_beside_another() {
	prepare_tracing
	echo test_proc_wait >$TRACEFS/set_ftrace_filter
	echo function_graph >$TRACEFS/current_tracer
	tracefs_state theirs
	keep refused optrace record -p function_graph -g test_proc_show -l test_proc_show true
	keep start optrace start -p function -l 'test_proc_*' -n test_proc_wait
	cat $WAITER $WAITER
	keep stop optrace stop
	cat $WAITER
	keep extract optrace extract
	keep reset optrace reset
	tracefs_state still_theirs
	grep -c 'test_proc_wait' $TRACEFS/trace >their_calls
	echo nop >$TRACEFS/current_tracer
	echo >$TRACEFS/set_ftrace_filter
}

trace_names() {
	prepare_tracing
	keep functions optrace list -f '^test_proc_[sw]'
	keep globbed optrace list -f 'test_*_wait'
	keep unknown optrace record -p function -l test_proc_shwo true
	keep regex optrace record -p function -l '^test_proc_w[a-z]*$' -F cat $WAITER
	tracefs_state after
}

# Someone else sets up a trace of their own over the one that optrace has left.
trace_taken_over() {
	prepare_tracing
	optrace start -p function_graph -g test_proc_show -l test_proc_show
	echo test_proc_wait >$TRACEFS/set_graph_function
	keep reset optrace reset
	cat $TRACEFS/set_graph_function >roots
	echo nop >$TRACEFS/current_tracer
	echo >$TRACEFS/set_graph_function
	echo >$TRACEFS/set_ftrace_filter
	echo 1 >$TRACEFS/tracing_on

	optrace start -p function_graph -l test_proc_show
	echo nop >$TRACEFS/current_tracer
	echo sched_process_exit >$TRACEFS/set_event
	repeats
	optrace reset
	grep -c 'comm=repeats' $TRACEFS/trace >their_events
	echo >$TRACEFS/set_event
	echo >$TRACEFS/set_ftrace_filter
	echo >$TRACEFS/trace
}

# Tracing patches live code all the time, which is safe on one CPU; see STALE_BREAKPOINT.
# On two emulated CPUs Linux 6.1 can hang under function_graph, with trace-cmd as with us.
case $EVERY_TRACE-$(uname -r) in
false-* | *-6.1.*) set_online 0 ;;
esac
scenario trace_graph
scenario trace_shallow
scenario trace_overflow
scenario trace_error
scenario trace_killed
scenario trace_beside_another
if $EVERY_TRACE; then
	scenario trace_names
	scenario trace_taken_over
fi
set_online 1
