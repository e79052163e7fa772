// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/binary.h"

#include <fts.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/image/debug_file.h"

static enum op_binary_state try_file(struct op_binary *binary, const char *prefix, const char *path,
				     const char *identity)
{
	struct op_identity found;
	struct stat status;

	if (snprintf(binary->path, sizeof(binary->path), "%s%s", prefix, path) >=
	    (int)sizeof(binary->path))
		return OP_BINARY_MISSING;
	op_auto_close int fd = op_open_regular(AT_FDCWD, binary->path, 0, &status);

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? OP_BINARY_MISSING
							   : OP_BINARY_UNREADABLE;
	if (identity && (!op_identity_from_file(&found, fd) || strcmp(found.text, identity) != 0))
		return OP_BINARY_CHANGED;
	binary->modified = status.st_mtim;
	return op_elf_open(&binary->file, op_take_fd(&fd)) ? OP_BINARY_FOUND : OP_BINARY_NOT_ELF;
}

static bool search_tree(struct op_binary *binary, char *dir, const char *name, const char *identity)
{
	char *roots[] = { dir, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	bool found = false;

	if (!tree)
		return false;
	for (FTSENT *entry; !found && (entry = fts_read(tree));)
		found = strcmp(entry->fts_name, name) == 0 &&
			try_file(binary, "", entry->fts_path, identity) == OP_BINARY_FOUND;
	fts_close(tree);
	return found;
}

enum op_binary_state op_binary_open(struct op_binary *binary, const struct op_search *search,
				    const char *path, const char *identity)
{
	if (identity && !*identity)
		return OP_BINARY_UNIDENTIFIED;
	enum op_binary_state state = try_file(binary, search->root ?: "", path, identity);

	op_vec_each(dir, &search->dirs)
		if (state != OP_BINARY_FOUND &&
		    search_tree(binary, *dir, op_base_name(path), identity))
			state = OP_BINARY_FOUND;
	if (state == OP_BINARY_FOUND &&
	    !(op_elf_has_lines(&binary->file) && op_elf_section(&binary->file, SHT_SYMTAB)))
		op_debug_file_open(binary, search, path);
	if (state == OP_BINARY_FOUND)
		op_shared_dwarf_open(binary, search);
	return state;
}

void op_binary_close(struct op_binary *binary)
{
	op_elf_close(&binary->file);
	op_elf_close(&binary->debug);
	op_elf_close(&binary->shared);
}

const struct op_elf *op_binary_symbols(const struct op_binary *binary)
{
	return binary->debug.handle && op_elf_section(&binary->debug, SHT_SYMTAB) ? &binary->debug
										  : &binary->file;
}

const struct op_elf *op_binary_lines(const struct op_binary *binary)
{
	return binary->debug.handle && op_elf_has_lines(&binary->debug) ? &binary->debug
									: &binary->file;
}
