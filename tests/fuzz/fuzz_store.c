// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A segment, read as it is, and then with its sizes, totals and checksums put right, so that
 * changes reach the definitions and the rows. That copy goes on through the model to every view.
 */
#include <zlib.h>

#include "libop/store/code_search.h"
#include "pp/export/export.h"
#include "pp/view/missing.h"
#include "pp/view/notices.h"
#include "pp/view/stack_notices.h"
#include "pp/view/view.h"
#include "tests/fuzz/surroundings.h"

#define CHUNK_MAGIC "\xc7OPc"

enum {
	MAGIC_SIZE = 4,
	/* The script has a record for each sample, so its length does not follow the file's. */
	MAX_SCRIPT_SAMPLES = 2000,
};

static char session_dir[] = "/tmp/oprism-fuzz-XXXXXX";
static char session[64], segment[96];

static void remove_session(void)
{
	unlink(segment);
	rmdir(session);
	*strrchr(session, '/') = '\0';
	rmdir(session);
	rmdir(session_dir);
}

static void make_session(void)
{
	FUZZ_CHECK(mkdtemp(session_dir));
	snprintf(session, sizeof(session), "%s/samples/current", session_dir);
	snprintf(segment, sizeof(segment), "%s/input" OP_SEGMENT_SUFFIX, session);
	FUZZ_CHECK(!op_make_dirs(session, 0700) && !atexit(remove_session));
}

static int count_sample(void *total, uint32_t recording, const struct op_sample *sample,
			struct op_error *error)
{
	(void)recording, (void)error;
	*(uint64_t *)total = op_add_saturated(*(uint64_t *)total, sample->count);
	return 0;
}

static void read_as_it_is(const uint8_t *data, size_t size)
{
	uint64_t total = 0;
	OP_GUARD(op_reader_free) struct op_reader reader = { count_sample, .context = &total };
	op_auto_close int fd = fuzz_file(data, size);
	struct op_error error;

	FUZZ_CHECK(!op_reader_read_segment(&reader, fuzz_path(fd), &error) ||
		   error.code == ENOTSUP);
	FUZZ_CHECK(reader.samples == total);
	op_reader_read_images(&reader, op_take_fd(&fd), &error);
}

static uint64_t samples_in(struct op_cursor payload)
{
	struct op_samples rows = { 0 };
	uint64_t total = 0;

	if (!op_samples_decode(payload, 0, &rows))
		op_vec_each(row, &rows)
			total = op_add_saturated(total, row->count);
	op_vec_free(&rows);
	return total;
}

/* `in` follows the magic. Packed bytes stay packed, so that they are fuzzed too. */
static void mend_chunk(struct op_buf *out, struct op_cursor in)
{
	size_t start = out->len;
	uint16_t type = op_cursor_u16(&in), flags = op_cursor_u16(&in);
	uint32_t sequence = op_cursor_u32(&in);

	op_cursor_u32(&in);
	uint32_t size = op_cursor_u32(&in);

	op_cursor_u32(&in);
	const uint8_t *times = op_cursor_take(&in, 2 * sizeof(uint64_t));
	uint64_t samples = op_cursor_u64(&in);
	bool packed = flags & OP_CHUNK_ZSTD;

	op_cursor_u32(&in);
	if (in.failed)
		return;
	op_buf_put(out, CHUNK_MAGIC, MAGIC_SIZE);
	op_buf_le(out, type, 2);
	op_buf_le(out, flags, 2);
	op_buf_le(out, sequence, 4);
	op_buf_le(out, in.left, 4);
	op_buf_le(out, packed ? size : in.left, 4);
	op_buf_le(out, crc32_z(0, in.at, in.left), 4);
	op_buf_put(out, times, 2 * sizeof(uint64_t));
	op_buf_le(out, type == OP_CHUNK_SAMPLES && !packed ? samples_in(in) : samples, 8);
	FUZZ_CHECK(!out->failed);
	op_buf_le(out, crc32_z(0, out->data + start, out->len - start), 4);
	op_buf_put(out, in.at, in.left);
}

