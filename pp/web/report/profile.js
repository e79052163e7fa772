// SPDX-License-Identifier: GPL-2.0-or-later
// Unpacks the facts and the samples that pp/html has written.

/**
 * @typedef {object} Recording
 * @property {number} start In nanoseconds since 1970, or 0
 * @property {number} scope
 * @property {number} cpus
 * @property {string} tool
 * @property {string} command
 * @property {string} source
 * @property {string} host
 * @property {string} cpuModel
 * @property {string} architecture
 * @property {string} kernel
 *
 * @typedef {object} Facts
 * @property {string} version
 * @property {number} read The samples of the sessions, before any selection
 * @property {number} lost
 * @property {number} throttled
 * @property {number} selected
 * @property {number} stacks How many of the selected samples have one,
 * @property {number} whole and how many a whole one
 * @property {number} tick In nanoseconds: a power of ten
 * @property {number} firstTick How many ticks lie between the time 0 and tick 1
 * @property {boolean} fromStart Whether that time is the one from which time: counts
 * @property {boolean} byProgram Whether the program of an outermost frame is its stack's
 * @property {boolean} hasCode
 * @property {Recording[]} recordings
 * @property {string[]} sessions
 * @property {string} selection The terms and options of opexport that chose the samples
 * @property {string[]} notices
 * @property {{ name: string, description: string, period: number, mask: number,
 *     flags: number }[]} events
 * @property {[number, number, number, number, number, string, string, number][]} lanes As in Lane
 * @property {[string, number, number, number, number, number, string?][]} functions As in Routine
 * @property {string[]} images
 * @property {string[]} kinds
 *
 * @typedef {object} Lane All that samples can be filtered by, but for time
 * @property {number} event
 * @property {number} cpu -1 if it is not known
 * @property {number} state
 * @property {number} pid
 * @property {number} tid
 * @property {string} thread
 * @property {string} program
 * @property {number} count
 *
 * @typedef {object} Routine A function in one program
 * @property {string} name
 * @property {string} brief The name, for where room is short
 * @property {string} image
 * @property {string} program
 * @property {string} kind
 * @property {boolean} inlined
 * @property {boolean} unbounded It stands for all of an image's code that has no name
 * @property {string} [twin] Another function that has the same code
 */

const NO_ROUTINE = -1;
const EVENT_KERNEL = 1;
const EVENT_USER = 2;
const EVENT_NANOSECONDS = 4;
const STATES = ["running", "runnable", "blocked"];

/**
 * Two columns, each after a 1, or a 0 in its place: counts, by default 1; and weights plus 1, or
 * 0 for the count times the period.
 * @param {Varints} input
 * @param {number} size
 * @param {(index: number) => number} periodOf
 */
function readTallies(input, size, periodOf) {
	const tallies = new Tallies(size);
	const { count, weight } = tallies;
	if (input.next()) input.fill(count);
	else count.fill(1);
	if (input.next()) input.fill(weight);
	for (let i = 0; i < size; i++) weight[i] = weight[i] ? weight[i] - 1 : count[i] * periodOf(i);
	return tallies;
}

/**
 * The calls, each before its callees. Node 0 is the top, which is no call. A node's subtree
 * reaches to just before its `end`, so that is also its next sibling.
 */
class Tree {
	/**
	 * @param {Uint32Array} parent
	 * @param {Uint32Array} call
	 * @param {Uint32Array} routineOfCall
	 * @param {Uint32Array} leafNode
	 */
	constructor(parent, call, routineOfCall, leafNode) {
		const size = parent.length;
		const routine = new Int32Array(size);
		const end = new Uint32Array(size);
		for (let node = size - 1; node > 0; node--) {
			routine[node] = routineOfCall[call[node]];
			end[node] ||= node + 1;
			end[parent[node]] ||= end[node];
		}
		routine[0] = NO_ROUTINE;
		end[0] = size;
		this.size = size;
		this.parent = parent;
		this.call = call;
		this.routine = routine;
		this.end = end;
		this.leafNode = leafNode;
	}
}

/**
 * The samples by time. They are varints, column after column: the rows in each tick; then the rows'
 * leaves, lanes and tallies. Tick 0 has the samples without a time.
 */
class Rows {
	/**
	 * @param {Profile} profile
	 * @param {Uint8Array} bytes
	 */
	constructor({ ticks, lanes, facts }, bytes) {
		const input = new Varints(bytes);
		const periods = Float64Array.from(lanes, ({ event }) => facts.events[event].period);
		this.first = input.fill(new Uint32Array(ticks + 1), 1);
		for (let tick = 1; tick <= ticks; tick++) this.first[tick] += this.first[tick - 1];
		this.leaf = input.fill(new Uint32Array(this.first[ticks]));
		const lane = (this.lane = input.fill(new Uint32Array(this.leaf.length)));
		const { count, weight } = readTallies(input, lane.length, (row) => periods[lane[row]]);
		this.count = count;
		this.weight = weight;
	}

