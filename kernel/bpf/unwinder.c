// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Walks the user stack of each sample on x86-64, by the tables that the recorder has published.
 * Where it has none yet, it hands the rest of the stack to the recorder as a copy.
 */
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

#include "kernel/abi/walk.h"

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define USER32_CS 0x23
#define RED_ZONE 128
#define BLIND_COPY (64 << 10) /* of a stack whose end is unknown */
#define RECENT_RULES 512
#define WINDOW_WORDS 512
#define PUSHED_BYTES 56 /* below a return address, at most */

/* libbpf finds these members in the running kernel's own types. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct {
	unsigned long start_code, start_stack;
	struct {
		__u64 ctx_id; /* no two address spaces ever have the same */
	} context;
};

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct {
	unsigned int flags;
	struct mm_struct *mm;
	struct thread_struct thread;
};
#pragma clang attribute pop

struct recent_rule {
	__u64 address, serial;
	struct op_rule rule;
};

/* A program may have only 512 bytes of stack. It never interrupts itself. */
struct work {
	struct op_bpf_handover handover;
	struct op_bpf_frames out;
	struct op_bpf_piece piece;
	__u64 window[WINDOW_WORDS]; /* the part of the stack that was read last */
	__u64 window_start, window_size;
	__u64 next_wake;
	__u64 sought;
	__u32 low, high;
};

struct recent {
	struct recent_rule rules[RECENT_RULES];
};

