// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/tracenet/head.h"

#include <zlib.h>
#include <zstd.h>

static const char magic[] = "\x17\x08\x44tracing";
static const char options_label[] = "options  ", pages_label[] = "flyrecord";

/* In version 7, a section has the number of the option that points to it. */
enum option {
	OPTION_END = 0,
	OPTION_STATISTICS = 2,
	OPTION_BUFFER = 3,
	OPTION_CLOCK = 4,
	OPTION_CPUS = 8,
	OPTION_STRINGS = 15,
	PART_HEADERS,
	PART_FTRACE_FORMATS,
	PART_EVENT_FORMATS,
	PART_SYMBOLS,
	PART_PRINTK_FORMATS,
	PART_TASKS,
	OPTION_TEXT_BUFFER,
};

enum {
	PARTS = PART_TASKS - PART_HEADERS + 1,
	SECTION_IS_PACKED = 1,
};

struct parser {
	struct op_net_head *head;
	struct op_cursor whole;
	const char *packing;
	size_t room; /* for what the sections hold */
	uint64_t part_at[PARTS];
	struct op_error *error;
};

static uint64_t word(const struct parser *parser, struct op_cursor *cursor, size_t size)
{
	return op_net_word(&parser->head->layout, cursor, size);
}

static void put_word(const struct op_net_head *head, struct op_buf *out, uint64_t value,
		     size_t size)
{
	uint8_t bytes[8];

	op_net_set_word(&head->layout, bytes, value, size);
	op_buf_put(out, bytes, size);
}

static void put_option(const struct op_net_head *head, struct op_buf *out, uint64_t id,
		       const void *data, size_t size)
{
	put_word(head, out, id, 2);
	put_word(head, out, size, 4);
	op_buf_put(out, data, size);
}

static int damaged(const struct parser *parser, const char *what)
{
	return op_fail(parser->error, EPROTO, "the head of the recording has damaged %s", what);
}

/* Bytes that follow their count. */
static struct op_cursor block(const struct parser *parser, struct op_cursor *cursor, size_t width)
{
	return op_cursor_part(cursor, word(parser, cursor, width));
}

static void expect(struct op_cursor *cursor, const char *label)
{
	if (strcmp(op_cursor_string(cursor), label) != 0)
		op_cursor_fail(cursor);
}

/* The size of a page's field "commit", or 0. The file's own size of a long is the client's. */
static uint32_t kernel_long_size(struct op_cursor text)
{
	const uint8_t *field = text.left ? memmem(text.at, text.left, "commit;", 7) : NULL;
	const uint8_t *size = NULL;

	if (field) {
		op_cursor_take(&text, (size_t)(field - text.at));
		size = memmem(text.at, text.left, "size:", 5);
	}
	if (!size)
		return 0;
	op_cursor_take(&text, (size_t)(size - text.at) + 5);
	uint64_t digit = op_cursor_le(&text, 1), end = op_cursor_le(&text, 1);

	return end == ';' && (digit == '4' || digit == '8') ? (uint32_t)(digit - '0') : 0;
}

static void skip_formats(const struct parser *parser, struct op_cursor *cursor)
{
	for (uint64_t left = word(parser, cursor, 4); left && !cursor->failed; left--)
		block(parser, cursor, 8);
}

/* The parts are alike in both versions. */
static int copy_part(const struct parser *parser, enum option part, struct op_cursor *cursor)
{
	static const char *const names[PARTS] = {
		"page formats", "ftrace formats", "event formats",
		"symbols",	"printk formats", "names of tasks",
	};
	struct op_cursor before = *cursor;

	if (part == PART_HEADERS) {
		expect(cursor, "header_page");
		parser->head->layout.long_size = kernel_long_size(block(parser, cursor, 8));
		expect(cursor, "header_event");
		block(parser, cursor, 8);
	} else if (part == PART_FTRACE_FORMATS) {
		skip_formats(parser, cursor);
	} else if (part == PART_EVENT_FORMATS) {
		for (uint64_t left = word(parser, cursor, 4); left && !cursor->failed; left--) {
			op_cursor_string(cursor);
			skip_formats(parser, cursor);
		}
	} else {
		block(parser, cursor, part == PART_TASKS ? 8 : 4);
	}
	if (cursor->failed || !parser->head->layout.long_size)
		return damaged(parser, names[part - PART_HEADERS]);
	op_buf_put(&parser->head->start, before.at, before.left - cursor->left);
	return 0;
}

