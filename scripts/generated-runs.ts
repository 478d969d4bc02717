/**
 * A scenario that makes up a program of steps, sleeps, backoffs, fallbacks, timeouts, races, batches, waits, children and
 * undos, and runs it against a model of the outside world. The model knows what really happened, and so can tell a
 * repeated step, a changed branch, a race that the wrong side won, a false success and a stranded run.
 */
import { Clock, Effect, Either, Predicate, Random, Schedule, Schema } from "effect"
import { DeadLetters, Failure, Run, type Store } from "effect-resilience"
import { Simulation } from "effect-resilience/testing"

/** What a program believes: the steps that it holds the results of, and the choices that it made, as `choice=side`. */
type Beliefs = ReadonlyArray<string>

interface Place {
  readonly before: Beliefs
  /** The sides of choices that this is part of. Once the run has acted on another side, this must not begin. */
  readonly within: ReadonlyArray<string>
}

type Program = (place: Place) => Effect.Effect<Beliefs, unknown, Run.Current | Store.Store>

/** Where a part of a program stands. Inside a step there are no undos, and no waits but those of `raceOfWaits`. */
interface Site {
  readonly runId: string
  readonly isInStep?: boolean
}

interface StepQuirks {
  readonly onEffect?: () => void
  readonly mapError?: (failure: Failure.Failure) => unknown
}

/** A replay cannot give this error its class. */
class Declined extends Error {}

const ended = (run: Run.Summary): boolean => run.status === "Finished" || run.final === "Ended"

class World {
  /** The keys under which each step has had its effect. */
  readonly effects = new Map<string, Set<string>>()
  readonly inFlight = new Map<string, number>()
  /** The steps whose result some execution has been given. */
  readonly delivered = new Set<string>()
  readonly reversed = new Set<string>()
  readonly choices = new Map<string, string>()
  /** The steps that have an undo, with their runs. */
  readonly undoable = new Map<string, string>()
  /** The earliest and the latest time at which each wait can have come due. */
  readonly dueFrom = new Map<string, number>()
  readonly dueBy = new Map<string, number>()
  readonly problems: Array<string> = []
  readonly task: Run.Definition<void, Beliefs, unknown, Store.Store>
  /** Whether the program has a part that a replay may not be able to follow, and must then send to review. */
  private mayStray = false
  private names = 0
  private state: number

  constructor(seed: number) {
    this.state = seed
    const site = { runId: "run" }
    const program = this.sequence(this.generate(site, 1 + this.pick(2)), this.generate(site, this.pick(2)))
    this.task = Run.define({ name: "generated", input: Schema.Void }, () => program({ before: [], within: [] }))
  }

  must(holds: boolean, problem: string): void {
    if (!holds) this.problems.push(problem)
  }

