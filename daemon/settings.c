// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "daemon/source/source.h"
#include "libop/attribute/kernel.h"
#include "libop/base/cgroup.h"
#include "libop/keep/keeper.h"
#include "libop/store/session.h"

const struct poptOption op_settings_options[] = {
	{ "callgraph", 'c', POPT_ARG_STRING, NULL, OP_SET_CALLGRAPH,
	  "keep this many callers of each sample; 0 for none", "DEPTH" },
	{ "unwind", 0, POPT_ARG_STRING, NULL, OP_SET_UNWIND, "how to find the callers",
	  "auto|bpf|copy|fp" },
	{ "unwind-memory", 0, POPT_ARG_STRING, NULL, OP_SET_UNWIND_MEMORY,
	  "room for unwind tables (default: 24M)", "SIZE" },
	{ "image", 'i', POPT_ARG_STRING, NULL, OP_SET_IMAGE,
	  "record only these binaries, by path or name", "LIST|all" },
	{ "cgroup", 0, POPT_ARG_STRING, NULL, OP_SET_CGROUP,
	  "sample only this container or service", "PATH|all" },
	{ "vmlinux", 'k', POPT_ARG_STRING, NULL, OP_SET_VMLINUX,
	  "take kernel names from this image (default: kallsyms)", "FILE|kallsyms" },
	{ "no-vmlinux", 0, POPT_ARG_NONE, NULL, OP_SET_NO_VMLINUX,
	  "count kernel samples without naming them", NULL },
	{ "kernel-range", 'r', POPT_ARG_STRING, NULL, OP_SET_KERNEL_RANGE,
	  "bounds of the kernel's text, in hex", "START,END" },
	{ "buffer-size", 0, POPT_ARG_STRING, NULL, OP_SET_BUFFER_SIZE,
	  "buffer for all CPUs together; 0 for the default", "SAMPLES" },
	{ "buffer-watershed", 0, POPT_ARG_STRING, NULL, OP_SET_WATERSHED,
	  "empty a buffer when this much room is left", "SAMPLES" },
	{ "cpu-buffer-size", 0, POPT_ARG_STRING, NULL, OP_SET_CPU_BUFFER_SIZE,
	  "buffer for each CPU; 0 for the default", "SAMPLES" },
	{ "group", 0, POPT_ARG_STRING, NULL, OP_SET_GROUP, "let this group read the recording",
	  "NAME|none" },
	{ "timestamps", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, OP_SET_TIMESTAMPS,
	  "keep the time of each sample", "0|1" },
	{ "backend", 0, POPT_ARG_STRING, NULL, OP_SET_BACKEND,
	  "sample through the kernel module or perf_event", "auto|module|perf" },
	{ "keep-binaries", 0, POPT_ARG_STRING, NULL, OP_SET_KEEP_BINARIES,
	  "keep copies of sampled binaries up to this size (default: 1G)", "SIZE" },
	{ "keep", 0, POPT_ARG_STRING, NULL, OP_SET_KEEP,
	  "delete samples that are older than this, such as 7d", "AGE|none" },
	{ "max-size", 0, POPT_ARG_STRING, NULL, OP_SET_MAX_SIZE,
	  "hold the samples and binaries to this size, such as 1G", "SIZE|none" },
	POPT_TABLEEND
};

const char *op_setting_option(enum op_setting setting)
{
	static const char *const options[OP_SET_END] = {
		[OP_SET_EVENT] = "--events",
		[OP_SET_SEPARATE] = "--separate",
		[OP_SET_SEPARATE_LIB] = "--separate-lib",
		[OP_SET_SEPARATE_KERNEL] = "--separate-kernel",
		[OP_SET_SEPARATE_THREAD] = "--separate-thread",
		[OP_SET_SEPARATE_CPU] = "--separate-cpu",
		[OP_SET_CALLGRAPH] = "--callgraph",
		[OP_SET_IMAGE] = "--image",
		[OP_SET_CGROUP] = "--cgroup",
		[OP_SET_VMLINUX] = "--vmlinux",
		[OP_SET_NO_VMLINUX] = "--no-vmlinux",
		[OP_SET_KERNEL_RANGE] = "--kernel-range",
		[OP_SET_BUFFER_SIZE] = "--buffer-size",
		[OP_SET_WATERSHED] = "--buffer-watershed",
		[OP_SET_CPU_BUFFER_SIZE] = "--cpu-buffer-size",
		[OP_SET_GROUP] = "--group",
		[OP_SET_TIMESTAMPS] = "--timestamps",
		[OP_SET_BACKEND] = "--backend",
		[OP_SET_KEEP_BINARIES] = "--keep-binaries",
		[OP_SET_KEEP] = "--keep",
		[OP_SET_MAX_SIZE] = "--max-size",
		[OP_SET_UNWIND] = "--unwind",
		[OP_SET_UNWIND_MEMORY] = "--unwind-memory",
	};

	return options[setting];
}

