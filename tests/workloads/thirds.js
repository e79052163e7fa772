// SPDX-License-Identifier: GPL-2.0-or-later
// Known answer: heavy takes two thirds of the time, and light one.
'use strict';

function heavy(x) {
  for (let i = 0; i < 2000000; i++) x = (Math.imul(x, 1103515245) + 12345) | 0;
  return x;
}

function light(x) {
  for (let i = 0; i < 1000000; i++) x = (Math.imul(x, 1103515245) + 12345) | 0;
  return x;
}

let sink = 0;
for (let round = 0; round < 200; round++) sink = light(heavy(sink));
process.stdout.write(`${process.pid}\n`);
