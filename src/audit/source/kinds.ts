/** What a path's name says about its contents. */
import { posix } from "node:path"

/** The extension in lower case, without its dot. */
export const extensionOf = (path: string): string => posix.extname(path).slice(1).toLowerCase()

export const isComponent = (extension: string): boolean => /^(?:vue|svelte|astro)$/.test(extension)

export const isSource = (extension: string): boolean =>
  /^(?:[cm]?[jt]sx?|pyw?)$/.test(extension) || isComponent(extension)

export const isSettings = (name: string): boolean =>
  /^(?:fsm_specification\.yaml|skill\.yaml|aea-config\.yaml|package\.json)$/.test(name)

/** The extension that a script's first line stands for. */
export const extensionByShebang = (start: string): string | undefined => {
  const interpreter = /^#!.*?\b(python|uv|node|deno|bun|tsx|ts-node|(?:ba|z|da)?sh|ruby|perl|php)[\d.]*\b/.exec(start)
    ?.[1]
  if (interpreter === undefined) return undefined
  return { python: "py", uv: "py", node: "js", ruby: "rb", perl: "pl", php: "php" }[interpreter] ??
    (interpreter.endsWith("sh") ? "sh" : "ts")
}

/** The languages that the audit does not read, by extension. */
export const otherLanguages: ReadonlyMap<string, string> = new Map(
  Object.entries({
    "Go": "go",
    "Rust": "rs",
    "Java": "java",
    "Kotlin": "kt kts",
    "Scala": "scala",
    "Groovy": "groovy",
    "Clojure": "clj cljs cljc",
    "C#": "cs",
    "F#": "fs",
    "Visual Basic": "vb",
    "Ruby": "rb",
    "PHP": "php",
    "Perl": "pl pm",
    "Elixir": "ex exs",
    "Erlang": "erl",
    "Haskell": "hs",
    "OCaml": "ml",
    "Swift": "swift",
    "Objective-C": "m mm",
    "Dart": "dart",
    "C or C++": "c cc cpp cxx",
    "Zig": "zig",
    "Lua": "lua",
    "R": "r",
    "Julia": "jl",
    "Cython": "pyx",
    "CoffeeScript": "coffee",
    "Elm": "elm",
    "shell": "sh bash zsh ps1",
    "HTML": "html htm",
    "notebook": "ipynb"
  }).flatMap(([language, extensions]) => extensions.split(" ").map((extension) => [extension, language] as const))
)

/** Folders that are never entered. */
export const closedFolder = (name: string): "dependency" | "hidden" | undefined =>
  /^(?:node_modules|bower_components|site-packages|venv)$/.test(name)
    ? "dependency"
    : name.startsWith(".")
    ? "hidden"
    : undefined

/** Frameworks that route by file name serve these, whatever their folders are called. */
const isRoute = (path: string): boolean =>
  /(?:^|\/)(?:pages\/api|server\/(?:api|routes))\/|(?:^|\/)(?:app|routes)\/.*\/(?:route|page|\+server|\+page(?:\.server)?)\.\w+$/i
    .test(path)

/** Why a source file is not taken for the service's own code. The path starts at the folder that is audited. */
export const auxiliaryKind = (path: string): "test" | "vendored" | "generated" | undefined => {
  const name = posix.basename(path).toLowerCase()
  if (/\.(?:test|spec)\.\w+$|^test_.*\.py$|_test\.py$|^conftest\.py$/.test(name)) return "test"
  if (/\.(?:min|bundle)\.\w+$|\.d\.[cm]?ts$|_pb2(?:_grpc)?\.py$/.test(name)) return "generated"
  if (isRoute(path)) return undefined
  if (/(?:^|\/)(?:tests?|__tests__|__mocks__|e2e|fixtures)\//.test(path)) return "test"
  if (/(?:^|\/)(?:vendor|vendored|third[-_]party)\//.test(path)) return "vendored"
  // Tools write beside `src`, so a folder inside it is the project's own, whatever it is called.
  return /(?:^|\/)(?<!(?:^|\/)src\/.*)(?:dist|build|coverage)\//.test(path) ? "generated" : undefined
}
