// SPDX-License-Identifier: GPL-2.0-or-later
/* The executable mappings of one process at one moment. */
#pragma once

#include "libop/attribute/record.h"
#include "libop/base/vec.h"

/* The kernel puts this after the path of a file that has lost its name. */
#define OP_DELETED " (deleted)"

/* What one MAP record mapped. A fork shares it, and a later mapping may cut it in two. */
struct op_region {
	unsigned references;
	enum op_image_kind kind;
	uint64_t start, end;
	uint64_t device, inode, generation;
	bool deleted;	  /* the file had lost its name */
	uint64_t edition; /* of the op_origin, when the identity was looked for */
	char *build_id;	  /* as an identity; NULL unless the source gave one */
	char *identity;	  /* NULL until it has been looked for */
	/* The image's ID, which holds for one catalog and, unless it is a file, one process. */
	uint32_t image, image_catalog, image_pid;
	uint32_t kept_catalog;	   /* that in which its file was last offered to the keeper */
	uint32_t inferred_catalog; /* that which has been told of a copy of it */
	uint64_t time, serial;	   /* of its MAP record; see op_tasks */
	bool reuses_addresses;	   /* other code has been there */
	bool walked;		   /* a stack has passed through it */
	uint64_t table;		   /* then, the key of its unwind table; 0 if it has none */
	unsigned guesses;	   /* samples in it whose callers came from frame pointers alone */
	char path[];
};

/* NULL without memory. */
struct op_region *op_region_create(const struct op_map_record *map);
struct op_region *op_region_hold(struct op_region *region);
void op_region_release(struct op_region *region);
bool op_region_same_file(const struct op_region *a, const struct op_region *b);
/* Whether no file holds the code of a mapping that the kernel calls so. */
bool op_path_is_anonymous(const char *path);

struct op_mapping {
	uint64_t start, end;
	uint64_t offset; /* in the image, of `start` */
	struct op_region *region;
	bool inferred; /* it is anonymous memory, taken for a copy of the region */
};

/* Sorted and disjoint. A zeroed one is empty. */
struct op_space {
	struct op_mapping *at;
	size_t len, cap;
};

/* Lays the mapping over whatever is there, and holds its region. These return -1 without memory. */
int op_space_map(struct op_space *space, const struct op_mapping *mapping);
int op_space_copy(struct op_space *empty, const struct op_space *from);
const struct op_mapping *op_space_find(const struct op_space *space, uint64_t address);
/* The first mapping that ends after the address, or NULL. */
const struct op_mapping *op_space_after(const struct op_space *space, uint64_t address);
void op_space_free(struct op_space *space);
