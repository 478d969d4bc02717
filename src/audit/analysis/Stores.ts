/**
 * The places where code puts a value for other code to take: a field of another object, an entry of a collection,
 * the state of a web framework, or a provider for dependency injection.
 */
import { entryOf, moduleOf, nameOf, type Node, type Of } from "../syntax/tree.js"

export interface Store {
  /** The object that is written to. Undefined for the state that a framework gives to every request. */
  readonly holder: Node | undefined
  readonly value: Node
}

/** Stores beyond this many for one name are not followed. */
const maxStores = 24

/** The names under which frameworks and runtimes share state. */
export const isSharedState = (holder: Node): boolean =>
  /^(?:state|locals|extensions|globalThis|global|window|g|app|current_app|application|ctx|context|c|fastify|server|req|request|bot_data)$/
    .test(nameOf(holder))

const mayBeObject = ({ kind }: Node): boolean => !["Literal", "Template", "Not"].includes(kind)

export class Stores {
  private readonly stores = new Map<string, Array<Store>>()
  private readonly providers = new Map<string, Array<Of<"Record">>>()

  /** The stores to a field of this name, on any object. */
  fields(name: string): ReadonlyArray<Store> {
    return this.stores.get(name) ?? []
  }

  /** What is added to a collection of this name, in the same file. */
  elements(collection: Node): ReadonlyArray<Store> {
    return this.stores.get(this.keyOf(collection)) ?? []
  }

  /** The records such as `{ provide: TOKEN, useFactory }` for a token. */
  providersOf(token: Node): ReadonlyArray<Of<"Record">> {
    return this.providers.get(this.tokenOf(token)) ?? []
  }

  add(self: Node): void {
    if (
      self.kind === "Assign" && self.target.kind === "Member" && !/^(?:this|self)$/.test(nameOf(self.target.object))
    ) {
      this.put(self.target.name, self.target.object, self.value)
    } else if (self.kind === "Assign" && self.target.kind === "Index") {
      const { index, object } = self.target
      this.put(isSharedState(object) && index.kind === "Name" ? index.name : this.keyOf(object), object, self.value)
    } else if (self.kind === "Call" && self.callee.kind === "Member" && self.args.length > 0) {
      const { args: [key, value], callee: { name, object } } = self
      if (/^(?:set|decorate\w*)$/.test(name) && key?.kind === "Literal" && value) {
        this.put(String(key.value), object, value)
      } else if (/^(?:set|setdefault|push|append|add)$/.test(name)) this.put(this.keyOf(object), object, value ?? key!)
    } else if (self.kind === "Await" && self.yields && self.value.kind === "Record") {
      // What a Starlette lifespan yields becomes `request.state`.
      const { keys, values } = self.value
      keys.forEach((key, index) => this.put(key ?? "", undefined, values[index]!))
    } else if (self.kind === "Record" && self.keys.includes("provide")) {
      const token = this.tokenOf(entryOf(self, "provide")!)
      this.providers.set(token, [...this.providers.get(token) ?? [], self].slice(0, maxStores))
    }
  }

  private put(key: string, holder: Node | undefined, value: Node): void {
    const stores = this.stores.get(key) ?? this.stores.set(key, []).get(key)!
    if (mayBeObject(value) && stores.length < maxStores) stores.push({ holder, value })
  }

  private keyOf(collection: Node): string {
    return `${moduleOf(collection).file} ${nameOf(collection)}`
  }

  private tokenOf(token: Node): string {
    return token.kind === "Literal" ? JSON.stringify(token.value) : nameOf(token)
  }
}
