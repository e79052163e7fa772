// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/tally.h"

#include <math.h>

#include "libop/base/util.h"

struct pp_tally pp_tally_of(uint64_t count, uint64_t weight)
{
	double squares = count ? (double)weight * (double)weight / (double)count : 0;

	return (struct pp_tally){ count, weight, squares };
}

void pp_tally_add(struct pp_tally *sum, const struct pp_tally *part)
{
	sum->count = op_add_saturated(sum->count, part->count);
	sum->weight = op_add_saturated(sum->weight, part->weight);
	sum->squares += part->squares;
}

int pp_tally_compare(const struct pp_tally *a, const struct pp_tally *b)
{
	return OP_COMPARE(a->weight, b->weight) ?: OP_COMPARE(a->count, b->count);
}

double pp_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

struct pp_interval pp_confidence(const struct pp_tally *part, const struct pp_tally *whole)
{
	const double z = 1.959964;

	if (!whole->weight || whole->squares <= 0)
		return (struct pp_interval){ 0, 100 };
	/* Kish's effective sample size. With equal weights it is the count. */
	double n = (double)whole->weight * (double)whole->weight / whole->squares;
	double p = pp_percent(part->weight, whole->weight) / 100;
	double scale = 1 + z * z / n;
	double centre = (p + z * z / (2 * n)) / scale;
	double radius = z * sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / scale;

	return (struct pp_interval){ 100 * fmax(centre - radius, 0),
				     100 * fmin(centre + radius, 1) };
}
