// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/unpack.h"

#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>
#include <zstd.h>

#include "config.h"

enum {
	STEP = 256 << 10,
	EITHER_HEADER = 32,
};

#ifdef HAVE_LIBLZMA
#include <lzma.h>

int op_unpack_xz(struct op_cursor packed, size_t limit, struct op_buf *into)
{
	OP_GUARD(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, limit, 0);

	stream.next_in = packed.at;
	stream.avail_in = packed.left;
	while (result == LZMA_OK && into->len < limit) {
		stream.next_out = op_buf_reserve(into, STEP);
		if (!stream.next_out)
			return ENOMEM;
		stream.avail_out = STEP;
		result = lzma_code(&stream, LZMA_FINISH);
		into->len += STEP - stream.avail_out;
	}
	if (result == LZMA_OK || result == LZMA_MEMLIMIT_ERROR)
		return EFBIG;
	return result == LZMA_STREAM_END ? 0 : result == LZMA_MEM_ERROR ? ENOMEM : EBADMSG;
}
#else
int op_unpack_xz(struct op_cursor packed, size_t limit, struct op_buf *into)
{
	(void)packed, (void)limit, (void)into;
	return ENOSYS;
}
#endif

static void free_context(ZSTD_DCtx **context)
{
	ZSTD_freeDCtx(*context);
}

int op_unpack_zstd(struct op_cursor packed, size_t limit, struct op_buf *into)
{
	OP_GUARD(free_context) ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer in = { packed.at, packed.left, 0 };

	while (into->len < limit) {
		ZSTD_outBuffer out = { op_buf_reserve(into, STEP), STEP, 0 };

		if (!context || !out.dst)
			return ENOMEM;
		size_t wanted = ZSTD_decompressStream(context, &out, &in);

		if (ZSTD_isError(wanted))
			return EBADMSG;
		into->len += out.pos;
		if (in.pos == in.size && (!wanted || out.pos < out.size))
			return wanted ? EBADMSG : 0;
	}
	return EFBIG;
}

int op_unpack_deflate(struct op_cursor packed, size_t limit, struct op_buf *into)
{
	OP_GUARD(inflateEnd) z_stream stream = { .next_in = packed.at };
	int result = inflateInit2(&stream, MAX_WBITS + EITHER_HEADER);

	stream.avail_in = (uInt)OP_MIN(packed.left, UINT_MAX);
	while (result == Z_OK && into->len < limit) {
		stream.next_out = op_buf_reserve(into, STEP);
		if (!stream.next_out)
			return ENOMEM;
		stream.avail_out = STEP;
		result = inflate(&stream, Z_NO_FLUSH);
		into->len += STEP - stream.avail_out;
	}
	if (result == Z_OK)
		return EFBIG;
	return result == Z_STREAM_END ? 0 : result == Z_MEM_ERROR ? ENOMEM : EBADMSG;
}
