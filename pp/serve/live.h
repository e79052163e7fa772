// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the segment that is being recorded, and how far its recorder has come. */
#pragma once

#include <limits.h>

#include "pp/model/profile.h"

struct pp_mark {
	char segment[PATH_MAX];
	uint64_t time; /* every sample before this stored time has been written */
};

/*
 * Replaces a mark, which may be zeroed, by the present one. A failure leaves it as it was, and has
 * the code ENOENT if nothing is recording.
 */
int pp_mark_update(struct pp_mark *mark, const struct pp_request *request, struct op_error *error);
/* Whether its segment has been neither deleted nor rolled up, so that it lies between slices. */
bool pp_mark_holds(const struct pp_mark *mark);
/* The time of the last sample in the request's sessions; 0 if none has a time. */
uint64_t pp_last_sample_time(const struct pp_request *request);
/* Fills a zeroed reader's catalog from a segment. */
int pp_read_definitions(struct op_reader *reader, const char *segment, struct op_error *error);
