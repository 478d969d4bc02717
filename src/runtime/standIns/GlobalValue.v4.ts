/** Effect 3's values are kept apart, since they hold its own types. */
const storeId = Symbol.for("effect-resilience-v4/globalValues")

/** One value for every installed copy of the package. */
export const globalValue = <A>(id: string, compute: () => A): A => {
  const store = (globalThis as { [storeId]?: Map<string, unknown> })[storeId] ??= new Map()
  if (!store.has(id)) store.set(id, compute())
  return store.get(id) as A
}
