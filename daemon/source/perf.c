// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/perf.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#define PEEK_INTERVAL (5 * OP_MILLISECOND)

enum {
	/* With less room than this, a record may not have fitted. */
	LARGEST_CHANGE = PATH_MAX + 128,
	LARGEST_PLAIN_SAMPLE = 128,
	RECENT_SAMPLES = 1024,
};

static int set_alarm(struct perf_source *perf, struct op_error *error)
{
	uint64_t delay = perf_timer_delay(perf);
	struct itimerspec when = { .it_value =
					   op_timespec(perf_must_peek(perf) || perf->switched.len
							       ? OP_MIN(delay, PEEK_INTERVAL)
							       : delay) };

	if (timerfd_settime(perf->alarm, 0, &when, NULL))
		return op_fail_errno(error, "cannot set the recorder's timer");
	return 0;
}

/*
 * Drains a ring, and sets *lost to the records newly known to be dropped. The kernel announces them
 * only with the next record that fits, so a ring that was full has its events' counters read.
 */
static int drain(struct perf_source *perf, struct perf_buffer *buffer, size_t largest, bool *full,
		 uint64_t *lost, struct op_queue *queue, struct op_error *error)
{
	struct perf_decoder decoder = { perf, buffer, queue };
	uint64_t announced = buffer->lost_announced;
	size_t room = SIZE_MAX;

	if (buffer->ring.page &&
	    op_perf_ring_drain(&buffer->ring, perf_decode, &decoder, &room, error))
		return -1;
	*full = room < largest;
	if ((*full || buffer->lost_announced > announced) && perf->has_lost_counters) {
		op_map_each(slot, &perf->streams)
			if (((struct perf_stream *)slot->pointer)->buffer == buffer)
				perf_stream_read(perf, slot->pointer);
	}
	/* What the kernel announces includes the BPF program's records. */
	announced = perf->bpf.object ? 0 : buffer->lost_announced;
	*lost = OP_MAX(announced, buffer->lost_counted) - buffer->lost_reported;
	buffer->lost_reported += *lost;
	return 0;
}

/* No mapping can be trusted from the time `since` until a new snapshot. */
static int resynchronize(uint64_t since, struct op_queue *queue, struct op_error *error)
{
	struct op_record gap = { .type = OP_RECORD_GAP, .time = since };
	struct op_record resync = { .type = OP_RECORD_RESYNC, .time = op_now() };

	if (op_queue_push(queue, &gap, error) || op_queue_push(queue, &resync, error))
		return -1;
	/* Which processes descend from a profiled one is among the things that were missed. */
	return op_snapshot_machine(resync.time, queue, error);
}

static int collect_changes(struct perf_source *perf, struct op_queue *queue, struct op_error *error)
{
	uint64_t last_whole = UINT64_MAX; /* the time of the last record that fitted */

	op_vec_each(cpu, &perf->cpus) {
		uint64_t lost, before = cpu->changes.last_time;
		bool full;

		if (drain(perf, &cpu->changes, LARGEST_CHANGE, &full, &lost, queue, error))
			return -1;
		if (lost || (full && !perf->has_lost_counters))
			last_whole = OP_MIN(last_whole, full ? cpu->changes.last_time : before);
	}
	return last_whole == UINT64_MAX ? 0 : resynchronize(last_whole, queue, error);
}

/*
 * Events' counters of losses can grow although their ring had room: by a timer's overruns, or by
 * samples that a counter's driver discarded.
 */
static enum op_loss silent_cause(const struct perf_source *perf)
{
	for (size_t i = 0; i < perf->config.events.len; i++)
		if (op_source_has_event(&perf->config, i) &&
		    !op_event_is_timer(&perf->config.events.at[i]))
			return OP_LOSS_HARDWARE;
	return OP_LOSS_MISSED_TICKS;
}

static int collect_samples(struct perf_source *perf, struct perf_buffer *buffer,
			   struct op_queue *queue, struct op_error *error)
{
	size_t largest = LARGEST_PLAIN_SAMPLE + perf_largest_stack(perf);
	struct op_record record = { .type = OP_RECORD_LOSS };
	uint64_t lost;
	bool full;

	if (buffer->taken > RECENT_SAMPLES) {
		buffer->kept = buffer->kept * RECENT_SAMPLES / buffer->taken;
		buffer->taken = RECENT_SAMPLES;
	}
	uint64_t taken = buffer->taken, kept = buffer->kept, announced = buffer->lost_announced;

	if (drain(perf, buffer, largest, &full, &lost, queue, error))
		return -1;
	perf_allow_copies(perf, buffer);
	if (!lost)
		return 0;
	/* Timers tick more often than they count, and the dropped ticks were like the latest. */
	taken = full ? buffer->taken - taken : buffer->taken;
	kept = full ? buffer->kept - kept : buffer->kept;
	record.time = buffer->last_time;
	record.loss.count = kept ? (lost * kept + taken / 2) / taken : lost;
	record.loss.cause =
		full || buffer->lost_announced > announced ? OP_LOSS_BUFFER : silent_cause(perf);
	return op_queue_push(queue, &record, error);
}

static void forget_thread(struct perf_source *perf, uint32_t tid)
{
	perf_timer_exit(perf, tid);
	perf_parent_exited(perf, tid);
	if (!perf->overlapping)
		return;
	op_vec_each(cpu, &perf->cpus)
		for (uint32_t event = 0; event < perf->config.events.len; event++)
			op_map_remove(&perf->owners, perf_place_key(tid, cpu->samples.cpu, event));
}

