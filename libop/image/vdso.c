// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/vdso.h"

#include "libop/image/instructions.h"

/* Each decoder reads up to a jump, and gives its distance from the end of the instruction. */

static bool decode_x86(struct op_cursor *in, unsigned machine, uint64_t *distance)
{
	/* Some compilers set up a frame pointer, only to drop it again. */
	op_skip_bytes(in, machine == EM_386 ? "\x55\x89\xe5\x5d" : "\x55\x48\x89\xe5\x5d");
	unsigned size = op_skip_bytes(in, "\xe9") ? 4 : op_skip_bytes(in, "\xeb");

	if (size)
		*distance = op_signed_bits(op_cursor_le(in, size), 8 * size);
	return size;
}

static bool decode_arm64(struct op_cursor *in, uint64_t *distance)
{
	uint32_t instruction = op_cursor_u32(in);

	*distance = op_signed_bits(instruction & 0x3ffffff, 26) * 4 - 4;
	return instruction >> 26 == 5;
}

/* Where the function jumps if it does nothing else, or 0. */
static uint64_t jump_target(const struct op_elf *elf, const struct op_function *function)
{
	struct op_cursor rest = op_elf_loaded(elf, function->start);
	struct op_cursor in = op_cursor_part(&rest, function->end - function->start);
	unsigned machine = op_elf_machine(elf);
	uint64_t distance = 0;

	op_skip_landing_pad(&in, machine);
	bool jumps = machine == EM_AARCH64 ? decode_arm64(&in, &distance)
					   : (machine == EM_X86_64 || machine == EM_386) &&
						     decode_x86(&in, machine, &distance);

	return jumps && !in.failed ? function->end - in.left + distance : 0;
}

int op_vdso_name_bodies(struct op_symtab *table, const struct op_elf *elf)
{
	op_auto_map struct op_map names = { 0 }; /* by the body's address; NULL if it has several */

	op_vec_each(function, &table->functions) {
		uint64_t target = jump_target(elf, function);
		const struct op_function *body = op_symtab_find(table, target);

		if (!target || !body || body->name || body->start != target)
			continue;
		bool shared = op_map_find(&names, target);
		struct op_map_slot *slot = op_map_put(&names, target);

		if (!slot)
			return -1;
		slot->pointer = shared ? NULL : (void *)function->name;
	}
	op_vec_each(range, &table->ranges) {
		const char *name = op_map_pointer(&names, range->start);

		if (name && op_symtab_add(table, range->start, range->end - range->start, name))
			return -1;
	}
	op_symtab_finish(table);
	return 0;
}
