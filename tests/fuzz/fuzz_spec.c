// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is a profile specification, with one argument on each line. */
#include <assert.h>
#include <string.h>

#include "pp/model/spec.h"
#include "tests/fuzz/fuzz.h"

enum {
	MAX_SIZE = 4096
};

static void try_side(const struct op_list *terms)
{
	static const uint64_t starts[] = { 1, UINT64_C(1700000000000000000), UINT64_MAX };
	OP_GUARD(pp_spec_free) struct pp_spec spec = { 0 };
	struct op_error error = { 0 };

	op_vec_each(term, terms) {
		if (pp_spec_add(&spec, *term, &error)) {
			assert(error.code && *error.message);
			return;
		}
	}
	for (enum pp_tag tag = 0; tag < PP_TAGS; tag++) {
		op_vec_each(value, &spec.values[tag])
			assert(pp_value_matches(value, tag,
						(struct pp_subject){ value->text, value->number }));
		pp_spec_lists(&spec, tag, (struct pp_subject){ "/usr/lib/libdemo.so.1", 7 });
	}
	op_vec_each(value, &spec.values[PP_TAG_TIME])
		for (size_t i = 0; i < OP_COUNT(starts); i++)
			pp_period_span(&value->period, starts[i], starts[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto_free char *text = strndup((const char *)data, OP_MIN(size, (size_t)MAX_SIZE));
	OP_GUARD(pp_sides_free) struct pp_sides sides = { 0 };
	op_auto_list struct op_list terms = { 0 };
	struct op_error error;

	for (char *rest = text, *term; (term = strsep(&rest, "\n"));)
		if (op_list_add(&terms, term))
			return 0;
	if (!pp_sides_parse(&sides, &terms, &error)) {
		try_side(&sides.old);
		try_side(&sides.new);
	}
	return 0;
}
