// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/serve/answers.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/clock.h"
#include "pp/command.h"

#define PAGE_END "</body>\n</html>\n"

enum {
	MAX_NOTICES = 1000
};

struct load {
	struct pp_profile profile;
	struct op_list notices;
	struct pp_export export;
};

static void load_free(struct load *load)
{
	op_warn_to(NULL, NULL);
	pp_profile_free(&load->profile);
	op_list_free(&load->notices);
}

/* They go into the answer alone, or each scrape would repeat them in the log. */
static void take_notice(void *context, const char *message)
{
	struct op_list *notices = context;

	if (notices->len < MAX_NOTICES)
		op_list_add(notices, message);
}

/* `term` selects the time, unless it is empty. */
static int load_range(struct load *load, const struct pp_service *service, const char *term,
		      FILE *out, struct op_error *error)
{
	load->export = (struct pp_export){
		.profile = &load->profile,
		.notices = &load->notices,
		.out = out,
		.inlines = service->inlines,
		.request = service->request,
		.terms = service->terms,
		.sources = service->sources,
	};
	op_warn_to(take_notice, &load->notices);
	if (*term && op_list_add(service->terms, term))
		return op_fail_memory(error);
	if (*term && pp_spec_add(&service->request->spec, term, error))
		return -1;
	return pp_load_and_state(&load->profile, service->request, error);
}

static bool is_selected(const struct pp_spec *spec, const struct op_event *event)
{
	const struct {
		enum pp_tag tag;
		struct pp_subject subject;
	} traits[] = { { PP_TAG_EVENT, { .name = event->name } },
		       { PP_TAG_COUNT, { .number = event->count } },
		       { PP_TAG_UNIT_MASK, { .number = event->unit_mask } } };

	for (size_t i = 0; i < OP_COUNT(traits); i++)
		if (spec->values[traits[i].tag].len &&
		    !pp_spec_lists(spec, traits[i].tag, traits[i].subject))
			return false;
	return true;
}

static int list_events(struct pp_coverage *coverage, const struct op_catalog *catalog,
		       const struct pp_spec *spec, struct op_error *error)
{
	uint32_t count = op_catalog_count(catalog, OP_EVENT);

	for (uint32_t id = 1; id <= count && coverage->event_count < PP_MAX_CLASSES; id++)
		if (is_selected(spec, op_catalog_event(catalog, id)))
			coverage->events[coverage->event_count++] = op_catalog_event(catalog, id);
	return coverage->event_count ? 0
				     : op_fail(error, EINVAL,
					       "none of the events that are being recorded is "
					       "selected. Check the "
					       "server's event:, count: and unit-mask:.");
}

int pp_answer_profile(const struct pp_service *service, const struct pp_scrape *scrape, FILE *out,
		      struct op_error *error)
{
	struct pp_coverage coverage = { .from = scrape->from.time, .to = scrape->to.time };
	OP_GUARD(op_reader_free) struct op_reader live = { 0 };
	OP_GUARD(load_free) struct load load = { 0 };
	const struct op_catalog *catalog = &load.profile.reader.catalog;
	char term[64];

	service->fit(service->context, false);
	service->request->search.debuginfod_seconds = 0; /* a scraper would not wait */
	snprintf(term, sizeof(term), "time:@%" PRIu64 "ns-@%" PRIu64 "ns", coverage.from,
		 coverage.to);
	bool empty = load_range(&load, service, term, out, error);

