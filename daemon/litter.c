// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/litter.h"

#include <fnmatch.h>

#include "libop/base/file.h"
#include "libop/store/chunk.h"
#include "libop/store/reader.h"

enum {
	MAX_EMPTY_SIZE = 4096
};

void op_litter_clear_drafts(int dir, const char *name)
{
	op_auto_list struct op_list names = { 0 };
	char pattern[NAME_MAX];

	snprintf(pattern, sizeof(pattern), "%s.[0-9]*.tmp", name);
	op_list_dir(dir, ".", &names);
	op_vec_each(found, &names)
		if (fnmatch(pattern, *found, 0) == 0)
			unlinkat(dir, *found, 0);
}

/* Whether it ends with the chunk that a writer puts there at its creation. */
static bool is_empty(int fd, uint64_t size)
{
	uint8_t head[OP_SEGMENT_HEADER_SIZE + OP_CHUNK_HEADER_SIZE];
	struct op_chunk chunk;

	return !op_read_at(fd, head, sizeof(head), 0) &&
	       op_segment_header_decode(head) == OP_FORMAT_VERSION &&
	       op_chunk_decode(head + OP_SEGMENT_HEADER_SIZE, &chunk) &&
	       chunk.type == OP_CHUNK_DEFINITIONS && size == sizeof(head) + chunk.stored_size;
}

static bool is_litter(int session, const char *name)
{
	bool unnamed = fnmatch(".*" OP_SEGMENT_SUFFIX ".tmp", name, 0) == 0;
	struct stat status;

	if (!unnamed && (!op_ends_with(name, OP_SEGMENT_SUFFIX) ||
			 fstatat(session, name, &status, AT_SYMLINK_NOFOLLOW) ||
			 status.st_size > MAX_EMPTY_SIZE))
		return false;
	op_auto_close int fd = op_open_regular(session, name, O_NOFOLLOW, &status);

	return fd >= 0 && !op_segment_is_growing(fd) &&
	       (unnamed || is_empty(fd, (uint64_t)status.st_size));
}

void op_litter_clear_segments(const struct op_session_dir *dir)
{
	op_auto_close int session = openat(dir->samples, OP_CURRENT_SESSION,
					   O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	op_auto_list struct op_list names = { 0 };

	op_list_dir(session, ".", &names);
	op_vec_each(name, &names)
		if (is_litter(session, *name))
			unlinkat(session, *name, 0);
}
