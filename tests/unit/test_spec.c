// SPDX-License-Identifier: GPL-2.0-or-later
/* The profile specification, the number formats and the choice of session directory. */
#include <math.h>

#include "libop/base/cgroup.h"
#include "pp/model/sessions.h"
#include "pp/model/spec.h"
#include "pp/view/format.h"
#include "tests/unit/harness.h"

enum {
	TRIALS = 5000
};

static size_t pick(struct op_random *random, size_t limit)
{
	return op_random_next(random) % limit;
}

static void random_text(struct op_random *random, const char *alphabet, char *text, size_t size)
{
	size_t length = 1 + pick(random, size - 1);

	for (size_t i = 0; i < length; i++)
		text[i] = alphabet[pick(random, strlen(alphabet))];
	text[length] = '\0';
}

static bool lists(const char *term, enum pp_tag tag, const char *name)
{
	OP_GUARD(pp_spec_free) struct pp_spec spec = { 0 };
	struct op_error error;

	assert_int_equal(pp_spec_add(&spec, term, &error), 0);
	return pp_spec_lists(&spec, tag, (struct pp_subject){ .name = name });
}

static void test_image_names(void **state)
{
	(void)state;
	assert_true(lists("01", PP_TAG_NONE, "/any/where/01"));
	assert_false(lists("01", PP_TAG_NONE, "/any/01/where"));
	assert_false(lists("01", PP_TAG_NONE, "/any/where/001"));
	assert_true(lists("image:*libmix*", PP_TAG_IMAGE, "/opt/libmix.so"));
	assert_true(lists("image:/opt//x/../app", PP_TAG_IMAGE, "/opt/app"));
	assert_false(lists("image:/opt/app", PP_TAG_IMAGE, "/usr/opt/app"));
	assert_true(lists("imag:x", PP_TAG_NONE, "/imag:x"));
	assert_false(lists("event:B", PP_TAG_EVENT, "A/B"));
}

static void test_a_cgroup_stands_for_those_below_it(void **state)
{
	static const struct {
		const char *value, *path;
		bool matches;
	} cases[] = {
		{ "/a/b", "/a/b", true },
		{ "/a", "/a/b", true },
		{ "/a/b", "/a", false },
		{ "/a/b", "/a/bc", false },
		{ "/b", "/a/b", false },
		{ "b", "/a/b/c", true },
		{ "b/c", "/a/b/c", false },
		{ "a//b/", "/a/b/c", true },
		{ "*/b", "/a/b", true },
		{ "/a*c", "/a/b/c", false },
		{ "/sys/fs/cgroup", "/", true },
		{ "/sys/fs/cgroup/unified/a", "/a", true },
		{ "x\\x2d*", "/a/x\\x2dy.scope", true },
		{ "0::/a", "/a/b", true },
		{ ".", "/a", false },
		{ "/../a", "/a", false },
		{ ".a", "/.a", true },
		{ "a", "/", false },
		{ "/", "", false },
	};

	(void)state;
	for (size_t i = 0; i < OP_COUNT(cases); i++)
		assert_int_equal(op_cgroup_matches(cases[i].value, cases[i].path),
				 cases[i].matches);
}

static void test_lists_round_trip(void **state)
{
	struct op_random random = { 1 };
	struct op_error error;

	(void)state;
	for (int trial = 0; trial < TRIALS; trial++) {
		OP_GUARD(pp_spec_free) struct pp_spec spec = { 0 };
		op_auto_buf struct op_buf term = { 0 };
		enum pp_tag tag = pick(&random, PP_TAGS);
		size_t count = 1 + pick(&random, 4);
		bool numeric = pp_tag_is_numeric(tag);
		char values[4][8];

		if (tag == PP_TAG_ARCHIVE || tag == PP_TAG_TIME || tag == PP_TAG_CGROUP)
			continue;
		op_buf_printf(&term, "%s", pp_tag_name(tag));
		for (size_t i = 0; i < count; i++) {
			random_text(&random, numeric ? "0123456789" : "ab,:*[]/. ", values[i], 8);
			for (const char *c = values[i]; *c; c++)
				op_buf_printf(&term, "%s%c", *c == ',' ? "\\" : "", *c);
			op_buf_printf(&term, ",");
		}
		assert_int_equal(pp_spec_add(&spec, op_buf_text(&term), &error), 0);
		assert_int_equal(spec.values[tag].len, count);
		for (size_t i = 0; i < count; i++) {
			struct pp_subject itself = { values[i], strtoull(values[i], NULL, 10) };

			assert_string_equal(spec.values[tag].at[i].text, values[i]);
			assert_true(pp_spec_lists(&spec, tag, itself));
		}
	}
}

