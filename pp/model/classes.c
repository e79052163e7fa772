// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/classes.h"

#include <string.h>

#include "libop/base/map.h"

static const struct {
	const char *plural, *tag;
} axes[] = {
	[PP_AXIS_EVENT] = { "events", "event" },
	[PP_AXIS_TID] = { "threads", "tid" },
	[PP_AXIS_TGID] = { "processes", "tgid" },
	[PP_AXIS_CPU] = { "CPUs", "cpu" },
};

struct classifier {
	struct pp_profile *profile;
	struct op_map events; /* from each sampled event to the first that counts as the same */
};

static bool same_event(const struct op_event *a, const struct op_event *b, unsigned merge)
{
	uint64_t modes = OP_EVENT_KERNEL | OP_EVENT_USER;
	bool opposite =
		((a->flags ^ b->flags) & modes) == modes && a->flags & modes && b->flags & modes;

	return strcmp(a->name, b->name) == 0 && a->count == b->count && !opposite &&
	       (a->unit_mask == b->unit_mask || (merge & PP_MERGE_UNIT_MASK));
}

static int unify_events(struct classifier *classifier, unsigned merge, struct op_error *error)
{
	const struct op_catalog *catalog = &classifier->profile->reader.catalog;
	uint32_t distinct[PP_MAX_CLASSES];
	size_t count = 0;

	op_vec_each(entry, &classifier->profile->entries)
		if (!op_map_put(&classifier->events, entry->place.event))
			return op_fail_memory(error);
	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_EVENT); id++) {
		struct op_map_slot *slot = op_map_find(&classifier->events, id);
		size_t i = 0;

		if (!slot)
			continue;
		while (i < count && !same_event(op_catalog_event(catalog, distinct[i]),
						op_catalog_event(catalog, id), merge))
			i++;
		if (i == PP_MAX_CLASSES)
			return op_fail(error, E2BIG,
				       "a report shows at most %d events; choose some with event: "
				       "or count:",
				       PP_MAX_CLASSES);
		if (i == count)
			distinct[count++] = id;
		slot->number = distinct[i];
	}
	return 0;
}

static uint64_t value_on(const struct classifier *classifier, enum pp_axis axis,
			 const struct pp_entry *entry)
{
	const struct pp_profile *profile = classifier->profile;

	switch (axis) {
	case PP_AXIS_EVENT:
		return op_map_find(&classifier->events, entry->place.event)->number;
	case PP_AXIS_TID:
		return op_catalog_thread(&profile->reader.catalog, entry->place.thread)->tid;
	case PP_AXIS_TGID:
		return pp_entry_process(profile, entry)->pid;
	default:
		return entry->place.cpu;
	}
}

static int collect_values(const struct classifier *classifier, enum pp_axis axis,
			  struct op_map *values)
{
	op_vec_each(entry, &classifier->profile->entries)
		if (!op_map_put(values, value_on(classifier, axis, entry)))
			return -1;
	return 0;
}

static bool is_separated(enum pp_axis axis, unsigned separate, unsigned merge)
{
	switch (axis) {
	case PP_AXIS_EVENT:
		return true;
	case PP_AXIS_TID:
		return (separate & OP_SEPARATE_THREAD) && !(merge & (PP_MERGE_TID | PP_MERGE_TGID));
	case PP_AXIS_TGID:
		return (separate & OP_SEPARATE_THREAD) && (merge & PP_MERGE_TID) &&
		       !(merge & PP_MERGE_TGID);
	default:
		return (separate & OP_SEPARATE_CPU) && !(merge & PP_MERGE_CPU);
	}
}

/* Takes the first axis that varies and fits. Returns -1 without memory. */
static int choose_axis(const struct classifier *classifier, unsigned merge)
{
	struct pp_profile *profile = classifier->profile;
	bool chosen = false;

	for (enum pp_axis axis = 0; axis < OP_COUNT(axes); axis++) {
		op_auto_map struct op_map values = { 0 };

		if (!is_separated(axis, profile->separate, merge))
			continue;
		if (collect_values(classifier, axis, &values))
			return -1;
		if (values.len < 2)
			continue;
		if (chosen) {
			op_warn("note: the columns show %s, so the %zu %s are merged. Select one "
				"with %s:N.",
				axes[profile->axis].plural, values.len, axes[axis].plural,
				axes[axis].tag);
		} else if (values.len > PP_MAX_CLASSES) {
			op_warn("note: the %zu %s are merged, because a report has at most %d "
				"columns. Select some with %s:N,N.",
				values.len, axes[axis].plural, PP_MAX_CLASSES, axes[axis].tag);
		} else {
			profile->axis = axis;
			chosen = true;
		}
	}
	return 0;
}

static int compare_classes(const void *a, const void *b)
{
	return OP_COMPARE(((const struct pp_class *)a)->value, ((const struct pp_class *)b)->value);
}

static int assign_classes(const struct classifier *classifier)
{
	struct pp_profile *profile = classifier->profile;
	op_auto_map struct op_map values = { 0 };

	if (collect_values(classifier, profile->axis, &values))
		return -1;
	op_map_each(slot, &values)
		if (op_vec_push(&profile->classes, (struct pp_class){ .value = slot->key }))
			return -1;
	op_vec_sort(&profile->classes, compare_classes);
	for (size_t i = 0; i < profile->classes.len; i++)
		op_map_find(&values, profile->classes.at[i].value)->number = i;
	op_vec_each(entry, &profile->entries) {
		uint64_t value = value_on(classifier, profile->axis, entry);
		uint32_t event = (uint32_t)value_on(classifier, PP_AXIS_EVENT, entry);

		entry->class = (uint32_t)op_map_find(&values, value)->number;
		profile->classes.at[entry->class].event =
			op_catalog_event(&profile->reader.catalog, event);
	}
	return 0;
}

int pp_classify(struct pp_profile *profile, unsigned merge, struct op_error *error)
{
	struct classifier classifier = { .profile = profile };
	int result = unify_events(&classifier, merge, error);

	if (!result && (choose_axis(&classifier, merge) || assign_classes(&classifier)))
		result = op_fail_memory(error);
	op_map_free(&classifier.events);
	return result;
}
