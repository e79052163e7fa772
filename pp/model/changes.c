// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/changes.h"

#include <math.h>
#include <string.h>

#include "pp/model/counterparts.h"
#include "pp/model/lineage.h"

#define UNNAMED "(no symbols)"
#define MODES (OP_EVENT_KERNEL | OP_EVENT_USER)

struct matcher {
	struct pp_comparison *comparison;
	uint32_t classes[PP_MAX_CLASSES]; /* the new class of each old one */
	uint64_t modes[PP_MAX_CLASSES];	  /* that both sides have sampled, by the new class */
	struct pp_counterparts images;
	struct op_buf name;
	struct op_pool keys; /* a key's ID is the number of its pair */
};

static void matcher_free(struct matcher *matcher)
{
	pp_counterparts_free(&matcher->images);
	op_pool_free(&matcher->keys);
	op_buf_free(&matcher->name);
}

/* Every timer of CPU time measures the same, whatever a recorder calls it. */
static bool is_cpu_time(const struct op_event *event)
{
	return (event->flags & OP_EVENT_NANOSECONDS) && strcmp(event->name, "WALL") != 0;
}

static uint64_t modes_of(const struct pp_class *class)
{
	return (class->event->flags & MODES) ?: MODES;
}

static bool is_same_class(const struct pp_class *a, const struct pp_class *b, bool alone)
{
	bool same_event = strcmp(a->event->name, b->event->name) == 0 &&
			  a->event->unit_mask == b->event->unit_mask;

	if (!(modes_of(a) & modes_of(b)))
		return false;
	if (alone)
		return same_event || (is_cpu_time(a->event) && is_cpu_time(b->event));
	return same_event && a->values[PP_AXIS_CPU] == b->values[PP_AXIS_CPU];
}

static int fail_classes(const struct pp_comparison *comparison, struct op_error *error)
{
	const struct pp_profile *sides[] = { comparison->old, comparison->new };
	char names[2][256];

	for (size_t i = 0; i < OP_COUNT(sides); i++) {
		op_auto_list struct op_list events = { 0 };

		op_vec_each(class, &sides[i]->classes)
			if (op_list_add(&events, class->event->name))
				return op_fail_memory(error);
		op_list_sort(&events);
		op_list_join(&events, names[i], sizeof(names[i]));
	}
	return op_fail(error, EINVAL,
		       "the classes of the two profiles do not match: the old one has %zu, of %s, "
		       "and the new one %zu, of %s. Choose an event that both have with event:, or "
		       "add --merge=cpu",
		       sides[0]->classes.len, names[0], sides[1]->classes.len, names[1]);
}

static int match_classes(struct matcher *matcher, struct op_error *error)
{
	const struct pp_profile *old = matcher->comparison->old, *new = matcher->comparison->new;
	size_t count = new->classes.len;
	uint64_t taken = 0;

	if (old->classes.len != count)
		return fail_classes(matcher->comparison, error);
	for (size_t i = 0; i < count; i++) {
		uint32_t j = 0;

		while (j < count &&
		       (taken >> j & 1 ||
			!is_same_class(&old->classes.at[i], &new->classes.at[j], count == 1)))
			j++;
		if (j == count)
			return fail_classes(matcher->comparison, error);
		taken |= UINT64_C(1) << j;
		matcher->classes[i] = j;
		matcher->modes[j] = MODES;
		if (!matcher->comparison->folds ||
		    modes_of(&old->classes.at[i]) == modes_of(&new->classes.at[j]))
			continue;
		matcher->modes[j] = modes_of(&old->classes.at[i]) & modes_of(&new->classes.at[j]);
		op_warn("note: only one of the profiles sampled %s in %s code, so that is left "
			"out.",
			new->classes.at[j].event->name,
			matcher->modes[j] == OP_EVENT_USER ? "kernel" : "user");
	}
	return 0;
}

/* These return -1 or NULL without memory. */

static struct pp_pair *pair_for(struct matcher *matcher, const struct pp_entry *entry, bool old)
{
	struct pp_comparison *comparison = matcher->comparison;
	const struct pp_symbol *symbol = entry->symbol;
	/* An unnamed range is called by its address, which another build changes. */
	bool anonymous = !symbol->named && (comparison->folds || !symbol->size);
	const char *name = anonymous ? UNNAMED : symbol->name;

