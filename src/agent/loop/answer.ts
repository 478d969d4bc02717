/**
 * A typed final answer. Many servers take no output schema beside tools, so the model is offered one more tool, whose
 * arguments are the answer. A model that writes the JSON as text instead is understood too.
 */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { wrap } from "../../llm/chain/job.js"
import type { Check, Tool } from "../../llm/chain/requests.js"
import { choose } from "../../llm/output/choose.js"
import { type Issue, type Shape, shapeOf } from "../../llm/output/shape.js"
import { at } from "../../util/read.js"
import type { Options } from "../options.js"
import { explain } from "./wording.js"

export const answerToolName = "final_answer"

type Wanted = Pick<Options<any, any>, "schema" | "jsonSchema" | "check">

const shapeFor = ({ jsonSchema, schema }: Wanted): Shape => shapeOf(schema, jsonSchema)

/** A tool's parameters must be an object. */
const isWrapped = ({ json }: Shape): boolean => json.type !== "object"

const listIssues = (issues: ReadonlyArray<Issue>): string =>
  issues.map(({ message, path }) => `${path || "the root"}: ${message}`).join("; ")

/** Its arguments are judged by `fromCall`, so that a bad answer goes back to the model like any tool's failure. */
export const answerTool = (wanted: Wanted): Tool => {
  const shape = shapeFor(wanted)
  return {
    description: "Gives your final answer, and ends the task. Call it by itself, once you need no other tool.",
    parameters: Schema.Unknown,
    jsonSchema: isWrapped(shape) ? wrap(shape.json) : shape.json
  }
}

/** Fails with what to tell the model. */
export const fromCall = (wanted: Wanted, input: unknown): Effect.Effect<unknown, string> => {
  const shape = shapeFor(wanted)
  return Effect.mapError(
    shape.decode(isWrapped(shape) ? at(input, "value") : input),
    (issues) => `The answer does not fit its schema: ${listIssues(issues)}`
  )
}

export const fromText = (wanted: Wanted, text: string): Effect.Effect<unknown, string> => {
  const shape = shapeFor(wanted)
  return Effect.flatMap(
    choose(text, shape, isWrapped(shape)),
    (choice) =>
      choice._tag === "Chosen"
        ? Effect.succeed(choice.value)
        : Effect.fail(`Give your final answer by calling the tool ${answerToolName}`)
  )
}

/** Runs the caller's `check`, and fails with what to tell the model. */
export const passCheck = ({ check }: Wanted, value: unknown): Effect.Effect<void, string, any> =>
  check === undefined ? Effect.void : Effect.flatMap(
    Effect.either(check(value)),
    (passed) =>
      Either.isLeft(passed)
        ? Effect.fail(explain(passed.left))
        : passed.right === false
        ? Effect.fail("The answer did not pass its check")
        : Effect.void
  )

/** The check of a turn that calls no tool. The chain repairs one that fails it. */
export const checkText = (wanted: Wanted): Check<string, any> => (text) =>
  Effect.flatMap(fromText(wanted, text), (value) => passCheck(wanted, value))
