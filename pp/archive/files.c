// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/archive/files.h"

#include <elfutils/libdwelf.h>
#include <stdarg.h>
#include <string.h>

#include "libop/keep/shelf.h"
#include "pp/model/assembly.h"

#define DEBUG_DIR "/usr/lib/debug"

static void note_split_file(void *context, const char *found, const char *recorded)
{
	struct pp_gatherer *gatherer = context;
	op_auto_buf struct op_buf pair = { 0 };

	op_buf_put(&pair, found, strlen(found) + 1);
	op_buf_put(&pair, recorded, strlen(recorded));
	pthread_mutex_lock(&gatherer->lock);
	gatherer->failed |=
		pair.failed || !op_pool_add(&gatherer->split_files, pair.data, pair.len);
	pthread_mutex_unlock(&gatherer->lock);
}

void pp_gatherer_begin(struct pp_gatherer *gatherer)
{
	pthread_mutex_init(&gatherer->lock, NULL);
	gatherer->request->search.on_split_file = note_split_file;
	gatherer->request->search.context = gatherer;
}

/* These return what pp_target_put() does. */

OP_PRINTF(4, 5)
static int put(struct pp_gatherer *gatherer, const char *from, struct op_error *error,
	       const char *format, ...)
{
	char to[PATH_MAX];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(to, sizeof(to), format, args);

	va_end(args);
	return length < PATH_MAX ? pp_target_copy(gatherer->target, from, to, error) : 0;
}

static int put_by_build_id(struct pp_gatherer *gatherer, const char *from, const char *identity,
			   struct op_error *error)
{
	const char *hex = identity + strlen(OP_BUILD_ID_PREFIX);

