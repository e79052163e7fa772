// SPDX-License-Identifier: GPL-2.0-or-later
// The table of functions, and the callers and callees of one of them.

class FunctionTable {
	/** @type {number[]} */
	order = [];
	/** @type {Uint8Array | null} */
	matches = null;
	key = "self";
	reversed = false;
	hottest = 0;

	/**
	 * @param {Sums} sums
	 * @param {(routine: number) => void} open
	 */
	constructor(sums, open) {
		this.sums = sums;
		this.list = new List("functions", {
			fill: (index, row) => this.fill(this.order[index], row),
			choose: (index) => open(this.order[index]),
		});
		this.headings = [...byId("headings").querySelectorAll("button")];
		for (const heading of this.headings)
			heading.addEventListener("click", () => {
				this.reversed = heading.value === this.key && !this.reversed;
				this.key = heading.value;
				this.list.box.scrollTop = 0;
				this.show(this.sums, this.matches);
			});
		byId("table").classList.toggle("programs", sums.profile.hasPrograms);
	}

	/** @returns {(a: number, b: number) => number} */
	comparison() {
		const { routineSelf: self, routineTotal: total, profile } = this.sums;
		/** @type {(column: Float64Array) => (a: number, b: number) => number} */
		const falling = (column) => (a, b) => column[b] - column[a];
		/** @type {(texts: string[]) => (a: number, b: number) => number} */
		const rising = (texts) => (a, b) => +(texts[a] > texts[b]) - +(texts[a] < texts[b]);
		switch (this.key) {
			case "name":
				return rising(profile.routines.map(({ brief }) => brief.toLowerCase()));
			case "image":
			case "program": {
				const key = this.key;
				return rising(profile.routines.map((routine) => baseName(routine[key])));
			}
			default:
				return falling(
					this.key === "count"
						? self.count
						: (this.key === "total" ? total : self).weight,
				);
		}
	}

	/**
	 * @param {Sums} sums
	 * @param {Uint8Array | null} matches
	 */
	show(sums, matches) {
		const current = this.order[this.list.cursor];
		const [self, total] = [sums.routineSelf.weight, sums.routineTotal.weight];
		this.sums = sums;
		this.matches = matches;
		this.hottest = self.reduce((a, b) => Math.max(a, b), 0);
		const [compare, sign] = [this.comparison(), this.reversed ? -1 : 1];
		this.order = [...sums.profile.routines.keys()]
			.filter((id) => sums.routineTotal.count[id] && (!matches || matches[id]))
			.sort((a, b) => sign * compare(a, b) || self[b] - self[a] || total[b] - total[a]);
		for (const heading of this.headings) {
			const rises = heading.classList.contains("share") === this.reversed;
			heading.dataset.sorted = heading.value !== this.key ? "" : rises ? "up" : "down";
			heading.setAttribute("aria-pressed", String(heading.value === this.key));
		}
		this.list.rows.dataset.empty = sums.whole.count
			? "No function matches"
			: "No sample is selected";
		byId("function-count").textContent = grouped(this.order.length);
		this.list.reset(this.order.length, this.order.indexOf(current));
	}

	/** @param {number} id */
	reveal(id) {
		this.list.reveal(this.order.indexOf(id));
	}

	/**
	 * @param {number} id
	 * @param {HTMLElement} row
	 */
	fill(id, row) {
		const { sums } = this;
		const routine = sums.profile.routines[id];
		const self = sums.routineSelf.at(id);
		row.append(
			shareCell(sums, self, "self", this.hottest),
			shareCell(sums, sums.routineTotal.at(id), "total"),
			make("span", "share count", self.count ? grouped(self.count) : ""),
			make("span", "function", ...nameCells(routine)),
			...[routine.image, routine.program].map((path, index) =>
				Object.assign(make("span", index ? "program" : "image", baseName(path)), {
					title: path,
				}),
			),
		);
	}
}

class Neighbours {
	/** @type {[number, Tally][][]} The callers, then the callees. */
	arcs = [[], []];
	full = 0;

	/**
	 * @param {Sums} sums
	 * @param {(routine: number) => void} open
	 */
	constructor(sums, open) {
		this.sums = sums;
		this.lists = ["callers", "callees"].map(
			(id, side) =>
				new List(id, {
					fill: (index, row) => {
						const [routine, tally] = this.arcs[side][index];
						row.append(
							shareCell(this.sums, tally, "total", this.full),
							make("span", "function", ...nameCells(sums.profile.routines[routine])),
						);
					},
					choose: (index) => open(this.arcs[side][index][0]),
				}),
		);
		for (const { rows } of this.lists)
			rows.dataset.empty = sums.profile.facts.stacks ? "None" : "No stacks were recorded";
	}

	/**
	 * @param {Sums} sums
	 * @param {number} id
	 */
	show(sums, id) {
		this.sums = sums;
		this.arcs = sums.neighbours(id);
		this.full = sums.routineTotal.weight[id];
		this.lists.forEach((list, side) => {
			list.box.scrollTop = 0;
			list.reset(this.arcs[side].length);
		});
	}
}

/**
 * A share, over a bar of its size.
 * @param {Sums} sums
 * @param {Tally | undefined} tally
 * @param {string} classes
 * @param {number} [full] The weight that fills the bar
 */
function shareCell(sums, tally, classes, full = sums.whole.weight) {
	const cell = make("span", `share ${classes}`);
	if (!tally?.count) return cell;
	cell.textContent = sums.share(tally);
	cell.title = counted(tally.count, "sample");
	cell.style.setProperty("--bar", `${full ? (100 * tally.weight) / full : 0}%`);
	return cell;
}

/** @param {Routine} routine */
function nameCells(routine) {
	const name = make("span", "name", routine.brief);
	const mark = make("span", `mark ${routine.kind}`);
	name.title = routine.name;
	mark.title = KIND_WORDS[routine.kind];
	return [mark, name, ...(routine.inlined ? [make("span", "tag", "inlined")] : [])];
}

/** @type {Record<string, string>} */
const KIND_WORDS = {
	user: "user",
	inlined: "inlined",
	kernel: "kernel",
	jit: "JIT",
	"off-cpu": "off CPU",
	marker: "marker",
};
