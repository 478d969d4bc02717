import type { Project } from "../analysis/facts.js"
import { ancestors, contains, dotted, enclosing, find, nameOf, type Node, type Of, within } from "../syntax/tree.js"
import { caughtBy, type Rule, type Violation } from "./rule.js"

/** Whether anything before the read tests the value, or the kind of the error. */
const isTested = (read: Node, region: Node, subject: string): boolean =>
  [
    ...find(region, "If").map(({ test }) => test),
    ...ancestors(read).flatMap(([parent, child]) =>
      parent.kind === "Binary" && parent.op === "&&" && parent.right === child ? parent.left : []
    )
  ]
    .filter((test) => test.order! < read.order! || !contains(test, read) && contains(test.parent!, read))
    .flatMap((test) => within(test))
    .some((part) =>
      (dotted(part) === subject && (part.parent?.kind !== "Member" || part.parent.optional === true)) ||
      (part.kind === "Call" && /^(?:hasattr|getattr|isinstance)$/.test(nameOf(part)) &&
        subject.startsWith(dotted(part.args[0] ?? part))) ||
      nameOf(part) === "locals" ||
      (part.kind === "Binary" && part.op === "instanceof")
    )

const inHandler = (project: Project, handler: Of<"Handler">): Array<Violation> => {
  const { body } = handler.parent as Of<"Try">
  if (caughtBy(project, handler).length === 0) return []
  const error = nameOf(find(handler, "Assign").find(({ value }) => value.kind === "Caught")?.target)
  const responses = find(body, "Assign").filter(({ value }) =>
    find(value, "Call").some((call) => project.callsUnder(call).some(({ site }) => site.call === call))
  ).map(({ target }) => dotted(target))
  return find(handler, "Member").filter((read) => {
    const subject = dotted(read.object)
    const inner = enclosing(read, "Try")
    return (subject === `${error}.response` || responses.includes(subject)) && !read.optional &&
      !isTested(read, handler, subject) && inner === handler.parent
  }).map((at) => ({
    at,
    cause: handler,
    message: `After a network error there is no \`${dotted(at.object)}\`, so this line throws and hides the real error.`
  }))
}

/** `"text" in error.get("message")` throws when the key is missing. */
const membership = (project: Project, test: Of<"Binary">): Array<Violation> => {
  const { right } = test
  const binding = right.kind === "Name" ? project.program.binding(right) : undefined
  const value = binding?.assigns.length === 1 ? binding.assigns[0]!.value : right
  const mayBeNone = value.kind === "Call" && nameOf(value) === "get" &&
    value.args.slice(1).every((initial) => initial.kind === "Literal" && initial.value === null)
  return mayBeNone && /err/i.test(dotted(right) + dotted(value)) &&
      !isTested(test, enclosing(test, "Function", "Module")!, dotted(right))
    ? [{ at: test, message: "The error's field may be None, and a test of what is in None throws." }]
    : []
}

export const nullErrorField: Rule = {
  id: "null-error-field",
  impact: "crash",
  priority: "P2",
  reason: "The code that handles a failure is run least, and here it reads through a field that some failures lack.",
  fix: "Test the field first, or read it with `?.`.",
  example: {
    language: "js",
    bad: "import axios from 'axios'\ntry { await axios.get(url) } catch (error) { log(error.response.status) }",
    good: "import axios from 'axios'\ntry { await axios.get(url) } catch (error) { log(error.response?.status) }"
  },
  find: (project) => [
    ...project.program.all("Handler").flatMap((handler) => inHandler(project, handler)),
    ...project.program.all("Binary").filter(({ op }) => op === "in" || op === "not in").flatMap((test) =>
      membership(project, test)
    )
  ]
}
