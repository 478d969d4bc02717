import { sha256 as digest } from "@noble/hashes/sha2"
import { bytesToHex } from "@noble/hashes/utils"

/** The SHA-256 of a text's UTF-8 bytes, in hex. It is synchronous, so it runs in virtual time. */
export const sha256 = (text: string): string => bytesToHex(digest(text))
