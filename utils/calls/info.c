// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/verbs.h"

int opcalls_info(int argc, char **argv, int *status, struct op_error *error)
{
	(void)argc, (void)status;
	return op_fail(error, ENOSYS, "%s is not implemented", argv[0]);
}
