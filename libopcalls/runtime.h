// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The runtime that opcalls preloads. doc/calls.md describes its design.
 *
 * A *slot* is the place of a return address, and so also a position on a stack.
 */
#pragma once

#include <string.h>
#include <time.h>

#include "libopcalls/abi.h"
#include "libopcalls/layout.h"
#include "libopcalls/system.h"

#pragma GCC visibility push(hidden)

#define OPC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OPC_MAX(a, b) ((a) > (b) ? (a) : (b))

/* An open call. */
struct frame {
	uintptr_t slot;
	uint64_t time;
	const struct opc_symbol *symbol;
	uint32_t budget; /* the levels of calls within it that are to be recorded */
	uint32_t flags;
	uintptr_t caller; /* if it is estimated */
	/* Under -t: the track's cursor and time before the call. */
	uint8_t *mark;
	uint64_t mark_time;
};

enum {
	FIRST_FRAMES = 64
};

/* A stack of the program, and the calls that are open on it. The first frame is no call. */
struct fibre {
	uintptr_t low, high;
	uint32_t id;
	bool is_exact;	     /* its bounds are not guesses */
	struct track *owner; /* it has the true `top` */
	/* If it is an array on a thread's stack: that stack, and the call that holds the array. */
	const struct fibre *host;
	size_t host_depth;
	uint64_t host_time;
	struct fibre *next_spare;
	struct frame *frames, *top;
	struct grown_frames *grown;
	size_t capacity, skipped;
	struct frame first_frames[FIRST_FRAMES];
};

/* The writer of a stream. The fast path uses the members up to `gate`. */
struct track {
	uintptr_t busy; /* the position of the hook that is at work here, or 0 */
	uint8_t *cursor, *limit;
	uint64_t last;
	struct frame *top, *last_frame;
	uintptr_t low;
	struct opc_block *block;
	uint32_t gate; /* the fast path is open while this equals the epoch */

	struct thread *thread;
	struct fibre *fibre;
	uint32_t level, stream, number;
	enum op_calls_stack_cause cause; /* for the next block */
	uint64_t lost;
	uint64_t pinned; /* no call that began by then can be taken back */
};

/* A signal handler that interrupts a hook is recorded on the next track. */
struct thread {
	struct track tracks[OP_LEVEL_KERNEL];
	uint32_t epoch, tid;
	struct opc_process process;
	uintptr_t signal_stack, signal_stack_size;
	/* The tasks of vfork() and clone() that have this thread's TLS. */
	uint32_t sharers;
	uintptr_t guest_stack; /* the top of the latest one's, or 0 if it has this thread's */
	struct thread *guests, *next_guest;
	unsigned destructions;
	struct fibre own, nested[OP_LEVEL_KERNEL - 1];
};

/* A function and a place that calls it. It never changes, unless the function is unloaded. */
struct site {
	uintptr_t caller, pc;
	const struct opc_symbol *symbol;
	uint32_t next;
	uint32_t record; /* of a call, without its time; 0 if the fast path cannot serve */
};

/* As x86_64.S saves them. */
struct registers {
	uint64_t vectors[8][2];
	uintptr_t r10, r9, r8, r11, rdi, rsi, rdx, rcx, rax;
	uintptr_t pc;
};

