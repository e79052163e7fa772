// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/keep/keeper.h"

#include <elf.h>
#include <pthread.h>
#include <string.h>
#include <sys/statvfs.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/map.h"
#include "libop/keep/copy.h"
#include "libop/keep/shelf.h"

enum {
	MAX_JOBS = 256, /* each holds a descriptor */
	MAX_NOTES = 5,	/* in a segment */
	ROOM_FOR_SAMPLES = 16 << 20,
};

struct job {
	int fd;
	char *path;
	struct op_identity identity;
};

struct op_keeper {
	struct op_keeper_config config;
	struct op_access access;
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; /* guards this group */
	pthread_cond_t changed;
	struct job jobs[MAX_JOBS]; /* a ring, whose first is being worked on */
	size_t first, count;
	bool ending, restarted;
	struct op_map sampled; /* from the key of a copy's name to whether its file was found */
	struct op_list notes;
	unsigned failures;

	/* The thread's own. */
	int shelf;
	uint64_t used;
	bool measured;
	uint64_t hopeless; /* the fewest bytes that could not be freed; 0 if all could */
};

int op_keeper_parse_limit(const char *label, const char *text, uint64_t *limit,
			  struct op_error *error)
{
	if (!op_parse_size(text, INT64_MAX, limit))
		return op_fail(error, EINVAL,
			       "%s needs a size, such as 500M or 2G, or 0 to keep none, not \"%s\"",
			       label, text);
	return 0;
}

static uint64_t key_of(const char *name)
{
	return op_hash_text(0, name);
}

static struct op_keeper *lock(struct op_keeper *keeper)
{
	pthread_mutex_lock(&keeper->lock);
	return keeper;
}

static void unlock(struct op_keeper **keeper)
{
	pthread_mutex_unlock(&(*keeper)->lock);
}

#define HOLD_LOCK(keeper)                                                                          \
	OP_GUARD(unlock) __attribute__((unused)) struct op_keeper *held = lock(keeper)

/* Needs the lock. */
static void note_failure(struct op_keeper *keeper, const char *path, const char *cause)
{
	op_auto_buf struct op_buf text = { 0 };

	if (++keeper->failures <= MAX_NOTES)
		op_buf_printf(&text,
			      "no copy of %s was kept, so its names depend on that file: %s.",
			      path ?: "the vDSO", cause);
	else if (keeper->failures == MAX_NOTES + 1)
		op_buf_printf(&text, "no copies were kept of further binaries either.");
	if (text.len)
		op_list_add(&keeper->notes, op_buf_text(&text));
}

static bool is_sampled(void *context, const char *name)
{
	struct op_keeper *keeper = context;

	HOLD_LOCK(keeper);
	return op_map_find(&keeper->sampled, key_of(name));
}

static bool make_room(struct op_keeper *keeper, uint64_t bytes)
{
	uint64_t limit = keeper->config.limit;

	if (!keeper->measured)
		keeper->used = op_shelf_measure(keeper->shelf);
	keeper->measured = true;
	uint64_t total = op_add_saturated(keeper->used, bytes);

	if (total <= limit)
		return true;
	/* A search for room reads every session, so it is not repeated in vain. */
	if (keeper->config.tended || (keeper->hopeless && total - limit >= keeper->hopeless))
		return false;
	uint64_t freed = op_shelf_make_room(keeper->config.dir, keeper->shelf, total - limit,
					    is_sampled, keeper);

	keeper->used -= OP_MIN(freed, keeper->used);
	keeper->hopeless = freed < total - limit ? total - limit - freed : 0;
	return !keeper->hopeless;
}

static bool disk_has_room(int shelf, uint64_t bytes)
{
	struct statvfs disk;

	return fstatvfs(shelf, &disk) || !disk.f_blocks ||
	       op_mul_saturated(disk.f_bavail, disk.f_frsize) >= bytes + ROOM_FOR_SAMPLES;
}

