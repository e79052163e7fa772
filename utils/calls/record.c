// SPDX-License-Identifier: GPL-2.0-or-later
/* opcalls record: runs a program with the runtime preloaded, and saves what that writes. */
#include "utils/calls/record.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "libop/base/clock.h"
#include "utils/calls/verbs.h"

/* At most so much of the trace is lost if the recorder is killed. */
#define SAVING_INTERVAL (250 * OP_MILLISECOND)
#define ORPHANS_NOTICE OP_SECOND

/* No thread wakes the recorder, which instead looks more often while there is work. */
enum {
	BUSY_MILLISECONDS = 2,
	IDLE_MILLISECONDS = 32,
};

static void recorder_free(struct recorder *recorder)
{
	record_kernel_free(recorder->kernel);
	record_events_close(&recorder->events);
	record_server_close(&recorder->server);
	record_arena_close(&recorder->arena);
	record_images_free(&recorder->images);
	op_calls_writer_free(&recorder->writer);
	op_close(&recorder->writer.fd);
}

static struct opc_settings settings_of(const struct recorder *recorder)
{
	const struct op_call_filter *filter = &recorder->options->rules.filter;
	uint32_t budget = filter->depth ? (uint32_t)filter->depth : UINT32_MAX;

	return (struct opc_settings){
		.uses_tsc = recorder->clock.uses_tsc,
		.estimates = recorder->options->estimates,
		.marks_work = recorder->options->kernel_depth > 0,
		.has_filters = filter->only.len || filter->never.len || filter->depth,
		.outer_budget = filter->only.len ? 0 : budget,
		.budget = budget,
		.min_ticks = record_clock_ticks(&recorder->clock, filter->min_time),
	};
}

static void state_facts(struct recorder *recorder)
{
	struct record_options *options = recorder->options;
	struct op_call_filter *filter = &options->rules.filter;
	struct op_calls_writer *writer = &recorder->writer;
	op_auto_buf struct op_buf command = { 0 };
	struct utsname system;

	op_vec_each(word, &options->command)
		op_buf_printf(&command, "%s%s", command.len ? " " : "", *word);
	uname(&system);
	op_calls_fact(writer, "command", "%s", op_buf_text(&command));
	op_calls_fact(writer, "host", "%s", system.nodename);
	op_calls_fact(writer, "machine", "%s", system.machine);
	op_calls_fact(writer, "started", "%" PRIu64, op_clock(CLOCK_REALTIME));
	if (filter->typed.len)
		op_calls_fact(writer, "filters", "%s", op_buf_text(&filter->typed));
	if (filter->min_time)
		op_calls_fact(writer, "min-time", "%" PRIu64, filter->min_time);
	if (options->ring)
		op_calls_fact(writer, "ring", "%" PRIu64, options->ring);
	op_table_define_symbol(&recorder->images.maker, 0, "<unknown>");
}

static int fail_to_write(const struct recorder *recorder, const char *dir, struct op_error *error)
{
	op_error_set(error, recorder->writer.failure, "cannot write %s/" OP_CALLS_FILE ": %s", dir,
		     strerror(recorder->writer.failure));
	if (recorder->options->is_temporary)
		op_error_append(error, ". Name another place with -d or TMPDIR.");
	else if (recorder->command.is_released && recorder->options->ring)
		op_error_append(error, ". The trace lacks the latest calls.");
	else if (recorder->command.is_released)
		op_error_append(error,
				". The program ran on untraced, and the trace so far can be read.");
	return -1;
}

static int prepare(struct recorder *recorder, const char *dir, struct op_error *error)
{
	struct record_options *options = recorder->options;
	struct op_calls_writer *writer = &recorder->writer;

	/* Only on one clock is the order of the kernel's calls and the program's exact. */
	record_clock_start(&recorder->clock, options->avoids_tsc || options->kernel_depth);
	record_clock_mark(&recorder->clock, writer, true);
	if (record_command_check(options->command.at[0], error) ||
	    record_server_open(&recorder->server, error) ||
	    record_command_prepare(&recorder->command, options->command.at,
				   recorder->server.variable, error) ||
	    record_arena_open(&recorder->arena, settings_of(recorder), error))
		return -1;
	if (options->kernel_depth && record_kernel_start(&recorder->kernel, options,
							 recorder->command.child.pid, dir, error))
		return -1;
	/* Arguments can hold secrets. */
	writer->fd = op_calls_create(dir, options->rules.signatures ? 0600 : 0666, error);
	if (writer->fd < 0)
		return -1;
	op_calls_begin(writer);
	state_facts(recorder);
	record_events_open(&recorder->events, &recorder->images.maker, recorder->arena.shared,
			   recorder->command.child.pid, !options->no_events);
	record_clock_mark(&recorder->clock, writer, true);
	op_calls_flush(writer);
	return writer->failure ? fail_to_write(recorder, dir, error) : 0;
}

