// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The importer of perf.data, shared by its parts:
 *
 *	perf_data.c	hands records, in the order of their times, to the attributor
 *	perf_header.c	the file's header, and the features that describe the recording
 *	perf_events.c	the events, and the IDs by which records name them
 *	perf_stream.c	cuts the data into records, and unpacks compressed ones
 *	perf_records.c	decodes all records but samples
 *	perf_samples.c	decodes samples and their stacks
 *	perf_binaries.c	build IDs, and the search for the files that have them
 *	perf_kernel.c	the recorded kernel, its modules and their names
 *	perf_maps.c	the names of generated code
 *
 * tools/perf/Documentation/perf.data-file-format.txt in Linux describes the format. Its layouts are
 * the same on 32-bit machines.
 */
#pragma once

#include <linux/perf_event.h>
#include <zstd.h>

#include "libop/attribute/attributor.h"
#include "libop/attribute/generated.h"
#include "libop/image/identity.h"
#include "libop/import/import.h"

/* The records that perf adds to the kernel's, and those that old headers lack. */
enum perfdata_record_type {
	PERFDATA_CALLCHAIN_DEFERRED = 22,
	PERFDATA_ATTR = 64,
	PERFDATA_TRACING_DATA = 66,
	PERFDATA_BUILD_ID = 67,
	PERFDATA_FINISHED_ROUND = 68,
	PERFDATA_AUXTRACE = 71,
	PERFDATA_EVENT_UPDATE = 78,
	PERFDATA_FEATURE = 80,
	PERFDATA_COMPRESSED = 81,
	PERFDATA_COMPRESSED2 = 83,
	PERFDATA_LAST_KNOWN = 86,
};

#define PERFDATA_KERNEL_NAME "[kernel.kallsyms]"

struct perfdata_event {
	struct perf_event_attr attr;
	const char *name; /* NULL unless the file gives one */
	uint64_t samples;
};

struct perfdata_events {
	OP_VEC(struct perfdata_event) all;
	struct op_map by_id; /* to an index */
	bool tell_execs;     /* the kernel told an exec from a new name */
	OP_VEC(struct op_event) stored;
};

/* What the features say. Strings are NULL, and numbers 0, where they say nothing. */
struct perfdata_facts {
	struct op_recording recording;
	uint64_t last_time;
	bool has_clock;
};

struct perfdata_stream {
	uint64_t end;	  /* of the data, in the file */
	const char *flaw; /* why the records ended too soon; NULL if they did not */
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed;
	bool may_have_more; /* zstd may hold output back although it has used up `packed` */
	uint8_t *window;
	struct op_cursor unpacked;
	uint64_t packed_bytes, unpacked_bytes;
	uint64_t payload; /* bytes that follow the last record without being part of it */
};

struct perfdata_binaries {
	struct op_pool paths;
	OP_VEC(struct perfdata_build {
		const char *identity; /* NULL if the path has several */
		bool repeated;
		uint64_t inode; /* of its first mapping */
	}) builds;		/* by the ID of the path */
	unsigned doubts;
};

struct perfdata_kernel {
	bool mapped, loaded;
	uint64_t start, size;
	const char *anchor;	 /* a symbol, */
	uint64_t anchor_address; /* and where it lay; 0 if addresses were hidden */
	uint64_t our_address;	 /* where it lies here; 1 if unknown, and 0 until it is needed */
	uint64_t text;		 /* where offsets count from */
	struct op_kallsyms core, others;
	struct op_generated code; /* modules too, under their paths */

	/* What the current catalog has. */
	uint32_t image;
	struct op_map symbols; /* by address */
};

/* What is told at the end. */
struct perfdata_counts {
	uint64_t losses[OP_LOSSES];
	uint64_t lost_by_counters; /* the buffer's losses again, as perf read them at its end */
	uint64_t filtered, in_guests, chains, foreign_copies, malformed, late;
	struct op_map skipped; /* records, by type */
};

