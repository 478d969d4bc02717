/** What an expression may evaluate to, found by following names, imports, fields, arguments and returns. */
import { dotted, enclosing, memoize, moduleOf, nameOf, type Node, type Of, within } from "../syntax/tree.js"
import { itemsOf, storedIn } from "./containers.js"
import { type Evaluation, maxValues } from "./evaluation.js"
import { exportOf, importOf } from "./imports.js"
import { indexed, intrinsicResult } from "./intrinsics.js"
import { type Binding, type Program, push } from "./Program.js"
import { instancesOf, withType } from "./types.js"
import {
  anyCaller,
  type CallContext,
  constant,
  defined,
  definition,
  distinct,
  external,
  isNull,
  largest,
  textsOf,
  unknown,
  type Value,
  type Values
} from "./values.js"

const maxDepth = 60

/** After this many steps for one query, the answer is unknown. */
const stepsPerQuery = 2000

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

export const returnsOf: (self: Of<"Function">) => Array<Node> = memoize((self: Of<"Function">) =>
  within(self).flatMap((inner) => inner.kind === "Exit" && inner.how === "return" ? inner.value ?? [] : [])
)

/** What a function returns, and what it yields as a context manager or a dependency. */
const resultsOf = memoize((self: Of<"Function">): Array<Node> => [
  ...returnsOf(self).slice(-8),
  ...within(self).flatMap((inner) => inner.kind === "Await" && inner.yields ? inner.value : []).slice(0, 2)
])

export class Evaluator implements Evaluation {
  /** Who calls each function directly. The call graph fills it in. */
  callers: (self: Of<"Function">) => ReadonlyArray<Of<"Call">> = () => []
  readonly program: Program
  private readonly known = new Map<Node, Values>()
  private readonly subclasses = new Map<Node, Array<Of<"Class">>>()
  private readonly ancestries = new Map<Node, Values>()
  private readonly open = new Set<Node>()
  private stepsLeft = 0

  constructor(program: Program) {
    this.program = program
    for (const self of program.all("Class")) {
      for (const base of defined(this.ancestry(self).slice(1), "Class")) push(this.subclasses, base, self)
    }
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
    const all = distinct(this.compute(self, context))
    this.open.delete(self)
    const values = all.length > maxValues ? [...all.slice(0, maxValues), ...unknown] : all
    if (context.size === 0 && (this.stepsLeft > 0 || this.open.size === 0)) this.known.set(self, values)
    return values
  }

  /** The library paths that an expression may be. */
  paths(self: Node, context: CallContext = anyCaller): Array<string> {
    return this.of(self, context).flatMap((value) => value.kind === "External" ? value.path : [])
  }

  functions(self: Node): Array<Of<"Function">> {
    return defined(this.of(self), "Function")
  }

  texts(self: Node | undefined, context: CallContext = anyCaller): Array<string> {
    return self === undefined ? [] : textsOf(this.of(self, context))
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
    this.ancestries.set(self, distinct([...definition(self), ...bases]).slice(0, maxValues))
    return this.ancestries.get(self)!
  }

