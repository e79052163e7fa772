// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/serve/scrape.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "libop/base/clock.h"

/* Alloy rests for a second between its requests. */
#define LONGEST_PAUSE (3 * OP_SECOND)
/* For a moment between two segments, none is growing. */
#define GRACE OP_SECOND
/* Three of the daemon's slices. */
#define LONGEST_SILENCE (15 * OP_SECOND)
/* A file's times come from a clock that lags by up to a tick. */
#define TICK (10 * OP_MILLISECOND)

void pp_scrape_begin(struct pp_scrape *scrape, const struct pp_scrapers *scrapers, uint64_t key,
		     uint64_t length, uint64_t now)
{
	*scrape = (struct pp_scrape){ key, .due = now + length, .moved = now, .seen = now };
	for (size_t i = 0; i < PP_MAX_SCRAPERS; i++) {
		const struct pp_scraper *known = &scrapers->known[i];

		/* A recording that has been put aside since cannot be continued. */
		if (known->key == key && now - known->answered <= LONGEST_PAUSE &&
		    !access(known->end.segment, F_OK))
			scrape->from = scrape->to = known->end;
	}
}

void pp_scrape_remember(const struct pp_scrape *scrape, struct pp_scrapers *scrapers, uint64_t now)
{
	struct pp_scraper *slot = scrapers->known;

	for (size_t i = 0; i < PP_MAX_SCRAPERS && slot->key != scrape->key; i++)
		if (scrapers->known[i].key == scrape->key ||
		    scrapers->known[i].answered < slot->answered)
			slot = &scrapers->known[i];
	*slot = (struct pp_scraper){ scrape->key, now, scrape->to };
	if (scrape->final)
		*slot = (struct pp_scraper){ 0 };
}

/* What the recorder wrote before it stopped is still owed. */
static int take_rest(struct pp_scrape *scrape)
{
	uint64_t *to = &scrape->to.time;
	struct stat status;

	if (stat(scrape->to.segment, &status))
		return -1;
	*to = OP_MAX(*to, OP_MIN(op_nanoseconds(status.st_mtim) + TICK, *to + LONGEST_SILENCE));
	scrape->final = true;
	return *to > scrape->from.time ? 1 : -1;
}

/* A recorder takes up a stepped clock with its next segment. */
static int check_sequel(const struct pp_scrape *scrape, const struct pp_mark *mark, uint64_t now,
			struct op_error *error)
{
	if (!scrape->from.time || strcmp(mark->segment, scrape->to.segment) == 0)
		return 0;
	if (access(scrape->to.segment, F_OK))
		return op_fail(error, ESTALE,
			       "the session was reset or replaced meanwhile. Ask again.");
	if (mark->time - scrape->to.time > now - scrape->moved + LONGEST_SILENCE)
		return op_fail(error, ESTALE, "the clock was set forward meanwhile. Ask again.");
	return 0;
}

static int look(struct pp_mark *mark, struct pp_scrapers *scrapers,
		const struct pp_request *request, struct op_error *error)
{
	if (pp_mark_update(mark, request, error))
		return -1;
	if (mark->time < scrapers->highest)
		return op_fail(error, ESTALE,
			       "the clock was set back, so new samples have the times of old ones. "
			       "Wait until it has caught up; or save or reset the session, and "
			       "restart this server.");
	scrapers->highest = mark->time;
	return 0;
}

int pp_scrape_step(struct pp_scrape *scrape, struct pp_scrapers *scrapers,
		   const struct pp_request *request, uint64_t now, struct op_error *error)
{
	struct pp_mark mark = scrape->to;

	if (look(&mark, scrapers, request, error)) {
		if (now - scrape->seen < GRACE)
			return 0;
		return error->code == ENOENT && scrape->from.time ? take_rest(scrape) : -1;
	}
	if (check_sequel(scrape, &mark, now, error))
		return -1;
	if (mark.time != scrape->to.time)
		scrape->moved = now;
	scrape->seen = now;
	scrape->to = mark;
	if (!scrape->from.time)
		scrape->from = mark;
	if (now < scrape->due)
		return 0;
	if (mark.time > scrape->from.time)
		return 1;
	if (now - scrape->moved < LONGEST_SILENCE &&
	    op_clock(CLOCK_REALTIME) < mark.time + LONGEST_SILENCE)
		return 0;
	return op_fail(error, ETIMEDOUT,
		       "the recorder has written nothing for over %" PRIu64
		       " s. See whether it is suspended, or its disk has stalled.",
		       LONGEST_SILENCE / OP_SECOND);
}
