import { EventsealError, messageOf } from '../contract/errors.js'
import { oldestUnsentAgeMs, type ServiceStatus } from '../operations/status.js'
import type { Problem } from '../runtime/monitor.js'
import type { Runtime } from '../runtime/runtime.js'
import { checkKnown } from '../support/settings.js'
import type { Health } from './service.js'

const PROBE_TIMEOUT_MS = 3000

/** The outbox shows a relay that has stopped even when that relay runs in another process. */
async function probeOutbox<Tx>({ name, store, environment }: Runtime<Tx>, stalledAfterMs: number): Promise<Problem[]> {
  const now = environment.now()
  const problem = (part: string, message: string, since = now): Problem[] => [{ part, message, since: new Date(since) }]
  const answered = new AbortController()
  return Promise.race([
    oldestUnsentAgeMs(store, name, now).then(
      (ageMs = 0) =>
        ageMs > stalledAfterMs
          ? problem('outbox', `An event has been unsent for ${Math.round(ageMs / 1000)} s`, now - ageMs)
          : [],
      (error) => problem('store', messageOf(error)),
    ),
    environment.sleep(PROBE_TIMEOUT_MS, answered.signal).then(() => problem('store', 'The store does not answer')),
  ]).finally(() => answered.abort())
}

export async function checkHealth<Tx>(
  runtime: Runtime<Tx>,
  isRunning: boolean,
  stalledAfterMs: number,
): Promise<Health> {
  const problems = isRunning
    ? [...(await probeOutbox(runtime, stalledAfterMs)), ...runtime.monitor.problems(stalledAfterMs)]
    : [{ part: 'service', message: 'The service is not running', since: new Date(runtime.environment.now()) }]
  return { ok: problems.length === 0, problems }
}

/** What a service still has to do by itself, in words. */
export function workLeft({ outbox, consumers }: ServiceStatus, own: readonly string[]): string[] {
  const unsent = outbox.backlog + outbox.retrying
  return [
    ...(unsent > 0 ? [`${unsent} unsent`] : []),
    ...consumers
      .filter(({ name, lag, retrying }) => own.includes(name) && (lag !== 0 || retrying > 0))
      .map(
        ({ name, lag, lagError, retrying }) =>
          `${name} has ${lag ?? `an unknown number (${lagError})`} to read and ${retrying} to retry`,
      ),
  ]
}

/** Waits until `look` finds nothing left. */
export async function drain<Tx>(
  { name, environment }: Runtime<Tx>,
  options: { timeoutMs?: number; signal?: AbortSignal },
  look: () => Promise<string[]>,
): Promise<void> {
  checkKnown('drain', options, ['timeoutMs', 'signal'])
  const { timeoutMs = 30_000, signal } = options
  const giveUpAt = environment.now() + timeoutMs
  // One look is not a snapshot: an event can move from a part not yet read to one already read.
  for (let quietLooks = 0; quietLooks < 3 && !signal?.aborted; ) {
    const lookedAt = environment.now()
    const left = await look()
    quietLooks = left.length === 0 ? quietLooks + 1 : 0
    if (quietLooks > 0) continue
    if (environment.now() > giveUpAt) {
      throw new EventsealError('DRAIN_TIMEOUT', `${name} still has work after ${timeoutMs} ms: ${left.join('; ')}`)
    }
    // Counting a large backlog is dear, so look less often the longer a look takes.
    await environment.sleep(Math.min(1000, 10 + 10 * (environment.now() - lookedAt)), signal)
  }
}
