// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/jit.h"

#include <inttypes.h>
#include <zlib.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/jit/runtime.h"
#include "libop/jit/scan.h"

#define STEP_TIME (4 * OP_MILLISECOND)
#define SETTLE_TIME (3 * OP_SECOND)

enum {
	MAX_RUNTIMES = 512,    /* each holds a descriptor for each file, and one more */
	MAX_HITS = 1 << 18,    /* in all; a runtime that finds no room has all its names stored */
	MAX_STORED = 16 << 20, /* bytes for one runtime's names in a segment */
	MAX_STORED_IN_ALL = 4 * MAX_STORED,
	NAME_OVERHEAD = 96,    /* of memory, for each of those */
	REST_FACTOR = 100,     /* a live runtime is read for 1% of the time at most */
	STEPS_PER_CHECK = 256, /* of the clock */
};

/* The indices of a runtime's files; those after the first are jitdumps. */
enum {
	PERF_MAP,
	FIRST_DUMP,
	MAX_FILES = 5
};

struct runtime {
	struct op_jit_runtime outside;
	struct op_task *task;
	bool ended;

	struct log {
		int fd;
		uint64_t size, modified; /* when it was last read */
		bool torn;
	} files[MAX_FILES];
	size_t file_count;
	uint64_t map_edition; /* how often the perf map has been rewritten */
	uint64_t map_tail;    /* a checksum of its end, when it was last read */

	struct op_map hits; /* from an address to whether a name covers it */
	bool wants_all, has_new_hits;
	uint64_t last_hit, stored, due;
	bool visited; /* since it was asked to be */
};

/* One reading of a runtime's files. */
struct visit {
	struct runtime *runtime; /* NULL between visits */
	bool final, forced;
	size_t file;
	bool scanning;
	uint64_t cost;
	OP_VEC(struct hit {
		uint64_t address;
		size_t named_up_to; /* the index after the run that a name covers from here */
	}) hits;
	struct op_jit_scan scan;
};

struct op_jit {
	op_define_process_fn *define_process;
	void *context;
	struct op_catalog *catalog;
	uint64_t clock_offset;

	struct op_map runtimes; /* by the address of their process */
	size_t hits;
	uint64_t stored;
	struct visit visit;
};

struct op_jit *op_jit_create(op_define_process_fn *define_process, void *context)
{
	struct op_jit *jit = calloc(1, sizeof(*jit));

	if (jit) {
		jit->define_process = define_process;
		jit->context = context;
	}
	return jit;
}

static int note(struct op_jit *jit, const char *text)
{
	return op_catalog_add(jit->catalog, OP_NOTE, &(struct op_note){ text }) ? 0 : -1;
}

static int note_file(struct op_jit *jit, const char *trouble, const char *detail)
{
	const struct op_task *task = jit->visit.runtime->task;
	char text[512];

	snprintf(text, sizeof(text), "the %s of %s (process %" PRIu32 ") %s%s.",
		 jit->visit.file == PERF_MAP ? "perf map" : "jitdump", task->name,
		 task->process->pid, trouble, detail);
	return note(jit, text);
}

/* Leaves *found NULL if there are too many. */
static int get_runtime(struct op_jit *jit, struct op_task *task, struct runtime **found)
{
	const struct op_task_process *process = task->process;

	*found = op_map_pointer(&jit->runtimes, (uintptr_t)process);
	if (*found)
		return 0;
	if (jit->runtimes.len >= MAX_RUNTIMES)
		return note(jit, "more than 512 processes ran generated code at once, and the rest "
				 "have no names for it.");
	struct runtime *runtime = calloc(1, sizeof(*runtime));
	struct op_map_slot *slot = runtime ? op_map_put(&jit->runtimes, (uintptr_t)process) : NULL;

	if (!slot) {
		free(runtime);
		return -1;
	}
	op_jit_runtime_open(&runtime->outside, process->pid, process->began);
	runtime->task = op_task_hold(task);
	runtime->files[PERF_MAP].fd = -1;
	runtime->file_count = FIRST_DUMP;
	*found = slot->pointer = runtime;
	return 0;
}

static void free_runtime(struct op_jit *jit, struct runtime *runtime)
{
	jit->hits -= runtime->hits.len;
	op_jit_runtime_close(&runtime->outside);
	op_task_release(runtime->task);
	for (size_t i = 0; i < runtime->file_count; i++)
		op_close(&runtime->files[i].fd);
	op_map_free(&runtime->hits);
	free(runtime);
}

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return !fstat(a, &first) && !fstat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static bool has_torn_dump(const struct runtime *runtime)
{
	bool torn = false;

	for (size_t i = FIRST_DUMP; i < runtime->file_count; i++)
		torn |= runtime->files[i].torn;
	return torn;
}

