// SPDX-License-Identifier: GPL-2.0-or-later
/* Known answers for samples in a made-up kernel, and in code that comes and goes there. */
#include "tests/unit/replay.h"

#include "libop/base/clock.h"

#define KERNEL UINT64_C(0xffffffff9a000000)
#define MODULES UINT64_C(0xffffffffc0000000)
#define GENERATED UINT64_C(0xffffffffc0100000)
#define CORE "ffffffff9a000000 T _stext\nffffffff9a001000 T _etext\n"
#define HIDDEN "[kernel]"
#define OTHER "[other kernel code]"

static void list_modules(const char *list)
{
	static unsigned uevents;
	char number[16];

	snprintf(number, sizeof(number), "%u\n", ++uevents);
	put_text("sys/kernel/uevent_seqnum", number);
	put_text("proc/modules", list);
}

static void make_kernel(const char *kallsyms)
{
	static const uint8_t notes[] = { 4, 0, 0,   0,	 4,   0, 0, 0, 3, 0,
					 0, 0, 'G', 'N', 'U', 0, 1, 2, 3, 4 };

	require(!op_make_dirs("proc", 0755) && !op_make_dirs("sys/kernel", 0755));
	require(!setenv("XDG_CACHE_HOME", scratch.path, 1));
	put_file("sys/kernel/notes", notes, sizeof(notes));
	put_text("proc/kallsyms", kallsyms);
	list_modules("ext4 16384 1 - Live 0xffffffffc0000000\n");
}

static const char *name_at(const char *image, uint64_t offset)
{
	for (uint32_t id = op_catalog_count(&replay.reader.catalog, OP_SYMBOL); id; id--) {
		const struct op_symbol *symbol = op_catalog_symbol(&replay.reader.catalog, id);

		if (offset - symbol->offset < symbol->size &&
		    strcmp(path_of(symbol->image), image) == 0)
			return symbol->name;
	}
	return "";
}

TEST(kernel_and_module_samples_get_offsets_and_names)
{
	make_kernel("ffffffff9a000000 T _stext\n"
		    "ffffffff9a000100 T schedule\n"
		    "ffffffff9a000100 t alias\n"
		    "ffffffff9a000200 T unsampled\n"
		    "ffffffff9a001000 T _etext\n"
		    "ffffffffc0000080 t ext4_write\t[ext4]\n"
		    "ffffffffc0000040 t ext4_read\t[ext4]\n"
		    "ffffffffc0004000 t bpf_prog_1\t[bpf]\n");
	sample(0, 0, KERNEL + 0x1ff, 1);
	sample(0, 0, MODULES + 0x7f, 2);
	sample(0, 0, MODULES + 0x4001, 4);
	sample(0, 0, KERNEL + 0x1000, 8);
	play();
	assert_int_equal(count_at("", OP_KALLSYMS_PATH, 0x1ff), 1);
	assert_string_equal(name_at(OP_KALLSYMS_PATH, 0x1ff), "schedule");
	assert_int_equal(count_at("", "ext4", 0x7f), 2);
	assert_string_equal(name_at("ext4", 0x7f), "ext4_read");
	assert_int_equal(count_at("", OTHER, 0), 12);
	assert_int_equal(op_catalog_count(&replay.reader.catalog, OP_SYMBOL), 2);

	/* The same build at another address: only the cache can supply the name. */
	require(!remove("proc/kallsyms"));
	put_text("proc/kallsyms", "ffffffff9b000000 T _stext\n");
	sample(0, 0, KERNEL + 0x1000200, 1);
	play();
	assert_string_equal(name_at(OP_KALLSYMS_PATH, 0x200), "unsampled");

	/* A damaged cache is not believed. */
	op_auto_close int cache = open("oprism/kallsyms-2-build-id:01020304", O_WRONLY);

	require(pwrite(cache, "x", 1, 24) == 1);
	sample(0, 0, KERNEL + 0x1000200, 32);
	play();
	assert_int_equal(count_at("", HIDDEN, 0), 32);
}

