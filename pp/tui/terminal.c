// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/tui/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>

#include "libop/base/file.h"

enum {
	ESCAPE_WAIT_MS = 50 /* for the rest of a key's sequence */
};

/* ncurses itself sees to SIGTSTP and SIGWINCH. */
static const int fatal_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGILL,	 SIGTRAP, SIGABRT,
				     SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
				     SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS };

static struct {
	SCREEN *screen;
	attr_t styles[TUI_STYLES];
	bool unicode;

	pid_t owner;
	struct termios settings;
	char farewell[512];
	size_t farewell_size;
	struct sigaction actions[NSIG];
} terminal;

/* NULL if the terminal lacks it. */
static const char *capability(const char *name)
{
	const char *text = tigetstr(name);

	return (intptr_t)text == -1 ? NULL : text;
}

int tui_terminal_check(struct op_error *error)
{
	const char *type = getenv("TERM") ?: "";
	int found;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return op_fail(error, ENOTTY,
			       "--tui needs a terminal, and standard %s is none. Leave it out to "
			       "get a report as text.",
			       isatty(STDOUT_FILENO) ? "input" : "output");
	bool known = *type && setupterm(type, STDOUT_FILENO, &found) == OK;
	bool able = known && capability("cup");

	if (known)
		del_curterm(cur_term);
	if (able)
		return 0;
	return op_fail(error, ENOTSUP,
		       "--tui cannot use the terminal type \"%s\", which %s. Set TERM to another, "
		       "such as xterm.",
		       type, known ? "cannot place its cursor" : "is unknown");
}

static int add_to_farewell(int byte)
{
	if (terminal.farewell_size < sizeof(terminal.farewell))
		terminal.farewell[terminal.farewell_size++] = (char)byte;
	return byte;
}

/* endwin() is not safe in a handler, so what it would send is prepared beforehand. */
static void prepare_farewell(void)
{
	static const char *const names[] = { "sgr0", "op", "cnorm", "rmkx", "clear", "rmcup" };

	for (size_t i = 0; i < OP_COUNT(names); i++)
		if (capability(names[i]))
			tputs(capability(names[i]), 1, add_to_farewell);
}

static void restore_and_die(int number)
{
	if (getpid() == terminal.owner && tcgetpgrp(STDOUT_FILENO) == getpgrp()) {
		tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.settings);
		op_write_all(STDOUT_FILENO, terminal.farewell, terminal.farewell_size);
	}
	sigaction(number, &terminal.actions[number], NULL);
	raise(number);
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = restore_and_die };

	terminal.owner = getpid();
	tcgetattr(STDOUT_FILENO, &terminal.settings);
	for (size_t i = 0; i < OP_COUNT(fatal_signals); i++) {
		struct sigaction *old = &terminal.actions[fatal_signals[i]];

		if (!sigaction(fatal_signals[i], NULL, old) && old->sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

static void release_signals(void)
{
	for (size_t i = 0; i < OP_COUNT(fatal_signals); i++)
		sigaction(fatal_signals[i], &terminal.actions[fatal_signals[i]], NULL);
}

static void choose_styles(void)
{
	static const struct {
		short colour; /* 0 for none */
		attr_t with, without;
	} looks[TUI_STYLES] = {
		[TUI_FAINT] = { .without = A_DIM },
		[TUI_STRONG] = { .without = A_BOLD },
		[TUI_INVERSE] = { .without = A_REVERSE },
		[TUI_ACCENT] = { COLOR_CYAN, A_BOLD, A_BOLD },
		[TUI_WARM] = { COLOR_YELLOW, A_NORMAL, A_NORMAL },
		[TUI_HOT] = { COLOR_RED, A_BOLD, A_BOLD },
		[TUI_ALERT] = { COLOR_YELLOW, A_REVERSE, A_REVERSE },
	};
	bool colourful = !*(getenv("NO_COLOR") ?: "") && has_colors() && start_color() == OK &&
			 use_default_colors() == OK;

	for (int style = 0; style < TUI_STYLES; style++) {
		bool coloured = colourful && looks[style].colour &&
				init_pair((short)style, looks[style].colour, -1) == OK;

		terminal.styles[style] =
			coloured ? looks[style].with | COLOR_PAIR(style) : looks[style].without;
	}
}

int tui_terminal_open(struct op_error *error)
{
	struct winsize size;

	setlocale(LC_CTYPE, "");
	terminal.unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	/* They would pin the size. */
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col) {
		unsetenv("LINES");
		unsetenv("COLUMNS");
	}
	catch_signals();
	terminal.screen = newterm(NULL, stdout, stdin);
	if (!terminal.screen) {
		release_signals();
		return op_fail(error, ENOTSUP, "--tui cannot set up the terminal");
	}
	prepare_farewell();
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	curs_set(0);
	if (!getenv("ESCDELAY"))
		set_escdelay(ESCAPE_WAIT_MS);
	choose_styles();
	return 0;
}

void tui_terminal_close(void)
{
	endwin();
	release_signals();
	delscreen(terminal.screen);
}

int tui_terminal_width(void)
{
	return getmaxx(stdscr);
}

int tui_terminal_height(void)
{
	return getmaxy(stdscr);
}

bool tui_terminal_is_unicode(void)
{
	return terminal.unicode;
}

int tui_terminal_key(void)
{
	static const int keys[][2] = {
		{ ERR, TUI_NO_KEY },
		{ KEY_ENTER, TUI_ENTER },
		{ '\r', TUI_ENTER },
		{ KEY_BACKSPACE, TUI_BACKSPACE },
		{ '\b', TUI_BACKSPACE },
		{ KEY_UP, TUI_UP },
		{ KEY_DOWN, TUI_DOWN },
		{ KEY_LEFT, TUI_LEFT },
		{ KEY_RIGHT, TUI_RIGHT },
		{ KEY_PPAGE, TUI_PAGE_UP },
		{ KEY_NPAGE, TUI_PAGE_DOWN },
		{ KEY_HOME, TUI_HOME },
		{ KEY_END, TUI_END },
		{ KEY_RESIZE, TUI_RESIZE },
		{ KEY_F(1), '?' },
	};
	int key = getch();

	for (size_t i = 0; i < OP_COUNT(keys); i++)
		if (keys[i][0] == key)
			return keys[i][1];
	return key > UINT8_MAX ? TUI_OTHER_KEY : key;
}

void tui_terminal_erase(void)
{
	erase();
}

void tui_terminal_put(int y, int x, enum tui_style style, const wchar_t *text)
{
	attrset(terminal.styles[style]);
	mvaddwstr(y, x, text);
}

void tui_terminal_show(void)
{
	refresh();
}

void tui_terminal_forget(void)
{
	clearok(curscr, TRUE);
}
