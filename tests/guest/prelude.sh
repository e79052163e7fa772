# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# What every guest's script can use. The shell is busybox's, which prefers its own commands to those
# on the PATH. The PATH has the installed product and the test's programs; $MODULE is oprofile.ko.

# scenario FUNCTION [ARGUMENT...]
# Runs the function under `set -e` in a folder of its own, which the host then gets under the
# words joined by "-". Whatever becomes of it, the next one finds no daemon and no module.
scenario() {
	local name
	name=$(echo "$*" | tr ' ' -)
	echo "$name" | grep -qE "$SCENARIOS" || return 0
	! echo "$name" | grep -qxE "$SPARED" || return 0
	echo "scenario $name at $(cut -d ' ' -f 1 /proc/uptime) s"
	mkdir -p "/results/$name" && cd "/results/$name" || return
	(
		set -ex
		"$@"
	) >log 2>&1
	echo $? >rc
	[ "$(cat rc)" = 0 ] || tidy_up >>log 2>&1
	[ ! -d /sys/module/oprofile ] || rmmod oprofile
	find . -type s -exec rm {} +
	omit_sent_binaries
	cp -R . "/job/results/$name"
	cd / && rm -rf "/results/$name"
}

# Writing to the host is slow, and most recordings keep copies of the same few binaries. The host
# puts back those that the file "omitted" lists.
sent=
omit_sent_binaries() {
	local file
	for file in */binaries/*; do
		case "$sent " in
		*" ${file##*/} "*) echo "$file" ;;
		*) [ ! -f "$file" ] || sent="$sent ${file##*/}" ;;
		esac
	done >omitted
	xargs rm -f <omitted
}

tidy_up() {
	local folder
	for folder in "$PWD"/*/ /var/lib/oprofile; do
		[ ! -d "$folder/samples" ] || opcontrol --session-dir="$folder" --shutdown
	done
	set_online 1
}

# keep LABEL COMMAND...: keeps a command's output and exit status for the host. It may fail.
keep() {
	local label=$1 status=0
	shift
	set +x
	"$@" >"$label.out" 2>"$label.err" || status=$?
	echo $status >"$label.status"
	set -x
}

# opcontrol, on the session directory that the host reads by default.
control() {
	opcontrol --session-dir="$PWD/data" "$@"
}

# Returns when the daemon has dealt with all that has happened, new CPUs included. An emulator takes
# seconds over the kernel's names, which the daemon reads at its first samples there.
catch_up() {
	sleep 0.1
	control --dump
}

daemon_pid() {
	cat data/lock
}

# A busy daemon has little time to answer --status, so it catches up first.
keep_status() {
	catch_up
	keep status control --status
}

as_nobody() {
	su -s /rescue/sh nobody -c "PATH=$PATH $*"
}

# set_online 0|1, for the second CPU.
set_online() {
	echo "$1" >/sys/devices/system/cpu/cpu1/online
}

# wait_until COMMAND...: for up to a minute.
wait_until() {
	for _ in $(seq 600); do
		! "$@" || return 0
		sleep 0.1
	done
	return 1
}
