// SPDX-License-Identifier: GPL-2.0-or-later
/* A sum of samples, and the statistics of one sum as a part of another. */
#pragma once

#include <stdint.h>

struct pp_tally {
	uint64_t count, weight;
	double squares; /* the sum of each sample's squared weight */
};

/* A tally of `count` samples that weigh `weight` together. */
struct pp_tally pp_tally_of(uint64_t count, uint64_t weight);
void pp_tally_add(struct pp_tally *sum, const struct pp_tally *part);
/* By weight, then by count. */
int pp_tally_compare(const struct pp_tally *a, const struct pp_tally *b);

/* 0 if the whole is empty. */
double pp_percent(uint64_t part, uint64_t whole);

struct pp_interval {
	double low, high; /* in percent */
};

/* The 95% Wilson score interval of the part's share of the weight. */
struct pp_interval pp_confidence(const struct pp_tally *part, const struct pp_tally *whole);
