// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * perf records where the kernel and its modules lay, but none of their names. The kernel's come
 * from a kallsyms file of the same build, moved to where one symbol lay in the recorded boot.
 * Reports find a module's file by its build ID.
 */
#include <inttypes.h>

#include "libop/attribute/modules.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/import/perf_data.h"

int perfdata_map_kernel(struct perfdata *perf, const struct op_map_record *map)
{
	struct perfdata_kernel *kernel = &perf->kernel;

	if (kernel->mapped)
		return 0;
	kernel->mapped = true;
	kernel->start = map->start;
	kernel->size = map->size ?: UINT64_MAX;
	kernel->anchor = op_pool_string(&perf->strings, map->path + strlen(PERFDATA_KERNEL_NAME));
	kernel->text = kernel->anchor_address = map->offset;
	return kernel->anchor ? 0 : -1;
}

int perfdata_check_kallsyms(struct perfdata *perf, struct op_error *error)
{
	const struct perfdata_kernel *kernel = &perf->kernel;
	const char *path = perf->import->kallsyms;

	if (!path)
		return 0;
	uint64_t address = op_kallsyms_early_symbol(path, kernel->anchor);

	if (address && address == kernel->anchor_address)
		return 0;
	return op_fail(error, ESTALE,
		       "%s has %s at 0x%" PRIx64 ", but perf found it at 0x%" PRIx64
		       ". --kallsyms needs a copy of /proc/kallsyms from the recorded boot, made "
		       "by root.",
		       path, kernel->anchor, address, kernel->anchor_address);
}

/* Without a build ID, that takes our host and release, our kernel's address and a time since boot.
 */
static bool is_of_this_boot(struct perfdata *perf)
{
	const struct stat *input = &perf->import->input->status;
	struct perfdata_kernel *kernel = &perf->kernel;
	uint64_t uptime = op_clock(CLOCK_BOOTTIME);

	if (!kernel->anchor_address || !perfdata_names_this_machine(perf) ||
	    (S_ISREG(input->st_mode)
		     ? op_nanoseconds(input->st_mtim) + uptime < op_clock(CLOCK_REALTIME)
		     : perf->newest > uptime + uptime / 100 + OP_SECOND))
		return false;
	if (!kernel->our_address)
		kernel->our_address =
			op_kallsyms_early_symbol(OP_KALLSYMS_PATH, kernel->anchor) ?: 1;
	return kernel->our_address == kernel->anchor_address;
}

bool perfdata_kernel_is_running(struct perfdata *perf)
{
	const char *recorded = perfdata_build_of(perf, PERFDATA_KERNEL_NAME);
	struct op_identity running;

	/* Whoever names the running kernel's list vouches for it. */
	if (!recorded)
		return perf->import->kallsyms
			       ? strcmp(perf->import->kallsyms, OP_KALLSYMS_PATH) == 0
			       : is_of_this_boot(perf);
	op_read_sysfs_identity(&running, "", "/sys/kernel/notes");
	return strcmp(recorded, running.text) == 0;
}

/* `identity` is "" unless the file may be cached as that build's. */
static bool read_names(struct perfdata_kernel *kernel, const char *path, const char *identity)
{
	uint64_t anchor = op_kallsyms_early_symbol(path, kernel->anchor);
	uint64_t text = op_kallsyms_text_start(path);

	if (!anchor || !text || op_kallsyms_read_core(&kernel->core, path, text, identity))
		return false;
	kernel->text = kernel->anchor_address + (text - anchor);
	return true;
}

static bool find_names(struct perfdata *perf)
{
	const char *identity = perfdata_build_of(perf, PERFDATA_KERNEL_NAME);
	const char *given = perf->import->kallsyms;
	struct perfdata_kernel *kernel = &perf->kernel;
	char path[PATH_MAX];

	if (given) {
		op_kallsyms_read_others(&kernel->others, given, (struct op_meanwhile){ 0 });
		return read_names(kernel, given, "");
	}
	if (perfdata_kernel_is_running(perf) &&
	    read_names(kernel, OP_KALLSYMS_PATH, identity ?: ""))
		return true;
	return identity && perfdata_cache_path(perf, identity, "/kallsyms", path) &&
	       read_names(kernel, path, "");
}

static void load(struct perfdata *perf)
{
	perf->kernel.loaded = true;
	if (!perf->kernel.anchor_address)
		op_import_note(perf->import,
			       "kernel samples have no names, because the kernel hid its addresses "
			       "from perf. Record as root, with kernel.kptr_restrict below 2.");
	else if (!find_names(perf))
		op_import_note(perf->import,
			       "kernel samples have no names, because %s. Import with "
			       "--kallsyms=FILE, a copy of /proc/kallsyms from the recorded boot.",
			       perfdata_build_of(perf, PERFDATA_KERNEL_NAME)
				       ? "no kallsyms file of the recorded build could be read"
				       : "perf did not store the kernel's build ID");
}

/* These return -1 without memory. */

