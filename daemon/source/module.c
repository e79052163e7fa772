// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/module.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "daemon/source/buffers.h"
#include "kernel/abi/oprofile.h"
#include "libop/base/clock.h"
#include "libop/base/machine.h"

_Static_assert(OP_MAX_EVENTS <= OPROFILE_MAX_EVENTS && OP_MAX_STACK_DEPTH <= OPROFILE_MAX_DEPTH,
	       "the module must take whatever a recorder may ask for");

struct module_ring {
	struct oprofile_ring_header *header; /* NULL until the CPU has sampled */
	uint64_t lost, missed, throttled;    /* as passed on */
	uint64_t last_time;
};

struct module_source {
	struct op_source base; /* its descriptor is an epoll set */
	struct op_source *perf;
	int device;
	struct oprofile_setup setup;
	uint32_t events[OPROFILE_MAX_EVENTS]; /* from the module's index to the recording's */
	OP_VEC(struct module_ring) rings;     /* by CPU */
};

int op_module_open(uint32_t *features, struct op_error *error)
{
	op_auto_close int device = open(OPROFILE_DEVICE, O_RDWR | O_CLOEXEC);
	struct oprofile_info info;

	if (device < 0 && errno == ENOENT)
		return op_fail(error, ENOENT, "the oprofile module is not loaded");
	if (device < 0 || ioctl(device, OPROFILE_INFO, &info))
		return op_fail_errno(error, OPROFILE_DEVICE " cannot be used");
	if (info.abi_version != OPROFILE_ABI_VERSION)
		return op_fail(
			error, EPROTO,
			"the loaded oprofile module has interface version %u, not %d (install "
			"this release's, and run opcontrol --deinit)",
			info.abi_version, OPROFILE_ABI_VERSION);
	*features = info.features;
	return op_take_fd(&device);
}

bool op_module_takes(const struct op_event_spec *spec, uint32_t features)
{
	return op_event_is_timer(spec) || op_event_is_nmi_timer(spec) ||
	       ((features & OPROFILE_HAS_COUNTERS) && op_event_is_core_counter(spec) &&
		spec->period >= OPROFILE_MIN_COUNT);
}

static size_t mapping_size(const struct module_source *module)
{
	return (size_t)getpagesize() + module->setup.ring_size;
}

/* Maps the new rings among those of a list of CPUs, such as "online". */
static int map_rings(struct module_source *module, const char *list, struct op_error *error)
{
	OP_GUARD(op_cpus_free) struct op_cpus cpus = { 0 };

	if (op_cpus_listed(&cpus, list, error))
		return -1;
	op_vec_each(cpu, &cpus) {
		if (*cpu >= module->rings.len &&
		    !op_vec_extend(&module->rings, *cpu + 1 - module->rings.len))
			return op_fail_memory(error);
		if (module->rings.at[*cpu].header)
			continue;
		void *pages = mmap(NULL, mapping_size(module), PROT_READ | PROT_WRITE, MAP_SHARED,
				   module->device, (off_t)(*cpu * mapping_size(module)));

		if (pages != MAP_FAILED)
			module->rings.at[*cpu].header = pages;
		else if (errno != ENODEV)
			return op_fail_errno(error, "cannot map the module's buffer for CPU %u",
					     *cpu);
	}
	return 0;
}

/* Copies bytes out of a ring, and steps *tail over them. False if the ring holds fewer. */
static bool take(const struct module_source *module, const struct module_ring *ring, uint64_t *tail,
		 uint64_t head, void *into, size_t size)
{
	const char *data = (const char *)ring->header + getpagesize();
	size_t at = *tail & (module->setup.ring_size - 1);
	size_t before_end = OP_MIN(size, module->setup.ring_size - at);

	if (size > head - *tail || size > module->setup.ring_size)
		return false;
	memcpy(into, data + at, before_end);
	memcpy((char *)into + before_end, data, size - before_end);
	*tail += size;
	return true;
}

static void describe_stack(struct op_sample_record *sample, unsigned flags,
			   const struct oprofile_top *top, struct op_user_stack *user)
{
	const uint64_t *chain = sample->callers + sample->kernel_depth;
	unsigned length = sample->depth - sample->kernel_depth;
	bool cut = flags & OPROFILE_SAMPLE_CUT;

	sample->stack_end = cut				? OP_STACK_DEPTH
			    : sample->kernel && !length ? OP_STACK_ROOT
							: OP_STACK_FOREIGN;
	if (!(flags & OPROFILE_SAMPLE_TOP) || length < sample->kernel)
		return;
	*user = (struct op_user_stack){
		.method = OP_UNWIND_FP,
		.walk = { .pc = sample->kernel ? *chain : sample->address,
			  .known = 1U << OP_REG_SP | 1U << OP_REG_FP,
			  .exact = true },
		.copy = (const uint8_t *)top->words,
		.copy_start = top->sp,
		.copy_size = OP_MIN(top->size, sizeof(top->words)),
		.chain = chain + sample->kernel,
		.chain_length = length - sample->kernel,
		.chain_end = cut ? OP_STACK_DEPTH : OP_STACK_FRAME_POINTERS,
	};
	user->walk.registers[OP_REG_SP] = top->sp;
	user->walk.registers[OP_REG_FP] = top->fp;
#if OP_REG_RETURN < OP_REGISTERS
	user->walk.registers[OP_REG_RETURN] = top->link;
	user->walk.known |= 1U << OP_REG_RETURN;
#endif
	sample->depth = sample->kernel_depth;
	sample->user = user;
}

