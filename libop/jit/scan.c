// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/jit/scan.h"

#include <ctype.h>

#include "libop/base/cursor.h"
#include "libop/base/file.h"

enum {
	MAGIC = 0x4a695444,
	HEADER_SIZE = 32, /* before the flags, which early writers left out */
	FLAG_CYCLES = 1,
	PREFIX_SIZE = 16,
	LONGEST_HEAD = 2 * OP_MAX_JIT_NAME, /* what is read of a record or line */
	MAX_LOADS = 1 << 19,
};

enum record_type {
	CODE_LOAD,
	CODE_MOVE,
};

/* The bytes from an offset on: at least LONGEST_HEAD, unless the file ends or fails. */
static struct op_cursor bytes_at(struct op_jit_scan *scan, uint64_t offset)
{
	uint64_t left = scan->size - offset;

	if (offset < scan->window_at ||
	    offset + OP_MIN(left, LONGEST_HEAD) > scan->window_at + scan->window_size) {
		scan->window_at = offset;
		scan->window_size = OP_MIN(left, OP_JIT_WINDOW);
		scan->effort += scan->window_size;
		if (op_read_at(scan->fd, scan->window, scan->window_size, offset))
			scan->window_size = 0;
	}
	offset -= scan->window_at;
	return op_cursor_over(scan->window + offset, scan->window_size - offset);
}

static const char *take_name(struct op_jit_scan *scan, struct op_cursor in)
{
	size_t size = OP_MIN(in.left, OP_MAX_JIT_NAME);

	if (size)
		memcpy(scan->name, in.at, size);
	scan->name[size] = '\0';
	return scan->name;
}

static void skip_blanks(struct op_cursor *in)
{
	while (in->left && isblank(*in->at))
		op_cursor_take(in, 1);
}

