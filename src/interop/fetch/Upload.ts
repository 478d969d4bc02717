/** A request body that is a stream. It is sent as it comes, and its start is kept so that a retry can send it too. */
export class Upload {
  /** Whether another attempt could send the whole body. */
  isRepeatable = true
  /** Whether the caller's own stream has failed. */
  hasFailed = false
  /** Every read so far. Once the body is too long to repeat, each is dropped when it has been sent. */
  private readonly reads = new Map<number, Promise<Uint8Array | undefined>>()
  private size = 0
  private readonly reader: ReadableStreamDefaultReader<Uint8Array>
  private readonly maxBytes: number

  constructor(stream: ReadableStream<Uint8Array>, maxBytes: number) {
    this.reader = stream.getReader()
    this.maxBytes = maxBytes
  }

  /** The body from its start, for one attempt. It ends early once that attempt's signal aborts. */
  open(signal: AbortSignal): ReadableStream<Uint8Array> {
    let index = 0
    return new ReadableStream(
      {
        pull: async (controller) => {
          signal.throwIfAborted()
          if (index === 0 && !this.isRepeatable) throw new TypeError("The request's body is too long to send again")
          const bytes = await this.read(index)
          signal.throwIfAborted()
          if (!this.isRepeatable) this.reads.delete(index)
          index++
          return bytes === undefined ? controller.close() : controller.enqueue(bytes)
        }
      },
      { highWaterMark: 0 }
    )
  }

  cancel(reason: unknown): void {
    this.reader.cancel(reason).catch(() => {})
  }

  private read(index: number): Promise<Uint8Array | undefined> {
    const read = this.reads.get(index) ?? this.reader.read().then(({ value }) => {
      if ((this.size += value?.length ?? 0) > this.maxBytes) this.isRepeatable = false
      return value
    }, (error) => {
      this.isRepeatable = false
      this.hasFailed = true
      throw error
    })
    this.reads.set(index, read)
    return read
  }
}
