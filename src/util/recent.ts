/** Sets a key of a map that holds only the `most` keys that were set last, and returns the value. */
export const keepRecent = <K, V>(map: Map<K, V>, key: K, value: V, most: number): V => {
  map.delete(key)
  if (map.set(key, value).size > most) map.delete(map.keys().next().value!)
  return value
}
