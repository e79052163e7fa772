// SPDX-License-Identifier: GPL-2.0-or-later
/* The listener's log. Many processes share it, so each line is one write. */
#include <fcntl.h>
#include <time.h>

#include "libop/base/file.h"
#include "utils/trace/listen.h"

static int log_fd = STDERR_FILENO;
static struct op_net_name subject;

static void write_line(void *context, const char *message)
{
	op_auto_free char *line = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&line, &size);
	time_t now = time(NULL);
	char stamp[32] = "";
	struct tm parts;

	(void)context;
	if (!out)
		return;
	if (localtime_r(&now, &parts))
		strftime(stamp, sizeof(stamp), "%F %T", &parts);
	fprintf(out, "%s %s%s", stamp, subject.text, *subject.text ? ": " : "");
	/* A message may quote a client, which must not be able to begin a line. */
	op_print_name(out, message);
	fputc('\n', out);
	if (!fclose(out))
		op_write_all(log_fd, line, size);
}

static int open_file(const char *path, struct op_error *error)
{
	int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	op_auto_close int fd = open(path, flags, 0644);
	struct stat status;

	if (fd < 0 && errno == ELOOP)
		return op_fail(error, ELOOP, "cannot log to %s: it is a symbolic link", path);
	if (fd < 0 || fstat(fd, &status))
		return op_fail_errno(error, "cannot log to %s", path);
	if (S_ISREG(status.st_mode) && status.st_nlink > 1)
		return op_fail(error, EMLINK, "cannot log to %s: it has other hard links", path);
	log_fd = op_take_fd(&fd);
	return 0;
}

int listen_log_open(const char *path, struct op_error *error)
{
	if (path && open_file(path, error))
		return -1;
	op_warn_to(write_line, NULL);
	return 0;
}

void listen_log_announce(const char *message)
{
	op_warn("%s", message);
	if (log_fd != STDERR_FILENO)
		op_print_message(stderr, message);
}

void listen_log_about(const union op_net_address *client)
{
	subject = op_net_full_name(client);
}
