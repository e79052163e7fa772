// SPDX-License-Identifier: GPL-2.0-or-later
/* What a timeline holds, for its two writers. */
#pragma once

#include "libop/base/pool.h"
#include "libop/base/text.h"
#include "pp/timeline/timeline.h"

/* pp/web/timeline/trace.js has the same numbers. */
enum pp_record_kind {
	PP_RECORD_EVENT,
	PP_RECORD_SWITCH,
	PP_RECORD_LOSS,
	PP_RECORD_ENTER,
	PP_RECORD_LEAVE,
	PP_RECORD_ENTER_FOREVER, /* the call's return is not known, */
	PP_RECORD_ABANDON,	 /* and this stands in its place */
};

struct pp_timed {
	uint64_t time;
	/* Of a loss, its count. Of an abandoned call, how long ago it was last seen to be open. */
	uint64_t amount;
	uint32_t cpu, task;	/* the second is an index */
	uint32_t name, details; /* IDs; 0 for none */
	enum pp_record_kind kind;
};

struct pp_task {
	uint32_t id;
	uint32_t cpu;  /* of an idle task; or else PP_TIMELINE_NO_CPU */
	uint32_t name; /* its last */
	uint64_t last_call;
	OP_VEC(size_t) open; /* the records that entered its calls */
};

struct pp_timeline {
	struct op_pool names, details, task_keys;
	uint32_t title;
	struct op_list notes;
	OP_VEC(struct pp_task) tasks;
	OP_VEC(struct pp_timed) records;
	uint64_t lost;
	bool lost_more;
	size_t text_size;
	int failure; /* ENOMEM or E2BIG */
};

static inline const char *pp_timeline_text(const struct op_pool *pool, uint32_t id)
{
	return id ? op_pool_get(pool, id)->bytes : "";
}

/* All calls have ended. These return -1 without memory. */
int pp_timeline_write_page(const struct pp_timeline *timeline, FILE *out);
int pp_timeline_write_events(const struct pp_timeline *timeline, FILE *out);
