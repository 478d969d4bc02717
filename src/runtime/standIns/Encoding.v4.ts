import * as Base64 from "effect/encoding/Base64"

export const encodeBase64: (input: Uint8Array | string) => string = Base64.encode
