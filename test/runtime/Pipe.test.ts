import { it } from "@effect/vitest"
import { Effect, Exit, Random } from "effect"
import { Simulation } from "effect-resilience/testing"
import { Pipe } from "../../src/runtime/Pipe.js"

it.effect("a pipe gives every piece in order and then its failure, whatever the order of fibers", () =>
  Simulation.assert(
    Effect.gen(function*() {
      const pipe = new Pipe(yield* Random.nextIntBetween(1, 4))
      const written = Effect.forEach([[1], [2, 3], [], [4], [5], [6]], (pieces) => pipe.write(pieces))
      yield* Effect.fork(Effect.map(written, () => pipe.end(Exit.fail("cut"))))
      const read = []
      read.push(yield* Effect.flip(Effect.forever(Effect.map(pipe.take, (pieces) => read.push(...pieces)))))
      if (read.join() !== "1,2,3,4,5,6,cut") yield* Effect.fail(read.join())
    }),
    { runs: 2000, faults: ["order"] }
  ))
