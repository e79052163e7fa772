// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The model that every view reads: the selected samples, named and sorted into classes.
 *
 *   sessions.c -> select.c -> classes.c -> symbolize.c -> rows.c
 *   traces.c   -> ends.c                -> stacks.c    -> graph.c, branches.c, inclusive.c
 */
#pragma once

#include "libop/debug/source.h"
#include "libop/image/demangle.h"
#include "libop/image/symtab.h"
#include "libop/store/reader.h"
#include "pp/model/spec.h"
#include "pp/model/tally.h"
#include "pp/model/traces.h"
#include "pp/model/tree.h"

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
	PP_DEPTH_INLINES,
};

/* What a view does with stacks. All but the first need PP_DEPTH_SYMBOLS. */
enum pp_stack_use {
	PP_STACKS_UNUSED,    /* it only tells how they end */
	PP_STACKS_ADDRESSES, /* if there are any, the callers' entries are in profile->all too */
	PP_STACKS_FUNCTIONS, /* the symbol filters choose functions, and take no sample away */
	PP_STACKS_PATHS,     /* the symbol filters choose samples, by their whole stacks */
};

struct pp_request {
	char *session_dir;
	struct pp_spec spec;
	unsigned merge;
	unsigned separate;	 /* in addition to what the recordings ask for, */
	bool forgets_separation; /* or instead */
	bool crosses_axes;	 /* classes may differ in several ways at once */
	bool exclude_dependent;
	enum pp_depth depth;
	bool needs_code;	 /* files are opened even where the recording has the names */
	bool inlines_as_symbols; /* needs PP_DEPTH_INLINES */
	enum pp_stack_use stacks;
	bool inlines_need_stacks; /* without any, the depth is at most PP_DEPTH_LINES */
	bool hides_lines; /* DWARF is read only for inlined calls, so its absence needs no note */
	bool filters_lasting_names; /* the symbol filters match those too */
	bool takes_arcs;	    /* from OProfile's sample files, as traces */
	bool needs_times;	    /* fills traces.moments */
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
	struct op_symtab recorded_names; /* by offset */
	uint64_t samples;		 /* before the symbol filters */
	uint64_t unnamed;		 /* after them */
	enum op_binary_state state;
	bool stripped;
	const char *file; /* where the names came from, or NULL */
	struct timespec modified;

	/* From PP_DEPTH_LINES on, the samples that lack something, and the first file to blame: */
	uint64_t debug_gaps[OP_DEBUG_GAPS];
	const char *missing[OP_DEBUG_GAPS];
};

/*
 * A function; or code without a name, either one range of an unwind table or all that remains of an
 * image. The inlined copies of a function within one image are one symbol, with no address.
 */
struct pp_symbol {
	const struct pp_image *image;
	const char *name;
	const char *twin; /* another function that shares its code, or NULL */
	uint64_t vma, size;
	bool named, inlined;
	bool wanted, excluded;	     /* by the symbol filters */
	struct op_location location; /* of its first instruction */
	struct op_location opening;
};

/* A place in a function: the address's own line, or the line that calls the next inner frame. */
struct pp_frame {
	const struct pp_symbol *symbol;
	struct op_location location;
	const struct pp_frame *outer; /* that into which the function is inlined, or NULL */
};

/*
 * The samples of one thread, CPU, event and state at one address; or none, at a caller's,
 * whose class and place then tell only its image and offset.
 */
struct pp_entry {
	const struct pp_image *application, *image;
	struct op_place place;
	struct pp_tally tally;
	uint64_t first_time, last_time; /* 0 if its samples have none */
	uint32_t number;		/* from 1; it stays when the entry moves */
	uint32_t class;
	bool disputed; /* it is in generated code for which a perf map has several names */

	/* From PP_DEPTH_SYMBOLS on: */
	const struct pp_symbol *symbol; /* the outermost frame's, unless inlines are symbols */
	uint64_t vma;
	struct op_location location;  /* the innermost frame's */
	const struct pp_frame *frame; /* the innermost; the only one before PP_DEPTH_INLINES */
};

/* Entries that belong together, and their sum in each class. */
struct pp_row {
	OP_VEC(const struct pp_entry *) entries;
	struct pp_tally *cells;
	struct pp_tally *inclusive;  /* with the samples of what they call; or NULL */
	struct op_location location; /* what a row by file or by line stands for */
};

enum pp_axis {
	PP_AXIS_EVENT,
	PP_AXIS_TID,
	PP_AXIS_TGID,
	PP_AXIS_CPU,
	PP_AXES
};

/* One group of columns. */
struct pp_class {
	uint64_t values[PP_AXES]; /* 0 but on the profile's axes */
	const struct op_event *event;
};

/* The samples whose stacks were cut for one cause. */
struct pp_cut {
	uint64_t samples;
	struct op_map
		images; /* samples by the short name of the outermost frame's; NULL for none */
};

/* Of the selected samples. */
struct pp_ends {
	uint64_t stacks, whole;
	struct pp_cut cuts[OP_STACK_ENDS]; /* the first is for causes that are not known */
};

struct pp_profile {
	struct op_list sessions; /* their real paths */
	struct op_reader reader;
	const struct op_recording *recording; /* the first; NULL if it was lost */
	unsigned separate;		      /* of all the recordings together */
	struct op_pool strings;
	struct op_sources sources;
	OP_VEC(void *) blocks; /* symbols and frames */

	OP_VEC(struct pp_image) images; /* by ID; the first is unused */
	OP_VEC(struct pp_entry) entries;
	uint32_t numbers;  /* that entries have been given */
	uint64_t selected; /* samples, before the symbol filters */

	struct pp_traces traces;
	bool has_arcs;
	struct pp_ends ends;
	struct pp_stacks *stacks; /* NULL unless they are used */

	unsigned axes; /* a bit for each on which the classes differ */
	OP_VEC(struct pp_class) classes;
	struct pp_row all;
};

/* Fills a zeroed profile. After a failure, its reader still tells what was read and lost. */
int pp_profile_load(struct pp_profile *profile, const struct pp_request *request,
		    struct op_error *error);
void pp_profile_free(struct pp_profile *profile);
/* A new array, with NULL for the entries that were dropped. NULL without memory. */
const struct pp_entry **pp_entries_by_number(const struct pp_profile *profile);

static inline bool pp_has_axis(const struct pp_profile *profile, enum pp_axis axis)
{
	return profile->axes >> axis & 1;
}

static inline const struct op_process *pp_entry_process(const struct pp_profile *profile,
							const struct pp_entry *entry)
{
	static const struct op_process unknown;
	const struct op_catalog *catalog = &profile->reader.catalog;
	uint32_t process = op_catalog_thread(catalog, entry->place.thread)->process;

	return process ? op_catalog_process(catalog, process) : &unknown;
}
