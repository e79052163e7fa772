// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls with known values. Each comment with an arrow is a call as opcalls shows it, where "*" is
 * any text. After a wavy arrow, optimized code may have "?" for any value, but never another one.
 * After an arrow with a question mark, so may any code.
 */
#include <complex.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The compiler may assume nothing about the first, and may rework the second. */
#ifndef KEPT
#define KEPT __attribute__((noinline, weak))
#endif
#define OPEN __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

enum colour {
	RED,
	GREEN,
	BLUE,
	NONE = -1
};
enum mode {
	READ = 1,
	WRITE = 2,
	APPEND = 8
};

struct pair {
	int a, b;
};

struct mixed {
	double weight;
	const char *name;
};

struct point {
	float x, y, z;
};

struct big {
	long a, b, c;
};

struct __attribute__((packed)) squeezed {
	char tag;
	int number;
};

struct flags {
	unsigned low : 3, high : 7;
	float scale;
};

union either {
	float real;
	int whole;
};

struct wide {
	long double value;
};

typedef float four __attribute__((vector_size(16)));
typedef void nothing;

struct pair options;
static volatile int seven = 7;

KEPT long integers(signed char a, unsigned char b, short c, unsigned d, long e, unsigned long f)
{
	USE(0);
	return (long)(a + b + c + d + e + f) ? -9 : 0;
}

KEPT __int128 huge(int a, __int128 b, int c)
{
	USE(0);
	return b * a * c;
}

KEPT bool letters(char a, char b, bool c)
{
	USE(0);
	return c && a != b;
}

KEPT float reals(float a, int b, double c, long double d, long double e)
{
	USE(0);
	return (float)(a * (float)b + c + d + e);
}

KEPT long double longest(long double a)
{
	USE(0);
	return a * 2;
}

KEPT enum colour enums(enum colour a, enum colour b, enum mode c, enum mode d)
{
	USE(0);
	return a + b + c + d ? NONE : RED;
}

KEPT const char *strings(const char *a, char *b, const char *c, const char *d)
{
	USE(b);
	USE(c);
	USE(d);
	return a + 1;
}

KEPT nothing pointers(struct pair *a, void *b, long double (*c)(long double))
{
	USE(a);
	USE(b);
	USE(c);
}

KEPT struct pair small(struct pair a, struct mixed b, struct point c, int d, double e)
{
	USE(b.name);
	return (struct pair){ a.a + a.b + d, (int)(b.weight + c.x + c.y + c.z + e) };
}

KEPT struct big large(int a, struct big b, int c)
{
	USE(0);
	return (struct big){ a, b.a + b.b + b.c, c };
}

KEPT struct mixed odd(struct squeezed a, struct flags b, union either c, struct wide d, int e)
{
	USE(0);
	return (struct mixed){ (double)(d.value + a.number + b.high + c.whole + e), "odd" };
}

KEPT double complex vectors(four a, double complex b, float c)
{
	USE(0);
	return b + a[1] + c;
}

KEPT long spilled(long a, long b, long c, long d, long e, struct mixed *f, char g, long h)
{
	USE(0);
	return a + b + c + d + e + !f + g + h;
}

KEPT long crowded(long a, long b, long c, long d, long e, ldiv_t f, long g, long double h, long i)
{
	USE(0);
	return a + b + c + d + e + f.quot + f.rem + g + (long)h + i;
}

KEPT int variadic(const char *format, ...)
{
	USE(0);
	return *format;
}

OPEN int ignores(int unused, int used)
{
	(void)unused;
	return used + 1;
}

static OPEN int loses_first(int unused, int used)
{
	(void)unused;
	USE(used);
	return used + 100;
}

static OPEN int gets_constant(int constant, int varying)
{
	USE(varying);
	return constant * varying;
}

static OPEN int gets_member(const struct pair *pair, int extra)
{
	USE(extra);
	return pair->b + extra;
}

