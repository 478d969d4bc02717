/** Keeps guards for each origin, so that one failing host does not open the breaker on another. */
import * as Effect from "effect/Effect"
import { buildDependency, type Dependency, type Role } from "../policy/build.js"
import type * as Policy from "../policy/Policy.js"
import { keepRecent } from "../util/recent.js"

const maxOrigins = 1000

/** Builds one set at once, so that a bad option fails now and not on the first request. */
export const byOrigin = (
  options: Policy.Options,
  role?: Role
): Effect.Effect<(url: Pick<URL, "host" | "origin">) => Effect.Effect<Dependency>> =>
  Effect.map(buildDependency(options, role), () => {
    const known = new Map<string, Dependency>()
    // Of two that are built side by side, the first to finish is kept.
    const keep = (origin: string, made: Dependency) => keepRecent(known, origin, known.get(origin) ?? made, maxOrigins)
    return ({ host, origin }) => {
      const dependency = known.get(origin)
      if (dependency !== undefined) return Effect.succeed(keep(origin, dependency))
      const built = buildDependency({ ...options, name: options.name ?? (host || undefined) }, role)
      return Effect.map(built, (made) => keep(origin, made))
    }
  })
