# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenarios of kernel_code.py, for both architectures. Code that takes another's addresses runs
# on another CPU, which shows whose each sample is.

# run_module NAME CPU MILLISECONDS
run_module() {
	taskset -c "$2" sh -c "echo $3 >/sys/module/$1/parameters/run"
}

# replace_module OLD NEW
replace_module() {
	rmmod "$1"
	insmod "$PROGRAMS/$2.ko"
	awk -v name="$2" '$1 == name { print $6 }' /proc/modules >>addresses
}

# The second round happens behind the daemon's back.
modules() {
	insmod "$MODULE"
	control --start --backend=module --event=TIMER
	insmod "$PROGRAMS/first.ko"
	catch_up
	run_module first 0 800
	catch_up
	replace_module first second
	catch_up
	run_module second 1 800
	catch_up
	pid=$(daemon_pid)
	kill -STOP "$pid"
	replace_module second first
	run_module first 0 400
	replace_module first second
	kill -CONT "$pid"
	catch_up
	control --shutdown
	rmmod second
}

is_stopped() {
	grep -q '^State:.T' "/proc/$1/status"
}

# bpf machine|command. The kernel frees a program's memory a little after the program.
bpf() {
	taskset -c 0 run_bpf older 500 stop &
	older=$!
	wait_until is_stopped $older
	rest="sleep 0.2; taskset -c 1 run_bpf first 500; sleep 0.2; taskset -c 0 run_bpf second 500"
	if [ "$1" = machine ]; then
		insmod "$MODULE"
		control --start --backend=module --event=TIMER
		kill -CONT $older
		wait $older
		sh -c "$rest"
		control --shutdown
		return
	fi
	operf -d data -e TIMER /rescue/sh -c "$rest"
	# This one outlives its recording, so only a listing can name it.
	run_bpf lasting 100000 stop &
	wait_until is_stopped $!
	kill -CONT $!
	operf -d lasting -e TIMER -s /rescue/busybox sleep 0.5
	kill -KILL $! $older
}

if $THOROUGH; then
	scenario modules
	scenario bpf machine
	scenario bpf command
fi
