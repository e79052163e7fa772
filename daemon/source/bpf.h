// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads the BPF program that walks user stacks (kernel/bpf/unwinder.c), and joins it to events. */
#pragma once

#include <sys/utsname.h>

#include "libop/base/error.h"
#include "libop/unwind/tables.h"

struct op_bpf_config {
	size_t cpus; /* one more than the highest number */
	size_t cells;
	struct op_bpf_settings settings;
};

/* A zeroed one is closed. */
struct op_bpf {
	struct bpf_object *object;
	int program;
	int quiet, urgent; /* the maps of each CPU's events for output */
	struct op_table_memory tables;
	uint64_t *allowances; /* by CPU */
	size_t cpus;
};

/*
 * The message of a failure is a clause that can follow "because". Its code is EPERM for a lack of
 * privilege, and ENOSYS if this build has no program.
 */
int op_bpf_open(struct op_bpf *bpf, const struct op_bpf_config *config, struct op_error *error);
/* Has the program write to this event on that CPU. -1 with errno. */
int op_bpf_set_output(const struct op_bpf *bpf, bool urgent, uint32_t cpu, int event);
void op_bpf_close(struct op_bpf *bpf);

/* Fails for a kernel that is too old for the program, or that it could freeze. */
int op_bpf_check_kernel(const struct utsname *system, struct op_error *error);
