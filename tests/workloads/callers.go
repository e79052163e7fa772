// SPDX-License-Identifier: GPL-2.0-or-later

// Two callers, weighted 3:1, of a leaf that has no frame.
package main

import "time"

var sink uint64

//go:noinline
func leaf() {
	for i := 0; i < 20000; i++ {
		sink = sink*31 + 1
	}
}

//go:noinline
func thrice() { leaf(); leaf(); leaf() }

//go:noinline
func once() { leaf() }

func main() {
	for began := time.Now(); time.Since(began) < 400*time.Millisecond; {
		thrice()
		once()
	}
}
