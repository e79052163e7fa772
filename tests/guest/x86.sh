# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenarios of test_x86.py. These guests have no counters.

# profile SETTINGS COMMAND...: records the machine while the command runs.
profile() {
	local settings=$1
	shift
	# shellcheck disable=SC2086 # a list of options
	control --start $settings
	"$@"
	keep_status
	control --shutdown
}

walk_through() {
	mkdir /sys/fs/cgroup/work
	keep unseen operf -e TIMER --cgroup=work true
	echo +pids >/sys/fs/cgroup/cgroup.subtree_control
	keep init opcontrol --init
	keep loaded cat /proc/modules
	opcontrol --start
	sh -c 'echo $$ >/sys/fs/cgroup/work/cgroup.procs; exec split 100'
	opcontrol --dump
	keep status opcontrol --status
	opcontrol --stop
	opcontrol --shutdown
	keep annotate opannotate --source split
	keep report opreport
	keep deinit opcontrol --deinit
	keep unloaded cat /proc/modules
	cp -R /var/lib/oprofile data
}

without_a_module() {
	mkdir -p /tmp/bare/bin
	cp "$PREFIX/bin/opcontrol" "$PREFIX/bin/oprofiled" /tmp/bare/bin
	PATH=/tmp/bare/bin:$PATH
	keep refused control --init --backend=module
	keep init control --init
	profile --no-vmlinux true
	keep insist control --start --backend=module
	control --shutdown
}

by_perf() {
	insmod "$MODULE"
	profile "--backend=perf --no-vmlinux" split 100
}

operf_choice() {
	operf -s -d unloaded true
	keep loaded cat /proc/modules
	operf -s -d data --backend=module split 60
}

# A round period would keep step with the host's scheduler, which decides when a busy guest runs.
forced_timer() {
	insmod "$MODULE" timer=1
	profile "--event=TIMER:1130000 --no-vmlinux" lockstep 1130000 3
	keep parameter cat /sys/module/oprofile/parameters/timer
}

# nmi_count CPU
nmi_count() {
	awk -v cpu="$1" '$1 == "NMI:" { print $(cpu + 2) }' /proc/interrupts
}

# run_halves EVENT CPU. A busy host drops ticks, so it goes on until there have been enough NMIs.
run_halves() {
	enough=$(($(nmi_count "$2") + 2500))
	for _ in $(seq 30); do
		taskset -c "$2" sh -c 'echo 1000 >/sys/module/halves/parameters/run'
		if [ "$1" != NMI_TIMER ] || [ "$(nmi_count "$2")" -ge $enough ]; then
			break
		fi
	done
}

# halves EVENT CPU
halves() {
	insmod "$MODULE"
	[ -d /sys/module/halves ] || insmod "$PROGRAMS/halves.ko"
	profile "--backend=module --event=$1 --callgraph=8" run_halves "$@"
}

kernel_and_user_load() {
	deep 20 30
	dd if=/dev/urandom of=/dev/null bs=1M count=40
}

stacks() {
	insmod "$MODULE"
	profile "--backend=module --callgraph=64" kernel_and_user_load
	grep -m 1 ' _stext$' /proc/kallsyms >stext
}

vmlinux() {
	keep wrong operf -d data --vmlinux="$PROGRAMS/split" true
	operf -d data --vmlinux="$PROGRAMS/stand_in" dd if=/dev/urandom of=/dev/null bs=1M count=20
}

short_stacks() {
	insmod "$MODULE"
	profile "--backend=module --callgraph=5 --no-vmlinux" deep 20 10
}

come_and_go() {
	set_online 1
	catch_up
	taskset -c 1 spinner 700000
	for _ in 1 2; do
		set_online 0
		sleep 0.2
		set_online 1
	done
	catch_up
	taskset -c 1 split 40
}

# hotplug BACKEND EVENT. The NMI timer needs both CPUs at its start; the others begin with one.
hotplug() {
	insmod "$MODULE"
	[ "$2" = NMI_TIMER ] || set_online 0
	control --start --backend="$1" --event="$2" --no-vmlinux
	set_online 0
	sleep 0.3
	come_and_go
	keep_status
	control --shutdown
}

hotplug_under_a_command() {
	set_online 0
	operf -d data sh -c 'echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 0.5
		taskset -c 1 spinner 700000'
}

nmi_on_one_cpu() {
	insmod "$MODULE"
	set_online 0
	keep start control --start --event=NMI_TIMER
	set_online 1
	control --shutdown
}

overflow() {
	insmod "$MODULE"
	control --start --backend=module --cpu-buffer-size=256 --no-vmlinux
	pid=$(daemon_pid)
	catch_up
	kill -STOP "$pid"
	spinner 1500000
	kill -CONT "$pid"
	catch_up
	split 30
	control --shutdown
}

unused() {
	[ "$(cat /sys/module/oprofile/refcnt)" = 0 ]
}

killed_daemon() {
	control --init
	control --start --event=NMI_TIMER --no-vmlinux
	keep busy /sbin/rmmod oprofile
	nmi_count 1 >nmis
	sleep 0.3
	nmi_count 1 >>nmis
	kill -KILL "$(daemon_pid)"
	wait_until unused
	nmi_count 1 >>nmis
	sleep 0.3
	nmi_count 1 >>nmis
	rmmod oprofile
	control --init
	profile "" split 20
}

cycles() {
	for cycle in $(seq 50); do
		insmod "$MODULE"
		sample_once "$([ $((cycle % 2)) = 0 ] && echo timer || echo nmi)"
		rmmod oprofile
		echo "$cycle" >completed
	done
}

ordinary_user() {
	insmod "$MODULE"
	keep closed as_nobody cat /dev/oprofile
	chmod 666 /dev/oprofile
	keep opened_up as_nobody cat /dev/oprofile
}

probes() {
	keep kinds ophelp probe
	keep count ocount -b -e kprobe:vfs_write,kretprobe:vfs_write,syscalls:sys_enter_write \
		repeats 300
	keep misspelt ocount -e kprobe:no_such_function true
	keep check op-check-perfevents
	keep mounts cat /proc/mounts
	insmod "$MODULE"
	profile "--event=TIMER --event=kprobe:vfs_write:10" taskset -c 1 repeats 3000 0 300000
}

malformed() {
	insmod "$MODULE"
	keep requests requests
}

# The first event to open and the last to close patch the scheduler; see STALE_BREAKPOINT.
ocount -e task-clock /rescue/busybox sleep 3600 >/dev/null 2>&1 &

scenario walk_through
# These depend little on the kernel's version.
if $THOROUGH; then
	scenario without_a_module
	scenario by_perf
	scenario operf_choice
	scenario halves TIMER 1
	scenario short_stacks
	scenario vmlinux
	scenario hotplug module NMI_TIMER
	scenario hotplug perf TIMER
	scenario hotplug_under_a_command
	scenario nmi_on_one_cpu
	scenario probes
	scenario forced_timer
fi
scenario halves NMI_TIMER 0
scenario halves NMI_TIMER 1
scenario stacks
scenario hotplug module TIMER
scenario overflow
scenario killed_daemon
scenario cycles
scenario ordinary_user
scenario malformed
