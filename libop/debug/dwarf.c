// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/debug/dwarf.h"

#include <dwarf.h>

#include "libop/image/symtab.h"

static uint64_t lowest_code_address(const struct op_elf *elf)
{
	uint64_t lowest = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    header.sh_size)
			lowest = OP_MIN(lowest, header.sh_addr);
	return lowest;
}

/* The name in dwz's link or in that of DWARF 5, or NULL. */
static const char *shared_name(const struct op_elf *elf)
{
	Elf_Scn *link = op_elf_named_section(elf, OP_SHARED_DWARF_LINK);
	Elf_Data *data = elf_getdata(link ?: op_elf_named_section(elf, ".debug_sup"), NULL);

	if (!data || !data->d_buf)
		return NULL;
	struct op_cursor in = op_cursor_over(data->d_buf, data->d_size);

	op_cursor_take(&in, link ? 0 : 3); /* a version and a flag */
	return op_cursor_string(&in);
}

int op_dwarf_open(struct op_dwarf *dwarf, struct op_sources *sources,
		  const struct op_source_request *request)
{
	const struct op_binary *binary = request->binary;

	*dwarf = (struct op_dwarf){ binary, request->search, op_binary_lines(binary),
				    .sources = sources, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!op_elf_has_lines(dwarf->file))
		return 0;
	dwarf->lowest = lowest_code_address(dwarf->file);
	if (op_sections_read(&dwarf->sections, dwarf->file, false) ||
	    (binary->shared.handle && op_sections_read(&dwarf->shared, &binary->shared, false)))
		return -1;
	if (!binary->shared.handle || dwarf->shared.damaged)
		dwarf->missing_shared = shared_name(dwarf->file);
	return 0;
}

void op_dwarf_close(struct op_dwarf *dwarf)
{
	op_sections_free(&dwarf->sections);
	op_sections_free(&dwarf->shared);
}

int op_dwarf_view_open(struct op_dwarf_view *view, struct op_dwarf *dwarf)
{
	const struct op_elf *shared = &dwarf->binary->shared;

	view->dwarf = dwarf;
	if (!op_entries_open(&view->entries, dwarf->file, dwarf->sections.at))
		return -1;
	if (!shared->handle)
		return 0;
	if (!op_entries_open(&view->shared, shared, dwarf->shared.at))
		return -1;
	dwarf_setalt(view->entries.dwarf, view->shared.dwarf);
	return 0;
}

void op_dwarf_view_close(struct op_dwarf_view *view)
{
	op_map_each(slot, &view->tables) {
		if (slot->pointer)
			op_line_table_free(slot->pointer);
		free(slot->pointer);
	}
	op_map_free(&view->tables);
	op_entries_close(&view->entries);
	op_entries_close(&view->shared);
}

const char *op_dwarf_keep_text(struct op_dwarf_view *view, const char *text)
{
	pthread_mutex_lock(&view->dwarf->lock);
	struct op_pool *strings = &view->dwarf->sources->strings;
	uint32_t id = op_pool_add(strings, text, strnlen(text, OP_MAX_NAME));

	text = id ? op_pool_get(strings, id)->bytes : NULL;
	pthread_mutex_unlock(&view->dwarf->lock);
	view->failed |= !text;
	return text;
}

const struct op_inlined *op_dwarf_keep_call(struct op_dwarf_view *view,
					    const struct op_inlined *call)
{
	struct op_inlined *copy = malloc(sizeof(*copy));

	pthread_mutex_lock(&view->dwarf->lock);
	bool kept = copy && !op_vec_push(&view->dwarf->sources->inlined, copy);

	pthread_mutex_unlock(&view->dwarf->lock);
	if (kept)
		return memcpy(copy, call, sizeof(*copy));
	free(copy);
	view->failed = true;
	return NULL;
}

/* Where units disagree about a file, no text can be right for all of them. */
static void keep_checksum(struct op_dwarf_view *view, const char *path, const uint8_t *checksum)
{
	static const uint8_t of_no_text[OP_CHECKSUM_SIZE];
	struct op_sources *sources = view->dwarf->sources;

	pthread_mutex_lock(&view->dwarf->lock);
	uint32_t id = op_pool_add(&sources->strings, checksum, OP_CHECKSUM_SIZE);
	struct op_map_slot *slot = id ? op_map_put(&sources->checksums, (uintptr_t)path) : NULL;

	if (slot) {
		const void *kept = op_pool_get(&sources->strings, id)->bytes;

		slot->pointer =
			(void *)(slot->pointer && slot->pointer != kept ? of_no_text : kept);
	}
	pthread_mutex_unlock(&view->dwarf->lock);
	view->failed |= !slot;
}

struct op_line_table *op_dwarf_table(struct op_dwarf_view *view, Dwarf_CU *unit)
{
	struct op_map_slot *slot = op_map_put(&view->tables, (uintptr_t)unit);
	const struct op_dwarf *dwarf = view->dwarf;
	Dwarf_Die entry;

	view->failed |= !slot;
	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;
	if (!dwarf_cu_die(unit, &entry, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    !dwarf_hasattr(&entry, DW_AT_stmt_list))
		return NULL;
	bool shared = dwarf_cu_getdwarf(unit) == view->shared.dwarf;

	slot->pointer = calloc(1, sizeof(struct op_line_table));
	if (slot->pointer &&
	    !op_line_table_open(slot->pointer, shared ? &dwarf->shared : &dwarf->sections,
				op_entry_number(&entry, DW_AT_stmt_list, UINT64_MAX),
				op_entry_string(&entry, DW_AT_comp_dir)))
		return slot->pointer;
	view->failed = true;
	return NULL;
}

struct op_location op_dwarf_location(struct op_dwarf_view *view, struct op_line_table *table,
				     uint64_t file, uint64_t line)
{
	if (!table || file >= table->files.len)
		return (struct op_location){ 0 };
	struct op_line_file *entry = &table->files.at[file];
	char path[2 * PATH_MAX];

	if (!entry->path && op_line_table_path(table, entry, path, sizeof(path))) {
		entry->path = op_dwarf_keep_text(view, path);
		if (entry->path && entry->checksum)
			keep_checksum(view, entry->path, entry->checksum);
	}
	return (struct op_location){ entry->path, entry->path ? (uint32_t)line : 0 };
}
