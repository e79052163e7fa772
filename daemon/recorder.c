// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/recorder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>

#include "daemon/source/buffers.h"
#include "libop/attribute/attributor.h"
#include "libop/base/clock.h"
#include "libop/base/machine.h"
#include "libop/base/proc.h"

/* A record reaches its buffer just after it is timed, unless its CPU is taken away in between. */
#define ORDERING_DELAY (25 * OP_MILLISECOND)
#define KEEP_UP_INTERVAL OP_MILLISECOND
#define RELEASE_INTERVAL (50 * OP_MILLISECOND)
#define HOLD_UP_TIME OP_SECOND
#define SMALLEST_STEP (100 * OP_MILLISECOND) /* of the wall clock */
/* A segment's definitions stay in memory until it ends, so these bound the recorder's memory. */
#define SEGMENT_TIME (600 * OP_SECOND)
enum {
	SEGMENT_DEFINITIONS = 60000,
	SEGMENT_DEFINITIONS_WITH_STACKS = 200000,
	SEGMENT_DEFINITIONS_WITH_FEW_STACKS = 100000,
	MAX_WAITING = 8192,
	MAX_WAITING_BYTES = 4 << 20,
	MAX_WAITING_MEANWHILE = 1 << 16,
	MAX_BYTES_MEANWHILE = 10 << 20
};

struct op_recorder {
	struct op_recorder_config config;
	struct op_machine machine;
	struct op_event events[OP_MAX_EVENTS];
	uint64_t start_time, clock_offset;
	uint64_t stopped; /* 0 while it samples */

	struct op_source *source;
	struct op_queue queue;
	bool releasing;
	uint64_t kept_up;
	uint64_t collected;
	uint64_t held_up, overflowed; /* when the last hold-up ended, and the losses before it */
	struct op_error failure;      /* of keep_up() */
	struct op_attributor *attributor;
	struct op_keeper *keeper; /* NULL if no binaries are kept */

	int dir;
	struct op_writer *writer;
	uint64_t opened, flushed;
	struct op_writer_totals earlier; /* of the segments that have ended */
};

static void describe_event(struct op_event *event, const struct op_event_spec *spec, bool wall)
{
	*event = (struct op_event){
		.name = spec->type->name,
		.description = spec->type->description,
		.count = spec->count,
		.period = spec->period,
		.unit_mask = spec->type->unit_mask,
		.flags = (spec->kernel ? OP_EVENT_KERNEL : 0) | (spec->user ? OP_EVENT_USER : 0) |
			 (spec->type->in_nanoseconds ? OP_EVENT_NANOSECONDS : 0) |
			 (op_event_is_timer(spec) || op_event_is_nmi_timer(spec) ? OP_EVENT_TIMER
										 : 0),
	};
	if (wall) {
		event->name = "WALL";
		event->description = "elapsed time of each thread, on and off the CPU";
	}
}

/* Past this, records stay in the source's buffers, where a loss is counted. */
static bool queue_is_full(const struct op_recorder *recorder)
{
	return recorder->queue.bytes >= MAX_BYTES_MEANWHILE ||
	       recorder->queue.waiting.len >= MAX_WAITING_MEANWHILE;
}

/* Empties the source's buffers while the attributor is busy with one record. */
static void keep_up(void *context)
{
	struct op_recorder *recorder = context;
	struct op_source *source = recorder->source;

	if (!recorder->releasing || recorder->failure.code || queue_is_full(recorder) ||
	    op_now() < recorder->kept_up + KEEP_UP_INTERVAL)
		return;
	source->ops->collect(source, &recorder->queue, &recorder->failure);
	recorder->kept_up = op_now();
}

static int make_attributor(struct op_recorder *recorder, struct op_attributor_config *attribution,
			   struct op_error *error)
{
	const struct op_recorder_config *config = &recorder->config;

	attribution->meanwhile = (struct op_meanwhile){ keep_up, recorder };
	if (config->keep.limit)
		attribution->keeper = recorder->keeper =
			op_keeper_create(&config->keep, &config->access);
	if (recorder->keeper || !config->keep.limit)
		recorder->attributor = op_attributor_create(attribution);
	recorder->queue = (struct op_queue){ .deliver = op_attributor_take,
					     .preview = op_attributor_preview,
					     .context = recorder->attributor };
	return recorder->attributor ? 0 : op_fail_memory(error);
}

