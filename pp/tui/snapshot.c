// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/tui/snapshot.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "libop/base/progress.h"
#include "pp/command.h"
#include "pp/model/inclusive.h"
#include "pp/view/source_files.h"

enum {
	MAX_NOTICES = 1000
};

uint64_t tui_key(uint64_t number, const char *text)
{
	return op_hash_text(op_hash_text(number, "."), text ?: "") ?: 1;
}

uint64_t tui_symbol_key(const struct pp_symbol *symbol)
{
	const struct op_image *image = symbol->image->stored;
	uint64_t key = tui_key(tui_key(image->start, symbol->image->name), image->identity);

	if (symbol->inlined)
		key = tui_key(key + symbol->location.line, symbol->location.file);
	return tui_key(key + symbol->vma, symbol->name);
}

uint64_t tui_event_key(const struct op_event *event)
{
	return tui_key(tui_key(tui_key(event->count, "") + event->flags, "") + event->unit_mask,
		       event->name);
}

static void take_notice(void *context, const char *message)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	op_auto_buf struct op_buf text = { 0 };
	struct op_list *notices = context;

	if (op_starts_with(message, PP_WARNING))
		op_buf_printf(&text, "warning: %s", message + strlen(PP_WARNING));
	message = text.len ? op_buf_text(&text) : message;
	/* Debug files are sought on several threads. */
	pthread_mutex_lock(&lock);
	if (notices->len < MAX_NOTICES && !op_list_has(notices, message))
		op_list_add(notices, message);
	pthread_mutex_unlock(&lock);
}

void tui_collect_notices(struct op_list *notices)
{
	op_warn_to(notices ? take_notice : NULL, notices);
}

static const struct tui_function *look_up(const struct tui_snapshot *snapshot,
					  const struct op_map *map, uint64_t key)
{
	const struct op_map_slot *slot = op_map_find(map, key);

	return slot && !snapshot->error.code ? &snapshot->functions.at[slot->number] : NULL;
}

const struct tui_function *tui_function_by_key(const struct tui_snapshot *snapshot, uint64_t key)
{
	return look_up(snapshot, &snapshot->by_key, key);
}

const struct tui_function *tui_function_of(const struct tui_snapshot *snapshot,
					   const struct pp_symbol *symbol)
{
	return look_up(snapshot, &snapshot->by_symbol, (uintptr_t)symbol);
}

/* Those that take no op_error return -1 or NULL without memory. */

static struct tui_function *add_function(struct tui_snapshot *snapshot, const struct pp_row *row)
{
	const struct pp_symbol *symbol = pp_row_entry(row)->symbol;
	const struct op_map_slot *known = op_map_find(&snapshot->by_symbol, (uintptr_t)symbol);

	if (known)
		return &snapshot->functions.at[known->number];
	uint64_t key = tui_symbol_key(symbol);

	/* Generated code can have one name and address many times over. */
	if (op_map_find(&snapshot->by_key, key))
		key = tui_key(key + symbol->image->id, "");
	struct op_map_slot *by_key = op_map_put(&snapshot->by_key, key);
	struct op_map_slot *by_symbol = op_map_put(&snapshot->by_symbol, (uintptr_t)symbol);
	struct tui_function *function = op_vec_add(&snapshot->functions);

	if (!by_key || !by_symbol || !function)
		return NULL;
	by_key->number = by_symbol->number = snapshot->functions.len - 1;
	*function = (struct tui_function){ symbol, .key = key };
	return function;
}

static int list_functions(struct tui_snapshot *snapshot)
{
	const struct pp_profile *profile = &snapshot->profile;
	bool stacks = tui_has_stacks(snapshot);

	if (pp_row_split(profile, &profile->all, PP_BY_IMAGE, &snapshot->images) ||
	    pp_row_split(profile, &profile->all, PP_BY_SYMBOL, &snapshot->symbols) ||
	    (stacks && pp_rows_charge(profile, &snapshot->images)) ||
	    (profile->stacks && (pp_graph_functions(profile, stacks, &snapshot->nodes) ||
				 pp_graph_arcs(profile, &snapshot->graph))))
		return -1;
	op_vec_each(row, &snapshot->symbols) {
		struct tui_function *function = add_function(snapshot, row);

		if (!function)
			return -1;
		function->self = row->cells;
	}
	op_vec_each(row, &snapshot->nodes) {
		struct tui_function *function = add_function(snapshot, row);

		if (!function)
			return -1;
		function->node = row;
		function->total = row->inclusive;
	}
	return 0;
}

