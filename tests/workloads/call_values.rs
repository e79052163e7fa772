// SPDX-License-Identifier: GPL-2.0-or-later
// The conventions of Rust. call_values.c explains the comments with arrows.
use std::hint::black_box as hide;

#[derive(Clone, Copy)]
enum Colour {
    Red,
    Green,
}

#[inline(never)]
fn scalars(a: i8, b: u64, c: f64, d: bool, e: char, f: Colour) -> i32 {
    hide((a, b, c, d, e, f));
    i32::from(a) * 2
}

#[inline(never)]
fn text(a: &str, b: (), c: &[u8], d: u32) -> usize {
    hide((a, b, c, d));
    a.len()
}

#[inline(never)]
fn large(a: [u64; 4], b: u32) -> [u64; 3] {
    [hide(a)[0], u64::from(b), 0]
}

#[inline(never)]
fn unsettled(a: u32, b: Option<u32>, c: u32) -> u32 {
    a + b.unwrap_or(0) + c
}

fn main() {
    hide(Colour::Red);
    // ~> call_values::scalars(-3, 5000000000, 0.25, true, 'x', Green) = -6
    hide(scalars(hide(-3), hide(5_000_000_000), hide(0.25), hide(true), hide('x'), hide(Colour::Green)));
    // ~> call_values::text("abc", {}, {*, 2}, 9) = 3
    hide(text(hide(&"abcdef"[..3]), (), hide(&[1, 2]), hide(9)));
    // ~> call_values::large({...}, 6) = {...}
    hide(large(hide([1; 4]), hide(6)));
    // ?> call_values::unsettled(1, {...}, 3) = 6
    hide(unsettled(hide(1), hide(Some(2)), hide(3)));
    let captured = hide(4);
    let closure: &dyn Fn(u32, u32) -> u32 = &|a, b| a + b + captured;
    // ?> call_values::main::{closure#0}(5, 6) = 15
    hide(hide(closure)(5, 6));
}
