// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a file or a pipe from start to end, through a window of fixed size. */
#pragma once

#include <signal.h>
#include <sys/stat.h>

#include "libop/base/cursor.h"
#include "libop/base/error.h"
#include "libop/base/progress.h"

enum {
	OP_INPUT_WINDOW = 4 << 20
};

struct op_input {
	const char *name; /* for messages */
	int fd;
	struct stat status; /* of what was given, even after op_input_spool() */
	bool seekable;
	uint64_t size;			   /* if it is seekable */
	const volatile sig_atomic_t *stop; /* unless NULL, reading fails once this is set */
	struct op_step *step;		   /* unless NULL, it advances by the bytes that are read */

	uint64_t offset; /* of the first byte of `rest` */
	struct op_cursor rest;
	uint8_t *window;
};

/* Takes over the descriptor, even if it fails. Close the input in either case. */
int op_input_open(struct op_input *input, int fd, const char *name, struct op_error *error);
/* Fails if the user has asked for an end. */
int op_input_check_stop(const struct op_input *input, struct op_error *error);
/* Makes `rest` hold at least `size` bytes, unless the input ends first. Its bytes may move. */
int op_input_fill(struct op_input *input, size_t size, struct op_error *error);

/* Steps over bytes of `rest`, which stay in place until the next fill. */
static inline struct op_cursor op_input_take(struct op_input *input, size_t size)
{
	input->offset += size;
	return op_cursor_part(&input->rest, size);
}

/* Steps over any number of bytes. Returns 1 if the input ends first. */
int op_input_skip(struct op_input *input, uint64_t size, struct op_error *error);
/* Makes an input of which nothing has been taken seekable, by a nameless copy in `dir`. */
int op_input_spool(struct op_input *input, int dir, struct op_error *error);
void op_input_close(struct op_input *input);