TEST(hidden_addresses_give_one_bucket_unless_the_range_is_given)
{
	struct op_kernel_config range = { .no_names = true,
					  .start = KERNEL,
					  .end = KERNEL + 0x100 };

	make_kernel("0000000000000000 T _stext\n0000000000000000 T _etext\n");
	sample(0, 0, KERNEL + 0x10, 1);
	play();
	sample(0, 0, KERNEL + 0x10, 2);
	end_recording(begin_recording((struct op_recorder_config){ .kernel = range }));
	assert_int_equal(count_at("", HIDDEN, 0), 1);
	assert_int_equal(count_at("", OP_NO_VMLINUX_PATH, 0x10), 2);
}

/* Makes this the only module, at MODULES. */
static void load(const char *name)
{
	char text[256];

	snprintf(text, sizeof(text), CORE "ffffffffc0000000 t in_%s\t[%s]\n", name, name);
	put_text("proc/kallsyms", text);
	snprintf(text, sizeof(text), "%s 1048576 0 - Live 0xffffffffc0000000 (OE)\n", name);
	list_modules(text);
}

static void sample_now(uint64_t address, uint64_t count)
{
	replay.time = op_now() - OP_MILLISECOND;
	sample(0, 0, address, count);
}

static void look(struct op_recorder *recorder)
{
	struct op_error error;

	require(!op_recorder_dump(recorder, &error));
}

static struct op_recorder *begin_with(const char *module)
{
	make_kernel(CORE);
	load(module);
	return begin_recording((struct op_recorder_config){ 0 });
}

TEST(a_module_never_gets_the_samples_of_the_one_that_had_its_addresses)
{
	struct op_recorder *recorder = begin_with("first");

	sample_now(MODULES, 1);
	look(recorder);
	sample_now(MODULES, 2);
	load("second");
	sample_now(MODULES, 4);
	look(recorder);
	sample_now(MODULES, 8);
	end_recording(recorder);
	assert_int_equal(count_at("", "first", 0), 1);
	assert_int_equal(count_at("", OTHER, 0), 6);
	assert_int_equal(count_at("", "second", 0), 8);
	assert_string_equal(name_at("first", 0), "in_first");
	assert_string_equal(name_at("second", 0), "in_second");
	assert_int_equal(op_catalog_count(&replay.reader.catalog, OP_NOTE), 1);
}

TEST(a_module_that_came_back_unseen_is_not_trusted_in_between)
{
	require(!op_make_dirs("sys/module/first", 0755));
	struct op_recorder *recorder = begin_with("first");

	require(!rename("sys/module/first", "gone") && !mkdir("sys/module/first", 0755));
	sample_now(MODULES, 1);
	load("first");
	look(recorder);
	sample_now(MODULES, 2);
	end_recording(recorder);
	assert_int_equal(count_at("", OTHER, 0), 1);
	assert_int_equal(count_at("", "first", 0), 2);
}

TEST(a_module_that_went_before_its_names_were_read_keeps_its_samples)
{
	struct op_recorder *recorder = begin_with("first");

	sample_now(MODULES + 8, 1);
	struct op_record late = replay.script.at[--replay.script.len];

	look(recorder);
	load("second");
	require(!op_vec_push(&replay.script, late));
	end_recording(recorder);
	assert_int_equal(count_at("", "first", 8), 1);
	assert_string_equal(name_at("first", 8), "");
}

TEST(a_modules_data_does_not_stretch_its_last_function)
{
	struct op_recorder *recorder = begin_with("first");

	sample_now(MODULES + 2 * (uint64_t)getpagesize(), 1);
	end_recording(recorder);
	assert_int_equal(count_at("", OTHER, 0), 1);
}

static void change_code(enum op_record_type type, uint64_t at, uint64_t size, const char *name)
{
	next(type, 0, 0)->map =
		(struct op_map_record){ .start = GENERATED + at, .size = size, .path = name };
}

