// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/profiler.h"

#include <stdarg.h>
#include <string.h>

#include "daemon/litter.h"
#include "daemon/pidfile.h"
#include "daemon/source/module.h"
#include "libop/base/file.h"
#include "libop/keep/shelf.h"

#define SYNC_INTERVAL (600 * OP_SECOND)

enum {
	MAX_WAITING_WARNINGS = 4096 /* bytes; the log gets them all */
};

void op_profiler_log(struct op_profiler *profiler, const char *format, ...)
{
	char when[32], message[4096];
	time_t now = time(NULL);
	struct tm local;
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (profiler->config->foreground)
		op_print_message(stderr, message);
	if (!profiler->log)
		return;
	if (localtime_r(&now, &local) && strftime(when, sizeof(when), "%F %T", &local))
		fprintf(profiler->log, "%s ", when);
	op_print_message(profiler->log, message);
	fflush(profiler->log);
}

static void tell_client(struct op_profiler *profiler, const char *message)
{
	struct op_buf *waiting = &profiler->warnings;

	if (waiting->len < MAX_WAITING_WARNINGS)
		op_buf_printf(waiting, "%s%s", waiting->len ? "\n" : "", message);
}

static void take_warning(void *context, const char *message)
{
	op_profiler_log(context, "%s", message);
	tell_client(context, message);
}

static int open_log(struct op_profiler *profiler, struct op_error *error)
{
	op_auto_close int fd = op_access_create(&profiler->recording.access, profiler->dir.samples,
						OP_DAEMON_LOG, 0);
	/* Whoever owns an older file of this name could read it whatever its mode. */
	FILE *log = fd < 0 || (fchown(fd, geteuid(), (gid_t)-1) && errno != EPERM)
			    ? NULL
			    : fdopen(fd, "a");

	if (!log) {
		op_error_set_errno(error, "cannot write %s/samples/" OP_DAEMON_LOG,
				   profiler->dir.path);
		op_error_append(error, ". It must be a plain file, not a link.");
		return -1;
	}
	op_take_fd(&fd);
	if (profiler->log)
		fclose(profiler->log);
	profiler->log = log;
	return 0;
}

static int configure(struct op_profiler *profiler, struct op_error *error)
{
	const struct op_settings *settings = &profiler->config->settings;
	struct op_recorder_config *recording = &profiler->recording;

	*recording = (struct op_recorder_config){
		.source = { .events = settings->events,
			    .scope = OP_SCOPE_MACHINE,
			    .cgroup = *settings->cgroup ? settings->cgroup : NULL,
			    .stack_depth = (unsigned)settings->stack_depth,
			    .unwind = settings->unwind,
			    .table_memory = settings->table_memory,
			    .cpu_buffer_size = settings->cpu_buffer_size,
			    .buffer_size = settings->buffer_size,
			    .watershed = settings->watershed },
		.kernel = { .vmlinux = *settings->vmlinux == '/' ? settings->vmlinux : NULL,
			    .no_names = strcmp(settings->vmlinux, OP_VMLINUX_NONE) == 0,
			    .start = settings->kernel_start,
			    .end = settings->kernel_end },
		.keep = { &profiler->dir, op_settings_keep_limit(settings), .sync = true,
			  .tended = settings->limits.age || settings->limits.size },
		.images = &profiler->images,
		.separate = settings->separate,
		.binned = !settings->timestamps,
		.unattended = true,
		.flush_interval = OP_DAEMON_SLICE,
		.tool = "oprofiled",
		.command = "",
	};
	if (op_list_split(&profiler->images, settings->images))
		return op_fail_memory(error);
	if (op_access_restrict(&recording->access, settings->group, error))
		return -1;
	struct op_backend_request request = { .wanted = settings->backend,
					      .hz = profiler->config->hz,
					      .cgroup = *settings->cgroup,
					      .stacks = settings->stack_depth,
					      .unwind = settings->unwind,
					      .scope = OP_SCOPE_MACHINE };
	uint32_t features;

	if (op_backend_choose(&request, &recording->source.events, &profiler->backend, error))
		return -1;
	if (profiler->backend != OP_BACKEND_MODULE)
		return 0;
	profiler->module = op_module_open(&features, error);
	return profiler->module < 0 ? -1 : 0;
}

