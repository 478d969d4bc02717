import { blockedCoroutine, isBlocking } from "../analysis/blocking.js"
import type { CallPath } from "../analysis/CallGraph.js"
import type { Facts, Project } from "../analysis/facts.js"
import { attribute } from "../analysis/machine.js"
import { enclosing, nameOf, type Of } from "../syntax/tree.js"
import { withoutDeadline } from "./callers.js"
import { type Rule, unguarded, type Violation } from "./rule.js"

const eventLoop = "the event loop"

const isPoolOfOne = (project: Project, call: Of<"Call">): boolean =>
  project.values.of(call.callee).some((pool) => {
    const maker = pool.kind === "External" && /ThreadPoolExecutor\(\)|^p-(?:limit|queue)/.test(pool.path)
      ? pool.constructions[0]?.call
      : undefined
    const size = maker?.args[0]?.kind === "Record" ? maker.args[0] : maker?.named
    return project.values.number(
      size?.values[size.keys.findIndex((key) => key === "max_workers" || key === "concurrency")] ?? maker?.args[0]
    ) === 1
  })

/** What the call would hold up, if it is the only one of its kind. */
const workerOf = (project: Project, { site }: Facts, path: CallPath): string | undefined => {
  const pools = [...path.frames.flatMap(({ call, callback }) => callback ? call : []), path.entry?.registration]
  if (pools.some((call) => call && isPoolOfOne(project, call))) return "the only worker of its pool"
  const owner = path.top && enclosing(path.top, "Class")
  if (
    owner && path.top?.name === "on_send" &&
    project.values.number(attribute(project, owner, "MAX_WORKER_THREADS")) === 1
  ) return "the connection's only worker thread"
  const isInAct = path.top?.name === "async_act" && isBlocking(site) && !path.frames.some(({ callback }) => callback)
  return isInAct || blockedCoroutine(site, path) !== undefined ? eventLoop : undefined
}

const violationsOf = (project: Project, facts: Facts): Array<Violation> => {
  const { deadlines, retries, site } = facts
  const workers = new Map(site.paths.map((path) => [path, workerOf(project, facts, path)]))
  const endless = withoutDeadline(project, facts, (path) => workers.get(path) !== undefined).map((
    { flaw, ...place }
  ) => ({
    ...place,
    callers: undefined,
    causeRule: "no-timeout",
    message: `This call has no deadline and holds ${workers.get(place.paths![0]!)}.`
  }))
  const bounded = site.paths.flatMap((path, index): Array<Violation> => {
    const [worker, { seconds, source }] = [workers.get(path), deadlines[index]!]
    if (worker === undefined) return []
    const sleeps = retries[index]!.flatMap(({ sleeps }) => sleeps)
      .filter((sleep) => nameOf(sleep) === "sleep" && project.values.paths(sleep.callee).includes("time.sleep"))
      .map((at): Violation => ({
        at,
        priority: "P2",
        paths: [path],
        message: `This wait between retries holds ${worker}.`
      }))
    const blocked = blockedCoroutine(site, path)
    if (blocked === undefined || source === "none") return sleeps
    return [...sleeps, {
      at: path.frames[blocked]!.call,
      paths: [path],
      // Minutes without an answer fail every health check, and so end in a restart too.
      priority: (seconds ?? 0) >= 300 ? "P0" : "P2",
      message: `This ${site.library.stack} call blocks, so it holds ${eventLoop}${
        seconds === null ? "" : ` for up to ${seconds} s${retries[index]!.length > 0 ? " on each attempt" : ""}`
      }.`
    }]
  })
  return [...endless, ...bounded]
}

export const singleWorkerHang: Rule = {
  id: "single-worker-hang",
  impact: "stuck",
  priority: "P0",
  reason: "With one worker, everything else waits behind a call that hangs or sleeps.",
  fix:
    "Give the call a deadline and keep it off the only worker: use an async client or a thread, add workers, or schedule the retry.",
  example: {
    language: "py",
    bad:
      "import requests\nclass Client(BaseSyncConnection):\n    MAX_WORKER_THREADS = 1\n    def on_send(self, envelope):\n        requests.get(URL)",
    good:
      "import requests\nclass Client(BaseSyncConnection):\n    MAX_WORKER_THREADS = 1\n    def on_send(self, envelope):\n        requests.get(URL, timeout=10)"
  },
  find: (project) =>
    unguarded(project).filter(({ site }) => !site.library.followUp?.test(site.path)).flatMap((facts) =>
      violationsOf(project, facts)
    )
}
