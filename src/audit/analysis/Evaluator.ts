/** What an expression may evaluate to, found by following names, imports, fields, arguments and returns. */
import { enclosing, find, moduleOf, nameOf, type Node, type Of } from "../syntax/tree.js"
import type { Binding, Program } from "./Program.js"

/** The call that each function is being looked at through. Without one, a parameter is what any caller passes. */
export type CallContext = ReadonlyMap<Of<"Function">, Of<"Call">>

export const anyCaller: CallContext = new Map()

export interface Construction {
  readonly call: Of<"Call">
  readonly context: CallContext
}

export type Value =
  /** A text has `{name}` where a part of it is not known. */
  | { readonly kind: "Const"; readonly value: string | number | boolean | null }
  /** Something of a library, such as `axios.create().get`, and the calls that made it. */
  | { readonly kind: "External"; readonly path: string; readonly constructions: ReadonlyArray<Construction> }
  | {
    readonly kind: "Definition"
    readonly node: Of<"Function" | "Class" | "Record" | "List" | "Module">
    readonly context: CallContext
  }
  | { readonly kind: "Instance"; readonly of: Of<"Class"> }
  | { readonly kind: "Unknown" }

export type Values = ReadonlyArray<Value>

const unknown: Values = [{ kind: "Unknown" }]
const constant = (value: string | number | boolean | null): Values => [{ kind: "Const", value }]
const external = (path: string, constructions: ReadonlyArray<Construction> = []): Values =>
  path.length > 200 ? unknown : [{ kind: "External", path, constructions }]
const definition = (node: Extract<Value, { kind: "Definition" }>["node"], context: CallContext = anyCaller): Values => [
  {
    kind: "Definition",
    node,
    context
  }
]

const maxValues = 24
const maxDepth = 40

/** Steps for one question. Past them the answer is unknown. */
const stepsPerQuery = 1500

const arithmetic: Readonly<Record<string, (a: number, b: number) => number>> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "**": (a, b) => a ** b
}

export const isMethod = (self: Of<"Function">): boolean =>
  self.parent?.kind === "Assign" && enclosing(self, "Function", "Class")?.kind === "Class"

/** Python's `self` is a parameter that no caller passes. */
export const explicitParams = (self: Of<"Function">): Of<"Function">["params"] =>
  isMethod(self) && /^(?:self|cls)$/.test(self.params[0]?.name ?? "") ? self.params.slice(1) : self.params

export const returnsOf = (self: Of<"Function">): Array<Node> =>
  find(self, "Exit").flatMap(({ how, value }) => how === "return" ? value ?? [] : [])

export class Evaluator {
  /** Who calls each function directly. The call graph fills it in. */
  callers: (self: Of<"Function">) => ReadonlyArray<Of<"Call">> = () => []
  private readonly program: Program
  private readonly known = new Map<Node, Values>()
  private readonly returns = new Map<Node, Array<Node>>()
  private readonly ancestries = new Map<Node, Values>()
  private readonly open = new Set<Node>()
  private stepsLeft = 0

  constructor(program: Program) {
    this.program = program
  }

  forget(): void {
    this.known.clear()
  }

  of(self: Node, context: CallContext = anyCaller): Values {
    if (this.open.size === 0) this.stepsLeft = stepsPerQuery
    const known = context.size === 0 ? this.known.get(self) : undefined
    if (known !== undefined) return known
    if (this.open.has(self)) return []
    if (this.stepsLeft-- <= 0 || this.open.size > maxDepth) return unknown
    this.open.add(self)
    const all = this.compute(self, context)
    this.open.delete(self)
    const distinct = all.length < 2 ? all : [...new Map(all.map((value) => [identity(value), value])).values()]
    const values = distinct.length > maxValues ? [...distinct.slice(0, maxValues), ...unknown] : distinct
    if (context.size === 0 && (this.stepsLeft > 0 || this.open.size === 0)) this.known.set(self, values)
    return values
  }

  /** The library paths that an expression may be. */
  paths(self: Node, context: CallContext = anyCaller): Array<string> {
    return this.of(self, context).flatMap((value) => value.kind === "External" ? value.path : [])
  }

  functions(self: Node): Array<Of<"Function">> {
    return this.of(self).flatMap((value) =>
      value.kind === "Definition" && value.node.kind === "Function" ? value.node : []
    )
  }

