/** Tests look inside errors and Causes, which typed code does through functions. This says where Effect 4 keeps things. */
import ts from "typescript"
import { renamedTags, renamedTesters } from "./names.js"

const { factory } = ts

const isAccess = (node: ts.Node, name: RegExp): node is ts.PropertyAccessExpression =>
  ts.isPropertyAccessExpression(node) && name.test(node.name.text)

const isExpected = (node: ts.Node): boolean =>
  ts.findAncestor(
    node,
    (parent) =>
      ts.isCallExpression(parent) && isAccess(parent.expression, /^(?:to[A-Z]|catchTag$)/) &&
      node.pos >= parent.arguments.pos
  ) !== undefined

export const renameAssertions: ts.TransformerFactory<ts.SourceFile> = (context) => (file) => {
  const visit = (original: ts.Node): ts.Node => {
    const node = ts.visitEachChild(original, visit, context)
    if (ts.isStringLiteral(node) && renamedTags.has(node.text) && isExpected(node)) {
      return factory.createStringLiteral(renamedTags.get(node.text)!)
    }
    if (!ts.isPropertyAccessExpression(node)) return node
    const { expression: owner, name } = node
    if (ts.isIdentifier(owner) && owner.text === "it") {
      return factory.createPropertyAccessExpression(owner, renamedTesters.get(name.text) ?? name)
    }
    if (
      name.text === "annotations" && ts.isCallExpression(original.parent) && original.parent.expression === original
    ) {
      return factory.createPropertyAccessExpression(owner, "annotate")
    }
    // A Cause is a list of reasons.
    if (name.text === "defect" || (name.text === "error" && isAccess(owner, /^cause$/))) {
      const reasons = factory.createPropertyAccessChain(owner, node.questionDotToken, "reasons")
      return factory.createPropertyAccessChain(factory.createElementAccessChain(reasons, undefined, 0), undefined, name)
    }
    return node
  }
  return ts.visitEachChild(file, visit, context)
}