static void take_option(struct parser *parser, uint64_t id, struct op_cursor data)
{
	struct op_net_head *head = parser->head;

	if (id >= PART_HEADERS && id <= PART_TASKS) {
		parser->part_at[id - PART_HEADERS] = word(parser, &data, 8);
	} else if (id == OPTION_CLOCK) {
		head->clock.len = 0;
		if (data.left)
			op_buf_put(&head->clock, data.at,
				   strnlen((const char *)data.at, data.left));
	} else if (id != OPTION_BUFFER && id != OPTION_TEXT_BUFFER && id != OPTION_CPUS &&
		   id != OPTION_STRINGS) {
		put_option(head, &head->options, id, data.at, data.left);
	}
}

static void take_options(struct parser *parser, struct op_cursor *cursor)
{
	for (uint64_t id; (id = word(parser, cursor, 2)) != OPTION_END;)
		take_option(parser, id, block(parser, cursor, 4));
}

static int parse_version_6(struct parser *parser, struct op_cursor cursor)
{
	for (enum option part = PART_HEADERS; part <= PART_TASKS; part++)
		if (copy_part(parser, part, &cursor))
			return -1;
	if (word(parser, &cursor, 4) != parser->head->cpus)
		return op_fail(parser->error, EPROTO,
			       "the head of the recording and its offer differ in their CPUs");
	if (cursor.left) {
		expect(&cursor, options_label);
		take_options(parser, &cursor);
	}
	return cursor.failed || cursor.left ? damaged(parser, "options") : 0;
}

static bool unpack(const char *packing, struct op_cursor packed, uint8_t *to, size_t size)
{
	uLongf got = size;

	if (strcmp(packing, "zstd") == 0)
		return ZSTD_decompress(to, size, packed.at, packed.left) == size;
	return strcmp(packing, "zlib") == 0 &&
	       uncompress(to, &got, packed.at, packed.left) == Z_OK && got == size;
}

/* The contents may lie in `store`. */
static int open_section(struct parser *parser, uint64_t at, enum option id, struct op_buf *store,
			struct op_cursor *contents)
{
	struct op_cursor cursor = parser->whole;

	op_cursor_take(&cursor, at);
	uint64_t found = word(parser, &cursor, 2), flags = word(parser, &cursor, 2);

	op_cursor_take(&cursor, 4); /* its description */
	*contents = block(parser, &cursor, 8);
	uint64_t size = contents->left;

	if (flags & SECTION_IS_PACKED) {
		uint64_t packed_size = word(parser, contents, 4);

		size = word(parser, contents, 4);
		*contents = op_cursor_part(contents, packed_size);
	}
	if (contents->failed || found != id)
		return damaged(parser, "sections");
	if (size > parser->room)
		return op_fail(parser->error, EFBIG,
			       "the head of the recording unpacks to more than %d MiB",
			       OP_NET_MAX_HEAD >> 20);
	parser->room -= size;
	if (!(flags & SECTION_IS_PACKED))
		return 0;
	uint8_t *place = op_buf_reserve(store, size);

	if (!place)
		return op_fail_memory(parser->error);
	if (!unpack(parser->packing, *contents, place, size))
		return op_fail(parser->error, EPROTO,
			       "the head of the recording cannot be unpacked with \"%.20s\"",
			       parser->packing);
	*contents = op_cursor_over(place, size);
	return 0;
}

