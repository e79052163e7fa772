// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/archive/samples.h"

#include <fts.h>
#include <string.h>

#include "libop/base/file.h"
#include "libop/store/writer.h"
#include "pp/archive/translator.h"
#include "pp/model/sessions.h"
#include "pp/model/window.h"

#define SAMPLES_DIR OP_SYSTEM_SESSION_DIR "/samples"

enum {
	DEFINITIONS_PER_SEGMENT = OP_MAX_DEFINITIONS / 4
};

/* One session on its way. */
struct copier {
	struct pp_target *target;
	const char *path;
	const struct op_pool *selected;
	char to[sizeof(SAMPLES_DIR) + 32]; /* it gets its name only once it is whole */
	struct op_access access;

	struct op_reader reader;
	struct pp_window window;
	struct pp_translator into_profile, into_writer;
	struct op_writer *writer;
	uint32_t recording;
	uint64_t slice_end;

	bool in_legacy_files, has_legacy_files, has_any;
	const char *legacy_file; /* until it has been copied */
};

static void copier_free(struct copier *copier)
{
	op_writer_free(copier->writer);
	pp_translator_free(&copier->into_profile);
	pp_translator_free(&copier->into_writer);
	pp_window_free(&copier->window);
	op_reader_free(&copier->reader);
}

/* All that a specification looks at. Generated code gets its images only in a report. */
static struct op_place key_of(const struct op_catalog *catalog, struct op_place place)
{
	uint64_t kind = op_catalog_image(catalog, place.image)->kind;

	place.offset = place.stack = 0;
	if (kind == OP_IMAGE_ANONYMOUS || kind == OP_IMAGE_JIT)
		place.image = 0;
	return place;
}

static int end_segment(struct copier *copier, enum op_segment_end end, struct op_error *error)
{
	if (!copier->writer)
		return 0;
	pp_translate_names(&copier->into_writer);
	if (copier->into_writer.failed)
		return op_fail_memory(error);
	if (op_writer_finish(copier->writer, end, NULL, error))
		return -1;
	copier->target->files++;
	copier->target->bytes += op_writer_totals(copier->writer)->bytes;
	op_writer_free(copier->writer);
	copier->writer = NULL;
	pp_translator_free(&copier->into_writer);
	return 0;
}

static int begin_segment(struct copier *copier, uint32_t recording, struct op_error *error)
{
	const struct op_catalog *catalog = &copier->reader.catalog;
	struct op_recording described = { 0 };

	if (recording)
		described = *op_catalog_recording(catalog, recording);
	/* Offsets in time count from the session's first recording, even if that is left out. */
	if (recording && !copier->writer)
		described.start_time = op_catalog_recording(catalog, 1)->start_time;
	if (end_segment(copier, recording == copier->recording ? OP_END_CONTINUED : OP_END_FINISHED,
			error))
		return -1;
	op_auto_close int dir = pp_target_open_dir(copier->target, copier->to, error);

	if (dir >= 0)
		copier->writer = op_writer_open(dir, &copier->access, true, &described, error);
	if (!copier->writer)
		return -1;
	copier->recording = recording;
	copier->into_writer =
		(struct pp_translator){ catalog, .to = op_writer_catalog(copier->writer) };
	pp_translate_events(&copier->into_writer);
	return 0;
}

static int write_sample(struct copier *copier, uint32_t recording, struct op_sample sample,
			struct op_error *error)
{
	uint64_t slice_end = copier->reader.slice_end;

	if ((!copier->writer || recording != copier->recording ||
	     op_writer_totals(copier->writer)->definitions > DEFINITIONS_PER_SEGMENT) &&
	    begin_segment(copier, recording, error))
		return -1;
	sample.place = pp_translate_place(&copier->into_writer, sample.place);
	if (copier->into_writer.failed)
		return op_fail_memory(error);
	if (!slice_end && sample.time)
		return op_writer_add_timed(copier->writer, &sample, error);
	/* The writer takes a slice's extent from the times of its rows. */
	if (slice_end == copier->slice_end)
		sample.time = slice_end;
	else if (op_writer_flush(copier->writer, error))
		return -1;
	copier->slice_end = slice_end;
	return op_writer_add(copier->writer, &sample, error);
}

static int copy_file(struct copier *copier, const char *below, struct op_error *error)
{
	char from[2 * PATH_MAX], to[2 * PATH_MAX];

	snprintf(from, sizeof(from), "%s/%s", copier->path, below);
	snprintf(to, sizeof(to), "%s/%s", copier->to, below);
	int result = pp_target_copy(copier->target, from, to, error);

	if (!result)
		return op_fail(error, EEXIST, "cannot copy %s: its path is too long, or taken",
			       from);
	return result < 0 ? -1 : 0;
}

static int take_sample(void *context, uint32_t recording, const struct op_sample *sample,
		       struct op_error *error)
{
	struct copier *copier = context;
	struct op_place key = sample->place;

	if (!pp_window_admits(&copier->window, &copier->reader, sample))
		return 0;
	key.stack = 0;
	key = pp_translate_place(&copier->into_profile, key);
	if (copier->into_profile.failed)
		return op_fail_memory(error);
	key = key_of(copier->into_profile.to, key);
	if (!op_pool_find(copier->selected, &key, sizeof(key)))
		return 0;
	copier->has_any = true;
	if (!copier->in_legacy_files)
		return copier->target->path ? write_sample(copier, recording, *sample, error) : 0;
	const char *file = copier->legacy_file;

	copier->has_legacy_files = true;
	copier->legacy_file = NULL;
	return file ? copy_file(copier, file, error) : 0;
}

static void enter_legacy_file(void *context, const char *file)
{
	struct copier *copier = context;

	copier->in_legacy_files = true;
	copier->legacy_file = file;
}

