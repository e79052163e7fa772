// SPDX-License-Identifier: GPL-2.0-or-later
/* optrace: records the kernel's ftrace buffers and reports on them, with trace-cmd's verbs. */
#include <stddef.h>

#include "libop/base/verbs.h"
#include "utils/trace/verbs.h"

static const struct op_verb verbs[] = {
	{ "record", "trace while a command runs, into trace.dat", optrace_record },
	{ "report", "print a trace, sum it up, or make a timeline of it", optrace_report },
	{ "list", "the events, tracers and functions that this kernel has", optrace_list },
	{ "start", "trace into the kernel's buffers", optrace_start },
	{ "stop", "stop that", optrace_stop },
	{ "extract", "save those buffers as trace.dat", optrace_extract },
	{ "reset", "undo what optrace has left in the kernel", optrace_reset },
	{ "listen", "take the traces of other machines", optrace_listen },
	{ NULL },
};

int main(int argc, char **argv)
{
	return op_run_verb("optrace", verbs, NULL, argc, argv);
}