#define OPC_CHECK(type, member, offset)                                                            \
	_Static_assert(offsetof(struct type, member) == (offset), #offset)
OPC_CHECK(track, busy, TRACK_BUSY);
OPC_CHECK(track, cursor, TRACK_CURSOR);
OPC_CHECK(track, limit, TRACK_LIMIT);
OPC_CHECK(track, last, TRACK_LAST);
OPC_CHECK(track, top, TRACK_TOP);
OPC_CHECK(track, last_frame, TRACK_LAST_FRAME);
OPC_CHECK(track, low, TRACK_LOW);
OPC_CHECK(track, block, TRACK_BLOCK);
OPC_CHECK(track, gate, TRACK_GATE);
OPC_CHECK(frame, slot, FRAME_SLOT);
OPC_CHECK(frame, time, FRAME_TIME);
OPC_CHECK(frame, symbol, FRAME_SYMBOL);
OPC_CHECK(frame, budget, FRAME_BUDGET);
OPC_CHECK(frame, flags, FRAME_FLAGS);
OPC_CHECK(site, caller, SITE_CALLER);
OPC_CHECK(site, pc, SITE_PC);
OPC_CHECK(site, symbol, SITE_SYMBOL);
OPC_CHECK(site, next, SITE_NEXT);
OPC_CHECK(site, record, SITE_RECORD);
_Static_assert(sizeof(struct frame) == FRAME_SIZE && sizeof(struct site) == 1 << SITE_SHIFT, "");

/* start.c */

enum opc_state {
	OPC_UNSTARTED,
	OPC_RECORDING,
	OPC_STOPPED,
};

extern struct opc_runtime {
	enum opc_state state;
	struct opc_arena *arena;
	struct opc_settings settings;
	struct opc_process process;
	int (*read_clock)(clockid_t clock, struct timespec *now);
	pthread_key_t key;
	uintptr_t page_size;
	uintptr_t main_stack_low, main_stack_high;
	const void *main_thread;
} opc;

/* A child of fork() finds this zeroed. It has a page of its own, of any size. */
extern struct opc_fresh {
	uint32_t epoch; /* the process's ID in the trace */
	uint32_t lock;
	uint32_t scans, forks; /* that are under way */
	bool has_loaded;       /* it has begun with exec, or has called dlopen() */
} __attribute__((aligned(65536))) opc_fresh;

/* Starts the runtime if it is time to. Returns whether it records. */
bool opc_start(void);
/* Returns the file that the recorder answers with, as shared memory, or NULL. */
void *opc_ask(struct opc_request *request, struct opc_answer *answer, int protection);
void opc_report_trouble(enum opc_trouble trouble);
void opc_count_loss(enum op_calls_loss cause);

static inline uint64_t opc_ticks(void)
{
#ifdef __x86_64__
	if (opc.settings.uses_tsc)
		return __builtin_ia32_rdtsc();
#endif
	return opc_nanoseconds();
}

/* objects.c */

struct object {
	uintptr_t bias, start, end;
	uint64_t fingerprint;
	const struct opc_table *table;
	uintptr_t trampolines, trampolines_size;
	bool is_unloaded, was_seen;
};

/* Brings the list of loaded binaries up to date. */
void opc_scan_objects(void);
/* The same, unless this is a child of fork() that has loaded nothing. */
void opc_scan_own_objects(void);
void opc_before_fork(void);
void opc_after_fork(void);
/* The function at that address, or the library call whose trampoline is there. */
const struct opc_symbol *opc_find_function(uintptr_t pc);
/* The ID of the symbol at just that address, or 0. */
uint32_t opc_find_pointee(uintptr_t address);

/* patch.c */

void opc_patch(struct object *object);
const struct opc_symbol *opc_trampoline_symbol(const struct object *object, uintptr_t pc);

/* sites.c */

extern struct site opc_sites[];
extern uint8_t opc_stubs[];
extern uint32_t opc_buckets[];

void opc_prepare_sites(void);
/* `caller` is 0 for a site that needs no stub. NULL if there is no room for it. */
const struct site *opc_find_site(uintptr_t caller, uintptr_t pc, bool is_ordinary);
void opc_forget_sites(uintptr_t start, uintptr_t end);

static inline uintptr_t opc_stub_of(const struct site *site)
{
	return (uintptr_t)opc_stubs + ((uintptr_t)site - (uintptr_t)opc_sites) + STUB_ENTRY;
}

static inline bool opc_is_stub(uintptr_t address)
{
	return address - (uintptr_t)opc_stubs < SITE_AREA;
}

static inline const struct site *opc_site_of(uintptr_t stub)
{
	return &opc_sites[(stub - (uintptr_t)opc_stubs) >> SITE_SHIFT];
}

/* threads.c */

extern OPC_THREAD_LOCAL struct thread *opc_own;
extern OPC_THREAD_LOCAL bool opc_is_inside;

/* The calling task's state, or NULL if it is not to be traced now. */
struct thread *opc_thread(void);
/* The track for a hook at that position, or NULL. It is on the right fibre. */
struct track *opc_claim(uintptr_t position);
void opc_end_thread(void *context);
/* Another task is about to run with this thread's TLS, on the stack with that top or else on ours.
 */
void opc_share(uintptr_t stack);
/* That task has called exec or has ended. */
void opc_unshare(void);

static inline void opc_release(struct track *track)
{
	opc_barrier();
	track->busy = 0;
}

static inline bool opc_on_signal_stack(const struct thread *thread, uintptr_t position)
{
	return position - thread->signal_stack < thread->signal_stack_size;
}

/* Whether what lay at `old` is gone when the thread is at `now`. */
static inline bool opc_is_deeper(const struct thread *thread, uintptr_t old, uintptr_t now)
{
	bool is_aside = opc_on_signal_stack(thread, old);

	return is_aside != opc_on_signal_stack(thread, now) ? is_aside : old < now;
}

/* fibres.c */

void opc_fibre_init(struct fibre *fibre, uintptr_t low, uintptr_t high);
void opc_fibre_free(struct fibre *fibre);
void opc_attach(struct track *track, struct fibre *fibre);
/* Leaves a fibre that other threads may take up. */
void opc_detach(struct track *track);
bool opc_grow_frames(struct track *track);
/* Moves the track to the fibre that holds the position. Returns whether that is another. */
bool opc_follow(struct track *track, uintptr_t position);
void opc_declare_fibre(const struct track *track, uintptr_t low, uintptr_t high);

static inline bool opc_fibre_holds(const struct fibre *fibre, uintptr_t position)
{
	return position >= fibre->low && position < fibre->high;
}

/* stream.c */

/* Where values are to be taken from. */
struct values {
	const struct op_capture *captures;
	uint32_t count;
	const struct registers *registers;
	uintptr_t slot;
	bool are_results;
};

/* Each comes before the track's frames change. The first sets the frame's time and mark. */
void opc_put_call(struct track *track, struct frame *frame, const struct values *values);
/* `how` is 0 for a return that was seen. */
void opc_put_return(struct track *track, enum op_calls_extended how, uint64_t now,
		    const struct values *values);
void opc_put_switch(struct track *track);
void opc_put_exit(struct track *track);
/* Hands the block to the recorder. */
void opc_submit(struct track *track);

static inline uint8_t *opc_put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)value | 0x80;
	*at++ = (uint8_t)value;
	return at;
}

/* capture.c */

enum {
	MAX_VALUE_SIZE = OP_MAX_CAPTURED_STRING + 2
};

uint8_t *opc_put_values(uint8_t *at, const struct thread *thread, const struct values *values);

/* hooks.c */

void opc_enter(const struct registers *registers, uintptr_t *slot, int kind);
void opc_leave(const struct registers *registers, uintptr_t slot);
int opc_personality(int version, int actions);
/* Ends the calls that lay deeper than the position. */
void opc_unwind(struct track *track, uintptr_t position);
/* Ends the calls that are known to be over, in a thread that is at the position. */
void opc_settle(struct track *track, uintptr_t position);
/* Gives the calls that share the slot their return address back. `track` may be NULL. */
void opc_unhook(struct track *track, uintptr_t *slot);

/* notices.c and assembly */

/* As x86_64.S saves them. */
struct loader_arguments {
	long third, second, first;
};

void opc_find_next_functions(void);
void *opc_before_loader(uintptr_t *slot, int which, const struct loader_arguments *arguments);
int opc_after_vfork(long result);
void opc_entry_hook(void);
void opc_return_hook(void);

#pragma GCC visibility pop
