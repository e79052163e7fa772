// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/trace/file.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "libop/base/file.h"
#include "libop/base/machine.h"
#include "libop/trace/parts.h"

enum {
	MAX_WARNINGS = 10,
	MAX_OPTION_SECTIONS = 1024,
	MAX_INSTANCES = 1024,
	MAX_INSTANCE_NAME = 255,
	SECTION_IS_COMPRESSED = 1,
};

struct parser {
	struct op_trace_file *file;
	struct op_error *error;
	struct op_cursor whole;
	bool version_7, has_clock, has_text;
	uint32_t parts_read; /* a bit for each option */
	size_t unpacked;
	struct op_buf text;
};

void op_trace_damage(struct op_trace_file *file, const char *format, ...)
{
	char what[512];
	va_list args;

	if (file->damages > MAX_WARNINGS)
		return;
	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	op_warn("warning: %s: %s", file->path,
		file->damages++ < MAX_WARNINGS ? what
					       : "there is more damage, which is not listed");
}

bool op_trace_unpack(const struct op_trace_file *file, struct op_cursor packed, void *into,
		     size_t size)
{
	uLongf made = size;

	if (packed.failed || file->compression == OP_TRACE_PLAIN)
		return false;
	if (file->compression == OP_TRACE_ZSTD)
		return ZSTD_decompress(into, size, packed.at, packed.left) == size;
	return uncompress(into, &made, packed.at, packed.left) == Z_OK && made == size;
}

static uint64_t number(struct parser *parser, struct op_cursor *from, size_t size)
{
	return op_trace_take(parser->file, from, size);
}

static struct op_cursor from_offset(const struct parser *parser, uint64_t offset)
{
	struct op_cursor rest = parser->whole;

	op_cursor_take(&rest, offset);
	return rest;
}

static int broken(struct parser *parser, const char *part)
{
	return op_fail(parser->error, EINVAL,
		       "%s is cut or damaged in its %s, without which no event can be read",
		       parser->file->path, part);
}

static bool is_page_size(uint64_t size)
{
	return size >= 64 && size <= OP_TRACE_MAX_PAGE && !(size & (size - 1));
}

/* Takes a clock's name, or tracefs' list with the chosen one in brackets. */
static bool counts_ticks(const struct op_trace_file *file, const char *clock)
{
	static const char *const timed[] = { "",	 "local", "global", "perf",    "mono",
					     "mono_raw", "boot",  "tai",    "tsc2nsec" };
	const char *bracket = strchr(clock, '[');
	const char *name = bracket ? bracket + 1 : clock;
	size_t length = strcspn(name, "]\n");

	for (size_t i = 0; i < OP_COUNT(timed); i++)
		if (strlen(timed[i]) == length && !strncmp(name, timed[i], length))
			return false;
	return !file->multiplier;
}

/* The top level is the first, whether it has events or not. */
static int add_instance(struct parser *parser, const char *name, uint32_t *index)
{
	struct op_trace_file *file = parser->file;

	*index = *name ? (uint32_t)file->instances.len : 0;
	if (*index < file->instances.len)
		return 0;
	if (*index > MAX_INSTANCES || strlen(name) > MAX_INSTANCE_NAME)
		return op_fail(parser->error, E2BIG,
			       "%s exceeds the limit of %d instances with names of %d bytes",
			       file->path, MAX_INSTANCES, MAX_INSTANCE_NAME);
	struct op_trace_instance instance = { .name = op_pool_string(&file->texts, name) };

	if (!instance.name || op_vec_push(&file->instances, instance))
		return op_fail_memory(parser->error);
	return 0;
}

static int add_extent(struct parser *parser, struct op_cursor *from, struct op_trace_extent extent)
{
	struct op_trace_file *file = parser->file;

	extent.offset = number(parser, from, 8);
	extent.size = number(parser, from, 8);
	if (from->failed || !extent.size)
		return 0;
	if (extent.cpu >= OP_MAX_CPUS || file->extents.len == OP_TRACE_MAX_EXTENTS)
		return op_fail(parser->error, E2BIG,
			       "%s exceeds the limit of %d CPUs or %d buffers", file->path,
			       OP_MAX_CPUS, OP_TRACE_MAX_EXTENTS);
	return op_vec_push(&file->extents, extent) ? op_fail_memory(parser->error) : 0;
}

