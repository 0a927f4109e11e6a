import { EventsealError } from '../contract/errors.js'
import type { Finding } from './model.js'

/** A contract could not be loaded. `findings` holds every fault that could be found in one pass. */
export class ContractError extends EventsealError {
  override readonly name: string = 'ContractError'
  readonly findings: Finding[]

  constructor(findings: Finding[]) {
    const errors = findings.filter((finding) => finding.severity === 'error')
    super(
      'CONTRACT_INVALID',
      errors.map(({ file, line, column, message }) => `${file}:${line}:${column} ${message}`).join('\n'),
    )
    this.findings = findings
  }
}
