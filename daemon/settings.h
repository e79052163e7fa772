// SPDX-License-Identifier: GPL-2.0-or-later
/* What the daemon records, and the options by which opcontrol and oprofiled both set it. */
#pragma once

#include <limits.h>

#include "daemon/backend.h"
#include "libop/base/buf.h"
#include "libop/base/cli.h"
#include "libop/event/event.h"
#include "libop/keep/limits.h"

#define OP_VMLINUX_NONE "none"
#define OP_VMLINUX_KALLSYMS "kallsyms"

/* Zeroed, it holds the defaults. It owns no memory, so it can be copied. */
struct op_settings {
	struct op_event_list events; /* empty for the default event */
	unsigned separate;	     /* op_separate */
	uint64_t stack_depth, table_memory;
	enum op_unwind unwind;
	uint64_t buffer_size, watershed, cpu_buffer_size;
	uint64_t kernel_start, kernel_end;
	struct op_limits limits;
	bool timestamps;
	enum op_backend backend;
	char vmlinux[PATH_MAX];	   /* absolute, OP_VMLINUX_NONE, or "" for kallsyms */
	char images[2 * PATH_MAX]; /* a comma list; "" for all */
	char cgroup[PATH_MAX];	   /* "" for the whole machine */
	char group[LOGIN_NAME_MAX];
	char keep_binaries[24]; /* a size as it was typed; "" for the default */
};

/* These are also the keys of op_settings_options. A command's own start at OP_SET_END. */
enum op_setting {
	OP_SET_EVENT = 1, /* adds to the list */
	OP_SET_SEPARATE,
	OP_SET_SEPARATE_LIB,
	OP_SET_SEPARATE_KERNEL,
	OP_SET_SEPARATE_THREAD,
	OP_SET_SEPARATE_CPU,
	OP_SET_CALLGRAPH,
	OP_SET_IMAGE,
	OP_SET_CGROUP,
	OP_SET_VMLINUX,
	OP_SET_NO_VMLINUX,
	OP_SET_KERNEL_RANGE,
	OP_SET_BUFFER_SIZE,
	OP_SET_WATERSHED,
	OP_SET_CPU_BUFFER_SIZE,
	OP_SET_GROUP,
	OP_SET_TIMESTAMPS,
	OP_SET_BACKEND,
	OP_SET_KEEP_BINARIES,
	OP_SET_KEEP,
	OP_SET_MAX_SIZE,
	OP_SET_UNWIND,
	OP_SET_UNWIND_MEMORY,
	OP_SET_END
};

/* The options that both commands spell alike. */
extern const struct poptOption op_settings_options[];

/* The long option for a setting, with its dashes. */
const char *op_setting_option(enum op_setting setting);

/* Sets one value from its stored form, by the text alone. Errors call it `label`. */
int op_settings_set(struct op_settings *settings, enum op_setting setting, const char *label,
		    const char *value, struct op_error *error);
/* Appends the stored form of a value. Events come as a comma list. */
void op_settings_get(const struct op_settings *settings, enum op_setting setting,
		     struct op_buf *out);
/* Sets one value as typed: paths become absolute, and the kernel image and group are checked. */
int op_settings_take_option(struct op_settings *settings, enum op_setting setting,
			    const char *value, struct op_error *error);
/* The limit on kept binaries, in bytes. They get at most half of --max-size. */
uint64_t op_settings_keep_limit(const struct op_settings *settings);
/* Appends the lines of `opcontrol --status` that describe the settings. */
void op_settings_describe(const struct op_settings *settings, struct op_buf *out);

/* Checks the list that --verbose takes. */
int op_check_verbose(const char *list, struct op_error *error);
/* Resolves a path that need not exist against the current directory. */
int op_absolute_path(const char *label, const char *path, char absolute[PATH_MAX],
		     struct op_error *error);
