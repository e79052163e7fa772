// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/spec.h"

#include <fnmatch.h>
#include <string.h>

#include "libop/base/cgroup.h"
#include "libop/store/sample.h"

static const char *const tag_names[PP_TAGS] = {
	[PP_TAG_ARCHIVE] = "archive:",
	[PP_TAG_TIME] = "time:",
	[PP_TAG_SESSION] = "session:",
	[PP_TAG_SESSION_EXCLUDE] = "session-exclude:",
	[PP_TAG_IMAGE] = "image:",
	[PP_TAG_LIB_IMAGE] = "lib-image:",
	[PP_TAG_IMAGE_EXCLUDE] = "image-exclude:",
	[PP_TAG_EVENT] = "event:",
	[PP_TAG_COUNT] = "count:",
	[PP_TAG_UNIT_MASK] = "unit-mask:",
	[PP_TAG_TGID] = "tgid:",
	[PP_TAG_TID] = "tid:",
	[PP_TAG_CPU] = "cpu:",
	[PP_TAG_STATE] = "state:",
	[PP_TAG_COMM] = "comm:",
	[PP_TAG_CGROUP] = "cgroup:",
	[PP_TAG_NONE] = "",
};

const char *pp_tag_name(enum pp_tag tag)
{
	return tag_names[tag];
}

bool pp_tag_is_numeric(enum pp_tag tag)
{
	return tag >= PP_TAG_COUNT && tag <= PP_TAG_CPU;
}

const char *pp_state_name(uint32_t state)
{
	static const char *const names[OP_STATES] = {
		[OP_STATE_RUNNING] = "running",
		[OP_STATE_RUNNABLE] = "runnable",
		[OP_STATE_BLOCKED] = "blocked",
	};

	return state < OP_STATES ? names[state] : "unknown";
}

static bool names_images(enum pp_tag tag)
{
	return (tag >= PP_TAG_IMAGE && tag <= PP_TAG_IMAGE_EXCLUDE) || tag == PP_TAG_NONE;
}

/* Recorded paths are absolute and free of links. Returns -1 without memory. */
static int add_paths(struct pp_value *value)
{
	value->resolved = realpath(value->text, NULL);
	if (!strchr(value->text, '/'))
		return 0;
	op_auto_free char *cwd = *value->text == '/' ? NULL : getcwd(NULL, 0);

	if (asprintf(&value->absolute, "%s%s%s", cwd ?: "", cwd ? "/" : "", value->text) < 0) {
		value->absolute = NULL;
		return -1;
	}
	op_normalize_path(value->absolute);
	return 0;
}

static int add_value(struct pp_spec *spec, enum pp_tag tag, const char *text,
		     struct op_error *error)
{
	struct pp_value *value = op_vec_add(&spec->values[tag]);

	if (!value)
		return op_fail_memory(error);
	value->text = strdup(text);
	if (!value->text || (names_images(tag) && add_paths(value)))
		return op_fail_memory(error);
	if (tag == PP_TAG_ARCHIVE && spec->values[tag].len > 1)
		return op_fail(error, EINVAL,
			       "archive: takes one directory; to compare two, put "
			       "each in braces, or use --diff");
	if (tag == PP_TAG_TIME)
		return pp_period_parse(&value->period, text, error);
	if (!pp_tag_is_numeric(tag))
		return 0;
	value->any = strcmp(text, "all") == 0;
	if (!value->any && !op_parse_number(text, UINT64_MAX, &value->number))
		return op_fail(error, EINVAL, "%s takes numbers or \"all\", not \"%s\"",
			       tag_names[tag], text);
	return 0;
}

enum pp_tag pp_tag_of(const char *term)
{
	enum pp_tag tag = 0;

	while (!op_starts_with(term, tag_names[tag]))
		tag++;
	return tag;
}

int pp_spec_add(struct pp_spec *spec, const char *term, struct op_error *error)
{
	op_auto_list struct op_list items = { 0 };
	enum pp_tag tag = pp_tag_of(term);
	const char *list = term + strlen(tag_names[tag]);

	if (tag == PP_TAG_ARCHIVE && *list ? op_list_add(&items, list)
					   : op_list_split(&items, list))
		return op_fail_memory(error);
	if (!items.len && *term)
		return op_fail(error, EINVAL, "\"%s\" needs a value", term);
	op_vec_each(item, &items)
		if (add_value(spec, tag, *item, error))
			return -1;
	return 0;
}

void pp_spec_free(struct pp_spec *spec)
{
	for (int tag = 0; tag < PP_TAGS; tag++) {
		op_vec_each(value, &spec->values[tag]) {
			free(value->text);
			free(value->absolute);
			free(value->resolved);
		}
		op_vec_free(&spec->values[tag]);
	}
}

static int add_term(struct pp_sides *sides, unsigned braces, const char *term)
{
	return (braces <= 1 && op_list_add(&sides->old, term)) ||
	       (braces != 1 && op_list_add(&sides->new, term));
}

int pp_sides_parse(struct pp_sides *sides, const struct op_list *terms, struct op_error *error)
{
	unsigned braces = 0;
	bool valid = true;

	op_vec_each(term, terms) {
		bool opens = strcmp(*term, "{") == 0;

		if (opens || strcmp(*term, "}") == 0)
			valid &= opens == (braces++ % 2 == 0);
		else if (braces && braces % 2 == 0)
			valid = false;
		else if (add_term(sides, braces, *term))
			return op_fail_memory(error);
	}
	sides->differential = braces;
	if (valid && (braces == 0 || braces == 4))
		return 0;
	return op_fail(
		error, EINVAL,
		"a differential profile has the form COMMON { OLD } { NEW }, with a blank on "
		"both sides of each brace");
}

void pp_sides_free(struct pp_sides *sides)
{
	op_list_free(&sides->old);
	op_list_free(&sides->new);
}

/* The kernel keeps 15 bytes of a thread's name, but users know the whole. */
static bool was_cut_to(const char *whole, const char *name)
{
	return strlen(name) == 15 && op_starts_with(whole, name);
}

/* A name such as "[vdso]" must match itself, although it reads as a glob. */
static bool glob_matches(const char *pattern, const char *name)
{
	return pattern && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0);
}

bool pp_value_matches(const struct pp_value *value, enum pp_tag tag, struct pp_subject subject)
{
	if (pp_tag_is_numeric(tag))
		return value->any || value->number == subject.number;
	if (tag == PP_TAG_CGROUP)
		return op_cgroup_matches(value->text, subject.name);
	if (glob_matches(value->text, subject.name))
		return true;
	if (!names_images(tag))
		return tag == PP_TAG_COMM && was_cut_to(value->text, subject.name);
	if (value->resolved && strcmp(value->resolved, subject.name) == 0)
		return true;
	return value->absolute ? glob_matches(value->absolute, subject.name)
			       : glob_matches(value->text, op_base_name(subject.name));
}

bool pp_spec_lists(const struct pp_spec *spec, enum pp_tag tag, struct pp_subject subject)
{
	op_vec_each(value, &spec->values[tag])
		if (pp_value_matches(value, tag, subject))
			return true;
	return false;
}
