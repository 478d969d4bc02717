/** Knows a schema of Effect 3, which Effect 4 cannot read. */
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"

export const isLegacy = (schema: unknown): schema is { readonly ast: object } =>
  ["effect/Schema", "@effect/schema/Schema"].some((name) => Predicate.hasProperty(schema, Symbol.for(name)))

export const fromLegacy: (schema: { readonly ast: object }) => Schema.Codec<unknown, unknown> = () => {
  throw new TypeError("This schema was made with Effect 3. Make it with Effect 4, or pass it as a Standard Schema.")
}
