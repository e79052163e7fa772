// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/harness.h"

#include "libop/base/cli.h"
#include "libop/base/cursor.h"
#include "libop/base/machine.h"
#include "libop/base/map.h"
#include "libop/base/pool.h"

TEST(map_agrees_with_an_array)
{
	/* Few keys make long probe chains that wrap around; many make the table grow. */
	for (uint64_t keys = 10; keys <= 1000; keys *= 10) {
		op_auto_map struct op_map map = { 0 };
		uint64_t model[1000] = { 0 };
		size_t present = 0;

		for (uint64_t step = 1; step < 30000; step++) {
			uint64_t index = below(keys), key = index << 50;
			struct op_map_slot *slot = op_map_find(&map, key);

			assert_int_equal(slot ? slot->number : 0, model[index]);
			present -= model[index] != 0;
			if (below(3)) {
				slot = op_map_put(&map, key);
				require(slot && slot->number == model[index]);
				slot->number = model[index] = step;
				present++;
			} else {
				op_map_remove(&map, key);
				model[index] = 0;
			}
			assert_int_equal(map.len, present);
		}
		op_map_each(slot, &map) {
			assert_int_equal(slot->number, model[slot->key >> 50]);
			present--;
		}
		assert_int_equal(present, 0);
	}
}

TEST(pool_gives_equal_strings_one_copy_that_never_moves)
{
	OP_GUARD(op_pool_free) struct op_pool pool = { 0 };
	static char bytes[40000];
	const char *first = op_pool_string(&pool, "first");

	/* Runs of zeros differ only in length, and the longest exceed a block. */
	for (int round = 0; round < 2; round++)
		for (uint32_t n = 0; n < 200; n++)
			assert_int_equal(op_pool_add(&pool, bytes, (size_t)n * n), n + 2);
	assert_int_equal(op_pool_get(&pool, 201)->size, 199 * 199);
	assert_ptr_equal(op_pool_string(&pool, "first"), first);
	assert_string_equal(first, "first");
}

TEST(vector_keeps_its_elements_and_refuses_absurd_sizes)
{
	OP_VEC(uint64_t) numbers = { 0 };

	for (uint64_t n = 0; n < 1000; n++)
		require(!op_vec_push(&numbers, n));
	require(op_vec_extend(&numbers, 5000));
	assert_null(op_vec_extend(&numbers, SIZE_MAX));
	assert_int_equal(numbers.len, 6000);
	for (uint64_t n = 0; n < numbers.len; n++)
		assert_int_equal(numbers.at[n], n < 1000 ? n : 0);
	op_vec_free(&numbers);
}

TEST(buffer_stays_failed)
{
	op_auto_buf struct op_buf buf = { 0 };

	op_buf_printf(&buf, "%d", 42);
	assert_string_equal(op_buf_text(&buf), "42");
	assert_null(op_buf_reserve(&buf, SIZE_MAX));
	op_buf_put(&buf, "x", 1);
	assert_true(buf.failed);
	assert_int_equal(buf.len, 2);
}

TEST(varints_round_trip_and_every_prefix_fails)
{
	for (int n = 0; n < 2000; n++) {
		op_auto_buf struct op_buf buf = { 0 };
		uint64_t value = n ? any_number() : UINT64_MAX;

		op_buf_varint(&buf, value);
		for (size_t size = 0; size <= buf.len; size++) {
			struct op_cursor in = op_cursor_over(buf.data, size);

			assert_int_equal(op_cursor_varint(&in), size == buf.len ? value : 0);
			assert_int_equal(in.failed, size < buf.len);
			assert_int_equal(in.left, 0);
		}
	}
}

TEST(cursor_refuses_what_does_not_fit)
{
	struct op_cursor in = op_cursor_over("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", 10);

	assert_true(op_cursor_varint(&in) == 0 && in.failed);
	in = op_cursor_over("\x01\x02\x03", 3);
	assert_int_equal(op_cursor_u16(&in), 0x201);
	assert_true(op_cursor_u16(&in) == 0 && in.failed);
	in = op_cursor_over("ab\0cd", 5);
	assert_string_equal(op_cursor_string(&in), "ab");
	assert_true(!*op_cursor_string(&in) && in.failed);
	in = op_cursor_over("ab", 2);
	assert_true(op_cursor_part(&in, UINT64_MAX).failed);
}

TEST(numbers_are_parsed_strictly)
{
	const char *bad[] = { "",   "0x",    "-1",
			      "+1", " 1",    "1 ",
			      "1k", "0x0x1", "18446744073709551616" };
	uint64_t value;

	for (size_t i = 0; i < OP_COUNT(bad); i++)
		assert_false(op_parse_number(bad[i], UINT64_MAX, &value));
	assert_true(op_parse_number("010", 10, &value) && value == 10);
	assert_true(op_parse_number("0XfF", 255, &value) && value == 255);
	assert_false(op_parse_number("256", 255, &value));
}

TEST(paths_are_normalized)
{
	char cases[][2][20] = {
		{ "/", "/" },
		{ "//a//b/", "/a/b" },
		{ "/a/./b/../c", "/a/c" },
		{ "/../a", "/a" },
		{ "a/../../b", "../b" },
		{ "../../a/..", "../.." },
		{ "./a", "a" },
		{ "/a/..", "/" },
		{ "a/..", "" },
		{ ".../..a", ".../..a" },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		op_normalize_path(cases[i][0]);
		assert_string_equal(cases[i][0], cases[i][1]);
	}
}

