/** A call's facts as the report states them. */
import { methodsOf, urlsOf } from "../analysis/calls.js"
import type { Facts, Project } from "../analysis/facts.js"
import { journeysOf } from "../analysis/journeys.js"
import { matrixOf } from "../analysis/matrix.js"
import type { Retry } from "../analysis/Retry.js"
import { anyCaller } from "../analysis/values.js"
import type { Call } from "../Report.js"
import { contains, moduleOf, placeOf } from "../syntax/tree.js"
import { mask } from "./mask.js"

/** NaN when a part is not known. */
const worstCase = ({ timeout }: Facts, layers: ReadonlyArray<Retry>): number =>
  timeout.source === "none" || layers.some(({ attempts }) => attempts === Infinity)
    ? Infinity
    : layers.reduce(
      (seconds, { attempts = NaN, delaySeconds = 0, frame, shape }) =>
        // A signal, or a deadline further out, covers all of a layer's attempts together.
        (shape === "library" ? timeout.covers >= 0 : timeout.covers > frame)
          ? seconds
          : seconds * attempts + delaySeconds,
      timeout.seconds ?? NaN
    )

const amount = (value: number | undefined): number | "unbounded" | "unknown" =>
  value === Infinity
    ? "unbounded"
    : value === undefined || Number.isNaN(value)
    ? "unknown"
    : Math.round(value * 1000) / 1000

export const describeCall = (project: Project, facts: Facts): Call => {
  const { guarded, owners, site, timeout } = facts
  const layers =
    facts.retries.toSorted((a, b) =>
      b.length - a.length || (worstCase(facts, b) || 0) - (worstCase(facts, a) || 0) || 0
    )[0] ?? []
  const urls = [...new Set(urlsOf(project, site, anyCaller))]
  const common = urls.reduce(
    (prefix, url) => prefix.slice(0, [...prefix, ""].findIndex((char, index) => char !== url[index] || char === "")),
    urls[0] ?? ""
  )
  const matrix = matrixOf(project, facts)
  return {
    file: moduleOf(site.call).file,
    line: site.call.line,
    stack: site.library.stack,
    method: site.library.notHttp ? null : mask(methodsOf(project, site, anyCaller).join("|")) || null,
    url: common === "" ? null : mask(urls.length > 1 ? `${common}{…}` : common),
    guarded,
    timeout: { seconds: timeout.seconds, source: timeout.source },
    retries: layers.map(({ at, attempts, shape, waits }) => ({
      shape,
      at: placeOf(at),
      attempts: amount(attempts),
      waits
    })),
    worstCaseSeconds: amount(worstCase(facts, layers)),
    callers: [
      ...new Set(
        site.paths.flatMap(({ frames }) =>
          frames.find(({ callee }) => callee && contains(callee, site.call))?.call ?? []
        )
          .map(placeOf)
      )
    ],
    matrix,
    journeys: journeysOf(
      project,
      project.machine,
      owners,
      Object.values(matrix).some(({ ends }) => ends === "process")
    )
  }
}
