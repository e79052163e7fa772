// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A thread draws the line, because the longest waits are inside other libraries, and a timer's
 * signal would interrupt their system calls. It neither allocates nor uses a stream, so a child of
 * fork() inherits no lock of the C library's from it.
 */
#include "libop/base/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

#define DELAY (500 * OP_MILLISECOND)
#define INTERVAL (100 * OP_MILLISECOND)
#define ERASE_REST "\033[K"

enum mode {
	OFF,
	PRINTED,
	DIVERTED,
};

enum {
	LINE_SIZE = OP_STEP_TEXT_SIZE + 48,
	USUAL_WIDTH = 80,
};

static _Atomic enum mode mode;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static struct op_step *innermost;
static uint64_t start;
static bool has_painter;
static char shown[LINE_SIZE];

bool op_terminal_is_ours(void)
{
	struct termios settings;

	return tcgetpgrp(STDERR_FILENO) == getpgrp() && !tcgetattr(STDERR_FILENO, &settings) &&
	       (settings.c_lflag & ICANON);
}

unsigned op_terminal_width(void)
{
	struct winsize size;

	return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || !size.ws_col ? USUAL_WIDTH : size.ws_col;
}

void op_progress_enable(void)
{
	if (mode == OFF && isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0)
		mode = PRINTED;
}

void op_progress_divert(void)
{
	op_progress_hold();
	mode = DIVERTED;
	op_progress_release();
}

/* The text gives way to the figures if `size` is too small for both. */
static bool describe(char *text, size_t size)
{
	uint64_t elapsed = op_now() - start;
	char figures[48], share[8] = "";

	if (!innermost || elapsed < DELAY)
		return false;
	uint64_t total = innermost->total, done = innermost->done;

	if (total)
		snprintf(share, sizeof(share), " %.0f%%",
			 OP_MIN(100 * (double)done / (double)total, 99));
	size_t taken = 1 + (size_t)snprintf(figures, sizeof(figures), "...%s (%" PRIu64 " s)",
					    share, elapsed / OP_SECOND);

	snprintf(text, size, "%.*s%s", (int)(size - OP_MIN(size, taken)), innermost->text, figures);
	return true;
}

bool op_progress_describe(char *text, size_t size)
{
	pthread_mutex_lock(&lock);
	bool described = describe(text, size);

	pthread_mutex_unlock(&lock);
	return described;
}

static void show(const char *text)
{
	char line[LINE_SIZE + sizeof("\r" ERASE_REST)];
	int saved = errno;

	if (strcmp(text, shown) != 0 && op_terminal_is_ours())
		op_write_all(STDERR_FILENO, line,
			     (size_t)snprintf(line, sizeof(line), "\r%s" ERASE_REST, text));
	op_copy_text(shown, sizeof(shown), text);
	errno = saved;
}

static void *paint(void *unused)
{
	char text[LINE_SIZE];

	for (bool wanted = true; wanted;) {
		op_sleep(INTERVAL);
		pthread_mutex_lock(&lock);
		wanted = has_painter = innermost && mode == PRINTED;
		size_t width = op_terminal_width();

		if (wanted && describe(text, OP_MIN(sizeof(text), width)))
			show(text);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

/* Signals are for the threads that expect them. Without a painter, the work still gets done. */
static void start_painter(void)
{
	sigset_t all, old;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	has_painter = !pthread_create(&thread, NULL, paint, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (has_painter)
		pthread_detach(thread);
}

void op_step_begin(struct op_step *step, uint64_t total, const char *format, ...)
{
	va_list args;

	step->listed = mode != OFF;
	if (!step->listed)
		return;
	step->total = total;
	step->done = 0;
	va_start(args, format);
	vsnprintf(step->text, sizeof(step->text), format, args);
	va_end(args);
	/* With a column for each byte, the line can be kept from wrapping. */
	for (char *at = step->text; *at; at++)
		if ((uint8_t)*at < ' ' || (uint8_t)*at > '~')
			*at = '?';
	pthread_mutex_lock(&lock);
	if (!innermost)
		start = op_now();
	step->outer = innermost;
	innermost = step;
	if (!has_painter && mode == PRINTED)
		start_painter();
	pthread_mutex_unlock(&lock);
}

void op_step_end(struct op_step *step)
{
	if (!step->listed)
		return;
	step->listed = false;
	pthread_mutex_lock(&lock);
	innermost = step->outer;
	if (!innermost)
		show("");
	pthread_mutex_unlock(&lock);
}

void op_progress_hold(void)
{
	pthread_mutex_lock(&lock);
	show("");
}

void op_progress_release(void)
{
	pthread_mutex_unlock(&lock);
}
