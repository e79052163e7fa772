// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/generated.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "libop/base/map.h"
#include "libop/base/text.h"

enum {
	MAX_FUNCTIONS = 512,	   /* in one BPF program; the kernel allows 256 */
	SHORTEST_TRAMPOLINE = 128, /* of BPF's */
};

/* The index of the first code that ends after the address. */
static size_t first_after(const struct op_generated *generated, uint64_t address)
{
	size_t low = 0, high = generated->all.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct op_generated_code *code = &generated->all.at[middle];

		if (op_add_saturated(code->start, code->size) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct op_generated_code *overlapping(const struct op_generated *generated, uint64_t start,
					     uint64_t size)
{
	size_t at = first_after(generated, start);

	return at < generated->all.len &&
			       generated->all.at[at].start < op_add_saturated(start, size)
		       ? &generated->all.at[at]
		       : NULL;
}

struct op_generated_code *op_generated_find(const struct op_generated *generated, uint64_t address)
{
	return overlapping(generated, address, 1);
}

static void clear_range(struct op_generated *generated, uint64_t start, uint64_t size)
{
	for (struct op_generated_code *code; (code = overlapping(generated, start, size));) {
		size_t after = --generated->all.len - (size_t)(code - generated->all.at);

		free(code->name);
		memmove(code, code + 1, after * sizeof(*code));
	}
}

/* Adds code unless some is in its way. */
static int add(struct op_generated *generated, uint64_t start, uint64_t size, const char *name)
{
	if (!size || !*name || overlapping(generated, start, size))
		return 0;
	struct op_generated_code code = { start, size, strdup(name), 0 };
	size_t at = first_after(generated, start);

	if (!code.name || !op_vec_add(&generated->all)) {
		free(code.name);
		return -1;
	}
	memmove(&generated->all.at[at + 1], &generated->all.at[at],
		(generated->all.len - 1 - at) * sizeof(code));
	generated->all.at[at] = code;
	return 0;
}

int op_generated_apply(struct op_generated *generated, const struct op_record *record)
{
	const struct op_map_record *code = &record->map;

	clear_range(generated, code->start, code->size);
	return record->type == OP_RECORD_CODE_ADDED
		       ? add(generated, code->start, code->size, code->path)
		       : 0;
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int add_lengths(struct op_map *lengths, uint32_t id)
{
	uint64_t addresses[MAX_FUNCTIONS] = { 0 };
	uint32_t sizes[MAX_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_FUNCTIONS,
		.nr_jited_func_lens = MAX_FUNCTIONS,
		.jited_ksyms = (uintptr_t)addresses,
		.jited_func_lens = (uintptr_t)sizes,
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	op_auto_close int program = bpf(BPF_PROG_GET_FD_BY_ID, &attr);

	attr.info.bpf_fd = (uint32_t)program;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	if (program < 0 || bpf(BPF_OBJ_GET_INFO_BY_FD, &attr))
		return 0;
	for (size_t i = 0; i < MAX_FUNCTIONS && addresses[i]; i++) {
		struct op_map_slot *slot = op_map_put(lengths, addresses[i]);

		if (!slot)
			return -1;
		slot->number = sizes[i];
	}
	return 0;
}

/* From the address of each BPF function to its length. Only CAP_SYS_ADMIN may ask. */
static int read_lengths(struct op_map *lengths)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	for (; !bpf(BPF_PROG_GET_NEXT_ID, &attr); attr.start_id = attr.next_id)
		if (add_lengths(lengths, attr.next_id))
			return -1;
	return 0;
}

/* kallsyms gives no lengths, and what follows a symbol may be a seccomp filter, which has none. */
static uint64_t sure_length(const struct op_kallsyms *table, const struct op_kallsym *symbol,
			    const struct op_map *lengths)
{
	const char *owner = op_kallsyms_string(table, symbol->owner);
	uint64_t page = (uint64_t)getpagesize(), length = 0;

	if (op_starts_with(op_kallsyms_string(table, symbol->name), "bpf_prog_")) {
		const struct op_map_slot *slot = op_map_find(lengths, symbol->address);

		length = slot ? slot->number : 0;
	} else if (strcmp(owner, "bpf") == 0) {
		length = SHORTEST_TRAMPOLINE;
	} else if (op_starts_with(owner, "__builtin__")) {
		length = page - symbol->address % page;
	}
	if (symbol + 1 < table->symbols.at + table->symbols.len)
		length = OP_MIN(length, symbol[1].address - symbol->address);
	return length;
}

int op_generated_list(struct op_generated *listing, const char *kallsyms_path, bool ask_kernel)
{
	OP_GUARD(op_kallsyms_free) struct op_kallsyms table = { 0 };
	op_auto_map struct op_map lengths = { 0 };

	op_kallsyms_read_others(&table, kallsyms_path, (struct op_meanwhile){ 0 });
	if (ask_kernel && read_lengths(&lengths))
		return -1;
	op_vec_each(symbol, &table.symbols)
		if (add(listing, symbol->address, sure_length(&table, symbol, &lengths),
			op_kallsyms_string(&table, symbol->name)))
			return -1;
	return 0;
}

/* Whether code was added to a range at or before a time, by the records that still wait. */
static bool added_later(const struct op_queue *changes, uint64_t start, uint64_t size,
			uint64_t time)
{
	op_vec_each(queued, &changes->waiting) {
		const struct op_record *record = &queued->record;

		if (record->type == OP_RECORD_CODE_ADDED && record->time <= time &&
		    (record->map.start - start < size ||
		     start - record->map.start < record->map.size))
			return true;
	}
	return false;
}

int op_generated_adopt(struct op_generated *generated, const struct op_generated *listing,
		       const struct op_queue *queue)
{
	OP_GUARD(op_queue_free) struct op_queue changes = { 0 };

	op_vec_each(queued, &queue->waiting)
		if (op_record_is_kernel_code(&queued->record) &&
		    op_vec_push(&changes.waiting, (struct op_queued){ .record = queued->record }))
			return -1;
	op_vec_each(queued, &changes.waiting) {
		const struct op_map_record *code = &queued->record.map;

		if (queued->record.type == OP_RECORD_CODE_REMOVED &&
		    !added_later(&changes, code->start, code->size, queued->record.time) &&
		    add(generated, code->start, code->size, code->path))
			return -1;
	}
	op_vec_each(code, &listing->all)
		if (!added_later(&changes, code->start, code->size, UINT64_MAX) &&
		    add(generated, code->start, code->size, code->name))
			return -1;
	return 0;
}

void op_generated_free(struct op_generated *generated)
{
	op_vec_each(code, &generated->all)
		free(code->name);
	op_vec_free(&generated->all);
}
