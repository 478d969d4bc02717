/** Rewrites a file's imports of Effect, and every use of their members. */
import { posix } from "node:path"
import ts from "typescript"
import { movedModules, renamedMembers } from "./names.js"
import { reshapedCalls, reshapedTypes } from "./reshape.js"

const { factory } = ts

export interface Surroundings {
  /** The import path of the module that stands in for a member of Effect 3, if one does. */
  readonly standIn: (module: string, member: string) => string | undefined
  /** Told of each value of Effect 4 that the file reads. */
  readonly onValue: (path: string, member: string, at: ts.Node) => void
}

export const isEffect = (path: string): boolean => /^(?:effect(?:\/|$)|@effect\/(?!vitest))/.test(path)

const isBarrel = (path: string): boolean => /^(?:effect|@effect\/[^/]+)$/.test(path)

const importOf = (path: string, bindings: ts.NamedImportBindings, kind: "type" | "value"): ts.Statement =>
  factory.createImportDeclaration(
    undefined,
    factory.createImportClause(kind === "type" ? ts.SyntaxKind.TypeKeyword : undefined, undefined, bindings),
    factory.createStringLiteral(path)
  )

const partsOf = (name: ts.EntityName): Array<string> =>
  ts.isIdentifier(name) ? [name.text] : [...partsOf(name.left), name.right.text]

