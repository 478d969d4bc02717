/** Lowers JavaScript and TypeScript. */
import { parse, type ParserPlugin } from "@babel/parser"
import type * as B from "@babel/types"
import { nameOf, type Node, node, type Of, type Param } from "./tree.js"
import { keyOf, lineOf, lowerType, lowerTypeDeclaration } from "./typescript.js"

const isNode = (value: unknown): value is B.Node => typeof value === "object" && value !== null && "type" in value

const skipped = new Set([
  "loc",
  "extra",
  "leadingComments",
  "trailingComments",
  "innerComments",
  "typeAnnotation",
  "typeParameters",
  "returnType"
])

/** A longer `switch` becomes a flat list of tests, since a chain of them would nest too deep. */
const maxChainedCases = 100

const withoutBreak = (statements: ReadonlyArray<B.Statement>): Array<B.Statement> =>
  statements.flatMap((statement) =>
    statement.type === "BlockStatement"
      ? withoutBreak(statement.body)
      : statement.type === "BreakStatement"
      ? []
      : statement
  )

/** The names that a block declares as values. A type with the same name must not hide one. */
const valueNames = (statements: ReadonlyArray<B.Statement>): Set<string> =>
  new Set(statements.flatMap((statement) => {
    const declared = statement.type === "ExportNamedDeclaration" ? statement.declaration : statement
    return declared?.type === "VariableDeclaration"
      ? declared.declarations.map(({ id }) => keyOf(id, false))
      : declared?.type === "ClassDeclaration" || declared?.type === "FunctionDeclaration"
      ? declared.id?.name ?? []
      : []
  }))

class Lowering {
  private temporaries = 0
  private values = new Set<string>()

