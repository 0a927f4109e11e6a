import type { Chore } from '../runtime/chore.js'
import { calls, sagas } from '../stores/saga-tables.js'

/** Empties the rows of sagas that ended long ago. What is left keeps their keys from starting them again. */
export function endedSagas(service: string, keepMs: number): Chore {
  const old = (now: number) => ({
    where: { service, ended_at: { not: null, lt: now - keepMs } },
    orderBy: ['ended_at'] as const,
  })
  return {
    isDue: async (rows, now) => (await rows.find(sagas, { ...old(now), limit: 1 })).length > 0,
    async run(rows, now, limit) {
      const id = { in: (await rows.find(sagas, { ...old(now), limit })).map((row) => row.id) }
      await rows.update(sagas, { id }, { set: { ended_at: null, input: null, progress: null } })
    },
  }
}

export function oldAnswers(service: string, keepMs: number): Chore {
  const old = (now: number) => ({ service, answered_at: { not: null, lt: now - keepMs } })
  return {
    isDue: async (rows, now) => (await rows.find(calls, { where: old(now), limit: 1 })).length > 0,
    run: (rows, now, limit) => rows.remove(calls, old(now), limit),
  }
}
