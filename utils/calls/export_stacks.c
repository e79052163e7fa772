// SPDX-License-Identifier: GPL-2.0-or-later
/* Folded stacks and flame graphs of calls. */
#include <inttypes.h>

#include "pp/export/flame.h"
#include "pp/export/words.h"
#include "utils/calls/export.h"
#include "utils/calls/paths.h"

enum {
	MAX_FOLDED_DEPTH = 1024 /* or else the text would grow with the square of the depth */
};

struct stacks {
	struct pp_flame flame;
	struct pp_flame_text text;
};

static void stacks_free(struct stacks *stacks)
{
	pp_flame_free(&stacks->flame);
	pp_flame_text_free(&stacks->text);
}

static int compare_functions(const void *left, const void *right)
{
	const struct op_called *const *a = left, *const *b = right;

	return strcmp((*a)->name, (*b)->name)
		       ?: OP_COMPARE((*a)->flags & OP_CALLS_IS_LIBRARY_CALL,
				     (*b)->flags & OP_CALLS_IS_LIBRARY_CALL);
}

/* These return -1 without memory. */

static int add_labels(struct pp_frames *frames, struct view *view, uint32_t *label_of_name)
{
	uint32_t last = 0;

	op_vec_sort(&view->functions.all, compare_functions);
	op_vec_each(each, &view->functions.all) {
		const struct op_called *function = *each;
		struct pp_label label = { function->name,
					  op_calls_module_of(&view->reader, function->symbol),
					  .kind = PP_KIND_USER };

		if (function->name_id == last)
			continue;
		if (function->flags & (OP_CALLS_IS_SCHEDULING | OP_CALLS_IS_KERNEL))
			label.kind = function->flags & OP_CALLS_IS_SCHEDULING ? PP_KIND_OFF_CPU
									      : PP_KIND_KERNEL;
		last = function->name_id;
		label_of_name[last] = (uint32_t)frames->labels.len;
		if (op_vec_push(&frames->labels, label))
			return -1;
	}
	return 0;
}

/* The nodes keep their numbers, but siblings are ranked by name. */
static int take_paths(struct pp_flame *flame, struct view *view, struct paths *paths, bool by_calls)
{
	op_auto_free uint32_t *label_of_name =
		calloc(view->functions.names.entries.len + 1, sizeof(*label_of_name));
	struct pp_tree *tree = &flame->frames.tree;

	*tree = paths->tree;
	paths->tree = (struct pp_tree){ 0 };
	if (!label_of_name || add_labels(&flame->frames, view, label_of_name) ||
	    pp_flame_make_room(flame))
		return -1;
	for (size_t id = 1; id < tree->nodes.len; id++) {
		const struct path_sums *sums = &paths->sums.at[id];

		tree->nodes.at[id].label = label_of_name[tree->nodes.at[id].label];
		/* A frame without a count would not be drawn. */
		flame->own[id].new.count = sums->calls ?: sums->self && !by_calls;
		flame->own[id].new.weight = by_calls ? sums->calls : sums->self;
	}
	pp_flame_sum_up(flame);
	flame->is_time = !by_calls;
	flame->counted = "call";
	return pp_tree_finish(tree);
}

static int build(struct pp_flame *flame, struct view *view, bool by_calls, struct op_error *error)
{
	OP_GUARD(paths_free) struct paths paths = { 0 };

	if (paths_collect(&paths, view, error))
		return -1;
	return take_paths(flame, view, &paths, by_calls) ? op_fail_memory(error) : 0;
}

static int defuse_names(struct pp_frames *frames)
{
	op_vec_each(label, &frames->labels) {
		op_auto_free char *name = strdup(label->name);

		if (name)
			pp_defuse_folded_name(name);
		if (!name || !(label->name = op_pool_string(&frames->words, name)))
			return -1;
	}
	return 0;
}

int export_folded(struct view *view, bool by_calls, FILE *out, struct op_error *error)
{
	OP_GUARD(pp_flame_free) struct pp_flame flame = { 0 };
	const struct pp_tree *tree = &flame.frames.tree;
	const char *path[MAX_FOLDED_DEPTH + 1] = { 0 };
	bool is_cut = false;

	if (build(&flame, view, by_calls, error))
		return -1;
	if (defuse_names(&flame.frames))
		return op_fail_memory(error);
	for (uint32_t rank = 1; rank < tree->nodes.len && !ferror(out);) {
		uint32_t id = tree->ranked[rank];
		const struct pp_node *node = &tree->nodes.at[id];
		bool is_deepest = node->depth == MAX_FOLDED_DEPTH;
		uint64_t weight = (is_deepest ? flame.total : flame.own)[id].new.weight;

		path[node->depth] = pp_label_of(&flame.frames, id)->name;
		is_cut |= is_deepest && node->end > rank + 1;
		rank = is_deepest ? node->end : rank + 1;
		if (!weight)
			continue;
		for (uint32_t depth = 1; depth <= node->depth; depth++) {
			fputs_unlocked(path[depth], out);
			fputc_unlocked(depth < node->depth ? ';' : ' ', out);
		}
		fprintf(out, "%" PRIu64 "\n", weight);
	}
	if (is_cut)
		op_warn("opcalls: note: Stacks end after %d frames, with the weight of the rest.",
			MAX_FOLDED_DEPTH);
	return 0;
}

static int describe(struct stacks *stacks, const struct view *view)
{
	const struct pp_tally *total = &stacks->flame.total->new;
	const struct op_calls_reader *reader = &view->reader;
	op_auto_buf struct op_buf line = { 0 };

	op_buf_printf(&stacks->text.title, "%s", *reader->command ? reader->command : reader->path);
	op_buf_printf(&line, "%" PRIu64 " call%s", total->count, total->count == 1 ? "" : "s");
	if (stacks->flame.is_time)
		op_buf_printf(&line, " · %s of elapsed time, summed over tasks",
			      pp_flame_amount(&stacks->flame, (double)total->weight).text);
	if (*reader->host)
		op_buf_printf(&line, " · %s", reader->host);
	if (*reader->filters)
		op_buf_printf(&line, " · recorded with %s", reader->filters);
	if (view->filter.typed.len)
		op_buf_printf(&line, " · selected: %.*s", (int)view->filter.typed.len,
			      (const char *)view->filter.typed.data);
	const char *fact = op_buf_text(&line);

	if (line.failed || stacks->text.title.failed || op_list_add(&stacks->text.facts, fact))
		return -1;
	return view_caveats(view, true, &stacks->text.notices);
}

int export_svg(struct view *view, bool by_calls, FILE *out, struct op_error *error)
{
	OP_GUARD(stacks_free) struct stacks stacks = { 0 };

	if (build(&stacks.flame, view, by_calls, error))
		return -1;
	if (describe(&stacks, view))
		return op_fail_memory(error);
	pp_flame_write_svg(out, &stacks.flame, &stacks.text);
	return 0;
}
