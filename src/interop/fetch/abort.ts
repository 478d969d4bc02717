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

/** Settles as `promise` does, unless the signal aborts first. */
export const abortable = <A>(promise: Promise<A>, signal: AbortSignal | undefined): Promise<A> =>
  new Promise((resolve, reject) => {
    const stop = onAbort(signal, () => reject(signal?.reason))
    promise.then(resolve, reject).finally(stop)
  })