static void test_any_term_parses_or_is_explained(void **state)
{
	struct op_random random = { 2 };

	(void)state;
	for (int trial = 0; trial < TRIALS; trial++) {
		OP_GUARD(pp_spec_free) struct pp_spec spec = { 0 };
		enum pp_tag tag = pick(&random, PP_TAGS);
		struct op_error error = { 0 };
		char tail[24], term[64];

		random_text(&random, "\\,:{}/.*[-x09\xff", tail, sizeof(tail));
		snprintf(term, sizeof(term), "%s%s", pp_tag_name(tag), tail);
		if (pp_spec_add(&spec, term, &error))
			assert_true(error.code && *error.message);
		else
			assert_true(spec.values[tag].len > 0);
	}
}

static void test_percent_format(void **state)
{
	struct op_random random = { 3 };

	(void)state;
	assert_string_equal(pp_format_percent(0).text, "      0");
	assert_string_equal(pp_format_percent(0.00096).text, "9.6e-04");
	assert_string_equal(pp_format_percent(0.001).text, "1.0e-03");
	assert_string_equal(pp_format_percent(7.39911).text, " 7.3991");
	assert_string_equal(pp_format_percent(99.99996).text, "100.000");
	assert_string_equal(pp_format_percent(100).text, "100.000");
	assert_string_equal(pp_format_rough(99999, 100000).text, "over 99.9%");
	for (int trial = 0; trial < TRIALS; trial++) {
		double percent = pow(10, op_random_between(&random, -18, 2));
		struct pp_number number = pp_format_percent(percent);
		double read = strtod(number.text, NULL);

		assert_int_equal(strlen(number.text), 7);
		assert_true(read > 0 && fabs(read - percent) <= fmin(0.051 * percent, 0.000051));
	}
}

static void test_intervals_cover_the_truth(void **state)
{
	struct op_random random = { 4 };
	int covered = 0;

	(void)state;
	for (int trial = 0; trial < TRIALS; trial++) {
		double truth = op_random_between(&random, 5, 95);
		struct pp_tally part = { 0 }, whole = { 0 };

		for (int i = 0; i < 300; i++) {
			struct pp_tally sample = pp_tally_of(1, pick(&random, 4) ? 100 : 1000);

			pp_tally_add(&whole, &sample);
			if (op_random_between(&random, 0, 100) < truth)
				pp_tally_add(&part, &sample);
		}
		struct pp_interval interval = pp_confidence(&part, &whole);

		covered += interval.low <= truth && truth <= interval.high;
		assert_true(strlen(pp_format_interval(&part, &whole).text) <= PP_INTERVAL_WIDTH);
	}
	assert_in_range(covered, TRIALS * 935 / 1000, TRIALS * 965 / 1000);
}

static void write_segment(const char *dir, time_t when)
{
	const struct timespec times[] = { { when, 0 }, { when, 0 } };
	char path[128];

	snprintf(path, sizeof(path), "%s/samples/current", dir);
	assert_int_equal(op_make_dirs(path, 0700), 0);
	op_auto_close int session = open(path, O_RDONLY | O_DIRECTORY);

	assert_int_equal(op_replace_file(session, "1.oprism", "x", 1, 0600), 0);
	assert_int_equal(utimensat(session, "1.oprism", times, 0), 0);
}

static void test_newer_session(void **state)
{
	(void)state;
	write_segment("early", 1000);
	write_segment("late", 2000);
	assert_true(pp_session_is_newer("late", "early"));
	assert_false(pp_session_is_newer("early", "late"));
	assert_false(pp_session_is_newer("absent", "early"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_image_names),
		cmocka_unit_test(test_a_cgroup_stands_for_those_below_it),
		cmocka_unit_test(test_lists_round_trip),
		cmocka_unit_test(test_any_term_parses_or_is_explained),
		cmocka_unit_test(test_percent_format),
		cmocka_unit_test(test_intervals_cover_the_truth),
		IN_SCRATCH(test_newer_session),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
