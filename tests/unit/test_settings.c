// SPDX-License-Identifier: GPL-2.0-or-later
/* The settings file: what is written is read back, however it is then retyped or damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "libop/base/random.h"
#include "utils/control/daemonrc.h"

enum {
	ROUNDS = 2000
};

static struct op_daemonrc written, parsed;
static struct op_error error;
static char warnings[4096];

static size_t below(struct op_random *random, size_t limit)
{
	return op_random_next(random) % limit;
}

#define PICK(random, choices) ((choices)[below(random, OP_COUNT(choices))])

static void keep_warning(void *context, const char *message)
{
	(void)context;
	snprintf(warnings + strlen(warnings), sizeof(warnings) - strlen(warnings), "%s\n", message);
}

static int parse_bytes(struct op_daemonrc *rc, const void *bytes, size_t size)
{
	*warnings = '\0';
	op_warn_to(keep_warning, NULL);
	return op_daemonrc_parse(rc, &(struct op_daemonrc_file){ "rc", bytes, size }, true, &error);
}

static int parse(const char *text)
{
	return parse_bytes(&parsed, text, strlen(text));
}

/* Puts `written` into the text, and reads the result back. */
static void update(const char *text, struct op_buf *out)
{
	struct op_daemonrc_file file = { "rc", text, strlen(text) };

	out->len = 0;
	assert_int_equal(op_daemonrc_update(&written, &file, out, &error), 0);
	assert_int_equal(parse(op_buf_text(out)), 0);
}

static void awkward_path(struct op_random *random, char *path)
{
	static const char letters[] = "ab/ \t'\"\\#=$`,;*\xc3\xa9";
	size_t length = 1 + below(random, 24);

	path[0] = '/';
	for (size_t i = 1; i < length; i++)
		path[i] = letters[below(random, sizeof(letters) - 1)];
	path[length] = '\0';
}

static void invent(struct op_random *random)
{
	static const char *const events[] = { "TIMER", "TIMER:250000:0:0:1", "page-faults:7",
					      "CPU_CLK_UNHALTED:100000:0:1:0" };
	struct op_settings *settings = &written.settings;

	memset(&written, 0, sizeof(written));
	for (size_t n = below(random, OP_MAX_EVENTS + 1); n; n--)
		assert_int_equal(op_events_parse(&settings->events, PICK(random, events), &error),
				 0);
	settings->separate = (unsigned)below(random, 16);
	settings->stack_depth = below(random, 100);
	settings->buffer_size = below(random, 1 << 20);
	settings->watershed = below(random, 1 << 10);
	settings->cpu_buffer_size = below(random, 1 << 16);
	settings->timestamps = below(random, 2);
	settings->backend = below(random, 3);
	if (below(random, 2)) {
		settings->kernel_start = op_random_next(random) >> 1;
		settings->kernel_end = settings->kernel_start + 1 + below(random, 1 << 24);
	}
	char *const texts[] = { written.session_dir, settings->vmlinux, settings->images,
				settings->group };

	for (size_t i = 0; i < OP_COUNT(texts); i++)
		if (below(random, 4))
			awkward_path(random, texts[i]);
}

static void assert_read_back(void)
{
	const struct op_settings *a = &written.settings, *b = &parsed.settings;

	assert_string_equal(written.session_dir, parsed.session_dir);
	assert_string_equal(a->vmlinux, b->vmlinux);
	assert_string_equal(a->images, b->images);
	assert_string_equal(a->group, b->group);
	assert_int_equal(a->separate, b->separate);
	assert_int_equal(a->stack_depth, b->stack_depth);
	assert_int_equal(a->buffer_size, b->buffer_size);
	assert_int_equal(a->watershed, b->watershed);
	assert_int_equal(a->cpu_buffer_size, b->cpu_buffer_size);
	assert_int_equal(a->kernel_start, b->kernel_start);
	assert_int_equal(a->kernel_end, b->kernel_end);
	assert_int_equal(a->timestamps, b->timestamps);
	assert_int_equal(a->backend, b->backend);
	assert_int_equal(a->events.len, b->events.len);
	for (size_t i = 0; i < a->events.len; i++) {
		assert_ptr_equal(a->events.at[i].type, b->events.at[i].type);
		assert_int_equal(a->events.at[i].count, b->events.at[i].count);
		assert_int_equal(a->events.at[i].kernel, b->events.at[i].kernel);
		assert_int_equal(a->events.at[i].user, b->events.at[i].user);
	}
}

