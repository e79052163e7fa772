// SPDX-License-Identifier: GPL-2.0-or-later
/* The slow program of doc/guide.md: it counts the distinct words of its input, by linear search. */
#include <stdio.h>
#include <string.h>

static char known[1 << 16][32];
static int count;

__attribute__((noinline)) int find(const char *word)
{
	for (int i = 0; i < count; i++)
		if (strcmp(known[i], word) == 0)
			return i;
	return -1;
}

int main(void)
{
	while (count < 1 << 16 && scanf("%31s", known[count]) == 1)
		count += find(known[count]) < 0;
	printf("%d\n", count);
	return 0;
}
