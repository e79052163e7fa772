// SPDX-License-Identifier: GPL-2.0-or-later
/* The paths of the cgroups that samples name by ID. A zeroed one is empty. */
#pragma once

#include "libop/base/cgroup.h"
#include "libop/base/map.h"

struct op_cgroups {
	bool has_sought;
	struct op_cgroup_tree tree;
	struct op_map paths, older;
};

/* A new cgroup may be gone before its samples are taken. -1 without memory. */
int op_cgroups_announce(struct op_cgroups *cgroups, uint64_t id, const char *path);
/* "" if it is unknown, and NULL without memory. It holds until the next call. */
const char *op_cgroups_path(struct op_cgroups *cgroups, uint64_t id, uint32_t pid);
void op_cgroups_free(struct op_cgroups *cgroups);
