import type { CallPath } from "../analysis/CallGraph.js"
import type { Facts, Project } from "../analysis/facts.js"
import { attribute } from "../analysis/machine.js"
import { enclosing, nameOf } from "../syntax/tree.js"
import { type Rule, unguarded, type Violation } from "./rule.js"

const isPoolOfOne = (project: Project, { call, callback }: CallPath["frames"][number]): boolean =>
  callback !== undefined && project.values.of(call.callee).some((pool) => {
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
  if (path.frames.some((frame) => isPoolOfOne(project, frame))) return "the only worker of its pool"
  const owner = path.top && enclosing(path.top, "Class")
  if (
    owner && path.top?.name === "on_send" &&
    project.values.number(attribute(project, owner, "MAX_WORKER_THREADS")) === 1
  ) return "the connection's only worker thread"
  const blocks = /^(?:requests|urllib3?)$/.test(site.library.stack) && !path.frames.some(({ callback }) => callback)
  if (
    blocks && (path.top?.name === "async_act" || path.frames.some(({ call }) => enclosing(call, "Function")?.async))
  ) {
    return "the event loop"
  }
  return undefined
}

export const singleWorkerHang: Rule = {
  id: "single-worker-hang",
  impact: "stuck",
  priority: "P0",
  reason: "With one worker, everything else waits behind a call that hangs or sleeps.",
  fix: "Give the call a deadline, and do not sleep on the worker: add workers, or schedule the retry.",
  example: {
    language: "py",
    bad:
      "import requests\nclass Client(BaseSyncConnection):\n    MAX_WORKER_THREADS = 1\n    def on_send(self, envelope):\n        requests.get(URL)",
    good:
      "import requests\nclass Client(BaseSyncConnection):\n    MAX_WORKER_THREADS = 1\n    def on_send(self, envelope):\n        requests.get(URL, timeout=10)"
  },
  find: (project) =>
    unguarded(project).flatMap((facts) =>
      facts.site.paths.flatMap((path, index): Array<Violation> => {
        const { site, timeout } = facts
        const worker = workerOf(project, facts, path)
        if (worker === undefined || site.library.followUp?.test(site.path)) return []
        const sleeps = facts.retries[index]!.flatMap(({ sleeps }) => sleeps).filter((sleep) =>
          nameOf(sleep) === "sleep" && project.values.paths(sleep.callee).includes("time.sleep")
        )
        return [
          ...timeout.source === "none"
            ? [{
              at: site.call,
              cause: site.constructions[0]?.call,
              causeRule: "no-timeout",
              message: `This call has no deadline and holds ${worker}.`
            }]
            : [],
          ...sleeps.map((at): Violation => ({
            at,
            priority: "P2",
            message: `This wait between retries holds ${worker}.`
          }))
        ]
      })
    )
}
