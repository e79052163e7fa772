// SPDX-License-Identifier: GPL-2.0-or-later
/* The sampler's loop: its ticks, its children's events, and what it sends to the recorder. */
#include "daemon/source/process_sampler.h"

#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "libop/base/file.h"

#define SEND_INTERVAL (10 * OP_MILLISECOND)
/* A stop that comes within this is not worth a sleep, whose end the program would wait for. */
#define SPIN_TIME (30 * OP_MICROSECOND)
/* How long a command's end is kept from operf, for the sake of a call in some orphan. */
#define GRACE_TIME (2 * OP_SECOND)
/* No event tells that a parked thread's parent has gone to sleep. */
#define PARKED_TIME (200 * OP_MICROSECOND)
#define SHORTEST_SLICE (100 * OP_MICROSECOND)

enum {
	SEND_SIZE = 64 << 10,
	MAX_UNSENT = 32 << 20,
	PINNED_TICKS = 32,
	IDLE_AFTER = 256, /* ticks */
	IDLE_LOOKS = 32,  /* in one tick */
};

struct loop {
	struct process_sampler sampler;
	int signals;
	uint64_t next_send;
	cpu_set_t cpus;
	uint64_t pinned_until; /* in ticks */
	pid_t recorder;
	bool root_ended, dismissed;
};

static int encode(void *context, const struct op_record *record, struct op_error *error)
{
	struct process_sampler *sampler = context;
	const struct op_user_stack *user =
		op_record_has_sample(record) ? record->sample.user : NULL;
	const char *text = record->type == OP_RECORD_MAP    ? record->map.path
			   : record->type == OP_RECORD_NOTE ? record->note
							    : NULL;
	struct process_message message = { .record = *record };

	if (sampler->ended)
		return 0;
	if (op_record_has_sample(record) && sampler->out.len - sampler->sent > MAX_UNSENT) {
		message.record.type = OP_RECORD_LOSS;
		message.record.loss.cause = OP_LOSS_BUFFER;
		message.record.loss.count = record->sample.count;
		user = NULL;
	}
	message.size = text ? strlen(text) + 1 : user ? sizeof(*user) + user->copy_size : 0;
	op_buf_put(&sampler->out, &message, sizeof(message));
	if (text)
		op_buf_put(&sampler->out, text, message.size);
	if (user) {
		op_buf_put(&sampler->out, user, sizeof(*user));
		op_buf_put(&sampler->out, user->copy, user->copy_size);
	}
	return sampler->out.failed ? op_fail_memory(error) : 0;
}

void process_emit(struct process_sampler *sampler, struct process_thread *thread,
		  struct op_record record)
{
	thread->told_at = record.time = record.time ?: op_now();
	record.pid = (uint32_t)thread->process->pid;
	record.tid = record.tid ?: (uint32_t)thread->tid;
	encode(sampler, &record, &sampler->error);
}

static void send_some(struct loop *loop)
{
	struct process_sampler *sampler = &loop->sampler;
	struct op_buf *out = &sampler->out;
	ssize_t size = send(sampler->socket, out->data + sampler->sent, out->len - sampler->sent,
			    MSG_DONTWAIT | MSG_NOSIGNAL);

	if (size < 0 && errno != EAGAIN) {
		loop->dismissed = true;
		sampler->sent = out->len;
	}
	sampler->sent += size > 0 ? (size_t)size : 0;
	if (sampler->sent == out->len)
		loop->next_send = op_now() + SEND_INTERVAL;
	if (sampler->sent > out->len / 2) {
		out->len -= sampler->sent;
		memmove(out->data, out->data + sampler->sent, out->len);
		sampler->sent = 0;
	}
}

/*
 * A thread that has neither used time nor been given a CPU since the last look is asleep or in a
 * queue. One that keeps its CPU does not seem so, because each sample makes it leave that.
 */
static void look(struct process_sampler *sampler, struct process_thread *thread,
		 struct process_tick tick)
{
	if (thread->gone || thread->looked == sampler->ticks)
		return;
	bool ran = process_update_usage(sampler, thread) || thread->ran || !thread->looked;

	thread->ran = false;
	thread->looked = sampler->ticks;
	if (ran)
		thread->last_ran = sampler->ticks;
	if (thread->hold == HOLD_STOPPING || thread->hold == HOLD_PARKED)
		process_shield(sampler, thread, tick);
	if (!(ran || sampler->config.wall) || !process_update_stat(sampler, thread) ||
	    sampler->root_is_loading)
		return;
	if (ran && thread->state == 'R' && !thread->hold) {
		process_shield(sampler, thread, tick);
		process_hold(sampler, thread, tick);
	}
	if (sampler->config.wall)
		process_follow_waits(sampler, thread, ran);
	if (ran)
		process_find_offspring(sampler, thread);
}

