import * as Url from "effect/http/Url"
import type { UrlParams } from "effect/http/UrlParams"
import * as Option from "effect/Option"
import type * as Result from "effect/Result"

export const makeUrl = (url: string, params: UrlParams, hash: Option.Option<string>): Result.Result<URL, Error> =>
  Url.make(url, params, Option.getOrUndefined(hash))
