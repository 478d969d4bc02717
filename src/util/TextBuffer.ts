/** Joins many small pieces. `+=` would keep a node for each, which outweighs the text of a stream. */
export class TextBuffer {
  length = 0
  private readonly blocks: Array<string> = []
  private readonly pieces: Array<string> = []

  push(piece: string): void {
    this.length += piece.length
    if (this.pieces.push(piece) === 1024) this.blocks.push(this.pieces.splice(0).join(""))
  }

  toString(): string {
    this.blocks.push([...this.blocks.splice(0), ...this.pieces.splice(0)].join(""))
    return this.blocks[0]!
  }
}
