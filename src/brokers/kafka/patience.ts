import { backoffMs } from '../../support/backoff.js'
import { systemEnvironment } from '../../support/environment.js'
import { KafkaRefusal } from './wire/errors.js'

/** With backoff, about three seconds. */
const ATTEMPTS = 8

/** Waits out a coordinator or leader that has only just been chosen. Throws any other error, and one that persists. */
export async function waitOut(error: unknown, attempt: number): Promise<void> {
  if (attempt >= ATTEMPTS || !(error instanceof KafkaRefusal && error.retriable)) throw error
  await systemEnvironment.sleep(backoffMs(attempt, 25))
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
