// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/verdicts.h"

#include <math.h>

/* The chance that unchanged code is called slower anywhere in a report, and how it is spent. */
#define FALSE_ALARMS 0.05
#define TOTAL_PART 0.2
/* Functions do not feel a change in the machine's speed alike. */
#define OWN_DRIFT_PART 0.25
#define MAX_DRIFT_DEVIATIONS 2.5
#define QUARTILE_DEVIATIONS 0.674

/* What the ratio of new to old may be without any change in the code. */
struct expectation {
	double log_ratio, variance;
};

/* A symbol's ratio, and the weight of all up to and with it. */
struct rank {
	double log_ratio, weight, running;
	struct pp_change *change;
};

struct judge {
	const struct pp_change *total;
	double old_unit, new_unit; /* the weight of a sample */
	double drift_variance;
	struct rank *ranks;
	size_t count;
};

static double unit_of(const struct pp_tally *tally, double otherwise)
{
	return tally->weight ? tally->squares / (double)tally->weight : otherwise;
}

/* In standard deviations, less one sample: the score test for the ratio of two Poisson rates. */
static double score(const struct judge *judge, const struct pp_change *change,
		    struct expectation expected)
{
	double old_unit = fmax(judge->old_unit, unit_of(&change->old, 0));
	double new_unit = fmax(judge->new_unit, unit_of(&change->new, 0));
	double old = (double)change->old.weight, new = (double)change->new.weight;
	double ratio = exp(expected.log_ratio), excess = new - ratio *old;
	double mean = (new / new_unit + old / old_unit) / (1 / new_unit + 1 / (ratio * old_unit));
	double variance = (new_unit + ratio * old_unit + mean * expected.variance) * mean;

	if (variance <= 0)
		return 0;
	return copysign(fmax(fabs(excess) - fmax(new_unit, ratio * old_unit), 0), excess) /
	       sqrt(variance);
}

static bool is_beyond(double deviations, double chance)
{
	return erfc(deviations / M_SQRT2) / 2 < chance && deviations > 0;
}

static void decide(const struct judge *judge, struct pp_change *change, struct expectation drifted,
		   double chance)
{
	double plain = score(judge, change, (struct expectation){ 0 });
	double sign = plain > 0 ? 1 : -1;

	/* If the rest has gone the other way by more than a machine would, its code has changed. */
	if (-sign * drifted.log_ratio > MAX_DRIFT_DEVIATIONS * sqrt(judge->drift_variance))
		drifted.log_ratio = 0;
	if (!is_beyond(sign * plain, chance))
		change->verdict = PP_VERDICT_NOISE;
	else if (!is_beyond(sign * score(judge, change, drifted), chance))
		change->verdict = PP_VERDICT_DRIFT;
	else
		change->verdict = sign > 0 ? PP_VERDICT_SLOWER : PP_VERDICT_FASTER;
}

/* A weighted quantile of the ratios of all symbols but one. */
static const struct rank *quantile_without(const struct judge *judge, const struct rank *left_out,
					   double part)
{
	double below = (judge->ranks[judge->count - 1].running - left_out->weight) * part;
	size_t low = 0, high = judge->count - 1;

	while (low < high) {
		const struct rank *middle = &judge->ranks[low + (high - low) / 2];

		if (middle->running - (middle >= left_out ? left_out->weight : 0) < below)
			low = (size_t)(middle - judge->ranks) + 1;
		else
			high = (size_t)(middle - judge->ranks);
	}
	return &judge->ranks[low];
}

/*
 * The median; but if a quarter of the rest has stayed behind by more than chance, then so has the
 * machine, and the majority has changed by itself.
 */
static double drift_without(const struct judge *judge, const struct rank *left_out, double own)
{
	double median = quantile_without(judge, left_out, 0.5)->log_ratio;
	const struct rank *quartile = quantile_without(judge, left_out, median > 0 ? 0.25 : 0.75);
	double chance = QUARTILE_DEVIATIONS * sqrt(own + 2 * (judge->old_unit + judge->new_unit) /
								 fmax(quartile->weight, 1));

	return median > 0 ? fmin(median, fmax(quartile->log_ratio + chance, 0))
			  : fmax(median, fmin(quartile->log_ratio - chance, 0));
}

/* The other symbols measure the drift, and count for as much as they have samples. */
static struct expectation expect(const struct judge *judge, const struct rank *rank)
{
	double prior = judge->drift_variance, own = prior * OWN_DRIFT_PART * OWN_DRIFT_PART;
	double old = (double)(judge->total->old.weight - rank->change->old.weight);
	double new = (double)(judge->total->new.weight - rank->change->new.weight);

	if (old <= 0 || new <= 0)
		return (struct expectation){ 0, prior };
	double error = M_PI_2 * (judge->old_unit / old + judge->new_unit / new) + own;
	double trust = prior / (prior + error);

	return (struct expectation){ trust * drift_without(judge, rank, own),
				     fmin(trust * error + own, prior) };
}

static int compare_ranks(const void *a, const void *b)
{
	return OP_COMPARE(((const struct rank *)a)->log_ratio, ((const struct rank *)b)->log_ratio);
}

static void rank_changes(struct judge *judge, const struct pp_comparison *comparison, size_t class)
{
	double half_sample = fmax(judge->old_unit, judge->new_unit) / 2, running = 0;

	for (size_t i = 0; i < judge->count; i++) {
		struct pp_change *change = &comparison->pairs.at[i].changes[class];
		double old = (double)change->old.weight, new = (double)change->new.weight;

		judge->ranks[i] = (struct rank){ log((new + half_sample) / (old + half_sample)),
						 old + new, .change = change };
	}
	qsort(judge->ranks, judge->count, sizeof(*judge->ranks), compare_ranks);
	for (size_t i = 0; i < judge->count; i++)
		judge->ranks[i].running = running += judge->ranks[i].weight;
}

bool pp_change_reaches(const struct pp_change *change, const struct pp_change *total,
		       double percent)
{
	return pp_percent(change->old.weight, total->old.weight) >= percent ||
	       pp_percent(change->new.weight, total->new.weight) >= percent;
}

static void apply_gate(struct pp_change *change, const struct pp_change *total,
		       const struct pp_gate *gate)
{
	change->fails = change->verdict == PP_VERDICT_SLOWER &&
			pp_change_percent(change) > gate->allowed &&
			pp_change_reaches(change, total, gate->threshold);
}

int pp_judge_changes(struct pp_comparison *comparison, const struct pp_gate *gate)
{
	size_t count = comparison->pairs.len, classes = comparison->new->classes.len;
	op_auto_free struct rank *ranks = calloc(count + 1, sizeof(*ranks));
	double chance = FALSE_ALARMS / (double)classes, drift = log1p(gate->drift / 100);

	for (size_t class = 0; ranks && count && class < classes; class ++) {
		struct pp_change *total = &comparison->total[class];
		double old_unit = unit_of(&total->old, unit_of(&total->new, 1));
		struct judge judge = { total,	      old_unit, unit_of(&total->new, old_unit),
				       drift * drift, ranks,	count };

		rank_changes(&judge, comparison, class);
		decide(&judge, total, (struct expectation){ 0, judge.drift_variance },
		       chance * TOTAL_PART);
		apply_gate(total, total, gate);
		for (const struct rank *rank = ranks; rank < ranks + count; rank++) {
			double share = rank->weight / fmax(ranks[count - 1].running, 1);

			decide(&judge, rank->change, expect(&judge, rank),
			       chance * (1 - TOTAL_PART) * share);
			apply_gate(rank->change, total, gate);
		}
	}
	return ranks ? 0 : -1;
}
