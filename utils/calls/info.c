// SPDX-License-Identifier: GPL-2.0-or-later
/* `opcalls info`: what was recorded, and what was not. It reads only the definitions. */
#include <inttypes.h>
#include <time.h>

#include "libop/base/clock.h"
#include "utils/calls/verbs.h"
#include "utils/calls/view.h"

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	return view_handle(context, key, value, error);
}

static void print_fact(const char *title, const char *text)
{
	if (!*text)
		return;
	printf("%-10s", title);
	op_print_name(stdout, text);
	putchar('\n');
}

static void print_facts(const struct op_calls_reader *reader)
{
	time_t started = (time_t)(reader->started / OP_SECOND);
	uint64_t first = UINT64_MAX, last = reader->snapshot;
	struct tm date;
	char text[64];

	op_vec_each(process, &reader->processes) {
		first = process->pid ? OP_MIN(first, process->start) : first;
		last = OP_MAX(last, process->end);
	}
	print_fact("Command:", reader->command);
	if (started && gmtime_r(&started, &date) &&
	    strftime(text, sizeof(text), "%F %T UTC", &date))
		print_fact("Started:", text);
	if (last > first) {
		struct view_time elapsed = view_time(last - first);

		print_fact("Elapsed:", elapsed.text + strspn(elapsed.text, " "));
	}
	print_fact("Host:", reader->host);
	print_fact("Machine:", reader->machine);
	print_fact("Filters:", reader->filters);
	if (reader->ring)
		printf("Ring:     %" PRIu64 " bytes\n", reader->ring);
	printf("Size:     %" PRIu64 " bytes%s\n", reader->size,
	       reader->snapshot ? ", a snapshot" : "");
}

/* These return -1 without memory. */

static int print_processes(const struct op_calls_reader *reader)
{
	op_auto_buf struct op_buf ending = { 0 };

	printf("\nProcesses:\n");
	for (size_t i = 1; i < reader->processes.len; i++) {
		const struct op_calls_process *process = &reader->processes.at[i];

		printf("  %7" PRIu32 "  ", process->pid);
		op_print_name(stdout, process->program);
		if (process->parent && process->origin != OP_ORIGIN_EXEC)
			printf(", a child of %" PRIu32 ",",
			       reader->processes.at[process->parent].pid);
		ending.len = 0;
		view_put_ending(&ending, process);
		printf(" %s\n", op_buf_text(&ending));
	}
	return ending.failed ? -1 : 0;
}

static int print_tasks(const struct op_calls_reader *reader)
{
	op_auto_map struct op_map seen = { 0 };

	printf("\nTasks:\n");
	op_vec_each(stream, &reader->streams) {
		const struct op_calls_process *process = &reader->processes.at[stream->process];

		if (!stream->is_defined || stream->level >= OP_LEVEL_KERNEL)
			continue;
		struct op_map_slot *slot =
			op_map_put(&seen, (uint64_t)stream->process << 32 | stream->tid);

		if (!slot)
			return -1;
		if (slot->number++)
			continue;
		printf("  %7" PRIu32 "  ", stream->tid);
		op_print_name(stdout,
			      op_calls_task_name(reader, stream->process, stream->tid,
						 process->end ? process->end - 1 : UINT64_MAX));
		printf(", of process %" PRIu32 "\n", process->pid);
	}
	return 0;
}

static void print_coverage(uint64_t coverage)
{
	static const struct op_keyword ways[] = {
		{ "-pg", OP_COVER_MCOUNT },
		{ "-pg -mfentry", OP_COVER_FENTRY },
		{ "-finstrument-functions", OP_COVER_CYG },
		{ "patched entries", OP_COVER_PATCHED },
	};
	const char *before = ": ";

	for (size_t i = 0; i < OP_COUNT(ways); i++) {
		if (coverage & ways[i].bits) {
			printf("%s%s", before, ways[i].word);
			before = ", ";
		}
	}
	if (!(coverage & OP_COVER_FUNCTIONS))
		fputs(": no instrumentation", stdout);
	if (coverage & OP_COVER_PATCHABLE && !(coverage & OP_COVER_PATCHED))
		fputs("; it has entries that -P can patch", stdout);
	puts(coverage & OP_COVER_LIBRARY_CALLS ? "; its library calls were traced" : "");
}

static int print_caveats(const struct op_calls_reader *reader)
{
	op_auto_list struct op_list caveats = { 0 };

	if (view_trace_caveats(reader, &caveats))
		return -1;
	puts(caveats.len ? "\nNotes:" : "\nNo losses were recorded.");
	op_vec_each(caveat, &caveats) {
		fputs("  ", stdout);
		op_print_name(stdout, *caveat);
		putchar('\n');
	}
	return 0;
}

int opcalls_info(int argc, char **argv, int *status, struct op_error *error)
{
	static const struct op_command_line command = { "opcalls info", "[OPTION...]",
							view_basic_options, handle, false };
	OP_GUARD(view_free) struct view view = { 0 };

	(void)status;
	if (view_open(&view, &command, argc, argv, &view, 0, error))
		return -1;
	if (view.help)
		return 0;
	print_facts(&view.reader);
	if (print_processes(&view.reader) || print_tasks(&view.reader))
		return op_fail_memory(error);
	printf("\nObjects:\n");
	op_vec_each(image, &view.reader.images) {
		fputs("  ", stdout);
		op_print_name(stdout, image->path);
		print_coverage(image->coverage);
	}
	if (print_caveats(&view.reader))
		return op_fail_memory(error);
	return fflush(stdout) || ferror(stdout) ? op_fail_errno(error, "cannot write the output")
						: 0;
}
