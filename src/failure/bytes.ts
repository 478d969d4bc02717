/** Reads a body that may be bytes, from this realm or another. */

export const isBytes = (value: unknown): value is Uint8Array | ArrayBuffer =>
  ArrayBuffer.isView(value) || Object.prototype.toString.call(value) === "[object ArrayBuffer]"

/** Bytes become text, and anything else stays as it is. */
export const decoded = (body: unknown): unknown => isBytes(body) ? new TextDecoder().decode(body) : body
