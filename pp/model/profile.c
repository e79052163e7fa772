// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/profile.h"

#include <inttypes.h>

#include "libop/base/progress.h"
#include "pp/model/classes.h"
#include "pp/model/ends.h"
#include "pp/model/inclusive.h"
#include "pp/model/jit.h"
#include "pp/model/rows.h"
#include "pp/model/select.h"
#include "pp/model/sessions.h"
#include "pp/model/stacks.h"
#include "pp/model/symbolize.h"
#include "pp/model/waits.h"
#include "pp/model/window.h"

/* Sums samples by place while they are read, so memory does not grow with a recording's length. */
struct binner {
	struct pp_profile *profile;
	bool keep_offsets;
	struct op_pool places; /* a place's ID is the number of its entry */
	struct pp_jit jit;
	struct pp_tracer tracer;
	struct pp_window window;
};

static void binner_free(struct binner *binner)
{
	binner->profile->reader.context = NULL;
	op_pool_free(&binner->places);
	pp_jit_free(&binner->jit);
	pp_tracer_free(&binner->tracer);
	pp_window_free(&binner->window);
}

/* An arc gets an entry for its callee, but adds no sample to it. */
static int bin(struct binner *binner, const struct op_sample *sample, bool arc,
	       struct op_error *error)
{
	__auto_type entries = &binner->profile->entries;
	struct pp_tally tally = pp_tally_of(sample->count, sample->weight);
	struct op_place place = sample->place;
	int disputed = binner->jit.levels
			       ? pp_jit_locate(&binner->jit, &binner->profile->reader.catalog,
					       sample, &place.image, &place.offset)
			       : 0;

	if (disputed < 0)
		return op_fail_memory(error);
	uint64_t offset = place.offset;

	place.stack = 0;
	if (!binner->keep_offsets)
		place.offset = 0;
	/* A byte more keeps disputed samples in entries of their own. */
	struct {
		struct op_place place;
		char more;
	} key = { place, 0 };
	uint32_t id = op_pool_add(&binner->places, &key, sizeof(place) + (size_t)disputed);

	if (!id ||
	    (id > entries->len &&
	     op_vec_push(entries, ((struct pp_entry){
					  .place = place, .number = id, .disputed = disputed }))))
		return op_fail_memory(error);
	if (arc)
		return pp_tracer_add_arc(&binner->tracer, sample, id, error);
	struct pp_entry *entry = &entries->at[id - 1];
	uint64_t end = OP_MAX(sample->time, binner->profile->reader.slice_end);

	pp_tally_add(&entry->tally, &tally);
	if (sample->time)
		entry->first_time = OP_MIN(entry->first_time ?: UINT64_MAX, sample->time);
	entry->last_time = OP_MAX(entry->last_time, end);
	return pp_tracer_add(&binner->tracer, sample, id, offset, end, error);
}

static int bin_wait(struct binner *binner, const struct op_sample *wait, struct op_error *error)
{
	const struct op_reader *reader = &binner->profile->reader;

	for (uint64_t done = 0; done < wait->count;) {
		uint64_t edge = pp_window_next_edge(&binner->window, pp_wait_time(wait, done));
		struct op_sample piece = pp_wait_piece(wait, done, edge);

		if (pp_window_admits(&binner->window, reader, &piece) &&
		    bin(binner, &piece, false, error))
			return -1;
		done += piece.count;
	}
	return 0;
}

static int bin_sample(void *context, uint32_t recording, const struct op_sample *sample,
		      struct op_error *error)
{
	struct binner *binner = context;

	(void)recording;
	if (binner->window.spans.len && pp_is_wait(sample, binner->profile->reader.slice_end))
		return bin_wait(binner, sample, error);
	if (!sample->count || !pp_window_admits(&binner->window, &binner->profile->reader, sample))
		return 0;
	return bin(binner, sample, false, error);
}

static int bin_arc(void *context, uint32_t recording, const struct op_sample *arc,
		   struct op_error *error)
{
	struct binner *binner = context;

