# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenarios of test_arm64.py. These guests have an emulated cycle counter that interrupts.

# cycles BACKEND
cycles() {
	control --init
	control --start --backend="$1" --event=CPU_CLK_UNHALTED:1000000 --no-vmlinux
	split 100
	keep_status
	control --deinit
	keep report opreport --session-dir=data -l image:split
}

# default_event MODULE_PARAMETER
default_event() {
	insmod "$MODULE" "$1"
	control --start --callgraph=64 --unwind=fp
	deep 20 30
	dd if=/dev/urandom of=/dev/null bs=1M count=40
	keep_status
	control --shutdown
}

hotplug() {
	insmod "$MODULE"
	control --start --backend=module --event=CPU_CLK_UNHALTED:1000000 --no-vmlinux
	set_online 0
	sleep 0.2
	set_online 1
	catch_up
	taskset -c 1 split 40
	control --shutdown
}

# The second ocount asks for twice as many counters as there are.
counting() {
	keep check op-check-perfevents
	keep default ophelp --get-default-event
	keep kinds ophelp hardware,cpu
	keep count ocount --json -e task-clock,cycles,cpu_cycles,r11,cache-misses split 30
	keep shared ocount --json -e "task-clock$(printf ',r11%.0s' $(seq 14))" split 100
}

no_nmi() {
	insmod "$MODULE"
	keep start control --start --event=NMI_TIMER
	control --shutdown
}

malformed() {
	insmod "$MODULE"
	keep requests requests
}

calls() {
	keep plain call_medley
	keep record opcalls record call_medley
	keep report opcalls report
}

scenario cycles module
scenario cycles perf
scenario default_event timer=0
scenario default_event timer=1
! $THOROUGH || scenario hotplug
scenario counting
scenario no_nmi
scenario malformed
scenario calls