TEST(generated_code_has_the_name_of_its_time)
{
	make_kernel(CORE "ffffffffc0100000 t bpf_trampoline_2\t[bpf]\n"
			 "ffffffffc0101000 t ftrace_trampoline\t[__builtin__ftrace]\n"
			 "ffffffffc0103000 t bpf_trampoline_3\t[bpf]\n");
	sample(0, 0, GENERATED + 1, 1);
	change_code(OP_RECORD_CODE_REMOVED, 0, 64, "bpf_prog_older");
	sample(0, 0, GENERATED + 1, 2);
	change_code(OP_RECORD_CODE_ADDED, 0, 32, "bpf_prog_brief");
	sample(0, 0, GENERATED + 1, 4);
	sample(0, 0, GENERATED + 32, 8);
	change_code(OP_RECORD_CODE_REMOVED, 0, 32, "bpf_prog_brief");
	change_code(OP_RECORD_CODE_ADDED, 0, 256, "bpf_trampoline_2");
	sample(0, 0, GENERATED + 1, 16);
	sample(0, 0, GENERATED + 0x1fff, 32);
	sample(0, 0, GENERATED + 0x3000, 64);
	change_code(OP_RECORD_CODE_ADDED, 0x3000, 256, "bpf_trampoline_3");
	play();
	assert_int_equal(count_at("", "bpf_prog_older", 1), 1);
	assert_int_equal(count_at("", "bpf_prog_brief", 1), 4);
	assert_int_equal(count_at("", "bpf_trampoline_2", 1), 16);
	assert_int_equal(count_at("", "ftrace_trampoline", 0xfff), 32);
	assert_int_equal(count_at("", OTHER, 0), 2 + 8 + 64);
	assert_string_equal(name_at("bpf_prog_brief", 31), "bpf_prog_brief");
}

TEST(generated_code_is_listed_again_after_a_gap)
{
	struct op_recorder *recorder = begin_with("first");

	change_code(OP_RECORD_CODE_ADDED, 0, 64, "bpf_prog_stale");
	next(OP_RECORD_GAP, 0, 0);
	sample(0, 0, GENERATED, 1);
	next(OP_RECORD_RESYNC, 0, 0);
	look(recorder);
	put_text("proc/kallsyms", CORE "ffffffffc0100000 t bpf_trampoline_1\t[bpf]\n");
	sample_now(GENERATED, 2);
	end_recording(recorder);
	assert_int_equal(count_at("", OTHER, 0), 1);
	assert_int_equal(count_at("", "bpf_trampoline_1", 0), 2);
}

TEST(random_changes_of_generated_code_agree_with_a_table_of_bytes)
{
	static const char *const names[] = { "a", "b", "c", "d", "e", "f", "g", OTHER };
	enum {
		SIZE = 64,
		NONE = OP_COUNT(names) - 1
	};
	uint64_t expected[NONE + 1][SIZE] = { 0 };
	struct {
		uint64_t start, end, name;
	} model[SIZE] = { 0 };

	make_kernel(CORE);
	change_code(OP_RECORD_CODE_ADDED, 0, SIZE, "none of it is older");
	change_code(OP_RECORD_CODE_REMOVED, 0, SIZE, "none of it is older");
	for (int round = 0; round < 2000; round++) {
		uint64_t start = below(SIZE - 8), end = start + 1 + below(8), at = below(SIZE);
		uint64_t name = below(NONE);
		bool added = below(3);

		change_code(added ? OP_RECORD_CODE_ADDED : OP_RECORD_CODE_REMOVED, start,
			    end - start, names[name]);
		for (uint64_t i = 0; i < SIZE; i++) {
			if (model[i].start < end && start < model[i].end)
				model[i].end = 0;
			if (added && start <= i && i < end)
				model[i].start = start, model[i].end = end, model[i].name = name;
		}
		sample(0, 0, GENERATED + at, 1);
		(*(model[at].end ? &expected[model[at].name][at - model[at].start]
				 : expected[NONE]))++;
	}
	play();
	for (size_t name = 0; name <= NONE; name++)
		for (size_t offset = 0; offset < SIZE; offset++)
			assert_int_equal(count_at("", names[name], offset), expected[name][offset]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(kernel_and_module_samples_get_offsets_and_names),
		IN_SCRATCH(hidden_addresses_give_one_bucket_unless_the_range_is_given),
		IN_SCRATCH(a_module_never_gets_the_samples_of_the_one_that_had_its_addresses),
		IN_SCRATCH(a_module_that_came_back_unseen_is_not_trusted_in_between),
		IN_SCRATCH(a_module_that_went_before_its_names_were_read_keeps_its_samples),
		IN_SCRATCH(a_modules_data_does_not_stretch_its_last_function),
		IN_SCRATCH(generated_code_has_the_name_of_its_time),
		IN_SCRATCH(generated_code_is_listed_again_after_a_gap),
		IN_SCRATCH(random_changes_of_generated_code_agree_with_a_table_of_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