	(void)recording;
	if (!arc->count || binner->window.spans.len)
		return 0;
	binner->profile->has_arcs = true;
	return bin(binner, arc, true, error);
}

static int read_sessions(struct binner *binner, const struct pp_request *request,
			 struct op_error *error)
{
	struct op_legacy_hooks hooks = { .visit_arc = request->takes_arcs ? bin_arc : NULL };
	struct pp_profile *profile = binner->profile;

	pp_window_free(&binner->window);
	if (pp_window_begin(&binner->window, &request->spec))
		return op_fail_memory(error);
	binner->window.has_code = binner->jit.images.len;
	op_vec_each(path, &profile->sessions)
		if (pp_session_read(&profile->reader, &binner->window, &hooks, *path, error))
			return -1;
	if (!binner->window.start &&
	    pp_sessions_check(&profile->reader, request->session_dir, &profile->sessions, error))
		return -1;
	/* The losses are those of the spans, and must be set against the samples of the same. */
	if (binner->window.start)
		profile->reader.samples = binner->window.admitted;
	return pp_window_check(&binner->window, error);
}

/* A name may be stored long after its samples, so these are read again once all are known. */
static int read_with_jit(struct binner *binner, const struct pp_request *request,
			 struct op_error *error)
{
	struct op_reader *reader = &binner->profile->reader;

	if (pp_jit_index(&binner->jit, &reader->catalog))
		return op_fail_memory(error);
	*reader = (struct op_reader){ reader->visit, reader->context, .catalog = reader->catalog };
	binner->profile->entries.len = 0;
	op_pool_free(&binner->places);
	pp_tracer_restart(&binner->tracer);
	op_warn_mute(true);
	int result = read_sessions(binner, request, error);

	op_warn_mute(false);
	return result;
}

static int read_entries(struct pp_profile *profile, const struct pp_request *request,
			struct op_error *error)
{
	OP_GUARD(binner_free)
	struct binner binner = { profile, .keep_offsets = request->depth > PP_DEPTH_IMAGES };
	struct op_catalog *catalog = &profile->reader.catalog;

	binner.tracer = (struct pp_tracer){ &profile->traces, catalog, &binner.jit,
					    request->stacks != PP_STACKS_UNUSED,
					    .keeps_times = request->needs_times };
	profile->reader.visit = bin_sample;
	profile->reader.context = &binner;
	int result =
		pp_sessions_choose(request->session_dir, &request->spec, &profile->sessions, error)
			?: read_sessions(&binner, request, error);

	result = result ?: op_code_search_run(&binner.window.code, catalog, error);
	if (!result && op_catalog_count(catalog, OP_JIT_CODE))
		result = read_with_jit(&binner, request, error);
	profile->numbers = (uint32_t)profile->entries.len;
	profile->separate = request->separate;
	for (uint32_t id = op_catalog_count(catalog, OP_RECORDING); id; id--) {
		profile->recording = op_catalog_recording(catalog, id);
		if (!request->forgets_separation)
			profile->separate |= (unsigned)profile->recording->separate;
	}
	return result;
}

static int name_image(struct pp_profile *profile, struct pp_image *image)
{
	const struct op_image *stored = image->stored;
	op_auto_buf struct op_buf label = { 0 };

	if (stored->kind != OP_IMAGE_VDSO && stored->kind != OP_IMAGE_ANONYMOUS &&
	    stored->kind != OP_IMAGE_JIT) {
		image->name = op_pool_string(&profile->strings, stored->path);
		image->short_name = image->name ? op_base_name(image->name) : NULL;
		return image->name ? 0 : -1;
	}
	op_buf_printf(&label, "%s (tgid:%" PRIu64, stored->path, stored->pid);
	if (stored->kind != OP_IMAGE_JIT)
		op_buf_printf(&label, " range:0x%" PRIx64 "-0x%" PRIx64, stored->start,
			      stored->end);
	op_buf_printf(&label, ")");
	image->name = image->short_name = op_pool_string(&profile->strings, op_buf_text(&label));
	return image->name && !label.failed ? 0 : -1;
}

