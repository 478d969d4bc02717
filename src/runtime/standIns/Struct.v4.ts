import * as Struct from "effect/Struct"

export const pick = <S extends object, const K extends keyof S>(self: S, ...keys: ReadonlyArray<K>): Pick<S, K> =>
  Struct.pick(self, keys)
