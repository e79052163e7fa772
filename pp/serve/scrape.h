// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Decides which time a profile covers. Both ends are marks of the recorder, which lie between
 * slices, so the profiles of one scraper tile the recording. `now` is always op_now()'s.
 */
#pragma once

#include "pp/serve/live.h"

enum {
	PP_MAX_SCRAPERS = 64
};

/* What outlasts a request. It starts zeroed. */
struct pp_scrapers {
	struct pp_scraper {
		uint64_t key, answered;
		struct pp_mark end;
	} known[PP_MAX_SCRAPERS];
	uint64_t highest; /* of all marks */
};

struct pp_scrape {
	uint64_t key; /* the same for each request of one scraper */
	uint64_t due;
	struct pp_mark from, to;
	uint64_t moved, seen; /* when `to` last changed, and was last confirmed */
	bool final;	      /* the recorder has stopped */
};

void pp_scrape_begin(struct pp_scrape *scrape, const struct pp_scrapers *scrapers, uint64_t key,
		     uint64_t length, uint64_t now);
/* Call it often. Returns 0 while it has to wait, 1 once `from` and `to` are settled, or -1. */
int pp_scrape_step(struct pp_scrape *scrape, struct pp_scrapers *scrapers,
		   const struct pp_request *request, uint64_t now, struct op_error *error);
/* Lets the scraper's next request go on from here, if it comes soon. */
void pp_scrape_remember(const struct pp_scrape *scrape, struct pp_scrapers *scrapers, uint64_t now);
