// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/package.h"

#include <limits.h>
#include <string.h>

#include "libop/base/file.h"

enum {
	MAX_LIST = 16 << 20,
	LIKELY_PREFIX = 3,
	ROUNDS = 3,
};

static bool has_line(const struct op_buf *list, const char *path)
{
	char line[PATH_MAX + 2];
	int length = snprintf(line, sizeof(line), "\n%s\n", path);

	/* The first line is always "/.". */
	return list->len && length < (int)sizeof(line) &&
	       memmem(list->data, list->len, line, (size_t)length);
}

/* Packages still list /lib and /bin, which are links into /usr. */
static bool owns(const struct op_buf *list, const char *path)
{
	return has_line(list, path) || (op_starts_with(path, "/usr/") && has_line(list, path + 4));
}

static const char *stem(const char *name)
{
	return name + (op_starts_with(name, "lib") ? strlen("lib") : 0);
}

/* `file` is "NAME.list" or "NAME:ARCHITECTURE.list". */
static void name_debug_package(struct op_package_query *query, const char *file)
{
	const char *suffix = "dbgsym", *python = stem(file);
	size_t length = OP_MIN(strcspn(file, ":"), strlen(file) - strlen(".list"));

	if (op_starts_with(python, "python3.")) {
		file = python;
		length = strlen("python3.") + strspn(file + strlen("python3."), "0123456789");
		suffix = "dbg";
	} else if (op_starts_with(file, "libc6:") || op_starts_with(file, "libc6.")) {
		suffix = "dbg";
	}
	snprintf(query->debug_package, sizeof(query->debug_package), "%.*s-%s", (int)length, file,
		 suffix);
}

/* Unanswered, and about a place where packages put binaries. */
static bool is_open(const struct op_package_query *query)
{
	static const char *const places[] = { "/usr/", "/lib", "/bin/", "/sbin/" };

	for (size_t i = 0; query->path && !*query->debug_package && i < OP_COUNT(places); i++)
		if (op_starts_with(query->path, places[i]))
			return !op_starts_with(query->path, "/usr/local/");
	return false;
}

/* The more a package begins like a file's name, the earlier its round: libz.so is in zlib1g. */
static bool is_due(const struct op_package_query *query, const char *file, int round)
{
	if (!is_open(query))
		return false;
	const char *name = stem(op_base_name(query->path));

	file = stem(file);
	return round == (*name != *file ? 2 : strncmp(name, file, LIKELY_PREFIX) != 0);
}

static void search_list(int dir, const char *file, int round, struct op_package_query *queries,
			size_t count)
{
	op_auto_buf struct op_buf list = { 0 };

	for (struct op_package_query *query = queries; query < queries + count; query++) {
		if (!is_due(query, file, round))
			continue;
		if (!list.len && op_read_file(dir, file, MAX_LIST, &list))
			return;
		if (owns(&list, query->path))
			name_debug_package(query, file);
	}
}

void op_debug_packages(const char *root, struct op_package_query *queries, size_t count)
{
	op_auto_list struct op_list lists = { 0 };
	char path[PATH_MAX];

	while (count && !is_open(&queries[count - 1]))
		count--;
	if (!count || snprintf(path, sizeof(path), "%s/var/lib/dpkg/info", root ?: "") >= PATH_MAX)
		return;
	op_auto_closedir DIR *dir = opendir(path);

	for (struct dirent *entry; dir && (entry = readdir(dir));)
		if (op_ends_with(entry->d_name, ".list") && op_list_add(&lists, entry->d_name))
			return;
	for (int round = 0; round < ROUNDS; round++)
		op_vec_each(file, &lists)
			search_list(dirfd(dir), *file, round, queries, count);
}