static int list_images(struct pp_profile *profile, struct op_error *error)
{
	const struct op_catalog *catalog = &profile->reader.catalog;
	uint32_t count = op_catalog_count(catalog, OP_IMAGE);

	if (!op_vec_extend(&profile->images, (size_t)count + 1))
		return op_fail_memory(error);
	for (uint32_t id = 1; id <= count; id++) {
		struct pp_image *image = &profile->images.at[id];

		image->id = id;
		image->stored = op_catalog_image(catalog, id);
		if (name_image(profile, image))
			return op_fail_memory(error);
	}
	return 0;
}

static int resolve(struct pp_profile *profile, const struct pp_request *request,
		   struct op_error *error)
{
	struct pp_request fitted = *request;

	/* An arc does not tell how many samples passed through the inlined calls at its ends. */
	if ((!profile->ends.stacks && request->inlines_need_stacks) ||
	    (profile->has_arcs && request->stacks == PP_STACKS_FUNCTIONS))
		fitted.depth = OP_MIN(request->depth, PP_DEPTH_LINES);
	if (request->stacks == PP_STACKS_UNUSED ||
	    (request->stacks == PP_STACKS_ADDRESSES && !profile->ends.stacks && !profile->has_arcs))
		return pp_symbolize(profile, &fitted, error);
	if (pp_stacks_begin(profile, error) || pp_symbolize(profile, &fitted, error))
		return -1;
	return pp_stacks_build(profile, request, error);
}

/* Returns -1 without memory. */
static int gather_all(struct pp_profile *profile, bool with_callers)
{
	if (pp_row_init(&profile->all, profile))
		return -1;
	op_vec_each(entry, &profile->entries)
		if ((!entry->symbol || entry->symbol->wanted) &&
		    (entry->tally.count || with_callers) && pp_row_add(&profile->all, entry))
			return -1;
	return with_callers ? pp_inclusive_begin(profile) : 0;
}

int pp_profile_load(struct pp_profile *profile, const struct pp_request *request,
		    struct op_error *error)
{
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Reading the profile");
	if (read_entries(profile, request, error) || list_images(profile, error) ||
	    pp_select(profile, request, error) || pp_classify(profile, request, error))
		return -1;
	if (pp_traces_link(profile) || pp_ends_judge(profile, request))
		return op_fail_memory(error);
	if (request->stacks == PP_STACKS_UNUSED)
		pp_traces_free(&profile->traces);
	if (request->depth > PP_DEPTH_IMAGES && resolve(profile, request, error))
		return -1;
	if (gather_all(profile, profile->stacks && request->stacks == PP_STACKS_ADDRESSES))
		return op_fail_memory(error);
	return 0;
}

const struct pp_entry **pp_entries_by_number(const struct pp_profile *profile)
{
	const struct pp_entry **numbered = calloc((size_t)profile->numbers + 1, sizeof(*numbered));

	for (size_t i = 0; numbered && i < profile->entries.len; i++)
		numbered[profile->entries.at[i].number] = &profile->entries.at[i];
	return numbered;
}

void pp_profile_free(struct pp_profile *profile)
{
	pp_stacks_free(profile->stacks);
	pp_traces_free(&profile->traces);
	for (size_t i = 0; i < OP_COUNT(profile->ends.cuts); i++)
		op_map_free(&profile->ends.cuts[i].images);
	pp_row_free(&profile->all);
	op_vec_free(&profile->classes);
	op_vec_free(&profile->entries);
	op_vec_each(block, &profile->blocks)
		free(*block);
	op_vec_free(&profile->blocks);
	op_sources_free(&profile->sources);
	op_vec_each(image, &profile->images)
		op_symtab_free(&image->recorded_names);
	op_vec_free(&profile->images);
	op_pool_free(&profile->strings);
	op_reader_free(&profile->reader);
	op_list_free(&profile->sessions);
}

void pp_request_free(struct pp_request *request)
{
	free(request->session_dir);
	pp_spec_free(&request->spec);
	op_search_free(&request->search);
	op_list_free(&request->include_symbols);
	op_list_free(&request->exclude_symbols);
}
