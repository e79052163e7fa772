// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The segments of a runtime that lives for days mostly repeat each other's functions. So only their
 * indexes are read, and names are unpacked only for a function that is new and covers a sample.
 */
#include "libop/store/code_search.h"

#include "libop/base/file.h"
#include "libop/base/random.h"
#include "libop/store/code_index.h"

/* The steps return 0, FLAWED for an index that cannot be used, or -1 without memory. */
enum {
	FLAWED = 1
};

struct finder {
	uint64_t last_time;
	OP_VEC(uint64_t) addresses; /* sorted */
	uint64_t jit_pids;
	struct op_pool processes; /* as indexes know them */
	OP_VEC(uint32_t) process_ids;

	OP_VEC(struct op_jit_code) found;
	struct op_map known; /* from a function's key to its index in `found` */
	struct op_pool names;

	/* Of the segment at hand: */
	int fd;
	struct op_code_index index;
	uint64_t names_at; /* where its names are, until they are unpacked */
	struct op_cursor unread_names;
	uint64_t names_to_skip;
	struct op_buf stored;
	ZSTD_DCtx *zstd;
};

static void finder_free(struct finder *finder)
{
	op_vec_free(&finder->addresses);
	op_pool_free(&finder->processes);
	op_vec_free(&finder->process_ids);
	op_vec_free(&finder->found);
	op_map_free(&finder->known);
	op_pool_free(&finder->names);
	op_code_index_free(&finder->index);
	op_buf_free(&finder->stored);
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

		if (!number ||
		    (number > finder->process_ids.len && op_vec_push(&finder->process_ids, id)))
			return -1;
		finder->jit_pids |= op_summary_pid(pid);
	}
	return 0;
}

/* Moves *at past the chunk. */
static int read_chunk(struct finder *finder, uint64_t *at, enum op_chunk_type type,
		      struct op_buf *payload)
{
	uint8_t header[OP_CHUNK_HEADER_SIZE];
	struct op_chunk chunk;

	if (op_read_at(finder->fd, header, sizeof(header), *at) ||
	    !op_chunk_decode(header, &chunk) || chunk.type != type ||
	    chunk.flags & OP_CHUNK_RESERVED)
		return FLAWED;
	uint8_t *stored = op_buf_reserve(&finder->stored, chunk.stored_size);

	if (!stored)
		return -1;
	if (op_read_at(finder->fd, stored, chunk.stored_size, *at + sizeof(header)) ||
	    !op_chunk_unpack(&chunk, stored, payload, finder->zstd))
		return payload->failed ? -1 : FLAWED;
	*at += sizeof(header) + chunk.stored_size;
	return 0;
}

static int read_name(struct finder *finder, const char **name)
{
	struct op_cursor *in = &finder->unread_names;
	struct op_buf *names = &finder->index.names;

	if (finder->names_at) {
		int result = read_chunk(finder, &finder->names_at, OP_CHUNK_CODE_NAMES, names);

		if (result)
			return result;
		finder->names_at = 0;
		*in = op_cursor_over(names->data, names->len);
	}
	for (; finder->names_to_skip && !in->failed; finder->names_to_skip--)
		op_cursor_string(in);
	*name = op_pool_string(&finder->names, op_cursor_string(in));
	if (!*name)
		return -1;
	return in->failed ? FLAWED : 0;
}

static bool covers_a_sample(const struct finder *finder, const struct op_jit_code *code)
{
	size_t below = code->address ? op_count_up_to(&finder->addresses, code->address - 1) : 0;

	return below < finder->addresses.len &&
	       finder->addresses.at[below] - code->address < code->size;
}

/* It leaves out the order: of a function's repeats in rewritten maps, only the newest matters. */
static uint64_t key_of(const struct op_jit_code *code, uint32_t checksum, uint64_t seed)
{
	uint64_t key = op_mix(seed ^ code->address) + ((uint64_t)code->process << 32 | checksum);

	return op_mix(op_mix(key) + code->time) + code->size;
}

static int take_new(struct finder *finder, struct op_jit_code code, uint64_t key)
{
	int result = read_name(finder, &code.name);

	if (result)
		return result;
	struct op_map_slot *slot = op_map_put(&finder->known, key);

	if (!slot)
		return -1;
	slot->number = finder->found.len;
	return op_vec_push(&finder->found, code);
}

