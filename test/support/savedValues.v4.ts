/** A schema of each kind with a value of it. The file for Effect 3 has the same names. */
import { BigDecimal, Chunk, DateTime, Duration, Exit, HashMap, HashSet, Option, Redacted, Result, Schema } from "effect"

const { Number, String } = Schema

class Point extends Schema.Class("Point")({ x: Number }) {}

export const savedValues = {
  String: [String, "é\n"],
  Number: [Number, 1.5],
  Boolean: [Schema.Boolean, false],
  Null: [Schema.Null, null],
  Void: [Schema.Void, undefined],
  Undefined: [Schema.Undefined, undefined],
  Unknown: [Schema.Unknown, { a: [1, null] }],
  Struct: [Schema.Struct({ a: Schema.Array(Number), b: Schema.optional(String) }), { a: [1] }],
  Record: [Schema.Record(String, Number), { a: 1 }],
  Tuple: [Schema.Tuple([String, Schema.NullOr(Number)]), ["a", null]],
  Class: [Point, new Point({ x: 1 })],
  Date: [Schema.Date, new Date(5)],
  DateTimeUtc: [Schema.DateTimeUtc, DateTime.makeUnsafe(5)],
  BigInt: [Schema.BigInt, 2n ** 70n],
  BigDecimal: [Schema.BigDecimal, BigDecimal.make(15n, 1)],
  URL: [Schema.URL, new URL("https://api.test/a")],
  Redacted: [Schema.Redacted(String), Redacted.make("a")],
  Some: [Schema.Option(Number), Option.some(1)],
  None: [Schema.Option(Number), Option.none()],
  Chunk: [Schema.Chunk(Number), Chunk.make(1)],
  ReadonlySet: [Schema.ReadonlySet(Number), new Set([1])],
  ReadonlyMap: [Schema.ReadonlyMap(String, Number), new Map([["a", 1]])],
  HashSet: [Schema.HashSet(Number), HashSet.make(1)],
  HashMap: [Schema.HashMap(String, Number), HashMap.make(["a", 1])],
  Duration: [Schema.Duration, Duration.seconds(3)],
  DurationFromMillis: [Schema.DurationFromMillis, Duration.seconds(3)],
  Uint8Array: [Schema.Uint8Array, Uint8Array.of(1, 2)],
  Uint8ArrayFromBase64: [Schema.Uint8ArrayFromBase64, Uint8Array.of(1, 2)],
  Either: [Schema.Result(Number, String), Result.succeed(1)],
  "successful Exit": [Schema.Exit(Number, String, Schema.Defect()), Exit.succeed(1)],
  "failed Exit": [Schema.Exit(Number, String, Schema.Defect()), Exit.fail("no")]
}
