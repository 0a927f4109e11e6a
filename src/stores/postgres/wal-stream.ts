import type { Client } from 'pg'
import type { Sink } from '../capture/log.js'
import { Pgoutput } from './pgoutput.js'
import { socketOf } from './server.js'

const [DATA, KEEPALIVE, STATUS] = [...'wkr'].map((letter) => letter.charCodeAt(0))
/** A data message begins with its tag, two positions and a time. */
const DATA_HEADER_BYTES = 25
const STATUS_MS = 500
const SILENT_STATUSES = 60

/** How pg writes a CopyData message. It leaves this out of its types. */
interface CopyBoth {
  sendCopyFromChunk(chunk: Buffer): void
}

/** A place in the log, which may be given up once this many rows are confirmed. */
interface Checkpoint {
  readonly rows: number
  position: bigint
}

/** A logical replication stream. It tells the server only of commits whose rows have all been confirmed. */
export class WalStream {
  readonly #client: Client
  readonly #decoder: Pgoutput
  readonly #checkpoints: Checkpoint[] = []
  #pushed = 0
  #confirmed = -1
  #acknowledged = 0n
  #reached = 0n
  #silentStatuses = 0

  constructor(client: Client, source: string, sink: Sink) {
    this.#client = client
    this.#decoder = new Pgoutput(
      source,
      (row) => {
        this.#pushed++
        if (!sink.push(row)) socketOf(client).pause()
      },
      (end) => this.#checkpoint(end),
    )
  }

  /** Streams the transactions that commit from `start` on. Settles only when the stream breaks. */
  async run(slot: string, start: string): Promise<never> {
    const { connection } = this.#client
    let timer: NodeJS.Timeout | undefined
    connection.on('copyData', ({ chunk }: { chunk: Buffer }) => this.#receive(chunk))
    connection.once('replicationStart', () => {
      // On a timer of its own, because a paused socket does not hear the server ask.
      timer = setInterval(() => this.#tick(), STATUS_MS)
      this.#report(true)
    })
    try {
      const options = `proto_version '1', publication_names '${slot}'`
      await this.#client.query(`START_REPLICATION SLOT ${slot} LOGICAL ${start} (${options})`)
      throw new Error('the server ended the replication connection')
    } finally {
      clearInterval(timer)
    }
  }

  /** Whether the server has read its log as far as this position, such as `0/16B3748`. */
  hasReached(position: string): boolean {
    const [high, low] = position.split('/')
    return this.#reached >= (BigInt(`0x${high}`) << 32n) + BigInt(`0x${low}`)
  }

  resume(): void {
    socketOf(this.#client).resume()
  }

  confirm(rows: number): void {
    this.#confirmed = rows
  }

  #receive(message: Buffer): void {
    this.#silentStatuses = 0
    if (message[0] === DATA) this.#decoder.read(message, DATA_HEADER_BYTES)
    else if (message[0] === KEEPALIVE) {
      // Between transactions, the log up to here has nothing more for us. This moves the slot while the outbox is idle.
      if (!this.#decoder.inTransaction) this.#checkpoint(message.readBigUInt64BE(1))
      if (message[17] === 1) this.#report(false)
    }
  }

  #checkpoint(position: bigint): void {
    if (position <= this.#reached) return
    this.#reached = position
    const last = this.#checkpoints.at(-1)
    if (last?.rows === this.#pushed) last.position = position
    else this.#checkpoints.push({ rows: this.#pushed, position })
  }

  #tick(): void {
    const socket = socketOf(this.#client)
    if (socket.isPaused() || ++this.#silentStatuses < SILENT_STATUSES) this.#report(true)
    else socket.destroy(new Error('the replication connection went silent'))
  }

  #report(askForAnswer: boolean): void {
    const finished = this.#checkpoints.findLastIndex(({ rows }) => rows <= this.#confirmed) + 1
    this.#acknowledged = this.#checkpoints.splice(0, finished).at(-1)?.position ?? this.#acknowledged
    // The positions written, flushed and applied; a time, which only statistics use; and the request.
    const status = Buffer.alloc(34)
    status[0] = STATUS as number
    for (const at of [1, 9, 17]) status.writeBigUInt64BE(this.#acknowledged, at)
    status[33] = Number(askForAnswer)
    ;(this.#client.connection as unknown as CopyBoth).sendCopyFromChunk(status)
  }
}
