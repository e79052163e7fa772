// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs an importer on bytes. What it writes must read back whole, with the samples that it says. */
#pragma once

#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/import/import.h"
#include "libop/store/reader.h"
#include "tests/fuzz/fuzz.h"

static inline void require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "failed: %s\n", what);
		abort();
	}
}

static inline void ignore_warning(void *context, const char *message)
{
	(void)context, (void)message;
}

static inline void forbid_warning(void *context, const char *message)
{
	(void)context;
	require(false, message);
}

static inline int ignore_sample(void *context, uint32_t recording, const struct op_sample *sample,
				struct op_error *error)
{
	(void)context, (void)recording, (void)sample, (void)error;
	return 0;
}

static inline void read_back(const char *session, uint64_t samples)
{
	OP_GUARD(op_reader_free) struct op_reader reader = { .visit = ignore_sample };
	struct op_error error;

	op_warn_to(forbid_warning, NULL);
	require(!op_reader_read_session(&reader, session, &error), error.message);
	require(reader.samples == samples, "the session has the samples that were imported");
}

static inline void fuzz_import(op_import_fn *importer, const uint8_t *data, size_t size)
{
	OP_GUARD(op_input_close) struct op_input input = { .fd = -1 };
	op_auto_list struct op_list files = { 0 };
	int fd = memfd_create("input", MFD_CLOEXEC);
	struct op_error error;
	char session[PATH_MAX];

	snprintf(session, sizeof(session), "%s/oprism-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	require(fd >= 0 && !op_write_all(fd, data, size) && !lseek(fd, 0, SEEK_SET) &&
			!op_input_open(&input, fd, "input", &error) && mkdtemp(session),
		"making the input and a directory");
	op_auto_close int dir = open(session, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OP_GUARD(op_import_free) struct op_import import = { .input = &input, .dir = dir };

	op_warn_to(ignore_warning, NULL);
	if (op_import_choose(&input, &error) == importer && !importer(&import, &error))
		read_back(session, import.samples);
	op_list_dir(dir, ".", &files);
	op_vec_each(file, &files)
		unlinkat(dir, *file, 0);
	rmdir(session);
}
