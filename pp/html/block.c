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
	LINES = 64,
	MAX_PIECE = 1 << 30,
	TEXT_LEVEL = 4,
};

struct block {
	FILE *page;
	z_stream stream;
	uint8_t packed[LINES * LINE_BYTES];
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

/* Only a full buffer or the last one is printed, so padding comes only at the end. */
static void print_packed(struct block *block)
{
	size_t size = sizeof(block->packed) - block->stream.avail_out;

	for (size_t at = 0; at < size; at += LINE_BYTES)
		print_line(block->page, block->packed + at, OP_MIN(size - at, (size_t)LINE_BYTES));
	block->stream.next_out = block->packed;
	block->stream.avail_out = sizeof(block->packed);
}

static ssize_t write_block(void *cookie, const char *bytes, size_t size)
{
	struct block *block = cookie;

	for (size_t done = 0; done < size;) {
		block->stream.next_in = (const Bytef *)bytes + done;
		block->stream.avail_in = (uInt)OP_MIN(size - done, (size_t)MAX_PIECE);
		if (deflate(&block->stream, Z_NO_FLUSH) != Z_OK)
			return 0;
		done = (size_t)((const char *)block->stream.next_in - bytes);
		if (!block->stream.avail_out)
			print_packed(block);
	}
	return (ssize_t)size;
}

static int close_block(void *cookie)
{
	struct block *block = cookie;
	int status;

	do {
		status = deflate(&block->stream, Z_FINISH);
		print_packed(block);
	} while (status == Z_OK);
	fputs("</script>\n", block->page);
	deflateEnd(&block->stream);
	free(block);
	return status == Z_STREAM_END ? 0 : EOF;
}

FILE *pp_block_open(FILE *page, const char *id, bool text)
{
	static const cookie_io_functions_t functions = { .write = write_block,
							 .close = close_block };
	struct block *block = calloc(1, sizeof(*block));

	/* Columns of numbers have runs, but few repeats that would repay the search for them. */
	if (!block || deflateInit2(&block->stream, TEXT_LEVEL, Z_DEFLATED, MAX_WBITS, MAX_MEM_LEVEL,
				   text ? Z_DEFAULT_STRATEGY : Z_RLE) != Z_OK) {
		free(block);
		return NULL;
	}
	block->page = page;
	block->stream.next_out = block->packed;
	block->stream.avail_out = sizeof(block->packed);
	FILE *stream = fopencookie(block, "w", functions);

	if (!stream) {
		deflateEnd(&block->stream);
		free(block);
		return NULL;
	}
	fprintf(page, "<script type=\"text/plain\" id=\"%s\">\n", id);
	return stream;
}
