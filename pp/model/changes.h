// SPDX-License-Identifier: GPL-2.0-or-later
/* Two profiles, with their symbols matched by name. */
#pragma once

#include "pp/model/rows.h"

enum pp_verdict {
	PP_VERDICT_NOISE, /* sampling alone could have made the difference */
	PP_VERDICT_DRIFT, /* it could not, but the machine's speed could have */
	PP_VERDICT_SLOWER,
	PP_VERDICT_FASTER,
};

/* In one class. */
struct pp_change {
	struct pp_tally old, new;
	enum pp_verdict verdict;
	bool fails; /* the gate */
};

struct pp_pair {
	/* Its entries are the new profile's if it is there, and otherwise the old one's. */
	struct pp_row row;
	const char *name;
	bool in_old, in_new;
	struct pp_change *changes; /* by the new profile's classes */
};

/* Zero it, and set the first three members. */
struct pp_comparison {
	const struct pp_profile *old, *new;
	/* One pair for a function's clones and applications, and for an image's unnamed code. */
	bool folds;

	OP_VEC(struct pp_pair) pairs;
	struct pp_change total[PP_MAX_CLASSES];
	struct op_pool names;
};

/* Fails if the profiles count different things. The verdicts are left to pp_judge_changes(). */
int pp_compare(struct pp_comparison *comparison, struct op_error *error);
void pp_comparison_free(struct pp_comparison *comparison);

/* Of the weight, in percent; infinite if it was 0. */
double pp_change_percent(const struct pp_change *change);
/* The same for its share of the total, as OProfile has it. */
double pp_change_of_share(const struct pp_change *change, const struct pp_change *total);
const char *pp_verdict_name(enum pp_verdict verdict);
