// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/tracks.h"

#include <math.h>

enum {
	FIRST_SPARE_ID = 10000000, /* above every ID that Linux gives */
	MICROSECOND = 1000,
	/* A jittered timer's samples come early and late. A gap of so many is closed. */
	SLACK = 2,
};

#define LATEST (UINT64_C(1) << 62) /* readers hold times in signed numbers */
#define MANY_EVENTS 1e12	   /* too many to last a microsecond each */

/* These return -1 without memory. */

static int find_track(struct pp_tracks *tracks, struct op_pool *keys,
		      const struct pp_profile *profile, const struct pp_entry *entry,
		      uint32_t *index)
{
	const struct op_thread *thread =
		op_catalog_thread(&profile->reader.catalog, entry->place.thread);
	struct pp_track track = { thread, pp_entry_process(profile, entry),
				  .cpu = thread->tid ? OP_NO_CPU : entry->place.cpu };
	uint64_t key[] = { thread->process, thread->tid, track.cpu };
	uint32_t id = op_pool_add(keys, key, sizeof(key));

	if (!id || (id > tracks->all.len && op_vec_push(&tracks->all, track)))
		return -1;
	*index = id - 1;
	if (entry->last_time > tracks->all.at[*index].last_time) {
		tracks->all.at[*index].last_time = entry->last_time;
		tracks->all.at[*index].thread = thread;
	}
	return 0;
}

/* A bin has the time at which its slice begins, and its entry the time at which that ends. */
static int mark_bins(struct pp_tracks *tracks, const struct pp_profile *profile,
		     const uint32_t *track_of)
{
	op_auto_free uint64_t *latest = calloc(profile->numbers + 1, sizeof(*latest));
	const struct pp_trace *traces = profile->traces.all.at;

	if (!latest)
		return -1;
	op_vec_each(moment, &profile->traces.moments) {
		uint64_t *time = &latest[traces[moment->trace].number];

		*time = OP_MAX(*time, moment->time);
	}
	for (size_t i = 0; i < profile->traces.all.len; i++)
		if (traces[i].node && traces[i].entry->last_time > latest[traces[i].number])
			tracks->all.at[track_of[i]].unordered = true;
	return 0;
}

static int gather(struct pp_tracks *tracks, const struct pp_frames *frames)
{
	const struct pp_profile *profile = frames->profiles[PP_NEW];
	const struct pp_trace *traces = profile->traces.all.at;
	op_auto_free uint32_t *track_of = calloc(profile->traces.all.len + 1, sizeof(*track_of));
	OP_GUARD(op_pool_free) struct op_pool keys = { 0 };

	if (!track_of)
		return -1;
	for (size_t i = 0; i < profile->traces.all.len; i++)
		if (traces[i].node &&
		    find_track(tracks, &keys, profile, traces[i].entry, &track_of[i]))
			return -1;
	op_vec_each(moment, &profile->traces.moments) {
		struct pp_stretch stretch = {
			.start = moment->time,
			.count = moment->count,
			.weight = moment->weight,
			.track = track_of[moment->trace],
			.node = frames->nodes[PP_NEW][traces[moment->trace].node],
		};

		if (!stretch.node)
			continue;
		struct pp_track *track = &tracks->all.at[stretch.track];

		track->weight = op_add_saturated(track->weight, moment->weight);
		track->unordered |= !moment->time;
		if (moment->time)
			tracks->origin = OP_MIN(tracks->origin ?: UINT64_MAX, moment->time);
		if (op_vec_push(&tracks->stretches, stretch))
			return -1;
	}
	return mark_bins(tracks, profile, track_of);
}

static int compare_weights(const void *left, const void *right)
{
	const struct pp_track *const *a = left, *const *b = right;

	return OP_COMPARE((*b)->weight, (*a)->weight) ?: OP_COMPARE(*a, *b);
}

/* That ID if it is free, and otherwise a spare one. 0 without memory. */
static uint32_t claim(struct op_map *taken, uint64_t id)
{
	if (!id || id >= FIRST_SPARE_ID || op_map_find(taken, id))
		id = FIRST_SPARE_ID + taken->len;
	return op_map_put(taken, id) ? (uint32_t)id : 0;
}

