// SPDX-License-Identifier: GPL-2.0-or-later
/* A sample's fields come in a fixed order, and its event says which of them it has. */
#include "libop/base/random.h"
#include "libop/import/perf_data.h"

/* Old headers lack these. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

#define WORD sizeof(uint64_t)
#define KNOWN_FORMATS (2 * FORMAT_LOST - 1)
/* No code lies there, as a return address or as an instruction. */
#define NOWHERE 1

#ifdef __aarch64__
#define ARCHITECTURE "aarch64"
#define PERF_PC 32
#define PERF_SP 31
#else
#define ARCHITECTURE "x86_64"
#define PERF_PC 8
#define PERF_SP 7
#endif

enum {
	MAX_GROUP = 256,
	USUAL_MAX_STACK = 127,
	X86_REGISTERS = 24,
};

struct sample {
	const struct perf_event_attr *attr;
	struct op_record record;
	struct op_cursor readings, chain, registers, copy;
	uint64_t abi;
	uint64_t callers[OP_MAX_STACK_DEPTH];
	struct op_user_stack user;
};

static uint64_t take_if(struct op_cursor *in, uint64_t present)
{
	return present ? op_cursor_u64(in) : 0;
}

static struct op_cursor take_words(struct op_cursor *in, uint64_t count)
{
	return op_cursor_part(in, op_mul_saturated(count, WORD));
}

static struct op_cursor take_readings(struct op_cursor *in, uint64_t format)
{
	uint64_t each = 1 + (uint64_t)__builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));
	uint64_t times = (uint64_t)__builtin_popcountll(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));

	if (!(format & PERF_FORMAT_GROUP))
		return take_words(in, each + times);
	uint64_t count = op_cursor_u64(in);

	if (count > MAX_GROUP)
		op_cursor_fail(in);
	take_words(in, times);
	return take_words(in, count * each);
}

static void skip_branches(struct op_cursor *in, uint64_t kinds)
{
	uint64_t count = op_cursor_u64(in);

	take_if(in, kinds & BRANCH_HW_INDEX);
	take_words(in, op_mul_saturated(count, kinds & BRANCH_COUNTERS ? 4 : 3));
}

static void take_copy(struct op_cursor *in, struct sample *sample)
{
	const struct perf_event_attr *attr = sample->attr;

	if (attr->sample_type & PERF_SAMPLE_RAW)
		op_cursor_take(in, op_cursor_u32(in));
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(in, attr->branch_sample_type);
	sample->abi = op_cursor_u64(in);
	if (sample->abi != PERF_SAMPLE_REGS_ABI_64)
		return;
	sample->registers = take_words(in, (uint64_t)__builtin_popcountll(attr->sample_regs_user));
	sample->copy = op_cursor_part(in, op_cursor_u64(in));
	uint64_t filled = take_if(in, sample->copy.left);

	sample->copy.left = OP_MIN(sample->copy.left, filled);
}

static bool has_copies(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_REGS_USER &&
	       attr->sample_type & PERF_SAMPLE_STACK_USER;
}

