// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The things that samples refer to: events, images, processes, threads, stacks and names.
 *
 * A catalog gives equal definitions one ID, counting from 1 within each kind; 0 means "none". A
 * writer keeps one per segment. A reader merges every segment's into one, so IDs from different
 * segments can be compared. All numbers here are part of the file format (doc/format.md).
 */
#pragma once

#include <stdint.h>

#include "libop/base/buf.h"
#include "libop/base/cursor.h"
#include "libop/base/pool.h"

/* A definition refers only to earlier kinds, or to an earlier definition of its own kind. */
enum op_kind {
	OP_RECORDING,
	OP_NOTE,
	OP_EVENT,
	OP_IMAGE,
	OP_SYMBOL,
	OP_PROCESS,
	OP_THREAD,
	OP_STACK,
	OP_JIT_CODE,
	OP_KINDS
};

/* What reports show apart unless told otherwise. The data is always kept apart. */
enum op_separate {
	OP_SEPARATE_LIB = 1,
	OP_SEPARATE_KERNEL = 2,
	OP_SEPARATE_THREAD = 4,
	OP_SEPARATE_CPU = 8,
};

enum op_scope {
	OP_SCOPE_COMMAND = 1,
	OP_SCOPE_PROCESS = 2,
	OP_SCOPE_MACHINE = 3,
};

/* How, when and where samples were taken. */
struct op_recording {
	uint64_t start_time;
	uint64_t clock_offset; /* a stored time less this is the monotonic clock's reading */
	uint64_t scope;
	uint64_t separate;
	uint64_t cpu_count;
	uint64_t cpu_khz;
	const char *cpu_model, *architecture, *kernel_release, *host, *boot_id;
	const char *tool, *source, *command;
	const char *cgroup; /* all of the machine that was sampled; "" for the whole */
};

/* Something that every report of the recording should repeat. */
struct op_note {
	const char *text;
};

enum op_event_flag {
	OP_EVENT_KERNEL = 1,	  /* kernel code was sampled */
	OP_EVENT_USER = 2,	  /* user code was sampled */
	OP_EVENT_NANOSECONDS = 4, /* the period and the weights are times */
	OP_EVENT_TIMER = 8,	  /* reports use their timer preamble */
};

struct op_event {
	const char *name;
	uint64_t count;	 /* as shown in titles: the period, or 0 for the default timer */
	uint64_t period; /* the weight of an ordinary sample */
	uint64_t unit_mask;
	uint64_t flags;
	const char *description;
};

enum op_image_kind {
	OP_IMAGE_FILE = 1,
	OP_IMAGE_KERNEL = 2,
	OP_IMAGE_MODULE = 3,
	OP_IMAGE_VDSO = 4,
	OP_IMAGE_ANONYMOUS = 5,
	OP_IMAGE_KERNEL_OTHER = 6, /* generated code, such as a BPF program; or unknown code */
	OP_IMAGE_JIT = 7,	   /* one generated function; reports make these from op_jit_code */
	OP_IMAGE_NAMES = 8,	   /* imported code of which no more is known than its symbols */
};

/* The kernel's path when no vmlinux file was named. */
#define OP_KALLSYMS_PATH "/proc/kallsyms"
#define OP_NO_VMLINUX_PATH "/no-vmlinux"

struct op_image {
	uint64_t kind;
	const char *path;
	const char *identity;	  /* see libop/image/identity.h; "" if unknown */
	uint64_t pid, start, end; /* only for the vDSO, anonymous memory and generated code */
};

static inline bool op_image_in_kernel(const struct op_image *image)
{
	return image->kind == OP_IMAGE_KERNEL || image->kind == OP_IMAGE_MODULE ||
	       image->kind == OP_IMAGE_KERNEL_OTHER;
}

/* A name for code that has no file to look it up in. */
struct op_symbol {
	uint32_t image;
	uint64_t offset, size;
	const char *name;
};

/* One run of one program: a process that calls exec becomes another. */
struct op_process {
	uint64_t pid;
	uint64_t start_time; /* of the fork; 0 if it came before the recording */
	uint64_t generation; /* execs seen since */
	uint32_t program;    /* an image; 0 for a kernel thread or if unknown */
};

/* A thread under one name, in one cgroup. */
struct op_thread {
	uint32_t process;
	uint64_t tid;
	const char *name;
	const char *cgroup; /* "" if unknown */
};

