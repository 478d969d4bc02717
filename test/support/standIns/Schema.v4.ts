import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

export const parseJson = (schema = Schema.Unknown) => Schema.fromJsonString(schema)

export const optionalWith = (schema, options) => schema.pipe(Schema.withDecodingDefault(Effect.sync(options.default)))
