// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stacks that are hard to walk. Usage: stacks MICROSECONDS CASE...
 * Each case spends so much CPU time under the function of its name.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

/* Neither inlined nor cloned. Each call is followed by something, so that it is no jump. */
#define FUNCTION __attribute__((noinline, used)) void
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

static long amount;
static volatile long sink;

#define REPEAT(times, work)                                                                        \
	for (long end = cpu_microseconds() + amount, rounds = 0;                                   \
	     !rounds++ || cpu_microseconds() < end;)                                               \
		for (int i = 0; i < (amount ? (times) : 2); i++)                                   \
			(work);                                                                    \
	AFTER_CALL()

FUNCTION work(void)
{
	spin(amount);
	AFTER_CALL();
}

/* Much of its time is in its prologue and epilogue. */
FUNCTION tiny(void)
{
	sink = sink / 7 + 1000003;
}

#define CALLS_TINY(name, times)                                                                    \
	FUNCTION name(void)                                                                        \
	{                                                                                          \
		volatile int frame[4] = { times };                                                 \
                                                                                                   \
		for (int i = frame[0]; i > 0; i--)                                                 \
			tiny();                                                                    \
		AFTER_CALL();                                                                      \
	}

CALLS_TINY(thrice, amount ? 3000 : 3)
CALLS_TINY(once, amount ? 1000 : 1)

FUNCTION prologue(void)
{
	REPEAT(10, (thrice(), once()));
}

FUNCTION inner_handler(int number)
{
	sink = number;
	work();
	AFTER_CALL();
}

FUNCTION outer_handler(int number)
{
	sink = number;
	raise(SIGUSR2);
	AFTER_CALL();
}

static void handle(int number, void (*handler)(int), int flags)
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

FUNCTION nested_signals(void)
{
	handle(SIGUSR1, outer_handler, 0);
	handle(SIGUSR2, inner_handler, 0);
	raise(SIGUSR1);
	AFTER_CALL();
}

FUNCTION other_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	handle(SIGUSR1, inner_handler, SA_ONSTACK);
	raise(SIGUSR1);
	AFTER_CALL();
}

static void ignore(int number)
{
	sink = number;
}

FUNCTION many_signals(void)
{
	handle(SIGUSR1, ignore, 0);
	REPEAT(100, raise(SIGUSR1));
}

FUNCTION in_fibre(void)
{
	work();
	AFTER_CALL();
}

FUNCTION fibre(void)
{
	static char stack[1 << 16];
	ucontext_t here, there;

	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	there.uc_link = &here;
	makecontext(&there, in_fibre, 0);
	swapcontext(&here, &there);
}

FUNCTION stubs(void)
{
	REPEAT(50000, sink += ffs((int)sink) + (long)pthread_getspecific(0));
}

FUNCTION vdso(void)
{
	struct timespec now;

	REPEAT(5000, clock_gettime(CLOCK_MONOTONIC, &now));
}

FUNCTION kernel(void)
{
	static char bytes[1 << 14];

	REPEAT(10, sink = getrandom(bytes, sizeof(bytes), 0));
}

__attribute__((noinline)) void *in_thread(void *unused)
{
	work();
	AFTER_CALL();
	return unused;
}

FUNCTION thread(void)
{
	pthread_t other;

	pthread_create(&other, NULL, in_thread, NULL);
	pthread_join(other, NULL);
}

/* Most of its pages are never touched. */
FUNCTION large_frame(void)
{
	volatile unsigned char frame[100 << 10];

	frame[0] = 1;
	work();
	sink = frame[0];
}

FUNCTION realigned(void)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *more = __builtin_alloca((size_t)sink % 64 + 64);

	aligned[0] = more[0] = 1;
	work();
	sink = aligned[0] + more[0];
}

static void spawn_one(void)
{
	pid_t child = vfork(); /* NOLINT(*vfork*): its return address lies in a register */

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

static void *briefly(void *unused)
{
	for (long end = cpu_microseconds() + 1200; cpu_microseconds() < end;)
		sink++;
	return unused;
}

FUNCTION short_threads(void)
{
	pthread_t other;

	for (long count = amount / 1200; count > 0; count--) {
		pthread_create(&other, NULL, briefly, NULL);
		pthread_join(other, NULL);
	}
}

FUNCTION spawning(void)
{
	REPEAT(5, spawn_one());
}

#define CASE(name)                                                                                 \
	if (strcmp(argv[i], #name) == 0)                                                           \
	name()

int main(int argc, char **argv)
{
	amount = atol(argv[1]);
	for (int i = 2; i < argc; i++) {
		CASE(prologue);
		CASE(nested_signals);
		CASE(other_stack);
		CASE(many_signals);
		CASE(fibre);
		CASE(stubs);
		CASE(vdso);
		CASE(kernel);
		CASE(thread);
		CASE(large_frame);
		CASE(realigned);
		CASE(spawning);
		CASE(short_threads);
	}
	return 0;
}
