/** The limit on one attempt at a call. */
import type { Call } from "../Report.js"
import { bodyOf, type Node } from "../syntax/tree.js"
import type { CallPath } from "./CallGraph.js"
import type { Code, Site } from "./calls.js"

export interface Deadline {
  /** Null when there is none, or it could not be worked out. */
  readonly seconds: number | null
  readonly source: Call["timeout"]["source"]
  /** It covers the retries of this many frames together. With 0 it covers the library's own, and with -1 one attempt. */
  readonly covers: number
  /** Why something that looks like a deadline is none. */
  readonly flaw?: string | undefined
  /** The call that starts its clock, if it is a signal's. */
  readonly startedBy?: Node
}

export const none = (flaw?: string): Deadline => ({ seconds: null, source: "none", covers: -1, flaw })
export const unknown: Deadline = { seconds: null, source: "unknown", covers: -1 }
export const isReal = ({ source }: Deadline): boolean => source !== "none" && source !== "unknown"

/** A call on one of its paths, with the places where its response's body is read. */
export interface Attempt {
  readonly code: Code
  readonly site: Site
  readonly path: CallPath
  readonly bodyReads: ReadonlyArray<Node>
}

export const inSeconds = ({ site }: Attempt, amount: number | undefined): number | null =>
  amount ? amount / (site.library.language === "javascript" ? 1000 : 1) : null

/** The index of the frame in whose function a node is, or -1. */
export const frameOf = (path: CallPath, self: Node): number => {
  const body = bodyOf(self)
  const index = path.frames.findIndex(({ call }) => bodyOf(call) === body)
  return index === -1 && body.kind === "Function" && body.parent?.kind === "Call" ? frameOf(path, body) : index
}

export const strongest = (all: ReadonlyArray<Deadline>): Deadline =>
  all.filter(isReal).toSorted((a, b) => (b.seconds ?? -1) - (a.seconds ?? -1))[0] ??
    all.find(({ source }) => source === "unknown") ?? all.find(({ flaw }) => flaw) ?? none()