/* A number, with or without "0x", and the blanks after it. */
static uint64_t take_hex(struct op_cursor *in)
{
	uint64_t value = 0;
	unsigned digits = 0;

	if (in->left > 2 && in->at[0] == '0' && tolower(in->at[1]) == 'x')
		op_cursor_take(in, 2);
	for (; in->left && isxdigit(*in->at) && !(value >> 60); digits++) {
		int digit = tolower(*op_cursor_take(in, 1));

		value = value << 4 | (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	if (!digits || !in->left || !isblank(*in->at))
		op_cursor_fail(in);
	skip_blanks(in);
	return value;
}

/* "START SIZE NAME" */
static enum op_jit_step next_line(struct op_jit_scan *scan, struct op_jit_entry *entry)
{
	struct op_cursor in = bytes_at(scan, scan->at);
	const uint8_t *newline = in.left ? memchr(in.at, '\n', in.left) : NULL;
	bool last = scan->at + in.left == scan->size, rest_of_line = scan->in_long_line;

	if (!in.left || (!newline && last && !scan->finished))
		return OP_JIT_TORN;
	if (newline)
		in.left = (size_t)(newline - in.at);
	scan->at += in.left + !!newline;
	scan->in_long_line = !newline;
	if (in.left && in.at[in.left - 1] == '\r')
		in.left--;
	skip_blanks(&in);
	entry->address = take_hex(&in);
	entry->size = take_hex(&in);
	entry->name = take_name(scan, in);
	return rest_of_line || !*entry->name ? OP_JIT_OTHER : OP_JIT_ENTRY;
}

static enum op_jit_step read_header(struct op_jit_scan *scan)
{
	struct op_cursor in = bytes_at(scan, 0);
	uint32_t magic = op_cursor_u32(&in);

	op_cursor_u32(&in); /* writers disagree on the version, but not on the layout */
	uint32_t size = op_cursor_u32(&in);

	op_cursor_take(&in, HEADER_SIZE - 3 * sizeof(uint32_t));
	if (in.failed)
		return OP_JIT_TORN;
	if (magic != MAGIC || size < HEADER_SIZE)
		return OP_JIT_DAMAGED;
	if (size > scan->size)
		return OP_JIT_TORN;
	scan->counts_cycles = size > HEADER_SIZE && (op_cursor_u64(&in) & FLAG_CYCLES);
	scan->at = size;
	return OP_JIT_OTHER;
}

/* `in` follows the record's prefix. Returns the function's index. */
static uint64_t read_load(struct op_jit_scan *scan, struct op_cursor *in,
			  struct op_jit_entry *entry)
{
	op_cursor_take(in, 16); /* the process, the thread, and the address once more */
	entry->address = op_cursor_u64(in);
	entry->size = op_cursor_u64(in);
	uint64_t index = op_cursor_u64(in);

	entry->name = take_name(scan, *in);
	return index;
}

static void remember_load(struct op_jit_scan *scan, uint64_t index, uint64_t offset)
{
	struct op_map_slot *slot = scan->loads.len < MAX_LOADS ? op_map_put(&scan->loads, index)
							       : op_map_find(&scan->loads, index);

	if (slot)
		slot->number = offset;
}

static void read_move(struct op_jit_scan *scan, struct op_cursor *in, struct op_jit_entry *entry)
{
	op_cursor_take(in, 24); /* the process, the thread, the new address and the old */
	entry->address = op_cursor_u64(in);
	entry->size = op_cursor_u64(in);
	const struct op_map_slot *load = op_map_find(&scan->loads, op_cursor_u64(in));
	uint8_t head[LONGEST_HEAD];
	struct op_jit_entry original = { .name = "" };

	if (load) {
		struct op_cursor record =
			op_cursor_over(head, OP_MIN(sizeof(head), scan->size - load->number));

		scan->effort += sizeof(head);
		if (!op_read_at(scan->fd, head, record.left, load->number) &&
		    op_cursor_take(&record, PREFIX_SIZE))
			read_load(scan, &record, &original);
	}
	entry->name = original.name;
}

static enum op_jit_step next_record(struct op_jit_scan *scan, struct op_jit_entry *entry)
{
	uint64_t start = scan->at;
	struct op_cursor in = bytes_at(scan, start);
	uint32_t type = op_cursor_u32(&in), size = op_cursor_u32(&in);

	entry->stamp = op_cursor_u64(&in);
	/* Zeros are room that a writer has reserved. */
	if (!in.failed && !type && !size)
		return OP_JIT_END;
	if (in.failed || size > scan->size - start)
		return OP_JIT_TORN;
	if (size < PREFIX_SIZE)
		return OP_JIT_DAMAGED;
	in.left = OP_MIN(in.left, size - PREFIX_SIZE);
	scan->at += size;
	if (type == CODE_LOAD) {
		uint64_t index = read_load(scan, &in, entry);

		if (scan->has_moves)
			remember_load(scan, index, start);
	} else if (type != CODE_MOVE) {
		return OP_JIT_OTHER;
	} else if (scan->has_moves) {
		read_move(scan, &in, entry);
	} else {
		/* Few runtimes move code, so only the first move makes it worth an index. */
		scan->has_moves = true;
		scan->at = 0;
		return OP_JIT_OTHER;
	}
	if (in.failed)
		return OP_JIT_DAMAGED;
	scan->last_stamp = entry->stamp;
	return OP_JIT_ENTRY;
}

enum op_jit_step op_jit_scan_next(struct op_jit_scan *scan, struct op_jit_entry *entry)
{
	*entry = (struct op_jit_entry){ .order = scan->at + 1 };
	if (scan->size > OP_MAX_JIT_FILE)
		return OP_JIT_TOO_LARGE;
	if (scan->at >= scan->size)
		return OP_JIT_END;
	if (!scan->dump)
		return next_line(scan, entry);
	return scan->at ? next_record(scan, entry) : read_header(scan);
}

void op_jit_scan_free(struct op_jit_scan *scan)
{
	op_map_free(&scan->loads);
}
