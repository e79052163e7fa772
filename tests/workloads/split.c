/* Known answer: heavy, medium and light take 60%, 30% and 10% of the CPU time.
 * Usage: split [ROUNDS]   (one round is roughly 10 ms) */
#include <stdlib.h>

static volatile unsigned long sink;

#define SPIN(n)                                                                                    \
	do {                                                                                       \
		unsigned long x = sink;                                                            \
		for (long i = 0; i < (n); i++)                                                     \
			x = x * 6364136223846793005UL + 1;                                         \
		sink = x;                                                                          \
	} while (0)

__attribute__((noinline)) void heavy(void)
{
	SPIN(3600000);
}
__attribute__((noinline)) void medium(void)
{
	SPIN(1800000);
}
__attribute__((noinline)) void light(void)
{
	SPIN(600000);
}

int main(int argc, char **argv)
{
	for (long r = argc > 1 ? atol(argv[1]) : 300; r > 0; r--) {
		heavy();
		medium();
		light();
	}
	return 0;
}
