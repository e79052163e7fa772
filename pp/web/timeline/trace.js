// SPDX-License-Identifier: GPL-2.0-or-later
// Unpacks what pp/timeline has written, and sorts it into lanes and calls.

/**
 * @typedef {object} Facts Texts are indices of `names`
 * @property {number} title
 * @property {number} second From which the times of records count, in nanoseconds
 * @property {number} records
 * @property {number} lost Events, with those whose gaps are not shown
 * @property {boolean} lostMore Than that number
 * @property {string[]} notes
 * @property {[number, number, number][]} tasks An ID; for an idle task its CPU plus 1; and a name
 * @property {string[]} names
 * @property {string[]} details
 */

const [EVENT, SWITCH, LOSS, ENTER, LEAVE, ENTER_FOREVER, ABANDON] = [0, 1, 2, 3, 4, 5, 6];

/**
 * The index of the first of some ascending values that is not below one.
 * @param {number} length
 * @param {(index: number) => number} valueAt
 * @param {number} value
 */
function firstFrom(length, valueAt, value) {
	let [low, high] = [0, length];
	while (low < high) {
		const middle = (low + high) >>> 1;
		if (valueAt(middle) < value) low = middle + 1;
		else high = middle;
	}
	return low;
}

/** Stretches of time that do not overlap, in order. Each stands for an item of some kind. */
class Spans {
	/** @type {number[]} */
	starts = [];
	/** @type {number[]} */
	ends = [];
	/** @type {number[]} */
	items = [];

	/**
	 * @param {number} start
	 * @param {number} end
	 * @param {number} item
	 */
	add(start, end, item) {
		this.starts.push(start);
		this.ends.push(end);
		this.items.push(item);
	}

	/** @param {number} time */
	firstEndingFrom(time) {
		return firstFrom(this.ends.length, (index) => this.ends[index], time);
	}

	/**
	 * The item that is nearest to a time, within some slack; or -1.
	 * @param {number} time
	 * @param {number} slack
	 */
	itemAt(time, slack) {
		const next = this.firstEndingFrom(time);
		const [ahead, behind] = [this.starts[next] - time, time - this.ends[next - 1]];
		if (ahead <= slack && !(behind < ahead)) return this.items[next];
		return behind <= slack ? this.items[next - 1] : -1;
	}
}

/** A CPU or a task. */
class Lane {
	events = new Spans(); // of records
	runs = new Spans(); // of tasks
	losses = new Spans(); // of records
	/** @type {Spans[]} Of the records that enter calls, by depth. */
	calls = [];

	/**
	 * @param {string} name
	 * @param {string} number
	 */
	constructor(name, number) {
		this.name = name;
		this.number = number;
	}
}

/**
 * The records are varints, column after column: kind, time since the one before, CPU plus 1, task,
 * name, details and amount. pp/timeline/records.h tells what they mean.
 */
class Trace {
	/** @type {Map<number, Lane>} By number plus 1. */
	cpus = new Map();
	/** @type {number[]} The records of events and losses. */
	listed = [];
	callCount = 0;

	/**
	 * @param {Facts} facts
	 * @param {Uint8Array} bytes
	 */
	constructor(facts, bytes) {
		const input = new Varints(bytes);
		const column = () => input.fill(new Uint32Array(facts.records));
		this.facts = facts;
		this.kind = column();
		this.time = input.fill(new Float64Array(facts.records));
		for (let record = 1; record < facts.records; record++)
			this.time[record] += this.time[record - 1];
		this.cpu = column();
		this.task = column();
		this.name = column();
		this.details = column();
		this.amount = input.fill(new Float64Array(facts.records));
		/** By the record that enters a call: the one that ends it, and its depth. */
		this.exit = new Uint32Array(facts.records);
		this.depth = new Uint32Array(facts.records);
		this.tasks = facts.tasks.map(([id, cpu, name]) =>
			id ? new Lane(facts.names[name], String(id)) : new Lane(`idle/${cpu - 1}`, ""),
		);
		this.first = this.time[0] ?? 0;
		this.last = Math.max(this.time[facts.records - 1] ?? 0, this.first + 1);
		this.findCalls();
		this.followCpus();
	}

	findCalls() {
		/** @type {number[][]} */
		const open = this.tasks.map(() => []);
		for (let record = 0; record < this.facts.records; record++) {
			const [kind, task, time] = [this.kind[record], this.task[record], this.time[record]];
			if (kind === EVENT || kind === LOSS) this.listed.push(record);
			if (kind === EVENT) this.tasks[task].events.add(time, time, record);
			if (kind === ENTER || kind === ENTER_FOREVER) open[task].push(record);
			if (kind !== LEAVE && kind !== ABANDON) continue;
			const entry = open[task].pop() ?? 0;
			const depth = (this.depth[entry] = open[task].length);
			this.exit[entry] = record;
			this.callCount++;
			(this.tasks[task].calls[depth] ??= new Spans()).add(
				this.time[entry],
				this.endOf(entry),
				entry,
			);
		}
	}

