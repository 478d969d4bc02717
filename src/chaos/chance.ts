/** Seeded chance for the code that runs between effects. */
import { PCGRandom } from "effect/Utils"

export class Chance {
  private readonly generator: PCGRandom

  /** Each `stream` of one seed is independent of the others. */
  constructor(seed: number, stream: number = 0) {
    this.generator = new PCGRandom(Math.floor(seed / 2 ** 32) >>> 0, seed >>> 0, 0, stream >>> 0)
    for (let warm = 0; warm < 4; warm++) this.generator.number()
  }

  readonly next = (): number => this.generator.number()

  integer(below: number): number {
    return Math.floor(this.next() * below)
  }

  pick<A>(choices: ReadonlyArray<A>): A {
    return choices[this.integer(choices.length)]!
  }
}
