// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/cgroups.h"

#include <string.h>

enum {
	MAX_RECENT = 2048
};

static void forget(struct op_map *paths)
{
	op_map_each(slot, paths)
		free(slot->pointer);
	op_map_free(paths);
}

static bool has_tree(struct op_cgroups *cgroups)
{
	struct op_error ignored;

	if (!cgroups->has_sought)
		op_cgroup_tree_find(&cgroups->tree, &ignored);
	cgroups->has_sought = true;
	return *cgroups->tree.mount;
}

static const char *remember(struct op_cgroups *cgroups, uint64_t id, const char *path)
{
	if (cgroups->paths.len >= MAX_RECENT) {
		forget(&cgroups->older);
		cgroups->older = cgroups->paths;
		cgroups->paths = (struct op_map){ 0 };
	}
	struct op_map_slot *slot = op_map_put(&cgroups->paths, id);

	if (!slot)
		return NULL;
	free(slot->pointer);
	return slot->pointer = strdup(path);
}

int op_cgroups_announce(struct op_cgroups *cgroups, uint64_t id, const char *path)
{
	/* The kernel writes "//toolong" for a path that does not fit. */
	if (!has_tree(cgroups) || !cgroups->tree.is_whole || path[0] != '/' || path[1] == '/')
		return 0;
	return remember(cgroups, id, path) ? 0 : -1;
}

const char *op_cgroups_path(struct op_cgroups *cgroups, uint64_t id, uint32_t pid)
{
	char path[PATH_MAX];

	if (!id || !has_tree(cgroups))
		return "";
	const char *known =
		op_map_pointer(&cgroups->paths, id) ?: op_map_pointer(&cgroups->older, id);

	return known
		       ?: remember(cgroups, id,
				   op_cgroup_path(&cgroups->tree, id, pid, path) ? path : "");
}

void op_cgroups_free(struct op_cgroups *cgroups)
{
	forget(&cgroups->paths);
	forget(&cgroups->older);
}