int op_jit_add_dump(struct op_jit *jit, struct op_task *task, int fd)
{
	op_auto_close int dump = fd;
	struct runtime *runtime;

	if (dump < 0)
		return 0;
	if (get_runtime(jit, task, &runtime))
		return -1;
	if (!runtime)
		return 0;
	for (size_t i = FIRST_DUMP; i < runtime->file_count; i++)
		if (is_same_file(runtime->files[i].fd, dump))
			return 0;
	if (runtime->file_count == MAX_FILES)
		return note(jit, "a process has more than 4 jitdumps. The rest were not read, so "
				 "their code may have the names of what it replaced.");
	runtime->files[runtime->file_count++].fd = op_take_fd(&dump);
	task->process->needs_times = true;
	return 0;
}

int op_jit_hit(struct op_jit *jit, struct op_task *task, uint64_t address, uint64_t time)
{
	struct runtime *runtime;

	if (get_runtime(jit, task, &runtime))
		return -1;
	if (!runtime)
		return 0;
	runtime->last_hit = OP_MAX(runtime->last_hit, time);
	/* An old address may have come to hold code that was loaded after its last hit. */
	runtime->has_new_hits |= task->process->needs_times;
	if (runtime->wants_all || op_map_find(&runtime->hits, address))
		return 0;
	runtime->has_new_hits = true;
	runtime->wants_all = jit->hits >= MAX_HITS;
	if (runtime->wants_all)
		return 0;
	if (!op_map_put(&runtime->hits, address))
		return -1;
	jit->hits++;
	return 0;
}

void op_jit_end_all(struct op_jit *jit)
{
	op_map_each(slot, &jit->runtimes)
		((struct runtime *)slot->pointer)->ended = true;
}

static bool has_ended(const struct runtime *runtime)
{
	return runtime->ended || !runtime->task->process->threads;
}

static int compare_hits(const void *left, const void *right)
{
	return OP_COMPARE(((const struct hit *)left)->address,
			  ((const struct hit *)right)->address);
}

static size_t hits_below(const struct visit *visit, uint64_t address)
{
	return address ? op_count_up_to(&visit->hits, address - 1) : 0;
}

static int store(struct op_jit *jit, struct op_jit_code code)
{
	struct runtime *runtime = jit->visit.runtime;
	uint32_t known = op_catalog_count(jit->catalog, OP_JIT_CODE);

	code.process = jit->define_process(jit->context, runtime->task);
	if (jit->visit.file == PERF_MAP)
		code.order += runtime->map_edition * 2 * OP_MAX_JIT_FILE;
	code.time += code.time ? jit->clock_offset : 0;
	uint32_t id = code.process ? op_catalog_add(jit->catalog, OP_JIT_CODE, &code) : 0;

	if (id > known) {
		runtime->stored += strlen(code.name) + NAME_OVERHEAD;
		jit->stored += strlen(code.name) + NAME_OVERHEAD;
	}
	return id ? 0 : -1;
}

/* The unread rest of a file may replace any name, so none is believed from here on. */
static int give_up(struct op_jit *jit, uint64_t order, const char *trouble)
{
	struct visit *visit = &jit->visit;
	struct op_jit_code all = { .size = UINT64_MAX, .order = order, .name = "" };

	all.time = op_jit_time(&visit->runtime->outside, visit->scan.last_stamp,
			       visit->scan.counts_cycles);
	visit->scanning = false;
	return store(jit, all) ?: note_file(jit, trouble, ", so some of its code has no names");
}

static int take_entry(struct op_jit *jit, const struct op_jit_entry *entry)
{
	struct visit *visit = &jit->visit;
	struct runtime *runtime = visit->runtime;
	size_t first = hits_below(visit, entry->address);
	size_t end = hits_below(visit, op_add_saturated(entry->address, entry->size));

	if (first == end && !runtime->wants_all)
		return 0;
	uint64_t time = op_jit_time(&runtime->outside, entry->stamp, visit->scan.counts_cycles);

	if (time > runtime->last_hit)
		return 0;
	if (runtime->stored > MAX_STORED || jit->stored > MAX_STORED_IN_ALL)
		return give_up(jit, entry->order, "has more names than can be stored");
	if (first < end)
		visit->hits.at[first].named_up_to = OP_MAX(visit->hits.at[first].named_up_to, end);
	return store(jit, (struct op_jit_code){ 0, entry->address, entry->size, time, entry->order,
						entry->name });
}

