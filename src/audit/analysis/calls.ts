/** Finds the calls that go out, and reads each one's request and options. */
import type { Catalog } from "../libraries/Catalog.js"
import type { Library } from "../libraries/Library.js"
import {
  ancestors,
  enclosing,
  entryOf,
  memoize,
  moduleOf,
  nameOf,
  type Node,
  type Of,
  wordsOf
} from "../syntax/tree.js"
import type { CallGraph, CallPath, Frame } from "./CallGraph.js"
import type { Evaluator } from "./Evaluator.js"
import type { Program } from "./Program.js"
import { anyCaller, type CallContext, type Construction, textsOf, unknown, type Value, type Values } from "./values.js"

export interface Code {
  readonly program: Program
  readonly values: Evaluator
  readonly graph: CallGraph
  readonly catalog: Catalog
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

/** The base class of an open-autonomy behaviour is often outside the files audited, so its calls are known by their form. */
const frameworkCall = ({ values }: Code, call: Of<"Call">): Values => {
  const { callee } = call
  const isCall = callee.kind === "Member" && /^get_(?:http|contract_api|ledger_api)_response$/.test(callee.name) &&
    call.parent?.kind === "Await" && enclosing(call, "Function")?.async === false &&
    values.functions(callee).every((method) => enclosing(method, "Class")?.name === "BaseBehaviour")
  return isCall ? [{ kind: "External", path: `open-autonomy.${nameOf(callee)}`, constructions: [] }] : []
}

/** `request.pipe(client.execute)` sends the request as `client.execute(request)` does. */
const pipedSends = ({ values }: Code, call: Of<"Call">): Values =>
  nameOf(call) === "pipe"
    ? call.args.flatMap((step) => step.kind === "Member" && step.name === "execute" ? values.of(step) : [])
    : []

/** Whether a URL names data that is in the program already. */
const isLocalUrl = ({ values }: Code, url: Node | undefined): boolean => {
  const all = url ? values.of(url) : []
  return all.length > 0 &&
    all.every((value) =>
      value.kind === "External"
        ? /\.(?:createObjectURL|toDataURL)\(\)$/.test(value.path)
        : value.kind === "Const" && /^(?:blob|data|file):/.test(String(value.value))
    )
}

const isSwitchedOn = (flag: Node | undefined): boolean =>
  flag !== undefined && (flag.kind !== "Literal" || Boolean(flag.value))

export const discover = (code: Code): Array<Site> => {
  const found = code.program.all("Call").flatMap((call) => {
    const { language } = moduleOf(call)
    const candidates = [...frameworkCall(code, call), ...code.values.of(call.callee), ...pipedSends(code, call)]
      .filter((value) => value.kind === "External")
      // A client whose construction is known says more than a declared type does.
      .toSorted((a, b) => Math.sign(b.constructions.length) - Math.sign(a.constructions.length))
    for (const { constructions, path } of candidates) {
      const library = code.catalog.find(language, path)
      if (library === undefined || (library.kind === "http" && isLocalUrl(code, call.args[0]))) continue
      if (library.onlyWith !== undefined && !isSwitchedOn(entryOf(call.named, library.onlyWith))) continue
      return { call, library, path, constructions }
    }
    return []
  })
  code.graph.budgetFor(found.map(({ call }) => call))
  return found.map((site) => ({ ...site, paths: code.graph.paths(site.call) }))
}

const lastName = ({ path }: Site): string => path.slice(path.lastIndexOf(".") + 1)

/** The arguments that may hold options. A body never does. */
const optionArguments = ({ args, named }: Of<"Call">, site?: Site): ReadonlyArray<Node> => {
  if (named !== undefined) return [named]
  if (args[0]?.kind === "Spread") return args
  const sendsData = site?.library.stack === "axios" && /^(?:post|put|patch)(?:Form)?$/.test(lastName(site))
  if (site?.library.stack === "node:http") {
    // Its arguments are a URL, options and a callback, and each may be left out.
    const given = args.length > 1 && args.at(-1)!.kind !== "Record" ? args.slice(0, -1) : args
    return given.length === 1 && given[0]!.kind !== "Record" && !/opt|config|param|settings/i.test(nameOf(given[0])) &&
        lastName(site) === "get"
      ? []
      : given.slice(-1)
  }
  const urlFirst = site?.library.kind === "http" && args.length > 0 && args[0]!.kind !== "Record" &&
    (args.length > 1 || /fetch|got|ky/.test(site.library.stack) ||
      /get|delete|head|post|put|patch|\[\]/.test(lastName(site)))
  return args.slice(sendsData ? 2 : urlFirst ? 1 : 0).filter(({ kind }) => kind !== "Function")
}

/** A field of a record, or the argument of that name of a library's object, such as `Config(read_timeout=5)`. */
export const fieldOf = ({ values }: Code, holder: Value, key: string): Values => {
  if (holder.kind === "Definition") return values.member(holder, key)
  if (holder.kind === "Const") return []
  const construction = holder.kind === "External" && holder.path.endsWith("()")
    ? holder.constructions.at(-1)
    : undefined
  if (construction === undefined || !/^[A-Z]/.test(nameOf(construction.call))) return unknown
  return optionArguments(construction.call)
    .flatMap((argument) => values.of(argument, construction.context))
    .flatMap((value) => value.kind === "Definition" ? values.member(value, key) : [])
}

/** An argument that cannot be read may hold any option of an HTTP client. An SDK's is most likely a payload. */
const lookUp = (
  code: Code,
  site: Site,
  holders: ReadonlyArray<Node>,
  context: CallContext,
  keys: ReadonlyArray<string>
): Values =>
  holders.flatMap((holder) => holder.kind === "Spread" ? unknown : code.values.of(holder, context))
    .flatMap((holder) =>
      keys.flatMap((key) =>
        key.split(".").reduce<Values>((found, name) => found.flatMap((value) => fieldOf(code, value, name)), [holder])
      )
    )
    .filter(({ kind }) =>
      kind !== "Unknown" || site.library.kind === "http" || holders.some((holder) => mentions(holder, keys))
    )

const mentions = (holder: Node, keys: ReadonlyArray<string>): boolean =>
  holder.kind === "Record" && keys.some((key) => holder.keys.includes(key.split(".")[0]))

/** What the call, or failing that its client, sets any of these options to. */
export const option = (code: Code, site: Site, context: CallContext, keys: ReadonlyArray<string>): Values => {
  const own = lookUp(code, site, optionArguments(site.call, site), context, keys)
  if (own.some(({ kind }) => kind !== "Unknown")) return own
  const ofClient = site.constructions.toReversed()
    .map((construction) => lookUp(code, site, optionArguments(construction.call), construction.context, keys))
    .find((found) => found.length > 0) ?? []
  return [...ofClient, ...own]
}

/** Whether an error status makes the call fail, by the library's default or by the client's options. */
export const throwsOnStatus = (code: Code, site: Site): boolean => {
  const settings = (...keys: ReadonlyArray<string>): Values =>
    option(code, site, anyCaller, keys).filter(({ kind }) => kind !== "Unknown")
  const isFalse = (value: Value): boolean => value.kind === "Const" && !value.value
  if (site.library.throwsOnStatus) {
    const acceptsAll = (value: Value): boolean =>
      value.kind === "Definition" && value.node.kind === "Function" && wordsOf(value.node) === "true"
    return !settings("validateStatus", "throwHttpErrors").some((value) => isFalse(value) || acceptsAll(value))
  }
  return settings("raise_for_status", "event_hooks", "throwOnError").some((value) => !isFalse(value)) ||
    site.constructions.some(({ call }) => /\bfilterStatus/.test(wordsOf(call)))
}

const takesMethodFirst = (site: Site): boolean =>
  site.library.language === "python" && /^(?:request|stream|get_http_response)$/.test(lastName(site))

export const methodsOf = (code: Code, site: Site, context: CallContext): Array<string> => {
  const name = lastName(site).replace(/^del$/, "delete").replace(/Form$/, "")
  if (site.library.kind !== "http") {
    const command = name === "send" && site.library.stack === "sdk:aws" ? nameOf(site.call.args[0]) : name
    return site.library.kind === "model" ||
        /^(?:create|send|post|execute|transact|add|merge|publish|charge|capture|refund|sale|chat_post)/i.test(command)
      ? ["POST"]
      : []
  }
  if (/^(?:get|post|put|patch|delete|head|options)$/i.test(name)) return [name.toUpperCase()]
  const given = takesMethodFirst(site) && site.call.args[0]
    ? code.values.of(site.call.args[0], context)
    : option(code, site, context, ["method"])
  const named = textsOf(given).map((method) => method.toUpperCase())
  return named.length > 0 || given.some(({ kind }) => kind !== "Const") || /urlopen|execute|send|\[\]/.test(name)
    ? [...new Set(named)]
    : ["GET"]
}

export const urlsOf = (code: Code, site: Site, context: CallContext): Array<string> => {
  if (site.library.kind !== "http") return []
  const first = site.call.args[takesMethodFirst(site) ? 1 : 0]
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

const enclosingCalls = (self: Node): Array<Of<"Call">> =>
  ancestors(self).flatMap(([parent, child]) => {
    if (parent.kind === "With") {
      return parent.body === child
        ? parent.contexts.map((context) => context.kind === "Assign" ? context.value : context)
        : []
    }
    if (parent.kind !== "Call") return []
    return nameOf(parent) === "pipe" ? parent.args : parent.callee === child ? [] : [parent]
  }).filter((self) => self.kind === "Call")

/** The calls that enclose a frame's call in its own function, and the steps of any pipe that it is in. */
export const wrappersOf = ({ program }: Code, { call }: Frame, index: number): Array<Of<"Call">> => {
  // A promise can be put in a variable first, and wrapped afterwards.
  const holder = call.parent?.kind === "If" ? call.parent.parent : call.parent
  const isPending = holder?.kind === "Assign" && moduleOf(call).language === "javascript"
  const reads = isPending && holder.target.kind === "Name"
    ? program.binding(holder.target)?.reads.slice(0, 4) ?? []
    : []
  const own = index > 0 ? [call] : nameOf(call) === "pipe" ? call.args.filter((step) => step.kind === "Call") : []
  return [...own, ...[call, ...reads].flatMap(enclosingCalls)]
}

/** Whether a call is of a library's function whose path matches. */
export const isCallOf = ({ values }: Code, call: Of<"Call">, pattern: RegExp): boolean =>
  values.paths(call.callee).some((path) => pattern.test(path))

const toolkit = /^effect-resilience[./](?:Policy\.(?:protect|keyed)|Fallback\.run|Deadline\.within)$/

const providesGuardedClient = memoize((code: Code): boolean =>
  code.program.all("Call").some((call) =>
    nameOf(call) === "layer" && isCallOf(code, call, /^effect-resilience[./]Http\.layer$/)
  )
)

export const isGuarded = (code: Code, site: Site): boolean =>
  site.path.startsWith("effect-resilience") ||
  option(code, site, anyCaller, ["fetch", "configuration.fetch"]).some((value) =>
    value.kind === "External" && value.path.startsWith("effect-resilience")
  ) ||
  (site.library.stack === "effect-http" && providesGuardedClient(code)) ||
  site.paths.every(({ frames }) =>
    frames.some((frame, index) => wrappersOf(code, frame, index).some((call) => isCallOf(code, call, toolkit)))
  )
