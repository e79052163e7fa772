// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/binary.h"

#include <string.h>

#include "libop/base/file.h"
#include "libop/image/debug_file.h"
#include "libop/image/mini_debug.h"

static enum op_binary_state open_file(struct op_binary *binary, const char *path,
				      const char *identity)
{
	struct stat status;

	if (!op_copy_text(binary->path, sizeof(binary->path), path))
		return OP_BINARY_MISSING;
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, &status);

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? OP_BINARY_MISSING
							   : OP_BINARY_UNREADABLE;
	if (identity && !op_file_has_identity(fd, identity))
		return OP_BINARY_CHANGED;
	binary->modified = status.st_mtim;
	return op_elf_open(&binary->file, op_take_fd(&fd)) ? OP_BINARY_FOUND : OP_BINARY_NOT_ELF;
}

static enum op_binary_state try_file(struct op_binary *binary, const struct op_search *search,
				     const char *path, const char *identity)
{
	static const char *const verdicts[] = {
		[OP_BINARY_FOUND] = "it is the sampled build",
		[OP_BINARY_MISSING] = "there is no such file",
		[OP_BINARY_UNREADABLE] = "it cannot be read",
		[OP_BINARY_CHANGED] = "it is another build",
		[OP_BINARY_NOT_ELF] = "it is not an ELF file",
	};
	enum op_binary_state state = open_file(binary, path, identity);

	op_search_log(search, path, verdicts[state]);
	return state;
}

/* A debug file has the build ID too, but not the offsets of the code. */
static bool try_substitute(struct op_binary *binary, const struct op_search *search,
			   const char *path, const char *identity)
{
	if (try_file(binary, search, path, identity) != OP_BINARY_FOUND)
		return false;
	if (op_elf_has_code(&binary->file))
		return true;
	op_elf_close(&binary->file);
	return false;
}

static bool try_kept(struct op_binary *binary, const struct op_search *search, const char *identity)
{
	struct op_identity name;
	char path[PATH_MAX];

	if (!identity || strchr(identity, '/') || op_identity_is_mtime(identity, NULL) ||
	    !op_copy_text(name.text, sizeof(name.text), identity))
		return false;
	for (char *colon; (colon = strchr(name.text, ':'));)
		*colon = '-';
	op_vec_each(dir, &search->kept)
		if (snprintf(path, sizeof(path), "%s/%s", *dir, name.text) < PATH_MAX &&
		    try_substitute(binary, search, path, identity))
			return true;
	return false;
}

/* The kept copy comes first, since a file can be changed and keep its build ID. */
static enum op_binary_state find_file(struct op_binary *binary, const struct op_search *search,
				      const char *name, const char *identity)
{
	char fetched[PATH_MAX];
	const char *path;

	if (try_kept(binary, search, identity))
		return OP_BINARY_FOUND;
	enum op_binary_state state = try_file(binary, search, binary->recorded_path, identity);

	for (size_t i = 0; state != OP_BINARY_FOUND && (path = op_search_named(search, name, i));
	     i++)
		if (try_substitute(binary, search, path, identity))
			state = OP_BINARY_FOUND;
	if (state != OP_BINARY_FOUND &&
	    op_search_fetch(search, OP_FETCH_EXECUTABLE, identity, fetched) &&
	    try_substitute(binary, search, fetched, identity))
		state = OP_BINARY_FOUND;
	return state;
}

enum op_binary_state op_binary_open(struct op_binary *binary, const struct op_search *search,
				    const char *path, const char *identity)
{
	if (identity && !*identity)
		return OP_BINARY_UNIDENTIFIED;
	if (!op_path_below(binary->recorded_path, search->root, path))
		*binary->recorded_path = '\0';
	enum op_binary_state state = find_file(binary, search, op_base_name(path), identity);

	if (state != OP_BINARY_FOUND && search->ignores_mtime && identity &&
	    op_identity_is_mtime(identity, NULL))
		state = find_file(binary, search, op_base_name(path), NULL);
	if (state != OP_BINARY_FOUND)
		return state;
	/* For names alone, whether a download is worth the wait depends on the samples. */
	if (!op_debug_file_open(binary, search, path) && !search->names_only)
		op_debug_file_fetch(binary, search);
	if (!op_elf_section(op_binary_symbols(binary), SHT_SYMTAB))
		op_mini_debug_open(binary);
	if (!search->names_only)
		op_shared_dwarf_open(binary, search);
	return state;
}

void op_binary_close(struct op_binary *binary)
{
	op_elf_close(&binary->file);
	op_elf_close(&binary->debug);
	op_elf_close(&binary->shared);
	op_elf_close(&binary->mini);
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