	/**
	 * By leaf.
	 * @param {Uint8Array} lanes 1 for those that are selected
	 * @param {Ticks} range
	 * @param {number} leaves
	 */
	sum(lanes, [from, to], leaves) {
		const { first, leaf, lane, count, weight } = this;
		const sums = new Tallies(leaves);
		const [counts, weights] = [sums.count, sums.weight];
		for (let row = first[from], end = first[to]; row < end; row++) {
			if (!lanes[lane[row]]) continue;
			counts[leaf[row]] += count[row];
			weights[leaf[row]] += weight[row];
		}
		return sums;
	}
}

/**
 * All that the first view needs. The tree's block is varints, column after column:
 * - the number of calls, and the function of each;
 * - the number of nodes; for all but the top, how many levels its parent is above the node before
 *   it; then their calls;
 * - the number of ticks, and the ticks that each one's longest bin spans;
 * - the number of leaves, their nodes, and their tallies in the first event.
 */
class Profile {
	/**
	 * @param {Facts} facts
	 * @param {Uint8Array} samples
	 */
	constructor(facts, samples) {
		this.facts = facts;
		/** @type {Lane[]} */
		this.lanes = facts.lanes.map(([event, cpu, state, pid, tid, thread, program, count]) => {
			return { event, cpu, state, pid, tid, thread, program, count };
		});
		/** @type {Routine[]} */
		this.routines = facts.functions.map(
			([name, image, program, kind, inlined, unbounded, twin]) => ({
				name,
				brief: briefName(name),
				image: facts.images[image],
				program: facts.images[program],
				kind: facts.kinds[kind],
				inlined: inlined > 0,
				unbounded: unbounded > 0,
				twin,
			}),
		);
		this.hasPrograms = facts.byProgram && new Set(this.routines.map((r) => r.program)).size > 1;

		const input = new Varints(samples);
		this.routineOfCall = input.fill(new Uint32Array(input.next()));
		const parent = input.fill(new Uint32Array(input.next()), 1);
		for (let node = 1; node < parent.length; node++) {
			let above = node - 1;
			for (let levels = parent[node]; levels; levels--) above = parent[above];
			parent[node] = above;
		}
		const call = input.fill(new Uint32Array(parent.length), 1);

		this.ticks = input.next();
		this.span = input.fill(new Uint32Array(this.ticks));
		const leafNode = input.fill(new Uint32Array(input.next()));
		this.tree = new Tree(parent, call, this.routineOfCall, leafNode);
		this.firstLeaves = readTallies(input, leafNode.length, () => facts.events[0].period);
		/** @type {Tree | null} */
		this.plainTree = null;
	}

	/** The tree in which an inlined function's samples and callees are those of its host. */
	treeWithoutInlines() {
		if (this.plainTree) return this.plainTree;
		const { size, parent, call, routine, leafNode } = this.tree;
		const [moved, parents, calls] = [size, size, size].map((n) => new Uint32Array(n));
		let kept = 1;
		for (let node = 1; node < size; node++) {
			moved[node] = moved[parent[node]];
			if (this.routines[routine[node]].inlined) continue;
			parents[kept] = moved[node];
			calls[kept] = call[node];
			moved[node] = kept++;
		}
		this.plainTree = new Tree(
			parents.subarray(0, kept),
			calls.subarray(0, kept),
			this.routineOfCall,
			leafNode.map((node) => moved[node]),
		);
		return this.plainTree;
	}

	/**
	 * When a tick begins, with all the digits that a tick has.
	 * @param {number} tick
	 */
	seconds(tick) {
		const { firstTick, tick: size } = this.facts;
		const digits = Math.max(0, 9 - Math.round(Math.log10(size)));
		return (((firstTick + tick - 1) * size) / 1e9).toFixed(digits);
	}

	/** @param {number} seconds */
	tickAt(seconds) {
		return Math.round((seconds * 1e9) / this.facts.tick) - this.facts.firstTick + 1;
	}
}

async function loadProfile() {
	const [facts, samples] = await Promise.all([unpack("facts-data"), unpack("tree-data")]);
	return new Profile(JSON.parse(new TextDecoder().decode(facts)), samples);
}

/** @param {Profile} profile */
async function loadRows(profile) {
	await pageIsWhole();
	return new Rows(profile, await unpack("rows-data"));
}
