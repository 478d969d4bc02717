import * as Option from "effect/Option"
import { classifyFromAnyApi } from "../../failure/anyApi.js"
import type { Failure } from "../../failure/Failure.js"

export type Classifier<E> = (error: E, now: number) => Failure

/** The user's verdict on an error where there is one, and ours otherwise. */
export const classifier =
  <E>(classify: ((error: E) => Option.Option<Failure>) | undefined, provider?: string): Classifier<E> => (error, now) =>
    Option.getOrElse(classify?.(error) ?? Option.none(), () => classifyFromAnyApi(error, { provider, now }))
