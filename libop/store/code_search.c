// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The segments of a runtime that lives for days mostly repeat each other's functions. So only their
 * indexes are read, and names are unpacked only for a function that is new and covers a sample. The
 * newest segment comes first, as it tends to hold the functions of the others.
 */
#include "libop/store/code_search.h"

#include "libop/base/file.h"
#include "libop/store/code_index.h"

/* The steps return 0, FLAWED for an index that cannot be used, or -1 without memory. */
enum {
	FLAWED = 1
};

struct function {
	struct op_code_entry entry; /* with the highest order that it has had */
	size_t source;		    /* the first segment that has it so */
};

struct functions {
	struct function *at;
	size_t len, cap;
};

struct runtime {
	uint32_t process;
	struct functions known; /* those that cover a sample, sorted like an index */
	uint64_t last_visit;
};

/* One segment's index, whether it is stored or has been made from the definitions. */
struct source {
	size_t number;
	struct op_cursor places;
	const struct op_code_index *made;
	int fd;
	uint64_t next_at; /* of the next chunk of names */
	size_t next_group;
};

struct finder {
	uint64_t last_time;
	OP_VEC(uint64_t) addresses; /* sorted */
	uint64_t jit_pids;
	struct op_pool processes;	 /* as indexes know them */
	OP_VEC(struct runtime) runtimes; /* one for each of those */
	struct op_pool names;

	uint64_t visits;
	struct functions fresh; /* of the group at hand */
	struct op_buf stored, places, unpacked_names;
	ZSTD_DCtx *zstd;
};

static void finder_free(struct finder *finder)
{
	op_vec_free(&finder->addresses);
	op_pool_free(&finder->processes);
	op_vec_each(runtime, &finder->runtimes)
		op_vec_free(&runtime->known);
	op_vec_free(&finder->runtimes);
	op_pool_free(&finder->names);
	op_vec_free(&finder->fresh);
	op_buf_free(&finder->stored);
	op_buf_free(&finder->places);
	op_buf_free(&finder->unpacked_names);
	ZSTD_freeDCtx(finder->zstd);
}

static void want_address(struct op_code_search *search, const struct op_catalog *catalog,
			 uint32_t image, uint64_t offset)
{
	const struct op_image *memory = image ? op_catalog_image(catalog, image) : NULL;

	if (memory && memory->kind == OP_IMAGE_ANONYMOUS)
		search->failed |= !op_map_put(&search->addresses, memory->start + offset);
}

void op_code_search_want(struct op_code_search *search, const struct op_catalog *catalog,
			 const struct op_sample *sample)
{
	search->last_time = OP_MAX(search->last_time, sample->time);
	want_address(search, catalog, sample->place.image, sample->place.offset);
}

void op_code_search_offer(struct op_code_search *search, const struct op_survey *survey,
			  const struct op_spans *spans)
{
	char path[OP_SEGMENT_PATH];

	for (size_t i = 0; i < survey->names.len && !search->failed; i++) {
		const struct op_summary *summary = &survey->summaries.at[i];

		if (!summary->jit_pids || op_range_reads(summary, spans))
			continue;
		snprintf(path, sizeof(path), "%s/%s", survey->path, survey->names.at[i]);
		search->failed = op_list_add(&search->paths, path) ||
				 op_vec_push(&search->jit_pids, summary->jit_pids);
	}
}

static int compare_addresses(const void *left, const void *right)
{
	return OP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int list_addresses(struct finder *finder, struct op_code_search *search,
			  const struct op_catalog *catalog)
{
	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_STACK); id++) {
		const struct op_stack *frame = op_catalog_stack(catalog, id);
		bool returns = frame->offset && !(frame->flags & OP_FRAME_INTERRUPTED);

		want_address(search, catalog, frame->image, frame->offset - returns);
	}
	op_map_each(slot, &search->addresses)
		if (op_vec_push(&finder->addresses, slot->key))
			return -1;
	op_vec_sort(&finder->addresses, compare_addresses);
	return search->failed ? -1 : 0;
}

static int list_processes(struct finder *finder, const struct op_catalog *catalog)
{
	op_auto_map struct op_map pids = { 0 };
	op_auto_buf struct op_buf key = { 0 };

	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_IMAGE); id++) {
		const struct op_image *image = op_catalog_image(catalog, id);

		if (image->kind == OP_IMAGE_ANONYMOUS && !op_map_put(&pids, image->pid))
			return -1;
	}
	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_PROCESS); id++) {
		uint64_t pid = op_catalog_process(catalog, id)->pid;

		if (!op_map_find(&pids, pid))
			continue;
		key.len = 0;
		op_code_index_process(&key, catalog, id);
		uint32_t number =
			key.failed ? 0 : op_pool_add(&finder->processes, key.data, key.len);

		if (!number || (number > finder->runtimes.len &&
				op_vec_push(&finder->runtimes, (struct runtime){ .process = id })))
			return -1;
		finder->jit_pids |= op_summary_pid(pid);
	}
	return 0;
}

