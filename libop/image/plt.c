// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/plt.h"

#include "libop/base/buf.h"
#include "libop/image/instructions.h"
#include "libop/image/relocations.h"

struct stub {
	uint64_t start, end, slot;
};

struct plt {
	unsigned machine;
	uint64_t got; /* what %ebx holds on i386 */
	OP_VEC(struct stub) stubs;
	struct op_map names; /* by slot */
};

static void plt_free(struct plt *plt)
{
	op_vec_free(&plt->stubs);
	op_map_free(&plt->names);
}

/* Each decoder reads a stub up to its jump, and returns the address of its slot, or 0. */

static uint64_t decode_x86(const struct plt *plt, struct op_cursor *in, uint64_t address)
{
	const uint8_t *start = in->at;
	bool wide = plt->machine == EM_X86_64;

	op_skip_landing_pad(in, plt->machine);
	/* mold passes the stub's number in %r11d or %ecx. */
	if (op_skip_bytes(in, wide ? "\x41\xbb" : "\xb9"))
		op_cursor_take(in, 4);
	op_skip_bytes(in, "\xf2"); /* bnd, from binutils before 2.40 */
	bool from_got = !wide && op_skip_bytes(in, "\xff\xa3");

	if (!from_got && !op_skip_bytes(in, "\xff\x25"))
		return 0;
	int32_t operand = (int32_t)op_cursor_u32(in);

	if (wide)
		return address + (uint64_t)(in->at - start) + (uint64_t)(int64_t)operand;
	return (uint32_t)((from_got ? plt->got : 0) + (uint32_t)operand);
}

static uint64_t decode_arm64(struct op_cursor *in, uint64_t address)
{
	address += op_skip_landing_pad(in, EM_AARCH64);
	uint32_t adrp = op_cursor_u32(in), ldr = op_cursor_u32(in);

	/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = op_signed_bits((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);

	return (address & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

/* Stubs differ in size, even within one section, so each aligned address is tried. */
static int find_stubs(struct plt *plt, struct op_cursor code, uint64_t address)
{
	bool arm64 = plt->machine == EM_AARCH64;
	size_t step = arm64 ? 4 : 8, longest = arm64 ? 24 : 16, first = plt->stubs.len;

	while (code.left) {
		struct op_cursor in = code;
		uint64_t slot = arm64 ? decode_arm64(&in, address) : decode_x86(plt, &in, address);
		struct stub stub = { address, address + OP_MIN(code.left, longest), slot };
		size_t used = step;

		if (slot && !in.failed) {
			struct stub *last =
				plt->stubs.len > first ? &plt->stubs.at[plt->stubs.len - 1] : NULL;

			if (last)
				last->end = OP_MIN(last->end, address);
			if (op_vec_push(&plt->stubs, stub) || !op_map_put(&plt->names, slot))
				return -1;
			used = (code.left - in.left + step - 1) / step * step;
		}
		op_cursor_take(&code, used);
		address += used;
	}
	return 0;
}

/* mold points %ebx elsewhere, which the first entry betrays: it takes the address of slot 1. */
static uint64_t i386_got(const struct op_elf *elf)
{
	uint64_t got = 0, address;
	struct op_cursor first = op_elf_contents(elf, ".plt", &address);

	if (!op_elf_contents(elf, ".got.plt", &got).left)
		op_elf_contents(elf, ".got", &got);
	op_skip_landing_pad(&first, EM_386);
	/* push %ecx; lea OFFSET(%ebx), %ecx */
	return op_skip_bytes(&first, "\x51\x8d\x8b") ? got + 4 - op_cursor_u32(&first) : got;
}

static void name_slots(struct plt *plt, const struct op_symtab *table, const struct op_elf *elf)
{
	for (struct op_relocations walk = { .elf = elf }; op_relocations_next(&walk);) {
		struct op_map_slot *slot = walk.kind == OP_RELOCATE_RELATIVE
						   ? NULL
						   : op_map_find(&plt->names, walk.address);

		if (slot && walk.kind == OP_RELOCATE_SYMBOL)
			slot->pointer = (void *)op_relocation_symbol(&walk);
		else if (slot)
			slot->pointer =
				(void *)op_symtab_indirect(table, op_relocation_target(&walk));
	}
}

static int add_stubs(const struct plt *plt, struct op_symtab *table)
{
	op_auto_buf struct op_buf label = { 0 };

	op_vec_each(stub, &plt->stubs) {
		const char *name = op_map_pointer(&plt->names, stub->slot);
		size_t length = name ? strnlen(name, OP_MAX_NAME) : 0;

		if (!length || length == OP_MAX_NAME)
			continue;
		label.len = 0;
		op_buf_put(&label, name, length);
		op_buf_put(&label, OP_PLT_SUFFIX, strlen(OP_PLT_SUFFIX));
		name = op_pool_string(&table->names, op_buf_text(&label));
		if (!name || label.failed ||
		    op_symtab_add(table, stub->start, stub->end - stub->start, name))
			return -1;
	}
	return 0;
}

int op_plt_add(struct op_symtab *table, const struct op_elf *elf)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	OP_GUARD(plt_free) struct plt plt = { .machine = op_elf_machine(elf) };

	if (plt.machine == EM_386)
		plt.got = i386_got(elf);
	else if (plt.machine != EM_X86_64 && plt.machine != EM_AARCH64)
		return 0;
	for (size_t i = 0; i < OP_COUNT(sections); i++) {
		uint64_t address = 0;
		struct op_cursor code = op_elf_contents(elf, sections[i], &address);

		if (find_stubs(&plt, code, address))
			return -1;
	}
	if (plt.stubs.len)
		name_slots(&plt, table, elf);
	return add_stubs(&plt, table);
}
