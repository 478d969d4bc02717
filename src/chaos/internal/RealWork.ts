/** Notices asynchronous work that virtual time cannot see, which would pass for a timeout or a deadlock. */
import { createHook } from "node:async_hooks"

/** These are over within one turn of the real event loop. The last two are `console.log`'s. */
const brief = new Set([
  "PROMISE",
  "TickObject",
  "Microtask",
  "Immediate",
  "WRITEWRAP",
  "TTYWRAP",
  "PIPEWRAP",
  "SIGNALWRAP"
])

/** The interval that keeps a process alive under `Effect.never`. */
const isNever = (resource: object): boolean => Reflect.get(resource, "_repeat") === 2 ** 31 - 1

export class RealWork {
  /** Whether something was started that a turn of the real event loop may finish. */
  needsTurn = false
  private watching = false
  private readonly promises = new Set<number>()
  private readonly lasting: Array<readonly [type: string, resource: object]> = []
  private readonly hook = createHook({
    init: (id, type, _trigger, resource) => {
      // Effect 4 makes a resource whenever a fiber waits, to carry its AsyncLocalStorage.
      if (!this.watching || type === "effect/Fiber") return
      if (type === "PROMISE") this.promises.add(id)
      if (brief.has(type)) this.needsTurn = true
      else this.lasting.push([type, resource])
    },
    promiseResolve: (id) => void this.promises.delete(id)
  }).enable()

  watch(run: () => void): void {
    this.watching = true
    try {
      run()
    } finally {
      this.watching = false
    }
  }

  /** What is still pending, in words. */
  pending(): string | undefined {
    const [type] =
      this.lasting.find(([, resource]) => !isNever(resource) && Reflect.get(resource, "_destroyed") !== true) ?? []
    if (type === undefined) this.lasting.length = 0
    return type === "Timeout"
      ? "a real timer"
      : type !== undefined
      ? `real I/O (${type})`
      : this.promises.size > 0
      ? "a promise"
      : undefined
  }

  close(): void {
    this.hook.disable()
  }
}
