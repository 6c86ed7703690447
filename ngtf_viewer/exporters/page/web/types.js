/** The data that content.py and the *_data.py files write, and the shapes that the modules pass around. */

/**
 * @template T
 * @typedef {{values: T[], rows: number[]}} Column In the file, a column with one value has no rows, and one with few has them as a text.
 */

/**
 * A line with `cells` is a row of a table, with its parts below it. A part that is a pair is an "and N more"
 * with the words that it opens to. `rest` is the chunk with the lines that a whole line stands for.
 * @typedef {{style: string, parts: (string | [string, string])[], graph: ?string, node: ?string, cluster: ?string, cells: [string, string][], rest: ?number}} Line
 */

/**
 * `lost` counts the ops whose cluster fell back or failed. `placed` is "accelerated" or "clustered", if there is a host.
 * @typedef {[name: string, ops: number, accelerated: number, lost: number, clusters: string[], kernels: number, time: ?number, notRun: number, flops: ?number]} Layer
 * @typedef {{rows: Layer[], placed: ?string, outside: string, notes: string[]}} Layers `outside` is the placement of the other ops.
 */

/**
 * The numbers are those of chunks. A view that is grouped by layer may also be there grouped `byCluster`.
 * @typedef {{name: string, structure: number, details: number, changes: number, storySteps: number, diff: Line[], byCluster?: ViewEntry}} ViewEntry
 */

/**
 * The first `passCount` views are the passes; the rest show what clusters were compiled to.
 * @typedef {object} GraphEntry
 * @property {string} id
 * @property {string} purpose
 * @property {ViewEntry[]} views
 * @property {number} mainView
 * @property {number} finalView
 * @property {number} passCount
 * @property {[cluster: string, view: string][]} modules The view that has each cluster's kernels.
 * @property {number} report
 * @property {number} layers
 * @property {number} stories
 * @property {number} renames
 * @property {?number} traced What does the work of each of the user's nodes in the final view.
 */

/**
 * @typedef {object} Manifest
 * @property {string} title
 * @property {Line[]} comparison
 * @property {string[]} warnings
 * @property {string[]} omissions What the page leaves out to stay small.
 * @property {GraphEntry[]} graphs
 * @property {string} mainGraph
 * @property {Place} start
 * @property {number[]} firstChunks Those that the first screen needs. They come before the script.
 * @property {?number} errors
 * @property {boolean} [isDiff] Whether its two views are the sides of a diff.
 * @property {string[]} hues
 * @property {[string, string][]} changeColours
 * @property {[string, string][]} kernelColours
 * @property {string} fusedColour
 * @property {string} differsColour
 * @property {{ramp: string[], hotShare: number, curve: number}} heat
 */

/**
 * A group holds the nodes from `start` up to `end`.
 * @typedef {{kind: string, title: string, until: string, parent: number, lines: string[], cluster: ?string, start: number, end: number, time?: number, differs: boolean, isMixed: boolean, isTroubled: boolean}} Group
 * @typedef {[kind: string, until: string, lines: string[], cluster: ?string, isMixed: boolean, isTroubled: boolean, differs: boolean, time: ?number]} Look
 * @typedef {{titles: string[], parents: number[], starts: number[], sizes: number[], looks: Column<Look>}} Groups Each start is its distance from the one before.
 */

/** @typedef {{id: string, title: string, hue: string, trouble: ?string, time: ?number}} Cluster */