static int drain_samples(struct module_source *module, uint32_t cpu, struct op_queue *queue,
			 struct op_error *error)
{
	struct module_ring *ring = &module->rings.at[cpu];
	uint64_t head = __atomic_load_n(&ring->header->head, __ATOMIC_ACQUIRE),
		 tail = ring->header->tail;
	uint64_t callers[OP_MAX_STACK_DEPTH];
	struct op_user_stack user;
	struct oprofile_top top = { 0 };

	while (tail != head) {
		struct oprofile_sample raw = { 0 };
		bool whole = take(module, ring, &tail, head, &raw, sizeof(raw));
		unsigned depth = (unsigned)raw.kernel_depth + raw.user_depth;

		if (!whole || raw.event >= module->setup.event_count ||
		    depth > module->setup.stack_depth ||
		    !take(module, ring, &tail, head, callers, depth * sizeof(*callers)) ||
		    (raw.flags & OPROFILE_SAMPLE_TOP &&
		     !take(module, ring, &tail, head, &top, sizeof(top))))
			return op_fail(error, EPROTO,
				       "the module's buffer holds a malformed sample");

		struct op_record record = {
			.time = raw.time,
			.type = OP_RECORD_SAMPLE,
			.pid = raw.pid,
			.tid = raw.tid,
			.sample.address = raw.address,
			.sample.cgroup = raw.cgroup,
			.sample.count = 1,
			.sample.event = module->events[raw.event],
			.sample.cpu = cpu,
			.sample.kernel = raw.flags & OPROFILE_SAMPLE_KERNEL,
			.sample.depth = (uint16_t)depth,
			.sample.kernel_depth = raw.kernel_depth,
			.sample.callers = callers,
		};

		if (module->setup.stack_depth)
			describe_stack(&record.sample, raw.flags, &top, &user);
		ring->last_time = raw.time;
		if (op_queue_push(queue, &record, error))
			return -1;
	}
	__atomic_store_n(&ring->header->tail, tail, __ATOMIC_RELEASE);
	return 0;
}

/* Passes on what one of the module's counters has gained. */
static int pass_loss(enum op_loss cause, const __u64 *counter, uint64_t *passed, uint64_t time,
		     struct op_queue *queue, struct op_error *error)
{
	uint64_t total = __atomic_load_n(counter, __ATOMIC_RELAXED);
	struct op_record record = { .time = time,
				    .type = OP_RECORD_LOSS,
				    .loss = { cause, total - *passed } };

	*passed = total;
	return record.loss.count ? op_queue_push(queue, &record, error) : 0;
}

static int drain(struct module_source *module, struct op_queue *queue, struct op_error *error)
{
	for (uint32_t cpu = 0; cpu < module->rings.len; cpu++) {
		struct module_ring *ring = &module->rings.at[cpu];
		const struct oprofile_ring_header *header = ring->header;

		if (!header)
			continue;
		if (drain_samples(module, cpu, queue, error))
			return -1;
		uint64_t time = ring->last_time ?: op_now();

		if (pass_loss(OP_LOSS_BUFFER, &header->lost, &ring->lost, time, queue, error) ||
		    pass_loss(OP_LOSS_MISSED_TICKS, &header->missed, &ring->missed, time, queue,
			      error) ||
		    pass_loss(OP_LOSS_THROTTLED, &header->throttled, &ring->throttled, time, queue,
			      error))
			return -1;
	}
	return 0;
}

static int module_start(struct op_source *source, pid_t child, struct op_queue *queue,
			struct op_error *error)
{
	struct module_source *module = (struct module_source *)source;

	if (module->perf->ops->start(module->perf, child, queue, error))
		return -1;
	if (ioctl(module->device, OPROFILE_START, 0)) {
		op_error_set_errno(error, "the module cannot start sampling on every CPU");
		op_error_append(error, ". Try --backend=perf.");
		return -1;
	}
	return map_rings(module, "online", error);
}

/* The inner source goes first, to mark the gap before a CPU that has just come online. */
static int module_collect(struct op_source *source, struct op_queue *queue, struct op_error *error)
{
	struct module_source *module = (struct module_source *)source;

	if (module->perf->ops->collect(module->perf, queue, error) ||
	    map_rings(module, "online", error))
		return -1;
	return drain(module, queue, error);
}

static int module_stop(struct op_source *source, struct op_queue *queue, struct op_error *error)
{
	struct module_source *module = (struct module_source *)source;

	if (ioctl(module->device, OPROFILE_STOP, 0))
		return op_fail_errno(error, "the module cannot stop sampling");
	/* A CPU may have come and gone between two looks. */
	if (module->perf->ops->stop(module->perf, queue, error) ||
	    map_rings(module, "possible", error))
		return -1;
	return drain(module, queue, error);
}

