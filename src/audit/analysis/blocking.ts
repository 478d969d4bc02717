/** Tells a Python call that blocks its thread from one that is awaited. */
import { ancestors, enclosing, type Node } from "../syntax/tree.js"
import type { CallPath } from "./CallGraph.js"
import type { Site } from "./calls.js"

const asynchronous =
  /Async|async|aio|starlette|fastapi|^telegram|^open-autonomy|\.a(?:invoke|stream\w*|batch|generate|run|predict|embed\w*|create|completion|chat|complete|query)$/

const isAwaited = (call: Node): boolean =>
  ancestors(call).some(([parent, child]) => parent.kind === "Await" && child === call)

export const isBlocking = ({ call, library, path }: Site): boolean =>
  library.language === "python" && !isAwaited(call) && !asynchronous.test(path)

/** The index of the frame whose `async def` a blocking call holds. Undefined if there is none, or a thread is between. */
export const blockedCoroutine = (site: Site, { frames }: CallPath): number | undefined => {
  if (!isBlocking(site)) return undefined
  for (const [index, { call, callback }] of frames.entries()) {
    // A plain function that is awaited has been wrapped to run in a thread.
    if (callback !== undefined || (index > 0 && isAwaited(call))) return undefined
    if (enclosing(call, "Function")?.async) return index
  }
  return undefined
}
