// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/output.h"

#include <string.h>

#include "libop/base/file.h"

/* As when /dev/stdout is named. Whoever opened that file expects it to stay the same one. */
static bool is_standard_output(const struct stat *status)
{
	struct stat ours;

	return !fstat(STDOUT_FILENO, &ours) && ours.st_dev == status->st_dev &&
	       ours.st_ino == status->st_ino;
}

static mode_t usual_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* These return a descriptor, or -1 with errno. */

/* `existing` may be NULL. */
static int open_temporary(struct pp_output *output, const struct stat *existing)
{
	if (existing && (access(output->name, W_OK) || !realpath(output->name, output->target)))
		return -1;
	if (!existing && !op_copy_text(output->target, sizeof(output->target), output->name)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	const char *slash = strrchr(output->target, '/');

	snprintf(output->temporary, sizeof(output->temporary), "%.*s.opexport-XXXXXX",
		 slash ? (int)(slash + 1 - output->target) : 0, output->target);
	int fd = mkostemp(output->temporary, O_CLOEXEC);

	if (fd < 0)
		*output->temporary = '\0';
	else /* Where the file system has no modes, the file is as good without. */
		fchmod(fd, existing ? existing->st_mode & 0777 : usual_mode());
	return fd;
}

static int open_any(struct pp_output *output)
{
	struct stat status;

	if (stat(output->name, &status))
		return errno == ENOENT ? open_temporary(output, NULL) : -1;
	if (is_standard_output(&status))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (S_ISREG(status.st_mode))
		return open_temporary(output, &status);
	return open(output->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
}

int pp_output_open(struct pp_output *output, const char *name, struct op_error *error)
{
	*output = (struct pp_output){ .name = name };
	op_auto_close int fd = open_any(output);

	output->out = fd < 0 ? NULL : fdopen(fd, "w");
	if (output->out) {
		op_take_fd(&fd);
		return 0;
	}
	op_error_set_errno(error, "cannot write %s", name);
	if (*output->temporary)
		unlink(output->temporary);
	return -1;
}

int pp_output_close(struct pp_output *output, int result, struct op_error *error)
{
	bool failed = ferror(output->out), replaces = *output->temporary;

	failed |= fclose(output->out) != 0;
	if (!result && (failed || (replaces && rename(output->temporary, output->target))))
		result = op_fail_errno(error, "cannot write %s", output->name);
	if (result && replaces)
		unlink(output->temporary);
	return result;
}
