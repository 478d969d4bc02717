import { option, urlsOf } from "../analysis/calls.js"
import { anyCaller } from "../analysis/Evaluator.js"
import { wordsOf } from "../syntax/tree.js"
import type { Rule, Violation } from "./rule.js"

export const exposedSecret: Rule = {
  id: "exposed-secret",
  impact: "side effect",
  priority: "P3",
  reason:
    "A key in a URL reaches every log and error, one in the source reaches every reader, and unchecked TLS reaches anyone on the way.",
  fix: "Read the key from the environment, send it in a header, and leave certificate checks on.",
  example: {
    language: "py",
    bad: "import httpx\nhttpx.get(f'https://x.example?api_key={key}')",
    good: "import httpx\nhttpx.get('https://x.example', headers={'x-api-key': key})"
  },
  find: (project) =>
    project.calls.flatMap(({ site }): Array<Violation> => {
      const isUnchecked = option(project, site, anyCaller, ["verify", "ssl", "rejectUnauthorized"]).some((value) =>
        value.kind === "Const" && value.value === false
      )
      const isInQuery = urlsOf(project, site, anyCaller).some((url) =>
        /[?&](?:api[-_]?key|key|access_token|token|secret)=/i.test(url)
      )
      const isLiteral = [site.call, ...site.constructions.map(({ call }) => call)].some((call) =>
        /\b(?:sk-|gsk_|ghp_|xox[bp]-|AIza)[\w-]{20,}/.test(wordsOf(call))
      )
      const problem = isUnchecked
        ? "Certificates are not checked"
        : isInQuery
        ? "A key is sent in the URL"
        : isLiteral
        ? "A key is written in the source"
        : undefined
      return problem ? [{ at: site.call, message: `${problem}.` }] : []
    })
}
