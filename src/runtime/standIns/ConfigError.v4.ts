/** Effect 4 has one `ConfigError`, which holds an issue of Schema. */
import * as Config from "effect/Config"
import * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"

export const InvalidData = (path: ReadonlyArray<string>, message: string): Config.ConfigError =>
  new Config.ConfigError(
    new Schema.SchemaError(new SchemaIssue.InvalidValue({ message: `${path.join("_")}: ${message}` }))
  )

export const MissingData = InvalidData
