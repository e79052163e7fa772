// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/flame.h"

#include <math.h>

#include "pp/model/verdicts.h"

#define MODES (OP_EVENT_KERNEL | OP_EVENT_USER)

static uint64_t modes_of(const struct pp_profile *profile)
{
	return (profile->classes.at->event->flags & MODES) ?: MODES;
}

/* Refuses what opreport --diff refuses. Copies without rows keep it from pairing images too. */
static int check_events(const struct pp_export *export, struct op_error *error)
{
	struct pp_profile old = { .classes = export->old->classes };
	struct pp_profile new = { .classes = export->profile->classes };
	OP_GUARD(pp_comparison_free)
	struct pp_comparison comparison = { &old, &new, .folds = true };

	if (!export->old->ends.stacks != !export->profile->ends.stacks)
		return op_fail(error, EINVAL,
			       "only the %s profile has call stacks, so no frame would have a "
			       "counterpart. Record both with operf -g, or use opreport --diff.",
			       export->old->ends.stacks ? "old" : "new");
	return pp_compare(&comparison, error);
}

static void add_change(struct pp_change *sum, const struct pp_change *part)
{
	pp_tally_add(&sum->old, &part->old);
	pp_tally_add(&sum->new, &part->new);
}

/* `modes` are those that both profiles have sampled. */
static void charge(struct pp_flame *flame, enum pp_side side, uint64_t modes)
{
	op_vec_each(trace, &flame->frames.profiles[side]->traces.all) {
		if (!trace->entry || !trace->node)
			continue;
		struct pp_change *own = &flame->own[flame->frames.nodes[side][trace->node]];
		bool kernel = op_image_in_kernel(trace->entry->image->stored);

		if (modes & (kernel ? OP_EVENT_KERNEL : OP_EVENT_USER))
			pp_tally_add(side == PP_OLD ? &own->old : &own->new, &trace->tally);
	}
}

uint32_t pp_flame_owner(const struct pp_flame *flame, uint32_t node)
{
	const struct pp_node *nodes = flame->frames.tree.nodes.at;
	bool waits = pp_label_of(&flame->frames, node)->kind == PP_KIND_OFF_CPU;

	return nodes[waits ? nodes[node].parent : node].label;
}

/* Judges the total and some changes, as if they were the rows of opreport --diff. */
static int judge(struct pp_flame *flame, struct pp_change *changes, size_t count, double drift)
{
	struct pp_comparison comparison = { .new = flame->frames.profiles[PP_NEW],
					    .total = { *flame->total } };
	int result = 0;

	for (size_t i = 0; i < count && !result; i++)
		if (changes[i].old.count || changes[i].new.count)
			result = op_vec_push(&comparison.pairs,
					     ((struct pp_pair){ .changes = &changes[i] }));
	result = result ?: pp_judge_changes(&comparison, &(struct pp_gate){ drift, INFINITY, 0 });
	flame->total->verdict = comparison.total->verdict;
	op_vec_free(&comparison.pairs);
	return result;
}

static double both_weights(const struct pp_change *change)
{
	return (double)change->old.weight + (double)change->new.weight;
}

static bool fills_its_caller(const struct pp_flame *flame, uint32_t id)
{
	const struct pp_change *caller = &flame->total[flame->frames.tree.nodes.at[id].parent];

	return flame->total[id].old.count == caller->old.count &&
	       flame->total[id].new.count == caller->new.count;
}

/*
 * Frames with their callees overlap, so each is judged beside one row that stands for the others.
 * That has the ratio of the samples outside the frame, which measures the drift; and the rest of
 * the weight of all `tested` frames, which share the chance of a false alarm by their weights.
 */
static int judge_with_callees(struct pp_flame *flame, uint32_t id, double tested, double drift)
{
	const struct pp_change *all = flame->total;
	struct pp_change rows[2] = { flame->total[id] };
	double old = (double)(all->old.weight - rows->old.weight) + 1;
	double new = (double)(all->new.weight - rows->new.weight) + 1;
	double others = fmin(fmax(tested - both_weights(rows), 0), (double)(UINT64_MAX / 2));

	rows[1].old = pp_tally_of(1, (uint64_t)(others * old / (old + new)));
	rows[1].new = pp_tally_of(1, (uint64_t)(others * new / (old + new)));
	int result = judge(flame, rows, OP_COUNT(rows), drift);

	flame->total[id].verdict = rows->verdict;
	return result;
}

