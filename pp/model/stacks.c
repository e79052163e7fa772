// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/stacks.h"

#include "libop/base/progress.h"
#include "pp/model/resolve.h"
#include "pp/model/select.h"

/* The functions that take no op_error return -1, or the node 0, without memory. */

static int add_site(struct pp_profile *profile, struct op_pool *sites, uint32_t id)
{
	const struct op_stack *frame = op_catalog_stack(&profile->reader.catalog, id);
	uint64_t key[] = { frame->image, pp_call_offset(frame) };
	size_t known = sites->entries.len;

	if (!frame->parent || !frame->image || (frame->flags & OP_FRAME_SIGNAL))
		return 0;
	uint32_t site = op_pool_add(sites, key, sizeof(key));
	struct pp_entry entry = { .place = profile->entries.at->place };

	profile->stacks->sites[id] = entry.number = profile->numbers + site;
	if (site <= known)
		return site ? 0 : -1;
	entry.application = entry.image = &profile->images.at[frame->image];
	entry.place.image = frame->image;
	entry.place.offset = key[1];
	return op_vec_push(&profile->entries, entry);
}

static int add_sites(struct pp_profile *profile)
{
	op_auto_free bool *seen = calloc(profile->traces.stems.len, sizeof(*seen));
	OP_GUARD(op_pool_free) struct op_pool sites = { 0 };

	if (!seen)
		return -1;
	op_vec_each(trace, &profile->traces.all) {
		for (uint32_t id = trace->stack; trace->entry && id && !seen[id];
		     id = op_catalog_stack(&profile->reader.catalog, id)->parent) {
			seen[id] = true;
			if (add_site(profile, &sites, id))
				return -1;
		}
	}
	profile->numbers += (uint32_t)sites.entries.len;
	return 0;
}

int pp_stacks_begin(struct pp_profile *profile, struct op_error *error)
{
	struct pp_stacks *stacks = profile->stacks = calloc(1, sizeof(*stacks));

	if (stacks)
		stacks->sites = calloc(profile->traces.stems.len, sizeof(*stacks->sites));
	return stacks && stacks->sites && !add_sites(profile) ? 0 : op_fail_memory(error);
}

static void make_markers(struct pp_stacks *stacks, const struct pp_request *request)
{
	static const struct op_image no_file = { OP_IMAGE_FILE, "-", .identity = "" };
	static const char *const names[PP_MARKERS] = {
		[PP_MARKER_TRUNCATED] = "[truncated]", [PP_MARKER_SIGNAL] = "[signal]",
		[PP_MARKER_UNKNOWN] = "[unknown]",     [PP_MARKER_RUNNABLE] = "[runnable]",
		[PP_MARKER_BLOCKED] = "[blocked]",
	};

	stacks->nowhere.stored = &no_file;
	stacks->nowhere.name = stacks->nowhere.short_name = no_file.path;
	for (enum pp_marker marker = 0; marker < PP_MARKERS; marker++) {
		struct pp_symbol *symbol = &stacks->marker_symbols[marker];

		symbol->image = &stacks->nowhere;
		symbol->name = names[marker];
		symbol->named = marker != PP_MARKER_UNKNOWN;
		pp_symbol_filter(symbol, request, symbol->name);
		stacks->markers[marker].symbol = symbol;
	}
}

struct builder {
	struct pp_profile *profile;
	const struct pp_request *request;
	struct pp_stacks *stacks;
	const struct pp_entry **numbered;
	uint32_t program; /* of the trace that is being added */

	struct op_pool call_keys, function_keys;
	struct op_map built; /* the node of a stack, by program and by whether it is whole */
	OP_VEC(uint32_t) path;
	OP_VEC(const struct pp_frame *) frames;
};

static void builder_free(struct builder *builder)
{
	free(builder->numbered);
	op_pool_free(&builder->call_keys);
	op_pool_free(&builder->function_keys);
	op_map_free(&builder->built);
	op_vec_free(&builder->path);
	op_vec_free(&builder->frames);
}

