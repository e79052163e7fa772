// SPDX-License-Identifier: GPL-2.0-or-later
// A list of any length, with a cursor. Only the rows that are in view have elements.

const ROW_HEIGHT = 20;
const TALLEST_LIST = 8e6; // a browser cuts an element at about 33 million of the screen's pixels

/**
 * @typedef {object} ListHooks
 * @property {(index: number, row: HTMLElement) => void} fill
 * @property {(index: number, event: MouseEvent | KeyboardEvent) => void} [choose] By click or Enter
 * @property {(index: number) => void} [moved] The user has put the cursor there
 * @property {(index: number) => void} [enter] In place of `choose`, for Enter alone
 */

class List {
	length = 0;
	cursor = -1;
	/** How far down the rows the view is. In a list that is too tall, the box scrolls by less. */
	top = 0;
	scrolled = 0;

	/**
	 * @param {string} id
	 * @param {ListHooks} hooks
	 */
	constructor(id, hooks) {
		this.hooks = hooks;
		this.box = byId(id);
		this.rows = make("div", "rows");
		this.rows.setAttribute("role", "presentation");
		this.box.append(this.rows);
		this.box.tabIndex = 0;
		this.box.setAttribute("role", "listbox");
		this.box.addEventListener("scroll", () => this.draw(false));
		this.box.addEventListener("keydown", (event) => this.onKey(event));
		this.box.addEventListener("click", (event) => this.onClick(event));
		/** @type {Map<number, HTMLElement>} */
		this.shown = new Map();
		new ResizeObserver(() => this.onResize()).observe(this.box);
	}

	/** @param {number} length */
	reset(length, cursor = -1) {
		this.length = length;
		this.cursor = Math.min(cursor, length - 1);
		const isTooTall = length * ROW_HEIGHT > TALLEST_LIST;
		const wasTooTall = Boolean(this.box.onwheel);
		this.rows.style.height = `${Math.min(length * ROW_HEIGHT, TALLEST_LIST)}px`;
		this.rows.style.overflowY = isTooTall ? "clip" : "";
		this.box.onwheel = isTooTall ? (event) => this.onWheel(event) : null;
		if (isTooTall || wasTooTall) this.scrollTo(this.top);
		this.draw();
	}

	/** The pixels of rows for each that the box scrolls. */
	stretch() {
		const [whole, seen] = [this.length * ROW_HEIGHT, this.box.clientHeight];
		return whole > TALLEST_LIST ? (whole - seen) / (TALLEST_LIST - seen) : 1;
	}

	/** @param {number} top */
	scrollTo(top) {
		const [stretch, last] = [this.stretch(), this.length * ROW_HEIGHT - this.box.clientHeight];
		this.box.scrollTop = top / stretch;
		this.scrolled = this.box.scrollTop;
		this.top = stretch > 1 ? clamp(Math.round(top), 0, last) : this.scrolled;
	}

	followScrollBar() {
		if (this.box.scrollTop === this.scrolled) return;
		this.scrolled = this.box.scrollTop;
		this.top = this.scrolled * this.stretch();
	}

	/**
	 * Left to the browser, a turn of the wheel would skip rows of a list that is too tall.
	 * @param {WheelEvent} event
	 */
	onWheel(event) {
		if (event.ctrlKey) return;
		event.preventDefault();
		this.scrollTo(this.top + event.deltaY);
		this.draw(false);
	}

	/**
	 * Of the row at a height in the window.
	 * @param {number} y
	 */
	indexAt(y) {
		const within = y - this.rows.getBoundingClientRect().top;
		return Math.floor((within + this.top - this.scrolled) / ROW_HEIGHT);
	}

	onResize() {
		if (this.shown.has(this.cursor)) this.reveal(this.cursor, true);
		this.draw();
	}

	draw(afresh = true) {
		this.followScrollBar();
		const bottom = this.top + this.box.clientHeight;
		const first = Math.max(0, Math.floor(this.top / ROW_HEIGHT) - 2);
		const end = Math.min(this.length, Math.ceil(bottom / ROW_HEIGHT) + 2);
		const before = afresh ? new Map() : this.shown;
		this.shown = new Map();
		for (let index = first; index < end; index++)
			this.shown.set(index, before.get(index) ?? this.makeRow(index));
		for (const [index, row] of this.shown)
			row.style.top = `${index * ROW_HEIGHT - (this.top - this.scrolled)}px`;
		const rows = [...this.shown.values()];
		// A row that is taken out between press and release would lose its click.
		const same = rows.length === before.size && before.has(first) && before.has(end - 1);
		if (!same) this.rows.replaceChildren(...rows);
		this.markCursor();
	}

	/** @param {number} index */
	makeRow(index) {
		const row = make("div", "row");
		row.id = `${this.box.id}-${index}`;
		row.setAttribute("role", "option");
		row.setAttribute("aria-posinset", String(index + 1));
		row.setAttribute("aria-setsize", String(this.length));
		this.hooks.fill(index, row);
		return row;
	}

	markCursor() {
		for (const [index, row] of this.shown)
			row.setAttribute("aria-selected", String(index === this.cursor));
		this.box.setAttribute("aria-activedescendant", this.shown.get(this.cursor)?.id ?? "");
	}

	/**
	 * Puts the cursor on a row, and the row in view.
	 * @param {number} index
	 * @param {boolean} [centred] In the middle, unless it is well in view already
	 */
	reveal(index, centred = false) {
		const { clientHeight } = this.box;
		const top = index * ROW_HEIGHT;
		const margin = centred ? Math.min(2 * ROW_HEIGHT, clientHeight / 4) : 0;
		const [least, most] = [top + ROW_HEIGHT + margin - clientHeight, top - margin];
		this.cursor = index;
		this.followScrollBar();
		if (index >= 0 && (this.top < least || this.top > most))
			this.scrollTo(centred ? (least + most) / 2 : clamp(this.top, least, most));
		this.draw(false);
	}

	/** @param {MouseEvent} event */
	onClick(event) {
		const index = this.indexAt(event.clientY);
		if (event.target === this.box || index < 0 || index >= this.length) return;
		this.reveal(index);
		this.hooks.moved?.(index);
		this.hooks.choose?.(index, event);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const page = Math.max(1, Math.floor(this.box.clientHeight / ROW_HEIGHT) - 1);
		/** @type {Record<string, number | undefined>} */
		const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page };
		const step = { ...steps, Home: -this.length, End: this.length }[event.key];
		if (!this.length || event.altKey) return;
		if (step) {
			this.reveal(clamp(this.cursor + step, 0, this.length - 1));
			this.hooks.moved?.(this.cursor);
		} else if (event.key === "Enter" || event.key === " ") {
			this.reveal(Math.max(0, this.cursor));
			(this.hooks.enter ?? this.hooks.choose)?.(this.cursor, event);
		} else {
			return;
		}
		event.preventDefault();
	}
}
