/**
 * Reads a schema of `@effect/schema` as one of `effect/Schema`. The trees are alike, but their annotations are keyed by
 * other symbols, so constraints and messages would be lost without this.
 */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"

export const isLegacy = (schema: unknown): schema is { readonly ast: object } =>
  Predicate.hasProperty(schema, Symbol.for("@effect/schema/Schema"))

const renamed = (key: string | symbol): string | symbol => {
  const name = typeof key === "symbol" && /^@effect\/schema\/annotation\/(\w+)$/.exec(key.description ?? "")?.[1]
  return name ? Symbol.for(`effect/annotation/${name === "Type" ? "SchemaId" : name}`) : key
}

const keywords: Readonly<Record<string, AST.AST>> = {
  StringKeyword: AST.stringKeyword,
  NumberKeyword: AST.numberKeyword,
  BooleanKeyword: AST.booleanKeyword,
  UnknownKeyword: AST.unknownKeyword,
  AnyKeyword: AST.anyKeyword,
  ObjectKeyword: AST.objectKeyword,
  UndefinedKeyword: AST.undefinedKeyword,
  NeverKeyword: AST.neverKeyword
}

/** Each node gets the prototype of its namesake, whose `toString` reads the new annotations. */
const prototypeOf = (node: object): object | null => {
  const namesake: unknown = Predicate.hasProperty(node, "_tag") && Reflect.get(AST, String(node._tag))
  return typeof namesake === "function" ? namesake.prototype : Object.getPrototypeOf(node)
}

const translate = (node: unknown, done: Map<object, unknown>): unknown => {
  if (Array.isArray(node)) return node.map((item) => translate(item, done))
  if (!Predicate.isRecord(node)) return node
  if (done.has(node)) return done.get(node)
  const copy: Record<string, unknown> = Object.create(prototypeOf(node))
  done.set(node, copy)
  for (const [key, value] of Object.entries(node)) {
    if (key === "annotations") {
      const annotations = value as Record<string | symbol, unknown>
      const entries = Reflect.ownKeys(annotations).map((name) => {
        const id = renamed(name)
        return [id, id === AST.SurrogateAnnotationId ? translate(annotations[name], done) : annotations[name]]
      })
      copy.annotations = { ...keywords[String(node._tag)]?.annotations, ...Object.fromEntries(entries) }
    } else if (key === "f" && node._tag === "Suspend") copy.f = () => translate((value as () => unknown)(), done)
    else copy[key] = translate(value, done)
  }
  return copy
}

export const fromLegacy = ({ ast }: { readonly ast: object }): Schema.Schema<unknown, unknown> =>
  Schema.make(translate(ast, new Map()) as AST.AST)
