/** Finds the calls that go out, and reads each one's request and settings. */
import { ancestors, enclosing, moduleOf, nameOf, type Node, type Of, within, wordsOf } from "../syntax/tree.js"
import { type CallGraph, type CallPath, contextOf, type Frame } from "./CallGraph.js"
import { anyCaller, type CallContext, type Construction, type Evaluator, largest, type Values } from "./Evaluator.js"
import { libraries, type Library } from "./libraries.js"
import type { Program } from "./Program.js"

export interface Code {
  readonly program: Program
  readonly values: Evaluator
  readonly graph: CallGraph
}

export interface Site {
  readonly call: Of<"Call">
  readonly library: Library
  /** Such as `axios.create().get`. */
  readonly path: string
  /** The calls that made the client. */
  readonly constructions: ReadonlyArray<Construction>
  readonly paths: ReadonlyArray<CallPath>
}

export const discover = ({ graph, program, values }: Code): Array<Site> =>
  program.all("Call").flatMap((call) => {
    const { language } = moduleOf(call)
    const candidates = values.of(call.callee).flatMap((value) => value.kind === "External" ? value : [])
    // The framework's base class is often outside the files audited.
    if (nameOf(call) === "get_http_response") {
      candidates.push({ kind: "External", path: ".get_http_response", constructions: [] })
    }
    for (const { constructions, path } of candidates) {
      const library = libraries.find((each) => each.language === language && each.calls.test(path))
      if (library !== undefined) return { call, library, path, constructions, paths: graph.paths(call) }
    }
    return []
  })

const lastName = ({ path }: Site): string => path.slice(path.lastIndexOf(".") + 1)

/** The arguments that may hold options. A body never does. */
const optionArguments = ({ args, named }: Of<"Call">, site?: Site): ReadonlyArray<Node> => {
  if (named !== undefined) return [named]
  if (args[0]?.kind === "Spread") return args
  const sendsData = site?.library.stack === "axios" && /^(?:post|put|patch|postForm)$/.test(lastName(site))
  const urlFirst = site?.library.kind === "http" && args.length > 0 && args[0]!.kind !== "Record" &&
    (args.length > 1 || /fetch|got|ky/.test(site.library.stack) || /get|delete|head/.test(lastName(site)))
  return args.slice(sendsData ? 2 : urlFirst ? 1 : 0).filter(({ kind }) => kind !== "Function")
}

const lookUp = (
  { values }: Code,
  holders: ReadonlyArray<Node>,
  context: CallContext,
  keys: ReadonlyArray<string>,
  doubtful: boolean
): Values =>
  holders.flatMap((holder) => holder.kind === "Spread" ? [{ kind: "Unknown" } as const] : values.of(holder, context))
    .flatMap((holder): Values =>
      holder.kind === "Definition"
        ? keys.flatMap((key) => values.member(holder, key))
        : holder.kind === "Const" || !doubtful
        ? []
        : [{ kind: "Unknown" }]
    )

/** What the call, or failing that its client, sets any of these options to. */
export const option = (code: Code, site: Site, context: CallContext, keys: ReadonlyArray<string>): Values => {
  const own = lookUp(code, optionArguments(site.call, site), context, keys, site.library.kind === "http")
  const ofClient =
    site.constructions.toReversed().map((constructions) =>
      lookUp(code, optionArguments(constructions.call), constructions.context, keys, site.library.kind === "http")
    ).find((found) => found.length > 0) ?? []
  return own.some(({ kind }) => kind !== "Unknown") ? own : [...ofClient, ...own]
}

export const methodsOf = (code: Code, site: Site, context: CallContext): Array<string> => {
  const name = lastName(site).replace(/^del$/, "delete").replace("postForm", "post")
  if (site.library.kind !== "http") {
    return site.library.kind === "model" || /^(?:create|send|post|execute|transact|add|merge)/.test(name)
      ? ["POST"]
      : []
  }
  if (/^(?:get|post|put|patch|delete|head|options)$/.test(name)) return [name.toUpperCase()]
  const methodFirst = site.library.language === "python" && /request|stream|get_http/.test(name)
  const given = methodFirst && site.call.args[0]
    ? code.values.of(site.call.args[0], context)
    : option(code, site, context, ["method"])
  const named = given.flatMap((value) =>
    value.kind === "Const" && typeof value.value === "string" ? value.value.toUpperCase() : []
  )
  return named.length > 0 || given.some(({ kind }) => kind !== "Const") || /urlopen|execute|send/.test(name)
    ? [...new Set(named)]
    : ["GET"]
}

export const urlsOf = (code: Code, site: Site, context: CallContext): Array<string> => {
  if (site.library.kind !== "http") return []
  const textsOf = (found: Values) =>
    found.flatMap((value) => value.kind === "Const" && typeof value.value === "string" ? value.value : [])
  const first =
    site.call.args[site.library.language === "python" && /request|stream|get_http/.test(lastName(site)) ? 1 : 0]
  const wrapped = first
    ? code.values.of(first, context).flatMap((value) =>
      value.kind === "External" && value.path.endsWith("Request()")
        ? code.values.texts(value.constructions.at(-1)?.call.args[0], context)
        : []
    )
    : []
  const own = [...code.values.texts(first, context), ...wrapped, ...textsOf(option(code, site, context, ["url"]))]
  const [base = ""] = textsOf(option(code, site, context, ["baseURL", "base_url", "prefixUrl"]))
  return own.map((url) => /^https?:/.test(url) ? url : base + url)
}

