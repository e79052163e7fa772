// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A timer on a whole CPU is simply jittered (jitter.h). A timer that follows threads is harder: a
 * new thread inherits a copy whose period can never be changed, and whose first tick comes a whole
 * period after its birth. That gives two wrong answers, and each has its cure here.
 *
 * A long-lived thread can keep step with the fixed period. So once a thread is busy on a CPU it
 * gets a jittered timer of its own there, and the inherited one's samples are ignored. That doubles
 * its interrupts, so it is done only at modest rates; faster timers rely on a period that is random
 * for each run.
 *
 * A short-lived thread loses the time after its last tick, half a period on average. So while a
 * command's threads are short, new ones are born with a shorter period, and their samples are
 * thinned at random to the rate that was asked for.
 */
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/source/perf.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

#define SHORTEST_ADOPTING_PERIOD (400 * OP_MICROSECOND)
#define SHORTEST_BIRTH_PERIOD (50 * OP_MICROSECOND)
#define WATCH_DELAY (25 * OP_MILLISECOND)
#define IDLE_DELAY (100 * OP_MILLISECOND)
#define LIFETIME_HALF_LIFE (200 * OP_MILLISECOND)
/* The share of CPU time that may fall after threads' last ticks. */
#define TOLERATED_TAIL 0.025

enum {
	BUSY_SAMPLES = 24,   /* a thread is busy with so many samples */
	BUSY_PERIODS = 1000, /* in this long; and idle again after as long without any */
	MAX_OVERSAMPLING = 5,
	MAX_ADOPTED = 512,
	FEWEST_EXITS = 12, /* lately; a few are no reason to burden a long-lived child */
};

static uint64_t mean_period(const struct perf_source *perf, uint32_t event)
{
	const struct op_event_spec *spec = &perf->config.events.at[event];

	return op_source_has_event(&perf->config, event) && op_event_is_timer(spec) ? spec->period
										    : 0;
}

/* Just short of the mean, so that thinning can make up the difference, and never a round number. */
static uint64_t usual_birth_period(struct perf_source *perf, uint64_t mean)
{
	uint64_t period = (uint64_t)((double)mean * op_random_between(&perf->random, 0.98, 0.995));

	return period < OP_MAX(perf->shortest_period, 10 * OP_MICROSECOND) ? mean : period;
}

void perf_timer_init(struct perf_source *perf)
{
	long max_rate = op_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);

	perf->shortest_period = max_rate > 0 ? OP_SECOND / (uint64_t)max_rate : 0;
	perf->busy_since = perf->lifetimes_aged = op_now();
	for (uint32_t event = 0; event < perf->config.events.len; event++)
		perf->lifetimes[event].period = usual_birth_period(perf, mean_period(perf, event));
}

unsigned perf_timer_sample(struct perf_source *perf, struct perf_stream *stream,
			   const struct op_record *record, uint64_t period)
{
	if (stream->role == PERF_JITTERED_TIMER) {
		/* exec gives a thread its process's ID, under which the inherited timer counts. */
		if (stream->tid > 0 && (uint32_t)stream->tid != record->tid) {
			stream->finished = true;
			return 0;
		}
		stream->last_sample = record->time;
		return op_jitter_sample(&stream->jitter);
	}

	uint64_t key = perf_place_key(record->tid, stream->buffer->cpu, stream->event);
	const struct perf_stream *own = op_map_pointer(&perf->jittered, key);
	uint64_t mean = mean_period(perf, stream->event);

	perf->lifetimes[stream->event].time += (double)period;
	perf->lifetimes[stream->event].ticked += (double)period;
	if (own && record->time >= own->opened)
		return 0;
	if (op_random_between(&perf->random, 0, (double)mean) >= (double)period)
		return 0;
	if (!own && mean >= SHORTEST_ADOPTING_PERIOD) {
		struct op_map_slot *busy = op_map_put(&perf->busy, key);

		if (busy && ++busy->number == BUSY_SAMPLES)
			(void)op_vec_push(&perf->to_adopt,
					  ((struct perf_adoption){ record->tid, stream }));
	}
	return 1;
}

