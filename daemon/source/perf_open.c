// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "daemon/source/perf.h"
#include "daemon/source/snapshot.h"
#include "libop/base/file.h"
#include "libop/base/machine.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Linux 6.0 added it, and older headers lack it. */
#define FORMAT_LOST (1U << 4)

enum {
	SAMPLE_SIZE = 40,
	TYPICAL_DEPTH = 32,
	MAX_ATTACH_PASSES = 8
};

static size_t round_up_to_ring(size_t bytes)
{
	size_t size = (size_t)getpagesize();

	while (size < bytes && size < 1024 * MIB)
		size *= 2;
	return size;
}

static size_t sample_size(const struct op_source_config *config)
{
	return SAMPLE_SIZE +
	       (config->stack_depth ? 32 + 8 * OP_MIN(config->stack_depth, TYPICAL_DEPTH) : 0);
}

/* A second of samples, and more where there are few CPUs to pay for. */
static size_t sample_ring_size(const struct op_source_config *config, size_t cpus)
{
	uint64_t asked = config->cpu_buffer_size ?: (config->buffer_size + cpus - 1) / cpus;
	uint64_t per_second = 0;

	if (asked) /* a ring must hold one deep stack at the least */
		return round_up_to_ring(
			OP_MAX(asked * sample_size(config), 16 * (size_t)config->stack_depth));
	for (size_t i = 0; i < config->events.len; i++) {
		const struct op_event_spec *spec = &config->events.at[i];
		uint64_t units = op_event_is_timer(spec)       ? OP_SECOND
				 : spec->type->min_period == 1 ? 100000
							       : 4 * OP_SECOND;

		per_second += units / spec->period;
	}
	size_t spare = OP_MIN(OP_MAX(4 * MIB / cpus, 64 * KIB), 512 * KIB);

	return round_up_to_ring(OP_MIN(OP_MAX(per_second * sample_size(config), spare), 4 * MIB));
}

static int open_buffer(struct perf_source *perf, struct perf_buffer *buffer, size_t size,
		       size_t watermark)
{
	struct epoll_event interest = { .events = EPOLLIN };

	if (op_perf_ring_open(&buffer->ring, buffer->cpu, size, watermark))
		return -1;
	return epoll_ctl(perf->base.fd, EPOLL_CTL_ADD, buffer->ring.fd, &interest);
}

static int try_rings(struct perf_source *perf, size_t samples, size_t changes)
{
	size_t reserve = perf->config.watershed * sample_size(&perf->config);
	size_t sample_mark = reserve && reserve < samples ? samples - reserve : samples / 2;
	/* A command that begins to start short processes must be noticed soon: see perf_timer.c. */
	size_t change_mark =
		OP_MIN(changes / 4, perf->config.scope == OP_SCOPE_COMMAND ? 4 * KIB : MIB);

	op_vec_each(cpu, &perf->cpus) {
		if (open_buffer(perf, &cpu->samples, samples, sample_mark) ||
		    open_buffer(perf, &cpu->changes, changes, change_mark))
			return -1;
	}
	return 0;
}

static int open_rings(struct perf_source *perf, struct op_error *error)
{
	size_t cpus = perf->cpus.len, smallest = round_up_to_ring(16 * KIB);
	size_t samples = sample_ring_size(&perf->config, cpus);
	size_t changes = round_up_to_ring(OP_MIN(OP_MAX(4 * MIB / cpus, 64 * KIB), 512 * KIB));
	const char *remedy = "raise `ulimit -l` or kernel.perf_event_mlock_kb";
	bool shrunk = false;

	if (perf->config.cpu_buffer_size || perf->config.buffer_size)
		changes = OP_MAX(changes, samples);

	for (; try_rings(perf, samples, changes); shrunk = true) {
		if (errno != ENOMEM)
			return op_perf_explain(error, "on this machine", false);
		op_vec_each(cpu, &perf->cpus) {
			op_perf_ring_close(&cpu->samples.ring);
			op_perf_ring_close(&cpu->changes.ring);
		}
		if (OP_MAX(samples, changes) <= smallest)
			return op_fail(
				error, ENOMEM,
				"cannot lock even %zu KiB of buffers for each CPU. End other "
				"profilers of this user, or %s.",
				(samples + changes) / KIB, remedy);
		*(samples > changes ? &samples : &changes) /= 2;
	}
	if (shrunk)
		op_warn("note: little memory may be locked, so the buffers were shrunk to %zu KiB "
			"for "
			"each CPU. If samples are lost, %s.",
			(samples + changes) / KIB, remedy);
	return 0;
}

