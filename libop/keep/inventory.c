// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/keep/inventory.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/keep/shelf.h"
#include "libop/store/reader.h"

static void holding_free(struct op_holding *holding)
{
	if (!holding)
		return;
	free(holding->name);
	op_vec_free(&holding->copies);
	free(holding);
}

static int examine(struct op_holding *holding, int session, struct op_error *error)
{
	OP_GUARD(op_reader_free) struct op_reader reader = { 0 };
	op_auto_close int fd = op_open_regular(session, holding->name, 0, NULL);
	uint32_t id;

	if (fd < 0)
		return op_fail_errno(error, "cannot read %s", holding->name);
	holding->growing = op_segment_is_growing(fd);
	if (op_segment_summarize(fd, holding->name, &holding->summary, error) ||
	    op_reader_read_recording(&reader, fd, &id, error) ||
	    op_reader_read_images(&reader, op_take_fd(&fd), error))
		return -1;
	const struct op_recording *recording =
		id ? op_catalog_recording(&reader.catalog, id) : NULL;

	if (recording && *recording->boot_id && strcmp(recording->tool, "opimport") != 0) {
		holding->boot = op_boot_key(recording->boot_id);
		holding->clock_offset = recording->clock_offset;
	}
	holding->by_daemon = recording && strcmp(recording->tool, OP_DAEMON_TOOL) == 0;
	for (id = 1; id <= op_catalog_count(&reader.catalog, OP_IMAGE); id++) {
		struct op_identity name =
			op_shelf_name(op_catalog_image(&reader.catalog, id)->identity);

		if (*name.text && op_vec_push(&holding->copies, op_copy_key(name.text)))
			return op_fail_memory(error);
	}
	return 0;
}

static uint64_t key_of(const char *session, const char *name, const struct stat *status)
{
	char text[64];

	snprintf(text, sizeof(text), "%jx %jx %" PRIx64, (uintmax_t)status->st_ino,
		 (uintmax_t)status->st_size, op_nanoseconds(status->st_mtim));
	return op_hash_text(op_hash_text(op_hash_text(0, session), name), text);
}

static struct op_holding *hold(struct op_inventory *inventory, uint64_t key, int session,
			       const char *name, const struct stat *status)
{
	struct op_map_slot *slot = op_map_put(&inventory->known, key);
	struct op_holding *holding = slot ? slot->pointer : NULL;
	struct op_error error;

	if (!slot || (holding && !holding->growing && !holding->foreign))
		return holding;
	holding_free(holding);
	slot->pointer = holding = calloc(1, sizeof(*holding));
	if (!holding)
		return NULL;
	holding->name = strdup(name);
	holding->size = (uint64_t)status->st_size;
	holding->modified = op_nanoseconds(status->st_mtim);
	holding->foreign = !holding->name || examine(holding, session, &error);
	return holding->name ? holding : NULL;
}

static int list_session(struct op_inventory *inventory, int session, const char *session_name,
			struct op_holdings *into)
{
	op_auto_list struct op_list names = { 0 };
	struct stat status;

	inventory->partial |= op_session_list(session, ".", &names) != 0;
	op_vec_each(name, &names) {
		if (!op_ends_with(*name, OP_SEGMENT_SUFFIX) ||
		    fstatat(session, *name, &status, 0) || !S_ISREG(status.st_mode))
			continue;
		struct op_holding *holding = hold(inventory, key_of(session_name, *name, &status),
						  session, *name, &status);

		if (!holding || op_vec_push(into, holding))
			return -1;
		holding->listing = inventory->listings;
		inventory->partial |= holding->foreign;
	}
	return 0;
}

static void forget_the_rest(struct op_inventory *inventory)
{
	OP_VEC(uint64_t) stale = { 0 };

	op_map_each(slot, &inventory->known) {
		const struct op_holding *holding = slot->pointer;

		if ((!holding || holding->listing != inventory->listings) &&
		    op_vec_push(&stale, slot->key))
			break;
	}
	op_vec_each(key, &stale) {
		holding_free(op_map_pointer(&inventory->known, *key));
		op_map_remove(&inventory->known, *key);
	}
	op_vec_free(&stale);
}

int op_inventory_update(struct op_inventory *inventory, int samples, int current)
{
	op_auto_list struct op_list sessions = { 0 };

	inventory->listings++;
	inventory->current.len = inventory->others.len = 0;
	inventory->partial = op_list_dir(samples, ".", &sessions);
	if (current >= 0 &&
	    list_session(inventory, current, OP_CURRENT_SESSION, &inventory->current))
		return -1;
	op_vec_each(name, &sessions) {
		if (current >= 0 && strcmp(*name, OP_CURRENT_SESSION) == 0)
			continue;
		op_auto_close int session =
			openat(samples, *name, O_PATH | O_DIRECTORY | O_CLOEXEC);

		/* One that has gone may have been renamed, or be a link to a disk that is away. */
		inventory->partial |= session < 0 && errno != ENOTDIR;
		if (session >= 0 && list_session(inventory, session, *name, &inventory->others))
			return -1;
	}
	forget_the_rest(inventory);
	return 0;
}

void op_inventory_free(struct op_inventory *inventory)
{
	op_map_each(slot, &inventory->known)
		holding_free(slot->pointer);
	op_map_free(&inventory->known);
	op_vec_free(&inventory->current);
	op_vec_free(&inventory->others);
}
