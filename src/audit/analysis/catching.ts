/** Where an error that is thrown at some place ends up. */
import { ancestors, enclosing, find, moduleOf, nameOf, type Node, type Of, within, wordsOf } from "../syntax/tree.js"
import type { CallPath } from "./CallGraph.js"
import type { Code } from "./calls.js"

export type Thrown = "transport" | "status" | "decode" | "requestsDecode" | "binary" | "shape"

const anything = "Exception|BaseException"
const caughtBy: Record<Thrown, RegExp> = {
  transport: new RegExp(
    `^(?:${anything}|OSError|IOError|RequestException|RequestError|TransportError|ClientError|URLError|APIError|\\w*(?:Connect|Timeout|Network)\\w*|(?:OpenAI|Anthropic|Groq|Web3|Poly)\\w*)$`
  ),
  status: new RegExp(
    `^(?:${anything}|OSError|IOError|RequestException|Client(?:Response)?Error|URLError|HTTP\\w*Error|API(?:Status)?Error|(?:OpenAI|Anthropic|Groq|Web3|Poly)\\w*)$`
  ),
  decode: new RegExp(`^(?:${anything}|ValueError|JSONDecodeError|ContentTypeError|ClientError)$`),
  // Since requests 2.27 its decode error is a RequestException too.
  requestsDecode: new RegExp(
    `^(?:${anything}|ValueError|JSONDecodeError|RequestException|InvalidJSONError|OSError|IOError)$`
  ),
  binary: new RegExp(`^(?:${anything}|ValueError|Unicode\\w*Error)$`),
  shape: new RegExp(`^(?:${anything}|KeyError|IndexError|LookupError|TypeError|AttributeError)$`)
}

/** A list of types that is held in a variable may be anything. */
export const catches = ({ types }: Of<"Handler">, thrown: Thrown): boolean =>
  types.length === 0 ||
  types.some((type) => caughtBy[thrown].test(nameOf(type)) || !/^[A-Z][a-z]|^[A-Z]+[a-z]/.test(nameOf(type)))

/** A `catch` block, or the function or call that stands for one. */
export type Catcher = Of<"Handler" | "Function" | "Call">

const effectCatchers = /^(?:catch\w*|either|option|exit|orElse\w*|match\w*|ignore\w*|tryPromise|try|allSettled)$/

/** The first thing in its own function that catches an error of this node. */
export const catcherOf = (self: Node, thrown: Thrown): Catcher | undefined => {
  for (const [parent, child] of ancestors(self)) {
    if (parent.kind === "Try" && parent.body === child) {
      const handler = parent.handlers.find((each) => catches(each, thrown))
      if (handler !== undefined) return handler
    }
    if (parent.kind === "With" && parent.body === child) {
      const suppress = parent.contexts.find((context) => nameOf(context) === "suppress")
      if (suppress?.kind === "Call") return suppress
    }
    if (parent.kind !== "Call") continue
    const name = nameOf(parent)
    const callback = parent.callee === child ? parent.args[name === "catch" ? 0 : name === "then" ? 1 : -1] : undefined
    if (callback !== undefined) return callback.kind === "Function" ? callback : parent
    const steps = name === "pipe" ? parent.args : parent.callee === child ? [] : [parent]
    if (
      steps.some((step) => effectCatchers.test(nameOf(step))) ||
      (name === "gather" && wordsOf(parent).includes("return_exceptions"))
    ) return parent
  }
  return undefined
}

/** Frameworks and pools that turn an error into a reply or a result. */
const isContained = (code: Code, { frames, top }: CallPath): Node | undefined =>
  frames.find(({ call, callback }) =>
    callback &&
    (effectCatchers.test(nameOf(call)) ||
      /^(?:submit|useQuery|useSWR|useMutation|asyncHandler|catchAsync|tool|registerTool|setRequestHandler)$/.test(
        nameOf(call)
      ) || code.values.paths(call.callee).some((path) => /^(?:fastify|hono|koa|@koa|bullmq)/.test(path)))
  )?.call ??
    (top?.decorators.some((decorator) =>
        /^(?:route|get|post|put|patch|delete|api_view|task|shared_task|tool|command|event)$/.test(nameOf(decorator))
      ) ||
        (top && /\/route\.[jt]s$|\/api\//.test(`/${moduleOf(top).file}`) &&
          /^(?:GET|POST|PUT|PATCH|DELETE|handler)$/.test(top.name))
      ? top
      : undefined)

export type Propagation =
  | { readonly kind: "caught"; readonly by: Catcher }
  /** A framework or a pool catches it, outside the project's code. */
  | { readonly kind: "contained"; readonly by: Node }
  | { readonly kind: "escapes"; readonly path: CallPath }

/** `start` is in the function of the path's first frame. With `pastRethrows`, a handler that always throws is passed. */
export const propagate = (
  code: Code,
  start: Node,
  path: CallPath,
  thrown: Thrown,
  pastRethrows: boolean
): Propagation => {
  for (const place of [start, ...path.frames.slice(1).map(({ call }) => call)]) {
    let catcher = catcherOf(place, thrown)
    while (pastRethrows && catcher?.kind === "Handler" && alwaysExits(catcher.body, ["throw"])) {
      catcher = catcherOf(catcher.parent!, thrown)
    }
    if (catcher !== undefined) return { kind: "caught", by: catcher }
  }
  const by = isContained(code, path)
  return by ? { kind: "contained", by } : { kind: "escapes", path }
}

export const propagationsOf = (
  code: Code,
  start: Node,
  thrown: Thrown,
  pastRethrows: boolean = false
): Array<Propagation> => {
  const call = start.kind === "Call" ? start : enclosing(start, "Call", "Function")
  const anchor = call?.kind === "Call"
    ? call
    : { kind: "Call", line: start.line, callee: start, args: [], parent: start.parent! } satisfies Of<"Call">
  return code.graph.paths(anchor).map((path) => propagate(code, start, path, thrown, pastRethrows))
}

export const alwaysExits = (self: Node | undefined, ways: ReadonlyArray<Of<"Exit">["how"]>): boolean =>
  self?.kind === "Exit"
    ? ways.includes(self.how)
    : self?.kind === "Block"
    ? self.items.some((item) => alwaysExits(item, ways)) &&
      (ways.includes("continue") || !find(self, "Exit").some(({ how }) => how === "continue"))
    : self?.kind === "If" && alwaysExits(self.yes, ways) && alwaysExits(self.no, ways)

const isSuccess = (value: Node | undefined): boolean =>
  value?.kind === "Record" &&
  value.keys.some((key, index) => /^(?:ok|success)$/.test(key ?? "") && wordsOf(value.values[index]!) === "true")

/** Whether a catcher drops the error with no trace, or reports success in its place. */
export const isSilent = (catcher: Catcher): boolean => {
  if (catcher.kind === "Call") return nameOf(catcher) === "suppress"
  const inside = within(catcher.body)
  const exits = inside.filter((self) => self.kind === "Exit")
  if (exits.some(({ how }) => how === "throw")) return false
  if (exits.some(({ value }) => isSuccess(value))) return true
  const tells = (self: Node): boolean =>
    self.kind === "Call" || self.kind === "Name" && !(self.parent?.kind === "Assign" && self.parent.target === self) ||
    (self.kind === "Literal" && (self.value === false || /err|fail|unavail|unknown/i.test(String(self.value)))) ||
    (self.kind === "Record" && /err|fail/i.test(self.keys.join()))
  return !inside.some(tells)
}
