// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/import/perf_data.h"

#include <inttypes.h>

#include "libop/base/clock.h"

#define TABLE_MEMORY (UINT64_C(256) << 20)

enum {
	/* What may wait to be put in order, in a file whose rounds are huge or unmarked. */
	MAX_WAITING = 1 << 20,
	MAX_WAITING_BYTES = 256 << 20,

	MAX_MAPPINGS = 1 << 16, /* of a process, or of the kernel */
	MAX_MAPPINGS_IN_ALL = 1 << 23,
	MAX_THREADS = 1 << 22,
};

int perfdata_damaged(const struct perfdata *perf, const char *what, struct op_error *error)
{
	return op_fail(error, EINVAL,
		       "%s cannot be imported: %s. Copy it again if it is damaged, or record anew.",
		       perf->import->input->name, what);
}

static bool has_field(const struct perfdata *perf, uint64_t field)
{
	op_vec_each(event, &perf->events.all)
		if (event->attr.sample_type & field)
			return true;
	return false;
}

/* perf's own clock has no known start, so the time of the file has to stand in. */
static void estimate_clock(struct perfdata *perf, uint64_t first_time)
{
	const struct op_input *input = perf->import->input;
	const struct perf_event_attr *attr = &perf->events.all.at->attr;
	bool file = S_ISREG(input->status.st_mode);
	uint64_t ours = file ? op_nanoseconds(input->status.st_mtim) : op_clock(CLOCK_REALTIME);
	uint64_t theirs = OP_MAX(perf->facts.last_time, perf->newest);

	if (attr->use_clockid && attr->clockid == CLOCK_REALTIME)
		return;
	perf->facts.recording.clock_offset = ours - OP_MIN(ours, theirs);
	if (first_time)
		op_warn("note: times of day are estimated from %s; perf record -k mono stores "
			"exact "
			"ones.",
			file ? "the file's modification time" : "the time of the import");
}

static int describe_recording(struct perfdata *perf, uint64_t first_time)
{
	struct op_recording *recording = &perf->facts.recording;

	if (!perf->facts.has_clock)
		estimate_clock(perf, first_time);
	recording->start_time = first_time + recording->clock_offset;
	recording->separate = OP_SEPARATE_LIB | OP_SEPARATE_KERNEL;
	recording->tool = "opimport";
	recording->source = "perf.data";
	if (perfdata_describe_events(perf))
		return -1;
	op_attributor_set_events(perf->attributor, perf->events.stored.at, perf->events.stored.len);
	return 0;
}

static int settle(struct perfdata *perf, struct op_error *error)
{
	struct op_keeper *keeper = perf->import->keeper;

	while (keeper && !op_keeper_wait(keeper, 100 * OP_MILLISECOND))
		if (op_input_check_stop(perf->import->input, error))
			return -1;
	if (op_attributor_settle(perf->attributor, perf->delivered, error))
		return -1;
	return perfdata_read_perf_maps(perf) ? op_fail_memory(error) : 0;
}

/* The first waits for the first sample, since a pipe describes its recording piece by piece. */
static int begin_segment(struct perfdata *perf, uint64_t time, struct op_error *error)
{
	struct op_import *import = perf->import;

	if (!import->writer && describe_recording(perf, time))
		return op_fail_memory(error);
	if ((import->writer && settle(perf, error)) ||
	    op_import_next_segment(import, &perf->facts.recording,
				   !has_field(perf, PERF_SAMPLE_TIME), error))
		return -1;
	perfdata_kernel_new_catalog(&perf->kernel);
	return op_attributor_attach(perf->attributor, import->writer,
				    perf->facts.recording.clock_offset, error);
}

/*
 * Before Linux 3.16 an exec looks like any new name. It was one if the process goes on to map a
 * file of that name.
 */
static int infer_exec(struct perfdata *perf, const struct op_record *record, struct op_error *error)
{
	if (record->type == OP_RECORD_NAME && record->pid == record->tid) {
		struct op_map_slot *slot = op_map_put(&perf->renamed, record->pid);

		if (!slot)
			return op_fail_memory(error);
		slot->number = op_hash_text(0, record->name);
	}
	const struct op_map_slot *slot = op_map_find(&perf->renamed, record->pid);
	struct op_record exec = { record->time, OP_RECORD_EXEC, record->pid, .tid = record->pid };

	if (!slot || record->type != OP_RECORD_MAP)
		return 0;
	op_copy_text(exec.name, sizeof(exec.name), op_base_name(record->map.path));
	bool matches = slot->number == op_hash_text(0, exec.name);

	op_map_remove(&perf->renamed, record->pid);
	return matches ? op_attributor_take(perf->attributor, &exec, error) : 0;
}

