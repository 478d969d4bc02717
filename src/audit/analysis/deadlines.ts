/** Works out how long a call may take. A deadline counts only if it can fire, and if it lasts until the body is read. */
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import {
  ancestors,
  argumentsOf,
  bodyOf,
  contains,
  dotted,
  enclosing,
  entryOf,
  find,
  memoize,
  moduleOf,
  nameOf,
  type Node,
  type Of,
  wordsOf
} from "../syntax/tree.js"
import { blockedCoroutine } from "./blocking.js"
import { type CallPath, contextOf } from "./CallGraph.js"
import { type Code, fieldOf, isCallOf, option, type Site, wrappersOf } from "./calls.js"
import { type Attempt, type Deadline, frameOf, inSeconds, isReal, none, strongest, unknown } from "./Deadline.js"
import { ofSignal, takesEffectsSignal } from "./signals.js"
import { constant, isNull, largest, textsOf, type Value, type Values } from "./values.js"

const onlyConnects = none("The timeout covers the connection, and not the wait for the reply.")

/** The value of an option such as `timeout`: a number, a pair, or an object with a limit for each phase. */
const ofAmount = (attempt: Attempt, value: Value): Deadline => {
  const { code } = attempt
  const limited = (limits: Values): Deadline =>
    limits.every((limit) => limit.kind === "Const" && !limit.value)
      ? onlyConnects
      : { seconds: inSeconds(attempt, largest(limits)), source: "option", covers: -1 }
  if (value.kind === "Const") return value.value ? limited([value]) : none()
  if (value.kind === "Unknown" || value.kind === "Instance") return unknown
  if (value.kind === "Definition") {
    if (value.node.kind === "List") {
      return limited(value.node.items.slice(-1).flatMap((item) => code.values.of(item, value.context)))
    }
    return limited(
      value.node.kind === "Record"
        ? ["request", "response", "socket", "read", "deadline"].flatMap((key) => fieldOf(code, value, key))
        : [value]
    )
  }
  if (/^(?:Infinity|math\.inf)$/.test(value.path)) return none()
  const construction = value.path.endsWith("Timeout()") ? value.constructions.at(-1) : undefined
  if (construction === undefined) return limited([value])
  const { call: { args, named }, context } = construction
  const limits = [
    entryOf(named, "read") ?? entryOf(named, "timeout") ?? args[0],
    entryOf(named, "total"),
    entryOf(named, "sock_read")
  ]
  return named?.keys.includes(undefined)
    ? unknown
    : limited(limits.flatMap((limit) => limit ? code.values.of(limit, context) : []))
}

/** `node:http` only emits an event when its timeout passes, so a listener has to end the request. */
const endsOnTimeout = memoize((owner: Node): boolean =>
  find(owner, "Call", true).some((listen) =>
    (/^(?:on|once)$/.test(nameOf(listen))
      ? wordsOf(listen.args[0] ?? listen) === "timeout"
      : nameOf(listen) === "setTimeout" && listen.callee.kind === "Member") &&
    listen.args.some((listener) =>
      listener.kind === "Name" && listen.args.at(-1) === listener && listen.args.length > 1 ||
      /\b(?:destroy|abort|reject)\b/.test(wordsOf(listener))
    )
  )
)

const ofOptions = (attempt: Attempt): Array<Deadline> => {
  const { code, path, site } = attempt
  const ignoresTimeout = site.path.startsWith("node-fetch") &&
    (code.program.resolver.majorVersion(moduleOf(site.call).file, "node-fetch") ?? 2) > 2
  return site.library.timeoutOptions.flatMap((key): Array<Deadline> => {
    if (takesEffectsSignal(code, site.call, key)) return [none("Its signal fires only if the effect is interrupted.")]
    const found = option(code, site, contextOf(path), [key])
    if (/signal$/i.test(key)) return found.filter((value) => !isNull(value)).map((value) => ofSignal(attempt, value))
    if (ignoresTimeout) return []
    if (site.library.stack === "node:http") {
      if (endsOnTimeout(bodyOf(site.call))) {
        return [{ seconds: inSeconds(attempt, largest(found)), source: "option", covers: -1 }]
      }
      return found.map((value) =>
        value.kind === "Unknown" ? unknown : none("`timeout` only emits an event, and no listener ends the request.")
      )
    }
    // In JavaScript an option that is undefined leaves the library's default in place.
    return found.filter((value) => !isNull(value) || site.library.language === "python").map((value) =>
      ofAmount(attempt, value)
    )
  })
}

const deadlineFunctions =
  /^(?:p-timeout|effect[./]Effect\.timeout\w*|rxjs(?:\/operators)?\.timeout|asyncio\.(?:wait_for|timeout(?:_at)?)|async_timeout\.timeout|(?:anyio|trio)\.(?:fail|move_on)_after|func_timeout\.func_timeout)$/

/** A race is a deadline if something else in it may be a timer. */
const racesTimer = (code: Code, race: Of<"Call">, call: Node): boolean =>
  isCallOf(code, race, /^Promise\.race$/) &&
  (race.args[0]?.kind !== "List" ||
    race.args[0].items.some((item) =>
      !contains(item, call) && [item, ...item.kind === "Name" ? code.program.binding(item)?.assigns ?? [] : []]
        .some((part) => /time|sleep|delay|deadline|wait|expir/i.test(wordsOf(part)))
    ))

