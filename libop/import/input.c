// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/import/input.h"

#include "libop/base/file.h"

#define SPOOL_NAME "input"

enum {
	READ_SIZE = 128 << 10 /* what has been read is still in the CPU's cache when it is used */
};

int op_input_open(struct op_input *input, int fd, const char *name, struct op_error *error)
{
	*input = (struct op_input){ .name = name, .fd = fd, .window = malloc(OP_INPUT_WINDOW) };
	input->rest = op_cursor_over(input->window, 0);
	if (!input->window)
		return op_fail_memory(error);
	if (fstat(fd, &input->status))
		return op_fail_errno(error, "cannot read %s", name);
	input->seekable = S_ISREG(input->status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0;
	input->size = (uint64_t)input->status.st_size;
	return 0;
}

int op_input_check_stop(const struct op_input *input, struct op_error *error)
{
	return input->stop && *input->stop ? op_fail(error, EINTR, "interrupted") : 0;
}

int op_input_fill(struct op_input *input, size_t size, struct op_error *error)
{
	struct op_cursor *rest = &input->rest;

	if (rest->left >= size)
		return 0;
	if (rest->at != input->window)
		rest->at = memmove(input->window, rest->at, rest->left);
	while (rest->left < OP_MIN(size, (size_t)OP_INPUT_WINDOW)) {
		if (op_input_check_stop(input, error))
			return -1;
		ssize_t got = read(input->fd, input->window + rest->left,
				   OP_MIN((size_t)READ_SIZE, OP_INPUT_WINDOW - rest->left));

		if (got < 0 && errno != EINTR)
			return op_fail_errno(error, "cannot read %s", input->name);
		if (got == 0)
			break;
		rest->left += got < 0 ? 0 : (size_t)got;
		if (input->step && got > 0)
			op_step_advance(input->step, (uint64_t)got);
	}
	return 0;
}

int op_input_skip(struct op_input *input, uint64_t size, struct op_error *error)
{
	while (size) {
		if (op_input_fill(input, 1, error))
			return -1;
		if (!input->rest.left)
			return 1;
		size -= op_input_take(input, OP_MIN(size, input->rest.left)).left;
	}
	return 0;
}

int op_input_spool(struct op_input *input, int dir, struct op_error *error)
{
	if (input->seekable)
		return 0;
	op_auto_close int copy =
		openat(dir, SPOOL_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (copy < 0 || unlinkat(dir, SPOOL_NAME, 0))
		return op_fail_errno(error, "cannot make a copy of %s", input->name);
	do {
		struct op_cursor piece = op_input_take(input, input->rest.left);

		if (op_write_all(copy, piece.at, piece.left))
			return op_fail_errno(error, "cannot make a copy of %s", input->name);
		if (op_input_fill(input, 1, error))
			return -1;
	} while (input->rest.left);
	if (lseek(copy, 0, SEEK_SET))
		return op_fail_errno(error, "cannot read the copy of %s", input->name);
	op_close(&input->fd);
	input->fd = op_take_fd(&copy);
	input->seekable = true;
	input->size = input->offset;
	input->offset = 0;
	return 0;
}

void op_input_close(struct op_input *input)
{
	op_close(&input->fd);
	free(input->window);
	input->window = NULL;
}
