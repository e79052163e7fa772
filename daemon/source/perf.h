// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The perf_event source, shared by its parts:
 *
 *	perf_open.c	rings and events
 *	perf_decode.c	the kernel's records to ours
 *	perf_stacks.c	asks for stacks, and reads them
 *	perf_waits.c	time off the CPU
 *	perf_timer.c	keeps timers honest
 *	perf_hotplug.c	CPUs that come and go
 *	perf_cgroup.c	the one cgroup that is sampled
 *	perf_parents.c	keeps a thread's events from passing to its children
 *	perf.c		the source's operations, and losses
 *
 * Each CPU has one ring for samples and one for the records of mappings and processes, so that a
 * loss in either is known for what it is.
 */
#pragma once

#include "daemon/source/bpf.h"
#include "daemon/source/jitter.h"
#include "daemon/source/perf_ring.h"
#include "daemon/source/snapshot.h"
#include "daemon/source/source.h"
#include "libop/base/cgroup.h"
#include "libop/base/map.h"

#define PERF_OUR_SAMPLE                                                                            \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* What the BPF program has written for the sample that is to come. */
struct perf_walked {
	bool handed_over, has_frames;
	struct op_bpf_handover handover;
	OP_VEC(uint8_t) copy;
	struct op_bpf_frames frames;
};

struct perf_buffer {
	struct op_perf_ring ring;
	uint32_t cpu;
	uint64_t last_time;
	/* Dropped records: by the ring's LOST records, by its events' counters, and passed on. */
	uint64_t lost_announced, lost_counted, lost_reported;
	/* Recent samples in the ring, and what they counted as. */
	uint64_t taken, kept;
	struct perf_walked *walked; /* NULL until it is needed */
	uint64_t last_switch;
};

struct perf_cpu {
	struct perf_buffer samples, changes; /* closed until the CPU is needed */
	struct perf_stream *clock;	     /* while the whole CPU is sampled */
};

enum perf_role {
	PERF_CHANGES,	  /* forks, execs, mappings and exits */
	PERF_KERNEL_CODE, /* BPF programs and the like, where PERF_CHANGES follows only threads */
	PERF_COUNTER,	  /* any event but a timer */
	PERF_INHERITED_TIMER, /* follows new threads, each at the period that it was born with */
	PERF_JITTERED_TIMER,  /* of one CPU, or of one thread on one CPU */
	PERF_SWITCH_STACKS,   /* a sample each time that a thread leaves its CPU */
	PERF_SWITCHES,
	PERF_BPF_QUIET, /* the BPF program's output */
	PERF_BPF_URGENT,
};

static inline bool perf_role_has_stacks(enum perf_role role)
{
	return role >= PERF_COUNTER && role <= PERF_SWITCH_STACKS;
}

/* Whether it is switched on and off with sampling. */
static inline bool perf_role_samples(enum perf_role role)
{
	return role >= PERF_COUNTER && role <= PERF_SWITCHES;
}

/* An open event. Its descendants in new threads write under its ID. */
struct perf_stream {
	int fd;
	uint64_t id;
	enum perf_role role;
	uint32_t event;
	int tid; /* 0 for the recorder, -1 for all */
	struct perf_buffer *buffer;
	uint64_t count, lost; /* as last read */

	struct op_jitter jitter;
	uint64_t restart_count; /* `count` at the last restart */
	uint64_t look_count,
		looked; /* `count` and the time when it was last asked how busy it is */
	uint64_t opened, last_sample;
	bool finished; /* its thread has ended */
};

/* For each timer event that follows threads. */
struct perf_lifetimes {
	uint64_t period;      /* that new threads are born with */
	double exits, time;   /* recent: threads that ended, and CPU time */
	double tails, ticked; /* in all: the likely time after last ticks, and that before */
};

/* A thread that has become busy under an inherited timer. */
struct perf_adoption {
	uint32_t tid;
	const struct perf_stream *inherited;
};

struct perf_cgroup {
	struct op_cgroup_tree tree;
	int fd; /* -1 while there has been none */
	uint64_t id;
};

struct perf_source {
	struct op_source base; /* its descriptor is an epoll set */
	struct op_source_config config;
	int alarm;
	struct op_random random;
	OP_VEC(struct perf_cpu) cpus; /* by number */
	bool follows_cpus;
	uint64_t cpus_checked;
	size_t samples_size, changes_size;
	struct op_map streams; /* by ID */
	bool has_lost_counters, has_build_ids, has_cgroups;
	struct perf_cgroup cgroup;
	unsigned kernel_stack_limit;
	struct op_bpf bpf;
	struct op_map switched; /* see perf_waits.c */

	/* The keys are perf_place_key()s. */
	bool overlapping;	/* a thread may have inherited events as well as its own */
	struct op_map owners;	/* then: the one stream whose samples count */
	struct op_map busy;	/* recent samples of inherited timers */
	struct op_map jittered; /* threads' own timers */
	OP_VEC(struct perf_adoption) to_adopt;
	struct op_ids exited;  /* threads whose last samples may not have been read yet */
	struct op_map parents; /* see perf_parents.c */

