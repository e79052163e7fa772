// SPDX-License-Identifier: GPL-2.0-or-later
// The frames of a flame graph. Each merges the calls of one function under one path, and gets its
// children only when they are first wanted, so the cost follows what is shown.

class Frame {
	count = 0;
	weight = 0;
	/** The weight of all that lies to its left. */
	start = 0;
	/** @type {number[]} */
	nodes = [];
	/** @type {number[]} In an inverted graph, where the samples of each node fell. */
	leaves = [];
	/** @type {Frame[] | null} */
	children = null;

	/**
	 * @param {Frame | null} parent
	 * @param {number} routine NO_ROUTINE for the root and for a program
	 */
	constructor(parent, routine, program = "") {
		this.parent = parent;
		this.routine = routine;
		this.program = program;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
	}
}

class Frames {
	/**
	 * @param {Sums} sums
	 * @param {boolean} inverted
	 */
	constructor(sums, inverted) {
		this.sums = sums;
		this.inverted = inverted;
		this.root = Object.assign(new Frame(null, NO_ROUTINE), sums.whole, { nodes: [0] });
		/** @type {(Frame | null)[]} By function, the newest frame. */
		this.newest = sums.profile.routines.map(() => null);
		/** By node: the weight under a match; in an inverted graph, 1 if a caller is one. */
		this.found = new Float64Array(0);
		/** @type {Map<Frame, number>} */
		this.foundInFrames = new Map();
	}

	/** @param {Uint8Array} matches By function */
	search(matches) {
		const { size, parent, routine } = this.sums.tree;
		const found = (this.found = new Float64Array(size));
		this.foundInFrames.clear();
		for (let node = 1; this.inverted && node < size; node++)
			found[node] = matches[routine[node]] || found[parent[node]];
		for (let node = size - 1; !this.inverted && node > 0; node--) {
			if (matches[routine[node]]) found[node] = this.sums.total.weight[node];
			found[parent[node]] += found[node];
		}
	}

	/**
	 * The weight of a frame's samples that have a match in it or below it.
	 * @param {Frame} frame
	 */
	foundIn(frame) {
		const { found, inverted, sums } = this;
		const { nodes, leaves } = frame;
		return entryOf(this.foundInFrames, frame, () => {
			let weight = 0;
			if (inverted && !frame.parent)
				for (const child of this.childrenOf(frame)) weight += this.foundIn(child);
			for (let i = 0; i < (inverted ? leaves : nodes).length; i++)
				weight += found[nodes[i]] * (inverted ? sums.self.weight[leaves[i]] : 1);
			return weight;
		});
	}

	/**
	 * The heaviest first.
	 * @param {Frame} frame
	 */
	childrenOf(frame) {
		if (frame.children) return frame.children;
		const children = (frame.children = /** @type {Frame[]} */ ([]));
		if (this.inverted) this.addCallers(frame, children);
		else if (!frame.parent && this.sums.profile.hasPrograms) this.addPrograms(children);
		else this.addCallees(frame, children);
		children.sort((a, b) => b.weight - a.weight);
		let start = frame.start;
		for (const child of children) {
			child.start = start;
			start += child.weight;
		}
		return children;
	}

	/**
	 * @param {Frame} frame
	 * @param {Frame[]} children
	 * @param {number} node
	 * @param {Tallies} tallies
	 * @param {number} source The node whose tally it is
	 */
	addNode(frame, children, node, tallies, source) {
		if (!tallies.count[source]) return;
		const routine = this.sums.tree.routine[node];
		let child = this.newest[routine];
		if (child?.parent !== frame)
			children.push((child = this.newest[routine] = new Frame(frame, routine)));
		child.count += tallies.count[source];
		child.weight += tallies.weight[source];
		child.nodes.push(node);
		if (this.inverted) child.leaves.push(source);
	}

	/** @param {Frame[]} children */
	addPrograms(children) {
		const { tree, total, profile } = this.sums;
		/** @type {Map<string, Frame>} */
		const programs = new Map();
		for (let node = 1; node < tree.size; node = tree.end[node]) {
			if (!total.count[node]) continue;
			const { program } = profile.routines[tree.routine[node]];
			const child = entryOf(
				programs,
				program,
				() => new Frame(this.root, NO_ROUTINE, program),
			);
			child.count += total.count[node];
			child.weight += total.weight[node];
			child.nodes.push(node);
		}
		for (const child of programs.values()) children.push(child);
	}

	/**
	 * @param {Frame} frame
	 * @param {Frame[]} children
	 */
	addCallees(frame, children) {
		const { tree, total } = this.sums;
		for (const node of frame.nodes) {
			// A program has no node of its own, and holds those of its outermost functions.
			const first = frame.program ? node : node + 1;
			for (let callee = first; callee < tree.end[node]; callee = tree.end[callee])
				this.addNode(frame, children, callee, total, callee);
		}
	}

	/**
	 * @param {Frame} frame
	 * @param {Frame[]} children
	 */
	addCallers(frame, children) {
		const { tree, self } = this.sums;
		for (let node = 1; !frame.parent && node < tree.size; node++)
			this.addNode(frame, children, node, self, node);
		for (let i = 0; i < frame.leaves.length; i++) {
			const caller = tree.parent[frame.nodes[i]];
			if (caller) this.addNode(frame, children, caller, self, frame.leaves[i]);
		}
	}

	/**
	 * The frame with the path of one in another graph, or with as much of it as there is.
	 * @param {Frame} other
	 */
	counterpart(other) {
		const path = [];
		for (let step = other; step.parent; step = step.parent) path.push(step);
		/** @type {Frame} */
		let frame = this.root;
		for (const { routine, program } of path.reverse()) {
			const child = this.childrenOf(frame).find(
				(each) => each.routine === routine && each.program === program,
			);
			if (!child) break;
			frame = child;
		}
		return frame;
	}
}
