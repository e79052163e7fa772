// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The input is what a client sends to a listener. What follows CLOSE is taken for datagrams: each
 * has a byte for its CPU, a byte of flags, four for its number, one for a size and so many bytes of
 * a page. The input is also read as a listener's answer to a client.
 */
#include <assert.h>

#include "libop/tracenet/dialog.h"
#include "libop/tracenet/ledger.h"
#include "tests/fuzz/fuzz.h"

enum {
	AFTER_A_DROP = 1,
	CUT_SHORT = 2,
};

static bool same(const struct op_buf *a, const struct op_buf *b)
{
	return a->len == b->len && (!a->len || memcmp(a->data, b->data, a->len) == 0);
}

static int store(void *context, const uint8_t *page, struct op_error *error)
{
	const struct op_net_layout *layout = context;
	static uint8_t copy[OP_NET_MAX_PAGE];

	(void)error;
	memcpy(copy, page, layout->page_size);
	op_net_page_mark_gap(layout, copy);
	assert(op_net_page_kind(layout, copy) == OP_NET_PAGE_USED);
	assert(op_net_page_end(layout, copy) == op_net_page_end(layout, page));
	return 0;
}

static void take_datagram(struct op_net_ledger *ledger, struct op_cursor *input)
{
	bool numbered = ledger->terms.extended && !ledger->terms.tcp;
	size_t size = ledger->layout.page_size + (numbered ? OP_NET_NUMBER_SIZE : 0);
	op_auto_free uint8_t *datagram = calloc(1, size);
	uint32_t cpu = (uint32_t)op_cursor_le(input, 1) % ledger->terms.cpus;
	uint64_t flags = op_cursor_le(input, 1);
	const uint8_t *number = op_cursor_take(input, OP_NET_NUMBER_SIZE);
	struct op_cursor start = op_cursor_part(input, op_cursor_le(input, 1));
	struct op_error error;

	if (input->failed || !datagram || !number)
		return;
	memcpy(datagram, start.at, start.left);
	if (numbered)
		memcpy(datagram + ledger->layout.page_size, number, OP_NET_NUMBER_SIZE);
	op_net_ledger_miss(ledger, cpu, flags & AFTER_A_DROP);
	op_net_ledger_take(ledger, cpu, datagram, flags & CUT_SHORT ? start.left : size, &error);
}

static void try_pages(struct op_net_dialog *dialog, struct op_cursor input)
{
	OP_GUARD(op_net_ledger_free)
	struct op_net_ledger ledger = {
		.terms = dialog->terms,
		.layout = dialog->head.layout,
		.store = store,
		.context = &dialog->head.layout,
	};
	op_auto_buf struct op_buf file = { 0 };
	uint64_t pages[OP_NET_MAX_CPUS], total = 0;
	struct op_error error;

	if (op_net_ledger_open(&ledger, &error))
		return;
	while (input.left)
		take_datagram(&ledger, &input);
	op_net_ledger_settle(&ledger, dialog->tally);
	for (uint32_t cpu = 0; cpu < ledger.terms.cpus; cpu++) {
		bool marked = ledger.lanes[cpu].ends_in_gap;

		pages[cpu] = ledger.lanes[cpu].kept;
		for (uint64_t i = 0; i < pages[cpu]; i++) {
			const struct op_net_entry *entry = &ledger.entries.at[total++];

			assert(entry->cpu == cpu && (!i || entry[-1].rank <= entry->rank));
			marked |= entry->after_gap;
		}
		assert(marked == (ledger.lanes[cpu].lost > 0));
	}
	assert(total == ledger.entries.len);
	op_net_head_write(&dialog->head, pages, "remark", &file);
	assert(file.failed || file.len % ledger.layout.page_size == 0);
}

/* What any head has become must be a sound one of version 6. */
static void try_head_again(const struct op_net_dialog *dialog)
{
	OP_GUARD(op_net_head_free) struct op_net_head again = { 0 };
	op_auto_buf struct op_buf bytes = { 0 };
	struct op_error error;
	uint8_t cpus[4];

	op_net_set_word(&dialog->head.layout, cpus, dialog->terms.cpus, sizeof(cpus));
	op_buf_put(&bytes, dialog->head.start.data, dialog->head.start.len);
	op_buf_put(&bytes, cpus, sizeof(cpus));
	int failed = op_net_head_parse(&again, bytes.data, bytes.len, &dialog->terms, &error);

	assert(!failed && same(&again.start, &dialog->head.start));
}

static void try_as_answer(struct op_cursor input)
{
	struct op_net_terms terms = { .cpus = 2 };
	struct op_net_message message;
	struct op_error error;
	uint16_t ports[2];
	const char *text;

	if (op_net_take(&input, &message, &error) <= 0)
		return;
	if (!op_net_read_ports(message, &terms, ports, &error))
		assert(ports[0] && ports[1]);
	op_net_read_receipt(message, &text);
	assert(strlen(text) < OP_NET_MAX_MESSAGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_GUARD(op_net_dialog_free) struct op_net_dialog whole, bytewise;
	struct op_cursor rest = op_cursor_over(data, size);
	struct op_error error = { 0 };
	int failed_bytewise = 0;

	op_net_dialog_begin(&whole);
	op_net_dialog_begin(&bytewise);
	int failed = op_net_dialog_feed(&whole, data, size, &error);

	assert(!failed || (error.code && *error.message));
	while (rest.left && !failed_bytewise && bytewise.stage != OP_NET_CLOSED)
		failed_bytewise =
			op_net_dialog_feed(&bytewise, op_cursor_take(&rest, 1), 1, &error);
	assert(failed == failed_bytewise && whole.stage == bytewise.stage);
	assert(same(&whole.replies, &bytewise.replies));
	assert(same(&whole.head.start, &bytewise.head.start));
	if (whole.stage >= OP_NET_AWAIT_CLOSE) {
		try_head_again(&whole);
		try_pages(&whole, rest);
	}
	try_as_answer(op_cursor_over(data, size));
	return 0;
}
