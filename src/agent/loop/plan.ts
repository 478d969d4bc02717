/** An agent's options, checked and with their defaults. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Struct from "effect/Struct"
import { modelSettings } from "../../llm/chain/job.js"
import type { StreamOptions, TextRequest, Tools } from "../../llm/chain/requests.js"
import type { Message } from "../../llm/Message.js"
import type { AnySchema } from "../../llm/output/shape.js"
import type { Settings } from "../../policy/engine/settings.js"
import { settingsOf } from "../../policy/handle.js"
import * as check from "../../util/check.js"
import type { Options } from "../options.js"
import type { Tool } from "../Tool.js"
import { answerTool, answerToolName, checkText } from "./answer.js"

export type AnyOptions = Options<any, any> & StreamOptions & {
  readonly tools?: Readonly<Record<string, Tool<AnySchema, any> | undefined>> | undefined
}

export interface ReadyTool extends Tool<AnySchema, any> {
  readonly guards: Settings<unknown> | undefined
  readonly timeoutMillis: number
  readonly approvalMillis: number
}

export interface Plan extends Pick<AnyOptions, "approve" | "name" | "toolChoice" | "schema" | "jsonSchema" | "check"> {
  readonly maxSteps: number
  readonly maxRepeats: number
  readonly concurrency: number
  readonly tools: ReadonlyMap<string, ReadyTool>
  /** What every turn's request has beside its messages. */
  readonly request: TextRequest<Tools, any> & StreamOptions
  readonly opening: ReadonlyArray<Message>
}

const toolOptions = [
  "description",
  "parameters",
  "jsonSchema",
  "execute",
  "policy",
  "timeout",
  "repeatable",
  "needsApproval",
  "approvalTimeout"
] as const

const checkTool = (name: string, tool: Tool<AnySchema, any>): ReadyTool => {
  const path = `tools.${name}`
  const {
    approvalTimeout = "7 days",
    execute,
    needsApproval = false,
    policy,
    repeatable = true,
    timeout = "10 minutes"
  } = check.known(path, tool, toolOptions)
  if (typeof execute !== "function") check.reject(`${path}.execute`, "a function", execute)
  if (typeof repeatable !== "boolean") check.reject(`${path}.repeatable`, "true or false", repeatable)
  if (typeof needsApproval !== "boolean" && typeof needsApproval !== "function") {
    check.reject(`${path}.needsApproval`, "true, false or a function", needsApproval)
  }
  return {
    ...tool,
    guards: policy && settingsOf(policy),
    timeoutMillis: check.limit(`${path}.timeout`, timeout),
    approvalMillis: check.limit(`${path}.approvalTimeout`, approvalTimeout)
  }
}

const passedOn = ["system", ...modelSettings, "restart", "reasoning"] as const

/** Throws a RangeError that names the option at fault. The chain checks those that are passed on to it. */
export const makePlan = (options: AnyOptions): Plan => {
  const {
    approve,
    concurrency = 8,
    jsonSchema,
    maxRepeats = 3,
    maxSteps = 20,
    messages = [],
    name,
    prompt,
    schema,
    toolChoice,
    tools: given = {}
  } = check.known("Agent", options, [
    "prompt",
    "messages",
    "tools",
    "maxSteps",
    "maxRepeats",
    "concurrency",
    "toolChoice",
    "schema",
    "jsonSchema",
    "check",
    "approve",
    "name",
    ...passedOn
  ])
  if (!Predicate.isRecord(given)) check.reject("tools", "an object of tools by name", given)
  const tools = Record.filter(given, Predicate.isNotUndefined)
  if (!Array.isArray(messages)) check.reject("messages", "an array", typeof messages)
  if (schema !== undefined && Object.hasOwn(tools, answerToolName)) {
    throw new RangeError(`No tool may be named ${answerToolName} when there is a \`schema\``)
  }
  const ready = new Map(Object.entries(tools).map(([name, tool]) => [name, checkTool(name, tool)]))
  const test = check.optionalFunction("check", options.check)
  const offered: Tools = Record.map(tools, (tool) => Struct.pick(tool, "description", "parameters", "jsonSchema"))
  return {
    maxSteps: check.integer("maxSteps", maxSteps),
    maxRepeats: maxRepeats === Infinity ? maxRepeats : check.integer("maxRepeats", maxRepeats),
    concurrency: check.integer("concurrency", concurrency),
    approve: check.optionalFunction("approve", approve),
    name: name === undefined ? undefined : check.text("name", name),
    toolChoice,
    schema,
    jsonSchema,
    check: test,
    tools: ready,
    request: {
      ...Struct.pick(options, ...passedOn),
      ...schema === undefined
        ? { tools: offered, check: test }
        : { tools: { ...offered, [answerToolName]: answerTool(options) }, check: checkText(options) }
    },
    opening: prompt === undefined ? messages : [...messages, { role: "user", content: prompt }]
  }
}
