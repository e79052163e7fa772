// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/tracenet/dialog.h"

#include <inttypes.h>

void op_net_dialog_begin(struct op_net_dialog *dialog)
{
	*dialog = (struct op_net_dialog){ 0 };
	op_buf_put(&dialog->replies, OP_NET_GREETING, strlen(OP_NET_GREETING));
}

/* Like op_net_take(), for fixed bytes. The first wrong one fails. */
static int take_exactly(struct op_cursor *input, const char *wanted, size_t size,
			struct op_error *error)
{
	if (memcmp(input->at, wanted, OP_MIN(size, input->left)) != 0)
		return op_fail(error, EPROTO,
			       "it does not speak version 3 of trace-cmd's protocol");
	return input->left >= size && op_cursor_take(input, size);
}

static int take_head(struct op_net_dialog *dialog, struct op_cursor data, struct op_error *error)
{
	if (dialog->raw_head.len + data.left > OP_NET_MAX_HEAD)
		return op_fail(error, EFBIG, "the head of the recording has more than %d MiB",
			       OP_NET_MAX_HEAD >> 20);
	op_buf_put(&dialog->raw_head, data.at, data.left);
	return dialog->raw_head.failed ? op_fail_memory(error) : 0;
}

static int end_head(struct op_net_dialog *dialog, struct op_error *error)
{
	if (op_net_head_parse(&dialog->head, dialog->raw_head.data, dialog->raw_head.len,
			      &dialog->terms, error))
		return -1;
	op_buf_free(&dialog->raw_head);
	dialog->stage = OP_NET_AWAIT_CLOSE;
	return 0;
}

static int take_tally(struct op_net_dialog *dialog, struct op_cursor data, struct op_error *error)
{
	uint32_t cpus = dialog->terms.cpus;

	if (data.left != (size_t)cpus * OP_NET_NUMBER_SIZE)
		return op_fail(error, EPROTO, "its tally lacks a number for each CPU");
	dialog->tally = calloc(cpus, sizeof(*dialog->tally));
	if (!dialog->tally)
		return op_fail_memory(error);
	for (uint32_t cpu = 0; cpu < cpus; cpu++)
		dialog->tally[cpu] = op_net_number(&data);
	return 0;
}

static int take_message(struct op_net_dialog *dialog, struct op_net_message message,
			struct op_error *error)
{
	bool owes_tally = dialog->terms.extended && !dialog->terms.tcp && !dialog->tally;
	enum op_net_stage stage = dialog->stage;

	if (stage == OP_NET_AWAIT_OFFER && message.command == OP_NET_OFFER) {
		if (op_net_read_offer(message, &dialog->terms, error))
			return -1;
		dialog->stage = OP_NET_AWAIT_HEAD;
		return 0;
	}
	if (stage == OP_NET_AWAIT_HEAD && message.command == OP_NET_HEAD)
		return take_head(dialog, message.data, error);
	if (stage == OP_NET_AWAIT_HEAD && message.command == OP_NET_HEAD_END)
		return end_head(dialog, error);
	if (stage == OP_NET_AWAIT_CLOSE && message.command == OP_NET_TALLY && owes_tally)
		return take_tally(dialog, message.data, error);
	if (stage == OP_NET_AWAIT_CLOSE && message.command == OP_NET_CLOSE && !owes_tally) {
		dialog->stage = OP_NET_CLOSED;
		return 0;
	}
	return op_fail(error, EPROTO, "it sent command %" PRIu32 " out of turn", message.command);
}

/* Yields 1 after a step, 0 if that needs more bytes, or -1. */
static int step(struct op_net_dialog *dialog, struct op_cursor *input, struct op_error *error)
{
	struct op_net_message message;
	int taken;

	if (dialog->stage == OP_NET_AWAIT_VERSION) {
		taken = take_exactly(input, OP_NET_VERSION_WANTED, sizeof(OP_NET_VERSION_WANTED),
				     error);
		if (taken > 0) {
			op_buf_put(&dialog->replies, OP_NET_VERSION_GRANTED,
				   sizeof(OP_NET_VERSION_GRANTED));
			dialog->stage = OP_NET_AWAIT_MAGIC;
		}
	} else if (dialog->stage == OP_NET_AWAIT_MAGIC) {
		taken = take_exactly(input, OP_NET_MAGIC, sizeof(OP_NET_MAGIC), error);
		if (taken > 0) {
			op_buf_put(&dialog->replies, OP_NET_AGREED, strlen(OP_NET_AGREED));
			dialog->stage = OP_NET_AWAIT_OFFER;
		}
	} else {
		taken = op_net_take(input, &message, error);
		if (taken > 0 && take_message(dialog, message, error))
			return -1;
	}
	return taken;
}

int op_net_dialog_feed(struct op_net_dialog *dialog, const void *bytes, size_t size,
		       struct op_error *error)
{
	int taken = 1;

	op_buf_put(&dialog->unread, bytes, size);
	struct op_cursor input = op_cursor_over(dialog->unread.data, dialog->unread.len);

	while (taken > 0 && input.left && dialog->stage != OP_NET_CLOSED)
		taken = step(dialog, &input, error);
	if (taken < 0)
		return -1;
	dialog->unread.len = dialog->stage == OP_NET_CLOSED ? 0 : input.left;
	if (dialog->unread.len)
		memmove(dialog->unread.data, input.at, input.left);
	return dialog->unread.failed || dialog->replies.failed ? op_fail_memory(error) : 0;
}

void op_net_dialog_free(struct op_net_dialog *dialog)
{
	op_buf_free(&dialog->replies);
	op_buf_free(&dialog->unread);
	op_buf_free(&dialog->raw_head);
	op_net_head_free(&dialog->head);
	free(dialog->tally);
	dialog->tally = NULL;
}
