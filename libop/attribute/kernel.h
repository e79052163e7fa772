// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the image, offset and name that an address in the running kernel had at some time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libop/attribute/queue.h"
#include "libop/base/error.h"
#include "libop/store/catalog.h"

/* Zeroed, it takes everything from the running kernel. */
struct op_kernel_config {
	const char *vmlinux; /* an absolute path for reports to use, or NULL */
	bool no_names;	     /* --no-vmlinux */
	uint64_t start, end; /* of the kernel's text; used only where kallsyms hides addresses */
	const char *root;    /* holds proc/ and sys/; NULL for "/" */
	struct op_meanwhile meanwhile; /* while the names of modules are read */
};

/* Fails unless the file is the running kernel's ELF image, as far as build IDs can tell. */
int op_kernel_check_vmlinux(const char *path, struct op_error *error);

struct op_kernel;

/* Lists the modules, and reads nothing else until it is needed. NULL without memory. */
struct op_kernel *op_kernel_create(const struct op_kernel_config *config);
/*
 * Reads the kernel's names in another thread, rather than at the first sample that needs them.
 * Nothing else may be done with the kernel between these two.
 */
void op_kernel_begin_loading(struct op_kernel *kernel);
void op_kernel_await_loading(struct op_kernel *kernel);
/* Says that samples pass through a BPF program, so that none is taken inside another. */
void op_kernel_hide_bpf(struct op_kernel *kernel);
/*
 * Call it whenever records have been collected, before any is released. It returns 1 if it must see
 * the records of the time that it took: then collect and call it again. -1 without memory.
 */
int op_kernel_look_ahead(struct op_kernel *kernel, const struct op_queue *queue,
			 bool has_code_records);
/* Takes every record, as it is released. -1 without memory. */
int op_kernel_take(struct op_kernel *kernel, const struct op_record *record);
/* Forgets the IDs that lookups gave: the next ones come with another catalog. */
void op_kernel_new_catalog(struct op_kernel *kernel);
/* Adds the image, and the symbol that holds the address, to the catalog. 0 without memory. */
uint32_t op_kernel_locate(struct op_kernel *kernel, struct op_catalog *catalog, uint64_t address,
			  uint64_t time, uint64_t *offset);
void op_kernel_free(struct op_kernel *kernel);
