/**
 * A scenario that makes up a program of steps, fallbacks, races, batches, waits, children and undos, and runs it against
 * a model of the outside world. The model knows what really happened, and so can tell a repeated step, a changed branch,
 * a false success and a stranded run.
 */
import { Effect, Either, Predicate, Random, Schema } from "effect"
import { DeadLetters, Failure, Run, type Store } from "effect-resilience"
import { Simulation } from "effect-resilience/testing"

/** What a program believes: the steps that it holds the results of, and the choices that it made, as `choice=side`. */
type Beliefs = ReadonlyArray<string>

interface Place {
  readonly before: Beliefs
  /** The choices whose first side this is part of. Once the other side has had an effect, this one must not begin. */
  readonly within: ReadonlyArray<string>
}

type Program = (place: Place) => Effect.Effect<Beliefs, unknown, Run.Current | Store.Store>

const ended = (run: Run.Summary): boolean => run.status === "Finished" || run.final === "Ended"

class World {
  /** The keys under which each step has had its effect. */
  readonly effects = new Map<string, Set<string>>()
  readonly inFlight = new Map<string, number>()
  /** The steps whose result some execution has been given. */
  readonly delivered = new Set<string>()
  readonly reversed = new Set<string>()
  readonly choices = new Map<string, string>()
  /** The steps of the outermost run that have an undo. */
  readonly undoable: Array<string> = []
  readonly problems: Array<string> = []
  readonly task: Run.Definition<void, Beliefs, unknown, Store.Store>
  hasBatch = false
  private names = 0
  private state: number

  constructor(seed: number) {
    this.state = seed
    const program = this.sequence(this.generate("run", 1 + this.pick(2)), this.generate("run", this.pick(2)))
    this.task = Run.define({ name: "generated", input: Schema.Void }, () => program({ before: [], within: [] }))
  }

  must(holds: boolean, problem: string): void {
    if (!holds) this.problems.push(problem)
  }

  /** Notes the choices that something has been done on the strength of. */
  commit(beliefs: Beliefs): void {
    for (const [choice, side] of beliefs.map((belief) => belief.split("="))) {
      if (side === undefined) continue
      this.must((this.choices.get(choice!) ?? side) === side, `The run took both sides of ${choice}.`)
      this.choices.set(choice!, side)
    }
  }

  private pick(count: number): number {
    this.state = (Math.imul(this.state, 1_664_525) + 1_013_904_223) >>> 0
    return Math.floor(this.state / 2 ** 32 * count)
  }

  /** Names have no digits and no word in common, so that only a batch's look like a batch's. */
  private name(stem: string): string {
    return stem + String.fromCharCode(97 + Math.floor(this.names / 26), 97 + this.names++ % 26)
  }

  /** A call to the outside world. It takes a while, and may be refused. An unsafe one may end in doubt. */
  private call(
    name: string,
    key: string,
    isUnsafe: boolean,
    onEffect: () => void
  ): Effect.Effect<void, Failure.Failure> {
    const count = (by: number) => Effect.sync(() => this.inFlight.set(name, (this.inFlight.get(name) ?? 0) + by))
    const answer = Effect.suspend(() => {
      const luck = this.pick(100)
      if (luck < 9) return Effect.fail(Failure.make("RateLimited", { message: "Not now." }))
      if (luck < 15 && !name.endsWith("(undo)")) return Effect.fail(Failure.make("InvalidRequest", { message: "No." }))
      const reset = isUnsafe && luck >= 88 ? Effect.fail(Failure.make("Network", { message: "Reset." })) : Effect.void
      return isUnsafe && luck >= 94 ? reset : Effect.zipRight(this.takeEffect(name, key, isUnsafe, onEffect), reset)
    })
    return Effect.acquireUseRelease(
      count(1),
      () => Effect.delay(answer, [0, 100, 700, 3000, 12_000][this.pick(5)]!),
      () => count(-1)
    )
  }

