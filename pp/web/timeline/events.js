// SPDX-License-Identifier: GPL-2.0-or-later
// The list of events, and its filters. None of them hides a loss.

class EventList {
	/** @type {number[]} */
	shown = [];

	/**
	 * @param {Trace} trace
	 * @param {(record: number) => void} select
	 */
	constructor(trace, select) {
		const events = trace.listed.filter((record) => trace.kind[record] === EVENT);
		/** @type {(id: string, all: string, column: Uint32Array, text: (record: number) => string) => { menu: HTMLSelectElement, column: Uint32Array, values: number[] }} */
		const makeFilter = (id, all, column, text) => {
			const menu = byId(id, HTMLSelectElement);
			const examples = new Map();
			for (const record of events) examples.set(column[record], record);
			const { compare } = new Intl.Collator("en", { numeric: true });
			const records = [...examples.values()].sort((a, b) => compare(text(a), text(b)));
			fillMenu(menu, [all, ...records.map(text)]);
			menu.addEventListener("change", () => this.update());
			return { menu, column, values: records.map((record) => column[record]) };
		};
		const cpuOf = (/** @type {number} */ r) =>
			trace.cpu[r] ? `CPU ${trace.cpu[r] - 1}` : "no CPU";
		this.trace = trace;
		this.field = byId("search", HTMLInputElement);
		this.filters = [
			makeFilter("by-name", "All events", trace.name, (record) => trace.nameOf(record)),
			makeFilter("by-task", "All tasks", trace.task, (record) => trace.taskOf(record)),
			makeFilter("by-cpu", "All CPUs", trace.cpu, cpuOf),
		];
		this.list = new List("events", {
			fill: (index, row) => this.fill(this.shown[index], row),
			moved: (index) => select(this.shown[index]),
		});
		this.list.rows.dataset.empty = "No event matches";
		this.field.addEventListener("input", () => this.update());
		this.update();
	}

	/**
	 * Keeps only the events of a lane; or all, if that is so already.
	 * @param {Strip} strip
	 */
	toggle({ cpu, task }) {
		const { menu, values } = this.filters[cpu === undefined ? 1 : 2];
		const index = 1 + values.indexOf(cpu ?? task ?? -1);
		menu.selectedIndex = menu.selectedIndex === index ? 0 : index;
		this.update();
	}

	update() {
		const { trace } = this;
		const current = this.shown[this.list.cursor];
		const query = this.field.value.trim();
		const matcher = query ? matcherFor(query) : () => true;
		const active = this.filters.filter(({ menu }) => menu.selectedIndex > 0);
		const wanted = active.map(({ menu, values }) => values[menu.selectedIndex - 1]);
		const [names, details] = [trace.facts.names, trace.facts.details].map((texts) =>
			texts.map(matcher ?? (() => true)),
		);
		this.field.setAttribute("aria-invalid", String(!matcher));
		this.shown = trace.listed.filter(
			(record) =>
				trace.kind[record] === LOSS ||
				((names[trace.name[record]] || details[trace.details[record]]) &&
					active.every(({ column }, index) => column[record] === wanted[index])),
		);
		const count = this.shown.reduce((sum, record) => sum + +(trace.kind[record] === EVENT), 0);
		byId("event-count").textContent = grouped(count);
		this.list.reset(this.shown.length);
		if (current !== undefined) this.reveal(current);
	}

	/**
	 * Goes to a record, or to the next one that is listed.
	 * @param {number} record
	 */
	reveal(record) {
		const index = firstFrom(this.shown.length, (each) => this.shown[each], record);
		if (index !== this.list.cursor)
			this.list.reveal(Math.min(index, this.shown.length - 1), true);
	}

	/**
	 * @param {number} record
	 * @param {HTMLElement} row
	 */
	fill(record, row) {
		const { trace } = this;
		row.classList.toggle("bad", trace.kind[record] === LOSS);
		row.append(
			make("span", "time", trace.seconds(trace.time[record])),
			make("span", "cpu", trace.cpu[record] ? String(trace.cpu[record] - 1) : ""),
			make("span", "task", trace.taskOf(record)),
			make("span", "event", trace.nameOf(record)),
			make("span", "details", trace.detailsOf(record)),
		);
	}
}
