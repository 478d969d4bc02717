import { ownRetries, type Rule, type Violation } from "./rule.js"
import { queuedOn, submissionOn } from "./submissions.js"

export const duplicateSubmit: Rule = {
  id: "duplicate-submit",
  impact: "side effect",
  priority: "P2",
  reason: "After a network error the server may have acted already, so sending the request again does it twice.",
  fix: "Send an idempotency key, or look for the result before sending again. Keep one task of a kind in flight.",
  example: {
    language: "js",
    bad: "import retry from 'p-retry'\nawait retry(() => fetch('https://shop.example/orders', { method: 'POST' }))",
    good:
      "import retry from 'p-retry'\nawait retry(() => fetch('https://shop.example/orders', { method: 'POST', headers: { 'Idempotency-Key': key } }))"
  },
  find: (project) => [
    ...ownRetries(project).flatMap(({ facts, path, retry }): Array<Violation> => {
      const submission = retry.retriesTransport ? submissionOn(project, facts, path) : undefined
      if (submission === undefined) return []
      const message = `This ${
        submission.pays ? "payment" : "POST"
      } is sent again after a network error, with nothing to tell the server that it is the same one.`
      return [{ at: submission.at, cause: facts.site.call, message, priority: submission.pays ? "P1" : undefined }]
    }),
    ...project.calls.flatMap(({ site }) => site.paths.flatMap((path) => queuedOn(path) ?? [])).map((at) => ({
      at,
      message: "Each request queues this task again, with no check for one in flight."
    }))
  ]
}
