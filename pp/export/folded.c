// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pp/export/export.h"
#include "pp/export/words.h"

/* How much of a graph by counts may be misplaced, against one by weights, without a note. */
#define NOTABLE_SKEW_PERCENT 5

struct name {
	char *text;
	uint32_t function;
};

struct folder {
	const struct pp_export *export;
	OP_VEC(struct name) names; /* sorted; a label is the first index that has its text */
	struct pp_tree tree;
};

static void folder_free(struct folder *folder)
{
	op_vec_each(name, &folder->names)
		free(name->text);
	op_vec_free(&folder->names);
	pp_tree_free(&folder->tree);
}

/* NULL without memory. */
static char *text_of(const struct pp_symbol *symbol)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	pp_print_function(out, symbol, "_[i]");
	bool failed = ferror(out);

	if (fclose(out) || failed || !text) {
		free(text);
		return NULL;
	}
	pp_defuse_folded_name(text);
	return text;
}

static int compare_names(const void *left, const void *right)
{
	const struct name *a = left, *b = right;

	return strcmp(a->text, b->text);
}

/* These return -1 without memory. */

static int fold_by_name(struct folder *folder)
{
	const struct pp_stacks *stacks = folder->export->profile->stacks;
	op_auto_free uint32_t *label_of = calloc(stacks->functions.len, sizeof(*label_of));
	op_auto_free struct pp_relabel *labels = calloc(stacks->calls.len, sizeof(*labels));
	struct name *names = op_vec_extend(&folder->names, stacks->functions.len);

	if (!label_of || !labels || !names)
		return -1;
	for (uint32_t i = 0; i < folder->names.len; i++) {
		names[i] = (struct name){ text_of(stacks->functions.at[i].symbol), i };
		if (!names[i].text)
			return -1;
	}
	op_vec_sort(&folder->names, compare_names);
	for (uint32_t i = 0, first = 0; i < folder->names.len; i++) {
		first = compare_names(&names[first], &names[i]) ? i : first;
		label_of[names[i].function] = first;
	}
	for (size_t i = 0; i < stacks->calls.len; i++) {
		const struct pp_call *call = &stacks->calls.at[i];

		labels[i] = (struct pp_relabel){ label_of[call->function],
						 pp_is_catch_all(call->frame->symbol) };
	}
	return pp_tree_fold(&folder->tree, &stacks->tree, labels);
}

static int print_lines(const struct folder *folder)
{
	const struct pp_export *export = folder->export;
	const struct pp_tally *total = export->profile->stacks->total;
	op_auto_free uint32_t *path = calloc(folder->tree.nodes.len, sizeof(*path));
	double skew = 0;

	if (!path)
		return -1;
	for (uint32_t rank = 1; rank < folder->tree.nodes.len && !ferror(export->out); rank++) {
		const struct pp_node *node = pp_tree_at(&folder->tree, rank);
		struct pp_tally own = { 0 };

		path[node->depth] = node->label;
		pp_tree_add_own(&folder->tree, node, &own);
		if (!own.count)
			continue;
		for (uint32_t depth = 1; depth <= node->depth; depth++) {
			fputs(folder->names.at[path[depth]].text, export->out);
			fputc(depth < node->depth ? ';' : ' ', export->out);
		}
		fprintf(export->out, "%" PRIu64 "\n", export->weights ? own.weight : own.count);
		skew += fmax(0, pp_percent(own.count, total->count) -
					pp_percent(own.weight, total->weight));
	}
	if (!export->weights && skew >= NOTABLE_SKEW_PERCENT)
		op_warn("note: these samples differ in weight, so their counts do not give "
			"opreport's percentages. --weights does.");
	return 0;
}

int pp_export_folded(const struct pp_export *export, struct op_error *error)
{
	OP_GUARD(folder_free) struct folder folder = { .export = export };

	if (pp_export_one_event(export->profile, "folded stacks hold", error))
		return -1;
	return fold_by_name(&folder) || print_lines(&folder) ? op_fail_memory(error) : 0;
}
