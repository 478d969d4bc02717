import { option, urlsOf } from "../analysis/calls.js"
import { anyCaller, defined } from "../analysis/values.js"
import { wordsOf } from "../syntax/tree.js"
import type { Rule, Violation } from "./rule.js"

const secretName =
  /^(?:api[-_]?(?:key|token)|key|app[-_]?key|access[-_]?(?:token|key)|token|(?:client[-_]?)?secret|password)$/i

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
      const isInUrl = urlsOf(project, site, anyCaller).some((url) =>
        [...url.matchAll(/[?&]([\w-]+)=/g)].some(([, name]) => secretName.test(name!))
      )
      const query = site.library.kind === "http"
        ? defined(option(project, site, anyCaller, ["params", "searchParams", "query", "qs"]), "Record").find((
          { keys }
        ) => keys.some((key) => secretName.test(key ?? "")))
        : undefined
      const isLiteral = [site.call, ...site.constructions.map(({ call }) => call)].some((call) =>
        /\b(?:sk-|gsk_|ghp_|xox[bp]-|AIza)[\w-]{20,}/.test(wordsOf(call))
      )
      const problem = isUnchecked
        ? "Certificates are not checked"
        : isInUrl || query
        ? "A key is sent in the URL"
        : isLiteral
        ? "A key is written in the source"
        : undefined
      return problem ? [{ at: site.call, cause: isInUrl ? undefined : query, message: `${problem}.` }] : []
    })
}
