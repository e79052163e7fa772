// SPDX-License-Identifier: GPL-2.0-or-later
/* Known answers for the way from records to a session. */
#include "tests/unit/replay.h"

#include "libop/attribute/tasks.h"

#define KERNEL UINT64_C(0xffffffff9a000000)
#define HIDDEN "[kernel]"

static struct op_map_record *map(uint32_t pid, uint64_t start, uint64_t size, const char *path)
{
	struct op_record *record = next(OP_RECORD_MAP, pid, pid);

	record->map = (struct op_map_record){ .start = start, .size = size, .path = path };
	return &record->map;
}

static void exec(uint32_t pid, const char *path)
{
	op_copy_text(next(OP_RECORD_EXEC, pid, pid)->name, OP_COMM_SIZE, op_base_name(path));
	map(pid, 0x1000, 0x1000, path);
}

static void fork_of(uint32_t parent, uint32_t pid, uint32_t tid)
{
	struct op_record *record = next(OP_RECORD_FORK, pid, tid);

	record->parent.pid = record->parent.tid = parent;
}

TEST(fork_copies_mappings_and_exec_replaces_them)
{
	exec(1, "/a");
	map(1, 0x5000, 0x1000, "/lib")->offset = 0x300;
	fork_of(1, 2, 2);
	map(1, 0x5000, 0x1000, "/later");
	sample(2, 2, 0x5001, 1);
	sample(1, 1, 0x5001, 2);
	exec(2, "/b");
	sample(2, 2, 0x1001, 4);
	sample(2, 2, 0x5001, 8);
	sample(1, 1, 0x1001, 16);
	play();
	assert_int_equal(count_at("/a", "/lib", 0x301), 1);
	assert_int_equal(count_at("/a", "/later", 1), 2);
	assert_int_equal(count_at("/b", "/b", 1), 4);
	assert_int_equal(replay.reader.losses[OP_LOSS_NO_MAPPING], 8);
	assert_int_equal(count_at("/a", "/a", 1), 16);
}

TEST(a_reused_pid_is_another_process)
{
	exec(1, "/a");
	exec(2, "/b");
	fork_of(1, 7, 7);
	sample(7, 7, 0x1000, 1);
	next(OP_RECORD_EXIT, 7, 7);
	fork_of(2, 7, 7);
	replay.time += 5 * OP_SECOND; /* forgetting the first must not take the second along */
	sample(7, 7, 0x1000, 2);
	next(OP_RECORD_EXIT, 7, 7);
	fork_of(2, 7, 7);
	sample(7, 7, 0x1000, 4);
	play();
	assert_int_equal(count_at("/a", "/a", 0), 1);
	assert_int_equal(count_at("/b", "/b", 0), 6);
	assert_int_equal(op_catalog_count(&replay.reader.catalog, OP_PROCESS), 3);
}

TEST(threads_share_mappings_and_outlive_their_leader)
{
	exec(1, "/a");
	fork_of(1, 1, 5);
	map(1, 0x5000, 0x1000, "/lib");
	next(OP_RECORD_EXIT, 1, 1);
	replay.time += 5 * OP_SECOND;
	sample(1, 5, 0x5000, 1);
	op_copy_text(next(OP_RECORD_NAME, 1, 5)->name, OP_COMM_SIZE, "worker");
	sample(1, 5, 0x5000, 2);
	play();
	assert_int_equal(count_at("/a", "/lib", 0), 3);
	assert_string_equal(op_catalog_thread(&replay.reader.catalog, 1)->name, "a");
	assert_string_equal(op_catalog_thread(&replay.reader.catalog, 2)->name, "worker");
}

TEST(kernel_time_in_exec_and_exit_belongs_to_the_program)
{
	next(OP_RECORD_EXEC, 1, 1);
	sample(1, 1, KERNEL, 1);
	exec(1, "/a");
	next(OP_RECORD_EXIT, 1, 1);
	sample(1, 1, KERNEL, 2);
	sample(0, 0, KERNEL, 4);
	next(OP_RECORD_EXEC, 2, 2); /* one that never gets as far as its program */
	sample(2, 2, KERNEL, 8);
	play();
	assert_int_equal(count_at("/a", HIDDEN, 0), 3);
	assert_int_equal(count_at("", HIDDEN, 0), 12);
	assert_non_null(strstr(op_catalog_note(&replay.reader.catalog, 1)->text, "kptr_restrict"));
}

