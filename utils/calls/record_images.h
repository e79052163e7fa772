// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the binaries that traced processes have loaded, and keeps a table for each. */
#pragma once

#include "libop/base/map.h"
#include "libop/calls_writer/table.h"
#include "libopcalls/abi.h"

struct record_image {
	char *path;
	int table; /* a sealed file */
	uint64_t size;
	unsigned coverage;
};

/* Zero it, and set up `maker`. */
struct record_images {
	struct op_table_maker maker;
	OP_VEC(struct record_image) all; /* by ID, less 1 */
	struct op_map ids;
};

/* Returns the image's ID, or 0 without memory or descriptors. */
uint32_t record_images_find(struct record_images *images, pid_t pid,
			    const struct opc_request *request);
/* "" for an ID that has none. */
const char *record_images_path(const struct record_images *images, uint32_t id);
/* Tells of options that had no effect, and of those that are wanting. */
void record_images_advise(const struct record_images *images);
void record_images_free(struct record_images *images);
