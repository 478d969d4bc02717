/** Effect 4 has one `ConfigError`, which holds an issue of Schema. */
import * as Config from "effect/Config"
import * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"

const at = (path: ReadonlyArray<string>, issue: SchemaIssue.Issue): Config.ConfigError =>
  new Config.ConfigError(new Schema.SchemaError(new SchemaIssue.Pointer(path, issue)))

export const InvalidData = (path: ReadonlyArray<string>, message: string): Config.ConfigError =>
  at(path, new SchemaIssue.InvalidValue({ message }))

export const MissingData = (path: ReadonlyArray<string>, message: string): Config.ConfigError =>
  at(path, new SchemaIssue.MissingKey({ messageMissingKey: message }))
