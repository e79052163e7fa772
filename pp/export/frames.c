// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/frames.h"

#include <string.h>

#include "pp/export/words.h"
#include "pp/model/counterparts.h"
#include "pp/model/lineage.h"

struct labeller {
	struct pp_frames *frames;
	struct pp_counterparts images;
	struct op_pool keys; /* a key's ID is its label's arrival plus 1 */
	struct op_buf name;
	uint32_t *arrivals[PP_SIDES]; /* by function */
};

static void labeller_free(struct labeller *labeller)
{
	pp_counterparts_free(&labeller->images);
	op_pool_free(&labeller->keys);
	op_buf_free(&labeller->name);
	free(labeller->arrivals[PP_NEW]);
	free(labeller->arrivals[PP_OLD]);
}

/* These return -1 without memory. */

/* The rows by which opreport --diff pairs images, and then one for each function on a stack. */
static int list_rows(const struct pp_profile *profile, struct pp_rows *rows)
{
	if (pp_row_split(profile, &profile->all, PP_BY_APPLICATION_AND_SYMBOL, rows))
		return -1;
	pp_rows_sort(rows, PP_BY_APPLICATION_AND_SYMBOL, &(struct pp_order){ 0 });
	op_vec_each(function, &profile->stacks->functions) {
		if (pp_is_marker(function->symbol))
			continue;
		struct pp_row *row = op_vec_add(rows);

		if (!row || op_vec_push(&row->entries, function))
			return -1;
	}
	return 0;
}

static int pair_images(struct labeller *labeller)
{
	OP_GUARD(pp_rows_free) struct pp_rows old = { 0 }, new = { 0 };

	return list_rows(labeller->frames->profiles[PP_OLD], &old)
		       ?: list_rows(labeller->frames->profiles[PP_NEW], &new)
				  ?: pp_counterparts_find(&labeller->images, &old, &new);
}

/* Takes from a symbol what another build would change. */
static void make_lasting(struct labeller *labeller, struct pp_symbol *symbol)
{
	labeller->name.len = 0;
	pp_lasting_name(&labeller->name, symbol->name, symbol->image->stored->kind == OP_IMAGE_JIT);
	if (labeller->name.len)
		symbol->name = op_buf_text(&labeller->name);
	symbol->size = 0;
}

static int add_label(struct labeller *labeller, enum pp_side side, size_t function)
{
	struct pp_frames *frames = labeller->frames;
	const struct pp_stacks *stacks = frames->profiles[side]->stacks;
	const struct pp_symbol *symbol = stacks->functions.at[function].symbol;
	bool paired = frames->profiles[PP_OLD] && !pp_is_marker(symbol);
	struct pp_symbol shown = *symbol;
	struct pp_label label = { .image = pp_is_marker(symbol) ? "" : symbol->image->short_name,
				  .kind = pp_kind_of(stacks, symbol) };

	if (paired)
		make_lasting(labeller, &shown);
	uint32_t word = pp_function_word(&frames->words, &shown, frames->inlined);
	uint64_t key[] = { word, pp_is_marker(symbol) ? 0 : (uintptr_t)symbol->image->name,
			   label.kind };

	if (!word || labeller->name.failed)
		return -1;
	if (paired) {
		key[0] = symbol->named ? word : 0;
		key[1] = pp_counterpart(&labeller->images, symbol->image, side == PP_OLD);
		key[2] = PP_KINDS;
	}
	uint32_t id = op_pool_add(&labeller->keys, key, sizeof(key));

	if (!id)
		return -1;
	label.name = op_pool_get(&frames->words, word)->bytes;
	label.arrival = labeller->arrivals[side][function] = id - 1;
	return id > frames->labels.len ? op_vec_push(&frames->labels, label) : 0;
}

static int add_labels(struct labeller *labeller, enum pp_side side)
{
	size_t count = labeller->frames->profiles[side]->stacks->functions.len;

	labeller->arrivals[side] = calloc(count + 1, sizeof(uint32_t));
	if (!labeller->arrivals[side])
		return -1;
	for (size_t i = 0; i < count; i++)
		if (add_label(labeller, side, i))
			return -1;
	return 0;
}

static int compare_labels(const void *left, const void *right)
{
	const struct pp_label *a = left, *b = right;

	return strcmp(a->name, b->name)
		       ?: strcmp(a->image, b->image)
				  ?: OP_COMPARE(a->arrival, b->arrival);
}

/*
 * Whether a frame joins a caller of the same label. Frames of unknown extent do; and so do a
 * function's parts in a comparison, since only one build may have split it.
 */
static bool joins(const struct pp_frames *frames, const struct pp_symbol *caller,
		  const struct pp_symbol *symbol)
{
	return pp_is_catch_all(symbol) ||
	       (frames->profiles[PP_OLD] && (caller != symbol || !symbol->named));
}

static int add_nodes(struct labeller *labeller, enum pp_side side, const uint32_t *places)
{
	struct pp_frames *frames = labeller->frames;
	const struct pp_stacks *stacks = frames->profiles[side]->stacks;
	const struct pp_node *from = stacks->tree.nodes.at;
	uint32_t *nodes = frames->nodes[side] = calloc(stacks->tree.nodes.len, sizeof(*nodes));

	if (!nodes)
		return -1;
	for (size_t id = 1; id < stacks->tree.nodes.len; id++) {
		const struct pp_call *call = &stacks->calls.at[from[id].label];
		uint32_t label = places[labeller->arrivals[side][call->function]];
		uint32_t parent = nodes[from[id].parent];

		if (parent && frames->tree.nodes.at[parent].label == label &&
		    joins(frames, stacks->calls.at[from[from[id].parent].label].frame->symbol,
			  call->frame->symbol))
			nodes[id] = parent;
		else
			nodes[id] = pp_tree_child(&frames->tree, parent, label);
		if (!nodes[id])
			return -1;
	}
	return 0;
}

int pp_frames_build(struct pp_frames *frames)
{
	OP_GUARD(labeller_free) struct labeller labeller = { .frames = frames };
	bool two = frames->profiles[PP_OLD];

	if ((two && pair_images(&labeller)) || add_labels(&labeller, PP_NEW) ||
	    (two && add_labels(&labeller, PP_OLD)) || pp_tree_begin(&frames->tree, 0))
		return -1;
	op_auto_free uint32_t *places = calloc(frames->labels.len + 1, sizeof(*places));

	if (!places)
		return -1;
	op_vec_sort(&frames->labels, compare_labels);
	for (uint32_t i = 0; i < frames->labels.len; i++)
		places[frames->labels.at[i].arrival] = i;
	if (add_nodes(&labeller, PP_NEW, places) || (two && add_nodes(&labeller, PP_OLD, places)))
		return -1;
	return pp_tree_finish(&frames->tree);
}

void pp_frames_free(struct pp_frames *frames)
{
	op_vec_free(&frames->labels);
	pp_tree_free(&frames->tree);
	free(frames->nodes[PP_NEW]);
	free(frames->nodes[PP_OLD]);
	op_pool_free(&frames->words);
}
