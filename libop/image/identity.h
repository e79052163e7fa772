// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What tells one build of a binary from another, as text: "build-id:HEX" from its GNU note, or else
 * "content:HEX" of its contents (doc/format.md has the details).
 *
 * The root daemon runs this on files that anyone can craft, so it reads a bounded number of bytes
 * and uses no ELF library.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OP_BUILD_ID_PREFIX "build-id:"
#define OP_CONTENT_ID_PREFIX "content:"
/* All that OProfile's sample files know: the time of modification in seconds, or 0. */
#define OP_MTIME_PREFIX "mtime:"

enum {
	OP_MAX_BUILD_ID = 64
};

struct op_identity {
	char text[sizeof(OP_BUILD_ID_PREFIX) + 2 * (size_t)OP_MAX_BUILD_ID]; /* "" if unknown */
};

/* Each returns whether it found one, and leaves the text empty if not. */
bool op_identity_from_build_id(struct op_identity *identity, const uint8_t *id, size_t size);
/* From a run of ELF notes, such as /sys/kernel/notes. */
bool op_identity_from_notes(struct op_identity *identity, const void *notes, size_t size,
			    size_t alignment);
/* From the program headers of an open regular file, or else from its contents. */
bool op_identity_from_file(struct op_identity *identity, int fd);
bool op_identity_from_contents(struct op_identity *identity, int fd);

/* False for an identity of another form. `seconds` may be NULL. */
bool op_identity_is_mtime(const char *identity, uint64_t *seconds);
/* A file with a build ID has an identity of each form. */
bool op_file_has_identity(int fd, const char *identity);
