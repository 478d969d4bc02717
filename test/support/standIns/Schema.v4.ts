import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

export const parseJson = (schema = Schema.Unknown) => Schema.fromJsonString(schema)

export const optionalWith = (schema, options) => schema.pipe(Schema.withDecodingDefault(Effect.sync(options.default)))

export const UUID = Schema.String.check(Schema.isUUID())

/** Effect 4's `DateTimeUtc` does not tell a model what its string holds. */
export const DateTimeUtc = Schema.DateTimeUtcFromString
