// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/journal.h"

#include <limits.h>
#include <string.h>
#include <sys/file.h>

#include "libop/base/cursor.h"
#include "libop/base/file.h"
#include "libop/base/pool.h"
#include "libop/ftrace/catalog.h"

#define MAX_JOURNAL_SIZE ((size_t)256 << 20)

struct change {
	const char *file, *was, *left; /* the last may be NULL */
};

/* A journal as it was read. The strings lie in `bytes`. */
struct history {
	struct op_buf bytes;
	const char *instance;
	bool shared;
	OP_VEC(struct change) changes;
};

static void history_free(struct history *history)
{
	op_buf_free(&history->bytes);
	op_vec_free(&history->changes);
}

static const char *folder_path(void)
{
	return getenv("OPTRACE_RUN_DIR") ?: "/run/optrace";
}

static void read_boot_id(char *id, size_t size)
{
	op_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", id, size);
}

int op_journal_folder(bool create, struct op_error *error)
{
	const char *path = folder_path();
	struct stat status;

	if (create && mkdir(path, 0700) && errno != EEXIST)
		return op_fail_errno(error, "cannot create %s", path);
	op_auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0 || fstat(folder, &status))
		return op_fail_errno(error, "cannot open %s", path);
	if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
		return op_fail(error, EPERM, "%s must be this user's, and writable by no other",
			       path);
	if (flock(folder, LOCK_EX))
		return op_fail_errno(error, "cannot lock %s", path);
	return op_take_fd(&folder);
}

static int open_locked(struct op_journal *journal, int folder, const char *name, int flags,
		       struct op_error *error)
{
	op_auto_close int fd =
		openat(folder, name, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC | flags, 0600);

	if (fd < 0)
		return op_fail_errno(error, "cannot open %s/%s", folder_path(), name);
	if (flock(fd, LOCK_EX | LOCK_NB))
		return op_fail(error, EBUSY, "another optrace is at work on that trace");
	*journal = (struct op_journal){ .folder = folder, .fd = op_take_fd(&fd) };
	op_copy_text(journal->name, sizeof(journal->name), name);
	return 0;
}

int op_journal_create(struct op_journal *journal, int folder, const char *name,
		      struct op_error *error)
{
	char boot[40];

	read_boot_id(boot, sizeof(boot));
	if (open_locked(journal, folder, name, O_CREAT | O_EXCL, error))
		return -1;
	return op_journal_note(journal, OP_JOURNAL_BOOT, boot, "", error);
}

int op_journal_adopt(struct op_journal *journal, int folder, const char *name,
		     struct op_error *error)
{
	return open_locked(journal, folder, name, 0, error);
}

int op_journal_note(struct op_journal *journal, enum op_journal_kind kind, const char *name,
		    const char *text, struct op_error *error)
{
	op_auto_buf struct op_buf entry = { 0 };

	op_buf_le(&entry, kind, 1);
	op_buf_put(&entry, name, strlen(name) + 1);
	op_buf_put(&entry, text, strlen(text) + 1);
	if (entry.failed)
		return op_fail_memory(error);
	if (op_write_all(journal->fd, entry.data, entry.len))
		return op_fail_errno(error, "cannot write %s/%s", folder_path(), journal->name);
	return 0;
}

/* An entry that was cut short stands for a change that was never made. */
static int read_history(struct op_journal *journal, struct history *history, struct op_error *error)
{
	char boot[40];

	if (lseek(journal->fd, 0, SEEK_SET) ||
	    op_read_rest(journal->fd, MAX_JOURNAL_SIZE, &history->bytes))
		return op_fail_errno(error, "cannot read %s/%s", folder_path(), journal->name);
	struct op_cursor cursor = op_cursor_over(history->bytes.data, history->bytes.len);

	read_boot_id(boot, sizeof(boot));
	for (bool first = true;; first = false) {
		uint64_t kind = op_cursor_le(&cursor, 1);
		const char *name = op_cursor_string(&cursor);
		const char *text = op_cursor_string(&cursor);
		struct change change = { name, text, NULL };

		if (cursor.failed ||
		    (first && (kind != OP_JOURNAL_BOOT || strcmp(name, boot) != 0)))
			return 0;
		if (kind == OP_JOURNAL_INSTANCE && op_starts_with(name, OP_INSTANCE_PREFIX))
			history->instance = name;
		history->shared |= kind == OP_JOURNAL_SHARED;
		if (kind == OP_JOURNAL_WAS && op_vec_push(&history->changes, change))
			return op_fail_memory(error);
		if (kind == OP_JOURNAL_LEFT && history->changes.len)
			history->changes.at[history->changes.len - 1].left = text;
	}
}

/*
 * A pattern for a module that is not loaded turns into its functions once it is, and the root of a
 * graph into a bare address once its module has gone.
 */
static bool follows_a_module(const struct change *change, const char *line)
{
	return op_starts_with(line, "0x") ||
	       (op_ends_with(line, "]") && strstr(change->left, ":mod:"));
}

/*
 * Whether the file has a line that is neither from before nor ours. Lines may go missing without
 * anyone's doing, as when a module is unloaded.
 */
