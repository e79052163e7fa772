// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Chrome's trace event format. Slices are pairs of B and E events, in order. X events would be half
 * as many, but speedscope nests them wrongly where a name ends and begins at one time. It also
 * takes a file whose first event has a category for a browser's, if a function is called "Profile".
 */
#include <inttypes.h>
#include <string.h>

#include "libop/base/clock.h"
#include "pp/export/export.h"
#include "pp/export/tracks.h"
#include "pp/view/quote.h"

#define NOTABLE_DELAY (50 * OP_MILLISECOND)

enum {
	PERFETTO_DEPTH = 512
};

struct writer {
	FILE *out;
	struct pp_frames frames;
	struct pp_tracks tracks;
	const struct op_event *event;
	char **names;	/* by label, in quotes */
	uint32_t *path; /* room for the deepest stack */
	bool begun;	/* the list of events */
};

static void writer_free(struct writer *writer)
{
	for (size_t i = 0; writer->names && i < writer->frames.labels.len; i++)
		free(writer->names[i]);
	free(writer->names);
	free(writer->path);
	pp_tracks_free(&writer->tracks);
	pp_frames_free(&writer->frames);
}

static void quote(FILE *out, const char *text)
{
	pp_quote_json(out, text, strlen(text));
}

/* These return -1 without memory. */

/* Readers add up the slices of one name, so namesakes get their images. */
static int make_name(struct writer *writer, size_t index)
{
	const struct pp_label *label = &writer->frames.labels.at[index];
	bool shared = (index && label[-1].name == label->name) ||
		      (index + 1 < writer->frames.labels.len && label[1].name == label->name);
	op_auto_buf struct op_buf name = { 0 };
	size_t size;
	FILE *out = open_memstream(&writer->names[index], &size);

	if (!out)
		return -1;
	op_buf_printf(&name, "%s", label->name);
	if (shared && *label->image)
		op_buf_printf(&name, " (in %s)", label->image);
	quote(out, op_buf_text(&name));
	bool failed = ferror(out) || name.failed;

	return fclose(out) || failed || !writer->names[index] ? -1 : 0;
}

static int prepare(struct writer *writer)
{
	writer->names = calloc(writer->frames.labels.len + 1, sizeof(char *));
	writer->path = calloc(writer->frames.tree.nodes.len, sizeof(*writer->path));
	if (!writer->names || !writer->path)
		return -1;
	for (size_t i = 0; i < writer->frames.labels.len; i++)
		if (make_name(writer, i))
			return -1;
	return 0;
}

static bool is_time(const struct writer *writer)
{
	return writer->event->flags & OP_EVENT_NANOSECONDS;
}

static void state_limits(const struct writer *writer)
{
	const struct pp_tracks *tracks = &writer->tracks;
	bool unordered = false;
	uint32_t depth = 0;

	op_vec_each(track, &tracks->all)
		unordered |= track->unordered;
	op_vec_each(stretch, &tracks->stretches)
		depth = OP_MAX(depth, writer->frames.tree.nodes.at[stretch->node].depth);
	if (!is_time(writer))
		op_warn("note: \"%s\" does not measure time. Each event is drawn as %.10g ns, so "
			"the "
			"slices' shares are right, but their durations are no times.",
			writer->event->name, tracks->scale);
	if (unordered && tracks->origin)
		op_warn("note: these samples are summed over slices of time, so within each their "
			"order and place mean nothing. Record with operf, or opcontrol "
			"--timestamps.");
	else if (unordered)
		op_warn("note: these samples have no times, so their order and place mean "
			"nothing.");
	if (tracks->delay >= NOTABLE_DELAY)
		op_warn("note: some samples came closer together than they last, and are drawn up "
			"to %.0f ms late.",
			(double)tracks->delay / (double)OP_MILLISECOND);
	if (depth > PERFETTO_DEPTH)
		op_warn("note: stacks are up to %" PRIu32 " frames deep, and Perfetto may misdraw "
			"those of over %d.",
			depth, PERFETTO_DEPTH);
}

/* The start of an event, up to its name. */
struct opening {
	char text[112];
};

static struct opening opening_of(char phase, const struct pp_track *track, uint64_t time)
{
	struct opening opening;
	char fraction[8] = "";

	if (time % 1000)
		snprintf(fraction, sizeof(fraction), ".%03u", (unsigned)(time % 1000));
	snprintf(opening.text, sizeof(opening.text),
		 "{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":%" PRIu64
		 "%s,\"name\":",
		 phase, track->pid, track->tid, time / 1000, fraction);
	return opening;
}

static void begin_event(struct writer *writer, const struct opening *opening)
{
	fputs(writer->begun ? ",\n" : "\n", writer->out);
	fputs(opening->text, writer->out);
	writer->begun = true;
}

static int print_name(struct writer *writer, const struct pp_track *track, const char *key,
		      struct op_buf *name)
{
	struct opening opening = opening_of('M', track, 0);

	begin_event(writer, &opening);
	fprintf(writer->out, "\"%s\",\"args\":{\"name\":", key);
	quote(writer->out, op_buf_text(name));
	fputs("}}", writer->out);
	return name->failed ? -1 : 0;
}