static bool take_fields(struct op_cursor in, struct sample *sample)
{
	struct op_record *record = &sample->record;
	uint64_t type = sample->attr->sample_type;

	take_if(&in, type & PERF_SAMPLE_IDENTIFIER);
	record->sample.address = take_if(&in, type & PERF_SAMPLE_IP);
	uint64_t task = take_if(&in, type & PERF_SAMPLE_TID);

	record->pid = (uint32_t)task;
	record->tid = (uint32_t)(task >> 32);
	/* The last instants of a task that has been reaped. */
	if (record->pid == UINT32_MAX || record->tid == UINT32_MAX)
		record->pid = record->tid = 0;
	record->time = take_if(&in, type & PERF_SAMPLE_TIME);
	take_if(&in, type & PERF_SAMPLE_ADDR);
	take_if(&in, type & PERF_SAMPLE_ID);
	take_if(&in, type & PERF_SAMPLE_STREAM_ID);
	record->sample.cpu = type & PERF_SAMPLE_CPU ? (uint32_t)op_cursor_u64(&in) : OP_NO_CPU;
	record->sample.weight = take_if(&in, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		sample->readings = take_readings(&in, sample->attr->read_format);
	sample->chain = take_words(&in, take_if(&in, type & PERF_SAMPLE_CALLCHAIN));
	if (has_copies(sample->attr))
		take_copy(&in, sample);
	return !in.failed;
}

static void add_caller(struct sample *sample, uint64_t address, bool kernel)
{
	struct op_sample_record *made = &sample->record.sample;

	/* A broken chain holds anything, and the attributor takes the top bits for flags. */
	if (!address || (!kernel && address > OP_WALKED_ADDRESS))
		address = NOWHERE;
	sample->callers[made->depth++] = address;
	made->kernel_depth += kernel;
}

/* Markers say whose addresses follow. The first of the sample's own kind is the sample's. */
static void follow_chain(struct sample *sample)
{
	struct op_sample_record *made = &sample->record.sample;
	uint64_t own = (uint64_t)(made->kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
	uint64_t context = own;
	unsigned count = 0;
	bool past_own = false;

	/* A chain that stays in the kernel is a kernel thread's, unless the rest was declined. */
	made->stack_end =
		sample->attr->exclude_callchain_user ? OP_STACK_UNEXPLAINED : OP_STACK_ROOT;
	while (sample->chain.left) {
		uint64_t entry = op_cursor_u64(&sample->chain);

		if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
			context = entry;
			continue;
		}
		bool user = context == (uint64_t)PERF_CONTEXT_USER;

		count++;
		if (user)
			made->stack_end = OP_STACK_FRAME_POINTERS;
		if (context == own && !past_own) {
			past_own = true;
		} else if (made->depth == OP_MAX_STACK_DEPTH) {
			made->stack_end = OP_STACK_DEPTH;
			return;
		} else if (user || (context == own && made->depth == made->kernel_depth)) {
			add_caller(sample, entry, !user);
		}
	}
	if (count >= (unsigned)(sample->attr->sample_max_stack ?: USUAL_MAX_STACK))
		made->stack_end = OP_STACK_KERNEL_LIMIT;
	else if (context == CONTEXT_USER_DEFERRED || !count ||
		 (!made->kernel && made->stack_end == OP_STACK_ROOT))
		made->stack_end = OP_STACK_UNEXPLAINED;
}

/* From perf's number of a register to DWARF's; OP_REGISTERS or more if walks do not use it. */
static unsigned dwarf_number(unsigned number)
{
#ifdef __aarch64__
	return number;
#else
	static const uint8_t first[] = { 0, 3, 2, 1, 4, 5, 6, 7 };

	return number < OP_COUNT(first) ? first[number] : number >= 16 ? number - 8 : OP_REGISTERS;
#endif
}

/* A file without features still shows its architecture in the registers that it asked for. */
static bool can_walk(const struct perfdata *perf, uint64_t registers)
{
	const char *architecture = perf->facts.recording.architecture;

	if (!(registers >> PERF_PC & registers >> PERF_SP & 1))
		return false;
	if (architecture)
		return strcmp(architecture, ARCHITECTURE) == 0;
	return PERF_PC >= X86_REGISTERS || !(registers >> X86_REGISTERS);
}

static void prepare_walk(struct sample *sample)
{
	struct op_user_stack *user = &sample->user;
	struct op_walk *walk = &user->walk;

	*user = (struct op_user_stack){ OP_UNWIND_COPY, .walk.exact = true, .copy = sample->copy.at,
					.copy_size = sample->copy.left };
	for (uint64_t left = sample->attr->sample_regs_user; left; left &= left - 1) {
		unsigned number = (unsigned)__builtin_ctzll(left), dwarf = dwarf_number(number);
		uint64_t value = op_cursor_u64(&sample->registers);

		if (number == PERF_PC) {
			walk->pc = value;
		} else if (dwarf < OP_REGISTERS) {
			walk->registers[dwarf] = value;
			walk->known |= 1U << dwarf;
		}
	}
	user->copy_start = walk->registers[OP_REG_SP];
	sample->record.sample.user = user;
}

static void find_callers(struct perfdata *perf, struct sample *sample)
{
	struct op_sample_record *made = &sample->record.sample;

	/* perf asks for a chain even where the copy is to give all callers. */
	if (!(sample->attr->sample_type & PERF_SAMPLE_CALLCHAIN))
		return;
	made->callers = sample->callers;
	follow_chain(sample);
	perf->counts.chains += made->stack_end == OP_STACK_FRAME_POINTERS;
	if (!has_copies(sample->attr) || made->stack_end != OP_STACK_UNEXPLAINED)
		return;
	if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE) {
		made->stack_end = made->kernel ? OP_STACK_ROOT : OP_STACK_UNEXPLAINED;
	} else if (sample->abi == PERF_SAMPLE_REGS_ABI_64 &&
		   can_walk(perf, sample->attr->sample_regs_user)) {
		prepare_walk(sample);
	} else {
		perf->counts.foreign_copies++;
		made->stack_end = sample->abi == PERF_SAMPLE_REGS_ABI_32 ? OP_STACK_FOREIGN
									 : OP_STACK_OTHER_MACHINE;
	}
}