	/** What a CPU ran is known from a switch until the next, or until its last record before a loss. */
	followCpus() {
		/** @type {Map<Lane, { task: number, since: number, seen: number }>} */
		const states = new Map();
		/** @type {[number, number, number][]} */
		const runs = [];
		/** @type {(lane: Lane, state: { task: number, since: number }, end: number) => void} */
		const endRun = (lane, state, end) => {
			if (this.facts.tasks[state.task]?.[0]) {
				lane.runs.add(state.since, end, state.task);
				runs.push([state.since, end, state.task]);
			}
			state.task = -1;
		};
		for (let record = 0; record < this.facts.records; record++) {
			const [kind, cpu, time] = [this.kind[record], this.cpu[record], this.time[record]];
			if (kind === ABANDON || (!cpu && kind !== LOSS)) continue;
			const lane = entryOf(
				this.cpus,
				cpu,
				() => new Lane("CPU", cpu ? String(cpu - 1) : "?"),
			);
			const state = entryOf(states, lane, () => ({ task: -1, since: 0, seen: this.first }));
			if (kind === LOSS) {
				endRun(lane, state, state.seen);
				lane.losses.add(state.seen, time, record);
			} else if (kind === SWITCH) {
				endRun(lane, state, time);
				Object.assign(state, { task: this.task[record], since: time });
			} else if (kind !== LEAVE) {
				lane.events.add(time, time, record);
			}
			state.seen = time;
		}
		for (const [lane, state] of states) endRun(lane, state, state.seen);
		for (const [start, end, task] of runs.sort((a, b) => a[1] - b[1]))
			this.tasks[task].runs.add(start, end, task);
	}

	/**
	 * When a call returned; or, if that is not known, when it was last seen.
	 * @param {number} entry
	 */
	endOf(entry) {
		const exit = this.exit[entry];
		return this.time[exit] - this.amount[exit];
	}

	/**
	 * The calls of a task at one depth, or those that a call makes.
	 * @param {number} task
	 * @param {number} [entry]
	 */
	callsOf(task, entry) {
		const items =
			this.tasks[task].calls[entry === undefined ? 0 : this.depth[entry] + 1]?.items ?? [];
		if (entry === undefined) return items;
		const [first, end] = [entry, this.exit[entry]].map((record) =>
			firstFrom(items.length, (index) => items[index], record),
		);
		return items.slice(first, end);
	}

	/**
	 * The call that made one; undefined for an outermost.
	 * @param {number} entry
	 */
	callerOf(entry) {
		const items = this.tasks[this.task[entry]].calls[this.depth[entry] - 1]?.items ?? [];
		return items[firstFrom(items.length, (index) => items[index], entry) - 1];
	}

	/**
	 * On the trace's own clock.
	 * @param {number} time
	 */
	seconds(time, digits = 9) {
		const whole = Math.floor(Math.round(time) / 1e9);
		const fraction = String(Math.round(time) - whole * 1e9).padStart(9, "0");
		return `${this.facts.second + whole}${digits ? "." : ""}${fraction.slice(0, digits)}`;
	}

	/** @param {number} record */
	nameOf(record) {
		return this.kind[record] === LOSS ? "LOST EVENTS" : this.facts.names[this.name[record]];
	}

	/** @param {number} record */
	detailsOf(record) {
		if (this.kind[record] !== LOSS) return this.facts.details[this.details[record]];
		return this.amount[record] ? counted(this.amount[record], "event") : "an unknown number";
	}

	/** @param {number} record */
	taskOf(record) {
		if (this.kind[record] === LOSS) return "";
		const { name, number } = this.tasks[this.task[record]];
		return number ? `${name}-${number}` : name;
	}
}

/**
 * With all the digits that it has.
 * @param {number} nanoseconds
 */
function interval(nanoseconds) {
	const power = clamp(Math.floor(Math.log10(Math.abs(nanoseconds) || 1) / 3), 0, 3);
	return `${(nanoseconds / 1000 ** power).toFixed(3 * power)} ${["ns", "µs", "ms", "s"][power]}`;
}

async function loadTrace() {
	await pageIsWhole();
	const [facts, records] = await Promise.all([unpack("facts-data"), unpack("records-data")]);
	return new Trace(JSON.parse(new TextDecoder().decode(facts)), records);
}