/* Readers know a thread only by its ID, which an exec and the reuse of IDs give to several. */
static int give_ids(struct pp_tracks *tracks)
{
	op_auto_free struct pp_track **order = calloc(tracks->all.len + 1, sizeof(void *));
	op_auto_map struct op_map taken = { 0 }, pids = { 0 };

	if (!order)
		return -1;
	for (size_t i = 0; i < tracks->all.len; i++)
		order[i] = &tracks->all.at[i];
	qsort(order, tracks->all.len, sizeof(void *), compare_weights);
	for (size_t i = 0; i < tracks->all.len; i++) {
		struct pp_track *track = order[i];
		struct op_map_slot *pid = op_map_put(&pids, track->thread->process);
		uint64_t tid = track->thread->tid;

		if (!pid)
			return -1;
		track->names_process = !pid->number;
		pid->number = pid->number ?: claim(&taken, track->process->pid);
		track->pid = (uint32_t)pid->number;
		track->tid = tid && tid == track->process->pid ? track->pid : claim(&taken, tid);
		if (!track->pid || !track->tid)
			return -1;
	}
	return 0;
}

/* Samples of one time go by their stacks, so that a bin takes few slices. */
static int compare_stretches(const void *left, const void *right, void *context)
{
	const struct pp_stretch *a = left, *b = right;
	const struct pp_node *nodes = context;

	if (a->track != b->track)
		return OP_COMPARE(a->track, b->track);
	return OP_COMPARE(a->start, b->start)
		       ?: OP_COMPARE(nodes[a->node].rank, nodes[b->node].rank);
}

static int compare_doubles(const void *a, const void *b)
{
	return OP_COMPARE(*(const double *)a, *(const double *)b);
}

/*
 * An event that is not time lasts as long as one took while they came quickly: the lower quartile,
 * to two digits. So few samples have to give way to others.
 */
static int choose_scale(struct pp_tracks *tracks)
{
	const struct pp_stretch *all = tracks->stretches.at;
	op_auto_free double *paces = calloc(tracks->stretches.len + 1, sizeof(*paces));
	size_t count = 0;
	double weight = 0, total = 0; /* the first is of the rows of one time */

	if (!paces)
		return -1;
	for (size_t i = 0; i < tracks->stretches.len; i++) {
		bool last = i + 1 == tracks->stretches.len || all[i + 1].track != all[i].track;

		weight += (double)all[i].weight;
		total += (double)all[i].weight;
		if (!last && all[i + 1].start == all[i].start)
			continue;
		if (!last && all[i].start)
			paces[count++] =
				(double)(all[i + 1].start - all[i].start) / fmax(weight, 1);
		weight = 0;
	}
	qsort(paces, count, sizeof(*paces), compare_doubles);
	double pace = count ? paces[count / 4] : total < MANY_EVENTS ? MICROSECOND : 1;
	double digit = pow(10, floor(log10(pace)) - 1);

	tracks->scale = floor(pace / digit) * digit;
	return 0;
}

static int place(struct pp_tracks *tracks, struct op_error *error)
{
	uint64_t end = 0;

	op_vec_each(stretch, &tracks->stretches) {
		bool first = stretch == tracks->stretches.at || stretch[-1].track != stretch->track;
		uint64_t time = stretch->start ? stretch->start - tracks->origin : 0;
		double length = fmax(round((double)stretch->weight * tracks->scale), 1);

		end = first ? 0 : end;
		if (length + (double)OP_MAX(time, end) > (double)LATEST)
			return op_fail(error, ERANGE,
				       "these samples last too long for a trace; use --format=svg");
		stretch->length = (uint64_t)length;
		time -= time % MICROSECOND;
		bool joins = !first && time <= end + SLACK * (stretch->length / stretch->count);

		stretch->start = joins ? end : time;
		end = stretch->start + stretch->length;
		if (stretch->start > time && !tracks->all.at[stretch->track].unordered)
			tracks->delay = OP_MAX(tracks->delay, stretch->start - time);
	}
	return 0;
}

int pp_tracks_build(struct pp_tracks *tracks, const struct pp_frames *frames,
		    struct op_error *error)
{
	bool is_time = frames->profiles[PP_NEW]->classes.at->event->flags & OP_EVENT_NANOSECONDS;

	tracks->scale = 1;
	if (gather(tracks, frames) || give_ids(tracks))
		return op_fail_memory(error);
	if (tracks->stretches.len)
		qsort_r(tracks->stretches.at, tracks->stretches.len, sizeof(struct pp_stretch),
			compare_stretches, frames->tree.nodes.at);
	return !is_time && choose_scale(tracks) ? op_fail_memory(error) : place(tracks, error);
}

void pp_tracks_free(struct pp_tracks *tracks)
{
	op_vec_free(&tracks->all);
	op_vec_free(&tracks->stretches);
}
