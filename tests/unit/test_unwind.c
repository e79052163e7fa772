// SPDX-License-Identifier: GPL-2.0-or-later
/* CFI to rules, the room for tables, and walks over made-up stacks. */
#include <elf.h>
#include <sys/mman.h>

#include "daemon/source/bpf.h"
#include "libop/unwind/cfi.h"
#include "libop/unwind/layout.h"
#include "libop/unwind/tables.h"
#include "libop/unwind/walker.h"
#include "tests/unit/harness.h"

#define OURSELVES "/proc/self/exe"
#define BYTES(text) op_cursor_over(text, sizeof(text) - 1)

enum {
	START = 0x1000,
	SIZE = 64
};

static struct op_rule rules[SIZE]; /* for each byte of the function */

static bool take_rule(void *context, uint64_t address, const struct op_rule *rule)
{
	uint64_t *next = context;

	require(address >= *next && address < START + SIZE);
	*next = address + 1;
	while (address < START + SIZE)
		rules[address++ - START] = *rule;
	return true;
}

/* With x86-64's CIE, but for this machine's stack pointer. */
static void run_cfi(struct op_cursor instructions)
{
	static const uint8_t initial[] = { 0x0c, OP_REG_SP, 8, 0x80 + OP_REG_RETURN, 1 };
	struct op_eh_section section = { instructions.at, instructions.left, .pointer_size = 8 };
	struct op_fde fde = { START,
			      START + SIZE,
			      instructions,
			      { 1, -8, OP_REG_RETURN,
				.instructions = op_cursor_over(initial, sizeof(initial)) } };
	uint64_t next = START;

	require(op_cfi_run(&section, &fde, take_rule, &next) && next > START);
}

TEST(a_remembered_state_comes_back_with_its_cfa)
{
	run_cfi(BYTES("\x41\x0e\x10\x44\x0a\x0e\x08\x41\x0b"));
	assert_int_equal(rules[0].cfa_offset, 8);
	assert_int_equal(rules[4].cfa_offset, 16);
	assert_int_equal(rules[5].cfa_offset, 8);
	assert_int_equal(rules[SIZE - 1].cfa_offset, 16);
	assert_int_equal(rules[6].offset[OP_SAVED_RETURN], -8);
}

TEST(expressions_are_understood_or_refused)
{
	run_cfi(BYTES("\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x39\x2a\x33\x24\x22" /* a PLT */
		      "\x41\x0f\x05\x77\x10\x06\x23\x08"		     /* [r7 + 16] + 8 */
		      "\x41\x0f\x04\x77\x10\x06\x06"			     /* [[r7 + 16]] */
		      "\x41\x0c\x07\x08\x41\x3f"));			     /* unknown */
	assert_true(rules[0].kind == OP_RULE_PLT && rules[0].operand == 9);
	assert_true(rules[1].kind == OP_RULE_INDIRECT && rules[1].cfa_offset == 16 &&
		    rules[1].operand == 8);
	assert_int_equal(rules[2].kind, OP_RULE_UNSUPPORTED);
	assert_int_equal(rules[3].kind, OP_RULE_PLAIN);
	assert_int_equal(rules[4].kind, OP_RULE_UNSUPPORTED);
}

TEST(any_instructions_give_rising_rows)
{
	for (int round = 0; round < 20000; round++) {
		size_t size = below(40);
		op_auto_free uint8_t *bytes = malloc(size + !size);

		require(bytes);
		for (size_t i = 0; i < size; i++)
			bytes[i] = (uint8_t)below(below(2) ? 0x18 : 0x100);
		run_cfi(op_cursor_over(bytes, size));
	}
}

static void check_table(const union op_cell *cells, const struct op_table *table)
{
	cells += table->first;
	require(table->rows && cells[0].row.offset == 0);
	for (uint32_t i = 0; i < table->rows; i++) {
		require(!i || cells[i].row.offset > cells[i - 1].row.offset);
		require(cells[i].row.rule >= table->rows &&
			cells[i].row.rule + OP_RULE_CELLS <= table->cells);
	}
}

