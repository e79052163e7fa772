// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The model that every view reads: the selected samples, named and sorted into classes.
 *
 *   sessions.c -> select.c -> classes.c -> symbolize.c -> rows.c
 */
#pragma once

#include "libop/image/binary.h"
#include "libop/image/demangle.h"
#include "libop/image/lines.h"
#include "libop/store/reader.h"
#include "pp/model/spec.h"
#include "pp/model/tally.h"

enum {
	PP_MAX_CLASSES = 64
};

enum pp_merge {
	PP_MERGE_CPU = 1,
	PP_MERGE_LIB = 2,
	PP_MERGE_TID = 4,
	PP_MERGE_TGID = 8,
	PP_MERGE_UNIT_MASK = 16,
};

/* How far samples are resolved. Each level includes those before it. */
enum pp_depth {
	PP_DEPTH_IMAGES,
	PP_DEPTH_SYMBOLS,
	PP_DEPTH_LINES,
};

struct pp_request {
	char *session_dir;
	struct pp_spec spec;
	unsigned merge;
	bool exclude_dependent;
	enum pp_depth depth;
	struct op_search search;
	enum op_demangling demangling;
	struct op_list include_symbols, exclude_symbols;
};

void pp_request_free(struct pp_request *request);

struct pp_image {
	uint32_t id; /* in the catalog */
	const struct op_image *stored;
	const char *name, *short_name; /* interned: the builds of one path share them */

	/* From PP_DEPTH_SYMBOLS on: */
	uint64_t samples; /* before the symbol filters */
	uint64_t unnamed; /* after them */
	enum op_binary_state state;
	bool stripped;
	const char *file; /* where the names came from, or NULL */
	struct timespec modified;
};

/* A function, or all the code of an image that has no name. */
struct pp_symbol {
	const char *name;
	uint64_t vma;
	bool named;
	bool wanted;		     /* by the symbol filters */
	struct op_location location; /* of its first instruction */
	struct op_location opening;
};

/* The samples of one thread, CPU and event at one address. */
struct pp_entry {
	const struct pp_image *application, *image;
	struct op_place place;
	struct pp_tally tally;
	uint32_t class;

	/* From PP_DEPTH_SYMBOLS on: */
	const struct pp_symbol *symbol;
	uint64_t vma;
	struct op_location location;
};

/* Entries that belong together, and their sum in each class. */
struct pp_row {
	OP_VEC(const struct pp_entry *) entries;
	struct pp_tally *cells;
};

enum pp_axis {
	PP_AXIS_EVENT,
	PP_AXIS_TID,
	PP_AXIS_TGID,
	PP_AXIS_CPU,
};

/* One group of columns. */
struct pp_class {
	uint64_t value; /* on the profile's axis */
	const struct op_event *event;
};

struct pp_profile {
	struct op_reader reader;
	const struct op_recording *recording; /* the first; NULL if it was lost */
	unsigned separate;		      /* of all the recordings together */
	struct op_pool strings;

	OP_VEC(struct pp_image) images; /* by ID; the first is unused */
	OP_VEC(struct pp_symbol *) symbols;
	OP_VEC(struct pp_entry) entries;
	uint64_t selected; /* samples, before the symbol filters */

	enum pp_axis axis;
	OP_VEC(struct pp_class) classes;
	struct pp_row all;
};

/* Fills a zeroed profile. After a failure, its reader still tells what was read and lost. */
int pp_profile_load(struct pp_profile *profile, const struct pp_request *request,
		    struct op_error *error);
void pp_profile_free(struct pp_profile *profile);

static inline const struct op_process *pp_entry_process(const struct pp_profile *profile,
							const struct pp_entry *entry)
{
	static const struct op_process unknown;
	const struct op_catalog *catalog = &profile->reader.catalog;
	uint32_t process = op_catalog_thread(catalog, entry->place.thread)->process;

	return process ? op_catalog_process(catalog, process) : &unknown;
}