static int make_source(struct op_recorder *recorder, op_source_open_fn *open_source,
		       struct op_error *error)
{
	const struct op_source_config *config = &recorder->config.source;
	struct op_kernel *kernel = op_attributor_kernel(recorder->attributor);
	bool samples_kernel = false;

	for (size_t i = 0; i < config->events.len; i++)
		samples_kernel |= config->events.at[i].kernel;
	/* Copies of stacks would fill their buffers while the recorder was at this. */
	if (config->stack_depth && samples_kernel)
		op_kernel_begin_loading(kernel);
	recorder->source = open_source(config, error);
	op_kernel_await_loading(kernel);
	if (!recorder->source)
		return -1;
	struct op_table_memory memory = recorder->source->tables;

	if (recorder->source->unwind == OP_UNWIND_BPF)
		op_kernel_hide_bpf(kernel);
	memory.capacity = op_source_table_cells(config);
	op_attributor_place_tables(recorder->attributor, &memory);
	return 0;
}

struct op_recorder *op_recorder_create(const struct op_recorder_config *config,
				       op_source_open_fn *open_source, struct op_error *error)
{
	struct op_recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder) {
		(void)op_fail_memory(error);
		return NULL;
	}
	struct op_attributor_config attribution = {
		.events = recorder->events,
		.event_count = config->source.events.len,
		.began = op_now(),
		.kernel = config->kernel,
		.images = config->images,
		.follows_threads = config->source.scope != OP_SCOPE_MACHINE,
		.in_namespace = op_proc_in_namespace(),
		.wall = config->source.wall,
		.stack_depth = config->source.stack_depth,
	};

	recorder->config = *config;
	recorder->dir = -1;
	recorder->start_time = op_clock(CLOCK_REALTIME);
	op_machine_describe(&recorder->machine);
	for (size_t i = 0; i < attribution.event_count; i++)
		describe_event(&recorder->events[i], &config->source.events.at[i],
			       config->source.wall);
	if (!make_attributor(recorder, &attribution, error) &&
	    !make_source(recorder, open_source, error))
		return recorder;
	op_recorder_free(recorder);
	return NULL;
}

void op_recorder_renew(struct op_recorder *recorder)
{
	recorder->start_time = op_clock(CLOCK_REALTIME);
}

/* How far the wall clock has jumped. The two clocks part only at a step or a suspend. */
static int64_t clock_step(const struct op_recorder *recorder)
{
	uint64_t before, wall, after;

	do { /* being preempted in between would look like a step */
		before = op_now();
		wall = op_clock(CLOCK_REALTIME);
		after = op_now();
	} while (after - before > SMALLEST_STEP / 4);
	int64_t step = (int64_t)(wall - after - recorder->clock_offset);

	return llabs(step) > (int64_t)SMALLEST_STEP ? step : 0;
}

static int begin_segment(struct op_recorder *recorder, struct op_error *error)
{
	const struct op_recorder_config *config = &recorder->config;

	recorder->clock_offset += (uint64_t)clock_step(recorder);
	struct op_recording recording = {
		.start_time = recorder->start_time,
		.clock_offset = recorder->clock_offset,
		.scope = config->source.scope,
		.separate = config->separate,
		.cpu_count = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
		.cpu_khz = recorder->machine.cpu_khz,
		.cpu_model = recorder->machine.cpu_model,
		.architecture = recorder->machine.system.machine,
		.kernel_release = recorder->machine.system.release,
		.host = recorder->machine.system.nodename,
		.boot_id = recorder->machine.boot_id,
		.tool = config->tool,
		.source = recorder->source->ops->name,
		.command = config->command,
		.cgroup = config->source.cgroup,
	};

	recorder->opened = recorder->flushed = op_now();
	recorder->writer =
		op_writer_open(recorder->dir, &config->access, config->binned, &recording, error);
	if (!recorder->writer)
		return -1;
	op_writer_set_horizon(recorder->writer,
			      (recorder->queue.released ?: op_now()) + recorder->clock_offset);
	return op_attributor_attach(recorder->attributor, recorder->writer, recorder->clock_offset,
				    error);
}

