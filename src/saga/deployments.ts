import { hasCode } from '../contract/errors.js'
import { ALIVE_MS, REGISTER_EVERY_MS } from '../inbox/registry.js'
import type { Running, Runtime } from '../runtime/runtime.js'
import { distinct } from '../stores/distinct.js'
import type { Rows, Where } from '../stores/rows.js'
import { type SagaRow, sagas, UNFINISHED } from '../stores/saga-tables.js'
import { leases } from '../stores/tables.js'

function leaseName(service: string, definition: string): string {
  return `saga ${definition} ${service}`
}

/** The definitions that a service's unfinished sagas run on. */
export async function definitionsInUse(rows: Rows, service: string): Promise<string[]> {
  const found: string[] = []
  for (const state of UNFINISHED) found.push(...(await distinct(rows, sagas, 'definition', { state, service })))
  return [...new Set(found)]
}

/** Matches a service's unfinished sagas, or those that run on some definitions, through their index. */
export function unfinished(service: string, definitions?: readonly string[]): Where<SagaRow> {
  return { state: { in: UNFINISHED }, service, definition: { not: null, ...(definitions && { in: definitions }) } }
}

/** Those of the definitions that no running instance of the service has. */
export async function strandedAmong(
  rows: Rows,
  service: string,
  definitions: readonly string[],
  now: number,
): Promise<string[]> {
  if (definitions.length === 0) return []
  const name = { in: definitions.map((definition) => leaseName(service, definition)) }
  const alive = await rows.find(leases, { where: { name, expires_at: { gt: now } } })
  return definitions.filter((definition) => !alive.some((lease) => lease.name === leaseName(service, definition)))
}

/** Logs an error for each definition that unfinished sagas need, and that this instance lacks. */
export async function reportStranding<Tx>(runtime: Runtime<Tx>, own: readonly string[]): Promise<void> {
  const { name: service, store, logger } = runtime
  for (const definition of await definitionsInUse(store.rows(), service)) {
    if (own.includes(definition)) continue
    const [saga, version] = definition.split('/')
    const count = await store.rows().count(sagas, unfinished(service, [definition]))
    logger.error(
      { service, saga, version: Number(version), count },
      'Unfinished sagas were started on steps that this process does not have, and are stranded unless another has them. Pass their definition to service.saga() after the new one',
    )
  }
}

/** Keeps saying that a running instance has these definitions. */
export async function announce<Tx>(runtime: Runtime<Tx>, definitions: readonly string[]): Promise<Running> {
  const { name: service, store, environment, monitor } = runtime
  const step = async (): Promise<undefined> => {
    const expires_at = environment.now() + ALIVE_MS
    const rows = definitions
      .toSorted()
      .map((definition) => ({ name: leaseName(service, definition), token: 0, expires_at }))
    // A conflict is another instance saying the same.
    await store
      .rows()
      .put(leases, rows)
      .catch((error) => hasCode(error, 'TRANSACTION_CONFLICT') || Promise.reject(error))
  }
  await step()
  return monitor.loop({ name: 'saga definitions', pollMs: REGISTER_EVERY_MS, step })
}
