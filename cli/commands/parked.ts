import { isUtf8 } from 'node:buffer'
import { EventsealError } from '../../src/contract/errors.js'
import type { ParkedEvent, ParkedMessage } from '../../src/operations/parked.js'
import type { Store } from '../../src/stores/store.js'
import { formatDuration } from '../../src/support/duration.js'
import { defineCommand } from '../command.js'
import { jsonOption, limitOption, storeOption, withStore } from '../runtime-options.js'
import { suggest } from '../suggest.js'
import { table } from '../table.js'
import { printable } from '../terminal.js'

const DEFAULT_LIMIT = 100

function list(events: readonly ParkedEvent[], limit: number): string {
  if (events.length === 0) return 'No event is parked.'
  const rows = events.map(({ id, owner, type, parkedAt, attempts, waiting, error }) => {
    const age = formatDuration(Math.max(0, Date.now() - parkedAt.getTime()))
    return [id, owner, type || '-', age, attempts, waiting, error.split('\n', 1)[0]?.slice(0, 160) ?? '']
  })
  const more = events.length === limit ? `\nThese are the first ${limit}. --limit shows more.` : ''
  return table([['id', 'owner', 'type', 'parked for', 'attempts', 'waiting', 'error'], ...rows]) + more
}

/** The value as text, or in base64 if it is not UTF-8. */
function readable({ value, ...rest }: ParkedMessage): object {
  const encoding = value === null || isUtf8(value) ? 'utf8' : 'base64'
  return { ...rest, encoding, value: value && Buffer.from(value).toString(encoding) }
}

function show(message: ParkedMessage): string {
  return Object.entries(readable(message))
    .map(([name, value]) => {
      const text = typeof value === 'string' ? value : JSON.stringify(value)
      return `${name.padEnd(9)} ${text
        .split('\n')
        .map(printable)
        .join(`\n${' '.repeat(10)}`)}`
    })
    .join('\n')
}

/** A mistyped owner must not look like one with nothing parked. */
async function checkOwner(store: Store<unknown>, owner: string): Promise<void> {
  const { ownersIn } = await import('../../src/operations/status.js')
  const known = await ownersIn(store)
  if (known.includes(owner)) return
  throw new EventsealError('USAGE', `The store knows no consumer or service "${owner}". ${suggest(owner, known)}`)
}

export const parked = defineCommand({
  usage: 'parked <action> [id]',
  summary: 'List, show, replay or discard parked events',
  examples: [
    ['eventseal parked list --store orders.db', 'What is parked, and why'],
    ['eventseal parked replay --all --owner orders/billing', 'Try them again after a fix'],
  ],
  options: (yargs) =>
    jsonOption(limitOption(storeOption(yargs), `The most events to list [default: ${DEFAULT_LIMIT}]`))
      .positional('action', { choices: ['list', 'show', 'replay', 'discard'] as const, demandOption: true })
      .positional('id', { type: 'string', describe: "An event's id" })
      .option('all', { type: 'boolean', describe: 'Replay or discard every parked event' })
      .option('owner', {
        type: 'string',
        requiresArg: true,
        describe: "A consumer as service/consumer, or a relay's service",
      }),
  async run(args, context) {
    const { action, id, all, owner, limit = DEFAULT_LIMIT } = args
    if (action === 'show' && id === undefined) throw new EventsealError('USAGE', "parked show takes an event's id.")
    if ((action === 'replay' || action === 'discard') && (id === undefined) === !all) {
      throw new EventsealError('USAGE', `parked ${action} takes either an event's id or --all.`)
    }
    const { parkedEvents } = await import('../../src/operations/parked.js')
    const { systemEnvironment } = await import('../../src/support/environment.js')
    const notParked = (): Error =>
      new EventsealError('NOT_PARKED', `No parked event has the id ${id}. See: eventseal parked list`)

    const [json, text] = await withStore(args, context, async (store): Promise<[unknown, string]> => {
      if (owner) await checkOwner(store, owner)
      const events = parkedEvents(store, systemEnvironment)
      if (action === 'list') {
        const found = await events.list({ owner, limit })
        return [found, list(found, limit)]
      }
      if (action === 'show') {
        const found = (await events.show(id ?? '')).filter((each) => !owner || each.owner === owner)
        if (found.length === 0) throw notParked()
        return [found.map(readable), found.map(show).join('\n\n')]
      }
      context.progress(action === 'replay' ? 'Replaying' : 'Discarding')
      const count = await events[action](id === undefined ? { all: true, owner } : { id, owner })
      if (count === 0 && id !== undefined) throw notParked()
      const outcome = action === 'replay' ? 'will be tried again by the running service' : 'discarded'
      return [{ count }, `${count} ${count === 1 ? 'event' : 'events'} ${outcome}.`]
    })
    context.print(args.json ? JSON.stringify(json, null, 2) : text)
    return 0
  },
})
