import { existsSync, readFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import type { Argv } from 'yargs'
import type { Against } from '../src/compat/baseline/against.js'
import { EventsealError, messageOf } from '../src/contract/errors.js'
import { isObject } from '../src/contract/json.js'
import type { LoadOptions } from '../src/schema/model.js'
import type { Context } from './context.js'

export interface ContractArguments {
  contract: string
  lenient?: boolean | undefined
  'skip-unsupported'?: boolean | undefined
  map?: string[] | undefined
}

/** The `[contract]` argument and the options for reading it. */
export function contractOptions(yargs: Argv): Argv<ContractArguments> {
  return yargs
    .positional('contract', {
      type: 'string',
      default: 'schemas',
      describe: 'An AsyncAPI file, a JSON Schema file, or a folder of them',
    })
    .option('skip-unsupported', { type: 'boolean', describe: 'Leave out messages whose payload is Avro or Protobuf' })
    .option('map', {
      type: 'string',
      array: true,
      nargs: 1,
      describe: 'Read $refs that start with a URL from a local file or folder: <url>=<path>',
    })
}

/** The contract's absolute path, and how to read it: flags first, then the `eventseal` key of package.json. */
export function contractOf(args: ContractArguments, context: Context): { path: string; options: LoadOptions } {
  const saved = savedOptions(context.cwd)
  const urlMap = { ...saved.urlMap }
  for (const entry of args.map ?? []) {
    const at = entry.lastIndexOf('=')
    if (at < 1) throw new EventsealError('USAGE', `--map takes <url>=<path>, but got "${entry}".`)
    urlMap[entry.slice(0, at)] = context.resolve(entry.slice(at + 1))
  }
  return {
    path: context.resolve(args.contract),
    options: {
      lenient: args.lenient ?? saved.lenient,
      skipUnsupported: args['skip-unsupported'] ?? saved.skipUnsupported,
      urlMap,
    },
  }
}

/** The baseline that `--against` names, if it is given. */
export function baselineOf({ against }: { against?: string | undefined }, { cwd }: Context): Against | undefined {
  return against === undefined ? undefined : { baseline: against, cwd }
}

function savedOptions(folder: string): LoadOptions {
  const file = join(folder, 'package.json')
  if (!existsSync(file)) return dirname(folder) === folder ? {} : savedOptions(dirname(folder))
  const refuse = (problem: string): EventsealError => new EventsealError('INVALID_OPTIONS', `${file}: ${problem}`)
  let saved: unknown
  try {
    saved = JSON.parse(new TextDecoder().decode(readFileSync(file)))?.eventseal ?? {}
  } catch (error) {
    throw refuse(messageOf(error))
  }
  const { lenient = false, skipUnsupported = false, map = {}, ...others } = isObject(saved) ? saved : { saved }
  if (
    Object.keys(others).length > 0 ||
    typeof lenient !== 'boolean' ||
    typeof skipUnsupported !== 'boolean' ||
    !isObject(map) ||
    Object.values(map).some((path) => typeof path !== 'string')
  ) {
    throw refuse('"eventseal" may hold only "lenient" and "skipUnsupported" (true or false) and "map" (URL to path).')
  }
  const urlMap = Object.fromEntries(Object.entries(map).map(([url, path]) => [url, resolve(folder, String(path))]))
  return { lenient, skipUnsupported, urlMap }
}

export function reasonOption<Options>(yargs: Argv<Options>): Argv<Options & { reason: string }> {
  return yargs
    .option('reason', { type: 'string', demandOption: true, requiresArg: true, describe: 'Why, for the reviewer' })
    .check(({ reason }) => String(reason).trim() !== '' || '--reason must say why.')
}
