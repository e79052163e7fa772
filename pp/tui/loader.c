// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/tui/loader.h"

#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "libop/base/clock.h"

#define WATCH_INTERVAL (250 * OP_MILLISECOND)
#define SHORTEST_REST OP_SECOND

enum {
	/* Resting so many times as long as a load takes, we disturb the recording less. */
	REST_FACTOR = 3
};

/*
 * A job forks for debuginfod, and the child must inherit no lock from the drawing thread. That
 * thread holds this one except while it waits.
 */
static pthread_mutex_t awake = PTHREAD_MUTEX_INITIALIZER;

static void take_turn(void)
{
	pthread_mutex_lock(&awake);
}

static void end_turn(void)
{
	pthread_mutex_unlock(&awake);
}

bool tui_loader_awaits_samples(const struct tui_loader *loader)
{
	const struct tui_snapshot *snapshot = loader->snapshot;

	return snapshot->watch.recording &&
	       (snapshot->error.code == ENOENT || snapshot->error.code == PP_NO_MATCH);
}

bool tui_loader_has_filter(const struct tui_loader *loader)
{
	return loader->filter.scope == loader->snapshot->filter.scope &&
	       loader->filter.id == loader->snapshot->filter.id;
}

/* NULL without memory. */
static struct tui_snapshot *new_snapshot(struct tui_loader *loader)
{
	struct tui_snapshot *snapshot = calloc(1, sizeof(*snapshot));

	if (!snapshot)
		return NULL;
	snapshot->filter = loader->filter;
	snapshot->watch = loader->watch = tui_watch(loader->request);
	loader->follows |= loader->watch.recording;
	loader->wants_update = false;
	return snapshot;
}

static void rest(struct tui_loader *loader)
{
	uint64_t now = op_now();

	loader->next_load = now + OP_MAX(SHORTEST_REST, REST_FACTOR * (now - loader->job.start));
}

int tui_loader_begin(struct tui_loader *loader, struct op_error *error)
{
	loader->done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (loader->done < 0)
		return op_fail_errno(error, "cannot start the terminal view");
	loader->job.start = op_now();
	loader->snapshot = new_snapshot(loader);
	if (!loader->snapshot)
		return op_fail_memory(error);
	tui_snapshot_load(loader->snapshot, loader->request);
	rest(loader);
	if (loader->snapshot->error.code && !tui_loader_awaits_samples(loader)) {
		op_vec_each(notice, &loader->snapshot->notices)
			op_warn("%s", *notice);
		*error = loader->snapshot->error;
		return -1;
	}
	if (pthread_atfork(take_turn, end_turn, end_turn))
		return op_fail_memory(error);
	take_turn();
	return 0;
}

static void *work(void *context)
{
	struct tui_loader *loader = context;
	/* Patterns must match as they do in a report, whatever the screen's locale. */
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);

	uselocale(plain);
	if (loader->job.snapshot)
		tui_snapshot_load(loader->job.snapshot, loader->request);
	if (loader->job.listing)
		tui_listing_load(loader->job.listing, loader->job.snapshot ?: loader->snapshot,
				 loader->request, loader->sources);
	uselocale(LC_GLOBAL_LOCALE); // NOLINT(*-int-to-ptr)
	if (plain)
		freelocale(plain);
	eventfd_write(loader->done, 1);
	return NULL;
}

/* The job takes only the signals that it causes itself. */
static int start_thread(struct tui_loader *loader, struct op_error *error)
{
	static const int own[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGVTALRM };
	sigset_t blocked, old;

	sigfillset(&blocked);
	for (size_t i = 0; i < OP_COUNT(own); i++)
		sigdelset(&blocked, own[i]);
	loader->job.start = op_now();
	pthread_sigmask(SIG_BLOCK, &blocked, &old);
	int problem = pthread_create(&loader->job.thread, NULL, work, loader);

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	loader->busy = !problem;
	errno = problem;
	return problem ? op_fail_errno(error, "cannot start a thread") : 0;
}

static bool needs_snapshot(const struct tui_loader *loader)
{
	if (loader->wants_update || !tui_loader_has_filter(loader))
		return true;
	return loader->follows && !loader->paused &&
	       tui_watch_differs(loader->watch, loader->snapshot->watch) &&
	       (op_now() >= loader->next_load || !loader->watch.recording);
}

int tui_loader_tend(struct tui_loader *loader, struct op_error *error)
{
	if (loader->busy)
		return 0;
	if (op_now() >= loader->next_watch) {
		loader->watch = tui_watch(loader->request);
		loader->next_watch = op_now() + WATCH_INTERVAL;
	}
	bool reloads = needs_snapshot(loader);
	bool lists = loader->function &&
		     (reloads || !loader->listing || loader->listing->key != loader->function);

	loader->job.unasked = reloads && !loader->wants_update && tui_loader_has_filter(loader);
	if (reloads)
		loader->job.snapshot = new_snapshot(loader);
	if (lists)
		loader->job.listing = calloc(1, sizeof(*loader->job.listing));
	if ((reloads && !loader->job.snapshot) || (lists && !loader->job.listing))
		return op_fail_memory(error);
	if (lists)
		loader->job.listing->key = loader->function;
	return reloads || lists ? start_thread(loader, error) : 0;
}

static void drop_job(struct tui_loader *loader)
{
	tui_listing_destroy(loader->job.listing);
	tui_snapshot_destroy(loader->job.snapshot);
	loader->job.listing = NULL;
	loader->job.snapshot = NULL;
}

bool tui_loader_collect(struct tui_loader *loader)
{
	eventfd_t count;

	if (!loader->busy || eventfd_read(loader->done, &count))
		return false;
	pthread_join(loader->job.thread, NULL);
	loader->busy = false;
	if (loader->job.unasked && loader->paused) {
		drop_job(loader);
		return false;
	}
	tui_listing_destroy(loader->listing);
	loader->listing = loader->job.listing;
	if (loader->job.snapshot) {
		tui_snapshot_destroy(loader->snapshot);
		loader->snapshot = loader->job.snapshot;
		rest(loader);
	}
	loader->job.listing = NULL;
	loader->job.snapshot = NULL;
	return true;
}

bool tui_loader_wait(struct tui_loader *loader)
{
	struct pollfd ready[] = { { STDIN_FILENO, POLLIN, 0 }, { loader->done, POLLIN, 0 } };

	end_turn();
	poll(ready, OP_COUNT(ready), WATCH_INTERVAL / OP_MILLISECOND);
	take_turn();
	return !(ready[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

void tui_loader_free(struct tui_loader *loader)
{
	if (loader->busy)
		return;
	drop_job(loader);
	tui_listing_destroy(loader->listing);
	tui_snapshot_destroy(loader->snapshot);
	op_close(&loader->done);
}