void perf_timer_exit(struct perf_source *perf, uint32_t tid)
{
	perf->new_exits++;
	op_map_each(slot, &perf->jittered) {
		struct perf_stream *stream = slot->pointer;

		stream->finished |= (uint32_t)stream->tid == tid;
	}
}

static void restart(struct perf_source *perf, struct perf_stream *stream, uint64_t elapsed)
{
	uint64_t period = op_jitter_restart(&stream->jitter, elapsed, &perf->random);

	ioctl(stream->fd, PERF_EVENT_IOC_PERIOD, &period);
	stream->restart_count = stream->count;
}

/* Any failure just leaves the thread with its inherited timer. */
static void adopt(struct perf_source *perf, uint32_t tid, const struct perf_stream *inherited)
{
	uint64_t key = perf_place_key(tid, inherited->buffer->cpu, inherited->event);

	if (perf->jittered.len >= MAX_ADOPTED || op_map_find(&perf->jittered, key))
		return;
	struct perf_stream *stream = perf_stream_open(perf, PERF_JITTERED_TIMER, inherited->event,
						      (int)tid, inherited->buffer);
	struct op_map_slot *slot = stream ? op_map_put(&perf->jittered, key) : NULL;

	if (slot)
		restart(perf, stream, 0);
	if (slot && ioctl(stream->fd, PERF_EVENT_IOC_ENABLE, 0) == 0) {
		stream->opened = stream->last_sample = op_now();
		slot->pointer = stream;
	} else if (stream) {
		op_map_remove(&perf->jittered, key);
		perf_stream_close(perf, stream);
	}
}

static void release_idle(struct perf_source *perf, uint64_t now)
{
	uint64_t keys[MAX_ADOPTED];
	size_t count = 0;

	op_map_each(slot, &perf->jittered) {
		const struct perf_stream *stream = slot->pointer;

		if (stream->finished ||
		    now > stream->last_sample + BUSY_PERIODS * stream->jitter.mean)
			keys[count++] = slot->key;
	}
	while (count--) {
		perf_stream_close(perf, op_map_pointer(&perf->jittered, keys[count]));
		op_map_remove(&perf->jittered, keys[count]);
		op_map_remove(&perf->busy, keys[count]);
	}
}

static bool is_runnable(int tid)
{
	op_auto_close int proc = op_proc_open((uint32_t)tid);
	char line[128] = "";

	op_read_line(proc, "stat", line, sizeof(line));
	const char *name_end = strrchr(line, ')');

	return name_end && op_starts_with(name_end, ") R");
}

static bool has_hardly_paused(struct perf_stream *stream)
{
	uint64_t now = op_now(), run = stream->count - stream->look_count,
		 all = now - stream->looked;

	stream->look_count = stream->count;
	stream->looked = now;
	return run >= all - all / 8;
}

/*
 * No tick comes just after a restart. If that were done while a thread sleeps, the blind spot would
 * always fall on the start of its next burst of work.
 */
static bool is_at_work(struct perf_source *perf, struct perf_stream *stream)
{
	perf_stream_read(perf, stream);
	if (stream->tid < 0 && !perf->config.cgroup)
		return true;
	if (sched_getcpu() == (int)stream->buffer->cpu) /* the recorder has taken its place */
		return stream->tid < 0 ? has_hardly_paused(stream) : is_runnable(stream->tid);
	uint64_t before = stream->count;

	perf_stream_read(perf, stream);
	return stream->count > before;
}

static void restart_due(struct perf_source *perf, const struct op_map *streams)
{
	op_map_each(slot, streams) {
		struct perf_stream *stream = slot->pointer;

		if (stream->role == PERF_JITTERED_TIMER && op_jitter_due(&stream->jitter) &&
		    is_at_work(perf, stream))
			restart(perf, stream, stream->count - stream->restart_count);
	}
}

