// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/debug_file.h"

#include <elfutils/libdwelf.h>
#include <stdarg.h>
#include <string.h>
#include <zlib.h>

#include "libop/base/file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct quest {
	struct op_elf *debug;
	struct op_identity build_id; /* decides if there is one; otherwise the checksum does */
	const char *link;
	GElf_Word checksum;
};

static bool belongs(const struct quest *quest)
{
	struct op_identity found;
	size_t size;

	if (!op_elf_has_lines(quest->debug) && !op_elf_section(quest->debug, SHT_SYMTAB))
		return false;
	if (*quest->build_id.text)
		return op_elf_build_id(quest->debug, &found) &&
		       strcmp(found.text, quest->build_id.text) == 0;
	const char *bytes = elf_rawfile(quest->debug->handle, &size);

	return bytes && crc32_z(0, (const Bytef *)bytes, size) == quest->checksum;
}

OP_PRINTF(2, 3) static bool try_path(const struct quest *quest, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);

	va_end(args);
	if (length >= (int)sizeof(path) ||
	    !op_elf_open(quest->debug, op_open_regular(AT_FDCWD, path, 0, NULL)))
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
	struct quest quest = { .debug = &binary->debug };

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
