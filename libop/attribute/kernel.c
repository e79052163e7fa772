// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/kernel.h"

#include <elf.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "libop/attribute/generated.h"
#include "libop/attribute/modules.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/map.h"
#include "libop/image/identity.h"

#define OTHER_CODE "[other kernel code]"
#define HIDDEN_CODE "[kernel]"

/* How long a record may be late. */
#define LINGER_TIME OP_SECOND

/* What is known of generated code that is older than the recording, or than its last gap. */
enum older_code {
	OLDER_UNKNOWN,
	OLDER_LISTED,
	OLDER_ADOPTED,
	OLDER_IN_GAP,
};

struct op_kernel {
	struct op_kernel_config config;
	char kallsyms_path[PATH_MAX];
	bool loaded, hidden;
	bool preloading, hides_bpf;
	pthread_t loader;
	uint64_t start, size;
	struct op_identity identity;
	struct op_kallsyms core;
	struct op_modules modules;

	struct op_generated generated, listing;
	enum older_code older;
	uint64_t arrivals; /* the records that have been looked at */

	/* What the current catalog has. */
	uint32_t image, other_image;
	struct op_map symbols; /* by image and offset */
};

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
	op_read_sysfs_identity(&running, "", "/sys/kernel/notes");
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
	kernel->modules.root = kernel->config.root;
	kernel->modules.meanwhile = config->meanwhile;
	if (!op_modules_look(&kernel->modules))
		return kernel;
	op_kernel_free(kernel);
	return NULL;
}

