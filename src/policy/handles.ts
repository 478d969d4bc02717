/** The values that users hold, made from what is inside them. */
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import type { Breaker } from "./Breaker.js"
import type { BreakerCore } from "./guards/breaker/breaker.js"
import type { Served } from "./LastGood.js"
import type { Policy } from "./Policy.js"
import type { Guards } from "./settings.js"

export const asBreaker = (core: BreakerCore): Breaker => ({ _tag: "Breaker", name: core.name, core })

export const asPolicy = <E>(guards: Guards<E>): Policy<E> => ({
  _tag: "Policy",
  name: guards.name,
  breaker: Option.map(Option.fromNullable(guards.breaker), asBreaker),
  guards
})

export const fresh = <A>(value: A): Served<A> => ({ value, stale: false, age: Duration.zero })
