// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/identity.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zlib.h>

#include "libop/base/cursor.h"
#include "libop/base/file.h"
#include "libop/image/headers.h"

enum {
	MAX_NOTES = 16 * 1024,
	HASHED_END = 32 << 20, /* a larger file is known by its two ends and its size */
};

bool op_identity_from_build_id(struct op_identity *identity, const uint8_t *id, size_t size)
{
	identity->text[0] = '\0';
	if (!size || size > OP_MAX_BUILD_ID)
		return false;
	op_hex(stpcpy(identity->text, OP_BUILD_ID_PREFIX), id, size);
	return true;
}

bool op_identity_from_notes(struct op_identity *identity, const void *notes, size_t size,
			    size_t alignment)
{
	struct op_cursor in = op_cursor_over(notes, size);

	identity->text[0] = '\0';
	while (in.left) {
		uint32_t name_size = op_cursor_u32(&in), id_size = op_cursor_u32(&in);
		uint32_t type = op_cursor_u32(&in);
		const uint8_t *name = op_cursor_take(&in, name_size);

		op_cursor_take(&in, (in.left - size) % alignment);
		const uint8_t *id = op_cursor_take(&in, id_size);

		if (name && id && !in.failed && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof(ELF_NOTE_GNU) && memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return op_identity_from_build_id(identity, id, id_size);
		op_cursor_take(&in, (in.left - size) % alignment);
	}
	return false;
}

static bool from_program_headers(struct op_identity *identity, int fd)
{
	struct op_headers headers;
	Elf64_Phdr header;

	op_headers_open(&headers, fd);
	while (op_headers_next(&headers, &header)) {
		uint8_t notes[MAX_NOTES];
		size_t size = OP_MIN(header.p_filesz, sizeof(notes));

		/* Linkers put notes of either alignment into a segment that claims 8. */
		if (header.p_type == PT_NOTE && !op_read_at(fd, notes, size, header.p_offset) &&
		    (op_identity_from_notes(identity, notes, size, 4) ||
		     op_identity_from_notes(identity, notes, size, 8)))
			return true;
	}
	return false;
}

static bool add_range(int fd, uint64_t from, uint64_t to, uLong sums[2])
{
	uint8_t block[64 * 1024];

	while (from < to) {
		size_t size = OP_MIN(to - from, sizeof(block));

		if (op_read_at(fd, block, size, from))
			return false;
		sums[0] = crc32_z(sums[0], block, size);
		sums[1] = adler32_z(sums[1], block, size);
		from += size;
	}
	return true;
}

bool op_identity_from_contents(struct op_identity *identity, int fd)
{
	uLong sums[2] = { 0, 1 };
	struct stat status;

	identity->text[0] = '\0';
	if (fstat(fd, &status))
		return false;
	uint64_t size = (uint64_t)status.st_size, head = OP_MIN(size, (uint64_t)HASHED_END);

	if (!add_range(fd, 0, head, sums) || !add_range(fd, OP_MAX(head, size - head), size, sums))
		return false;
	snprintf(identity->text, sizeof(identity->text),
		 OP_CONTENT_ID_PREFIX "%016" PRIx64 "%08lx%08lx", size, sums[0], sums[1]);
	return true;
}

bool op_identity_from_file(struct op_identity *identity, int fd)
{
	return from_program_headers(identity, fd) || op_identity_from_contents(identity, fd);
}

bool op_identity_is_mtime(const char *identity, uint64_t *seconds)
{
	uint64_t ignored;

	return op_starts_with(identity, OP_MTIME_PREFIX) &&
	       op_parse_number(identity + strlen(OP_MTIME_PREFIX), UINT64_MAX, seconds ?: &ignored);
}

bool op_file_has_identity(int fd, const char *identity)
{
	struct op_identity found;
	struct stat status;
	uint64_t seconds;

	if (op_identity_is_mtime(identity, &seconds))
		return !fstat(fd, &status) && (uint64_t)status.st_mtime == seconds;
	return (op_starts_with(identity, OP_CONTENT_ID_PREFIX)
			? op_identity_from_contents(&found, fd)
			: from_program_headers(&found, fd)) &&
	       strcmp(found.text, identity) == 0;
}