/* A chunk reaches from its magic to the next. */
static void store_mended(const uint8_t *data, size_t size)
{
	const uint8_t *end = data + size, *next = memmem(data, size, CHUNK_MAGIC, MAGIC_SIZE);
	op_auto_close int fd = open(segment, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	op_auto_buf struct op_buf out = { 0 };

	op_segment_header_encode(&out);
	while (next) {
		const uint8_t *at = next + MAGIC_SIZE;

		next = memmem(at, (size_t)(end - at), CHUNK_MAGIC, MAGIC_SIZE);
		mend_chunk(&out, op_cursor_over(at, (size_t)((next ?: end) - at)));
	}
	FUZZ_CHECK(!op_write_all(fd, out.data, out.len) && !ftruncate(fd, (off_t)out.len));
}

struct searcher {
	struct op_reader reader;
	struct op_code_search search;
};

/* Takes the segment for one outside a range, and its own samples for those of the range. */
static int want_sample(void *context, uint32_t recording, const struct op_sample *sample,
		       struct op_error *error)
{
	struct searcher *searcher = context;

	(void)recording, (void)error;
	op_code_search_want(&searcher->search, &searcher->reader.catalog, sample);
	return 0;
}

static void search_index(void)
{
	OP_GUARD(op_survey_free) struct op_survey survey = { 0 };
	struct searcher searcher = { .reader = { want_sample, .context = &searcher } };
	struct op_error error;

	FUZZ_CHECK(!op_survey_session(&survey, &searcher.reader, session, &error) &&
		   !op_reader_read_session(&searcher.reader, session, &error));
	op_code_search_offer(&searcher.search, &survey, &(struct op_spans){ 0 });
	FUZZ_CHECK(!op_code_search_run(&searcher.search, &searcher.reader.catalog, &error));
	op_code_search_free(&searcher.search);
	op_reader_free(&searcher.reader);
}

static void print_flat(struct pp_view *view, struct op_error *error)
{
	pp_print_preamble(view, "");
	pp_print_summary(view, error);
}

static void print_symbols(struct pp_view *view, struct op_error *error)
{
	view->details = view->locations = view->addresses = view->accumulated = true;
	view->confidence = true;
	pp_print_symbols(view, error);
}

static void print_graph(struct pp_view *view, struct op_error *error)
{
	pp_print_call_graph(view, error);
	if (view->profile->ends.stacks)
		pp_print_children(view, error);
}

static void print_paths(struct pp_view *view, struct op_error *error)
{
	struct pp_export export = { view->profile, .out = view->out };

	if (view->profile->ends.stacks) {
		pp_print_tree(view, false, error);
		pp_print_tree(view, true, error);
	}
	pp_export_folded(&export, error);
	if (view->profile->reader.samples <= MAX_SCRIPT_SAMPLES)
		pp_export_script(&export, error);
}

static void report(struct pp_request request, void (*print)(struct pp_view *, struct op_error *))
{
	OP_GUARD(pp_profile_free) struct pp_profile profile = { 0 };
	struct pp_view view = { .profile = &profile, .out = fuzz_output() };
	struct op_error error;

	request.session_dir = strdup(session_dir);
	request.search.root = strdup(FUZZ_NO_ROOT);
	FUZZ_CHECK(request.session_dir && request.search.root && !op_search_begin(&request.search));
	int result = pp_profile_load(&profile, &request, &error);

	fuzz_keep_quiet(); /* loading restores the usual warnings */
	pp_state_losses(&profile.reader);
	pp_state_inputs(&profile);
	if (!result) {
		pp_state_columns(&profile);
		pp_state_waiting(&profile);
		pp_state_ends(&profile);
		pp_state_missing(&profile, &request.search, &error);
		print(&view, &error);
	}
	pp_request_free(&request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_keep_quiet();
	if (!*segment)
		make_session();
	read_as_it_is(data, size);
	store_mended(data, size);
	search_index();
	report((struct pp_request){ .depth = PP_DEPTH_IMAGES }, print_flat);
	report((struct pp_request){ .depth = PP_DEPTH_LINES }, print_symbols);
	report((struct pp_request){ .depth = PP_DEPTH_SYMBOLS, .stacks = PP_STACKS_FUNCTIONS },
	       print_graph);
	report((struct pp_request){ .merge = PP_MERGE_CPU | PP_MERGE_TID | PP_MERGE_TGID,
				    .depth = PP_DEPTH_INLINES,
				    .inlines_as_symbols = true,
				    .stacks = PP_STACKS_PATHS,
				    .needs_times = true },
	       print_paths);
	return 0;
}
