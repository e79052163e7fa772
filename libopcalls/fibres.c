// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tells the program's stacks apart by address. Those of makecontext() are known exactly. Any other
 * is guessed to reach a little past the calls that were seen on it.
 */
#include "libopcalls/runtime.h"

enum {
	REACH_DOWN = 16 << 10,
	REACH_UP = 2 << 10,
	GROWTH = 4,
};

/* A hook that a signal has interrupted may still use the former array, so that stays. */
struct grown_frames {
	struct grown_frames *former;
	size_t size;
	struct frame frames[];
};

/* All but the threads' own. They ascend and do not overlap. The lock guards them. */
static struct fibre **fibres, *spares;
static size_t fibre_count, fibre_capacity;
static uint32_t last_id;

void opc_fibre_init(struct fibre *fibre, uintptr_t low, uintptr_t high)
{
	if (!fibre->frames) {
		fibre->frames = fibre->first_frames;
		fibre->capacity = FIRST_FRAMES;
	}
	fibre->low = low;
	fibre->high = high;
	fibre->top = fibre->frames;
	fibre->owner = NULL;
	fibre->host = NULL;
	fibre->skipped = 0;
	*fibre->top = (struct frame){ .slot = high,
				      .budget = opc.settings.outer_budget,
				      .flags = FRAME_SLOW };
}

void opc_fibre_free(struct fibre *fibre)
{
	while (fibre->grown) {
		struct grown_frames *grown = fibre->grown;

		fibre->grown = grown->former;
		opc_unmap(grown, grown->size);
	}
}

static struct frame *top_of(const struct fibre *fibre)
{
	return fibre->owner ? fibre->owner->top : fibre->top;
}

void opc_attach(struct track *track, struct fibre *fibre)
{
	track->top = top_of(fibre);
	track->last_frame = fibre->frames + fibre->capacity - 1;
	track->low = fibre->low;
	track->fibre = fibre;
	fibre->owner = track;
}

void opc_detach(struct track *track)
{
	if (track->fibre->owner != track)
		return;
	track->fibre->top = track->top;
	track->fibre->owner = NULL;
}

bool opc_grow_frames(struct track *track)
{
	struct fibre *fibre = track->fibre;
	size_t capacity = GROWTH * fibre->capacity;
	size_t size = sizeof(struct grown_frames) + capacity * sizeof(struct frame);
	struct grown_frames *grown = capacity <= OP_CALLS_MAX_DEPTH ? opc_allocate(size) : NULL;

	if (!grown)
		return false;
	uint64_t mask = opc_mask();

	grown->former = fibre->grown;
	grown->size = size;
	for (size_t i = 0; i < fibre->capacity; i++)
		grown->frames[i] = fibre->frames[i];
	track->top = grown->frames + (track->top - fibre->frames);
	track->last_frame = grown->frames + capacity - 1;
	fibre->grown = grown;
	fibre->frames = grown->frames;
	fibre->capacity = capacity;
	opc_unmask(mask);
	return true;
}

