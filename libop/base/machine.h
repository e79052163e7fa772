// SPDX-License-Identifier: GPL-2.0-or-later
/* Facts about the running machine. */
#pragma once

#include <stdint.h>
#include <sys/utsname.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

enum {
	OP_MAX_CPUS = 8192
};

struct op_cpus {
	uint32_t *at;
	size_t len, cap;
};

/* Adds the CPUs of a list such as "0-3,8". */
int op_cpus_parse(struct op_cpus *cpus, const char *text, struct op_error *error);
/* Adds the CPUs that are "online", "present" or "possible". There is at least one. */
int op_cpus_listed(struct op_cpus *cpus, const char *list, struct op_error *error);

static inline int op_cpus_online(struct op_cpus *cpus, struct op_error *error)
{
	return op_cpus_listed(cpus, "online", error);
}

static inline void op_cpus_free(struct op_cpus *cpus)
{
	op_vec_free(cpus);
}

struct op_machine {
	struct utsname system;
	char cpu_model[128];
	char boot_id[40];
	uint64_t cpu_khz; /* 0 if unknown */
};

void op_machine_describe(struct op_machine *machine);
