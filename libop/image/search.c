// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/search.h"

#include <fts.h>
#include <string.h>

#include "libop/base/error.h"
#include "libop/base/progress.h"

struct indexed_file {
	char *path;
	const char *name;
	size_t order;
};

struct op_file_index {
	bool filled;
	OP_VEC(struct indexed_file) files; /* by name, and then in the order of the walk */
};

int op_search_begin(struct op_search *search)
{
	search->index = calloc(1, sizeof(*search->index));
	search->server = calloc(1, sizeof(*search->server));
	if (!search->index || !search->server)
		return -1;
	search->server->seconds = search->debuginfod_seconds;
	return 0;
}

void op_search_free(struct op_search *search)
{
	if (search->index) {
		op_vec_each(file, &search->index->files)
			free(file->path);
		op_vec_free(&search->index->files);
	}
	free(search->index);
	free(search->server);
	free(search->root);
	op_list_free(&search->dirs);
	op_list_free(&search->kept);
}

bool op_path_below(char below[PATH_MAX], const char *root, const char *path)
{
	if (!root)
		return op_copy_text(below, PATH_MAX, path);
	if (snprintf(below, PATH_MAX, "%s/%s", root, path) >= PATH_MAX)
		return false;
	op_normalize_path(below + strlen(root));
	return true;
}

static int add_file(struct op_file_index *index, const char *path)
{
	struct indexed_file file = { strdup(path), .order = index->files.len };

	file.name = file.path ? op_base_name(file.path) : NULL;
	if (file.path && !op_vec_push(&index->files, file))
		return 0;
	free(file.path);
	return -1;
}

static void add_tree(struct op_file_index *index, char *dir)
{
	char *roots[] = { dir, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	int result = tree ? 0 : -1;
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Listing the files in %s", dir);
	for (FTSENT *entry; !result && (entry = fts_read(tree));)
		if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
			result = add_file(index, entry->fts_path);
	if (result)
		op_warn("warning: %s was not searched in full: %s.", dir, strerror(errno));
	if (tree)
		fts_close(tree);
}

static int compare_files(const void *left, const void *right)
{
	const struct indexed_file *a = left, *b = right;

	return strcmp(a->name, b->name) ?: OP_COMPARE(a->order, b->order);
}

const char *op_search_named(const struct op_search *search, const char *name, size_t nth)
{
	struct op_file_index *index = search->index;

	if (!index)
		return NULL;
	if (!index->filled) {
		op_vec_each(dir, &search->dirs)
			add_tree(index, *dir);
		op_vec_sort(&index->files, compare_files);
		index->filled = true;
	}
	size_t low = 0, high = index->files.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(index->files.at[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	low += nth;
	return low < index->files.len && strcmp(index->files.at[low].name, name) == 0
		       ? index->files.at[low].path
		       : NULL;
}

bool op_search_fetch(const struct op_search *search, enum op_fetch kind, const char *identity,
		     char path[PATH_MAX])
{
	int problem = op_debuginfod_fetch(search->server, kind, identity, path);

	if (search->verbose && problem && problem != ENOSYS)
		op_warn("Tried debuginfod for the %s of %s: %s.",
			kind == OP_FETCH_EXECUTABLE ? "executable" : "debug file", identity,
			strerror(problem));
	else if (problem && problem != ENOSYS && problem != ENOENT && problem != ETIME &&
		 !search->server->failures++)
		op_warn("warning: a request to debuginfod failed: %s. Check DEBUGINFOD_URLS.",
			strerror(problem));
	return !problem;
}

void op_search_log(const struct op_search *search, const char *path, const char *verdict)
{
	if (search->verbose)
		op_warn("Tried %s: %s.", path, verdict);
}
