// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the path of a sample file says about its samples:
 *
 *   APPLICATION/{dep}/IMAGE[/{cg}/CALLEE]/EVENT.COUNT.UNITMASK.TGID.TID.CPU
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define OP_LEGACY_ALL UINT64_MAX

enum op_legacy_root {
	OP_LEGACY_NONE,
	OP_LEGACY_FILE,	     /* {root}/PATH */
	OP_LEGACY_KERNEL,    /* {kern}/NAME */
	OP_LEGACY_ANONYMOUS, /* {anon:NAME}/TGID.START.END */
};

struct op_legacy_image {
	enum op_legacy_root root;
	const char *path;
	uint64_t pid, start, end;
};

struct op_legacy_name {
	struct op_legacy_image application, image, callee; /* with a callee, `image` calls it */
	const char *event;
	uint64_t count, unit_mask;
	uint64_t tgid, tid, cpu; /* OP_LEGACY_ALL unless they were separated */
};

/* Cuts up a path below a session, to which `name` then points. False if it is no such path. */
bool op_legacy_name_parse(struct op_legacy_name *name, char *path);
