// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An event on a whole CPU dies when the CPU goes offline, as in a suspend, and says nothing. So
 * each CPU's event for changes also counts time, which shows whether it is alive. Events that
 * follow threads need none of this.
 */
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/source/perf.h"
#include "libop/base/machine.h"

#define CHECK_INTERVAL (75 * OP_MILLISECOND)

static bool is_alive(struct perf_source *perf, struct perf_stream *clock, uint64_t elapsed)
{
	uint64_t before = clock->count;

	perf_stream_read(perf, clock);
	if (clock->count - before + OP_MILLISECOND >= elapsed)
		return true;
	before = clock->count;
	perf_stream_read(perf, clock);
	return clock->count > before;
}

static struct perf_stream *find_stream(const struct perf_source *perf, const struct perf_cpu *cpu)
{
	op_map_each(slot, &perf->streams) {
		struct perf_stream *stream = slot->pointer;

		if (stream->buffer == &cpu->samples || stream->buffer == &cpu->changes)
			return stream;
	}
	return NULL;
}

static void close_cpu(struct perf_source *perf, struct perf_cpu *cpu)
{
	for (struct perf_stream *stream; (stream = find_stream(perf, cpu));)
		perf_stream_close(perf, stream);
	cpu->clock = NULL;
}

static int open_cpu(struct perf_source *perf, struct perf_cpu *cpu)
{
	if (perf_open_rings(perf, cpu) || perf_open_streams(perf, cpu, -1))
		return -1;
	op_map_each(slot, &perf->streams) {
		const struct perf_stream *stream = slot->pointer;

		if (stream->buffer == &cpu->samples && ioctl(stream->fd, PERF_EVENT_IOC_ENABLE, 0))
			return -1;
	}
	return 0;
}

int perf_follow_cpus(struct perf_source *perf, uint64_t *unwatched_since, struct op_error *error)
{
	OP_GUARD(op_cpus_free) struct op_cpus online = { 0 };
	uint64_t now = op_now(), last = perf->cpus_checked;

	if (now - last < CHECK_INTERVAL)
		return 0;
	perf->cpus_checked = now;
	bool all_watched = true;

	op_vec_each(cpu, &perf->cpus) {
		if (cpu->clock && !is_alive(perf, cpu->clock, now - last))
			close_cpu(perf, cpu);
		all_watched &= cpu->clock != NULL;
	}
	if (all_watched)
		return 0;
	if (op_cpus_online(&online, error))
		return -1;
	op_vec_each(number, &online) {
		struct perf_cpu *cpu = *number < perf->cpus.len ? &perf->cpus.at[*number] : NULL;

		if (!cpu || cpu->clock)
			continue;
		if (!open_cpu(perf, cpu)) {
			*unwatched_since = last;
			continue;
		}
		int code = errno;

		close_cpu(perf, cpu);
		/* It is still on its way up, or already on its way down. */
		if (code != ENODEV && code != ENXIO)
			return op_fail(error, code,
				       "cannot sample CPU %u, which has come online: %s", *number,
				       strerror(code));
	}
	return 0;
}
