// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/keep/shelf.h"

#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/keep/copy.h"
#include "libop/store/reader.h"

#define DROP_IN_PROGRESS ".drop.tmp"
#define NEVER_NEEDED 0
#define ALWAYS_NEEDED UINT64_MAX

struct copy {
	const char *name;
	uint64_t size;
	uint64_t needed; /* the time of the newest run that needs it, or one of the two above */
};

struct stock {
	struct op_list names;
	OP_VEC(struct copy) copies; /* in the order of `names` */
};

static void stock_free(struct stock *stock)
{
	op_list_free(&stock->names);
	op_vec_free(&stock->copies);
}

static bool is_copy_name(const char *name)
{
	const char *dash = strrchr(name, '-');

	return (op_starts_with(name, "build-id-") || op_starts_with(name, "content-")) && dash[1] &&
	       !dash[1 + strspn(dash + 1, "0123456789abcdef")] && !strchr(name, '/');
}

struct op_identity op_shelf_name(const char *identity)
{
	struct op_identity name;
	char *colon = op_copy_text(name.text, sizeof(name.text), identity) ? strchr(name.text, ':')
									   : NULL;

	if (colon)
		*colon = '-';
	if (!colon || !is_copy_name(name.text))
		*name.text = '\0';
	return name;
}

int op_shelf_open(const struct op_session_dir *dir, const struct op_access *access)
{
	/* A list of the copies would tell what has run. Reports ask for them by name. */
	if (access && mkdirat(dir->fd, OP_SHELF_NAME, access->restricted ? 0711 : 0755) &&
	    errno != EEXIST)
		return -1;
	return openat(dir->fd, OP_SHELF_NAME, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool op_shelf_has(int shelf, const char *name, struct stat *status)
{
	return is_copy_name(name) && !fstatat(shelf, name, status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISREG(status->st_mode);
}

void op_shelf_claim(int shelf, const char *name)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } };

	utimensat(shelf, name, times, AT_SYMLINK_NOFOLLOW);
}

static bool is_unused(int shelf, const char *name, uint64_t used)
{
	struct stat status;

	return !fstatat(shelf, name, &status, AT_SYMLINK_NOFOLLOW) &&
	       op_nanoseconds(status.st_atim) == used;
}

/* A claim either comes before the renaming, and is seen, or finds no copy, and makes a new one. */
bool op_shelf_drop(int shelf, const char *name, uint64_t used)
{
	if (!is_unused(shelf, name, used) || renameat(shelf, name, shelf, DROP_IN_PROGRESS))
		return false;
	if (is_unused(shelf, DROP_IN_PROGRESS, used))
		return !unlinkat(shelf, DROP_IN_PROGRESS, 0);
	renameat(shelf, DROP_IN_PROGRESS, shelf, name);
	return false;
}

void op_shelf_tidy(int shelf)
{
	unlinkat(shelf, DROP_IN_PROGRESS, 0);
}

static int take_stock(struct stock *stock, int shelf)
{
	struct stat status;

	if (op_list_dir(shelf, ".", &stock->names))
		return -1;
	op_vec_each(name, &stock->names) {
		if (!op_shelf_has(shelf, *name, &status))
			continue;
		/* The sessions of another user may be closed to us. */
		bool ours = status.st_uid == geteuid() || geteuid() == 0;
		struct copy copy = { *name, (uint64_t)status.st_size,
				     ours ? NEVER_NEEDED : ALWAYS_NEEDED };

		if (op_vec_push(&stock->copies, copy))
			return -1;
	}
	return 0;
}

uint64_t op_shelf_measure(int shelf)
{
	OP_GUARD(stock_free) struct stock stock = { 0 };
	uint64_t total = 0;

	unlinkat(shelf, OP_COPY_IN_PROGRESS, 0);
	take_stock(&stock, shelf);
	op_vec_each(copy, &stock.copies)
		total = op_add_saturated(total, copy->size);
	return total;
}