static int add_call(struct builder *builder, const struct pp_entry *site,
		    const struct pp_frame *frame, const struct pp_image *application)
{
	struct pp_stacks *stacks = builder->stacks;
	const struct pp_symbol *symbol = frame->symbol;
	const void *key[] = { symbol, application->name };
	uint32_t id = op_pool_add(&builder->function_keys, key, sizeof(key));
	struct pp_entry function = { application, symbol->image, .symbol = symbol };

	if (!id || (id > stacks->functions.len && op_vec_push(&stacks->functions, function)))
		return -1;
	return op_vec_push(&stacks->calls, ((struct pp_call){ site, frame, id - 1 }));
}

static uint32_t add_frame(struct builder *builder, uint32_t parent, const struct pp_entry *site,
			  const struct pp_frame *frame)
{
	const struct pp_image *application =
		pp_application_of(builder->profile, frame->symbol->image, builder->program);
	const void *key[] = { frame, application };
	uint32_t id = op_pool_add(&builder->call_keys, key, sizeof(key));

	if (!id || (id > builder->stacks->calls.len && add_call(builder, site, frame, application)))
		return 0;
	return pp_tree_child(&builder->stacks->tree, parent, id - 1);
}

static uint32_t add_marker(struct builder *builder, uint32_t parent, enum pp_marker marker)
{
	return add_frame(builder, parent, NULL, &builder->stacks->markers[marker]);
}

/* Adds a function, and those that are inlined into it at this address. */
static uint32_t add_address(struct builder *builder, uint32_t node, const struct pp_entry *site)
{
	for (const struct pp_frame *frame = site->frame; frame; frame = frame->outer)
		if (op_vec_push(&builder->frames, frame))
			return 0;
	while (builder->frames.len) {
		node = add_frame(builder, node, site, builder->frames.at[--builder->frames.len]);
		if (!node)
			break;
	}
	return node;
}

static uint32_t add_caller(struct builder *builder, uint32_t parent, uint32_t id)
{
	uint32_t site = builder->stacks->sites[id];

	if (site)
		return add_address(builder, parent, builder->numbered[site]);
	bool signal =
		op_catalog_stack(&builder->profile->reader.catalog, id)->flags & OP_FRAME_SIGNAL;

	return add_marker(builder, parent, signal ? PP_MARKER_SIGNAL : PP_MARKER_UNKNOWN);
}

static int add_callers(struct builder *builder, const struct pp_trace *trace, uint32_t *node,
		       struct op_error *error)
{
	const struct pp_profile *profile = builder->profile;
	const struct op_catalog *catalog = &profile->reader.catalog;
	uint64_t context = ((uint64_t)builder->program << 1 | trace->whole) << 32;
	uint64_t limit = pp_frame_limit(profile->traces.stems.len + profile->traces.all.len);
	const struct op_map_slot *known = NULL;

	for (uint32_t id = trace->stack; id && op_catalog_stack(catalog, id)->parent;
	     id = op_catalog_stack(catalog, id)->parent) {
		known = op_map_find(&builder->built, context | id);
		if (known)
			break;
		if (op_vec_push(&builder->path, id))
			return op_fail_memory(error);
	}
	*node = known ? (uint32_t)known->number : 0;
	if (!known && !trace->whole && profile->ends.stacks) {
		*node = add_marker(builder, 0, PP_MARKER_TRUNCATED);
		if (!*node)
			return op_fail_memory(error);
	}
	while (OP_MAX(builder->built.len, builder->stacks->tree.nodes.len) <= limit) {
		if (!builder->path.len)
			return 0;
		uint32_t id = builder->path.at[--builder->path.len];
		struct op_map_slot *slot = op_map_put(&builder->built, context | id);

		*node = add_caller(builder, *node, id);
		if (!slot || !*node)
			return op_fail_memory(error);
		slot->number = *node;
	}
	return pp_fail_frames(error);
}