	uint64_t busy_since, lifetimes_aged, new_exits, shortest_period;
	struct perf_lifetimes lifetimes[OP_MAX_EVENTS];
};

static inline uint64_t perf_place_key(uint32_t tid, uint32_t cpu, uint32_t event)
{
	return (uint64_t)tid << 32 | (uint64_t)cpu << 8 | event;
}

/* perf.c */
int perf_switch_sampling(struct perf_source *perf, unsigned long request, struct op_error *error);

/* perf_open.c */
int perf_open_all(struct perf_source *perf, struct op_error *error);
/* Gives a command's first thread the events that it cannot inherit. */
int perf_open_probes(struct perf_source *perf, pid_t child, struct op_error *error);
/* These three return -1 with errno. */
int perf_open_samplers(struct perf_source *perf, struct perf_cpu *cpu, int tid);
int perf_open_rings(struct perf_source *perf, struct perf_cpu *cpu);
int perf_open_streams(struct perf_source *perf, struct perf_cpu *cpu, int tid);
/* NULL with errno on failure. */
struct perf_stream *perf_stream_open(struct perf_source *perf, enum perf_role role, uint32_t event,
				     int tid, struct perf_buffer *buffer);
/* Updates `count` and `lost`, and the buffer's sum of losses. */
void perf_stream_read(struct perf_source *perf, struct perf_stream *stream);
void perf_stream_close(struct perf_source *perf, struct perf_stream *stream);

/* perf_decode.c */
struct perf_decoder {
	struct perf_source *perf;
	struct perf_buffer *buffer;
	struct op_queue *queue;
};

op_perf_record_fn perf_decode;

/* perf_stacks.c. Those that take no error return -1 with errno. */
/* What a decoded sample points to. */
struct perf_stack {
	uint64_t chain[OP_MAX_STACK_DEPTH + 2];
	struct op_user_stack user;
};

/* Settles config.unwind, and loads the BPF program if that is to be used. */
int perf_choose_unwinding(struct perf_source *perf, struct op_error *error);
/* The most bytes that a stack adds to a sample. */
size_t perf_largest_stack(const struct perf_source *perf);
void perf_describe_stack(const struct perf_source *perf, const struct perf_stream *stream,
			 struct perf_event_attr *attr);
int perf_attach_unwinder(const struct perf_source *perf, const struct perf_stream *stream, int fd);
int perf_open_outputs(struct perf_source *perf, struct perf_cpu *cpu);
/* Call it when the ring has been emptied. */
void perf_allow_copies(const struct perf_source *perf, const struct perf_buffer *buffer);
int perf_decode_walked(struct perf_source *perf, struct perf_buffer *buffer, struct op_cursor in);
void perf_forget_walked(struct perf_buffer *buffer);
void perf_decode_stack(const struct perf_source *perf, const struct perf_stream *stream,
		       struct op_cursor *in, struct op_sample_record *sample,
		       struct perf_stack *stack);

/* perf_waits.c */
bool perf_must_peek(const struct perf_source *perf);
void perf_describe_switches(const struct perf_stream *stream, struct perf_event_attr *attr);
/* -1 with errno. */
int perf_open_switches(struct perf_source *perf, struct perf_cpu *cpu, int tid);
int perf_decode_switch(struct perf_decoder *decoder, unsigned misc, struct op_cursor in,
		       struct op_error *error);
/* Has the next perf_peek() look at every thread of a process that was already running. */
int perf_find_sleepers(struct perf_source *perf, struct op_error *error);
int perf_peek(struct perf_source *perf, struct op_queue *queue, struct op_error *error);

/* perf_timer.c */
void perf_timer_init(struct perf_source *perf);
/* How many samples this one counts as. `period` is that of an inherited timer. */
unsigned perf_timer_sample(struct perf_source *perf, struct perf_stream *stream,
			   const struct op_record *record, uint64_t period);
void perf_timer_exit(struct perf_source *perf, uint32_t tid);
/* Call it after draining the rings. With `tick`, the delay that it last asked for has passed. */
void perf_timer_maintain(struct perf_source *perf, bool tick);
uint64_t perf_timer_delay(struct perf_source *perf);
/* Call it once the streams have been read for the last time. */
int perf_timer_finish(struct perf_source *perf, struct op_queue *queue, struct op_error *error);

/* perf_hotplug.c. If a CPU has come online, *unwatched_since is when it was last seen offline. */
int perf_follow_cpus(struct perf_source *perf, uint64_t *unwatched_since, struct op_error *error);

/* perf_cgroup.c */
int perf_open_cgroup(struct perf_source *perf, struct op_error *error);
/* Then a failure to open events is none: the successor will get them. It keeps errno. */
bool perf_cgroup_has_gone(const struct perf_source *perf);
int perf_explain_cgroup(const struct perf_source *perf, struct op_error *error);
int perf_follow_cgroup(struct perf_source *perf, struct op_error *error);

/* perf_parents.c */
void perf_parent_pin(struct perf_source *perf, uint32_t tid);
void perf_parent_forked(struct perf_source *perf, uint32_t tid);
void perf_parent_exited(struct perf_source *perf, uint32_t tid);
void perf_parents_free(struct perf_source *perf);
