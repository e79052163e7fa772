// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether the parts of ftrace that all users share are free. Each check fails with EBUSY. */
#pragma once

#include "libop/base/error.h"

/* No one traces at the top level, has prepared to, or has a trace waiting there. */
int op_ftrace_check_top(unsigned cpus, struct op_error *error);
/* No one has narrowed function_graph, whose settings hold for every instance. */
int op_ftrace_check_graph_settings(struct op_error *error);
/* No one has asked for a stack at each function, which can stall a machine under our filter. */
int op_ftrace_check_function_settings(struct op_error *error);
/* No one runs function_graph, so those settings can be changed. */
int op_ftrace_check_no_graph(struct op_error *error);
