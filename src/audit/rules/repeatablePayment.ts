import type { Rule, Violation } from "./rule.js"
import { queuedOn, submissionOn } from "./submissions.js"

export const repeatablePayment: Rule = {
  id: "repeatable-payment",
  impact: "side effect",
  priority: "P1",
  reason: "A round that is entered again, or a task that is queued twice, moves the money twice.",
  fix: "Record the payment before making it, and check that record, a nonce or an idempotency key first.",
  example: {
    language: "py",
    bad:
      "import requests\nclass App:\n    transition_function = {Pay: {Event.ROUND_TIMEOUT: Pay}}\nclass Paying:\n    matching_round = Pay\n    def async_act(self):\n        requests.post('https://bank.example/payments')",
    good:
      "import requests\nclass App:\n    transition_function = {Pay: {Event.ROUND_TIMEOUT: Pay}}\nclass Paying:\n    matching_round = Pay\n    def async_act(self):\n        requests.post('https://bank.example/payments', headers={'Idempotency-Key': self.key})"
  },
  find: (project) =>
    project.calls.flatMap((facts) =>
      facts.site.paths.flatMap((path): Array<Violation> => {
        const again = facts.owners.find(({ round }) =>
          [...project.machine.transitions.get(round)?.values() ?? []].includes(round)
        )
        const queued = queuedOn(path)
        const submission = again || queued ? submissionOn(project, facts, path) : undefined
        if (!submission?.pays) return []
        const message = `This payment is made again when ${
          again ? `${again.round} repeats` : "its task is queued twice"
        }.`
        return [{ at: submission.at, message, cause: queued, causeRule: queued && "duplicate-submit" }]
      })
    )
}