struct perfdata {
	struct op_import *import;
	struct op_pool strings;
	bool piped;
	struct perfdata_facts facts;
	struct perfdata_events events;
	struct perfdata_stream stream;
	struct perfdata_binaries binaries;
	struct perfdata_kernel kernel;
	struct perfdata_counts counts;
	struct op_map readings; /* the last value of each counter that samples carry */

	struct op_origin origin;
	struct op_attributor *attributor;
	struct op_queue queue;
	uint64_t newest, newest_of_last_round, delivered;
	struct op_map renamed; /* from a process to a hash of the name that it has just taken */
};

struct perfdata_record {
	uint32_t type;
	uint16_t misc;
	struct op_cursor body;
};

static inline unsigned perfdata_mode(const struct perfdata_record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* perf_data.c */
int perfdata_push(struct perfdata *perf, const struct op_record *record, struct op_error *error);
int perfdata_end_round(struct perfdata *perf, struct op_error *error);
int perfdata_damaged(const struct perfdata *perf, const char *what, struct op_error *error);

/* perf_header.c. It leaves the input at the first record. */
int perfdata_read_header(struct perfdata *perf, struct op_error *error);
int perfdata_take_feature(struct perfdata *perf, uint64_t feature, struct op_cursor in,
			  struct op_error *error);

/* perf_events.c */
int perfdata_add_event(struct perfdata *perf, struct op_cursor attr, struct op_cursor ids,
		       struct op_error *error);
/* NULL for an ID that no event has. */
struct perfdata_event *perfdata_event_by_id(const struct perfdata *perf, uint64_t id);
const struct perfdata_event *perfdata_event_of_sample(const struct perfdata *perf,
						      struct op_cursor body);
/* The time at the end of one of the kernel's other records; 0 if it has none. */
uint64_t perfdata_time_of(const struct perfdata *perf, struct op_cursor body);
/* Fills `stored`. No event can be added after that. -1 without memory. */
int perfdata_describe_events(struct perfdata *perf);

/* perf_stream.c. Returns 1 for a record, which lasts until the next call, and 0 at the end. */
int perfdata_next_record(struct perfdata *perf, struct perfdata_record *record,
			 struct op_error *error);

/* perf_records.c */
int perfdata_take_record(struct perfdata *perf, const struct perfdata_record *record,
			 struct op_error *error);
/* Adds a note on those that were of no use. */
void perfdata_note_skipped(struct perfdata *perf);

/* perf_samples.c */
int perfdata_take_sample(struct perfdata *perf, const struct perfdata_record *record,
			 struct op_error *error);

/* perf_binaries.c */
int perfdata_add_build(struct perfdata *perf, const char *path, const char *identity,
		       struct op_error *error);
int perfdata_take_build_id(struct perfdata *perf, const struct perfdata_record *record,
			   struct op_error *error);
/* The identity of a path in the file's table; NULL if it has none, or several. */
const char *perfdata_build_of(struct perfdata *perf, const char *path);
bool perfdata_names_this_machine(const struct perfdata *perf);
/* Where perf's cache would have a file of that build; false if there is no cache. */
bool perfdata_cache_path(const struct perfdata *perf, const char *identity, const char *file,
			 char path[PATH_MAX]);
/* These two are those of struct op_origin. */
const char *perfdata_identity(void *context, const struct op_region *region);
int perfdata_open_binary(void *context, const struct op_region *region);

/* perf_kernel.c */
/* Takes the mapping of the kernel itself. -1 without memory. */
int perfdata_map_kernel(struct perfdata *perf, const struct op_map_record *map);
/* Fails if the user's kallsyms file is not that of the recorded boot. */
int perfdata_check_kallsyms(struct perfdata *perf, struct op_error *error);
bool perfdata_kernel_is_running(struct perfdata *perf);
void perfdata_kernel_new_catalog(struct perfdata_kernel *kernel);
int perfdata_locate_in_kernel(void *context, struct op_catalog *catalog, uint64_t address,
			      struct op_stack *frame);
void perfdata_kernel_free(struct perfdata_kernel *kernel);

/* perf_maps.c. Call it before a segment ends. -1 without memory. */
int perfdata_read_perf_maps(struct perfdata *perf);
