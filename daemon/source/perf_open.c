// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "daemon/source/buffers.h"
#include "daemon/source/perf.h"
#include "daemon/source/snapshot.h"
#include "libop/base/file.h"
#include "libop/base/machine.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Linux 6.0 added it, and older headers lack it. */
#define FORMAT_LOST (1U << 4)

enum {
	MAX_ATTACH_PASSES = 8
};

static int open_buffer(struct perf_source *perf, struct perf_buffer *buffer, size_t size,
		       size_t watermark)
{
	struct epoll_event interest = { .events = EPOLLIN };

	if (op_perf_ring_open(&buffer->ring, buffer->cpu, size, watermark))
		return -1;
	return epoll_ctl(perf->base.fd, EPOLL_CTL_ADD, buffer->ring.fd, &interest);
}

int perf_open_rings(struct perf_source *perf, struct perf_cpu *cpu)
{
	size_t sample_mark = op_buffer_watermark(&perf->config, perf->samples_size);
	/* A command that begins to start short processes must be noticed soon: see perf_timer.c. */
	size_t change_mark = OP_MIN(perf->changes_size / 4,
				    perf->config.scope == OP_SCOPE_COMMAND ? 4 * KIB : MIB);

	if (!cpu->samples.ring.page &&
	    open_buffer(perf, &cpu->samples, perf->samples_size, sample_mark))
		return -1;
	return cpu->changes.ring.page
		       ? 0
		       : open_buffer(perf, &cpu->changes, perf->changes_size, change_mark);
}

static int try_rings(struct perf_source *perf, const struct op_cpus *numbers)
{
	op_vec_each(number, numbers)
		if (perf_open_rings(perf, &perf->cpus.at[*number]))
			return -1;
	return 0;
}

static int open_all_rings(struct perf_source *perf, const struct op_cpus *numbers,
			  struct op_error *error)
{
	const char *remedy = "raise `ulimit -l` or kernel.perf_event_mlock_kb";
	size_t *samples = &perf->samples_size, *changes = &perf->changes_size;
	struct op_source_config whole = perf->config;
	bool shrunk = false;

	whole.left_out = whole.stack_depth = 0;
	*samples = op_buffer_size(&perf->config, numbers->len);
	*changes = op_buffer_allowance(numbers->len);
	if (whole.cpu_buffer_size || whole.buffer_size)
		*changes = OP_MAX(*changes, op_buffer_size(&whole, numbers->len));

	for (; try_rings(perf, numbers); shrunk = true) {
		if (errno != ENOMEM)
			return op_perf_explain(error, "on this machine", false);
		op_vec_each(cpu, &perf->cpus) {
			op_perf_ring_close(&cpu->samples.ring);
			op_perf_ring_close(&cpu->changes.ring);
		}
		if (OP_MAX(*samples, *changes) <= op_buffer_round_up(16 * KIB))
			return op_fail(error, ENOMEM,
				       "cannot lock even %zu KiB of buffers for each CPU. End "
				       "other profilers of this user, or %s.",
				       (*samples + *changes) / KIB, remedy);
		*(*samples > *changes ? samples : changes) /= 2;
	}
	/* Smaller rings for stacks only mean shorter copies, of which reports tell. */
	if (shrunk && (!perf->config.stack_depth || *samples < op_buffer_allowance(numbers->len)))
		op_warn("note: little memory may be locked, so the buffers were shrunk to "
			"%zu KiB for each CPU. If samples are lost, %s.",
			(*samples + *changes) / KIB, remedy);
	return 0;
}

static void describe_changes(const struct perf_source *perf, const struct perf_stream *stream,
			     struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_SOFTWARE;
	/* Neither takes samples; perf_hotplug.c reads the clock. */
	attr->config = perf->config.scope == OP_SCOPE_MACHINE ? PERF_COUNT_SW_CPU_CLOCK
							      : PERF_COUNT_SW_DUMMY;
	attr->sample_type = PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	attr->exclude_kernel = attr->exclude_hv = 1;
	attr->ksymbol = stream->tid < 0 && perf->base.reports_kernel_code;
	if (stream->role == PERF_KERNEL_CODE)
		return;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	attr->build_id = perf->has_build_ids;
	attr->cgroup = perf->has_cgroups;
}

static void describe_samples(const struct perf_source *perf, const struct perf_stream *stream,
			     struct perf_event_attr *attr)
{
	const struct op_event_spec *spec = &perf->config.events.at[stream->event];