static bool skip_label(struct op_cursor *from, const char *label)
{
	size_t size = strlen(label) + 1;

	return from->left >= size && !memcmp(from->at, label, size) && op_cursor_take(from, size);
}

static int read_table_6(struct parser *parser, struct op_cursor *from, uint32_t instance)
{
	struct op_trace_file *file = parser->file;
	struct op_trace_extent extent = { .instance = instance, .page_size = file->page_size };

	if (!skip_label(from, "flyrecord"))
		op_cursor_fail(from);
	for (; extent.cpu < file->cpus && !from->failed; extent.cpu++)
		if (add_extent(parser, from, extent))
			return -1;
	if (parser->has_clock) {
		struct op_cursor rest = *from;
		const char *clock =
			op_trace_as_text(&parser->text, op_trace_counted(parser->file, &rest, 8));

		file->instances.at[instance].in_ticks = counts_ticks(file, clock);
	}
	return 0;
}

static int read_buffer_7(struct parser *parser, struct op_cursor *from)
{
	struct op_trace_file *file = parser->file;
	struct op_cursor section = from_offset(parser, number(parser, from, 8));
	struct op_trace_extent extent = { 0 };

	if (add_instance(parser, op_cursor_string(from), &extent.instance))
		return -1;
	file->instances.at[extent.instance].in_ticks = counts_ticks(file, op_cursor_string(from));
	extent.page_size = (uint32_t)number(parser, from, 4);
	if (number(parser, &section, 2) != OP_OPTION_BUFFER || !is_page_size(extent.page_size))
		op_cursor_fail(from);
	extent.compressed = number(parser, &section, 2) & SECTION_IS_COMPRESSED;
	for (uint64_t left = number(parser, from, 4); left && !from->failed; left--) {
		extent.cpu = (uint32_t)number(parser, from, 4);
		if (add_extent(parser, from, extent))
			return -1;
	}
	parser->parts_read |= !from->failed << OP_OPTION_BUFFER;
	return 0;
}

/* The contents of a section, which `room` may hold. The cursor has failed if it is damaged. */
static struct op_cursor open_section(struct parser *parser, uint64_t offset,
				     enum op_trace_option kind, struct op_buf *room)
{
	const struct op_cursor nothing = { .failed = true };
	struct op_cursor from = from_offset(parser, offset);
	bool expected = number(parser, &from, 2) == kind;
	bool compressed = number(parser, &from, 2) & SECTION_IS_COMPRESSED;

	number(parser, &from, 4); /* its description */
	struct op_cursor body = op_trace_counted(parser->file, &from, 8);

	if (!expected || !compressed)
		return expected ? body : nothing;
	uint64_t packed = number(parser, &body, 4), size = number(parser, &body, 4);

	if (size > OP_TRACE_MAX_SECTION - parser->unpacked || !op_buf_reserve(room, size + 1) ||
	    !op_trace_unpack(parser->file, op_cursor_part(&body, packed), room->data, size))
		return nothing;
	parser->unpacked += size;
	return op_cursor_over(room->data, size);
}

