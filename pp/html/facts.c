// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <string.h>

#include "config.h"
#include "pp/export/kinds.h"
#include "pp/html/json.h"
#include "pp/html/report.h"
#include "pp/view/selection.h"

static void write_recording(FILE *out, const struct op_recording *recording)
{
	const struct {
		const char *name, *text;
	} texts[] = {
		{ "tool", recording->tool },
		{ "command", recording->command },
		{ "source", recording->source },
		{ "host", recording->host },
		{ "cpuModel", recording->cpu_model },
		{ "architecture", recording->architecture },
		{ "kernel", recording->kernel_release },
	};

	fprintf(out, "{\"start\":%" PRIu64 ",\"scope\":%" PRIu64 ",\"cpus\":%" PRIu64,
		recording->start_time, recording->scope, recording->cpu_count);
	for (size_t i = 0; i < OP_COUNT(texts); i++) {
		fprintf(out, ",\"%s\":", texts[i].name);
		pp_json_text(out, texts[i].text);
	}
	fputc('}', out);
}

static void write_texts(FILE *out, const char *name, const struct op_list *texts)
{
	fprintf(out, ",\"%s\":[", name);
	for (size_t i = 0; i < texts->len; i++) {
		pp_json_comma(out, i);
		pp_json_text(out, texts->at[i]);
	}
	fputc(']', out);
}

/* -1 without memory. */
static int write_selection(const struct pp_export *export, FILE *out)
{
	op_auto_buf struct op_buf text = { 0 };

	pp_describe_selection(&text, export->request, export->terms);
	fputs(",\"selection\":", out);
	pp_json_text(out, op_buf_text(&text));
	return text.failed ? -1 : 0;
}

/* Unlike profile->ends, these are after the symbol filters. */
static void write_counts(const struct pp_profile *profile, FILE *out)
{
	uint64_t selected = 0, stacks = 0, whole = 0, lost = 0;

	op_vec_each(trace, &profile->traces.all) {
		uint64_t count = trace->node && !trace->arc ? trace->tally.count : 0;

		selected = op_add_saturated(selected, count);
		stacks = op_add_saturated(stacks, trace->stack ? count : 0);
		whole = op_add_saturated(whole, trace->whole ? count : 0);
	}
	for (enum op_loss cause = 0; op_loss_is_fault(cause); cause++)
		lost = op_add_saturated(lost, profile->reader.losses[cause]);
	fprintf(out,
		",\"read\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"throttled\":%" PRIu64
		",\"selected\":%" PRIu64 ",\"stacks\":%" PRIu64 ",\"whole\":%" PRIu64,
		profile->reader.samples, lost, profile->reader.losses[OP_LOSS_THROTTLED], selected,
		stacks, whole);
}

static void write_origin(const struct pp_html *html, FILE *out)
{
	const struct pp_profile *profile = html->profile;
	const struct op_catalog *catalog = &profile->reader.catalog;
	bool from_start = profile->sessions.len == 1 && profile->recording &&
			  profile->recording->start_time == html->start;
	bool by_program = !profile->ends.stacks || ((profile->separate & OP_SEPARATE_LIB) &&
						    !(html->export->request->merge & PP_MERGE_LIB));

	fprintf(out,
		"\"version\":\"" PACKAGE_VERSION "\",\"tick\":%" PRIu64 ",\"firstTick\":%" PRIu64
		",\"fromStart\":%s,\"byProgram\":%s,\"hasCode\":%s,\"recordings\":[",
		html->tick, (html->origin - html->start) / html->tick,
		from_start ? "true" : "false", by_program ? "true" : "false",
		html->export->sources ? "true" : "false");
	for (uint32_t i = 0; i < op_catalog_count(catalog, OP_RECORDING); i++) {
		pp_json_comma(out, i);
		write_recording(out, op_catalog_recording(catalog, i + 1));
	}
	fputc(']', out);
	write_texts(out, "sessions", &profile->sessions);
	write_texts(out, "notices", html->export->notices);
}