  texts(self: Node | undefined, context: CallContext = anyCaller): Array<string> {
    return self === undefined
      ? []
      : this.of(self, context).flatMap((value) =>
        value.kind === "Const" && typeof value.value === "string" ? value.value : []
      )
  }

  /** The largest number that it may be. */
  number(self: Node | undefined, context: CallContext = anyCaller): number | undefined {
    return largest(self === undefined ? [] : this.of(self, context))
  }

  /** A class, and then its bases, depth first. */
  ancestry(self: Of<"Class">): Values {
    const known = this.ancestries.get(self)
    if (known !== undefined) return known
    this.ancestries.set(self, definition(self))
    const bases = self.bases.flatMap((base) => this.of(base)).flatMap((base) =>
      base.kind === "Definition" && base.node.kind === "Class" ? this.ancestry(base.node) : [base]
    )
    this.ancestries.set(self, [
      ...new Map([...definition(self), ...bases].map((value) => [identity(value), value])).values()
    ])
    return this.ancestries.get(self)!
  }

  /** Empty when a record is known not to have the key. */
  member(owner: Value, name: string, seen: ReadonlyArray<Node> = []): Values {
    if (owner.kind === "External") {
      return name === "default" ? [owner] : external(`${owner.path}.${name}`, owner.constructions)
    }
    if (owner.kind === "Const") return []
    if (owner.kind === "Unknown") return unknown
    const self = owner.kind === "Instance" ? owner.of : owner.node
    const context = owner.kind === "Definition" ? owner.context : anyCaller
    if (self.kind === "Class") return this.inherited(this.ancestry(self), name)
    if (self.kind === "Module") return this.exported(self, name, new Set())
    if (self.kind !== "Record") return unknown
    if (seen.includes(self) || seen.length > 6) return []
    const found: Array<Value> = []
    for (let index = self.keys.length - 1; index >= 0; index--) {
      if (self.keys[index] === name) return [...found, ...this.of(self.values[index]!, context)]
      if (self.keys[index] === undefined) {
        found.push(
          ...this.of(self.values[index]!, context).flatMap((spread) =>
            spread.kind === "External" ? unknown : this.member(spread, name, [...seen, self])
          )
        )
      }
    }
    return found
  }

  private inherited(ancestry: Values, name: string): Values {
    for (const base of ancestry) {
      const assigns = base.kind === "Definition" && base.node.kind === "Class"
        ? this.program.field(base.node, name)
        : []
      if (assigns.length === 0) continue
      return assigns.flatMap((assign) => this.assigned(assign, anyCaller)).flatMap((value) =>
        value.kind === "Definition" && value.node.kind === "Function" &&
          value.node.decorators.some((decorator) => nameOf(decorator).endsWith("property"))
          ? this.result(value.node, anyCaller)
          : [value]
      )
    }
    const foreign = ancestry.flatMap((base) => base.kind === "External" ? external(`${base.path}().${name}`) : [])
    return foreign.length > 0 ? foreign : unknown
  }

  private exported(module: Of<"Module">, name: string, seen: Set<Node>): Values {
    const own = (key: string): Values =>
      this.program.own(module, key)?.assigns.flatMap((assign) => this.assigned(assign, anyCaller)) ?? []
    const direct = own(name)
    if (direct.length > 0 || seen.has(module)) return direct
    seen.add(module)
    if (name === "default") return definition(module)
    const child = module.file.endsWith("__init__.py") ? this.program.module(module, `.${name}`) : undefined
    if (child !== undefined) return definition(child)
    return [...own("*"), ...own("default")].flatMap((other) =>
      other.kind !== "Definition"
        ? []
        : other.node.kind === "Module"
        ? this.exported(other.node, name, seen)
        : this.member(other, name)
    )
  }

  private imported({ module, name }: Of<"Import">, from: Of<"Module">): Values {
    const own = this.program.module(from, module)
    const child = from.language === "python" && name !== undefined
      ? this.program.module(from, `${module}${module.endsWith(".") ? "" : "."}${name}`)
      : undefined
    if (own === undefined && child === undefined) {
      return external([module.replace(/^node:/, ""), name === "default" ? "" : name].filter(Boolean).join("."))
    }
    const found = own === undefined
      ? []
      : name === undefined
      ? [...definition(own), ...this.program.own(own, "default")?.assigns.flatMap(({ value }) => this.of(value)) ?? []]
      : this.exported(own, name, new Set())
    return found.length > 0 ? found : child ? definition(child) : unknown
  }

