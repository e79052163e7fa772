// SPDX-License-Identifier: GPL-2.0-or-later
/* The readers of perf maps and jitdumps, and the search among the functions that they name. */
#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/jit/scan.h"
#include "pp/model/jit.h"
#include "tests/unit/harness.h"

/* Writes "ADDRESS+SIZE@STAMP NAME;" for each entry, and returns the last step. */
static enum op_jit_step scan_all(const struct op_buf *file, bool dump, bool finished,
				 struct op_buf *found)
{
	static struct op_jit_scan scan;
	op_auto_close int fd = memfd_create("log", 0);
	struct op_jit_entry entry;
	enum op_jit_step step;

	assert_int_equal(op_write_all(fd, file->data, file->len), 0);
	scan = (struct op_jit_scan){
		.fd = fd, .size = file->len, .dump = dump, .finished = finished
	};
	found->len = 0;
	for (size_t steps = 0; (step = op_jit_scan_next(&scan, &entry)) < OP_JIT_END; steps++) {
		assert_true(steps <= 2 * file->len);
		if (step != OP_JIT_ENTRY)
			continue;
		assert_true(strlen(entry.name) <= OP_MAX_JIT_NAME);
		op_buf_printf(found, "%lx+%lx@%lu %.20s;", entry.address, entry.size, entry.stamp,
			      entry.name);
	}
	op_jit_scan_free(&scan);
	return step;
}

TEST(maps_are_read_as_runtimes_write_them)
{
	op_auto_buf struct op_buf file = { 0 }, found = { 0 };

	op_buf_printf(&file, "10 2 JS:*a b\n0x00A0\t0X1f  java\r\n\nno entry\n1 2\n1 -2 x\n"
			     "10000000000000000 1 wide\n");
	op_buf_printf(&file, "30 3 long%*s1 1 inside\n40 4 last", 3 * OP_JIT_WINDOW, "");
	assert_int_equal(scan_all(&file, false, false, &found), OP_JIT_TORN);
	assert_string_equal(op_buf_text(&found),
			    "10+2@0 JS:*a b;a0+1f@0 java;30+3@0 long                ;");
	assert_int_equal(scan_all(&file, false, true, &found), OP_JIT_END);
	assert_true(op_ends_with(op_buf_text(&found), ";40+4@0 last;"));
}

static void put_record(struct op_buf *file, uint32_t type, const uint64_t *fields, size_t count,
		       const char *tail)
{
	op_buf_le(file, type, 4);
	op_buf_le(file, 8 + 8 * count + strlen(tail) + 1, 4);
	op_buf_put(file, fields, 8 * count);
	op_buf_put(file, tail, strlen(tail) + 1);
}

static void write_dump(struct op_buf *file)
{
	op_buf_put(file, (uint32_t[]){ 0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0 }, 40);
	put_record(file, 2, (uint64_t[]){ 4, 0x10 }, 2, "lines");
	put_record(file, 0, (uint64_t[]){ 5, 0, 0x10, 0x10, 8, 77 }, 6, "one");
	put_record(file, 1, (uint64_t[]){ 6, 0, 0x20, 0x10, 0x20, 8, 77 }, 7, "");
	put_record(file, 1, (uint64_t[]){ 7, 0, 0x30, 0x40, 0x30, 8, 78 }, 7, "");
}

TEST(a_move_takes_the_name_of_its_load)
{
	op_auto_buf struct op_buf file = { 0 }, found = { 0 };

	write_dump(&file);
	assert_int_equal(scan_all(&file, true, true, &found), OP_JIT_END);
	assert_true(op_ends_with(op_buf_text(&found), "10+8@5 one;20+8@6 one;30+8@7 ;"));
	file.len--;
	assert_int_equal(scan_all(&file, true, true, &found), OP_JIT_TORN);
	assert_true(op_ends_with(op_buf_text(&found), "20+8@6 one;"));
	file.data[0]++;
	assert_int_equal(scan_all(&file, true, true, &found), OP_JIT_DAMAGED);
}

TEST(damaged_files_come_to_an_end)
{
	op_auto_buf struct op_buf found = { 0 };

	for (int round = 0; round < 3000; round++) {
		op_auto_buf struct op_buf file = { 0 };

		write_dump(&file);
		for (int i = 0; i < 4; i++)
			file.data[below(file.len)] = (uint8_t)below(round % 2 ? 3 : 256);
		scan_all(&file, round % 5, true, &found);
	}
}

static const struct op_jit_code *search_all(const struct op_catalog *catalog, uint64_t address,
					    uint64_t time, bool *disputed)
{
	const struct op_jit_code *best = NULL;

	*disputed = false;
	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_JIT_CODE); id++) {
		const struct op_jit_code *code = op_catalog_jit_code(catalog, id);

		if (code->process != 1 || address - code->address >= code->size ||
		    code->time > time)
			continue;
		*disputed |= best && strcmp(best->name, code->name) != 0;
		if (!best || code->time >= best->time)
			best = code;
	}
	*disputed &= best && !best->time;
	return best;
}

TEST(the_index_agrees_with_a_plain_search)
{
	static const char *const names[] = { "a", "b", "c" };
	OP_GUARD(op_catalog_free) struct op_catalog catalog = { 0 };
	OP_GUARD(pp_jit_free) struct pp_jit jit = { 0 };

	op_catalog_add(&catalog, OP_IMAGE, &(struct op_image){ OP_IMAGE_ANONYMOUS, .start = 100 });
	op_catalog_add(&catalog, OP_PROCESS, &(struct op_process){ .pid = 1 });
	op_catalog_add(&catalog, OP_PROCESS, &(struct op_process){ .pid = 2 });
	op_catalog_add(&catalog, OP_THREAD, &(struct op_thread){ .process = 1 });
	for (uint32_t i = 0; i < 300; i++) {
		struct op_jit_code code = { 1 + i % 2, below(5000), .order = i };

		code.size = below(200);
		code.time = i % 3 ? 0 : below(20);
		code.name = names[below(3)];
		op_catalog_add(&catalog, OP_JIT_CODE, &code);
	}
	assert_int_equal(pp_jit_index(&jit, &catalog), 0);
	for (uint64_t address = 100; address < 5300; address++) {
		struct op_sample sample = { .place.thread = 1, .time = address % 23 };
		uint64_t offset = address - 100;
		uint32_t image = 1;
		bool disputed;
		const struct op_jit_code *code =
			search_all(&catalog, address, sample.time, &disputed);

		assert_int_equal(pp_jit_locate(&jit, &catalog, &sample, &image, &offset), disputed);
		assert_int_equal(op_catalog_image(&catalog, image)->start,
				 code ? code->address : 100);
		assert_string_equal(op_catalog_image(&catalog, image)->identity,
				    code ? code->name : "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(maps_are_read_as_runtimes_write_them),
		cmocka_unit_test(a_move_takes_the_name_of_its_load),
		cmocka_unit_test(damaged_files_come_to_an_end),
		cmocka_unit_test(the_index_agrees_with_a_plain_search),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
