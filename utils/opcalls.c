// SPDX-License-Identifier: GPL-2.0-or-later
/* opcalls: records every call of a program and reports on them, with uftrace's verbs. */
#include <stddef.h>

#include "libop/base/verbs.h"
#include "utils/calls/verbs.h"

static const struct op_verb verbs[] = {
	{ "record", "trace a program's calls into opcalls.data", opcalls_record },
	{ "replay", "print the calls as a tree, in the order of time", opcalls_replay },
	{ "report", "sum up the calls of each function", opcalls_report },
	{ "graph", "sum them up along each path of calls", opcalls_graph },
	{ "export", "as folded stacks, a flame graph, a timeline or trace JSON", opcalls_export },
	{ "dump", "export, with uftrace's --chrome or --flame-graph", opcalls_dump },
	{ "info", "what was recorded, and what was not", opcalls_info },
	{ "snapshot", "save the calls of a program that is still running", opcalls_snapshot },
	{ "live", "record and replay in one step; the verb may be left out", opcalls_live },
	{ NULL },
};

int main(int argc, char **argv)
{
	return op_run_verb("opcalls", verbs, opcalls_live, argc, argv);
}
