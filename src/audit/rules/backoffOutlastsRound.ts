import { enclosing, find, nameOf } from "../syntax/tree.js"
import type { Rule, Violation } from "./rule.js"

const behaviour = (seconds: number): string =>
  `class App:\n    event_to_timeout = {Event.ROUND_TIMEOUT: ${seconds}}\nclass Fetching:\n    matching_round = Fetch\n    def async_act(self):\n        response = yield from self.get_http_response(**self.api.get_spec())\n        yield from self.sleep(self.api.retries_info.suggested_sleep_time)`

export const backoffOutlastsRound: Rule = {
  id: "backoff-outlasts-round",
  impact: "stuck",
  priority: "P2",
  reason: "The round times out before the retries end, so it starts again and the failure is never reported.",
  fix: "Keep all the waits under half of the round's timeout: fewer retries, a smaller factor or a longer round.",
  example: { language: "py", bad: behaviour(30), good: behaviour(300) },
  find: ({ calls, machine: { backoffSeconds, roundSeconds }, program }) => {
    const inRounds = calls.filter(({ owners }) => owners.length > 0)
    const classes = new Set(inRounds.map(({ site }) => enclosing(site.call, "Class")))
    const suggested = program.all("Member").filter((self) =>
      self.name === "suggested_sleep_time" && classes.has(enclosing(self, "Class")) &&
      find(enclosing(self, "Function") ?? self, "Call").some((call) => nameOf(call) === "sleep")
    )
    return [
      ...suggested.map((at) => ({ at, seconds: backoffSeconds })),
      ...inRounds.flatMap(({ retries }) =>
        retries.flat().map(({ at, delaySeconds = 0 }) => ({ at, seconds: delaySeconds }))
      )
    ]
      .filter(({ seconds }) => roundSeconds !== undefined && seconds > roundSeconds / 2)
      .map(({ at, seconds }): Violation => ({
        at,
        message: `These retries wait ${seconds} s in all, and the round times out after ${roundSeconds} s.`
      }))
  }
}
