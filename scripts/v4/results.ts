/** Renames the fields and tags of an `Either` to those of a `Result`. */
import ts from "typescript"
import { resultWords } from "./names.js"

const { factory } = ts

const textOf = (node: ts.Node): string => node.getText().replace(/[?!]/g, "")

const isTagOf = (node: ts.Node): node is ts.PropertyAccessExpression =>
  ts.isPropertyAccessExpression(node) && node.name.text === "_tag"

const isSide = (node: ts.Node): node is ts.StringLiteral =>
  ts.isStringLiteral(node) && /^(?:Left|Right)$/.test(node.text)

/** The expressions that a file tests for their side, which typed code must do before it reads one. */
const testedIn = (file: ts.SourceFile): ReadonlySet<string> => {
  const tested = new Set<string>()
  const visit = (node: ts.Node): void => {
    if (ts.isCallExpression(node) && /^Either\.is(?:Left|Right)$/.test(node.expression.getText(file))) {
      tested.add(textOf(node.arguments[0]!))
    } else if (ts.isBinaryExpression(node) && isTagOf(node.left) && isSide(node.right)) {
      tested.add(textOf(node.left.expression))
    }
    ts.forEachChild(node, visit)
  }
  visit(file)
  return tested
}

/** Tests read a side without asking first, so there every `left` and `right` is taken for an Either's. */
export const renameResults = (kind: "source" | "test"): ts.TransformerFactory<ts.SourceFile> => (context) => (file) => {
  const tested = testedIn(file)
  const isTest = kind === "test"
  const visit = (original: ts.Node): ts.Node => {
    const node = ts.visitEachChild(original, visit, context)
    if (isSide(node) && (isTest || (ts.isBinaryExpression(node.parent) && isTagOf(node.parent.left)))) {
      return factory.createStringLiteral(resultWords.get(node.text)!)
    }
    const name = "name" in node && node.name !== undefined && ts.isIdentifier(node.name as ts.Node)
      ? (node.name as ts.Identifier).text
      : ""
    const word = /^[a-z]/.test(name) ? resultWords.get(name) : undefined
    if (word === undefined) return node
    if (ts.isPropertyAccessExpression(node)) {
      const owner = textOf((original as typeof node).expression)
      if (owner === "Either" || !(isTest || tested.has(owner))) return node
      return factory.updatePropertyAccessExpression(node, node.expression, factory.createIdentifier(word))
    }
    if (ts.isPropertyAssignment(node) && (isTest || name.startsWith("on"))) {
      return factory.createPropertyAssignment(word, node.initializer)
    }
    return isTest && ts.isBindingElement(node) && ts.isObjectBindingPattern(original.parent) && !node.propertyName
      ? factory.createBindingElement(undefined, word, node.name, node.initializer)
      : node
  }
  return ts.visitEachChild(file, visit, context)
}
