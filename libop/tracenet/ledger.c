// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/tracenet/ledger.h"

#include <zlib.h>

enum {
	/* Under a coarse clock many pages have one time. A repeat is sought among so many. */
	REPEAT_WINDOW = 64
};

static bool is_numbered(const struct op_net_ledger *ledger)
{
	return ledger->terms.extended && !ledger->terms.tcp;
}

int op_net_ledger_open(struct op_net_ledger *ledger, struct op_error *error)
{
	ledger->lanes = calloc(ledger->terms.cpus, sizeof(*ledger->lanes));
	return ledger->lanes ? 0 : op_fail_memory(error);
}

void op_net_ledger_miss(struct op_net_ledger *ledger, uint32_t cpu, uint64_t count)
{
	/* Numbers tell more exactly what is missing. */
	if (count && !is_numbered(ledger)) {
		ledger->lanes[cpu].lost += count;
		ledger->lanes[cpu].ends_in_gap = true;
	}
}

static int take_page(struct op_net_ledger *ledger, uint32_t cpu, const uint8_t *page,
		     uint32_t number, struct op_error *error)
{
	enum op_net_page_kind kind = op_net_page_kind(&ledger->layout, page);
	struct op_net_lane *lane = &ledger->lanes[cpu];
	struct op_net_entry entry = {
		.rank = is_numbered(ledger) ? number : ledger->entries.len,
		.cpu = cpu,
		.slot = (uint32_t)ledger->entries.len,
		.blank = kind == OP_NET_PAGE_BLANK,
		.after_gap = lane->ends_in_gap,
	};

	if (kind == OP_NET_PAGE_DAMAGED) {
		op_net_ledger_miss(ledger, cpu, 1);
		return 0;
	}
	if (entry.blank && !is_numbered(ledger))
		return 0;
	if (!ledger->terms.tcp && !is_numbered(ledger)) {
		entry.rank = op_net_page_start(&ledger->layout, page);
		entry.checksum = (uint32_t)crc32(0, page, ledger->layout.page_size);
	}
	if (op_vec_push(&ledger->entries, entry))
		return op_fail_memory(error);
	if (ledger->store(ledger->context, page, error)) {
		ledger->entries.len--;
		return -1;
	}
	lane->arrived++;
	lane->reordered += entry.rank < lane->highest_rank;
	lane->highest_rank = OP_MAX(lane->highest_rank, entry.rank);
	lane->ends_in_gap = false;
	return 0;
}

int op_net_ledger_take(struct op_net_ledger *ledger, uint32_t cpu, const uint8_t *bytes,
		       size_t size, struct op_error *error)
{
	struct op_cursor rest = op_cursor_over(bytes, size);
	size_t page_size = ledger->layout.page_size;

	if (is_numbered(ledger)) {
		const uint8_t *page = op_cursor_take(&rest, page_size);
		uint32_t number = op_net_number(&rest);

		return rest.failed || rest.left ? 0 : take_page(ledger, cpu, page, number, error);
	}
	/* trace-cmd may splice several pages into one datagram. */
	if (size % page_size) {
		op_net_ledger_miss(ledger, cpu, 1);
		return 0;
	}
	while (rest.left)
		if (take_page(ledger, cpu, op_cursor_take(&rest, page_size), 0, error))
			return -1;
	return 0;
}

bool op_net_ledger_meets(const struct op_net_ledger *ledger, const uint32_t *tally)
{
	for (uint32_t cpu = 0; cpu < ledger->terms.cpus; cpu++) {
		const struct op_net_lane *lane = &ledger->lanes[cpu];

		if (lane->arrived != tally[cpu] ||
		    (lane->arrived && lane->highest_rank + 1 != lane->arrived))
			return false;
	}
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct op_net_entry *a = left, *b = right;

	return OP_COMPARE(a->cpu, b->cpu) ?: OP_COMPARE(a->rank, b->rank) ?:
					      OP_COMPARE(a->slot, b->slot);
}

static bool is_repeat(const struct op_net_entry *first, const struct op_net_entry *entry)
{
	for (ptrdiff_t back = 1; back <= OP_MIN(entry - first, REPEAT_WINDOW); back++) {
		if (entry[-back].rank != entry->rank)
			return false;
		if (entry[-back].checksum == entry->checksum)
			return true;
	}
	return false;
}

/* Blanks the repeats among a CPU's sorted entries, and moves each gap to a page that stays. */
static void settle_lane(struct op_net_ledger *ledger, uint32_t cpu, size_t from,
			const uint32_t *tally)
{
	struct op_net_lane *lane = &ledger->lanes[cpu];
	uint64_t expected = 0;
	bool gap = false;

	for (size_t i = from; i < from + lane->arrived; i++) {
		struct op_net_entry *entry = &ledger->entries.at[i];

		gap |= entry->after_gap;
		if (is_repeat(&ledger->entries.at[from], entry)) {
			lane->repeated++;
			entry->blank = true;
		} else if (is_numbered(ledger)) {
			gap |= entry->rank != expected;
			lane->lost += entry->rank - expected;
			expected = entry->rank + 1;
		}
		entry->after_gap = gap;
		gap &= entry->blank;
		lane->kept += !entry->blank;
	}
	if (tally && tally[cpu] > expected) {
		lane->lost += tally[cpu] - expected;
		gap = true;
	}
	lane->ends_in_gap |= gap;
}

void op_net_ledger_settle(struct op_net_ledger *ledger, const uint32_t *tally)
{
	size_t from = 0, kept = 0;

	op_vec_sort(&ledger->entries, compare_entries);
	for (uint32_t cpu = 0; cpu < ledger->terms.cpus; cpu++) {
		settle_lane(ledger, cpu, from, tally);
		from += ledger->lanes[cpu].arrived;
	}
	op_vec_each(entry, &ledger->entries)
		if (!entry->blank)
			ledger->entries.at[kept++] = *entry;
	ledger->entries.len = kept;
	if (!kept)
		op_vec_free(&ledger->entries);
}

void op_net_ledger_free(struct op_net_ledger *ledger)
{
	free(ledger->lanes);
	ledger->lanes = NULL;
	op_vec_free(&ledger->entries);
}
