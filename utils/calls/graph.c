// SPDX-License-Identifier: GPL-2.0-or-later
/* `opcalls graph`: a tree of calls for each program, or for one function in each. */
#include <inttypes.h>

#include "utils/calls/paths.h"
#include "utils/calls/verbs.h"

enum {
	BRANCH_WIDTH = 3
};

struct family {
	uint32_t first_child, next_sibling;
	uint32_t branches; /* the forks on the way to it */
};

/* The outermost calls of the chosen function along one path. */
struct hit {
	uint32_t session, node; /* the first is a node too */
};

struct graph {
	struct view view;
	struct paths all;
	struct paths chosen; /* the children of its top are labelled with the nodes of sessions */
	struct op_patterns pattern;
	OP_VEC(struct hit) hits;
};

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	return view_handle(&((struct graph *)context)->view, key, value, error);
}

/* NULL without memory. */
static struct family *find_families(const struct pp_tree *tree)
{
	struct family *families = calloc(tree->nodes.len, sizeof(*families));

	for (uint32_t id = (uint32_t)tree->nodes.len - 1; families && id; id--) {
		struct family *parent = &families[tree->nodes.at[id].parent];

		families[id].next_sibling = parent->first_child;
		parent->first_child = id;
	}
	return families;
}

static void begin_line(const char *time, const char *margin, uint32_t branches)
{
	printf("  %*s : ", VIEW_TIME_WIDTH, time);
	if (branches < VIEW_MAX_INDENT)
		fwrite(margin, BRANCH_WIDTH, branches, stdout);
	else
		printf("[%" PRIu32 "] ", branches);
}

static void print_node(const struct paths *paths, struct family *families, uint32_t id,
		       char *margin)
{
	const struct family *parent = &families[paths->tree.nodes.at[id].parent];
	const struct path_sums *sums = &paths->sums.at[id];
	bool forks = families[parent->first_child].next_sibling;

	if (id != parent->first_child) {
		begin_line("", margin, parent->branches);
		puts(" | ");
	}
	begin_line(view_time(sums->total).text, margin, parent->branches);
	printf("%s(%" PRIu64 ") %s\n", forks ? " +-" : "", sums->calls, sums->function->name);
	families[id].branches = parent->branches + forks;
	if (forks && parent->branches < VIEW_MAX_INDENT)
		margin[BRANCH_WIDTH * parent->branches + 1] = families[id].next_sibling ? '|' : ' ';
}

static void print_tree(const struct paths *paths, struct family *families, uint32_t root,
		       const char *name)
{
	char margin[BRANCH_WIDTH * VIEW_MAX_INDENT];

	memset(margin, ' ', sizeof(margin));
	printf("========== FUNCTION CALL GRAPH ==========\n# TOTAL TIME   FUNCTION\n");
	begin_line(view_time(paths->sums.at[root].total).text, margin, 0);
	printf("(%" PRIu64 ") ", paths->sums.at[root].calls);
	op_print_name(stdout, name);
	putchar('\n');
	for (uint32_t id = families[root].first_child; id && !ferror(stdout);) {
		print_node(paths, families, id, margin);
		if (families[id].first_child) {
			id = families[id].first_child;
			continue;
		}
		while (id != root && !families[id].next_sibling)
			id = paths->tree.nodes.at[id].parent;
		id = id == root ? 0 : families[id].next_sibling;
	}
	putchar('\n');
}

static const struct op_calls_process *process_of(const struct graph *graph, uint32_t session)
{
	return &graph->view.reader.processes.at[graph->all.tree.nodes.at[session].label];
}

static void print_heading(const struct graph *graph, uint32_t session, const char *name)
{
	fputs("# Function Call Graph for '", stdout);
	op_print_name(stdout, name);
	printf("' (pid: %" PRIu32 ")\n", process_of(graph, session)->pid);
}

static int print_programs(struct graph *graph, struct op_error *error)
{
	struct paths *all = &graph->all;
	op_auto_free struct family *families = find_families(&all->tree);

	if (!families)
		return op_fail_memory(error);
	for (uint32_t root = families->first_child; root; root = families[root].next_sibling) {
		const char *name = op_base_name(process_of(graph, root)->program);

		for (uint32_t id = families[root].first_child; id; id = families[id].next_sibling)
			paths_add(&all->sums.at[root], &all->sums.at[id]);
		all->sums.at[root].calls = 1;
		print_heading(graph, root, name);
		print_tree(all, families, root, name);
	}
	return 0;
}

/* Sets matches[name_id]. -1 without memory. */
static int match_names(struct graph *graph, bool *matches)
{
	struct op_called_set *functions = &graph->view.functions;

	op_vec_each(symbol, &graph->view.reader.symbols) {
		if (!symbol->function)
			continue;
		const char *brief = op_short_name(&functions->demangled, symbol->name);

		if (!brief)
			return -1;
		matches[symbol->function->name_id] |=
			op_patterns_match(&graph->pattern, symbol->name, brief) ||
			!strcmp(graph->pattern.at->text, symbol->function->name);
	}
	return 0;
}

