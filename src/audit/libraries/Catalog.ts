/** Finds the library that a call belongs to, among those that the user declared and those built in. */
import { javascript } from "./javascript.js"
import type { Library } from "./Library.js"
import { python } from "./python.js"

export const builtIn: ReadonlyArray<Library> = [...javascript, ...python]

export class Catalog {
  private readonly libraries: ReadonlyArray<Library>

  private readonly known = new Map<string, Library | undefined>()

  constructor(declared: ReadonlyArray<Library>) {
    this.libraries = [...declared, ...builtIn]
  }

  find(language: Library["language"], path: string): Library | undefined {
    const key = `${language} ${path}`
    if (!this.known.has(key)) {
      this.known.set(key, this.libraries.find((library) => library.language === language && library.calls.test(path)))
    }
    return this.known.get(key)
  }
}