export const rewriteMembers =
  ({ onValue, standIn }: Surroundings): ts.TransformerFactory<ts.SourceFile> => (context) => (file) => {
    /** The Effect 3 module behind each of the file's names. */
    const namespaces = new Map<string, string>()
    const namedImports: Array<ts.Statement> = []
    const needed = new Map<string, { readonly alias: string; kind: "type" | "value" }>()
    let isInType = false
    const taken = new Set<string>()
    const noteNames = (node: ts.Node): void => {
      if (ts.isIdentifier(node)) taken.add(node.text)
      ts.forEachChild(node, noteNames)
    }
    noteNames(file)

    const locate = (path: string, member: string): readonly [path: string, member: string] => {
      const module = posix.basename(path)
      const own = standIn(module, member)
      if (own !== undefined) return [own, member]
      const renames = renamedMembers[module] ?? {}
      const [name, other] = (Object.hasOwn(renames, member) ? renames[member]! : member).split(":").reverse()
      return [other === undefined ? movedModules[path] ?? path : `effect/${other}`, name!]
    }

    const aliasOf = (path: string, kind: "type" | "value"): string => {
      let entry = needed.get(path)
      if (entry === undefined) {
        let alias = [...namespaces].find(([, old]) => (movedModules[old] ?? old) === path)?.[0]
        if (alias === undefined) {
          alias = path.startsWith(".") ? `${posix.basename(path, ".js")}StandIn` : posix.basename(path)
          while (taken.has(alias) || alias in globalThis) alias += "_"
          taken.add(alias)
        }
        needed.set(path, entry = { alias, kind })
      }
      if (kind === "value") entry.kind = kind
      return entry.alias
    }

    const valueOf = ([path, member]: readonly [string, string], at: ts.Node): ts.Expression => {
      if (!isInType) onValue(path, member, at)
      return factory.createPropertyAccessExpression(
        factory.createIdentifier(aliasOf(path, isInType ? "type" : "value")),
        member
      )
    }

    const takeImport = ({ importClause, moduleSpecifier }: ts.ImportDeclaration): void => {
      const path = (moduleSpecifier as ts.StringLiteral).text
      const bindings = importClause!.namedBindings!
      if (ts.isNamespaceImport(bindings)) return void namespaces.set(bindings.name.text, path)
      for (const specifier of bindings.elements) {
        const { name, propertyName = name } = specifier
        if (isBarrel(path) && /^[A-Z]/.test(propertyName.text)) {
          namespaces.set(name.text, `${path}/${propertyName.text}`)
          continue
        }
        const [from, member] = locate(path, propertyName.text)
        const isType = specifier.isTypeOnly || importClause!.phaseModifier === ts.SyntaxKind.TypeKeyword
        if (!isType) onValue(from, member, specifier)
        const renamed = member === name.text ? undefined : factory.createIdentifier(member)
        const imports = factory.createNamedImports([factory.createImportSpecifier(false, renamed, name)])
        namedImports.push(importOf(from, imports, isType ? "type" : "value"))
      }
    }

    const moduleOf = (node: ts.Node): string | undefined =>
      ts.isPropertyAccessExpression(node) && ts.isIdentifier(node.expression)
        ? namespaces.get(node.expression.text)
        : undefined

    const reshapeCall = (node: ts.CallExpression): ts.Expression | undefined => {
      const calls: Array<ts.CallExpression> = []
      let callee: ts.Expression = node
      for (; ts.isCallExpression(callee); callee = callee.expression) calls.unshift(callee)
      const path = moduleOf(callee)
      const rule = path && reshapedCalls[`${posix.basename(path)}.${(callee as ts.PropertyAccessExpression).name.text}`]
      if (!rule || rule[0] !== calls.length) return undefined
      const visited = calls.map((call) =>
        factory.createCallExpression(
          callee,
          ts.visitNodes(call.typeArguments, visit, ts.isTypeNode),
          ts.visitNodes(call.arguments, visit, ts.isExpression)
        )
      )
      return rule[1](visited, (member) => valueOf([movedModules[path] ?? path, member], node))
    }

    /** A renamed type may have two parts, as `Effect.Success` has. */
    const typeName = (name: ts.QualifiedName): ts.EntityName => {
      const [alias, ...parts] = partsOf(name)
      const path = namespaces.get(alias!)
      if (path === undefined) return name
      const length = parts.slice(0, 2).join(".") in (renamedMembers[posix.basename(path)] ?? {}) ? 2 : 1
      const [from, member] = locate(path, parts.slice(0, length).join("."))
      return [...member.split("."), ...parts.slice(length)].reduce<ts.EntityName>(
        factory.createQualifiedName,
        factory.createIdentifier(aliasOf(from, "type"))
      )
    }

    const reshapeType = (node: ts.TypeReferenceNode): ts.TypeNode | undefined => {
      const [alias, ...parts] = partsOf(node.typeName)
      const rule = reshapedTypes[[posix.basename(namespaces.get(alias!) ?? ""), ...parts].join(".")]
      if (rule === undefined || node.typeArguments?.length !== 3) return undefined
      const types = ts.visitNodes(node.typeArguments, visit, ts.isTypeNode)
      return factory.createTypeReferenceNode(
        typeName(node.typeName as ts.QualifiedName),
        rule(types.slice(0, 2), types[2]!)
      )
    }

    const visit = (node: ts.Node): ts.Node => {
      const path = moduleOf(node)
      if (path !== undefined) return valueOf(locate(path, (node as ts.PropertyAccessExpression).name.text), node)
      if (ts.isQualifiedName(node)) return typeName(node)
      // An interface that a class implements is a type.
      if (
        ts.isHeritageClause(node) &&
        (node.token === ts.SyntaxKind.ImplementsKeyword || ts.isInterfaceDeclaration(node.parent))
      ) {
        isInType = true
        const clause = ts.visitEachChild(node, visit, context)
        isInType = false
        return clause
      }
      // A whole module is passed on, or taken apart.
      if (
        ts.isIdentifier(node) && namespaces.has(node.text) && node.parent && Reflect.get(node.parent, "name") !== node
      ) {
        const old = namespaces.get(node.text)!
        return factory.createIdentifier(aliasOf(movedModules[old] ?? old, "value"))
      }
      const reshaped = ts.isCallExpression(node) ? reshapeCall(node) : ts.isTypeReferenceNode(node) && reshapeType(node)
      return reshaped || ts.visitEachChild(node, visit, context)
    }

    const others = file.statements.filter((statement) => {
      const isTaken = ts.isImportDeclaration(statement) &&
        isEffect((statement.moduleSpecifier as ts.StringLiteral).text)
      if (isTaken) takeImport(statement)
      return !isTaken
    })
    const body = others.map((statement) => visit(statement) as ts.Statement)
    const imports = [
      ...[...needed].map(([path, { alias, kind }]) =>
        importOf(path, factory.createNamespaceImport(factory.createIdentifier(alias)), kind)
      ),
      ...namedImports
    ]
    // The comment at the head of a file hangs on its first statement.
    const head = file.statements[0]
    const keepsHead = head === undefined || others[0] === head
    return factory.updateSourceFile(file, [
      ...keepsHead ? [] : [factory.createNotEmittedStatement(head)],
      ...imports,
      ...body
    ])
  }