static void drop_writer(struct op_recorder *recorder)
{
	recorder->earlier = op_recorder_totals(recorder);
	op_writer_free(recorder->writer);
	recorder->writer = NULL;
}

static uint64_t released(const struct op_recorder *recorder)
{
	return recorder->stopped ?: recorder->queue.released;
}

static int end_segment(struct op_recorder *recorder, enum op_segment_end end, bool sync,
		       struct op_error *error)
{
	if (op_attributor_settle(recorder->attributor, released(recorder), error) ||
	    op_writer_finish(recorder->writer, end, NULL, error))
		return -1;
	int result = sync ? op_writer_sync(recorder->writer, error) : 0;

	drop_writer(recorder);
	if (recorder->config.unattended)
		malloc_trim(0);
	return result;
}

int op_recorder_open(struct op_recorder *recorder, int dir, struct op_error *error)
{
	op_close(&recorder->dir);
	recorder->dir = fcntl(dir, F_DUPFD_CLOEXEC, 0);
	if (recorder->dir < 0)
		return op_fail_errno(error, "cannot keep the session's directory open");
	return begin_segment(recorder, error);
}

int op_recorder_launch(struct op_recorder *recorder, struct op_launch *launch, char **argv,
		       const struct op_launch_state *state, struct op_error *error)
{
	struct op_source *source = recorder->source;

	return source->ops->launch ? source->ops->launch(source, launch, argv, state, error)
				   : op_launch_prepare(launch, argv, state, error);
}

int op_recorder_start(struct op_recorder *recorder, pid_t child, struct op_error *error)
{
	return recorder->source->ops->start(recorder->source, child, &recorder->queue, error);
}

enum op_unwind op_recorder_unwinding(const struct op_recorder *recorder)
{
	return recorder->source->unwind;
}

int op_recorder_fd(const struct op_recorder *recorder)
{
	return recorder->source->fd;
}

static int look_ahead(struct op_recorder *recorder, struct op_error *error)
{
	struct op_source *source = recorder->source;
	int result;

	while ((result = op_kernel_look_ahead(op_attributor_kernel(recorder->attributor),
					      &recorder->queue, source->reports_kernel_code)) > 0)
		if (source->ops->collect(source, &recorder->queue, error))
			return -1;
	return result ? op_fail_memory(error) : 0;
}

static uint64_t overflowed(const struct op_recorder *recorder)
{
	struct op_writer_totals totals = op_recorder_totals(recorder);

	return totals.losses[OP_LOSS_BUFFER] + totals.losses[OP_LOSS_HISTORY];
}

static int collect(struct op_recorder *recorder, struct op_error *error)
{
	bool late = recorder->config.unattended && recorder->collected &&
		    op_now() > recorder->collected + HOLD_UP_TIME;

	if (late && !recorder->held_up)
		recorder->overflowed = overflowed(recorder);
	int result = recorder->source->ops->collect(recorder->source, &recorder->queue, error)
			     ?: look_ahead(recorder, error);

	recorder->collected = op_now();
	if (late)
		recorder->held_up = recorder->collected;
	return result;
}

static int add_note(struct op_recorder *recorder, const char *text, struct op_error *error)
{
	return op_catalog_add(op_writer_catalog(recorder->writer), OP_NOTE,
			      &(struct op_note){ text })
		       ? 0
		       : op_fail_memory(error);
}

/* The counts of losses alone would blame the size of the buffers. */
static int explain_hold_up(struct op_recorder *recorder, struct op_error *error)
{
	bool lost = recorder->held_up && overflowed(recorder) > recorder->overflowed;

	if (lost || recorder->queue.released >= recorder->held_up)
		recorder->held_up = 0;
	return lost ? add_note(recorder,
			       "the daemon was held up, as by a stalled disk, and its buffers "
			       "overflowed meanwhile.",
			       error)
		    : 0;
}

static int release(struct op_recorder *recorder, uint64_t time, struct op_error *error)
{
	recorder->releasing = !recorder->stopped;
	int result = op_queue_release(&recorder->queue, time, error);

	recorder->releasing = false;
	if (result || !recorder->failure.code)
		return result ?: explain_hold_up(recorder, error);
	*error = recorder->failure;
	return -1;
}