/* The place of the first fibre that ends above the position. */
static size_t place_of(uintptr_t position)
{
	size_t low = 0, high = fibre_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (fibres[middle]->high <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool grow_list(void)
{
	size_t capacity = fibre_capacity ? GROWTH * fibre_capacity : OPC_PAGE / sizeof(*fibres);
	struct fibre **grown = opc_allocate(capacity * sizeof(*fibres));

	if (!grown)
		return false;
	if (fibres) {
		memcpy(grown, fibres, fibre_count * sizeof(*fibres));
		opc_unmap(fibres, fibre_capacity * sizeof(*fibres));
	}
	fibres = grown;
	fibre_capacity = capacity;
	return true;
}

static struct fibre *insert(size_t place, uintptr_t low, uintptr_t high, bool is_exact)
{
	if (fibre_count == fibre_capacity && !grow_list())
		return NULL;
	struct fibre *fibre = spares ?: opc_allocate(sizeof(*fibre));

	if (!fibre)
		return NULL;
	spares = spares ? spares->next_spare : NULL;
	opc_fibre_init(fibre, low, high);
	fibre->id = ++last_id;
	fibre->is_exact = is_exact;
	for (size_t i = fibre_count++; i > place; i--)
		fibres[i] = fibres[i - 1];
	fibres[place] = fibre;
	return fibre;
}

static void retire(size_t place)
{
	struct fibre *fibre = fibres[place];

	for (fibre_count--; place < fibre_count; place++)
		fibres[place] = fibres[place + 1];
	fibre->low = fibre->high = 0;
	/* A track that has not noticed its end may still look at its frames. */
	if (fibre->owner)
		return;
	fibre->next_spare = spares;
	spares = fibre;
}

static void find_host(struct fibre *fibre, const struct track *track)
{
	const struct fibre *own = &track->thread->own;
	const struct frame *frame = top_of(own);

	if (fibre->low < (track->fibre == own ? track->busy : frame->slot) ||
	    fibre->high > own->high)
		return;
	while (frame > own->frames && frame->slot < fibre->low)
		frame--;
	/* A function that reports its own return has its position below its arrays. */
	if (frame < top_of(own) && frame[1].flags & FRAME_EXPLICIT)
		frame++;
	fibre->host = own;
	fibre->host_depth = (size_t)(frame - own->frames);
	fibre->host_time = frame->time;
}

/* Once the call that held it has returned, its addresses are the thread's again. */
static bool is_gone(const struct fibre *fibre, const struct fibre *own)
{
	return fibre->host == own && (fibre->host_depth > (size_t)(top_of(own) - own->frames) ||
				      own->frames[fibre->host_depth].time != fibre->host_time);
}

void opc_declare_fibre(const struct track *track, uintptr_t low, uintptr_t high)
{
	uint64_t mask = opc_lock();
	size_t place = place_of(low);

	if (place == fibre_count || fibres[place]->low != low || fibres[place]->high != high ||
	    is_gone(fibres[place], &track->thread->own)) {
		while (place < fibre_count && fibres[place]->low < high)
			retire(place);
		struct fibre *fibre = insert(place, low, high, true);

		if (fibre)
			find_host(fibre, track);
	}
	opc_unlock(mask);
}

/* A thread's stack ends at a guard page, which is sought only as far down as is needed. */
static bool reaches(struct fibre *own, uintptr_t position)
{
	while (position < own->low && !own->is_exact) {
		uintptr_t page = (own->low - 1) & -(uintptr_t)OPC_PAGE;

		if (opc_is_readable(page))
			own->low = page;
		else
			own->is_exact = true;
	}
	return opc_fibre_holds(own, position);
}

static struct fibre *guess(size_t place, uintptr_t position)
{
	struct fibre *above = place < fibre_count ? fibres[place] : NULL;
	struct fibre *below = place ? fibres[place - 1] : NULL;
	uintptr_t low = OPC_MAX(position & -(uintptr_t)OPC_PAGE, below ? below->high : 0);

	if (above && !above->is_exact && above->low - position < REACH_DOWN) {
		above->low = low;
		return above;
	}
	return insert(place, low, OPC_MIN(position + REACH_UP, above ? above->low : UINTPTR_MAX),
		      false);
}

/* A fibre's stack may be an array on the thread's own, so the list comes first. */
static struct fibre *find(struct thread *thread, uintptr_t position)
{
	size_t place = place_of(position);
	bool is_listed = place < fibre_count && opc_fibre_holds(fibres[place], position);

	if (is_listed && is_gone(fibres[place], &thread->own)) {
		retire(place);
		is_listed = false;
	}
	if (is_listed && fibres[place]->is_exact)
		return fibres[place];
	if (reaches(&thread->own, position))
		return &thread->own;
	return is_listed ? fibres[place] : guess(place, position);
}

bool opc_follow(struct track *track, uintptr_t position)
{
	struct thread *thread = track->thread;
	struct fibre *former = track->fibre;

	if (track->level != OP_LEVEL_PROGRAM || opc_on_signal_stack(thread, position) ||
	    (former == &thread->own && !fibre_count && opc_fibre_holds(former, position)))
		return false;
	uint64_t mask = opc_lock();
	struct fibre *fibre = find(thread, position) ?: &thread->own;
	bool has_moved = fibre != former || fibre->owner != track;

	opc_detach(track);
	opc_attach(track, fibre);
	opc_unlock(mask);
	if (has_moved)
		opc_put_switch(track);
	return has_moved;
}
