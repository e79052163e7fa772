// SPDX-License-Identifier: GPL-2.0-or-later
/* optrace listen: its options, and its start in the foreground or as a daemon. */
#include "utils/trace/listen.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "libop/base/cli.h"
#include "utils/trace/verbs.h"

enum {
	KEY_BIND = 256,
	KEY_MAX_CLIENTS,
	KEY_MAX_SIZE,
	KEY_MIN_FREE,
	KEY_IDLE,
};

enum {
	MAX_PREFIX = 128, /* leaves room in a file's name for the client's */
	MAX_CLIENTS = 1024,
	MAX_IDLE_SECONDS = 366 * 24 * 3600,
};

#define MAX_SIZE (UINT64_C(1) << 40)

static const struct poptOption option_table[] = {
	{ "port", 'p', POPT_ARG_STRING, NULL, 'p', "the TCP port; 0 takes a free one", "PORT" },
	{ "bind", 0, POPT_ARG_STRING, NULL, KEY_BIND,
	  "listen on this address, not on loopback; may be repeated", "ADDRESS" },
	{ "directory", 'd', POPT_ARG_STRING, NULL, 'd', "where the traces go (.)", "DIR" },
	{ "output", 'o', POPT_ARG_STRING, NULL, 'o', "call them NAME.HOST:PORT.dat (trace)",
	  "NAME" },
	{ "log", 'l', POPT_ARG_STRING, NULL, 'l', "append messages to this file", "LOGFILE" },
	{ "daemon", 'D', POPT_ARG_NONE, NULL, 'D', "go on in the background", NULL },
	{ "max-clients", 0, POPT_ARG_STRING, NULL, KEY_MAX_CLIENTS, "at one time (16)", "N" },
	{ "max-size", 0, POPT_ARG_STRING, NULL, KEY_MAX_SIZE, "of one trace's pages (16G)",
	  "SIZE" },
	{ "min-free", 0, POPT_ARG_STRING, NULL, KEY_MIN_FREE,
	  "leave this much of the disk free (256M)", "SIZE" },
	{ "idle", 0, POPT_ARG_STRING, NULL, KEY_IDLE,
	  "end a recording that is silent for so long (3600)", "SECONDS" },
	{ "help", 'h', POPT_ARG_NONE, NULL, 'h', "show this help", NULL },
	POPT_TABLEEND
};

struct options {
	struct listen_config config;
	struct op_list hosts;
	char *dir, *prefix, *log;
	uint64_t port;
	bool has_port, daemon, help;
};

static void free_options(struct options *options)
{
	op_close(&options->config.dir);
	op_list_free(&options->hosts);
	free(options->dir);
	free(options->prefix);
	free(options->log);
}

static int set_text(char **text, const char *value, struct op_error *error)
{
	free(*text);
	*text = strdup(value);
	return *text ? 0 : op_fail_memory(error);
}

static int set_size(const char *option, const char *value, uint64_t *size, struct op_error *error)
{
	if (op_parse_size(value, MAX_SIZE, size))
		return 0;
	return op_fail(error, EINVAL, "%s needs a size of up to 1T, such as 500M, not \"%s\"",
		       option, value);
}

static int take_option(void *context, int key, const char *value, struct op_error *error)
{
	struct options *options = context;
	struct listen_config *config = &options->config;

	switch (key) {
	case 'p':
		options->has_port = true;
		return op_cli_number("-p", value, 0, UINT16_MAX, &options->port, error);
	case 'd':
		return set_text(&options->dir, value, error);
	case 'l':
		return set_text(&options->log, value, error);
	case 'o':
		if (!*value || strchr(value, '/') || strlen(value) > MAX_PREFIX)
			return op_fail(error, EINVAL,
				       "-o needs a name of 1 to %d bytes without a \"/\"; "
				       "-d chooses the directory",
				       MAX_PREFIX);
		return set_text(&options->prefix, value, error);
	case KEY_BIND:
		return op_list_add(&options->hosts, value) ? op_fail_memory(error) : 0;
	case KEY_MAX_CLIENTS:
		return op_cli_number("--max-clients", value, 1, MAX_CLIENTS, &config->max_clients,
				     error);
	case KEY_MAX_SIZE:
		return set_size("--max-size", value, &config->max_size, error);
	case KEY_MIN_FREE:
		return set_size("--min-free", value, &config->min_free, error);
	case KEY_IDLE:
		return op_cli_number("--idle", value, 1, MAX_IDLE_SECONDS, &config->idle_seconds,
				     error);
	default:
		options->daemon |= key == 'D';
		options->help |= key == 'h';
		return 0;
	}
}

static const struct op_command_line command = {
	.name = "optrace listen",
	.synopsis = "-p PORT [OPTION...]",
	.options = option_table,
	.handle = take_option,
};

static int open_directory(struct options *options, struct op_error *error)
{
	const char *path = options->dir ?: ".";

	options->config.prefix = options->prefix ?: "trace";
	options->config.dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (options->config.dir < 0 || faccessat(options->config.dir, ".", W_OK | X_OK, 0))
		return op_fail_errno(error, "cannot write in %s", path);
	return 0;
}

/* A session has a socket for each of its client's CPUs, and must outlive a refused write. */
static void prepare_process(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	listen_server_hold_signals();
}

static void announce(struct listen_server *server, const struct options *options, pid_t pid)
{
	op_auto_buf struct op_buf text = { 0 };

	op_buf_printf(&text, "Listening on %s, as process %d. %s", op_buf_text(&server->names), pid,
		      server->is_public
			      ? "Anyone who can reach that can store traces here, and they travel "
				"unencrypted."
			      : "That is loopback: other machines can connect only with --bind.");
	if (options->daemon && !options->log)
		op_buf_printf(&text, " Without -l, further messages are dropped.");
	listen_log_announce(op_buf_text(&text));
}

static int detach(struct op_error *error)
{
	op_auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0 || setsid() < 0 || chdir("/") || dup2(null, STDIN_FILENO) < 0 ||
	    dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0)
		return op_fail_errno(error, "cannot go into the background");
	return 0;
}

static int start(struct options *options, struct op_error *error)
{
	OP_GUARD(listen_server_close) struct listen_server server = { 0 };

	if (open_directory(options, error) ||
	    listen_server_open(&server, &options->hosts, (uint16_t)options->port, error) ||
	    listen_log_open(options->log, error))
		return -1;
	prepare_process();
	pid_t pid = options->daemon ? fork() : getpid();

	if (pid < 0)
		return op_fail_errno(error, "cannot go into the background");
	if (pid)
		announce(&server, options, pid);
	if (pid && options->daemon)
		return 0;
	if (options->daemon && detach(error))
		return -1;
	return listen_server_run(&server, &options->config, error);
}

int optrace_listen(int argc, char **argv, int *status, struct op_error *error)
{
	op_auto_list struct op_list operands = { 0 };
	OP_GUARD(free_options)
	struct options options = {
		.config.dir = -1,
		.config.max_clients = 16,
		.config.max_size = UINT64_C(16) << 30,
		.config.min_free = UINT64_C(256) << 20,
		.config.idle_seconds = 3600,
	};

	*status = EXIT_SUCCESS;
	if (op_cli_parse(&command, argc, argv, &options, &operands, error))
		return -1;
	if (options.help) {
		op_cli_help(&command, stdout, true);
		return 0;
	}
	if (operands.len)
		return op_fail(error, EINVAL, "listen takes only options, not \"%s\"",
			       operands.at[0]);
	if (!options.has_port)
		return op_fail(error, EINVAL, "listen needs a port: -p PORT");
	return start(&options, error);
}
