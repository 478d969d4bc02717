/** Tells which requests are the same, although a timestamp or a nonce in them differs. */
import { apiOf, type Request } from "../../chaos/request.js"
import { isObject } from "../../util/read.js"

/** A request's path segments, query parameters and body values, each under its own name. */
export type Fields = ReadonlyMap<string, string>

const maxFields = 500

const volatileName =
  /[?.](?:_|t|ts|r|cb|now|time|date|\w*timestamp|sent_?at|\w*nonce|salt|rand\w*|sig|signature|(?:request|trace|correlation)_?id|attempts?|try|retry\w*|cache_?bust\w*|idempotency_?\w*)$/i

/** A text without its UUIDs, dates, epoch times, random fractions and long hex strings. */
export const withoutVolatile = (text: string): string =>
  text.replace(
    /[\da-f]{8}-[\da-f-]{27}|\d{4}-\d\d-\d\d[T ][\d:.]+|\b\d{10,}(?:\.\d+)?|\b\d+\.\d{6,}|\b[\da-f]{16,}\b/gi,
    "*"
  )

function* leaves(name: string, value: unknown): Generator<readonly [string, string]> {
  if (isObject(value)) { for (const [key, inner] of Object.entries(value)) yield* leaves(`${name}.${key}`, inner) }
  else if (value !== undefined) yield [name, String(value)]
}

export const pathOf = ({ url }: Request): string => new URL(url).pathname

/** Every field as it was sent. */
export const rawFieldsOf = (request: Request): Array<readonly [string, string]> => {
  const { body, headers, url } = request
  const isForm = typeof body === "string" && headers["content-type"]?.includes("urlencoded")
  const fields: Array<readonly [string, string]> = [
    ...pathOf(request).split("/").map((segment, index) => [`/${index}`, segment] as const),
    ...[...new URL(url).searchParams].map(([name, value]) => [`?${name}`, value] as const)
  ]
  for (const leaf of leaves("body", isForm ? Object.fromEntries(new URLSearchParams(body)) : body)) {
    if (fields.push(leaf) >= maxFields) break
  }
  return fields
}

export const fieldsOf = (request: Request): Fields =>
  new Map(
    rawFieldsOf(request).flatMap(([name, value]) =>
      volatileName.test(name) ? [] : [[name, withoutVolatile(value.slice(0, 2000))]]
    )
  )

/** The method, host and path, with `*` for each segment that looks like an id. */
export const routeOf = (request: Request): string => {
  const host = request.host.startsWith("127.0.0.1:") ? "" : request.host
  return `${request.method} ${host}${pathOf(request).replace(/(?<=\/)(?!v\d\w{0,6}(?:\/|$))[^/]*\d[^/]*/g, "*")}`
}

/** Equal for a request and its repeat. `ignored` are fields that are known to change by themselves. */
export const keyOf = (request: Request, ignored: ReadonlySet<string> = new Set()): string =>
  JSON.stringify([routeOf(request), [...fieldsOf(request)].filter(([name]) => !ignored.has(name))])

/** One of the distinct requests that a program sends when nothing fails. */
export interface Target {
  readonly example: Request
  readonly fields: Fields
  /** Such as `POST /v1/orders`, with a number if several share the route. */
  readonly label: string
}

/** Requests that differ only in their numbers, as pages or items do, are one target. */
export const targetsOf = (requests: ReadonlyArray<Request>): Array<Target> => {
  const kinds = new Map<string, Request>()
  for (const request of requests) {
    const kind = JSON.stringify([routeOf(request), [...fieldsOf(request)].filter(([name]) => !name.startsWith("/"))])
      .replace(/\d+/g, "0")
    if (!kinds.has(kind) && kinds.size < 200) kinds.set(kind, request)
  }
  const examples = [...kinds.values()]
  return examples.map((example) => {
    const peers = examples.filter((other) => routeOf(other) === routeOf(example))
    return {
      example,
      fields: fieldsOf(example),
      label: `${routeOf(example)}${peers.length > 1 ? ` #${peers.indexOf(example) + 1}` : ""}`
    }
  })
}

/** A request to fault: the first of a target's, or the second, since code often treats later pages and items differently. */
export interface Turn {
  readonly target: Target
  /** How many of the target's requests are answered well first. */
  readonly after: number
  /** That request, as the healthy run sent it. */
  readonly example: Request
  readonly label: string
}

export const turnsOf = (targets: ReadonlyArray<Target>, requests: ReadonlyArray<Request>): Array<Turn> => {
  const owners = requests.map((request) => targetOf(targets, request))
  return targets.flatMap((target) =>
    requests.filter((_, index) => owners[index] === target).slice(0, 2).map((example, after) => ({
      target,
      after,
      example,
      label: after === 0 ? target.label : `${target.label}, the second time`
    }))
  )
}

/** Whether a request goes to a model's API, and not to some other that has the same path. */
export const isForModel = (request: Request): boolean => apiOf(request) !== "other" && request.body?.model !== undefined

/** Whether a request to another route asks for what a failed one did, as one to a mirror does and an error report does not. */
export const standsIn = (request: Request, failed: Request): boolean => {
  const bodyOf = (self: Request): string =>
    JSON.stringify([...fieldsOf(self)].filter(([name]) => name.startsWith("body")))
  if (isForModel(request) || isForModel(failed)) return isForModel(request) && isForModel(failed)
  return request.method === failed.method && bodyOf(request) === bodyOf(failed) &&
    !/\b(?:errors?|logs?|alerts?|metrics?|report|events?|telemetry|health|ping|notify|logout)\b/i.test(pathOf(request))
}

/** The target on a request's route that it is most like. Undefined for a route that the healthy run never used. */
export const targetOf = (targets: ReadonlyArray<Target>, request: Request): Target | undefined => {
  const route = routeOf(request)
  const peers = targets.filter(({ example }) => routeOf(example) === route)
  if (peers.length < 2) return peers[0]
  const fields = fieldsOf(request)
  const distance = (other: Fields): number =>
    [...new Set([...fields.keys(), ...other.keys()])]
      .filter((name) => fields.get(name)?.replace(/\d+/g, "0") !== other.get(name)?.replace(/\d+/g, "0")).length
  return peers.reduce((best, next) => distance(next.fields) < distance(best.fields) ? next : best)
}

/** A test for a route as users write it: `/rates`, `GET /rates` or `POST /users/*`. The query is not compared. */
export const routeMatcher = (written: string): (request: Request) => boolean => {
  const [, method, path] = /^\s*(?:([A-Za-z]+)\s+)?(\/[^\s?]*)\s*$/.exec(written) ?? []
  if (path === undefined) {
    throw new RangeError(
      `A route must be a path such as "/rates" or "GET /users/*", with no query, got ${JSON.stringify(written)}`
    )
  }
  const pattern = new RegExp(
    `^${
      path.replace(/\/$/, "").replace(
        /\*+|[^\w/]/g,
        (sign) => sign === "*" ? "[^/]*" : sign.startsWith("*") ? ".*" : `\\${sign}`
      )
    }/?$`
  )
  return (request) => (method === undefined || method.toUpperCase() === request.method) && pattern.test(pathOf(request))
}
