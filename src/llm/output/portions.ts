/**
 * Splits a large JSON value into portions of the same shape. A validator that reports every issue needs memory for
 * each, so a large value is first checked a portion at a time.
 */
import { isObject } from "../../util/read.js"

/** The most nodes that are validated at once before the value is known to be mostly right. */
const portionNodes = 10_000

/** An object with more keys than this is a record, whose entries can be left out like the items of an array. */
const maxStructKeys = 1000

const countNodes = (value: unknown, most: number = Infinity): number => {
  let count = 1
  if (isObject(value)) {
    for (const child of Array.isArray(value) ? value : Object.values(value)) {
      if ((count += countNodes(child, most - count)) > most) break
    }
  }
  return count
}

export const isLarge = (value: unknown): boolean => countNodes(value, portionNodes) > portionNodes

/** Every item of every large array is in one of the portions. */
export function* portionsOf(value: unknown): Generator<unknown> {
  if (!isObject(value) || !isLarge(value)) return yield value
  const isList = Array.isArray(value)
  const keys = isList ? value.keys() : Object.keys(value)
  const build = (entries: ReadonlyArray<readonly [string | number, unknown]>): unknown =>
    isList ? entries.map(([, item]) => item) : Object.fromEntries(entries)
  if (!isList && Object.keys(value).length <= maxStructKeys) {
    const large = Object.keys(value).filter((key) => isLarge(value[key]))
    const rest = { ...value, ...Object.fromEntries(large.map((key) => [key, Array.isArray(value[key]) ? [] : {}])) }
    if (large.length === 0) yield value
    for (const key of large) for (const portion of portionsOf(value[key])) yield { ...rest, [key]: portion }
    return
  }
  let [batch, nodes] = [[] as Array<readonly [string | number, unknown]>, 0]
  for (const key of keys) {
    const size = countNodes(value[key], portionNodes)
    if (size > portionNodes) { for (const portion of portionsOf(value[key])) yield build([[key, portion]]) }
    else {
      batch.push([key, value[key]])
      if ((nodes += size) < portionNodes) continue
      yield build(batch)
      ;[batch, nodes] = [[], 0]
    }
  }
  yield build(batch)
}
