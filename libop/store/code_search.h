// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the names of a range's generated code in the segments outside that range. A runtime may
 * name its code only when it ends, days after the samples.
 */
#pragma once

#include "libop/base/map.h"
#include "libop/store/range.h"

/* A zeroed one is empty. */
struct op_code_search {
	struct op_map addresses; /* of samples in anonymous memory */
	uint64_t last_time;	 /* of any sample */
	bool failed;		 /* for lack of memory */

	struct op_list paths;	   /* of the segments that have code */
	OP_VEC(uint64_t) jit_pids; /* one for each path */
};

/* Notes a sample whose code and callers are to be named. */
void op_code_search_want(struct op_code_search *search, const struct op_catalog *catalog,
			 const struct op_sample *sample);
/* Notes the segments that op_reader_read_range() passes over. */
void op_code_search_offer(struct op_code_search *search, const struct op_survey *survey,
			  const struct op_spans *spans);
/* Adds enough to the catalog that the samples get the names that a whole reading would give. */
int op_code_search_run(struct op_code_search *search, struct op_catalog *catalog,
		       struct op_error *error);
void op_code_search_free(struct op_code_search *search);