#define ARRAY(name, map_type, flags, value_type, entries)                                          \
	struct {                                                                                   \
		__uint(type, map_type);                                                            \
		__uint(map_flags, flags);                                                          \
		__uint(max_entries, entries);                                                      \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

/* The recorder sets the sizes that are 0 here. */
ARRAY(cells, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, union op_cell, 0);
ARRAY(spaces, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, struct op_bpf_space, OP_BPF_SPACES);
/* For each CPU, the bytes of copies that its ring can take before it is next emptied. */
ARRAY(allowances, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u64, 0);
ARRAY(works, BPF_MAP_TYPE_PERCPU_ARRAY, 0, struct work, 1);
ARRAY(recents, BPF_MAP_TYPE_PERCPU_ARRAY, 0, struct recent, 1);
/* Both lead to the CPU's ring of samples. The second wakes the recorder. */
ARRAY(quiet, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, __u32, 0);
ARRAY(urgent, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, __u32, 0);

const volatile struct op_bpf_settings settings = { .max_frames = OP_BPF_MAX_FRAMES };

struct context {
	struct bpf_perf_event_data *event;
	struct work *work;
	struct recent *recent;
	struct op_bpf_space *space;
	bool blind;
};

static __always_inline void *item(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

/* So that the compiler checks the very register that it goes on to use, as verifiers ask. */
static __always_inline __u64 opaque(__u64 value)
{
	asm volatile("" : "+r"(value));
	return value;
}

/* A read costs as much as the rest of a step, so it takes the frame's other words, or more frames.
 */
static __noinline bool move_window(struct work *work, __u64 address)
{
	__u64 within = address % OP_BPF_PIECE_SIZE,
	      before = within < PUSHED_BYTES ? within : PUSHED_BYTES;
	bool large = address - work->handover.walk.registers[OP_REG_SP] > sizeof(work->window) / 2;
	__u64 size = large ? before + 8 : sizeof(work->window);

	if (size > OP_BPF_PIECE_SIZE - within + before) /* the next page may not be there */
		size = OP_BPF_PIECE_SIZE - within + before;
	size = opaque(size);
	work->window_start = address - before;
	work->window_size = 0;
	if (size > sizeof(work->window) ||
	    bpf_probe_read_user(work->window, size, (const void *)work->window_start))
		return false;
	work->window_size = size;
	return true;
}

static __always_inline bool op_walk_read(void *stack, __u64 address, __u64 *word)
{
	struct work *work = stack;

	if (address % 8 ||
	    (address - work->window_start >= work->window_size && !move_window(work, address)))
		return false;
	*word = work->window[opaque((address - work->window_start) / 8) % WINDOW_WORDS];
	return true;
}

/* The bisections keep their bounds in `work`, where the verifier does not follow each path. */

static long bisect_mappings(__u32 round, struct context *context)
{
	struct work *work = context->work;
	__u64 middle = opaque((work->low + work->high) / 2);

	if (work->high - work->low <= 1 || middle >= OP_BPF_MAPPINGS)
		return 1;
	if (context->space->mappings[middle].start <= work->sought)
		work->low = middle;
	else
		work->high = middle;
	return 0;
}

static long bisect_rows(__u32 round, struct context *context)
{
	struct work *work = context->work;
	__u32 middle = work->low + (work->high - work->low) / 2;
	const union op_cell *cell = item(&cells, middle);

	if (work->high - work->low <= 1 || !cell)
		return 1;
	if (cell->row.offset <= work->sought)
		work->low = middle;
	else
		work->high = middle;
	return 0;
}

/* False if the address is in no published mapping. */
static __always_inline bool find_rule(struct context *context, __u64 address, struct op_rule *rule)
{
	struct work *work = context->work;

	work->sought = address;
	work->low = 0;
	work->high = context->space->count;
	bpf_loop(16, bisect_mappings, context, 0);
	__u64 index = opaque(work->low);

	if (index >= OP_BPF_MAPPINGS || !work->high)
		return false;
	struct op_bpf_mapping mapping = context->space->mappings[index];

	if (address - mapping.start >= mapping.size)
		return false;
	if (!mapping.rows) {
		*rule = (struct op_rule){ .kind = OP_RULE_FRAME_POINTER };
		return true;
	}
	work->sought = address - mapping.start + mapping.offset;
	work->low = mapping.table;
	work->high = mapping.table + mapping.rows;
	bpf_loop(32, bisect_rows, context, 0);
	const union op_cell *row = item(&cells, work->low);

	if (!row)
		return false;
	__u32 first = mapping.table + row->row.rule;

#pragma unroll
	for (__u32 i = 0; i < OP_RULE_CELLS; i++) {
		const union op_cell *cell = item(&cells, first + i);

		if (!cell)
			return false;
		((union op_cell *)rule)[i] = *cell;
	}
	return true;
}

static long take_frame(__u32 round, struct context *context)
{
	struct work *work = context->work;
	struct op_walk *walk = &work->handover.walk;
	__u64 address = op_walk_address(walk), depth = opaque(work->out.depth);
	struct recent_rule *recent =
		&context->recent->rules[(address ^ address >> 9) & (RECENT_RULES - 1)];

	if (depth >= settings.max_frames || depth >= OP_BPF_MAX_FRAMES) {
		work->out.result = OP_WALK_TOO_DEEP;
		return 1;
	}
	if (recent->address != address || recent->serial != work->out.serial) {
		recent->serial = 0;
		if (!find_rule(context, address, &recent->rule))
			return 1;
		recent->address = address;
		recent->serial = work->out.serial;
	}
	work->out.frames[depth] = op_walk_frame(walk->pc, walk->exact, &recent->rule);
	work->out.depth = depth + 1;
	work->out.result = op_walk_step(walk, &recent->rule, work);
	return work->out.result != OP_WALK_GOES_ON;
}

static long send_piece(__u32 number, struct context *context)
{
	const struct op_bpf_handover *handover = &context->work->handover;
	struct op_bpf_piece *piece = &context->work->piece;

	piece->record = OP_BPF_PIECE;
	piece->at = number * OP_BPF_PIECE_SIZE;
	/* A large frame may have pages that were never touched. */
	if (bpf_probe_read_user(piece->bytes, sizeof(piece->bytes),
				(const void *)(handover->copy_start + piece->at)))
		return context->blind && number > 1;
	return bpf_perf_event_output(context->event, &quiet, BPF_F_CURRENT_CPU, piece,
				     sizeof(*piece)) != 0;
}

static __always_inline long send_handover(struct context *context)
{
	struct work *work = context->work;
	__u64 now = bpf_ktime_get_ns();

	if (now < work->next_wake)
		return bpf_perf_event_output(context->event, &quiet, BPF_F_CURRENT_CPU,
					     &work->handover, sizeof(work->handover));
	work->next_wake = now + settings.wake_interval;
	return bpf_perf_event_output(context->event, &urgent, BPF_F_CURRENT_CPU, &work->handover,
				     sizeof(work->handover));
}

/* A thread's own data lies just above its stack, and the first thread's arguments above theirs. */
static __always_inline void hand_over(struct context *context, struct task_struct *task)
{
	struct op_bpf_handover *handover = &context->work->handover;
	__u64 *allowance = item(&allowances, bpf_get_smp_processor_id());
	__u64 start = (handover->walk.registers[OP_REG_SP] - RED_ZONE) & -OP_BPF_PIECE_SIZE;
	__u64 size = task->mm->start_stack - start;

	if (!allowance)
		return;
	if (size > OP_BPF_MAX_COPY)
		size = task->thread.fsbase - start;
	context->blind = size > OP_BPF_MAX_COPY;
	size = context->blind ? BLIND_COPY : (size + OP_BPF_PIECE_SIZE - 1) & -OP_BPF_PIECE_SIZE;
	if (size > *allowance)
		size = 0;
	*allowance -= size;
	handover->record = OP_BPF_HANDOVER;
	handover->copy_start = start;
	handover->copy_size = size;
	if (!send_handover(context))
		bpf_loop(size / OP_BPF_PIECE_SIZE, send_piece, context, 0);
}

/* Starts from where the thread last ran its own code. */
static __noinline enum op_walk_result begin(struct work *work, struct task_struct *task)
{
	struct op_walk *walk = &work->handover.walk;
	struct pt_regs *saved = (struct pt_regs *)work->piece.bytes;
	__u64 *to = walk->registers;

	work->out.depth = 0;
	work->window_size = 0;
	if (bpf_probe_read_kernel(saved, sizeof(*saved), (const void *)bpf_task_pt_regs(task)) ||
	    !op_walk_is_code(saved->rip))
		return OP_WALK_UNREADABLE;
	to[0] = saved->rax, to[1] = saved->rdx, to[2] = saved->rcx, to[3] = saved->rbx;
	to[4] = saved->rsi, to[5] = saved->rdi, to[6] = saved->rbp, to[7] = saved->rsp;
	to[8] = saved->r8, to[9] = saved->r9, to[10] = saved->r10, to[11] = saved->r11;
	to[12] = saved->r12, to[13] = saved->r13, to[14] = saved->r14, to[15] = saved->r15;
	walk->pc = saved->rip;
	walk->known = OP_ALL_REGISTERS;
	walk->exact = true;
	walk->chained = false;
	if ((__u16)saved->cs != USER32_CS)
		return OP_WALK_GOES_ON;
	work->out.frames[0] = walk->pc | OP_WALKED_EXACT;
	work->out.depth = 1;
	return OP_WALK_FOREIGN;
}

static __always_inline void walk_stack(struct context *context, struct task_struct *task)
{
	struct op_bpf_frames *out = &context->work->out;

	out->space = task->mm->context.ctx_id;
	out->result = begin(context->work, task);
	context->space = item(&spaces, out->space % OP_BPF_SPACES);
	if (out->result || !context->space)
		return;
	volatile const struct op_bpf_space *space = context->space;

	out->serial = space->serial;
	if (out->serial && space->id == out->space) {
		bpf_loop(OP_BPF_MAX_FRAMES + 1, take_frame, context, 0);
		if (space->serial != out->serial)
			out->result = begin(context->work, task);
	}
	if (out->result == OP_WALK_GOES_ON)
		hand_over(context, task);
}

/* It returns 1, so that the kernel goes on to write the sample. */
SEC("perf_event")
int oprism_unwind(struct bpf_perf_event_data *event)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct context context = { event, item(&works, 0), .recent = item(&recents, 0) };

	if (!context.work || !context.recent)
		return 1;
	struct op_bpf_frames *out = &context.work->out;

	out->record = OP_BPF_FRAMES;
	out->result = OP_WALK_AT_ROOT;
	out->depth = 0;
	out->address = event->regs.rip;
	out->space = out->serial = 0;
	/* Late in an exit, and in an exec until the program is loaded, there is no user stack. */
	if (!(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && task->mm && task->mm->start_code)
		walk_stack(&context, task);
	__u64 size = opaque(__builtin_offsetof(struct op_bpf_frames, frames) + 8ULL * out->depth);

	if (size <= sizeof(*out))
		bpf_perf_event_output(event, &quiet, BPF_F_CURRENT_CPU, out, size);
	return 1;
}

char licence[] SEC("license") = "GPL";
