/** One small syntax tree for both languages, so that every analysis is written once. */

export interface Base {
  readonly line: number
  /** Set by `link`. */
  parent?: Node
  /** Position in the module, in the order of evaluation: a node comes after its children. Set by `link`. */
  order?: number
}

export interface Param {
  readonly name: string
  readonly initial?: Node | undefined
  readonly type?: Node | undefined
  /** `*args` and `...args`, or `**kwargs`. */
  readonly rest?: "positional" | "named" | undefined
}

interface Shapes {
  Name: { name: string }
  Literal: { value: string | number | boolean | null }
  Template: { parts: Array<Node> }
  Member: { object: Node; name: string; optional?: boolean }
  Index: { object: Node; index: Node }
  /** `named` holds Python's keyword arguments, and `lastLine` is that of the closing bracket. */
  Call: { callee: Node; args: Array<Node>; named?: Of<"Record"> | undefined; lastLine?: number | undefined }
  /** An entry with no key is a spread, and one with the key "" is computed. */
  Record: { keys: Array<string | undefined>; values: Array<Node> }
  List: { items: Array<Node> }
  Spread: { value: Node }
  Binary: { op: string; left: Node; right: Node }
  Not: { value: Node }
  /** `await`, `yield*` and `yield from`. With `yields`, a plain `yield`, which gives its value to the caller. */
  Await: { value: Node; yields?: boolean }
  /** The statement and the expression. */
  If: { test: Node; yes: Node; no?: Node | undefined }
  Function: {
    name: string
    params: Array<Param>
    body: Node
    decorators: Array<Node>
    async: boolean
    returns?: Node | undefined
  }
  /** A class, or an interface. `bases` holds what it extends and then what it implements. */
  Class: { name: string; bases: Array<Node>; body: Node; decorators: Array<Node> }
  /** Any value of a declared type, such as an element of `Array<Client>`. */
  Typed: { type: Node }
  /** With no name, the module itself. */
  Import: { module: string; name?: string | undefined }
  Assign: { target: Node; value: Node; type?: Node | undefined; declares?: boolean }
  /** An element of what a loop goes over. */
  Item: { of: Node }
  /** The error that a handler caught. */
  Caught: {}
  Loop: { test?: Node | undefined; over?: Node | undefined; body: Node }
  Try: { body: Node; handlers: Array<Of<"Handler">>; after: Node }
  Handler: { types: Array<Node>; body: Node }
  With: { contexts: Array<Node>; body: Node }
  Exit: { how: "return" | "throw" | "break" | "continue"; value?: Node | undefined }
  Block: { items: Array<Node> }
  /** Anything else that has code inside. */
  Other: { items: Array<Node> }
  Module: { file: string; language: "javascript" | "python"; body: Node; lines: ReadonlyArray<string> }
}

export type Kind = keyof Shapes
export type Node = { [K in Kind]: Base & { readonly kind: K } & Readonly<Shapes[K]> }[Kind]
export type Of<K extends Kind> = Extract<Node, { kind: K }>
export type Scope = Of<"Function" | "Class" | "Module">

/** Computes once for each node, or other object. */
export const memoize = <K extends object, A>(compute: (key: K) => A): (key: K) => A => {
  const known = new WeakMap<K, A>()
  return (key) => known.has(key) ? known.get(key)! : known.set(key, compute(key)).get(key)!
}

export const node = <K extends Kind>(kind: K, line: number, shape: Shapes[K]): Of<K> =>
  ({ kind, line, ...shape }) as unknown as Of<K>

export const childrenOf = (self: Node): ReadonlyArray<Node | undefined> => {
  switch (self.kind) {
    case "Template":
      return self.parts
    case "Member":
      return [self.object]
    case "Index":
      return [self.object, self.index]
    case "Call":
      return [self.callee, ...self.args, self.named]
    case "Record":
      return self.values
    case "List":
    case "Block":
    case "Other":
      return self.items
    case "Spread":
    case "Not":
    case "Await":
    case "Exit":
      return [self.value]
    case "Binary":
      return [self.left, self.right]
    case "If":
      return [self.test, self.yes, self.no]
    case "Function":
      return [
        ...self.decorators,
        ...self.params.flatMap(({ initial, type }) => [initial, type]),
        self.returns,
        self.body
      ]
    case "Class":
      return [...self.decorators, ...self.bases, self.body]
    case "Typed":
      return [self.type]
    case "Assign":
      return [self.value, self.type, self.target]
    case "Item":
      return [self.of]
    case "Loop":
      return [self.test, self.body]
    case "Try":
      return [self.body, ...self.handlers, self.after]
    case "Handler":
      return [...self.types, self.body]
    case "With":
      return [...self.contexts, self.body]
    case "Module":
      return [self.body]
    default:
      return []
  }
}