	if (!op_starts_with(identity, OP_BUILD_ID_PREFIX) || !*op_shelf_name(identity).text)
		return 0;
	return put(gatherer, from, error, DEBUG_DIR "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

/* Only one build can be at a path. Any other goes among the kept copies. */
static int put_program(struct pp_gatherer *gatherer, const struct op_image *image, const char *from,
		       struct op_error *error)
{
	struct op_identity kept = op_shelf_name(image->identity);
	int result =
		image->kind == OP_IMAGE_VDSO ? 0 : put(gatherer, from, error, "%s", image->path);

	return result || !*kept.text
		       ? result
		       : put(gatherer, from, error, OP_SYSTEM_SESSION_DIR "/" OP_SHELF_NAME "/%s",
			     kept.text);
}

static int put_debug_file(struct pp_gatherer *gatherer, const struct op_image *image,
			  const struct op_binary *binary, struct op_error *error)
{
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(binary->file.handle, &checksum);
	struct op_identity identity;
	int result = 0;

	if (link && !strchr(link, '/') && image->kind != OP_IMAGE_VDSO)
		result = put(gatherer, binary->debug_path, error, "%.*s.debug/%s",
			     (int)(op_base_name(image->path) - image->path), image->path, link);
	op_elf_build_id(&binary->file, &identity);
	return result ?: put_by_build_id(gatherer, binary->debug_path, identity.text, error);
}

/* A report searches the whole tree by name, or else by build ID. */
static int put_module(struct pp_gatherer *gatherer, const struct pp_image *image, const char *from,
		      const char *top, struct op_error *error)
{
	const char *name = op_base_name(from), *identity = image->stored->identity;

	if (!strstr(name, ".ko"))
		return put_by_build_id(gatherer, from, identity, error);
	return put(gatherer, from, error, "%s/lib/modules/%s/%s", top,
		   *op_shelf_name(identity).text ? op_shelf_name(identity).text : "sampled", name);
}

static int check_placed(const struct pp_gatherer *gatherer, const char *from, int result)
{
	if (!result)
		op_warn("warning: %s is left out, as something else is in its place in %s. Choose "
			"an "
			"empty directory.",
			from, gatherer->target->path);
	return result < 0 ? -1 : 0;
}

static int add_binary(struct pp_gatherer *gatherer, const struct pp_image *image,
		      struct op_error *error)
{
	OP_GUARD(pp_code_close) struct pp_code code = { 0 };
	const struct op_binary *binary = &code.binary;
	bool module = image->stored->kind == OP_IMAGE_MODULE;

	if (pp_code_open(&code, &gatherer->request->search, image))
		return op_fail_memory(error);
	if (!pp_code_is_open(&code))
		return 0;
	if (check_placed(gatherer, binary->path,
			 module ? put_module(gatherer, image, binary->path, "", error)
				: put_program(gatherer, image->stored, binary->path, error)))
		return -1;
	if (binary->debug.handle &&
	    check_placed(gatherer, binary->debug_path,
			 module ? put_module(gatherer, image, binary->debug_path, DEBUG_DIR, error)
				: put_debug_file(gatherer, image->stored, binary, error)))
		return -1;
	if (!binary->shared.handle)
		return 0;
	return check_placed(gatherer, binary->shared_path,
			    put_by_build_id(gatherer, binary->shared_path,
					    binary->shared_identity.text, error));
}

static void note_source(struct pp_gatherer *gatherer, struct op_location location)
{
	gatherer->failed |=
		location.file && !op_pool_string(&gatherer->source_paths, location.file);
}

/* opannotate --assembly shows the lines of all a function's instructions, sampled or not. */
static int note_sources(struct pp_gatherer *gatherer, const struct pp_row *image,
			struct op_error *error)
{
	OP_GUARD(op_sources_free) struct op_sources lines = { 0 };
	OP_GUARD(pp_rows_free) struct pp_rows symbols = { 0 };
	OP_GUARD(pp_assembly_free) struct pp_assembly assembly = { 0 };
	struct pp_assembly_request request = { gatherer->request, NULL, PP_WHOLE_CONTEXT,
					       .sources = &lines };

	op_vec_each(entry, &image->entries) {
		for (const struct pp_frame *frame = (*entry)->frame; frame; frame = frame->outer) {
			note_source(gatherer, frame->location);
			note_source(gatherer, frame->symbol->opening);
		}
	}
	if (pp_row_split(gatherer->profile, image, PP_BY_SYMBOL, &symbols))
		return op_fail_memory(error);
	if (pp_assembly_load(&assembly, gatherer->profile, &symbols, &request, error))
		return error->code == ENOMEM ? -1 : 0;
	op_vec_each(function, &assembly.functions)
		op_vec_each(instruction, &function->instructions)
			note_source(gatherer, instruction->location);
	return 0;
}

/* An archive of somebody else's must not make us pack up this machine's files. */
static bool may_take(const struct pp_gatherer *gatherer, const char *path)
{
	char root[PATH_MAX], real[PATH_MAX];

	if (!gatherer->request->spec.values[PP_TAG_ARCHIVE].len)
		return true;
	return realpath(gatherer->request->search.root, root) && realpath(path, real) &&
	       op_starts_with(real, root) && real[strlen(root)] == '/';
}

static int add_sources(struct pp_gatherer *gatherer, struct op_error *error)
{
	op_auto_list struct op_list missing = { 0 };
	char names[300];

	op_vec_each(entry, &gatherer->source_paths.entries) {
		OP_GUARD(pp_source_free) struct pp_source source = { 0 };
		const char *path = entry->bytes;

		if (!pp_source_is_wanted(gatherer->sources, path))
			continue;
		op_warn_mute(true);
		bool found = pp_source_read(&source, gatherer->sources, path) &&
			     may_take(gatherer, source.path);

		op_warn_mute(false);
		if (!found && op_list_add(&missing, op_base_name(path)))
			return op_fail_memory(error);
		if (found && source.guessed)
			op_warn("note: %s is taken for %s.", source.path, path);
		if (found && check_placed(gatherer, source.path,
					  put(gatherer, source.path, error, "%s", path)))
			return -1;
	}
	if (missing.len)
		op_warn("note: %zu source files were not found: %s. Say where they are with "
			"--search-dirs.",
			missing.len, op_list_join(&missing, names, sizeof(names)));
	return 0;
}

int pp_gather(struct pp_gatherer *gatherer, struct op_error *error)
{
	OP_GUARD(pp_rows_free) struct pp_rows images = { 0 };

	if (pp_row_split(gatherer->profile, &gatherer->profile->all, PP_BY_BUILD, &images))
		return op_fail_memory(error);
	pp_rows_sort(&images, PP_BY_BUILD, &(struct pp_order){ 0 });
	op_vec_each(row, &images) {
		const struct pp_image *image = pp_row_entry(row)->image;

		if (image->file && (add_binary(gatherer, image, error) ||
				    (gatherer->sources && note_sources(gatherer, row, error))))
			return -1;
	}
	if (gatherer->failed)
		return op_fail_memory(error);
	op_vec_each(pair, &gatherer->split_files.entries)
		if (check_placed(gatherer, pair->bytes,
				 put(gatherer, pair->bytes, error, "%s",
				     pair->bytes + strlen(pair->bytes) + 1)))
			return -1;
	return gatherer->sources ? add_sources(gatherer, error) : 0;
}

void pp_gatherer_free(struct pp_gatherer *gatherer)
{
	op_pool_free(&gatherer->split_files);
	op_pool_free(&gatherer->source_paths);
}
