import * as Schema from "effect/Schema"

export const parseJson = (schema = Schema.Unknown) => Schema.fromJsonString(schema)