static bool is_foreign(const struct change *change)
{
	OP_GUARD(op_pool_free) struct op_pool known = { 0 };
	op_auto_list struct op_list ours = { 0 }, now = { 0 };
	struct op_error ignored;

	if (!change->left || op_ftrace_lines(NULL, change->file, &now, &ignored) ||
	    op_ftrace_split(change->was, "\n", &ours) || op_ftrace_split(change->left, "\n", &ours))
		return false;
	op_vec_each(line, &ours)
		op_pool_string(&known, *line);
	op_vec_each(line, &now)
		if (!op_pool_find(&known, *line, strlen(*line)) && !follows_a_module(change, *line))
			return true;
	return false;
}

static const struct change *find_change(const struct history *history, const char *file)
{
	op_vec_each(change, &history->changes)
		if (strcmp(change->file, file) == 0)
			return change;
	return NULL;
}

static bool runs_our_tracer(const struct history *history)
{
	const struct change *change = find_change(history, "current_tracer");
	struct op_error ignored;
	op_auto_free char *tracer = op_ftrace_value(NULL, "current_tracer", &ignored);

	return change && tracer && strcmp(tracer, change->left ?: change->was) == 0;
}

static bool has_foreign_event(const struct history *history)
{
	op_auto_list struct op_list events = { 0 };
	struct op_error ignored;
	char file[PATH_MAX];

	op_ftrace_lines(NULL, "set_event", &events, &ignored);
	op_vec_each(event, &events)
		if (!find_change(history,
				 op_ftrace_event_file(*event, "enable", file, sizeof(file))))
			return true;
	return false;
}

/* The file which shows that someone else has made the top level theirs, or NULL. */
static const char *sign_of_takeover(const struct history *history)
{
	static const char *const files[] = { "current_tracer", "set_ftrace_filter",
					     "set_graph_function" };

	if (!history->shared)
		return NULL;
	for (size_t i = 0; i < OP_COUNT(files); i++) {
		const struct change *change = find_change(history, files[i]);

		if (change && is_foreign(change))
			return files[i];
	}
	return !runs_our_tracer(history) && has_foreign_event(history) ? "set_event" : NULL;
}

int op_journal_buffers(struct op_journal *journal, struct tracefs_instance **instance,
		       struct op_error *error)
{
	OP_GUARD(history_free) struct history history = { 0 };

	*instance = NULL;
	if (read_history(journal, &history, error))
		return -1;
	const char *sign = sign_of_takeover(&history);

	if (sign)
		return op_fail(error, EBUSY, "someone else has taken over the tracer, and set %s",
			       sign);
	if (history.shared)
		return 0;
	if (history.instance && tracefs_instance_exists(history.instance))
		*instance = tracefs_instance_alloc(NULL, history.instance);
	return *instance ? 0 : op_fail(error, ESTALE, "the buffers of that trace are gone");
}

/* The kernel ends an instance's tracer before it drops its filters. */
static int remove_instance(const char *name, struct op_error *error)
{
	if (!name || !tracefs_instance_exists(name))
		return 0;
	struct tracefs_instance *instance = tracefs_instance_alloc(NULL, name);

	if (!instance)
		return op_fail_memory(error);
	int result = tracefs_instance_destroy(instance);

	if (result) {
		op_error_set_errno(error, "cannot remove the tracing instance %s", name);
		tracefs_trace_off(instance);
	}
	tracefs_instance_free(instance);
	return result ? -1 : 0;
}

static int undo_change(const struct change *change, struct op_error *error)
{
	if (!tracefs_file_exists(NULL, change->file)) /* the event of a module that has gone */
		return 0;
	if (is_foreign(change)) {
		op_warn("optrace: someone else has set %s since, so it stays", change->file);
		return 0;
	}
	bool no_filter = op_ends_with(change->file, "/filter") && strcmp(change->was, "none") == 0;

	return op_ftrace_write(NULL, change->file, no_filter ? "0" : change->was, error);
}

/*
 * It stops at a failure: to empty a filter under a running tracer would trace everything.
 * The change of tracer also empties the buffers.
 */
static int undo_changes(const struct history *history, struct op_error *error)
{
	const char *sign = sign_of_takeover(history);

	if (sign) {
		op_warn("optrace: someone else has taken over the tracer and set %s, so all of it "
			"stays as it is",
			sign);
		return 0;
	}
	if (history->shared && history->changes.len &&
	    op_ftrace_write(NULL, "tracing_on", "0", error))
		return -1;
	for (size_t i = history->changes.len; i--;)
		if (undo_change(&history->changes.at[i], error))
			return -1;
	return 0;
}

int op_journal_undo(struct op_journal *journal, struct op_error *error)
{
	OP_GUARD(history_free) struct history history = { 0 };

	if (read_history(journal, &history, error) || remove_instance(history.instance, error) ||
	    undo_changes(&history, error)) {
		op_error_append(error, "\n%s\"optrace reset\" will try again.",
				error->code == EBUSY ? "Some program has its files open. " : "");
		return -1;
	}
	if (unlinkat(journal->folder, journal->name, 0) && errno != ENOENT)
		return op_fail_errno(error, "cannot remove %s/%s", folder_path(), journal->name);
	return 0;
}

void op_journal_close(struct op_journal *journal)
{
	op_close(&journal->fd);
}
