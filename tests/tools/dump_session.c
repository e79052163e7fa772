// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints everything that the reader finds in a session: a line for each sample, then for each
 * definition, then for each cause of loss. Fields are separated by tabs, and those of definitions
 * come in the order of doc/format.md. Usage: dump_session SESSION_DIR/samples/NAME [--all]
 *
 * --all adds states, cgroups, and a line for the summary of each segment that has one.
 */
#include <inttypes.h>

#include "libop/base/cli.h"
#include "libop/base/file.h"
#include "libop/store/reader.h"
#include "libop/store/session.h"

static bool all;

static void print_numbers(const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		printf("\t%" PRIu64, values[i]);
}

static void print_strings(const char *const *values, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		putchar('\t');
		op_print_name(stdout, values[i]);
	}
}

#define NUMBERS(...)                                                                               \
	print_numbers((uint64_t[]){ __VA_ARGS__ }, OP_COUNT(((uint64_t[]){ __VA_ARGS__ })))
#define STRINGS(...)                                                                               \
	print_strings((const char *[]){ __VA_ARGS__ }, OP_COUNT(((const char *[]){ __VA_ARGS__ })))

static int print_sample(void *context, uint32_t recording, const struct op_sample *sample,
			struct op_error *error)
{
	const struct op_place *place = &sample->place;

	(void)context, (void)error;
	fputs("sample", stdout);
	NUMBERS(recording, sample->time, place->event, place->thread);
	if (place->cpu == OP_NO_CPU)
		STRINGS("-");
	else
		NUMBERS(place->cpu);
	NUMBERS(place->image, place->offset, place->stack, sample->count, sample->weight);
	if (all)
		NUMBERS(place->state);
	putchar('\n');
	return 0;
}

static void print_definition(const struct op_catalog *catalog, enum op_kind kind, uint32_t id)
{
	const void *definition = op_catalog_get(catalog, kind, id);
	const struct op_recording *recording = definition;
	const struct op_note *note = definition;
	const struct op_event *event = definition;
	const struct op_image *image = definition;
	const struct op_symbol *symbol = definition;
	const struct op_process *process = definition;
	const struct op_thread *thread = definition;
	const struct op_stack *stack = definition;
	const struct op_jit_code *code = definition;

	switch (kind) {
	case OP_RECORDING:
		fputs("recording", stdout);
		NUMBERS(id, recording->start_time, recording->clock_offset, recording->scope,
			recording->separate, recording->cpu_count, recording->cpu_khz);
		STRINGS(recording->cpu_model, recording->architecture, recording->kernel_release,
			recording->host, recording->boot_id, recording->tool, recording->source,
			recording->command);
		if (all)
			STRINGS(recording->cgroup);
		break;
	case OP_NOTE:
		printf("note\t%" PRIu32, id);
		STRINGS(note->text);
		break;
	case OP_EVENT:
		printf("event\t%" PRIu32, id);
		STRINGS(event->name);
		NUMBERS(event->count, event->period, event->unit_mask, event->flags);
		STRINGS(event->description);
		break;
	case OP_IMAGE:
		fputs("image", stdout);
		NUMBERS(id, image->kind);
		STRINGS(image->path, image->identity);
		NUMBERS(image->pid, image->start, image->end);
		break;
	case OP_SYMBOL:
		fputs("symbol", stdout);
		NUMBERS(id, symbol->image, symbol->offset, symbol->size);
		STRINGS(symbol->name);
		break;
	case OP_PROCESS:
		fputs("process", stdout);
		NUMBERS(id, process->pid, process->start_time, process->generation,
			process->program);
		break;
	case OP_THREAD:
		fputs("thread", stdout);
		NUMBERS(id, thread->process, thread->tid);
		STRINGS(thread->name);
		if (all)
			STRINGS(thread->cgroup);
		break;
	case OP_STACK:
		fputs("stack", stdout);
		NUMBERS(id, stack->parent, stack->image, stack->offset, stack->flags);
		break;
	case OP_JIT_CODE:
		fputs("code", stdout);
		NUMBERS(id, code->process, code->address, code->size, code->time, code->order);
		STRINGS(code->name);
		break;
	case OP_KINDS:
		break;
	}
	putchar('\n');
}

static void print_summaries(const char *path)
{
	op_auto_close int session = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	op_auto_list struct op_list names = { 0 };
	struct op_summary summary;
	struct stat status;

	op_session_list(session, ".", &names);
	op_vec_each(name, &names) {
		op_auto_close int fd = op_open_regular(session, *name, 0, &status);

		if (fd < 0 || !op_summary_read(fd, (uint64_t)status.st_size, &summary))
			continue;
		fputs("summary", stdout);
		NUMBERS(summary.timeless, summary.first, summary.last, summary.wait_end,
			summary.jit_pids, summary.bin_width);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	OP_GUARD(op_reader_free) struct op_reader reader = { .visit = print_sample };
	struct op_error error;

	all = argc == 3 && strcmp(argv[2], "--all") == 0;
	if (argc != 2 + all)
		return 2;
	if (op_reader_read_session(&reader, argv[1], &error))
		return op_cli_fail("dump_session: ", &error, 1);
	for (int kind = 0; kind < OP_KINDS; kind++)
		for (uint32_t id = 1; id <= op_catalog_count(&reader.catalog, kind); id++)
			print_definition(&reader.catalog, kind, id);
	for (int cause = 0; cause < OP_LOSSES; cause++)
		if (reader.losses[cause])
			printf("loss\t%d\t%" PRIu64 "\n", cause, reader.losses[cause]);
	if (all)
		print_summaries(argv[1]);
	return 0;
}
