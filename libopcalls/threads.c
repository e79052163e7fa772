// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives each task its state, and each hook a track that no other hook is using. */
#include <limits.h>
#include <signal.h>

#include "libopcalls/runtime.h"

enum {
	MAX_FIRST_FRAMES = 1 << 20 /* the bytes on a new stack at its first hook */
};

OPC_THREAD_LOCAL struct thread *opc_own;
OPC_THREAD_LOCAL bool opc_is_inside;

static uint32_t task_id(void)
{
	return (uint32_t)opc_syscall(SYS_gettid);
}

static struct opc_process child_of(struct opc_process parent, enum op_calls_origin origin)
{
	return (struct opc_process){
		.id = __atomic_add_fetch(&opc.arena->processes, 1, __ATOMIC_RELAXED),
		.parent = parent.id,
		.origin = origin,
		.pid = (uint32_t)opc_syscall(SYS_getpid),
		.program = parent.program,
		.foreign = parent.foreign || opc_syscall(SYS_getppid) == 0,
		.started = opc_nanoseconds(),
	};
}

static void notice_fork(void)
{
	uint64_t mask = opc_lock();

	if (!opc_fresh.epoch) {
		opc.process = child_of(opc.process, OP_ORIGIN_FORK);
		__atomic_store_n(&opc_fresh.epoch, opc.process.id, __ATOMIC_RELEASE);
	}
	opc_unlock(mask);
}

/* Begins new streams. Any blocks are the parent's. */
static void begin_streams(struct thread *thread, enum op_calls_stack_cause cause)
{
	thread->epoch = opc_fresh.epoch;
	thread->process = opc.process;
	thread->tid = task_id();
	thread->sharers = 0;
	thread->guests = NULL;
	for (struct track *track = thread->tracks; track < thread->tracks + OP_LEVEL_KERNEL;
	     track++) {
		track->cursor = track->limit = NULL;
		track->block = NULL;
		track->stream = track->number = 0;
		track->lost = 0;
		track->cause = cause;
		track->pinned = track->last = opc_ticks();
	}
	thread->tracks[0].gate = thread->epoch;
}

/* Except in the first thread, glibc puts the TLS right above the stack. */
static void find_stacks(struct thread *thread)
{
	stack_t aside = { .ss_flags = SS_DISABLE };

	thread->own.is_exact = opc.main_thread == &opc_own;
	if (thread->own.is_exact)
		opc_fibre_init(&thread->own, opc.main_stack_low, opc.main_stack_high);
	else
		opc_fibre_init(&thread->own, (uintptr_t)&opc_own, (uintptr_t)&opc_own);
	opc_syscall(SYS_sigaltstack, NULL, &aside);
	if (!(aside.ss_flags & SS_DISABLE)) {
		thread->signal_stack = (uintptr_t)aside.ss_sp;
		thread->signal_stack_size = aside.ss_size;
	}
}

static struct thread *new_thread(void)
{
	struct thread *thread = opc_allocate(sizeof(*thread));

	if (!thread)
		return NULL;
	for (uint32_t level = 0; level < OP_LEVEL_KERNEL; level++) {
		thread->tracks[level].thread = thread;
		thread->tracks[level].level = level;
	}
	find_stacks(thread);
	opc_attach(&thread->tracks[0], &thread->own);
	begin_streams(thread, OP_STACK_AT_START);
	return thread;
}

static void free_thread(struct thread *thread)
{
	if (thread->tracks[0].fibre != &thread->own) {
		uint64_t mask = opc_lock();

		opc_detach(&thread->tracks[0]);
		opc_unlock(mask);
	}
	opc_fibre_free(&thread->own);
	for (size_t i = 0; i < OP_LEVEL_KERNEL - 1; i++)
		opc_fibre_free(&thread->nested[i]);
	opc_unmap(thread, sizeof(*thread));
}

static void adopt_thread(void)
{
	struct opc_libc saved;

	if (!opc_libc_begin(&saved))
		return;
	if (!saved.thread) { /* or a signal handler has been quicker */
		saved.thread = new_thread();
		pthread_setspecific(opc.key, saved.thread);
	}
	opc_libc_end(&saved);
}

/* A child of vfork() goes on with its parent's calls, and must not end them for the parent. */
static void copy_calls(struct thread *guest, const struct thread *host)
{
	const struct track *from = &host->tracks[0];
	struct track *to = &guest->tracks[0];

	opc_fibre_init(&guest->own, from->fibre->low, from->fibre->high);
	guest->own.is_exact = from->fibre->is_exact;
	opc_attach(to, &guest->own);
	for (const struct frame *frame = from->fibre->frames + 1; frame <= from->top; frame++)
		if (to->top < to->last_frame || opc_grow_frames(to))
			*++to->top = *frame;
	to->cause = OP_STACK_INHERITED;
}

static void move_stack(struct thread *guest, uintptr_t top)
{
	uintptr_t position = (uintptr_t)__builtin_frame_address(0);

	if (top - position > MAX_FIRST_FRAMES)
		return;
	opc_fibre_init(&guest->own, position, top);
	guest->own.is_exact = false;
	opc_attach(&guest->tracks[0], &guest->own);
}

static struct thread *find_guest(struct thread *host, uint32_t tid)
{
	struct thread *guest = __atomic_load_n(&host->guests, __ATOMIC_ACQUIRE);

	while (guest && guest->tid != tid)
		guest = guest->next_guest;
	if (guest)
		return guest;
	uint64_t mask = opc_lock();