  private takeEffect(name: string, key: string, isUnsafe: boolean, onEffect: () => void): Effect.Effect<void> {
    return Effect.map(Simulation.sideEffect(name), () => {
      const keys = this.effects.get(name) ?? new Set()
      this.must(keys.size === 0 || (!isUnsafe && keys.has(key)), `${name} took effect twice.`)
      if (keys.size === 0) onEffect()
      this.effects.set(name, keys.add(key))
    })
  }

  private step(runId: string, name: string, onEffect: () => void = () => {}): Program {
    const isUnsafe = this.pick(4) === 0
    const hasUndo = this.pick(3) === 0
    if (hasUndo && runId === "run") this.undoable.push(name)
    return ({ before, within }) =>
      Run.step(name, Schema.Void, ({ idempotencyKey }) => {
        this.must(!this.delivered.has(name), `${name} ran again after it was saved.`)
        this.must(within.every((choice) => this.choices.get(choice) !== "second"), `${name} ran after its fallback.`)
        return this.call(name, idempotencyKey, isUnsafe, () => {
          this.commit(before)
          onEffect()
        })
      }, {
        repeatable: !isUnsafe,
        undo: hasUndo
          ? (_, { idempotencyKey }) =>
            this.call(`${name} (undo)`, idempotencyKey, isUnsafe, () => this.reversed.add(name))
          : undefined
      }).pipe(Effect.map(() => (this.delivered.add(name), [...before, name])))
  }

  private sequence(first: Program, second: Program): Program {
    return (place) => Effect.flatMap(first(place), (before) => second({ ...place, before }))
  }

  private generate(runId: string, depth: number): Program {
    const part = (): Program => this.generate(runId, depth - 1)
    const side = (program: Program, choice: string, which: string): Program => (place) =>
      Effect.map(program(place), (beliefs) => [...beliefs, `${choice}=${which}`])
    const fallback = (limit: (effect: ReturnType<Program>) => ReturnType<Program>): Program => {
      const [choice, first, second] = [this.name("choice"), part(), part()]
      return ({ before, within }) =>
        Effect.catchAll(
          limit(side(first, choice, "first")({ before, within: [...within, choice] })),
          () => second({ before: [...before, `${choice}=second`], within })
        )
    }
    switch (depth === 0 ? 0 : this.pick(13)) {
      case 1:
        return this.sequence(part(), part())
      case 2: {
        const parts = [part(), part()]
        return (place) =>
          Effect.map(Effect.all(parts.map((each) => each(place)), { concurrency: 2 }), (all) => all.flat())
      }
      case 3:
        return fallback((effect) => effect)
      case 4:
        return fallback(Effect.timeout("2 seconds"))
      case 5: {
        const choice = this.name("race")
        const [left, right] = [side(part(), choice, "left"), side(part(), choice, "right")]
        return (place) => Effect.race(left(place), right(place))
      }
      case 6: {
        const id = this.name("child")
        const child = this.generate(id, depth - 1)
        return (place) => Run.execute(id, child(place))
      }
      case 7: {
        this.hasBatch = true
        const stem = this.name("item")
        const items = [1, 2, 3].map((index) => this.step(runId, `${stem} ${index}`))
        const concurrency = 1 + this.pick(2)
        return (place) =>
          Effect.map(Effect.validateAll(items, (item) => item(place), { concurrency }), (all) => all.flat())
      }
      case 8: {
        const booking = this.name("book")
        const cancel = this.step(runId, this.name("cancel"), () => this.reversed.add(booking))
        const [book, rest] = [this.step(runId, booking), part()]
        return this.sequence(book, (place) => Effect.tapError(rest(place), () => cancel(place)))
      }
      case 9: {
        const name = this.name("wait")
        if (this.pick(2) === 0) return ({ before }) => Effect.as(Run.sleep(name, "90 seconds"), before)
        return ({ before }) => Effect.as(Run.waitFor(name, Schema.Boolean), before)
      }
      default:
        return this.step(runId, this.name("step"))
    }
  }
}

/** A world outlives its processes, as the simulator's `Random` does. */
const worlds = new WeakMap<Random.Random, World>()

