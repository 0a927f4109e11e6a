import type { OutboxRow } from '../tables.js'

const [BEGIN, COMMIT, RELATION, INSERT, NULL, MINUS, ZERO] = [...'BCRIn-0'].map((letter) => letter.charCodeAt(0))

/** Reads the messages of the pgoutput plugin, version 1, for a publication of inserts into the outbox. */
export class Pgoutput {
  /** Whether a transaction has begun, and its commit has yet to be read. */
  inTransaction = false
  readonly #source: string
  readonly #onRow: (row: OutboxRow) => void
  readonly #onCommit: (end: bigint) => void
  /** The column names of each relation. A partitioned table is described with each of its partitions. */
  readonly #columns = new Map<number, string[]>()

  constructor(source: string, onRow: (row: OutboxRow) => void, onCommit: (end: bigint) => void) {
    this.#source = source
    this.#onRow = onRow
    this.#onCommit = onCommit
  }

  /** `bytes` belong to the driver, which will reuse them, so nothing may keep a view of them. */
  read(bytes: Buffer, start: number): void {
    const kind = bytes[start]
    if (kind === INSERT) this.#insert(bytes, start + 1)
    else if (kind === BEGIN) this.inTransaction = true
    else if (kind === RELATION) this.#relation(bytes, start + 1)
    else if (kind === COMMIT) {
      this.inTransaction = false
      // After the flags and the commit's own position comes its end.
      this.#onCommit(bytes.readBigUInt64BE(start + 10))
    }
  }

  /** An id, two names, the replica identity, a count, and for each column: flags, a name, a type and its modifier. */
  #relation(bytes: Buffer, start: number): void {
    const afterText = (at: number): number => bytes.indexOf(0, at) + 1
    const names: string[] = []
    for (let at = afterText(afterText(start + 4)) + 3; at < bytes.length; at = afterText(at + 1) + 8) {
      names.push(bytes.toString('utf8', at + 1, afterText(at + 1) - 1))
    }
    this.#columns.set(bytes.readUInt32BE(start), names)
  }

  /** A relation's id, a tag, a count, and for each column a tag and, unless it is null, a length and a text. */
  #insert(bytes: Buffer, start: number): void {
    const row: OutboxRow = {
      position: 0,
      id: '',
      source: '',
      topic: '',
      key: null,
      sequence: null,
      type: '',
      time: 0,
      headers: null,
      payload: '',
      sent_at: null,
    }
    let at = start + 7
    for (const name of this.#columns.get(bytes.readUInt32BE(start)) ?? []) {
      if (bytes[at++] === NULL) continue
      const from = at + 4
      at = from + bytes.readUInt32BE(at)
      switch (name) {
        case 'position':
        case 'sequence':
        case 'time':
          row[name] = integer(bytes, from, at)
          break
        case 'id':
        case 'source':
        case 'topic':
        case 'key':
        case 'type':
        case 'headers':
        case 'payload':
          row[name] = bytes.toString('utf8', from, at)
          break
        // A row that is inserted as sent comes from a restore.
        case 'sent_at':
          return
      }
    }
    if (row.source === this.#source) this.#onRow(row)
  }
}

function integer(bytes: Buffer, from: number, to: number): number {
  if (bytes[from] === MINUS) return -integer(bytes, from + 1, to)
  let value = 0
  for (let at = from; at < to; at++) value = value * 10 + ((bytes[at] as number) - (ZERO as number))
  return value
}