static int choose(struct graph *graph, struct op_error *error)
{
	const struct paths *all = &graph->all;
	op_auto_free bool *matches = calloc(graph->view.functions.names.entries.len + 1, 1);
	/* For each node of all: its session, and what it has become among the chosen. */
	op_auto_free struct hit *places = calloc(all->tree.nodes.len, sizeof(*places));

	if (!matches || !places || match_names(graph, matches))
		return op_fail_memory(error);
	for (uint32_t id = 1; id < all->tree.nodes.len; id++) {
		const struct pp_node *node = &all->tree.nodes.at[id];
		uint32_t parent = places[node->parent].node;

		places[id].session = places[node->parent].session ?: id;
		if (!parent && (!node->parent || !matches[node->label]))
			continue;
		if (!parent && op_vec_push(&graph->hits, ((struct hit){ places[id].session, id })))
			return op_fail_memory(error);
		places[id].node = paths_child(&graph->chosen, parent,
					      parent ? node->label : places[id].session,
					      all->sums.at[id].function, error);
		if (!places[id].node)
			return -1;
		paths_add(&graph->chosen.sums.at[places[id].node], &all->sums.at[id]);
	}
	return 0;
}

static void print_backtrace(const struct graph *graph, size_t number, uint32_t id)
{
	const struct pp_node *nodes = graph->all.tree.nodes.at;
	const struct path_sums *sums = graph->all.sums.at;
	uint32_t path[VIEW_MAX_INDENT], count = 0;

	printf(" backtrace #%zu: hit %" PRIu64 ", time %s\n", number, sums[id].calls,
	       view_time(sums[id].total).text);
	for (; nodes[id].parent && count < OP_COUNT(path); id = nodes[id].parent)
		path[count++] = id;
	if (nodes[id].parent)
		puts("   ...");
	while (count--) {
		const struct op_called *function = sums[path[count]].function;

		printf("   [%" PRIu32 "] %s (", nodes[path[count]].depth - 2, function->name);
		op_print_name(stdout, op_calls_module_of(&graph->view.reader, function->symbol));
		puts(")");
	}
	putchar('\n');
}

/* The paths that were seen last come first, as in uftrace. */
static int compare_hits(const void *left, const void *right)
{
	const struct hit *a = left, *b = right;

	return OP_COMPARE(a->session, b->session) ?: OP_COMPARE(b->node, a->node);
}

static int print_function(struct graph *graph, const char *name, struct op_error *error)
{
	if (paths_begin(&graph->chosen, error) || choose(graph, error))
		return -1;
	if (!graph->hits.len)
		return op_fail(
			error, ENOENT,
			"no call of \"%s\" is shown. \"opcalls report\" lists the functions.",
			name);
	op_auto_free struct family *families = find_families(&graph->chosen.tree);

	if (!families)
		return op_fail_memory(error);
	op_vec_sort(&graph->hits, compare_hits);
	for (size_t first = 0, i = 0; first < graph->hits.len; first = i) {
		uint32_t session = graph->hits.at[first].session;

		print_heading(graph, session, name);
		puts("=============== BACKTRACE ===============");
		for (; i < graph->hits.len && graph->hits.at[i].session == session; i++)
			print_backtrace(graph, i - first, graph->hits.at[i].node);
		uint32_t root = paths_child(&graph->chosen, 0, session, NULL, error);

		if (!root)
			return -1;
		print_tree(&graph->chosen, families, root, name);
	}
	return 0;
}

static void graph_free(struct graph *graph)
{
	view_free(&graph->view);
	paths_free(&graph->all);
	paths_free(&graph->chosen);
	op_patterns_free(&graph->pattern);
	op_vec_free(&graph->hits);
}

int opcalls_graph(int argc, char **argv, int *status, struct op_error *error)
{
	static const struct op_command_line command = { "opcalls graph", "[OPTION...] [FUNC]",
							view_options, handle, false };
	OP_GUARD(graph_free) struct graph graph = { .all.by_session = true };

	(void)status;
	if (view_open(&graph.view, &command, argc, argv, &graph, 1, error))
		return -1;
	if (graph.view.help)
		return 0;
	const char *name = graph.view.operands.len ? graph.view.operands.at[0] : NULL;

	if ((name && op_patterns_add(&graph.pattern, "graph", name, error)) ||
	    paths_collect(&graph.all, &graph.view, error) ||
	    (name ? print_function(&graph, name, error) : print_programs(&graph, error)))
		return -1;
	return view_finish(&graph.view, true, error);
}
