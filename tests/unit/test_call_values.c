// SPDX-License-Identifier: GPL-2.0-or-later
/* Short names, -A and -R, the table of libc, and the printing of values. */
#include <inttypes.h>
#include <math.h>

#include "libop/calls/pattern.h"
#include "libop/values/signatures.h"
#include "libop/values/value_list.h"
#include "libop/values/values.h"
#include "tests/unit/harness.h"

#define BYTES(text) op_cursor_over(text, sizeof(text) - 1)

enum {
	TRIALS = 3000
};

static struct op_cursor shape_in_pool(void *context, uint64_t id)
{
	const struct op_pool *pool = context;

	if (!id || id > pool->entries.len)
		return op_cursor_over(NULL, 0);
	return op_cursor_over(op_pool_get(pool, (uint32_t)id)->bytes,
			      op_pool_get(pool, (uint32_t)id)->size);
}

static const char *symbol(void *context, uint64_t id)
{
	(void)context;
	return id == 1 ? "options" : NULL;
}

/* It lasts until the next call. */
static const char *printed(const struct op_pool *shapes, uint32_t shape, bool result,
			   struct op_cursor values)
{
	struct op_value_context context = { shape_in_pool, symbol, (void *)shapes };
	op_auto_buf struct op_buf out = { 0 };
	static char text[4096];

	op_values_print(&context, shape, result, values, &out);
	op_copy_text(text, sizeof(text), op_buf_text(&out));
	return text;
}

static struct op_captures captures;

/* The arguments of a function under -a, and under -A unless that is NULL. Sets `captures`. */
static const char *shown(const char *name, const char *option, struct op_cursor values)
{
	struct op_signatures *signatures = op_signatures_new();
	struct op_signature_query query = { name, name, 0 };
	struct op_error error;
	uint32_t shape;

	require(signatures);
	op_signatures_want_all(signatures);
	require(!option || !op_signatures_add(signatures, option, false, &error));
	require(!op_signatures_find(signatures, &query, &captures, &shape));
	const char *text =
		shape ? printed(op_signatures_shapes(signatures), shape, false, values) : "none";

	op_signatures_free(signatures);
	return text;
}

static const char *shown_number(const char *option, uint64_t number)
{
	op_auto_buf struct op_buf values = { 0 };

	op_buf_varint(&values, number);
	return shown("f", option, op_cursor_over(values.data, values.len));
}

TEST(test_short_names)
{
	static const char *const pairs[][2] = {
		{ "plain.isra.0", "plain.isra.0" },
		{ "_Zbroken", "_Zbroken" },
		{ "_ZN2ns2T1IiE1hIdEET_S3_.isra.0", "ns::T1::h" },
		{ "_ZN2ns2T1IiED2Ev", "ns::T1::~T1" },
		{ "_ZN2ns3tagB5cxx11Ev", "ns::tag" },
		{ "_ZN12_GLOBAL__N_14anonEi", "_GLOBAL__N_1::anon" },
		{ "_ZN2ns1ClsIiEERS0_T_", "ns::C::operator<<" },
		{ "_ZNK2ns1CltERKS0_", "ns::C::operator<" },
		{ "_ZN2ns1CptEv", "ns::C::operator->" },
		{ "_ZNK2ns1CcviEv", "ns::C::operator(cast)" },
		{ "_ZdaPv", "operator delete[]" },
		{ "_ZNSolsEi", "std::basic_ostream::operator<<" },
		{ "_ZThn8_N2ns1C1gEv", "ns::C::g" },
		{ "_ZZZ4mainENKUliE0_clEiENKUlT_E_clIiEEDaS0_",
		  "main::$_1::operator()::$_0::operator()" },
		{ "_GLOBAL__sub_I__Z3fooi", "_GLOBAL__sub_I_foo" },
		{ "_ZN1r10P$LT$T$GT$3get17h0123456789abcdefE", "r::P::get" },
		{ "_RNvMCs1_1rINtB2_1PlE3get", "r::P::get" },
	};
	OP_GUARD(op_pool_free) struct op_pool pool = { 0 };

	for (size_t i = 0; i < OP_COUNT(pairs); i++)
		assert_string_equal(op_short_name(&pool, pairs[i][0]), pairs[i][1]);
}

static bool matches(const char *pattern, const char *name)
{
	OP_GUARD(op_patterns_free) struct op_patterns patterns = { 0 };
	struct op_error error;

	require(!op_patterns_add(&patterns, "-F", pattern, &error));
	return op_patterns_match(&patterns, "", name);
}

TEST(test_a_name_is_told_from_a_regular_expression)
{
	static const char *const names[] = {
		"a::operator*",	     "a::operator[]",	   "a::operator(cast)",
		"operator new[]",    "f::$_0::operator[]", "r::f::{closure#0}",
		"r::f::{{closure}}", "r::{shim:vtable#0}", "f::operator()::g",
	};
	char longer[64];

	for (size_t i = 0; i < OP_COUNT(names); i++) {
		snprintf(longer, sizeof(longer), "outer::%s", names[i]);
		assert_true(matches(names[i], names[i]));
		assert_false(matches(names[i], longer));
	}
	assert_true(matches("a::operator.*", "a::operator+"));
	assert_true(matches("operator_.*", "operator_of"));
	assert_true(matches("parse_operator|lex", "lex"));
	assert_true(matches("operator|lex", "lex"));
	assert_true(matches("a::b{2}", "a::bb"));
}

