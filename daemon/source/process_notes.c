// SPDX-License-Identifier: GPL-2.0-or-later
/* What reports are to say of the sampler's blind spots. It checks itself against the kernel. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "daemon/source/process_sampler.h"

/* What /proc's totals may be off by. */
#define ACCOUNTING_STEP (20 * OP_MILLISECOND)
/* The kernel splits time between user and system at its own ticks, at least this often. */
#define KERNEL_TICK (10 * OP_MILLISECOND)

enum {
	MAX_NOTES = 16, /* before the end */
	NOTABLE_LATE_TICKS = 10,
	NOTABLE_PERCENT = 5
};

void process_note(struct process_sampler *sampler, const char *format, ...)
{
	size_t before = sampler->notes.len;
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (before < MAX_NOTES && op_map_put(&sampler->notes, op_hash_text(0, text)) &&
	    sampler->notes.len > before)
		op_queue_push(&sampler->queue,
			      &(struct op_record){ .type = OP_RECORD_NOTE, .note = text },
			      &sampler->error);
}

static void state_unsampled(struct process_sampler *sampler, uint64_t total)
{
	uint64_t missing = total - OP_MIN(total, sampler->samples * sampler->period);
	double noise = 2 * sqrt((double)total * (double)sampler->period) + ACCOUNTING_STEP;

	if ((double)missing < noise || missing < total / 100 * NOTABLE_PERCENT)
		return;
	process_note(sampler,
		     "about %" PRIu64 " of %" PRIu64 " ms of CPU time (%" PRIu64
		     "%%) went unsampled. ptrace misses the end of a process, some short threads "
		     "on a busy machine, and what it may not trace. --backend=perf sees more.",
		     missing / OP_MILLISECOND, total / OP_MILLISECOND, missing / (total / 100));
}

static void state_lateness(struct process_sampler *sampler)
{
	if (sampler->clock.late_wakes < NOTABLE_LATE_TICKS ||
	    sampler->clock.late_wakes * 100 < sampler->clock.wakes * NOTABLE_PERCENT)
		return;
	process_note(sampler,
		     "the machine was busy, and %" PRIu64 "%% of the sampler's ticks came late. If "
		     "the program keeps step with a clock, its shares may be off. Leave a CPU "
		     "free, or use --backend=perf.",
		     sampler->clock.late_wakes * 100 / sampler->clock.wakes);
}

static void state_weights(struct process_sampler *sampler)
{
	if (sampler->samples > sampler->stops + sampler->stops / 4 + NOTABLE_LATE_TICKS)
		process_note(sampler,
			     "%" PRIu64 " stops stand for the %" PRIu64
			     " samples, so the shares are "
			     "less precise than that count suggests.",
			     sampler->stops, sampler->samples);
}

/* The sampler can keep to the CPU of only one thread at a time; see change_cpu(). */
static void state_skid(struct process_sampler *sampler, struct process_times times)
{
	double total = (double)(times.user + times.system);

	if (!sampler->samples || total < KERNEL_TICK)
		return;
	double at_calls = 100 * (double)sampler->samples_at_calls / (double)sampler->samples;
	double in_kernel = 100 * (double)times.system / total;
	double noise = 100 * sqrt(KERNEL_TICK / total + 1 / (double)sampler->stops);

	if (at_calls - in_kernel > fmax(noise, NOTABLE_PERCENT))
		process_note(sampler,
			     "%.0f%% of the samples lie at system calls, but the kernel took only "
			     "%.0f%% of the time: frequent calls draw the samples of the code "
			     "around them. `taskset -c 0 operf ...` avoids that, as does "
			     "--backend=perf.",
			     at_calls, in_kernel);
}

void process_state_doubts(struct process_sampler *sampler)
{
	struct process_times times = process_total_times(sampler);

	times.user -= OP_MIN(times.user, sampler->before.user);
	times.system -= OP_MIN(times.system, sampler->before.system);
	op_map_free(&sampler->notes);
	state_unsampled(sampler, OP_MAX(times.user + times.system, sampler->time_seen));
	state_lateness(sampler);
	state_weights(sampler);
	state_skid(sampler, times);
}
