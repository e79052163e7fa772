// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/harness.h"

#include "libop/store/session.h"

#define SAMPLES "data/samples/"
#define OPROFILE_FILE "/{root}/bin/sh/{dep}/{root}/bin/sh/TIMER.0.0.all.all.all"

static const struct op_access by_umask;
static struct op_error error;

#define OPEN_DIR(dir)                                                                              \
	OP_GUARD(op_session_dir_close) struct op_session_dir dir;                                  \
	require(!op_session_dir_open(&dir, "data", &error) && !op_session_dir_lock(&dir, &error))

static void plant(const char *path, const char *text)
{
	op_auto_free char *parent = strndup(path, (size_t)(op_base_name(path) - path));

	require(parent && !op_make_dirs(parent, 0755));
	put_text(path, text);
}

static bool is_there(const char *path)
{
	struct stat status;

	return !lstat(path, &status);
}

static mode_t rights(int fd)
{
	struct stat status;

	require(!fstat(fd, &status));
	return status.st_mode & 07777;
}

TEST(a_directory_has_one_recorder)
{
	OPEN_DIR(first);
	OP_GUARD(op_session_dir_close) struct op_session_dir second;

	require(!op_session_dir_open(&second, "data", &error));
	assert_true(op_session_dir_lock(&second, &error) && error.code == EBUSY);
	op_session_dir_close(&first);
	assert_int_equal(op_session_dir_lock(&second, &error), 0);
}

TEST(rotation_keeps_every_run_and_oprofiles_too)
{
	OPEN_DIR(dir);
	op_auto_list struct op_list names = { 0 };
	const struct timespec same_time[2] = { { 1000000000, 0 }, { 1000000000, 0 } };
	const char *runs[] = { "0", "1", "2", "3" };
	char path[PATH_MAX];

	plant(SAMPLES "current" OPROFILE_FILE, "theirs");
	for (size_t run = 0; run < OP_COUNT(runs); run++) {
		plant(SAMPLES "current/a.oprism", runs[run]);
		require(!utimensat(dir.samples, "current", same_time, 0));
		require(!op_session_rotate(&dir, &error));
	}
	/* An empty session is not worth keeping, and must not push out the last real one. */
	require(!mkdir(SAMPLES "current", 0755) && !op_session_rotate(&dir, &error));
	assert_true(file_holds(SAMPLES "previous/a.oprism", "3"));
	require(!op_list_dir(dir.samples, ".", &names) && names.len == 5);
	for (size_t run = 0; run < 3; run++) {
		snprintf(path, sizeof(path), SAMPLES "%s/a.oprism", names.at[run + 2]);
		assert_true(file_holds(path, runs[run]));
	}
	snprintf(path, sizeof(path), SAMPLES "%s" OPROFILE_FILE, names.at[2]);
	assert_true(file_holds(path, "theirs"));
}

TEST(reset_deletes_only_the_current_segments)
{
	OPEN_DIR(dir);

	assert_int_equal(op_session_reset(&dir, &error), 0);
	plant(SAMPLES "current/a.oprism", "ours");
	plant(SAMPLES "current" OPROFILE_FILE, "theirs");
	plant(SAMPLES "current/stats/total_samples", "theirs");
	plant(SAMPLES "saved/a.oprism", "saved");
	require(!symlink("../saved/a.oprism", SAMPLES "current/link.oprism"));
	require(!op_session_reset(&dir, &error));
	assert_false(is_there(SAMPLES "current/a.oprism") ||
		     is_there(SAMPLES "current/link.oprism"));
	assert_true(file_holds(SAMPLES "current" OPROFILE_FILE, "theirs"));
	assert_true(file_holds(SAMPLES "current/stats/total_samples", "theirs"));
	assert_true(file_holds(SAMPLES "saved/a.oprism", "saved"));
	assert_true(warned("left as they are"));
}