static int add_symbol(struct perfdata_kernel *kernel, struct op_catalog *catalog, uint64_t address,
		      const struct op_symbol *symbol)
{
	struct op_map_slot *slot = op_map_put(&kernel->symbols, address);

	if (slot && slot->number != symbol->image && op_catalog_add(catalog, OP_SYMBOL, symbol))
		slot->number = symbol->image;
	return slot && slot->number == symbol->image ? 0 : -1;
}

static bool is_last(const struct op_kallsyms *table, const struct op_kallsym *symbol)
{
	return symbol + 1 == table->symbols.at + table->symbols.len;
}

static int locate_in_core(struct perfdata *perf, struct op_catalog *catalog, uint64_t address,
			  struct op_stack *frame)
{
	struct perfdata_kernel *kernel = &perf->kernel;

	if (!kernel->loaded)
		load(perf);
	if (!kernel->image) {
		struct op_image image = {
			OP_IMAGE_KERNEL,
			kernel->core.symbols.len ? OP_KALLSYMS_PATH : OP_NO_VMLINUX_PATH,
			.identity = perfdata_build_of(perf, PERFDATA_KERNEL_NAME),
		};

		kernel->image = op_catalog_add(catalog, OP_IMAGE, &image);
	}
	frame->image = kernel->image;
	if (!frame->image)
		return -1;
	/* A raw address would give away where the kernel lies. Below the text, offsets wrap. */
	frame->offset = kernel->anchor_address ? address - kernel->text : 0;
	const struct op_kallsym *found = op_kallsyms_find(&kernel->core, frame->offset);

	if (!found || is_last(&kernel->core, found))
		return 0;
	return add_symbol(kernel, catalog, kernel->text + found->address,
			  &(struct op_symbol){ frame->image, found->address,
					       found[1].address - found->address,
					       op_kallsyms_string(&kernel->core, found->name) });
}

/* perf gives the path of a module's file, or else its name in brackets. */
static bool is_module(const struct op_generated_code *code)
{
	return *code->name == '/' || *code->name == '[';
}

static uint32_t add_module(struct perfdata *perf, struct op_catalog *catalog, const char *path)
{
	char name[NAME_MAX];

	op_copy_text(name, sizeof(name), *path == '[' ? path + 1 : op_base_name(path));
	name[strcspn(name, ".]")] = '\0';
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return op_catalog_add(catalog, OP_IMAGE,
			      &(struct op_image){ OP_IMAGE_MODULE, name,
						  .identity = perfdata_build_of(perf, path) });
}

static int name_in_module(struct perfdata *perf, struct op_catalog *catalog,
			  const struct op_generated_code *code, uint64_t address)
{
	struct perfdata_kernel *kernel = &perf->kernel;
	const struct op_kallsyms *table = &kernel->others;

	if (!kernel->loaded && kernel->mapped && perf->import->kallsyms)
		load(perf);
	const struct op_kallsym *found = op_kallsyms_find(table, address);
	uint64_t end = op_add_saturated(code->start, code->size);

	if (!found || found->address < code->start ||
	    strcmp(op_kallsyms_string(table, found->owner),
		   op_catalog_image(catalog, code->image)->path) != 0)
		return 0;
	if (!is_last(table, found))
		end = OP_MIN(end, found[1].address);
	return add_symbol(kernel, catalog, found->address,
			  &(struct op_symbol){ code->image, found->address - code->start,
					       end - found->address,
					       op_kallsyms_string(table, found->name) });
}

int perfdata_locate_in_kernel(void *context, struct op_catalog *catalog, uint64_t address,
			      struct op_stack *frame)
{
	struct perfdata *perf = context;
	struct perfdata_kernel *kernel = &perf->kernel;
	/* In old files the kernel's own mapping reaches over its modules. */
	struct op_generated_code *code = op_generated_find(&kernel->code, address);

	if (!code)
		return address >= kernel->start && address - kernel->start < kernel->size
			       ? locate_in_core(perf, catalog, address, frame)
			       : 0;
	if (!code->image && is_module(code)) {
		code->image = add_module(perf, catalog, code->name);
	} else if (!code->image) {
		struct op_image image = { OP_IMAGE_KERNEL_OTHER, .path = code->name };

		code->image = op_catalog_add(catalog, OP_IMAGE, &image);
		if (code->image &&
		    !op_catalog_add(catalog, OP_SYMBOL,
				    &(struct op_symbol){ code->image, 0, code->size, code->name }))
			return -1;
	}
	frame->image = code->image;
	frame->offset = address - code->start;
	if (!code->image)
		return -1;
	return is_module(code) ? name_in_module(perf, catalog, code, address) : 0;
}

void perfdata_kernel_new_catalog(struct perfdata_kernel *kernel)
{
	kernel->image = 0;
	op_vec_each(code, &kernel->code.all)
		code->image = 0;
	op_map_free(&kernel->symbols);
}

void perfdata_kernel_free(struct perfdata_kernel *kernel)
{
	op_kallsyms_free(&kernel->core);
	op_kallsyms_free(&kernel->others);
	op_generated_free(&kernel->code);
	op_map_free(&kernel->symbols);
}
