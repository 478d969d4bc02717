import { type Rule, unguarded } from "./rule.js"

export const noTimeout: Rule = {
  id: "no-timeout",
  impact: "stuck",
  priority: "P2",
  reason: "A server that accepts a request and never finishes its answer holds the caller for as long as it likes.",
  fix: "Give the call a deadline: `timeout` in Python and most SDKs, `signal: AbortSignal.timeout(ms)` for fetch.",
  example: {
    language: "js",
    bad: "await fetch(url)",
    good: "await fetch(url, { signal: AbortSignal.timeout(10_000) })"
  },
  find: (project) =>
    unguarded(project).filter(({ site, timeout }) =>
      timeout.source === "none" && !site.library.followUp?.test(site.path)
    ).map(({ site }) => ({
      at: site.call,
      cause: site.constructions[0]?.call,
      message: `Nothing limits how long this ${site.library.stack} call takes.`
    }))
}