/* It follows each flush. */
static int rotate_if_due(struct op_recorder *recorder, struct op_error *error)
{
	const struct op_source_config *source = &recorder->config.source;
	uint64_t limit = !source->stack_depth		  ? SEGMENT_DEFINITIONS
			 : op_buffer_fills_slowly(source) ? SEGMENT_DEFINITIONS_WITH_FEW_STACKS
							  : SEGMENT_DEFINITIONS_WITH_STACKS;

	op_writer_set_horizon(recorder->writer,
			      op_attributor_horizon(recorder->attributor, released(recorder)));
	if (op_now() - recorder->opened < SEGMENT_TIME &&
	    op_writer_totals(recorder->writer)->definitions < limit)
		return 0;
	/* It is synced because a later dump vouches for this segment too. */
	return end_segment(recorder, OP_END_CONTINUED, true, error)
		       ?: begin_segment(recorder, error);
}

static int step_once(struct op_recorder *recorder, struct op_error *error)
{
	uint64_t now = op_now(), horizon = now - ORDERING_DELAY;
	bool flush = now - recorder->flushed >= recorder->config.flush_interval;

	if (collect(recorder, error))
		return -1;
	/* Whatever a sample depends on was written before it, so this is safe but for late ones. */
	if (recorder->source->wants_tables || recorder->queue.bytes > MAX_WAITING_BYTES)
		horizon = now;
	recorder->source->wants_tables = false;
	if ((flush || horizon == now || horizon >= recorder->queue.released + RELEASE_INTERVAL ||
	     recorder->queue.waiting.len > MAX_WAITING) &&
	    (release(recorder, horizon, error) ||
	     op_attributor_step(recorder->attributor, released(recorder), error)))
		return -1;
	if (!flush)
		return 0;
	recorder->flushed = now;
	return op_writer_flush(recorder->writer, error) ?: rotate_if_due(recorder, error);
}

/* A segment has one offset between the clocks, so a step needs a new one. */
static int follow_clock(struct op_recorder *recorder, struct op_error *error)
{
	int64_t step = recorder->config.unattended ? clock_step(recorder) : 0;
	char text[128];

	if (!step)
		return 0;
	if (op_recorder_close(recorder, error))
		return -1;
	op_recorder_renew(recorder);
	if (begin_segment(recorder, error))
		return -1;
	if (step > -(int64_t)OP_SECOND)
		return 0;
	snprintf(text, sizeof(text),
		 "the clock was set back by %.0f s, so a range of times may hold two periods.",
		 (double)-step / OP_SECOND);
	return add_note(recorder, text, error);
}

int op_recorder_step(struct op_recorder *recorder, struct op_error *error)
{
	if (follow_clock(recorder, error))
		return -1;
	/* What keep_up() has taken wakes nobody. */
	return step_once(recorder, error)
		       ?: recorder->source->wants_tables ? step_once(recorder, error)
							 : 0;
}

/* While sampling goes on, its buffers are emptied meanwhile. */
static int await_copies(struct op_recorder *recorder, bool sampling, struct op_error *error)
{
	while (recorder->keeper && !op_keeper_wait(recorder->keeper, RELEASE_INTERVAL))
		if (sampling && !queue_is_full(recorder) && collect(recorder, error))
			return -1;
	return 0;
}

/* Brings everything from before the call to the writer, and its binaries to their place. */
static int catch_up(struct op_recorder *recorder, struct op_error *error)
{
	uint64_t asked = op_now();

	if (collect(recorder, error))
		return -1;
	op_sleep(ORDERING_DELAY);
	if (collect(recorder, error) || release(recorder, asked, error))
		return -1;
	return await_copies(recorder, true, error);
}

int op_recorder_dump(struct op_recorder *recorder, struct op_error *error)
{
	if (follow_clock(recorder, error) || catch_up(recorder, error) ||
	    op_attributor_settle(recorder->attributor, released(recorder), error))
		return -1;
	recorder->flushed = op_now();
	if (op_writer_sync(recorder->writer, error) || op_recorder_check(recorder, error))
		return -1;
	return rotate_if_due(recorder, error);
}

int op_recorder_close(struct op_recorder *recorder, struct op_error *error)
{
	return catch_up(recorder, error) ?: end_segment(recorder, OP_END_CONTINUED, true, error);
}