static int check_limits(const struct perfdata *perf, uint32_t pid, struct op_error *error)
{
	const struct op_tasks *tasks = op_attributor_tasks(perf->attributor);
	const struct op_task_process *process = op_map_pointer(&tasks->processes, pid);

	if ((process && process->space.len > MAX_MAPPINGS) ||
	    perf->kernel.code.all.len > MAX_MAPPINGS)
		return perfdata_damaged(
			perf, "an address space has more than 65536 mappings of code", error);
	if (tasks->mappings > MAX_MAPPINGS_IN_ALL ||
	    tasks->threads.len + tasks->ended.len > MAX_THREADS)
		return perfdata_damaged(
			perf, "it has more than 4194304 threads or 8388608 mappings at once",
			error);
	return 0;
}

static int deliver(void *context, const struct op_record *record, struct op_error *error)
{
	struct perfdata *perf = context;

	if (record->type == OP_RECORD_SAMPLE) {
		perf->events.all.at[record->sample.event].samples++;
		if (op_import_needs_segment(perf->import) &&
		    begin_segment(perf, record->time, error))
			return -1;
	} else if (op_record_is_kernel_code(record)) {
		if (op_generated_apply(&perf->kernel.code, record))
			return op_fail_memory(error);
	} else if (!perf->events.tell_execs && infer_exec(perf, record, error)) {
		return -1;
	}
	perf->counts.late +=
		record->type != OP_RECORD_SAMPLE && record->time && record->time < perf->delivered;
	perf->delivered = OP_MAX(perf->delivered, record->time);
	return op_attributor_take(perf->attributor, record, error)
		       ?: check_limits(perf, record->pid, error);
}

/* Releases the older half of what waits. */
static int make_room(struct perfdata *perf, struct op_error *error)
{
	struct op_queue *queue = &perf->queue;

	/* This releases nothing, but sorts. */
	if (op_queue_release(queue, queue->released, error))
		return -1;
	return op_queue_release(queue, queue->waiting.at[queue->waiting.len / 2].record.time,
				error);
}

int perfdata_push(struct perfdata *perf, const struct op_record *record, struct op_error *error)
{
	struct op_queue *queue = &perf->queue;

	perf->newest = OP_MAX(perf->newest, record->time);
	/* If only samples have times, the order of the file is all there is. */
	if (!perf->events.all.len || !perf->events.all.at->attr.sample_id_all)
		return deliver(perf, record, error);
	if (op_queue_push(queue, record, error))
		return -1;
	return queue->waiting.len > MAX_WAITING || queue->bytes > MAX_WAITING_BYTES
		       ? make_room(perf, error)
		       : 0;
}

/*
 * In a round, perf empties each CPU's buffer once. So whatever is as old as a record of the round
 * before has arrived by the end of this one.
 */
int perfdata_end_round(struct perfdata *perf, struct op_error *error)
{
	uint64_t complete = perf->newest_of_last_round;

	perf->newest_of_last_round = perf->newest;
	return op_queue_release(&perf->queue, complete, error);
}