TEST(no_mapping_is_trusted_across_a_gap)
{
	exec(1, "/a");
	sample(1, 1, 0x1000, 1);
	next(OP_RECORD_GAP, 0, 0);
	sample(1, 1, 0x1000, 2);
	next(OP_RECORD_RESYNC, 0, 0);
	next(OP_RECORD_FOUND, 1, 1);
	map(1, 0x1000, 0x1000, "/b (deleted)");
	sample(1, 1, 0x1000, 4);
	play();
	assert_int_equal(count_at("/a", "/a", 0), 1);
	assert_int_equal(replay.reader.losses[OP_LOSS_HISTORY], 2);
	assert_int_equal(count_at("/b", "/b", 0), 4);
}

TEST(anonymous_memory_belongs_to_its_process)
{
	exec(1, "/a");
	map(1, 0x8000, 0x2000, "//anon")->offset = 0x8000;
	fork_of(1, 2, 2);
	sample(1, 1, 0x8010, 1);
	sample(2, 2, 0x8010, 2);
	play();
	assert_int_equal(count_at("/a", "anon", 0x10), 3);
	op_vec_each(row, &replay.samples) {
		const struct op_image *image =
			op_catalog_image(&replay.reader.catalog, row->place.image);

		assert_true(image->pid == row->count && image->start == 0x8000 &&
			    image->end == 0xa000);
	}
}

TEST(a_file_is_identified_only_if_it_is_the_one_that_was_mapped)
{
	char path[PATH_MAX + 8];
	struct stat status;

	snprintf(path, sizeof(path), "%s/code", scratch.path);
	put_text(path, "some code");
	require(!stat(path, &status));
	exec(1, "/a");
	map(1, 0x5000, 0x1000, path)->inode = status.st_ino;
	map(1, 0x6000, 0x1000, path)->inode = status.st_ino + 1;
	map(1, 0x7000, 0x1000, path)->inode = status.st_ino;
	sample(1, 1, 0x7000, 1); /* before the file was last written */
	replay.time = op_now() + OP_SECOND;
	sample(1, 1, 0x6000, 2);
	sample(1, 1, 0x5000, 3);
	play();
	assert_int_equal(replay.samples.len, 3);
	op_vec_each(row, &replay.samples)
		assert_int_equal(
			op_catalog_image(&replay.reader.catalog, row->place.image)->identity[0] !=
				0,
			row->count == 3);
}

TEST(the_image_filter_takes_programs_and_libraries)
{
	op_auto_list struct op_list images = { 0 };

	require(!op_list_split(&images, "/bin/a,libx*"));
	exec(1, "/bin/a");
	exec(2, "/bin/b");
	map(1, 0x5000, 0x1000, "/lib/liby.so");
	map(2, 0x5000, 0x1000, "/lib/libx.so");
	sample(1, 1, 0x5000, 1);
	sample(2, 2, 0x5000, 2);
	sample(2, 2, 0x1000, 4);
	end_recording(begin_recording((struct op_recorder_config){ .images = &images }));
	assert_int_equal(replay.reader.samples, 3);
	assert_int_equal(replay.reader.losses[OP_LOSS_FILTERED], 4);
}

TEST(stacks_are_stored_once_and_each_segment_stands_alone)
{
	static const uint64_t callers[] = { 0x2000, 0x9999 }; /* one just past its mapping's end */
	struct op_recorder *recorder =
		begin_recording((struct op_recorder_config){ .binned = true });
	op_auto_close int dir = open(".", O_RDONLY | O_DIRECTORY);
	struct op_error error;

	exec(1, "/a");
	for (int i = 0; i < 6; i++) {
		struct op_sample_record *taken = sample(1, 1, 0x1008, 1);

		taken->callers = callers;
		taken->depth = OP_COUNT(callers);
		taken->stack_end = OP_STACK_DEPTH;
		if (i == 2)
			require(!op_recorder_close(recorder, &error) &&
				!op_recorder_open(recorder, dir, &error));
	}
	end_recording(recorder);
	assert_true(replay.reader.segments == 2 && replay.samples.len == 2);
	assert_int_equal(count_at("/a", "/a", 8), 6);

	const struct op_catalog *catalog = &replay.reader.catalog;
	const struct op_stack *inner = op_catalog_stack(catalog, replay.samples.at[1].place.stack);
	const struct op_stack *outer = op_catalog_stack(catalog, inner->parent);

	assert_int_equal(op_catalog_count(catalog, OP_STACK), 3);
	assert_true(strcmp(path_of(inner->image), "/a") == 0 && inner->offset == 0x1000 &&
		    !outer->image);
	assert_int_equal(op_catalog_stack(catalog, outer->parent)->offset, OP_STACK_DEPTH);
}

TEST(frequent_dumps_do_not_keep_a_segment_growing)
{
	struct op_recorder *recorder = begin_recording((struct op_recorder_config){ 0 });
	struct op_error error;

	for (uint32_t pid = 1; pid < 40000; pid++) {
		replay.time = 0;
		sample(pid, pid, KERNEL, 1);
	}
	require(!op_recorder_dump(recorder, &error));
	end_recording(recorder);
	assert_true(replay.reader.segments == 2 && replay.reader.samples == 39999);
}