static void load(struct op_kernel *kernel)
{
	kernel->loaded = true;
	op_read_sysfs_identity(&kernel->identity, kernel->config.root, "/sys/kernel/notes");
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

static void *preload(void *kernel)
{
	load(kernel);
	return NULL;
}

void op_kernel_begin_loading(struct op_kernel *kernel)
{
	kernel->preloading = pthread_create(&kernel->loader, NULL, preload, kernel) == 0;
}

void op_kernel_await_loading(struct op_kernel *kernel)
{
	if (kernel->preloading)
		pthread_join(kernel->loader, NULL);
	kernel->preloading = false;
}

static bool in_core(struct op_kernel *kernel, uint64_t address)
{
	if (!kernel->loaded)
		load(kernel);
	return address - kernel->start < kernel->size;
}

static bool is_stray(struct op_kernel *kernel, uint64_t address, uint64_t time)
{
	return !in_core(kernel, address) && !kernel->hidden &&
	       !op_generated_find(&kernel->generated, address) &&
	       !op_modules_find(&kernel->modules, address, time);
}

/* Whether a new sample lies in no known code. */
static bool has_stray(struct op_kernel *kernel, const struct op_queue *queue)
{
	for (size_t i = queue->waiting.len;
	     i-- && queue->waiting.at[i].arrival >= kernel->arrivals;) {
		const struct op_record *record = &queue->waiting.at[i].record;
		const struct op_sample_record *sample = &record->sample;

		if (!op_record_has_sample(record) || !sample->kernel)
			continue;
		if (is_stray(kernel, sample->address, record->time))
			return true;
		for (unsigned depth = 0; depth < sample->kernel_depth; depth++)
			if (is_stray(kernel, sample->callers[depth], record->time))
				return true;
	}
	return false;
}

static bool has_gap(const struct op_queue *queue)
{
	op_vec_each(queued, &queue->waiting)
		if (queued->record.type == OP_RECORD_GAP || queued->record.type == OP_RECORD_RESYNC)
			return true;
	return false;
}

/*
 * A listing of generated code is slow, so it waits for a sample that needs it. It then shows a
 * later time than the sample's, and the records in between tell what is new in it.
 */
int op_kernel_look_ahead(struct op_kernel *kernel, const struct op_queue *queue,
			 bool has_code_records)
{
	int result = op_modules_look(&kernel->modules);

	if (queue->released > LINGER_TIME)
		op_modules_expire(&kernel->modules, queue->released - LINGER_TIME);
	if (!result && kernel->older == OLDER_LISTED) {
		kernel->older = has_gap(queue) ? OLDER_UNKNOWN : OLDER_ADOPTED;
		if (kernel->older == OLDER_ADOPTED)
			result = op_generated_adopt(&kernel->generated, &kernel->listing, queue);
		op_generated_free(&kernel->listing);
	} else if (!result && kernel->older == OLDER_UNKNOWN && has_code_records &&
		   has_stray(kernel, queue) && !has_gap(queue)) {
		kernel->older = OLDER_LISTED;
		result = op_generated_list(&kernel->listing, kernel->kallsyms_path,
					   !*kernel->config.root)
				 ?: 1;
	}
	kernel->arrivals = queue->arrivals;
	return result;
}

int op_kernel_take(struct op_kernel *kernel, const struct op_record *record)
{
	if (record->type == OP_RECORD_GAP || record->type == OP_RECORD_RESYNC) {
		kernel->older = record->type == OP_RECORD_GAP ? OLDER_IN_GAP : OLDER_UNKNOWN;
		op_generated_free(&kernel->generated);
	}
	return op_record_is_kernel_code(record) && kernel->older != OLDER_IN_GAP
		       ? op_generated_apply(&kernel->generated, record)
		       : 0;
}

static uint32_t add_image(struct op_catalog *catalog, enum op_image_kind kind, const char *path,
			  const char *identity)
{
	struct op_image image = { .kind = kind, .path = path, .identity = identity };

	return op_catalog_add(catalog, OP_IMAGE, &image);
}

void op_kernel_hide_bpf(struct op_kernel *kernel)
{
	kernel->hides_bpf = true;
}

/* The dropped samples leave no trace, but those around them do. False without memory. */
static bool note_hidden_bpf(struct op_catalog *catalog, const char *function)
{
	static const char *const entries[] = { "__sys_bpf", "trace_call_bpf", "kprobe_perf_func",
					       "perf_trace_run_bpf_submit" };
	const struct op_note note = {
		"time in BPF maps and tracing programs is missing: under the BPF unwinder, the "
		"kernel drops samples there. Record with --unwind=copy to see it."
	};

	for (size_t i = 0; i < OP_COUNT(entries); i++)
		if (strcmp(function, entries[i]) == 0)
			return op_catalog_add(catalog, OP_NOTE, &note);
	return true;
}

/* Returns the symbol's image, or 0 without memory. */
static uint32_t add_symbol(struct op_kernel *kernel, struct op_catalog *catalog,
			   const struct op_symbol *symbol)
{
	if (!symbol->image || kernel->config.no_names)
		return symbol->image;
	struct op_map_slot *slot =
		op_map_put(&kernel->symbols, (uint64_t)symbol->image << 32 | symbol->offset);

	if (slot && !slot->number && (!kernel->hides_bpf || note_hidden_bpf(catalog, symbol->name)))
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

	return add_symbol(kernel, catalog, &symbol);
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

static uint32_t locate_in_generated(struct op_kernel *kernel, struct op_catalog *catalog,
				    struct op_generated_code *code)
{
	if (!code->image)
		code->image = add_image(catalog, OP_IMAGE_KERNEL_OTHER, code->name, "");
	return add_symbol(kernel, catalog,
			  &(struct op_symbol){ code->image, 0, code->size, code->name });
}

static uint32_t locate_in_module(struct op_kernel *kernel, struct op_catalog *catalog,
				 struct op_module *module, uint64_t offset)
{
	const struct op_kallsyms *table = &module->names;
	const struct op_kallsym *found = op_kallsyms_find(table, offset);

	if (!module->image)
		module->image =
			add_image(catalog, OP_IMAGE_MODULE, module->name, module->identity.text);
	if (!found)
		return module->image;
	bool last = found + 1 == table->symbols.at + table->symbols.len;
	struct op_symbol symbol = { module->image, found->address,
				    (last ? module->size : found[1].address) - found->address,
				    op_kallsyms_string(table, found->name) };

	return add_symbol(kernel, catalog, &symbol);
}

uint32_t op_kernel_locate(struct op_kernel *kernel, struct op_catalog *catalog, uint64_t address,
			  uint64_t time, uint64_t *offset)
{
	const struct op_note unsure = {
		"some samples fell in a module just after it was loaded or just before it was "
		"unloaded. Another may have held their addresses, so they count as " OTHER_CODE "."
	};

	if (in_core(kernel, address)) {
		*offset = address - kernel->start;
		return locate_in_core(kernel, catalog, *offset);
	}
	struct op_generated_code *code = op_generated_find(&kernel->generated, address);

	if (code) {
		*offset = address - code->start;
		return locate_in_generated(kernel, catalog, code);
	}
	struct op_module *module = op_modules_find(&kernel->modules, address, time);

	if (module && !module->named && !kernel->config.no_names &&
	    op_module_is_sure(module, time)) {
		if (op_modules_name(&kernel->modules, kernel->kallsyms_path))
			return 0;
		module = op_modules_find(&kernel->modules, address, time);
	}
	if (module && op_module_is_sure(module, time)) {
		*offset = address - module->start;
		return locate_in_module(kernel, catalog, module, *offset);
	}
	*offset = 0; /* a raw address would give away where the kernel lies */
	if (module && !op_catalog_add(catalog, OP_NOTE, &unsure))
		return 0;
	return locate_elsewhere(kernel, catalog);
}

void op_kernel_new_catalog(struct op_kernel *kernel)
{
	kernel->image = kernel->other_image = 0;
	op_vec_each(module, &kernel->modules.all)
		(*module)->image = 0;
	op_vec_each(code, &kernel->generated.all)
		code->image = 0;
	op_map_free(&kernel->symbols);
}

void op_kernel_free(struct op_kernel *kernel)
{
	if (!kernel)
		return;
	op_kallsyms_free(&kernel->core);
	op_modules_free(&kernel->modules);
	op_generated_free(&kernel->generated);
	op_generated_free(&kernel->listing);
	op_map_free(&kernel->symbols);
	free(kernel);
}