	op_event_fill_attr(spec, stream->buffer->cpu, attr);
	attr->inherit &= op_event_is_inheritable(spec);
	attr->sample_period = spec->period;
	attr->sample_type = PERF_OUR_SAMPLE;
	attr->exclude_kernel = attr->exclude_hv = !spec->kernel;
	attr->exclude_user = !spec->user;
	if (stream->role == PERF_INHERITED_TIMER)
		attr->sample_period = perf->lifetimes[stream->event].period;
	/* Only here: on other software events, asking for the period samples every occurrence. */
	if (stream->role == PERF_INHERITED_TIMER || op_event_weighs_itself(spec))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void describe_output(const struct perf_stream *stream, struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_BPF_OUTPUT;
	attr->sample_period = 1;
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_RAW;
	attr->wakeup_events = stream->role == PERF_BPF_URGENT;
}

static void describe(const struct perf_source *perf, const struct perf_stream *stream,
		     struct perf_event_attr *attr)
{
	if (stream->role < PERF_COUNTER)
		describe_changes(perf, stream, attr);
	else if (stream->role < PERF_SWITCH_STACKS)
		describe_samples(perf, stream, attr);
	else if (stream->role <= PERF_SWITCHES)
		perf_describe_switches(stream, attr);
	else
		describe_output(stream, attr);
	/* Asking this of the first event finds out whether the kernel has it. */
	if (perf->has_cgroups && stream->role < PERF_SWITCHES)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	if (perf->config.stack_depth && perf_role_has_stacks(stream->role))
		perf_describe_stack(perf, stream, attr);
}

static int open_event(struct perf_source *perf, const struct perf_stream *stream)
{
	bool adopting = stream->role == PERF_JITTERED_TIMER && stream->tid > 0;
	bool waits_for_exec =
		perf->config.scope == OP_SCOPE_COMMAND && stream->tid >= 0 && !adopting;

	for (;;) {
		struct perf_event_attr attr = {
			.read_format = perf->has_lost_counters ? FORMAT_LOST : 0,
			/* Changes are followed from before the snapshot of /proc. */
			.disabled = waits_for_exec || perf_role_samples(stream->role),
			.enable_on_exec = waits_for_exec,
			.inherit = stream->tid >= 0 && !adopting,
			.use_clockid = 1,
			.clockid = CLOCK_MONOTONIC,
		};

		describe(perf, stream, &attr);
		int cpu = (int)stream->buffer->cpu;
		int fd = perf->config.cgroup && perf_role_samples(stream->role)
				 ? op_perf_open_cgroup(&attr, perf->cgroup.fd, cpu)
				 : op_perf_open(&attr, stream->tid, cpu);

		/* The first event finds out what an older kernel lacks, newest feature first. */
		if (fd >= 0 || errno != EINVAL || perf->streams.len)
			return fd;
		if (perf->has_lost_counters)
			perf->has_lost_counters = false;
		else if (perf->has_build_ids)
			perf->has_build_ids = false;
		else if (perf->has_cgroups)
			perf->has_cgroups = false;
		else if (attr.ksymbol)
			perf->base.reports_kernel_code = false;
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
	    ioctl(fd, PERF_EVENT_IOC_ID, &stream.id) || perf_attach_unwinder(perf, &stream, fd))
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
	if (stream->role < PERF_BPF_QUIET)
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

static int open_sampler(struct perf_source *perf, struct perf_cpu *cpu, uint32_t event, int tid)
{
	const struct op_event_spec *spec = &perf->config.events.at[event];
	enum perf_role timer = tid < 0 ? PERF_JITTERED_TIMER : PERF_INHERITED_TIMER;
	struct perf_event_attr attr;

	if (!op_source_has_event(&perf->config, event) ||
	    !op_event_fill_attr(spec, cpu->samples.cpu, &attr))
		return 0;
	return perf_stream_open(perf, op_event_is_timer(spec) ? timer : PERF_COUNTER, event, tid,
				&cpu->samples)
		       ? 0
		       : -1;
}

int perf_open_samplers(struct perf_source *perf, struct perf_cpu *cpu, int tid)
{
	if (perf->config.cgroup && perf->cgroup.fd < 0)
		return 0;
	for (uint32_t event = 0; event < perf->config.events.len; event++)
		if ((tid || op_event_is_inheritable(&perf->config.events.at[event])) &&
		    open_sampler(perf, cpu, event, tid))
			return perf_cgroup_has_gone(perf) ? 0 : -1;
	return 0;
}

int perf_open_streams(struct perf_source *perf, struct perf_cpu *cpu, int tid)
{
	struct perf_stream *changes = perf_stream_open(perf, PERF_CHANGES, 0, tid, &cpu->changes);

	if (!changes)
		return -1;
	cpu->clock = tid < 0 ? changes : NULL;
	if ((tid < 0 && perf_open_outputs(perf, cpu)) || perf_open_switches(perf, cpu, tid))
		return -1;
	return perf_open_samplers(perf, cpu, tid);
}

static int open_streams(struct perf_source *perf, int tid)
{
	op_vec_each(cpu, &perf->cpus)
		if (cpu->changes.ring.page && perf_open_streams(perf, cpu, tid))
			return -1;
	return 0;
}

int perf_open_probes(struct perf_source *perf, pid_t child, struct op_error *error)
{
	for (uint32_t event = 0; event < perf->config.events.len; event++) {
		const struct op_event_spec *spec = &perf->config.events.at[event];

		if (op_event_is_inheritable(spec))
			continue;
		op_vec_each(cpu, &perf->cpus)
			if (cpu->samples.ring.page && open_sampler(perf, cpu, event, child))
				return op_perf_explain(error, spec->type->name, false);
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

/* Any process can replace a BPF program that ours run. Seeing that takes privilege. */
static void watch_kernel_code(struct perf_source *perf)
{
	bool wanted = false;

	for (size_t i = 0; i < perf->config.events.len; i++)
		wanted |= perf->config.events.at[i].kernel;
	perf->base.reports_kernel_code = wanted;
	op_vec_each(cpu, &perf->cpus)
		if (perf->base.reports_kernel_code && cpu->changes.ring.page &&
		    !perf_stream_open(perf, PERF_KERNEL_CODE, 0, -1, &cpu->changes) &&
		    errno != ENODEV)
			perf->base.reports_kernel_code = false;
}

static int make_cpus(struct perf_source *perf, const struct op_cpus *wanted, struct op_error *error)
{
	OP_GUARD(op_cpus_free) struct op_cpus possible = { 0 };

	if (op_cpus_listed(&possible, "possible", error))
		return -1;
	uint32_t last = OP_MAX(possible.at[possible.len - 1], wanted->at[wanted->len - 1]);

	if (!op_vec_extend(&perf->cpus, last + 1))
		return op_fail_memory(error);
	for (uint32_t number = 0; number <= last; number++)
		perf->cpus.at[number].samples.cpu = perf->cpus.at[number].changes.cpu = number;
	return 0;
}

int perf_open_all(struct perf_source *perf, struct op_error *error)
{
	long max_stack =
		op_read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
	bool machine = perf->config.scope == OP_SCOPE_MACHINE;
	OP_GUARD(op_cpus_free) struct op_cpus cpus = { 0 };

	perf->has_lost_counters = perf->has_cgroups = true;
	/*
	 * A build ID from the kernel is right even if the file has gone by the time we look. But
	 * the kernel leaves its "has a build ID" flag on the record for the events served after
	 * ours, which for the whole machine would corrupt every other profiler's recording.
	 */
	perf->has_build_ids = !machine;
	/* The sampled address is one entry, and one more shows that the stack was cut. */
	perf->kernel_stack_limit = OP_MIN(perf->config.stack_depth + 2, (unsigned)max_stack);
	perf->cpus_checked = op_now();
	/*
	 * A thread cannot be given an inherited event later, so it gets those of offline CPUs now.
	 */
	if (op_cpus_listed(&cpus, machine ? "online" : "present", error) ||
	    make_cpus(perf, &cpus, error) || perf_open_cgroup(perf, error) ||
	    perf_choose_unwinding(perf, error) || open_all_rings(perf, &cpus, error))
		return -1;
	perf->base.reports_kernel_code = machine;
	if (perf->config.scope == OP_SCOPE_PROCESS) {
		if (attach(perf, error))
			return -1;
	} else if (open_streams(perf, machine ? -1 : 0)) {
		if (perf->config.cgroup)
			return perf_explain_cgroup(perf, error);
		/* A command inherits the recorder's events, which stay off until its exec. */
		return op_perf_explain(error, machine ? "the whole machine" : "the command",
				       machine);
	}
	if (machine)
		return 0;
	op_vec_each(cpu, &perf->cpus)
		if (cpu->samples.ring.page && perf_open_outputs(perf, cpu) && errno != ENODEV)
			return op_perf_explain(error, "the BPF unwinder's output", true);
	watch_kernel_code(perf);
	return 0;
}
