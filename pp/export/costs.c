// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/costs.h"

#include "pp/export/words.h"

#define UNKNOWN "???" /* as readers know it */

struct builder {
	struct pp_costs *costs;
	const struct pp_stacks *stacks;
	struct op_map functions;      /* by file and name */
	struct op_map symbols, files; /* their functions and their words, by address */
	struct op_map homes;	      /* by symbol: the file that it is listed under */
	struct op_pool line_keys;

	struct pp_cost_place *places; /* by call; zeroed for those without samples */
	OP_VEC(uint32_t) sampled;     /* the nodes with samples in their subtrees, by rank */
	struct role {
		bool outermost, called;
		uint32_t covered;
	} * roles; /* by function */
};

static void builder_free(struct builder *builder)
{
	op_map_free(&builder->functions);
	op_map_free(&builder->symbols);
	op_map_free(&builder->files);
	op_map_free(&builder->homes);
	op_pool_free(&builder->line_keys);
	free(builder->places);
	op_vec_free(&builder->sampled);
	free(builder->roles);
}

/* The functions of this file return -1, NULL or the ID 0 without memory. */

static uint32_t file_word(struct builder *builder, const char *file)
{
	struct op_map_slot *slot = op_map_put(&builder->files, (uintptr_t)file);

	if (slot && !slot->number)
		slot->number = pp_word(&builder->costs->words, file && *file ? file : UNKNOWN);
	return slot ? (uint32_t)slot->number : 0;
}

static uint32_t name_with_object(struct op_pool *words, const struct pp_cost_function *function)
{
	op_auto_buf struct op_buf text = { 0 };

	op_buf_printf(&text, "%s (in %s)", op_pool_get(words, function->name)->bytes,
		      op_pool_get(words, function->object)->bytes);
	return text.failed ? 0 : op_pool_add(words, text.data, text.len);
}

/* callgrind_annotate ignores objects, so a namesake in another needs a name of its own. */
static uint32_t add_function(struct builder *builder, struct pp_cost_function function)
{
	struct pp_costs *costs = builder->costs;

	while (function.object && function.file && function.name) {
		struct op_map_slot *slot = op_map_put(
			&builder->functions, (uint64_t)function.file << 32 | function.name);

		if (!slot || (!slot->number && op_vec_push(&costs->functions, function)))
			break;
		slot->number = slot->number ?: costs->functions.len;
		if (costs->functions.at[slot->number - 1].object == function.object)
			return (uint32_t)slot->number;
		function.name = name_with_object(&costs->words, &function);
	}
	return 0;
}

/*
 * A function belongs to the file that opens it only if it has a frame there. After link-time
 * optimization, that file may be another function's, or be spelled in another way.
 */
static int find_homes(struct builder *builder)
{
	op_vec_each(call, &builder->stacks->calls) {
		const struct pp_symbol *symbol = call->frame->symbol;
		const char *file = call->frame->location.file;
		struct op_map_slot *slot = op_map_put(&builder->homes, (uintptr_t)symbol);

		if (!slot)
			return -1;
		if (file && !pp_is_catch_all(symbol) &&
		    (!slot->pointer || file == symbol->opening.file))
			slot->pointer = (void *)file;
	}
	return 0;
}

static uint32_t function_of(struct builder *builder, const struct pp_symbol *symbol)
{
	struct op_map_slot *slot = op_map_put(&builder->symbols, (uintptr_t)symbol);

	if (!slot || slot->number)
		return slot ? (uint32_t)slot->number : 0;
	const char *home =
		op_map_pointer(&builder->homes, (uintptr_t)symbol) ?: symbol->opening.file;
	struct pp_cost_function function = { .address = symbol->vma };

	function.line = home == symbol->opening.file ? symbol->opening.line : 0;
	function.object = file_word(builder, pp_is_marker(symbol) ? NULL : symbol->image->name);
	function.file = file_word(builder, home);
	function.name = pp_function_word(&builder->costs->words, symbol, " (inlined)");
	slot->number = add_function(builder, function);
	return (uint32_t)slot->number;
}

static int place_call(struct builder *builder, uint32_t index)
{
	const struct pp_call *call = &builder->stacks->calls.at[index];
	const struct op_location *location = &call->frame->location;
	struct pp_cost_place *place = &builder->places[index];

	place->function = function_of(builder, call->frame->symbol);
	if (!place->function)
		return -1;
	place->file = location->file ? file_word(builder, location->file)
				     : builder->costs->functions.at[place->function - 1].file;
	place->line = location->file ? location->line : 0;
	place->address = call->site ? call->site->vma : 0;
	return place->file ? 0 : -1;
}

static bool has_samples(const struct pp_tree *tree, const struct pp_tally *cells)
{
	for (size_t i = 0; i < tree->classes; i++)
		if (cells[i].count)
			return true;
	return false;
}

