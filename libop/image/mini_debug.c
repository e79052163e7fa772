// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/mini_debug.h"

#include "config.h"
#include "libop/base/buf.h"

#ifdef HAVE_LIBLZMA
#include <lzma.h>

enum {
	LIMIT = 128 << 20, /* on the contents, and on the decoder's own memory */
	STEP = 256 << 10,
};

/* Returns what is wrong, or NULL. */
static const char *unpack(struct op_cursor packed, struct op_buf *into)
{
	OP_GUARD(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, LIMIT, 0);

	stream.next_in = packed.at;
	stream.avail_in = packed.left;
	while (result == LZMA_OK && into->len < LIMIT) {
		stream.next_out = op_buf_reserve(into, STEP);
		stream.avail_out = STEP;
		result = stream.next_out ? lzma_code(&stream, LZMA_FINISH) : LZMA_MEM_ERROR;
		into->len = stream.total_out;
	}
	if (result == LZMA_OK || result == LZMA_MEMLIMIT_ERROR)
		return "they need more than 128 MiB";
	if (result == LZMA_MEM_ERROR)
		return "there is no memory for them";
	return result == LZMA_STREAM_END ? NULL : "they are damaged";
}
#else
static const char *unpack(struct op_cursor packed, struct op_buf *into)
{
	(void)packed, (void)into;
	return "Oprism was built without liblzma";
}
#endif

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
