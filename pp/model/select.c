// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/select.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/map.h"

const struct pp_image *pp_application_of(const struct pp_profile *profile,
					 const struct pp_image *image, uint32_t program)
{
	bool dependent = true;

	if (op_image_in_kernel(image->stored))
		dependent = profile->separate & OP_SEPARATE_KERNEL;
	else if (image->stored->kind == OP_IMAGE_FILE)
		dependent = profile->separate & OP_SEPARATE_LIB;
	return dependent && program ? &profile->images.at[program] : image;
}

static bool looks_at_both_images(enum pp_tag tag)
{
	return tag == PP_TAG_NONE || tag == PP_TAG_IMAGE_EXCLUDE;
}

static struct pp_subject subject_of(const struct pp_profile *profile, const struct pp_entry *entry,
				    enum pp_tag tag)
{
	const struct op_catalog *catalog = &profile->reader.catalog;
	const struct op_place *place = &entry->place;

	switch (tag) {
	case PP_TAG_EVENT:
		return (struct pp_subject){ .name = op_catalog_event(catalog, place->event)->name };
	case PP_TAG_COUNT:
		return (struct pp_subject){ NULL, op_catalog_event(catalog, place->event)->count };
	case PP_TAG_UNIT_MASK:
		return (struct pp_subject){ NULL,
					    op_catalog_event(catalog, place->event)->unit_mask };
	case PP_TAG_TGID:
		return (struct pp_subject){ NULL, pp_entry_process(profile, entry)->pid };
	case PP_TAG_TID:
		return (struct pp_subject){ NULL, op_catalog_thread(catalog, place->thread)->tid };
	case PP_TAG_CPU:
		return (struct pp_subject){ NULL, place->cpu };
	case PP_TAG_STATE:
		return (struct pp_subject){ .name = pp_state_name(place->state) };
	case PP_TAG_COMM:
		return (struct pp_subject){
			.name = op_catalog_thread(catalog, place->thread)->name
		};
	case PP_TAG_CGROUP:
		return (struct pp_subject){
			.name = op_catalog_thread(catalog, place->thread)->cgroup
		};
	case PP_TAG_LIB_IMAGE:
		return (struct pp_subject){ .name = entry->image->stored->path };
	default:
		return (struct pp_subject){ .name = entry->application->stored->path };
	}
}

/* The distinct subjects that the data holds for one tag, each compared with the values once. */
struct survey {
	const struct pp_spec *spec;
	enum pp_tag tag;
	struct op_map verdicts;
	OP_VEC(struct pp_subject) subjects;
	bool failed;
};

static void survey_free(struct survey *survey)
{
	op_map_free(&survey->verdicts);
	op_vec_free(&survey->subjects);
}

static bool is_listed(struct survey *survey, struct pp_subject subject)
{
	size_t known = survey->verdicts.len;
	struct op_map_slot *verdict = op_map_put(
		&survey->verdicts, subject.name ? (uintptr_t)subject.name : subject.number);

	if (verdict && survey->verdicts.len > known) {
		verdict->number = pp_spec_lists(survey->spec, survey->tag, subject);
		survey->failed |= op_vec_push(&survey->subjects, subject) != 0;
	}
	survey->failed |= !verdict;
	return verdict && verdict->number;
}

static bool matches_something(const struct survey *survey, const struct pp_value *value)
{
	op_vec_each(subject, &survey->subjects)
		if (pp_value_matches(value, survey->tag, *subject))
			return true;
	return false;
}

static const char *plural_of(enum pp_tag tag)
{
	static const char *const plurals[PP_TAGS] = {
		[PP_TAG_IMAGE] = "Applications", [PP_TAG_EVENT] = "Events",
		[PP_TAG_COUNT] = "Counts",	 [PP_TAG_UNIT_MASK] = "Unit masks",
		[PP_TAG_TGID] = "Processes",	 [PP_TAG_TID] = "Threads",
		[PP_TAG_CPU] = "CPUs",		 [PP_TAG_STATE] = "States",
		[PP_TAG_COMM] = "Thread names",	 [PP_TAG_CGROUP] = "Cgroups",
	};

	return plurals[tag] ?: "Images";
}

/* Says that a value matches nothing, and what would. Returns -1 without memory. */
static int describe_miss(const struct survey *survey, const char *value, struct op_buf *message)
{
	op_auto_list struct op_list existing = { 0 };
	char text[1400];

	op_vec_each(subject, &survey->subjects) {
		if ((survey->tag == PP_TAG_CPU && subject->number == OP_NO_CPU) ||
		    (subject->name && !*subject->name))
			continue;
		snprintf(text, sizeof(text), "%" PRIu64, subject->number);
		const char *name = subject->name ?: text;

		/* Base names are shorter, but would not show what is wrong with a path. */
		bool whole = strchr(value, '/') || survey->tag == PP_TAG_COMM ||
			     survey->tag == PP_TAG_CGROUP;

		if (op_list_add(&existing, whole ? name : op_base_name(name)))
			return -1;
	}
	op_list_sort(&existing);
	op_buf_printf(message, "Nothing matches \"%s%.200s\". %s with samples: %s",
		      pp_tag_name(survey->tag), value, plural_of(survey->tag),
		      op_list_join(&existing, text, sizeof(text)));
	if (survey->tag == PP_TAG_NONE && strchr(value, ':')) {
		op_buf_printf(message, "\nIt was taken for an image, because the tags are");
		for (enum pp_tag tag = 0; tag < PP_TAG_NONE; tag++)
			op_buf_printf(message, " %s", pp_tag_name(tag));
	}
	return message->failed ? -1 : 0;
}