void record_save(struct recorder *recorder, bool is_last)
{
	record_events_collect(&recorder->events, is_last);
	op_side_flush(&recorder->events.side);
	record_arena_sweep(&recorder->arena, recorder->command.all_have_ended);
	if (is_last)
		record_arena_copy(&recorder->arena, &recorder->writer);
	op_calls_flush(&recorder->writer);
}

static void on_ending(void *context, pid_t pid, int status)
{
	struct recorder *recorder = context;

	if (WIFSIGNALED(status))
		record_arena_end_process(&recorder->arena, (uint32_t)pid, OP_ENDED_BY_SIGNAL,
					 WTERMSIG(status));
	else
		record_arena_end_process(&recorder->arena, (uint32_t)pid, OP_ENDED_BY_EXIT,
					 WEXITSTATUS(status));
}

static void await(const struct recorder *recorder, int milliseconds)
{
	const struct record_server *server = &recorder->server;
	struct pollfd files[2 + RECORD_MAX_CLIENTS] = { { recorder->command.signals, POLLIN, 0 },
							{ server->listener, POLLIN, 0 } };

	for (size_t i = 0; i < server->client_count; i++)
		files[2 + i] = (struct pollfd){ server->clients[i], POLLIN, 0 };
	poll(files, 2 + server->client_count, milliseconds);
}

static void follow(struct recorder *recorder)
{
	struct record_command *command = &recorder->command;
	uint64_t saved = op_now(), last_alive = saved;
	int pause = BUSY_MILLISECONDS;

	while (!command->is_over) {
		await(recorder, pause);
		record_clock_mark(&recorder->clock, &recorder->writer, false);
		size_t work = record_serve(recorder);

		record_command_attend(command, on_ending, recorder);
		work += record_arena_collect(&recorder->arena);
		work += record_events_collect(&recorder->events, false);
		pause = work ? BUSY_MILLISECONDS : OP_MIN(2 * pause, IDLE_MILLISECONDS);
		uint64_t now = op_now();

		if (now - saved >= SAVING_INTERVAL) {
			record_save(recorder, false);
			saved = now;
		}
		if (recorder->writer.failure)
			record_arena_abandon(&recorder->arena);
		if (command->child.pid) {
			last_alive = now;
		} else if (last_alive && now - last_alive > ORPHANS_NOTICE && !command->is_over) {
			op_warn("opcalls: %s has ended, and its children are still traced; Ctrl-C "
				"or "
				"\"kill -INT %d\" ends the trace",
				command->words[0], getpid());
			last_alive = 0;
		}
	}
}

static int finish(struct recorder *recorder, const char *dir, struct op_error *error)
{
	const uint64_t *lost = recorder->arena.stated_losses;

	record_arena_abandon(&recorder->arena);
	record_clock_mark(&recorder->clock, &recorder->writer, true);
	bool has_failed =
		recorder->kernel && record_kernel_finish(recorder->kernel, &recorder->images.maker,
							 recorder->arena.shared, error);

	record_save(recorder, true);
	if (op_calls_end(&recorder->writer))
		return fail_to_write(recorder, dir, error);
	if (has_failed)
		return -1;
	if (!recorder->server.greetings) {
		op_warn("opcalls: warning: the tracer did not start in %s, so the trace is empty",
			recorder->command.words[0]);
		return 0;
	}
	record_images_advise(&recorder->images);
	if (lost[OP_LOST_RECORDS])
		op_warn("opcalls: warning: %" PRIu64 " calls and returns were lost",
			lost[OP_LOST_RECORDS]);
	return 0;
}

int record_run(struct record_options *options, const char *dir, int *status, struct op_error *error)
{
	OP_GUARD(recorder_free)
	struct recorder recorder = {
		.options = options,
		.writer = { .fd = -1, .ring = options->ring },
		.images.maker = { .rules = &options->rules, .writer = &recorder.writer },
		.arena = { .writer = &recorder.writer, .images = &recorder.images },
		.server.listener = -1,
	};
	int result =
		prepare(&recorder, dir, error) ?: record_command_release(&recorder.command, error);

	if (!result) {
		follow(&recorder);
		result = finish(&recorder, dir, error);
	}
	*status = record_command_finish(&recorder.command);
	return result;
}

int opcalls_record(int argc, char **argv, int *status, struct op_error *error)
{
	OP_GUARD(record_options_free) struct record_options options = { 0 };

	if (record_options_parse(&options, false, argc, argv, error))
		return -1;
	if (options.finished)
		return 0;
	return record_run(&options, options.dir ?: OP_CALLS_DEFAULT_DIR, status, error);
}