/** Sets each node's parent and order, and returns them all in that order. */
export const link = (root: Of<"Module">): Array<Node> => {
  const all: Array<Node> = []
  const visit = (self: Node): void => {
    for (const child of childrenOf(self)) {
      if (child === undefined) continue
      child.parent = self
      visit(child)
    }
    self.order = all.push(self)
  }
  visit(root)
  return all
}

/** The node and what is inside it. Inner functions count only if `deep`. */
export const within = (root: Node, deep: boolean = false): Array<Node> => {
  const found = [root]
  for (const self of found) {
    if (deep || self === root || self.kind !== "Function") {
      for (const child of childrenOf(self)) if (child) found.push(child)
    }
  }
  return found
}

export const find = <K extends Kind>(root: Node, kind: K, deep: boolean = false): Array<Of<K>> =>
  within(root, deep).filter((self): self is Of<K> => self.kind === kind)

export const enclosing = <K extends Kind>(self: Node, ...kinds: ReadonlyArray<K>): Of<K> | undefined => {
  let { parent } = self
  while (parent !== undefined && !kinds.includes(parent.kind as K)) parent = parent.parent
  return parent as Of<K> | undefined
}

export const moduleOf = (self: Node): Of<"Module"> => self.kind === "Module" ? self : enclosing(self, "Module")!

/** Each ancestor in the same function, the nearest first, with its child that leads here. */
export const ancestors = (self: Node): Array<readonly [parent: Node, child: Node]> => {
  const found: Array<readonly [Node, Node]> = []
  for (let child = self; child.parent !== undefined && child.parent.kind !== "Function"; child = child.parent) {
    found.push([child.parent, child])
  }
  return found
}

export const contains = (outer: Node, inner: Node): boolean => {
  let self: Node | undefined = inner
  while (self !== undefined && self !== outer) self = self.parent
  return self === outer
}

/** The last name in an expression: `c` of `a.b.c` and of `a.b.c()`. */
export const nameOf = (self: Node | undefined): string =>
  self?.kind === "Name" || self?.kind === "Member"
    ? self.name
    : self?.kind === "Call"
    ? nameOf(self.callee)
    : self?.kind === "Await"
    ? nameOf(self.value)
    : ""

/** `a.b.c`, for comparing places. */
export const dotted = (self: Node): string =>
  self.kind === "Name"
    ? self.name
    : self.kind === "Member"
    ? `${dotted(self.object)}.${self.name}`
    : self.kind === "Call"
    ? `${dotted(self.callee)}()`
    : "?"

/** Every name, key and literal inside a node, as one text to search. */
export const wordsOf: (root: Node) => string = memoize((root: Node) =>
  within(root, true).flatMap((self) =>
    self.kind === "Literal"
      ? String(self.value)
      : self.kind === "Record"
      ? self.keys.filter(Boolean)
      : self.kind === "Name" || self.kind === "Member"
      ? self.name
      : []
  ).join(" ")
)

/** The positional and the named arguments of a call. */
export const argumentsOf = ({ args, named }: Of<"Call">): Array<Node> => [...args, ...named?.values ?? []]

/** The value that a record literal gives a key. */
export const entryOf = (record: Node | undefined, key: string): Node | undefined =>
  record?.kind === "Record" ? record.values[record.keys.lastIndexOf(key)] : undefined

/** The call whose callee this node is. */
export const callOf = (callee: Node): Of<"Call"> | undefined =>
  callee.parent?.kind === "Call" && callee.parent.callee === callee ? callee.parent : undefined

/** The function that a node runs in, or its module. */
export const bodyOf = (self: Node): Of<"Function" | "Module"> => enclosing(self, "Function", "Module") ?? moduleOf(self)

export const placeOf = (self: Node): string => `${moduleOf(self).file}:${self.line}`

/** The index of the first of some nodes, which are in order, that comes after a node. */
export const firstAfter = (nodes: ReadonlyArray<Node>, self: Node): number => {
  let [low, high] = [0, nodes.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (nodes[middle]!.order! < self.order!) low = middle + 1
    else high = middle
  }
  return low
}