	if (empty && error->code != PP_NO_MATCH &&
	    (error->code != ENOENT || load.profile.reader.samples))
		return -1;
	/* The limits take the oldest segment first, so this one speaks for the rest. */
	if (!pp_mark_holds(&scrape->from))
		return op_fail(error, ESTALE,
			       "the samples were deleted or rolled up meanwhile. If this recurs, "
			       "raise the daemon's --max-size.");
	if (load.profile.reader.two_periods)
		return op_fail(error, ESTALE,
			       "the clock was set back, so new samples have the times of old ones. "
			       "Wait until it has caught up, or save or reset the session.");
	if (empty && scrape->final)
		return op_fail(error, ENOENT,
			       "the recorder has stopped, and left no more samples.");
	if (scrape->final)
		op_warn("note: the recorder stopped at the end of this profile.");
	/* Otherwise it may hold the events of earlier recordings. */
	if (empty || op_catalog_count(catalog, OP_EVENT) != 1) {
		if (pp_read_definitions(&live, scrape->to.segment, error))
			return -1;
		catalog = &live.catalog;
	}
	if (list_events(&coverage, catalog, &service->request->spec, error))
		return -1;
	load.export.coverage = &coverage;
	load.export.profile = empty ? &(struct pp_profile){ 0 } : &load.profile;
	return pp_export_pprof(&load.export, error);
}

/* *length stays 0 unless the range is one. */
static int parse_range(const char *range, uint64_t *length, struct op_error *error)
{
	char text[PP_RANGE_SIZE + 1];
	struct pp_period period;

	*length = 0;
	if (strcmp(range, "all") == 0)
		return 0;
	if (strchr(range, '-'))
		return pp_period_parse(&period, range, error);
	snprintf(text, sizeof(text), "-%s", range);
	if (pp_period_parse(&period, text, error) || period.to.kind != PP_INSTANT_OFFSET ||
	    !period.to.nanoseconds)
		return op_fail(error, EINVAL,
			       "time takes a length such as 10m, a range such as 03:00-03:10, or "
			       "\"all\"; not \"%.100s\"",
			       range);
	*length = period.to.nanoseconds;
	return 0;
}

int pp_check_range(const char *range, struct op_error *error)
{
	uint64_t length;

	return parse_range(range, &length, error);
}

static void put_escaped(struct op_buf *page, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&\"'", *text))
			op_buf_printf(page, "&#%d;", *text);
		else
			op_buf_put(page, text, 1);
	}
}

static void put_chooser(struct op_buf *page, const char *range)
{
	op_buf_printf(
		page,
		"<form id=\"served\" style=\"margin:0;white-space:nowrap\"><label>Time "
		"<input name=\"time\" size=\"12\" autocomplete=\"off\" title=\"The last 10m or "
		"2h; 03:00-03:10 by the server's clock; or all\" value=\"");
	put_escaped(page, range);
	op_buf_printf(page, "\"></label> <button>Load</button></form>\n");
}

void pp_print_failure_page(struct op_buf *page, const char *range, const char *message)
{
	op_buf_printf(page, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
			    "<meta name=\"color-scheme\" content=\"light dark\">\n"
			    "<title>Oprism</title>\n<body>\n<p style=\"white-space:pre-wrap\">");
	put_escaped(page, message);
	op_buf_printf(page, "</p>\n");
	put_chooser(page, range);
	op_buf_printf(page, PAGE_END);
}

int pp_answer_page(const struct pp_service *service, const char *range, FILE *out,
		   struct op_error *error)
{
	OP_GUARD(load_free) struct load load = { 0 };
	op_auto_buf struct op_buf end = { 0 };
	char term[PP_RANGE_SIZE + 8] = "";
	uint64_t length;
	struct tm utc;

	service->fit(service->context, true);
	if (parse_range(range, &length, error))
		return -1;
	uint64_t last = length ? pp_last_sample_time(service->request) : 0;
	time_t start = last > length ? (time_t)((last - length) / OP_SECOND) : 0;

	if (start && gmtime_r(&start, &utc))
		strftime(term, sizeof(term), "time:%FT%TZ-", &utc);
	else if (strchr(range, '-'))
		snprintf(term, sizeof(term), "time:%s", range);
	if (load_range(&load, service, term, out, error) || pp_export_html(&load.export, error))
		return -1;
	put_chooser(&end, range);
	op_buf_printf(&end, "<script>document.getElementById(\"verdicts\")"
			    ".before(document.getElementById(\"served\"));</script>\n" PAGE_END);
	if (!fseek(out, -(long)strlen(PAGE_END), SEEK_CUR))
		fputs(op_buf_text(&end), out);
	return end.failed ? op_fail_memory(error) : 0;
}