static int scan_on(struct op_jit *jit)
{
	struct visit *visit = &jit->visit;
	struct op_jit_entry entry;
	enum op_jit_step step = op_jit_scan_next(&visit->scan, &entry);

	switch (step) {
	case OP_JIT_ENTRY:
		return take_entry(jit, &entry);
	case OP_JIT_OTHER:
		return 0;
	case OP_JIT_DAMAGED:
		return give_up(jit, entry.order, "is damaged");
	case OP_JIT_TOO_LARGE:
		return give_up(jit, entry.order, "is larger than 4 GiB");
	default:
		visit->runtime->files[visit->file].torn = step == OP_JIT_TORN;
		visit->scanning = false;
		return 0;
	}
}

static uint64_t tail_checksum(int fd, uint64_t size)
{
	uint8_t tail[1024];
	size_t length = OP_MIN(size, sizeof(tail));

	return op_read_at(fd, tail, length, size - length) ? UINT64_MAX : crc32_z(0, tail, length);
}

/* A map may be replaced, so it is sought each time. One that has been deleted is still read. */
static int reopen_map(struct op_jit *jit, struct log *file)
{
	const char *refusal;
	int fd = op_jit_open_map(&jit->visit.runtime->outside, &refusal);

	if (fd >= 0) {
		op_close(&file->fd);
		file->fd = fd;
	}
	/* A runtime may yet overwrite an old file. */
	return refusal && file->fd < 0 && (jit->visit.final || jit->visit.runtime->visited)
		       ? note_file(jit, "was not used: ", refusal)
		       : 0;
}

static int list_hits(struct visit *visit)
{
	op_map_each(slot, &visit->runtime->hits)
		if (op_vec_push(&visit->hits, (struct hit){ .address = slot->key }))
			return -1;
	op_vec_sort(&visit->hits, compare_hits);
	return 0;
}

/* Begins to scan the visit's file, if there can be anything new in it. */
static int begin_file(struct op_jit *jit)
{
	struct visit *visit = &jit->visit;
	struct runtime *runtime = visit->runtime;
	struct log *file = &runtime->files[visit->file];
	struct stat status;

	if (!runtime->hits.len && !runtime->wants_all)
		return 0;
	if (visit->file == PERF_MAP && reopen_map(jit, file))
		return -1;
	if (file->fd < 0 || fstat(file->fd, &status) ||
	    (!visit->forced && !(visit->final && file->torn) &&
	     file->size == (uint64_t)status.st_size &&
	     file->modified == op_nanoseconds(status.st_mtim)))
		return 0;
	if (visit->file == PERF_MAP) {
		runtime->map_edition += tail_checksum(file->fd, file->size) != runtime->map_tail;
		runtime->map_tail = tail_checksum(file->fd, (uint64_t)status.st_size);
	}
	file->size = (uint64_t)status.st_size;
	file->modified = op_nanoseconds(status.st_mtim);
	op_jit_scan_free(&visit->scan);
	visit->scan = (struct op_jit_scan){ .fd = file->fd,
					    .size = file->size,
					    .dump = visit->file != PERF_MAP,
					    .finished = !runtime->task->process->threads };
	visit->scanning = true;
	return visit->hits.len ? 0 : list_hits(visit);
}

static int begin_visit(struct op_jit *jit, struct runtime *runtime)
{
	struct visit *visit = &jit->visit;

	visit->runtime = runtime;
	visit->final = has_ended(runtime);
	visit->forced = runtime->has_new_hits;
	visit->file = PERF_MAP;
	visit->cost = 0;
	runtime->has_new_hits = false;
	return begin_file(jit);
}

static void leave_visit(struct visit *visit)
{
	op_jit_scan_free(&visit->scan);
	op_vec_free(&visit->hits);
	visit->runtime = NULL;
	visit->scanning = false;
}

