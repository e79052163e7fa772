// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/buffers.h"

#include "libop/base/clock.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

enum {
	SAMPLE_SIZE = 48,
	TYPICAL_DEPTH = 32,
	TOP_FRAMES_SIZE = 1280, /* with the registers */
	SMALL_COPY_SIZE = 8192,
	SLOW_RATE = 128,
};

size_t op_buffer_round_up(size_t bytes)
{
	size_t size = (size_t)getpagesize();

	while (size < bytes && size < 1024 * MIB)
		size *= 2;
	return size;
}

size_t op_buffer_allowance(size_t cpus)
{
	return op_buffer_round_up(OP_MIN(OP_MAX(4 * MIB / cpus, 64 * KIB), 512 * KIB));
}

static bool takes_copies(const struct op_source_config *config)
{
	return config->stack_depth && config->unwind != OP_UNWIND_FP;
}

static size_t sample_size(const struct op_source_config *config)
{
	if (!config->stack_depth)
		return SAMPLE_SIZE;
	return SAMPLE_SIZE + 32 + 8 * OP_MIN(config->stack_depth, TYPICAL_DEPTH) +
	       (config->unwind == OP_UNWIND_COPY ? SMALL_COPY_SIZE
		: config->unwind == OP_UNWIND_FP ? TOP_FRAMES_SIZE
						 : 0);
}

/* A guess, except for timers. Events that can be sampled one by one are the kernel's own. */
static uint64_t samples_per_second(const struct op_event_spec *spec)
{
	uint64_t events = spec->type->in_nanoseconds	? OP_SECOND
			  : spec->type->min_period == 1 ? 100000
							: 4 * OP_SECOND;

	return events / spec->period + 1;
}

static uint64_t total_rate(const struct op_source_config *config)
{
	uint64_t rate = 0;

	for (size_t i = 0; i < config->events.len; i++)
		rate += op_source_has_event(config, i) ? samples_per_second(&config->events.at[i])
						       : 0;
	return rate;
}

bool op_buffer_fills_slowly(const struct op_source_config *config)
{
	return !config->wall && total_rate(config) <= SLOW_RATE;
}

size_t op_buffer_size(const struct op_source_config *config, size_t cpus)
{
	uint64_t asked = config->cpu_buffer_size ?: (config->buffer_size + cpus - 1) / cpus;
	uint64_t rate = total_rate(config);

	if (!rate)
		return op_buffer_round_up(0);
	if (asked) /* a ring must hold one deep stack at the least */
		return op_buffer_round_up(
			OP_MAX(asked * sample_size(config), config->stack_depth ? 32 * KIB : 0));
	if (config->stack_depth && config->unwind == OP_UNWIND_COPY) /* at best, 256 samples */
		return op_buffer_round_up(OP_MIN(OP_MAX(32 * MIB / cpus, MIB), 16 * MIB));
	if (takes_copies(config) && op_buffer_fills_slowly(config))
		return op_buffer_round_up(OP_MIN(OP_MAX(4 * MIB / cpus, 256 * KIB), MIB));
	if (takes_copies(config))
		return op_buffer_round_up(OP_MIN(OP_MAX(16 * MIB / cpus, MIB), 4 * MIB));
	return op_buffer_round_up(
		OP_MIN(OP_MAX(rate * sample_size(config), op_buffer_allowance(cpus)), 4 * MIB));
}

size_t op_buffer_watermark(const struct op_source_config *config, size_t size)
{
	size_t reserve = config->watershed * sample_size(config);

	if (reserve && reserve < size)
		return size - reserve;
	if (config->unwind == OP_UNWIND_BPF && op_buffer_fills_slowly(config))
		return size / 4;
	return takes_copies(config) ? OP_MIN(size / 8, MIB) : size / 2;
}
