// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/legacy/file.h"

#define MAGIC "DAE\n"
#define FOREIGN "it was written on another kind of machine. Convert it with opimport --abi."

enum {
	OLDEST_VERSION = 0x11,
	DESCRIPTOR_SIZE = 32,
	NODE_SIZE = 16,
	BUCKET_SIZE = 4,
	MAX_MHZ = 100000000,
};

static bool is_known(uint32_t version)
{
	return version >= OLDEST_VERSION && version <= OP_LEGACY_VERSION_1_0;
}

static uint64_t read_khz(struct op_cursor *in)
{
	uint64_t bits = op_cursor_u64(in);
	double mhz;

	memcpy(&mhz, &bits, sizeof(mhz));
	return mhz > 0 && mhz < MAX_MHZ ? (uint64_t)(mhz * 1000 + 0.5) : 0;
}

/* Finds the nodes that are in use, if the table fills the rest of the file exactly. */
static bool read_table(struct op_cursor in, size_t header_size, struct op_cursor *nodes)
{
	op_cursor_take(&in, header_size);
	struct op_cursor descriptor = op_cursor_part(&in, DESCRIPTOR_SIZE);
	uint64_t capacity = op_cursor_u32(&descriptor), used = op_cursor_u32(&descriptor);

	if (!used || used > capacity || in.left != capacity * (NODE_SIZE + BUCKET_SIZE))
		return false;
	op_cursor_take(&in, NODE_SIZE); /* node 0 is never used */
	*nodes = op_cursor_part(&in, (used - 1) * NODE_SIZE);
	return true;
}

const char *op_legacy_file_parse(struct op_legacy_file *file, struct op_cursor bytes)
{
	struct op_cursor in = bytes;
	const uint8_t *magic = op_cursor_take(&in, strlen(MAGIC));

	*file = (struct op_legacy_file){ .version = op_cursor_u32(&in) };
	if (magic && memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return "it is not a sample file.";
	if (is_known(__builtin_bswap32(file->version)))
		return FOREIGN;
	if (!in.failed && !is_known(file->version))
		return "only the formats of OProfile 0.9.7 and later (0x11 to 0x13) can be read.";
	file->cpu_type = op_cursor_u32(&in);
	op_cursor_take(&in, 12); /* the event, which the file's name has too */
	file->in_kernel = op_cursor_u32(&in);
	op_cursor_u32(&in);
	file->cpu_khz = read_khz(&in);
	file->mtime = op_cursor_u64(&in);
	file->callee_in_kernel = op_cursor_u32(&in);

	size_t header_size = file->version == OP_LEGACY_VERSION_1_0 ? 72 : 88;
	struct op_cursor ignored;

	if (read_table(bytes, header_size, &file->nodes))
		return NULL;
	/* A 32-bit machine pads less, and may have a shorter time. */
	for (size_t less = 4; less <= 16; less += 4)
		if (read_table(bytes, header_size - less, &ignored))
			return FOREIGN;
	return "it is truncated or damaged.";
}

bool op_legacy_file_next(struct op_legacy_file *file, uint64_t *key, uint64_t *count)
{
	if (!file->nodes.left)
		return false;
	*key = op_cursor_u64(&file->nodes);
	*count = op_cursor_u32(&file->nodes);
	op_cursor_u32(&file->nodes);
	return true;
}
