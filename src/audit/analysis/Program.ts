/** The modules of a project, with their scopes and what each name is bound to. */
import { posix } from "node:path"
import { contains, enclosing, type Kind, link, type Node, type Of, type Param, type Scope } from "../syntax/tree.js"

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

const withoutExtension = (file: string): string =>
  file.replace(/\.(?:[cm]?[jt]sx?|py)$/, "").replace(/\/(?:index|__init__)$/, "")

export class Program {
  readonly modules: ReadonlyArray<Of<"Module">>
  private readonly byKind = new Map<Kind, Array<Node>>()
  private readonly scopes = new Map<Scope, Map<string, Binding>>()
  private readonly fields = new Map<Of<"Class">, Map<string, Array<Of<"Assign">>>>()
  private readonly byPath = new Map<string, Of<"Module">>()
  private readonly byLastName = new Map<string, Array<Of<"Module">>>()

  constructor(modules: ReadonlyArray<Of<"Module">>) {
    this.modules = modules
    for (const module of modules) {
      const path = withoutExtension(module.file)
      this.byPath.set(`${module.language} ${path}`, module)
      push(this.byLastName, posix.basename(path), module)
      for (const self of link(module)) push(this.byKind, self.kind, self)
    }
    for (const scope of this.all("Function")) for (const param of scope.params) this.declare(scope, param.name, param)
    for (const { declares, target } of this.all("Assign")) {
      if (declares && target.kind === "Name") this.declare(scopeOf(target)!, target.name)
    }
    for (const assign of this.all("Assign")) this.record(assign)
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
    { assigns, scope }: Binding
  ): { readonly assigns: ReadonlyArray<Of<"Assign">>; readonly param: boolean } {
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
    const at = (path: string): Of<"Module"> | undefined =>
      this.byPath.get(`${from.language} ${withoutExtension(posix.normalize(path).replace(/\/$/, ""))}`)
    const folder = posix.dirname(from.file)
    if (from.language === "javascript") {
      if (specifier.startsWith(".")) return at(posix.join(folder, specifier))
      return /^(?:[@~#]\/|src\/)/.test(specifier)
        ? this.endingIn(from, withoutExtension(specifier.replace(/^[@~#]\//, "")))
        : undefined
    }
    const dots = /^\.*/.exec(specifier)![0].length
    const path = specifier.slice(dots).replaceAll(".", "/")
    if (dots > 0) return at(posix.join(folder, "../".repeat(dots - 1), path))
    // A package's own `requests.py` does not hide the library from its siblings.
    return this.endingIn(
      from,
      path,
      (root) => !this.byLastName.get(posix.basename(root))?.some(({ file }) => file === `${root}/__init__.py`)
    )
  }

  private endingIn(
    from: Of<"Module">,
    path: string,
    isRoot: (folder: string) => boolean = () => true
  ): Of<"Module"> | undefined {
    const shared = ({ file }: Of<"Module">): number =>
      [...file].findIndex((char, index) => char !== from.file[index]) >>> 0
    return this.byLastName.get(posix.basename(path))
      ?.filter((module) => {
        const own = `/${withoutExtension(module.file)}`
        const root = own.slice(1, -path.length - 1)
        return module !== from && module.language === from.language && own.endsWith(`/${path}`) && isRoot(root) &&
          (path.includes("/") || from.language === "javascript" || from.file.startsWith(root))
      })
      .toSorted((a, b) => shared(b) - shared(a))[0]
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