TEST(save_replaces_nothing_and_stays_inside)
{
	OPEN_DIR(dir);
	const char *bad[] = { "", ".", "..", "../out", "a,b", ".hidden" };

	assert_true(op_session_save(&dir, "new", &error) && error.code == ENOENT);
	plant(SAMPLES "current/a.oprism", "ours");
	plant(SAMPLES "old" OPROFILE_FILE, "theirs");
	require(!symlink("nowhere", SAMPLES "link"));
	for (size_t i = 0; i < OP_COUNT(bad); i++)
		assert_true(op_session_save(&dir, bad[i], &error) && error.code == EINVAL);
	assert_true(op_session_save(&dir, "old", &error) && error.code == EEXIST);
	assert_true(op_session_save(&dir, "link", &error) && error.code == EEXIST);
	assert_int_equal(op_session_save(&dir, "new", &error), 0);
	assert_true(file_holds(SAMPLES "new/a.oprism", "ours"));
	assert_true(file_holds(SAMPLES "old" OPROFILE_FILE, "theirs"));
}

TEST(a_linked_samples_directory_is_refused)
{
	struct op_session_dir dir;

	require(!mkdir("data", 0755) && !mkdir("other", 0755) &&
		!symlink("../other", "data/samples"));
	assert_int_equal(op_session_dir_open(&dir, "data", &error), -1);
	assert_non_null(strstr(error.message, "not a link"));
}

TEST(a_linked_session_is_never_entered)
{
	OPEN_DIR(dir);

	plant("other/a.oprism", "other");
	require(!symlink("../../other", SAMPLES "current"));
	assert_int_equal(op_session_reset(&dir, &error), -1);
	assert_int_equal(op_session_open_current(&dir, &by_umask, &error), -1);
	/* Rotation moves the link itself out of the way. */
	require(!op_session_rotate(&dir, &error));
	op_auto_close int current = op_session_open_current(&dir, &by_umask, &error);

	assert_true(current >= 0 && !is_there(SAMPLES "current/a.oprism"));
	assert_true(file_holds("other/a.oprism", "other"));
}

TEST(planted_files_are_not_written_through)
{
	const char *names[] = { "soft", "hard", "fifo" };

	put_text("target", "precious");
	require(!symlink("target", "soft") && !link("target", "hard") && !mkfifo("fifo", 0600));
	for (size_t i = 0; i < OP_COUNT(names); i++)
		assert_int_equal(op_access_create(&by_umask, AT_FDCWD, names[i], O_TRUNC), -1);
	assert_true(file_holds("target", "precious"));

	put_text("log", "stale");
	op_auto_close int fd = op_access_create(&by_umask, AT_FDCWD, "log", O_TRUNC);

	assert_true(fd >= 0 && file_holds("log", ""));
}

TEST(restricted_data_is_for_its_owner_and_a_named_group)
{
	struct op_access alone, shared;
	char group[16];
	mode_t mask = umask(0);

	snprintf(group, sizeof(group), "%u", getegid());
	require(!op_access_restrict(&alone, NULL, &error) &&
		!op_access_restrict(&shared, group, &error));
	op_auto_close int first = op_access_create(&alone, AT_FDCWD, "alone", O_EXCL);
	op_auto_close int second = op_access_create(&shared, AT_FDCWD, "shared", O_EXCL);

	umask(mask);
	assert_int_equal(rights(first), 0600);
	assert_int_equal(rights(second), 0640);
	assert_int_equal(shared.group, getegid());
	assert_int_equal(op_access_restrict(&shared, "no such group", &error), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(a_directory_has_one_recorder),
		IN_SCRATCH(rotation_keeps_every_run_and_oprofiles_too),
		IN_SCRATCH(reset_deletes_only_the_current_segments),
		IN_SCRATCH(save_replaces_nothing_and_stays_inside),
		IN_SCRATCH(a_linked_samples_directory_is_refused),
		IN_SCRATCH(a_linked_session_is_never_entered),
		IN_SCRATCH(planted_files_are_not_written_through),
		IN_SCRATCH(restricted_data_is_for_its_owner_and_a_named_group),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