static void look_around(struct process_sampler *sampler, struct process_tick tick)
{
	struct process_usage own = { 0 };
	size_t idle_looks = 0;

	process_read_usage(sampler->own_schedstat, &own);
	tick.own_delay = own.delay;
	sampler->ticks++;
	process_find_orphans(sampler);
	/* Threads that are found meanwhile are looked at too. */
	for (size_t i = 0; i < sampler->threads.len; i++)
		if (sampler->ticks - sampler->threads.at[i]->last_ran < IDLE_AFTER)
			look(sampler, sampler->threads.at[i], tick);
	for (size_t left = sampler->threads.len; left && idle_looks < IDLE_LOOKS; left--) {
		struct process_thread *thread =
			sampler->threads.at[sampler->next_idle++ % sampler->threads.len];

		idle_looks += thread->looked != sampler->ticks;
		look(sampler, thread, tick);
	}
	process_forget_gone(sampler);
}

/* Events are only looked at: that leaves a signal with its thread even if we are killed. */
static bool take_event(struct loop *loop, idtype_t type, pid_t id)
{
	struct process_sampler *sampler = &loop->sampler;
	siginfo_t info = { 0 };

	if (waitid(type, (id_t)id, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) || !info.si_pid)
		return false;
	struct process_thread *thread = op_map_pointer(&sampler->by_tid, (uint64_t)info.si_pid);

	if (thread && thread->hold == HOLD_PARKED)
		return false;
	if (info.si_code == CLD_TRAPPED) {
		process_take_stop(sampler, info.si_pid, info.si_status);
		return true;
	}
	if (thread && thread->hold && process_park(sampler, thread, 0))
		return true;
	if (thread)
		process_set_hold(sampler, thread, HOLD_NONE);
	if (info.si_pid == sampler->root && sampler->config.scope == OP_SCOPE_COMMAND)
		loop->root_ended = true;
	else
		waitid(P_PID, (id_t)info.si_pid, &info, WEXITED | WNOHANG | __WALL);
	return true;
}

static void take_events(struct loop *loop)
{
	do {
		while (!loop->root_ended && take_event(loop, P_ALL, 0))
			;
		/* An event that is left, as the command's end is for operf, would hide all else. */
		if (loop->root_ended || loop->sampler.parked)
			op_vec_each(thread, &loop->sampler.threads)
				if ((*thread)->hold)
					take_event(loop, P_PID, (*thread)->tid);
	} while (process_unpark(&loop->sampler));
}

/* Waits for an event, or until the deadline unless that is 0. */
static void await(struct loop *loop, uint64_t deadline)
{
	struct process_sampler *sampler = &loop->sampler;
	size_t unsent = sampler->out.len - sampler->sent;
	uint64_t now = op_now();
	bool sends = unsent > SEND_SIZE || (unsent && now >= loop->next_send);
	short wanted = (short)((loop->dismissed ? 0 : POLLIN) | (sends ? POLLOUT : 0));
	struct pollfd ready[] = { { loop->signals, .events = POLLIN },
				  { wanted ? sampler->socket : -1, .events = wanted } };
	struct signalfd_siginfo info;

	if (unsent && !sends && (!deadline || deadline > loop->next_send))
		deadline = loop->next_send;
	if (sampler->parked && (!deadline || deadline > now + PARKED_TIME))
		deadline = now + PARKED_TIME;
	struct timespec patience = op_timespec(deadline > now ? deadline - now : 0);

	ppoll(ready, OP_COUNT(ready), deadline ? &patience : NULL, NULL);
	if ((ready[0].revents && read(loop->signals, &info, sizeof(info)) > 0) || sampler->parked)
		take_events(loop);
	loop->dismissed |= ready[1].revents & ~POLLOUT;
	if (sends && ready[1].revents)
		send_some(loop);
}

static void take_tick(struct loop *loop, uint64_t now)
{
	struct process_sampler *sampler = &loop->sampler;
	double gain = process_ticks_take(&sampler->clock, now);
	size_t held = sampler->held;

	if (gain > 0)
		look_around(sampler,
			    (struct process_tick){ sampler->clock.next, now, .gain = gain });
	for (uint64_t until = op_now() + SPIN_TIME; sampler->held > held && op_now() < until;)
		take_events(loop);
	/* However slow a tick is, the program gets as long to run before the next. */
	process_ticks_plan(&sampler->clock, 2 * op_now() - now, &sampler->random);
}

/*
 * A system call notices a request to stop at once, and other code only when an interrupt from the
 * sampler's CPU arrives. So frequent calls draw samples, unless the sampler's own timer has already
 * preempted the thread. For that it must sleep on the thread's CPU.
 */