  readonly lower = (source: B.Node): Node => {
    const { lower } = this
    const line = lineOf(source)
    const maybe = (inner: B.Node | null | undefined): Node | undefined => inner ? lower(inner) : undefined
    const block = (items: ReadonlyArray<Node | undefined>): Node =>
      node("Block", line, { items: items.filter((item) => item !== undefined) })
    switch (source.type) {
      case "Identifier":
        return source.name === "undefined"
          ? node("Literal", line, { value: null })
          : node("Name", line, { name: source.name })
      case "ThisExpression":
      case "Super":
        return node("Name", line, { name: source.type === "Super" ? "super" : "this" })
      case "StringLiteral":
      case "NumericLiteral":
      case "BooleanLiteral":
        return node("Literal", line, { value: source.value })
      case "NullLiteral":
        return node("Literal", line, { value: null })
      case "TemplateLiteral":
        return node("Template", line, {
          parts: source.quasis.flatMap(({ value }, index) =>
            [node("Literal", line, { value: value.cooked ?? "" }), maybe(source.expressions[index]) ?? []].flat()
          )
        })
      case "MemberExpression":
      case "OptionalMemberExpression": {
        const name = keyOf(source.property, source.computed)
        return name === ""
          ? node("Index", line, { object: lower(source.object), index: lower(source.property) })
          : node("Member", lineOf(source.property), {
            object: lower(source.object),
            name,
            optional: source.optional === true
          })
      }
      case "CallExpression":
      case "OptionalCallExpression":
      case "NewExpression": {
        const [first] = source.arguments
        const loads = source.callee.type === "Import" ||
          (source.callee.type === "Identifier" && source.callee.name === "require")
        if (loads && first?.type === "StringLiteral") return node("Import", line, { module: first.value })
        const [callee, args] = [lower(source.callee), source.arguments.map(lower)]
        // `f.call(this, x)` and `f.apply(this, xs)` are calls of `f`.
        const isBorrowed = callee.kind === "Member" && /^(?:call|apply)$/.test(callee.name) &&
          (first?.type === "ThisExpression" || args[0]?.kind === "Literal" && args[0].value === null)
        return isBorrowed
          ? node("Call", line, {
            callee: callee.object,
            args: args.slice(1).map((value) => callee.name === "apply" ? node("Spread", line, { value }) : value)
          })
          : node("Call", line, { callee, args, lastLine: source.loc?.end.line })
      }
      case "ObjectExpression":
        return node("Record", line, {
          keys: source.properties.map((entry) =>
            entry.type === "SpreadElement" ? undefined : keyOf(entry.key, entry.computed)
          ),
          values: source.properties.map((entry) =>
            entry.type === "ObjectMethod"
              ? this.callable(entry, keyOf(entry.key, entry.computed))
              : entry.type === "SpreadElement"
              ? lower(entry.argument)
              : this.named(entry.value, keyOf(entry.key, entry.computed))
          )
        })
      case "ArrayExpression":
        return node("List", line, { items: source.elements.flatMap((item) => maybe(item) ?? []) })
      case "SpreadElement":
        return node("Spread", line, { value: lower(source.argument) })
      case "BinaryExpression":
      case "LogicalExpression":
        return node("Binary", line, {
          op: source.operator.replace(/^([=!])==$/, "$1=").replace("??", "||"),
          left: lower(source.left),
          right: lower(source.right)
        })
      case "UnaryExpression":
        return source.operator === "!"
          ? node("Not", line, { value: lower(source.argument) })
          : source.operator === "void"
          ? block([lower(source.argument)])
          : node("Other", line, { items: [lower(source.argument)] })
      case "UpdateExpression":
        return this.update(source.argument, source.operator[0]!, node("Literal", line, { value: 1 }))
      case "AwaitExpression":
      case "YieldExpression":
        return node("Await", line, { value: maybe(source.argument) ?? block([]) })
      case "ConditionalExpression":
      case "IfStatement":
        return node("If", line, {
          test: lower(source.test),
          yes: lower(source.consequent),
          no: maybe(source.alternate)
        })
      case "SwitchStatement":
        return this.switch(source)
      case "FunctionExpression":
      case "ArrowFunctionExpression":
        return this.callable(source, "")
      case "FunctionDeclaration":
        return this.declare(source.id?.name ?? "default", this.callable(source, source.id?.name ?? "default"))
      case "ClassExpression":
        return this.class(source)
      case "ClassDeclaration":
        return this.declare(source.id?.name ?? "default", this.class(source))
      case "VariableDeclaration":
        return block(
          source.declarations.map(({ id, init }) =>
            init
              ? this.bind(
                id,
                this.named(init, id.type === "Identifier" ? id.name : ""),
                true,
                init.type === "TSAsExpression" ? lowerType(init.typeAnnotation) : undefined
              )
              : this.bind(id, node("Literal", line, { value: null }), true)
          )
        )
      case "AssignmentExpression":
        return this.assignment(source)
      case "ImportDeclaration":
        return block(
          source.specifiers.map((specifier) => {
            const name = specifier.type === "ImportSpecifier"
              ? keyOf(specifier.imported, false)
              : specifier.type === "ImportDefaultSpecifier"
              ? "default"
              : undefined
            return this.declare(specifier.local.name, node("Import", line, { module: source.source.value, name }))
          }).concat(
            source.specifiers.length === 0
              ? this.declare("", node("Import", line, { module: source.source.value }))
              : []
          )
        )
      case "ExportAllDeclaration":
        return this.declare("*", node("Import", line, { module: source.source.value }))
      case "ExportNamedDeclaration":
        return block([
          maybe(source.declaration),
          ...source.specifiers.map((specifier) => {
            const [name, local] = [
              keyOf(specifier.exported, false),
              specifier.type === "ExportSpecifier" ? keyOf(specifier.local, false) : undefined
            ]
            if (source.source) {
              return this.declare(name, node("Import", line, { module: source.source.value, name: local }))
            }
            return name === local ? undefined : this.declare(name, node("Name", line, { name: local! }))
          })
        ])
      case "ExportDefaultDeclaration": {
        const { declaration } = source
        const name = "id" in declaration && declaration.type.endsWith("Declaration")
          ? (declaration.id as B.Identifier | null)?.name ?? "default"
          : undefined
        if (name === undefined) return this.declare("default", lower(declaration))
        return block([
          lower(declaration),
          name === "default" ? undefined : this.declare("default", node("Name", line, { name }))
        ])
      }
      case "WhileStatement":
      case "DoWhileStatement":
        return node("Loop", line, { test: lower(source.test), body: lower(source.body) })
      case "ForStatement":
        return block([
          maybe(source.init),
          node("Loop", line, { test: maybe(source.test), body: block([lower(source.body), maybe(source.update)]) })
        ])
      case "ForOfStatement":
      case "ForInStatement": {
        const over = lower(source.right)
        const target = source.left.type === "VariableDeclaration" ? source.left.declarations[0]!.id : source.left
        return node("Loop", line, {
          over,
          body: block([this.bind(target, node("Item", line, { of: over }), true), lower(source.body)])
        })
      }
      case "TryStatement": {
        const { finalizer, handler } = source
        const caught = handler?.param ? this.bind(handler.param, node("Caught", lineOf(handler), {}), true) : undefined
        const handlers = handler
          ? [node("Handler", lineOf(handler), { types: [], body: block([caught, lower(handler.body)]) })]
          : []
        return node("Try", line, { body: lower(source.block), handlers, after: block([maybe(finalizer)]) })
      }
      case "ReturnStatement":
      case "ThrowStatement":
        return node("Exit", line, {
          how: source.type === "ReturnStatement" ? "return" : "throw",
          value: maybe(source.argument)
        })
      case "BreakStatement":
      case "ContinueStatement":
        return node("Exit", line, { how: source.type === "BreakStatement" ? "break" : "continue" })
      case "Program":
        this.values = valueNames(source.body)
        return block(source.body.map(lower))
      case "BlockStatement":
      case "StaticBlock":
        return block(source.body.map(lower))
      case "TSInterfaceDeclaration":
      case "TSTypeAliasDeclaration": {
        const type = this.values.has(source.id.name) ? undefined : lowerTypeDeclaration(source)
        return type ? this.declare(source.id.name, type) : block([])
      }
      case "TSEnumDeclaration":
        return this.declare(
          source.id.name,
          node("Record", line, {
            keys: source.members.map(({ id }) => keyOf(id, false)),
            values: source.members.map(({ initializer }, value) =>
              maybe(initializer) ?? node("Literal", line, { value })
            )
          })
        )
      case "TSImportEqualsDeclaration":
        return source.moduleReference.type === "TSExternalModuleReference"
          ? this.declare(source.id.name, node("Import", line, { module: source.moduleReference.expression.value }))
          : block([])
      case "TSExportAssignment":
        return this.declare("default", lower(source.expression))
      case "SequenceExpression":
        // Compilers write `(0, client.get)(url)`.
        return source.expressions[0]?.type === "NumericLiteral"
          ? lower(source.expressions.at(-1)!)
          : block(source.expressions.map(lower))
      case "ExpressionStatement":
        return block([lower(source.expression)])
      case "TSAsExpression":
      case "TSSatisfiesExpression":
      case "TSNonNullExpression":
      case "TSTypeAssertion":
      case "TSInstantiationExpression":
      case "TypeCastExpression":
        return lower(source.expression)
      default:
        return node("Other", line, {
          items: /^TS(?!Module)/.test(source.type)
            ? []
            : Object.entries(source).flatMap(([key, value]) =>
              skipped.has(key) ? [] : [value].flat().filter(isNode).map(lower)
            )
        })
    }
  }