/* The symbol filters leave nodes without samples in the tree. */
static int list_sampled(struct builder *builder)
{
	const struct pp_tree *tree = &builder->stacks->tree;

	for (uint32_t rank = 1; rank < tree->nodes.len; rank++) {
		const struct pp_node *node = pp_tree_at(tree, rank);
		struct pp_tally cells[PP_MAX_CLASSES] = { 0 };

		pp_tree_add_total(tree, node, cells);
		if (!has_samples(tree, cells))
			continue;
		if (op_vec_push(&builder->sampled, tree->ranked[rank]) ||
		    (!builder->places[node->label].function && place_call(builder, node->label)))
			return -1;
	}
	return 0;
}

/* A function that is outermost in one stack and called in another needs a caller in both. */
static bool needs_root(const struct builder *builder)
{
	op_vec_each(id, &builder->sampled) {
		const struct pp_node *node = &builder->stacks->tree.nodes.at[*id];
		struct role *role = &builder->roles[builder->places[node->label].function];

		role->called |= node->parent != 0;
		role->outermost |= node->parent == 0;
		if (role->called && role->outermost)
			return true;
	}
	return false;
}

static int add_root(struct builder *builder, struct pp_cost_place *root)
{
	struct pp_cost_function function = { .object = file_word(builder, NULL) };

	function.file = root->file = function.object;
	function.name = pp_word(&builder->costs->words, "[root]");
	root->function = add_function(builder, function);
	return root->function ? 0 : -1;
}

static struct pp_tally *cells_at(struct builder *builder, struct pp_cost_place place)
{
	struct pp_costs *costs = builder->costs;
	uint32_t id = op_pool_add(&builder->line_keys, &place, sizeof(place));
	struct pp_cost_line line = { place, costs->cells.len };

	if (!id || (id > costs->lines.len &&
		    (op_vec_push(&costs->lines, line) ||
		     !op_vec_extend(&costs->cells, builder->stacks->tree.classes))))
		return NULL;
	return &costs->cells.at[costs->lines.at[id - 1].cells];
}

static int charge_own(struct builder *builder, const struct pp_node *node)
{
	const struct pp_tree *tree = &builder->stacks->tree;
	struct pp_tally own[PP_MAX_CLASSES] = { 0 };

	pp_tree_add_own(tree, node, own);
	if (!has_samples(tree, own))
		return 0;
	struct pp_tally *cells = cells_at(builder, builder->places[node->label]);

	for (size_t i = 0; cells && i < tree->classes; i++)
		pp_tally_add(&cells[i], &own[i]);
	return cells ? 0 : -1;
}

static int charge_call(struct builder *builder, const struct pp_node *node,
		       struct pp_cost_place from)
{
	const struct pp_stacks *stacks = builder->stacks;

	from.callee = builder->places[node->label].function;
	/* Two frames in code of unknown extent are no evidence of recursion. */
	if (!from.function || (from.function == from.callee &&
			       pp_is_catch_all(stacks->calls.at[node->label].frame->symbol)))
		return 0;
	struct pp_tally *cells = cells_at(builder, from);

	if (cells)
		pp_tree_add_once(&stacks->tree, node, &builder->roles[from.callee].covered, cells);
	return cells ? 0 : -1;
}

static int compare_lines(const void *left, const void *right)
{
	const struct pp_cost_line *a = left, *b = right;

	return OP_COMPARE(a->place.function, b->place.function)	     ?:
	       OP_COMPARE(a->place.address, b->place.address) ?:
								OP_COMPARE(a->cells, b->cells);
}

int pp_costs_build(struct pp_costs *costs, const struct pp_stacks *stacks)
{
	const struct pp_node *nodes = stacks->tree.nodes.at;
	struct pp_cost_place root = { 0 };
	OP_GUARD(builder_free) struct builder builder = { .costs = costs, .stacks = stacks };

	builder.places = calloc(stacks->calls.len + 1, sizeof(*builder.places));
	if (!builder.places || find_homes(&builder) || list_sampled(&builder))
		return -1;
	builder.roles = calloc(costs->functions.len + 1, sizeof(*builder.roles));
	if (!builder.roles || (needs_root(&builder) && add_root(&builder, &root)))
		return -1;
	op_vec_each(id, &builder.sampled) {
		const struct pp_node *node = &nodes[*id];

		if (charge_own(&builder, node) ||
		    charge_call(&builder, node,
				node->parent ? builder.places[nodes[node->parent].label] : root))
			return -1;
	}
	op_vec_sort(&costs->lines, compare_lines);
	return 0;
}

void pp_costs_free(struct pp_costs *costs)
{
	op_pool_free(&costs->words);
	op_vec_free(&costs->functions);
	op_vec_free(&costs->lines);
	op_vec_free(&costs->cells);
}