/* OProfile's counts of losses, and the description of its machine that opimport needs. */
static int copy_legacy_extras(struct copier *copier, struct op_error *error)
{
	char path[PATH_MAX + 16], *roots[] = { path, NULL };
	struct stat status;
	int result = 0;

	snprintf(path, sizeof(path), "%s/stats", copier->path);
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	for (FTSENT *entry; tree && !result && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_F)
			result = copy_file(copier, entry->fts_path + strlen(copier->path) + 1,
					   error);
	if (tree)
		fts_close(tree);
	snprintf(path, sizeof(path), "%s/../../abi", copier->path);
	op_normalize_path(path);
	if (!result && !lstat(path, &status) && S_ISREG(status.st_mode))
		result = pp_target_copy(copier->target, path, OP_SYSTEM_SESSION_DIR "/abi", error);
	return result < 0 ? -1 : 0;
}

/* Lists the segments if that is all that is asked, and learns who may read them. */
static int survey_segments(struct copier *copier, struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };
	char path[PATH_MAX + NAME_MAX + 2];
	struct stat status;

	if (op_list_dir(AT_FDCWD, copier->path, &names))
		return op_fail_errno(error, "cannot read %s", copier->path);
	op_vec_each(name, &names) {
		snprintf(path, sizeof(path), "%s/%s", copier->path, *name);
		if (!op_ends_with(path, OP_SEGMENT_SUFFIX) || stat(path, &status))
			continue;
		copier->access.restricted |= !(status.st_mode & S_IROTH);
		if (!copier->target->path && pp_target_list(copier->target, path, error) < 0)
			return -1;
	}
	return 0;
}

static int finish_session(struct copier *copier, struct op_error *error)
{
	if (!copier->has_any)
		return 0;
	if (copier->has_legacy_files && copy_legacy_extras(copier, error))
		return -1;
	if (!copier->target->path)
		return 0;
	op_auto_close int samples = pp_target_open_dir(copier->target, SAMPLES_DIR, error);
	const char *name = op_base_name(copier->path);

	if (samples >= 0 && renameat(samples, op_base_name(copier->to), samples, name))
		return op_fail_errno(error, "cannot create %s" SAMPLES_DIR "/%s",
				     copier->target->path, name);
	return samples < 0 ? -1 : 0;
}

/* A name may lie in a later segment or another session. The first reading has found them all. */
static int learn_code(struct copier *copier)
{
	OP_GUARD(pp_translator_free)
	struct pp_translator translator = { copier->into_profile.to,
					    .to = &copier->reader.catalog };

	pp_translate_code(&translator);
	copier->window.has_code = true;
	return translator.failed ? -1 : 0;
}

static int copy_session(struct copier *copier, const struct pp_request *request,
			struct op_error *error)
{
	static const struct op_legacy_hooks hooks = { take_sample, enter_legacy_file };

	copier->reader = (struct op_reader){ take_sample, .context = copier };
	copier->into_profile.from = &copier->reader.catalog;
	snprintf(copier->to, sizeof(copier->to), SAMPLES_DIR "/.%016llx.tmp",
		 (unsigned long long)op_hash_seed());
	if (pp_window_begin(&copier->window, &request->spec) || learn_code(copier))
		return op_fail_memory(error);
	if (survey_segments(copier, error) ||
	    pp_window_read(&copier->window, &copier->reader, copier->path, error))
		return -1;
	for (enum op_loss cause = 0; copier->writer && cause < OP_LOSSES; cause++)
		if (copier->reader.losses[cause])
			op_writer_lose(copier->writer, cause, copier->reader.losses[cause], 0);
	if (end_segment(copier, OP_END_FINISHED, error))
		return -1;
	if (op_session_has_oprofile_data(AT_FDCWD, copier->path) &&
	    op_legacy_read_session(&copier->reader, &hooks, copier->path, error))
		return -1;
	return finish_session(copier, error);
}

int pp_archive_check_sessions(const struct pp_target *target, const struct pp_profile *profile,
			      struct op_error *error)
{
	op_auto_list struct op_list names = { 0 };
	struct stat status;

	if (!target->path)
		return 0;
	op_auto_close int samples = pp_target_open_dir(target, SAMPLES_DIR, error);

	if (samples < 0)
		return -1;
	op_vec_each(path, &profile->sessions) {
		const char *name = op_base_name(*path);

		if (op_list_has(&names, name))
			return op_fail(error, EEXIST,
				       "two of the sessions are named %s; archive them apart",
				       name);
		if (!fstatat(samples, name, &status, AT_SYMLINK_NOFOLLOW))
			return op_fail(error, EEXIST,
				       "%s has a session named %s already; remove that archive, or "
				       "choose another directory",
				       target->path, name);
		if (op_list_add(&names, name))
			return op_fail_memory(error);
	}
	return 0;
}

int pp_archive_sessions(struct pp_target *target, struct pp_profile *profile,
			const struct pp_request *request, struct op_error *error)
{
	OP_GUARD(op_pool_free) struct op_pool selected = { 0 };
	int result = 0;

	op_vec_each(trace, &profile->traces.all) {
		if (!trace->entry)
			continue;
		struct op_place key = key_of(&profile->reader.catalog, trace->entry->place);

		if (!op_pool_add(&selected, &key, sizeof(key)))
			return op_fail_memory(error);
	}
	/* The first reading has said what is wrong with them. */
	op_warn_mute(true);
	for (size_t i = 0; !result && i < profile->sessions.len; i++) {
		OP_GUARD(copier_free)
		struct copier copier = { target, profile->sessions.at[i], &selected,
					 .into_profile.to = &profile->reader.catalog };

		result = copy_session(&copier, request, error);
	}
	op_warn_mute(false);
	return result;
}
