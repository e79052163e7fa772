// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/module.h"

#include <fts.h>

#include "libop/base/file.h"
#include "libop/image/unpack.h"

static const struct format {
	const char *suffix;
	op_unpack_fn *unpack;
} formats[] = {
	{ ".ko", NULL },
	{ ".ko.debug", NULL },
	{ ".ko.xz", op_unpack_xz },
	{ ".ko.zst", op_unpack_zstd },
	{ ".ko.gz", op_unpack_deflate },
};

struct quest {
	struct op_binary *binary;
	const struct op_search *search;
	const char *name, *identity;
	enum op_binary_state state; /* why nothing has been found */
};

static bool is_complete(const struct quest *quest)
{
	const struct op_binary *binary = quest->binary;

	return binary->file.handle && op_elf_has_code(&binary->file) &&
	       (quest->search->names_only || op_elf_has_lines(op_binary_lines(binary)));
}

/* Returns an errno value. */
static int read_module(const char *path, op_unpack_fn *unpack, struct op_buf *into,
		       struct stat *status)
{
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, status);
	op_auto_buf struct op_buf packed = { 0 };

	if (fd < 0)
		return errno;
	if ((uint64_t)status->st_size > OP_MAX_MODULE_SIZE)
		return EFBIG;
	if (op_read_rest(fd, OP_MAX_MODULE_SIZE, unpack ? &packed : into))
		return errno;
	return unpack ? unpack(op_cursor_over(packed.data, packed.len), OP_MAX_MODULE_SIZE, into)
		      : 0;
}

static const char *explain(int problem)
{
	switch (problem) {
	case EFBIG:
		return "it needs more than 1 GiB";
	case EBADMSG:
		return "it is damaged";
	case ENOEXEC:
		return "it is no module of x86-64 or arm64";
	case ENOSYS:
		return "Oprism was built without liblzma";
	case EINVAL:
		return "it is not a regular file";
	default:
		return strerror(problem);
	}
}

/* One file may have the code, and another the lines. */
static void keep(struct op_binary *binary, struct op_elf *elf, const char *path,
		 const struct stat *status)
{
	if (binary->file.handle && !op_elf_has_code(&binary->file) && op_elf_has_code(elf)) {
		op_elf_close(&binary->debug);
		binary->debug = binary->file;
		binary->file = (struct op_elf){ 0 };
		op_copy_text(binary->debug_path, PATH_MAX, binary->path);
	}
	if (!binary->file.handle) {
		binary->file = *elf;
		binary->modified = status->st_mtim;
		op_copy_text(binary->path, PATH_MAX, path);
	} else if (!op_elf_has_lines(op_binary_lines(binary)) && op_elf_has_lines(elf)) {
		op_elf_close(&binary->debug);
		binary->debug = *elf;
		op_copy_text(binary->debug_path, PATH_MAX, path);
	} else {
		op_elf_close(elf);
	}
}

static bool is_sampled_build(const struct quest *quest, const struct op_elf *elf,
			     const struct stat *status)
{
	struct op_identity found;
	uint64_t mtime;

	/* Two files could be two builds, and nothing would tell. */
	if (op_identity_is_mtime(quest->identity, &mtime))
		return !quest->binary->file.handle && (!mtime || quest->search->ignores_mtime ||
						       mtime == (uint64_t)status->st_mtime);
	return op_elf_build_id(elf, &found) && strcmp(found.text, quest->identity) == 0;
}

static void try_file(struct quest *quest, const char *path, op_unpack_fn *unpack)
{
	op_auto_buf struct op_buf contents = { 0 };
	struct op_elf elf = { 0 };
	struct stat status;

	if (is_complete(quest))
		return;
	int problem = read_module(path, unpack, &contents, &status)
			      ?: op_module_link(&contents, !quest->search->names_only);

	if (!problem && !op_elf_adopt(&elf, &contents))
		problem = ENOEXEC;
	if (problem == ENOENT || problem == ENOTDIR) {
		op_search_log(quest->search, path, "there is no such file");
	} else if (problem) {
		op_warn("warning: %s is passed over: %s.", path, explain(problem));
		quest->state = OP_BINARY_UNREADABLE;
	} else if (is_sampled_build(quest, &elf, &status)) {
		op_search_log(quest->search, path, "it is the sampled build");
		keep(quest->binary, &elf, path, &status);
	} else {
		op_search_log(quest->search, path, "it is another build");
		op_elf_close(&elf);
		if (quest->state == OP_BINARY_MISSING)
			quest->state = OP_BINARY_CHANGED;
	}
}

