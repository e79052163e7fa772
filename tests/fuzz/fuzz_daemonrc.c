// SPDX-License-Identifier: GPL-2.0-or-later
/* A settings file. Whatever is accepted must be able to take other settings, and give them back. */
#include "tests/fuzz/no_suggestions.h"
#include "tests/fuzz/surroundings.h"
#include "utils/control/daemonrc.h"

static struct op_daemonrc_file file_of(const void *bytes, size_t size)
{
	return (struct op_daemonrc_file){ "daemonrc", bytes, size };
}

static void check_update(const struct op_daemonrc_file *file, const struct op_daemonrc *wanted)
{
	op_auto_buf struct op_buf text = { 0 }, expected = { 0 }, found = { 0 };
	struct op_daemonrc stored;
	struct op_error error;

	if (op_daemonrc_update(wanted, file, &text, &error)) {
		FUZZ_CHECK(error.code == EFBIG);
		return;
	}
	const char *bytes = op_buf_text(&text);
	struct op_daemonrc_file updated = file_of(bytes, text.len);

	FUZZ_CHECK(!op_daemonrc_parse(&stored, &updated, false, &error));
	op_daemonrc_format(wanted, &expected);
	op_daemonrc_format(&stored, &found);
	FUZZ_CHECK(strcmp(op_buf_text(&expected), op_buf_text(&found)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char other[] =
		"SESSION_DIR=/s\nCHOSEN_EVENTS_0=TIMER,page-faults:9\nCALLGRAPH=7\n"
		"SEPARATE_CPU=1\nIMAGE_FILTER='a #b'\nVMLINUX=none\nGROUP=g\n";
	struct op_daemonrc_file file = file_of(data, size), another = file_of(other, strlen(other));
	struct op_daemonrc own, changed;
	struct op_error error;

	fuzz_keep_quiet();
	if (op_daemonrc_parse(&own, &file, true, &error)) {
		FUZZ_CHECK(op_starts_with(error.message, "daemonrc, line "));
		return 0;
	}
	FUZZ_CHECK(!op_daemonrc_parse(&changed, &another, false, &error));
	check_update(&file, &changed);
	check_update(&file, &(struct op_daemonrc){ 0 });
	check_update(&another, &own);
	return 0;
}
