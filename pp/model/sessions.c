// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/sessions.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/chunk.h"
#include "libop/store/session.h"

static bool is_directory(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *pp_default_session_dir(const char *system_dir)
{
	if (!is_directory(OP_LOCAL_SESSION_DIR))
		return strdup(system_dir);
	return realpath(OP_LOCAL_SESSION_DIR, NULL) ?: strdup(OP_LOCAL_SESSION_DIR);
}

static void session_path(char path[PATH_MAX], const char *dir, const char *name)
{
	int length = *name == '/' || *name == '.'
			     ? snprintf(path, PATH_MAX, "%s", name)
			     : snprintf(path, PATH_MAX, "%s/samples/%s", dir, name);

	if (length >= PATH_MAX)
		*path = '\0';
}

/* When the current session was last written to; 0 if it is empty. */
static uint64_t last_write(const char *dir)
{
	op_auto_list struct op_list names = { 0 };
	char path[PATH_MAX];
	struct stat status;
	uint64_t latest = 0;

	session_path(path, dir, OP_CURRENT_SESSION);
	op_auto_close int session = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (session < 0)
		return 0;
	if (op_list_dir(session, ".", &names))
		return fstat(session, &status) ? 0 : op_nanoseconds(status.st_mtim);
	op_vec_each(name, &names)
		if (op_ends_with(*name, OP_SEGMENT_SUFFIX) && !fstatat(session, *name, &status, 0))
			latest = OP_MAX(latest, op_nanoseconds(status.st_mtim));
	return latest;
}

bool pp_session_is_newer(const char *dir, const char *other)
{
	return last_write(dir) > last_write(other);
}

/* Names the sessions that exist, for a message. */
static const char *existing_sessions(const char *dir, char *text, size_t size)
{
	op_auto_list struct op_list names = { 0 }, sessions = { 0 };
	char path[PATH_MAX];

	session_path(path, dir, "");
	op_list_dir(AT_FDCWD, path, &names);
	op_vec_each(name, &names) {
		session_path(path, dir, *name);
		if (**name != '.' && is_directory(path) && op_list_add(&sessions, *name))
			break;
	}
	return op_list_join(&sessions, text, size);
}

static int explain_denial(struct op_error *error)
{
	if (error->code == EACCES)
		op_error_append(error, "\nWhole-machine data is readable by root alone, unless it "
				       "was recorded with --group=NAME. " PP_CLOSED_SEGMENTS);
	return -1;
}

/* Adds the session's real path to `paths`, or its name to `missing`. */
static int find_session(const char *dir, const char *name, struct op_list *paths,
			struct op_list *missing, struct op_error *error)
{
	char path[PATH_MAX], real[PATH_MAX];

	session_path(path, dir, name);
	bool resolved = realpath(path, real);

	if (!resolved && errno != ENOENT && errno != ENOTDIR) {
		op_error_set_errno(error, "cannot read %s", path);
		return explain_denial(error);
	}
	if (!resolved || !is_directory(real))
		return op_list_add(missing, name) ? op_fail_memory(error) : 0;
	return !op_list_has(paths, real) && op_list_add(paths, real) ? op_fail_memory(error) : 0;
}

static int fail_empty(const char *dir, const char *problem, const char *sessions,
		      struct op_error *error)
{
	char existing[1024];

	return op_fail(error, ENOENT,
		       "No sample found: %s %s.\nSessions in %s/samples: %s\n"
		       "Choose one with session:NAME, name another directory with --session-dir, "
		       "or record with operf or opcontrol --start.",
		       problem, sessions, dir, existing_sessions(dir, existing, sizeof(existing)));
}

int pp_sessions_choose(const char *dir, const struct pp_spec *spec, struct op_list *chosen,
		       struct op_error *error)
{
	op_auto_list struct op_list named = { 0 }, excluded = { 0 }, missing = { 0 };
	char names[512], existing[1024];

	if (!spec->values[PP_TAG_SESSION].len &&
	    find_session(dir, OP_CURRENT_SESSION, &named, &missing, error))
		return -1;
	op_vec_each(value, &spec->values[PP_TAG_SESSION])
		if (find_session(dir, value->text, &named, &missing, error))
			return -1;
	if (!named.len)
		return fail_empty(dir, "there is no session named",
				  op_list_join(&missing, names, sizeof(names)), error);
	op_vec_each(value, &spec->values[PP_TAG_SESSION_EXCLUDE])
		if (find_session(dir, value->text, &excluded, &missing, error))
			return -1;
	if (missing.len)
		op_warn("warning: there is no session named %s. Sessions in %s/samples: %s",
			op_list_join(&missing, names, sizeof(names)), dir,
			existing_sessions(dir, existing, sizeof(existing)));
	op_vec_each(path, &named)
		if (!op_list_has(&excluded, *path) && op_list_add(chosen, *path))
			return op_fail_memory(error);
	if (!chosen->len)
		return op_fail(error, PP_NO_MATCH,
			       PP_TOO_STRICT "\nsession-exclude: leaves no session. Sessions in "
					     "%s/samples: %s",
			       dir, existing_sessions(dir, existing, sizeof(existing)));
	return 0;
}

static int add_kept(struct op_list *kept, const char *dir, const char *below)
{
	char path[PATH_MAX], real[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/%s", dir, below) >= PATH_MAX || !*dir ||
	    !realpath(path, real) || op_list_has(kept, real))
		return 0;
	return op_list_add(kept, real);
}

int pp_sessions_list_kept(struct op_list *kept, const char *dir, const struct pp_spec *spec)
{
	char path[PATH_MAX];

	/* A session that is named by its path, or is a link, may lie in another directory. */
	op_vec_each(value, &spec->values[PP_TAG_SESSION]) {
		session_path(path, dir, value->text);
		if (add_kept(kept, path, "../../binaries"))
			return -1;
	}
	return add_kept(kept, dir, "binaries");
}

int pp_session_read(struct op_reader *reader, struct pp_window *window,
		    const struct op_legacy_hooks *hooks, const char *path, struct op_error *error)
{
	uint64_t before = reader->samples;

	if (pp_window_read(window, reader, path, error))
		return explain_denial(error);
	uint64_t with_segments = reader->samples;

	if (op_session_has_oprofile_data(AT_FDCWD, path) &&
	    op_legacy_read_session(reader, hooks, path, error))
		return -1;
	/* A reset leaves OProfile's files, so they may be far older than the user thinks. */
	if (!window->spans.len && before < with_segments && with_segments < reader->samples)
		op_warn("warning: %s also holds %" PRIu64 " samples that OProfile wrote, and they "
			"are counted too. To leave them out, move its {root} and {kern} away.",
			path, reader->samples - with_segments);
	return 0;
}

int pp_sessions_check(const struct op_reader *reader, const char *dir, const struct op_list *chosen,
		      struct op_error *error)
{
	char names[768];

	return reader->samples ? 0
			       : fail_empty(dir, "nothing has been recorded in",
					    op_list_join(chosen, names, sizeof(names)), error);
}
