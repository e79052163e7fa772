// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A wait is sampled as if the timer ticked on through it, from a random phase. So a wait that is
 * shorter than the period is sometimes one sample and sometimes none, and is right on average.
 *
 * The real timer misses ticks while a hypervisor has taken the CPU away, and the waits miss none.
 * So a running thread's samples are kept within a few periods of its time on the CPU.
 */
#include "libop/attribute/state.h"

enum {
	TIMER_NOISE = 4 /* the samples by which a jittered or thinned timer may be behind */
};

struct wait {
	struct op_task *task;
	enum op_state state;	 /* OP_STATE_RUNNING while there is only a stack for the next */
	struct op_record record; /* its time is that of the next tick */
	uint64_t *callers;
	uint64_t running_since; /* 0 unless it is known to be on a CPU */
	int64_t uncounted;	/* time on a CPU */
};

static void wait_free(struct wait *wait)
{
	op_task_release(wait->task);
	free(wait->callers);
	free(wait);
}

static uint64_t period_of(const struct op_attributor *attributor)
{
	return attributor->config.events[0].period;
}

static bool samples_kernel(const struct op_attributor *attributor)
{
	return attributor->config.events[0].flags & OP_EVENT_KERNEL;
}

static void forget_stack(struct wait *wait)
{
	wait->record.sample = (struct op_sample_record){ .stack_end = OP_STACK_UNSEEN };
}

static int keep_stack(struct wait *wait, const struct op_sample_record *sample)
{
	uint64_t *callers = realloc(wait->callers, (sample->depth + 1U) * sizeof(*callers));

	if (!callers)
		return -1;
	for (unsigned i = 0; i < sample->depth; i++)
		callers[i] = sample->callers[i];
	wait->record.sample = *sample;
	wait->record.sample.callers = wait->callers = callers;
	return 0;
}

static void add_time_on_cpu(struct wait *wait, uint64_t time, bool runs_on)
{
	if (wait->running_since && time > wait->running_since)
		wait->uncounted += (int64_t)(time - wait->running_since);
	wait->running_since = runs_on ? time : 0;
}

static void begin(struct op_attributor *attributor, struct wait *wait, enum op_state state,
		  uint64_t time)
{
	add_time_on_cpu(wait, time, false);
	wait->state = state;
	wait->record.time = time + op_random_next(&attributor->random) % period_of(attributor);
}

static uint64_t ticks_before(const struct op_attributor *attributor, const struct wait *wait,
			     uint64_t time)
{
	if (wait->state == OP_STATE_RUNNING || time <= wait->record.time)
		return 0;
	return (time - wait->record.time - 1) / period_of(attributor) + 1;
}

static int count(struct op_attributor *attributor, struct wait *wait, uint64_t time,
		 struct op_error *error)
{
	struct op_sample_record *sample = &wait->record.sample;

	sample->count = ticks_before(attributor, wait, time);
	sample->cpu = OP_NO_CPU;
	if (sample->count &&
	    attribute_sample(attributor, wait->task, &wait->record, wait->state, error))
		return -1;
	wait->record.time += sample->count * period_of(attributor);
	return 0;
}

/* The record of its end was lost, so how long it lasted is unknown. */
static void abandon(struct op_attributor *attributor, struct wait *wait, uint64_t time)
{
	uint64_t ticks = ticks_before(attributor, wait, time);

	if (ticks)
		op_writer_lose(attributor->writer, OP_LOSS_BUFFER, ticks,
			       time + attributor->clock_offset);
	if (wait->state != OP_STATE_RUNNING)
		forget_stack(wait);
	wait->state = OP_STATE_RUNNING;
}

static struct wait *wait_of(struct op_attributor *attributor, struct op_task *task)
{
	struct op_map_slot *slot = op_map_put(&attributor->waits, task->tid);
	struct wait *wait = slot ? slot->pointer ?: calloc(1, sizeof(*wait)) : NULL;

	if (!wait) {
		op_map_remove(&attributor->waits, task->tid);
		return NULL;
	}
	if (!wait->task)
		forget_stack(wait);
	op_task_hold(task);
	op_task_release(wait->task);
	wait->task = task;
	return slot->pointer = wait;
}

