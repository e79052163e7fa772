// SPDX-License-Identifier: GPL-2.0-or-later
/* Which Debian package has the debug file of an installed binary. */
#pragma once

#include <stddef.h>

struct op_package_query {
	const char *path;	 /* NULL for no question */
	char debug_package[128]; /* stays "" if no package owns the path */
};

/* Answers them all in one pass over dpkg's lists under `root`, which may be NULL. */
void op_debug_packages(const char *root, struct op_package_query *queries, size_t count);
