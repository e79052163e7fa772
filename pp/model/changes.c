// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/changes.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "pp/model/counterparts.h"

#define UNNAMED "(no symbols)"

struct matcher {
	struct pp_comparison *comparison;
	uint32_t classes[PP_MAX_CLASSES]; /* the new class of each old one */
	struct pp_counterparts images;
	struct op_pool keys; /* a key's ID is the number of its pair */
};

static void matcher_free(struct matcher *matcher)
{
	pp_counterparts_free(&matcher->images);
	op_pool_free(&matcher->keys);
}

/* Every timer of CPU time measures the same, whatever a recorder calls it. */
static bool is_cpu_time(const struct op_event *event)
{
	return (event->flags & OP_EVENT_NANOSECONDS) && strcmp(event->name, "WALL") != 0;
}

static bool is_same_class(const struct pp_class *a, const struct pp_class *b, bool alone)
{
	bool same_event = strcmp(a->event->name, b->event->name) == 0 &&
			  a->event->unit_mask == b->event->unit_mask;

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
	}
	return 0;
}

/* The length of a name without what a compiler adds to the copies and parts that it makes. */
static size_t length_without_clones(const char *name)
{
	static const char *const numbered[] = { ".constprop.", ".isra.",       ".part.",
						".cold.",      ".llvm.",       ".lto_priv.",
						".__uniq.",    ".specialized." };
	const char *end = strstr(name, " [clone ") ?: name + strlen(name);

	if (!*end && op_ends_with(name, ".cold"))
		end -= strlen(".cold");
	for (size_t i = 0; i < OP_COUNT(numbered); i++) {
		const char *found = strstr(name, numbered[i]);

		if (found && found < end && isdigit((unsigned char)found[strlen(numbered[i])]))
			end = found;
	}
	return end > name ? (size_t)(end - name) : strlen(name);
}

/* These return -1 or NULL without memory. */

static struct pp_pair *pair_for(struct matcher *matcher, const struct pp_entry *entry, bool old)
{
	struct pp_comparison *comparison = matcher->comparison;
	const struct pp_symbol *symbol = entry->symbol;
	/* An unnamed range is called by its address, which another build changes. */
	bool anonymous = !symbol->named && (comparison->folds || !symbol->size);
	const char *name = anonymous ? UNNAMED : symbol->name;
	uint32_t key[] = {
		op_pool_add(&comparison->names, name,
			    comparison->folds ? length_without_clones(name) : strlen(name)),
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
	struct pp_pair *pair = pair_for(matcher, pp_row_entry(row), old);

	if (!pair)
		return -1;
	*(old ? &pair->in_old : &pair->in_new) = true;
	bool stands = !old || !pair->in_new;

	for (size_t i = 0; i < comparison->new->classes.len; i++) {
		size_t class = old ? matcher->classes[i] : i;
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
