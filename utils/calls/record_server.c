// SPDX-License-Identifier: GPL-2.0-or-later
/* Answers traced processes, which have the token, and "opcalls snapshot". */
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "utils/calls/record.h"

int record_server_open(struct record_server *server, struct op_error *error)
{
	uint8_t secret[OPC_TOKEN_SIZE / 2];

	if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
		return op_fail_errno(error, "cannot get random bytes");
	op_hex(server->variable, secret, sizeof(secret));
	server->listener = record_socket_listen(server->variable + OPC_TOKEN_SIZE);
	return server->listener < 0 ? op_fail_errno(error, "cannot open the recorder's socket") : 0;
}

void record_server_close(struct record_server *server)
{
	while (server->client_count)
		op_close(&server->clients[--server->client_count]);
	op_close(&server->listener);
	op_map_each(slot, &server->starting)
		free(slot->pointer);
	op_map_free(&server->starting);
}

static void greet(struct recorder *recorder, int link, pid_t pid, const struct opc_request *request)
{
	struct record_arena *arena = &recorder->arena;
	struct op_map_slot *slot = op_map_put(&recorder->server.starting, (uint64_t)pid);
	struct opc_answer answer = { .size = sizeof(struct opc_arena) };

	if (!slot || !(slot->pointer = slot->pointer ?: malloc(sizeof(answer.process))))
		return;
	uint32_t former = record_arena_end_process(arena, (uint32_t)pid, OP_ENDED_BY_EXEC, 0);

	answer.process = (struct opc_process){
		.id = __atomic_add_fetch(&arena->shared->processes, 1, __ATOMIC_RELAXED),
		.parent = former,
		.origin = OP_ORIGIN_EXEC,
		.pid = request->pid,
		.foreign = request->pid != (uint32_t)pid,
		.started = op_now(),
	};
	memcpy(slot->pointer, &answer.process, sizeof(answer.process));
	record_socket_send(link, &answer, sizeof(answer), arena->fd);
}

static void send_table(struct recorder *recorder, int link, pid_t pid,
		       const struct opc_request *request)
{
	struct record_server *server = &recorder->server;
	uint32_t id = record_images_find(&recorder->images, pid, request);
	struct opc_process *process = op_map_pointer(&server->starting, (uint64_t)pid);

	if (!id)
		return;
	const struct record_image *image = &recorder->images.all.at[id - 1];

	if (process) {
		process->program = id;
		record_arena_begin_process(&recorder->arena, process);
		record_events_expect(&recorder->events, (uint32_t)pid);
		op_map_remove(&server->starting, (uint64_t)pid);
		free(process);
		server->greetings++;
	}
	record_socket_send(link, &(struct opc_answer){ .size = image->size },
			   sizeof(struct opc_answer), image->table);
}

static const char *take_snapshot(struct recorder *recorder, uid_t user, int file)
{
	OP_GUARD(op_calls_writer_free) struct op_calls_writer copy = { .fd = file };
	struct stat status;

	if (user != 0 && user != geteuid())
		return "the recorder belongs to another user";
	if (fstat(file, &status) || !S_ISREG(status.st_mode))
		return "the recorder was given no file";
	record_clock_mark(&recorder->clock, &recorder->writer, true);
	record_save(recorder, false);
	op_calls_begin_copy(&copy, &recorder->writer);
	record_arena_copy(&recorder->arena, &copy);
	op_calls_fact(&copy, "snapshot", "%" PRIu64, op_now());
	return op_calls_end(&copy) ? strerror(copy.failure) : "";
}

static bool has_token(const struct record_server *server, const struct opc_request *request)
{
	unsigned difference = 0;

	for (size_t i = 0; i < OPC_TOKEN_SIZE; i++)
		difference |= (unsigned)(server->variable[i] ^ request->token[i]);
	return !difference;
}

/* False if the request has not come yet. */
static bool answer(struct recorder *recorder, int link)
{
	op_auto_close int file = -1;
	struct opc_request request;
	struct ucred peer;
	ssize_t size = record_socket_receive(link, &request, sizeof(request), &file);

	if (size != sizeof(request) || request.abi != OPC_ABI || record_socket_peer(link, &peer))
		return size >= 0 || errno != EAGAIN;
	request.name[sizeof(request.name) - 1] = '\0';
	if (request.kind == OPC_SNAPSHOT) {
		const char *failure = take_snapshot(recorder, peer.uid, file);

		record_socket_send(link, failure, strlen(failure) + 1, -1);
	} else if (has_token(&recorder->server, &request) && !recorder->writer.failure) {
		(request.kind == OPC_HELLO ? greet : send_table)(recorder, link, peer.pid,
								 &request);
	}
	return true;
}

size_t record_serve(struct recorder *recorder)
{
	struct record_server *server = &recorder->server;
	size_t kept = 0, answered = 0;

	/* One that says nothing must not keep others out. */
	if (server->client_count == RECORD_MAX_CLIENTS)
		op_close(&server->clients[0]);
	while (server->client_count < RECORD_MAX_CLIENTS) {
		int link = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (link < 0)
			break;
		server->clients[server->client_count++] = link;
	}
	for (size_t i = 0; i < server->client_count; i++) {
		int link = server->clients[i];

		if (link >= 0 && answer(recorder, link)) {
			op_close(&link);
			answered++;
		}
		if (link >= 0)
			server->clients[kept++] = link;
	}
	server->client_count = kept;
	return answered;
}
