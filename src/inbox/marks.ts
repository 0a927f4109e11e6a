import { indexable } from '../runtime/lanes.js'
import type { Rows } from '../stores/rows.js'
import { type MarkRow, marks } from '../stores/tables.js'
import type { Received } from './receive.js'

/** An event's place in a stream whose events first reach a consumer in order. */
export type Origin = [stream: string, ordinal: string, time: number]

/** Publish times within a key can run slightly against its sequence, as they are taken before its counter is locked. */
const CLOCK_SLACK_MS = 60_000

/** Compares offsets and sequences: decimal numbers, or two joined by a dash. */
function compareOrdinals(a: string, b: string): number {
  const [aHigh = '', aLow = ''] = a.split('-')
  const [bHigh = '', bLow = ''] = b.split('-')
  const compare = (x: string, y: string): number => x.length - y.length || (x < y ? -1 : x > y ? 1 : 0)
  return compare(aHigh, bHigh) || compare(aLow, bLow)
}

/**
 * Where an event stands: in its key's sequence, or else in its partition. One with an id but no sequence could come
 * again at a later offset, so it also stands in its source's time.
 */
export function originsOf({ stream, sequence, time, delivery, source, hasOwnId }: Received): Origin[] {
  if (sequence !== undefined) return [[stream, String(sequence), time]]
  const { topic, partition, offset, timestamp } = delivery
  const place: Origin = [indexable(topic, partition), offset, timestamp]
  return hasOwnId ? [place, [indexable(source, topic, 0, 0), '0', time]] : [place]
}

/** One kind of a consumer's marks, for the streams of one transaction. */
export class Marks {
  readonly #marks: Map<string, MarkRow>
  readonly #changed = new Map<string, MarkRow>()
  readonly #scope: Pick<MarkRow, 'consumer' | 'kind'>

  private constructor(scope: Pick<MarkRow, 'consumer' | 'kind'>, found: readonly MarkRow[]) {
    this.#scope = scope
    this.#marks = new Map(found.map((mark) => [mark.stream, mark]))
  }

  static async read(rows: Rows, scope: Pick<MarkRow, 'consumer' | 'kind'>, streams: Iterable<string>): Promise<Marks> {
    return new Marks(scope, await rows.find(marks, { where: { ...scope, stream: { in: [...new Set(streams)] } } }))
  }

  /** True if the mark has passed this place. The time tells a stream that has started again from one that repeats. */
  covers([stream, ordinal, time]: Origin): boolean {
    const mark = this.#marks.get(stream)
    return mark !== undefined && time <= mark.time && compareOrdinals(ordinal, mark.ordinal) <= 0
  }

  /** True if a later event of this key has been applied: by sequence where both have one, and otherwise by time. */
  isStale({ lane, sequence, time }: Received): boolean {
    const mark = this.#marks.get(lane)
    if (!mark) return false
    if (sequence === undefined || mark.ordinal === '0') return time < mark.time
    return sequence < Number(mark.ordinal) && time <= mark.time + CLOCK_SLACK_MS
  }

  /** Moves the mark up to this place, and never back. */
  raise([stream, ordinal, time]: Origin): void {
    const old = this.#marks.get(stream) ?? { ordinal, time }
    const isLower = compareOrdinals(ordinal, old.ordinal) < 0
    // A lower ordinal at a much later time is a stream that has started again.
    const keepsOld = isLower && time <= old.time + CLOCK_SLACK_MS
    const mark = { ...this.#scope, stream, ordinal: keepsOld ? old.ordinal : ordinal, time: Math.max(time, old.time) }
    this.#marks.set(stream, mark)
    this.#changed.set(stream, mark)
  }

  async save(rows: Rows): Promise<void> {
    if (this.#changed.size > 0) await rows.put(marks, [...this.#changed.values()])
  }
}
