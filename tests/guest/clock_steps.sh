# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# The scenario of clock_steps.py: the kernel's own clock is set under a running daemon.

has_segments() {
	[ "$(find data/samples/current -name '*.oprism' | wc -l)" -ge "$1" ]
}

# Each day has a program of its own.
work_on() {
	cp "$PROGRAMS/spinner" "/tmp/$1"
	"/tmp/$1" 300000
}

# step_to DAY SEGMENTS: the daemon must notice without being asked for anything.
step_to() {
	date -u -s "$1 03:00:00"
	wait_until has_segments "$2"
	work_on "$1"
}

stepped_clock() {
	date -u -s "2031-01-15 03:00:00"
	control --start --backend=perf --no-vmlinux --keep-binaries=0
	work_on 2031-01-15
	step_to 2031-02-20 2
	step_to 2031-01-05 3
	control --shutdown
}

if $THOROUGH; then
	before=$(date +%s)
	scenario stepped_clock
	date -s "@$before" >/dev/null
fi
