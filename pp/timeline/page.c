// SPDX-License-Identifier: GPL-2.0-or-later
/* The viewer of pp/web/timeline around its data, whose layout trace.js describes. */
#include <inttypes.h>

#include "libop/base/clock.h"
#include "pp/html/json.h"
#include "pp/html/viewer.h"
#include "pp/timeline/records.h"

#define PART(name) PP_WEB_FILE("timeline/" name)

PP_EMBED(pp_timeline_style, PP_COMMON_STYLE PART("page.css"));
PP_EMBED(pp_timeline_body, PART("body.html"));
PP_EMBED(pp_timeline_script, PP_COMMON_SCRIPT PART("trace.js") PART("lanes.js") PART("events.js")
				     PART("tree.js") PART("main.js"));

enum {
	FACTS,
	RECORDS,
	BLOCKS
};

struct page {
	struct pp_block blocks[BLOCKS];
};

static void page_free(struct page *page)
{
	for (size_t i = 0; i < BLOCKS; i++)
		pp_block_free(&page->blocks[i]);
}

static uint64_t first_second(const struct pp_timeline *timeline)
{
	return timeline->records.len ? timeline->records.at->time / OP_SECOND : 0;
}

static void write_pool(const char *name, const struct op_pool *pool, FILE *out)
{
	fprintf(out, ",\"%s\":[\"\"", name);
	op_vec_each(entry, &pool->entries) {
		fputc(',', out);
		pp_quote_json(out, entry->bytes, entry->size);
	}
	fputc(']', out);
}

static void write_facts(const struct pp_timeline *timeline, FILE *out)
{
	fprintf(out, "{\"title\":%" PRIu32 ",\"second\":%" PRIu64 ",\"records\":%zu",
		timeline->title, first_second(timeline), timeline->records.len);
	fprintf(out, ",\"lost\":%" PRIu64 ",\"lostMore\":%s,\"notes\":[", timeline->lost,
		timeline->lost_more ? "true" : "false");
	for (size_t i = 0; i < timeline->notes.len; i++) {
		pp_json_comma(out, i);
		pp_json_text(out, timeline->notes.at[i]);
	}
	fputs("],\"tasks\":[", out);
	for (size_t i = 0; i < timeline->tasks.len; i++) {
		const struct pp_task *task = &timeline->tasks.at[i];

		pp_json_comma(out, i);
		fprintf(out, "[%" PRIu32 ",%" PRIu32 ",%" PRIu32 "]", task->id, task->cpu + 1,
			task->name);
	}
	fputc(']', out);
	write_pool("names", &timeline->names, out);
	write_pool("details", &timeline->details, out);
	fputc('}', out);
}

/* Returns -1 without memory. */
static int write_records(const struct pp_timeline *timeline, FILE *out)
{
	enum {
		COLUMNS = 7
	};
	op_auto_buf struct op_buf column = { 0 };

	for (size_t i = 0; i < COLUMNS && timeline->records.len; i++) {
		uint64_t before = first_second(timeline) * OP_SECOND;

		column.len = 0;
		op_vec_each(record, &timeline->records) {
			const uint64_t cells[COLUMNS] = {
				record->kind,  record->time - before, (uint32_t)(record->cpu + 1),
				record->task,  record->name,	      record->details,
				record->amount
			};

			op_buf_varint(&column, cells[i]);
			before = record->time;
		}
		if (column.failed)
			return -1;
		fwrite(column.data, 1, column.len, out);
	}
	return 0;
}

int pp_timeline_write_page(const struct pp_timeline *timeline, FILE *out)
{
	static const char *const ids[] = { "facts-data", "records-data" };
	static const struct pp_viewer viewer = { pp_timeline_style, pp_timeline_body,
						 pp_timeline_script, ids, 0 };
	OP_GUARD(page_free) struct page page = { 0 };
	struct pp_block *blocks = page.blocks;

	if (pp_block_open(&blocks[FACTS], true) || pp_block_open(&blocks[RECORDS], true))
		return -1;
	write_facts(timeline, blocks[FACTS].in);
	if (write_records(timeline, blocks[RECORDS].in) || pp_block_close(&blocks[FACTS]) ||
	    pp_block_close(&blocks[RECORDS]))
		return -1;
	pp_viewer_print(&viewer, blocks, BLOCKS, out);
	return 0;
}
