/** The modules of a project, with their scopes and what each name is bound to. */
import type { Resolver } from "../source/Resolver.js"
import {
  contains,
  enclosing,
  firstAfter,
  type Kind,
  link,
  type Node,
  type Of,
  type Param,
  type Scope
} from "../syntax/tree.js"
import { Stores } from "./Stores.js"

export interface Binding {
  readonly scope: Scope
  readonly param: Param | undefined
  readonly assigns: Array<Of<"Assign">>
  readonly reads: Array<Of<"Name">>
}

export const push = <K, V>(map: Map<K, Array<V>>, key: K, value: V): void => {
  if (map.get(key)?.push(value) === undefined) map.set(key, [value])
}

const scopeOf = (self: Node): Scope | undefined => enclosing(self, "Function", "Class", "Module")

const maxAssigns = 64

/** The assignments nearest to a read, so that a name that is set thousands of times costs no more than another. */
const nearest = (assigns: ReadonlyArray<Of<"Assign">>, read: Node): ReadonlyArray<Of<"Assign">> => {
  if (assigns.length <= maxAssigns) return assigns
  const next = firstAfter(assigns, read)
  return assigns.slice(Math.max(0, next - maxAssigns), next + 8)
}

export class Program {
  readonly modules: ReadonlyArray<Of<"Module">>
  readonly resolver: Resolver
  readonly stores = new Stores()
  /** Every specifier that is imported anywhere. */
  readonly specifiers = new Set<string>()
  private readonly byKind = new Map<Kind, Array<Node>>()
  private readonly scopes = new Map<Scope, Map<string, Binding>>()
  private readonly fields = new Map<Of<"Class">, Map<string, Array<Of<"Assign">>>>()
  private readonly byFile = new Map<string, Of<"Module">>()

  constructor(modules: ReadonlyArray<Of<"Module">>, resolver: Resolver) {
    this.modules = modules
    this.resolver = resolver
    for (const module of modules) {
      this.byFile.set(module.file, module)
      for (const self of link(module)) push(this.byKind, self.kind, self)
    }
    for (const scope of this.all("Function")) for (const param of scope.params) this.declare(scope, param.name, param)
    for (const { declares, target } of this.all("Assign")) {
      if (declares && target.kind === "Name") this.declare(scopeOf(target)!, target.name)
    }
    for (const assign of this.all("Assign")) this.record(assign)
    for (const kind of ["Assign", "Call", "Await", "Record"] as const) {
      for (const self of this.all(kind)) this.stores.add(self)
    }
    for (const { module } of this.all("Import")) this.specifiers.add(module)
    for (const name of this.all("Name")) {
      if (!(name.parent?.kind === "Assign" && name.parent.target === name)) this.binding(name)?.reads.push(name)
    }
  }

  all<K extends Kind>(kind: K): ReadonlyArray<Of<K>> {
    return (this.byKind.get(kind) ?? []) as Array<Of<K>>
  }

  own(scope: Scope, name: string): Binding | undefined {
    return this.scopes.get(scope)?.get(name)
  }

  /** A class's names are not visible inside its methods. */
  binding(name: Of<"Name">): Binding | undefined {
    const first = scopeOf(name)
    for (let scope = first; scope !== undefined; scope = scopeOf(scope)) {
      const found = scope === first || scope.kind !== "Class" ? this.own(scope, name.name) : undefined
      if (found !== undefined) return found
    }
    return undefined
  }

  /** The assignments that may have set a name where it is read, and whether its parameter may still hold. */
  reaching(
    name: Of<"Name">,
    { assigns: all, scope }: Binding
  ): { readonly assigns: ReadonlyArray<Of<"Assign">>; readonly param: boolean } {
    const assigns = nearest(all, name)
    if (scopeOf(name) !== scope) return { assigns, param: true }
    const earlier = assigns.filter((assign) => assign.order! < name.order! && scopeOf(assign) === scope)
    const certain = earlier.findLastIndex((assign) =>
      contains(enclosing(assign, "If", "Loop", "Handler", "Function", "Module")!, name) && this.sameBranch(assign, name)
    )
    if (certain !== -1) {
      return {
        assigns: [...earlier.slice(certain), ...assigns.filter((assign) => scopeOf(assign) !== scope)],
        param: false
      }
    }
    return { assigns: earlier.length > 0 || this.own(scope, name.name)?.param ? earlier : assigns, param: true }
  }

  /** The assignments to `this.name` or `self.name` in a class. */
  field(owner: Of<"Class">, name: string): ReadonlyArray<Of<"Assign">> {
    return [...this.own(owner, name)?.assigns ?? [], ...this.fields.get(owner)?.get(name) ?? []]
  }

  /** The project's own module that an import names. */
  module(from: Of<"Module">, specifier: string): Of<"Module"> | undefined {
    return this.byFile.get(this.resolver.resolve(from, specifier) ?? "")
  }

  private sameBranch(assign: Node, name: Node): boolean {
    const choice = enclosing(assign, "If", "Loop", "Handler", "Function", "Module")
    return choice?.kind !== "If" || contains(choice.test, assign) ||
      contains(choice.yes, assign) === contains(choice.yes, name)
  }

  private declare(scope: Scope, name: string, param?: Param): void {
    const names = this.scopes.get(scope) ?? this.scopes.set(scope, new Map()).get(scope)!
    if (!names.has(name)) names.set(name, { scope, param, assigns: [], reads: [] })
  }

  private record(assign: Of<"Assign">): void {
    const { target } = assign
    if (target.kind === "Name") this.binding(target)?.assigns.push(assign)
    const owner =
      target.kind === "Member" && target.object.kind === "Name" && /^(?:this|self|cls)$/.test(target.object.name)
        ? enclosing(assign, "Class")
        : undefined
    if (owner !== undefined) {
      push(
        this.fields.get(owner) ?? this.fields.set(owner, new Map()).get(owner)!,
        (target as Of<"Member">).name,
        assign
      )
    }
  }
}
