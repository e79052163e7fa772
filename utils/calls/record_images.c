// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_images.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/calls_writer/table_probe.h"

enum {
	TASK_PATH_SIZE = 64
};

/* A file that may be the loaded one, and the name by which its process knows it. */
struct candidate {
	char path[TASK_PATH_SIZE + 8 + PATH_MAX], name[PATH_MAX];
	uint64_t key;
};

static uint64_t key_of(const struct opc_request *request, const struct stat *status)
{
	const uint64_t parts[] = { request->fingerprint,
				   request->is_program,
				   status->st_dev,
				   status->st_ino,
				   (uint64_t)status->st_size,
				   (uint64_t)status->st_ctim.tv_sec,
				   (uint64_t)status->st_ctim.tv_nsec };

	return opc_fingerprint(0, parts, sizeof(parts));
}

static bool is_loaded_file(const struct record_images *images, const struct opc_request *request,
			   struct candidate *candidate)
{
	OP_GUARD(op_elf_close) struct op_elf elf = { 0 };
	struct stat status;
	op_auto_close int fd = op_open_regular(AT_FDCWD, candidate->path, 0, &status);

	if (fd < 0)
		return false;
	candidate->key = key_of(request, &status);
	return op_map_find(&images->ids, candidate->key) ||
	       (op_elf_open(&elf, op_take_fd(&fd)) &&
		op_probe_fingerprint(&elf) == request->fingerprint);
}

static bool find_mapped_name(const char *task, uint64_t address, char name[PATH_MAX])
{
	char path[TASK_PATH_SIZE + 8], line[PATH_MAX + 128];

	snprintf(path, sizeof(path), "%s/maps", task);
	op_auto_fclose FILE *maps = fopen(path, "re");

	while (maps && fgets(line, sizeof(line), maps)) {
		char *rest, *slash = strchr(line, '/');
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);

		line[strcspn(line, "\n")] = '\0';
		if (slash && address >= start && address < end)
			return op_copy_text(name, PATH_MAX, slash);
	}
	return false;
}

/* A thread that has ended has no mappings, and that can be the first. */
static bool find_task(pid_t pid, uint64_t address, char task[TASK_PATH_SIZE], char name[PATH_MAX])
{
	op_auto_close int proc = op_proc_open((uint32_t)pid);
	op_auto_list struct op_list tasks = { 0 };

	if (proc < 0 || op_list_dir(proc, "task", &tasks))
		return false;
	op_vec_each(each, &tasks) {
		snprintf(task, TASK_PATH_SIZE, "/proc/%s", *each);
		if (find_mapped_name(task, address, name))
			return true;
	}
	return false;
}

/* The loader's name may be relative to a former directory, or lie under another root. */
static bool locate(const struct record_images *images, pid_t pid, const struct opc_request *request,
		   struct candidate *found)
{
	char task[TASK_PATH_SIZE];

	op_copy_text(found->name, sizeof(found->name), request->name);
	op_copy_text(found->path, sizeof(found->path), request->name);
	if (found->name[0] == '/' && is_loaded_file(images, request, found))
		return true;
	if (!find_task(pid, request->address, task, found->name))
		return false;
	op_copy_text(found->path, sizeof(found->path), found->name);
	if (is_loaded_file(images, request, found))
		return true;
	snprintf(found->path, sizeof(found->path), "%s/root%s", task, found->name);
	if (is_loaded_file(images, request, found))
		return true;
	snprintf(found->path, sizeof(found->path), "%s/exe", task);
	return request->is_program && is_loaded_file(images, request, found);
}

static int seal(const struct op_buf *table)
{
	op_auto_close int fd = memfd_create("opcalls-table", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || op_write_all(fd, table->data, table->len) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW))
		return -1;
	return op_take_fd(&fd);
}

static bool has_two_kinds_of_hook(unsigned coverage)
{
	bool has_pg = coverage & (OP_COVER_MCOUNT | OP_COVER_FENTRY);

	return has_pg + !!(coverage & OP_COVER_CYG) + !!(coverage & OP_COVER_PATCHED) > 1;
}