static int parse_version_7(struct parser *parser, struct op_cursor cursor)
{
	static const uint8_t nothing[8];
	op_auto_buf struct op_buf store = { 0 };
	struct op_cursor contents;

	parser->packing = op_cursor_string(&cursor);
	op_cursor_string(&cursor); /* its version */
	/* The last link may lead to the end, where trace-cmd's listener would add options. */
	for (uint64_t at = word(parser, &cursor, 8); at && at != parser->whole.left;) {
		if (open_section(parser, at, OPTION_END, &store, &contents))
			return -1;
		take_options(parser, &contents);
		struct op_cursor link = block(parser, &contents, 4);
		uint64_t next = word(parser, &link, 8);

		if (link.failed || (next && next <= at))
			return damaged(parser, "options");
		at = next;
	}
	for (enum option part = PART_HEADERS; part <= PART_TASKS; part++) {
		uint64_t at = parser->part_at[part - PART_HEADERS];

		contents = op_cursor_over(nothing, sizeof(nothing));
		if ((at && open_section(parser, at, part, &store, &contents)) ||
		    copy_part(parser, part, &contents))
			return -1;
	}
	return 0;
}

int op_net_head_parse(struct op_net_head *head, const void *bytes, size_t size,
		      const struct op_net_terms *terms, struct op_error *error)
{
	struct op_cursor cursor = op_cursor_over(bytes, size);
	struct parser parser = {
		.head = head, .whole = cursor, .room = OP_NET_MAX_HEAD, .error = error
	};
	const uint8_t *start = op_cursor_take(&cursor, strlen(magic));
	const char *version = op_cursor_string(&cursor);
	uint64_t order = op_cursor_le(&cursor, 1), long_size = op_cursor_le(&cursor, 1);

	if (cursor.failed || !start || memcmp(start, magic, strlen(magic)) != 0 || order > 1 ||
	    (long_size != 4 && long_size != 8))
		return op_fail(error, EPROTO, "the recording does not begin like a trace.dat");
	if (strcmp(version, "6") != 0 && strcmp(version, "7") != 0)
		return op_fail(error, EPROTO, "the recording has version %.20s, not 6 or 7",
			       version);
	head->cpus = terms->cpus;
	head->layout.big_endian = order;
	head->layout.page_size = terms->page_size;
	if (word(&parser, &cursor, 4) != terms->page_size)
		return op_fail(error, EPROTO,
			       "the head of the recording and its offer differ in their pages");
	op_buf_printf(&head->start, "%s6%c%c%c", magic, 0, (int)order, (int)long_size);
	put_word(head, &head->start, terms->page_size, 4);
	if (*version == '6' ? parse_version_6(&parser, cursor) : parse_version_7(&parser, cursor))
		return -1;
	if (head->start.failed || head->options.failed || head->clock.failed)
		return op_fail_memory(error);
	return 0;
}

void op_net_head_write(const struct op_net_head *head, const uint64_t *pages, const char *remarks,
		       struct op_buf *out)
{
	uint64_t page_size = head->layout.page_size;

	op_buf_put(out, head->start.data, head->start.len);
	put_word(head, out, head->cpus, 4);
	op_buf_put(out, options_label, sizeof(options_label));
	op_buf_put(out, head->options.data, head->options.len);
	if (*remarks)
		put_option(head, out, OPTION_STATISTICS, remarks, strlen(remarks) + 1);
	if (head->clock.len)
		put_option(head, out, OPTION_CLOCK, "", 0);
	put_word(head, out, OPTION_END, 2);
	op_buf_put(out, pages_label, sizeof(pages_label));

	/* The clock's name follows the table of CPUs. */
	uint64_t end = out->len + 16 * (uint64_t)head->cpus + 8 + head->clock.len;
	uint64_t first = (end + page_size - 1) / page_size * page_size, at = first;

	for (uint32_t cpu = 0; cpu < head->cpus; cpu++) {
		put_word(head, out, at, 8);
		put_word(head, out, pages[cpu] * page_size, 8);
		at += pages[cpu] * page_size;
	}
	put_word(head, out, head->clock.len, 8);
	op_buf_put(out, head->clock.data, head->clock.len);
	while (out->len < first && !out->failed)
		op_buf_le(out, 0, 1);
}

void op_net_head_free(struct op_net_head *head)
{
	op_buf_free(&head->start);
	op_buf_free(&head->options);
	op_buf_free(&head->clock);
}

void op_net_head_complete(struct op_buf *head, uint32_t cpus)
{
	op_buf_le(head, cpus, 4);
	op_buf_put(head, options_label, sizeof(options_label));
	op_buf_le(head, OPTION_END, 2);
}