static int list_threads(struct tui_snapshot *snapshot, const struct pp_profile *profile)
{
	op_auto_map struct op_map rows = { 0 };

	op_vec_each(entry, &profile->entries) {
		if (!entry->tally.count)
			continue;
		struct op_map_slot *slot = op_map_put(
			&rows,
			op_catalog_thread(&profile->reader.catalog, entry->place.thread)->tid);

		if (!slot)
			return -1;
		if (!slot->number) {
			struct pp_row *added = op_vec_add(&snapshot->threads);

			if (!added || pp_row_init(added, profile))
				return -1;
			slot->number = snapshot->threads.len;
		}
		struct pp_row *row = &snapshot->threads.at[slot->number - 1];

		if (pp_row_add(row, entry))
			return -1;
		if (entry->last_time > pp_row_entry(row)->last_time) {
			row->entries.at[row->entries.len - 1] = row->entries.at[0];
			row->entries.at[0] = entry;
		}
	}
	snapshot->choices = profile;
	return 0;
}

/* A class may join several events, and is named after the first that is selected. */
static void match_classes(struct tui_snapshot *snapshot)
{
	const struct pp_profile *profile = &snapshot->profile, *choices = snapshot->choices;
	const struct op_catalog *catalog = &choices->reader.catalog;

	for (uint32_t number = 0; number < profile->classes.len; number++) {
		uint64_t key = tui_event_key(profile->classes.at[number].event);

		op_vec_each(entry, &choices->entries) {
			if (!entry->tally.count ||
			    tui_event_key(op_catalog_event(catalog, entry->place.event)) != key)
				continue;
			snapshot->classes[entry->class] = number;
			break;
		}
	}
}

/* The filter takes the place of the term that it narrows. */
static int load_filtered(struct tui_snapshot *snapshot, struct pp_request *request)
{
	enum pp_tag tag = snapshot->filter.scope == TUI_ONE_THREAD ? PP_TAG_TID : PP_TAG_TGID;
	__auto_type given = request->spec.values[tag];
	char text[24];
	struct pp_value value = { text, .number = snapshot->filter.id };

	snprintf(text, sizeof(text), "%" PRIu64, value.number);
	request->spec.values[tag].at = &value;
	request->spec.values[tag].len = 1;
	int result = pp_load_and_state(&snapshot->profile, request, &snapshot->error);

	request->spec.values[tag] = given;
	return result;
}

/* It opens no binary, so it costs little. */
static int load_unfiltered(struct tui_snapshot *snapshot, const struct pp_request *request)
{
	struct pp_request shallow = *request;
	struct op_error error;

	shallow.depth = PP_DEPTH_IMAGES;
	shallow.stacks = PP_STACKS_UNUSED;
	shallow.takes_arcs = false;
	op_warn_mute(true);
	int result = pp_profile_load(&snapshot->unfiltered, &shallow, &error);

	op_warn_mute(false);
	if (result && !snapshot->error.code)
		snapshot->error = error;
	return result ? 0 : list_threads(snapshot, &snapshot->unfiltered);
}

static int load(struct tui_snapshot *snapshot, struct pp_request *request)
{
	bool filters = snapshot->filter.scope != TUI_EVERY_THREAD;
	int failed = filters ? load_filtered(snapshot, request)
			     : pp_load_and_state(&snapshot->profile, request, &snapshot->error);

	snapshot->error.code = failed ? snapshot->error.code ?: EIO : 0;
	if (filters ? load_unfiltered(snapshot, request)
		    : !failed && list_threads(snapshot, &snapshot->profile))
		return -1;
	if (snapshot->error.code)
		return 0;
	if (snapshot->profile.has_arcs)
		op_warn("note: OProfile counted every call on a stack, so the arcs of recursive "
			"functions are too high; and it needed frame pointers to see a call.");
	match_classes(snapshot);
	return list_functions(snapshot);
}

void tui_snapshot_load(struct tui_snapshot *snapshot, struct pp_request *request)
{
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Reading the profile");
	for (size_t i = 0; i < OP_COUNT(snapshot->classes); i++)
		snapshot->classes[i] = TUI_ABSENT;
	tui_collect_notices(&snapshot->notices);
	if (load(snapshot, request))
		op_error_set(&snapshot->error, ENOMEM, "out of memory");
	tui_collect_notices(NULL);
}

void tui_snapshot_destroy(struct tui_snapshot *snapshot)
{
	if (!snapshot)
		return;
	pp_rows_free(&snapshot->threads);
	pp_profile_free(&snapshot->unfiltered);
	op_map_free(&snapshot->by_symbol);
	op_map_free(&snapshot->by_key);
	op_vec_free(&snapshot->functions);
	pp_graph_free(&snapshot->graph);
	pp_rows_free(&snapshot->images);
	pp_rows_free(&snapshot->symbols);
	pp_rows_free(&snapshot->nodes);
	pp_profile_free(&snapshot->profile);
	op_list_free(&snapshot->notices);
	free(snapshot);
}
