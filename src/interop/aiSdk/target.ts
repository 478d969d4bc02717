/** One model's part in one call of `createModel`: its requests, and the corrections between them. */
import type { LanguageModelV3CallOptions as CallOptions } from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import type * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import { withoutPrompt } from "../../llm/chain/privacy.js"
import type { Correction } from "../../llm/corrections/correction.js"
import { Corrector, digestOf, type Lessons } from "../../llm/corrections/Corrector.js"
import { reportChanges } from "../../llm/corrections/report.js"
import type { Message } from "../../llm/Message.js"
import { tokensIn } from "../../llm/providers/sample.js"
import type { Dependency } from "../../policy/build.js"
import type { Target } from "../../policy/engine/target.js"
import { monotonicNow } from "../../runtime/Timers.js"
import { at } from "../../util/read.js"
import type { Model } from "./callModel.js"
import { adaptPrompt } from "./history.js"
import { prepareCall, schemaOf } from "./prepare.js"
import type { Take } from "./take.js"
import { vendorOf } from "./vendor.js"

export interface Member {
  readonly model: Model
  readonly settings: Dependency
  readonly lessons: Lessons
}

export interface Answer<A> {
  readonly result: A
  readonly model: string
  readonly changes: ReadonlyArray<string>
}

const textsOf = ({ prompt }: CallOptions): Array<string> =>
  prompt.flatMap(({ content }) =>
    typeof content === "string"
      ? content
      : content.map((part) =>
        "text" in part ? part.text : JSON.stringify(at(part, "output") ?? at(part, "input")) ?? ""
      )
  )

const inputTokensOf = (asked: CallOptions): number =>
  tokensIn(textsOf(asked).reduce((sum, { length }) => sum + length, 0))

export interface CallContext<A> {
  readonly asked: CallOptions
  readonly take: Take<A>
  readonly rules: Classify.Options["rules"]
  readonly exposeContent: boolean | undefined
}

export const targetOf = <A>(
  { lessons, model, settings }: Member,
  { asked, exposeContent, rules, take }: CallContext<A>
): Target<Answer<A>, Failure, never> => {
  const corrector = new Corrector(lessons, asked.providerOptions === undefined ? "" : digestOf(asked.providerOptions))
  const hide = (failure: Failure): Failure =>
    withoutPrompt(failure, textsOf(asked).map((content): Message => ({ role: "user", content })))
  const [own, vendor] = [`${settings.name} ${model.provider} ${model.modelId}`, vendorOf(model)]
  const prepare = (corrections: ReadonlyArray<Correction>) =>
    prepareCall({ ...asked, prompt: adaptPrompt(asked.prompt, own, vendor) }, corrections, vendor)
  let estimate: number | undefined
  const inputTokens = (): number => estimate ??= inputTokensOf(asked)
  return {
    settings,
    phased: true,
    tokens: () => inputTokens() + (asked.maxOutputTokens ?? 0),
    run: (attempt) => {
      const { changes, isReworded, payload: options } = prepare(corrector.begin(attempt.startedAt))
      const classifying = { provider: settings.name, rules, request: asked.prompt }
      // Claude signs its thinking over our words, which the caller's next turn will not have.
      const origin = isReworded && vendor === "anthropic" ? `${own} reworded` : own
      const source = { settings, tenant: undefined, attempt }
      return reportChanges(take({ model, options, attempt, classifying, inputTokens, asked, origin }), changes, source)
        .pipe(
          Effect.mapError((failure) => exposeContent ? failure : hide(failure)),
          Effect.flatMap(({ changed, result }) => {
            const more = changed?.changes ?? []
            const answer = { result, model: model.modelId, changes: [...changes, ...more] }
            return reportChanges(Effect.succeed(answer), more, source)
          })
        )
    },
    correct: (failure, { canRetry }) =>
      Effect.map(monotonicNow, (now) => {
        const outcome = corrector.correct({ failure: hide(failure), schema: schemaOf(asked), prepare, now })
        return outcome === "Corrected" && !canRetry ? "MoveOn" : outcome
      })
  }
}