static int compare_names(const void *left, const void *right)
{
	return strverscmp(((const struct copy *)left)->name, ((const struct copy *)right)->name);
}

static int mark_segment(struct stock *stock, int session, const char *name, bool put_aside)
{
	OP_GUARD(op_reader_free) struct op_reader reader = { 0 };
	struct op_error error;
	struct stat status;
	int fd = op_open_regular(session, name, 0, &status);

	if (fd < 0)
		return errno == ENOENT || errno == EINVAL || errno == EACCES ? 0 : -1;
	if (op_reader_read_images(&reader, fd, &error))
		return -1;
	uint64_t needed = put_aside ? op_nanoseconds(status.st_mtim) | 1 : ALWAYS_NEEDED;

	for (uint32_t id = 1; id <= op_catalog_count(&reader.catalog, OP_IMAGE); id++) {
		struct op_identity key =
			op_shelf_name(op_catalog_image(&reader.catalog, id)->identity);
		struct copy *copy = bsearch(&(struct copy){ .name = key.text }, stock->copies.at,
					    stock->copies.len, sizeof(*copy), compare_names);

		if (copy)
			copy->needed = OP_MAX(copy->needed, needed);
	}
	return 0;
}

static int mark_session(struct stock *stock, int samples, const char *name)
{
	op_auto_close int session = openat(samples, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	op_auto_list struct op_list files = { 0 };

	if (session < 0 || op_session_list(session, ".", &files))
		return errno == ENOTDIR || errno == ENOENT || errno == EACCES ? 0 : -1;
	op_vec_each(file, &files)
		if (mark_segment(stock, session, *file, op_session_is_put_aside(name)))
			return -1;
	return 0;
}

static int compare_needs(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;

	return OP_COMPARE(a->needed, b->needed) ?: compare_names(a, b);
}

/* Lists the copies, with the least needed first. After a failure, none is known to be spare. */
static int rank(struct stock *stock, const struct op_session_dir *dir, int shelf)
{
	op_auto_list struct op_list sessions = { 0 };

	if (take_stock(stock, shelf) || !stock->copies.len ||
	    op_list_dir(dir->samples, ".", &sessions))
		return -1;
	op_vec_each(session, &sessions)
		if (mark_session(stock, dir->samples, *session))
			return -1;
	op_vec_sort(&stock->copies, compare_needs);
	return 0;
}

uint64_t op_shelf_make_room(const struct op_session_dir *dir, int shelf, uint64_t bytes,
			    op_in_use_fn *in_use, void *context)
{
	OP_GUARD(stock_free) struct stock stock = { 0 };
	uint64_t spare = 0, freed = 0;

	if (rank(&stock, dir, shelf))
		return 0;
	op_vec_each(copy, &stock.copies) {
		if (in_use(context, copy->name))
			copy->needed = ALWAYS_NEEDED;
		if (copy->needed != ALWAYS_NEEDED)
			spare = op_add_saturated(spare, copy->size);
	}
	if (spare < bytes)
		return 0;
	op_vec_each(copy, &stock.copies)
		if (freed < bytes && copy->needed != ALWAYS_NEEDED &&
		    !unlinkat(shelf, copy->name, 0))
			freed = op_add_saturated(freed, copy->size);
	return freed;
}

int op_shelf_reset(struct op_session_dir *dir, struct op_error *error)
{
	op_auto_close int shelf = op_shelf_open(dir, NULL);
	OP_GUARD(stock_free) struct stock stock = { 0 };

	if (op_session_reset(dir, error))
		return -1;
	op_shelf_tidy(shelf);
	if (shelf < 0 || rank(&stock, dir, shelf))
		return 0;
	op_vec_each(copy, &stock.copies)
		if (copy->needed == NEVER_NEEDED)
			unlinkat(shelf, copy->name, 0);
	return 0;
}
