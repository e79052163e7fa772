// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/control/actions.h"

#include <string.h>

#include "daemon/control.h"
#include "daemon/pidfile.h"
#include "libop/attribute/kernel.h"
#include "libop/keep/shelf.h"
#include "libop/store/session.h"
#include "utils/control/site.h"
#include "utils/control/slice.h"
#include "utils/control/spawn.h"

#define BIT(setting) (1U << (setting))

/* Puts `prefix` before the error's message. Returns -1. */
static int explain(struct op_error *error, const char *prefix)
{
	struct op_error cause = *error;

	return op_fail(error, cause.code, "%s: %s", prefix, cause.message);
}

static void say(const char *line)
{
	puts(line);
	fflush(stdout); /* keeps it in order with standard error */
}

int op_order_change(struct op_order *order, enum op_setting setting, const char *value,
		    struct op_error *error)
{
	if (setting == OP_SET_SEPARATE)
		order->changed |= BIT(OP_SET_SEPARATE_LIB) | BIT(OP_SET_SEPARATE_KERNEL) |
				  BIT(OP_SET_SEPARATE_THREAD) | BIT(OP_SET_SEPARATE_CPU);
	else
		order->changed |= BIT(setting == OP_SET_NO_VMLINUX ? OP_SET_VMLINUX : setting);
	return op_settings_take_option(&order->changes, setting, value, error);
}

static bool is_default_alone(const struct op_event_list *events)
{
	char event[OP_EVENT_TEXT_SIZE] = "";

	if (events->len == 1)
		op_event_format(&events->at[0], event);
	return strcmp(event, "default") == 0;
}

static int apply_changes(const struct op_order *order, struct op_settings *settings,
			 struct op_error *error)
{
	if (order->changed & BIT(OP_SET_EVENT))
		settings->events = order->changes.events;
	if (is_default_alone(&settings->events))
		settings->events.len = 0;
	for (enum op_setting setting = OP_SET_EVENT + 1; setting < OP_SET_END; setting++) {
		op_auto_buf struct op_buf value = { 0 };

		if (!(order->changed & BIT(setting)))
			continue;
		op_settings_get(&order->changes, setting, &value);
		if (value.failed)
			return op_fail_memory(error);
		if (op_settings_set(settings, setting, op_setting_option(setting),
				    op_buf_text(&value), error))
			return -1;
	}
	return 0;
}

/* 1 if a daemon listens in the directory, 0 if none does, and -1 after an error. */
static int listens(const struct op_site *site, struct op_error *error)
{
	if (site->dir < 0)
		return 0;
	op_pidfile_await_killed(site->dir);
	op_auto_close int connection = op_control_connect(site->dir, error);

	return connection >= 0 ? 1 : error->code == ESRCH ? 0 : -1;
}

/* Like listens(), but takes the lock first, and clears what a killed daemon left. */
static int find_daemon(struct op_site *site, struct op_error *error)
{
	int found = op_site_lock(site, error) ? -1 : listens(site, error);

	if (found || site->dir < 0)
		return found;
	return op_pidfile_clear_stale(site->dir, site->path, error);
}

static int ask(const struct op_site *site, enum op_request_kind kind, const char *name,
	       struct op_error *error)
{
	struct op_reply reply;

	return op_control_call(site->dir, kind, name, &reply, error);
}

/* Loads the module if it is wanted, and leaves the backend and the events settled. */
static int choose_backend(struct op_settings *settings, struct op_error *error)
{
	struct op_backend_request request = { .wanted = settings->backend,
					      .cgroup = *settings->cgroup,
					      .stacks = settings->stack_depth,
					      .unwind = settings->unwind,
					      .scope = OP_SCOPE_MACHINE,
					      .may_load = true };
	bool chosen = settings->events.len;

	if (!op_backend_choose(&request, &settings->events, &settings->backend, error))
		return 0;
	return chosen ? -1 : explain(error, "Kernel doesn't support oprofile");
}

static void ignore_warning(void *context, const char *message)
{
	(void)context;
	(void)message;
}

/* Asks the kernel about the events that are to be stored. Its remarks wait for the start. */
static int check_events(const struct op_order *order, struct op_error *error)
{
	struct op_event_list events = order->changes.events;

	if (!events.len)
		return 0;
	op_warn_to(ignore_warning, NULL);
	int result = op_events_resolve(&events, 0, error);

	op_warn_to(NULL, NULL);
	return result;
}

static void note_pending(const struct op_site *site)
{
	if (op_site_has_pending(site))
		op_warn("note: the daemon keeps the settings that it began with. Those in "
			"%s/daemonrc_new apply after a restart: --shutdown, then --start.",
			site->settings_path);
}

