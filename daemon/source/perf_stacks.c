// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's half of a stack always comes from perf_event's own walk. The user's half comes from
 * the BPF program, whose records lie just before their sample in the ring; or else from registers,
 * a copy of the stack and the chain of frame pointers, all in the sample.
 */
#include <sys/ioctl.h>

#include "daemon/source/buffers.h"
#include "daemon/source/perf.h"

#ifdef __aarch64__
#define SAMPLED_REGISTERS ((1ULL << 33) - 1)
#else
#define SAMPLED_REGISTERS 0xff01ffULL /* all but the flags and segments */
#endif

/* Among short processes every sample is handed over, and a wake-up costs more than the walk. */
#define SLOW_WAKE_INTERVAL (500 * OP_MILLISECOND)

enum {
	MAX_COPY = 62 << 10, /* a whole sample may have 64 KiB */
	MIN_COPY = 4 << 10,
	COPIES_IN_RING = 64,
	TOP_FRAMES_COPY = 1 << 10,
	SAMPLE_OVERHEAD = 512,
};

int perf_choose_unwinding(struct perf_source *perf, struct op_error *error)
{
	struct op_bpf_config config = { perf->cpus.len,
					op_source_table_cells(&perf->config),
					{ perf->config.stack_depth + 1,
					  op_buffer_fills_slowly(&perf->config) ? SLOW_WAKE_INTERVAL
										: 0 } };
	enum op_unwind *method = &perf->config.unwind;
	struct op_error why;

	if (perf->config.stack_depth && (*method == OP_UNWIND_AUTO || *method == OP_UNWIND_BPF)) {
		bool failed = op_bpf_open(&perf->bpf, &config, &why);

		if (failed && *method == OP_UNWIND_BPF)
			return op_fail(error, why.code,
				       "the BPF unwinder cannot be used, because %s. Try "
				       "--unwind=copy.",
				       why.message);
		if (failed && why.code != EPERM && why.code != ENOSYS)
			op_warn("note: stacks are copied, and deep ones may be cut. The BPF "
				"unwinder "
				"cannot be used, because %s.",
				why.message);
		*method = failed ? OP_UNWIND_COPY : OP_UNWIND_BPF;
	}
	perf->base.unwind = *method;
	perf->base.tables = perf->bpf.tables;
	return 0;
}

/* The kernel runs only programs of their own kind for tracepoints and probes. */
static enum op_unwind method_of(const struct perf_source *perf, const struct perf_stream *stream)
{
	bool traces = perf->config.events.at[stream->event].type->kind &
		      (OP_KIND_TRACEPOINT | OP_KIND_PROBE);

	return perf->config.unwind == OP_UNWIND_BPF && traces ? OP_UNWIND_COPY
							      : perf->config.unwind;
}

/* Each sample takes the whole of this in the ring, however small its stack. */
static size_t copy_size(const struct perf_source *perf, enum op_unwind method)
{
	if (method == OP_UNWIND_FP)
		return TOP_FRAMES_COPY;
	return OP_MIN(OP_MAX(perf->samples_size / COPIES_IN_RING, (size_t)MIN_COPY),
		      (size_t)MAX_COPY);
}

size_t perf_largest_stack(const struct perf_source *perf)
{
	if (!perf->config.stack_depth)
		return 0;
	return SAMPLE_OVERHEAD + sizeof(uint64_t) * perf->config.stack_depth +
	       copy_size(perf, perf->config.unwind);
}

void perf_describe_stack(const struct perf_source *perf, const struct perf_stream *stream,
			 struct perf_event_attr *attr)
{
	enum op_unwind method = method_of(perf, stream);

	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = (uint16_t)perf->kernel_stack_limit;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	attr->exclude_callchain_user = method == OP_UNWIND_BPF;
	if (method == OP_UNWIND_BPF)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = SAMPLED_REGISTERS;
	attr->sample_stack_user = (uint32_t)copy_size(perf, method);
}