/* The kernel has "_" wherever the file's name has "-". */
static const struct format *format_of(const char *file, const char *name)
{
	for (; *name && (*file == *name || (*file == '-' && *name == '_')); name++)
		file++;
	for (size_t i = 0; !*name && i < OP_COUNT(formats); i++)
		if (strcmp(file, formats[i].suffix) == 0)
			return &formats[i];
	return NULL;
}

/* Returns whether the directory exists. */
static bool try_tree(struct quest *quest, const char *root, const char *dir)
{
	char path[PATH_MAX], *roots[] = { path, NULL };

	if (snprintf(path, sizeof(path), "%s%s", root, dir) >= PATH_MAX || access(path, F_OK))
		return false;
	if (is_complete(quest))
		return true;
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		const struct format *format = format_of(entry->fts_name, quest->name);

		if (!format || entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
			continue;
		try_file(quest, entry->fts_path, format->unpack);
		if (is_complete(quest))
			break;
	}
	if (tree)
		fts_close(tree);
	return true;
}

static void try_build_id(struct quest *quest, const char *root, const char *dir)
{
	const char *hex = quest->identity + strlen(OP_BUILD_ID_PREFIX);
	char path[PATH_MAX];

	if (strlen(hex) > 2 && !strchr(hex, '/') &&
	    snprintf(path, sizeof(path), "%s%s/.build-id/%.2s/%s.debug", root, dir, hex, hex + 2) <
		    PATH_MAX)
		try_file(quest, path, NULL);
}

/* OProfile knows a module by its name alone, or else by its path and time. */
static enum op_binary_state find_unidentified(struct quest *quest)
{
	char name[NAME_MAX + 1], path[PATH_MAX];

	op_copy_text(name, sizeof(name), op_base_name(quest->name));
	name[strcspn(name, ".")] = '\0';
	const struct format *format = format_of(op_base_name(quest->name), name);

	if (format && op_path_below(path, quest->search->root, quest->name))
		try_file(quest, path, format->unpack);
	quest->name = name;
	op_vec_each(dir, &quest->search->dirs)
		try_tree(quest, "", *dir);
	if (quest->search->root)
		try_tree(quest, quest->search->root, "/lib/modules");
	quest->name = NULL;
	return quest->binary->file.handle ? OP_BINARY_FOUND : quest->state;
}

enum op_binary_state op_module_file_open(struct op_binary *binary, const struct op_search *search,
					 const char *name, const char *identity)
{
	struct quest quest = { binary, search, name, identity, OP_BINARY_MISSING };
	const char *root = search->root ?: "";
	char fetched[PATH_MAX];

	if (op_identity_is_mtime(identity, NULL))
		return find_unidentified(&quest);
	if (!op_starts_with(identity, OP_BUILD_ID_PREFIX))
		return OP_BINARY_UNIDENTIFIED;
	op_copy_text(binary->recorded_path, PATH_MAX, name);
	op_vec_each(dir, &search->dirs) {
		try_tree(&quest, "", *dir);
		try_build_id(&quest, "", *dir);
	}
	/* On most systems the two are one. */
	if (!try_tree(&quest, root, "/lib/modules"))
		try_tree(&quest, root, "/usr/lib/modules");
	try_build_id(&quest, root, "/usr/lib/debug");
	try_tree(&quest, root, "/usr/lib/debug/lib/modules");
	try_tree(&quest, root, "/usr/lib/debug/usr/lib/modules");
	if (!is_complete(&quest) && !search->names_only &&
	    op_search_fetch(search, OP_FETCH_DEBUG_FILE, identity, fetched))
		try_file(&quest, fetched, NULL);
	return binary->file.handle ? OP_BINARY_FOUND : quest.state;
}