/* Stores the order's settings and leaves them all in *rc. Returns whether a daemon runs, or -1. */
static int configure(const struct op_order *order, struct op_site *site, struct op_daemonrc *rc,
		     struct op_error *error)
{
	if (check_events(order, error) || op_site_create(site, error))
		return -1;
	int running = find_daemon(site, error);

	if (running < 0 || op_site_load(site, rc, true, error) ||
	    apply_changes(order, &rc->settings, error))
		return -1;
	if ((order->changed || !running) && op_site_store(site, rc, running, error))
		return -1;
	note_pending(site);
	return running;
}

/* Opens the site of commands that name no directory, without a word about it. */
static bool open_usual(struct op_site *usual)
{
	struct op_error error;

	op_warn_to(ignore_warning, NULL);
	bool opened = !op_site_open(usual, "", &error);

	op_warn_to(NULL, NULL);
	return opened;
}

static int remember(struct op_site *site, struct op_error *error)
{
	OP_GUARD(op_site_close) struct op_site usual;
	bool moves = open_usual(&usual) && strcmp(usual.path, site->path) != 0;

	if (op_site_create(site, error))
		return -1;
	op_site_close(site);
	if (op_site_remember(site->path, error))
		return -1;
	op_warn("note: %s is now the session directory of opcontrol commands that name none.",
		site->path);
	if (moves && listens(&usual, error) > 0)
		op_warn("note: a daemon still runs in %s; end it with "
			"opcontrol --session-dir=%s --shutdown.",
			usual.path, usual.path);
	return 0;
}

static int setup(const struct op_order *order, struct op_site *site, struct op_error *error)
{
	struct op_daemonrc rc;

	if (*order->session_dir && !order->changed)
		return remember(site, error);
	if (configure(order, site, &rc, error) < 0)
		return -1;
	if (!*order->session_dir)
		return 0;
	OP_GUARD(op_site_close) struct op_site usual;

	if (!open_usual(&usual) || strcmp(usual.path, site->path) != 0)
		op_warn("note: these settings belong to %s, so later commands need --session-dir "
			"too. Given alone, that option makes the directory the default.",
			site->path);
	return 0;
}

static int launch(const struct op_order *order, const struct op_site *site,
		  struct op_settings *settings, struct op_error *error)
{
	bool chosen = settings->events.len;
	char event[OP_EVENT_TEXT_SIZE];

	/* The machine may have booted another kernel since the image was named. */
	if (*settings->vmlinux == '/' && !(order->changed & BIT(OP_SET_VMLINUX)) &&
	    op_kernel_check_vmlinux(settings->vmlinux, error)) {
		op_error_append(error, "\nThat is the stored kernel image. Replace it with "
				       "--vmlinux=FILE or --vmlinux=kallsyms.");
		return -1;
	}
	if (choose_backend(settings, error))
		return -1;
	if (!chosen) {
		op_event_format(&settings->events.at[0], event);
		printf("Using default event: %s\n", event);
	}
	if (op_spawn_daemon(site->path, settings, order->verbose, error))
		return -1;
	say("Daemon started.");
	return 0;
}

static int start(const struct op_order *order, struct op_site *site, struct op_error *error)
{
	struct op_daemonrc rc;
	int running = configure(order, site, &rc, error);

	if (running < 0 || (!running && launch(order, site, &rc.settings, error)))
		return -1;
	if (running && order->verbose)
		op_warn("note: --verbose has no effect on a daemon that is already running.");
	if (order->action == OP_ACTION_START_DAEMON) {
		if (running)
			op_warn("note: the daemon is already running.");
		return 0;
	}
	if (ask(site, OP_REQUEST_START, NULL, error))
		return -1;
	say("Profiler running.");
	return 0;
}

static int init(const struct op_order *order, struct op_site *site, struct op_error *error)
{
	struct op_daemonrc rc;

	if (op_site_load(site, &rc, false, error) || apply_changes(order, &rc.settings, error))
		return -1;
	struct op_settings tried = rc.settings;

	/* Any machine has the timer. The start says which event it takes, and why. */
	tried.events.len = tried.stack_depth = 0;
	op_events_prefer_timer(&tried.events);
	if (choose_backend(&tried, error))
		return explain(error, "Kernel doesn't support oprofile");
	/* Only a backend that works is stored. */
	if (configure(order, site, &rc, error) < 0)
		return -1;
	if (tried.backend == OP_BACKEND_MODULE)
		op_warn("note: samples come from the oprofile module.");
	else if (rc.settings.backend == OP_BACKEND_PERF)
		op_warn("note: samples come from perf_event, because of --backend=perf.");
	return 0;
}

