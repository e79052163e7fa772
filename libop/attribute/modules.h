// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's modules over time. Nothing reports them to a profiler, so they are polled: a module
 * is sure to be there between two looks that both find it, and may be there one look longer.
 */
#pragma once

#include "libop/attribute/kallsyms.h"
#include "libop/image/identity.h"

/* One load of one module. */
struct op_module {
	char name[64];
	uint64_t start, size;
	uint64_t inode; /* of its folder in sysfs, which each load makes anew */
	struct op_identity identity;
	uint64_t possible_from, sure_from, sure_until, possible_until;
	bool live; /* neither starting nor ending */
	bool listed;

	bool named; /* `names` is as complete as it will get */
	struct op_kallsyms names;
	uint32_t image; /* the caller's */
};

/* Zero it, and set the first two members. */
struct op_modules {
	const char *root;
	struct op_meanwhile meanwhile;
	OP_VEC(struct op_module *) all;
	uint64_t listed_at, checked_at;
	long uevents;
	bool has_counter;
	int counter; /* then, the open file that counts uevents */
};

/* Cheap unless something may have changed. These two return -1 without memory. */
int op_modules_look(struct op_modules *modules);
/* Reads the names of all modules, which takes the kernel 50 ms or more. */
int op_modules_name(struct op_modules *modules, const char *kallsyms_path);

/* The module that may have held the address at that time, or NULL. */
struct op_module *op_modules_find(const struct op_modules *modules, uint64_t address,
				  uint64_t time);

static inline bool op_module_is_sure(const struct op_module *module, uint64_t time)
{
	return module->sure_from <= time && time <= module->sure_until;
}

/* Forgets the modules that had gone by that time. */
void op_modules_expire(struct op_modules *modules, uint64_t time);
void op_modules_free(struct op_modules *modules);

/* From a file of ELF notes in sysfs, such as /sys/kernel/notes. */
void op_read_sysfs_identity(struct op_identity *identity, const char *root, const char *path);
