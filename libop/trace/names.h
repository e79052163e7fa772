// SPDX-License-Identifier: GPL-2.0-or-later
/* The names of a trace's tasks and kernel functions. They are untrusted, and never move. */
#pragma once

#include "libop/base/cursor.h"
#include "libop/base/map.h"
#include "libop/base/pool.h"

struct op_trace_symbol {
	uint64_t address;
	const char *name;
};

/* A zeroed one is empty. */
struct op_trace_names {
	char *symbol_text;
	struct op_trace_symbol *symbols; /* made of the text at the first search */
	size_t symbol_count;
	bool indexed;
	struct op_map tasks;
	struct op_pool texts;
};

/* These return -1 without memory. They take the texts of kallsyms and of saved_cmdlines. */
int op_trace_names_set_symbols(struct op_trace_names *names, struct op_cursor text);
int op_trace_names_add_tasks(struct op_trace_names *names, const char *text);
/* Names a task that has no name yet. */
int op_trace_names_add_task(struct op_trace_names *names, uint32_t task, struct op_cursor name);
void op_trace_names_free(struct op_trace_names *names);

/* "<idle>" for the task 0, and "<...>" for an unknown one. */
const char *op_trace_task_name(const struct op_trace_names *names, uint32_t task);
/* The symbol that an address lies in, or NULL. */
const struct op_trace_symbol *op_trace_symbol(struct op_trace_names *names, uint64_t address);

struct op_trace_hex {
	char digits[17];
};

/* The symbol's name, or else the address, which is written to `room`. */
const char *op_trace_function_name(struct op_trace_names *names, uint64_t address,
				   struct op_trace_hex *room);
