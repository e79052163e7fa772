// SPDX-License-Identifier: GPL-2.0-or-later
/* What a flame graph says about itself. pp/web/svg/words.js writes numbers in the same way. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "libop/base/clock.h"
#include "pp/export/flame.h"
#include "pp/view/selection.h"

enum {
	MAX_NAMED = 4,	  /* functions in one list */
	NAME_LENGTH = 48, /* of each, in characters */
};

static struct pp_number signed_amount(const struct pp_flame *flame, const char *sign, double weight)
{
	bool seconds = weight >= (double)OP_SECOND;
	double value = weight / (double)(seconds ? OP_SECOND : OP_MILLISECOND);
	struct pp_number number;

	if (flame->is_time)
		snprintf(number.text, sizeof(number.text), "%s%.*f %s", sign,
			 seconds || (value > 0 && value < 1) ? 3 : 1, value, seconds ? "s" : "ms");
	else
		snprintf(number.text, sizeof(number.text), "%s%.0f event%s", sign, weight,
			 weight == 1 ? "" : "s");
	return number;
}

struct pp_number pp_flame_amount(const struct pp_flame *flame, double weight)
{
	return signed_amount(flame, "", weight);
}

static double difference(const struct pp_change *change)
{
	return (double)change->new.weight - (double)change->old.weight;
}

struct pp_number pp_flame_difference(const struct pp_flame *flame, const struct pp_change *change)
{
	return signed_amount(flame, difference(change) < 0 ? "-" : "+", fabs(difference(change)));
}

struct pp_number pp_flame_share(uint64_t part, uint64_t whole)
{
	double percent = pp_percent(part, whole);
	struct pp_number number;

	if (part && percent < 0.01)
		return (struct pp_number){ "under 0.01%" };
	if (part < whole && percent > 99.99)
		return (struct pp_number){ "over 99.99%" };
	snprintf(number.text, sizeof(number.text), "%.2f%%", percent);
	return number;
}

size_t pp_text_prefix(const char *text, size_t characters)
{
	size_t size = 0;

	for (; characters && text[size]; characters--)
		size += op_printable_length(text + size, strnlen(text + size, 4)) ?: 1;
	return size;
}

static const char *subject_of(const struct pp_profile *profile)
{
	const struct op_recording *recording = profile->recording;

	if (recording && recording->scope == OP_SCOPE_MACHINE)
		return *recording->cgroup ? recording->cgroup : "The whole machine";
	if (recording && *recording->command)
		return recording->command;
	const char *program = NULL;

	op_vec_each(entry, &profile->all.entries) {
		if (program && program != (*entry)->application->short_name)
			return "Several binaries";
		program = (*entry)->application->short_name;
	}
	return program ?: "No samples";
}

static void add_fact(struct op_buf *line, const char *before, const char *fact)
{
	if (*fact)
		op_buf_printf(line, " · %s%s", before, fact);
}

static void describe_recording(struct op_buf *line, const struct op_recording *recording)
{
	time_t start = (time_t)(recording->start_time / OP_SECOND);
	char text[64];
	struct tm date;

	if (start && gmtime_r(&start, &date) && strftime(text, sizeof(text), "%F %R UTC", &date))
		add_fact(line, "", text);
	add_fact(line, "", recording->host);
	add_fact(line, "Linux ", recording->kernel_release);
}

/* These return -1 without memory. */

static int add_line(struct op_list *list, struct op_buf *line)
{
	const char *text = op_buf_text(line);

	return line->failed ? -1 : op_list_add(list, text);
}

static int describe_side(struct pp_flame_text *text, const struct pp_flame *flame,
			 enum pp_side side)
{
	const struct pp_profile *profile = flame->frames.profiles[side];
	const struct pp_tally *total = side == PP_OLD ? &flame->total->old : &flame->total->new;
	op_auto_buf struct op_buf line = { 0 }, selection = { 0 };

	if (flame->compares)
		op_buf_printf(&line, "%s: ", side == PP_OLD ? "Old" : "New");
	op_buf_printf(&line, "%" PRIu64 " sample%s of %s · %s", total->count,
		      total->count == 1 ? "" : "s", profile->classes.at->event->name,
		      pp_flame_amount(flame, (double)total->weight).text);
	if (profile->recording)
		describe_recording(&line, profile->recording);
	size_t recordings = op_catalog_count(&profile->reader.catalog, OP_RECORDING);

	if (recordings > 1)
		op_buf_printf(&line, " (the first of %zu recordings)", recordings);
	pp_describe_selection(&selection, flame->export->request, flame->export->terms);
	if (side == PP_NEW)
		add_fact(&line, "selected: ", op_buf_text(&selection));
	line.failed |= selection.failed;
	return add_line(&text->facts, &line);
}

struct mention {
	const char *name;
	const struct pp_change *change;
};

struct mentions {
	struct mention *at;
	size_t len, cap;
};

static void mentions_free(struct mentions *mentions)
{
	op_vec_free(mentions);
}