static int end_visit(struct op_jit *jit)
{
	struct visit *visit = &jit->visit;
	struct runtime *runtime = visit->runtime;
	size_t named = 0;
	int result = 0;

	for (size_t i = 0; i < visit->hits.len; i++) {
		named = OP_MAX(named, visit->hits.at[i].named_up_to);
		op_map_find(&runtime->hits, visit->hits.at[i].address)->number |= i < named;
	}
	runtime->visited = true;
	runtime->due = op_now() + OP_MAX(OP_SECOND, visit->cost * REST_FACTOR);
	if (visit->final && has_torn_dump(runtime))
		result = note_file(
			jit, "is cut short",
			", so its newest code has no name, or that of the code which it "
			"replaced. Let the program end by itself while it is recorded, or "
			"have it write a perf map too");
	if (visit->final) {
		op_map_remove(&jit->runtimes, (uintptr_t)runtime->task->process);
		free_runtime(jit, runtime);
	}
	leave_visit(visit);
	return result;
}

/* Takes the visit on, until it ends or the deadline passes. */
static int work(struct op_jit *jit, uint64_t deadline)
{
	struct visit *visit = &jit->visit;
	uint64_t start = op_now(), checked = visit->scan.effort;

	for (unsigned steps = 1; visit->scanning || visit->file + 1 < visit->runtime->file_count;
	     steps++) {
		if (!visit->scanning) {
			visit->file++;
			if (begin_file(jit))
				return -1;
			continue;
		}
		if (scan_on(jit))
			return -1;
		if (steps % STEPS_PER_CHECK && checked == visit->scan.effort)
			continue;
		checked = visit->scan.effort;
		if (op_now() >= deadline) {
			visit->cost += op_now() - start;
			return 0;
		}
	}
	visit->cost += op_now() - start;
	return end_visit(jit);
}

static uint64_t urgency(const struct runtime *runtime)
{
	return has_ended(runtime) ? 0 : runtime->due;
}

/* Visits the runtimes that were due at `time`, the most overdue first. */
static int visit_due(struct op_jit *jit, uint64_t time, uint64_t deadline)
{
	while (op_now() < deadline) {
		struct runtime *next = NULL;

		if (!jit->visit.runtime) {
			op_map_each(slot, &jit->runtimes)
				if (!next || urgency(slot->pointer) < urgency(next))
					next = slot->pointer;
			if (!next || urgency(next) > time)
				return 0;
			if (begin_visit(jit, next))
				return -1;
		}
		if (work(jit, deadline))
			return -1;
	}
	return 0;
}

int op_jit_step(struct op_jit *jit)
{
	uint64_t now = op_now();

	return visit_due(jit, now, now + STEP_TIME);
}

/* The next visit reads the files from their start, whether or not they have changed. */
static void abandon_visit(struct op_jit *jit)
{
	if (jit->visit.runtime)
		jit->visit.runtime->has_new_hits = true;
	leave_visit(&jit->visit);
}

int op_jit_settle(struct op_jit *jit)
{
	struct visit *visit = &jit->visit;

	abandon_visit(jit);
	op_map_each(slot, &jit->runtimes)
		((struct runtime *)slot->pointer)->due = 0;
	if (visit_due(jit, 0, op_now() + SETTLE_TIME))
		return -1;
	if (!visit->scanning)
		return 0;
	return give_up(jit, visit->scan.at + 1, "took too long to read")
		       ?: note(jit,
			       "other processes may lack the names of their generated code too.");
}

/* Keeps the addresses whose names may be yet to come. */
static void forget_named_hits(struct op_jit *jit, struct runtime *runtime)
{
	struct op_map waiting = { 0 };

	if (has_torn_dump(runtime))
		return;
	op_map_each(slot, &runtime->hits)
		if (!slot->number)
			op_map_put(&waiting, slot->key);
	jit->hits -= runtime->hits.len - waiting.len;
	op_map_free(&runtime->hits);
	runtime->hits = waiting;
}

void op_jit_attach(struct op_jit *jit, struct op_catalog *catalog, uint64_t clock_offset)
{
	abandon_visit(jit);
	jit->catalog = catalog;
	jit->clock_offset = clock_offset;
	jit->stored = 0;
	op_map_each(slot, &jit->runtimes) {
		struct runtime *runtime = slot->pointer;

		forget_named_hits(jit, runtime);
		runtime->wants_all &=
			runtime->files[PERF_MAP].fd < 0 && runtime->file_count == FIRST_DUMP;
		runtime->stored = 0;
		runtime->outside.cycle_time = 0;
	}
}

void op_jit_free(struct op_jit *jit)
{
	if (!jit)
		return;
	leave_visit(&jit->visit);
	op_map_each(slot, &jit->runtimes)
		free_runtime(jit, slot->pointer);
	op_map_free(&jit->runtimes);
	free(jit);
}
