// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/calls_writer/table_probe.h"

#include "libop/image/instructions.h"

enum {
	CALL_SIZE = 5,
	MAX_PREFIXES = 8,
};

bool op_symbol_walk_next(struct op_symbol_walk *walk)
{
	if (!walk->index) {
		Elf_Scn *section = op_elf_section(walk->elf, walk->section_type);
		GElf_Shdr header;

		if (!section || !gelf_getshdr(section, &header))
			return false;
		walk->data = elf_getdata(section, NULL);
		walk->strings = header.sh_link;
	}
	if (!walk->data || !gelf_getsym(walk->data, ++walk->index, &walk->symbol))
		return false;
	walk->name = elf_strptr(walk->elf->handle, walk->strings, walk->symbol.st_name) ?: "";
	return true;
}

uint64_t op_probe_fingerprint(const struct op_elf *elf)
{
	GElf_Phdr segment;
	uint64_t hash = 0;

	for (int i = 0; op_elf_segment(elf, i, &segment); i++)
		hash = opc_fingerprint(hash, &segment, sizeof(segment));
	for (int i = 0; op_elf_segment(elf, i, &segment); i++) {
		if (segment.p_type != PT_NOTE || !segment.p_memsz)
			continue;
		struct op_cursor notes = op_elf_loaded(elf, segment.p_vaddr);

		hash = opc_fingerprint(hash, notes.at, OP_MIN(notes.left, segment.p_filesz));
	}
	return hash;
}

bool op_probe_imports(const struct op_elf *elf, const char *name)
{
	struct op_symbol_walk walk = { .elf = elf, .section_type = SHT_DYNSYM };

	while (op_symbol_walk_next(&walk))
		if (walk.symbol.st_shndx == SHN_UNDEF && strcmp(walk.name, name) == 0)
			return true;
	return false;
}

unsigned op_probe_coverage(const struct op_elf *elf)
{
	unsigned coverage = op_probe_imports(elf, "__cyg_profile_func_enter") ? OP_COVER_CYG : 0;

	if (op_elf_machine(elf) != EM_X86_64)
		return coverage;
	if (op_probe_imports(elf, "mcount") || op_probe_imports(elf, "_mcount"))
		coverage |= OP_COVER_MCOUNT;
	if (op_probe_imports(elf, "__fentry__"))
		coverage |= OP_COVER_FENTRY;
	if (op_elf_named_section(elf, "__patchable_function_entries") ||
	    (op_elf_named_section(elf, "__mcount_loc") && !coverage))
		coverage |= OP_COVER_PATCHABLE;
	return coverage;
}

bool op_probe_jump(const struct op_elf *elf, uint64_t start, struct opc_patch *patch)
{
	struct op_cursor code = op_elf_loaded(elf, start), in = code;

	op_skip_landing_pad(&in, EM_X86_64);
	if (op_skip_bytes(&in, "\x41\xbb")) /* mold's */
		op_cursor_take(&in, 4);
	op_skip_bytes(&in, "\xf2");
	*patch = (struct opc_patch){ .address = start + (code.left - in.left),
				     .size = 6,
				     .is_jump = true };
	return op_elf_machine(elf) == EM_X86_64 && op_skip_bytes(&in, "\xff\x25") &&
	       op_cursor_take(&in, 4);
}

/* The forms that compilers use: 90, and 0f 1f with an operand, after any prefixes. */
static bool skip_nop(struct op_cursor *in)
{
	for (int i = 0; i < MAX_PREFIXES; i++)
		if (!op_skip_bytes(in, "\x66") && !op_skip_bytes(in, "\x2e"))
			break;
	if (op_skip_bytes(in, "\x90"))
		return true;
	if (!op_skip_bytes(in, "\x0f\x1f"))
		return false;
	uint64_t operand = op_cursor_le(in, 1);

	op_cursor_take(in, (operand & 4 ? 1 : 0) + (operand & 0x80 ? 4 : operand & 0x40 ? 1 : 0));
	return !(operand & ~0xc4U) && operand < 0xc0 && !in->failed;
}

bool op_probe_nops(const struct op_elf *elf, uint64_t start, struct opc_patch *patch)
{
	struct op_cursor in = op_elf_loaded(elf, start);

	*patch = (struct opc_patch){ .address = start + op_skip_landing_pad(&in, EM_X86_64) };
	for (size_t left = in.left; patch->size < CALL_SIZE; patch->size = left - in.left)
		if (!skip_nop(&in))
			return false;
	return true;
}
