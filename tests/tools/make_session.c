// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes one segment from a script on standard input, so that reports can be tested on known
 * answers. Usage: make_session SESSION_DIR [NAME]. Fields are separated by tabs:
 *
 *   recording SEPARATE CPU_KHZ [BINNED START CLOCK_OFFSET CGROUP]
 *                                         optional, and first; SEPARATE is an op_separate
 *   note      TEXT
 *   event     NAME COUNT PERIOD FLAGS DESCRIPTION
 *   image     KIND PATH IDENTITY [PID START END]    the identity "auto" is read from the file
 *   symbol    IMAGE OFFSET SIZE NAME
 *   process   PID PROGRAM
 *   thread    PROCESS TID NAME [CGROUP]
 *   code      PROCESS ADDRESS SIZE TIME ORDER NAME
 *   stack     PARENT IMAGE OFFSET FLAGS   without a parent, OFFSET is an op_stack_end
 *   sample    EVENT THREAD CPU IMAGE OFFSET COUNT [WEIGHT STACK STATE TIME]
 *   loss      CAUSE COUNT [TIME]
 *   flush
 *
 * Distinct definitions get the IDs 1, 2, ... within their kind. A sample's TIME is by default
 * later than that of the line before.
 */
#include <string.h>

#include "libop/base/cli.h"
#include "libop/base/file.h"
#include "libop/image/identity.h"
#include "libop/store/writer.h"

static char *rest;

static const char *text(void)
{
	return rest ? strsep(&rest, "\t") : "";
}

static uint64_t number(void)
{
	return strtoull(text(), NULL, 0);
}

static uint32_t id(void)
{
	return (uint32_t)number();
}

static uint32_t add_image(struct op_catalog *catalog)
{
	struct op_image image = { .kind = number() };
	struct op_identity identity = { "" };

	image.path = text();
	image.identity = text();
	image.pid = number();
	image.start = number();
	image.end = number();
	if (strcmp(image.identity, "auto") == 0) {
		op_auto_close int fd = op_open_regular(AT_FDCWD, image.path, 0, NULL);

		op_identity_from_file(&identity, fd);
		image.identity = identity.text;
	}
	return op_catalog_add(catalog, OP_IMAGE, &image);
}

static uint32_t define(struct op_catalog *catalog, const char *verb)
{
	union op_definition new = { 0 };

	if (strcmp(verb, "image") == 0)
		return add_image(catalog);
	if (strcmp(verb, "note") == 0) {
		new.note.text = text();
		return op_catalog_add(catalog, OP_NOTE, &new);
	}
	if (strcmp(verb, "event") == 0) {
		new.event.name = text();
		new.event.count = number();
		new.event.period = number();
		new.event.flags = number();
		new.event.description = text();
		return op_catalog_add(catalog, OP_EVENT, &new);
	}
	if (strcmp(verb, "symbol") == 0) {
		new.symbol.image = id();
		new.symbol.offset = number();
		new.symbol.size = number();
		new.symbol.name = text();
		return op_catalog_add(catalog, OP_SYMBOL, &new);
	}
	if (strcmp(verb, "process") == 0) {
		new.process.pid = number();
		new.process.program = id();
		return op_catalog_add(catalog, OP_PROCESS, &new);
	}
	if (strcmp(verb, "thread") == 0) {
		new.thread.process = id();
		new.thread.tid = number();
		new.thread.name = text();
		new.thread.cgroup = text();
		return op_catalog_add(catalog, OP_THREAD, &new);
	}
	if (strcmp(verb, "stack") == 0) {
		new.stack.parent = id();
		new.stack.image = id();
		new.stack.offset = number();
		new.stack.flags = number();
		return op_catalog_add(catalog, OP_STACK, &new);
	}
	if (strcmp(verb, "code") == 0) {
		new.jit_code.process = id();
		new.jit_code.address = number();
		new.jit_code.size = number();
		new.jit_code.time = number();
		new.jit_code.order = number();
		new.jit_code.name = text();
		return op_catalog_add(catalog, OP_JIT_CODE, &new);
	}
	return 0;
}

static int obey(struct op_writer *writer, const char *verb, uint64_t time, struct op_error *error)
{
	if (strcmp(verb, "sample") == 0) {
		struct op_sample sample = { 0 };

		sample.place.event = id();
		sample.place.thread = id();
		sample.place.cpu = id();
		sample.place.image = id();
		sample.place.offset = number();
		sample.count = number();
		sample.weight = number();
		sample.place.stack = id();
		sample.place.state = id();
		sample.time = number() ?: time;
		return op_writer_add(writer, &sample, error);
	}
	if (strcmp(verb, "loss") == 0) {
		enum op_loss cause = number() % OP_LOSSES;
		uint64_t count = number();

		op_writer_lose(writer, cause, count, number() ?: time);
		return 0;
	}
	if (strcmp(verb, "flush") == 0)
		return op_writer_flush(writer, error);
	return define(op_writer_catalog(writer), verb)
		       ? 0
		       : op_fail(error, EINVAL, "bad line: %s", verb);
}

static int write_segment(int dir, struct op_error *error)
{
	struct op_recording recording = {
		.start_time = UINT64_C(1700000000000000000),
		.separate = OP_SEPARATE_LIB | OP_SEPARATE_KERNEL,
		.cpu_khz = 2000000,
		.cpu_model = "Test CPU",
		.tool = "make_session",
	};
	struct op_writer *writer = NULL;
	op_auto_free char *line = NULL;
	char cgroup[PATH_MAX];
	uint64_t time = recording.start_time;
	size_t size = 0;
	bool binned = false;
	int result = 0;

	while (!result && getline(&line, &size, stdin) > 0) {
		rest = line;
		line[strcspn(line, "\n")] = '\0';
		const char *verb = text();

		if (strcmp(verb, "recording") == 0) {
			recording.separate = number();
			recording.cpu_khz = number();
			binned = number();
			recording.start_time = number() ?: recording.start_time;
			recording.clock_offset = number();
			op_copy_text(cgroup, sizeof(cgroup), text());
			recording.cgroup = cgroup;
			continue;
		}
		if (!writer)
			writer = op_writer_open(dir, &(struct op_access){ 0 }, binned, &recording,
						error);
		time += 1000000;
		result = writer ? obey(writer, verb, time, error) : -1;
	}
	if (writer && !result)
		result = op_writer_finish(writer, OP_END_FINISHED, NULL, error);
	op_writer_free(writer);
	return result;
}

int main(int argc, char **argv)
{
	struct op_error error;
	char path[PATH_MAX];

	if (argc < 2)
		return 2;
	snprintf(path, sizeof(path), "%s/samples/%s", argv[1],
		 argc > 2 ? argv[2] : OP_CURRENT_SESSION);
	op_make_dirs(path, 0777);
	op_auto_close int dir = open(path, O_RDONLY | O_DIRECTORY);

	if (dir < 0) {
		perror(path);
		return 1;
	}
	return write_segment(dir, &error) ? op_cli_fail("make_session: ", &error, 1) : 0;
}
