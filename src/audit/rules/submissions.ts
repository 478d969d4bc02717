/** Tells a request that creates or pays from one that only asks. */
import { type CallPath, contextOf, type Frame } from "../analysis/CallGraph.js"
import { methodsOf, urlsOf } from "../analysis/calls.js"
import type { Facts, Project } from "../analysis/facts.js"
import { enclosing, nameOf, type Node, wordsOf } from "../syntax/tree.js"

const money =
  /pay(?!load)|charge|transfer|order|withdraw|refund|swap|\bbets?\b|purchase|send_(?:raw_)?transaction|transact$/i
const creates =
  /comment|review|message|issues$|pulls$|posts?\b|tweet|statuses|mail|send|webhook|notif|create|submit|publish|dispatch|jobs|tasks/i
const acts = /^_*(?:pay|charge|transfer|withdraw|refund|place|submit|send|create|post|publish|notify)/i
const harmless =
  /labels?\b|search|query|graphql|token|auth|login|embed|completions|\/v1\/messages|generate|validate|quote|preview|upsert/i

export interface Submission {
  /** The call that decides what is sent. */
  readonly at: Node
  readonly pays: boolean
}

/** Undefined unless the request looks unsafe to repeat and has nothing to tell a repeat by. */
export const submissionOn = (project: Project, { site }: Facts, path: CallPath): Submission | undefined => {
  if (site.library.kind === "model") return undefined
  const context = contextOf(path)
  if (!methodsOf(project, site, context).includes("POST")) return undefined
  const urls = urlsOf(project, site, context).join(" ")
  // A wrapper that is told the URL or the method only passes on what its caller decided.
  const mentions = ({ call }: Frame): boolean =>
    [...call.args, ...call.named ? [call.named] : []].some((argument) =>
      argument.kind !== "Function" &&
      (/\bpost\b/i.test(wordsOf(argument)) ||
        project.values.texts(argument, context).some((text) => text.includes("/") && urls.includes(text)))
    )
  const decided = Math.max(0, path.frames.findLastIndex(mentions))
  const at = path.frames[decided]!.call
  const functions = path.frames.slice(0, decided + 1).flatMap(({ call }) => enclosing(call, "Function") ?? [])
  const subject = site.library.kind === "sdk"
    ? `${site.path.replace(/^.*\(\)\.|^\w+\./, "")} ${
      site.library.stack === "sdk:aws" ? nameOf(site.call.args[0]) : ""
    }`.trim()
    : /[a-z]{3}/i.test(urls.replace(/\{\w*\}/g, ""))
    ? urls.replace(/\{\w*\}|https?:\/\/[^/ ]*/g, "")
    : `${urls} ${functions.map(({ name }) => name).filter((name) => acts.test(name)).join(" ")}`
  const isKeyed = functions.some((self) => /idempoten|dedup|client_?order_?id/i.test(wordsOf(self)))
  return isKeyed || harmless.test(subject) || !(creates.test(subject) || money.test(subject))
    ? undefined
    : { at, pays: money.test(subject) }
}

/** A task that is handed to a pool from a request handler, with its future dropped, so that copies can queue. */
export const queuedOn = ({ entry }: CallPath): Node | undefined => {
  const call = entry?.registration
  const owner = call && enclosing(call, "Function")
  return call?.parent?.kind === "Block" && nameOf(call) === "submit" && owner && /handle|^on_/.test(owner.name) &&
      !/in_?flight|pending|running|lock|done/i.test(wordsOf(owner))
    ? call
    : undefined
}
