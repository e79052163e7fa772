// SPDX-License-Identifier: GPL-2.0-or-later
/* The profile specification: which samples a report is about. A zeroed one selects them all. */
#pragma once

#include <stdint.h>

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "pp/model/period.h"

enum pp_tag {
	PP_TAG_ARCHIVE,
	PP_TAG_SESSION,
	PP_TAG_SESSION_EXCLUDE,
	PP_TAG_TIME,
	PP_TAG_IMAGE,
	PP_TAG_LIB_IMAGE,
	PP_TAG_IMAGE_EXCLUDE,
	PP_TAG_EVENT,
	PP_TAG_COUNT,
	PP_TAG_UNIT_MASK,
	PP_TAG_TGID,
	PP_TAG_TID,
	PP_TAG_CPU,
	PP_TAG_STATE,
	PP_TAG_COMM,
	PP_TAG_CGROUP,
	PP_TAG_NONE, /* a bare word */
	PP_TAGS
};

struct pp_value {
	char *text;
	uint64_t number;
	bool any;		   /* the number was given as "all" */
	char *absolute, *resolved; /* an image's path, and the same without links; or NULL */
	struct pp_period period;
};

struct pp_spec {
	OP_VEC(struct pp_value) values[PP_TAGS];
};

/* The code and first line of the error for a specification that selects nothing. */
#define PP_NO_MATCH ESRCH
#define PP_TOO_STRICT "no sample files found: profile specification too strict ?"

/* With its colon; "" for a bare word. */
const char *pp_tag_name(enum pp_tag tag);
bool pp_tag_is_numeric(enum pp_tag tag);
/* Of an op_state; "unknown" for any other number. */
const char *pp_state_name(uint32_t state);

enum pp_tag pp_tag_of(const char *term);
/* Adds one command-line argument, which is not a brace. */
int pp_spec_add(struct pp_spec *spec, const char *term, struct op_error *error);
void pp_spec_free(struct pp_spec *spec);

/* The terms of `COMMON { OLD } { NEW }`, with the common ones first on each side. */
struct pp_sides {
	struct op_list old, new;
	bool differential; /* without braces, all terms are in both */
};

int pp_sides_parse(struct pp_sides *sides, const struct op_list *terms, struct op_error *error);
void pp_sides_free(struct pp_sides *sides);

/* What a value is compared with: a number for the numeric tags, and otherwise a name or path. */
struct pp_subject {
	const char *name;
	uint64_t number;
};

bool pp_value_matches(const struct pp_value *value, enum pp_tag tag, struct pp_subject subject);
/* Whether one of the tag's values matches. */
bool pp_spec_lists(const struct pp_spec *spec, enum pp_tag tag, struct pp_subject subject);
