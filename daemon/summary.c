// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Naming functions means parsing binaries, which a recorder must not do. So the opreport that lies
 * beside this program does it, and what that writes is taken as untrusted.
 */
#include "daemon/summary.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "config.h"
#include "daemon/sandbox.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/progress.h"

#define PATIENCE (5 * OP_SECOND)
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_"

enum {
	TOP = 5,
	MAX_FIELDS = 64,
	MAX_ANSWER = 16 << 20,
	READ_SIZE = 64 << 10,
	SHARE_WIDTH = 11,
	MAX_IMAGE_WIDTH = 28,
	LEAST_NAME_WIDTH = 12,
};

enum field {
	CLASS,
	EVENT,
	PERCENT,
	SYMBOL,
	IMAGE,
	FIELDS
};

struct table {
	const char *rows[TOP][FIELDS];
	size_t count;
};

/*
 * -1 unless it is as safe as this program, which may lie in a directory that anyone can write to.
 * The descriptor outlives an exec, as an interpreter would need it.
 */
static int open_opreport(void)
{
	char path[PATH_MAX];
	ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof("opreport"));
	char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
	struct stat own, found;

	if (!slash || !op_copy_text(slash + 1, sizeof("opreport"), "opreport"))
		return -1;
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);

	if (fd >= 0 && (stat("/proc/self/exe", &own) || fstat(fd, &found) ||
			(found.st_uid && found.st_uid != own.st_uid) ||
			(found.st_mode & ~own.st_mode & (S_IWGRP | S_IWOTH))))
		op_close(&fd);
	return fd;
}

/* Runs in the child, and returns only if it fails. */
static void become_opreport(const struct operf_options *options, const char *dir, int out)
{
	char where[PATH_MAX + sizeof("--session-dir=")];
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC), program = open_opreport();
	char *arguments[] = { "opreport",
			      where,
			      "--symbols",
			      "--csv",
			      "--merge=lib,cpu,tid,tgid",
			      "--debuginfod-timeout=0",
			      NULL };
	sigset_t none;

	snprintf(where, sizeof(where), "--session-dir=%s", dir);
	if (program < 0 || nothing < 0 || dup2(out, STDOUT_FILENO) < 0 ||
	    dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDERR_FILENO) < 0 || setsid() < 0)
		return;
	enum op_confinement confinement = geteuid() ? OP_CONFINED : op_confine_to_reading();

	/* Root has run a command's own code already, but not that of other processes. */
	if (confinement == OP_HALF_CONFINED ||
	    (confinement == OP_UNCONFINED && options->recorder.source.scope != OP_SCOPE_COMMAND))
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	fexecve(program, arguments, environ);
}

static bool is_interrupted(int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			return true;
	return false;
}

/* Returns 0 at its end or once there is plenty, or else an errno value. */
static int read_answer(int in, int signals, struct op_buf *answer)
{
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Finding the top functions; Ctrl-C skips this");
	for (uint64_t end = op_now() + PATIENCE, now; (now = op_now()) < end;) {
		struct pollfd ready[] = { { in, POLLIN, 0 }, { signals, POLLIN, 0 } };
		struct timespec left = op_timespec(end - now);

		ppoll(ready, OP_COUNT(ready), &left, NULL);
		if (is_interrupted(signals))
			return EINTR;
		if (!ready[0].revents)
			continue;
		uint8_t *room = op_buf_reserve(answer, READ_SIZE);
		ssize_t got = room ? read(in, room, READ_SIZE) : -1;

		if (got < 0)
			return EIO;
		answer->len += (size_t)got;
		if (!got || answer->len >= MAX_ANSWER)
			return 0;
	}
	return ETIME;
}

static int ask(const struct operf_options *options, const char *dir, int signals,
	       struct op_buf *answer)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return errno;
	op_auto_close int in = ends[0], out = ends[1];
	pid_t child = fork();

	if (child < 0)
		return errno;
	if (!child) {
		become_opreport(options, dir, out);
		_exit(EXIT_FAILURE);
	}
	op_close(&out);
	int problem = read_answer(in, signals, answer);

	/* It may be stuck where no signal reaches it, so it is not waited for. */
	kill(child, SIGKILL);
	waitpid(child, NULL, WNOHANG);
	return problem;
}

/* Takes a line of CSV apart in place. Returns the number of its fields. */
static size_t split(char *line, char *fields[MAX_FIELDS])
{
	size_t count = 0;

	for (bool more = true; more && count < MAX_FIELDS;) {
		char *to = fields[count++] = line;
		bool quoted = *line == '"';

		line += quoted;
		line += quoted && *line == '\''; /* which keeps spreadsheets from evaluating it */
		for (; *line && (quoted || *line != ','); line++) {
			if (*line == '"' && line[1] != '"') {
				quoted = false;
				continue;
			}
			line += *line == '"';
			*to++ = *line;
		}
		more = *line++;
		*to = '\0';
	}
	return count;
}

/* A last line without its newline may have been cut, and is left out. */
static char *next_line(char **text)
{
	char *line = strsep(text, "\n");

	return *text ? line : NULL;
}

