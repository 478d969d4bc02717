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
): Effect.Effect<(url: string) => Effect.Effect<Dependency>> =>
  Effect.map(buildDependency(options, role), () => {
    const known = new Map<string, Dependency>()
    return (url) => {
      const { host, origin } = URL.canParse(url) ? new URL(url) : { host: "", origin: "" }
      const guards = known.get(origin)
      return Effect.map(
        guards
          ? Effect.succeed(guards)
          : buildDependency({ ...options, name: options.name ?? (host || undefined) }, role),
        (made) => keepRecent(known, origin, known.get(origin) ?? made, maxOrigins)
      )
    }
  })
