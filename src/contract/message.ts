/** A message as a broker carries it. Text is sent as UTF-8. */
export interface Message {
  readonly topic: string
  readonly key: string | null
  readonly value: string
  readonly headers: Readonly<Record<string, string>>
}

/** A message as it was read, which any producer may have written. */
export interface Delivery {
  readonly topic: string
  readonly partition: number
  /** Grows within the partition: a decimal number, or two joined by a dash. */
  readonly offset: string
  /** When the broker or the producer stamped it, in ms since the epoch. The same on every redelivery. */
  readonly timestamp: number
  readonly key: string | null
  readonly value: string | Uint8Array | null
  /** A repeated header has all its values. */
  readonly headers: Readonly<Record<string, string | readonly string[]>>
}