const ofCallers = (attempt: Attempt): Array<Deadline> => {
  const { bodyReads, code, path, site } = attempt
  // A deadline further out than a promise that nobody waits for does not cover it.
  const detached = path.frames.findIndex(({ call, callee }) => callee?.async && call.parent?.kind === "Block")
  return path.frames.slice(0, detached === -1 ? undefined : detached).flatMap((frame, index) =>
    wrappersOf(code, frame, index).flatMap((wrapper): Array<Deadline> => {
      // A function of the project that has the word in its name is trusted only if the call is handed to it.
      const isNamed = /timeout|deadline/i.test(nameOf(wrapper)) && !/^(?:set|clear)Timeout$/.test(nameOf(wrapper)) &&
        (wrapper !== frame.call || frame.callee === undefined || !contains(frame.callee, site.call) ||
          !site.library.streamsBody)
      if (!isNamed && !isCallOf(code, wrapper, deadlineFunctions) && !racesTimer(code, wrapper, frame.call)) return []
      const blocked = blockedCoroutine(site, path)
      if (blocked !== undefined && blocked <= index && isCallOf(code, wrapper, /^(?:async|anyio|trio)/)) {
        return [none("The call blocks the event loop, so the deadline around it cannot fire.")]
      }
      const isLate = (read: Node): boolean =>
        frameOf(path, read) > index || (frameOf(path, read) === index && read.order! > wrapper.order!)
      if (bodyReads.some(isLate)) {
        return [none("The deadline around it ends with the headers, before the body is read.")]
      }
      const amounts = argumentsOf(wrapper).flatMap((argument) => code.values.of(argument)).flatMap((value) => {
        // Effect takes a duration such as "5 seconds".
        const duration = Duration.decodeUnknown(textsOf([value])[0])
        return Option.isSome(duration) ? constant(Duration.toMillis(duration.value)) : [value]
      })
      return [{ seconds: inSeconds(attempt, largest(amounts)), source: "caller", covers: index }]
    })
  )
}

/** Each statement of the project that may set a default timeout, as a text for `timeoutSetting` to match. */
const timeoutSettings = memoize(({ program, values }: Code): Array<string> => [
  ...new Set([
    ...program.all("Assign").flatMap(({ target }) =>
      /timeout/i.test(nameOf(target)) ? [dotted(target), ...target.kind === "Member" ? values.paths(target) : []] : []
    ),
    ...program.all("Call").flatMap((call) =>
      /timeout|^set_option$|^register/i.test(nameOf(call)) && /timeout/i.test(wordsOf(call))
        ? values.paths(call.callee).map((path) => `${path} ${wordsOf(call).slice(0, 200)}`)
        : []
    )
  ])
])

const hasProjectTimeout = memoize((code: Code) =>
  memoize((setting: RegExp): boolean => timeoutSettings(code).some((text) => setting.test(text)))
)

/** The options that a function sets by a statement, such as `options.timeout = 5`. A session of requests ignores one. */
const optionsAssignedIn = memoize(({ values }: Code) =>
  memoize((self: Node): Set<string> =>
    new Set([
      ...find(self, "Assign", true).flatMap(({ target }) =>
        target.kind === "Member" && !values.paths(target.object).some((path) => path.startsWith("requests."))
          ? target.name
          : []
      ),
      ...find(self, "Call", true).flatMap((call) =>
        nameOf(call) === "setdefault" && call.args[0] ? wordsOf(call.args[0]) : []
      )
    ])
  )
)

/** Whether a timeout may be set where it cannot be followed: by a statement, or by whoever made an injected client. */
const mayBeSetElsewhere = (code: Code, { call, constructions, library, path }: Site): boolean =>
  library.timeoutOptions.some((key) => optionsAssignedIn(code)(enclosing(call, "Function") ?? call).has(key)) ||
  (library.timeoutSetting !== undefined && hasProjectTimeout(code)(library.timeoutSetting)) ||
  (library.stack === "urllib" && call.args.length > 2) ||
  (library.stack === "superagent" &&
    /\btimeout\b/.test(wordsOf(ancestors(call).findLast(([parent]) => parent.kind === "Call")?.[0] ?? call))) ||
  (constructions.length === 0 && path.includes("Instance()"))

export const deadlineOn = (code: Code, site: Site, path: CallPath, bodyReads: ReadonlyArray<Node>): Deadline => {
  const attempt = { code, site, path, bodyReads: site.library.streamsBody ? bodyReads : [] }
  const options = ofOptions(attempt)
  const best = options.some(isReal) ? strongest(options) : strongest([...options, ...ofCallers(attempt)])
  if (best.source !== "none") return best
  const { timeout } = site.library
  // An option such as `timeout=None` switches the library's own deadline off, and a signal leaves it.
  const isLifted = site.library.timeoutOptions.some((key) =>
    !/signal$/i.test(key) &&
    option(code, site, contextOf(path), [key]).some((value) => !isNull(value) || site.library.language === "python")
  )
  if (!isLifted && timeout !== "none") {
    return timeout === "unknown" ? unknown : { seconds: timeout, source: "library", covers: -1 }
  }
  if (best.flaw === undefined && mayBeSetElsewhere(code, site)) return unknown
  const isIgnored = site.library.stack === "fetch" &&
    option(code, site, contextOf(path), ["timeout"]).some(({ kind }) => kind === "Const")
  return isIgnored && best.flaw === undefined ? none("This `fetch` has no `timeout` option.") : best
}

/** The weakest over all the paths to a call. */
export const weakest = (all: ReadonlyArray<Deadline>): Deadline =>
  all.find(({ source }) => source === "none") ??
    all.toSorted((a, b) => (b.seconds ?? Infinity) - (a.seconds ?? Infinity) || 0)[0]!
