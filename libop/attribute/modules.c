// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/modules.h"

#include <limits.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

/* A module sends a uevent when it has started, and before it is freed; but none if it fails. */
#define SETTLED_INTERVAL (500 * OP_MILLISECOND)
#define UNSETTLED_INTERVAL (10 * OP_MILLISECOND)

enum {
	MAX_PROC_FILE = 1 << 20
};

void op_read_sysfs_identity(struct op_identity *identity, const char *root, const char *path)
{
	op_auto_buf struct op_buf notes = { 0 };
	char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), "%s%s", root, path);
	op_read_file(AT_FDCWD, whole, MAX_PROC_FILE, &notes);
	op_identity_from_notes(identity, notes.data, notes.len, 4);
}

static bool is_loaded(const struct op_module *module)
{
	return module->possible_until == UINT64_MAX;
}

/* A line is "NAME SIZE USES USERS STATE ADDRESS", and the address is 0 if it is hidden. */
static bool parse_line(struct op_module *module, const char *root, char *line)
{
	char *fields[6], folder[PATH_MAX];
	struct stat status;

	for (size_t i = 0; i < OP_COUNT(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!fields[5] || !op_parse_number(fields[1], UINT32_MAX, &module->size) ||
	    !op_parse_number(fields[5], UINT64_MAX, &module->start) || !module->start)
		return false;
	op_copy_text(module->name, sizeof(module->name), fields[0]);
	module->live = strcmp(fields[4], "Live") == 0;
	snprintf(folder, sizeof(folder), "%s/sys/module/%s", root, module->name);
	module->inode = stat(folder, &status) ? 0 : status.st_ino;
	return true;
}

static int add_listed(struct op_modules *modules, const struct op_module *listed)
{
	char notes[128];

	op_vec_each(each, &modules->all) {
		struct op_module *known = *each;

		if (known->start != listed->start || known->inode != listed->inode ||
		    !is_loaded(known) || strcmp(known->name, listed->name) != 0)
			continue;
		/* The code that started it has been freed. */
		if (listed->live && !known->live) {
			known->size = listed->size;
			known->named = false;
		}
		known->live = listed->live;
		known->listed = true;
		return 0;
	}
	struct op_module *module = malloc(sizeof(*module));

	if (!module || op_vec_push(&modules->all, module)) {
		free(module);
		return -1;
	}
	*module = *listed;
	snprintf(notes, sizeof(notes), "/sys/module/%s/notes/.note.gnu.build-id", module->name);
	op_read_sysfs_identity(&module->identity, modules->root, notes);
	module->listed = true;
	module->possible_from = modules->listed_at;
	module->sure_from = modules->listed_at ? op_now() : 0;
	module->sure_until = module->possible_until = UINT64_MAX;
	return 0;
}

static int read_list(struct op_modules *modules)
{
	op_auto_buf struct op_buf text = { 0 };
	uint64_t began = op_now();
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/proc/modules", modules->root);
	op_read_file(AT_FDCWD, path, MAX_PROC_FILE, &text);
	op_vec_each(module, &modules->all)
		(*module)->listed = false;
	for (char *rest = *op_buf_text(&text) ? (char *)text.data : NULL; rest;) {
		struct op_module module = { 0 };

		if (parse_line(&module, modules->root, strsep(&rest, "\n")) &&
		    add_listed(modules, &module))
			return -1;
	}
	op_vec_each(module, &modules->all) {
		if (is_loaded(*module) && !(*module)->listed) {
			(*module)->sure_until = modules->checked_at;
			(*module)->possible_until = op_now();
		}
	}
	modules->listed_at = modules->checked_at = began;
	return 0;
}

/* -1 if unknown. The file stays open, since this is asked at each of the recorder's wake-ups. */
static long count_uevents(struct op_modules *modules)
{
	char text[32] = "";

	if (!modules->has_counter) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/sys/kernel/uevent_seqnum", modules->root);
		modules->counter = open(path, O_RDONLY | O_CLOEXEC);
		modules->has_counter = modules->counter >= 0;
	}
	if (!modules->has_counter || pread(modules->counter, text, sizeof(text) - 1, 0) <= 0)
		return -1;
	return strtol(text, NULL, 10);
}

int op_modules_look(struct op_modules *modules)
{
	uint64_t now = op_now();
	long uevents = count_uevents(modules);
	bool settled = uevents >= 0, changed = uevents != modules->uevents;

	modules->uevents = uevents;
	op_vec_each(module, &modules->all)
		settled &= (*module)->live || !is_loaded(*module);
	if (changed || !modules->listed_at ||
	    now - modules->listed_at >= (settled ? SETTLED_INTERVAL : UNSETTLED_INTERVAL))
		return read_list(modules);
	if (settled)
		modules->checked_at = now;
	return 0;
}

/*
 * A module's size includes data that may lie elsewhere, with other code in between. That code is
 * at least a guard page beyond the page in which the module's last function begins.
 */
static void trim(struct op_module *module)
{
	uint64_t page = (uint64_t)getpagesize();
	size_t count = module->names.symbols.len;

	if (!count)
		return;
	uint64_t last = module->names.symbols.at[count - 1].address;

	module->size = OP_MIN(module->size, (last / page + 2) * page);
}

int op_modules_name(struct op_modules *modules, const char *kallsyms_path)
{
	OP_GUARD(op_kallsyms_free) struct op_kallsyms table = { 0 };
	uint64_t began = op_now();

	/* Only a module that is there both before and after the reading has its names in it. */
	op_kallsyms_read_others(&table, kallsyms_path, modules->meanwhile);
	if (read_list(modules))
		return -1;
	op_vec_each(each, &modules->all) {
		struct op_module *module = *each;

		if (module->named || (is_loaded(module) && module->sure_from > began))
			continue;
		module->named = true;
		if (!is_loaded(module))
			continue;
		if (op_kallsyms_extract(&module->names, &table, module->name, module->start,
					module->size))
			return -1;
		trim(module);
	}
	return 0;
}

/* Sizes can be too large, so the nearest start decides. */
struct op_module *op_modules_find(const struct op_modules *modules, uint64_t address, uint64_t time)
{
	struct op_module *nearest = NULL;

	op_vec_each(each, &modules->all) {
		struct op_module *module = *each;

		if (address - module->start >= module->size || time < module->possible_from ||
		    time > module->possible_until)
			continue;
		if (!nearest || module->start > nearest->start ||
		    (module->start == nearest->start && op_module_is_sure(module, time)))
			nearest = module;
	}
	return nearest;
}

void op_modules_expire(struct op_modules *modules, uint64_t time)
{
	size_t kept = 0;

	op_vec_each(module, &modules->all) {
		if ((*module)->possible_until > time) {
			modules->all.at[kept++] = *module;
			continue;
		}
		op_kallsyms_free(&(*module)->names);
		free(*module);
	}
	modules->all.len = kept;
}

void op_modules_free(struct op_modules *modules)
{
	op_modules_expire(modules, UINT64_MAX);
	op_vec_free(&modules->all);
	if (modules->has_counter)
		op_close(&modules->counter);
	modules->has_counter = false;
}