static int add_trace(struct builder *builder, struct pp_trace *trace, struct op_error *error)
{
	const struct pp_entry *entry = trace->entry;
	uint32_t node;

	builder->program = builder->request->merge & PP_MERGE_LIB
				   ? 0
				   : pp_entry_process(builder->profile, entry)->program;
	if (add_callers(builder, trace, &node, error))
		return -1;
	node = add_address(builder, node, entry);
	if (node && entry->place.state == OP_STATE_RUNNABLE)
		node = add_marker(builder, node, PP_MARKER_RUNNABLE);
	if (node && entry->place.state == OP_STATE_BLOCKED)
		node = add_marker(builder, node, PP_MARKER_BLOCKED);
	trace->node = node;
	return node ? 0 : op_fail_memory(error);
}

/* Takes out the traces that have no included symbol on their stack, or have an excluded one. */
static int filter_traces(struct pp_profile *profile)
{
	const struct pp_stacks *stacks = profile->stacks;
	op_auto_free struct verdict {
		bool wanted, excluded;
	} *verdicts = calloc(stacks->tree.nodes.len, sizeof(*verdicts));

	if (!verdicts)
		return -1;
	for (size_t id = 1; id < stacks->tree.nodes.len; id++) {
		const struct pp_node *node = &stacks->tree.nodes.at[id];
		const struct pp_symbol *symbol = stacks->calls.at[node->label].frame->symbol;

		verdicts[id].wanted = verdicts[node->parent].wanted || symbol->wanted;
		verdicts[id].excluded = verdicts[node->parent].excluded || symbol->excluded;
	}
	op_vec_each(trace, &profile->traces.all)
		if (!verdicts[trace->node].wanted || verdicts[trace->node].excluded)
			trace->node = 0;
	return 0;
}

static int charge_traces(struct pp_profile *profile)
{
	struct pp_tree *tree = &profile->stacks->tree;

	op_vec_each(trace, &profile->traces.all)
		if (trace->entry && trace->node && !trace->arc &&
		    pp_tree_charge(tree, trace->node, trace->entry->class, &trace->tally))
			return -1;
	if (pp_tree_finish(tree))
		return -1;
	pp_tree_add_total(tree, tree->nodes.at, profile->stacks->total);
	return 0;
}

/* The lack of a file costs a name in every stack that passes through it. */
static int count_unusable(struct pp_profile *profile)
{
	const struct pp_stacks *stacks = profile->stacks;
	op_auto_free uint32_t *covered = calloc(profile->images.len, sizeof(*covered));

	if (!covered)
		return -1;
	for (uint32_t rank = 1; rank < stacks->tree.nodes.len; rank++) {
		const struct pp_node *node = pp_tree_at(&stacks->tree, rank);
		uint32_t id = stacks->calls.at[node->label].frame->symbol->image->id;
		struct pp_image *image = &profile->images.at[id];

		if (image->state == OP_BINARY_FOUND)
			continue;
		struct pp_tally cells[PP_MAX_CLASSES] = { 0 };

		if (!covered[id])
			image->samples = 0;
		pp_tree_add_once(&stacks->tree, node, &covered[id], cells);
		for (size_t i = 0; i < profile->classes.len; i++)
			image->samples = op_add_saturated(image->samples, cells[i].count);
	}
	return 0;
}

int pp_stacks_build(struct pp_profile *profile, const struct pp_request *request,
		    struct op_error *error)
{
	OP_GUARD(builder_free)
	struct builder builder = { profile, request, profile->stacks,
				   .numbered = pp_entries_by_number(profile) };
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Joining the call stacks");
	make_markers(profile->stacks, request);
	if (!builder.numbered || pp_traces_link(profile) ||
	    pp_tree_begin(&profile->stacks->tree, profile->classes.len))
		return op_fail_memory(error);
	op_vec_each(trace, &profile->traces.all)
		if (trace->entry && add_trace(&builder, trace, error))
			return -1;
	if ((request->stacks == PP_STACKS_PATHS && filter_traces(profile)) ||
	    charge_traces(profile) || count_unusable(profile))
		return op_fail_memory(error);
	return 0;
}

void pp_stacks_free(struct pp_stacks *stacks)
{
	if (!stacks)
		return;
	pp_tree_free(&stacks->tree);
	op_vec_free(&stacks->calls);
	op_vec_free(&stacks->functions);
	op_map_free(&stacks->first_nodes);
	free(stacks->next_nodes);
	free(stacks->sites);
	free(stacks);
}