static int status(const struct op_order *order, struct op_site *site, struct op_error *error)
{
	op_auto_buf struct op_buf text = { 0 };
	int running = listens(site, error);
	struct op_daemonrc rc;
	struct op_reply reply;

	(void)order;
	if (running < 0)
		return -1;
	if (running && op_control_call(site->dir, OP_REQUEST_STATUS, NULL, &reply, error)) {
		/* This takes no turn, so another command may have ended the daemon meanwhile. */
		if (error->code != ESRCH && error->code != EPIPE && error->code != ECONNRESET)
			return -1;
		running = 0;
	}
	if (running) {
		note_pending(site);
		op_buf_printf(&text, "Daemon %s: pid %d\nSession-dir: %s\n%s",
			      reply.sampling ? "running" : "paused", reply.pid, site->path,
			      reply.settings);
	} else {
		if (op_site_load(site, &rc, true, error))
			return -1;
		op_buf_printf(&text, "Daemon not running\nSession-dir: %s\n", site->path);
		op_settings_describe(&rc.settings, &text);
	}
	if (text.failed)
		return op_fail_memory(error);
	op_print_escaped(stdout, (const char *)text.data, text.len, "\n");
	return 0;
}

static int dump_as_root(struct op_site *site, struct op_error *error)
{
	int running = find_daemon(site, error);

	if (!running)
		return op_fail(error, ESRCH,
			       "no daemon is running in %s. What was recorded before can be read "
			       "as it is.",
			       site->path);
	return running < 0 ? -1 : ask(site, OP_REQUEST_DUMP, NULL, error);
}

static int dump(const struct op_order *order, struct op_site *site, struct op_error *error)
{
	(void)order;
	if (geteuid() == 0 ? dump_as_root(site, error) : op_await_slice(site, error))
		return explain(error, "Unable to complete dump of oprofile data");
	return 0;
}

/* Serves --stop, --shutdown and --deinit. */
static int stop(const struct op_order *order, struct op_site *site, struct op_error *error)
{
	int running = find_daemon(site, error);

	if (!running && order->action != OP_ACTION_DEINIT)
		op_warn("Daemon not running");
	if (running <= 0)
		return running;
	say("Stopping profiling.");
	if (order->action == OP_ACTION_STOP)
		return ask(site, OP_REQUEST_STOP, NULL, error);
	say("Killing daemon.");
	return ask(site, OP_REQUEST_SHUTDOWN, NULL, error) ? -1 : op_site_promote(site, error);
}

static int deinit(const struct op_order *order, struct op_site *site, struct op_error *error)
{
	if (stop(order, site, error))
		return -1;
	if (!op_module_is_loaded()) {
		op_warn("Unloading oprofile module: it is not loaded.");
		return 0;
	}
	op_warn("Unloading oprofile module");
	return op_module_unload(error);
}

/* Resets the current session, or saves it if there is a name, when no daemon runs. */
static int change_idle_session(const struct op_site *site, const char *name, struct op_error *error)
{
	OP_GUARD(op_session_dir_close) struct op_session_dir dir = OP_SESSION_DIR_INIT;

	if (site->dir < 0)
		return name ? op_fail(error, ENOENT,
				      "%s/samples/" OP_CURRENT_SESSION
				      " doesn't exist: nothing to save",
				      site->path)
			    : 0;
	if (op_session_dir_open(&dir, site->path, error) || op_session_dir_lock(&dir, error))
		return -1;
	return name ? op_session_save(&dir, name, error) : op_shelf_reset(&dir, error);
}

/* Serves --reset and --save. */
static int change_session(const struct op_order *order, struct op_site *site,
			  struct op_error *error)
{
	const char *name = order->action == OP_ACTION_SAVE ? order->save_name : NULL;
	int running = find_daemon(site, error);

	if (running < 0)
		return -1;
	if (running ? ask(site, name ? OP_REQUEST_SAVE : OP_REQUEST_RESET, name, error)
		    : change_idle_session(site, name, error)) {
		if (!name || error->code != ENOENT)
			return -1;
		op_warn("%s", error->message);
	} else if (running) {
		say("Signalling daemon... done");
	}
	return 0;
}

int op_order_carry_out(const struct op_order *order, struct op_error *error)
{
	static int (*const actions[OP_ACTIONS])(const struct op_order *, struct op_site *,
						struct op_error *) = {
		[OP_ACTION_SETUP] = setup,
		[OP_ACTION_START_DAEMON] = start,
		[OP_ACTION_START] = start,
		[OP_ACTION_INIT] = init,
		[OP_ACTION_STATUS] = status,
		[OP_ACTION_DUMP] = dump,
		[OP_ACTION_STOP] = stop,
		[OP_ACTION_SHUTDOWN] = stop,
		[OP_ACTION_RESET] = change_session,
		[OP_ACTION_SAVE] = change_session,
		[OP_ACTION_DEINIT] = deinit,
	};
	OP_GUARD(op_site_close) struct op_site site;

	if (op_site_open(&site, order->session_dir, error))
		return -1;
	return actions[order->action](order, &site, error);
}
