// SPDX-License-Identifier: GPL-2.0-or-later
/* With other.c, a program of nested inlined calls. It is C and C++ alike. */
#include "nest.h"

volatile unsigned sink;

int main(void)
{
	return (int)(from_header(sink) + middle(sink) + other(sink));
}