/**
 * Nodes are in the outline's depth-first order. A unit is its head and the nodes that follow it.
 * @typedef {object} Structure
 * @property {string | string[]} names Joined by spaces if none has one, which is quicker to read.
 * @property {string[]} labels Shorter names to show. Empty where they are the same.
 * @property {Column<string>} ops
 * @property {Column<string>} kinds
 * @property {Column<string>} folded What a node's box says of the nodes folded into it.
 * @property {Column<?string>} clusters
 * @property {Column<?string>} reasons
 * @property {Column<?string>} otherReasons Why a node that computes nothing is on the host.
 * @property {?(Column<?string> & {ofClusters: [?string, string][]})} placements Where each op ran: "host", "no_cluster", "not_run", or its cluster's standing.
 * @property {?Column<?string>} layers
 * @property {[string, number[]][]} [fusedLayers] Each layer without a node of its own, and the nodes that took it in.
 * @property {?number} failedNode
 * @property {Column<string[]>} notes
 * @property {Column<?number>} times
 * @property {number} totalTime
 * @property {number} unattributedTime
 * @property {number[]} fused
 * @property {number[]} unitSizes
 * @property {Groups} groups
 * @property {?import("./parts.js").Model} model Null unless it is grouped by layer.
 * @property {number[]} linkTargets Each as its distance from the one before.
 * @property {number[]} linkSpans The target less the source.
 * @property {Column<?string>} linkLabels Null for a control edge.
 * @property {Cluster[]} clusterFacts
 * @property {boolean} hasHost
 * @property {string} hostWord What comes before a node's reason.
 * @property {boolean} isTraced Whether what is outside the clusters is eager code.
 * @property {string} outside What to say of the nodes outside the clusters.
 * @property {?Column<?string>} kernelKinds Null if no kernel is known.
 * @property {boolean} isModule Whether the nodes are instructions.
 * @property {boolean} isOneFunction Whether all was compiled as one cluster.
 */

/**
 * @typedef {object} Details
 * @property {Column<number[]> & {pairs: [string, string][]}} attrs Each node's, by their places in `pairs`.
 * @property {Column<string>} devices
 * @property {Column<string[]>} shapes
 * @property {number[]} inputCounts
 * @property {number[]} inputSpans For each input of each node in turn, the node less its source.
 * @property {Column<number>} inputPorts The same for their ports. That of a control input is -1.
 * @property {[number, string[]][]} absorbed
 * @property {[string, string[]][]} members What each cluster stands for, in a pass that has replaced its nodes.
 * @property {string[]} plainMembers Those of the absorbed and the members that are no node, such as op types.
 * @property {Column<?string>} sources
 * @property {{values: Counterpart[], rows: number[][]}} counterparts An op's kernels, or an instruction's ops.
 */

/** @typedef {[view: ?string, name: string, label: string, note: string, isIdle?: boolean]} Counterpart */
/** @typedef {[ending: string, events: [string, string][]]} Story */

/**
 * What the URL's fragment says.
 * @typedef {{graph?: string, pass?: string, group?: string, node?: string, cluster?: string, layer?: string, focus?: string, colour?: string, open?: string, side?: string, tab?: string, by?: string}} Place
 */

/**
 * One box: a group, a unit, a single node, or a count of neighbours. It holds the nodes `start` to `end`.
 * A neighbour's `linked` is its node at the end of the edge.
 * @typedef {{group?: number, start: number, end: number, isNeighbour?: boolean, linked?: number, others?: number, markers: string[], part?: import("./parts.js").Part}} Item
 */

/** @typedef {{source: number, target: number, label: ?string}} Link */
/** @typedef {{group?: number, title: string, cluster: ?string, boxes: number[]}} Frame */
/** @typedef {{items: Item[], links: Link[], frames?: Frame[], isCut?: boolean}} Level `isCut` says that there was no room for all. */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{width: number, height: number}} Size */
/** @typedef {Point & Size} Rect */

/**
 * A picture opens whole if that needs no less than `leastScale`.
 * The points of a route are joined by curves, or by straight lines where `isCorner` is set.
 * @typedef {Size & {leastScale?: number, boxes: Rect[], frames?: Rect[], routes: (Point & {isCorner?: boolean})[][]}} Layout
 */

/**
 * `fill` takes the place of the hue's usual tint. `mark` says why a box stands out from those of its colour.
 * @typedef {{text: string, hue?: ?string, fill?: string, mark?: string, glyph?: string, bar?: string, isDashed?: boolean, isTold?: boolean}} Key
 */

export {};
