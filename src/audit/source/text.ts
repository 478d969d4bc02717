/** A file's text as editors save it: UTF-8 or, with its byte order mark, UTF-16, and any line ending. */
export const decodeText = (bytes: Uint8Array): string => {
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe
    ? "utf-16le"
    : bytes[0] === 0xfe && bytes[1] === 0xff
    ? "utf-16be"
    : "utf-8"
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n")
}