TEST(a_damaged_binary_gives_a_sound_table)
{
	op_auto_close int self = open(OURSELVES, O_RDONLY | O_CLOEXEC), fd = memfd_create("", 0);
	op_auto_buf struct op_buf bytes = { 0 };
	struct op_layout layout;
	Elf64_Ehdr elf;

	require(op_layout_read(&layout, self) && !op_read_at(self, &elf, sizeof(elf), 0) &&
		!op_read_rest(self, 1 << 28, &bytes) && !op_write_all(fd, bytes.data, bytes.len));
	const struct op_extent parts[] = { layout.eh_frame,
					   { .size = 1024 },
					   { .offset = elf.e_shoff, .size = elf.e_shnum * 64UL } };

	for (int round = 0; round < 300; round++) {
		OP_GUARD(op_tables_free) struct op_tables tables = { .memory.capacity = 1 << 20 };
		const struct op_extent *part = &parts[round % 3];

		for (int i = 0; i < 20; i++)
			require(pwrite(fd, &(uint8_t){ (uint8_t)any_number() }, 1,
				       (off_t)(part->offset + below(part->size))) == 1);
		const struct op_table *table = op_tables_load(&tables, 1, fd, 0);

		require(table);
		if (table->cells)
			check_table(tables.memory.cells, table);
		require(pwrite(fd, bytes.data + part->offset, part->size, (off_t)part->offset) > 0);
	}
}

TEST(the_table_used_longest_ago_makes_room)
{
	op_auto_close int fd = open(OURSELVES, O_RDONLY | O_CLOEXEC);
	op_auto_free struct op_bpf_space *spaces = calloc(OP_BPF_SPACES, sizeof(*spaces));
	OP_GUARD(op_draft_free) struct op_draft draft = { 0 };

	require(spaces && !op_draft_compile(&draft, fd, 1 << 20, (struct op_meanwhile){ 0 }));
	size_t size = op_draft_cells(&draft);
	OP_GUARD(op_tables_free)
	struct op_tables tables = { .memory = { .capacity = size * 7 / 2, .spaces = spaces } };

	for (uint64_t key = 1; key <= 3; key++)
		require(op_tables_load(&tables, key, fd, OP_SECOND)->cells == size);
	spaces[7].serial = 9;
	/* All three are in use, so the fourth must wait, and is not compiled again meanwhile. */
	require(!op_tables_load(&tables, 4, fd, 2 * OP_SECOND)->cells && spaces[7].serial == 9);
	require(op_tables_find(&tables, 4, 3 * OP_SECOND));
	require(!op_tables_find(&tables, 4, 9 * OP_SECOND) &&
		op_tables_find(&tables, 3, 9 * OP_SECOND));

	require(op_tables_load(&tables, 4, fd, 10 * OP_SECOND)->cells == size);
	require(!op_tables_find(&tables, 1, 10 * OP_SECOND) && !spaces[7].serial);
	const struct op_table *moved = op_tables_find(&tables, 3, 10 * OP_SECOND);

	require(moved && moved->first == 0);
	check_table(tables.memory.cells, moved);
}

TEST(a_table_compiled_among_others_is_the_same)
{
	op_auto_close int fd = open(OURSELVES, O_RDONLY | O_CLOEXEC);
	OP_GUARD(op_draft_free) struct op_draft draft = { 0 };

	require(!op_draft_compile(&draft, fd, 1 << 20, (struct op_meanwhile){ 0 }));
	size_t size = op_draft_cells(&draft), rows = draft.rows.len;
	op_auto_free union op_cell *expected = calloc(size, sizeof(*expected));
	/* The second table runs out of room at once, in its rows, in its rules, or not at all. */
	const size_t spares[] = { 0, 1, rows / 2, rows - 1, rows, size - 1, size };

	require(expected);
	op_draft_write(&draft, expected);
	for (size_t i = 0; i < OP_COUNT(spares); i++) {
		OP_GUARD(op_tables_free)
		struct op_tables tables = { .memory.capacity = size + spares[i] };
		OP_GUARD(op_tables_free)
		struct op_tables small = { .memory.capacity = spares[i] + 1 };

		require(op_tables_load(&tables, 1, fd, OP_SECOND)->cells == size);
		require(op_tables_load(&tables, 2, fd, OP_SECOND)->cells ==
			(spares[i] == size ? size : 0));
		for (uint64_t key = 2; key <= 4; key++) {
			uint64_t time = key * 10 * OP_SECOND;
			const struct op_table *table =
				op_tables_find(&tables, key, time)
					?: op_tables_load(&tables, key, fd, time);

			require(table->cells == size && table->rows == rows);
			require(memcmp(tables.memory.cells + table->first, expected,
				       size * sizeof(*expected)) == 0);
		}
		/* One that can never fit is not tried again. */
		require(op_tables_load(&small, 1, fd, 0)->cells ==
			(spares[i] + 1 >= size ? size : 0));
		require(op_tables_find(&small, 1, 100 * OP_SECOND));
	}
}