int perf_attach_unwinder(const struct perf_source *perf, const struct perf_stream *stream, int fd)
{
	if (stream->role == PERF_BPF_QUIET || stream->role == PERF_BPF_URGENT)
		return op_bpf_set_output(&perf->bpf, stream->role == PERF_BPF_URGENT,
					 stream->buffer->cpu, fd);
	if (!perf->bpf.object || !perf_role_has_stacks(stream->role) ||
	    method_of(perf, stream) != OP_UNWIND_BPF)
		return 0;
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, perf->bpf.program);
}

int perf_open_outputs(struct perf_source *perf, struct perf_cpu *cpu)
{
	if (!perf->bpf.object)
		return 0;
	perf_allow_copies(perf, &cpu->samples);
	if (!perf_stream_open(perf, PERF_BPF_QUIET, 0, -1, &cpu->samples))
		return -1;
	return perf_stream_open(perf, PERF_BPF_URGENT, 0, -1, &cpu->samples) ? 0 : -1;
}

void perf_allow_copies(const struct perf_source *perf, const struct perf_buffer *buffer)
{
	if (perf->bpf.object)
		__atomic_store_n(&perf->bpf.allowances[buffer->cpu], perf->samples_size / 4 * 3,
				 __ATOMIC_RELAXED);
}

static void take_handover(struct perf_walked *walked, struct op_cursor in)
{
	const void *bytes = op_cursor_take(&in, sizeof(walked->handover));

	walked->copy.len = 0;
	walked->handed_over = bytes;
	if (bytes)
		memcpy(&walked->handover, bytes, sizeof(walked->handover));
}

/* A page that could not be read stays zero, which is no return address. */
static int take_piece(struct perf_walked *walked, struct op_cursor in)
{
	op_cursor_u32(&in);
	size_t at = op_cursor_u32(&in), end = at + OP_BPF_PIECE_SIZE;
	const uint8_t *bytes = op_cursor_take(&in, OP_BPF_PIECE_SIZE);

	if (!bytes || !walked->handed_over || at < walked->copy.len || end > OP_BPF_MAX_COPY)
		return 0;
	if (!op_vec_extend(&walked->copy, end - walked->copy.len))
		return -1;
	memcpy(walked->copy.at + at, bytes, OP_BPF_PIECE_SIZE);
	return 0;
}

int perf_decode_walked(struct perf_source *perf, struct perf_buffer *buffer, struct op_cursor in)
{
	struct op_cursor raw = op_cursor_part(&in, op_cursor_u32(&in)), head = raw;

	if (!raw.at)
		return 0;
	if (!buffer->walked)
		buffer->walked = calloc(1, sizeof(*buffer->walked));
	struct perf_walked *walked = buffer->walked;

	if (!walked)
		return -1;
	if (walked->has_frames) /* their sample has been lost */
		walked->has_frames = walked->handed_over = false;
	switch (op_cursor_u32(&head)) {
	case OP_BPF_HANDOVER:
		perf->base.wants_tables = true;
		take_handover(walked, raw);
		return 0;
	case OP_BPF_PIECE:
		return take_piece(walked, raw);
	case OP_BPF_FRAMES:
		memcpy(&walked->frames, raw.at, OP_MIN(raw.left, sizeof(walked->frames)));
		walked->has_frames = walked->frames.depth <= OP_BPF_MAX_FRAMES;
		return 0;
	default:
		return 0;
	}
}

void perf_forget_walked(struct perf_buffer *buffer)
{
	if (buffer->walked)
		op_vec_free(&buffer->walked->copy);
	free(buffer->walked);
	buffer->walked = NULL;
}

static void join_walked(struct perf_walked *walked, struct op_sample_record *sample,
			struct op_user_stack *user)
{
	if (!walked || !walked->has_frames || walked->frames.address != sample->address) {
		sample->stack_end = OP_STACK_NOT_READY;
		return;
	}
	const struct op_bpf_frames *frames = &walked->frames;
	bool unfinished = frames->result == OP_WALK_GOES_ON;