static int make_table(struct record_images *images, const struct candidate *file, bool is_found,
		      bool is_program, struct record_image *image)
{
	OP_GUARD(op_binary_close) struct op_binary binary = { 0 };
	const struct op_search search = { .names_only = !images->maker.rules->signatures };
	struct op_table_request request = { .path = file->name, .is_program = is_program };
	op_auto_buf struct op_buf table = { 0 };

	if (is_found && op_binary_open(&binary, &search, file->path, NULL) == OP_BINARY_FOUND)
		request.binary = &binary;
	else
		op_calls_note(
			images->maker.writer,
			"%s could not be read as it was loaded, so its functions have no names",
			*file->name ? file->name : "a program");
	if (op_table_make(&images->maker, &request, &table, &image->coverage))
		return -1;
	if (has_two_kinds_of_hook(image->coverage))
		op_calls_note(
			images->maker.writer,
			"%s has two kinds of instrumentation, and each call of a function that "
			"has both appears twice",
			file->name);
	image->size = table.len;
	image->table = seal(&table);
	return 0;
}

uint32_t record_images_find(struct record_images *images, pid_t pid,
			    const struct opc_request *request)
{
	struct candidate file;
	bool is_found = locate(images, pid, request, &file);
	struct op_map_slot *slot = op_map_put(
		&images->ids, is_found ? file.key : op_hash_text(request->fingerprint, file.name));

	if (!slot || slot->number)
		return slot ? (uint32_t)slot->number : 0;
	struct record_image *image = op_vec_add(&images->all);

	if (!image)
		return 0;
	*image = (struct record_image){ .path = strdup(file.name), .table = -1 };
	if (make_table(images, &file, is_found, request->is_program, image) || image->table < 0)
		images->maker.writer->failure = errno ?: ENOMEM;
	else
		slot->number = images->all.len;
	return (uint32_t)slot->number;
}

const char *record_images_path(const struct record_images *images, uint32_t id)
{
	return (id && id <= images->all.len ? images->all.at[id - 1].path : NULL) ?: "";
}

void record_images_advise(const struct record_images *images)
{
	const struct op_table_rules *rules = images->maker.rules;
	unsigned coverage = 0;

	op_vec_each(image, &images->all) {
		coverage |= image->coverage;
		if (image->coverage & OP_COVER_PATCHABLE && !rules->patched.len)
			op_warn("opcalls: %s has patchable functions, which \"-P .\" would trace",
				image->path);
	}
	if (rules->patched.len && !(coverage & OP_COVER_PATCHABLE))
		op_warn("opcalls: warning: -P needs code that was built with "
			"-fpatchable-function-entry=5");
	else if (rules->patched.len && !(coverage & OP_COVER_PATCHED))
		op_warn("opcalls: warning: -P matches no function that begins with 5 bytes of "
			"NOPs");
	else
		op_patterns_warn_unused(&rules->patched, "-P");
	if (!(coverage & (OP_COVER_FUNCTIONS | OP_COVER_PATCHABLE)))
		op_warn("opcalls: no code was built for tracing, so the trace has %s; build with "
			"%s",
			coverage & OP_COVER_LIBRARY_CALLS ? "only library calls" : "no calls",
#ifdef __x86_64__
			"-pg"
#else
			"-finstrument-functions"
#endif
		);
	op_patterns_warn_unused(&rules->filter.only, "-F");
	op_patterns_warn_unused(&rules->filter.never, "-N");
	if (!rules->signatures)
		return;
	op_signatures_warn_unused(rules->signatures);
	if (coverage & OP_COVER_CYG)
		op_warn("opcalls: -finstrument-functions gives no arguments or results; -pg does");
}

void record_images_free(struct record_images *images)
{
	op_vec_each(image, &images->all) {
		free(image->path);
		op_close(&image->table);
	}
	op_vec_free(&images->all);
	op_map_free(&images->ids);
}
