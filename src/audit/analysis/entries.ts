/** Where a service's work starts: the functions that a framework calls, and the callbacks that are registered with one. */
import { enclosing, moduleOf, nameOf, type Node, type Of } from "../syntax/tree.js"
import { type Evaluator, isMethod } from "./Evaluator.js"
import type { Program } from "./Program.js"

export interface Entry {
  readonly kind: "route" | "worker" | "unknown"
  /** What an error that leaves the function ends. */
  readonly ends: "request" | "task" | "process" | "unknown"
  readonly at: Of<"Function">
  /** The call that registers the function, or starts it apart from its caller. */
  readonly registration?: Of<"Call">
}

type Role = Pick<Entry, "kind" | "ends">

const route: Role = { kind: "route", ends: "request" }
const worker: Role = { kind: "worker", ends: "task" }

const routeDecorator =
  /^(?:route|api_route|get|post|put|patch|delete|head|all|websocket|api_view|action|view_config|require_(?:GET|POST|http_methods)|login_required|csrf_exempt|tool|query|mutation|resolveField|subscribeMessage|messagePattern|grpcMethod|sse)$/i
const workerDecorator =
  /^(?:task|shared_task|periodic_task|db_task|db_periodic_task|actor|job|scheduled_job|repeat_every|cron|interval|process|onEvent|eventPattern|event|listener|subscriber|consumer|receiver|loop|message_handler|flow|defn)$/i

/** The role of a function that a framework finds by its decorator, its class or its file. */
const declaredRole = (values: Evaluator, self: Of<"Function">): Role | undefined => {
  const decorators = self.decorators.map(nameOf)
  if (decorators.some((name) => routeDecorator.test(name))) return route
  if (decorators.some((name) => workerDecorator.test(name))) return worker
  const { file, language } = moduleOf(self)
  const owner = isMethod(self) ? enclosing(self, "Class") : undefined
  if (owner !== undefined) {
    if (self.name === "async_act" || self.name === "on_send") return { kind: "worker", ends: "process" }
    const bases = values.ancestry(owner).flatMap((base) => base.kind === "External" ? base.path : []).join(" ")
    if (
      /^(?:get|post|put|patch|delete|list|create|retrieve|update|destroy|form_valid|on_(?:get|post|put|delete)|do_[A-Z]+)$/
        .test(self.name)
    ) {
      return /View|Resource|RequestHandler|Endpoint/.test(bases) ? route : undefined
    }
    return /^(?:process|run)$/.test(self.name) && /WorkerHost|Thread|Task\b/.test(bases) ? worker : undefined
  }
  if (enclosing(self, "Function") !== undefined) return undefined
  const isServed = language === "python"
    ? self.name === "lambda_handler" || (self.params[0]?.name === "request" && /\bviews\b/.test(file))
    : /^(?:GET|POST|PUT|PATCH|DELETE|HEAD|getServerSideProps)$/.test(self.name) ||
      (/^(?:loader|action|load)$/.test(self.name) && /(?:^|\/)routes\//.test(file)) ||
      (/^(?:handler|default|)$/.test(self.name) && self.parent?.kind === "Assign" &&
        /(?:^|\/)(?:api|functions)\//.test(file))
  return isServed || (self.name === "handler" && self.params[0]?.name === "event") ? route : undefined
}

export const declaredEntry = (values: Evaluator, self: Of<"Function">): Entry | undefined => {
  const role = declaredRole(values, self)
  return role && { ...role, at: self }
}

/** Express 5 passes a rejected handler on to its error handler. */
const catchesRejections = ({ resolver, specifiers }: Program, call: Node): boolean =>
  specifiers.has("express-async-errors") || (resolver.majorVersion(moduleOf(call).file, "express") ?? 4) >= 5

const routeMethod =
  /^(?:get|post|put|patch|delete|head|options|all|route|add_(?:get|post|put|delete|route|api_route|url_rule))$/
const routeFunction =
  /^(?:path|re_path|Route|serve|(?:define)?[eE]ventHandler|onRequest|onCall|asyncHandler|catchAsync|tool|registerTool|setRequestHandler)$/
const workerFunction =
  /^(?:schedule|scheduleJob|Cron|CronJob|Worker|process|consume|basic_consume|work|createFunction|add_job|do|submit|add_task|async_task|enqueue\w*|spawn\w*|Thread|Process|Timer|call_later|call_soon|start_soon|add_done_callback)$/
const eventLoopFunction =
  /^(?:setInterval|setTimeout|setImmediate|nextTick|queueMicrotask|on|once|add(?:Event)?Listener)$/
const viewFunction = /^(?:use(?:Query|InfiniteQuery|Mutation|SWR|\w*Effect)|onMount(?:ed)?|watch\w*)$/

/** Functions that call what they are given before they, or their promises, end. */
const callsAtOnce =
  /^(?:forEach|map|flatMap|then|catch|finally|Promise|run|gen|pipe|to_thread|run_in_executor)$|retry|backoff|timeout|transaction/i

/** Whether anything waits for a call's result. */
const isWaitedFor = (call: Of<"Call">): boolean =>
  call.parent?.kind !== "Block" && (call.parent?.kind !== "Assign" || moduleOf(call).language === "python")

/** The role of a callback that a library keeps for later. Undefined if it runs during the call, so that its errors reach the caller. */
export const registeredRole = (program: Program, values: Evaluator, call: Of<"Call">): Role | undefined => {
  const name = nameOf(call)
  const paths = values.paths(call.callee)
  const isFrom = (pattern: RegExp): boolean => paths.some((path) => pattern.test(path))
  if (isFrom(/^effect\b/)) return undefined
  if (isFrom(/^https?2?\.create(?:Secure)?Server$|^(?:ws|socket\.io)\b.*\.on$/)) {
    return { kind: "route", ends: "process" }
  }
  if (
    isFrom(/^express(?:\.(?:Router|Express|Application))?\(\)(?:\.\w+\(\))*\.(?:get|post|put|patch|delete|all|use)$/)
  ) {
    return catchesRejections(program, call) ? route : { kind: "route", ends: "process" }
  }
  const isRoute = routeFunction.test(name) ||
    (isFrom(/^(?:fastify|hono|koa|@koa|elysia|@hapi|h3)\b/) && (routeMethod.test(name) || name === "use")) ||
    (routeMethod.test(name) && values.texts(call.args[0]).some((text) => text.startsWith("/"))) ||
    (/^(?:query|mutation)$/.test(name) && call.args.length === 1 && call.args[0]!.kind === "Function")
  if (isRoute) return route
  if (workerFunction.test(name)) return name === "submit" ? { kind: "worker", ends: "unknown" } : worker
  if (eventLoopFunction.test(name)) {
    return { kind: "worker", ends: moduleOf(call).language === "python" ? "unknown" : "process" }
  }
  if (viewFunction.test(name)) return { kind: "unknown", ends: "unknown" }
  return callsAtOnce.test(name) || isWaitedFor(call) ? undefined : { kind: "unknown", ends: "unknown" }
}
