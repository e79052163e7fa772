// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/html/block.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "libop/base/util.h"

enum {
	LINE_BYTES = 720, /* 960 characters, as mail may break lines of 1,000 */
	ROOM = 1 << 16,
	MAX_PIECE = 1 << 30,
	TEXT_LEVEL = 4,
};

static void print_line(FILE *page, const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char line[LINE_BYTES / 3 * 4 + 1], *to = line;

	for (size_t i = 0; i < size; i += 3) {
		bool second = i + 1 < size, third = i + 2 < size;
		uint32_t bits = (uint32_t)bytes[i] << 16 | (second ? bytes[i + 1] << 8 : 0) |
				(third ? bytes[i + 2] : 0);

		*to++ = digits[bits >> 18];
		*to++ = digits[bits >> 12 & 63];
		*to++ = (char)(second ? digits[bits >> 6 & 63] : '=');
		*to++ = (char)(third ? digits[bits & 63] : '=');
	}
	*to++ = '\n';
	fwrite(line, 1, (size_t)(to - line), page);
}

void pp_block_print(const struct pp_block *block, const char *id, FILE *page)
{
	const struct op_buf *packed = &block->packed;

	fprintf(page, "<script type=\"text/plain\" id=\"%s\">\n", id);
	for (size_t at = 0; at < packed->len; at += LINE_BYTES)
		print_line(page, packed->data + at, OP_MIN(packed->len - at, (size_t)LINE_BYTES));
	fputs("</script>\n", page);
}

static int pack(struct pp_block *block, int flush)
{
	z_stream *stream = block->stream;

	stream->next_out = op_buf_reserve(&block->packed, ROOM);
	stream->avail_out = ROOM;
	if (!stream->next_out)
		return Z_MEM_ERROR;
	int status = deflate(stream, flush);

	block->packed.len += ROOM - stream->avail_out;
	return status;
}

static ssize_t take(void *cookie, const char *bytes, size_t size)
{
	struct pp_block *block = cookie;

	for (size_t done = 0; done < size;) {
		block->stream->next_in = (const Bytef *)bytes + done;
		block->stream->avail_in = (uInt)OP_MIN(size - done, (size_t)MAX_PIECE);
		if (pack(block, Z_NO_FLUSH) != Z_OK)
			return 0;
		done = (size_t)((const char *)block->stream->next_in - bytes);
	}
	return (ssize_t)size;
}

int pp_block_open(struct pp_block *block, bool text)
{
	block->stream = calloc(1, sizeof(*block->stream));
	/* Columns of numbers have runs, but few repeats that would repay the search for them. */
	if (!block->stream ||
	    deflateInit2(block->stream, TEXT_LEVEL, Z_DEFLATED, MAX_WBITS, MAX_MEM_LEVEL,
			 text ? Z_DEFAULT_STRATEGY : Z_RLE) != Z_OK)
		return -1;
	block->in = fopencookie(block, "w", (cookie_io_functions_t){ .write = take });
	return block->in ? 0 : -1;
}

int pp_block_close(struct pp_block *block)
{
	bool failed = ferror(block->in);
	int status = fclose(block->in) || failed ? Z_MEM_ERROR : Z_OK;

	block->in = NULL;
	while (status == Z_OK)
		status = pack(block, Z_FINISH);
	return status == Z_STREAM_END ? 0 : -1;
}

void pp_block_free(struct pp_block *block)
{
	if (block->in)
		fclose(block->in);
	if (block->stream)
		deflateEnd(block->stream);
	free(block->stream);
	op_buf_free(&block->packed);
}