/* Writes the lines again as a person or another system's editor might. */
static void retype(struct op_random *random, const char *text, struct op_buf *out)
{
	static const char *const starts[] = {
		"", "  ", "export ", "\texport\t ", "# it's\n", "\n"
	};
	static const char *const signs[] = { "=", " = ", "\t=" };
	static const char *const ends[] = { "\n", "\r\n", "\r", " \t\n", " # a \"remark\n" };

	op_buf_printf(out, "%s", below(random, 2) ? "\xef\xbb\xbf" : "");
	while (*text) {
		int name = (int)strcspn(text, "="), line = (int)strcspn(text, "\n");
		const char *value = text + name + 1;
		const char *quote = *value != '\'' && below(random, 2) ? "\"" : "";

		op_buf_printf(out, "%s%.*s", PICK(random, starts), name, text);
		op_buf_printf(out, "%s%s%.*s%s", PICK(random, signs), quote, line - name - 1, value,
			      quote);
		text += line + 1;
		if (*text || below(random, 2))
			op_buf_printf(out, "%s", PICK(random, ends));
	}
}

static void settings_survive_writing_and_retyping(void **state)
{
	struct op_random random = { 1 };

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		op_auto_buf struct op_buf text = { 0 };
		op_auto_buf struct op_buf retyped = { 0 };

		invent(&random);
		op_daemonrc_format(&written, &text);
		assert_int_equal(parse(op_buf_text(&text)), 0);
		assert_read_back();
		retype(&random, op_buf_text(&text), &retyped);
		assert_int_equal(parse(op_buf_text(&retyped)), 0);
		assert_read_back();
		assert_string_equal(warnings, "");
		if (round % 8) /* an update takes several times as long */
			continue;
		update(op_buf_text(&retyped), &text);
		assert_string_equal(op_buf_text(&text), op_buf_text(&retyped));
		invent(&random);
		update(op_buf_text(&retyped), &text);
		assert_read_back();
	}
}