	*user = (struct op_user_stack){ OP_UNWIND_BPF, (const uint64_t *)frames->frames,
					frames->depth, frames->result,
					frames->space, .serial = frames->serial };
	if (unfinished && walked->handed_over) {
		user->walk = walked->handover.walk;
		user->copy = walked->copy.at;
		user->copy_start = walked->handover.copy_start;
		user->copy_size = walked->copy.len;
	}
	if (unfinished && !walked->handed_over)
		sample->stack_end = OP_STACK_NOT_READY;
	else if (frames->depth || frames->result != OP_WALK_AT_ROOT)
		sample->user = user;
	walked->has_frames = walked->handed_over = false;
}

static void decode_registers(struct op_cursor *in, struct op_walk *walk)
{
	for (unsigned i = 0; i <= OP_REGISTERS; i++) {
#ifdef __aarch64__
		unsigned number = i;
#else
		/* From perf's order to DWARF's, in which the pc comes last too. */
		static const uint8_t first[] = { 0, 3, 2, 1, 4, 5, 6, 7, OP_REGISTERS };
		unsigned number = i < OP_COUNT(first) ? first[i] : i - 1;
#endif
		*(number < OP_REGISTERS ? &walk->registers[number] : &walk->pc) = op_cursor_u64(in);
	}
	walk->known = OP_ALL_REGISTERS;
	walk->exact = true;
}

/* `chain` begins with where the thread was. It is empty if the thread has no user stack. */
static void decode_copy(struct op_cursor *in, struct op_sample_record *sample,
			struct perf_stack *stack, uint64_t *chain, unsigned length)
{
	struct op_user_stack *user = &stack->user;
	uint64_t abi = op_cursor_u64(in);

	if (abi == PERF_SAMPLE_REGS_ABI_NONE || (!length && sample->kernel))
		return;
	decode_registers(in, &user->walk);
	uint64_t room = op_cursor_u64(in);

	sample->user = user;
	if (abi != PERF_SAMPLE_REGS_ABI_64) {
		user->frames = chain;
		user->depth = length;
		user->result = OP_WALK_FOREIGN;
		return;
	}
	user->copy = op_cursor_take(in, room);
	user->copy_size = room ? op_cursor_u64(in) : 0;
	user->copy_size = OP_MIN(user->copy_size, room);
	user->copy_start = user->walk.registers[OP_REG_SP];
	user->chain = chain + 1;
	user->chain_length = length ? length - 1 : 0;
}

void perf_decode_stack(const struct perf_source *perf, const struct perf_stream *stream,
		       struct op_cursor *in, struct op_sample_record *sample,
		       struct perf_stack *stack)
{
	unsigned count = 0, in_kernel = 0, wanted = perf->config.stack_depth;
	enum op_unwind method = method_of(perf, stream);
	bool kernel = false;

	for (uint64_t left = op_cursor_u64(in); left && !in->failed; left--) {
		uint64_t entry = op_cursor_u64(in);

		if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
			kernel = entry == (uint64_t)PERF_CONTEXT_KERNEL;
		} else if (count < OP_COUNT(stack->chain)) {
			stack->chain[count++] = entry;
			in_kernel += kernel;
		}
	}
	enum op_stack_end cut = count > wanted + 1 ? OP_STACK_DEPTH : OP_STACK_KERNEL_LIMIT;

	/* The first address is the sample's own. */
	sample->callers = stack->chain + 1;
	sample->depth = sample->kernel_depth = (uint16_t)OP_MIN(OP_MAX(in_kernel, 1U) - 1, wanted);
	sample->stack_end = OP_STACK_ROOT;
	stack->user =
		(struct op_user_stack){ method, .chain_end = count >= perf->kernel_stack_limit
								     ? cut
								     : OP_STACK_FRAME_POINTERS };
	if (method == OP_UNWIND_BPF)
		join_walked(stream->buffer->walked, sample, &stack->user);
	else
		decode_copy(in, sample, stack, stack->chain + in_kernel, count - in_kernel);
	if (in_kernel >= perf->kernel_stack_limit) {
		sample->stack_end = cut;
		sample->user = NULL;
	}
}
