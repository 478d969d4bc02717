/** The audit's settings file: what to read, how urgent each rule is, and the project's own clients. */
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import ignore from "ignore"
import JSON5 from "json5"
import { existsSync, readFileSync, statSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import type { Library } from "../libraries/Library.js"
import type { Priority } from "../Report.js"
import { rules } from "../rules/index.js"
import { relativePath, type Selection } from "../source/files.js"
import { decodeText } from "../source/text.js"

const fileName = "resilience-audit.json"

const oneOf = <const A extends string>(...choices: readonly [A, ...Array<A>]) =>
  Schema.Literal(...choices).annotations({
    message: () => ({ message: `must be one of ${choices.join(", ")}`, override: true })
  })

const Texts = Schema.Array(Schema.NonEmptyString)
const Level = oneOf("off", "P0", "P1", "P2", "P3", "P4")
const Levels = Schema.Struct(
  Object.fromEntries(rules.map(({ id }) => [id, Schema.optionalWith(Level, { exact: true })]))
)
const optional = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { exact: true })

const Client = Schema.Struct({
  name: Schema.NonEmptyString,
  calls: Texts,
  kind: optional(oneOf("http", "sdk", "model")),
  timeoutSeconds: optional(Schema.Positive),
  timeoutOptions: optional(Texts),
  retries: optional(Schema.NonNegativeInt),
  retryOptions: optional(Texts),
  throwsOnStatus: optional(Schema.Boolean)
})

const File = Schema.Struct({
  format: optional(Schema.Literal(1).annotations({ message: () => "is not 1, so it needs a later effect-resilience" })),
  exclude: optional(Texts),
  include: optional(Texts),
  rules: optional(Levels),
  overrides: optional(Schema.Array(Schema.Struct({ files: Texts, rules: Levels }))),
  failOn: optional(oneOf("P0", "P1", "P2", "P3", "P4")),
  failOnSkipped: optional(Schema.Boolean),
  clients: optional(Schema.Array(Client)),
  notClients: optional(Texts)
})

export interface Settings {
  readonly select: Selection
  /** What the settings make of a rule in a file, given by its absolute path. */
  readonly levelOf: (rule: string, path: string) => Priority | "off" | undefined
  readonly failOn: Priority | undefined
  readonly failOnSkipped: boolean
  readonly libraries: ReadonlyArray<Library>
  readonly notClients: ReadonlyArray<string>
}

/** In a declared call, `*` stands for one name and `**` for several with dots between. */
const patternOf = (call: string): string =>
  call.replace(/\*\*|\*|[^\w]/g, (sign) => sign === "**" ? "[\\w.]+" : sign === "*" ? "\\w+" : `\\${sign}`)

const librariesOf = (client: typeof Client.Type): Array<Library> =>
  (["javascript", "python"] as const).map((language) => ({
    stack: client.name,
    language,
    calls: new RegExp(`^(?:${client.calls.map(patternOf).join("|")})$`),
    kind: client.kind ?? "sdk",
    timeout: client.timeoutSeconds ?? "none",
    timeoutOptions: client.timeoutOptions ?? ["timeout", "signal"],
    retries: client.retries ?? 0,
    retryOptions: client.retryOptions ?? [],
    throwsOnStatus: client.throwsOnStatus ?? true
  }))

const fromFile = (file: typeof File.Type, folder: string): Settings => {
  /** Patterns are those of `.gitignore`, from the folder of the settings. */
  const matcher = (patterns: ReadonlyArray<string> = []) => {
    const matches = ignore({ ignorecase: false }).add(patterns.map((pattern) => pattern.replace(/^(!?)\.\//, "$1/")))
    return (path: string): boolean => {
      const inner = relativePath(folder, path)
      return ignore.isPathValid(inner) && matches.ignores(path.endsWith("/") ? `${inner}/` : inner)
    }
  }
  const [isExcluded, isIncluded] = [matcher(file.exclude), matcher(file.include)]
  const overrides = (file.overrides ?? []).map(({ files, rules }) => ({ covers: matcher(files), rules }))
  // A folder has to be entered for an included path inside it to be found.
  const leadsToIncluded = (path: string): boolean =>
    path.endsWith("/") &&
    (file.include ?? []).some((pattern) => pattern.replace(/^\.?\//, "").startsWith(`${relativePath(folder, path)}/`))
  return {
    select: (path) => isExcluded(path) ? "exclude" : isIncluded(path) || leadsToIncluded(path) ? "include" : undefined,
    levelOf: (rule, path) =>
      overrides.findLast(({ covers, rules }) => rule in rules && covers(path))?.rules[rule] ?? file.rules?.[rule],
    failOn: file.failOn,
    failOnSkipped: file.failOnSkipped ?? false,
    libraries: (file.clients ?? []).flatMap(librariesOf),
    notClients: file.notClients ?? []
  }
}

/** The nearest settings file at or above a path, in the same repository. */
const nearest = (path: string): string | undefined =>
  existsSync(join(path, fileName))
    ? join(path, fileName)
    : existsSync(join(path, ".git")) || dirname(path) === path
    ? undefined
    : nearest(dirname(path))

/** Throws a RangeError that names the file and what is wrong in it. */
export const readSettings = (given: string | undefined, paths: ReadonlyArray<string>, cwd: string): Settings => {
  const path = given === undefined ? nearest(resolve(cwd, paths[0] ?? ".")) : resolve(cwd, given)
  if (path === undefined) return fromFile({}, cwd)
  const invalid = (problem: string): RangeError =>
    new RangeError(`The settings in ${given ?? relativePath(cwd, path)} cannot be used: ${problem}.`)
  const found = statSync(path, { throwIfNoEntry: false })
  if (found === undefined) throw invalid("there is no such file")
  if (!found.isFile() || found.size > 1024 * 1024) throw invalid("they must be a file of 1 MiB at most")
  const parsed = Either.try({
    try: (): unknown => JSON5.parse(decodeText(readFileSync(path))),
    catch: (error) => invalid(`they are not JSON at line ${(error as { lineNumber?: number }).lineNumber ?? 1}`)
  })
  const decoded = Either.flatMap(
    parsed,
    (json) =>
      Either.mapLeft(Schema.decodeUnknownEither(File, { onExcessProperty: "error" })(json), (error) => {
        const { _tag, message, path } = ParseResult.ArrayFormatter.formatErrorSync(error)[0]!
        const place = path.join(".") || "the file"
        return invalid(
          _tag === "Unexpected"
            ? `${place} is not known (${
              message.replace(/^is unexpected, /, "").replaceAll("\"", "").replaceAll(" |", ",")
            })`
            : `${place}${/^[a-z]/.test(message) ? "" : ":"} ${message.slice(0, 200)}`
        )
      })
  )
  return fromFile(Either.getOrThrowWith(decoded, (error) => error), dirname(path))
}
