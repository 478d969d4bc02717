/** Reads values whose shape nobody promises. */

/**
 * Headers as a plain record in any case, fetch's `Headers` or Effect's.
 *
 * @since 0.1.0
 * @category models
 */
export type HeadersInput =
  | Readonly<Record<string, string | number | ReadonlyArray<string> | null | undefined>>
  | { readonly get: (name: string) => string | null }

export const isObject = (value: unknown): value is Readonly<Record<string, unknown>> =>
  typeof value === "object" && value !== null

/** The value at a path, or `undefined` as soon as a step is missing or null. */
export const at = (value: unknown, ...path: ReadonlyArray<string | number>): unknown => {
  let current = value
  for (const key of path) current = isObject(current) ? current[key] : undefined
  return current
}

export const list = (value: unknown): ReadonlyArray<unknown> => Array.isArray(value) ? value : []

/** A string with something in it. */
export const text = (value: unknown): string | undefined =>
  typeof value === "string" && value.trim() !== "" ? value : undefined

/** The header of that lower-case name. */
export const header = (headers: unknown, name: string): string | undefined => {
  if (!isObject(headers)) return undefined
  const found: unknown = typeof headers.get === "function"
    ? headers.get(name)
    : headers[name] ??
      headers[Object.keys(headers).find((key) => key.length === name.length && key.toLowerCase() === name) ?? name]
  const value: unknown = Array.isArray(found) ? found[0] : found
  return typeof value === "number" ? String(value) : text(value)?.trim()
}