static void describe_changes(const struct perf_source *perf, struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_DUMMY;
	attr->sample_type = PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	attr->exclude_kernel = attr->exclude_hv = 1;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	attr->build_id = perf->has_build_ids;
}

static void describe_samples(const struct perf_source *perf, const struct perf_stream *stream,
			     struct perf_event_attr *attr)
{
	const struct op_event_spec *spec = &perf->config.events.at[stream->event];

	op_event_fill_attr(spec, stream->buffer->cpu, attr);
	attr->inherit &= op_event_is_inheritable(spec);
	attr->sample_period = spec->period;
	attr->sample_type =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->exclude_kernel = attr->exclude_hv = !spec->kernel;
	attr->exclude_user = !spec->user;
	/* Only here: on other software events, asking for the period samples every occurrence. */
	if (stream->role == PERF_INHERITED_TIMER) {
		attr->sample_period = perf->lifetimes[stream->event].period;
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	}
	if (perf->config.stack_depth) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->sample_max_stack = (uint16_t)perf->kernel_stack_limit;
	}
}

static int open_event(struct perf_source *perf, const struct perf_stream *stream)
{
	bool adopting = stream->role == PERF_JITTERED_TIMER && stream->tid > 0;
	bool waits_for_exec = stream->tid == 0;

	for (;;) {
		struct perf_event_attr attr = {
			.read_format = perf->has_lost_counters ? FORMAT_LOST : 0,
			/* Changes are followed from before the snapshot of /proc. */
			.disabled = waits_for_exec || stream->role != PERF_CHANGES,
			.enable_on_exec = waits_for_exec,
			.inherit = stream->tid >= 0 && !adopting,
			.use_clockid = 1,
			.clockid = CLOCK_MONOTONIC,
		};

		if (stream->role == PERF_CHANGES)
			describe_changes(perf, &attr);
		else
			describe_samples(perf, stream, &attr);
		int fd = op_perf_open(&attr, stream->tid, (int)stream->buffer->cpu);

		/* The first event finds out what an older kernel lacks, newest feature first. */
		if (fd >= 0 || errno != EINVAL || perf->streams.len)
			return fd;
		if (perf->has_lost_counters)
			perf->has_lost_counters = false;
		else if (perf->has_build_ids)
			perf->has_build_ids = false;
		else
			return -1;
	}
}

struct perf_stream *perf_stream_open(struct perf_source *perf, enum perf_role role, uint32_t event,
				     int tid, struct perf_buffer *buffer)
{
	struct perf_stream stream = { .role = role, .event = event, .tid = tid, .buffer = buffer };
	op_auto_close int fd = open_event(perf, &stream);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->ring.fd) ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &stream.id))
		return NULL;
	if (role == PERF_JITTERED_TIMER)
		op_jitter_init(&stream.jitter, perf->config.events.at[event].period);

	struct perf_stream *copy = malloc(sizeof(*copy));
	struct op_map_slot *slot = copy ? op_map_put(&perf->streams, stream.id) : NULL;

	if (!slot) {
		free(copy);
		return NULL;
	}
	stream.fd = op_take_fd(&fd);
	*copy = stream;
	slot->pointer = copy;
	return copy;
}

void perf_stream_read(struct perf_source *perf, struct perf_stream *stream)
{
	uint64_t values[2] = { 0 };

	if (read(stream->fd, values, perf->has_lost_counters ? 16 : 8) <= 0)
		return;
	stream->count = values[0];
	stream->buffer->lost_counted += values[1] - stream->lost;
	stream->lost = values[1];
}

