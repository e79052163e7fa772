// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/kernel.h"

#include <elf.h>
#include <limits.h>
#include <string.h>

#include "libop/attribute/kallsyms.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/map.h"
#include "libop/image/identity.h"

#define OTHER_CODE "[other kernel code]"
#define HIDDEN_CODE "[kernel]"

/* How long a reading of /proc/modules is trusted. */
#define MODULES_LIFETIME (200 * OP_MILLISECOND)

enum {
	MAX_PROC_FILE = 1 << 20
};

struct module {
	char name[64];
	uint64_t start, size;
	bool named; /* the table of names is no older than the module */
	uint32_t image;
};

struct modules {
	struct module *at;
	size_t len, cap;
};

struct op_kernel {
	struct op_kernel_config config;
	char kallsyms_path[PATH_MAX];
	bool loaded, hidden;
	uint64_t start, size;
	struct op_identity identity;
	struct op_kallsyms core, others;
	struct modules modules;
	uint64_t modules_time;

	/* What the current catalog has. */
	uint32_t image, other_image;
	struct op_map symbols; /* by address */
};

static void read_identity(struct op_identity *identity, const char *root, const char *notes_path)
{
	op_auto_buf struct op_buf notes = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", root, notes_path);
	op_read_file(AT_FDCWD, path, MAX_PROC_FILE, &notes);
	op_identity_from_notes(identity, notes.data, notes.len, 4);
}

int op_kernel_check_vmlinux(const char *path, struct op_error *error)
{
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, NULL);
	const char *remedy = "Name the running kernel's uncompressed image (on Debian, "
			     "/usr/lib/debug/boot/vmlinux-* from its -dbg package), or leave "
			     "--vmlinux out to take names from kallsyms.";
	struct op_identity running, given;
	char magic[SELFMAG];

	if (fd < 0)
		return op_fail(error, errno, "cannot read the vmlinux file %s: %s. %s", path,
			       errno == EINVAL ? "not a regular file" : strerror(errno), remedy);
	if (op_read_at(fd, magic, sizeof(magic), 0) || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return op_fail(error, ENOEXEC, "the vmlinux file %s is not an ELF file. %s", path,
			       remedy);
	read_identity(&running, "", "/sys/kernel/notes");
	op_identity_from_file(&given, fd);
	if (running.text[0] && strcmp(running.text, given.text) != 0)
		return op_fail(error, ESTALE,
			       "the vmlinux file %s (%s) is not the running kernel (%s). %s", path,
			       given.text, running.text, remedy);
	return 0;
}

struct op_kernel *op_kernel_create(const struct op_kernel_config *config)
{
	struct op_kernel *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		return NULL;
	kernel->config = *config;
	kernel->config.root = config->root ?: "";
	snprintf(kernel->kallsyms_path, sizeof(kernel->kallsyms_path), "%s" OP_KALLSYMS_PATH,
		 kernel->config.root);
	return kernel;
}

static void load(struct op_kernel *kernel)
{
	kernel->loaded = true;
	read_identity(&kernel->identity, kernel->config.root, "/sys/kernel/notes");
	kernel->start = op_kallsyms_text_start(kernel->kallsyms_path);
	if (kernel->start && !op_kallsyms_read_core(&kernel->core, kernel->kallsyms_path,
						    kernel->start, kernel->identity.text)) {
		kernel->size = kernel->core.symbols.at[kernel->core.symbols.len - 1].address;
	} else if (kernel->config.start < kernel->config.end) {
		kernel->start = kernel->config.start;
		kernel->size = kernel->config.end - kernel->config.start;
	} else {
		kernel->hidden = true;
	}
}

/* Each line is "NAME SIZE USES USERS STATE ADDRESS". */
static int refresh_modules(struct op_kernel *kernel)
{
	op_auto_buf struct op_buf text = { 0 };
	struct modules fresh = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/proc/modules", kernel->config.root);
	op_read_file(AT_FDCWD, path, MAX_PROC_FILE, &text);
	for (char *rest = *op_buf_text(&text) ? (char *)text.data : NULL; rest;) {
		char *line = strsep(&rest, "\n"), *fields[6];
		struct module module = { 0 };

		for (size_t i = 0; i < OP_COUNT(fields); i++)
			fields[i] = strsep(&line, " ");
		if (!fields[5] || !op_parse_number(fields[1], UINT32_MAX, &module.size) ||
		    !op_parse_number(fields[5], UINT64_MAX, &module.start))
			continue;
		op_copy_text(module.name, sizeof(module.name), fields[0]);
		op_vec_each(old, &kernel->modules)
			if (old->start == module.start && old->size == module.size &&
			    strcmp(old->name, module.name) == 0)
				module = *old;
		if (op_vec_push(&fresh, module)) {
			op_vec_free(&fresh);
			return -1;
		}
	}
	op_vec_free(&kernel->modules);
	kernel->modules = fresh;
	return 0;
}

/* A module's size includes data that may lie elsewhere, so the nearest start decides. */
static struct module *find_module(struct op_kernel *kernel, uint64_t address)
{
	struct module *nearest = NULL;

	op_vec_each(module, &kernel->modules)
		if (address - module->start < module->size &&
		    (!nearest || module->start > nearest->start))
			nearest = module;
	return nearest;
}