static void damage_is_refused_or_gives_storable_settings(void **state)
{
	static const char bytes[] = "\0\n\r '\"\\#=,:-0x9\xff";
	struct op_random random = { 2 };
	int refused = 0;

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		op_auto_buf struct op_buf text = { 0 };

		invent(&random);
		op_daemonrc_format(&written, &text);
		for (size_t n = below(&random, 3); n; n--)
			text.data[below(&random, text.len)] = (uint8_t)PICK(&random, bytes);
		if (below(&random, 2))
			text.len = below(&random, text.len);
		if (parse_bytes(&written, text.data, text.len)) {
			assert_true(op_starts_with(error.message, "rc, line "));
			assert_non_null(strstr(error.message, "delete the file"));
			refused++;
			continue;
		}
		text.len = 0;
		op_daemonrc_format(&written, &text);
		assert_int_equal(parse(op_buf_text(&text)), 0);
		assert_read_back();
	}
	assert_in_range(refused, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

static void values_are_taken_literally(void **state)
{
	(void)state;
	assert_int_equal(parse("VMLINUX=/my kernels/$(date)#1  # newest\n"
			       "image_filter=/a\\,b,c\\ d\nCALLGRAPH=\nXENIMAGE=none\n"),
			 0);
	assert_string_equal(parsed.settings.vmlinux, "/my kernels/$(date)#1");
	assert_string_equal(parsed.settings.images, "/a\\,b,c d");
	assert_int_equal(parse("CHOSEN_EVENTS_0=TIMER\nCHOSEN_EVENTS_1=old\nNR_CHOSEN=1"), 0);
	assert_int_equal(parsed.settings.events.len, 1);
}

static void assert_same_settings(const char *text, const char *plain)
{
	assert_int_equal(parse_bytes(&written, plain, strlen(plain)), 0);
	if (parse(text))
		fail_msg("%s", error.message);
	assert_read_back();
}

static void habits_mean_what_they_say(void **state)
{
	static const char *const cases[][2] = {
		{ "CALLGRAPH=4; GROUP=g;\nBUF_SIZE=9 ; why", "CALLGRAPH=4\nGROUP=g\nBUF_SIZE=9" },
		{ "export GROUP=g CALLGRAPH=4", "CALLGRAPH=4\nGROUP=g" },
		{ "GROUP=g\nexport GROUP CALLGRAPH # both", "GROUP=g" },
		{ "readonly GROUP=g\ndeclare -x CALLGRAPH=\"4\"", "CALLGRAPH=4\nGROUP=g" },
		{ "; CALLGRAPH=4\n// BUF_SIZE=9\nGROUP=g // why", "GROUP=g" },
		{ "SEPARATE_CPU=Yes\nTIMESTAMPS=on\nSEPARATE_LIB=false",
		  "SEPARATE_CPU=1\nTIMESTAMPS=1" },
		{ "IMAGE_FILTER=a, b ,\\\r\n\t'c ', d e", "IMAGE_FILTER='a,b,c ,d e'" },
		{ "KERNEL_RANGE=0xC0, 0xFF", "KERNEL_RANGE=c0,ff" },
		{ "VMLINUX=/a, b=c", "VMLINUX='/a, b=c'" },
		{ "IMAGE_FILTER=\"\\$a\"", "IMAGE_FILTER='$a'" },
		{ "IMAGE_FILTER=\u201ca b\u201d\nGROUP=\u2018g\u2019",
		  "IMAGE_FILTER=a b\nGROUP=g" },
		{ "\u00a0GROUP=g\u00a0\n\ufeffCALLGRAPH=4\u200b\n\x1a", "CALLGRAPH=4\nGROUP=g" },
		{ "CHOSEN_EVENTS[0]=TIMER\nNR_CHOSEN=1", "CHOSEN_EVENTS_0=TIMER" },
		{ "CHOSEN_EVENTS_3=TIMER, page-faults:7",
		  "CHOSEN_EVENTS_0=TIMER\nCHOSEN_EVENTS_1=page-faults:7" },
		{ "CALLGRAPH=1\nGROUP=g\nCALLGRAPH=4\nGROUP= # none", "CALLGRAPH=4" },
	};

	(void)state;
	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_same_settings(cases[i][0], cases[i][1]);
		assert_string_equal(warnings, "");
	}
}

static void utf16_is_read_in_both_orders(void **state)
{
	static const char little[] = "\xff\xfeG\0R\0O\0U\0P\0=\0\xe9\0\r\0\n\0";
	static const char big[] = "\xfe\xff\0G\0R\0O\0U\0P\0=\0\xe9";

	(void)state;
	assert_int_equal(parse_bytes(&parsed, little, sizeof(little) - 1), 0);
	assert_string_equal(parsed.settings.group, "\u00e9");
	assert_int_equal(parse_bytes(&parsed, big, sizeof(big) - 1), 0);
	assert_string_equal(parsed.settings.group, "\u00e9");
}

static void doubtful_lines_draw_one_warning(void **state)
{
	static const char *const cases[][3] = {
		{ "GROUP=g\nCALGRAPH=1", "GROUP=g", "line 2: CALGRAPH is ignored, as there is no" },
		{ "CHOSEN_EVENTS_24=TIMER", "", "line 1: CHOSEN_EVENTS_24 is ignored" },
		{ "#CHOSEN_EVENTS_0=x\nCHOSEN_EVENTS_1=TIMER\nNR_CHOSEN=2", "CHOSEN_EVENTS_0=TIMER",
		  "line 3: NR_CHOSEN is 2, but CHOSEN_EVENTS_0 is missing" },
		{ "NR_CHOSEN=0\nCHOSEN_EVENTS_0=TIMER", "",
		  "line 2: CHOSEN_EVENTS_0 is ignored, as NR_CHOSEN is 0" },
		{ "CHOSEN_EVENTS_0=x\nCHOSEN_EVENTS_0=TIMER", "CHOSEN_EVENTS_0=TIMER",
		  "line 2: CHOSEN_EVENTS_0 replaces the event of line 1" },
		{ "VMLINUX=\"/`uname -r`\"", "VMLINUX='/`uname -r`'",
		  "VMLINUX is taken literally" },
		{ "IMAGE_FILTER=~/a", "IMAGE_FILTER='~/a'", "IMAGE_FILTER is taken literally" },
		{ "IMAGE_FILTER=none", "IMAGE_FILTER=none", "only a binary named none" },
	};

	(void)state;
	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_same_settings(cases[i][0], cases[i][1]);
		assert_non_null(strstr(warnings, cases[i][2]));
		assert_string_equal(strchr(warnings, '\n'), "\n");
	}
}