static bool is_shared_as_asked(const struct stat *copy, const struct op_access *access)
{
	return !access->shared || copy->st_mode & S_IROTH ||
	       (copy->st_mode & S_IRGRP && copy->st_gid == access->group);
}

static bool is_kept(const struct op_keeper *keeper, const struct op_original *original,
		    const char *name, uint64_t *size)
{
	struct stat status;
	op_auto_close int copy = op_open_regular(keeper->shelf, name, O_NOFOLLOW, &status);

	*size = copy < 0 ? 0 : (uint64_t)status.st_size;
	if (copy < 0 || !op_file_has_identity(copy, original->identity))
		return false;
	return !original->public || is_shared_as_asked(&status, &keeper->access);
}

/* Returns why the binary could not be kept, or NULL. */
static const char *keep(struct op_keeper *keeper, const struct job *job, char *text, size_t size)
{
	static const char over_limit[] =
		"the copies would exceed their limit. Raise "
		"--keep-binaries and any --max-size, or delete saved sessions";
	struct op_original original = { .fd = job->fd, .identity = job->identity.text };
	struct op_identity name = op_shelf_name(original.identity);
	char magic[SELFMAG];
	uint64_t replaced;

	if (fstat(job->fd, &original.status) || op_read_at(job->fd, magic, SELFMAG, 0) ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return NULL;
	uint64_t bytes = (uint64_t)original.status.st_size;

	original.public = !job->path || op_file_is_public(job->path, &original.status);
	if (keeper->shelf < 0)
		keeper->shelf = op_shelf_open(keeper->config.dir, &keeper->access);
	if (keeper->shelf >= 0) {
		op_shelf_claim(keeper->shelf, name.text);
		if (is_kept(keeper, &original, name.text, &replaced))
			return NULL;
		if (bytes > keeper->config.limit ||
		    !make_room(keeper, bytes - OP_MIN(bytes, replaced)))
			return over_limit;
		if (!disk_has_room(keeper->shelf, bytes))
			return "the disk is nearly full. Free some space";
		if (!op_copy_binary(&original, keeper->shelf, name.text, &keeper->access,
				    keeper->config.sync)) {
			keeper->used += bytes - OP_MIN(keeper->used + bytes, replaced);
			return NULL;
		}
		if (errno == ESTALE)
			return "it changed before it could be copied";
	}
	snprintf(text, size,
		 "cannot write to %s/" OP_SHELF_NAME " (%m). It must be a directory "
		 "that you can write to, not a link",
		 keeper->config.dir->path);
	return text;
}

static const struct job *await_job(struct op_keeper *keeper)
{
	HOLD_LOCK(keeper);
	while (!keeper->count && !keeper->ending)
		pthread_cond_wait(&keeper->changed, &keeper->lock);
	/* What held in an earlier segment need not: a reset may have come between. */
	if (keeper->restarted) {
		keeper->measured = keeper->restarted = false;
		keeper->hopeless = 0;
		op_close(&keeper->shelf);
	}
	return keeper->ending ? NULL : &keeper->jobs[keeper->first];
}

static void drop_first_job(struct op_keeper *keeper)
{
	op_close(&keeper->jobs[keeper->first].fd);
	free(keeper->jobs[keeper->first].path);
	keeper->first = (keeper->first + 1) % MAX_JOBS;
	keeper->count--;
}

static void *work(void *context)
{
	struct op_keeper *keeper = context;
	char text[PATH_MAX + 256];

	for (const struct job *job; (job = await_job(keeper));) {
		const char *cause = keep(keeper, job, text, sizeof(text));

		HOLD_LOCK(keeper);
		if (cause)
			note_failure(keeper, job->path, cause);
		drop_first_job(keeper);
		pthread_cond_broadcast(&keeper->changed);
	}
	return NULL;
}

struct op_keeper *op_keeper_create(const struct op_keeper_config *config,
				   const struct op_access *access)
{
	struct op_keeper *keeper = calloc(1, sizeof(*keeper));

	if (!keeper)
		return NULL;
	keeper->config = *config;
	keeper->access = *access;
	keeper->shelf = -1;
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->changed, NULL);
	return keeper;
}