static int report_misses(const struct survey *survey, bool fatal, struct op_error *error)
{
	op_vec_each(value, &survey->spec->values[survey->tag]) {
		op_auto_buf struct op_buf message = { 0 };

		if (matches_something(survey, value))
			continue;
		if (describe_miss(survey, value->text, &message))
			return op_fail_memory(error);
		if (fatal)
			return op_fail(error, PP_NO_MATCH, PP_TOO_STRICT "\n%s",
				       op_buf_text(&message));
		op_warn("warning: %s", op_buf_text(&message));
	}
	return 0;
}

/* Marks the entries that one tag rejects. It judges them all, so that tags are blamed singly. */
static int apply_tag(const struct pp_profile *profile, const struct pp_spec *spec, enum pp_tag tag,
		     bool *rejected, struct op_error *error)
{
	OP_GUARD(survey_free) struct survey survey = { .spec = spec, .tag = tag };
	bool excludes = tag == PP_TAG_IMAGE_EXCLUDE, any = false;

	for (size_t i = 0; i < profile->entries.len; i++) {
		const struct pp_entry *entry = &profile->entries.at[i];
		bool listed = is_listed(&survey, subject_of(profile, entry, tag));

		if (looks_at_both_images(tag))
			listed |= is_listed(&survey, subject_of(profile, entry, PP_TAG_LIB_IMAGE));
		rejected[i] |= listed == excludes;
		any |= listed;
	}
	if (survey.failed)
		return op_fail_memory(error);
	return report_misses(&survey, !any && !excludes, error);
}

/* Any of them might have been in the cgroup that is asked for. */
static int mind_unknown_cgroups(const struct pp_profile *profile, struct op_error *error)
{
	uint64_t unknown = 0, all = 0;

	op_vec_each(entry, &profile->entries) {
		const struct op_thread *thread =
			op_catalog_thread(&profile->reader.catalog, entry->place.thread);

		all = op_add_saturated(all, entry->tally.count);
		if (!*thread->cgroup && (thread->tid || !profile->recording ||
					 profile->recording->scope != OP_SCOPE_MACHINE))
			unknown = op_add_saturated(unknown, entry->tally.count);
	}
	if (unknown && unknown == all)
		return op_fail(error, PP_NO_MATCH,
			       PP_TOO_STRICT "\nThe recording knows no cgroups. They come from "
					     "perf_event or the module, on Linux 5.7 or later.");
	if (unknown)
		op_warn("note: cgroup: leaves out %" PRIu64 " of %" PRIu64
			" samples because their cgroup is unknown.",
			unknown, all);
	return 0;
}

int pp_select(struct pp_profile *profile, const struct pp_request *request, struct op_error *error)
{
	op_auto_free bool *rejected = calloc(profile->entries.len + 1, sizeof(bool));
	size_t kept = 0;

	if (!rejected)
		return op_fail_memory(error);
	op_vec_each(entry, &profile->entries) {
		entry->image = &profile->images.at[entry->place.image];
		entry->application = pp_application_of(profile, entry->image,
						       pp_entry_process(profile, entry)->program);
	}
	if (request->spec.values[PP_TAG_CGROUP].len && mind_unknown_cgroups(profile, error))
		return -1;
	for (enum pp_tag tag = PP_TAG_IMAGE; tag < PP_TAGS; tag++)
		if (request->spec.values[tag].len &&
		    apply_tag(profile, &request->spec, tag, rejected, error))
			return -1;
	for (size_t i = 0; i < profile->entries.len; i++) {
		struct pp_entry entry = profile->entries.at[i];

		if (rejected[i] ||
		    (request->exclude_dependent && entry.image->name != entry.application->name))
			continue;
		if (request->merge & PP_MERGE_LIB)
			entry.application = entry.image;
		profile->selected = op_add_saturated(profile->selected, entry.tally.count);
		profile->entries.at[kept++] = entry;
	}
	profile->entries.len = kept;
	if (!profile->selected)
		return op_fail(error, PP_NO_MATCH,
			       PP_TOO_STRICT "\nNo sample meets all the conditions at once%s.",
			       request->exclude_dependent ? ", --exclude-dependent among them"
							  : "");
	return 0;
}
