/**
 * Python prints a traceback that was logged just as it prints one that nothing caught, and both can end with 1. So the
 * probe asks the interpreter, through a `sitecustomize` module that notes how each process ended.
 */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"

const hook = `import atexit, os, sys

folder = os.path.dirname(__file__)

def note(name):
    try:
        open(os.path.join(folder, name), "w").close()
    except OSError:
        pass

note("started")
atexit.register(lambda: hasattr(sys, "last_value") and note("uncaught"))

# The program's own sitecustomize, if it has one, still runs.
sys.path[:] = [path for path in sys.path if path != folder]
own = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = own
`

export interface Witness {
  readonly env: Readonly<Record<string, string>>
  /** Whether an exception left a Python process. Undefined if no interpreter ran the module, as in a container. */
  readonly sawUncaught: () => boolean | undefined
}

export const witness: Effect.Effect<Witness, never, Scope.Scope> = Effect.map(
  Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "effect-resilience-"))),
    (folder) => Effect.sync(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }))
  ),
  (folder) => {
    writeFileSync(join(folder, "sitecustomize.py"), hook)
    return {
      env: { PYTHONPATH: [folder, process.env.PYTHONPATH].filter(Boolean).join(delimiter), PYTHONUNBUFFERED: "1" },
      sawUncaught: () => existsSync(join(folder, "started")) ? existsSync(join(folder, "uncaught")) : undefined
    }
  }
)
