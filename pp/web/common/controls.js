// SPDX-License-Identifier: GPL-2.0-or-later
// What every page has: switches, a search, two dialogs and a theme.

/** @param {string} id */
function isPressed(id) {
	return byId(id).getAttribute("aria-pressed") === "true";
}

/**
 * @param {string} id
 * @param {() => void} changed
 */
function makeSwitch(id, changed) {
	byId(id).addEventListener("click", () => {
		byId(id).setAttribute("aria-pressed", String(!isPressed(id)));
		changed();
	});
}

/**
 * Keys with a modifier are the browser's, and an open dialog takes them all.
 * @param {KeyboardEvent} event
 */
function isForPage(event) {
	const { ctrlKey, metaKey, altKey } = event;
	return !ctrlKey && !metaKey && !altKey && !document.querySelector("dialog[open]");
}

/**
 * Text is sought in any case; between slashes it is a regular expression. Null for a bad one.
 * @param {string} query
 * @returns {((name: string) => boolean) | null}
 */
function matcherFor(query) {
	const source = /^\/(.+)\/$/.exec(query)?.[1];
	const lower = query.toLowerCase();
	if (!source) return (name) => name.toLowerCase().includes(lower);
	try {
		const pattern = new RegExp(source);
		return (name) => pattern.test(name);
	} catch {
		return null;
	}
}

/** @param {unknown} reason */
function fail(reason) {
	byId("splash").hidden = false;
	byId("page").hidden = true;
	byId("splash").textContent =
		typeof DecompressionStream === "undefined"
			? "This report needs a browser that has DecompressionStream. Use a newer one."
			: `This report cannot be shown (${reason}). If the file was cut or changed, export it again.`;
}

const DARK = matchMedia("(prefers-color-scheme: dark)");
document.documentElement.dataset.theme = DARK.matches ? "dark" : "light";

/** @param {() => void} redraw For what scripts have drawn in the old colours */
function listenToHeader(redraw) {
	const setTheme = (/** @type {boolean} */ dark) => {
		document.documentElement.dataset.theme = dark ? "dark" : "light";
		redraw();
	};
	byId("theme").addEventListener("click", () => {
		setTheme(document.documentElement.dataset.theme !== "dark");
	});
	DARK.addEventListener("change", () => setTheme(DARK.matches));
	for (const [opener, id] of [
		["verdicts", "about"],
		["show-help", "help"],
	]) {
		const dialog = byId(id, HTMLDialogElement);
		byId(opener).addEventListener("click", () => dialog.showModal());
		dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
	}
}
