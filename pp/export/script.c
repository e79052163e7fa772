// SPDX-License-Identifier: GPL-2.0-or-later
/* Some readers count records and others add up their periods, so a bin becomes many records. */
#include <inttypes.h>
#include <string.h>

#include "pp/export/export.h"

enum {
	MAX_REPEATS = 1 << 24, /* of one row: over four hours of one thread at 1 kHz */
	MICROSECONDS = 1000000,
};

struct scripter {
	const struct pp_profile *profile;
	FILE *out;
	uint64_t clock_offset;
	OP_VEC(const struct pp_moment *) moments;
	char **lines; /* by call, once they have been needed */
};

static void scripter_free(struct scripter *scripter)
{
	for (size_t i = 0; scripter->lines && i < scripter->profile->stacks->calls.len; i++)
		free(scripter->lines[i]);
	free(scripter->lines);
	op_vec_free(&scripter->moments);
}

/* Also escapes what readers would misread: the characters of `first` there, `any` anywhere. */
static void print_field(FILE *out, const char *text, const char *first, const char *any)
{
	if (*text && strchr(first, *text))
		fprintf(out, "\\x%02x", *text++);
	while (*text) {
		size_t plain = strcspn(text, any);

		op_print_escaped(out, text, plain, "");
		text += plain;
		if (*text)
			fprintf(out, "\\x%02x", *text++);
	}
}

/* Readers know the kernel by perf's name for it. */
static void print_image(FILE *out, const struct op_image *image)
{
	bool bare = image->kind != OP_IMAGE_FILE && *image->path != '[';

	fputs(bare ? "[" : "", out);
	print_field(out, image->kind == OP_IMAGE_KERNEL ? "kernel.kallsyms" : image->path, "", " ");
	fputs(bare ? "]" : "", out);
}

static void print_frame(FILE *out, const struct pp_call *call)
{
	const struct pp_symbol *symbol = call->frame->symbol;
	const struct pp_frame *real = call->frame;

	if (!call->site) {
		fprintf(out, "\t%16x %s ([unknown])\n", 0, symbol->name);
		return;
	}
	while (real->outer)
		real = real->outer;
	fprintf(out, "\t%16" PRIx64 " ", call->site->place.offset);
	print_field(out, pp_is_catch_all(symbol) || !*symbol->name ? "[unknown]" : symbol->name,
		    " (", "");
	if (!pp_is_catch_all(symbol) && !pp_is_catch_all(real->symbol))
		fprintf(out, "+0x%" PRIx64, call->site->vma - real->symbol->vma);
	fputs(" (", out);
	if (symbol->inlined)
		fputs("inlined", out);
	else
		print_image(out, symbol->image->stored);
	fputs(")\n", out);
}

/* NULL without memory. */
static const char *line_of(struct scripter *scripter, uint32_t call)
{
	char **line = &scripter->lines[call];
	size_t size;

	if (*line)
		return *line;
	FILE *out = open_memstream(line, &size);

	if (!out)
		return NULL;
	print_frame(out, &scripter->profile->stacks->calls.at[call]);
	bool failed = ferror(out);

	return fclose(out) || failed ? NULL : *line;
}

static void print_heading(const struct scripter *scripter, const struct pp_entry *entry,
			  uint64_t time, uint64_t weight)
{
	const struct op_catalog *catalog = &scripter->profile->reader.catalog;
	const struct op_thread *thread = op_catalog_thread(catalog, entry->place.thread);
	uint64_t microseconds = (time - scripter->clock_offset) / 1000;
	FILE *out = scripter->out;

	if (*thread->name)
		print_field(out, thread->name, " #{", "");
	else
		fprintf(out, ":%" PRIu64, thread->tid);
	fprintf(out, " %5" PRIu64 "/%-5" PRIu64 " ",
		pp_entry_process(scripter->profile, entry)->pid, thread->tid);
	if (entry->place.cpu != OP_NO_CPU)
		fprintf(out, "[%03" PRIu32 "] ", entry->place.cpu);
	fprintf(out, "%5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " ", microseconds / MICROSECONDS,
		microseconds % MICROSECONDS, weight);
	print_field(out, op_catalog_event(catalog, entry->place.event)->name, "", " ");
}

/* Events of one name must still differ, or readers would add them up. */
static void print_event_suffix(const struct scripter *scripter, uint32_t class)
{
	const struct pp_class *classes = scripter->profile->classes.at;
	size_t namesakes = 0;

	for (uint32_t i = 0; i < class; i++)
		namesakes += strcmp(classes[i].event->name, classes[class].event->name) == 0;
	if (namesakes)
		fprintf(scripter->out, "/%zu", namesakes + 1);
	fputs(": \n", scripter->out);
}

/* Returns -1 without memory. */
static int print_moment(struct scripter *scripter, const struct pp_moment *moment)
{
	const struct pp_trace *trace = &scripter->profile->traces.all.at[moment->trace];
	const struct pp_node *nodes = scripter->profile->stacks->tree.nodes.at;

	for (uint64_t i = 0; i < moment->count && !ferror(scripter->out); i++) {
		print_heading(scripter, trace->entry, moment->time,
			      moment->weight / moment->count +
				      (i < moment->weight % moment->count));
		print_event_suffix(scripter, trace->entry->class);
		for (uint32_t node = trace->node; node; node = nodes[node].parent) {
			const char *line = line_of(scripter, nodes[node].label);

			if (!line)
				return -1;
			fputs(line, scripter->out);
		}
		fputc('\n', scripter->out);
	}
	return 0;
}

static int compare_moments(const void *left, const void *right)
{
	const struct pp_moment *const *a = left, *const *b = right;

	return OP_COMPARE((*a)->time, (*b)->time) ?: OP_COMPARE(*a, *b);
}

static int list_moments(struct scripter *scripter, struct op_error *error)
{
	const struct pp_profile *profile = scripter->profile;

	scripter->clock_offset = profile->recording ? profile->recording->clock_offset : 0;
	op_vec_each(moment, &profile->traces.moments) {
		if (!profile->traces.all.at[moment->trace].node)
			continue;
		if (moment->count > MAX_REPEATS)
			return op_fail(error, E2BIG,
				       "one row holds %" PRIu64 " samples, which are too many to "
				       "write singly; use --format=folded",
				       moment->count);
		if (op_vec_push(&scripter->moments, moment))
			return op_fail_memory(error);
		scripter->clock_offset = OP_MIN(scripter->clock_offset, moment->time);
	}
	op_vec_sort(&scripter->moments, compare_moments);
	return 0;
}

int pp_export_script(const struct pp_export *export, struct op_error *error)
{
	const struct pp_profile *profile = export->profile;
	OP_GUARD(scripter_free)
	struct scripter scripter = { profile, export->out,
				     .lines = calloc(profile->stacks->calls.len, sizeof(char *)) };

	if (!scripter.lines)
		return op_fail_memory(error);
	if (list_moments(&scripter, error))
		return -1;
	if (profile->classes.len > 1)
		op_warn("warning: the records are of %zu events, and some readers add them all up. "
			"Choose one with event:NAME.",
			profile->classes.len);
	op_vec_each(moment, &scripter.moments)
		if (print_moment(&scripter, *moment))
			return op_fail_memory(error);
	return 0;
}