/* A sample stands for each counter that it carries, by as much as that has advanced. */
static int push_readings(struct perfdata *perf, struct sample *sample, struct op_error *error)
{
	const struct perf_event_attr *attr = sample->attr;
	struct op_cursor *in = &sample->readings;
	uint64_t format = attr->read_format;

	while (in->left) {
		uint64_t value = op_cursor_u64(in);

		if (!(format & PERF_FORMAT_GROUP)) {
			take_if(in, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
			take_if(in, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
		}
		uint64_t id = op_cursor_u64(in);
		const struct perfdata_event *event = perfdata_event_by_id(perf, id);

		take_if(in, format & FORMAT_LOST);
		if (!event) {
			perf->counts.losses[OP_LOSS_DAMAGE]++;
			continue;
		}
		/* Each thread that inherits a counter has a value of its own. */
		struct op_map_slot *last = op_map_put(
			&perf->readings, op_mix(id) + (attr->inherit ? sample->record.tid : 0));

		if (!last)
			return op_fail_memory(error);
		sample->record.sample.event = (uint32_t)(event - perf->events.all.at);
		sample->record.sample.weight = value < last->number ? value : value - last->number;
		last->number = value;
		if (sample->record.sample.weight && perfdata_push(perf, &sample->record, error))
			return -1;
	}
	return 0;
}

int perfdata_take_sample(struct perfdata *perf, const struct perfdata_record *record,
			 struct op_error *error)
{
	const struct perfdata_event *event = perfdata_event_of_sample(perf, record->body);
	unsigned mode = perfdata_mode(record);
	struct sample sample; /* too large to clear for each */

	if (!event) {
		perf->counts.losses[OP_LOSS_DAMAGE]++;
		return 0;
	}
	const struct perf_event_attr *attr = sample.attr = &event->attr;
	bool reads = attr->sample_type & PERF_SAMPLE_READ;

	if (reads && (attr->read_format & ~(uint64_t)KNOWN_FORMATS || attr->write_backward))
		return op_fail(
			error, ENOTSUP,
			"the samples of %s carry counters in a form that cannot be imported. "
			"Record without the :S modifier.",
			perf->import->input->name);
	sample.record = (struct op_record){
		.type = OP_RECORD_SAMPLE,
		.sample = { .count = 1,
			    .event = (uint32_t)(event - perf->events.all.at),
			    .kernel = mode == PERF_RECORD_MISC_KERNEL },
	};
	if (!take_fields(record->body, &sample)) {
		perf->counts.losses[OP_LOSS_DAMAGE]++;
		return 0;
	}
	if (mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_USER) {
		find_callers(perf, &sample);
	} else {
		perf->counts.in_guests++;
		sample.record.sample.address = UINT64_MAX; /* which no mapping holds */
	}
	return reads && attr->read_format & PERF_FORMAT_ID
		       ? push_readings(perf, &sample, error)
		       : perfdata_push(perf, &sample.record, error);
}