TEST(random_mappings_agree_with_a_table_of_bytes)
{
	enum {
		SIZE = 200
	};
	struct {
		const struct op_region *region;
		uint64_t offset;
	} model[SIZE] = { 0 };
	OP_GUARD(op_space_free) struct op_space space = { 0 };

	for (int round = 0; round < 3000; round++) {
		struct op_map_record record = { .start = below(SIZE - 40),
						.size = below(40),
						.path = "/x" };
		struct op_mapping mapping = { record.start, record.start + record.size, below(1000),
					      .region = op_region_create(&record) };

		require(mapping.region && !op_space_map(&space, &mapping));
		for (uint64_t at = mapping.start; at < mapping.end; at++) {
			model[at].region = mapping.region;
			model[at].offset = mapping.offset + at - mapping.start;
		}
		op_region_release(mapping.region);
		for (uint64_t at = 0; at < SIZE; at++) {
			const struct op_mapping *found = op_space_find(&space, at);

			require((found ? found->region : NULL) == model[at].region);
			require(!found || found->offset + at - found->start == model[at].offset);
		}
	}
}

static const enum op_record_type changes[] = { OP_RECORD_FORK, OP_RECORD_EXEC, OP_RECORD_NAME,
					       OP_RECORD_EXIT, OP_RECORD_FOUND };

TEST(every_sample_is_kept_or_counted_whatever_the_records)
{
	uint64_t taken = 0, lost = 0;

	for (int i = 0; i < 50000; i++) {
		uint32_t pid = (uint32_t)below(6), tid = below(2) ? pid : (uint32_t)below(9);
		uint64_t choice = below(100);

		replay.time += below(40) * OP_MILLISECOND;
		if (choice < 50)
			taken += sample(pid, tid, below(3) ? below(0x4000) : KERNEL, 1 + below(3))
					 ->count;
		else if (choice < 70)
			map(pid, below(0x4000), below(0x4000), below(2) ? "/x" : "[vdso]");
		else if (choice < 80)
			fork_of((uint32_t)below(6), pid, tid);
		else if (choice < 98)
			next(changes[below(OP_COUNT(changes))], pid, tid);
		else
			next(below(3) ? OP_RECORD_RESYNC : OP_RECORD_GAP, 0, 0);
	}
	play();
	for (int cause = 0; cause < OP_LOSSES; cause++)
		lost += replay.reader.losses[cause];
	assert_true(lost && replay.reader.samples > taken / 4);
	assert_int_equal(replay.reader.samples + lost, taken);
}

TEST(ended_processes_are_forgotten)
{
	OP_GUARD(op_tasks_free) struct op_tasks tasks = { 0 };

	for (uint32_t pid = 2; pid < 10000; pid++) {
		/* Its second thread calls exec, and so never ends under its own ID. */
		const struct op_record life[] = {
			{ .time = pid,
			  .type = OP_RECORD_FORK,
			  .pid = pid,
			  .tid = pid,
			  .parent = { 1, 1 } },
			{ .time = pid,
			  .type = OP_RECORD_FORK,
			  .pid = pid,
			  .tid = pid + 20000,
			  .parent = { pid, pid } },
			{ .time = pid, .type = OP_RECORD_EXEC, .pid = pid, .tid = pid },
			{ .time = pid, .type = OP_RECORD_EXIT, .pid = pid, .tid = pid },
		};

		for (size_t i = 0; i < OP_COUNT(life); i++)
			require(!op_tasks_apply(&tasks, &life[i]));
		op_tasks_expire(&tasks, pid);
	}
	assert_true(tasks.processes.len == 1 && tasks.threads.len == 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(fork_copies_mappings_and_exec_replaces_them),
		IN_SCRATCH(a_reused_pid_is_another_process),
		IN_SCRATCH(threads_share_mappings_and_outlive_their_leader),
		IN_SCRATCH(kernel_time_in_exec_and_exit_belongs_to_the_program),
		IN_SCRATCH(no_mapping_is_trusted_across_a_gap),
		IN_SCRATCH(anonymous_memory_belongs_to_its_process),
		IN_SCRATCH(a_file_is_identified_only_if_it_is_the_one_that_was_mapped),
		IN_SCRATCH(the_image_filter_takes_programs_and_libraries),
		IN_SCRATCH(stacks_are_stored_once_and_each_segment_stands_alone),
		IN_SCRATCH(frequent_dumps_do_not_keep_a_segment_growing),
		IN_SCRATCH(random_mappings_agree_with_a_table_of_bytes),
		IN_SCRATCH(every_sample_is_kept_or_counted_whatever_the_records),
		IN_SCRATCH(ended_processes_are_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