static void module_free(struct op_source *source)
{
	struct module_source *module = (struct module_source *)source;

	op_vec_each(ring, &module->rings)
		if (ring->header)
			munmap(ring->header, mapping_size(module));
	op_vec_free(&module->rings);
	if (module->perf)
		module->perf->ops->free(module->perf);
	op_close(&module->device);
	op_close(&module->base.fd);
	free(module);
}

static void add_event(struct module_source *module, uint32_t index,
		      const struct op_event_spec *spec, uint32_t cpu)
{
	struct oprofile_event *event = &module->setup.events[module->setup.event_count];
	struct perf_event_attr attr = { 0 };

	module->events[module->setup.event_count++] = index;
	event->modes =
		(spec->kernel ? OPROFILE_IN_KERNEL : 0) | (spec->user ? OPROFILE_IN_USER : 0);
	event->period = spec->period;
	event->kind = op_event_is_timer(spec)	    ? OPROFILE_TIMER
		      : op_event_is_nmi_timer(spec) ? OPROFILE_NMI_TIMER
						    : OPROFILE_COUNTER;
	if (event->kind == OPROFILE_COUNTER && op_event_fill_attr(spec, cpu, &attr)) {
		event->perf_type = attr.type;
		event->perf_config = attr.config;
	}
}

static int explain_setup(struct op_error *error)
{
	int code = errno;

	op_error_set_errno(error, "the module refuses these events");
	if (code == EBUSY)
		op_error_append(error, ". Another recorder has NMI_TIMER; stop it first.");
	else if (code == EUSERS)
		op_error_append(error, ". It serves %d recorders at most; try --backend=perf.",
				OPROFILE_MAX_SESSIONS);
	else if (code == EOPNOTSUPP)
		op_error_append(error, ". NMI_TIMER needs x86-64, and two or more CPUs online.");
	else if (code == ERANGE)
		op_error_append(error, ". Its timers may tick %d times a second in all.",
				OPROFILE_MAX_RATE);
	else if (code == EINVAL)
		op_error_append(error, ". NMI_TIMER can be given only once.");
	return -1;
}

/* Sets the module up for its events, and marks them in `rest` as taken. */
static int configure(struct module_source *module, struct op_source_config *rest, uint32_t features,
		     struct op_error *error)
{
	OP_GUARD(op_cpus_free) struct op_cpus present = { 0 };
	struct op_source_config own = *rest;

	if (op_cpus_listed(&present, "present", error))
		return -1;
	for (uint32_t i = 0; i < rest->events.len; i++) {
		if (op_module_takes(&rest->events.at[i], features)) {
			add_event(module, i, &rest->events.at[i], present.at[0]);
			rest->left_out |= 1U << i;
		}
	}
	own.left_out = ~rest->left_out;
	size_t size = op_buffer_size(&own, present.len);

	while (size > OPROFILE_MAX_RING || size * present.len > OPROFILE_MAX_RINGS)
		size /= 2;
	if (size < op_buffer_size(&own, present.len))
		op_warn("note: the module limits each CPU's buffer to %zu KiB.", size / 1024);
	module->setup.abi_version = OPROFILE_ABI_VERSION;
	module->setup.ring_size = (uint32_t)size;
	module->setup.watermark = (uint32_t)op_buffer_watermark(&own, size);
	module->setup.stack_depth = (uint16_t)OP_MIN(own.stack_depth, OP_MAX_STACK_DEPTH);
	return ioctl(module->device, OPROFILE_SETUP, &module->setup) ? explain_setup(error) : 0;
}

static int open_parts(struct module_source *module, struct op_source_config config,
		      struct op_error *error)
{
	struct epoll_event interest = { .events = EPOLLIN };
	uint32_t features;

	module->base.unwind = config.unwind = OP_UNWIND_FP;
	module->device = op_module_open(&features, error);
	if (module->device < 0 || configure(module, &config, features, error))
		return -1;
	module->perf = op_perf_source_open(&config, error);
	if (!module->perf)
		return -1;
	module->base.reports_kernel_code = module->perf->reports_kernel_code;
	module->base.fd = epoll_create1(EPOLL_CLOEXEC);
	if (module->base.fd < 0 ||
	    epoll_ctl(module->base.fd, EPOLL_CTL_ADD, module->device, &interest) ||
	    epoll_ctl(module->base.fd, EPOLL_CTL_ADD, module->perf->fd, &interest))
		return op_fail_errno(error, "cannot wait for the module");
	return 0;
}

struct op_source *op_module_source_open(const struct op_source_config *config,
					struct op_error *error)
{
	static const struct op_source_ops ops = {
		.name = "module",
		.start = module_start,
		.collect = module_collect,
		.stop = module_stop,
		.free = module_free,
	};
	struct module_source *module = malloc(sizeof(*module));

	if (!module) {
		(void)op_fail_memory(error);
		return NULL;
	}
	*module = (struct module_source){ .base = { .ops = &ops, .fd = -1 }, .device = -1 };
	if (!open_parts(module, *config, error))
		return &module->base;
	module_free(&module->base);
	return NULL;
}
