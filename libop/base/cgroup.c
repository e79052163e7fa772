// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/cgroup.h"

#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"

#define USUAL_MOUNT "/sys/fs/cgroup"

enum {
	MAX_CGROUPS = 1 << 16
};

/* Only the true root lacks these files. */
static bool is_whole(const struct op_cgroup_tree *tree)
{
	op_auto_close int root = op_cgroup_open(tree, "/");

	return tree->is_legacy ? !faccessat(root, "release_agent", F_OK, 0)
			       : faccessat(root, "cgroup.events", F_OK, 0) && errno == ENOENT;
}

int op_cgroup_tree_find(struct op_cgroup_tree *tree, struct op_error *error)
{
	op_auto_fclose FILE *mounts = fopen("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	struct mntent mount;

	*tree = (struct op_cgroup_tree){ 0 };
	while (mounts && !tree->is_legacy && getmntent_r(mounts, &mount, line, sizeof(line))) {
		tree->is_legacy =
			strcmp(mount.mnt_type, "cgroup") == 0 && hasmntopt(&mount, "perf_event");
		if (tree->is_legacy || (!*tree->mount && strcmp(mount.mnt_type, "cgroup2") == 0))
			op_copy_text(tree->mount, sizeof(tree->mount), mount.mnt_dir);
	}
	if (!*tree->mount)
		return op_fail(
			error, ENOENT,
			"no cgroups are mounted. As root, run `mount -t cgroup2 none " USUAL_MOUNT
			"`.");
	tree->is_whole = is_whole(tree);
	return 0;
}

struct full_path {
	char text[2 * PATH_MAX];
};

static const char *locate(const struct op_cgroup_tree *tree, const char *path,
			  struct full_path *full)
{
	snprintf(full->text, sizeof(full->text), "%s%s", tree->mount, path);
	return full->text;
}

int op_cgroup_open(const struct op_cgroup_tree *tree, const char *path)
{
	struct full_path full;

	return open(locate(tree, path, &full), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

uint64_t op_cgroup_id(const struct op_cgroup_tree *tree, const char *path)
{
	struct full_path full;
	struct stat status;

	return stat(locate(tree, path, &full), &status) || !S_ISDIR(status.st_mode) ? 0
										    : status.st_ino;
}

/* Adds the path of each cgroup, breadth first, and stops after the one with the ID. */
static bool list_until(const struct op_cgroup_tree *tree, uint64_t id, struct op_list *paths)
{
	char path[PATH_MAX];

	if (op_list_add(paths, "/"))
		return false;
	if (id && op_cgroup_id(tree, "/") == id)
		return true;
	for (size_t i = 0; i < paths->len && paths->len < MAX_CGROUPS; i++) {
		int fd = op_cgroup_open(tree, paths->at[i]);
		DIR *dir = fd < 0 ? NULL : fdopendir(fd);
		bool found = false;

		if (!dir) {
			op_close(&fd);
			continue;
		}
		for (const struct dirent *entry; !found && (entry = readdir(dir));)
			found = entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
				strcmp(entry->d_name, "..") != 0 &&
				snprintf(path, sizeof(path), "%s/%s", i ? paths->at[i] : "",
					 entry->d_name) < PATH_MAX &&
				!op_list_add(paths, path) && entry->d_ino == id;
		closedir(dir);
		if (found)
			return true;
	}
	return false;
}

/* Each line is "NUMBER:CONTROLLERS:PATH". */
static bool path_of_process(const struct op_cgroup_tree *tree, uint32_t pid, char path[PATH_MAX])
{
	op_auto_close int proc = op_proc_open(pid);
	op_auto_buf struct op_buf text = { 0 };

	op_read_file(proc, "cgroup", 1 << 16, &text);
	for (char *rest = *op_buf_text(&text) ? (char *)text.data : NULL; rest;) {
		char *line = strsep(&rest, "\n");

		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");

		if (line && (tree->is_legacy ? !!strstr(controllers, "perf_event") : !*controllers))
			return !op_starts_with(line, "/..") && op_copy_text(path, PATH_MAX, line);
	}
	return false;
}

bool op_cgroup_path(const struct op_cgroup_tree *tree, uint64_t id, uint32_t pid,
		    char path[PATH_MAX])
{
	op_auto_list struct op_list paths = { 0 };

	if (path_of_process(tree, pid, path) && op_cgroup_id(tree, path) == id)
		return true;
	return list_until(tree, id, &paths) &&
	       op_copy_text(path, PATH_MAX, paths.at[paths.len - 1]);
}

/* What follows the directory; NULL if the text lies outside it. */
static const char *below(const char *directory, const char *text)
{
	if (!op_starts_with(text, directory))
		return NULL;
	text += strlen(directory);
	return !*text || *text == '/' ? text : NULL;
}

/* systemd mounts the hierarchy in one of these places. */
static const char *without_usual_mount(const char *text)
{
	return below(USUAL_MOUNT "/unified", text)
		       ?: below(USUAL_MOUNT "/perf_event", text)
		       ?: below(USUAL_MOUNT, text)
				  ?: text;
}

/* /proc/PID/cgroup begins a path with ".." if it lies outside our cgroup namespace. */
static bool has_dots(const char *text)
{
	for (size_t length; *text; text += length + (text[length] == '/')) {
		length = strcspn(text, "/");
		if (length && length <= 2 && strncmp(text, "..", length) == 0)
			return true;
	}
	return false;
}

static int make_path(const char *label, const char *text, char path[PATH_MAX],
		     struct op_error *error)
{
	if (has_dots(text))
		return op_fail(error, EINVAL,
			       "%s needs a path without . and .., not \"%.200s\". A cgroup outside "
			       "this cgroup namespace cannot be named from within.",
			       label, text);
	if (strpbrk(text, "\n\r"))
		return op_fail(error, EINVAL, "%s needs a path of one line", label);
	if (snprintf(path, PATH_MAX, "/%s", text) >= PATH_MAX)
		return op_fail(error, ENAMETOOLONG, "%s: the path is too long", label);
	op_normalize_path(path);
	return 0;
}

int op_cgroup_parse(const char *label, const char *text, char path[PATH_MAX],
		    struct op_error *error)
{
	if (make_path(label, op_starts_with(text, "0::/") ? text + 3 : text, path, error))
		return -1;
	const char *rest = path;

	/* A stored path is parsed again, and must stay what it is. */
	while (without_usual_mount(rest) != rest)
		rest = without_usual_mount(rest);
	rest = *rest ? rest : "/";
	memmove(path, rest, strlen(rest) + 1);
	return 0;
}

static bool is_in_a_hierarchy(const char *directory)
{
	struct statfs kind;

	return !statfs(directory, &kind) &&
	       (kind.f_type == CGROUP_SUPER_MAGIC || kind.f_type == CGROUP2_SUPER_MAGIC);
}

static int resolve_name(const struct op_cgroup_tree *tree, const char *label, const char *name,
			char path[PATH_MAX], struct op_error *error)
{
	op_auto_list struct op_list all = { 0 }, named = { 0 }, like = { 0 };
	char text[600];

	list_until(tree, 0, &all);
	op_vec_each(found, &all) {
		const char *last = op_base_name(*found);

		if ((strcmp(last, name) == 0 && op_list_add(&named, *found)) ||
		    (strcasestr(last, op_base_name(name)) && op_list_add(&like, *found)))
			return op_fail_memory(error);
	}
	if (named.len == 1) {
		op_copy_text(path, PATH_MAX, named.at[0]);
		return 0;
	}
	if (named.len)
		return op_fail(error, EINVAL, "%s: %zu cgroups are called %.200s. Give one of: %s",
			       label, named.len, name, op_list_join(&named, text, sizeof(text)));
	op_error_set(error, ENOENT, "%s: there is no cgroup %.200s in %.200s. ", label, name,
		     tree->mount);
	if (like.len)
		op_error_append(error, "These are like it: %s",
				op_list_join(&like, text, sizeof(text)));
	else
		op_error_append(error, "/proc/PID/cgroup names the one that a process is in.");
	return -1;
}

int op_cgroup_resolve(const char *label, const char *text, char path[PATH_MAX],
		      struct op_error *error)
{
	struct op_cgroup_tree tree;
	char real[PATH_MAX];

	if (!*text)
		return op_fail(error, EINVAL, "%s needs a path, such as system.slice/ssh.service",
			       label);
	if (op_cgroup_tree_find(&tree, error))
		return -1;
	bool exists = strchr("/.", *text) && realpath(text, real) && is_in_a_hierarchy(real);
	const char *rest = below(tree.mount, exists ? real : text);

	if (exists && !rest)
		return op_fail(error, EINVAL,
			       "%s: %.200s lies outside the cgroups that perf_event is given. Name "
			       "one in %.200s.",
			       label, real, tree.mount);
	if (rest ? make_path(label, rest, path, error) : op_cgroup_parse(label, text, path, error))
		return -1;
	return op_cgroup_id(&tree, path) ? 0 : resolve_name(&tree, label, text, path, error);
}

/* systemd's names hold backslashes, which a glob would take for escapes. */
static bool glob_matches(const char *glob, const char *text)
{
	return strcmp(glob, text) == 0 || fnmatch(glob, text, FNM_PATHNAME | FNM_NOESCAPE) == 0;
}

bool op_cgroup_matches(const char *glob, const char *path)
{
	char pattern[PATH_MAX], above[PATH_MAX];
	struct op_error ignored;

	if (*path != '/' || op_cgroup_parse("", glob, pattern, &ignored) ||
	    !op_copy_text(above, sizeof(above), path))
		return false;
	if (strcmp(pattern, "/") == 0)
		return true;
	for (char *slash; (slash = strrchr(above, '/')) && slash[1]; *slash = '\0')
		if (glob_matches(pattern, above) || glob_matches(glob, slash + 1))
			return true;
	return false;
}
