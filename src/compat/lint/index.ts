import { loadContracts } from '../../schema/load.js'
import type { Finding, LoadOptions } from '../../schema/model.js'
import { byPlace } from '../../schema/problems.js'
import { documentsOf } from '../snapshot.js'
import { contractWarnings } from '../warnings.js'
import { unwritableEvents } from '../writable.js'
import { designFaults } from './design.js'
import { specificationFaults } from './specification.js'

/** Rules whose faults stop other commands, unless they are lenient. Here they are findings like any other. */
const DOUBTS = new Set(['misspelt-keyword', 'wrong-dialect'])

/** @throws {ContractError} if the contract cannot be loaded even leniently. */
export async function lintContract(
  path: string,
  options: LoadOptions,
): Promise<{ findings: Finding[]; events: number }> {
  const loaded = loadContracts(path, { ...options, lenient: true })
  const isError = ({ rule }: Finding): boolean => rule === 'invalid-example' || (DOUBTS.has(rule) && !options.lenient)
  const events = documentsOf(loaded.contracts).flatMap((document) => document.events)
  const findings = [
    ...(await contractWarnings(loaded)).map((one): Finding => (isError(one) ? { ...one, severity: 'error' } : one)),
    ...(await specificationFaults(loaded.contracts, options)),
    ...(await unwritableEvents(events)),
    ...loaded.contracts.flatMap(designFaults),
  ]
  findings.sort(byPlace)
  return { findings, events: events.length }
}