static void assert_printed(const char *name, const char *expected)
{
	char text[200] = "";
	op_auto_fclose FILE *out = fmemopen(text, sizeof(text), "w");

	assert_int_equal(op_print_name(out, name), strlen(expected));
	fflush(out);
	assert_string_equal(text, expected);
}

TEST(names_cannot_steer_a_terminal)
{
	const char override[] = { '\xe2', '\x80', '\xae', 0 }; /* right to left */

	assert_printed("caf\xc3\xa9 \xf0\x9f\x94\xa5", "caf\xc3\xa9 \xf0\x9f\x94\xa5");
	assert_printed("a\033[2J\n\x7f", "a\\x1b[2J\\x0a\\x7f");
	assert_printed("\xc2\x9b", "\\xc2\\x9b");	   /* a C1 control */
	assert_printed("\xc0\xaf", "\\xc0\\xaf");	   /* overlong */
	assert_printed("\xed\xa0\x80", "\\xed\\xa0\\x80"); /* a surrogate */
	assert_printed("x\xe2\x82", "x\\xe2\\x82");	   /* cut short */
	assert_printed(override, "\\xe2\\x80\\xae");
}

TEST(lists_split_sort_and_join)
{
	op_auto_list struct op_list list = { 0 };
	char text[100];

	assert_string_equal(op_list_join(&list, text, sizeof(text)), "(none)");
	require(!op_list_split(&list, ",cpu10,a\\,b,,cpu9,cpu10,"));
	op_list_sort(&list);
	assert_true(op_list_has(&list, "a,b") && !op_list_has(&list, "a"));
	assert_string_equal(op_list_join(&list, text, sizeof(text)), "a,b, cpu9, cpu10");
	assert_string_equal(op_list_join(&list, text, 40), "a,b and 2 more");
	assert_string_equal(op_list_join(&list, text, 30), "(3, too long to list)");
}

TEST(cpu_lists_are_parsed)
{
	const char *bad[] = { "3-1", "1-", "-1", "a", "0-8192", "1-2-3" };
	struct op_cpus cpus = { 0 };
	struct op_error error;

	for (size_t i = 0; i < OP_COUNT(bad); i++)
		assert_int_equal(op_cpus_parse(&cpus, bad[i], &error), -1);
	require(!op_cpus_parse(&cpus, "0-2,8", &error) && cpus.len == 4);
	assert_memory_equal(cpus.at, ((uint32_t[]){ 0, 1, 2, 8 }), 4 * sizeof(uint32_t));
	op_vec_free(&cpus);
}

TEST(a_mistyped_keyword_lists_the_real_ones)
{
	const struct op_keyword words[] = { { "lib", 1 }, { "cpu", 4 }, { NULL, 0 } };
	struct op_error error;
	unsigned bits;

	assert_true(!op_cli_keywords("-s", "cpu,lib", words, &bits, &error) && bits == 5);
	assert_int_equal(op_cli_keywords("-s", "lib,cpus", words, &bits, &error), -1);
	assert_string_equal(error.message, "-s does not know \"cpus\"; it takes lib, cpu");
}

TEST(only_regular_files_within_the_limit_are_read)
{
	op_auto_buf struct op_buf contents = { 0 };

	put_text("file", "12345");
	require(!mkfifo("fifo", 0600) && !symlink("file", "link"));
	assert_true(op_open_regular(AT_FDCWD, "fifo", 0, NULL) < 0 && errno == EINVAL);
	assert_true(op_open_regular(AT_FDCWD, "link", O_NOFOLLOW, NULL) < 0 && errno == EINVAL);
	assert_true(op_read_file(AT_FDCWD, "link", 4, &contents) && errno == EFBIG);
	assert_true(!op_read_file(AT_FDCWD, "link", 5, &contents) && contents.len == 5);
}

TEST(replacing_a_link_spares_its_target)
{
	require(!op_make_dirs("a//b/", 0755) && !symlink("../../target", "a/b/file"));
	put_text("target", "old");
	require(!op_replace_file(AT_FDCWD, "a/b/file", "new", 3, 0644));
	assert_true(file_holds("a/b/file", "new") && file_holds("target", "old"));
}

/* As with the inodes and paths of files in neighbouring directories. */
TEST(a_key_and_a_text_do_not_cancel)
{
	op_auto_map struct op_map seen = { 0 };

	for (uint64_t inode = 0; inode < 32; inode++)
		for (char path[] = "/a/program"; path[1] <= 'z'; path[1]++)
			assert_non_null(op_map_put(&seen, op_hash_text(inode << 8, path)));
	assert_int_equal(seen.len, 32 * 26);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_key_and_a_text_do_not_cancel),
		IN_SCRATCH(map_agrees_with_an_array),
		IN_SCRATCH(pool_gives_equal_strings_one_copy_that_never_moves),
		IN_SCRATCH(vector_keeps_its_elements_and_refuses_absurd_sizes),
		IN_SCRATCH(buffer_stays_failed),
		IN_SCRATCH(varints_round_trip_and_every_prefix_fails),
		IN_SCRATCH(cursor_refuses_what_does_not_fit),
		IN_SCRATCH(numbers_are_parsed_strictly),
		IN_SCRATCH(paths_are_normalized),
		IN_SCRATCH(names_cannot_steer_a_terminal),
		IN_SCRATCH(lists_split_sort_and_join),
		IN_SCRATCH(cpu_lists_are_parsed),
		IN_SCRATCH(a_mistyped_keyword_lists_the_real_ones),
		IN_SCRATCH(only_regular_files_within_the_limit_are_read),
		IN_SCRATCH(replacing_a_link_spares_its_target),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
