/** The `package.json` of the Effect 4 package, made from the first package's. */
import { readFileSync } from "node:fs"

export const packageName = "effect-resilience-v4"

type Table<A = string> = Readonly<Record<string, A>>

const read = (file: string) => JSON.parse(readFileSync(file, "utf8"))

const filter = <A>(table: Table<A>, keep: (key: string, value: A) => boolean): Table<A> =>
  Object.fromEntries(Object.entries(table).filter(([key, value]) => keep(key, value)))

/** It depends on the packages that its source imports, and exports the entries whose source was generated. */
export const manifestOf = (imported: ReadonlySet<string>, wasGenerated: (file: string) => boolean): object => {
  const { dependencies, description, engines, exports, files, keywords, license, type, version, ...first } = read(
    "package.json"
  )
  const tools = read("v4/package.json").devDependencies
  const used = <A>(table: Table<A>): Table<A> => filter(table, (name) => imported.has(name))
  return {
    name: packageName,
    version,
    description: `${description} For Effect 4.`,
    keywords,
    license,
    sideEffects: false,
    type,
    exports: filter<string>(
      exports,
      (_, file) => !file.endsWith(".js") || wasGenerated(file.replace(/^\.\/dist(.*)js$/, "src$1ts"))
    ),
    files,
    dependencies: used(dependencies),
    optionalDependencies: used(first.optionalDependencies),
    // No source imports the driver, but the PostgreSQL store is given its client.
    peerDependencies: {
      ...used(first.peerDependencies),
      "@effect/sql-pg": `^${tools["@effect/sql-pg"]}`,
      effect: `^${tools.effect}`
    },
    peerDependenciesMeta: { ...used(first.peerDependenciesMeta), "@effect/sql-pg": { optional: true } },
    engines
  }
}