/* Steps over the source's next chunk, and unpacks it unless `payload` is NULL. */
static int read_chunk(struct finder *finder, struct source *source, enum op_chunk_type type,
		      struct op_buf *payload)
{
	uint8_t header[OP_CHUNK_HEADER_SIZE];
	uint64_t at = source->next_at;
	struct op_chunk chunk;

	if (op_read_at(source->fd, header, sizeof(header), at) ||
	    !op_chunk_decode(header, &chunk) || chunk.type != type ||
	    chunk.flags & OP_CHUNK_RESERVED)
		return FLAWED;
	source->next_at += sizeof(header) + chunk.stored_size;
	if (!payload)
		return 0;
	uint8_t *stored = op_buf_reserve(&finder->stored, chunk.stored_size);

	if (!stored)
		return -1;
	if (op_read_at(source->fd, stored, chunk.stored_size, at + sizeof(header)) ||
	    !op_chunk_unpack(&chunk, stored, payload, finder->zstd))
		return payload->failed ? -1 : FLAWED;
	return 0;
}

static int read_names(struct finder *finder, struct source *source, size_t group,
		      struct op_cursor *names)
{
	const struct op_buf *bytes =
		source->made ? &source->made->names.at[group] : &finder->unpacked_names;

	for (; !source->made && source->next_group <= group; source->next_group++) {
		int result =
			read_chunk(finder, source, OP_CHUNK_CODE_NAMES,
				   source->next_group == group ? &finder->unpacked_names : NULL);

		if (result)
			return result;
	}
	*names = op_cursor_over(bytes->data, bytes->len);
	return 0;
}

static bool covers_a_sample(const struct finder *finder, const struct op_jit_code *code)
{
	size_t below = code->address ? op_count_up_to(&finder->addresses, code->address - 1) : 0;

	return below < finder->addresses.len &&
	       finder->addresses.at[below] - code->address < code->size;
}

/* Moves *next past the functions that come before the entry. Returns its own, if it is there. */
static struct function *seek(const struct functions *functions, size_t *next,
			     const struct op_code_entry *entry)
{
	for (; *next < functions->len; ++*next) {
		int order = op_code_compare(&functions->at[*next].entry, entry);

		if (order >= 0)
			return order ? NULL : &functions->at[*next];
	}
	return NULL;
}

static int merge(struct functions *known, const struct functions *fresh)
{
	size_t old = known->len, new = fresh->len;

	if (new && !op_vec_extend(known, new))
		return -1;
	while (new) {
		size_t to = old + new - 1;

		if (old &&
		    op_code_compare(&known->at[old - 1].entry, &fresh->at[new - 1].entry) > 0)
			known->at[to] = known->at[--old];
		else
			known->at[to] = fresh->at[--new];
	}
	return 0;
}

static int add_fresh(struct finder *finder, struct function function, struct op_cursor *names,
		     size_t names_to_skip)
{
	for (; names_to_skip; names_to_skip--)
		op_cursor_string(names);
	const char *name = op_cursor_string(names);

	if (names->failed || op_code_checksum(name) != function.entry.checksum)
		return FLAWED;
	function.entry.code.name = op_pool_string(&finder->names, name);
	return function.entry.code.name ? op_vec_push(&finder->fresh, function) : -1;
}

static int take_group(struct finder *finder, struct source *source, size_t group,
		      struct runtime *runtime, struct op_cursor entries)
{
	struct op_code_entry entry = { .code.process = runtime->process };
	size_t next_known = 0, next_fresh = 0, next_name = 0;
	struct op_cursor names = { 0 };

	finder->fresh.len = 0;
	for (size_t number = 0; entries.left; number++) {
		op_code_next_entry(&entries, &entry);
		if (entries.failed)
			return FLAWED;
		if (entry.code.time > finder->last_time)
			continue;
		struct function *same = seek(&runtime->known, &next_known, &entry)
						?: seek(&finder->fresh, &next_fresh, &entry);

		if (same && same->entry.code.order <= entry.code.order) {
			same->entry.code.order = entry.code.order;
			same->source = source->number;
		}
		if (same || !covers_a_sample(finder, &entry.code))
			continue;
		int result = next_name ? 0 : read_names(finder, source, group, &names);

		result = result
				 ?: add_fresh(finder, (struct function){ entry, source->number },
					      &names, number - next_name);
		if (result)
			return result;
		next_name = number + 1;
	}
	return merge(&runtime->known, &finder->fresh);
}

