// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/legacy/session.h"

#include <fts.h>
#include <inttypes.h>
#include <limits.h>

#include "libop/base/file.h"
#include "libop/base/map.h"
#include "libop/base/progress.h"
#include "libop/image/identity.h"
#include "libop/legacy/cpus.h"
#include "libop/legacy/file.h"
#include "libop/legacy/name.h"
#include "libop/legacy/stats.h"

enum {
	MAX_WARNINGS = 10
};

/*
 * A file's header tells only of its own image. So programs and callees can be defined only after
 * all the headers have been seen.
 */
enum pass {
	SURVEY,
	DELIVER,
};

struct session {
	struct op_reader *reader;
	const struct op_legacy_hooks *hooks;
	const char *path;
	struct op_list files; /* below the session; one that has been skipped is emptied */
	size_t skipped;

	struct op_pool paths;
	struct op_map images;	/* by the ID of a path: the first image that had it */
	struct op_pool returns; /* the pairs of image and offset that are known as callers */
	struct op_buf bytes;
};

struct sample_file {
	char path[PATH_MAX];
	struct op_legacy_name name;
	struct op_legacy_file contents;
};

static void session_free(struct session *session)
{
	op_list_free(&session->files);
	op_pool_free(&session->paths);
	op_map_free(&session->images);
	op_pool_free(&session->returns);
	op_buf_free(&session->bytes);
}

static int add_tree(struct session *session, const char *top, struct op_error *error)
{
	char path[PATH_MAX + NAME_MAX + 2], *roots[] = { path, NULL };
	int result = 0;

	snprintf(path, sizeof(path), "%s/%s", session->path, top);
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	if (!tree)
		return op_fail_errno(error, "cannot read %s", path);
	for (FTSENT *entry; !result && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
		    entry->fts_info == FTS_ERR) {
			errno = entry->fts_errno;
			result = op_fail_errno(error, "cannot read %.1024s", entry->fts_path);
		} else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
			   !op_ends_with(entry->fts_name, ".jo") &&
			   op_list_add(&session->files,
				       entry->fts_path + strlen(session->path) + 1)) {
			result = op_fail_memory(error);
		}
	}
	fts_close(tree);
	return result;
}

static int list_files(struct session *session, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };

	if (op_list_dir(AT_FDCWD, session->path, &names))
		return op_fail_errno(error, "cannot read %s", session->path);
	op_vec_each(name, &names)
		if (**name == '{' && add_tree(session, *name, error))
			return -1;
	op_list_sort(&session->files);
	return 0;
}

static bool is_module_file(const char *path)
{
	return op_ends_with(path, ".ko") || strstr(op_base_name(path), ".ko.");
}

static enum op_image_kind kind_of(const struct op_legacy_image *image, bool in_kernel)
{
	if (image->root == OP_LEGACY_ANONYMOUS)
		return strcmp(image->path, "[vdso]") == 0 ? OP_IMAGE_VDSO : OP_IMAGE_ANONYMOUS;
	if (strcmp(op_base_name(image->path), op_base_name(OP_NO_VMLINUX_PATH)) == 0 ||
	    strcmp(image->path, OP_KALLSYMS_PATH) == 0)
		return OP_IMAGE_KERNEL;
	if (image->root == OP_LEGACY_KERNEL || (in_kernel && is_module_file(image->path)))
		return OP_IMAGE_MODULE;
	return in_kernel ? OP_IMAGE_KERNEL : OP_IMAGE_FILE;
}

/* The functions that return an ID return 0 without memory. */

static uint32_t define_image(struct session *session, const struct op_legacy_image *named,
			     bool in_kernel, uint64_t mtime)
{
	struct op_image image = {
		kind_of(named, in_kernel), named->path, "", named->pid, named->start, named->end
	};
	struct op_identity identity;

	if (image.kind == OP_IMAGE_KERNEL && named->root == OP_LEGACY_KERNEL)
		image.path = OP_NO_VMLINUX_PATH;
	/* /proc/kallsyms has a new time whenever it is looked at. */
	if (image.kind == OP_IMAGE_KERNEL && strcmp(image.path, OP_KALLSYMS_PATH) == 0)
		mtime = 0;
	snprintf(identity.text, sizeof(identity.text), OP_MTIME_PREFIX "%" PRIu64, mtime);
	if (named->root != OP_LEGACY_ANONYMOUS)
		image.identity = identity.text;
	return op_catalog_add(&session->reader->catalog, OP_IMAGE, &image);
}