static void note_counts(struct perfdata *perf)
{
	const struct perfdata_counts *counts = &perf->counts;
	struct op_import *import = perf->import;
	uint64_t unknown = op_attributor_unknown(perf->attributor);

	if (perf->stream.flaw)
		op_import_note(import,
			       "this profile is partial, because %s. It has the records in the "
			       "first %" PRIu64 " bytes of perf's file.",
			       perf->stream.flaw, import->input->offset);
	perfdata_note_skipped(perf);
	if (unknown)
		op_import_note(import,
			       "%" PRIu64 " samples lie in no mapping that perf recorded%s, and "
			       "count as " OP_UNKNOWN_IMAGE ".",
			       unknown, counts->in_guests ? " or in a guest or hypervisor" : "");
	if (counts->chains)
		op_import_note(import,
			       "perf found callers by frame pointers, so a function that had "
			       "no frame when it was sampled lacks its direct caller.");
	if (counts->foreign_copies)
		op_import_note(import,
			       "the user stacks of %" PRIu64
			       " samples were not unwound. That needs "
			       "a 64-bit process, and opimport on a machine of the same "
			       "architecture; perf record -g needs neither.",
			       counts->foreign_copies);
	if (counts->late)
		op_import_note(import,
			       "%" PRIu64 " records of processes and mappings came too late to be "
			       "put in order, so samples near them may have the wrong image.",
			       counts->late);
	if (counts->filtered)
		op_import_note(import, "perf's filter left out %" PRIu64 " samples.",
			       counts->filtered);
	if (has_field(perf, PERF_SAMPLE_BRANCH_STACK))
		op_import_note(import, "the samples' branch records were not imported, so any "
				       "callers come from frame pointers or copies of stacks.");
}

static void list_events(const struct perfdata *perf)
{
	const struct op_recording *recording = &perf->facts.recording;

	if (recording->host)
		op_warn("Recorded on %s (%s, Linux %s) by: %s", recording->host,
			recording->architecture ?: "?", recording->kernel_release ?: "?",
			recording->command ?: "perf");
	for (size_t i = 0; i < perf->events.stored.len; i++)
		op_warn("Event %s: %" PRIu64 " samples", perf->events.stored.at[i].name,
			perf->events.all.at[i].samples);
}

static int finish(struct perfdata *perf, struct op_error *error)
{
	struct op_import *import = perf->import;
	uint64_t *losses = perf->counts.losses;

	if (op_queue_release(&perf->queue, UINT64_MAX, error))
		return -1;
	if (import->verbose)
		list_events(perf);
	note_counts(perf);
	if (!import->writer && losses[OP_LOSS_DAMAGE])
		return perfdata_damaged(perf, "none of its samples can be read", error);
	if (import->writer && settle(perf, error))
		return -1;
	/* Both count the same samples, but the last loss of a buffer has no record. */
	losses[OP_LOSS_BUFFER] = OP_MAX(losses[OP_LOSS_BUFFER], perf->counts.lost_by_counters);
	for (enum op_loss cause = 0; import->writer && cause < OP_LOSSES; cause++)
		op_writer_lose(import->writer, cause, losses[cause], 0);
	return op_import_finish(import, error);
}

static void perfdata_free(struct perfdata *perf)
{
	op_queue_free(&perf->queue);
	op_attributor_free(perf->attributor);
	op_map_free(&perf->renamed);
	op_map_free(&perf->readings);
	op_map_free(&perf->counts.skipped);
	perfdata_kernel_free(&perf->kernel);
	op_pool_free(&perf->binaries.paths);
	op_vec_free(&perf->binaries.builds);
	ZSTD_freeDCtx(perf->stream.zstd);
	free(perf->stream.window);
	op_vec_free(&perf->events.all);
	op_vec_free(&perf->events.stored);
	op_map_free(&perf->events.by_id);
	op_pool_free(&perf->strings);
}

int op_import_perf_data(struct op_import *import, struct op_error *error)
{
	OP_GUARD(perfdata_free) struct perfdata perf = { .import = import };
	struct op_attributor_config config = { .keeper = import->keeper,
					       .stack_depth = OP_MAX_STACK_DEPTH,
					       .origin = &perf.origin };
	struct op_table_memory tables = { .capacity = TABLE_MEMORY / sizeof(union op_cell) };
	struct perfdata_record record;
	int result;

	perf.origin = (struct op_origin){ &perf, perfdata_identity, perfdata_open_binary,
					  perfdata_locate_in_kernel, 0 };
	perf.queue = (struct op_queue){ .deliver = deliver, .context = &perf };
	perf.attributor = op_attributor_create(&config);
	if (!perf.attributor)
		return op_fail_memory(error);
	op_attributor_place_tables(perf.attributor, &tables);
	if (perfdata_read_header(&perf, error))
		return -1;
	while ((result = perfdata_next_record(&perf, &record, error)) > 0)
		if (perfdata_take_record(&perf, &record, error))
			return -1;
	return result ?: finish(&perf, error);
}
