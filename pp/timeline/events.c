// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Chrome's trace event format. Each task is a process with its calls and events. One more process
 * has a thread for each CPU, with what that ran and lost.
 */
#include <inttypes.h>

#include "libop/base/buf.h"
#include "libop/base/map.h"
#include "pp/html/json.h"
#include "pp/timeline/records.h"

/* Beyond the IDs that a kernel gives. */
enum {
	CPUS = 10000000,
	IDLE_TASKS = 20000000,
};

struct cpu {
	uint32_t number;
	uint32_t running; /* 1 more than the index of a task; 0 if it is idle or not known */
	uint64_t seen;	  /* the time of its last record */
};

struct writer {
	const struct pp_timeline *timeline;
	FILE *out;
	struct op_map indices; /* of the CPUs, plus 1 */
	OP_VEC(struct cpu) cpus;
	struct op_buf name;
	bool begun;
};

struct track {
	uint64_t process, thread;
};

static void writer_free(struct writer *writer)
{
	op_map_free(&writer->indices);
	op_vec_free(&writer->cpus);
	op_buf_free(&writer->name);
}

static struct track track_of_cpu(uint32_t cpu)
{
	return (struct track){ CPUS, CPUS + 1 + (uint64_t)cpu };
}

static struct track track_of_task(const struct pp_task *task)
{
	uint64_t id = task->id ?: IDLE_TASKS + (uint64_t)(uint32_t)(task->cpu + 1);

	return (struct track){ id, id };
}

/* Writes an event up to its name, after which the caller ends it. */
static void begin(struct writer *writer, char phase, struct track track, uint64_t time,
		  const char *name)
{
	fprintf(writer->out,
		"%s\n{\"ph\":\"%c\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"ts\":%" PRIu64
		".%03u,\"name\":",
		writer->begun ? "," : "", phase, track.process, track.thread, time / 1000,
		(unsigned)(time % 1000));
	pp_json_text(writer->out, name);
	fputs(phase == 'i' ? ",\"s\":\"t\"" : "", writer->out);
	writer->begun = true;
}

/* Without a text, the event has no arguments. */
static void end(struct writer *writer, const char *key, const char *text)
{
	if (*text) {
		fprintf(writer->out, ",\"args\":{\"%s\":", key);
		pp_json_text(writer->out, text);
		fputc('}', writer->out);
	}
	fputc('}', writer->out);
}

static void name_track(struct writer *writer, struct track track, const char *key, const char *name)
{
	begin(writer, 'M', track, 0, key);
	end(writer, "name", name);
}

static const char *name_of(struct writer *writer, const struct pp_task *task)
{
	const char *name = pp_timeline_text(&writer->timeline->names, task->name);

	writer->name.len = 0;
	if (task->id)
		op_buf_printf(&writer->name, "%s-%" PRIu32, name, task->id);
	else
		op_buf_printf(&writer->name, "idle/%" PRIu32, task->cpu);
	return op_buf_text(&writer->name);
}

/* NULL without memory. */
static struct cpu *cpu_of(struct writer *writer, uint32_t number)
{
	struct op_map_slot *slot = op_map_put(&writer->indices, number);
	char name[32];

	if (slot && !slot->number) {
		if (op_vec_push(&writer->cpus, ((struct cpu){ .number = number })))
			return NULL;
		slot->number = writer->cpus.len;
		snprintf(name, sizeof(name), "CPU %" PRIu32, number);
		if (writer->cpus.len == 1)
			name_track(writer, track_of_cpu(number), "process_name", "CPUs");
		name_track(writer, track_of_cpu(number), "thread_name", name);
	}
	return slot ? &writer->cpus.at[slot->number - 1] : NULL;
}

static void change_task(struct writer *writer, struct cpu *cpu, uint32_t running, uint64_t time)
{
	const uint32_t tasks[] = { cpu->running, running };

	for (size_t i = 0; i < OP_COUNT(tasks); i++) {
		if (!tasks[i])
			continue;
		begin(writer, i ? 'B' : 'E', track_of_cpu(cpu->number), time,
		      name_of(writer, &writer->timeline->tasks.at[tasks[i] - 1]));
		end(writer, "", "");
	}
	cpu->running = running;
}

static void write_loss(struct writer *writer, const struct pp_timed *record, struct cpu *cpu)
{
	char count[32] = "unknown";

	if (record->amount)
		snprintf(count, sizeof(count), "%" PRIu64, record->amount);
	if (cpu)
		change_task(writer, cpu, 0, cpu->seen);
	begin(writer, 'i', cpu ? track_of_cpu(cpu->number) : (struct track){ CPUS, CPUS },
	      record->time, "LOST EVENTS");
	end(writer, "count", count);
}

/* A slice must have an end, so one without a return says so, and ends where it was last seen. */
static void write_in_task(struct writer *writer, const struct pp_timed *record)
{
	const struct pp_timeline *timeline = writer->timeline;
	bool cut = record->kind == PP_RECORD_ENTER_FOREVER || record->kind == PP_RECORD_ABANDON;
	bool ends = record->kind == PP_RECORD_LEAVE || record->kind == PP_RECORD_ABANDON;
	char phase = "BEi"[record->kind == PP_RECORD_EVENT ? 2 : ends];

	writer->name.len = 0;
	op_buf_printf(&writer->name, "%s%s", pp_timeline_text(&timeline->names, record->name),
		      cut ? " [return not recorded]" : "");
	begin(writer, phase, track_of_task(&timeline->tasks.at[record->task]),
	      record->time - record->amount, op_buf_text(&writer->name));
	end(writer, ends ? "result" : "details",
	    pp_timeline_text(&timeline->details, record->details));
}

/* Returns -1 without memory. */
static int write_record(struct writer *writer, const struct pp_timed *record)
{
	bool on_cpu = record->cpu != PP_TIMELINE_NO_CPU && record->kind != PP_RECORD_ABANDON;
	struct cpu *cpu = on_cpu ? cpu_of(writer, record->cpu) : NULL;

	if (on_cpu && !cpu)
		return -1;
	if (record->kind == PP_RECORD_LOSS)
		write_loss(writer, record, cpu);
	else if (record->kind != PP_RECORD_SWITCH)
		write_in_task(writer, record);
	else if (cpu)
		change_task(writer, cpu,
			    writer->timeline->tasks.at[record->task].id ? record->task + 1 : 0,
			    record->time);
	if (cpu)
		cpu->seen = record->time;
	return 0;
}

int pp_timeline_write_events(const struct pp_timeline *timeline, FILE *out)
{
	OP_GUARD(writer_free) struct writer writer = { timeline, .out = out };

	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
	op_vec_each(task, &timeline->tasks) {
		name_track(&writer, track_of_task(task), "process_name", name_of(&writer, task));
		name_track(&writer, track_of_task(task), "thread_name", name_of(&writer, task));
	}
	op_vec_each(note, &timeline->notes) {
		begin(&writer, 'i', (struct track){ CPUS, CPUS },
		      timeline->records.len ? timeline->records.at->time : 0, *note);
		end(&writer, "", "");
	}
	op_vec_each(record, &timeline->records)
		if (write_record(&writer, record))
			return -1;
	op_vec_each(cpu, &writer.cpus)
		change_task(&writer, cpu, 0, cpu->seen);
	fputs("\n]}\n", out);
	return writer.name.failed ? -1 : 0;
}
