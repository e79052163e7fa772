// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/paths.h"

int paths_begin(struct paths *paths, struct op_error *error)
{
	return pp_tree_begin(&paths->tree, 0) || !op_vec_add(&paths->sums) ? op_fail_memory(error)
									   : 0;
}

uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t label,
		     const struct op_called *function, struct op_error *error)
{
	uint32_t node = pp_tree_child(&paths->tree, parent, label);

	if (node > PATHS_MAX_NODES) {
		op_error_set(error, E2BIG,
			     "the trace has over %d million different paths of calls. Choose fewer "
			     "with -t TIME, -D DEPTH or -F FUNC.",
			     PATHS_MAX_NODES / 1000000);
		return 0;
	}
	if (node && (node < paths->sums.len ||
		     !op_vec_push(&paths->sums, (struct path_sums){ .function = function })))
		return node;
	op_error_set(error, ENOMEM, "out of memory");
	return 0;
}

void paths_add(struct path_sums *sums, const struct path_sums *part)
{
	sums->calls += part->calls;
	sums->total = op_add_saturated(sums->total, part->total);
	sums->self = op_add_saturated(sums->self, part->self);
}

static int enter(struct paths *paths, const struct op_call_event *event, struct op_error *error)
{
	const struct op_called *function = event->symbol->function;

	if (event->lane >= paths->innermost.len &&
	    !op_vec_extend(&paths->innermost, event->lane + 1 - paths->innermost.len))
		return op_fail_memory(error);
	uint32_t *node = &paths->innermost.at[event->lane];

	if (!*node && paths->by_session) {
		*node = paths_child(paths, 0, paths->reader->processes.at[event->process].session,
				    NULL, error);
		if (!*node)
			return -1;
	}
	*node = paths_child(paths, *node, function->name_id, function, error);
	return *node ? 0 : -1;
}

static int visit(void *context, const struct op_call_event *event, struct op_error *error)
{
	struct paths *paths = context;

	if (event->kind != OP_CALL_LEAVE)
		return event->kind == OP_CALL_ENTER ? enter(paths, event, error) : 0;
	uint32_t *node = &paths->innermost.at[event->lane];

	paths_add(
		&paths->sums.at[*node],
		&(struct path_sums){ op_call_counts(event), event->duration, .self = event->self });
	*node = paths->tree.nodes.at[*node].parent;
	return 0;
}

int paths_collect(struct paths *paths, struct view *view, struct op_error *error)
{
	paths->reader = &view->reader;
	return paths_begin(paths, error) ?: view_walk(view, visit, paths, error);
}

void paths_free(struct paths *paths)
{
	pp_tree_free(&paths->tree);
	op_vec_free(&paths->sums);
	op_vec_free(&paths->innermost);
}
