/**
 * Python hands a function and its arguments to an executor side by side, as in `to_thread(get, url)`. This rewrites
 * such a call to `to_thread(lambda: get(url))`, so that every analysis sees an ordinary call.
 */
import { entryOf, find, nameOf, type Node, node, type Of } from "./tree.js"

/** The position of the function among each executor's arguments. */
const positions: ReadonlyMap<string, number> = new Map([
  ...[
    "to_thread",
    "run_sync",
    "run_in_threadpool",
    "submit",
    "map",
    "imap",
    "imap_unordered",
    "add_task",
    "enqueue",
    "spawn",
    "start_soon",
    "call_soon",
    "async_task",
    "async_add_executor_job",
    "deferToThread"
  ].map((name) => [name, 0] as const),
  ...["run_in_executor", "call_later", "enqueue_in", "enqueue_at", "spawn_later"].map((name) => [name, 1] as const)
])

/** Projects use these names for methods of their own too, so the receiver must look like an executor. */
const ambiguous = /^(?:submit|map|enqueue|spawn|add_task)$/
const executor = /exec|pool|task|queue|gevent|eventlet|background|^(?:ex|exe|q|bg|tpe)$/i

const isFunctionLike = (self: Node | undefined): self is Node =>
  self?.kind === "Name" || self?.kind === "Member" || nameOf(self) === "partial"

const thunk = (callee: Node, args: Array<Node>, named: Node | undefined, line: number): Node =>
  node("Function", line, {
    name: "",
    params: [],
    decorators: [],
    async: false,
    body: node("Exit", line, {
      how: "return",
      value: node("Call", line, {
        callee,
        args,
        named: named?.kind === "Record"
          ? named
          : node("Record", line, named ? { keys: [undefined], values: [named] } : { keys: [], values: [] })
      })
    })
  })

const rewrite = (call: Of<"Call">, executors: ReadonlySet<string>): Partial<Of<"Call">> | undefined => {
  const { args, callee, line, named } = call
  const name = nameOf(callee)
  const none = node("Record", line, { keys: [], values: [] })
  const target = entryOf(named, "target")
  if (/^(?:Thread|Process)$/.test(name) && isFunctionLike(target)) {
    const given = entryOf(named, "args")
    const positional = given?.kind === "List" ? given.items : given ? [node("Spread", line, { value: given })] : []
    return { args: [thunk(target, positional, entryOf(named, "kwargs"), line)], named: none }
  }
  if (callee.kind === "Call" && /^(?:\w*sync_to_async|asyncify)$/.test(name) && isFunctionLike(callee.args[0])) {
    return { callee: callee.callee, args: [thunk(callee.args[0], args, named, line)], named: none }
  }
  const position = positions.get(name)
  const run = args[position ?? -1]
  if (position === undefined || !isFunctionLike(run)) return undefined
  const receiver = callee.kind === "Member" ? nameOf(callee.object) : ""
  if (ambiguous.test(name) && !executor.test(receiver) && !executors.has(receiver)) return undefined
  const rest = args.slice(position + 1)
  const isMap = name.includes("map")
  const given = isMap ? rest.map((of) => node("Item", line, { of })) : rest
  return {
    args: [...args.slice(0, position), thunk(run, given, isMap ? undefined : named, line)],
    named: isMap ? named : none
  }
}

/** Changes the tree in place, before it is linked. */
export const exposeExecutorCalls = (root: Node): Node => {
  const executors = new Set(
    find(root, "Assign", true).filter(({ value }) => /(?:Executor|Pool|Queue)$/.test(nameOf(value))).map(({ target }) =>
      nameOf(target)
    )
  )
  for (const call of find(root, "Call", true)) Object.assign(call, rewrite(call, executors))
  return root
}
