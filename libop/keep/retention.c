// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/keep/retention.h"

#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/keep/shelf.h"
#include "libop/store/expired.h"
#include "libop/store/rollup.h"

#define MINUTE (60 * OP_SECOND)
#define FINE_BIN MINUTE
#define COARSE_BIN (10 * MINUTE)
#define ROLL_UP_AGE (MINUTE * 60 * 24)
#define RECENT (60 * MINUTE)

enum {
	HEADROOM = 50 /* this part of the size is left for what is recorded between passes */
};

struct copy {
	const char *name;
	uint64_t size, used;
	size_t needed; /* until this many of the oldest segments have gone */
	bool saved;    /* another session needs it, so it neither goes nor counts */
};

struct pass {
	struct op_retention *retention;
	const struct op_holdings *segments; /* of the current session, the oldest first */
	int current, shelf;
	uint64_t deadline;
	struct op_list names;
	OP_VEC(struct copy) copies;
	size_t gone;   /* the segments before this have been deleted, if they can be */
	uint64_t size; /* of the segments */
	struct op_error *error;
	bool failed;
};

static void pass_free(struct pass *pass)
{
	op_close(&pass->current);
	op_close(&pass->shelf);
	op_list_free(&pass->names);
	op_vec_free(&pass->copies);
}

static int list_copies(struct pass *pass)
{
	const struct op_holdings *others = &pass->retention->inventory.others;
	op_auto_map struct op_map places = { 0 };
	struct op_map_slot *slot;
	struct stat status;

	if (pass->shelf < 0 || op_list_dir(pass->shelf, ".", &pass->names))
		return 0;
	op_vec_each(name, &pass->names) {
		if (!op_shelf_has(pass->shelf, *name, &status))
			continue;
		struct copy copy = { *name, (uint64_t)status.st_size,
				     .used = op_nanoseconds(status.st_atim) };

		slot = op_map_put(&places, op_copy_key(*name));
		if (!slot || op_vec_push(&pass->copies, copy))
			return -1;
		slot->number = pass->copies.len - 1;
	}
	for (size_t i = 0; i < pass->segments->len + others->len; i++) {
		bool saved = i >= pass->segments->len;
		const struct op_holding *holding =
			saved ? others->at[i - pass->segments->len] : pass->segments->at[i];

		op_vec_each(key, &holding->copies) {
			slot = op_map_find(&places, *key);
			if (!slot || !pass->copies.at)
				continue;
			struct copy *copy = &pass->copies.at[slot->number];

			copy->saved |= saved;
			copy->needed = OP_MAX(copy->needed, holding->growing ? SIZE_MAX : i + 1);
		}
	}
	return 0;
}

static uint64_t size_of_copies(const struct pass *pass)
{
	uint64_t total = 0;

	op_vec_each(copy, &pass->copies)
		if (!copy->saved && copy->needed > pass->gone)
			total = op_add_saturated(total, copy->size);
	return total;
}

static uint64_t size_of(const struct pass *pass)
{
	return op_add_saturated(pass->size, size_of_copies(pass));
}

static int compare_needs(const void *left, const void *right)
{
	return OP_COMPARE(((const struct copy *)left)->needed,
			  ((const struct copy *)right)->needed);
}

/* Binaries must not crowd out the samples. Those that were last sampled longest ago give way. */
static void bound_copies(struct pass *pass, uint64_t limit)
{
	uint64_t total = size_of_copies(pass);

	op_vec_sort(&pass->copies, compare_needs);
	op_vec_each(copy, &pass->copies) {
		if (total <= limit || copy->saved || copy->needed <= pass->gone ||
		    copy->needed == SIZE_MAX)
			continue;
		total -= copy->size;
		copy->needed = 0;
	}
}

static int drop_copies(struct pass *pass)
{
	struct op_retention *retention = pass->retention;
	op_auto_map struct op_map earlier = retention->uses;

	retention->uses = (struct op_map){ 0 };
	op_vec_each(copy, &pass->copies) {
		const struct op_map_slot *before = op_map_find(&earlier, op_copy_key(copy->name));

		if (!copy->saved && copy->needed <= pass->gone && !retention->inventory.partial &&
		    before && op_shelf_drop(pass->shelf, copy->name, before->number)) {
			retention->dropped_copies++;
			continue;
		}
		struct op_map_slot *slot = op_map_put(&retention->uses, op_copy_key(copy->name));

		if (!slot)
			return -1;
		slot->number = copy->used;
	}
	return 0;
}

