// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/image/debug_file.h"

#include <elfutils/libdwelf.h>
#include <stdarg.h>
#include <string.h>
#include <zlib.h>

#include "libop/base/cursor.h"
#include "libop/base/file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* What a file has to offer. */
enum {
	LINES = 1,
	SYMBOLS = 2,
	SHARED_DWARF = 4,
};

/* The functions that take a quest return true once it needs nothing more. */
struct quest {
	const struct op_search *search;
	struct op_identity build_id; /* decides if there is one; otherwise the checksum does */
	const char *link;
	GElf_Word checksum;

	unsigned lacking;    /* in the binary itself */
	unsigned gained;     /* of that, from the best file so far, */
	struct op_elf *best; /* which is here */
	char *path;	     /* in PATH_MAX bytes */
};

static unsigned contents(const struct op_elf *elf)
{
	bool shared = op_elf_named_section(elf, ".debug_str") ||
		      op_elf_named_section(elf, ".debug_info") ||
		      op_elf_named_section(elf, ".zdebug_str") || op_elf_has_lines(elf);

	return (op_elf_has_lines(elf) ? LINES : 0) |
	       (op_elf_section(elf, SHT_SYMTAB) ? SYMBOLS : 0) | (shared ? SHARED_DWARF : 0);
}

/* DWARF 5 gives both the user of a supplementary file and that file a .debug_sup section. */
static const char *read_sup(const struct op_elf *elf, bool supplementary, struct op_identity *id)
{
	uint64_t address;
	struct op_cursor in = op_elf_contents(elf, ".debug_sup", &address);

	op_cursor_u16(&in);
	bool is_supplementary = op_cursor_le(&in, 1);
	const char *name = op_cursor_string(&in);
	struct op_cursor checksum = op_cursor_part(&in, op_cursor_varint(&in));

	return is_supplementary == supplementary &&
			       op_identity_from_build_id(id, checksum.at, checksum.left)
		       ? name
		       : NULL;
}

/* The path of the file that holds the shared DWARF, or NULL. */
static const char *read_shared_link(const struct op_elf *elf, struct op_identity *id)
{
	uint64_t address;
	struct op_cursor link = op_elf_contents(elf, OP_SHARED_DWARF_LINK, &address);
	const char *name = op_cursor_string(&link);

	return op_identity_from_build_id(id, link.at, link.left) ? name : read_sup(elf, false, id);
}

static bool belongs(const struct quest *quest, const struct op_elf *elf)
{
	struct op_identity found;
	size_t size;

	if (*quest->build_id.text)
		return (read_sup(elf, true, &found) || op_elf_build_id(elf, &found)) &&
		       strcmp(found.text, quest->build_id.text) == 0;
	const char *bytes = quest->link ? elf_rawfile(elf->handle, &size) : NULL;

	return bytes && crc32_z(0, (const Bytef *)bytes, size) == quest->checksum;
}

/* Takes the file if it is the best so far. Returns the verdict. */
static const char *judge(struct quest *quest, const char *path)
{
	OP_GUARD(op_elf_close) struct op_elf elf = { 0 };
	int fd = op_open_regular(AT_FDCWD, path, 0, NULL);

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? "there is no such file"
							   : "it cannot be read";
	if (!op_elf_open(&elf, fd))
		return "it is not an ELF file";
	if (!belongs(quest, &elf))
		return "it belongs to another build";
	unsigned gained = contents(&elf) & quest->lacking;

	if (gained <= quest->gained)
		return "it adds nothing";
	op_elf_close(quest->best);
	*quest->best = elf;
	elf.handle = NULL;
	quest->gained = gained;
	op_copy_text(quest->path, PATH_MAX, path);
	return "it has the debug information";
}

OP_PRINTF(2, 3) static bool try_path(struct quest *quest, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);

	va_end(args);
	if (length < PATH_MAX)
		op_search_log(quest->search, path, judge(quest, path));
	return quest->gained == quest->lacking;
}