/* speedscope shows no notices, so a thread's name tells what would mislead. */
static int name_track(struct writer *writer, const struct pp_track *track)
{
	const struct op_catalog *catalog = &writer->frames.profiles[PP_NEW]->reader.catalog;
	const struct op_process *process = track->process;
	const char *own = *track->thread->name ? track->thread->name : "(no name)";
	op_auto_buf struct op_buf thread = { 0 }, program = { 0 };

	op_buf_printf(&program, "%s",
		      process->program
			      ? op_base_name(op_catalog_image(catalog, process->program)->path)
			      : own);
	if (process->pid && process->pid != track->pid)
		op_buf_printf(&program, " [pid %" PRIu64 "]", process->pid);
	op_buf_printf(&thread, "%s", own);
	if (track->thread->tid && track->thread->tid != track->tid)
		op_buf_printf(&thread, " [tid %" PRIu64 "]", track->thread->tid);
	if (track->cpu != OP_NO_CPU)
		op_buf_printf(&thread, " [cpu %" PRIu32 "]", track->cpu);
	if (track->unordered)
		op_buf_printf(&thread, " [order unknown]");
	if (!is_time(writer))
		op_buf_printf(&thread, " [%s, not time]", writer->event->name);
	if (track->names_process && print_name(writer, track, "process_name", &program))
		return -1;
	return print_name(writer, track, "thread_name", &thread);
}

/* Ends the frames of one stack that another lacks, and begins those that are new. */
static void change_stack(struct writer *writer, const struct pp_track *track, uint32_t from,
			 uint32_t to, uint64_t time)
{
	const struct pp_node *nodes = writer->frames.tree.nodes.at;
	struct opening end = opening_of('E', track, time), begin = opening_of('B', track, time);
	uint32_t count = 0;

	for (; nodes[from].rank < nodes[to].rank || nodes[from].rank >= nodes[to].end;
	     to = nodes[to].parent)
		writer->path[count++] = to;
	const char *first = count ? writer->names[nodes[writer->path[count - 1]].label] : "";

	for (; from != to; from = nodes[from].parent) {
		const char *name = writer->names[nodes[from].label];

		begin_event(writer, &end);
		fputs(name, writer->out);
		/* At one time, speedscope puts a B before an E that has its name and arguments. */
		fputs(strcmp(name, first) == 0 ? ",\"args\":{}}" : "}", writer->out);
	}
	while (count--) {
		enum pp_kind kind = pp_label_of(&writer->frames, writer->path[count])->kind;

		begin_event(writer, &begin);
		fputs(writer->names[nodes[writer->path[count]].label], writer->out);
		if (kind != PP_KIND_USER)
			fprintf(writer->out, ",\"cat\":\"%s\"", pp_kind_name(kind));
		fputc('}', writer->out);
	}
}

static void print_slices(struct writer *writer)
{
	const struct pp_stretch *all = writer->tracks.stretches.at;
	size_t count = writer->tracks.stretches.len;
	uint32_t open = 0;

	for (size_t i = 0; i < count && !ferror(writer->out); i++) {
		const struct pp_track *track = &writer->tracks.all.at[all[i].track];
		uint64_t end = all[i].start + all[i].length;

		if (open != all[i].node)
			change_stack(writer, track, open, all[i].node, all[i].start);
		open = all[i].node;
		if (i + 1 < count && all[i + 1].track == all[i].track && all[i + 1].start == end)
			continue;
		change_stack(writer, track, open, 0, end);
		open = 0;
	}
}

/* As instants of the whole trace, which Perfetto shows above the processes. */
static void print_notices(struct writer *writer, const struct op_list *notices)
{
	struct opening opening = opening_of('i', writer->tracks.all.at, 0);

	op_vec_each(notice, notices) {
		begin_event(writer, &opening);
		quote(writer->out, *notice);
		fputs(",\"s\":\"g\"}", writer->out);
	}
}

static void print_ending(const struct writer *writer)
{
	const struct op_recording *recording = writer->frames.profiles[PP_NEW]->recording;
	FILE *out = writer->out;

	fputs("\n],\"otherData\":{\"event\":", out);
	quote(out, writer->event->name);
	fprintf(out, ",\"ns_per_weight\":%.10g,\"start_ns\":\"%" PRIu64 "\",\"command\":",
		writer->tracks.scale, writer->tracks.origin);
	quote(out, recording ? recording->command : "");
	fputs("}}\n", out);
}

int pp_export_trace_json(const struct pp_export *export, struct op_error *error)
{
	OP_GUARD(writer_free)
	struct writer writer = { export->out,
				 { { export->profile }, .inlined = " (inlined)" },
				 .event = export->profile->classes.at->event };

	if (pp_export_one_event(export->profile, "a trace holds", error))
		return -1;
	if (pp_frames_build(&writer.frames) || prepare(&writer))
		return op_fail_memory(error);
	if (pp_tracks_build(&writer.tracks, &writer.frames, error))
		return -1;
	state_limits(&writer);
	fputs("{\"traceEvents\":[", writer.out);
	op_vec_each(track, &writer.tracks.all)
		if (name_track(&writer, track))
			return op_fail_memory(error);
	if (writer.tracks.all.len)
		print_notices(&writer, export->notices);
	print_slices(&writer);
	print_ending(&writer);
	return 0;
}