/** The calls that enclose a call in its own function, and the steps of any pipe that it is in. */
export const wrappersOf = (call: Frame["call"], isStart: boolean): Array<Of<"Call">> =>
  [
    ...isStart ? [] : [call],
    ...ancestors(call).flatMap(([parent, child]) => {
      if (parent.kind === "With") {
        return parent.body === child ? parent.contexts.flatMap((context) => within(context)) : []
      }
      if (parent.kind !== "Call") return []
      return nameOf(parent) === "pipe" ? parent.args : parent.callee === child ? [] : [parent]
    })
  ].filter((self) => self.kind === "Call")

const wrappersOn = ({ frames }: CallPath): Array<Of<"Call">> =>
  frames.flatMap(({ call }, index) => wrappersOf(call, index === 0))

const firstOf = (code: Code, calls: ReadonlyArray<Of<"Call">>, pattern: RegExp): Of<"Call"> | undefined =>
  calls.find((call) => code.values.paths(call.callee).some((path) => pattern.test(path)))

const toolkit = /^effect-resilience\.(?:Policy\.(?:protect|keyed)|Fallback\.run|Deadline\.within)$/

export const isGuarded = (code: Code, site: Site): boolean =>
  site.path.startsWith("effect-resilience") ||
  option(code, site, anyCaller, ["fetch"]).some((value) =>
    value.kind === "External" && value.path.startsWith("effect-resilience")
  ) ||
  (site.library.stack === "effect-http" &&
    code.program.all("Call").some((call) =>
      nameOf(call) === "layer" && code.values.paths(call.callee).includes("effect-resilience.Http.layer")
    )) ||
  site.paths.every((path) => firstOf(code, wrappersOn(path), toolkit) !== undefined)

const deadlines =
  /^(?:Promise\.race|p-timeout|effect[./]Effect\.timeout\w*|asyncio\.(?:wait_for|timeout)|async_timeout\.timeout|(?:anyio|trio)\.(?:fail|move_on)_after|func_timeout\.func_timeout)$/

/** How long one attempt may take. */
export interface Timeout {
  /** Null when there is none, or it could not be worked out. */
  readonly seconds: number | null
  readonly source: "option" | "caller" | "library" | "toolkit" | "unknown" | "none"
}

const secondsOf = (code: Code, found: Values, scale: number): number | null => {
  const inner = found.flatMap((value): Values => {
    if (value.kind === "External") {
      return /[tT]imeout\(\)$/.test(value.path)
        ? value.constructions.slice(-1).flatMap(({ call, context }) =>
          [...call.args, ...call.named?.values ?? []].flatMap((argument) => code.values.of(argument, context))
        )
        : []
    }
    return value.kind === "Definition" && (value.node.kind === "List" || value.node.kind === "Record")
      ? (value.node.kind === "List" ? value.node.items : value.node.values).flatMap((item) =>
        code.values.of(item, value.context)
      )
      : [value]
  })
  const amount = largest(inner)
  return amount ? amount / scale : null
}

/** A timeout can also be set by a statement: on the request, on the options or on the library's defaults. */
const isSetElsewhere = ({ program }: Code, { call, library }: Site): boolean =>
  within(enclosing(call, "Function") ?? call, true).some((self) =>
    (self.kind === "Assign" && self.target.kind === "Member" && library.timeoutOptions.includes(self.target.name)) ||
    (self.kind === "Call" &&
      ((nameOf(self) === "setdefault" && wordsOf(self).includes("timeout")) ||
        (library.stack === "node:http" && nameOf(self) === "setTimeout")))
  ) ||
  (library.stack === "axios" &&
    program.all("Assign").some(({ target }) =>
      target.kind === "Member" && target.name === "timeout" && nameOf(target.object) === "defaults"
    )) ||
  (library.stack === "urllib" &&
    (call.args.length > 2 || program.all("Call").some((other) => nameOf(other) === "setdefaulttimeout")))

const timeoutOn = (code: Code, site: Site, path: CallPath): Timeout => {
  const { library } = site
  const scale = library.language === "javascript" ? 1000 : 1
  const found = option(code, site, contextOf(path), library.timeoutOptions)
  const set = found.filter((value) => value.kind !== "Const" || Boolean(value.value))
  if (set.some(({ kind }) => kind !== "Unknown")) return { seconds: secondsOf(code, set, scale), source: "option" }
  const wrappers = wrappersOn(path)
  const wrapper = firstOf(code, wrappers, deadlines) ??
    wrappers.find((call) => /timeout|deadline/i.test(nameOf(call)) && nameOf(call) !== "setTimeout")
  if (wrapper !== undefined) {
    return {
      seconds: secondsOf(
        code,
        [...wrapper.args, ...wrapper.named?.values ?? []].flatMap((argument) => code.values.of(argument)).filter((
          { kind }
        ) => kind === "Const"),
        scale
      ),
      source: "caller"
    }
  }
  if (set.length > 0) return { seconds: null, source: "unknown" }
  // In Python, `timeout=None` switches the library's own off.
  const lifted = library.language === "python" && found.length > 0
  return library.timeoutSeconds === undefined || lifted
    ? { seconds: null, source: "none" }
    : { seconds: library.timeoutSeconds, source: "library" }
}

/** The weakest over all the ways to the call. */
export const timeoutOf = (code: Code, site: Site, guarded: boolean): Timeout => {
  if (guarded) return { seconds: null, source: "toolkit" }
  const all = site.paths.map((path) => timeoutOn(code, site, path))
  const none = all.find(({ source }) => source === "none")
  if (none !== undefined) return isSetElsewhere(code, site) ? { seconds: null, source: "unknown" } : none
  return all.toSorted((a, b) => (b.seconds ?? Infinity) - (a.seconds ?? Infinity) || 0)[0]!
}
