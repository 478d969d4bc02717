/** What the benchmarks share. */

export const quantile = (values: ReadonlyArray<number>, share: number): number =>
  values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(share * values.length) - 1)] ?? NaN

export const median = (values: ReadonlyArray<number>): number => quantile(values, 0.5)

export const timed = async (run: () => unknown): Promise<number> => {
  const start = performance.now()
  await run()
  return performance.now() - start
}

/** Runs the contenders in turn, round after round, and gives each one's median. Two rounds warm them up first. */
export const interleave = async <Name extends string>(
  rounds: number,
  contenders: Record<Name, () => Promise<number>>
): Promise<Record<Name, number>> => {
  const entries = Object.entries<() => Promise<number>>(contenders).map(([name, run]) => ({
    name,
    run,
    results: [] as Array<number>
  }))
  for (let round = 0; round < rounds + 2; round++) {
    for (const { results, run } of round % 2 === 0 ? entries : entries.toReversed()) results.push(await run())
  }
  return Object.fromEntries(entries.map(({ name, results }) => [name, median(results.slice(2))])) as Record<
    Name,
    number
  >
}

const show = (cell: string | number): string =>
  typeof cell === "string"
    ? cell
    : cell.toLocaleString("en", { maximumFractionDigits: Math.abs(cell) < 10 ? 2 : Math.abs(cell) < 100 ? 1 : 0 })

export const table = (
  title: string,
  header: ReadonlyArray<string>,
  rows: ReadonlyArray<ReadonlyArray<string | number>>
): void =>
  console.log(
    `\n### ${title}\n\n${
      [header, header.map(() => "---"), ...rows].map((row) => `| ${row.map(show).join(" | ")} |`).join("\n")
    }\n`
  )

/** A missed target fails the run, after every figure is out. */
export const target = (what: string, value: number, relation: "<=" | ">=", bound: number): void => {
  const holds = relation === "<=" ? value <= bound : value >= bound
  console.log(`${holds ? "Holds" : "MISSED"}: ${what} is ${show(value)}, and must be ${relation} ${show(bound)}`)
  if (!holds) process.exitCode = 1
}

export const heapBytes = (): number => {
  if (gc === undefined) throw new Error("Run this with --expose-gc, as `npm run bench` does")
  for (let pass = 0; pass < 3; pass++) gc()
  return process.memoryUsage().heapUsed
}