  private named(source: B.Node, name: string): Node {
    return source.type === "FunctionExpression" || source.type === "ArrowFunctionExpression"
      ? this.callable(source, name)
      : this.lower(source)
  }

  private declare(name: string, value: Node, type?: Node): Node {
    return node("Assign", value.line, { target: node("Name", value.line, { name }), value, type, declares: true })
  }

  private update(target: B.Node, op: string, right: Node): Node {
    return node("Assign", right.line, {
      target: this.lower(target),
      value: node("Binary", right.line, { op, left: this.lower(target), right })
    })
  }

  private assignment({ left, operator, right }: B.AssignmentExpression): Node {
    if (operator !== "=") return this.update(left, operator.slice(0, -1).replace("??", "||"), this.lower(right))
    const path = (source: B.Node): string =>
      source.type === "MemberExpression"
        ? `${path(source.object)}.${keyOf(source.property, source.computed)}`
        : keyOf(source, false)
    const exported = /^(?:module\.)?exports(?:\.(\w+))?$/.exec(path(left))
    if (exported === null) {
      return this.bind(left, this.named(right, path(left).split(".").at(-1)!), false)
    }
    const name = exported[1] ?? "default"
    return right.type === "Identifier" && right.name === name
      ? node("Block", lineOf(left), { items: [] })
      : this.declare(name, this.named(right, name))
  }