	guest = new_thread();
	if (guest) {
		if (opc_syscall(SYS_getpid) != host->process.pid)
			guest->process = child_of(host->process, OP_ORIGIN_SHARED);
		if (host->guest_stack)
			move_stack(guest, host->guest_stack);
		else
			copy_calls(guest, host);
		guest->next_guest = host->guests;
		__atomic_store_n(&host->guests, guest, __ATOMIC_RELEASE);
	}
	opc_unlock(mask);
	return guest;
}

struct thread *opc_thread(void)
{
	if ((opc.state != OPC_RECORDING && !opc_start()) || opc_is_inside)
		return NULL;
	if (!__atomic_load_n(&opc_fresh.epoch, __ATOMIC_ACQUIRE))
		notice_fork();
	if (!opc_own)
		adopt_thread();
	struct thread *thread = opc_own;

	if (!thread) {
		opc_count_loss(OP_LOST_RECORDS);
		return NULL;
	}
	if (thread->epoch != opc_fresh.epoch) {
		uint64_t mask = opc_mask();

		if (thread->epoch != opc_fresh.epoch)
			begin_streams(thread, OP_STACK_INHERITED);
		opc_unmask(mask);
	}
	uint32_t tid = thread->sharers ? task_id() : thread->tid;

	return tid == thread->tid ? thread : find_guest(thread, tid);
}

void opc_share(uintptr_t stack)
{
	if (!opc_thread())
		return;
	__atomic_add_fetch(&opc_own->sharers, 1, __ATOMIC_SEQ_CST);
	opc_own->guest_stack = stack;
	opc_own->tracks[0].gate = 0;
}

/* The guests' blocks are left for the recorder, which may have taken them back already. */
void opc_unshare(void)
{
	struct thread *host = opc_own;

	if (!host || !host->sharers || __atomic_sub_fetch(&host->sharers, 1, __ATOMIC_SEQ_CST))
		return;
	while (host->guests) {
		struct thread *guest = host->guests;

		host->guests = guest->next_guest;
		free_thread(guest);
	}
	host->tracks[0].gate = host->epoch;
}

/* A signal handler has left by a jump, so the hook that it interrupted will never go on. */
static bool is_abandoned(const struct track *track, uintptr_t position)
{
	const struct thread *thread = track->thread;
	const struct fibre *fibre = thread->tracks[0].fibre;

	return (opc_fibre_holds(fibre, position) || opc_on_signal_stack(thread, position)) &&
	       (position == track->busy || opc_is_deeper(thread, track->busy, position));
}

/* What a hook has half done is put right by the stack with which the next block begins. */
static void recover(struct track *abandoned)
{
	uint64_t mask = opc_mask();

	for (struct track *track = abandoned->thread->tracks + OP_LEVEL_KERNEL;
	     track-- > abandoned;) {
		if (track > abandoned && track->fibre && !track->busy)
			opc_unwind(track, track->fibre->high);
		if (track > abandoned && track->fibre)
			track->top = track->fibre->frames;
		if (track->busy) {
			opc_submit(track);
			track->pinned = track->last = opc_ticks();
		}
		track->busy = 0;
	}
	opc_unmask(mask);
}

/* A handler's calls are filtered as if the innermost call below had made them. */
static void prepare_nested(struct track *track)
{
	const struct frame *host = track[-1].top;

	if (!track->fibre) {
		struct fibre *fibre = &track->thread->nested[track->level - 1];

		opc_fibre_init(fibre, 0, UINTPTR_MAX);
		opc_attach(track, fibre);
	}
	if (host && track->top == track->fibre->frames) {
		track->top->budget = host->budget;
		track->top->flags = FRAME_SLOW | (host->flags & FRAME_MUTED);
	}
}

struct track *opc_claim(uintptr_t position)
{
	struct thread *thread = opc_thread();

	if (!thread)
		return NULL;
	for (struct track *track = thread->tracks; track < thread->tracks + OP_LEVEL_KERNEL;
	     track++) {
		if (track->busy && is_abandoned(track, position))
			recover(track);
		if (track->busy)
			continue;
		track->busy = position;
		opc_barrier();
		if (track->level != OP_LEVEL_PROGRAM)
			prepare_nested(track);
		else if (!opc_fibre_holds(track->fibre, position) || track->fibre->owner != track)
			opc_follow(track, position);
		return track;
	}
	opc_count_loss(OP_LOST_RECORDS);
	return NULL;
}

/* The destructors of the program's keys may be traced too, so this waits for the last round. */
void opc_end_thread(void *context)
{
	struct thread *thread = context;
	uintptr_t position = (uintptr_t)__builtin_frame_address(0);

	if (++thread->destructions < PTHREAD_DESTRUCTOR_ITERATIONS) {
		pthread_setspecific(opc.key, thread);
		return;
	}
	uint64_t mask = opc_mask();

	if (opc_thread() == thread && !thread->sharers) {
		if (thread->tracks[0].busy)
			recover(&thread->tracks[0]);
		opc_follow(&thread->tracks[0], position);
		opc_unwind(&thread->tracks[0], thread->own.high);
		opc_put_exit(&thread->tracks[0]);
		for (size_t level = 0; level < OP_LEVEL_KERNEL; level++)
			opc_submit(&thread->tracks[level]);
		opc_own = NULL;
		free_thread(thread);
	}
	opc_unmask(mask);
}
