import { counted } from '../../contract/counted.js'
import { EventsealError, hasCode, messageOf } from '../../contract/errors.js'
import { sequenceDiagram } from '../timeline/mermaid.js'
import { formatTimeline, MAX_SHOWN_STEPS } from '../timeline/report.js'
import { type Step, stepsOf } from '../timeline/steps.js'
import { InvariantBroken } from '../world/world.js'
import type { Run } from './run.js'

interface Finding {
  readonly seed: number
  readonly schedules: number
  /** False if the same choices did not fail in the same way again. */
  readonly replays: boolean
}

const UNREPEATABLE =
  'This schedule did not fail the same way when it was run again, so it is not shrunk. The scenario depends on something that the kit does not control: state kept between schedules, Date.now(), Math.random(), or real I/O that races.'

/** A schedule broke an invariant, made the scenario throw, or never settled. The message is the whole report. */
export class SimulationError extends EventsealError {
  override readonly name: string = 'SimulationError'
  /** Fails on its first schedule, with this same timeline. */
  readonly seed: number
  /** How many schedules were run, up to and with the one that failed. 0 if the plain run before them did. */
  readonly schedules: number
  /** The name of the invariant that broke, if one did. */
  readonly invariant: string | undefined
  readonly #steps: readonly Step[]

  constructor({ entries, failure, plan, requests }: Run, { seed, schedules, replays }: Finding) {
    const error = failure?.error
    const steps = stepsOf(entries)
    const isOwn = error instanceof InvariantBroken || hasCode(error, 'NEVER_SETTLED', 'STUCK')
    const omitted = [...plan.omitted].map((id) => requests.get(id))
    const report = [
      isOwn ? error.message : `The scenario threw: ${messageOf(error)}`,
      `${schedules > 0 ? `Schedule ${schedules} found it` : 'The plain run, with no fault, found it'}. It takes ${counted(steps.length, 'step')}:`,
      formatTimeline(steps),
      omitted.length > 0 ? `Left out, as it fails without them: ${omitted.join('; ')}.` : '',
      steps.length > 0 && steps.length <= MAX_SHOWN_STEPS ? `\`\`\`mermaid\n${sequenceDiagram(steps)}\n\`\`\`` : '',
      replays ? `To replay it, pass { seed: ${seed} } to simulate.` : `${UNREPEATABLE} Its seed was ${seed}.`,
    ]
    const cause = isOwn ? error.cause : error
    super(isOwn ? error.code : 'SCENARIO_FAILED', report.filter(Boolean).join('\n\n'), cause ? { cause } : undefined)
    this.seed = seed
    this.schedules = schedules
    this.invariant = error instanceof InvariantBroken ? error.invariant : undefined
    this.#steps = steps
  }

  // Getters, so that a test runner does not print again what the message already says.

  /** The shrunk schedule. */
  get steps(): readonly Step[] {
    return this.#steps
  }

  /** The steps as a Mermaid sequence diagram. */
  get diagram(): string {
    return sequenceDiagram(this.#steps)
  }
}