static OPEN int overwrites(int first, int second)
{
	USE(first = second);
	return first;
}

static void reworked(void)
{
	options.b = seven;
	USE(ignores(seven + 1, seven));	       // ~> ignores(8, 7) = 8
	loses_first(seven + 2, seven);	       // ~> loses_first(9, 7) = 107
	USE(gets_constant(6, seven));	       // ~> gets_constant(6, 7) = 42
	USE(gets_member(&options, seven + 1)); // ~> gets_member(&options, 8) = 15
	USE(overwrites(seven + 3, seven));     // ~> overwrites(10, 7) = 7
}

static void library(void)
{
	char *block = calloc(1, 56); // => calloc(1, 56) = 0x*

	USE(strlen("minimal"));	      // => strlen("minimal") = 7
	USE(strncpy(block, "ab", 9)); // => strncpy(0x*, "ab", 9) = 0x*
	free(block);
	// => open("/dev/null", O_WRONLY|O_CLOEXEC) = *
	close(open("/dev/null", O_WRONLY | O_CLOEXEC));
	lseek(-1, -2, SEEK_END); // => lseek(-1, -2, SEEK_END) = -1
	// => mmap(0, 4096, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = 0x*
	USE(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	signal(SIGUSR1, SIG_IGN);   // => signal(SIGUSR1, 0x1) = *
	USE((int)powf(1.5F, 2));    // => powf(1.5, 2.0) = 2.25
	USE((int)ldexpl(0.75L, 3)); // => ldexpl(0.75, 3) = 6.0
}

int main(void)
{
	// => integers(-1, 200, -300, 4000000000, -5000000000, 18446744073709551615) = -9
	integers(-1, 200, -300, 4000000000U, -5000000000, -1UL);
	// => huge(-1, 1267650600228229401496703205376, 2) = -2535301200456458802993406410752
	huge(-1, (__int128)1 << 100, 2);
	letters('a', '\n', true);	  // => letters('a', '\n', true) = true
	reals(0.5F, 2, 0.1, 2.5L, -0.1L); // => reals(0.5, 2, 0.1, 2.5, -0.1) = 3.5
	longest(1e400L);		  // => longest(1e+400) = 2e+400
	enums(BLUE, 7, READ | APPEND,
	      WRITE | 64); // => enums(BLUE, 7, READ|APPEND, WRITE|0x40) = NONE
	// => strings("a\"b\n", NULL, 0x8, "") = "\"b\n"
	strings("a\"b\n", NULL, (const char *)8, "");
	pointers(&options, NULL, longest); // => pointers(&options, 0, &longest)
	// => small({1, -2}, {0.5, "x"}, {1.0, 2.0, 3.0}, 4, 5.5) = {3, 12}
	small((struct pair){ 1, -2 }, (struct mixed){ 0.5, "x" }, (struct point){ 1, 2, 3 }, 4,
	      5.5);
	large(1, (struct big){ 2, 3, 4 }, 5); // => large(1, {2, 3, 4}, 5) = {...}
	// => odd({...}, {...}, {...}, {4.0}, 5) = {15.0, "odd"}
	odd((struct squeezed){ 0, 1 }, (struct flags){ .high = 2 }, (union either){ .whole = 3 },
	    (struct wide){ 4 }, 5);
	// => vectors({...}, {1.0, 2.0}, 3.0) = {6.0, 2.0}
	vectors((four){ 1, 2 }, 1 + 2 * I, 3);
	spilled(1, 2, 3, 4, 5, NULL, 'A', 8); // => spilled(1, 2, 3, 4, 5, 0, 'A', 8) = 89
	// => crowded(1, 2, 3, 4, 5, {6, 7}, 8, 9.0, 10) = 55
	crowded(1, 2, 3, 4, 5, (ldiv_t){ 6, 7 }, 8, 9, 10);
	variadic("%d", 1, 2.0); // => variadic("%d") = 37
	reworked();
	library();
	return 0;
}
