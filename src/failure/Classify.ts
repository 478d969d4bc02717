/**
 * Turns an HTTP response, or anything thrown, into a `Failure`. The functions are pure, and what they return holds
 * no key, no cause and no control character.
 */
import type * as Option from "effect/Option"
import type { Options } from "./describe.js"
import type { Failure } from "./Failure.js"
import { fingerprintOf } from "./internal/fingerprint.js"
import type { Rule } from "./internal/match.js"
import { classifyResponse, type Response } from "./internal/response.js"
import { rules as builtIn } from "./internal/rules.js"
import { classifyThrown } from "./internal/thrown.js"

export type { HeadersInput } from "../util/read.js"
export type { Options } from "./describe.js"
export type { Evidence, Rule } from "./internal/match.js"
export type { Response } from "./internal/response.js"

/**
 * Judges a response by its status, headers and body. `None` is a good reply.
 * A 200 fails too if it carries an error or no usable answer, unless `expect` is `"any"`.
 *
 * @since 0.1.0
 * @category classifiers
 */
export const response = (input: Response, options: Options = {}): Option.Option<Failure> =>
  classifyResponse(input, options)

/**
 * Judges anything thrown. A `Failure` is returned as it is, and what is not recognised is Permanent with the reason
 * `Unknown`. `phase` is `"connect"` when the request provably never left.
 *
 * @since 0.1.0
 * @category classifiers
 */
export const error = (thrown: unknown, options: Options = {}): Failure => classifyThrown(thrown, options)

/**
 * Sixteen hex digits that are the same for every occurrence of one kind of error, in any process. They come from the
 * error's type, its message without numbers, ids, URLs and quoted values, and `site`: your name for the call.
 *
 * @since 0.1.0
 * @category classifiers
 */
export const fingerprint = (error: unknown, site?: string): string => fingerprintOf(error, site)

/**
 * The built-in rules for error responses, the most trusted signal first. The first match wins.
 *
 * @since 0.1.0
 * @category classifiers
 */
export const rules: ReadonlyArray<Rule> = builtIn
