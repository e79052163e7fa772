// SPDX-License-Identifier: GPL-2.0-or-later
/* Stands in for record_kernel.c where there is no libtracefs. */
#include "utils/calls/record_kernel.h"

static int refuse(struct op_error *error)
{
	return op_fail(error, ENOSYS,
		       "-k cannot trace the kernel: this opcalls was built without libtracefs, "
		       "libtraceevent and libtracecmd");
}

int record_kernel_start(struct record_kernel **started, const struct record_options *options,
			pid_t pid, const char *dir, struct op_error *error)
{
	(void)started, (void)options, (void)pid, (void)dir;
	return refuse(error);
}

int record_kernel_finish(struct record_kernel *kernel, struct op_table_maker *maker,
			 struct opc_arena *arena, struct op_error *error)
{
	(void)kernel, (void)maker, (void)arena;
	return refuse(error);
}

void record_kernel_free(struct record_kernel *kernel)
{
	(void)kernel;
}
