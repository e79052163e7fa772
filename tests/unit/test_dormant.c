// SPDX-License-Identifier: GPL-2.0-or-later
/* Putting off a process's records must change nothing that a sample sees. */
#include "tests/unit/harness.h"

#include "libop/attribute/dormant.h"
#include "libop/base/clock.h"

#define LINGER (500 * OP_MILLISECOND)

enum {
	IDS = 200
};

struct machine {
	uint64_t time, next_sweep;
	uint32_t owner[IDS]; /* of each live thread; 0 for none */
	uint32_t latest;     /* it is the likeliest to act next */
	struct op_tasks eager, lazy;
	struct op_dormants dormants;
	size_t kept;
};

static void compare(struct machine *machine, const struct op_record *sample)
{
	const struct op_task *eager = op_tasks_get(&machine->eager, sample);
	const struct op_task *lazy = op_tasks_get(&machine->lazy, sample);
	const struct op_task_process *a = eager->process, *b = lazy->process;

	assert_string_equal(eager->name, lazy->name);
	assert_true(eager->ended == lazy->ended && a->loading == b->loading);
	assert_true(a->start_time == b->start_time && a->began == b->began);
	assert_int_equal(a->generation, b->generation);
	assert_int_equal(a->program ? a->program->time : 0, b->program ? b->program->time : 0);
	assert_int_equal(a->space.len, b->space.len);
	for (size_t i = 0; i < a->space.len; i++) {
		const struct op_mapping *left = &a->space.at[i], *right = &b->space.at[i];

		assert_true(left->start == right->start && left->end == right->end);
		assert_int_equal(left->region->time, right->region->time);
		assert_string_equal(left->region->path, right->region->path);
		assert_string_equal(left->region->build_id ?: "", right->region->build_id ?: "");
	}
}

static void feed(struct machine *machine, struct op_record record)
{
	record.time = machine->time += 1 + below(8 * OP_MILLISECOND);
	if (record.time >= machine->next_sweep) {
		machine->next_sweep = record.time + LINGER / 2;
		assert_false(op_dormants_expire(&machine->dormants, &machine->lazy,
						record.time - LINGER));
		op_tasks_expire(&machine->lazy, record.time - LINGER);
		op_tasks_expire(&machine->eager, record.time - LINGER);
	}
	int kept = op_dormants_take(&machine->dormants, &machine->lazy, &record);

	assert_in_range(kept, 0, 1);
	machine->kept += (size_t)kept;
	assert_false(op_tasks_apply(&machine->eager, &record));
	assert_false(!kept && op_tasks_apply(&machine->lazy, &record));
	if (record.type == OP_RECORD_SAMPLE)
		compare(machine, &record);
}

static bool is_taken(const struct machine *machine, uint32_t id)
{
	for (uint32_t tid = 0; tid < IDS; tid++)
		if (machine->owner[tid] == id)
			return true;
	return machine->owner[id];
}

static void fork_from(struct machine *machine, uint32_t tid, bool as_thread)
{
	uint32_t child = 1 + below(IDS - 1), pid = machine->owner[tid];

	if (is_taken(machine, child))
		return;
	machine->owner[child] = as_thread ? pid : child;
	machine->latest = child;
	feed(machine, (struct op_record){ 0, OP_RECORD_FORK, machine->owner[child], child,
					  .parent = { pid, tid } });
}

static void act(struct machine *machine)
{
	static const char *const paths[] = { "/a", "/lib/b", "//anon", "/jit-1.dump" };
	uint32_t tid = below(4) ? machine->latest : below(IDS);

	tid = machine->owner[tid] ? tid : 1;
	struct op_record record = { .pid = machine->owner[tid], .tid = tid };
	uint32_t choice = below(20);

	if (choice < 4) {
		fork_from(machine, tid, !choice && !below(3));
	} else if (choice < 11) {
		record.type = OP_RECORD_MAP;
		record.map = (struct op_map_record){ 0x1000UL * below(8), 0x1000UL * (1 + below(2)),
						     .path = paths[below(below(8) ? 3 : 4)],
						     .identity = below(2) ? "some ID" : NULL };
		feed(machine, record);
	} else if (choice < 15) {
		record.type = choice < 14 && tid == record.pid && tid > 1 ? OP_RECORD_EXEC
									  : OP_RECORD_NAME;
		for (uint32_t other = 0; record.type == OP_RECORD_EXEC && other < IDS; other++)
			if (other != tid && machine->owner[other] == tid)
				machine->owner[other] = 0;
		snprintf(record.name, sizeof(record.name), "%d", (int)below(1000));
		feed(machine, record);
	} else if (choice < 19 && tid > 1) {
		machine->owner[tid] = 0;
		feed(machine, (struct op_record){ 0, OP_RECORD_EXIT, record.pid, .tid = tid });
		if (!below(8))
			feed(machine, record);
	} else if (choice == 19) {
		feed(machine, record);
	}
}

static void machine_free(struct machine *machine)
{
	op_dormants_free(&machine->dormants);
	op_tasks_free(&machine->lazy);
	op_tasks_free(&machine->eager);
}

TEST(samples_see_the_same_processes)
{
	for (int round = 0; round < 20; round++) {
		struct machine machine = { OP_SECOND, .owner[1] = 1, .latest = 1 };

		feed(&machine, (struct op_record){ 0, OP_RECORD_FOUND, 1, .tid = 1 });
		for (int step = 0; step < 5000; step++)
			act(&machine);
		assert_true(machine.kept > 1000);
		assert_true(machine.dormants.all.len < 100 && machine.dormants.log.len < 50000);
		machine_free(&machine);
	}
}

TEST(a_short_process_is_never_built)
{
	struct machine machine = { OP_SECOND, .owner[1] = 1 };

	feed(&machine, (struct op_record){ 0, OP_RECORD_FOUND, 1, .tid = 1 });
	for (uint32_t pid = 2; pid < 1000; pid++) {
		feed(&machine,
		     (struct op_record){ 0, OP_RECORD_FORK, pid, pid, .parent = { 1, 1 } });
		feed(&machine, (struct op_record){ 0, OP_RECORD_EXEC, pid, .tid = pid });
		feed(&machine, (struct op_record){ 0, OP_RECORD_EXIT, pid, .tid = pid });
	}
	/* A sweep builds the one that is between its fork and its exec. */
	assert_true(machine.lazy.serial < machine.eager.serial / 10);
	machine_free(&machine);
}

int main(void)
{
	const struct CMUnitTest tests[] = { IN_SCRATCH(samples_see_the_same_processes),
					    IN_SCRATCH(a_short_process_is_never_built) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
