// SPDX-License-Identifier: GPL-2.0-or-later
// Elements and numbers. A page joins this folder and its own into one script, this file first.
"use strict";

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} [classes]
 * @param {...(Node | string)} content
 */
function make(tag, classes = "", ...content) {
	const element = document.createElement(tag);
	if (classes) element.className = classes;
	element.append(...content);
	return element;
}

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 */
function byId(id, type) {
	const element = document.getElementById(id);
	if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no ${id}`);
	return /** @type {T} */ (element);
}

/**
 * @param {string} text
 * @param {() => void} action
 */
function button(text, action, classes = "") {
	const element = make("button", classes, text);
	element.addEventListener("click", (event) => {
		event.stopPropagation();
		action();
	});
	return element;
}

/**
 * A menu with one choice is disabled, and then looks like plain text.
 * @param {HTMLSelectElement} menu
 * @param {string[]} choices
 */
function fillMenu(menu, choices, chosen = 0) {
	menu.replaceChildren(...choices.map((text) => new Option(text)));
	menu.selectedIndex = chosen;
	menu.disabled = choices.length < 2;
	menu.title = choices[chosen] ?? "";
}

/** @param {string} name of a variable of theme.css */
function colour(name) {
	return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Sizes a canvas, clears it, and returns a pen that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function beginDrawing(canvas, width, height) {
	const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	canvas.style.width = `${width}px`;
	canvas.style.height = `${height}px`;
	pen.scale(devicePixelRatio, devicePixelRatio);
	return pen;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
	return Math.max(low, Math.min(high, value));
}

/** @typedef {{ count: number, weight: number }} Tally */

/**
 * Only nothing reads as 0%, and only the whole as 100%.
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
	if (!part || !whole) return "0%";
	if (part >= whole) return "100%";
	const text = ((100 * part) / whole).toFixed(2);
	return text === "0.00" ? "<0.01%" : text === "100.00" ? ">99.99%" : `${text}%`;
}

/** @param {number} count */
function grouped(count) {
	return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
	return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds */
function duration(nanoseconds) {
	/** @type {[number, string, number][]} */
	const units = [
		[3600e9, "h", 2],
		[60e9, "min", 5],
		[1e9, "s", 1],
		[1e6, "ms", 1],
		[1e3, "µs", 1],
	];
	const [size, unit] = units.find(([each, , least]) => nanoseconds >= each * least) ?? [1, "ns"];
	return `${Number((nanoseconds / size).toPrecision(3))} ${unit}`;
}

/** @param {string} path */
function baseName(path) {
	return path.slice(path.lastIndexOf("/") + 1);
}

const LONGEST_PLAIN_NAME = 40;

/**
 * A long C++ name without the contents of its brackets, which would push its own part out of sight.
 * @param {string} name
 */
function briefName(name) {
	if (name.length <= LONGEST_PLAIN_NAME || !name.includes("::")) return name;
	const parts = /operator(?:\(\)|[-<>=*]+)|\(anonymous namespace\)|->|[<(][>)]|[<(>)]|\w+|./gs;
	let [brief, depth] = ["", 0];
	for (const [part] of name.matchAll(parts)) {
		if ((part === ">" || part === ")") && --depth < 0) return name;
		if (!depth) brief += part;
		if ((part === "<" || part === "(") && !depth++) brief += "…";
	}
	return depth ? name : brief;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} width
 */
function fitted(pen, text, width) {
	let length = Math.min(text.length, Math.ceil(width / 3));
	for (let shown = text.slice(0, length); length > 0; shown = `${text.slice(0, length)}…`) {
		const measured = pen.measureText(shown).width;
		if (measured <= width) return shown;
		length = Math.min(length - 1, Math.floor((length * width) / measured));
	}
	return "";
}

/**
 * @template K, V
 * @param {Map<K, V>} map
 * @param {K} key
 * @param {() => V} create
 */
function entryOf(map, key, create) {
	let value = map.get(key);
	if (value === undefined) map.set(key, (value = create()));
	return value;
}