static void only_changed_values_are_rewritten(void **state)
{
	static const char *const cases[][3] = {
		/* The file, the new settings, and the file afterwards */
		{ "# mine\nMINE=1\nXENIMAGE=none\n  export callgraph = \"4\"  # why\nGROUP=\"g\"",
		  "CALLGRAPH=8\nGROUP=g",
		  "# mine\nMINE=1\nXENIMAGE=none\n  export callgraph = 8  # why\nGROUP=\"g\"" },
		{ "CALLGRAPH=1\nCALLGRAPH=2; GROUP=g # why\n", "",
		  "CALLGRAPH=1\nCALLGRAPH=0; GROUP= # why\n" },
		{ "\ufeff# a\r\nGROUP= # b", "GROUP='g h'\nVMLINUX=none",
		  "\ufeff# a\r\nGROUP='g h' # b\r\nVMLINUX=none\r\n" },
		{ "CHOSEN_EVENTS_0=TIMER\nCHOSEN_EVENTS_1=TIMER # "
		  "b\nNR_CHOSEN=2\nCHOSEN_EVENTS_2=c\n",
		  "CHOSEN_EVENTS_0=default",
		  "CHOSEN_EVENTS_0=default\nCHOSEN_EVENTS_1= # "
		  "b\nNR_CHOSEN=1\nCHOSEN_EVENTS_2=c\n" },
	};
	op_auto_buf struct op_buf text = { 0 };

	(void)state;
	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_int_equal(parse_bytes(&written, cases[i][1], strlen(cases[i][1])), 0);
		update(cases[i][0], &text);
		assert_string_equal(op_buf_text(&text), cases[i][2]);
		assert_read_back();
	}
}

static void errors_name_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ "\r\n# x\r\nCALLGRAPH=-1", "rc, line 3: CALLGRAPH needs a number" },
		{ "CALLGRAPH: 1", "rc, line 1: expected KEY=value" },
		{ "IMAGE_FILTER=a;b", "rc, line 1: expected KEY=value, not \";b\"" },
		{ "IMAGE_FILTER=a,\\\nb\nCALLGRAPH=x", "rc, line 3: CALLGRAPH needs a number" },
		{ "\xff\xfe#", "rc, line 1: its UTF-16 is damaged" },
		{ "\nrm -rf x", "rc, line 2: expected KEY=value" },
		{ "GROUP='a", "rc, line 1: the quote ' is not closed" },
		{ "VMLINUX=$HOME/vmlinux", "rc, line 1: VMLINUX needs an absolute path" },
		{ "SESSION_DIR=here", "rc, line 1: SESSION_DIR needs an absolute path" },
		{ "KERNEL_RANGE=2,1", "rc, line 1: KERNEL_RANGE needs START,END" },
		{ "CHOSEN_EVENTS_0=x:1\nNR_CHOSEN=1", "rc, line 1: Cannot find event x" },
	};

	(void)state;
	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_int_equal(parse(cases[i][0]), -1);
		error.message[strlen(cases[i][1])] = '\0';
		assert_string_equal(error.message, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(settings_survive_writing_and_retyping),
		cmocka_unit_test(damage_is_refused_or_gives_storable_settings),
		cmocka_unit_test(values_are_taken_literally),
		cmocka_unit_test(habits_mean_what_they_say),
		cmocka_unit_test(utf16_is_read_in_both_orders),
		cmocka_unit_test(doubtful_lines_draw_one_warning),
		cmocka_unit_test(only_changed_values_are_rewritten),
		cmocka_unit_test(errors_name_their_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
