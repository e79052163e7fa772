// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints what passes through each kind of register, and through unusual frames. Needs AVX. */
#include <complex.h>
#include <errno.h>
#include <fenv.h>
#include <immintrin.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "call.h"

struct pair {
	long first, second;
};

TRACED double many(long a, long b, long c, long d, long e, long f, long g, double h, double i,
		   double j, double k, double l, double m, double n, double o, double p)
{
	return (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g) + 8 * h + 9 * i +
	       10 * j + 11 * k + 12 * l + 13 * m + 14 * n + 15 * o + 16 * p;
}

TRACED __m256d wide(__m256d a, __m256d b)
{
	return a * b + a;
}

TRACED long double complex extended(long double x)
{
	return x / 3 + x * I;
}

TRACED struct pair both(long value)
{
	return (struct pair){ value, -value };
}

TRACED double variadic(int count, ...)
{
	double sum = 0;
	va_list rest;

	va_start(rest, count);
	while (count--)
		sum += va_arg(rest, double);
	va_end(rest);
	return sum;
}

TRACED int swap_errno(int value)
{
	int former = errno;

	errno = value;
	return former;
}

TRACED void fill(volatile char *bytes)
{
	bytes[0] = 5;
}

/* GCC copies the return address into this frame, which it aligns. */
TRACED int realigned(int size)
{
	char aligned[64] __attribute__((aligned(64)));
	char varying[size];

	fill(aligned);
	fill(varying);
	return aligned[0] + varying[0];
}

TRACED int with_nested(int value)
{
#ifdef __clang__
	return value + 1;
#else
	TRACED int nested(int more)
	{
		return value + more;
	}
	int sum = nested(1);

	AFTER();
	return sum;
#endif
}

TRACED int odd(int n);

TRACED int even(int n)
{
	return n ? odd(n - 1) : 1;
}

TRACED int odd(int n)
{
	return n ? even(n - 1) : 0;
}

/* At -O2 its caller knows which registers it leaves alone. */
static __attribute__((noinline)) long frugal(long value)
{
	return value + 1;
}

TRACED long trusting(long a, long b, long c, long d, long e, long f)
{
	long first = frugal(a), second = frugal(first * b);

	return first + second + a + b * c + d * e + f;
}

int main(void)
{
	/* The first call of each takes the longest way through a tracer, and the second the
	 * shortest. */
	for (int i = 0; i < 2; i++) {
		__m256d vector = wide(_mm256_set_pd(1, 2, 3, 4), _mm256_set_pd(5, 6, 7, 8));
		long double complex number = extended(1);
		struct pair pair = both(9);

		printf("%g %g %g %g\n", vector[0], vector[1], vector[2], vector[3]);
		printf("%.20Lg %Lg %ld %ld\n", creall(number), cimagl(number), pair.first,
		       pair.second);
		printf("%g\n", many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16));
		printf("%g %g\n", variadic(3, 1.5, 2.5, 3.5), pow(2 + i, 0.5));
		printf("%d %d %d\n", realigned(10 + i), with_nested(i), even(5));
		printf("%ld\n", trusting(1, 2, 3, 4, 5, 6));
		errno = 1234;
		feclearexcept(FE_ALL_EXCEPT);
		int former = swap_errno(4321), later = errno;

		printf("%d %d %d\n", former, later, fetestexcept(FE_ALL_EXCEPT));
	}
	return 0;
}