static void write_events(const struct pp_profile *profile, FILE *out)
{
	fputs(",\"events\":[", out);
	for (size_t i = 0; i < profile->classes.len; i++) {
		const struct op_event *event = profile->classes.at[i].event;

		pp_json_comma(out, i);
		fprintf(out, "{\"period\":%" PRIu64 ",\"mask\":%" PRIu64 ",\"flags\":%" PRIu64,
			event->period, event->unit_mask, event->flags);
		fputs(",\"name\":", out);
		pp_json_text(out, event->name);
		fputs(",\"description\":", out);
		pp_json_text(out, event->description);
		fputc('}', out);
	}
	fputc(']', out);
}

static void write_lanes(const struct pp_html *html, FILE *out)
{
	const struct op_catalog *catalog = &html->profile->reader.catalog;

	fputs(",\"lanes\":[", out);
	for (uint32_t i = 0; i < html->lanes.entries.len; i++) {
		struct pp_lane lane;

		memcpy(&lane, op_pool_get(&html->lanes, i + 1)->bytes, sizeof(lane));
		const struct op_thread *thread = op_catalog_thread(catalog, lane.thread);
		const struct op_process *process =
			thread->process ? op_catalog_process(catalog, thread->process) : NULL;
		uint32_t program = process ? process->program : 0;

		pp_json_comma(out, i);
		fprintf(out, "[%" PRIu32 ",%" PRId64 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",",
			lane.class, lane.cpu == OP_NO_CPU ? -1 : (int64_t)lane.cpu, lane.state,
			process ? process->pid : 0, thread->tid);
		pp_json_text(out, thread->name);
		fputc(',', out);
		pp_json_text(out, program ? html->profile->images.at[program].name : "");
		fprintf(out, ",%" PRIu64 "]", html->lane_counts.at[i]);
	}
	fputc(']', out);
}

/* The functions from here on return -1 without memory. */

static int write_function(const struct pp_html *html, const struct pp_entry *function,
			  struct op_pool *images, FILE *out)
{
	const struct pp_symbol *symbol = function->symbol;
	const char *names[] = { symbol->image->name, function->application->name };
	bool unbounded = pp_is_catch_all(symbol);
	op_auto_buf struct op_buf name = { 0 };

	if (unbounded && !pp_is_marker(symbol)) {
		const char *file = op_base_name(symbol->image->stored->path);

		op_buf_printf(&name, *file == '[' ? "%s" : "[%s]", file);
	}
	fputc('[', out);
	pp_json_text(out, name.len	  ? op_buf_text(&name)
			  : *symbol->name ? symbol->name
					  : "(no name)");
	for (size_t i = 0; i < OP_COUNT(names); i++) {
		uint32_t id = op_pool_add(images, names[i], strlen(names[i]));

		if (!id)
			return -1;
		fprintf(out, ",%" PRIu32, id - 1);
	}
	fprintf(out, ",%d,%d,%d", pp_kind_of(html->profile->stacks, symbol), symbol->inlined,
		unbounded);
	if (symbol->twin) {
		fputc(',', out);
		pp_json_text(out, symbol->twin);
	}
	fputc(']', out);
	return name.failed ? -1 : 0;
}

int pp_html_write_facts(const struct pp_html *html, FILE *out)
{
	OP_GUARD(op_pool_free) struct op_pool images = { 0 };

	fputc('{', out);
	write_origin(html, out);
	write_counts(html->profile, out);
	if (write_selection(html->export, out))
		return -1;
	write_events(html->profile, out);
	write_lanes(html, out);
	fputs(",\"functions\":[", out);
	for (size_t i = 0; i < html->functions.len; i++) {
		pp_json_comma(out, i);
		if (write_function(html, html->functions.at[i], &images, out))
			return -1;
	}
	fputs("],\"images\":[", out);
	for (uint32_t i = 0; i < images.entries.len; i++) {
		pp_json_comma(out, i);
		pp_json_text(out, op_pool_get(&images, i + 1)->bytes);
	}
	fputs("],\"kinds\":[", out);
	for (enum pp_kind kind = 0; kind < PP_KINDS; kind++) {
		pp_json_comma(out, kind);
		pp_json_text(out, pp_kind_name(kind));
	}
	fputs("]}", out);
	return 0;
}
