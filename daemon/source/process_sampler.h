// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sampler is a process of its own, so that it leaves the program in order whatever becomes of
 * the recorder. At random moments it attaches to each thread that is on a CPU, stops it, copies its
 * registers and stack, and detaches. In between, the program is not traced.
 */
#pragma once

#include <sys/ptrace.h>
#include <sys/user.h>

#include "daemon/source/process_ticks.h"
#include "daemon/source/snapshot.h"
#include "daemon/source/source.h"
#include "libop/base/buf.h"
#include "libop/base/map.h"
#include "libop/base/random.h"

/* What waitid() gives for a stop, other than the number of a signal. */
enum {
	PROCESS_CALL_STOP = SIGTRAP | 0x80,
	PROCESS_INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << 8
};

enum {
	PROCESS_EXITING = 0x4 /* among a thread's flags */
};

/* What the sampler sends: this, and then `size` bytes of what the record points to. */
struct process_message {
	struct op_record record;
	uint32_t size;
	bool last; /* it has no record, and the sampler has ended well */
};

/* process_ids.c: between our IDs and those in /proc. No ID above 0 means no such task. */

pid_t process_own_id(pid_t listed);
pid_t process_listed_id(pid_t tid);
void process_forget_id(pid_t tid);

/* process_registers.c: all that depends on the architecture. */

struct process_call {
	long number;
	uint64_t args[6];
	bool lacks_first;
};

size_t process_read_memory(pid_t tid, uint64_t address, void *into, size_t size);
/* False for a thread that is not stopped, or is a 32-bit one. */
bool process_get_registers(pid_t tid, struct user_regs_struct *registers);
bool process_set_registers(pid_t tid, const struct user_regs_struct *registers);
struct op_walk process_walk_from(const struct user_regs_struct *registers);
uint64_t process_thread_pointer(pid_t tid, const struct user_regs_struct *registers);
int64_t process_result(const struct user_regs_struct *registers);
void process_set_result(struct user_regs_struct *registers, int64_t result);
bool process_is_at_call(pid_t tid, const struct user_regs_struct *registers);
/* The system call from which a thread is returning as it stops. False if there is none. */
bool process_find_call(pid_t tid, const struct user_regs_struct *registers,
		       struct process_call *call);
/* Has that call begin again, unless the handler of a signal is to run. */
void process_restart_call(pid_t tid, struct user_regs_struct registers,
			  const struct process_call *call);
/* Has the thread make a call, by the instruction that lies just before its pc. */
bool process_make_call(pid_t tid, struct user_regs_struct registers,
		       const struct process_call *call);
/* The same by an instruction that is written at the pc, which ruins the program. */
bool process_force_call(pid_t tid, struct user_regs_struct registers,
			const struct process_call *call);

/* process_argument.c, for arm64 */
bool process_find_first_argument(pid_t tid, const struct user_regs_struct *registers,
				 uint64_t *argument);

/* process_repair.c: undoes what a stop does to a system call. */

struct process_repair {
	struct user_regs_struct registers; /* as the call left them */
	struct process_call call;
	uint64_t vector, vector_length; /* the buffers, if the call takes several */
	uint64_t done, asked; /* bytes or events of the whole, and of the piece under way */
	bool entered;
	bool failed; /* the call may have been cut, and its first argument is lost */
};

/* Bit N - 1 stands for signal N. */
struct process_signals {
	uint64_t pending; /* and not blocked */
	uint64_t ignored;
};

struct process_signals process_read_signals(pid_t tid);
/* Whether the stop is for a signal that the thread ignores. */
bool process_is_ignored(pid_t tid, int status);
/*
 * Each is for a stopped thread. True if it has been sent on to make up the rest of a transfer, and
 * its next stop is for process_repair_step(). Otherwise it is ready to be detached.
 */
bool process_repair_begin(pid_t tid, const struct user_regs_struct *registers,
			  struct process_repair *repair);
bool process_repair_step(pid_t tid, int status, struct process_repair *repair);

/* process_setid.c: a program that is executed while traced does not get its privileges. */

bool process_lacks_privileges(pid_t tid);
/* For a thread that is stopped at the end of that exec: it executes the program again. */
bool process_repeat_exec(pid_t tid);

/* The sampler's state. */

/* From schedstat. The kernel adds to a running thread's time only at its own ticks. */
struct process_usage {
	uint64_t time, delay, slices;
};

/* What a process's stat file shows of its program. An exec all but always changes it. */
struct process_layout {
	uint64_t start_code, end_code, start_stack;
};

struct process_range {
	uint64_t start, end;
};

struct process {
	pid_t pid;
	size_t threads;
	bool described; /* the recorder knows of it */
	bool recount;	/* a thread has ended, which may hide the start of another */
	bool stale;	/* its mappings may have changed */
	uint64_t next_reading, generation;
	struct process_layout layout;
	uint64_t program;	/* its inode */
	struct op_map mappings; /* hashes of those that the recorder knows */
	OP_VEC(struct process_range) code;
};