  /** The `__init__` or the `constructor` of a class. */
  constructorsOf(self: Value): Values {
    return defined([self], "Class").flatMap((owner) =>
      ["__init__", "constructor"].flatMap((name) => this.inherited(this.ancestry(owner), name))
    )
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
    // A task queue runs `task.delay(x)` as `task(x)`.
    if (self.kind === "Function" && name === "delay") return [owner]
    if (self.kind === "Class") return this.virtual(self, name)
    if (self.kind === "Module") return exportOf(this, self, name, new Set())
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

  /** A member that a class leaves open, as an interface or an abstract class does, is what its subclasses make it. */
  private virtual(self: Of<"Class">, name: string): Values {
    const own = this.inherited(this.ancestry(self), name)
    const isOpen = own.every((value) =>
      isNull(value) || value.kind === "Unknown" || (value.kind === "External" && value.constructions.length === 0) ||
      defined([value], "Function").some((method) => resultsOf(method).length === 0)
    )
    const below = isOpen ? this.subclasses.get(self)?.slice(0, 4 * maxValues) ?? [] : []
    return [
      ...below.flatMap((subclass) =>
        this.program.field(subclass, name).length > 0 ? this.inherited(definition(subclass), name) : []
      ),
      ...own
    ]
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

  assigned({ type, value }: Of<"Assign">, context: CallContext): Values {
    return withType(this, this.of(value, context), type)
  }

  private parameter({ param, scope }: Binding, context: CallContext): Values {
    if (param === undefined || scope.kind !== "Function") return []
    const index = explicitParams(scope).indexOf(param)
    const source = index === 0 ? this.effectBefore(scope) : undefined
    if (source !== undefined) return withType(this, this.of(source, context), param.type)
    const receiver = index === 0 && scope.parent?.kind === "Call" ? scope.parent.callee : undefined
    if (receiver?.kind === "Member" && /^(?:then|forEach|map|flatMap)$/.test(receiver.name)) {
      return withType(
        this,
        receiver.name === "then"
          ? this.of(receiver.object, context)
          : itemsOf(this, receiver.object, undefined, context),
        param.type
      )
    }
    if (index === -1) {
      const owner = enclosing(scope, "Class")!
      return param.name === "cls" ? definition(owner) : [{ kind: "Instance", of: owner }]
    }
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
    // The type of a parameter says nothing more when every argument is written out.
    if (calls.length > 0 && passed.every(({ kind }) => kind === "Const" || kind === "Definition")) return passed
    const isInjected = /^(?:Depends|Inject)$/.test(nameOf(param.initial))
    return withType(this, calls.length > 0 ? passed : isInjected ? initial : [...initial, ...unknown], param.type)
  }

  /** The Effect whose result a callback gets, in `Effect.flatMap(effect, callback)` or `effect.pipe(Effect.flatMap(callback))`. */
  private effectBefore(callback: Of<"Function">): Node | undefined {
    const step = callback.parent
    if (step?.kind !== "Call" || !/^Effect\.(?:flatMap|andThen|map|tap)$/.test(dotted(step.callee))) return undefined
    if (step.args.length === 2) return step.args[0]
    const pipe = step.parent
    if (pipe?.kind !== "Call" || nameOf(pipe) !== "pipe") return undefined
    const [source, first] = pipe.callee.kind === "Member" ? [pipe.callee.object, ...pipe.args] : pipe.args
    return first === step ? source : undefined
  }

  private name(self: Of<"Name">, context: CallContext): Values {
    const binding = this.program.binding(self)
    if (binding === undefined) {
      const owner = enclosing(self, "Class")
      if (self.name === "this") {
        return owner ? [{ kind: "Instance", of: owner }] : definition(enclosing(self, "Record") ?? moduleOf(self))
      }
      const starred = this.program.own(moduleOf(self), "*") ? exportOf(this, moduleOf(self), self.name, new Set()) : []
      return starred.length > 0 ? starred : external(self.name)
    }
    const { assigns, param } = this.program.reaching(self, binding)
    return [
      ...param ? this.parameter(binding, context) : [],
      ...assigns.slice(-maxValues).flatMap((assign) => this.assigned(assign, context))
    ]
  }

  result(self: Of<"Function">, context: CallContext): Values {
    const results = resultsOf(self)
    return withType(
      this,
      results.length === 0 ? unknown : results.flatMap((value) => this.of(value, context)),
      self.returns
    )
  }

  private call(self: Of<"Call">, context: CallContext): Values {
    const { args, callee } = self
    const name = nameOf(callee)
    const [first, second] = args
    if (name === "cast" && second) return withType(this, this.of(second, context), first)
    const given = first && intrinsicResult(this, self, name, first, context)
    if (given !== undefined) return given
    if (name === "getattr" && first && second) {
      return this.of(first, context).flatMap((owner) => this.member(owner, this.texts(second, context)[0] ?? "[]"))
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
    // A LangChain pipeline has the methods of its steps.
    if (
      name === "pipe" && callee.kind === "Member" &&
      this.paths(callee, context).some((path) => path.includes("langchain"))
    ) {
      return [callee.object, ...args].flatMap((step) => this.of(step, context))
    }
    const taken = callee.kind === "Member" && /^(?:get|pop|shift|find|values)$/.test(name)
      ? first?.kind === "Literal" && typeof first.value === "string"
        ? storedIn(this, callee.object, first.value, [])
        : itemsOf(this, callee.object, undefined, context).filter((value) =>
          value.kind !== "Unknown" && !(value.kind === "External" && value.path.endsWith("[]"))
        )
      : []
    if (taken.length > 0 && this.functions(callee).length === 0) return taken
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
        return importOf(this, self, moduleOf(self))
      case "Function":
      case "Class":
      case "Record":
      case "List":
        return definition(self, context)
      case "Typed":
        return instancesOf(this, self.type)
      case "Template":
        return this.joined(self.parts, context)
      case "Member": {
        const owner = nameOf(self.object) === "super" ? enclosing(self, "Class") : undefined
        if (owner) return this.inherited(this.ancestry(owner).slice(1), self.name)
        const owners = this.of(self.object, context)
        // A handler's `request` comes from its framework, whether or not a type says so.
        if (
          self.name === "signal" && /^(?:req|request|raw)$/.test(nameOf(self.object)) &&
          owners.every(({ kind }) => kind === "Unknown")
        ) {
          return external("Request().signal")
        }
        return [
          ...storedIn(this, self.object, self.name, owners),
          ...owners.flatMap((value) => this.member(value, self.name))
        ]
      }
      case "Index":
        return indexed(this, self, context)
      case "Item":
        return itemsOf(this, self.of, undefined, context)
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
        // A union of types, or a LangChain pipeline, has the methods of its parts.
        if (self.op === "|") return [...this.of(self.left, context), ...this.of(self.right, context)]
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
