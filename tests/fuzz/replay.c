// SPDX-License-Identifier: GPL-2.0-or-later
/* Stands in for libFuzzer: gives the target each file that is named, once. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

static int replay(const char *path)
{
	FILE *file = fopen(path, "re");
	struct stat status;

	if (!file)
		return -1;
	/* No byte to spare, so that a sanitizer sees any read past the end. */
	size_t size = fstat(fileno(file), &status) ? 0 : (size_t)status.st_size;
	uint8_t *data = malloc(size ? size : 1);
	int result = data && fread(data, 1, size, file) == size ? 0 : -1;

	fclose(file);
	if (!result)
		LLVMFuzzerTestOneInput(data, size);
	free(data);
	return result;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (replay(argv[i])) {
			perror(argv[i]);
			return EXIT_FAILURE;
		}
	}
	printf("replayed %d\n", argc - 1);
	return EXIT_SUCCESS;
}
