// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/mini_debug.h"

#include "libop/image/unpack.h"

enum {
	LIMIT = 128 << 20 /* on the contents, and on the decoder's own memory */
};

/* Returns what is wrong, or NULL. */
static const char *unpack(struct op_cursor packed, struct op_buf *into)
{
	switch (op_unpack_xz(packed, LIMIT, into)) {
	case 0:
		return NULL;
	case EFBIG:
		return "they need more than 128 MiB";
	case ENOMEM:
		return "there is no memory for them";
	case ENOSYS:
		return "Oprism was built without liblzma";
	default:
		return "they are damaged";
	}
}

void op_mini_debug_open(struct op_binary *binary)
{
	op_auto_buf struct op_buf contents = { 0 };
	uint64_t address;
	struct op_cursor packed = op_elf_contents(&binary->file, ".gnu_debugdata", &address);

	if (!packed.left)
		return;
	const char *problem = unpack(packed, &contents);

	if (!problem && !op_elf_adopt(&binary->mini, &contents))
		problem = "they are not an ELF file";
	if (problem)
		op_warn("warning: the symbols in .gnu_debugdata of %s are left out, as %s.",
			binary->recorded_path, problem);
}