const currentWorld: Effect.Effect<World> = Effect.randomWith((random) =>
  Effect.map(Random.nextIntBetween(0, 2 ** 31), (seed) => {
    if (!worlds.has(random)) worlds.set(random, new World(seed))
    return worlds.get(random)!
  })
)

/** An operator looks up what became of a step once it is no longer in flight, and says so. */
const review = (world: World, { failure, id }: DeadLetters.Letter) =>
  Effect.gen(function*() {
    const { message, runId = "", step = "" } = failure
    if (world.inFlight.get(step)) return
    if (message.includes("not known whether it took effect")) {
      const outcome = world.effects.has(step)
        ? { happened: true as const, result: undefined }
        : { happened: false as const }
      yield* Effect.ignore(Run.review(runId, step, outcome))
    } else world.must(false, `A needless review: ${message}`)
    yield* DeadLetters.retry(id)
  })

/** One look by a caller, an operator and a worker. Yields the run once nothing more will happen to it. */
const round = (world: World, isSweepDue: boolean) =>
  Effect.gen(function*() {
    const run = (yield* Run.list).find(({ runId }) => runId === "run")
    // A caller that never heard back tries again only if the run was not recorded. The rest is the worker's job.
    if (run === undefined) return yield* Effect.as(world.task.start("run"), undefined)
    if (ended(run)) return run
    for (const { name, runId, until } of run.waiting ?? []) {
      if (until === undefined) yield* Run.signal(runId, name, true)
    }
    const letter = run.status === "Interrupted"
      ? undefined
      : (yield* DeadLetters.list()).find(({ task }) => task !== undefined)
    if (letter?.state === "Parked") {
      // A retried batch is stopped if the run then leaves the steps that followed it.
      if (
        letter.failure.reason !== "NeedsReview" || (world.hasBatch && letter.failure.message.includes("another way"))
      ) return run
      yield* review(world, letter)
    } else if (isSweepDue) yield* DeadLetters.sweep()
    else if (letter?.state === "Waiting") yield* DeadLetters.retry(letter.id)
    yield* DeadLetters.drain([world.task])
    return undefined
  })

const judge = (world: World, run: Run.Summary) =>
  Effect.gen(function*() {
    if (run.status === "Finished") {
      const beliefs = yield* world.task.execute("run")
      world.commit(beliefs)
      for (const name of beliefs.filter((belief) => !belief.includes("="))) {
        world.must(world.effects.has(name) && !world.reversed.has(name), `The run succeeded without ${name}.`)
      }
    } else if (run.final === "Ended") {
      for (const name of world.undoable) {
        world.must(!world.delivered.has(name) || world.reversed.has(name), `${name} was not undone.`)
      }
    }
    world.must(
      !["Defect", "DuplicateStep", "BadResult", "BadInput"].includes(run.failure?.reason ?? ""),
      run.failure?.message ?? ""
    )
  })

const maxRounds = 60

export const generatedRun: Effect.Effect<void, string, Store.Store> = Effect.gen(function*() {
  const world = yield* currentWorld
  for (let rounds = 0; world.problems.length === 0; rounds++) {
    if (rounds === maxRounds) {
      const state = yield* Effect.either(Effect.all([Run.list, DeadLetters.list()]))
      return yield* Effect.fail(`The run is stranded: ${JSON.stringify(Either.merge(state))}`)
    }
    const run = yield* Effect.orElseSucceed(round(world, rounds % 3 === 2), () => undefined)
    const judged = run && (yield* Effect.either(judge(world, run)))
    if (judged !== undefined && Either.isRight(judged)) break
    if (judged !== undefined && !Predicate.isTagged(judged.left, "StoreError")) {
      return yield* Effect.fail(`A finished run does not replay: ${String(judged.left)}`)
    }
    yield* Effect.sleep(rounds === 0 ? "1 second" : "45 seconds")
  }
  if (world.problems.length > 0) return yield* Effect.fail(world.problems[0]!)
})