static unsigned separate_bit(enum op_setting setting)
{
	return setting == OP_SET_SEPARATE_LIB	   ? OP_SEPARATE_LIB
	       : setting == OP_SET_SEPARATE_KERNEL ? OP_SEPARATE_KERNEL
	       : setting == OP_SET_SEPARATE_THREAD ? OP_SEPARATE_THREAD
						   : OP_SEPARATE_CPU;
}

static int set_flag(bool *flag, const char *label, const char *value, struct op_error *error)
{
	if (strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
		return op_fail(error, EINVAL, "%s needs 0 or 1, not \"%s\"", label, value);
	*flag = *value == '1';
	return 0;
}

static int set_separate_bit(unsigned *bits, unsigned bit, const char *label, const char *value,
			    struct op_error *error)
{
	bool on;

	if (set_flag(&on, label, value, error))
		return -1;
	*bits = on ? *bits | bit : *bits & ~bit;
	return 0;
}

static int set_separate(unsigned *bits, const char *label, const char *value,
			struct op_error *error)
{
	static const struct op_keyword keywords[] = {
		{ "none", 0 },
		{ "lib", OP_SEPARATE_LIB },
		{ "library", OP_SEPARATE_LIB },
		{ "kernel", OP_SEPARATE_LIB | OP_SEPARATE_KERNEL },
		{ "thread", OP_SEPARATE_THREAD },
		{ "cpu", OP_SEPARATE_CPU },
		{ "all",
		  OP_SEPARATE_LIB | OP_SEPARATE_KERNEL | OP_SEPARATE_THREAD | OP_SEPARATE_CPU },
		{ NULL, 0 }
	};

	return op_cli_keywords(label, value, keywords, bits, error);
}

static int check_one_line(const char *label, const char *value, struct op_error *error)
{
	if (strpbrk(value, "\r\n"))
		return op_fail(error, EINVAL, "%s cannot hold a line break", label);
	return 0;
}

/* The word `unset` is stored as "". */
static int set_text(char *text, size_t size, const char *unset, const char *label,
		    const char *value, struct op_error *error)
{
	if (check_one_line(label, value, error))
		return -1;
	if (!op_copy_text(text, size, strcmp(value, unset) == 0 ? "" : value))
		return op_fail(error, EINVAL, "%s can hold at most %zu characters", label,
			       size - 1);
	return 0;
}

static bool names_a_file(const char *vmlinux)
{
	return *vmlinux && strcmp(vmlinux, OP_VMLINUX_NONE) != 0 &&
	       strcmp(vmlinux, OP_VMLINUX_KALLSYMS) != 0;
}

/* Reads a hex number that ends at `end`, and returns what follows that; NULL if there is none. */
static const char *take_hex(const char *text, char end, uint64_t *value)
{
	char *rest;

	if (!isxdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &rest, 16);
	return errno || *rest != end ? NULL : rest + 1;
}

static int set_range(struct op_settings *settings, const char *label, const char *value,
		     struct op_error *error)
{
	uint64_t start = 0, end = 0;

	if (*value && strcmp(value, "none") != 0) {
		const char *rest = take_hex(value, ',', &start);

		if (!rest || !take_hex(rest, '\0', &end) || start >= end)
			return op_fail(error, EINVAL,
				       "%s needs START,END in hex with START below END, or none, "
				       "not \"%s\"",
				       label, value);
	}
	settings->kernel_start = start;
	settings->kernel_end = end;
	return 0;
}

static int set_size(uint64_t *size, const char *label, const char *value, struct op_error *error)
{
	return op_cli_number(label, value, 0, OP_MAX_BUFFER_SAMPLES, size, error);
}

static int set_keep_limit(struct op_settings *settings, const char *label, const char *value,
			  struct op_error *error)
{
	uint64_t limit;

	if (*value && op_keeper_parse_limit(label, value, &limit, error))
		return -1;
	return set_text(settings->keep_binaries, sizeof(settings->keep_binaries), "", label, value,
			error);
}

uint64_t op_settings_keep_limit(const struct op_settings *settings)
{
	struct op_error unset;
	uint64_t limit;

	if (op_keeper_parse_limit("", settings->keep_binaries, &limit, &unset))
		limit = OP_DEFAULT_KEEP_LIMIT;
	return settings->limits.size ? OP_MIN(limit, settings->limits.size / 2) : limit;
}

int op_settings_set(struct op_settings *settings, enum op_setting setting, const char *label,
		    const char *value, struct op_error *error)
{
	switch (setting) {
	case OP_SET_EVENT:
		return op_events_parse(&settings->events, value, error);
	case OP_SET_SEPARATE:
		return set_separate(&settings->separate, label, value, error);
	case OP_SET_SEPARATE_LIB:
	case OP_SET_SEPARATE_KERNEL:
	case OP_SET_SEPARATE_THREAD:
	case OP_SET_SEPARATE_CPU:
		return set_separate_bit(&settings->separate, separate_bit(setting), label, value,
					error);
	case OP_SET_CALLGRAPH:
		return op_cli_number(label, value, 0, OP_MAX_STACK_DEPTH, &settings->stack_depth,
				     error);
	case OP_SET_IMAGE:
		return set_text(settings->images, sizeof(settings->images), "all", label, value,
				error);
	case OP_SET_CGROUP:
		if (*value && *value != '/' && strcmp(value, "all") != 0)
			return op_fail(error, EINVAL,
				       "%s needs a path that begins with /, or all, not \"%s\"",
				       label, value);
		if (*value == '/')
			return op_cgroup_parse(label, value, settings->cgroup, error);
		return set_text(settings->cgroup, sizeof(settings->cgroup), "all", label, value,
				error);
	case OP_SET_VMLINUX:
		if (names_a_file(value) && *value != '/')
			return op_fail(error, EINVAL,
				       "%s needs an absolute path, none or kallsyms, not \"%s\"",
				       label, value);
		return set_text(settings->vmlinux, sizeof(settings->vmlinux), OP_VMLINUX_KALLSYMS,
				label, value, error);
	case OP_SET_NO_VMLINUX:
		op_copy_text(settings->vmlinux, sizeof(settings->vmlinux), OP_VMLINUX_NONE);
		return 0;
	case OP_SET_KERNEL_RANGE:
		return set_range(settings, label, value, error);
	case OP_SET_BUFFER_SIZE:
		return set_size(&settings->buffer_size, label, value, error);
	case OP_SET_WATERSHED:
		return set_size(&settings->watershed, label, value, error);
	case OP_SET_CPU_BUFFER_SIZE:
		return set_size(&settings->cpu_buffer_size, label, value, error);
	case OP_SET_GROUP:
		return set_text(settings->group, sizeof(settings->group), "none", label, value,
				error);
	case OP_SET_TIMESTAMPS:
		return set_flag(&settings->timestamps, label, value, error);
	case OP_SET_BACKEND:
		return op_backend_parse(&settings->backend, label, value, error);
	case OP_SET_KEEP_BINARIES:
		return set_keep_limit(settings, label, value, error);
	case OP_SET_KEEP:
		return op_limits_parse_age(label, value, &settings->limits.age, error);
	case OP_SET_MAX_SIZE:
		return op_limits_parse_size(label, value, &settings->limits.size, error);
	case OP_SET_UNWIND:
		return op_unwind_parse(&settings->unwind, label, value, error);
	case OP_SET_UNWIND_MEMORY:
		settings->table_memory = 0;
		return *value ? op_unwind_parse_memory(&settings->table_memory, label, value, error)
			      : 0;
	case OP_SET_END:
		break;
	}
	return op_fail(error, EINVAL, "%s is not a setting", label);
}

static const char *vmlinux_text(const struct op_settings *settings)
{
	return *settings->vmlinux ? settings->vmlinux : OP_VMLINUX_KALLSYMS;
}

void op_settings_get(const struct op_settings *settings, enum op_setting setting,
		     struct op_buf *out)
{
	char event[OP_EVENT_TEXT_SIZE];

	switch (setting) {
	case OP_SET_EVENT:
		for (size_t i = 0; i < settings->events.len; i++) {
			op_event_format(&settings->events.at[i], event);
			op_buf_printf(out, "%s%s", i ? "," : "", event);
		}
		break;
	case OP_SET_SEPARATE_LIB:
	case OP_SET_SEPARATE_KERNEL:
	case OP_SET_SEPARATE_THREAD:
	case OP_SET_SEPARATE_CPU:
		op_buf_printf(out, "%d", !!(settings->separate & separate_bit(setting)));
		break;
	case OP_SET_CALLGRAPH:
		op_buf_printf(out, "%" PRIu64, settings->stack_depth);
		break;
	case OP_SET_IMAGE:
		op_buf_printf(out, "%s", settings->images);
		break;
	case OP_SET_CGROUP:
		op_buf_printf(out, "%s", settings->cgroup);
		break;
	case OP_SET_VMLINUX:
		op_buf_printf(out, "%s", vmlinux_text(settings));
		break;
	case OP_SET_KERNEL_RANGE:
		if (settings->kernel_end)
			op_buf_printf(out, "%" PRIx64 ",%" PRIx64, settings->kernel_start,
				      settings->kernel_end);
		break;
	case OP_SET_BUFFER_SIZE:
		op_buf_printf(out, "%" PRIu64, settings->buffer_size);
		break;
	case OP_SET_WATERSHED:
		op_buf_printf(out, "%" PRIu64, settings->watershed);
		break;
	case OP_SET_CPU_BUFFER_SIZE:
		op_buf_printf(out, "%" PRIu64, settings->cpu_buffer_size);
		break;
	case OP_SET_GROUP:
		op_buf_printf(out, "%s", settings->group);
		break;
	case OP_SET_TIMESTAMPS:
		op_buf_printf(out, "%d", settings->timestamps);
		break;
	case OP_SET_BACKEND:
		op_buf_printf(out, "%s", op_backend_name(settings->backend));
		break;
	case OP_SET_KEEP_BINARIES:
		op_buf_printf(out, "%s", settings->keep_binaries);
		break;
	case OP_SET_KEEP:
		op_limits_format_age(settings->limits.age, out);
		break;
	case OP_SET_MAX_SIZE:
		op_limits_format_size(settings->limits.size, out);
		break;
	case OP_SET_UNWIND:
		op_buf_printf(out, "%s", op_unwind_name(settings->unwind));
		break;
	case OP_SET_UNWIND_MEMORY:
		if (settings->table_memory)
			op_buf_printf(out, "%" PRIu64, settings->table_memory);
		break;
	case OP_SET_SEPARATE: /* these are stored as other settings */
	case OP_SET_NO_VMLINUX:
	case OP_SET_END:
		break;
	}
}

int op_absolute_path(const char *label, const char *path, char absolute[PATH_MAX],
		     struct op_error *error)
{
	char here[PATH_MAX] = "";

	if (!*path)
		return op_fail(error, EINVAL, "%s needs a path", label);
	if (!realpath(path, absolute)) {
		if (*path != '/' && !getcwd(here, sizeof(here)))
			return op_fail_errno(error, "%s: cannot find the current directory", label);
		if (snprintf(absolute, PATH_MAX, "%s/%s", here, path) >= PATH_MAX)
			return op_fail(error, ENAMETOOLONG, "%s: the path is too long", label);
		op_normalize_path(absolute);
	}
	return check_one_line(label, absolute, error);
}

/* Makes the paths of a comma list absolute. A bare name stays, to match in any directory. */
static int absolute_images(const char *list, struct op_buf *out, struct op_error *error)
{
	op_auto_list struct op_list images = { 0 };
	char path[PATH_MAX];

	if (op_list_split(&images, list))
		return op_fail_memory(error);
	op_vec_each(image, &images) {
		const char *text = *image;

		if (strchr(text, '/')) {
			if (op_absolute_path("--image", text, path, error))
				return -1;
			if (!strpbrk(path, "*?[") && access(path, F_OK))
				op_warn("note: the image %s does not exist now.", path);
			text = path;
		}
		if (out->len)
			op_buf_put(out, ",", 1);
		for (; *text; text++)
			op_buf_printf(out, "%s%c", *text == ',' ? "\\" : "", *text);
	}
	return out->failed ? op_fail_memory(error) : 0;
}

int op_settings_take_option(struct op_settings *settings, enum op_setting setting,
			    const char *value, struct op_error *error)
{
	const char *label = op_setting_option(setting);
	op_auto_buf struct op_buf images = { 0 };
	struct op_access access;
	char path[PATH_MAX] = "";

	if (!value)
		value = "1";
	if (setting == OP_SET_VMLINUX && !*value)
		return op_fail(error, EINVAL,
			       "No vmlinux file specified. Use --vmlinux=FILE, "
			       "--vmlinux=kallsyms or --no-vmlinux.");
	if (setting == OP_SET_VMLINUX && names_a_file(value)) {
		if (op_absolute_path(label, value, path, error) ||
		    op_kernel_check_vmlinux(path, error))
			return -1;
		value = path;
	} else if (setting == OP_SET_CGROUP && strcmp(value, "all") != 0) {
		/* A service need not be running, if it is named in full. */
		if (op_cgroup_resolve(label, value, path, error) &&
		    (error->code != ENOENT || *value != '/' || !*path))
			return -1;
		value = path;
	} else if (setting == OP_SET_IMAGE) {
		if (absolute_images(value, &images, error))
			return -1;
		value = op_buf_text(&images);
	}
	if (op_settings_set(settings, setting, label, value, error))
		return -1;
	return setting == OP_SET_GROUP ? op_access_restrict(&access, settings->group, error) : 0;
}

static void describe_if_set(const struct op_settings *settings, enum op_setting setting,
			    const char *title, struct op_buf *out)
{
	op_auto_buf struct op_buf value = { 0 };

	op_settings_get(settings, setting, &value);
	if (value.len)
		op_buf_printf(out, "%s: %s\n", title, op_buf_text(&value));
}

void op_settings_describe(const struct op_settings *settings, struct op_buf *out)
{
	unsigned separate = settings->separate;
	char event[OP_EVENT_TEXT_SIZE];

	for (size_t i = 0; i < settings->events.len; i++) {
		op_event_format(&settings->events.at[i], event);
		op_buf_printf(out, "Event %zu: %s\n", i, event);
	}
	op_buf_printf(out, "Separate options:%s%s%s%s%s\n", separate ? "" : " none",
		      separate & OP_SEPARATE_LIB ? " library" : "",
		      separate & OP_SEPARATE_KERNEL ? " kernel" : "",
		      separate & OP_SEPARATE_THREAD ? " thread" : "",
		      separate & OP_SEPARATE_CPU ? " cpu" : "");
	op_buf_printf(out, "vmlinux file: %s\n", vmlinux_text(settings));
	op_buf_printf(out, "Image filter: %s\n", *settings->images ? settings->images : "none");
	op_buf_printf(out, "Call-graph depth: %" PRIu64 "\n", settings->stack_depth);
	if (*settings->cgroup)
		op_buf_printf(out, "Cgroup: %s\n", settings->cgroup);
	if (settings->buffer_size)
		op_buf_printf(out, "Buffer size: %" PRIu64 "\n", settings->buffer_size);
	if (settings->watershed)
		op_buf_printf(out, "CPU buffer watershed: %" PRIu64 "\n", settings->watershed);
	if (settings->cpu_buffer_size)
		op_buf_printf(out, "CPU buffer size: %" PRIu64 "\n", settings->cpu_buffer_size);
	if (*settings->group)
		op_buf_printf(out, "Readable by group: %s\n", settings->group);
	if (*settings->keep_binaries)
		op_buf_printf(out, "Limit on kept binaries: %s\n", settings->keep_binaries);
	describe_if_set(settings, OP_SET_KEEP, "Samples kept for", out);
	describe_if_set(settings, OP_SET_MAX_SIZE, "Limit on samples and binaries", out);
	if (settings->timestamps)
		op_buf_printf(out, "Timestamps: on\n");
	if (settings->stack_depth && settings->unwind)
		op_buf_printf(out, "Unwinding: %s\n", op_unwind_name(settings->unwind));
	if (settings->table_memory)
		op_buf_printf(out, "Memory for unwind tables: %" PRIu64 "\n",
			      settings->table_memory);
	op_buf_printf(out, "Backend: %s\n",
		      op_backend_name(op_backend_current(
			      settings->backend,
			      *settings->cgroup || (settings->stack_depth &&
						    settings->unwind != OP_UNWIND_FP))));
}

int op_check_verbose(const char *list, struct op_error *error)
{
	static const struct op_keyword topics[] = { { "all", 1 },    { "sfile", 1 },
						    { "arcs", 1 },   { "samples", 1 },
						    { "module", 1 }, { "misc", 1 },
						    { "ext", 1 },    { NULL, 0 } };
	unsigned bits;

	return list && *list ? op_cli_keywords("--verbose", list, topics, &bits, error) : 0;
}