TEST(test_formats)
{
	assert_string_equal(shown_number("f@arg1", 100000), "100000");
	assert_string_equal(shown_number("f@arg1", 100001), "0x186a1");
	assert_string_equal(shown_number("f@arg1", UINT32_MAX), "-1");
	assert_string_equal(shown_number("f@arg1/x16", 0x12345), "0x2345");
	assert_string_equal(shown_number("f@arg1/c", '\''), "'\\''");
	assert_string_equal(shown_number("f@arg1/c", 0), "'\\0'");
	assert_string_equal(shown_number("f@fparg1/32", 0xff800000), "-inf");
	assert_string_equal(shown_number("f@arg1;f@arg1/x", 16), "0x10");
	assert_string_equal(shown("f", "f@arg1/p,arg2/p,arg3/p", BYTES("\x10\1\x10\2\0\0")),
			    "&options, 0x10, 0");
	assert_string_equal(
		shown("f", "f@arg1/s,arg2/S,arg3/s", BYTES("\x08\x1b\xc3\xa9\0\0\0\x08")),
		"\"\\x1b\xc3\xa9\"..., NULL, 0x8");
	assert_string_equal(shown("f", "f@arg1,arg2/s,arg3", BYTES("\1\x7fshort")), "1, ?, ?");
}

TEST(test_library_functions)
{
	assert_string_equal(shown("calloc", NULL, BYTES("\1\x38")), "1, 56");
	assert_string_equal(shown("open64", NULL, BYTES("\3/\0")), "\"/\", O_RDONLY");
	assert_string_equal(shown("mprotect", NULL, BYTES("\0\0\1\x45")),
			    "0, 1, PROT_READ|PROT_EXEC|0x40");
	assert_string_equal(shown("raise", NULL, BYTES("\x28")), "40");
	assert_string_equal(shown("__isoc99_sscanf", NULL, BYTES("\1\1")), "\"\", \"\"");
	assert_string_equal(shown("__snprintf_chk", NULL, BYTES("\0\0\2\1")), "0, 2, \"\"");
	assert_int_equal(captures.arguments[2].index, 4);
	shown("modff", NULL, BYTES(""));
	assert_int_equal(captures.arguments[0].size, 4);
	shown("powl", NULL, BYTES(""));
	assert_int_equal(captures.arguments[1].index, 16);
	assert_int_equal(captures.results[0].place, OP_IN_X87);
	assert_string_equal(shown("freel", NULL, BYTES("")), "none");
	assert_string_equal(shown("calloc", "calloc@arg2/x", BYTES("\x38")), "0x38");
	assert_int_equal(captures.result_count, 1);
}

TEST(test_numbers_round_trip)
{
	for (int i = 0; i < TRIALS; i++) {
		uint64_t number = below(2) ? any_number() : ~any_number();
		unsigned bits = 8U << below(4);
		uint64_t cut = number & UINT64_MAX >> (64 - bits);
		char option[32];
		double real;

		snprintf(option, sizeof(option), "f@arg1/u%u", bits);
		assert_int_equal(strtoull(shown_number(option, number), NULL, 10), cut);
		snprintf(option, sizeof(option), "f@arg1/i%u", bits);
		assert_int_equal(strtoll(shown_number(option, number), NULL, 10),
				 op_signed_bits(cut, bits));
		memcpy(&real, &number, sizeof(real));
		assert_true(isnan(real) || strtod(shown_number("f@fparg1", number), NULL) == real);
	}
}

TEST(test_places)
{
	for (unsigned n = 1; n <= 20; n++) {
		char option[64];

		snprintf(option, sizeof(option), "f@arg%u,arg1%%stack+%u,fparg1%%XMM%u", n, n + 50,
			 n % 8);
		shown("f", option, BYTES(""));
		assert_int_equal(captures.argument_count, 3);
		assert_int_equal(captures.arguments[0].place, n <= 6 ? OP_IN_INTEGER : OP_IN_STACK);
		assert_int_equal(captures.arguments[0].index, n <= 6 ? n - 1 : 8 * (n - 7));
		assert_int_equal(captures.arguments[1].index, 8 * (n + 49));
		assert_int_equal(captures.arguments[2].index, n % 8);
	}
}

static bool is_refused(const char *text, bool result, const char *words)
{
	struct op_signatures *signatures = op_signatures_new();
	struct op_error error;

	require(signatures);
	bool refused = op_signatures_add(signatures, text, result, &error);

	op_signatures_free(signatures);
	require(!refused || (error.code == EINVAL && strstr(error.message, words)));
	return refused;
}