/* The recorder's own events never run, but every new thread copies its period from them. */
static void tune_birth_period(struct perf_source *perf, uint32_t event)
{
	struct perf_lifetimes *lifetimes = &perf->lifetimes[event];
	uint64_t mean = mean_period(perf, event), period = usual_birth_period(perf, mean);
	uint64_t shortest = OP_MAX(mean / MAX_OVERSAMPLING,
				   OP_MAX(SHORTEST_BIRTH_PERIOD, 2 * perf->shortest_period));

	if (lifetimes->exits >= FEWEST_EXITS) {
		double enough = fmax(2 * TOLERATED_TAIL * lifetimes->time / lifetimes->exits,
				     (double)shortest);

		/* Random, so that threads which all do the same are not all sampled at one age. */
		period = OP_MIN(period,
				(uint64_t)(enough * op_random_between(&perf->random, 1, 1.3)));
	}
	if (!perf->new_exits && period < lifetimes->period * 2)
		return;
	lifetimes->period = period;
	op_map_each(slot, &perf->streams) {
		const struct perf_stream *stream = slot->pointer;

		if (stream->role == PERF_INHERITED_TIMER && stream->event == event)
			ioctl(stream->fd, PERF_EVENT_IOC_PERIOD, &period);
	}
}

static void follow_lifetimes(struct perf_source *perf, uint32_t event, uint64_t now)
{
	struct perf_lifetimes *lifetimes = &perf->lifetimes[event];
	double fading = exp2(-(double)(now - perf->lifetimes_aged) / LIFETIME_HALF_LIFE);
	double tails = (double)perf->new_exits * (double)lifetimes->period / 2;

	lifetimes->exits = lifetimes->exits * fading + (double)perf->new_exits;
	lifetimes->time = lifetimes->time * fading + tails;
	lifetimes->tails += tails;
	if (perf->config.scope == OP_SCOPE_COMMAND)
		tune_birth_period(perf, event);
}

int perf_timer_finish(struct perf_source *perf, struct op_queue *queue, struct op_error *error)
{
	struct op_record record = { .time = op_now(),
				    .type = OP_RECORD_LOSS,
				    .loss.cause = OP_LOSS_BETWEEN_TICKS };

	for (uint32_t event = 0; event < perf->config.events.len; event++) {
		const struct perf_lifetimes *lifetimes = &perf->lifetimes[event];
		/* The timers' own counts bound it; they also hold time in code that is excluded. */
		double unticked = -lifetimes->ticked;

		op_map_each(slot, &perf->streams) {
			const struct perf_stream *stream = slot->pointer;

			if (stream->role == PERF_INHERITED_TIMER && stream->event == event)
				unticked += (double)stream->count;
		}
		if (unticked > 0)
			record.loss.count += (uint64_t)(fmin(unticked, lifetimes->tails) /
							(double)mean_period(perf, event));
	}
	return op_queue_push(queue, &record, error);
}

/* The shortest mean period of any timer, or 0 if there is none. */
static uint64_t fastest_timer(const struct perf_source *perf)
{
	uint64_t fastest = 0;

	for (uint32_t event = 0; event < perf->config.events.len; event++) {
		uint64_t mean = mean_period(perf, event);

		if (mean && (!fastest || mean < fastest))
			fastest = mean;
	}
	return fastest;
}

void perf_timer_maintain(struct perf_source *perf, bool tick)
{
	bool machine = perf->config.scope == OP_SCOPE_MACHINE;
	uint64_t now = op_now();

	if (!machine) {
		for (uint32_t event = 0; event < perf->config.events.len; event++)
			if (mean_period(perf, event))
				follow_lifetimes(perf, event, now);
		perf->lifetimes_aged = now;
		perf->new_exits = 0;

		release_idle(perf, now);
		op_vec_each(adoption, &perf->to_adopt)
			adopt(perf, adoption->tid, adoption->inherited);
		perf->to_adopt.len = 0;
		if (now - perf->busy_since > BUSY_PERIODS * fastest_timer(perf)) {
			op_map_free(&perf->busy);
			perf->busy_since = now;
		}
	}
	/* Only at our own random moments: a full ring's wake-up would depend on the program. */
	if (tick)
		restart_due(perf, machine ? &perf->streams : &perf->jittered);
}

uint64_t perf_timer_delay(struct perf_source *perf)
{
	uint64_t fastest = fastest_timer(perf);

	if (fastest && (perf->config.scope == OP_SCOPE_MACHINE || perf->jittered.len))
		return op_jitter_delay(fastest, &perf->random);
	return perf->busy.len ? WATCH_DELAY : IDLE_DELAY;
}
