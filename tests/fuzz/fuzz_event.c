// SPDX-License-Identifier: GPL-2.0-or-later
/* Event specifications. What is accepted must read back the same from its stored form. */
#include "tests/fuzz/no_suggestions.h"
#include "tests/fuzz/surroundings.h"

static void read_back(const struct op_event_spec *spec)
{
	char text[OP_EVENT_TEXT_SIZE];
	struct op_event_list again = { 0 };
	struct op_error error;

	op_event_format(spec, text);
	FUZZ_CHECK(!op_events_parse(&again, text, &error) && again.len == 1);
	FUZZ_CHECK(strcmp(again.at->type->name, spec->type->name) == 0);
	FUZZ_CHECK(again.at->period == spec->period && again.at->kernel == spec->kernel &&
		   again.at->user == spec->user);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	op_auto_free char *text = strndup(size ? (const char *)data : "", size);
	struct op_event_list sampled = { 0 };
	struct op_event_set counted = { 0 };
	struct op_error error;

	fuzz_keep_quiet();
	FUZZ_CHECK(text);
	if (op_events_parse(&sampled, text, &error))
		FUZZ_CHECK(*error.message && !sampled.len);
	for (size_t i = 0; i < sampled.len; i++)
		read_back(&sampled.at[i]);
	op_events_parse_counted(&counted, text, &error);
	op_vec_free(&counted);
	return 0;
}