int op_recorder_stop(struct op_recorder *recorder, bool sync, struct op_error *error)
{
	recorder->stopped = op_now();
	if (recorder->source->ops->stop(recorder->source, &recorder->queue, error) ||
	    look_ahead(recorder, error) || release(recorder, UINT64_MAX, error) ||
	    await_copies(recorder, false, error))
		return -1;
	op_attributor_end(recorder->attributor);
	return end_segment(recorder, OP_END_FINISHED, sync, error);
}

uint64_t op_recorder_abort(struct op_recorder *recorder, const char *reason)
{
	struct op_error ignored;

	if (!recorder->writer)
		return 0;
	op_vec_each(queued, &recorder->queue.waiting)
		if (queued->record.type == OP_RECORD_SAMPLE)
			op_writer_lose(recorder->writer, OP_LOSS_WRITE, queued->record.sample.count,
				       queued->record.time + recorder->clock_offset);
	op_writer_finish(recorder->writer, OP_END_FAILED, reason, &ignored);
	/* A later dump vouches for this segment too. */
	if (recorder->config.unattended)
		op_writer_sync(recorder->writer, &ignored);
	uint64_t unstated = op_writer_unstated(recorder->writer);

	drop_writer(recorder);
	return unstated;
}

int op_recorder_state_gap(struct op_recorder *recorder, const char *note, uint64_t lost,
			  uint64_t wall_time, struct op_error *error)
{
	/* The note goes first, so that the count is stated once even if this fails. */
	if (add_note(recorder, note, error) || op_writer_flush(recorder->writer, error))
		return -1;
	op_writer_lose(recorder->writer, OP_LOSS_WRITE, lost, wall_time);
	return 0;
}

int op_recorder_check(const struct op_recorder *recorder, struct op_error *error)
{
	if (recorder->writer && op_writer_is_deleted(recorder->writer))
		return op_fail(error, ENOENT, "the recording's file was deleted");
	return 0;
}

struct op_writer_totals op_recorder_totals(const struct op_recorder *recorder)
{
	struct op_writer_totals sum = recorder->earlier;

	if (recorder->writer) {
		const struct op_writer_totals *now = op_writer_totals(recorder->writer);

		sum.samples += now->samples;
		sum.bytes += now->bytes;
		sum.definitions += now->definitions;
		for (int cause = 0; cause < OP_LOSSES; cause++)
			sum.losses[cause] += now->losses[cause];
	}
	return sum;
}

void op_recorder_log_totals(const struct op_recorder *recorder, FILE *log)
{
	static const char *const labels[OP_LOSSES] = {
		[OP_LOSS_BUFFER] = "samples lost to a full buffer",
		[OP_LOSS_NO_MAPPING] = "samples lost due to no mapping",
		[OP_LOSS_HISTORY] = "samples lost with the records of their mappings",
		[OP_LOSS_HARDWARE] = "samples dropped by the kernel or the counters",
		[OP_LOSS_WRITE] = "samples lost to a failed write",
		[OP_LOSS_FILTERED] = "samples left out by the image filter",
		[OP_LOSS_THROTTLED] = "times the kernel throttled sampling",
		[OP_LOSS_MISSED_TICKS] = "timer ticks that never fired",
	};
	struct op_writer_totals totals = op_recorder_totals(recorder);

	fprintf(log, "Nr. samples recorded: %" PRIu64 "\n", totals.samples);
	fprintf(log, "Nr. samples lost: %" PRIu64 "\n", op_recorder_lost(&totals));
	for (int cause = 0; cause < OP_LOSSES; cause++)
		if (labels[cause])
			fprintf(log, "Nr. %s: %" PRIu64 "\n", labels[cause], totals.losses[cause]);
	fflush(log);
}

uint64_t op_recorder_lost(const struct op_writer_totals *totals)
{
	uint64_t lost = 0;

	for (int cause = 0; cause < OP_LOSSES; cause++)
		lost += op_loss_is_fault(cause) ? totals->losses[cause] : 0;
	return lost;
}

void op_recorder_free(struct op_recorder *recorder)
{
	if (!recorder)
		return;
	if (recorder->source)
		recorder->source->ops->free(recorder->source);
	op_queue_free(&recorder->queue);
	op_attributor_free(recorder->attributor);
	op_keeper_free(recorder->keeper);
	op_writer_free(recorder->writer);
	op_close(&recorder->dir);
	free(recorder);
}
