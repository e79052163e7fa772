// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/html/report.h"

static int number_call(struct pp_html *html, uint32_t label)
{
	const struct pp_stacks *stacks = html->profile->stacks;
	const struct pp_call *call = &stacks->calls.at[label];

	if (html->call_numbers[label])
		return 0;
	html->call_numbers[label] = (uint32_t)html->calls.len + 1;
	if (op_vec_push(&html->calls, call))
		return -1;
	if (html->function_numbers[call->function])
		return 0;
	html->function_numbers[call->function] = (uint32_t)html->functions.len + 1;
	return op_vec_push(&html->functions, &stacks->functions.at[call->function]);
}

int pp_html_number(struct pp_html *html)
{
	const struct pp_stacks *stacks = html->profile->stacks;
	const struct pp_tree *tree = &stacks->tree;
	uint32_t *numbers = html->node_numbers = calloc(tree->nodes.len, sizeof(*numbers));

	html->call_numbers = calloc(stacks->calls.len + 1, sizeof(*html->call_numbers));
	html->function_numbers = calloc(stacks->functions.len + 1, sizeof(*html->function_numbers));
	if (!numbers || !html->call_numbers || !html->function_numbers)
		return -1;
	op_vec_each(trace, &html->profile->traces.all)
		for (uint32_t id = trace->arc ? 0 : trace->node; id && !numbers[id];
		     id = tree->nodes.at[id].parent)
			numbers[id] = 1;
	html->nodes = 1;
	for (uint32_t rank = 1; rank < tree->nodes.len; rank++) {
		uint32_t id = tree->ranked[rank];

		if (!numbers[id])
			continue;
		numbers[id] = html->nodes++;
		if (number_call(html, tree->nodes.at[id].label))
			return -1;
	}
	return 0;
}

void pp_html_free(struct pp_html *html)
{
	free(html->node_numbers);
	free(html->call_numbers);
	free(html->function_numbers);
	op_vec_free(&html->calls);
	op_vec_free(&html->functions);
	op_pool_free(&html->lanes);
	op_vec_free(&html->lane_counts);
}
