// SPDX-License-Identifier: GPL-2.0-or-later
/* A binary, compiled into an unwind table, by which made-up stacks are then walked. */
#include "libop/base/random.h"
#include "libop/unwind/table.h"
#include "libop/unwind/walker.h"
#include "tests/fuzz/surroundings.h"

#define CODE UINT64_C(0x400000)
#define STACK UINT64_C(0x7ffe00000000)

enum {
	MAX_CELLS = 1 << 14,
	MAX_WALKS = 64,
	MAX_FRAMES = 16,
	STACK_WORDS = 256,
};

struct table {
	union op_cell *cells;
	uint32_t rows;
};

static int find_code(void *context, uint64_t address, struct op_code *code)
{
	const struct table *table = context;

	*code = (struct op_code){ .obstacle = OP_STACK_UNREADABLE };
	if (address - CODE < UINT32_MAX)
		*code = (struct op_code){ .rule = *op_table_find(table->cells, table->rows,
								 address - CODE) };
	return 0;
}

/* An address of code or on the stack, and now and then neither. */
static uint64_t invent_word(const struct table *table, struct op_random *random)
{
	uint64_t choice = op_random_next(random), rest = choice >> 8;

	if (choice % 8 < 4)
		return CODE + table->cells[rest % table->rows].row.offset + 1;
	return choice % 8 < 7 ? STACK + rest % STACK_WORDS * 8 : rest;
}

static void walk(struct table *table)
{
	static struct op_frames frames;
	struct op_random random = { 1 };
	uint64_t copy[STACK_WORDS];

	for (size_t i = 0; i < STACK_WORDS; i++)
		copy[i] = invent_word(table, &random);
	for (uint32_t i = 0; i < MAX_WALKS; i++) {
		uint32_t row = (uint32_t)((uint64_t)i * table->rows / MAX_WALKS);
		struct op_user_stack stack = {
			.method = OP_UNWIND_BPF + i % 3,
			.walk = { .pc = CODE + table->cells[row].row.offset,
				  .known = i % 4 ? OP_ALL_REGISTERS : 1U << OP_REG_SP,
				  .exact = true },
			.copy = (const uint8_t *)copy,
			.copy_start = STACK,
			.copy_size = i % 5 ? sizeof(copy) : i,
			.chain = copy,
			.chain_length = i % 8,
			.chain_end = OP_STACK_FRAME_POINTERS,
		};

		for (size_t r = 0; r < OP_REGISTERS; r++)
			stack.walk.registers[r] = STACK + op_random_next(&random) % 32 * 8;
		FUZZ_CHECK(!op_walk_stack(&stack, MAX_FRAMES, find_code, table, &frames));
		FUZZ_CHECK(frames.len && frames.len <= MAX_FRAMES && frames.end);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_GUARD(op_draft_free) struct op_draft draft = { 0 };
	op_auto_close int fd = fuzz_file(data, size);

	if (op_draft_compile(&draft, fd, MAX_CELLS, (struct op_meanwhile){ 0 }))
		return 0;
	size_t count = op_draft_cells(&draft);
	op_auto_free union op_cell *cells = malloc(count * sizeof(*cells));
	struct table table = { cells, (uint32_t)draft.rows.len };

	FUZZ_CHECK(cells && table.rows && count <= MAX_CELLS);
	op_draft_write(&draft, cells);
	/* The BPF program relies on these. */
	for (uint32_t i = 0; i < table.rows; i++) {
		const struct op_row *row = &cells[i].row;

		FUZZ_CHECK(i ? row->offset > cells[i - 1].row.offset : row->offset == 0);
		FUZZ_CHECK(row->rule >= table.rows && row->rule + OP_RULE_CELLS <= count);
	}
	walk(&table);
	return 0;
}