/* The code at N * 0x100 has a frame of N words, which is in the chain if N is even. */
static int made_up_code(void *context, uint64_t address, struct op_code *code)
{
	int32_t words = (int32_t)(address / 0x100 % 64);

	(void)context;
	*code = (struct op_code){ .rule = { 8 * words,
					    { -8 },
					    .kind = words ? OP_RULE_PLAIN : OP_RULE_ROOT,
					    .cfa_register = OP_REG_SP,
					    .place = { OP_AT_CFA } } };
	if (words && words % 2 == 0) {
		code->rule.cfa_register = OP_REG_FP;
		code->rule.cfa_offset = 16;
		code->rule.place[OP_SAVED_FP] = OP_AT_CFA;
		code->rule.offset[OP_SAVED_FP] = -16;
	}
	return 0;
}

/* However much of a stack is copied, what comes out is its beginning, and whole only if it is. */
TEST(a_walk_never_skips_or_invents_a_frame)
{
	enum {
		DEPTH = 12,
		BASE = 0x700000
	};
	unsigned spliced = 0;

	for (int round = 0; round < 5000; round++) {
		uint64_t words[DEPTH * 64], pcs[DEPTH + 1], chain[DEPTH], *link, at = 0;
		struct op_user_stack stack = { OP_UNWIND_COPY, .copy = (uint8_t *)words,
					       .copy_start = BASE, .chain = chain,
					       .chain_end = OP_STACK_FRAME_POINTERS };
		struct op_frames frames;

		for (int i = 0; i < DEPTH; i++)
			pcs[i] = 0x100 * (2 + 2 * below(30) + !below(8)) + 0x10;
		pcs[DEPTH] = 0x10;
		for (size_t i = 0; i < OP_COUNT(words); i++)
			words[i] = 0x310;
		stack.walk = (struct op_walk){ pcs[0], .known = OP_ALL_REGISTERS, .exact = true };
		stack.walk.registers[OP_REG_SP] = BASE;
		link = (uint64_t *)&stack.walk.registers[OP_REG_FP];
		for (int i = 0; i < DEPTH; i++) {
			at += pcs[i] / 0x100;
			words[at - 1] = pcs[i + 1];
			if (pcs[i] / 0x100 % 2)
				continue;
			*link = BASE + 8 * (at - 2);
			link = &words[at - 2];
			*link = 0;
			chain[stack.chain_length++] = pcs[i + 1];
		}
		stack.copy_size = 8 * below(at + 1);
		require(!op_walk_stack(&stack, 100, made_up_code, NULL, &frames));
		for (unsigned i = 0; i < frames.len; i++)
			require(i <= DEPTH && (frames.at[i] & OP_WALKED_ADDRESS) == pcs[i]);
		require((frames.end == OP_STACK_ROOT) == (frames.len == DEPTH + 1));
		spliced += frames.end == OP_STACK_ROOT && stack.copy_size < 8 * at;
	}
	assert_true(spliced > 1000);
}

static bool takes_bpf(const char *release, const char *version)
{
	struct utsname system;
	struct op_error error;

	op_copy_text(system.release, sizeof(system.release), release);
	op_copy_text(system.version, sizeof(system.version), version);
	return !op_bpf_check_kernel(&system, &error);
}

TEST(kernels_that_can_freeze_get_no_bpf)
{
	assert_true(takes_bpf("6.1.0-41-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.158-1 (2025)"));
	assert_false(takes_bpf("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023)"));
	assert_false(takes_bpf("6.1.35", "#1") || takes_bpf("6.2.16-generic", "#1") ||
		     takes_bpf("6.3.9", "#1") || takes_bpf("5.15.120", "#1") || takes_bpf("", ""));
	assert_true(takes_bpf("6.1.36", "#1") && takes_bpf("6.3.10", "#1") &&
		    takes_bpf("6.12.48+deb12-amd64", "#1 Debian 6.12.48-1~bpo12+1") &&
		    takes_bpf("7.0-rc1", "#1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_remembered_state_comes_back_with_its_cfa),
		IN_SCRATCH(expressions_are_understood_or_refused),
		IN_SCRATCH(any_instructions_give_rising_rows),
		IN_SCRATCH(a_damaged_binary_gives_a_sound_table),
		IN_SCRATCH(the_table_used_longest_ago_makes_room),
		IN_SCRATCH(a_table_compiled_among_others_is_the_same),
		IN_SCRATCH(a_walk_never_skips_or_invents_a_frame),
		IN_SCRATCH(kernels_that_can_freeze_get_no_bpf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
