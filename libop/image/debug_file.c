// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/debug_file.h"

#include <elfutils/libdwelf.h>
#include <stdarg.h>
#include <string.h>
#include <zlib.h>

#include "libop/base/cursor.h"
#include "libop/base/file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct quest {
	struct op_elf *debug;
	char *path;		     /* of the last attempt, in PATH_MAX bytes */
	struct op_identity build_id; /* decides if there is one; otherwise the checksum does */
	const char *link;
	GElf_Word checksum;
};

static bool belongs(const struct quest *quest)
{
	struct op_identity found;
	size_t size;

	/* A stripped copy of the binary has the right build ID too. */
	if (!op_elf_has_lines(quest->debug) && !op_elf_section(quest->debug, SHT_SYMTAB) &&
	    !op_elf_named_section(quest->debug, ".debug_str"))
		return false;
	if (*quest->build_id.text)
		return op_elf_build_id(quest->debug, &found) &&
		       strcmp(found.text, quest->build_id.text) == 0;
	const char *bytes = elf_rawfile(quest->debug->handle, &size);

	return bytes && crc32_z(0, (const Bytef *)bytes, size) == quest->checksum;
}

OP_PRINTF(2, 3) static bool try_path(const struct quest *quest, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int length = vsnprintf(quest->path, PATH_MAX, format, args);

	va_end(args);
	if (length >= PATH_MAX ||
	    !op_elf_open(quest->debug, op_open_regular(AT_FDCWD, quest->path, 0, NULL)))
		return false;
	if (belongs(quest))
		return true;
	op_elf_close(quest->debug);
	return false;
}

static bool try_build_id(const struct quest *quest, const char *root, const char *dir)
{
	const char *hex = quest->build_id.text + strlen(OP_BUILD_ID_PREFIX);

	return *quest->build_id.text &&
	       try_path(quest, "%s%s/.build-id/%.2s/%s.debug", root, dir, hex, hex + 2);
}

/* The length of the directory part, with its slash. */
static int dir_length(const char *path)
{
	return (int)(op_base_name(path) - path);
}

bool op_debug_file_open(struct op_binary *binary, const struct op_search *search, const char *path)
{
	const char *root = search->root ?: "", *found = binary->path;
	struct quest quest = { .debug = &binary->debug, .path = binary->debug_path };

	op_elf_build_id(&binary->file, &quest.build_id);
	quest.link = dwelf_elf_gnu_debuglink(binary->file.handle, &quest.checksum);
	if (try_build_id(&quest, root, SYSTEM_DEBUG_DIR))
		return true;
	if (quest.link &&
	    (try_path(&quest, "%.*s%s", dir_length(found), found, quest.link) ||
	     try_path(&quest, "%.*s.debug/%s", dir_length(found), found, quest.link) ||
	     try_path(&quest, "%s" SYSTEM_DEBUG_DIR "%.*s%s", root, dir_length(path), path,
		      quest.link)))
		return true;
	op_vec_each(dir, &search->dirs)
		if (try_build_id(&quest, "", *dir) ||
		    (quest.link && try_path(&quest, "%s/%s", *dir, quest.link)))
			return true;
	return false;
}

bool op_shared_dwarf_open(struct op_binary *binary, const struct op_search *search)
{
	const struct op_elf *elf = op_binary_lines(binary);
	Elf_Data *data = elf_getdata(op_elf_named_section(elf, OP_SHARED_DWARF_LINK), NULL);
	char path[PATH_MAX], owner[PATH_MAX];
	struct quest quest = { .debug = &binary->shared, .path = path };
	const char *root = search->root ?: "";

	if (!data || !data->d_buf)
		return false;
	struct op_cursor link = op_cursor_over(data->d_buf, data->d_size);
	const char *name = op_cursor_string(&link);

	if (link.failed || !op_identity_from_build_id(&quest.build_id, link.at, link.left))
		return false;
	if (try_build_id(&quest, root, SYSTEM_DEBUG_DIR))
		return true;
	if (*name == '/')
		return try_path(&quest, "%s%s", root, name);
	return realpath(elf == &binary->debug ? binary->debug_path : binary->path, owner) &&
	       try_path(&quest, "%.*s%s", dir_length(owner), owner, name);
}