static void delete_oldest(struct pass *pass)
{
	const struct op_holding *holding = pass->segments->at[pass->gone++];
	struct op_span span = { holding->summary.first,
				op_add_saturated(holding->summary.last, 1) };

	if (holding->foreign)
		return;
	/* No gap may go unannounced, but on a full disk the announcement needs the room first. */
	bool announced = !span.from || !op_expired_add(pass->current, span);

	if (unlinkat(pass->current, holding->name, 0) && errno != ENOENT) {
		op_error_set_errno(pass->error, "cannot delete %s", holding->name);
		pass->failed = pass->retention->inventory.partial = true;
		return;
	}
	pass->size -= holding->size;
	pass->retention->deleted++;
	if (!announced && op_expired_add(pass->current, span)) {
		op_error_set_errno(pass->error, "cannot write " OP_EXPIRED_NAME);
		pass->failed = true;
	}
}

static const struct op_holding *oldest(const struct pass *pass)
{
	return pass->gone < pass->segments->len && !pass->segments->at[pass->gone]->growing
		       ? pass->segments->at[pass->gone]
		       : NULL;
}

static void roll_up(struct pass *pass, struct op_holding *holding, uint64_t width)
{
	struct stat status;

	if (!holding->by_daemon || holding->foreign || holding->growing ||
	    holding->summary.bin_width >= width)
		return;
	if (op_now() >= pass->deadline) {
		pass->retention->unfinished = true;
		return;
	}
	int result = op_segment_roll_up(pass->current, holding->name, width, pass->error);

	pass->failed |= result < 0;
	if (result >= 0) /* also so that one which is unfit is not tried again */
		holding->summary.bin_width = width;
	if (result <= 0 || fstatat(pass->current, holding->name, &status, 0))
		return;
	pass->retention->rolled_up++;
	pass->size += (uint64_t)status.st_size - holding->size;
	holding->size = (uint64_t)status.st_size;
}

/* By size, since restarts leave many small segments. The oldest is always in it. */
static size_t end_of_older_half(const struct pass *pass)
{
	size_t end = pass->gone;

	for (uint64_t size = 0; end < pass->segments->len; end++) {
		size += pass->segments->at[end]->size;
		if (size > pass->size / 2 && end > pass->gone)
			break;
	}
	return end;
}

static void fit(struct pass *pass, uint64_t limit)
{
	const struct op_holdings *segments = pass->segments;
	size_t middle = end_of_older_half(pass);

	for (size_t i = pass->gone; i < segments->len && size_of(pass) > limit; i++)
		if (i < middle || segments->at[i]->age >= RECENT)
			roll_up(pass, segments->at[i], FINE_BIN);
	for (size_t i = pass->gone; i < middle && size_of(pass) > limit; i++)
		roll_up(pass, segments->at[i], COARSE_BIN);
	/* While roll-ups are still to come, it is enough that the size does not grow. */
	if (pass->retention->unfinished)
		limit = OP_MAX(limit, pass->retention->size ?: UINT64_MAX);
	while (oldest(pass) && size_of(pass) > limit)
		delete_oldest(pass);
}

static void apply_limits(struct pass *pass)
{
	struct op_retention *retention = pass->retention;
	struct op_limits limits = retention->limits;

	op_vec_each(holding, pass->segments)
		pass->size += (*holding)->size;
	while (limits.age && oldest(pass) && oldest(pass)->age > limits.age)
		delete_oldest(pass);
	if (limits.size) {
		bound_copies(pass, limits.size / 2);
		fit(pass, limits.size - limits.size / HEADROOM);
	}
	for (size_t i = pass->gone; i < pass->segments->len; i++)
		if (pass->segments->at[i]->age > ROLL_UP_AGE)
			roll_up(pass, pass->segments->at[i], FINE_BIN);
	retention->size = size_of(pass);
}

int op_retention_pass(struct op_retention *retention, const struct op_present *now,
		      struct op_error *error)
{
	const struct op_session_dir *dir = retention->dir;
	OP_GUARD(pass_free)
	struct pass pass = { retention, &retention->inventory.current, .error = error };

	pass.shelf = op_shelf_open(dir, NULL);
	pass.current = openat(dir->samples, OP_CURRENT_SESSION,
			      O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	retention->rolled_up = retention->deleted = retention->dropped_copies = 0;
	retention->unfinished = false;
	op_session_tidy(pass.current);
	op_shelf_tidy(pass.shelf);
	if (op_inventory_update(&retention->inventory, dir->samples, pass.current) ||
	    op_ages_judge(&retention->inventory.current, now) || list_copies(&pass))
		return op_fail_memory(error);
	pass.deadline = op_add_saturated(op_now(), retention->patience);
	apply_limits(&pass);
	if (drop_copies(&pass))
		return op_fail_memory(error);
	if (!pass.failed && !retention->unfinished && retention->limits.size &&
	    retention->size > retention->limits.size)
		return op_fail(
			error, EFBIG,
			"--max-size is exceeded by the segment that is being recorded, or by "
			"files that this release cannot read. Raise it, or remove those files");
	return pass.failed ? -1 : 0;
}

void op_retention_free(struct op_retention *retention)
{
	op_inventory_free(&retention->inventory);
	op_map_free(&retention->uses);
}
