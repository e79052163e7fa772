// SPDX-License-Identifier: GPL-2.0-or-later
/* Learns the identity of a mapped file from the file itself, where the source did not give it. */
#pragma once

#include "libop/attribute/space.h"
#include "libop/base/pool.h"

/* Remembers the files that it has read. A zeroed one is empty. */
struct op_files {
	struct op_pool versions, identities;
	OP_VEC(const char *) identity_of_version;
};

/*
 * Sets region->identity: to "" unless the very file can be found, unchanged since `wall_time`, when
 * process `pid` was seen running it. -1 without memory.
 */
int op_files_identify(struct op_files *files, struct op_region *region, uint32_t pid,
		      uint64_t wall_time);
void op_files_free(struct op_files *files);