TEST(test_mistakes_are_explained)
{
	static const char *const pairs[][2] = {
		{ "@arg1", "needs the name" },	   { "f@", "expected argN" },
		{ "f@retval", "belongs to -R" },   { "f@arg0", "from 1" },
		{ "f@arg99999999999", "to 1000" }, { "f@arg1/i7", "8, 16, 32 or 64" },
		{ "f@fparg1/x", "only a size" },   { "f@fparg1/16", "32, 64 or 80" },
		{ "f@arg1%rax", "the place is" },  { "f@arg1%xmm8", "xmm7" },
		{ "f@arg1%stack+0", "stack+1" },   { "f@arg1/s%xmm0", "no pointer" },
		{ "f@arg1x", "the form" },	   { "(@arg1", "regular expression" },
	};

	for (size_t i = 0; i < OP_COUNT(pairs); i++)
		assert_true(is_refused(pairs[i][0], false, pairs[i][1]));
	assert_true(is_refused("f@arg1", true, "belong to -A"));
	assert_true(is_refused("f@retval%rdi", true, "cannot be chosen"));
	assert_true(is_refused("f@retval,retval", true, "the limit is 1"));
}

TEST(test_any_option_parses_or_is_explained)
{
	static const char *const words[] = { "arg", "fparg", "1",     "8",	"0", "32",
					     "/",   "/",     "s",     "f",	"%", "xmm",
					     "r9",  "stack", ",arg2", ";f@arg3" };
	unsigned accepted = 0;

	for (int i = 0; i < TRIALS; i++) {
		op_auto_buf struct op_buf text = { 0 };

		op_buf_printf(&text, "f@%s", below(4) ? "arg1" : "");
		for (uint64_t count = below(5); count--;)
			op_buf_printf(&text, "%s", words[below(OP_COUNT(words))]);
		if (is_refused(op_buf_text(&text), false, "-A 'f@"))
			continue;
		shown("f", op_buf_text(&text), BYTES(""));
		assert_in_range(captures.argument_count, 1, 5);
		accepted++;
	}
	assert_in_range(accepted, TRIALS / 10, TRIALS * 9 / 10);
}

TEST(test_a_long_list_is_cut)
{
	op_auto_buf struct op_buf text = { 0 };

	for (int i = 1; i <= 2 * OP_MAX_CAPTURES; i++)
		op_buf_printf(&text, "%sf@arg%d", i > 1 ? ";" : "", i);
	assert_true(op_ends_with(shown("f", op_buf_text(&text), BYTES("")), "?, ..."));
	assert_int_equal(captures.argument_count, OP_MAX_CAPTURES);
}

/* These bytes are version 1 of the format, and must keep their meaning. */
TEST(test_stored_shapes)
{
	static const char names[] = "\2\1\1A\0\4\4C\0";
	static const char signature[] = "\1\x23"
					"\0\x09\0\0"
					"\x08\1\4\0"
					"\4\2\0\1"
					"\0\x0a\0\0"
					"\x08\x08\0\0"
					"\x12\0\0\0"
					"\x21\1\xff\1\0"
					"\1\xe3\x80\1\0\0";
	OP_GUARD(op_pool_free) struct op_pool pool = { 0 };

	require(op_pool_add(&pool, names, sizeof(names) - 1) == 1);
	require(op_pool_add(&pool, signature, sizeof(signature) - 1) == 2);
	assert_string_equal(printed(&pool, 2, false, BYTES("\x80\x80\x80\x80\x70\5\2\7xyz\x10")),
			    "{7, A|C}, \"xy\", -1, 0x10");
	assert_string_equal(printed(&pool, 2, true, BYTES("")), "?");
	assert_string_equal(printed(&pool, 1, false, BYTES("")), "?");
	assert_string_equal(printed(&pool, 3, false, BYTES("")), "?");
}

TEST(test_any_bytes_print_without_control_codes)
{
	for (int i = 0; i < TRIALS; i++) {
		OP_GUARD(op_pool_free) struct op_pool pool = { 0 };
		uint8_t shape[42] = { OP_SHAPE_SIGNATURE, 40 }, values[64];

		for (size_t at = 2; at < sizeof(shape); at++)
			shape[at] = (uint8_t)below(19);
		for (size_t at = 0; at < sizeof(values); at++)
			values[at] = (uint8_t)below(below(2) ? 16 : 256);
		require(op_pool_add(&pool, shape, sizeof(shape)));
		for (const char *at = printed(&pool, 1, false, op_cursor_over(values, below(65)));
		     *at; at++)
			assert_true((uint8_t)*at >= ' ');
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_short_names),
		cmocka_unit_test(test_a_name_is_told_from_a_regular_expression),
		cmocka_unit_test(test_formats),
		cmocka_unit_test(test_library_functions),
		IN_SCRATCH(test_numbers_round_trip),
		cmocka_unit_test(test_places),
		cmocka_unit_test(test_mistakes_are_explained),
		IN_SCRATCH(test_any_option_parses_or_is_explained),
		cmocka_unit_test(test_a_long_list_is_cut),
		cmocka_unit_test(test_stored_shapes),
		IN_SCRATCH(test_any_bytes_print_without_control_codes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
