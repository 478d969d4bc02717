/** Lowers TypeScript's types, as far as they say which class or client a value is. */
import type * as B from "@babel/types"
import { nameOf, type Node, node } from "./tree.js"

export const lineOf = (source: B.Node): number => source.loc?.start.line ?? 1

/** The name of a property, or "" for one that is computed. */
export const keyOf = (key: B.Node, computed: boolean): string =>
  key.type === "StringLiteral"
    ? key.value
    : computed
    ? ""
    : key.type === "Identifier"
    ? key.name
    : key.type === "PrivateName"
    ? `#${key.id.name}`
    : ""

/** Generic types whose values have the methods of their first argument. */
const transparent = /^(?:Promise|PromiseLike|Awaited|Readonly|Partial|Required|NonNullable|Pick|Omit|InstanceType)$/

/** Generic types that hold values of their last argument. */
const containers = /^(?:Array|ReadonlyArray|Set|Map|ReadonlyMap|Record|Iterable)$/

const listOf = (element: Node | undefined): Node | undefined =>
  element && node("List", element.line, { items: [node("Typed", element.line, { type: element })] })

/** An object type becomes a class with typed fields. */
const shapeOf = (source: B.Node, name: string, members: ReadonlyArray<B.TSTypeElement>, bases: Array<Node>): Node => {
  const line = lineOf(source)
  const items = members.flatMap((member) => {
    const type = member.type === "TSPropertySignature" ? lowerType(member.typeAnnotation) : undefined
    return member.type === "TSPropertySignature" && type !== undefined
      ? node("Assign", line, {
        target: node("Name", line, { name: keyOf(member.key, member.computed === true) }),
        value: node("Typed", line, { type }),
        declares: true
      })
      : []
  })
  return node("Class", line, { name, bases, decorators: [], body: node("Block", line, { items }) })
}

/** An expression for the class that a type names, or undefined for a type that names none. */
export const lowerType = (source: B.Node | null | undefined): Node | undefined => {
  if (!source) return undefined
  const line = lineOf(source)
  switch (source.type) {
    case "TSTypeAnnotation":
    case "TSParenthesizedType":
    case "TSTypeOperator":
      return lowerType(source.typeAnnotation)
    case "TSUnionType":
    case "TSIntersectionType": {
      const members = source.types.slice(0, 8).flatMap((member) => lowerType(member) ?? [])
      return members.length === 0
        ? undefined
        : members.reduce((left, right) => node("Binary", line, { op: "|", left, right }))
    }
    case "TSArrayType":
      return listOf(lowerType(source.elementType))
    case "TSTypeLiteral":
      return shapeOf(source, "", source.members, [])
    case "TSTypeQuery": {
      const value = lowerType(source.exprName)
      return value && node("Index", line, { object: node("Name", line, { name: "typeof" }), index: value })
    }
    case "TSExpressionWithTypeArguments":
      return lowerType(source.expression)
    case "TSTypeReference": {
      const type = lowerType(source.typeName)
      const parameters = source.typeParameters?.params ?? []
      if (parameters.length === 0) return type
      if (containers.test(nameOf(type))) return listOf(lowerType(parameters.at(-1)))
      const first = lowerType(parameters[0])
      if (nameOf(type) === "ReturnType") {
        return first?.kind === "Index" ? node("Index", line, { object: type!, index: first.index }) : undefined
      }
      return transparent.test(nameOf(type)) ? first : type
    }
    case "TSQualifiedName":
      return node("Member", line, { object: lowerType(source.left)!, name: source.right.name })
    case "Identifier":
      return node("Name", line, { name: source.name })
    default:
      return undefined
  }
}

export const lowerTypeDeclaration = (source: B.TSInterfaceDeclaration | B.TSTypeAliasDeclaration): Node | undefined =>
  source.type === "TSTypeAliasDeclaration"
    ? lowerType(source.typeAnnotation)
    : shapeOf(source, source.id.name, source.body.body, source.extends?.flatMap((base) => lowerType(base) ?? []) ?? [])