  private decorators(source: B.Node): Array<Node> {
    return "decorators" in source ? source.decorators?.map(({ expression }) => this.lower(expression)) ?? [] : []
  }

  /** `@Inject(token)` stands for the value that is provided under the token. */
  private injected(source: B.Node): Node | undefined {
    return this.decorators(source).find((decorator) => /^inject$/i.test(nameOf(decorator)))
  }

  private switch({ cases, discriminant }: B.SwitchStatement): Node {
    const name = `$${this.temporaries++}`
    const choices: Array<Of<"If">> = []
    let otherwise: Node | undefined
    let tests: Array<Node> = []
    for (const branch of cases) {
      const line = lineOf(branch)
      if (branch.test) {
        tests.push(
          node("Binary", line, { op: "==", left: node("Name", line, { name }), right: this.lower(branch.test) })
        )
      }
      if (branch.consequent.length === 0 && tests.length < maxChainedCases) continue
      const yes = node("Block", line, { items: withoutBreak(branch.consequent).map(this.lower) })
      if (!branch.test || tests.length === 0) otherwise = yes
      else {
        choices.push(
          node("If", line, {
            test: tests.reduce((left, right) => node("Binary", line, { op: "||", left, right })),
            yes
          })
        )
      }
      tests = []
    }
    const rest = choices.length > maxChainedCases
      ? [...choices, otherwise]
      : [choices.reduceRight<Node | undefined>((no, choice) => ({ ...choice, no }), otherwise)]
    return node("Block", lineOf(discriminant), {
      items: [this.declare(name, this.lower(discriminant)), ...rest.filter((item) => item !== undefined)]
    })
  }

  /** A pattern becomes one assignment for each of its names. */
  private bind(target: B.Node, value: Node, declares: boolean, cast?: Node): Node {
    const line = lineOf(target)
    if (target.type === "AssignmentPattern") {
      return this.bind(
        target.left,
        node("Binary", line, { op: "||", left: value, right: this.lower(target.right) }),
        declares
      )
    }
    if (target.type === "RestElement") return this.bind(target.argument, value, declares)
    if (target.type !== "ObjectPattern" && target.type !== "ArrayPattern") {
      return node("Assign", line, {
        target: this.lower(target),
        value,
        declares,
        type: (target.type === "Identifier" ? lowerType(target.typeAnnotation) : undefined) ?? cast
      })
    }
    const name = value.kind === "Name" ? value.name : `$${this.temporaries++}`
    const whole = (): Node => node("Name", line, { name })
    const parts = target.type === "ObjectPattern"
      ? target.properties.map((entry) =>
        entry.type === "RestElement"
          ? this.bind(entry, whole(), declares)
          : this.bind(
            entry.value,
            node("Member", line, { object: whole(), name: keyOf(entry.key, entry.computed) }),
            declares
          )
      )
      : target.elements.flatMap((item, index) =>
        item
          ? this.bind(
            item,
            node("Index", line, { object: whole(), index: node("Literal", line, { value: index }) }),
            declares
          )
          : []
      )
    return node("Block", line, { items: value.kind === "Name" ? parts : [this.declare(name, value), ...parts] })
  }