int op_profiler_open(struct op_profiler *profiler, const struct op_profiler_config *config,
		     struct op_error *error)
{
	*profiler =
		(struct op_profiler){ .config = config, .dir = OP_SESSION_DIR_INIT, .module = -1 };
	op_warn_to(take_warning, profiler);
	return configure(profiler, error);
}

static bool is_deleted(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && !status.st_nlink;
}

static void release_dir(struct op_profiler *profiler)
{
	op_retainer_stop(&profiler->retainer);
	/* The name of a deleted lock may be another recorder's by now. */
	if (is_deleted(profiler->dir.lock))
		op_close(&profiler->dir.lock);
	op_session_dir_close(&profiler->dir);
	if (profiler->log)
		fclose(profiler->log);
	profiler->log = NULL;
}

int op_profiler_take_dir(struct op_profiler *profiler, struct op_error *error)
{
	release_dir(profiler);
	if (op_session_dir_open(&profiler->dir, profiler->config->session_dir, error))
		return -1;
	op_pidfile_await_killed(profiler->dir.fd);
	if (op_session_dir_lock(&profiler->dir, error) ||
	    op_pidfile_clear_stale(profiler->dir.fd, profiler->dir.path, error) ||
	    open_log(profiler, error)) {
		release_dir(profiler);
		return -1;
	}
	op_litter_clear_segments(&profiler->dir);
	profiler->homeless = false;
	/* Otherwise the start would fail, and end the process that could have freed the room. */
	if (op_outage_lacks_room(&profiler->dir))
		op_retainer_make_room(&profiler->dir, profiler->config->settings.limits);
	op_retainer_start(&profiler->retainer, &profiler->dir, profiler->config->settings.limits);
	return 0;
}

static void log_totals(struct op_profiler *profiler)
{
	op_recorder_log_totals(profiler->recorder, profiler->log);
}

static void drop_recorder(struct op_profiler *profiler)
{
	op_recorder_free(profiler->recorder);
	profiler->recorder = NULL;
}

static int check_failure(const struct op_profiler *profiler, struct op_error *error)
{
	return profiler->outage.cause.code ? op_outage_explain(&profiler->outage, error) : 0;
}

/* Pauses after an error of the recorder. op_profiler_tend() resumes. */
static void give_up(struct op_profiler *profiler, const struct op_error *cause)
{
	struct op_error failure;

	op_outage_begin(&profiler->outage, cause,
			op_recorder_abort(profiler->recorder, cause->message));
	op_outage_explain(&profiler->outage, &failure);
	op_profiler_log(profiler, "%s", failure.message);
	log_totals(profiler);
	drop_recorder(profiler);
}

