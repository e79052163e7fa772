// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The hierarchy of cgroups that perf_event knows: version 1's if that is mounted, and otherwise
 * version 2's. A cgroup's ID is the inode of its directory, and its path begins with "/" at the
 * mount point.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "libop/base/error.h"

struct op_cgroup_tree {
	char mount[PATH_MAX];
	bool is_legacy;
	bool is_whole; /* its paths are those that the kernel announces */
};

int op_cgroup_tree_find(struct op_cgroup_tree *tree, struct op_error *error);
/* These two give -1 with errno, and 0, if there is no such cgroup now. */
int op_cgroup_open(const struct op_cgroup_tree *tree, const char *path);
uint64_t op_cgroup_id(const struct op_cgroup_tree *tree, const char *path);
/* Finds the path of a cgroup, quickly if the process `pid` is still in it. */
bool op_cgroup_path(const struct op_cgroup_tree *tree, uint64_t id, uint32_t pid,
		    char path[PATH_MAX]);

/* The path that a text spells, also as a usual directory or a line of /proc/PID/cgroup. */
int op_cgroup_parse(const char *label, const char *text, char path[PATH_MAX],
		    struct op_error *error);
/*
 * Finds the cgroup that a user means: by its directory, by its path, or by a last component that
 * no other has. Errors call the text `label`. If only the cgroup is missing, the code is ENOENT and
 * `path` is where it would be.
 */
int op_cgroup_resolve(const char *label, const char *text, char path[PATH_MAX],
		      struct op_error *error);
/* Whether a glob, written in any of those ways, names the cgroup or one above it. */
bool op_cgroup_matches(const char *glob, const char *path);
