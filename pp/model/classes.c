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
	size_t distinct_events;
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
	classifier->distinct_events = count;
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

static struct pp_class class_of(const struct classifier *classifier, unsigned on,
				const struct pp_entry *entry)
{
	struct pp_class class = { 0 };

	for (enum pp_axis axis = 0; axis < PP_AXES; axis++)
		if (on >> axis & 1)
			class.values[axis] = value_on(classifier, axis, entry);
	return class;
}

/* The number of classes that those axes would make; 0 without memory. */
static size_t count_classes(const struct classifier *classifier, unsigned on)
{
	OP_GUARD(op_pool_free) struct op_pool seen = { 0 };

	op_vec_each(entry, &classifier->profile->entries) {
		struct pp_class class = class_of(classifier, on, entry);

		if (!op_pool_add(&seen, class.values, sizeof(class.values)))
			return 0;
	}
	return seen.entries.len;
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

static void state_absence(const struct classifier *classifier, enum pp_axis axis)
{
	uint64_t value = value_on(classifier, axis, classifier->profile->entries.at);

	if (value == (axis == PP_AXIS_CPU ? OP_NO_CPU : 0))
		op_warn("note: this recording does not tell %s apart.", axes[axis].plural);
}

/* Takes the first axis that varies and fits, or all of those. Returns -1 without memory. */
static int choose_axes(const struct classifier *classifier, const struct pp_request *request)
{
	struct pp_profile *profile = classifier->profile;

	for (enum pp_axis axis = 0; axis < PP_AXES; axis++) {
		if (!is_separated(axis, profile->separate, request->merge))
			continue;
		size_t values = axis == PP_AXIS_EVENT ? classifier->distinct_events
						      : count_classes(classifier, 1U << axis);
		size_t crossed = profile->axes && request->crosses_axes
					 ? count_classes(classifier, profile->axes | 1U << axis)
					 : values;

		if (!values || !crossed)
			return -1;
		if (values == 1) {
			if (axis != PP_AXIS_EVENT &&
			    is_separated(axis, request->separate, request->merge))
				state_absence(classifier, axis);
		} else if (profile->axes && !request->crosses_axes) {
			op_warn("note: the columns show %s, so the %zu %s are merged. Select one "
				"with %s:N.",
				axes[__builtin_ctz(profile->axes)].plural, values,
				axes[axis].plural, axes[axis].tag);
		} else if (crossed > PP_MAX_CLASSES) {
			op_warn("note: the %zu %s are merged, because a report has at most %d "
				"columns. Select some with %s:N,N.",
				values, axes[axis].plural, PP_MAX_CLASSES, axes[axis].tag);
		} else {
			profile->axes |= 1U << axis;
		}
	}
	return 0;
}

static int compare_classes(const void *left, const void *right)
{
	const struct pp_class *a = left, *b = right;
	int order = 0;

	for (enum pp_axis axis = 0; !order && axis < PP_AXES; axis++)
		order = OP_COMPARE(a->values[axis], b->values[axis]);
	return order;
}

static struct pp_class *find_class(const struct pp_profile *profile, const struct pp_class *class)
{
	return profile->classes.len ? bsearch(class, profile->classes.at, profile->classes.len,
					      sizeof(*class), compare_classes)
				    : NULL;
}

static int assign_classes(const struct classifier *classifier)
{
	struct pp_profile *profile = classifier->profile;

	op_vec_each(entry, &profile->entries) {
		struct pp_class class = class_of(classifier, profile->axes, entry);

		if (find_class(profile, &class))
			continue;
		class.event =
			op_catalog_event(&profile->reader.catalog,
					 (uint32_t)value_on(classifier, PP_AXIS_EVENT, entry));
		if (op_vec_push(&profile->classes, class))
			return -1;
		op_vec_sort(&profile->classes, compare_classes);
	}
	op_vec_each(entry, &profile->entries) {
		struct pp_class class = class_of(classifier, profile->axes, entry);

		entry->class = (uint32_t)(find_class(profile, &class) - profile->classes.at);
	}
	return 0;
}

int pp_classify(struct pp_profile *profile, const struct pp_request *request,
		struct op_error *error)
{
	struct classifier classifier = { .profile = profile };
	int result = unify_events(&classifier, request->merge, error);

	if (!result && (choose_axes(&classifier, request) || assign_classes(&classifier)))
		result = op_fail_memory(error);
	op_map_free(&classifier.events);
	return result;
}