/* Time in a kernel that is not sampled must not be charged to the code that follows it. */
static int count_unsampled(struct op_attributor *attributor, struct wait *wait, uint64_t time,
			   struct op_error *error)
{
	int64_t period = (int64_t)period_of(attributor);
	struct op_record record = { time,
				    .sample = { .cpu = OP_NO_CPU, .stack_end = OP_STACK_UNSEEN } };

	if (samples_kernel(attributor) || wait->uncounted < 2 * TIMER_NOISE * period)
		return 0;
	record.sample.count = (uint64_t)(wait->uncounted / period - TIMER_NOISE);
	wait->uncounted -= (int64_t)record.sample.count * period;
	return attribute_sample(attributor, wait->task, &record, OP_STATE_RUNNING, error);
}

/* Within the noise the timer's own count stands, since only that is right for a short thread. */
static void weigh(const struct op_attributor *attributor, struct wait *wait,
		  struct op_record *record)
{
	int64_t period = (int64_t)period_of(attributor), count = (int64_t)record->sample.count;

	add_time_on_cpu(wait, record->time, true);
	int64_t behind = wait->uncounted / period - count;

	if (behind > TIMER_NOISE && samples_kernel(attributor))
		count += behind - TIMER_NOISE;
	else if (behind < -TIMER_NOISE)
		count--;
	record->sample.count = (uint64_t)count;
	wait->uncounted -= count * period;
}

int attribute_wait(struct op_attributor *attributor, struct op_task *task, struct op_record *record,
		   struct op_error *error)
{
	struct wait *wait = wait_of(attributor, task);

	if (!wait)
		return op_fail_memory(error);
	if (record->type == OP_RECORD_SAMPLE) {
		abandon(attributor, wait, record->time);
		weigh(attributor, wait, record);
		return count_unsampled(attributor, wait, record->time, error);
	}
	if (record->type == OP_RECORD_SWITCH && record->state == OP_STATE_RUNNING) {
		int result = count(attributor, wait, record->time, error);

		wait->state = OP_STATE_RUNNING;
		wait->running_since = record->time;
		forget_stack(wait);
		return result;
	}
	if (record->type == OP_RECORD_SWITCH || record->sample.kernel)
		abandon(attributor, wait, record->time);
	if (record->type == OP_RECORD_SWITCH) {
		begin(attributor, wait, record->state, record->time);
		return count_unsampled(attributor, wait, record->time, error);
	}
	/* A thread that is found blocked may have been so since before the recording. */
	if (!record->sample.kernel && wait->state == OP_STATE_RUNNING)
		begin(attributor, wait, OP_STATE_BLOCKED, record->time);
	else if (wait->state != OP_STATE_RUNNING && wait->record.sample.address)
		return 0;
	return keep_stack(wait, &record->sample) ? op_fail_memory(error) : 0;
}

int attribute_waits(struct op_attributor *attributor, uint64_t time, struct op_error *error)
{
	OP_VEC(struct wait *) over = { 0 };
	int result = 0;

	attributor->waits_counted = time;
	op_map_each(slot, &attributor->waits) {
		struct wait *wait = slot->pointer;
		const struct op_task *task = op_map_pointer(&attributor->tasks.threads, slot->key);

		if (!task || task->ended)
			(void)op_vec_push(&over, wait); /* or else the next time */
		else
			result = result ?: count(attributor, wait, time, error);
	}
	op_vec_each(wait, &over) {
		op_map_remove(&attributor->waits, (*wait)->task->tid);
		wait_free(*wait);
	}
	op_vec_free(&over);
	return result;
}

void attribute_doubt_waits(struct op_attributor *attributor)
{
	op_map_each(slot, &attributor->waits) {
		struct wait *wait = slot->pointer;

		wait->running_since = 0;
		wait->uncounted = 0;
	}
}

void attribute_forget_waits(struct op_attributor *attributor)
{
	op_map_each(slot, &attributor->waits)
		wait_free(slot->pointer);
	op_map_free(&attributor->waits);
}