static uint32_t add_image(struct op_catalog *catalog, enum op_image_kind kind, const char *path,
			  const char *identity)
{
	struct op_image image = { .kind = kind, .path = path, .identity = identity };

	return op_catalog_add(catalog, OP_IMAGE, &image);
}

/* `address` tells this symbol from all others. Returns the symbol's image, or 0 without memory. */
static uint32_t add_symbol(struct op_kernel *kernel, struct op_catalog *catalog, uint64_t address,
			   const struct op_symbol *symbol)
{
	if (!symbol->image || kernel->config.no_names)
		return symbol->image;
	struct op_map_slot *slot = op_map_put(&kernel->symbols, address);

	if (slot && !slot->number)
		slot->number = op_catalog_add(catalog, OP_SYMBOL, symbol);
	return slot && slot->number ? symbol->image : 0;
}

static uint32_t locate_in_core(struct op_kernel *kernel, struct op_catalog *catalog,
			       uint64_t offset)
{
	const struct op_kallsym *found = op_kallsyms_find(&kernel->core, offset);
	const char *path = kernel->config.no_names ? OP_NO_VMLINUX_PATH
						   : kernel->config.vmlinux ?: OP_KALLSYMS_PATH;

	if (!kernel->image)
		kernel->image = add_image(catalog, OP_IMAGE_KERNEL, path, kernel->identity.text);
	if (!found)
		return kernel->image;
	struct op_symbol symbol = { kernel->image, found->address,
				    found[1].address - found->address,
				    op_kallsyms_string(&kernel->core, found->name) };

	return add_symbol(kernel, catalog, kernel->start + found->address, &symbol);
}

static uint32_t locate_elsewhere(struct op_kernel *kernel, struct op_catalog *catalog)
{
	const struct op_note note = {
		"kernel samples have no names, because /proc/kallsyms hid the kernel's addresses. "
		"Record as root, with kernel.kptr_restrict below 2."
	};

	if (!kernel->other_image && (!kernel->hidden || op_catalog_add(catalog, OP_NOTE, &note)))
		kernel->other_image = add_image(catalog, OP_IMAGE_KERNEL_OTHER,
						kernel->hidden ? HIDDEN_CODE : OTHER_CODE, "");
	return kernel->other_image;
}

static uint32_t locate_in_module(struct op_kernel *kernel, struct op_catalog *catalog,
				 struct module *module, uint64_t address, uint64_t *offset)
{
	const struct op_kallsyms *table = &kernel->others;

	if (!module->named) {
		op_kallsyms_read_others(&kernel->others, kernel->kallsyms_path);
		op_map_free(&kernel->symbols);
		op_vec_each(each, &kernel->modules)
			each->named = true;
	}
	const struct op_kallsym *found = op_kallsyms_find(table, address);

	if (found && found->address < module->start)
		found = NULL;
	if (found && strcmp(op_kallsyms_string(table, found->owner), module->name) != 0)
		return locate_elsewhere(kernel, catalog);
	if (!module->image) {
		struct op_identity identity;
		char notes[128];

		snprintf(notes, sizeof(notes), "/sys/module/%s/notes/.note.gnu.build-id",
			 module->name);
		read_identity(&identity, kernel->config.root, notes);
		module->image = add_image(catalog, OP_IMAGE_MODULE, module->name, identity.text);
	}
	*offset = address - module->start;
	if (!found)
		return module->image;

	uint64_t end = module->start + module->size;

	if (found + 1 < table->symbols.at + table->symbols.len)
		end = OP_MIN(end, found[1].address);
	struct op_symbol symbol = { module->image, found->address - module->start,
				    end - found->address, op_kallsyms_string(table, found->name) };

	return add_symbol(kernel, catalog, found->address, &symbol);
}

uint32_t op_kernel_locate(struct op_kernel *kernel, struct op_catalog *catalog, uint64_t address,
			  uint64_t time, uint64_t *offset)
{
	if (!kernel->loaded)
		load(kernel);
	if (address - kernel->start < kernel->size) {
		*offset = address - kernel->start;
		return locate_in_core(kernel, catalog, *offset);
	}
	*offset = 0; /* a raw address would give away where the kernel lies */
	if (!kernel->hidden &&
	    (!kernel->modules_time || time > kernel->modules_time + MODULES_LIFETIME)) {
		kernel->modules_time = time;
		if (refresh_modules(kernel))
			return 0;
	}
	struct module *module = find_module(kernel, address);

	return module ? locate_in_module(kernel, catalog, module, address, offset)
		      : locate_elsewhere(kernel, catalog);
}

void op_kernel_new_catalog(struct op_kernel *kernel)
{
	kernel->image = kernel->other_image = 0;
	op_vec_each(module, &kernel->modules)
		module->image = 0;
	op_map_free(&kernel->symbols);
}

void op_kernel_free(struct op_kernel *kernel)
{
	if (!kernel)
		return;
	op_kallsyms_free(&kernel->core);
	op_kallsyms_free(&kernel->others);
	op_vec_free(&kernel->modules);
	op_map_free(&kernel->symbols);
	free(kernel);
}
