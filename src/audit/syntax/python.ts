/** Lowers Python. Each step into the parser's tree is a native call, so a node's children are asked for once. */
import python from "@ast-grep/lang-python"
import { parse, registerDynamicLanguage, type SgNode } from "@ast-grep/napi"
import { type Node, node, type Of, type Param } from "./tree.js"

registerDynamicLanguage({ python })

const partsOf = (source: SgNode): Array<SgNode> => source.namedChildren().filter((part) => !part.is("comment"))

const operators: Readonly<Record<string, string>> = { "and": "&&", "or": "||", "is": "==", "is not": "!=" }

const leaves = new Set(["identifier", "integer", "string", "none", "true", "type", "block"])

const escapes = /\\(?:\n|(["'\\]))/g

class Lowering {
  private temporaries = 0
  private line = 1

  readonly lower = (source: SgNode): Node => {
    const { lower } = this
    const kind = String(source.kind())
    // A leaf takes the line of whatever was lowered last, which spares half of all the native calls for a place.
    const line = leaves.has(kind) ? this.line : this.line = source.range().start.line + 1
    const field = (name: string): SgNode => source.field(name)!
    const maybe = (inner: SgNode | null | undefined): Node | undefined => inner ? lower(inner) : undefined
    const block = (items: ReadonlyArray<Node | undefined>): Node =>
      node("Block", line, { items: items.filter((item) => item !== undefined) })
    switch (kind) {
      case "identifier":
        return node("Name", line, { name: source.text() })
      case "integer":
      case "float":
        return node("Literal", line, { value: Number(source.text().replaceAll("_", "")) })
      case "true":
      case "false":
      case "none":
        return node("Literal", line, { value: kind === "none" ? null : kind === "true" })
      case "string":
        return this.string(source, line)
      case "concatenated_string":
        return node("Template", line, { parts: partsOf(source).map(lower) })
      case "attribute":
        return node("Member", line, { object: lower(field("object")), name: field("attribute").text() })
      case "subscript": {
        const [object, ...items] = partsOf(source).map(lower) as [Node, ...Array<Node>]
        const index = items.length === 1 ? items[0]! : node("List", line, { items })
        return index.kind === "Literal" && typeof index.value === "string"
          ? node("Member", line, { object, name: index.value })
          : node("Index", line, { object, index })
      }
      case "call":
        return this.call(lower(field("function")), field("arguments"), line)
      case "dictionary": {
        const entries = partsOf(source).map((entry) => partsOf(entry).map(lower))
        return node("Record", line, {
          keys: entries.map(([key, value]) =>
            value === undefined
              ? undefined
              : key?.kind === "Literal"
              ? String(key.value)
              : key?.kind === "Name" || key?.kind === "Member"
              ? key.name
              : ""
          ),
          values: entries.map((entry) => entry.at(-1)!)
        })
      }
      case "list":
      case "tuple":
      case "set":
      case "expression_list":
      case "pattern_list":
      case "tuple_pattern":
      case "list_pattern":
        return node("List", line, { items: partsOf(source).map(lower) })
      case "list_splat":
        return node("Spread", line, { value: lower(partsOf(source)[0]!) })
      case "binary_operator":
      case "boolean_operator":
      case "comparison_operator": {
        const [left, ...rest] = partsOf(source).map(lower)
        const op = field(kind === "comparison_operator" ? "operators" : "operator").text()
        return rest.reduce((sum, right) => node("Binary", line, { op: operators[op] ?? op, left: sum, right }), left!)
      }
      case "not_operator":
        return node("Not", line, { value: lower(field("argument")) })
      case "await":
      case "yield":
        return node("Await", line, {
          value: maybe(partsOf(source)[0]) ?? block([]),
          yields: kind === "yield" && source.child(1)?.is("from") !== true
        })
      case "generic_type": {
        const [object, parameters] = partsOf(source) as [SgNode, SgNode]
        return node("Index", line, {
          object: lower(object),
          index: node("List", line, { items: partsOf(parameters).map(lower) })
        })
      }
      case "union_type": {
        const [left, right] = partsOf(source).map(lower) as [Node, Node]
        return node("Binary", line, { op: "|", left, right })
      }
      case "parenthesized_expression":
      case "type":
      case "decorator":
      case "else_clause":
      case "finally_clause":
      case "as_pattern_target":
        return maybe(partsOf(source)[0]) ?? node("Name", line, { name: source.text() })
      case "conditional_expression": {
        const [yes, test, no] = partsOf(source).map(lower)
        return node("If", line, { test: test!, yes: yes!, no })
      }
      case "if_statement": {
        const branches = source.fieldChildren("alternative").reduceRight<Node | undefined>(
          (no, branch) =>
            branch.is("else_clause")
              ? lower(branch)
              : node("If", branch.range().start.line + 1, {
                test: lower(branch.field("condition")!),
                yes: lower(branch.field("consequence")!),
                no
              }),
          undefined
        )
        return node("If", line, { test: lower(field("condition")), yes: lower(field("consequence")), no: branches })
      }
      case "match_statement":
        return this.match(source, line)
      case "assert_statement": {
        const [test, ...message] = partsOf(source).map(lower)
        const error = node("Call", line, { callee: node("Name", line, { name: "AssertionError" }), args: message })
        return node("If", line, {
          test: node("Not", line, { value: test! }),
          yes: node("Exit", line, { how: "throw", value: error })
        })
      }
      case "decorated_definition":
        return this.definition(field("definition"), partsOf(source).filter((part) => part.is("decorator")).map(lower))
      case "function_definition":
      case "class_definition":
        return this.definition(source, [])
      case "lambda":
        return node("Function", line, {
          name: "",
          params: this.params(source.field("parameters")),
          body: node("Exit", line, { how: "return", value: lower(field("body")) }),
          decorators: [],
          async: false
        })
      case "assignment":
        return this.bind(
          lower(field("left")),
          maybe(source.field("right")) ?? node("Literal", line, { value: null }),
          this.type(source.field("type"))
        )
      case "named_expression":
        return this.bind(lower(field("name")), lower(field("value")))
      case "augmented_assignment":
        return this.bind(
          lower(field("left")),
          node("Binary", line, {
            op: field("operator").text().slice(0, -1),
            left: lower(field("left")),
            right: lower(field("right"))
          })
        )
      case "import_statement":
      case "import_from_statement":
        return block(this.imports(source, line))
      case "while_statement":
        return block([
          node("Loop", line, { test: lower(field("condition")), body: lower(field("body")) }),
          maybe(source.field("alternative"))
        ])
      case "for_statement": {
        const over = lower(field("right"))
        return block([
          node("Loop", line, {
            over,
            body: block([this.bind(lower(field("left")), node("Item", line, { of: over })), lower(field("body"))])
          }),
          maybe(source.field("alternative"))
        ])
      }
      case "for_in_clause":
        return this.bind(lower(field("left")), node("Item", line, { of: lower(field("right")) }))
      case "try_statement": {
        const [body, ...clauses] = partsOf(source)
        const isHandler = (clause: SgNode): boolean => String(clause.kind()).startsWith("except")
        return node("Try", line, {
          body: lower(body!),
          handlers: clauses.filter(isHandler).map((clause) => this.handler(clause)),
          after: block(clauses.filter((clause) => !isHandler(clause)).map(lower))
        })
      }
      case "with_statement":
        return node("With", line, {
          contexts: partsOf(partsOf(source)[0]!).map((item) => lower(item.field("value")!)),
          body: lower(field("body"))
        })
      case "as_pattern": {
        const [value, target] = partsOf(source).map(lower)
        return this.bind(target!, value!)
      }
      case "return_statement":
      case "raise_statement":
      case "break_statement":
      case "continue_statement":
        return node("Exit", line, {
          how: kind === "raise_statement" ? "throw" : kind.split("_")[0] as "return",
          value: maybe(partsOf(source)[0])
        })
      case "module":
      case "block":
      case "expression_statement":
        return block(partsOf(source).map(lower))
      case "ERROR":
        throw new SyntaxError(`Invalid syntax (${line}:${source.range().start.column})`)
      default:
        return node("Other", line, { items: partsOf(source).map(lower) })
    }
  }

  private string(source: SgNode, line: number): Node {
    const text = source.text()
    const [, prefix = "", quote = ""] = /^(\w*)("""|'''|"|')/.exec(text) ?? []
    if (!/f/i.test(prefix)) {
      return node("Literal", line, {
        value: text.slice(prefix.length + quote.length, -quote.length).replace(escapes, "$1")
      })
    }
    const parts = source.children().slice(1, -1).map((part) =>
      part.is("interpolation") ? this.lower(partsOf(part)[0]!) : node("Literal", line, { value: part.text() })
    )
    return node("Template", line, { parts })
  }

  private call(callee: Node, written: SgNode, line: number): Node {
    const args: Array<Node> = []
    const named = node("Record", line, { keys: [], values: [] })
    for (const argument of written.is("argument_list") ? partsOf(written) : [written]) {
      const kind = argument.kind()
      if (kind !== "keyword_argument" && kind !== "dictionary_splat") args.push(this.lower(argument))
      else {
        const parts = partsOf(argument)
        named.keys.push(kind === "keyword_argument" ? parts[0]!.text() : undefined)
        named.values.push(this.lower(parts.at(-1)!))
      }
    }
    return callee.kind === "Name" && callee.name === "dict" && args.length === 0
      ? named
      : node("Call", line, { callee, args, named, lastLine: written.range().end.line + 1 })
  }

  private bind(target: Node, value: Node, type?: Node): Node {
    const { line } = target.kind === "Name" ? value : target
    if (target.kind !== "List") return node("Assign", line, { target, value, type, declares: true })
    const name = `$${this.temporaries++}`
    const parts = target.items.map((item, index) =>
      this.bind(
        item,
        node("Index", line, { object: node("Name", line, { name }), index: node("Literal", line, { value: index }) })
      )
    )
    return node("Block", line, { items: [this.bind(node("Name", line, { name }), value), ...parts] })
  }

  /** Patterns of numbers become comparisons, and any other pattern a test that cannot be decided. */
  private match(source: SgNode, line: number): Node {
    const name = `$${this.temporaries++}`
    const subject = this.bind(node("Name", line, { name }), this.lower(source.field("subject")!))
    const cases = partsOf(source.field("body")!).map((clause) => {
      const [at, guard] = [clause.range().start.line + 1, clause.field("guard")]
      const pattern = partsOf(clause)[0]!.text()
      const read = (): Node => node("Name", at, { name })
      const test = guard || !/^\d+(?:\s*\|\s*\d+)*$/.test(pattern)
        ? node("Other", at, { items: [read(), ...guard ? [this.lower(guard)] : []] })
        : node("Binary", at, {
          op: "in",
          left: read(),
          right: node("List", at, {
            items: pattern.split("|").map((value) => node("Literal", at, { value: Number(value) }))
          })
        })
      return { at, test: pattern === "_" && !guard ? undefined : test, yes: this.lower(clause.field("consequence")!) }
    })
    const choice = cases.reduceRight<Node | undefined>(
      (no, { at, test, yes }) => test ? node("If", at, { test, yes, no }) : yes,
      undefined
    )
    return node("Block", line, { items: choice ? [subject, choice] : [subject] })
  }

  /** A type may be written in quotes. */
  private type(written: SgNode | null): Node | undefined {
    const type = written ? this.lower(written) : undefined
    if (type?.kind !== "Literal" || typeof type.value !== "string") return type
    const [first, ...rest] = /^(?:Optional\[)?([\w.]*)/.exec(type.value)![1]!.split(".")
    return rest.reduce<Node>(
      (object, name) => node("Member", type.line, { object, name }),
      node("Name", type.line, { name: first! })
    )
  }

  private params(written: SgNode | null): Array<Param> {
    return (written ? partsOf(written) : []).flatMap((param): Array<Param> => {
      const [, stars, name] = /^(\*{0,2})([\p{L}\w]+)/u.exec(param.text()) ?? []
      const value = param.field("value")
      const [initial, type] = [value ? this.lower(value) : undefined, this.type(param.field("type"))]
      return name === undefined
        ? []
        : [{ name, initial, type, rest: stars === "*" ? "positional" : stars === "**" ? "named" : undefined }]
    })
  }

  private definition(source: SgNode, decorators: Array<Node>): Node {
    const line = source.range().start.line + 1
    const name = source.field("name")!.text()
    const body = this.lower(source.field("body")!)
    const bases = source.field("superclasses")
    const value = source.is("class_definition")
      ? node("Class", line, { name, bases: bases ? partsOf(bases).map(this.lower) : [], body, decorators })
      : node("Function", line, {
        name,
        params: this.params(source.field("parameters")),
        body,
        decorators,
        async: source.child(0)!.is("async"),
        returns: this.type(source.field("return_type"))
      })
    return this.bind(node("Name", line, { name }), value)
  }

  private handler(clause: SgNode): Of<"Handler"> {
    const line = clause.range().start.line + 1
    const parts = partsOf(clause)
    const body = this.lower(parts.pop()!)
    const [caught, name] = parts[0]?.is("as_pattern")
      ? partsOf(parts[0]).map(this.lower)
      : [parts.length === 1 ? this.lower(parts[0]!) : node("List", line, { items: parts.map(this.lower) })]
    const binding = name ? [this.bind(name, node("Caught", line, {}))] : []
    return node("Handler", line, {
      types: caught?.kind === "List" ? caught.items : caught ? [caught] : [],
      body: node("Block", line, { items: [...binding, body] })
    })
  }

  private imports(source: SgNode, line: number): Array<Node> {
    const from = source.field("module_name")?.text()
    const names = source.fieldChildren("name").map((item) => item.text().split(/\s+as\s+/) as [string, string?])
    return (names.length > 0 ? names : [["*"] as [string, string?]]).map(([name, alias]) => {
      const [top] = name.split(".")
      const value = from === undefined
        ? { module: alias ? name : top! }
        : { module: from, name: name === "*" ? undefined : name }
      return this.bind(node("Name", line, { name: alias ?? top! }), node("Import", line, value))
    })
  }
}

/** Throws, naming the line, for a file that does not parse. */
export const lowerPython = (text: string): Node => {
  const root = parse("python", text).root()
  const error = root.find({ rule: { kind: "ERROR" } })
  return new Lowering().lower(error ?? root)
}
