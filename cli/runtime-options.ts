import type { Argv } from 'yargs'
import type { Broker } from '../src/brokers/broker.js'
import { EventsealError } from '../src/contract/errors.js'
import type { Store } from '../src/stores/store.js'
import type { Context } from './context.js'

export function storeOption<Options>(yargs: Argv<Options>): Argv<Options & { store: string | undefined }> {
  return yargs.option('store', {
    type: 'string',
    requiresArg: true,
    describe: 'A SQLite file, a postgres:// or mongodb:// URL, or a module that exports `store`',
    defaultDescription: '$EVENTSEAL_STORE',
  })
}

export function brokerOption<Options>(yargs: Argv<Options>): Argv<Options & { broker: string | undefined }> {
  return yargs.option('broker', {
    type: 'string',
    requiresArg: true,
    describe: "The local broker's file, a kafka:// or redis:// URL, or a module that exports `broker`",
    defaultDescription: '$EVENTSEAL_BROKER',
  })
}

export function serviceOption<Options>(yargs: Argv<Options>): Argv<Options & { service: string | undefined }> {
  return yargs.option('service', { type: 'string', requiresArg: true, describe: "The service's name" })
}

export function jsonOption<Options>(yargs: Argv<Options>): Argv<Options & { json: boolean | undefined }> {
  return yargs.option('json', { type: 'boolean', describe: 'Print only JSON' })
}

export function limitOption<Options>(
  yargs: Argv<Options>,
  describe: string,
): Argv<Options & { limit: number | undefined }> {
  return yargs.option('limit', {
    type: 'number',
    requiresArg: true,
    describe,
    coerce(limit: number): number {
      if (Number.isSafeInteger(limit) && limit > 0) return limit
      throw new EventsealError('USAGE', '--limit takes a whole number, 1 or more.')
    },
  })
}

type Part = 'store' | 'broker'

/** Where the store or broker is, from its option or the environment. */
export function addressOf(part: Part, args: { [P in Part]?: string }, context: Context): string | undefined {
  return args[part] || context.env[`EVENTSEAL_${part.toUpperCase()}`] || undefined
}

function required(part: Part, args: { [P in Part]?: string }, context: Context): string {
  const address = addressOf(part, args, context)
  if (address) return address
  throw new EventsealError('USAGE', `Say where the ${part} is, with --${part} or EVENTSEAL_${part.toUpperCase()}.`)
}

/** Opens the store for the length of `work`. A SQLite file must exist, unless `create` is set. */
export async function withStore<Result>(
  args: { store?: string },
  context: Context,
  work: (store: Store<unknown>) => Promise<Result>,
  { create = false } = {},
): Promise<Result> {
  const { openStore } = await import('./connect/store.js')
  const { store, end } = await openStore(required('store', args, context), context, create)
  try {
    return await work(store)
  } finally {
    await store.close()
    await end?.()
  }
}

/** Opens the broker for the length of `work`. The local broker's file must exist, unless `create` is set. */
export async function withBroker<Result>(
  args: { broker?: string },
  context: Context,
  work: (broker: Broker) => Promise<Result>,
  { create = false } = {},
): Promise<Result> {
  const { openBroker } = await import('./connect/broker.js')
  const broker = await openBroker(required('broker', args, context), context, create)
  try {
    return await work(broker)
  } finally {
    await broker.close()
  }
}
