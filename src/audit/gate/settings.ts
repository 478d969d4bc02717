/** The audit's settings file: what to read, how urgent each rule is, and the project's own clients. */
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import ignore from "ignore"
import JSON5 from "json5"
import { existsSync, readFileSync, statSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import type { Library } from "../libraries/Library.js"
import type { Priority, Report } from "../Report.js"
import { rules } from "../rules/index.js"
import { relativePath, type Selection } from "../source/files.js"
import { decodeText } from "../source/text.js"

const fileName = "resilience-audit.json"

const mustBe = <A, I>(what: string, schema: Schema.Schema<A, I>): Schema.Schema<A, I> =>
  schema.annotations({ message: () => ({ message: `must be ${what}`, override: true }) })

const oneOf = <const A extends string>(...choices: readonly [A, ...Array<A>]) =>
  mustBe(`one of ${choices.join(", ")}`, Schema.Literal(...choices))

const Text = mustBe("a text that is not empty", Schema.NonEmptyString)
const Texts = Schema.Array(Text)
const Flag = mustBe("true or false", Schema.Boolean)
const Level = oneOf("off", "P0", "P1", "P2", "P3", "P4")
const Levels = Schema.Struct(
  Object.fromEntries(rules.map(({ id }) => [id, Schema.optionalWith(Level, { exact: true })]))
)
const optional = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { exact: true })

const Client = Schema.Struct({
  name: Text,
  calls: Texts,
  kind: optional(oneOf("http", "sdk", "model")),
  timeoutSeconds: optional(mustBe("a number above 0", Schema.Positive)),
  timeoutOptions: optional(Texts),
  retries: optional(mustBe("a whole number, 0 or more", Schema.NonNegativeInt)),
  retryOptions: optional(Texts),
  throwsOnStatus: optional(Flag)
})

const File = Schema.Struct({
  $schema: optional(Text),
  format: optional(Schema.Literal(1).annotations({ message: () => "is not 1, so it needs a later effect-resilience" })),
  exclude: optional(Texts),
  include: optional(Texts),
  rules: optional(Levels),
  overrides: optional(Schema.Array(Schema.Struct({ files: Texts, rules: Levels }))),
  failOn: optional(oneOf("P0", "P1", "P2", "P3", "P4")),
  failOnSkipped: optional(Flag),
  clients: optional(Schema.Array(Client)),
  notClients: optional(Texts)
})

export interface Settings {
  /** Where its patterns start. */
  readonly folder: string
  readonly select: Selection
  /** What the settings make of a rule in a file, given by its absolute path. */
  readonly levelOf: (rule: string, path: string) => Priority | "off" | undefined
  readonly failOn: Priority | undefined
  readonly failOnSkipped: boolean
  readonly libraries: ReadonlyArray<Library>
  readonly notClients: ReadonlyArray<string>
  /** The patterns that match none of these absolute paths, or none of these calls. */
  readonly unmatched: (paths: ReadonlyArray<string>, calls: ReadonlyArray<string>) => NonNullable<Report["unmatched"]>
}

/** In a declared call, `*` stands for one name and `**` for several with dots between. */
const patternOf = (call: string): string =>
  call.replace(/\*\*|\*|[^\w]/g, (sign) => sign === "**" ? "[\\w.]+" : sign === "*" ? "\\w+" : `\\${sign}`)

const matcherOfCalls = (calls: ReadonlyArray<string>): RegExp => new RegExp(`^(?:${calls.map(patternOf).join("|")})$`)

/** A backslash is taken for the separator of Windows, unless it escapes a sign that names can hold. */
const asInGitignore = (pattern: string): string => pattern.replace(/\\(?![[\]()#! ])/g, "/").replace(/^(!?)\.\//, "$1/")

const librariesOf = (client: typeof Client.Type): Array<Library> =>
  (["javascript", "python"] as const).map((language) => ({
    stack: client.name,
    language,
    calls: matcherOfCalls(client.calls),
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
    const matches = ignore({ ignorecase: false }).add(patterns.map(asInGitignore))
    return (path: string): boolean => {
      const inner = relativePath(folder, path)
      return ignore.isPathValid(inner) && matches.ignores(path.endsWith("/") ? `${inner}/` : inner)
    }
  }
  const [isExcluded, isIncluded] = [matcher(file.exclude), matcher(file.include)]
  const overrides = (file.overrides ?? []).map(({ files, rules }) => ({ covers: matcher(files), rules }))
  // A folder has to be entered for an included path inside it to be found.
  const stems = (file.include ?? []).map((pattern) => asInGitignore(pattern).replace(/^\//, "").split(/[*?]/))
  const leadsToIncluded = (path: string): boolean => {
    const inner = `${relativePath(folder, path)}/`
    return path.endsWith("/") &&
      stems.some(([stem = "", rest]) =>
        stem.startsWith(inner) || (stem !== "" && rest !== undefined && inner.startsWith(stem))
      )
  }
  const pathPatterns = Object.entries({
    exclude: file.exclude,
    include: file.include,
    overrides: file.overrides?.flatMap(({ files }) => files)
  }).flatMap(([key, patterns = []]) => patterns.map((pattern) => ({ key, pattern })))
  const callPatterns = (file.clients ?? []).flatMap(({ calls }) =>
    calls.map((pattern) => ({ key: "clients", pattern }))
  )
  return {
    folder,
    select: (path) =>
      isExcluded(path) ? "exclude" : isIncluded(path) ? "include" : leadsToIncluded(path) ? "enter" : undefined,
    levelOf: (rule, path) =>
      overrides.findLast(({ covers, rules }) => rule in rules && covers(path))?.rules[rule] ?? file.rules?.[rule],
    failOn: file.failOn,
    failOnSkipped: file.failOnSkipped ?? false,
    libraries: (file.clients ?? []).flatMap(librariesOf),
    notClients: file.notClients ?? [],
    unmatched: (paths, calls) => [
      ...pathPatterns.filter(({ pattern }) => !pattern.startsWith("!") && !paths.some(matcher([pattern]))),
      ...callPatterns.filter(({ pattern }) => !calls.some((call) => matcherOfCalls([pattern]).test(call)))
    ]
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
            : `${place} ${
              message.replace(/^Expected ReadonlyArray.*/s, "must be a list").replace(
                /^Expected .*/s,
                "must be an object"
              )
            }`
        )
      })
  )
  return fromFile(Either.getOrThrowWith(decoded, (error) => error), dirname(path))
}
