// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/keep/ages.h"

struct boot {
	uint64_t key;
	uint64_t first, last; /* of its samples, on its monotonic clock */
	uint64_t wall;	      /* the latest of their stored times */
	uint64_t since;	      /* the time that the machine has run since `last` */
};

struct boots {
	struct boot *at;
	size_t len, cap;
};

static void boots_free(struct boots *boots)
{
	op_vec_free(boots);
}

static uint64_t wall_time(const struct op_holding *holding)
{
	return holding->boot && holding->summary.last ? holding->summary.last : holding->modified;
}

static struct boot *find_boot(const struct boots *boots, uint64_t key)
{
	op_vec_each(boot, boots)
		if (boot->key == key)
			return boot;
	return NULL;
}

static int compare_boots(const void *left, const void *right)
{
	return OP_COMPARE(((const struct boot *)right)->wall, ((const struct boot *)left)->wall);
}

/* The newest comes first. Only the wall clock can put them in order. */
static int list_earlier_boots(struct boots *boots, const struct op_holdings *holdings,
			      const struct op_present *now)
{
	uint64_t since = now->monotonic;

	op_vec_each(each, holdings) {
		const struct op_holding *holding = *each;

		if (!holding->boot || holding->boot == now->boot || !holding->summary.last)
			continue;
		if (!find_boot(boots, holding->boot) &&
		    op_vec_push(boots, ((struct boot){ holding->boot, .first = UINT64_MAX })))
			return -1;
		struct boot *boot = find_boot(boots, holding->boot);

		boot->first = OP_MIN(boot->first, holding->summary.first - holding->clock_offset);
		boot->last = OP_MAX(boot->last, holding->summary.last - holding->clock_offset);
		boot->wall = OP_MAX(boot->wall, holding->summary.last);
	}
	op_vec_sort(boots, compare_boots);
	op_vec_each(boot, boots) {
		boot->since = since;
		since = op_add_saturated(since, boot->last - OP_MIN(boot->first, boot->last));
	}
	return 0;
}

static uint64_t seniority_of(const struct op_holding *holding, const struct boots *boots,
			     const struct op_present *now)
{
	uint64_t wall = wall_time(holding), moment = wall - holding->clock_offset;
	const struct boot *own = find_boot(boots, holding->boot);
	uint64_t since = now->monotonic;

	if (holding->boot == now->boot)
		return now->monotonic - OP_MIN(moment, now->monotonic);
	if (own)
		return op_add_saturated(own->since, own->last - OP_MIN(moment, own->last));
	/* It has only the time of its file, which places it among the boots. */
	op_vec_each(boot, boots)
		if (boot->wall > wall)
			since = op_add_saturated(
				boot->since, OP_MIN(boot->wall - wall, boot->last - boot->first));
	return wall <= now->wall ? OP_MIN(since, now->wall - wall) : since;
}

static int compare_holdings(const void *left, const void *right)
{
	const struct op_holding *a = *(struct op_holding *const *)left;
	const struct op_holding *b = *(struct op_holding *const *)right;

	return OP_COMPARE(b->seniority, a->seniority) ?: strcmp(a->name, b->name);
}

int op_ages_judge(struct op_holdings *holdings, const struct op_present *now)
{
	OP_GUARD(boots_free) struct boots boots = { 0 };

	if (list_earlier_boots(&boots, holdings, now))
		return -1;
	op_vec_each(each, holdings) {
		struct op_holding *holding = *each;

		holding->seniority = holding->growing ? 0 : seniority_of(holding, &boots, now);
		holding->age = holding->seniority;
		if (holding->boot != now->boot && wall_time(holding) <= now->wall)
			holding->age = OP_MIN(holding->age, now->wall - wall_time(holding));
	}
	if (holdings->len > 1)
		qsort(holdings->at, holdings->len, sizeof(struct op_holding *), compare_holdings);
	return 0;
}
