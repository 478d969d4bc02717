import { placeOf } from "../syntax/tree.js"
import { withoutDeadline } from "./callers.js"
import { type Rule, unguarded } from "./rule.js"

const fixes: Readonly<Record<string, string>> = {
  fetch: "Give the call a deadline: `signal: AbortSignal.timeout(ms)`.",
  requests:
    "Give the call a deadline with `timeout`. A `requests.Session` has no such setting, so pass one on each call or wrap its `request`.",
  "effect-http": "Give the call a deadline with `Effect.timeout`, around the reading of the body too."
}

export const noTimeout: Rule = {
  id: "no-timeout",
  impact: "stuck",
  priority: "P2",
  reason: "A server that accepts a request and never finishes its answer holds the caller for as long as it likes.",
  fix: "Give the call, or its client, a deadline. Most libraries call the option `timeout`.",
  example: {
    language: "js",
    bad: "await fetch(url)",
    good: "await fetch(url, { signal: AbortSignal.timeout(10_000) })"
  },
  find: (project) =>
    unguarded(project).filter(({ site }) => !site.library.followUp?.test(site.path)).flatMap((facts) => {
      const { call, library } = facts.site
      return withoutDeadline(project, facts).map(({ flaw, ...place }) => ({
        ...place,
        fix: fixes[library.stack],
        message: [
          place.wrapper
            ? `Other callers give the ${library.stack} call at ${placeOf(call)} a deadline, and this one does not.`
            : `Nothing limits how long this ${library.stack} call takes.`,
          ...flaw ? [flaw] : []
        ].join(" ")
      }))
    })
}