void op_keeper_restart(struct op_keeper *keeper)
{
	HOLD_LOCK(keeper);
	op_map_free(&keeper->sampled);
	keeper->failures = 0;
	keeper->restarted = true;
}

bool op_keeper_has_namesake(const struct op_keeper *keeper, const char *identity, int fd)
{
	op_auto_close int shelf = op_shelf_open(keeper->config.dir, NULL);
	struct stat kept, given;
	op_auto_close int copy =
		op_open_regular(shelf, op_shelf_name(identity).text, O_NOFOLLOW, &kept);
	struct op_identity contents;

	if (copy < 0 || fstat(fd, &given) || !op_file_has_identity(copy, identity))
		return false;
	if (kept.st_size != given.st_size)
		return true;
	return op_nanoseconds(kept.st_mtim) != op_nanoseconds(given.st_mtim) &&
	       op_identity_from_contents(&contents, fd) &&
	       !op_file_has_identity(copy, contents.text);
}

bool op_keeper_wants(struct op_keeper *keeper, const char *identity)
{
	struct op_identity name = op_shelf_name(identity);

	HOLD_LOCK(keeper);
	const struct op_map_slot *slot = op_map_find(&keeper->sampled, key_of(name.text));

	return *name.text && !(slot && slot->number);
}

int op_keeper_add(struct op_keeper *keeper, const char *identity, const char *path, int fd)
{
	op_auto_close int file = fd;

	HOLD_LOCK(keeper);
	struct op_map_slot *slot =
		op_map_put(&keeper->sampled, key_of(op_shelf_name(identity).text));

	if (!slot || file < 0)
		return slot ? 0 : -1;
	slot->number = true;
	if (!keeper->started)
		keeper->started = pthread_create(&keeper->thread, NULL, work, keeper) == 0;
	if (!keeper->started || keeper->count == MAX_JOBS) {
		note_failure(keeper, path,
			     keeper->started
				     ? "too many others were waiting to be copied"
				     : "the recorder could not start a thread. Raise ulimit -u");
		return 0;
	}
	struct job *job = &keeper->jobs[(keeper->first + keeper->count) % MAX_JOBS];

	job->path = path ? strdup(path) : NULL;
	if (path && !job->path)
		return -1;
	job->fd = op_take_fd(&file);
	op_copy_text(job->identity.text, sizeof(job->identity.text), identity);
	keeper->count++;
	pthread_cond_broadcast(&keeper->changed);
	return 0;
}

bool op_keeper_wait(struct op_keeper *keeper, uint64_t nanoseconds)
{
	struct timespec deadline = op_timespec(op_now() + nanoseconds);

	HOLD_LOCK(keeper);
	while (keeper->count)
		if (pthread_cond_clockwait(&keeper->changed, &keeper->lock, CLOCK_MONOTONIC,
					   &deadline))
			break;
	return !keeper->count;
}

int op_keeper_write_notes(struct op_keeper *keeper, struct op_catalog *catalog)
{
	HOLD_LOCK(keeper);
	op_vec_each(text, &keeper->notes)
		if (!op_catalog_add(catalog, OP_NOTE, &(struct op_note){ *text }))
			return -1;
	op_list_free(&keeper->notes);
	return 0;
}

static void ask_to_end(struct op_keeper *keeper)
{
	HOLD_LOCK(keeper);
	keeper->ending = true;
	pthread_cond_broadcast(&keeper->changed);
}

void op_keeper_free(struct op_keeper *keeper)
{
	if (!keeper)
		return;
	ask_to_end(keeper);
	if (keeper->started)
		pthread_join(keeper->thread, NULL);
	while (keeper->count)
		drop_first_job(keeper);
	op_close(&keeper->shelf);
	op_map_free(&keeper->sampled);
	op_list_free(&keeper->notes);
	pthread_cond_destroy(&keeper->changed);
	pthread_mutex_destroy(&keeper->lock);
	free(keeper);
}