static int compare_mentions(const void *left, const void *right)
{
	const struct mention *a = left, *b = right;

	return OP_COMPARE(fabs(difference(b->change)), fabs(difference(a->change)))
		       ?: OP_COMPARE(a->change, b->change);
}

static int add_mentions(struct pp_flame_text *text, const struct pp_flame *flame,
			const char *heading, struct mentions *mentions)
{
	op_auto_buf struct op_buf line = { 0 };

	op_vec_sort(mentions, compare_mentions);
	for (size_t i = 0; i < OP_MIN(mentions->len, MAX_NAMED); i++) {
		const char *name = mentions->at[i].name;
		size_t size = pp_text_prefix(name, NAME_LENGTH);

		op_buf_printf(&line, "%s%.*s%s %s", i ? ", " : heading, (int)size, name,
			      name[size] ? "…" : "",
			      pp_flame_difference(flame, mentions->at[i].change).text);
	}
	if (mentions->len > MAX_NAMED)
		op_buf_printf(&line, ", and %zu more", mentions->len - MAX_NAMED);
	return mentions->len ? add_line(&text->facts, &line) : 0;
}

/* The functions that have changed, and those that have no width because they are gone. */
static int describe_functions(struct pp_flame_text *text, const struct pp_flame *flame)
{
	const struct pp_frames *frames = &flame->frames;
	OP_GUARD(mentions_free) struct mentions slower = { 0 }, faster = { 0 }, gone = { 0 };
	op_auto_free bool *stays = calloc(frames->labels.len + 1, sizeof(*stays));

	if (!stays)
		return -1;
	for (size_t id = 1; id < frames->tree.nodes.len; id++)
		stays[frames->tree.nodes.at[id].label] |= flame->total[id].new.count > 0;
	for (size_t i = 0; i < frames->labels.len; i++) {
		const struct pp_change *change = &flame->functions[i];
		struct mention mention = { frames->labels.at[i].name, change };

		if ((change->verdict == PP_VERDICT_SLOWER && op_vec_push(&slower, mention)) ||
		    (change->verdict == PP_VERDICT_FASTER && op_vec_push(&faster, mention)) ||
		    (change->old.count && !stays[i] && op_vec_push(&gone, mention)))
			return -1;
	}
	return add_mentions(text, flame, "Slower functions: ", &slower) ||
			       add_mentions(text, flame, "Faster functions: ", &faster) ||
			       add_mentions(text, flame, "Sampled only in old: ", &gone)
		       ? -1
		       : 0;
}

static int describe_total(struct pp_flame_text *text, const struct pp_flame *flame)
{
	const struct pp_change *total = flame->total;
	op_auto_buf struct op_buf line = { 0 };
	uint64_t gone = 0;

	for (size_t id = 1; id < flame->frames.tree.nodes.len; id++)
		if (!flame->total[id].new.count)
			gone = op_add_saturated(gone, flame->own[id].old.weight);
	op_buf_printf(&line, "Total: %s", pp_flame_difference(flame, total).text);
	if (total->old.weight)
		op_buf_printf(&line, " (%+.1f%%)", pp_change_percent(total));
	op_buf_printf(&line, ", %s.", pp_verdict_name(total->verdict));
	if (gone)
		op_buf_printf(&line, " %s of old is in stacks that new lacks.",
			      pp_flame_share(gone, total->old.weight).text);
	return add_line(&text->facts, &line);
}

/* A notice may span lines. */
static int add_notice(struct pp_flame_text *text, const char *notice)
{
	if (op_list_add(&text->notices, notice))
		return -1;
	for (char *at = text->notices.at[text->notices.len - 1]; (at = strchr(at, '\n'));)
		*at = ' ';
	return 0;
}

int pp_flame_describe(struct pp_flame_text *text, const struct pp_flame *flame,
		      const struct op_list *notices)
{
	const char *subject = subject_of(flame->frames.profiles[PP_NEW]);

	if (flame->compares && strcmp(subject_of(flame->frames.profiles[PP_OLD]), subject) != 0)
		op_buf_printf(&text->title, "%s → ", subject_of(flame->frames.profiles[PP_OLD]));
	op_buf_printf(&text->title, "%s", subject);
	op_vec_each(notice, notices)
		if (add_notice(text, *notice))
			return -1;
	if (text->title.failed || (flame->compares && describe_side(text, flame, PP_OLD)) ||
	    describe_side(text, flame, PP_NEW))
		return -1;
	if (!flame->compares)
		return 0;
	if (describe_total(text, flame) || describe_functions(text, flame))
		return -1;
	return op_list_add(&text->facts,
			   "A strong colour is a change of a frame's own samples; a pale one, of "
			   "their sum with its callees or over its function.");
}

void pp_flame_text_free(struct pp_flame_text *text)
{
	op_buf_free(&text->title);
	op_list_free(&text->facts);
	op_list_free(&text->notices);
}
