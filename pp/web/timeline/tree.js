// SPDX-License-Identifier: GPL-2.0-or-later
// The calls of each task, as a tree that folds.

/** ftrace's marks, for calls that take longer than so many nanoseconds. */
const MARKS = /** @type {const} */ ([
	[1e9, "$"],
	[1e8, "@"],
	[1e7, "*"],
	[1e6, "#"],
	[1e5, "!"],
	[1e4, "+"],
]);
const DEEPEST_INDENT = 40;

/**
 * @param {Trace} trace
 * @param {number} entry
 */
function callText(trace, entry) {
	const result = trace.detailsOf(trace.exit[entry]);
	return `${trace.nameOf(entry)}(${trace.detailsOf(entry)})${result && ` = ${result}`}`;
}

/**
 * @param {Trace} trace
 * @param {number} entry
 */
function lengthText(trace, entry) {
	if (trace.kind[entry] !== ENTER) return "no return";
	const length = trace.endOf(entry) - trace.time[entry];
	const mark = MARKS.find(([least]) => length > least)?.[1];
	return `${mark ? `${mark} ` : ""}${interval(length)}`;
}

/** Its nodes are the records that enter calls; and for a task, -1 less its index. */
class CallTree {
	/** @type {number[]} */
	shown = [];

	/**
	 * @param {Trace} trace
	 * @param {(record: number) => void} select
	 */
	constructor(trace, select) {
		this.trace = trace;
		this.roots = trace.tasks.flatMap(({ calls }, task) => (calls.length ? [-1 - task] : []));
		this.unfolded = new Set(this.roots.length <= UNFOLDED_AT_FIRST ? this.roots : []);
		this.list = new List("calls", {
			fill: (index, row) => this.fill(this.shown[index], row),
			moved: (index) => this.shown[index] >= 0 && select(this.shown[index]),
			enter: (index) => this.fold(this.shown[index]),
		});
		this.list.box.addEventListener("keydown", (event) => this.onKey(event));
		this.update();
	}

	/** @param {number} node */
	childrenOf(node) {
		const { trace } = this;
		return node < 0 ? trace.callsOf(-1 - node) : trace.callsOf(trace.task[node], node);
	}

	/** @param {number} node A call */
	parentOf(node) {
		return this.trace.callerOf(node) ?? -1 - this.trace.task[node];
	}

	/** @param {number} [current] */
	update(current = this.shown[this.list.cursor]) {
		const waiting = [...this.roots].reverse();
		this.shown = [];
		for (let node; (node = waiting.pop()) !== undefined;) {
			const children = this.unfolded.has(node) ? this.childrenOf(node) : [];
			this.shown.push(node);
			for (let index = children.length; index--;) waiting.push(children[index]);
		}
		this.list.reset(this.shown.length, this.shown.indexOf(current));
	}

	/** @param {number} node */
	fold(node) {
		if (!this.unfolded.delete(node)) this.unfolded.add(node);
		this.update(node);
	}

	/** @param {number} node */
	unfoldAll(node) {
		const waiting = [node];
		for (let next; (next = waiting.pop()) !== undefined;) {
			this.unfolded.add(next);
			for (const child of this.childrenOf(next)) waiting.push(child);
		}
		this.update(node);
	}

	/** @param {number} entry */
	reveal(entry) {
		if (this.shown[this.list.cursor] === entry) return;
		for (let node = entry; node >= 0;) this.unfolded.add((node = this.parentOf(node)));
		this.update(entry);
		this.list.reveal(this.list.cursor, true);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const node = this.shown[this.list.cursor];
		const isOpen = this.unfolded.has(node) && this.childrenOf(node).length > 0;
		if (node === undefined || event.altKey) return;
		if (event.key === "*") this.unfoldAll(node);
		else if (event.key === (isOpen ? "ArrowLeft" : "ArrowRight")) this.fold(node);
		else if (event.key === "ArrowLeft" && node >= 0) {
			this.list.reveal(this.shown.indexOf(this.parentOf(node)));
			this.list.hooks.moved?.(this.list.cursor);
		} else return;
		event.preventDefault();
	}

	/**
	 * @param {number} node
	 * @param {HTMLElement} row
	 */
	fill(node, row) {
		const { trace } = this;
		const children = this.childrenOf(node);
		const folder = button(this.unfolded.has(node) ? "▾" : "▸", () => this.fold(node), "folder");
		const depth = node < 0 ? 0 : Math.min(trace.depth[node] + 1, DEEPEST_INDENT);
		const text = node < 0 ? trace.taskOf(children[0]) : callText(trace, node);
		Object.assign(folder, { tabIndex: -1, disabled: !children.length });
		folder.style.marginLeft = `${12 * depth}px`;
		row.classList.toggle("root", node < 0);
		row.append(
			make("span", "length", node < 0 ? "" : lengthText(trace, node)),
			folder,
			make("span", "call", text),
		);
		if (children.length && !this.unfolded.has(node))
			row.append(make("span", "number", counted(children.length, "call")));
	}
}
