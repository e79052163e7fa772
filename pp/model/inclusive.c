// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/inclusive.h"

#include "pp/model/stacks.h"

int pp_inclusive_begin(struct pp_profile *profile)
{
	struct pp_stacks *stacks = profile->stacks;

	stacks->next_nodes = calloc(stacks->tree.nodes.len, sizeof(*stacks->next_nodes));
	if (!stacks->next_nodes)
		return -1;
	for (uint32_t id = 1; id < stacks->tree.nodes.len; id++) {
		const struct pp_call *call = &stacks->calls.at[stacks->tree.nodes.at[id].label];

		if (!call->site || call->site->frame != call->frame)
			continue;
		struct op_map_slot *first =
			op_map_put(&stacks->first_nodes, (uintptr_t)call->frame);

		if (!first)
			return -1;
		stacks->next_nodes[id] = (uint32_t)first->number;
		first->number = id;
	}
	return pp_inclusive_sum(profile, profile->all.entries.at, profile->all.entries.len,
				&profile->all.inclusive);
}

static int compare_ranks(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

int pp_inclusive_sum(const struct pp_profile *profile, const struct pp_entry *const *entries,
		     size_t count, struct pp_tally **cells)
{
	const struct pp_stacks *stacks = profile->stacks;
	OP_VEC(uint32_t) ranks = { 0 };
	uint32_t covered = 0;

	if (!stacks)
		return 0;
	*cells = calloc(profile->classes.len, sizeof(**cells));
	int result = *cells ? 0 : -1;

	for (size_t i = 0; i < count; i++) {
		/* The entries of one address are neighbours. */
		if (i && entries[i]->frame == entries[i - 1]->frame)
			continue;
		const struct op_map_slot *first =
			op_map_find(&stacks->first_nodes, (uintptr_t)entries[i]->frame);

		for (size_t id = first ? first->number : 0; id; id = stacks->next_nodes[id])
			result = result ?: op_vec_push(&ranks, stacks->tree.nodes.at[id].rank);
	}
	op_vec_sort(&ranks, compare_ranks);
	for (size_t i = 0; !result && i < ranks.len; i++)
		pp_tree_add_once(&stacks->tree, pp_tree_at(&stacks->tree, ranks.at[i]), &covered,
				 *cells);
	op_vec_free(&ranks);
	return result;
}

int pp_rows_charge(const struct pp_profile *profile, struct pp_rows *rows)
{
	op_vec_each(row, rows)
		if (pp_inclusive_sum(profile, row->entries.at, row->entries.len, &row->inclusive))
			return -1;
	return 0;
}
