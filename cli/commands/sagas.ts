import { EventsealError } from '../../src/contract/errors.js'
import type { SagaDetails, SagaOperations, SagaSummary, WaitingFor } from '../../src/saga/operations.js'
import { formatDuration } from '../../src/support/duration.js'
import { defineCommand } from '../command.js'
import { jsonOption, limitOption, serviceOption, storeOption, withStore } from '../runtime-options.js'
import { table } from '../table.js'
import { printable } from '../terminal.js'

const DEFAULT_LIMIT = 100
const STATES = ['queued', 'running', 'compensating', 'completed', 'compensated', 'needs-attention', 'stranded'] as const

function stateOf({ state, needsAttention, stranded }: SagaSummary): string {
  return [state, needsAttention && 'needs attention', stranded && 'stranded'].filter(Boolean).join(', ')
}

function list(sagas: readonly SagaSummary[], state: string | undefined, limit: number): string {
  if (sagas.length === 0)
    return state ? `No saga is listed as ${state}.` : 'No saga is unfinished. --state lists others.'
  const rows = sagas.map((each) => {
    const age = formatDuration(Math.max(0, Date.now() - each.startedAt.getTime()))
    return [each.id, `${each.service}/${each.saga}`, each.key, stateOf(each), each.step ?? '-', age]
  })
  const more = sagas.length === limit ? `\nThese are the first ${limit}. --limit shows more.` : ''
  return table([['id', 'saga', 'key', 'state', 'step', 'age'], ...rows]) + more
}

function waitsFor(waiting: WaitingFor): string {
  if (waiting.kind === 'reply') return `the reply to ${waiting.command}, until ${waiting.until.toISOString()}`
  if (waiting.kind === 'retry') return `its next try, at ${waiting.at.toISOString()}`
  return waiting.locks.map(({ entity, holder }) => `the lock on ${entity}, which ${holder} holds`).join('\n')
}

function show(saga: SagaDetails): string {
  const history = saga.history.map(
    ({ at, happening, times }) => `${at.toISOString()}  ${printable(happening)}${times > 1 ? ` (${times} times)` : ''}`,
  )
  const fields = {
    id: saga.id,
    saga: `${saga.service}/${saga.saga}, version ${saga.version}`,
    key: printable(saga.key),
    state: stateOf(saga),
    step: saga.step,
    'waits for': saga.waitingFor && waitsFor(saga.waitingFor),
    failure: saga.failure && JSON.stringify(saga.failure),
    error: saga.error,
    input: history.length > 0 && JSON.stringify(saga.input),
    results: history.length > 0 && JSON.stringify(saga.results),
    history: history.join('\n') || 'cleaned up',
  }
  return Object.entries(fields)
    .flatMap(([name, text]) =>
      (text ? text.split('\n') : []).map((line, at) => (at ? '' : name).padEnd(11) + printable(line)),
    )
    .join('\n')
}

async function act(sagas: SagaOperations, action: 'retry' | 'cancel', id: string): Promise<[unknown, string]> {
  if (await sagas[action](id)) {
    return [{ id, action }, `The running service will ${action === 'retry' ? 'try it again now' : 'compensate it'}.`]
  }
  const { state } = await sagas.show(id)
  throw action === 'retry'
    ? new EventsealError('NOTHING_TO_RETRY', `The saga is ${state}, with no failed step or unanswered command.`)
    : new EventsealError('TOO_LATE_TO_CANCEL', `The saga is ${state}, and has come to its pivot or its end.`)
}

export const sagas = defineCommand({
  usage: 'sagas <action> [id]',
  summary: 'List, show, retry or cancel sagas',
  examples: [
    ['eventseal sagas list --state needs-attention --store trips.db', 'Which sagas are stuck'],
    ['eventseal sagas show --service trips --saga create-trip --key t-18', "One saga's history, and what it waits for"],
  ],
  options: (yargs) =>
    jsonOption(limitOption(serviceOption(storeOption(yargs)), `The most sagas to list [default: ${DEFAULT_LIMIT}]`))
      .positional('action', { choices: ['list', 'show', 'retry', 'cancel'] as const, demandOption: true })
      .positional('id', { type: 'string', describe: "A saga's id" })
      .option('state', { choices: STATES, requiresArg: true, describe: 'Which to list [default: the unfinished]' })
      .option('saga', { type: 'string', requiresArg: true, describe: "The name of the sagas' definition" })
      .option('key', { type: 'string', requiresArg: true, describe: 'With --service and --saga, stands for the id' }),
  async run(args, context) {
    const { action, service, saga, key, state, limit = DEFAULT_LIMIT } = args
    const { sagaOperations } = await import('../../src/saga/operations.js')
    const { sagaIdOf } = await import('../../src/saga/engine/start.js')
    const { systemEnvironment } = await import('../../src/support/environment.js')
    const id = args.id ?? (service && saga && key ? sagaIdOf(service, saga, key) : undefined)
    if (action === 'list' ? (args.id ?? key) !== undefined : id === undefined) {
      const takes = action === 'list' ? 'no id or --key' : "a saga's id, or --service, --saga and --key"
      throw new EventsealError('USAGE', `sagas ${action} takes ${takes}.`)
    }

    context.progress('Reading')
    const [json, text] = await withStore(args, context, async (store): Promise<[unknown, string]> => {
      const operations = sagaOperations(store, systemEnvironment, { service })
      if (action === 'list') {
        const found = await operations.list({ state, saga, limit })
        return [found, list(found, state, limit)]
      }
      if (action !== 'show') return act(operations, action, id ?? '')
      const found = await operations.show(id ?? '')
      return [found, show(found)]
    })
    context.print(args.json ? JSON.stringify(json, null, 2) : text)
    return 0
  },
})