struct process_tick {
	uint64_t planned, time;
	uint64_t own_delay; /* the sampler's wait for CPUs until then */
	double gain;
};

enum process_hold {
	HOLD_NONE,
	HOLD_STOPPING,
	HOLD_REPAIRING,
	HOLD_EXECUTING,
	HOLD_PARKED /* stopped or ended, and waiting for its parent to be let go */
};

struct process_thread {
	pid_t tid;
	struct process *process;
	int schedstat, stat, children;
	struct process_usage usage;
	uint64_t last_ran, looked; /* in ticks */
	bool gone, renamed, refused;
	bool ran;	       /* since the last look, as was seen outside one */
	bool catches_children; /* it has a handler for SIGCHLD */

	char name[OP_COMM_SIZE], state;
	uint64_t flags, faults, memory, siblings, cpu;
	struct process_layout layout;
	uint64_t generation; /* of the process, when the recorder was told of this thread */
	enum op_state told;  /* for time off the CPU */
	uint64_t told_at, delay_told;

	enum process_hold hold;
	pid_t shielded; /* its parent thread, if SIGCHLD must not come while that is held */
	int parked_signal;
	struct process_tick held_at;
	struct process_usage held_usage;
	uint64_t counted; /* CPU time that samples stand for, or that has been given up */
	double at_calls;  /* the share of its latest samples */
	bool chatty;	  /* that share has once been high */
	struct process_repair repair;
};

struct process_times {
	uint64_t user, system;
};

struct process_sampler {
	struct op_source_config config;
	uint64_t period;
	pid_t root;
	bool root_is_loading; /* it is still a copy of operf */
	bool ended;	      /* the last message has been made */
	int socket;
	struct op_queue queue; /* it holds nothing back, and delivers to `out` */
	struct op_buf out;
	size_t sent;
	struct op_error error; /* once it is set, the sampler winds up */
	struct op_random random;

	OP_VEC(struct process_thread *) threads;
	struct op_map by_tid;
	struct op_map strangers; /* children from before the recording */
	struct op_map notes;
	size_t next_idle, held, parked;
	int own_children, own_schedstat;
	struct process_ticks clock;
	uint64_t ticks; /* that were taken */
	pid_t leader;	/* a thread whose CPU the sampler is to move to */
	uint64_t stops, samples, samples_at_calls;
	uint64_t time_seen; /* in the threads that were found */
	struct process_times before;
	struct op_buf text;
	uint8_t *copy;
};

/* process_check.c */
int process_check_target(pid_t pid, struct op_error *error);

/* process_sampler.c */
/* The life of the sampler. It is the parent of a command, so that Yama lets it attach. */
int process_sampler_run(const struct op_source_config *config, pid_t root, int socket);
void process_emit(struct process_sampler *sampler, struct process_thread *thread,
		  struct op_record record);

/* process_notes.c */
/* Each text is sent once. */
OP_PRINTF(2, 3) void process_note(struct process_sampler *sampler, const char *format, ...);
/* Says, at the end, in what ways the profile may be off. */
void process_state_doubts(struct process_sampler *sampler);

/* process_tree.c: finds threads and children. */
void process_watch_root(struct process_sampler *sampler);
bool process_read_usage(int schedstat, struct process_usage *usage);
/* Each marks the thread as gone if it fails. The first tells whether the thread has run. */
bool process_update_usage(struct process_sampler *sampler, struct process_thread *thread);
bool process_update_stat(struct process_sampler *sampler, struct process_thread *thread);
void process_find_offspring(struct process_sampler *sampler, struct process_thread *thread);
void process_list_children(struct process_sampler *sampler, struct process_thread *thread,
			   struct op_ids *children);
void process_find_orphans(struct process_sampler *sampler);
void process_forget_gone(struct process_sampler *sampler);
/* The CPU time of all that is watched, and of the children that have been waited for. */
struct process_times process_total_times(struct process_sampler *sampler);

/* process_maps.c */
/* Brings the recorder up to date with a thread and its code, which includes `pc` unless it is 0. */
bool process_describe(struct process_sampler *sampler, struct process_thread *thread, uint64_t pc);

/* process_stops.c */
void process_hold(struct process_sampler *sampler, struct process_thread *thread,
		  struct process_tick tick);
void process_set_hold(struct process_sampler *sampler, struct process_thread *thread,
		      enum process_hold hold);
/* `status` is that of waitid(). */
void process_take_stop(struct process_sampler *sampler, pid_t tid, int status);

/* process_shield.c */
/* For a thread that is about to be held, and at each tick while it is. */
void process_shield(struct process_sampler *sampler, struct process_thread *thread,
		    struct process_tick tick);
/* For a thread that is to be let go, with a signal or 0. True if that has to wait. */
bool process_park(struct process_sampler *sampler, struct process_thread *thread, int signal);
/* Lets go of those that need wait no more, and tells whether there were any. */
bool process_unpark(struct process_sampler *sampler);

/* process_waits.c */
void process_follow_waits(struct process_sampler *sampler, struct process_thread *thread, bool ran);
void process_end_wait(struct process_sampler *sampler, struct process_thread *thread);
