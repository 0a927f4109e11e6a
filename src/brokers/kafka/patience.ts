import { backoffMs } from '../../support/backoff.js'
import { systemEnvironment } from '../../support/environment.js'
import { KafkaRefusal } from './wire/errors.js'

/** With their pauses, about three seconds: enough for a new leader to take over. */
export const ATTEMPTS = 8

export function pauseAfter(attempt: number): Promise<void> {
  return systemEnvironment.sleep(backoffMs(attempt, 25))
}

/** Waits out a coordinator or leader that has only just been chosen. Throws any other error, and one that persists. */
export async function waitOut(error: unknown, attempt: number): Promise<void> {
  if (attempt >= ATTEMPTS || !(error instanceof KafkaRefusal && error.retriable)) throw error
  await pauseAfter(attempt)
}

export async function patiently<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await ask()
    } catch (error) {
      await waitOut(error, attempt)
    }
  }
}
