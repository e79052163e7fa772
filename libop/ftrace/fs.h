// SPDX-License-Identifier: GPL-2.0-or-later
/* The files of tracefs. An instance of NULL is the top level, which all users share. */
#pragma once

#include <tracefs.h>

#include "libop/base/buf.h"
#include "libop/base/text.h"

/* Finds tracefs, or mounts it. This comes before all else in libop/ftrace. */
int op_ftrace_mount(struct op_error *error);

int op_ftrace_open(struct tracefs_instance *instance, const char *file, int flags,
		   struct op_error *error);
/* Appends the whole file. */
int op_ftrace_read(struct tracefs_instance *instance, const char *file, struct op_buf *into,
		   struct op_error *error);
/* Adds the file's lines, except for comments and for the words that stand for an empty list. */
int op_ftrace_lines(struct tracefs_instance *instance, const char *file, struct op_list *lines,
		    struct op_error *error);
/* Those lines as one text without a final newline, for the caller to free. NULL on failure. */
char *op_ftrace_value(struct tracefs_instance *instance, const char *file, struct op_error *error);
/* Replaces the value; "" empties a list. */
int op_ftrace_write(struct tracefs_instance *instance, const char *file, const char *text,
		    struct op_error *error);
/* Adds one word to a list. */
int op_ftrace_append(struct tracefs_instance *instance, const char *file, const char *word,
		     struct op_error *error);
/* Adds the non-empty parts of a text between any of the separators. -1 without memory. */
int op_ftrace_split(const char *text, const char *separators, struct op_list *parts);

/* What a CPU's stats file says. */
struct op_ftrace_counts {
	uint64_t waiting, read, lost;
};

/* Adds to the counts, and appends the file to `text` unless that is NULL. */
int op_ftrace_count(struct tracefs_instance *instance, unsigned cpu,
		    struct op_ftrace_counts *counts, struct op_buf *text, struct op_error *error);

/* Whether our PIDs are those that the tracer uses, which is not so in a PID namespace. */
bool op_ftrace_shares_pids(void);
