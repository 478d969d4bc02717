/** SHA-256 (FIPS 180-4). Web Crypto's is asynchronous and Node's is not portable, so neither serves the simulator. */

const primes: Array<number> = []
for (let n = 2; primes.length < 64; n++) if (primes.every((prime) => n % prime !== 0)) primes.push(n)

/** The standard's constants are the first 32 bits of the fractions of the primes' square and cube roots. */
const fraction = (root: number): number => (root % 1) * 2 ** 32 | 0
const initial = Int32Array.from(primes.slice(0, 8), (prime) => fraction(Math.sqrt(prime)))
const constants = Int32Array.from(primes, (prime) => fraction(Math.cbrt(prime)))

const rotate = (word: number, bits: number): number => word >>> bits | word << 32 - bits
const encoder = new TextEncoder()
const words = new Int32Array(64)

const compress = (state: Int32Array, bytes: Uint8Array, offset: number): void => {
  for (let i = 0, at = offset; i < 16; i++, at += 4) {
    words[i] = bytes[at]! << 24 | bytes[at + 1]! << 16 | bytes[at + 2]! << 8 | bytes[at + 3]!
  }
  for (let i = 16; i < 64; i++) {
    const x = words[i - 15]!, y = words[i - 2]!
    words[i] = words[i - 16]! + (rotate(x, 7) ^ rotate(x, 18) ^ x >>> 3) +
      words[i - 7]! + (rotate(y, 17) ^ rotate(y, 19) ^ y >>> 10)
  }
  let a = state[0]!, b = state[1]!, c = state[2]!, d = state[3]!
  let e = state[4]!, f = state[5]!, g = state[6]!, h = state[7]!
  for (let i = 0; i < 64; i++) {
    const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (e & f ^ ~e & g) + constants[i]! + words[i]! | 0
    const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + (a & b ^ a & c ^ b & c) | 0
    h = g
    g = f
    f = e
    e = d + first | 0
    d = c
    c = b
    b = a
    a = first + second | 0
  }
  state.set([a, b, c, d, e, f, g, h].map((word, i) => word + state[i]!))
}

/** The digest of a text's UTF-8 bytes, as 64 hex digits. */
export const sha256 = (text: string): string => {
  const bytes = encoder.encode(text)
  const state = initial.slice()
  const whole = bytes.length - bytes.length % 64
  for (let offset = 0; offset < whole; offset += 64) compress(state, bytes, offset)
  const tail = new Uint8Array(bytes.length - whole < 56 ? 64 : 128)
  tail.set(bytes.subarray(whole))
  tail[bytes.length - whole] = 0x80
  for (let bits = bytes.length * 8, at = tail.length - 1; bits > 0; bits = Math.floor(bits / 256)) tail[at--] = bits
  for (let offset = 0; offset < tail.length; offset += 64) compress(state, tail, offset)
  let hex = ""
  for (const word of state) hex += (word >>> 0).toString(16).padStart(8, "0")
  return hex
}