static bool try_build_id(struct quest *quest)
{
	const char *hex = quest->build_id.text + strlen(OP_BUILD_ID_PREFIX);

	if (!*quest->build_id.text)
		return false;
	if (try_path(quest, "%s" SYSTEM_DEBUG_DIR "/.build-id/%.2s/%s.debug",
		     quest->search->root ?: "", hex, hex + 2))
		return true;
	op_vec_each(dir, &quest->search->dirs)
		if (try_path(quest, "%s/.build-id/%.2s/%s.debug", *dir, hex, hex + 2))
			return true;
	return false;
}

static bool try_named(struct quest *quest, const char *name)
{
	const char *path;

	for (size_t i = 0; (path = op_search_named(quest->search, op_base_name(name), i)); i++)
		if (try_path(quest, "%s", path))
			return true;
	return false;
}

/* The length of the directory part, with its slash. */
static int dir_length(const char *path)
{
	return (int)(op_base_name(path) - path);
}

static bool try_link(struct quest *quest, const char *beside, const char *path)
{
	const char *link = quest->link;

	return link && (try_path(quest, "%.*s%s", dir_length(beside), beside, link) ||
			try_path(quest, "%.*s.debug/%s", dir_length(beside), beside, link) ||
			try_path(quest, "%s" SYSTEM_DEBUG_DIR "%.*s%s", quest->search->root ?: "",
				 dir_length(path), path, link) ||
			try_named(quest, link));
}

/* Other copies of the binary itself, which may be unstripped. */
static bool try_copies(struct quest *quest, const struct op_binary *binary, const char *path)
{
	return *quest->build_id.text && ((strcmp(binary->path, binary->recorded_path) != 0 &&
					  try_path(quest, "%s", binary->recorded_path)) ||
					 try_named(quest, path));
}

static bool try_server(struct quest *quest)
{
	char path[PATH_MAX];

	return op_search_fetch(quest->search, OP_FETCH_DEBUG_FILE, quest->build_id.text, path) &&
	       try_path(quest, "%s", path);
}

static struct quest debug_quest(struct op_binary *binary, const struct op_search *search)
{
	unsigned wanted = search->names_only ? SYMBOLS : SYMBOLS | LINES;
	struct quest quest = { search, .lacking = wanted & ~contents(&binary->file),
			       .best = &binary->debug, .path = binary->debug_path };

	if (binary->debug.handle)
		quest.gained = contents(&binary->debug) & quest.lacking;
	op_elf_build_id(&binary->file, &quest.build_id);
	quest.link = dwelf_elf_gnu_debuglink(binary->file.handle, &quest.checksum);
	return quest;
}

bool op_debug_file_open(struct op_binary *binary, const struct op_search *search, const char *path)
{
	struct quest quest = debug_quest(binary, search);

	return !quest.lacking || try_build_id(&quest) ||
	       try_link(&quest, binary->recorded_path, path) || try_copies(&quest, binary, path);
}

bool op_debug_file_fetch(struct op_binary *binary, const struct op_search *search)
{
	struct quest quest = debug_quest(binary, search);

	return quest.gained != quest.lacking && try_server(&quest);
}

static bool try_beside(struct quest *quest, const char *owner, const char *name)
{
	char real[PATH_MAX];

	if (realpath(owner, real))
		owner = real;
	return try_path(quest, "%.*s%s", dir_length(owner), owner, name);
}

bool op_shared_dwarf_open(struct op_binary *binary, const struct op_search *search)
{
	const struct op_elf *elf = op_binary_lines(binary);
	struct quest quest = { search, .lacking = SHARED_DWARF, .best = &binary->shared,
			       .path = binary->shared_path };
	const char *name = read_shared_link(elf, &quest.build_id);
	const char *owner = elf == &binary->debug ? binary->debug_path : binary->recorded_path;

	if (!name)
		return false;
	binary->shared_identity = quest.build_id;
	return try_build_id(&quest) ||
	       (*name == '/' ? try_path(&quest, "%s%s", search->root ?: "", name)
			     : try_beside(&quest, owner, name)) ||
	       try_named(&quest, name) || try_server(&quest);
}
