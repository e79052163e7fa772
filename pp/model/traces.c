// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/traces.h"

#include "pp/model/profile.h"

enum {
	STEPS_PER_SAMPLE = 2048 /* more frames than a recorder takes */
};

/* Catches up with the catalog. Returns -1 without memory. */
static int grow_stems(struct pp_tracer *tracer)
{
	__auto_type stems = &tracer->traces->stems;

	while (stems->len <= op_catalog_count(tracer->catalog, OP_STACK)) {
		uint32_t id = (uint32_t)stems->len;
		struct pp_stem *stem = op_vec_add(stems);

		if (!stem)
			return -1;
		if (!id)
			continue;
		const struct op_stack *node = op_catalog_stack(tracer->catalog, id);

		if (!node->parent) {
			*stem = (struct pp_stem){ node->offset, .outermost = id };
			continue;
		}
		*stem = stems->at[node->parent];
		if (!op_catalog_stack(tracer->catalog, node->parent)->parent)
			stem->outermost = id;
		if (node->image &&
		    op_catalog_image(tracer->catalog, node->image)->kind == OP_IMAGE_ANONYMOUS)
			stem->generated = true;
	}
	return 0;
}

/* Puts one more frame on a named stack. Returns -1 without memory. */
static int name_frame(struct pp_tracer *tracer, const struct op_sample *sample, uint32_t id,
		      struct pp_named_stack *named)
{
	struct op_stack frame = *op_catalog_stack(tracer->catalog, id);
	uint64_t offset = pp_call_offset(&frame), past = frame.offset - offset;
	uint32_t known = op_catalog_count(tracer->catalog, OP_STACK);

	if (frame.image) {
		pp_jit_narrow(tracer->jit, tracer->catalog, sample, frame.image, offset,
			      &named->span);
		if (pp_jit_locate(tracer->jit, tracer->catalog, sample, &frame.image, &offset) < 0)
			return -1;
	}
	frame.parent = named->stack;
	frame.offset = offset + past;
	named->stack = op_catalog_add(tracer->catalog, OP_STACK, &frame);
	tracer->added += named->stack > known;
	tracer->named.at[id] = *named;
	return named->stack ? 0 : -1;
}

/* Replaces a stack by one whose generated frames have images of their own. */
static int name_stack(struct pp_tracer *tracer, const struct op_sample *sample, uint32_t *stack,
		      struct op_error *error)
{
	const struct pp_traces *traces = tracer->traces;
	uint32_t process = op_catalog_thread(tracer->catalog, sample->place.thread)->process;
	struct pp_named_stack named = { { 0, UINT64_MAX }, process, *stack };

	if (tracer->named.len < traces->stems.len &&
	    !op_vec_extend(&tracer->named, traces->stems.len - tracer->named.len))
		return op_fail_memory(error);
	for (tracer->path.len = 0; traces->stems.at[named.stack].generated;) {
		const struct pp_named_stack *known = &tracer->named.at[named.stack];

		if (known->stack && known->process == process &&
		    known->span.first <= sample->time && sample->time <= known->span.last) {
			named = *known;
			break;
		}
		if (op_vec_push(&tracer->path, named.stack))
			return op_fail_memory(error);
		named.stack = op_catalog_stack(tracer->catalog, named.stack)->parent;
	}
	uint64_t limit = pp_frame_limit(traces->stems.len - tracer->added + ++tracer->samples);

	tracer->steps += tracer->path.len;
	if (tracer->added > limit || tracer->steps > limit + STEPS_PER_SAMPLE * tracer->samples)
		return pp_fail_frames(error);
	while (tracer->path.len)
		if (name_frame(tracer, sample, tracer->path.at[--tracer->path.len], &named))
			return op_fail_memory(error);
	*stack = named.stack;
	return grow_stems(tracer) ? op_fail_memory(error) : 0;
}

int pp_tracer_add(struct pp_tracer *tracer, const struct op_sample *sample, uint32_t number,
		  uint64_t offset, uint64_t end, struct op_error *error)
{
	struct pp_traces *traces = tracer->traces;
	struct pp_tally tally = pp_tally_of(sample->count, sample->weight);
	uint32_t stack = sample->place.stack;

	if (!stack && !tracer->keeps_stacks)
		return 0;
	if (grow_stems(tracer))
		return op_fail_memory(error);
	struct pp_stem stem = traces->stems.at[stack];

	if (tracer->keeps_stacks) {
		if (stem.generated && tracer->jit->levels &&
		    name_stack(tracer, sample, &stack, error))
			return -1;
	} else if (stem.end != OP_STACK_FRAME_POINTERS) {
		stack = stem.outermost;
		offset = 0;
	}
	uint64_t key[] = { (uint64_t)number << 32 | stack, offset };
	uint32_t id = op_pool_add(&tracer->keys, key, sizeof(key));
	struct pp_trace trace = { number, stack, .offset = offset };
	struct pp_moment moment = { sample->time, sample->count, sample->weight,
				    sample->time ? end - sample->time : 0, id - 1 };

	if (!id || (id > traces->all.len && op_vec_push(&traces->all, trace)) ||
	    (tracer->keeps_times && op_vec_push(&traces->moments, moment)))
		return op_fail_memory(error);
	pp_tally_add(&traces->all.at[id - 1].tally, &tally);
	return 0;
}

int pp_tracer_add_arc(struct pp_tracer *tracer, const struct op_sample *arc, uint32_t number,
		      struct op_error *error)
{
	__auto_type all = &tracer->traces->all;
	struct pp_tally tally = pp_tally_of(arc->count, arc->weight);
	uint64_t key = (uint64_t)number << 32 | arc->place.stack;
	uint32_t id = op_pool_add(&tracer->keys, &key, sizeof(key));
	struct pp_trace trace = { number, arc->place.stack, .arc = true };

	if (!id || grow_stems(tracer) || (id > all->len && op_vec_push(all, trace)))
		return op_fail_memory(error);
	pp_tally_add(&all->at[id - 1].tally, &tally);
	return 0;
}

void pp_tracer_restart(struct pp_tracer *tracer)
{
	tracer->traces->all.len = tracer->traces->moments.len = 0;
	pp_tracer_free(tracer);
}

void pp_tracer_free(struct pp_tracer *tracer)
{
	op_pool_free(&tracer->keys);
	op_vec_free(&tracer->named);
	op_vec_free(&tracer->path);
}

int pp_traces_link(struct pp_profile *profile)
{
	if (!profile->traces.all.len)
		return 0;
	op_auto_free const struct pp_entry **numbered = pp_entries_by_number(profile);

	if (!numbered)
		return -1;
	op_vec_each(trace, &profile->traces.all)
		trace->entry = numbered[trace->number];
	return 0;
}

void pp_traces_free(struct pp_traces *traces)
{
	op_vec_free(&traces->all);
	op_vec_free(&traces->stems);
	op_vec_free(&traces->moments);
}