/* Why a stack goes no further out. From 3 on, the cause lies with the outermost frame's code. */
enum op_stack_end {
	OP_STACK_ROOT = 1,	     /* it is whole */
	OP_STACK_DEPTH = 2,	     /* it was cut at the depth limit */
	OP_STACK_FRAME_POINTERS = 3, /* the chain of frame pointers ended; it may not be whole */
	OP_STACK_NO_TABLE = 4,	     /* the code has neither unwind tables nor frame pointers */
	OP_STACK_BAD_RULE = 5,	     /* its tables ask for what the walker cannot do */
	OP_STACK_UNREADABLE = 6,     /* the stack could not be read, or held no caller */
	OP_STACK_COPY_END = 7,	     /* the copy of the stack ended, as did any frame pointers */
	OP_STACK_OTHER_STACK = 8,    /* a signal handler ran on a stack of its own, under a copy */
	OP_STACK_NOT_READY = 9,	     /* the kernel's walker did not have the code's table yet */
	OP_STACK_NO_ROOM = 10,	     /* there was no room for the code's table */
	OP_STACK_FOREIGN = 11,	     /* the process is a 32-bit one */
	OP_STACK_KERNEL_LIMIT = 12,  /* it was cut at kernel.perf_event_max_stack */
	OP_STACK_UNSEEN = 13,	     /* the thread waited or was in the kernel, out of sight */
	OP_STACK_NO_FILE = 14,	     /* the file of the code could not be opened */
	OP_STACK_UNEXPLAINED = 15,   /* the imported file lacks the rest */
	OP_STACK_OTHER_MACHINE = 16, /* the imported copy is of another architecture */
	OP_STACK_ENDS
};

enum op_frame_flag {
	OP_FRAME_INTERRUPTED = 1, /* the offset is an instruction, not a return address */
	OP_FRAME_SIGNAL = 2,	  /* a signal handler returns here; it comes with the flag above */
};

/*
 * A caller, and through `parent` its callers. The outermost node has no parent and is no frame: its
 * offset is an op_stack_end. A frame without an image lay in no known mapping.
 */
struct op_stack {
	uint32_t parent;
	uint32_t image;
	uint64_t offset;
	uint64_t flags;
};

/* A function that a process made in anonymous memory. At any address, the newest counts. */
struct op_jit_code {
	uint32_t process;
	uint64_t address, size;
	uint64_t time;	  /* from which it was there; 0 if unknown */
	uint64_t order;	  /* among those of one time */
	const char *name; /* empty for code whose name is lost */
};

union op_definition {
	struct op_recording recording;
	struct op_note note;
	struct op_event event;
	struct op_image image;
	struct op_symbol symbol;
	struct op_process process;
	struct op_thread thread;
	struct op_stack stack;
	struct op_jit_code jit_code;
};

/* A zeroed catalog is empty. */
struct op_catalog {
	struct op_catalog_table {
		struct op_pool keys;
		OP_VEC(char) items;
	} tables[OP_KINDS];
	struct op_buf scratch;
};

/*
 * Adds a definition, of the struct that belongs to `kind`, and returns its ID; 0 without memory.
 * Strings are copied, NULL as "", and cut at OP_MAX_STRING bytes.
 */
uint32_t op_catalog_add(struct op_catalog *catalog, enum op_kind kind, const void *definition);
/* The definition moves when its kind grows, but its strings stay. */
const void *op_catalog_get(const struct op_catalog *catalog, enum op_kind kind, uint32_t id);
void op_catalog_free(struct op_catalog *catalog);

enum {
	OP_MAX_STRING = 8192
};

static inline uint32_t op_catalog_count(const struct op_catalog *catalog, enum op_kind kind)
{
	return (uint32_t)catalog->tables[kind].keys.entries.len;
}

#define OP_CATALOG_GETTER(name, kind)                                                              \
	static inline const struct op_##name *op_catalog_##name(const struct op_catalog *catalog,  \
								uint32_t id)                       \
	{                                                                                          \
		return op_catalog_get(catalog, kind, id);                                          \
	}

OP_CATALOG_GETTER(recording, OP_RECORDING)
OP_CATALOG_GETTER(note, OP_NOTE)
OP_CATALOG_GETTER(event, OP_EVENT)
OP_CATALOG_GETTER(image, OP_IMAGE)
OP_CATALOG_GETTER(symbol, OP_SYMBOL)
OP_CATALOG_GETTER(process, OP_PROCESS)
OP_CATALOG_GETTER(thread, OP_THREAD)
OP_CATALOG_GETTER(stack, OP_STACK)
OP_CATALOG_GETTER(jit_code, OP_JIT_CODE)

/* From one segment's IDs to a catalog's: ids[kind].at[id], or 0 for one that is not defined. */
struct op_id_map {
	OP_VEC(uint32_t) ids[OP_KINDS];
};

static inline uint32_t op_id_map_get(const struct op_id_map *map, enum op_kind kind, uint64_t id)
{
	return id < map->ids[kind].len ? map->ids[kind].at[id] : 0;
}

/* Appends the stored form of the definition whose ID is `id`. */
void op_definition_encode(struct op_buf *out, enum op_kind kind, const void *definition,
			  uint32_t id);
/*
 * Reads a stored definition whose strings stay in the cursor's bytes, and translates its references
 * through `map`. False if it is malformed or refers to something that is not defined.
 */
bool op_definition_decode(struct op_cursor in, enum op_kind kind, uint32_t id,
			  const struct op_id_map *map, union op_definition *definition);
