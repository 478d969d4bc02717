/** Listens to callers' abort signals. Many calls may share one signal, and Node warns of more than ten listeners. */

const listeners = new WeakMap<AbortSignal, Set<() => void>>()

const listenersOf = (signal: AbortSignal): Set<() => void> => {
  const known = listeners.get(signal)
  if (known !== undefined) return known
  const all = new Set<() => void>()
  listeners.set(signal, all)
  signal.addEventListener("abort", () => all.forEach((listener) => listener()), { once: true })
  return all
}

/** Calls `listener` when the signal aborts, or at once if it has. Returns the way to stop listening. */
export const onAbort = (signal: AbortSignal | undefined, listener: () => void): () => void => {
  if (signal?.aborted) listener()
  const all = signal && listenersOf(signal).add(listener)
  return () => void all?.delete(listener)
}

const standIns = new WeakMap<AbortSignal, AbortSignal>()

/** `fetch` takes a polyfill's signal too, which has no `reason` and no `throwIfAborted`. It throws as `fetch` does. */
export const standardSignal = (signal: AbortSignal | null | undefined, url: URL): AbortSignal | undefined => {
  if (signal === null || signal === undefined || typeof signal.throwIfAborted === "function") return signal ?? undefined
  if (!standIns.has(signal)) {
    void new Request(url, { signal })
    const controller = new AbortController()
    onAbort(signal, () => controller.abort(signal.reason))
    standIns.set(signal, controller.signal)
  }
  return standIns.get(signal)
}

/** Settles as `promise` does, unless the signal aborts first. */
export const abortable = <A>(promise: Promise<A>, signal: AbortSignal | undefined): Promise<A> =>
  new Promise((resolve, reject) => {
    const stop = onAbort(signal, () => reject(signal?.reason))
    promise.then(resolve, reject).finally(stop)
  })