  private callable(source: B.Function, name: string): Of<"Function"> {
    const line = lineOf(source)
    const prologue: Array<Node> = []
    const params = source.params.map((written): Param => {
      const plain = written.type === "TSParameterProperty" ? written.parameter : written
      const target = plain.type === "AssignmentPattern"
        ? plain.left
        : plain.type === "RestElement"
        ? plain.argument
        : plain
      const own = target.type === "Identifier" ? target.name : `$${this.temporaries++}`
      const self = (): Node => node("Name", line, { name: own })
      if (target.type !== "Identifier") prologue.push(this.bind(target, self(), true))
      if (written !== plain) {
        prologue.push(
          node("Assign", line, {
            target: node("Member", line, { object: node("Name", line, { name: "this" }), name: own }),
            value: self()
          })
        )
      }
      return {
        name: own,
        initial: plain.type === "AssignmentPattern"
          ? this.lower(plain.right)
          : this.injected(written) ?? (written === plain ? undefined : this.injected(plain)),
        type: "typeAnnotation" in target ? lowerType(target.typeAnnotation) : undefined,
        rest: plain.type === "RestElement" ? "positional" : undefined
      }
    })
    const body = source.body.type === "BlockStatement"
      ? this.lower(source.body)
      : node("Exit", lineOf(source.body), { how: "return", value: this.lower(source.body) })
    return node("Function", line, {
      name,
      params,
      body: node("Block", line, { items: [...prologue, body] }),
      decorators: this.decorators(source),
      async: source.async === true,
      returns: lowerType(source.returnType)
    })
  }

  private class(source: B.Class): Node {
    const line = lineOf(source)
    const items = source.body.body.flatMap((member) => {
      if (member.type === "StaticBlock") return this.lower(member)
      if (!("key" in member)) return []
      const name = keyOf(member.key, "computed" in member && member.computed === true)
      if (member.type === "ClassMethod" || member.type === "ClassPrivateMethod") {
        const method = this.callable(member, name)
        if (member.kind === "get") method.decorators.push(node("Name", method.line, { name: "property" }))
        return this.declare(name, method)
      }
      if (member.type === "TSDeclareMethod") return []
      const value = member.value ? this.named(member.value, name) : this.injected(member)
      if (value?.kind === "Function") value.decorators.push(...this.decorators(member))
      const field = this.declare(
        name,
        value ?? node("Literal", lineOf(member), { value: null }),
        lowerType(member.typeAnnotation)
      )
      return value?.kind === "Function" ? field : [node("Other", line, { items: this.decorators(member) }), field]
    })
    return node("Class", line, {
      name: source.id?.name ?? "default",
      bases: [
        ...source.superClass ? [this.lower(source.superClass)] : [],
        ...source.implements?.flatMap((type) => lowerType(type) ?? []) ?? []
      ],
      decorators: this.decorators(source),
      body: node("Block", line, { items })
    })
  }
}

/** Each set of plugins that a file may need, the likeliest first. */
const dialectsOf = (extension: string): Array<Array<ParserPlugin>> => {
  const typed: Array<Array<ParserPlugin>> = /^[cm]?ts$/.test(extension)
    ? [["typescript"]]
    : extension === "tsx"
    ? [["typescript", "jsx"]]
    : [["jsx"], ["jsx", ["flow", { all: true }]]]
  return (["decorators-legacy", "decorators"] as const).flatMap((decorators) =>
    typed.map((
      plugins
    ): Array<ParserPlugin> => [
      ...plugins,
      decorators,
      "decoratorAutoAccessors",
      "exportDefaultFrom",
      "deferredImportEvaluation",
      "deprecatedImportAssert"
    ])
  )
}

/** Throws, naming the line, for a file that does not parse. */
export const lowerJavaScript = (text: string, extension: string): Node => {
  const errors: Array<unknown> = []
  for (const plugins of dialectsOf(extension)) {
    try {
      const { program } = parse(text, {
        sourceType: "unambiguous",
        plugins,
        errorRecovery: true,
        attachComment: false,
        allowReturnOutsideFunction: true,
        allowAwaitOutsideFunction: true
      })
      return new Lowering().lower(program)
    } catch (error) {
      errors.push(error)
    }
  }
  throw errors[0]
}