  excuses(message: string): boolean {
    return this.mayStray && message.includes("another way")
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

  private step({ isInStep, runId }: Site, name: string, { mapError, onEffect }: StepQuirks = {}): Program {
    const isUnsafe = this.pick(4) === 0
    const hasUndo = !isInStep && this.pick(3) === 0
    if (hasUndo) this.undoable.set(name, runId)
    return ({ before, within }) =>
      Run.step(name, Schema.Void, ({ idempotencyKey }) => {
        this.must(!this.delivered.has(name), `${name} ran again after it was saved.`)
        for (const [choice, side] of within.map((each) => each.split("="))) {
          this.must((this.choices.get(choice!) ?? side) === side, `${name} ran after ${choice} had gone the other way.`)
        }
        const call = this.call(name, idempotencyKey, isUnsafe, () => {
          this.commit(before)
          onEffect?.()
        })
        return mapError === undefined ? call : Effect.mapError(call, mapError)
      }, {
        repeatable: !isUnsafe,
        undo: hasUndo
          ? (_, { idempotencyKey }) =>
            this.call(`${name} (undo)`, idempotencyKey, isUnsafe, () => this.reversed.add(name))
          : undefined
      }).pipe(Effect.map(() => (this.delivered.add(name), [...before, name])))
  }

  private sequence(...parts: ReadonlyArray<Program>): Program {
    return parts.reduce((first, second) => (place) =>
      Effect.flatMap(first(place), (before) => second({ ...place, before }))
    )
  }

  /** No two lengths are the same, since the simulator shuffles fibers and only their order can break a tie. */
  private about(millis: number): number {
    return millis + this.names++
  }

  /** A sleep between steps. With jitter, it has another length in each execution. */
  private pause(jitter: number): Program {
    const millis = this.about([300, 1500, 2000, 4000][this.pick(4)]!)
    return ({ before }) => Effect.as(Effect.suspend(() => Effect.sleep(millis + this.pick(jitter))), before)
  }

  private side(program: Program, belief: string): Program {
    return ({ before, within }) =>
      Effect.map(program({ before, within: [...within, belief] }), (beliefs) => [...beliefs, belief])
  }

  private fallback(first: Program, second: Program, catches: (error: unknown) => boolean = () => true): Program {
    const choice = this.name("choice")
    return (place) =>
      Effect.catchIf(
        this.side(first, `${choice}=first`)(place),
        catches,
        () => second({ ...place, before: [...place.before, `${choice}=second`] })
      )
  }

  private race(left: Program, right: Program): Program {
    const choice = this.name("race")
    return (place) => Effect.race(this.side(left, `${choice}=left`)(place), this.side(right, `${choice}=right`)(place))
  }

  /** The sleeps are close in length, so that both sides of a race are due by the time that a worker looks. */
  private wait(name: string): Program {
    const wait = this.pick(3) === 0
      ? Run.waitFor(name, Schema.Boolean)
      : Run.sleep(name, 50_000 + 10_000 * this.pick(4))
    return ({ before }) => Effect.as(wait as Effect.Effect<unknown, never, Run.Current>, before)
  }

  private raceOfWaits(): Program {
    const names = [this.name("wait"), this.name("wait")] as const
    const entrant = (name: string, rival: string): Program => {
      const wait = this.wait(name)
      return (place) =>
        Effect.tap(wait(place), () => {
          const wasFirst = (this.dueFrom.get(name) ?? 0) <= (this.dueBy.get(rival) ?? Infinity)
          this.must(wasFirst || this.delivered.has(rival), `${name} ended before ${rival}, which was due first.`)
          this.delivered.add(name)
        })
    }
    const [left, right] = [entrant(names[0], names[1]), entrant(names[1], names[0])]
    const [nesting, id] = [this.pick(4), this.name("around")]
    if (nesting === 0) return this.race((place) => Run.execute(id, left(place)), right)
    const race = this.race(left, right)
    return nesting === 1 ? (place) => Run.step(id, Schema.Array(Schema.String), race(place)) : race
  }

  private generate(site: Site, depth: number): Program {
    const part = (): Program => this.generate(site, depth - 1)
    const step = (): Program => this.step(site, this.name("step"))
    const paced = (): Program => this.sequence(part(), this.pause(this.pick(2) * 200), step())
    const limited = (program: Program, millis: number): Program => {
      const limit = this.about(millis)
      return (place) => Effect.timeout(program(place), limit)
    }
    switch (depth === 0 ? 0 : this.pick(site.isInStep ? 11 : 19)) {
      case 1:
        return this.pick(2) === 0 ? this.sequence(part(), part()) : paced()
      case 2: {
        const parts = [part(), this.pick(3) === 0 ? paced() : part()]
        return (place) =>
          Effect.map(Effect.all(parts.map((each) => each(place)), { concurrency: 2 }), (all) => all.flat())
      }
      case 3:
        return this.fallback(part(), part())
      case 4:
        return this.fallback(limited(part(), 2000), part())
      case 5:
        return this.fallback(limited(paced(), [2000, 4500][this.pick(2)]!), part())
      case 6:
        return this.race(part(), part())
      case 7:
        return this.race(paced(), this.sequence(this.pause(0), part()))
      case 8: {
        const [once, backoff] = [step(), Schedule.jittered(Schedule.spaced("1500 millis"))]
        const attempt = this.pick(2) === 0 ? once : limited(once, 2000)
        const retried: Program = (place) => Effect.retry(attempt(place), { schedule: backoff, times: 2 })
        return this.pick(2) === 0 ? retried : this.fallback(limited(retried, 3000), part())
      }
      case 9: {
        this.mayStray = true
        const stem = this.name("item")
        const items = [1, 2, 3].map((index) => this.step(site, `${stem} ${index}`))
        const concurrency = 1 + this.pick(2)
        return (place) =>
          Effect.map(Effect.validateAll(items, (item) => item(place), { concurrency }), (all) => all.flat())
      }
      case 10: {
        // A fallback whose steps are named as the items of a batch are.
        const stem = this.name("pay")
        const [card, invoice, ...rest] = ["card", "invoice", "tip", "courier"].map((how) =>
          this.step(site, `${stem} ${how}`)
        )
        return this.sequence(this.fallback(card!, invoice!), ...rest)
      }
      case 11:
      case 12: {
        const id = this.name("child")
        const child = this.sequence(
          this.step({ runId: id }, this.name("step")),
          this.generate({ runId: id }, depth - 1)
        )
        return (place) => Run.execute(id, child(place))
      }
      case 13: {
        const booking = this.name("book")
        const cancel = this.step(site, this.name("cancel"), { onEffect: () => this.reversed.add(booking) })
        const [book, rest] = [this.step(site, booking), part()]
        return this.sequence(book, (place) => Effect.tapError(rest(place), () => cancel(place)))
      }
      case 14:
        return this.wait(this.name("wait"))
      case 15:
        return this.raceOfWaits()
      case 16: {
        this.mayStray = true
        const declined = this.step(site, this.name("step"), { mapError: () => new Declined() })
        return this.fallback(declined, part(), (error) => error instanceof Declined)
      }
      case 17: {
        this.mayStray = true
        const [name, inner] = [this.name("outer"), this.generate({ ...site, isInStep: true }, 1)]
        return (place) => Run.step(name, Schema.Array(Schema.String), inner(place))
      }
      default:
        return step()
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
      yield* Effect.ignore(Run.review(runId, step, { ...outcome, try: failure.try }))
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
      if (!world.dueFrom.has(name)) world.dueFrom.set(name, until ?? (yield* Clock.currentTimeMillis))
      if (until === undefined) yield* Run.signal(runId, name, true)
      if (!world.dueBy.has(name)) world.dueBy.set(name, until ?? (yield* Clock.currentTimeMillis))
    }
    const letter = run.status === "Interrupted"
      ? undefined
      : (yield* DeadLetters.list()).find(({ task }) => task !== undefined)
    if (letter?.state === "Parked") {
      if (
        letter.failure.reason !== "NeedsReview" || world.excuses(letter.failure.message)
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
    }
    if (ended(run)) {
      const finished = (yield* Run.list).flatMap(({ runId, status }) => status === "Finished" ? runId : [])
      const told = (yield* DeadLetters.list()).map(({ failure }) => failure.message).join()
      for (const [name, runId] of world.undoable) {
        if (!world.effects.has(name) || world.reversed.has(name)) continue
        if (!world.delivered.has(name)) world.must(told.includes(`"${name}"`), `Nobody was told to check ${name}.`)
        else world.must(run.status === "Finished" && finished.includes(runId), `${name} was not undone.`)
      }
    }
    world.must(
      !["Defect", "DuplicateStep", "BadResult", "BadInput"].includes(run.failure?.reason ?? "") ||
        world.excuses(run.failure!.message),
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
    // A finished run refuses to give a result that it cannot replay.
    if (judged !== undefined && world.excuses(String(judged.left))) break
    if (judged !== undefined && !Predicate.isTagged(judged.left, "StoreError")) {
      return yield* Effect.fail(`A finished run does not replay: ${String(judged.left)}`)
    }
    yield* Effect.sleep(rounds === 0 ? "1 second" : "45 seconds")
  }
  if (world.problems.length > 0) return yield* Effect.fail(world.problems[0]!)
})
