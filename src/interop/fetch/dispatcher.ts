/** Reaches through Node's `fetch` to the dispatcher under it. Other runtimes have none, and ignore the option. */
import type { Progress } from "../../policy/engine/frame.js"

export interface Dispatcher {
  readonly isMockActive?: unknown
  dispatch(options: object, handler: Record<string, unknown>): boolean
}

/** In Node it is undefined until `fetch`, or one of its classes, is first used. */
export const globalDispatcher = (): Dispatcher | undefined =>
  Reflect.get(globalThis, Symbol.for("undici.globalDispatcher.1"))

/**
 * Node's fetch has 300 s limits of its own, and does not say when it has connected. This passes the request to the
 * dispatcher that it would have used, with both put right.
 */
export const dispatcherFor = (own: unknown, attempt: Progress, limits: object): Dispatcher | undefined => {
  const inner = own as Dispatcher | undefined ?? globalDispatcher()
  // The socket must not hold on to the attempt, or a response that is dropped would never be collected.
  let progress: Progress | undefined = attempt
  attempt.onEnd(() => progress = undefined)
  return inner && {
    isMockActive: inner.isMockActive,
    dispatch: (options, handler) => {
      const hook = "onRequestStart" in handler ? "onRequestStart" : "onConnect"
      const connected = handler[hook] as (...args: Array<unknown>) => unknown
      handler[hook] = function(this: unknown, ...args: Array<unknown>) {
        progress?.expect("firstByte")
        return connected.apply(this, args)
      }
      progress?.expect("connect")
      return inner.dispatch({ ...options, ...limits }, handler)
    }
  }
}
