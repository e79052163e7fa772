// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One reading of the sessions, with the rows that the screens list. It does not change once it is
 * loaded. Keys stand for the same thing in every snapshot, and are never 0.
 */
#pragma once

#include "pp/model/graph.h"
#include "pp/tui/watch.h"

#define TUI_ABSENT UINT32_MAX

/* One thread or process. A zeroed one takes them all. */
struct tui_filter {
	enum tui_scope {
		TUI_EVERY_THREAD,
		TUI_ONE_THREAD,
		TUI_ONE_PROCESS,
	} scope;
	uint64_t id;
};

struct tui_function {
	const struct pp_symbol *symbol;
	uint64_t key;
	const struct pp_tally *self, *total; /* by class; either may be NULL */
	const struct pp_row *node;	     /* in the graph, or NULL */
};

struct tui_snapshot {
	struct tui_filter filter;
	struct tui_watch watch; /* from just before */
	struct op_list notices;
	struct op_error error; /* unless its code is 0, there are no images or functions */

	struct pp_profile profile;
	struct pp_rows images, symbols, nodes;
	struct pp_graph graph;
	OP_VEC(struct tui_function) functions;
	struct op_map by_symbol, by_key; /* indices of those */

	/* The threads and events to choose from are those of the profile without the filter. */
	const struct pp_profile *choices; /* NULL if it has no samples */
	struct pp_profile unfiltered;
	struct pp_rows threads;		  /* each begins with its latest entry */
	uint32_t classes[PP_MAX_CLASSES]; /* the profile's for each of its own, or TUI_ABSENT */
};

/* Fills a snapshot that is zeroed but for its first two members. */
void tui_snapshot_load(struct tui_snapshot *snapshot, struct pp_request *request);
void tui_snapshot_destroy(struct tui_snapshot *snapshot);

/* These return NULL if there is none. */
const struct tui_function *tui_function_by_key(const struct tui_snapshot *snapshot, uint64_t key);
const struct tui_function *tui_function_of(const struct tui_snapshot *snapshot,
					   const struct pp_symbol *symbol);

uint64_t tui_key(uint64_t number, const char *text);
uint64_t tui_symbol_key(const struct pp_symbol *symbol);
uint64_t tui_event_key(const struct op_event *event);

/* Whether rows have totals. OProfile's arcs give callers, but none of those. */
static inline bool tui_has_stacks(const struct tui_snapshot *snapshot)
{
	return snapshot->profile.ends.stacks;
}

/* What shares are of, by class. */
static inline const struct pp_tally *tui_whole(const struct tui_snapshot *snapshot)
{
	return tui_has_stacks(snapshot) ? snapshot->profile.stacks->total
					: snapshot->profile.all.cells;
}

/* Sends what op_warn() gets to the list, each message once, or with NULL to standard error. */
void tui_collect_notices(struct op_list *notices);

static inline bool tui_is_warning(const char *notice)
{
	return op_starts_with(notice, "warning") || op_starts_with(notice, "WARNING");
}