static int perf_collect(struct op_source *source, struct op_queue *queue, struct op_error *error)
{
	struct perf_source *perf = (struct perf_source *)source;
	uint64_t expirations, unwatched_since = 0;
	bool tick = read(perf->alarm, &expirations, sizeof(expirations)) > 0;

	/* In this order, a thread that is seen to end has all of its samples read. */
	if (collect_changes(perf, queue, error))
		return -1;
	op_vec_each(cpu, &perf->cpus)
		if (collect_samples(perf, &cpu->samples, queue, error))
			return -1;
	if (perf_peek(perf, queue, error))
		return -1;
	op_vec_each(tid, &perf->exited)
		forget_thread(perf, *tid);
	perf->exited.len = 0;
	perf_timer_maintain(perf, tick);
	if (perf->follows_cpus && ((tick && perf_follow_cgroup(perf, error)) ||
				   perf_follow_cpus(perf, &unwatched_since, error)))
		return -1;
	if (unwatched_since && resynchronize(unwatched_since, queue, error))
		return -1;
	return tick ? set_alarm(perf, error) : 0;
}

int perf_switch_sampling(struct perf_source *perf, unsigned long request, struct op_error *error)
{
	op_map_each(slot, &perf->streams) {
		const struct perf_stream *stream = slot->pointer;

		if (perf_role_samples(stream->role) && ioctl(stream->fd, request, 0))
			return op_fail_errno(error, "cannot switch sampling on or off");
	}
	return 0;
}

static int perf_start(struct op_source *source, pid_t child, struct op_queue *queue,
		      struct op_error *error)
{
	struct perf_source *perf = (struct perf_source *)source;
	int result;

	/*
	 * With the time 0, these come before every change since the events were opened. Replaying
	 * a change that a snapshot already shows does no harm.
	 */
	if (perf->config.scope == OP_SCOPE_COMMAND) {
		/* Sampling begins a moment before the kernel announces the exec. */
		struct op_record exec = { .type = OP_RECORD_EXEC,
					  .pid = (uint32_t)child,
					  .tid = (uint32_t)child };

		perf_parent_pin(perf, (uint32_t)child);
		if (perf_open_probes(perf, child, error) || op_queue_push(queue, &exec, error))
			return -1;
		return set_alarm(perf, error);
	}
	perf->follows_cpus = perf->config.scope == OP_SCOPE_MACHINE;
	if (perf->config.scope == OP_SCOPE_PROCESS)
		result = op_snapshot_process((uint32_t)perf->config.pid, 0, queue, error)
				 ?: perf_find_sleepers(perf, error);
	else
		result = op_snapshot_machine(0, queue, error);
	if (result || perf_switch_sampling(perf, PERF_EVENT_IOC_ENABLE, error))
		return -1;
	return perf_peek(perf, queue, error) ?: set_alarm(perf, error);
}

static int perf_stop(struct op_source *source, struct op_queue *queue, struct op_error *error)
{
	struct perf_source *perf = (struct perf_source *)source;

	perf->follows_cpus = false;
	if (perf_switch_sampling(perf, PERF_EVENT_IOC_DISABLE, error))
		return -1;
	op_map_each(slot, &perf->streams)
		perf_stream_read(perf, slot->pointer);
	return perf_collect(source, queue, error) ?: perf_timer_finish(perf, queue, error);
}

static void perf_free(struct op_source *source)
{
	struct perf_source *perf = (struct perf_source *)source;

	op_map_each(slot, &perf->streams) {
		struct perf_stream *stream = slot->pointer;

		op_close(&stream->fd);
		free(stream);
	}
	op_vec_each(cpu, &perf->cpus) {
		op_perf_ring_close(&cpu->samples.ring);
		op_perf_ring_close(&cpu->changes.ring);
		perf_forget_walked(&cpu->samples);
	}
	op_bpf_close(&perf->bpf);
	op_map_free(&perf->switched);
	op_close(&perf->cgroup.fd);
	op_close(&perf->alarm);
	op_close(&perf->base.fd);
	op_vec_free(&perf->cpus);
	op_vec_free(&perf->to_adopt);
	op_vec_free(&perf->exited);
	perf_parents_free(perf);
	op_map_free(&perf->streams);
	op_map_free(&perf->owners);
	op_map_free(&perf->busy);
	op_map_free(&perf->jittered);
	free(perf);
}

static const struct op_source_ops perf_ops = {
	.name = "perf_event",
	.start = perf_start,
	.collect = perf_collect,
	.stop = perf_stop,
	.free = perf_free,
};

struct op_source *op_perf_source_open(const struct op_source_config *config, struct op_error *error)
{
	struct perf_source *perf = calloc(1, sizeof(*perf));
	struct epoll_event interest = { .events = EPOLLIN };

	if (!perf) {
		(void)op_fail_memory(error);
		return NULL;
	}
	perf->base = (struct op_source){ .ops = &perf_ops, .fd = epoll_create1(EPOLL_CLOEXEC) };
	perf->config = *config;
	perf->cgroup.fd = -1;
	perf->config.stack_depth = OP_MIN(config->stack_depth, OP_MAX_STACK_DEPTH);
	perf->random.state = op_random_seed();
	/* A timerfd has no slack, which would pull the restarts towards other programs' timers. */
	perf->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	perf_timer_init(perf);
	if (perf->base.fd < 0 || perf->alarm < 0 ||
	    epoll_ctl(perf->base.fd, EPOLL_CTL_ADD, perf->alarm, &interest))
		op_error_set_errno(error, "cannot create the recorder's timer");
	else if (!perf_open_all(perf, error))
		return &perf->base;
	perf_free(&perf->base);
	return NULL;
}