static int judge_totals(struct pp_flame *flame, double drift)
{
	const struct pp_tree *tree = &flame->frames.tree;
	double tested = 0;

	for (uint32_t id = 1; id < tree->nodes.len; id++)
		if (!fills_its_caller(flame, id))
			tested += both_weights(&flame->total[id]);
	for (uint32_t id = 1; id < tree->nodes.len; id++) {
		if (fills_its_caller(flame, id))
			flame->total[id].verdict = flame->total[tree->nodes.at[id].parent].verdict;
		else if (judge_with_callees(flame, id, tested, drift))
			return -1;
	}
	return 0;
}

static int judge_all(struct pp_flame *flame, double drift)
{
	size_t nodes = flame->frames.tree.nodes.len, labels = flame->frames.labels.len;

	flame->functions = calloc(labels + 1, sizeof(*flame->functions));
	if (!flame->functions)
		return -1;
	for (uint32_t id = 1; id < nodes; id++)
		add_change(&flame->functions[pp_flame_owner(flame, id)], &flame->own[id]);
	if (judge(flame, flame->own, nodes, drift) || judge(flame, flame->functions, labels, drift))
		return -1;
	return judge_totals(flame, drift);
}

int pp_flame_make_room(struct pp_flame *flame)
{
	flame->own = calloc(flame->frames.tree.nodes.len, sizeof(*flame->own));
	flame->total = calloc(flame->frames.tree.nodes.len, sizeof(*flame->total));
	return flame->own && flame->total ? 0 : -1;
}

void pp_flame_sum_up(struct pp_flame *flame)
{
	const struct pp_tree *tree = &flame->frames.tree;

	for (size_t id = tree->nodes.len - 1; id; id--) {
		add_change(&flame->total[id], &flame->own[id]);
		add_change(&flame->total[tree->nodes.at[id].parent], &flame->total[id]);
	}
}

int pp_flame_build(struct pp_flame *flame, const struct pp_export *export, struct op_error *error)
{
	const struct pp_profile *old = export->old, *new = export->profile;
	uint64_t modes = MODES;

	if (pp_export_one_event(new, "a flame graph holds", error) ||
	    (old && check_events(export, error)))
		return -1;
	flame->frames = (struct pp_frames){ { new, old }, .inlined = "" };
	flame->export = export;
	flame->compares = old;
	flame->is_time = new->classes.at->event->flags &OP_EVENT_NANOSECONDS;
	flame->counted = "sample";
	if (pp_frames_build(&flame->frames) || pp_flame_make_room(flame))
		return op_fail_memory(error);
	if (old && modes_of(old) != modes_of(new))
		modes = modes_of(old) & modes_of(new);
	charge(flame, PP_NEW, modes);
	if (old)
		charge(flame, PP_OLD, modes);
	pp_flame_sum_up(flame);
	return old && judge_all(flame, export->drift) ? op_fail_memory(error) : 0;
}

static bool has_gone(const struct pp_change *change, enum pp_verdict way)
{
	return way == PP_VERDICT_SLOWER
		       ? change->new.weight > change->old.weight
		       : way == PP_VERDICT_FASTER && change->new.weight < change->old.weight;
}

enum pp_paint pp_flame_paint(const struct pp_flame *flame, uint32_t node)
{
	const struct pp_change *own = &flame->own[node], *total = &flame->total[node];
	enum pp_verdict sum = total->verdict;

	if (has_gone(own, own->verdict))
		return own->verdict == PP_VERDICT_SLOWER ? PP_PAINT_SLOWER : PP_PAINT_FASTER;
	if (node && !has_gone(total, sum)) {
		enum pp_verdict overall = flame->functions[pp_flame_owner(flame, node)].verdict;

		sum = has_gone(own, overall) && has_gone(total, overall) ? overall : sum;
	}
	if (has_gone(total, sum))
		return sum == PP_VERDICT_SLOWER ? PP_PAINT_SLOWER_IN_SUM : PP_PAINT_FASTER_IN_SUM;
	return sum == PP_VERDICT_DRIFT || own->verdict == PP_VERDICT_DRIFT ? PP_PAINT_DRIFT
									   : PP_PAINT_NOISE;
}

void pp_flame_free(struct pp_flame *flame)
{
	pp_frames_free(&flame->frames);
	free(flame->own);
	free(flame->total);
	free(flame->functions);
}