	matcher->name.len = 0;
	if (comparison->folds)
		pp_lasting_name(&matcher->name, name, entry->image->stored->kind == OP_IMAGE_JIT);
	name = matcher->name.len ? op_buf_text(&matcher->name) : name;
	uint32_t key[] = {
		matcher->name.failed ? 0 : op_pool_add(&comparison->names, name, strlen(name)),
		pp_counterpart(&matcher->images, entry->image, old),
		comparison->folds ? 0 : pp_counterpart(&matcher->images, entry->application, old),
		!comparison->folds && symbol->inlined,
	};
	uint32_t id = key[0] ? op_pool_add(&matcher->keys, key, sizeof(key)) : 0;

	if (id <= comparison->pairs.len)
		return id ? &comparison->pairs.at[id - 1] : NULL;
	struct pp_pair *pair = op_vec_add(&comparison->pairs);

	if (!pair || pp_row_init(&pair->row, comparison->new))
		return NULL;
	pair->name = op_pool_get(&comparison->names, key[0])->bytes;
	pair->changes = calloc(comparison->new->classes.len, sizeof(*pair->changes));
	return pair->changes ? pair : NULL;
}

static int add_row(struct matcher *matcher, const struct pp_row *row, bool old)
{
	struct pp_comparison *comparison = matcher->comparison;
	uint64_t mode = op_image_in_kernel(pp_row_entry(row)->image->stored) ? OP_EVENT_KERNEL
									     : OP_EVENT_USER;
	struct pp_pair *pair = NULL;
	bool stands = false;

	for (size_t i = 0; i < comparison->new->classes.len; i++) {
		size_t class = old ? matcher->classes[i] : i;

		if (!(matcher->modes[class] & mode))
			continue;
		pair = pair ?: pair_for(matcher, pp_row_entry(row), old);
		if (!pair)
			return -1;
		*(old ? &pair->in_old : &pair->in_new) = true;
		stands = !old || !pair->in_new;
		struct pp_change *change = &pair->changes[class],
				 *total = &comparison->total[class];

		pp_tally_add(old ? &change->old : &change->new, &row->cells[i]);
		pp_tally_add(old ? &total->old : &total->new, &row->cells[i]);
		if (stands)
			pp_tally_add(&pair->row.cells[class], &row->cells[i]);
	}
	return stands ? op_vec_push(&pair->row.entries, pp_row_entry(row)) : 0;
}

static int list_rows(const struct pp_profile *profile, struct pp_rows *rows)
{
	if (pp_row_split(profile, &profile->all, PP_BY_APPLICATION_AND_SYMBOL, rows))
		return -1;
	pp_rows_sort(rows, PP_BY_APPLICATION_AND_SYMBOL, &(struct pp_order){ 0 });
	return 0;
}

int pp_compare(struct pp_comparison *comparison, struct op_error *error)
{
	OP_GUARD(matcher_free) struct matcher matcher = { .comparison = comparison };
	OP_GUARD(pp_rows_free) struct pp_rows old = { 0 }, new = { 0 };

	if (match_classes(&matcher, error))
		return -1;
	if (list_rows(comparison->old, &old) || list_rows(comparison->new, &new) ||
	    pp_counterparts_find(&matcher.images, &old, &new))
		return op_fail_memory(error);
	op_vec_each(row, &new)
		if (add_row(&matcher, row, false))
			return op_fail_memory(error);
	op_vec_each(row, &old)
		if (add_row(&matcher, row, true))
			return op_fail_memory(error);
	return 0;
}

void pp_comparison_free(struct pp_comparison *comparison)
{
	op_vec_each(pair, &comparison->pairs) {
		pp_row_free(&pair->row);
		free(pair->changes);
	}
	op_vec_free(&comparison->pairs);
	op_pool_free(&comparison->names);
}

static double growth(double old, double new)
{
	return old > 0 ? 100 * (new - old) / old : new > 0 ? INFINITY : 0;
}

double pp_change_percent(const struct pp_change *change)
{
	return growth((double)change->old.weight, (double)change->new.weight);
}

double pp_change_of_share(const struct pp_change *change, const struct pp_change *total)
{
	return growth(pp_percent(change->old.weight, total->old.weight),
		      pp_percent(change->new.weight, total->new.weight));
}

const char *pp_verdict_name(enum pp_verdict verdict)
{
	static const char *const names[] = {
		[PP_VERDICT_NOISE] = "noise",
		[PP_VERDICT_DRIFT] = "drift",
		[PP_VERDICT_SLOWER] = "slower",
		[PP_VERDICT_FASTER] = "faster",
	};

	return names[verdict];
}