  private instances(type: Node | undefined): Values {
    if (type?.kind === "Index") {
      return /^(?:Optional|Annotated)$/.test(nameOf(type.object)) ? this.instances(type.index) : []
    }
    if (type?.kind === "Binary") return [...this.instances(type.left), ...this.instances(type.right)]
    return type === undefined ?
      [] :
      this.of(type).flatMap((value): Values =>
        value.kind === "External"
          ? /^(?:typing|[a-z]+$|[A-Z]\w*$)/.test(value.path) && !/^(?:openai|Response)$/.test(value.path)
            ? []
            : external(`${value.path}()`)
          : value.kind === "Definition" && value.node.kind === "Class"
          ? [{ kind: "Instance", of: value.node }]
          : []
      )
  }

  /** A declared type stands in when the value itself says nothing. */
  private typed(values: Values, type: Node | undefined): Values {
    const fromType = values.every(({ kind }) => kind === "Unknown" || kind === "Const") ? this.instances(type) : []
    return fromType.length > 0 ? fromType : values
  }

  private assigned({ type, value }: Of<"Assign">, context: CallContext): Values {
    return this.typed(this.of(value, context), type)
  }

  private parameter({ param, scope }: Binding, context: CallContext): Values {
    if (param === undefined || scope.kind !== "Function") return []
    const index = explicitParams(scope).indexOf(param)
    if (index === -1) return [{ kind: "Instance", of: enclosing(scope, "Class")! }]
    const calls = context.has(scope) ? [context.get(scope)!] : this.callers(scope).slice(0, maxValues)
    const initial = param.initial === undefined ? [] : this.of(param.initial)
    const passed = calls.flatMap(({ args, named }): Values => {
      if (param.rest !== undefined) return param.rest === "named" && named ? definition(named, context) : unknown
      if (args.slice(0, index + 1).some(({ kind }) => kind === "Spread")) return unknown
      const given = args[index]
        ? this.of(args[index], context)
        : named
        ? this.member(definition(named, context)[0]!, param.name)
        : []
      return given.length > 0 ? given : initial.length > 0 ? initial : constant(null)
    })
    return this.typed(calls.length > 0 ? passed : [...initial, ...unknown], param.type)
  }

  private name(self: Of<"Name">, context: CallContext): Values {
    const binding = this.program.binding(self)
    if (binding === undefined) {
      const owner = enclosing(self, "Class")
      if (self.name === "this") {
        return owner ? [{ kind: "Instance", of: owner }] : definition(enclosing(self, "Record") ?? moduleOf(self))
      }
      const starred = this.program.own(moduleOf(self), "*") ? this.exported(moduleOf(self), self.name, new Set()) : []
      return starred.length > 0 ? starred : external(self.name)
    }
    const { assigns, param } = this.program.reaching(self, binding)
    return [
      ...param ? this.parameter(binding, context) : [],
      ...assigns.slice(-maxValues).flatMap((assign) => this.assigned(assign, context))
    ]
  }

  private result(self: Of<"Function">, context: CallContext): Values {
    const returns = this.returns.get(self) ?? this.returns.set(self, returnsOf(self)).get(self)!
    return returns.length === 0 ? unknown : returns.slice(-8).flatMap((value) => this.of(value, context))
  }

  private call(self: Of<"Call">, context: CallContext): Values {
    const { args, callee } = self
    const name = nameOf(callee)
    const [first, second] = args
    if (name === "cast" && second) return this.typed(this.of(second, context), first)
    if (/^(?:partial|promisify|freeze|URL|String|str|int|float|Number|parseInt)$/.test(name) && first) {
      return this.of(first, context)
    }
    if (/^(?:getenv|get)$/.test(name) && second && /environ|getenv/.test(this.paths(callee).join())) {
      return this.of(second, context)
    }
    if (callee.kind === "Member" && /^(?:bind|trim|strip|rstrip|format|toString|slice|filter|copy)$/.test(name)) {
      const own = this.of(callee.object, context).filter((value) =>
        value.kind === "Const" ||
        (value.kind === "Definition" && value.node.kind !== "Class" && value.node.kind !== "Module") ||
        (name === "bind" && value.kind === "External")
      )
      if (own.length > 0) return own
    }
    return this.of(callee, context).flatMap((value): Values => {
      if (value.kind === "External") {
        return external(`${value.path}()`, [...value.constructions, { call: self, context }])
      }
      if (value.kind !== "Definition") return value.kind === "Const" ? [] : unknown
      if (value.node.kind === "Class") return [{ kind: "Instance", of: value.node }]
      return value.node.kind === "Function"
        ? this.result(value.node, new Map([...value.context, ...context, [value.node, self]]))
        : []
    })
  }