static void change_cpu(struct loop *loop)
{
	struct process_sampler *sampler = &loop->sampler;
	struct process_thread *leader = op_map_pointer(&sampler->by_tid, (uint64_t)sampler->leader);
	cpu_set_t one;

	sampler->leader = 0;
	if (leader && process_update_stat(sampler, leader)) {
		CPU_ZERO(&one);
		CPU_SET(leader->cpu, &one);
		sched_setaffinity(0, sizeof(one), &one);
		loop->pinned_until = sampler->ticks + PINNED_TICKS;
	} else if (loop->pinned_until && sampler->ticks > loop->pinned_until) {
		sched_setaffinity(0, sizeof(loop->cpus), &loop->cpus);
		loop->pinned_until = 0;
	}
}

static void sample(struct loop *loop)
{
	struct process_ticks *clock = &loop->sampler.clock;
	struct timespec jiffy = op_timespec(4 * OP_MILLISECOND);

	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	process_ticks_init(clock, loop->sampler.period, op_nanoseconds(jiffy), op_now());
	sched_getaffinity(0, sizeof(loop->cpus), &loop->cpus);
	while (!loop->root_ended && !loop->dismissed && !loop->sampler.error.code) {
		uint64_t now = op_now();

		if (now >= clock->next)
			take_tick(loop, now);
		change_cpu(loop);
		await(loop, clock->next);
	}
}

static bool is_repairing(const struct process_sampler *sampler)
{
	op_vec_each(thread, &sampler->threads)
		if ((*thread)->hold == HOLD_REPAIRING)
			return true;
	return false;
}

static void cut_repairs(struct process_sampler *sampler)
{
	op_vec_each(thread, &sampler->threads) {
		if ((*thread)->hold != HOLD_REPAIRING)
			continue;
		ptrace(PTRACE_INTERRUPT, (*thread)->tid, 0, 0);
		process_note(sampler,
			     "\"%s\" outlived the command, and one of its reads or writes may have "
			     "been cut short.",
			     (*thread)->name);
	}
}

/* A repair is seen through however long it takes, unless operf is waiting for the command. */
static void let_go(struct loop *loop)
{
	struct process_sampler *sampler = &loop->sampler;
	uint64_t deadline = op_now() + GRACE_TIME;

	while (is_repairing(sampler) || (sampler->held && op_now() < deadline)) {
		if (loop->root_ended && getppid() == loop->recorder && op_now() >= deadline)
			cut_repairs(sampler);
		await(loop, op_now() + GRACE_TIME / 8);
	}
}

static void wind_up(struct loop *loop)
{
	struct process_sampler *sampler = &loop->sampler;

	if (!loop->dismissed && loop->root_ended)
		let_go(loop);
	if (sampler->error.code) {
		sampler->out.len = sampler->sent = 0;
		shutdown(sampler->socket, SHUT_WR);
	} else {
		process_state_doubts(sampler);
		op_buf_put(&sampler->out, &(struct process_message){ .last = true },
			   sizeof(struct process_message));
	}
	sampler->ended = true;
	while (sampler->out.len) {
		loop->next_send = 0;
		await(loop, 0);
	}
	let_go(loop);
}

static void close_all_but(int kept)
{
	op_auto_list struct op_list names = { 0 };
	uint64_t fd;

	op_list_dir(AT_FDCWD, "/proc/self/fd", &names);
	op_vec_each(name, &names)
		if (op_parse_number(*name, INT32_MAX, &fd) && (int)fd != kept)
			close((int)fd);
}

/* From Linux 6.12, a task with a short slice gets a busy CPU as soon as it wakes. */
static void ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attributes = { 0 };

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0))
		return;
	attributes.runtime = SHORTEST_SLICE;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

int process_sampler_run(const struct op_source_config *config, pid_t root, int socket)
{
	struct loop loop = { .sampler = { .config = *config,
					  .period = config->events.at[0].period,
					  .root = root,
					  .root_is_loading = config->scope == OP_SCOPE_COMMAND,
					  .socket = socket,
					  .random.state = op_random_seed() },
			     .recorder = getppid() };
	struct process_sampler *sampler = &loop.sampler;
	sigset_t child;

	close_all_but(socket);
	/* It is to be spared by `pkill -9 operf`. */
	prctl(PR_SET_NAME, "op-sampler");
	prctl(PR_SET_TIMERSLACK, 1);
	ask_for_short_slices();
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	loop.signals = signalfd(-1, &child, SFD_NONBLOCK);
	sampler->queue =
		(struct op_queue){ .deliver = encode, .context = sampler, .released = UINT64_MAX };
	sampler->own_schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	sampler->own_children = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
	if (loop.signals < 0)
		return 1;
	process_watch_root(sampler);
	sample(&loop);
	wind_up(&loop);
	return 0;
}
