// SPDX-License-Identifier: GPL-2.0-or-later
/* ophelp --doctor. */
#pragma once

#include <stdio.h>

#include "utils/help/facts.h"

void op_doctor_print(const struct op_facts *facts, FILE *out);
