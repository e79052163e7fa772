// SPDX-License-Identifier: GPL-2.0-or-later
// The selected samples, summed by node and by function. A sample counts once in any sum, however
// often its stack holds the function.

/** @typedef {[number, number]} Ticks From the first to just before the second */

/** A tally for each of some things. */
class Tallies {
	/** @param {number} size */
	constructor(size) {
		this.count = new Float64Array(size);
		this.weight = new Float64Array(size);
	}

	/**
	 * @param {number} index
	 * @returns {Tally}
	 */
	at(index) {
		return { count: this.count[index], weight: this.weight[index] };
	}
}

/** Sums subtrees, which must come in the tree's order. */
class Reach {
	count = 0;
	weight = 0;
	covered = 0;

	/**
	 * @param {Sums} sums
	 * @param {number} node
	 */
	add(sums, node) {
		if (node < this.covered) return;
		this.covered = sums.tree.end[node];
		this.count += sums.total.count[node];
		this.weight += sums.total.weight[node];
	}
}

class Sums {
	/**
	 * @param {Profile} profile
	 * @param {Tree} tree
	 * @param {Tallies} leaves
	 * @param {number} event That of those tallies
	 */
	constructor(profile, tree, leaves, event) {
		this.event = profile.facts.events[event];
		this.profile = profile;
		this.tree = tree;
		this.self = new Tallies(tree.size);
		this.total = new Tallies(tree.size);
		this.routineSelf = new Tallies(profile.routines.length);
		this.routineTotal = new Tallies(profile.routines.length);
		for (const column of /** @type {const} */ (["count", "weight"]))
			this.spread(column, leaves[column]);
		this.whole = this.total.at(0);
	}

	/**
	 * @param {"count" | "weight"} column
	 * @param {Float64Array} leaves
	 */
	spread(column, leaves) {
		const { size, parent, routine, end, leafNode } = this.tree;
		const [self, total] = [this.self[column], this.total[column]];
		const [own, reached] = [this.routineSelf[column], this.routineTotal[column]];
		const covered = new Uint32Array(own.length);
		for (let leaf = 0; leaf < leaves.length; leaf++) self[leafNode[leaf]] += leaves[leaf];
		total.set(self);
		for (let node = size - 1; node > 0; node--) total[parent[node]] += total[node];
		for (let node = 1; node < size; node++) {
			const id = routine[node];
			own[id] += self[node];
			if (node < covered[id]) continue;
			covered[id] = end[node];
			reached[id] += total[node];
		}
	}

	/** @param {Tally} tally */
	share(tally) {
		return percent(tally.weight, this.whole.weight);
	}

	/** @param {Tally} tally */
	amount({ count, weight }) {
		const isTime = this.event.flags & EVENT_NANOSECONDS;
		return `${counted(count, "sample")}, ${isTime ? duration(weight) : counted(weight, "event")}`;
	}

	/**
	 * The samples whose stacks hold any of some functions.
	 * @param {Uint8Array} matches
	 * @returns {Tally}
	 */
	matching(matches) {
		const { size, routine } = this.tree;
		const reach = new Reach();
		for (let node = 1; node < size; node = Math.max(node + 1, reach.covered))
			if (matches[routine[node]]) reach.add(this, node);
		return reach;
	}

	/**
	 * Those that have samples.
	 * @param {number} id
	 */
	nodesOf(id) {
		const { routine } = this.tree;
		const nodes = [];
		for (let node = 1; node < routine.length; node++)
			if (routine[node] === id && this.total.count[node]) nodes.push(node);
		return nodes;
	}

	/**
	 * The samples that pass through each arc into a function and out of it, the heaviest first.
	 * @param {number} id
	 */
	neighbours(id) {
		const { parent, routine, end } = this.tree;
		/** @type {Map<number, Reach>[]} */
		const [callers, callees] = [new Map(), new Map()];
		// Two frames without a name may be two functions.
		const ignored = this.profile.routines[id].unbounded ? id : NO_ROUTINE;
		const called = [];
		for (const node of this.nodesOf(id)) {
			const caller = routine[parent[node]];
			if (caller !== NO_ROUTINE && caller !== ignored)
				entryOf(callers, caller, () => new Reach()).add(this, node);
			for (let child = node + 1; child < end[node]; child = end[child])
				if (this.total.count[child] && routine[child] !== ignored) called.push(child);
		}
		for (const node of Uint32Array.from(called).sort())
			entryOf(callees, routine[node], () => new Reach()).add(this, node);
		return [callers, callees].map((arcs) =>
			[...arcs].sort((a, b) => b[1].weight - a[1].weight),
		);
	}
}