static void parse(char *text, struct table *table)
{
	static const char *const names[FIELDS] = { "class", "event", "percent", "symbol", "image" };
	char *fields[MAX_FIELDS], *line = next_line(&text);
	size_t columns[FIELDS] = { 0 }, count = line ? split(line, fields) : 0;

	for (enum field field = 0; field < FIELDS; field++) {
		while (columns[field] < count && strcmp(fields[columns[field]], names[field]) != 0)
			columns[field]++;
		if (columns[field] == count)
			return;
	}
	while (table->count < TOP && (line = next_line(&text)) && split(line, fields) == count) {
		bool first_event = strcmp(fields[columns[CLASS]], "0") == 0;

		if (!first_event || !(strtod(fields[columns[PERCENT]], NULL) > 0))
			continue;
		for (enum field field = 0; field < FIELDS; field++)
			table->rows[table->count][field] = fields[columns[field]];
		table->count++;
	}
}

/* At most `width` bytes, cut between characters. Returns how many columns that may take. */
static int add_cut(struct op_buf *out, const char *text, size_t width)
{
	size_t size = strlen(text), start = out->len;
	bool cuts = size > width;
	int columns = 0;

	if (cuts)
		for (size = width - strlen("..."); size && (text[size] & 0xc0) == 0x80;)
			size--;
	op_buf_printf(out, "%.*s%s", (int)size, text, cuts ? "..." : "");
	/* The wide characters lie from U+3000 on. */
	for (size_t at = start; at < out->len; at++)
		columns += out->data[at] >= 0xe3 ? 2 : (out->data[at] & 0xc0) != 0x80;
	return columns;
}

static void print_table(const struct table *table, const struct operf_options *options)
{
	size_t names = 0, images = 0, width = op_terminal_width();

	for (size_t i = 0; i < table->count; i++) {
		names = OP_MAX(names, strlen(table->rows[i][SYMBOL]));
		images = OP_MAX(images, strlen(op_base_name(table->rows[i][IMAGE])));
	}
	images = OP_MIN(images, (size_t)MAX_IMAGE_WIDTH);
	width -= OP_MIN(width, SHARE_WIDTH + 2 + images + 1);
	names = OP_MIN(names, OP_MAX(width, (size_t)LEAST_NAME_WIDTH));
	op_warn("\nTop functions%s by %s:", options->append ? " of the whole session" : "",
		options->recorder.source.wall ? "wall-clock time, on and off the CPU"
					      : table->rows[0][EVENT]);
	for (size_t i = 0; i < table->count; i++) {
		op_auto_buf struct op_buf line = { 0 };

		op_buf_printf(&line, "%8.2f%%  ", strtod(table->rows[i][PERCENT], NULL));
		int used = add_cut(&line, table->rows[i][SYMBOL], names);

		op_buf_printf(&line, "%*s", (int)names - used + 2, "");
		add_cut(&line, op_base_name(table->rows[i][IMAGE]), images);
		op_warn("%s", op_buf_text(&line));
	}
}

/* So that it can be pasted into a shell, whatever it holds. */
static void add_word(struct op_buf *out, const char *word)
{
	if (!word[strspn(word, PLAIN_CHARACTERS)]) {
		op_buf_printf(out, "%s", word);
		return;
	}
	op_buf_printf(out, "'");
	for (size_t length; *word; word += length ?: 1) {
		length = op_printable_length(word, strlen(word));
		if (*word == '\'')
			op_buf_printf(out, "'\\''");
		else if (length)
			op_buf_put(out, word, length);
		else
			op_buf_printf(out, "'$'\\x%02x''", (uint8_t)*word);
	}
	op_buf_printf(out, "'");
}

/* Whether the user who typed sudo will be unable to read the samples without it. */
static bool needs_sudo(const struct operf_options *options)
{
	mode_t mask = umask(0);

	umask(mask);
	return !geteuid() && strcmp(getenv("SUDO_UID") ?: "0", "0") != 0 &&
	       (options->recorder.access.restricted || (mask & (S_IROTH | S_IXOTH)));
}

static void print_next_steps(const struct operf_options *options, const char *dir)
{
#ifdef HAVE_CURSES
	const char *view = "--tui";
	const char *shows = options->stacks ? "browse functions, their callers and their code"
					    : "browse functions and their code";
#else
	const char *view = options->stacks ? "--children" : "--symbols";
	const char *shows = "list all functions";
#endif
	const char *sudo = needs_sudo(options) ? "sudo " : "";
	op_auto_buf struct op_buf where = { 0 };
	char usual[PATH_MAX];

	if (!realpath(OP_LOCAL_SESSION_DIR, usual) || strcmp(usual, dir) != 0) {
		op_buf_printf(&where, " --session-dir=");
		add_word(&where, options->session_dir);
	}
	op_warn("\nTo %s:\n    %sopreport%s %s", shows, sudo, op_buf_text(&where), view);
	op_warn("For a page to share%s:\n    %sopexport%s --format=html -o report.html",
		options->stacks ? ", with a flame graph" : "", sudo, op_buf_text(&where));
	if (!options->stacks)
		op_warn("To see callers too, record with operf -g.");
}

void operf_summarize(const struct operf_options *options, const char *dir, int signals)
{
	op_auto_buf struct op_buf answer = { 0 };
	struct table table = { 0 };
	int problem = ask(options, dir, signals, &answer);

	op_buf_put(&answer, "", 1);
	if (!problem && !answer.failed)
		parse((char *)answer.data, &table);
	if (table.count)
		print_table(&table, options);
	else if (problem == ETIME)
		op_warn("\nThe top functions are left out, as naming them takes long.");
	print_next_steps(options, dir);
}