/* The image that first had this path, or else a new one. */
static uint32_t find_image(struct session *session, const struct op_legacy_image *named,
			   bool in_kernel, uint64_t mtime)
{
	if (named->root == OP_LEGACY_ANONYMOUS)
		return define_image(session, named, false, 0);
	uint32_t path = op_pool_add(&session->paths, named->path, strlen(named->path));
	struct op_map_slot *slot = path ? op_map_put(&session->images, path) : NULL;

	if (slot && !slot->number)
		slot->number = define_image(session, named, in_kernel, mtime);
	return slot ? (uint32_t)slot->number : 0;
}

static uint32_t define_recording(struct session *session, const struct sample_file *file)
{
	const struct op_legacy_file *header = &file->contents;
	const struct op_legacy_cpu *cpu = op_legacy_cpu(header->version, header->cpu_type);
	char unknown[48];
	/* Where nothing was separated, each image is named as its own application. */
	struct op_recording recording = { .separate = OP_SEPARATE_LIB | OP_SEPARATE_KERNEL,
					  .cpu_khz = header->cpu_khz,
					  .cpu_model = cpu ? cpu->model : unknown,
					  .tool = OP_LEGACY_TOOL };

	snprintf(unknown, sizeof(unknown), "OProfile's CPU type %" PRIu32, header->cpu_type);
	if (file->name.tid != OP_LEGACY_ALL)
		recording.separate |= OP_SEPARATE_THREAD;
	if (file->name.cpu != OP_LEGACY_ALL)
		recording.separate |= OP_SEPARATE_CPU;
	return op_catalog_add(&session->reader->catalog, OP_RECORDING, &recording);
}

static uint32_t define_event(struct session *session, const struct sample_file *file)
{
	const struct op_legacy_name *name = &file->name;
	uint32_t cpu = file->contents.cpu_type;
	struct op_event event = {
		.name = name->event,
		.count = name->count,
		.period = name->count,
		.unit_mask = name->unit_mask,
		.flags = OP_EVENT_KERNEL | OP_EVENT_USER |
			 (cpu == OP_LEGACY_TIMER_CPU ? OP_EVENT_TIMER : 0),
		.description = op_legacy_event_description(
			op_legacy_cpu(file->contents.version, cpu), name->event),
	};

	return op_catalog_add(&session->reader->catalog, OP_EVENT, &event);
}

static uint32_t define_thread(struct session *session, const struct op_legacy_name *name,
			      uint32_t image)
{
	struct op_catalog *catalog = &session->reader->catalog;
	bool own = name->application.root == OP_LEGACY_FILE &&
		   strcmp(name->application.path, name->image.path) == 0;
	struct op_process process = {
		.pid = name->tgid == OP_LEGACY_ALL ? 0 : name->tgid,
		.program = own ? image : find_image(session, &name->application, false, 0),
	};
	struct op_thread thread = { op_catalog_add(catalog, OP_PROCESS, &process),
				    name->tid == OP_LEGACY_ALL ? 0 : name->tid, "", "" };

	return process.program && thread.process ? op_catalog_add(catalog, OP_THREAD, &thread) : 0;
}

static int survey(struct session *session, struct sample_file *file, struct op_error *error)
{
	uint32_t image = find_image(session, &file->name.image, file->contents.in_kernel,
				    file->contents.mtime);
	uint64_t key, count;

	while (image && file->name.callee.root &&
	       op_legacy_file_next(&file->contents, &key, &count)) {
		uint32_t caller[] = { image, key >> 32 };

		if (!op_pool_add(&session->returns, caller, sizeof(caller)))
			return op_fail_memory(error);
	}
	return image ? 0 : op_fail_memory(error);
}

/* The offset of a callee is a return address, unless the sample fell there. */
static int make_arc(struct session *session, uint32_t caller, uint64_t key, struct op_place *place)
{
	struct op_catalog *catalog = &session->reader->catalog;
	struct op_stack frame = { .offset = OP_STACK_ROOT };
	uint32_t callee[] = { place->image, (uint32_t)key };

	frame = (struct op_stack){ op_catalog_add(catalog, OP_STACK, &frame), caller, key >> 32,
				   0 };
	place->stack = frame.parent ? op_catalog_add(catalog, OP_STACK, &frame) : 0;
	place->offset =
		callee[1] - (callee[1] && op_pool_find(&session->returns, callee, sizeof(callee)));
	return place->stack ? 0 : -1;
}

