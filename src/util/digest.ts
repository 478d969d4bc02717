import { sha256 } from "@noble/hashes/sha2"
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils"

/** Stands for a list of secrets and names, such as a key and a model, without giving any of them away. */
export const shortDigest = (parts: ReadonlyArray<string>): string =>
  bytesToHex(sha256(utf8ToBytes(JSON.stringify(parts)))).slice(0, 24)
