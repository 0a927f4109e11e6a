import { EventsealError } from '../../contract/errors.js'

/**
 * Thrown by a local step to say no. The step's writes are rolled back, it is not tried again, and the saga is
 * compensated. `data` must be JSON, and appears in the saga's outcome.
 */
export class Refusal extends EventsealError {
  override readonly name: string = 'Refusal'
  readonly refusal: string
  readonly data: unknown

  constructor(refusal: string, data?: unknown) {
    super('STEP_REFUSED', `Refused: ${refusal}`)
    this.refusal = refusal
    this.data = data
  }
}