static int take_index(struct finder *finder, struct source *source)
{
	struct op_cursor *in = &source->places;
	int result = 0;

	finder->visits++;
	for (size_t group = 0; in->left && !result; group++) {
		struct op_cursor process = op_cursor_part(in, op_cursor_varint(in));
		struct op_cursor entries = op_cursor_part(in, op_cursor_varint(in));

		if (in->failed)
			return FLAWED;
		uint32_t number = op_pool_find(&finder->processes, process.at, process.left);
		struct runtime *runtime = number ? &finder->runtimes.at[number - 1] : NULL;

		/* A repeated group would cost a pass over all that is known. */
		if (!runtime || runtime->last_visit == finder->visits)
			continue;
		runtime->last_visit = finder->visits;
		result = take_group(finder, source, group, runtime, entries);
	}
	return result;
}

static int take_catalog(struct finder *finder, size_t number, const struct op_catalog *catalog)
{
	OP_GUARD(op_code_index_free) struct op_code_index index = { 0 };

	if (op_code_index_make(&index, catalog))
		return -1;
	struct source source = { number, op_cursor_over(index.places.data, index.places.len),
				 .made = &index };

	return take_index(finder, &source);
}

static int take_stored_index(struct finder *finder, size_t number, int fd, uint64_t size)
{
	struct op_summary summary;

	/* It is read again because a roll-up moves the index. */
	if (!op_summary_read(fd, size, &summary) || !summary.code_index)
		return FLAWED;
	struct source source = { number, .fd = fd, .next_at = summary.code_index };
	int result = read_chunk(finder, &source, OP_CHUNK_CODE_PLACES, &finder->places);

	source.places = op_cursor_over(finder->places.data, finder->places.len);
	return result ?: take_index(finder, &source);
}

static int take_segment(struct finder *finder, size_t number, const char *path,
			struct op_error *error)
{
	OP_GUARD(op_reader_free) struct op_reader other = { 0 };
	struct stat status;
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, &status);

	if (fd < 0 && errno != ENOENT && errno != EINVAL)
		return op_fail_errno(error, "cannot read %s", path);
	if (fd < 0)
		return 0;
	int result = take_stored_index(finder, number, fd, (uint64_t)status.st_size);

	if (result == FLAWED) {
		if (op_reader_read_kinds(&other, op_take_fd(&fd),
					 1U << OP_IMAGE | 1U << OP_PROCESS | 1U << OP_JIT_CODE,
					 error))
			return -1;
		if (other.damaged_definitions)
			op_warn("warning: %s is damaged. It may have named generated code of this "
				"range "
				"of time, so such names may be missing or out of date.",
				path);
		result = take_catalog(finder, number, &other.catalog);
	}
	return result ? op_fail_memory(error) : 0;
}

static int compare_sources(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return OP_COMPARE(a->source, b->source) ?: op_code_compare(&a->entry, &b->entry);
}

/* In the order of their segments, which decides between functions of one time and order. */
static int add_functions(struct finder *finder, struct op_catalog *catalog)
{
	op_vec_each(runtime, &finder->runtimes) {
		op_vec_sort(&runtime->known, compare_sources);
		op_vec_each(function, &runtime->known)
			if (!op_catalog_add(catalog, OP_JIT_CODE, &function->entry.code))
				return -1;
	}
	return 0;
}

int op_code_search_run(struct op_code_search *search, struct op_catalog *catalog,
		       struct op_error *error)
{
	OP_GUARD(finder_free) struct finder finder = { .last_time = search->last_time };

	if (!search->paths.len && !search->failed)
		return 0;
	finder.zstd = ZSTD_createDCtx();
	if (!finder.zstd || list_addresses(&finder, search, catalog) ||
	    list_processes(&finder, catalog) || take_catalog(&finder, 0, catalog))
		return op_fail_memory(error);
	for (size_t i = search->paths.len; finder.addresses.len && i--;)
		if (search->jit_pids.at[i] & finder.jit_pids &&
		    take_segment(&finder, i, search->paths.at[i], error))
			return -1;
	return add_functions(&finder, catalog) ? op_fail_memory(error) : 0;
}

void op_code_search_free(struct op_code_search *search)
{
	op_map_free(&search->addresses);
	op_list_free(&search->paths);
	op_vec_free(&search->jit_pids);
}
