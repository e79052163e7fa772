// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Start-up code seldom has frame pointers, so a chain of them is whole once it has reached a
 * function that only such code calls. Every report must know this, even one that names nothing
 * else. So a file is opened only when a stack that is still in doubt has a frame in it.
 */
#include "pp/model/ends.h"

#include <string.h>

#include "pp/model/code.h"

/* A frame that may be in such a function. */
struct candidate {
	uint64_t offset;
	uint32_t image;
	size_t next; /* in the same image */
	bool listed, starts;
};

struct judge {
	struct pp_profile *profile;
	const struct op_search *search;
	size_t stacks;
	struct candidate *candidates; /* one for each stack, and then one for each trace's leaf */
	size_t *unread;		      /* by image, the first of its candidates */
};

static void judge_free(struct judge *judge)
{
	free(judge->candidates);
	free(judge->unread);
}

static const char *const start_names[] = { "main",
					   "start_thread",
					   "runtime.goexit",
					   "runtime.goexit.abi0",
					   "runtime.mstart.abi0",
					   "runtime.mcall",
					   NULL };

static bool is_start(const struct op_function *function)
{
	for (size_t i = 0; function && function->name && start_names[i]; i++)
		if (strcmp(function->name, start_names[i]) == 0)
			return true;
	return false;
}

static void list(struct judge *judge, size_t index, uint32_t image, uint64_t offset)
{
	struct candidate *candidate = &judge->candidates[index];

	candidate->listed = true;
	if (!image || judge->profile->images.at[image].stored->kind != OP_IMAGE_FILE)
		return;
	candidate->image = image;
	candidate->offset = offset;
	candidate->next = judge->unread[image];
	judge->unread[image] = index;
}

static bool is_in_doubt(const struct pp_traces *traces, const struct pp_trace *trace)
{
	return trace->entry && traces->stems.at[trace->stack].end == OP_STACK_FRAME_POINTERS;
}

static void list_candidates(struct judge *judge)
{
	const struct pp_traces *traces = &judge->profile->traces;

	for (size_t i = 0; i < traces->all.len; i++) {
		const struct pp_trace *trace = &traces->all.at[i];

		if (!is_in_doubt(traces, trace))
			continue;
		list(judge, judge->stacks + i, trace->entry->image->id, trace->offset);
		for (uint32_t id = trace->stack; id && !judge->candidates[id].listed;) {
			const struct op_stack *node =
				op_catalog_stack(&judge->profile->reader.catalog, id);

			list(judge, id, node->parent ? node->image : 0, pp_call_offset(node));
			id = node->parent;
		}
	}
}

/* These return -1 without memory. */

/* Afterwards, `starts` tells whether the frame or one of its callers does. */
static int settle(struct judge *judge, size_t index, uint32_t caller)
{
	struct candidate *all = judge->candidates;
	uint32_t image = all[index].image;

	all[index].starts |= all[caller].starts;
	if (all[index].starts || !judge->unread[image])
		return 0;
	OP_GUARD(pp_code_close) struct pp_code code = { 0 };
	uint64_t address;

	if (pp_code_open_for(&code, judge->search, judge->profile->images.at[image].stored,
			     start_names))
		return -1;
	for (size_t i = judge->unread[image]; i; i = all[i].next)
		all[i].starts |= pp_code_address(&code, all[i].offset, &address) &&
				 is_start(op_symtab_find(&code.names, address));
	judge->unread[image] = 0;
	return 0;
}

static int settle_doubts(struct pp_profile *profile, const struct op_search *search)
{
	struct pp_traces *traces = &profile->traces;
	OP_GUARD(judge_free)
	struct judge judge = { profile, search, traces->stems.len,
			       calloc(traces->stems.len + traces->all.len,
				      sizeof(struct candidate)),
			       calloc(profile->images.len, sizeof(size_t)) };

	if (!judge.candidates || !judge.unread)
		return -1;
	list_candidates(&judge);
	for (uint32_t id = 1; id < judge.stacks; id++)
		if (judge.candidates[id].listed &&
		    settle(&judge, id, op_catalog_stack(&profile->reader.catalog, id)->parent))
			return -1;
	for (size_t i = 0; i < traces->all.len; i++) {
		struct pp_trace *trace = &traces->all.at[i];

		if (!is_in_doubt(traces, trace))
			continue;
		if (settle(&judge, judge.stacks + i, trace->stack))
			return -1;
		trace->whole = judge.candidates[judge.stacks + i].starts;
	}
	return 0;
}

static int count_cut(struct pp_profile *profile, const struct pp_trace *trace)
{
	const struct pp_stem *stem = &profile->traces.stems.at[trace->stack];
	const struct op_stack *frame = op_catalog_stack(&profile->reader.catalog, stem->outermost);
	const struct pp_image *image =
		frame->parent ? &profile->images.at[frame->image] : trace->entry->image;
	struct pp_cut *cut = &profile->ends.cuts[stem->end < OP_STACK_ENDS ? stem->end : 0];
	struct op_map_slot *slot = op_map_put(&cut->images, (uintptr_t)image->short_name);

	if (!slot)
		return -1;
	slot->number = op_add_saturated(slot->number, trace->tally.count);
	cut->samples = op_add_saturated(cut->samples, trace->tally.count);
	return 0;
}

int pp_ends_judge(struct pp_profile *profile, const struct pp_request *request)
{
	struct pp_traces *traces = &profile->traces;
	struct pp_ends *ends = &profile->ends;
	bool doubts = false;

	op_vec_each(trace, &traces->all) {
		trace->whole = traces->stems.at[trace->stack].end == OP_STACK_ROOT;
		doubts |= is_in_doubt(traces, trace);
	}
	if (doubts && settle_doubts(profile, &request->search))
		return -1;
	op_vec_each(trace, &traces->all) {
		if (!trace->entry || !trace->stack || trace->arc)
			continue;
		ends->stacks = op_add_saturated(ends->stacks, trace->tally.count);
		if (trace->whole)
			ends->whole = op_add_saturated(ends->whole, trace->tally.count);
		else if (count_cut(profile, trace))
			return -1;
	}
	return 0;
}
