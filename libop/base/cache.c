// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/cache.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

struct entry {
	const char *name;
	uint64_t used, size;
};

int op_cache_open(void)
{
	const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
	bool named = cache && cache[0] == '/';
	const char *base = named ? cache : home;
	char path[PATH_MAX];
	struct stat status;

	if (!base || (stat(base, &status) ? !named : status.st_uid != geteuid()))
		return -1;
	snprintf(path, sizeof(path), "%s%s/oprism", base, named ? "" : "/.cache");
	op_make_dirs(path, 0700);
	op_auto_close int dir = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (dir < 0 || fstat(dir, &status) || status.st_uid != geteuid() || (status.st_mode & 022))
		return -1;
	return op_take_fd(&dir);
}

void *op_cache_map(int cache, const char *name, size_t size)
{
	struct stat status;
	op_auto_close int fd = op_open_regular(cache, name, O_NOFOLLOW, &status);

	if (fd < 0 || (uint64_t)status.st_size != size)
		return NULL;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	futimens(fd, NULL);
	return bytes == MAP_FAILED ? NULL : bytes;
}

static int newest_first(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return OP_COMPARE(b->used, a->used);
}

static void trim(int cache, uint64_t room)
{
	op_auto_list struct op_list names = { 0 };
	OP_VEC(struct entry) entries = { 0 };
	struct stat status;
	uint64_t total = 0;

	op_list_dir(cache, ".", &names);
	op_vec_each(name, &names) {
		if (fstatat(cache, *name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
			continue;
		struct entry entry = { *name, op_nanoseconds(status.st_mtim),
				       (uint64_t)status.st_size };

		if (op_vec_push(&entries, entry))
			break;
	}
	op_vec_sort(&entries, newest_first);
	op_vec_each(entry, &entries) {
		total = op_add_saturated(total, entry->size);
		if (total > room)
			unlinkat(cache, entry->name, 0);
	}
	op_vec_free(&entries);
}

void op_cache_store(int cache, const char *name, const void *bytes, size_t size)
{
	struct rlimit limit;

	/* A write past the limit on file sizes would kill the process. */
	if (size > OP_MAX_CACHE_SIZE / 2 || getrlimit(RLIMIT_FSIZE, &limit) ||
	    size > limit.rlim_cur)
		return;
	trim(cache, OP_MAX_CACHE_SIZE - size);
	op_replace_file(cache, name, bytes, size, 0600);
}