static int deliver(struct session *session, struct sample_file *file, struct op_error *error)
{
	struct op_reader *reader = session->reader;
	const struct op_legacy_name *name = &file->name;
	struct op_legacy_file *contents = &file->contents;
	bool arcs = name->callee.root;
	uint32_t recording = define_recording(session, file);
	uint32_t image = define_image(session, &name->image, contents->in_kernel, contents->mtime);
	struct op_sample sample = { .place = {
					    .image =
						    arcs ? find_image(session, &name->callee,
								      contents->callee_in_kernel, 0)
							 : image,
					    .event = define_event(session, file),
					    .thread = define_thread(session, name, image),
					    .cpu = name->cpu == OP_LEGACY_ALL ? OP_NO_CPU
									      : (uint32_t)name->cpu,
				    } };
	uint64_t key;

	if (!recording || !image || !sample.place.image || !sample.place.event ||
	    !sample.place.thread)
		return op_fail_memory(error);
	while (op_legacy_file_next(contents, &key, &sample.count)) {
		sample.place.offset = key;
		sample.weight = op_mul_saturated(sample.count, name->count ?: 1);
		if (arcs && make_arc(session, image, key, &sample.place))
			return op_fail_memory(error);
		if ((arcs ? session->hooks->visit_arc : reader->visit)(reader->context, recording,
								       &sample, error))
			return -1;
		if (!arcs)
			reader->samples = op_add_saturated(reader->samples, sample.count);
	}
	reader->segments++;
	return 0;
}

static int skip(struct session *session, char *file, const char *problem)
{
	if (session->skipped++ < MAX_WARNINGS)
		op_warn("warning: %s/%s is skipped, and its samples are missing: %s", session->path,
			file, problem);
	session->reader->flawed_segments++;
	*file = '\0';
	return 0;
}

static int read_file(struct session *session, char *below, enum pass pass, struct op_error *error)
{
	char path[2 * PATH_MAX];
	struct sample_file file;
	struct stat status;

	if (!op_copy_text(file.path, sizeof(file.path), below) ||
	    !op_legacy_name_parse(&file.name, file.path))
		return skip(session, below, "its path is not that of a sample file.");
	if (file.name.callee.root && !session->hooks->visit_arc)
		return 0;
	snprintf(path, sizeof(path), "%s/%s", session->path, below);
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, &status);

	if (fd < 0 && (errno == ENOENT || errno == EINVAL))
		return skip(session, below, "it has gone, or is not a regular file.");
	if (fd >= 0 && status.st_size > OP_LEGACY_MAX_SIZE)
		return skip(session, below, "it is larger than the limit of 320 MiB.");
	session->bytes.len = 0;
	if (fd < 0 || op_read_rest(fd, OP_LEGACY_MAX_SIZE, &session->bytes))
		return op_fail_errno(error, "cannot read %s", path);
	const char *problem = op_legacy_file_parse(
		&file.contents, op_cursor_over(session->bytes.data, session->bytes.len));

	if (problem)
		return skip(session, below, problem);
	if (pass == SURVEY)
		return survey(session, &file, error);
	if (session->hooks->enter)
		session->hooks->enter(session->reader->context, below);
	return deliver(session, &file, error);
}

int op_legacy_read_session(struct op_reader *reader, const struct op_legacy_hooks *hooks,
			   const char *path, struct op_error *error)
{
	OP_GUARD(session_free) struct session session = { reader, hooks, .path = path };

	reader->slice_end = 0;
	if (list_files(&session, error))
		return -1;
	op_auto_step struct op_step step;

	op_step_begin(&step, 2 * session.files.len, "Reading OProfile's sample files");
	for (enum pass pass = SURVEY; pass <= DELIVER; pass++) {
		op_vec_each(file, &session.files) {
			if (**file && read_file(&session, *file, pass, error))
				return -1;
			op_step_advance(&step, 1);
		}
	}
	if (session.skipped > MAX_WARNINGS)
		op_warn("warning: %zu more files in %s are skipped.",
			session.skipped - MAX_WARNINGS, path);
	return op_legacy_read_stats(reader, path) ? op_fail_memory(error) : 0;
}