static int read_section(struct parser *parser, enum op_trace_option part, uint64_t offset)
{
	op_auto_buf struct op_buf room = { 0 };

	if (parser->parts_read >> part & 1)
		return 0;
	parser->parts_read |= 1U << part;
	struct op_cursor from = open_section(parser, offset, part, &room);

	if (op_trace_read_part(parser->file, part, &from))
		return op_fail_memory(parser->error);
	if (from.failed && part == OP_OPTION_HEADERS)
		return broken(parser, op_trace_part_name(part));
	if (from.failed)
		op_trace_damage(parser->file, "its %s are cut or damaged",
				op_trace_part_name(part));
	return 0;
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static int read_option(struct parser *parser, enum op_trace_option option, struct op_cursor from)
{
	struct op_trace_file *file = parser->file;
	const char *text = op_trace_as_text(&parser->text, from);
	int result = 0;

	if (option == OP_OPTION_DATE || option == OP_OPTION_OFFSET) {
		file->time_offset +=
			strtoull(text, NULL, 0) * (option == OP_OPTION_DATE ? 1000 : 1);
	} else if (option == OP_OPTION_CPU_STATISTICS) {
		file->unmarked_losses += number_after(text, "\ndropped events:") +
					 number_after(text, "\ncommit overrun:");
		file->overwritten += number_after(text, "\noverrun:");
	} else if (option == OP_OPTION_CLOCK) {
		parser->has_clock = true;
	} else if (option == OP_OPTION_TSC_TO_NANOSECONDS) {
		file->multiplier = (uint32_t)number(parser, &from, 4);
		file->shift = number(parser, &from, 4) % 64;
	} else if (option == OP_OPTION_TIME_SHIFT) {
		op_warn("note: the times are the guest's own, not shifted to its host's");
	} else if (!parser->version_7) {
		return 0;
	} else if (option == OP_OPTION_CPU_COUNT) {
		file->cpus = (uint32_t)number(parser, &from, 4);
	} else if (option == OP_OPTION_BUFFER) {
		result = read_buffer_7(parser, &from);
	} else if (option == OP_OPTION_TEXT_BUFFER) {
		parser->has_text = true;
	} else if (option >= OP_OPTION_HEADERS && option <= OP_OPTION_TASKS) {
		result = read_section(parser, option, number(parser, &from, 8));
	}
	if (from.failed)
		op_trace_damage(file, "an option of the kind %d is damaged", option);
	return result;
}

static int refuse_text(struct parser *parser)
{
	return op_fail(parser->error, ENOTSUP,
		       "%s holds a latency tracer's text and no events; trace-cmd report prints it",
		       parser->file->path);
}

static int read_instance_6(struct parser *parser, struct op_cursor option)
{
	struct op_cursor table = from_offset(parser, number(parser, &option, 8));
	const char *name = op_cursor_string(&option);
	uint32_t instance;

	if (add_instance(parser, name, &instance) || read_table_6(parser, &table, instance))
		return -1;
	if (table.failed)
		op_trace_damage(parser->file, "the instance \"%s\" is cut off or damaged", name);
	return 0;
}

static int read_version_6(struct parser *parser, struct op_cursor *from)
{
	for (enum op_trace_option part = OP_OPTION_HEADERS; part <= OP_OPTION_TASKS; part++) {
		if (op_trace_read_part(parser->file, part, from))
			return op_fail_memory(parser->error);
		if (from->failed)
			return broken(parser, op_trace_part_name(part));
	}
	parser->file->cpus = (uint32_t)number(parser, from, 4);
	bool has_options = skip_label(from, "options  ");
	struct op_cursor options = *from;

	for (enum op_trace_option option; has_options && (option = number(parser, from, 2));)
		if (read_option(parser, option, op_trace_counted(parser->file, from, 4)))
			return -1;
	if (skip_label(from, "latency  "))
		return refuse_text(parser);
	if (read_table_6(parser, from, 0))
		return -1;
	if (from->failed)
		return broken(parser, "table of CPUs");
	/* How to read an instance depends on options that may come after it. */
	for (enum op_trace_option option; has_options && (option = number(parser, &options, 2));) {
		struct op_cursor body = op_trace_counted(parser->file, &options, 4);

		if (option == OP_OPTION_BUFFER && read_instance_6(parser, body))
			return -1;
	}
	return 0;
}

/* Moves *offset to the next section of options, or to 0 after the last. */
static int read_options_7(struct parser *parser, uint64_t *offset, bool *whole)
{
	op_auto_buf struct op_buf room = { 0 };
	struct op_cursor from = open_section(parser, *offset, OP_OPTION_DONE, &room);

	for (;;) {
		enum op_trace_option option = number(parser, &from, 2);
		struct op_cursor body = op_trace_counted(parser->file, &from, 4);

		if (option == OP_OPTION_DONE || from.failed) {
			*offset = number(parser, &body, 8);
			*whole = !body.failed;
			return 0;
		}
		if (read_option(parser, option, body))
			return -1;
	}
}

static int read_version_7(struct parser *parser, struct op_cursor *from)
{
	struct op_trace_file *file = parser->file;
	const char *packer = op_cursor_string(from);
	op_auto_map struct op_map seen = { 0 };
	bool whole = false;

	op_cursor_string(from); /* its version */
	uint64_t offset = number(parser, from, 8);

	if (from->failed)
		return broken(parser, "header");
	if (!strcmp(packer, "zstd"))
		file->compression = OP_TRACE_ZSTD;
	else if (!strcmp(packer, "zlib"))
		file->compression = OP_TRACE_ZLIB;
	else if (strcmp(packer, "none") != 0)
		return op_fail(parser->error, ENOTSUP,
			       "%s is compressed with \"%.40s\"; zstd and zlib can be read",
			       file->path, packer);
	while (offset && seen.len < MAX_OPTION_SECTIONS && !op_map_find(&seen, offset)) {
		if (!op_map_put(&seen, offset))
			return op_fail_memory(parser->error);
		if (read_options_7(parser, &offset, &whole))
			return -1;
	}
	bool has_buffer = parser->parts_read >> OP_OPTION_BUFFER & 1;

	if (parser->has_text && !file->extents.len)
		return refuse_text(parser);
	if (!has_buffer && (offset || !whole || file->damages))
		return broken(parser, "table of CPUs (version 7 has it at the end)");
	if (offset || !whole)
		op_trace_damage(file,
				"its options are cut or damaged, so instances may be missing");
	else if (!has_buffer)
		op_warn("note: %s lists no buffer: nothing was traced, or it was left unfinished",
			file->path);
	return 0;
}

static int parse(struct parser *parser)
{
	static const char magic[10] = "\x17\x08\x44tracing";
	struct op_trace_file *file = parser->file;
	struct op_cursor from = parser->whole;
	const uint8_t *start = op_cursor_take(&from, sizeof(magic));
	uint32_t top;

	if (!start || memcmp(start, magic, sizeof(magic)) != 0)
		return op_fail(parser->error, EINVAL, "%s is not a trace.dat file", file->path);
	const char *version = op_cursor_string(&from);

	file->big_endian = op_cursor_le(&from, 1);
	file->long_size = (uint32_t)op_cursor_le(&from, 1);
	file->page_size = (uint32_t)number(parser, &from, 4);
	parser->version_7 = !strcmp(version, "7");
	if (!from.failed && !parser->version_7 && strcmp(version, "6") != 0)
		return op_fail(parser->error, ENOTSUP,
			       "%s has the version \"%.20s\"; 6 and 7 can be read", file->path,
			       version);
	if (!is_page_size(file->page_size) || (file->long_size != 4 && file->long_size != 8))
		return broken(parser, "header");
	if (add_instance(parser, "", &top) ||
	    (parser->version_7 ? read_version_7 : read_version_6)(parser, &from))
		return -1;
	return parser->text.failed ? op_fail_memory(parser->error) : 0;
}

int op_trace_open(struct op_trace_file *file, const char *path, struct op_error *error)
{
	struct stat status;
	int fd = op_open_regular(AT_FDCWD, path, 0, &status);

	if (fd >= 0)
		return op_trace_adopt(file, fd, path, error);
	*file = (struct op_trace_file){ .fd = -1, .path = path };
	return errno == EINVAL ? op_fail(error, EINVAL, "%s is not a regular file", path)
			       : op_fail_errno(error, "cannot open %s", path);
}

int op_trace_adopt(struct op_trace_file *file, int fd, const char *path, struct op_error *error)
{
	struct stat status;

	*file = (struct op_trace_file){ .fd = fd, .path = path };
	if (fstat(fd, &status))
		return op_fail_errno(error, "cannot read %s", path);
	file->size = (uint64_t)status.st_size;
	if (!file->size)
		return op_fail(error, EINVAL, "%s is empty", path);
	/* Only the descriptions are read through this, so it does not fill with events. */
	void *bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, file->fd, 0);

	if (bytes == MAP_FAILED)
		return op_fail_errno(error, "cannot read %s", path);
	struct parser parser = { file, error, .whole = op_cursor_over(bytes, file->size) };
	int result = parse(&parser);

	op_buf_free(&parser.text);
	munmap(bytes, file->size);
	return result;
}

void op_trace_close(struct op_trace_file *file)
{
	op_close(&file->fd);
	op_vec_free(&file->instances);
	op_vec_free(&file->extents);
	op_trace_types_free(&file->types);
	op_trace_names_free(&file->names);
	op_buf_free(&file->printk_formats);
	op_pool_free(&file->texts);
}
