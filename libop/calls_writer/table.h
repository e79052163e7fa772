// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes the table by which the runtime traces a binary, and defines its symbols in the trace. */
#pragma once

#include "libop/calls/filter.h"
#include "libop/calls_writer/writer.h"
#include "libop/values/signatures.h"

struct op_table_rules {
	struct op_call_filter filter;
	struct op_patterns patched, unpatched;
	struct op_signatures *signatures; /* NULL if no values are wanted */
	bool no_library_calls, all_library_calls;
};

/* Zero it, and set the first two members. */
struct op_table_maker {
	struct op_table_rules *rules;
	struct op_calls_writer *writer;
	uint32_t images, symbols, shapes; /* the last ID of each */
};

struct op_table_request {
	const struct op_binary *binary; /* NULL if the file was not found */
	const char *path;
	bool is_program;
};

/* Fills `table` with a struct opc_table, and sets *coverage. -1 without memory. */
int op_table_make(struct op_table_maker *maker, const struct op_table_request *request,
		  struct op_buf *table, unsigned *coverage);
/* Defines a symbol of no binary, and returns its ID. */
uint32_t op_table_define_symbol(struct op_table_maker *maker, unsigned flags, const char *name);
void op_table_rules_free(struct op_table_rules *rules);
