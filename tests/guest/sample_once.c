// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Starts the module, waits for a sample and stops it, far sooner than a daemon could.
 * Usage: sample_once timer|nmi
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "kernel/abi/oprofile.h"

int main(int argc, char **argv)
{
	struct oprofile_setup setup = { OPROFILE_ABI_VERSION, 1 << 16, 1, 16, 1 };
	struct pollfd device = { open(OPROFILE_DEVICE, O_RDWR), POLLIN, 0 };

	setup.events[0] = (struct oprofile_event){
		.kind = argc > 1 && strcmp(argv[1], "nmi") == 0 ? OPROFILE_NMI_TIMER
								: OPROFILE_TIMER,
		.modes = OPROFILE_IN_KERNEL | OPROFILE_IN_USER,
		.period = 500000,
	};
	if (device.fd < 0 || ioctl(device.fd, OPROFILE_SETUP, &setup) ||
	    ioctl(device.fd, OPROFILE_START, 0) || poll(&device, 1, 30000) != 1 ||
	    ioctl(device.fd, OPROFILE_STOP, 0)) {
		perror("no sample");
		return 1;
	}
	return 0;
}
