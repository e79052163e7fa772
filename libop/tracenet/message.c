// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/tracenet/message.h"

#include <inttypes.h>

#include "libop/base/text.h"

uint32_t op_net_number(struct op_cursor *cursor)
{
	return __builtin_bswap32(op_cursor_u32(cursor));
}

void op_net_put_number(struct op_buf *out, uint32_t number)
{
	op_buf_le(out, __builtin_bswap32(number), OP_NET_NUMBER_SIZE);
}

int op_net_take(struct op_cursor *input, struct op_net_message *message, struct op_error *error)
{
	struct op_cursor rest = *input;
	uint32_t size = op_net_number(&rest), command = op_net_number(&rest);
	uint32_t fields = op_net_number(&rest);

	if (rest.failed)
		return 0;
	if (size < OP_NET_FRAME_SIZE || size > OP_NET_MAX_MESSAGE ||
	    fields > size - OP_NET_FRAME_SIZE)
		return op_fail(error, EPROTO,
			       "a message claims %" PRIu32 " bytes, with %" PRIu32 " in its fields",
			       size, fields);
	message->command = command;
	message->fields = op_cursor_part(&rest, fields);
	message->data = op_cursor_part(&rest, size - OP_NET_FRAME_SIZE - fields);
	if (rest.failed)
		return 0;
	*input = rest;
	return 1;
}

static void put_frame(struct op_buf *out, enum op_net_command command, size_t fields, size_t data)
{
	op_net_put_number(out, (uint32_t)(OP_NET_FRAME_SIZE + fields * OP_NET_NUMBER_SIZE + data));
	op_net_put_number(out, command);
	op_net_put_number(out, (uint32_t)(fields * OP_NET_NUMBER_SIZE));
}

void op_net_put(struct op_buf *out, enum op_net_command command, const void *data, size_t size)
{
	put_frame(out, command, 0, size);
	op_buf_put(out, data, size);
}

static void put_word(struct op_buf *out, const char *word)
{
	op_buf_put(out, word, strlen(word) + 1);
}

int op_net_check_terms(const struct op_net_terms *terms, struct op_error *error)
{
	uint32_t page = terms->page_size;

	if (!terms->cpus || terms->cpus > OP_NET_MAX_CPUS)
		return op_fail(error, EINVAL, "a recording may have 1 to %d CPUs, not %" PRIu32,
			       OP_NET_MAX_CPUS, terms->cpus);
	if (page < OP_NET_MIN_PAGE || page > OP_NET_MAX_PAGE || (page & (page - 1)))
		return op_fail(
			error, EINVAL,
			"the size of a page must be a power of 2 from %d to %d, not %" PRIu32,
			OP_NET_MIN_PAGE, OP_NET_MAX_PAGE, page);
	if (!terms->tcp && page > OP_NET_MAX_UDP_PAGE)
		return op_fail(error, EINVAL,
			       "pages of %" PRIu32 " bytes do not fit a datagram; record with -t",
			       page);
	return 0;
}

void op_net_put_offer(struct op_buf *out, const struct op_net_terms *terms)
{
	op_auto_buf struct op_buf options = { 0 };

	if (terms->tcp)
		put_word(&options, "tcp");
	if (terms->extended)
		put_word(&options, OP_NET_EXTENSION);
	put_frame(out, OP_NET_OFFER, 3, options.len);
	op_net_put_number(out, terms->cpus);
	op_net_put_number(out, terms->page_size);
	op_net_put_number(out, (uint32_t)terms->tcp + terms->extended);
	op_buf_put(out, options.data, options.len);
	out->failed |= options.failed;
}

int op_net_read_offer(struct op_net_message message, struct op_net_terms *terms,
		      struct op_error *error)
{
	*terms = (struct op_net_terms){ 0 };
	terms->cpus = op_net_number(&message.fields);
	terms->page_size = op_net_number(&message.fields);
	for (uint32_t left = op_net_number(&message.fields); left && !message.data.failed; left--) {
		const char *option = op_cursor_string(&message.data);

		terms->tcp |= strcmp(option, "tcp") == 0;
		terms->extended |= strcmp(option, OP_NET_EXTENSION) == 0;
	}
	if (message.fields.failed || message.data.failed)
		return op_fail(error, EPROTO, "the offer of a recording is cut short");
	return op_net_check_terms(terms, error);
}

void op_net_put_ports(struct op_buf *out, const struct op_net_terms *terms, const uint16_t *ports)
{
	op_auto_buf struct op_buf words = { 0 };

	for (uint32_t cpu = 0; cpu < terms->cpus; cpu++)
		op_buf_printf(&words, "%d%c", ports[cpu], 0);
	if (terms->extended)
		put_word(&words, OP_NET_EXTENSION);
	put_frame(out, OP_NET_PORTS, 1, words.len);
	op_net_put_number(out, terms->cpus);
	op_buf_put(out, words.data, words.len);
	out->failed |= words.failed;
}

int op_net_read_ports(struct op_net_message message, struct op_net_terms *terms, uint16_t *ports,
		      struct op_error *error)
{
	if (message.command != OP_NET_PORTS || op_net_number(&message.fields) != terms->cpus)
		return op_fail(error, EPROTO, "it did not name a port for each CPU");
	for (uint32_t cpu = 0; cpu < terms->cpus; cpu++) {
		uint64_t port;

		if (!op_parse_number(op_cursor_string(&message.data), UINT16_MAX, &port) || !port)
			return op_fail(error, EPROTO, "it named no valid port for CPU %" PRIu32,
				       cpu);
		ports[cpu] = (uint16_t)port;
	}
	terms->extended = strcmp(op_cursor_string(&message.data), OP_NET_EXTENSION) == 0;
	return 0;
}

void op_net_put_receipt(struct op_buf *out, enum op_net_outcome outcome, const char *text)
{
	size_t size = strnlen(text, OP_NET_MAX_MESSAGE / 2);

	put_frame(out, OP_NET_RECEIPT, 1, size + 1);
	op_net_put_number(out, outcome);
	op_buf_put(out, text, size);
	op_buf_le(out, 0, 1);
}

enum op_net_outcome op_net_read_receipt(struct op_net_message message, const char **text)
{
	uint32_t outcome = op_net_number(&message.fields);

	*text = op_cursor_string(&message.data);
	if (message.command == OP_NET_RECEIPT && !message.fields.failed && !message.data.failed &&
	    outcome <= OP_NET_FAILED)
		return (enum op_net_outcome)outcome;
	*text = "its receipt makes no sense";
	return OP_NET_FAILED;
}
