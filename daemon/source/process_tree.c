// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows threads and children through /proc. Only a thread that has run can have made new ones. */
#include <string.h>
#include <sys/resource.h>

#include "daemon/source/process_sampler.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

/* The fields of a stat file, as proc(5) numbers them. */
enum {
	FIRST_NUMBER = 4,
	FLAGS = 9,
	MINOR_FAULTS = 10,
	MAJOR_FAULTS = 12,
	USER_TIME = 14,
	SYSTEM_TIME,
	CHILDRENS_USER_TIME,
	CHILDRENS_SYSTEM_TIME,
	THREADS = 20,
	MEMORY = 23,
	START_CODE = 26,
	END_CODE = 27,
	START_STACK = 28,
	CAUGHT_SIGNALS = 34,
	CPU = 39,
	FIELDS
};

enum {
	FLAG_NO_EXEC_YET = 0x40,
	READ_SIZE = 4096
};

struct stat_line {
	char name[OP_COMM_SIZE], state;
	uint64_t fields[FIELDS];
};

static bool read_start(int fd, char *text, size_t size)
{
	ssize_t length = pread(fd, text, size - 1, 0);

	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

bool process_read_usage(int schedstat, struct process_usage *usage)
{
	char text[80], *at = text;

	if (!read_start(schedstat, text, sizeof(text)))
		return false;
	usage->time = strtoull(at, &at, 10);
	usage->delay = strtoull(at, &at, 10);
	usage->slices = strtoull(at, &at, 10);
	return true;
}

static bool read_stat(int fd, struct stat_line *line)
{
	char text[1024];

	read_start(fd, text, sizeof(text));
	/* The name may hold anything. */
	char *name = strchr(text, '('), *at = strrchr(text, ')');

	if (!name || !at || at < name || strlen(at) < strlen(") R "))
		return false;
	*at = '\0';
	op_copy_text(line->name, sizeof(line->name), name + 1);
	line->state = at[2];
	at += 3;
	for (int field = FIRST_NUMBER; field < FIELDS; field++)
		line->fields[field] = strtoull(at, &at, 10);
	return true;
}

bool process_update_usage(struct process_sampler *sampler, struct process_thread *thread)
{
	struct process_usage before = thread->usage;

	thread->gone |= !process_read_usage(thread->schedstat, &thread->usage);
	/* A thread that executes a program takes over the ID of the main one. */
	if (thread->usage.time < before.time)
		thread->counted = thread->usage.time;
	else if (!sampler->root_is_loading)
		sampler->time_seen += thread->usage.time - before.time;
	return thread->usage.time != before.time || thread->usage.slices != before.slices;
}

bool process_update_stat(struct process_sampler *sampler, struct process_thread *thread)
{
	struct stat_line line;

	thread->gone = thread->gone || !read_stat(thread->stat, &line);
	if (thread->gone)
		return false;
	uint64_t faults = line.fields[MINOR_FAULTS] + line.fields[MAJOR_FAULTS];

	/* New code is hardly ever run without a page fault. */
	thread->process->stale |= faults != thread->faults || line.fields[MEMORY] != thread->memory;
	thread->faults = faults;
	thread->memory = line.fields[MEMORY];
	thread->state = line.state;
	thread->flags = line.fields[FLAGS];
	thread->siblings = line.fields[THREADS];
	thread->catches_children = line.fields[CAUGHT_SIGNALS] >> (SIGCHLD - 1) & 1;
	thread->cpu = line.fields[CPU];
	thread->layout = (struct process_layout){ line.fields[START_CODE], line.fields[END_CODE],
						  line.fields[START_STACK] };
	thread->renamed |= strcmp(thread->name, line.name) != 0;
	op_copy_text(thread->name, sizeof(thread->name), line.name);
	if (sampler->root_is_loading && !(thread->flags & FLAG_NO_EXEC_YET)) {
		sampler->root_is_loading = false;
		thread->counted = thread->usage.time;
	}
	return true;
}

static int open_file(pid_t pid, pid_t tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", process_listed_id(pid),
		 process_listed_id(tid), name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static void free_thread(struct process_thread *thread)
{
	op_close(&thread->schedstat);
	op_close(&thread->stat);
	op_close(&thread->children);
	process_forget_id(thread->tid);
	free(thread);
}

static void watch_thread(struct process_sampler *sampler, struct process *process, pid_t tid)
{
	if (op_map_find(&sampler->by_tid, (uint64_t)tid))
		return;
	struct process_thread *thread = calloc(1, sizeof(*thread));

	if (!thread) {
		(void)op_fail_memory(&sampler->error);
		return;
	}
	*thread = (struct process_thread){ tid,
					   process,
					   .schedstat = open_file(process->pid, tid, "schedstat"),
					   .stat = open_file(process->pid, tid, "stat"),
					   .children = open_file(process->pid, tid, "children"),
					   .last_ran = sampler->ticks };
	if (thread->schedstat < 0 || thread->stat < 0 || thread->children < 0) {
		if (errno == EMFILE)
			process_note(sampler, "some threads were not sampled, because each needs "
					      "three descriptors: raise `ulimit -Hn`.");
		free_thread(thread);
		return;
	}
	struct op_map_slot *slot = op_map_put(&sampler->by_tid, (uint64_t)tid);

	if (!slot || op_vec_push(&sampler->threads, thread)) {
		op_map_remove(&sampler->by_tid, (uint64_t)tid);
		free_thread(thread);
		(void)op_fail_memory(&sampler->error);
		return;
	}
	slot->pointer = thread;
	process->threads++;
}

/* Takes a task from a list that /proc has given. 0 at its end. */
static pid_t next_id(char **at)
{
	pid_t listed, own = 0;

	while (!own && (listed = (pid_t)strtol(*at, at, 10)))
		own = process_own_id(listed);
	return own;
}

static void watch_threads(struct process_sampler *sampler, struct process *process)
{
	op_auto_list struct op_list names = { 0 };
	char path[32];

	process->recount = false;
	snprintf(path, sizeof(path), "/proc/%d/task", process_listed_id(process->pid));
	op_list_dir(AT_FDCWD, path, &names);
	op_vec_each(name, &names) {
		char *at = *name;
		pid_t tid = next_id(&at);

		if (tid)
			watch_thread(sampler, process, tid);
	}
}

static void free_process(struct process *process)
{
	op_map_free(&process->mappings);
	op_vec_free(&process->code);
	free(process);
}

static void watch_process(struct process_sampler *sampler, pid_t pid)
{
	if (op_map_find(&sampler->by_tid, (uint64_t)pid) ||
	    op_map_find(&sampler->strangers, (uint64_t)pid))
		return;
	struct process *process = calloc(1, sizeof(*process));

	if (!process) {
		(void)op_fail_memory(&sampler->error);
		return;
	}
	*process = (struct process){ pid, .stale = true };
	watch_thread(sampler, process, pid);
	if (!process->threads)
		free_process(process);
}

/* The text is valid until the next call. */
static char *read_children(struct process_sampler *sampler, int fd)
{
	struct op_buf *text = &sampler->text;
	uint8_t *room;
	ssize_t size;

	text->len = 0;
	while ((room = op_buf_reserve(text, READ_SIZE)) &&
	       (size = pread(fd, room, READ_SIZE, (off_t)text->len)) > 0)
		text->len += (size_t)size;
	return (char *)op_buf_text(text);
}

static void watch_children(struct process_sampler *sampler, int fd)
{
	char *at = read_children(sampler, fd);

	for (pid_t child; (child = next_id(&at));)
		watch_process(sampler, child);
}

void process_find_offspring(struct process_sampler *sampler, struct process_thread *thread)
{
	struct process *process = thread->process;

	if (thread->siblings != process->threads || process->recount)
		watch_threads(sampler, process);
	watch_children(sampler, thread->children);
}

void process_list_children(struct process_sampler *sampler, struct process_thread *thread,
			   struct op_ids *children)
{
	char *at = read_children(sampler, thread->children);

	for (pid_t child; (child = next_id(&at)) && !op_vec_push(children, (uint32_t)child);)
		watch_process(sampler, child);
}

void process_find_orphans(struct process_sampler *sampler)
{
	if (sampler->config.scope == OP_SCOPE_COMMAND)
		watch_children(sampler, sampler->own_children);
}

void process_watch_root(struct process_sampler *sampler)
{
	watch_process(sampler, sampler->root);
	if (sampler->config.scope == OP_SCOPE_COMMAND || !sampler->threads.len)
		return;
	watch_threads(sampler, sampler->threads.at[0]->process);
	op_vec_each(thread, &sampler->threads) {
		char *at = read_children(sampler, (*thread)->children);

		for (pid_t child; (child = next_id(&at));)
			op_map_put(&sampler->strangers, (uint64_t)child);
		process_read_usage((*thread)->schedstat, &(*thread)->usage);
		(*thread)->counted = (*thread)->usage.time;
		(*thread)->delay_told = (*thread)->usage.delay;
	}
	sampler->before = process_total_times(sampler);
}

static void forget(struct process_sampler *sampler, struct process_thread *thread)
{
	struct process *process = thread->process;
	struct process_thread *main = op_map_pointer(&sampler->by_tid, (uint64_t)process->pid);

	process_set_hold(sampler, thread, HOLD_NONE);
	if (process->described && (thread == main || thread->generation == process->generation)) {
		process_end_wait(sampler, thread);
		process_emit(sampler, thread, (struct op_record){ .type = OP_RECORD_EXIT });
	}
	/* It may have left a thread or a child that no other thread's running would lead to. */
	process->recount = true;
	if (main && main != thread) {
		main->looked = 0;
		main->last_ran = sampler->ticks;
	}
	op_map_remove(&sampler->by_tid, (uint64_t)thread->tid);
	free_thread(thread);
	if (!--process->threads)
		free_process(process);
}

void process_forget_gone(struct process_sampler *sampler)
{
	size_t kept = 0;

	op_vec_each(thread, &sampler->threads) {
		if ((*thread)->gone)
			forget(sampler, *thread);
		else
			sampler->threads.at[kept++] = *thread;
	}
	sampler->threads.len = kept;
}

static uint64_t nanoseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * OP_SECOND + (uint64_t)time.tv_usec * OP_MICROSECOND;
}

struct process_times process_total_times(struct process_sampler *sampler)
{
	uint64_t unit = OP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	struct rusage orphans;

	getrusage(RUSAGE_CHILDREN, &orphans);
	struct process_times times = { nanoseconds(orphans.ru_utime),
				       nanoseconds(orphans.ru_stime) };

	op_vec_each(thread, &sampler->threads) {
		if ((*thread)->tid != (*thread)->process->pid ||
		    !process_read_usage((*thread)->schedstat, &(struct process_usage){ 0 }))
			continue;
		op_auto_close int proc = op_proc_open((uint32_t)(*thread)->tid);
		op_auto_close int fd = openat(proc, "stat", O_RDONLY | O_CLOEXEC);
		struct stat_line line;

		if (!read_stat(fd, &line))
			continue;
		times.user += unit * (line.fields[USER_TIME] + line.fields[CHILDRENS_USER_TIME]);
		times.system +=
			unit * (line.fields[SYSTEM_TIME] + line.fields[CHILDRENS_SYSTEM_TIME]);
	}
	return times;
}
