// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/import/import.h"

#include <stdarg.h>

enum {
	/* A segment's definitions stay in memory until it ends. */
	SEGMENT_DEFINITIONS = 1 << 21,
	MAGIC_SIZE = 8,
};

#define UNPACK(tool) "is compressed. Unpack it first: " tool " <FILE | opimport -"
#define UTF_16 "is UTF-16 text. Convert it first: iconv -f UTF-16 -t UTF-8 FILE | opimport -"

static const struct {
	const char *magic, *refusal;
} strangers[] = {
	{ "2ELIFREP",
	  "is a perf.data file of a big-endian machine, which cannot be imported. "
	  "Import its folded stacks: perf script | stackcollapse-perf.pl | opimport -" },
	{ "PERFFILE", "is a perf.data file from before Linux 3.4, which cannot be imported. Import "
		      "its folded stacks: perf script | stackcollapse-perf.pl | opimport -" },
	{ "DAE\n", "is a sample file of OProfile. Reports read its session in place; one from "
		   "another architecture needs --abi and --output first." },
	{ "\x89OPRISM\n", "is a segment already. Copy it into a session's directory." },
	{ "\x1f\x8b", UNPACK("gzip -d") },
	{ "\x28\xb5\x2f\xfd", UNPACK("zstd -d") },
	{ "\xfd\x37zXZ", UNPACK("xz -d") },
	{ "\xff\xfe", UTF_16 },
	{ "\xfe\xff", UTF_16 },
};

static bool begins_with(const struct op_input *input, const char *magic)
{
	return input->rest.left >= strlen(magic) && !memcmp(input->rest.at, magic, strlen(magic));
}

op_import_fn *op_import_choose(struct op_input *input, struct op_error *error)
{
	if (S_ISDIR(input->status.st_mode)) {
		op_error_set(error, EISDIR,
			     "%s is a directory. If perf record --threads made it, join its files "
			     "first: perf inject -b -i DIRECTORY | opimport -",
			     input->name);
		return NULL;
	}
	if (op_input_fill(input, MAGIC_SIZE, error))
		return NULL;
	if (!input->rest.left) {
		op_error_set(error, ENODATA, "%s is empty. Name a perf.data file or folded stacks.",
			     input->name);
		return NULL;
	}
	for (size_t i = 0; i < OP_COUNT(strangers); i++) {
		if (begins_with(input, strangers[i].magic)) {
			op_error_set(error, EINVAL, "%s %s", input->name, strangers[i].refusal);
			return NULL;
		}
	}
	return begins_with(input, "PERFILE2") ? op_import_perf_data : op_import_folded;
}

void op_import_note(struct op_import *import, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (op_list_has(&import->notes, text))
		return;
	op_warn("note: %s", text);
	import->notes_failed |= op_list_add(&import->notes, text) != 0;
}

static int end_segment(struct op_import *import, enum op_segment_end end, struct op_error *error)
{
	if (op_writer_finish(import->writer, end, NULL, error))
		return -1;
	const struct op_writer_totals *totals = op_writer_totals(import->writer);

	import->samples = op_add_saturated(import->samples, totals->samples);
	for (enum op_loss cause = 0; op_loss_is_fault(cause); cause++)
		import->lost = op_add_saturated(import->lost, totals->losses[cause]);
	op_writer_free(import->writer);
	import->writer = NULL;
	return 0;
}

int op_import_next_segment(struct op_import *import, const struct op_recording *recording,
			   bool binned, struct op_error *error)
{
	if (import->writer && end_segment(import, OP_END_CONTINUED, error))
		return -1;
	import->writer = op_writer_open(import->dir, &import->access, binned, recording, error);
	return import->writer ? 0 : -1;
}

bool op_import_needs_segment(const struct op_import *import)
{
	uint64_t definitions = 0;

	if (!import->writer)
		return true;
	const struct op_catalog *catalog = op_writer_catalog(import->writer);

	for (int kind = 0; kind < OP_KINDS; kind++)
		definitions += op_catalog_count(catalog, kind);
	return definitions >= SEGMENT_DEFINITIONS;
}

int op_import_finish(struct op_import *import, struct op_error *error)
{
	if (!import->writer)
		return op_fail(error, ENODATA,
			       "%s holds no samples. Record for longer, or at a higher rate.",
			       import->input->name);
	op_vec_each(text, &import->notes)
		import->notes_failed |= !op_catalog_add(op_writer_catalog(import->writer), OP_NOTE,
							&(struct op_note){ *text });
	return import->notes_failed ? op_fail_memory(error)
				    : end_segment(import, OP_END_FINISHED, error);
}

void op_import_free(struct op_import *import)
{
	op_writer_free(import->writer);
	import->writer = NULL;
	op_list_free(&import->notes);
}
