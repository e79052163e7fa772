// SPDX-License-Identifier: GPL-2.0-or-later
/* The input as this process's jitdump and as its perf map, from the recorder to a report's index.
 */
#include "libop/attribute/jit.h"
#include "libop/jit/scan.h"
#include "pp/model/jit.h"
#include "tests/fuzz/surroundings.h"

enum {
	MAX_HITS = 64
};

struct hits {
	uint64_t at[MAX_HITS];
	size_t len;
};

/* Samples fall on the ends of the first functions. */
static void find_hits(struct hits *hits, int fd, size_t size, bool dump)
{
	static struct op_jit_scan scan;
	struct op_jit_entry entry;
	enum op_jit_step step;

	scan = (struct op_jit_scan){ .fd = fd, .size = size, .dump = dump, .finished = true };
	for (size_t steps = 0; (step = op_jit_scan_next(&scan, &entry)) < OP_JIT_END; steps++) {
		FUZZ_CHECK(steps <= 2 * size);
		if (step != OP_JIT_ENTRY)
			continue;
		FUZZ_CHECK(strlen(entry.name) <= OP_MAX_JIT_NAME);
		if (hits->len < MAX_HITS) {
			hits->at[hits->len++] = entry.address;
			hits->at[hits->len++] = entry.address + entry.size - 1;
		}
	}
	op_jit_scan_free(&scan);
}

static uint32_t define_process(void *catalog, struct op_task *task)
{
	return op_catalog_add(catalog, OP_PROCESS,
			      &(struct op_process){ .pid = task->process->pid });
}

static void record(struct op_catalog *catalog, const struct hits *hits, int dump)
{
	/* With a start long ago, small stamps are within the process's life. */
	struct op_record start = { .time = 1,
				   .pid = (uint32_t)getpid(),
				   .tid = (uint32_t)getpid() };
	OP_GUARD(op_tasks_free) struct op_tasks tasks = { 0 };
	struct op_task *task = op_tasks_get(&tasks, &start);
	struct op_jit *jit = op_jit_create(define_process, catalog);

	FUZZ_CHECK(task && jit);
	task->process->began = start.time;
	op_jit_attach(jit, catalog, 0);
	FUZZ_CHECK(!op_jit_add_dump(jit, task, dump));
	for (size_t i = 0; i < hits->len; i++)
		FUZZ_CHECK(!op_jit_hit(jit, task, hits->at[i], UINT64_MAX));
	FUZZ_CHECK(!op_jit_settle(jit));
	op_jit_attach(jit, catalog, 0); /* as for a new segment */
	op_jit_end_all(jit);
	FUZZ_CHECK(!op_jit_settle(jit));
	op_jit_free(jit);
}

static void name_hits(struct op_catalog *catalog, const struct hits *hits)
{
	struct op_image memory = { OP_IMAGE_ANONYMOUS, .end = UINT64_MAX };
	uint32_t anonymous = op_catalog_add(catalog, OP_IMAGE, &memory);
	uint32_t thread = op_catalog_add(catalog, OP_THREAD, &(struct op_thread){ .process = 1 });
	OP_GUARD(pp_jit_free) struct pp_jit index = { 0 };

	FUZZ_CHECK(anonymous && thread && !pp_jit_index(&index, catalog));
	for (size_t i = 0; i < hits->len; i++) {
		struct op_sample sample = { .place.thread = thread, .time = i * 1000 };
		struct pp_jit_span span = { 0, UINT64_MAX };
		uint64_t offset = hits->at[i];
		uint32_t image = anonymous;

		pp_jit_narrow(&index, catalog, &sample, image, offset, &span);
		FUZZ_CHECK(span.first <= sample.time && sample.time <= span.last);
		FUZZ_CHECK(pp_jit_locate(&index, catalog, &sample, &image, &offset) >= 0);
		const struct op_image *found = op_catalog_image(catalog, image);

		FUZZ_CHECK(image == anonymous || (found->start <= offset && offset <= found->end));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_GUARD(op_catalog_free) struct op_catalog catalog = { 0 };
	op_auto_close int dump = fuzz_file(data, size);
	struct hits hits = { 0 };
	char map[40];

	find_hits(&hits, dump, size, true);
	/* As a damaged dump, a map would hide its own names. */
	bool is_dump = hits.len || (size && !memchr(data, '\n', size));

	find_hits(&hits, dump, size, false);
	snprintf(map, sizeof(map), "/tmp/perf-%d.map", getpid());
	FUZZ_CHECK(!op_replace_file(AT_FDCWD, map, data, size, 0600));
	record(&catalog, &hits, is_dump ? op_take_fd(&dump) : -1);
	unlink(map);
	if (op_catalog_count(&catalog, OP_PROCESS))
		name_hits(&catalog, &hits);
	return 0;
}