/* Whether a name in the session directory no longer leads to that file. */
static bool has_left(const struct op_session_dir *dir, const char *name, const struct stat *held)
{
	struct stat named;

	if (fstatat(dir->fd, name, &named, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT;
	return named.st_dev != held->st_dev || named.st_ino != held->st_ino;
}

/* Makes DIR/samples and the log again if they have gone. */
static int restore_samples(struct op_profiler *profiler, struct op_error *error)
{
	struct op_session_dir *dir = &profiler->dir;
	struct stat held;
	bool gone = !fstat(dir->samples, &held) && has_left(dir, "samples", &held);

	if (gone) {
		int fd = mkdirat(dir->fd, "samples", 0755) && errno != EEXIST
				 ? -1
				 : openat(dir->fd, "samples",
					  O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		if (fd < 0)
			return op_fail_errno(error, "cannot record into %s/samples", dir->path);
		op_close(&dir->samples);
		dir->samples = fd;
	}
	return gone || is_deleted(fileno(profiler->log)) ? open_log(profiler, error) : 0;
}

static int begin_segment(struct op_profiler *profiler, struct op_error *error)
{
	if (restore_samples(profiler, error))
		return -1;
	op_auto_close int current =
		op_session_open_current(&profiler->dir, &profiler->recording.access, error);

	if (current < 0)
		return -1;
	if (fstat(current, &profiler->current))
		return op_fail_errno(error, "cannot examine the current session");
	return op_recorder_open(profiler->recorder, current, error);
}

/* Runs between two segments, if the profiler is sampling. */
typedef int change_fn(struct op_session_dir *dir, const char *name, struct op_error *error);

static int between_segments(struct op_profiler *profiler, change_fn *change, const char *name,
			    struct op_error *error)
{
	struct op_error cause;

	if (profiler->recorder && op_recorder_close(profiler->recorder, &cause))
		give_up(profiler, &cause);
	/* This goes ahead even so: a reset is one remedy for a full disk. */
	if (change)
		op_retainer_stop(&profiler->retainer);
	int result = change ? change(&profiler->dir, name, error) : 0;

	op_retainer_start(&profiler->retainer, &profiler->dir, profiler->config->settings.limits);
	if (profiler->recorder && change && !result)
		op_recorder_renew(profiler->recorder);
	if (profiler->recorder && begin_segment(profiler, &cause))
		give_up(profiler, &cause);
	return result;
}

static int end_outage(struct op_profiler *profiler, struct op_error *error)
{
	struct op_outage *outage = &profiler->outage;
	char note[sizeof(error->message)];

	if (!outage->cause.code)
		return 0;
	op_outage_describe(outage, note, sizeof(note));
	if (op_recorder_state_gap(profiler->recorder, note, outage->lost, outage->began, error))
		return -1;
	op_warn("note: %s", note);
	op_outage_end(outage);
	return 0;
}

static int start(struct op_profiler *profiler, struct op_error *error)
{
	if (profiler->recorder)
		return 0;
	if (profiler->homeless)
		return op_fail(error, ENOENT, "the session directory has gone");
	profiler->recorder = op_recorder_create(&profiler->recording,
						op_backend_source(profiler->backend), error);
	if (!profiler->recorder)
		return -1;
	if (begin_segment(profiler, error) || op_recorder_start(profiler->recorder, 0, error) ||
	    end_outage(profiler, error)) {
		op_recorder_abort(profiler->recorder, error->message);
		drop_recorder(profiler);
		return -1;
	}
	profiler->next_sync = op_now() + SYNC_INTERVAL;
	op_profiler_log(profiler, "Profiling started, with the %s backend.",
			op_backend_name(profiler->backend));
	return 0;
}

static int stop(struct op_profiler *profiler, struct op_error *error)
{
	if (profiler->recorder && op_recorder_stop(profiler->recorder, true, error))
		give_up(profiler, error);
	if (profiler->recorder) {
		op_profiler_log(profiler, "Profiling stopped.");
		log_totals(profiler);
		drop_recorder(profiler);
	}
	profiler->outage.retries = false;
	return check_failure(profiler, error);
}

static void check_segment(struct op_profiler *profiler)
{
	struct op_error cause;

	if (profiler->recorder && op_recorder_check(profiler->recorder, &cause))
		give_up(profiler, &cause);
}

static void resume(struct op_profiler *profiler)
{
	struct op_error error;

	if (profiler->outage.retries && start(profiler, &error))
		op_profiler_log(profiler, "Cannot resume yet: %s", error.message);
}

static int dump(struct op_profiler *profiler, struct op_error *error)
{
	profiler->next_sync = op_now() + SYNC_INTERVAL;
	if (profiler->recorder && op_recorder_dump(profiler->recorder, error))
		give_up(profiler, error);
	if (profiler->recorder && profiler->config->verbose)
		log_totals(profiler);
	return check_failure(profiler, error);
}

static int reset_session(struct op_session_dir *dir, const char *name, struct op_error *error)
{
	(void)name;
	return op_shelf_reset(dir, error);
}

static int reset(struct op_profiler *profiler, struct op_error *error)
{
	if (between_segments(profiler, reset_session, NULL, error))
		return -1;
	profiler->outage.lost = 0; /* they belong with what was deleted */
	resume(profiler);
	return 0;
}

static int save(struct op_profiler *profiler, const char *name, struct op_error *error)
{
	if (op_session_check_save(&profiler->dir, name, error))
		return -1;
	if (!between_segments(profiler, op_session_save, name, error))
		return 0;
	error->code = EIO; /* never the ENOENT of an empty session */
	return -1;
}

static int carry_out(struct op_profiler *profiler, enum op_request_kind kind, const char *name,
		     struct op_error *error)
{
	switch (kind) {
	case OP_REQUEST_STATUS:
		return 0;
	case OP_REQUEST_START:
		check_segment(profiler);
		return start(profiler, error);
	case OP_REQUEST_STOP:
		return stop(profiler, error);
	case OP_REQUEST_DUMP:
		return dump(profiler, error);
	case OP_REQUEST_RESET:
		return reset(profiler, error);
	case OP_REQUEST_SAVE:
		return save(profiler, name, error);
	case OP_REQUEST_SHUTDOWN:
		profiler->outage.retries = false;
		return profiler->recorder ? stop(profiler, error) : 0;
	}
	return op_fail(error, EINVAL, "oprofiled does not know request %u", kind);
}

int op_profiler_handle(struct op_profiler *profiler, enum op_request_kind kind, const char *name,
		       struct op_error *error)
{
	static const char *const names[] = {
		[OP_REQUEST_STATUS] = "status",	    [OP_REQUEST_START] = "start",
		[OP_REQUEST_STOP] = "stop",	    [OP_REQUEST_DUMP] = "dump",
		[OP_REQUEST_RESET] = "reset",	    [OP_REQUEST_SAVE] = "save",
		[OP_REQUEST_SHUTDOWN] = "shutdown",
	};
	const char *what = kind && (size_t)kind < OP_COUNT(names) ? names[kind] : "unknown";

	if (profiler->config->verbose)
		op_profiler_log(profiler, "Request: %s", what);
	if (carry_out(profiler, kind, name, error)) {
		op_profiler_log(profiler, "Request %s failed: %s", what, error->message);
		return -1;
	}
	struct op_error failure;

	if (check_failure(profiler, &failure))
		tell_client(profiler, failure.message);
	return 0;
}

void op_profiler_report(struct op_profiler *profiler, struct op_reply *reply)
{
	struct op_settings settings = profiler->config->settings;
	op_auto_buf struct op_buf text = { 0 };

	settings.events = profiler->recording.source.events;
	settings.backend = profiler->backend;
	if (profiler->recorder)
		settings.unwind = op_recorder_unwinding(profiler->recorder);
	op_settings_describe(&settings, &text);
	op_copy_text(reply->settings, sizeof(reply->settings), op_buf_text(&text));
	op_copy_text(reply->warnings, sizeof(reply->warnings), op_buf_text(&profiler->warnings));
	profiler->warnings.len = 0;
	reply->sampling = profiler->recorder != NULL;
}

void op_profiler_step(struct op_profiler *profiler)
{
	struct op_error error;

	if (op_recorder_step(profiler->recorder, &error))
		give_up(profiler, &error);
	else if (op_now() >= profiler->next_sync)
		dump(profiler, &error);
}

static int leave_session(struct op_session_dir *dir, const char *name, struct op_error *error)
{
	(void)dir, (void)name, (void)error;
	return 0;
}

void op_profiler_tend(struct op_profiler *profiler)
{
	/* This is asked first, so that a deletion under way is not taken for a move. */
	bool moved = has_left(&profiler->dir, "samples/" OP_CURRENT_SESSION, &profiler->current);
	struct op_error ignored;

	op_retainer_watch(&profiler->retainer);
	check_segment(profiler);
	/* Under another name it would grow without limit, and no report would look there. */
	if (moved && profiler->recorder) {
		op_profiler_log(profiler, "The current session was moved, so a new one begins.");
		between_segments(profiler, leave_session, NULL, &ignored);
	}
	if (op_outage_is_due(&profiler->outage, &profiler->dir))
		resume(profiler);
}

void op_profiler_lose_dir(struct op_profiler *profiler)
{
	struct op_error cause, ignored;

	op_error_set(&cause, ENOENT, "the session directory was deleted or moved");
	/* What has only been moved gets a proper end. */
	if (profiler->recorder && !op_recorder_check(profiler->recorder, &ignored))
		op_recorder_stop(profiler->recorder, true, &ignored);
	if (profiler->recorder)
		give_up(profiler, &cause);
	op_retainer_stop(&profiler->retainer);
	profiler->homeless = true;
}

void op_profiler_reopen(struct op_profiler *profiler)
{
	struct op_error error;

	if (profiler->homeless)
		return;
	between_segments(profiler, NULL, NULL, &error);
	resume(profiler);
	if (open_log(profiler, &error))
		op_warn("%s", error.message);
	else
		op_profiler_log(profiler, "Log and sample files reopened.");
}

void op_profiler_close(struct op_profiler *profiler)
{
	op_warn_to(NULL, NULL);
	release_dir(profiler);
	op_close(&profiler->module);
	op_list_free(&profiler->images);
	op_buf_free(&profiler->warnings);
}