  private elements(owner: Value, index: number | undefined, depth: number = 0): Values {
    if (owner.kind !== "Definition" || (owner.node.kind !== "List" && owner.node.kind !== "Record")) {
      return owner.kind === "External" ? external(`${owner.path}[]`, owner.constructions) : unknown
    }
    const items = owner.node.kind === "List" ? owner.node.items : owner.node.values
    return (index !== undefined && items[index] ? [items[index]] : items.slice(0, maxValues)).flatMap((item) =>
      item.kind === "Spread"
        ? this.of(item.value, owner.context).flatMap((inner) =>
          depth > 2 ? [] : this.elements(inner, undefined, depth + 1)
        )
        : this.of(item, owner.context)
    )
  }

  private joined(parts: ReadonlyArray<Node>, context: CallContext): Values {
    return parts.reduce<ReadonlyArray<string>>((texts, part) => {
      const known = this.of(part, context).flatMap((value) =>
        value.kind === "Const" && value.value !== null ? String(value.value) : []
      )
      return texts.flatMap((text) =>
        (known.length > 0 ? known : [`{${nameOf(part)}}`]).map((piece) => (text + piece).slice(0, 500))
      ).slice(0, 8)
    }, [""]).flatMap(constant)
  }

  private compute(self: Node, context: CallContext): Values {
    switch (self.kind) {
      case "Literal":
        return constant(self.value)
      case "Name":
        return this.name(self, context)
      case "Import":
        return this.imported(self, moduleOf(self))
      case "Function":
      case "Class":
      case "Record":
      case "List":
        return definition(self, context)
      case "Template":
        return this.joined(self.parts, context)
      case "Member": {
        const owner = nameOf(self.object) === "super" ? enclosing(self, "Class") : undefined
        return owner
          ? this.inherited(this.ancestry(owner).slice(1), self.name)
          : this.of(self.object, context).flatMap((value) => this.member(value, self.name))
      }
      case "Index":
        return this.of(self.object, context).flatMap((value) =>
          this.elements(value, self.index.kind === "Literal" ? Number(self.index.value) : undefined)
        )
      case "Item":
        return this.of(self.of, context).flatMap((value) => this.elements(value, undefined))
      case "Call":
        return this.call(self, context)
      case "Await":
      case "Assign":
        return this.of(self.value, context)
      case "If":
        return [...this.of(self.yes, context), ...self.no ? this.of(self.no, context) : []]
      case "Binary": {
        if (self.op === "||") {
          return [
            ...this.of(self.left, context).filter((value) => value.kind !== "Const" || value.value !== null),
            ...this.of(self.right, context)
          ]
        }
        if (self.op === "&&") return this.of(self.right, context)
        const operate = arithmetic[self.op]
        if (operate === undefined) return unknown
        const [left, right] = [this.number(self.left, context), this.number(self.right, context)]
        if (left !== undefined && right !== undefined) return constant(operate(left, right))
        return self.op === "+" && [self.left, self.right].some((side) => this.texts(side, context).length > 0)
          ? this.joined([self.left, self.right], context)
          : unknown
      }
      default:
        return unknown
    }
  }
}

const identity = (value: Value): unknown =>
  value.kind === "Const"
    ? `${typeof value.value} ${value.value}`
    : value.kind === "External"
    ? `${value.path} ${value.constructions.map(({ call }) => call.order)}`
    : value.kind === "Definition"
    ? value.node
    : value.kind === "Instance"
    ? value.of.body
    : "?"

export const largest = (values: Values): number | undefined => {
  const numbers = values.flatMap((value) =>
    value.kind === "Const" && value.value !== null && value.value !== "" && typeof value.value !== "boolean" &&
      Number.isFinite(Number(value.value))
      ? Number(value.value)
      : []
  )
  return numbers.length > 0 ? Math.max(...numbers) : undefined
}
