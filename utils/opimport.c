// SPDX-License-Identifier: GPL-2.0-or-later
/* opimport: makes a session of perf.data or folded stacks, or converts an OProfile sample file. */
#include <inttypes.h>

#include "libop/base/cli.h"
#include "libop/base/file.h"
#include "libop/import/abi.h"
#include "libop/import/import.h"
#include "utils/import/options.h"
#include "utils/import/staging.h"

static volatile sig_atomic_t stop, spare_interrupts;

static void take_signal(int number)
{
	if (number == SIGINT && spare_interrupts)
		spare_interrupts = 0;
	else
		stop = 1;
}

/* Ctrl-C reaches all of `perf record -o - | opimport -`, and perf has more to write after it. */
static void watch_signals(struct op_input *input)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = take_signal }, old;

	spare_interrupts = !input->seekable && input->rest.left >= strlen("PERFILE2") &&
			   !memcmp(input->rest.at, "PERFILE2", strlen("PERFILE2"));
	input->stop = &stop;
	for (size_t i = 0; i < OP_COUNT(signals); i++)
		if (!sigaction(signals[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
}

static int open_input(struct op_input *input, const char *path, struct op_error *error)
{
	bool standard = strcmp(path, "-") == 0;
	int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return op_fail_errno(error, "cannot read %s", path);
	return op_input_open(input, fd, standard ? "standard input" : path, error);
}

/* As perf finds it, but for its configuration file. NULL if there is none. */
static const char *find_build_id_cache(struct op_buf *path)
{
	const char *given = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");

	if (given && *given)
		return given;
	if (home && *home)
		op_buf_printf(path, "%s/.debug", home);
	return path->len ? op_buf_text(path) : NULL;
}

static void release_import(struct op_import *import)
{
	op_import_free(import);
	op_keeper_free(import->keeper);
}

static int import_profile(const struct import_options *options, struct op_error *error)
{
	OP_GUARD(op_input_close) struct op_input input = { .fd = -1 };
	OP_GUARD(import_staging_close) struct import_staging staging = IMPORT_STAGING_INIT;
	op_auto_buf struct op_buf cache = { 0 };
	op_import_fn *importer = open_input(&input, options->inputs.at[0], error)
					 ? NULL
					 : op_import_choose(&input, error);

	if (!importer)
		return -1;
	watch_signals(&input);
	if (import_staging_open(&staging, options->session_dir ?: OP_LOCAL_SESSION_DIR,
				options->session ?: OP_CURRENT_SESSION, options->append, error))
		return -1;

	struct op_keeper_config keep = { .dir = &staging.dir, .limit = options->keep_limit };
	OP_GUARD(release_import)
	struct op_import import = {
		.input = &input,
		.dir = staging.fd,
		/* The session tells no more people what ran than the file does. */
		.access.restricted = !(input.status.st_mode & S_IROTH),
		.search = &options->search,
		.build_id_cache = find_build_id_cache(&cache),
		.kallsyms = options->kallsyms,
		.verbose = options->verbose,
	};

	op_auto_step struct op_step step = { 0 };

	/* While perf is still recording, the terminal belongs to the program that it runs. */
	if (!spare_interrupts) {
		op_progress_enable();
		op_step_begin(&step, input.seekable ? input.size : 0, "Importing %s", input.name);
		input.step = &step;
	}
	if (keep.limit && !(import.keeper = op_keeper_create(&keep, &import.access)))
		return op_fail_memory(error);
	if (importer(&import, error) || op_input_check_stop(&input, error) ||
	    import_staging_commit(&staging, error))
		return -1;
	op_warn("Imported %" PRIu64 " samples into %s/samples/%s.", import.samples,
		staging.dir.path, staging.session);
	if (import.lost)
		op_warn("WARNING: Lost samples detected! %" PRIu64
			" more were lost; opreport tells why.",
			import.lost);
	return 0;
}

static int read_whole(const char *path, size_t limit, struct op_buf *into, struct op_error *error)
{
	if (!op_read_file(AT_FDCWD, path, limit, into))
		return 0;
	if (errno == EFBIG)
		return op_fail(error, EFBIG, "%s is larger than %zu bytes, so it is the wrong file",
			       path, limit);
	return op_fail(error, errno, "cannot read %s: %s", path,
		       errno == EINVAL ? "not a regular file" : strerror(errno));
}

static int blame(const char *path, struct op_error *error)
{
	struct op_error cause = *error;

	return op_fail(error, cause.code, "%s: %s", path, cause.message);
}

static int write_converted(const struct import_options *options, const struct op_abi_result *result,
			   struct op_error *error)
{
	struct stat status;

	if (result->was_native && !options->force)
		return op_fail(error, EALREADY,
			       "the source ABI is identical to the native one, so no conversion is "
			       "necessary. --force converts all the same.");
	if (!lstat(options->output, &status) && !S_ISREG(status.st_mode))
		return op_fail(error, EINVAL, "%s is not a regular file. Name another --output.",
			       options->output);
	if (op_replace_file(AT_FDCWD, options->output, result->file.data, result->file.len, 0666))
		return op_fail_errno(error, "cannot write %s", options->output);
	if (options->verbose)
		op_warn("Wrote %" PRIu64 " samples at %" PRIu64
			" places to %s, in version 0x%" PRIx32 ".",
			result->samples, result->nodes, options->output, result->version);
	return 0;
}

static int convert_sample_file(const struct import_options *options, struct op_error *error)
{
	op_auto_buf struct op_buf text = { 0 }, file = { 0 };
	const char *path = options->inputs.at[0];
	struct op_abi_result result = { 0 };
	struct op_abi abi;

	if (read_whole(options->abi, OP_MAX_ABI_FILE, &text, error) ||
	    read_whole(path, OP_MAX_SAMPLE_FILE, &file, error))
		return -1;
	if (op_abi_parse(&abi, op_cursor_over(text.data, text.len), error))
		return blame(options->abi, error);
	int status = op_abi_convert(&abi, op_cursor_over(file.data, file.len), &result, error)
			     ? blame(path, error)
			     : write_converted(options, &result, error);

	op_buf_free(&result.file);
	return status;
}

int main(int argc, char **argv)
{
	OP_GUARD(import_options_free) struct import_options options = { 0 };
	struct op_error error;
	int result = import_options_parse(&options, argc, argv, &error);

	signal(SIGXFSZ, SIG_IGN); /* a limit on the file's size is then an error like any other */
	if (!result && !options.answered)
		result = options.abi ? convert_sample_file(&options, &error)
				     : import_profile(&options, &error);
	return result ? op_cli_fail("opimport: ", &error, EXIT_FAILURE) : EXIT_SUCCESS;
}
