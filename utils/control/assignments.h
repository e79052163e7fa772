// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the KEY=value assignments in text of the shell's style. Nothing is expanded or run. */
#pragma once

#include "libop/base/buf.h"

struct op_assignment {
	char key[64];	   /* cut to fit */
	const char *value; /* without quotes; it lasts until the next step */
	size_t start, end; /* of the value in the text, with its quotes */
	unsigned line;
	bool expands; /* a shell would have replaced a part of the value */
};

/* Zero it, and set the first group of members. */
struct op_assignments {
	const char *text;
	/* After a blank, such a key and its "=" begin another assignment. */
	bool (*is_key)(const char *key);
	/* In such a key's value, the blanks around commas do not count. */
	bool (*is_list)(const char *key);

	size_t at;
	unsigned line; /* that of `at`, once reading has begun */
	bool in_line;  /* an assignment came before on this line */
	struct op_buf value;
};

/* Appends a file's text, in UTF-8 if it is marked as UTF-16. Fails on a NUL, at *line. */
int op_assignments_decode(struct op_buf *text, const char *bytes, size_t size, unsigned *line,
			  struct op_error *error);
/* Returns 1 for an assignment, 0 at the end, or -1. */
int op_assignments_next(struct op_assignments *in, struct op_assignment *found,
			struct op_error *error);
void op_assignments_free(struct op_assignments *in);

/* Appends a value in a form that reads back the same, here and in a shell. */
void op_assignment_quote(struct op_buf *out, const char *value);