void perf_stream_close(struct perf_source *perf, struct perf_stream *stream)
{
	perf_stream_read(perf, stream);
	op_map_remove(&perf->streams, stream->id);
	op_close(&stream->fd);
	free(stream);
}

/* Opens every event on every CPU for one thread, or for all. -1 with errno. */
static int open_streams(struct perf_source *perf, int tid)
{
	op_vec_each(cpu, &perf->cpus) {
		if (!perf_stream_open(perf, PERF_CHANGES, 0, tid, &cpu->changes))
			return -1;
		for (uint32_t event = 0; event < perf->config.events.len; event++) {
			enum perf_role timer = tid < 0 ? PERF_JITTERED_TIMER : PERF_INHERITED_TIMER;
			const struct op_event_spec *spec = &perf->config.events.at[event];
			bool is_timer = op_event_is_timer(spec);
			struct perf_event_attr attr;

			if (!op_event_fill_attr(spec, cpu->samples.cpu, &attr))
				continue;
			if (!perf_stream_open(perf, is_timer ? timer : PERF_COUNTER, event, tid,
					      &cpu->samples))
				return -1;
		}
	}
	return 0;
}

/* Threads may start meanwhile, and those of a thread not yet reached inherit nothing. */
static int attach(struct perf_source *perf, struct op_error *error)
{
	op_auto_map struct op_map attached = { 0 };
	char what[32];

	snprintf(what, sizeof(what), "process %d", perf->config.pid);
	for (int pass = 0; pass < MAX_ATTACH_PASSES; pass++) {
		OP_GUARD(op_ids_free) struct op_ids tids = { 0 };
		size_t known = attached.len;

		op_list_threads((uint32_t)perf->config.pid, &tids);
		op_vec_each(tid, &tids) {
			if (op_map_find(&attached, *tid))
				continue;
			if (!op_map_put(&attached, *tid))
				return op_fail_memory(error);
			if (open_streams(perf, (int)*tid) && errno != ESRCH)
				return op_perf_explain(error, what, false);
		}
		if (attached.len == known)
			break;
		perf->overlapping = pass > 0;
	}
	op_map_each(slot, &attached)
		perf_parent_pin(perf, (uint32_t)slot->key);
	errno = ESRCH;
	return perf->streams.len ? 0 : op_perf_explain(error, what, false);
}

static int list_cpus(struct perf_source *perf, struct op_error *error)
{
	struct op_cpus online = { 0 };
	int result = op_cpus_online(&online, error);

	for (size_t i = 0; i < online.len && !result; i++) {
		struct perf_cpu cpu = { .samples.cpu = online.at[i], .changes.cpu = online.at[i] };

		if (op_vec_push(&perf->cpus, cpu))
			result = op_fail_memory(error);
	}
	op_vec_free(&online);
	if (!result && !perf->cpus.len)
		return op_fail(error, ENODEV, "/sys/devices/system/cpu/online lists no CPU");
	return result;
}

int perf_open_all(struct perf_source *perf, struct op_error *error)
{
	long max_stack =
		op_read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
	bool machine = perf->config.scope == OP_SCOPE_MACHINE;

	perf->has_lost_counters = true;
	/*
	 * A build ID from the kernel is right even if the file has gone by the time we look. But
	 * the kernel leaves its "has a build ID" flag on the record for the events served after
	 * ours, which for the whole machine would corrupt every other profiler's recording.
	 */
	perf->has_build_ids = !machine;
	/* The sampled address is one entry, and one more shows that the stack was cut. */
	perf->kernel_stack_limit = OP_MIN(perf->config.stack_depth + 2, (unsigned)max_stack);
	if (list_cpus(perf, error) || open_rings(perf, error))
		return -1;
	if (perf->config.scope == OP_SCOPE_PROCESS)
		return attach(perf, error);
	/* A command inherits the recorder's events, which stay off until its exec. */
	if (open_streams(perf, machine ? -1 : 0))
		return op_perf_explain(error, machine ? "the whole machine" : "the command",
				       machine);
	return 0;
}