static int take_group(struct finder *finder, struct op_code_group group, uint32_t process)
{
	struct op_jit_code code = { .process = process };
	uint64_t seed = op_hash_seed();

	for (uint64_t left = group.count; left; left--) {
		uint32_t checksum = op_code_next_entry(&group.entries, &code);

		if (group.entries.failed)
			return FLAWED;
		if (code.time <= finder->last_time) {
			uint64_t key = key_of(&code, checksum, seed);
			const struct op_map_slot *slot = op_map_find(&finder->known, key);

			if (slot) {
				uint64_t *order = &finder->found.at[slot->number].order;

				*order = OP_MAX(*order, code.order);
			} else if (covers_a_sample(finder, &code)) {
				int result = take_new(finder, code, key);

				if (result)
					return result;
				continue;
			}
		}
		finder->names_to_skip++;
	}
	return 0;
}

static int take_index(struct finder *finder)
{
	struct op_cursor in = op_cursor_over(finder->index.places.data, finder->index.places.len);
	int result = 0;

	finder->names_to_skip = 0;
	while (in.left && !result) {
		struct op_code_group group = op_code_next_group(&in);

		if (in.failed || group.count > group.entries.left)
			return FLAWED;
		uint32_t number =
			op_pool_find(&finder->processes, group.process.at, group.process.left);

		if (number)
			result = take_group(finder, group, finder->process_ids.at[number - 1]);
		else
			finder->names_to_skip += group.count;
	}
	return result;
}

static int take_catalog(struct finder *finder, const struct op_catalog *catalog)
{
	if (op_code_index_make(&finder->index, catalog))
		return -1;
	finder->names_at = 0;
	finder->unread_names = op_cursor_over(finder->index.names.data, finder->index.names.len);
	return take_index(finder);
}

static int take_stored_index(struct finder *finder, uint64_t size)
{
	struct op_summary summary;

	/* It is read again because a roll-up moves the index. */
	if (!op_summary_read(finder->fd, size, &summary) || !summary.code_index)
		return FLAWED;
	finder->names_at = summary.code_index;
	return read_chunk(finder, &finder->names_at, OP_CHUNK_CODE_PLACES, &finder->index.places)
		       ?: take_index(finder);
}

static int take_segment(struct finder *finder, const char *path, struct op_error *error)
{
	OP_GUARD(op_reader_free) struct op_reader other = { 0 };
	struct stat status;
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, &status);

	if (fd < 0)
		return errno == ENOENT || errno == EINVAL
			       ? 0
			       : op_fail_errno(error, "cannot read %s", path);
	finder->fd = fd;
	int result = take_stored_index(finder, (uint64_t)status.st_size);

	if (result == FLAWED) {
		if (op_reader_read_kinds(&other, op_take_fd(&fd),
					 1U << OP_IMAGE | 1U << OP_PROCESS | 1U << OP_JIT_CODE,
					 error))
			return -1;
		result = take_catalog(finder, &other.catalog);
	}
	return result ? op_fail_memory(error) : 0;
}

int op_code_search_run(struct op_code_search *search, struct op_catalog *catalog,
		       struct op_error *error)
{
	OP_GUARD(finder_free) struct finder finder = { .last_time = search->last_time };

	if (!search->paths.len && !search->failed)
		return 0;
	finder.zstd = ZSTD_createDCtx();
	if (!finder.zstd || list_addresses(&finder, search, catalog) ||
	    list_processes(&finder, catalog) || take_catalog(&finder, catalog))
		return op_fail_memory(error);
	for (size_t i = 0; i < search->paths.len && finder.addresses.len; i++)
		if (search->jit_pids.at[i] & finder.jit_pids &&
		    take_segment(&finder, search->paths.at[i], error))
			return -1;
	op_vec_each(code, &finder.found)
		if (!op_catalog_add(catalog, OP_JIT_CODE, code))
			return op_fail_memory(error);
	return 0;
}

void op_code_search_free(struct op_code_search *search)
{
	op_map_free(&search->addresses);
	op_list_free(&search->paths);
	op_vec_free(&search->jit_pids);
}
