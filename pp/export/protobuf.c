// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/protobuf.h"

enum wire_type {
	VARINT = 0,
	LENGTH_FIRST = 2,
};

enum {
	BATCH = 64 << 10,
	GZIP_WINDOW = MAX_WBITS + 16, /* zlib's way to ask for a gzip header, which has no time */
	MEMORY_LEVEL = 8,
};

void pp_proto_number(struct op_buf *message, unsigned field, uint64_t number)
{
	if (!number)
		return;
	op_buf_varint(message, field << 3 | VARINT);
	op_buf_varint(message, number);
}

void pp_proto_bytes(struct op_buf *message, unsigned field, const void *bytes, size_t size)
{
	op_buf_varint(message, field << 3 | LENGTH_FIRST);
	op_buf_varint(message, size);
	if (size)
		op_buf_put(message, bytes, size);
}

void pp_proto_nest(struct op_buf *message, unsigned field, struct op_buf *inner)
{
	pp_proto_bytes(message, field, inner->data, inner->len);
	message->failed |= inner->failed;
	inner->len = 0;
}

static int pack(struct pp_proto_file *file, int flush)
{
	z_stream *stream = &file->stream;
	uint8_t packed[BATCH];

	if (file->message.failed || file->message.len > UINT_MAX ||
	    (!stream->state && deflateInit2(stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
					    MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK))
		return -1;
	stream->next_in = file->message.data;
	stream->avail_in = (uInt)file->message.len;
	do {
		stream->next_out = packed;
		stream->avail_out = sizeof(packed);
		deflate(stream, flush);
		fwrite(packed, 1, sizeof(packed) - stream->avail_out, file->out);
	} while (!stream->avail_out);
	stream->next_out = NULL;
	file->message.len = 0;
	return 0;
}

int pp_proto_drain(struct pp_proto_file *file)
{
	return file->message.len < BATCH && !file->message.failed ? 0 : pack(file, Z_NO_FLUSH);
}

int pp_proto_finish(struct pp_proto_file *file)
{
	return pack(file, Z_FINISH);
}

void pp_proto_free(struct pp_proto_file *file)
{
	if (file->stream.state)
		deflateEnd(&file->stream);
	op_buf_free(&file->message);
}
