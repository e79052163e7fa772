// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/debug/source.h"

#include "libop/image/lines.h"

int op_sources_find(struct op_sources *sources, const struct op_source_request *request)
{
	OP_GUARD(op_lines_close) struct op_lines lines = { 0 };

	if (op_lines_open(&lines, request->binary))
		return -1;
	for (size_t i = 0; i < request->count; i++) {
		struct op_source_query *query = &request->queries[i];

		if (op_lines_find(&lines, query->address, OP_LINE_EXECUTED, &sources->strings,
				  &query->location) ||
		    op_lines_find(&lines, query->address, OP_LINE_OPENING, &sources->strings,
				  &query->opening))
			return -1;
	}
	return 0;
}

void op_sources_free(struct op_sources *sources)
{
	op_pool_free(&sources->strings);
}
