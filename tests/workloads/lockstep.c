/* Known answer: early takes 25% and late 75% of every period of the monotonic clock.
 * A sampler that fires at a fixed multiple of that period sees only one of them.
 * Usage: lockstep [PERIOD_NS [SECONDS]] */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;
static long period;

static long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000L + t.tv_nsec;
}

#define SPIN_WHILE(cond)                                                                           \
	while (cond)                                                                               \
		for (int i = 0; i < 1000; i++)                                                     \
	sink++

__attribute__((noinline)) void early(void)
{
	SPIN_WHILE(now() % period < period / 4);
}
__attribute__((noinline)) void late(void)
{
	SPIN_WHILE(now() % period >= period / 4);
}

int main(int argc, char **argv)
{
	period = argc > 1 ? atol(argv[1]) : 1000000;
	long end = now() + (argc > 2 ? atol(argv[2]) : 3) * 1000000000L;
	while (now() < end) {
		early();
		late();
	}
	return 0;
}
