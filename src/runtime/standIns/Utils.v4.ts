const multiplier = 6364136223846793005n

const join = (high: number, low: number): bigint => BigInt(high >>> 0) << 32n | BigInt(low >>> 0)

/** The PCG-XSH-RR generator. It gives the numbers of Effect 3's, so a seed plans the same faults on both majors. */
export class PCGRandom {
  private state = 0n
  private readonly increment: bigint

  constructor(seedHigh: number, seedLow: number, streamHigh: number, streamLow: number) {
    this.increment = join(streamHigh, streamLow) | 1n
    this.next()
    this.state += join(seedHigh, seedLow)
    this.next()
  }

  /** From 0 up to 1, with 53 random bits. */
  number(): number {
    return ((this.next() & 0x03ffffff) * 2 ** 27 + (this.next() & 0x07ffffff)) / 2 ** 53
  }

  private next(): number {
    const old = BigInt.asUintN(64, this.state)
    this.state = BigInt.asUintN(64, old * multiplier + this.increment)
    const mixed = Number(BigInt.asUintN(32, (old >> 18n ^ old) >> 27n))
    const turn = Number(old >> 59n)
    return (mixed >>> turn | mixed << (32 - turn)) >>> 0
  }
}
