// SPDX-License-Identifier: GPL-2.0-or-later
/* Tracepoints, whose names and numbers tracefs holds. */
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

#include "libop/base/file.h"
#include "libop/event/types.h"

#define DESCRIPTION "Kernel tracepoint"

/* From <linux/mount.h>, which clashes with some versions of the C library's headers. */
enum {
	FS_CLOEXEC = 1,
	FS_CREATE = 6,
	FS_READ_ONLY = 1
};

typedef int match_fn(void *context, const char *name, uint64_t id, struct op_error *error);

/*
 * The mount has a nameless mount namespace to itself. No process is in that, so none can inherit
 * it, and it goes away with the last descriptor.
 */
static int mount_privately(void)
{
	op_auto_close int context = (int)syscall(SYS_fsopen, "tracefs", FS_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FS_CREATE, NULL, NULL, 0))
		return -1;
	return (int)syscall(SYS_fsmount, context, FS_CLOEXEC, FS_READ_ONLY);
}

static int open_tracefs(struct op_error *error)
{
	static const char *const places[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

	for (size_t i = 0; i < OP_COUNT(places); i++) {
		op_auto_close int root = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (root >= 0 && faccessat(root, "events", R_OK | X_OK, 0) == 0)
			return op_take_fd(&root);
	}
	int root = mount_privately();

	if (root >= 0)
		return root;
	if (errno == ENODEV)
		return op_fail(error, EOPNOTSUPP, "this kernel has no tracefs");
	return op_fail(error, EACCES,
		       "tracefs can be neither read nor mounted (%s). Run as root, or have root "
		       "mount it on /sys/kernel/tracing and let you read it.",
		       strerror(errno));
}

static bool is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

static void list_matches(int root, const char *folder, const char *pattern, struct op_list *names)
{
	op_auto_list struct op_list all = { 0 };

	if (!is_glob(pattern)) {
		op_list_add(names, pattern);
		return;
	}
	op_list_dir(root, folder, &all);
	op_vec_each(name, &all)
		if (fnmatch(pattern, *name, 0) == 0)
			op_list_add(names, *name);
}

static int match_system(int root, const char *system, const char *pattern, match_fn *take,
			void *context, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };
	char path[PATH_MAX], line[32];
	uint64_t id;

	snprintf(path, sizeof(path), "events/%s", system);
	list_matches(root, path, pattern, &names);
	op_vec_each(name, &names) {
		snprintf(path, sizeof(path), "events/%s/%s/id", system, *name);
		if (op_read_line(root, path, line, sizeof(line)) && errno == EACCES)
			return op_fail(error, EACCES, "only root may read tracefs here");
		snprintf(path, sizeof(path), "%s:%s", system, *name);
		if (op_parse_number(line, UINT32_MAX, &id) && take(context, path, id, error))
			return -1;
	}
	return 0;
}

static int match(const char *pattern, match_fn *take, void *context, struct op_error *error)
{
	op_auto_close int root = open_tracefs(error);
	op_auto_list struct op_list systems = { 0 };
	char text[OP_EVENT_NAME_SIZE], *names = text;

	if (root < 0)
		return -1;
	op_copy_text(text, sizeof(text), pattern);
	list_matches(root, "events", strsep(&names, ":"), &systems);
	op_vec_each(system, &systems) {
		/* Those are the tracer's own record formats, and do not occur as events. */
		if (is_glob(text) && strcmp(*system, "ftrace") == 0)
			continue;
		if (match_system(root, *system, names, take, context, error))
			return -1;
	}
	return 0;
}

static struct op_event_type draft(const char *name, uint64_t id)
{
	return (struct op_event_type){
		.name = name,
		.description = DESCRIPTION,
		.kind = OP_KIND_TRACEPOINT,
		.default_period = 1,
		.min_period = 1,
		.kernel_only = true,
		.codes = { { .perf_type = PERF_TYPE_TRACEPOINT, .config = { id } } },
		.code_count = 1,
	};
}

static int add_type(struct op_event_set *found, const struct op_event_type *type,
		    struct op_error *error)
{
	struct op_event_spec spec = { .type = type };

	if (!type)
		return -1;
	return op_vec_push(found, spec) ? op_fail_memory(error) : 0;
}

static int add_match(void *found, const char *name, uint64_t id, struct op_error *error)
{
	struct op_event_type type = draft(name, id);

	return add_type(found, op_event_intern(&type, error), error);
}

int op_tracepoints_find(struct op_event_set *found, const char *pattern, struct op_error *error)
{
	struct op_event_type type = draft(pattern, 0);
	size_t before = found->len;
	struct op_error why;

	if (match(pattern, add_match, found, &why))
		op_error_set(error, why.code, "Cannot find event %s: %s", pattern, why.message);
	else if (found->len == before)
		op_event_fail_unknown(error, pattern, OP_KIND_TRACEPOINT);
	else
		return 0;
	return add_type(found, op_event_intern_unusable(&type, error), error);
}

static int offer(void *context, const char *name, uint64_t id, struct op_error *error)
{
	const struct op_event_visitor *visitor = context;
	struct op_event_entry entry = { name, DESCRIPTION, OP_KIND_TRACEPOINT, 1, NULL, 0 };

	(void)id, (void)error;
	visitor->visit(visitor->context, &entry);
	return 0;
}

int op_tracepoints_list(const struct op_event_visitor *visitor, struct op_error *error)
{
	return visitor->kinds & OP_KIND_TRACEPOINT ? match("*:*", offer, (void *)visitor, error)
						   : 0;
}
